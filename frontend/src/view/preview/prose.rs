//! Markdown, whole or while it streams. The HTML comes from `model`, where all text is escaped.

use super::moment::use_moment;
use crate::model::links::{FileLink, Moment, parse_lines};
use crate::model::markdown::{self, Assets, Document, Needs, Stream};
use crate::net::browser;
use crate::store::links::{self, Targets};
use crate::store::{Dialog, open_dialog, resources, use_store};
use crate::view::reactive::local_memo_with_previous;
use crate::view::widgets::Folded;
use braid_shared::api::{Drawing, MAX_DRAWINGS, Notation};
use braid_shared::{AgentId, Text, text};
use leptos::{html, prelude::*};
use std::collections::HashMap;
use web_sys::MouseEvent;

/// A document is rendered again as each of its assets arrives, so a longer one goes without them.
const MAX_BYTES_WITH_ASSETS: usize = 256 * 1024;

/// Each block of code is such an asset, and there may be very many.
const MAX_BYTES_WITH_TOKENS: usize = 64 * 1024;

/// What has arrived of a document's needs.
struct Arrived<'a> {
    targets: Targets,
    images: HashMap<Text, String>,
    formulas: HashMap<&'a Drawing, Option<Text>>,
    is_highlighted: bool,
}

impl Assets for Arrived<'_> {
    fn tokens(&self, language: &str, code: &str) -> Vec<Vec<u32>> {
        if self.is_highlighted { resources::tokens(language, code) } else { Vec::new() }
    }

    fn image(&self, link: &str) -> Option<String> {
        self.images.get(link).cloned()
    }

    fn file(&self, link: &str) -> Option<Text> {
        self.targets.path(link)
    }

    fn drawing(&self, drawing: &Drawing) -> Option<Text> {
        if drawing.notation != Notation::Mermaid {
            return self.formulas.get(drawing)?.clone();
        }
        // Each diagram is asked for alone, since one may take long.
        let svg = resources::drawn(std::slice::from_ref(drawing)).pop()??;
        Some(browser::data_url("image/svg+xml", svg.as_bytes()).into())
    }
}

#[component]
pub fn Markdown(
    text: Text,
    /// The file that it is from, beside which its images and links are looked for.
    #[prop(optional)]
    path: Text,
) -> impl IntoView {
    if text.len() > MAX_BYTES_WITH_ASSETS {
        return view! { <LongMarkdown text /> }.into_any();
    }
    let (needs, moment, occasion) = (Needs::of(&text), use_moment(), links::occasion());
    let open = {
        let moment = moment.clone();
        move |event: MouseEvent| open_linked_file(&event, moment.get_untracked())
    };
    let render = move || {
        // Only pictures follow the files. Otherwise every reply would be rendered again at each change to any file.
        let targets = links::find(&path, &needs.links, moment.get(), occasion, !needs.images.is_empty());
        let formulas = &needs.formulas[..needs.formulas.len().min(MAX_DRAWINGS)];
        let arrived = Arrived {
            images: targets.embed(&needs.images).addresses,
            targets,
            formulas: formulas.iter().zip(resources::drawn(formulas)).collect(),
            is_highlighted: text.len() <= MAX_BYTES_WITH_TOKENS,
        };
        markdown::html(&text, &arrived)
    };
    // Drawing it all again for each picture that arrives would be quadratic, so that waits for half of those left.
    let drawn = local_memo_with_previous(move |drawn: Option<&(String, usize)>| {
        let (html, awaited) = resources::count_awaited(&render);
        match drawn {
            Some(drawn @ (_, earlier)) if earlier / 2 < awaited && awaited < *earlier => drawn.clone(),
            _ => (html, awaited),
        }
    });
    view! { <div class="markdown" inner_html=move || drawn.get().0 on:click=open></div> }.into_any()
}

/// Renders a chunk in each task, so that the page answers meanwhile.
#[component]
fn LongMarkdown(text: Text) -> impl IntoView {
    let container = NodeRef::<html::Div>::new();
    container.on_load(move |container| {
        // The chat stays at the end of a reply that has just streamed, so a rough copy of that end shows meanwhile.
        let rough_end = markdown::html(text::tail(&text, markdown::CHUNK_BYTES), &());
        container.set_inner_html(&format!("<div class=\"markdown\" inert>{rough_end}</div>"));
        let Some(rough_end) = container.last_element_child() else { return };
        browser::spawn(async move {
            browser::sleep(0).await;
            for chunk in Document::new(&text).chunks(&()) {
                browser::sleep(0).await;
                if !rough_end.is_connected() {
                    return;
                }
                let _ = rough_end.insert_adjacent_html("beforebegin", &chunk);
            }
            rough_end.remove();
        });
    });
    view! { <div class="markdown" node_ref=container></div> }
}

fn open_linked_file(event: &MouseEvent, moment: Moment) {
    let Some(button) = browser::closest(event, "[data-file]") else { return };
    let path = button.get_attribute("data-file").unwrap_or_default().into();
    let lines = button.get_attribute("data-lines").and_then(|lines| parse_lines(&lines));
    open_dialog(Dialog::Linked(FileLink { path, lines, moment }));
}

/// Text behind a label, or nothing if there is no text.
#[component]
pub fn FoldedMarkdown(#[prop(into)] label: String, text: Text) -> impl IntoView {
    (!text.is_empty()).then(|| view! { <Folded label><Markdown text=text.clone() /></Folded> })
}

/// The reply that an agent is streaming. Finished blocks are appended, and only the open one is parsed again.
#[component]
pub fn StreamingMarkdown(agent: AgentId) -> impl IntoView {
    let store = use_store();
    let finished_blocks = NodeRef::<html::Div>::new();
    let open_block = NodeRef::<html::Div>::new();
    let draft_id = store.draft_id(agent);
    let mut stream = Stream::default();
    let mut drawn_bytes = 0;
    let mut room_in_chunk = 0usize;
    Effect::new(move || {
        let (Some(finished_blocks), Some(open_block)) = (finished_blocks.get(), open_block.get()) else { return };
        let Some(draft) = store.draft(agent) else { return };
        // After a reconnection a draft comes again from its start, and is passed over until it has caught up.
        if draft.text.len() <= drawn_bytes || store.draft_id(agent) != draft_id {
            return;
        }
        drawn_bytes = draft.text.len();
        let (finished, open) = stream.advance(&draft.text);
        if room_in_chunk == 0 && !finished.is_empty() {
            let _ = finished_blocks.insert_adjacent_html("beforeend", markdown::CHUNK);
            room_in_chunk = markdown::CHUNK_BYTES;
        }
        room_in_chunk = room_in_chunk.saturating_sub(finished.len());
        if let Some(chunk) = finished_blocks.last_element_child() {
            let _ = chunk.insert_adjacent_html("beforeend", &finished);
        }
        open_block.set_inner_html(&open);
    });
    view! {
        <div class="streaming">
            <div class="markdown" node_ref=finished_blocks></div>
            <div class="markdown" node_ref=open_block></div>
        </div>
    }
}
