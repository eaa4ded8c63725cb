//! Below the diff: the last revert, and the comments that wait to be sent.

use super::place;
use crate::store::comments::{self, Unsent};
use crate::store::{LastRevert, changes, use_store};
use crate::view::reactive::{Keyed, Show, local_signal};
use crate::view::widgets::{Button, Expander, SymbolButton};
use crate::{plural, t};
use leptos::prelude::*;

#[component]
pub fn Footer() -> impl IntoView {
    let store = use_store();
    Effect::new(move || {
        store.last_revert();
        store.unsent_comments();
        place::restore_soon();
    });
    view! {
        <Keyed key=move || store.last_revert() let:revert>{revert.map(|revert| view! { <RevertNotice revert /> })}</Keyed>
        <Show when=move || !store.unsent_comments().is_empty()>
            <UnsentComments />
        </Show>
    }
}

#[component]
fn RevertNotice(revert: LastRevert) -> impl IntoView {
    let LastRevert { seq, path, is_partial } = revert;
    let notice = if is_partial { t!("You reverted a hunk of {path}.", path) } else { t!("You reverted {path}.", path) };
    let take_back = move || {
        place::remember();
        changes::take_back_revert(seq);
    };
    view! {
        <div class="changes-foot" role="status">
            <p class="plain" dir="auto">{notice}</p>
            <Button on_click=take_back>{t!("Take this back")}</Button>
        </div>
    }
}

/// The list has the comments whose lines are out of sight or gone, too.
#[component]
fn UnsentComments() -> impl IntoView {
    let store = use_store();
    let is_listed = local_signal(false);
    let count = move || {
        plural!(
            store.unsent_comments().len(),
            "{count} comment, for the agent that wrote the line",
            "{count} comments, each for the agent that wrote the line"
        )
    };
    let send = || {
        place::remember();
        comments::send();
    };
    let item = |Unsent { anchor, comment, .. }| {
        let remove = move || {
            place::remember();
            comments::remove(&anchor);
        };
        let location = comment.line.map_or_else(|| comment.path.to_string(), |line| format!("{}:{line}", comment.path));
        view! {
            <li class="label">
                <span class="mono clip">{location}</span>
                <span class="plain" dir="auto">{comment.text.to_string()}</span>
                <SymbolButton symbol="×" name=t!("Remove") on_click=remove />
            </li>
        }
    };
    view! {
        <div class="changes-foot">
            <Expander class="fold-head" open=move || is_listed.get() on_toggle=move || is_listed.set(!is_listed.get())>
                <span>{count}</span>
            </Expander>
            <Button class="primary" on_click=send>{t!("Send comments")}</Button>
        </div>
        <Show when=move || is_listed.get()>
            <ul class="unsent">{move || store.unsent_comments().into_iter().map(item).collect_view()}</ul>
        </Show>
    }
}
