//! What the user and the main agent say to each other.

use crate::model::unsent::as_typed;
use crate::model::{completion, files};
use crate::net::browser;
use crate::store::{self, Dialog, commands, composer, use_store};
use crate::t;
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
    let (seq, is_writable) = (input.seq, !use_store().is_read_only());
    let chip = |file: &Attachment| view! { <FileChip name=file.name.clone() version=files::version_of(file) /> };
    let piece = |(piece, is_mention): (&str, bool)| {
        let piece = piece.to_owned();
        if is_mention { view! { <mark>{piece}</mark> }.into_any() } else { piece.into_any() }
    };
    let typed = as_typed(&input).clone();
    let expansion = input.typed.is_some().then(|| input.text.clone());
    let words = completion::marked(&typed, &input.mentions).into_iter().map(piece).collect_view();
    let actions = match entry {
        Some(entry) => view! { <ReadActions seq entry typed /> }.into_any(),
        None if is_writable => view! { <QueuedActions seq typed /> }.into_any(),
        None => view! { <span class="meta">{t!("Not read")}</span> }.into_any(),
    };
    view! {
        <div class="user">
            <div class="bubble">
                <p class="plain" dir="auto">{words}</p>
                {expansion.map(|text| view! { <FoldedMarkdown label=t!("What the command stands for") text /> })}
                <div class="chips">{input.attachments.iter().map(chip).collect_view()}</div>
            </div>
            <div class="actions message-actions">{actions}</div>
        </div>
    }
}

#[component]
fn CopyButton(text: Text) -> impl IntoView {
    (!text.trim().is_empty())
        .then(|| view! { <Button class="quiet" on_click=move || store::copy(&text)>{t!("Copy")}</Button> })
}

#[component]
fn QueuedActions(seq: u64, typed: Text) -> impl IntoView {
    let store = use_store();
    let withdraw = move || {
        composer::sent::withdraw(seq);
        browser::focus(".composer textarea");
    };
    view! {
        <span class="meta">{move || if store.is_running() { t!("Queued") } else { t!("Not read") }}</span>
        <Show when=move || !store.is_running()>
            <Button class="quiet" on_click=commands::resume>{t!("Send now")}</Button>
        </Show>
        <CopyButton text=typed />
        <Button class="quiet" on_click=withdraw>{t!("Withdraw")}</Button>
    }
}

#[component]
fn ReadActions(seq: u64, entry: usize, typed: Text) -> impl IntoView {
    let store = use_store();
    let is_writable = !store.is_read_only();
    let can_go_back = move || is_writable && store.is_in_force(entry);
    view! {
        <Show when=is_writable>
            <Button class="quiet rare" on_click=move || commands::fork(seq)>{t!("Fork from here")}</Button>
        </Show>
        <CopyButton text=typed />
        <Show when=can_go_back>
            <DialogButton class="quiet" dialog=Dialog::Resend(seq)>{t!("Edit")}</DialogButton>
            <DialogButton class="quiet" dialog=Dialog::Rewind(seq)>{t!("Rewind to here")}</DialogButton>
        </Show>
    }
}

#[component]
pub fn AgentReply(reply: Arc<Reply>) -> impl IntoView {
    let message = &reply.message;
    // A remark on the way to some calls would be parted from them by a row of buttons.
    let answer = reply.calls.is_empty().then(|| message.text.clone());
    view! {
        <div class="reply">
            <FoldedMarkdown label=t!("Reasoning") text=message.reasoning.clone() />
            <Markdown text=message.text.clone() />
            {message.incomplete.then(|| view! { <span class="meta">{t!("Cut short")}</span> })}
        </div>
        {answer.map(|text| view! { <div class="actions message-actions"><CopyButton text /></div> })}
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
                <Folded label=t!("Reasoning")>
                    <span class="plain" dir="auto">{reasoning}</span>
                </Folded>
            </Show>
            <StreamingMarkdown agent=MAIN />
        </div>
    }
}
