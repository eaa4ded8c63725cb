//! Markdown, whole or while it streams. The HTML comes from `model`, where all text is escaped.

use super::file::PREVIEW_BYTES;
use crate::model::files;
use crate::model::markdown::{self, Assets, Stream};
use crate::net::browser;
use crate::store::{resources, use_store};
use crate::view::widgets::Folded;
use braid_shared::{AgentId, FileVersion, Text};
use leptos::{html, prelude::*};

/// A document is rendered again as each of its assets arrives, so a longer one goes without them.
const MAX_BYTES_WITH_ASSETS: usize = 64 * 1024;

/// Finds a document's images and links among the files that the session has kept.
struct SessionAssets {
    document: Text,
}

impl SessionAssets {
    fn linked(&self, link: &str) -> Option<(Text, FileVersion)> {
        let link = js_sys::decode_uri_component(link).map_or_else(|_| link.into(), String::from);
        use_store().linked_file(&self.document, &link)
    }
}

impl Assets for SessionAssets {
    fn tokens(&self, language: &str, code: &str) -> Vec<Vec<u32>> {
        resources::tokens(language, code)
    }

    fn image(&self, link: &str) -> Option<String> {
        let (path, version) = self.linked(link)?;
        let media_type = files::image_type(&path)?;
        if version.size > PREVIEW_BYTES {
            return None;
        }
        let content = resources::blob(&version.hash?)?.ok()?;
        Some(browser::data_url(media_type, &content))
    }

    fn file(&self, link: &str) -> Option<Text> {
        // Otherwise every reply with a link would be rendered again at each change to any file.
        untrack(|| self.linked(link)).map(|(path, _)| path)
    }
}

#[component]
pub fn Markdown(
    text: Text,
    /// The file that it is from, beside which its images and links are looked for.
    #[prop(optional)]
    path: Text,
) -> impl IntoView {
    let assets = SessionAssets { document: path };
    let html = move || markdown::html(&text, if text.len() > MAX_BYTES_WITH_ASSETS { &() } else { &assets });
    view! { <div class="markdown" inner_html=html></div> }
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
