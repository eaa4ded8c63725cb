//! An HTML file with its own styles, images and fonts.
//!
//! `preview.html` runs without the page's origin, and shows the file in a further frame that has no scripts and can
//! fetch nothing. It names the links that it finds, and is sent the file again with what they lead to, until it finds
//! no new ones.

use super::moment::use_moment;
use crate::model::links::FileLink;
use crate::net::browser::{self, property};
use crate::store::{Dialog, links, open_dialog};
use crate::t;
use crate::view::reactive::{For, Show, local_memo, local_signal};
use crate::view::widgets::Button;
use braid_shared::Text;
use braid_shared::api::MAX_FOUND_FILES;
use leptos::{html, prelude::*};
use std::collections::BTreeSet;
use wasm_bindgen::JsValue;

#[component]
pub fn WebPage(path: Text, source: Text) -> impl IntoView {
    let frame = NodeRef::<html::Iframe>::new();
    let (is_loaded, has_scripts) = (local_signal(false), local_signal(false));
    let (embedded_links, anchors) = (local_signal(Vec::<Text>::new()), local_signal(Vec::<Text>::new()));
    let listener = window_event_listener_untyped("message", move |event| {
        let window = frame.get_untracked().and_then(|frame| frame.content_window());
        if window.is_some_and(|window| JsValue::from(window) == property(&event, "source")) {
            let found = property(&event, "data");
            embedded_links.set(texts(&property(&found, "embedded")));
            anchors.set(texts(&property(&found, "anchors")));
            has_scripts.set(property(&found, "hasScripts").is_truthy());
        }
    });
    on_cleanup(move || listener.remove());

    let (moment, occasion, document) = (use_moment(), links::occasion(), path.clone());
    let linked_pages = view! { <LinkedPages path anchors /> };
    // Each link that was asked for, with an empty address if it leads nowhere.
    let files = local_memo(move || {
        let asked = embedded_links.get();
        let mut embedded = links::find(&document, &asked, moment.get(), occasion, true).embed(&asked);
        let with_address = |link: Text| (embedded.addresses.remove(&link).unwrap_or_default(), link);
        embedded.is_complete.then(|| asked.into_iter().map(with_address).collect::<Vec<_>>())
    });
    Effect::new(move || {
        if let (true, Some(files)) = (is_loaded.get(), &*files.read())
            && let Some(window) = frame.get().and_then(|frame| frame.content_window())
        {
            let addresses = js_sys::Map::new();
            files.iter().for_each(|(address, link)| _ = addresses.set(&(**link).into(), &address.into()));
            let _ = window.post_message(&js_sys::Array::of2(&(*source).into(), &addresses), "*");
        }
    });

    let address = browser::find("#preview").and_then(|link| link.get_attribute("href")).unwrap_or_default();
    view! {
        <Show when=move || has_scripts.get()>
            <p class="note">{t!("Scripts do not run in a preview, so this page may be blank or incomplete.")}</p>
        </Show>
        <iframe
            title=t!("HTML preview")
            sandbox="allow-scripts"
            src=address
            node_ref=frame
            on:load=move |_| is_loaded.set(true)
        ></iframe>
        {linked_pages}
    }
}

fn texts(list: &JsValue) -> Vec<Text> {
    js_sys::Array::from(list).iter().take(MAX_FOUND_FILES).filter_map(|item| Some(item.as_string()?.into())).collect()
}

/// The frame cannot report a click, so the files that it links to are listed below it.
#[component]
fn LinkedPages(path: Text, anchors: RwSignal<Vec<Text>>) -> impl IntoView {
    let (moment, occasion) = (use_moment(), links::occasion());
    let linked = local_memo(move || {
        let (anchors, moment) = (anchors.get(), moment.get());
        let targets = links::find(&path, &anchors, moment, occasion, false);
        (anchors.iter().filter_map(|link| targets.path(link)).collect::<BTreeSet<Text>>(), moment)
    });
    let chip = move |path: Text| {
        let name = path.to_string();
        let open =
            move || open_dialog(Dialog::Linked(FileLink { path: path.clone(), lines: None, moment: linked.read().1 }));
        view! { <Button class="chip" on_click=open>{name}</Button> }
    };
    view! {
        <Show when=move || !linked.read().0.is_empty()>
            <div class="chips">
                <span class="meta">{t!("Links to")}</span>
                <For each=move || linked.get().0 key=Text::clone children=chip />
            </div>
        </Show>
    }
}
