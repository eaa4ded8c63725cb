//! The end of a file that an agent is writing, as it arrives.

use crate::model::code;
use crate::model::partial::{FileInWriting, PartialString};
use crate::store::use_store;
use braid_shared::{AgentId, text};
use leptos::{html, prelude::*};

/// How much of the end of the file is drawn.
const TAIL_BYTES: usize = 6 * 1024;

#[component]
pub fn GrowingFile(
    agent: AgentId,
    /// The call's position in its reply.
    index: usize,
) -> impl IntoView {
    let store = use_store();
    let lines = NodeRef::<html::Div>::new();
    let mut content = PartialString::default();
    Effect::new(move || {
        if let Some(lines) = lines.get()
            && let Some(draft) = store.draft(agent)
            && let Some(file) = FileInWriting::of(&draft)
            && file.call.index == index
        {
            content.advance(&file.call.arguments, file.content_argument);
            lines.set_inner_html(&last_lines(&content));
        }
    });
    view! { <div class="growing"><div class="code" node_ref=lines></div></div> }
}

fn last_lines(content: &PartialString) -> String {
    let mut tail = text::tail(&content.text, TAIL_BYTES);
    if tail.len() < content.text.len()
        && let Some((_cut_line, whole_lines)) = tail.split_once('\n')
    {
        tail = whole_lines;
    }
    let first_line = content.newlines + 1 - tail.matches('\n').count();
    code::html(&code::numbered(tail, first_line).collect::<Vec<_>>(), &[])
}
