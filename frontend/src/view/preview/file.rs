//! A file, shown in the way that suits its kind. Nothing in it ever runs or is fetched.

use super::{listing, prose};
use crate::model::{files, format};
use crate::net::browser;
use crate::store::resources::{self, Loaded};
use crate::view::reactive::{Local, switch};
use crate::view::widgets::{choice, empty, group, span};
use braid_shared::{FileChange, FileVersion, Text};
use leptos::prelude::*;
use std::sync::Arc;
use wasm_bindgen::JsCast;

/// The largest file that is fetched to be shown.
pub const PREVIEW_BYTES: u64 = 8 * 1024 * 1024;

type Build = Box<dyn FnOnce() -> AnyView>;

/// Something fetched on demand: a placeholder, then its view or the reason why there is none.
pub fn loaded<T: 'static>(
    load: impl Fn() -> Loaded<T> + Send + Sync + 'static,
    show: impl Fn(T) -> AnyView + Send + Sync + Clone + 'static,
) -> AnyView {
    fn erased(load: Arc<dyn Fn() -> Loaded<Build> + Send + Sync>) -> AnyView {
        let state = load.clone();
        switch(
            move || Some(state().map(|loaded| loaded.is_ok())),
            move |_| {
                Some(match load() {
                    None => group("loading", vec![empty("Loading…")]),
                    Some(Ok(build)) => build(),
                    Some(Err(failure)) => empty(&failure.to_string()),
                })
            },
        )
    }
    erased(Arc::new(move || {
        let show = show.clone();
        Some(load()?.map(|value| Box::new(move || show(value)) as Build))
    }))
}

/// A stored image as an address, once it has arrived.
pub fn image_address(media_type: &str, version: &FileVersion) -> Option<String> {
    let hash = version.hash.as_ref().filter(|_| version.size <= PREVIEW_BYTES)?;
    Some(browser::data_url(media_type, &resources::blob(hash)?.ok()?))
}

/// In an `img` element, an SVG's scripts do not run and its references are not followed.
fn image(path: &str, media_type: &str, content: &[u8]) -> AnyView {
    view! { <div class="picture"><img src=browser::data_url(media_type, content) alt=path.to_owned() /></div> }
        .into_any()
}

/// `preview.html` runs without the page's origin, and shows the text in a further frame that has no scripts.
fn web_page(source: Text) -> AnyView {
    let address = browser::find("#preview").and_then(|link| link.get_attribute("href")).unwrap_or_default();
    let hand_over = move |event: web_sys::Event| {
        let frame =
            event.target().and_then(|frame| frame.unchecked_into::<web_sys::HtmlIFrameElement>().content_window());
        frame.map(|frame| frame.post_message(&(*source).into(), "*"));
    };
    view! { <iframe title="HTML preview" sandbox="allow-scripts" src=address on:load=hand_over></iframe> }.into_any()
}

/// A text file, or its lines from `first` on. One that can be rendered has a switch to its source.
pub fn text(path: Text, source: Text, first: usize) -> AnyView {
    let source = source.strip_prefix('\u{feff}').map_or(source.clone(), Text::from);
    let language = files::extension(&path);
    let render: fn(Text, Text) -> AnyView = match &*language {
        _ if source.is_empty() => return empty("This file is empty."),
        _ if first > 1 => return listing::code(&language, source, first),
        "md" | "markdown" => |source, path| group("document", vec![prose::markdown(source, path)]),
        "csv" => |source, _| listing::table(source, b','),
        "tsv" => |source, _| listing::table(source, b'\t'),
        "svg" => |source, path| image(&path, "image/svg+xml", source.as_bytes()),
        "html" | "htm" => |source, _| web_page(source),
        _ => return listing::code(&language, source, first),
    };
    let raw = Local::new(0);
    let side = |label, own| choice(span("", label), move || raw.get() == own, move || raw.set(own));
    let content = switch(
        move || Some(raw.is_on()),
        move |raw| {
            Some(if raw { listing::code(&language, source.clone(), 1) } else { render(source.clone(), path.clone()) })
        },
    );
    group("rendered", vec![group("segments", vec![side("Rendered", 0), side("Source", 1)]), content])
}

/// One version of a file that the session has kept.
pub fn stored(path: Text, version: &FileVersion) -> AnyView {
    let Some(hash) = version.hash.clone() else {
        return empty(&format!("This file's content ({}) was not kept.", format::bytes(version.size)));
    };
    if version.size > PREVIEW_BYTES {
        return empty(&format!(
            "At {} this file is too large to preview. Download it instead.",
            format::bytes(version.size)
        ));
    }
    let is_link = version.link;
    loaded(
        move || resources::blob(&hash),
        move |content| match files::image_type(&path).filter(|media_type| !media_type.contains("svg")) {
            _ if is_link => empty(&["A link to ", &String::from_utf8_lossy(&content)].concat()),
            Some(media_type) => image(&path, media_type, &content),
            None if content.contains(&0) => empty("This file is not text. Download it to open it."),
            None => text(path.clone(), (*String::from_utf8_lossy(&content)).into(), 1),
        },
    )
}

/// What a change did to its file.
pub fn change(change: &FileChange) -> AnyView {
    let (wanted, FileChange { path, after, .. }) = (change.clone(), change.clone());
    loaded(
        move || resources::diff(&wanted),
        move |diff| match &after {
            Some(after) if diff.binary => stored(path.clone(), after),
            _ if diff.unified.is_empty() => empty("No line of text changed."),
            _ => listing::diff(&path, diff.unified, after.clone()),
        },
    )
}
