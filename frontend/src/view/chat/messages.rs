//! What the user and the main agent say to each other.

use crate::model::files;
use crate::store::{Dialog, commands, use_store};
use crate::view::preview::prose::{FoldedMarkdown, Markdown, StreamingMarkdown};
use crate::view::reactive::Show;
use crate::view::widgets::{Button, DialogButton, FileChip, Folded};
use braid_shared::state::{Input, Reply};
use braid_shared::{Attachment, MAIN, Text, text};
use leptos::prelude::*;
use std::sync::Arc;

/// How much of the end of streaming reasoning is drawn.
const REASONING_BYTES: usize = 8192;

#[component]
pub fn UserMessage(
    input: Input,
    /// Its index among the main agent's entries. It has none while it is queued.
    #[prop(optional)]
    entry: Option<usize>,
) -> impl IntoView {
    let is_writable = !use_store().is_read_only();
    let chip = |file: &Attachment| view! { <FileChip name=file.name.clone() version=files::version_of(file) /> };
    view! {
        <div class="user">
            <div class="bubble">
                <p class="plain" dir="auto">{input.text.to_string()}</p>
                <div class="chips">{input.attachments.iter().map(chip).collect_view()}</div>
            </div>
            <div class="actions">
                {entry.is_none().then(|| view! { <span class="meta">"Queued"</span> })}
                {is_writable.then(|| view! { <MessageActions seq=input.seq text=input.text.clone() entry /> })}
            </div>
        </div>
    }
}

#[component]
fn MessageActions(seq: u64, text: Text, entry: Option<usize>) -> impl IntoView {
    let store = use_store();
    let was_read = entry.is_some();
    let rewind = Dialog::Rewind(seq, text.clone());
    let fork = move || commands::fork(seq, text.clone());
    view! {
        {was_read.then(|| view! { <Button class="quiet" on_click=fork>"Fork from here"</Button> })}
        <Show when=move || entry.is_none_or(|entry| store.is_in_force(entry))>
            <Show when=was_read>
                <DialogButton class="quiet" dialog=Dialog::UndoTurn(seq)>"Undo this turn"</DialogButton>
            </Show>
            <DialogButton class="quiet" dialog=rewind.clone()>"Rewind to here"</DialogButton>
        </Show>
    }
}

#[component]
pub fn AgentReply(reply: Arc<Reply>) -> impl IntoView {
    let message = &reply.message;
    view! {
        <div class="reply">
            <FoldedMarkdown label="Reasoning" text=message.reasoning.clone() />
            <Markdown text=message.text.clone() />
            {message.incomplete.then(|| view! { <span class="meta">"Cut short"</span> })}
        </div>
    }
}

/// The reply that the main agent is streaming.
#[component]
pub fn DraftReply() -> impl IntoView {
    let store = use_store();
    let reasoning = move || store.draft(MAIN).map(|draft| text::tail(&draft.reasoning, REASONING_BYTES).to_owned());
    view! {
        <div class="draft">
            <Show when=move || store.draft(MAIN).is_some_and(|draft| !draft.reasoning.is_empty())>
                <Folded label="Reasoning">
                    <span class="plain" dir="auto">{reasoning}</span>
                </Folded>
            </Show>
            <StreamingMarkdown agent=MAIN />
        </div>
    }
}
