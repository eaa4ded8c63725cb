//! The comment under a line.

use crate::store::comments::{self, Anchor};
use crate::store::{StepView, navigation, use_store};
use crate::t;
use crate::view::input::{is_leave_key, is_send_key};
use crate::view::reactive::{Show, local_memo};
use crate::view::widgets::{Button, Swatch};
use braid_shared::CallId;
use leptos::prelude::*;
use web_sys::KeyboardEvent;

#[component]
pub fn CommentBox(anchor: Anchor, on_edit: Callback<()>, #[prop(into)] on_close: Callback<()>) -> impl IntoView {
    let store = use_store();
    let anchor = local_memo(move || anchor.clone());
    let unsent = local_memo(move || store.comment_on(&anchor.read()));
    let comment = untrack(|| unsent.get())?.comment;
    let is_open = move || unsent.read().as_ref().is_some_and(|unsent| unsent.before_editing.is_some());
    let text = move || unsent.read().as_ref().map(|unsent| unsent.comment.text.to_string()).unwrap_or_default();
    let close = move |action: fn(&Anchor)| {
        action(&anchor.get());
        on_close.run(());
    };
    let on_key = move |event: KeyboardEvent| {
        if is_send_key(&event) {
            event.prevent_default();
            close(comments::finish);
        } else if is_leave_key(&event) {
            // Escape is easily pressed, so unlike Cancel it keeps what was typed.
            close(comments::finish);
        }
    };
    let closed = move || {
        view! {
            <p class="plain" dir="auto">{text}</p>
            <div class="actions end">
                <Button class="quiet" on_click=move || close(comments::remove)>{t!("Remove")}</Button>
                <Button on_click=move || on_edit.run(())>{t!("Edit")}</Button>
            </div>
        }
    };
    Some(view! {
        <div class="comment" class:open=is_open>
            <Byline call=comment.tool_call_id is_removed=comment.line.is_none() />
            <Show when=is_open fallback=closed>
                <textarea
                    dir="auto"
                    aria-label=t!("Comment")
                    prop:value=untrack(text)
                    on:input=move |event| comments::write(&anchor.get(), event_target_value(&event))
                    on:keydown=on_key
                ></textarea>
                <div class="actions end">
                    <Button class="quiet" on_click=move || close(comments::cancel)>{t!("Cancel")}</Button>
                    <Button on_click=move || close(comments::finish)>{t!("Add comment")}</Button>
                </div>
            </Show>
        </div>
    })
}

/// Who wrote a line, and so gets the comment.
#[component]
fn Byline(call: Option<CallId>, is_removed: bool) -> impl IntoView {
    let Some(author) = use_store().author(call) else {
        return view! { <p class="byline">{t!("No agent wrote this line, so the main agent gets the comment.")}</p> }
            .into_any();
    };
    // The link stands where the sentence has its placeholder, whatever the language's order of words.
    let sentence =
        if is_removed { t!("Changed by {author}", author = '\0') } else { t!("Written by {author}", author = '\0') };
    let (before, after) = sentence.split_once('\0').unwrap_or_default();
    view! {
        <p class="byline">
            <Swatch agent=author.agent />
            <span>
                {before.to_owned()}
                <a href=navigation::link(author.agent, author.step) on:click=|_| navigation::show_step_view(StepView::Preview)>
                    {author.label}
                </a>
                {after.to_owned()}
            </span>
        </p>
    }
    .into_any()
}
