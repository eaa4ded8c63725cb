//! Markdown, whole or while it streams.

use super::file;
use crate::model::files;
use crate::model::markdown::{self, Assets, Stream};
use crate::store::{self, Topic, resources};
use crate::view::reactive::{html, painted};
use crate::view::widgets::group;
use braid_shared::{AgentId, FileVersion, Text};
use leptos::prelude::*;

/// A document is rendered again as each of its assets arrives, so a longer one goes without them.
const ENRICHED_BYTES: usize = 64 * 1024;

/// The assets of the document at some path.
struct Workspace(Text);

impl Workspace {
    fn linked(&self, link: &str) -> Option<(Text, FileVersion)> {
        let link = js_sys::decode_uri_component(link).map_or_else(|_| link.into(), String::from);
        files::linked(&store::session(&[]).state, &self.0, &link)
    }
}

impl Assets for Workspace {
    fn tokens(&self, language: &str, code: &str) -> Vec<Vec<u32>> {
        resources::tokens(language, code)
    }

    fn image(&self, link: &str) -> Option<String> {
        store::watch(&[Topic::Files]);
        let (path, version) = self.linked(link)?;
        file::image_address(files::image_type(&path)?, &version)
    }

    fn file(&self, link: &str) -> Option<Text> {
        self.linked(link).map(|(path, _)| path)
    }
}

/// A document. Its images and links are looked for beside `path`, among the files that the session has kept.
pub fn markdown(text: Text, path: Text) -> AnyView {
    let (long, workspace) = (text.len() > ENRICHED_BYTES, Workspace(path));
    html("markdown", move || markdown::html(&text, if long { &() } else { &workspace }))
}

/// The reply that an agent is streaming. Only its open block is parsed again.
pub fn streaming(agent: AgentId) -> AnyView {
    let (mut stream, mut seen, mut room) = (Stream::default(), 0, 0usize);
    let id = store::session(&[]).draft_id(agent);
    let settled = painted("markdown", move |settled| {
        let session = store::session(&[Topic::Draft(agent)]);
        // A draft is empty for a moment after a reconnection, and then comes again from its start.
        let draft = session.drafts.of(agent).filter(|draft| draft.text.len() > seen && session.draft_id(agent) == id);
        if let (Some(draft), Some(open)) = (draft, settled.next_element_sibling()) {
            seen = draft.text.len();
            let (done, rest) = stream.advance(&draft.text);
            if room == 0 && !done.is_empty() {
                let _ = settled.insert_adjacent_html("beforeend", markdown::CHUNK);
                room = markdown::CHUNK_BYTES;
            }
            room = room.saturating_sub(done.len());
            settled.last_element_child().map(|chunk| chunk.insert_adjacent_html("beforeend", &done));
            open.set_inner_html(&rest);
        }
    });
    group("streaming", vec![settled, group("markdown", Vec::new())])
}
