//! The row in the chat that ends a turn which changed files.

use super::followed::Followed;
use super::toolbar::Counts;
use crate::store::{Dialog, changes, use_store};
use crate::view::reactive::{Keyed, Show, local_memo};
use crate::view::widgets::{Button, DialogButton};
use crate::{plural, t};
use braid_shared::api::{Changes, Scope};
use leptos::prelude::*;

#[component]
pub fn TurnChanges(
    /// The main agent's entry that follows the turn. Without one it is the last turn, once its run is over.
    #[prop(optional)]
    before: Option<usize>,
) -> impl IntoView {
    let store = use_store();
    let turn = move || if before.is_none() && store.is_running() { None } else { store.turn_before(before) };
    view! { <Keyed key=turn let:turn>{turn.map(|seq| view! { <TurnRow seq before /> })}</Keyed> }
}

#[component]
fn TurnRow(seq: u64, before: Option<usize>) -> impl IntoView {
    let store = use_store();
    let scope = Scope { turn: Some(seq), ..Scope::default() };
    let is_live = !store.is_read_only();
    // A running session does not update the rows of earlier turns, since every change would cost a request for each.
    let revision = local_memo(move || if store.is_running() { 0 } else { store.files_revision() });
    let touched = local_memo(move || revision.with(|_| store.touched_files(scope)));
    let totals = Followed::<Changes>::new(move || {
        (is_live && touched.get() > 0).then(|| (changes::list_request(scope, true), revision.get()))
    });
    let count = move || totals.read(|totals| totals.count).unwrap_or_else(|| touched.get());
    let lines = move || totals.read(|totals| view! { <Counts added=totals.added removed=totals.removed /> });
    let can_undo = move || is_live && before.is_none_or(|entry| store.is_in_force(entry - 1));
    view! {
        <Show when=move || count() != 0>
            <div class="turn-changes">
                <span class="name">{move || plural!(count(), "{count} file changed", "{count} files changed")}</span>
                {lines}
                <div class="actions">
                    <Show when=can_undo>
                        <DialogButton dialog=Dialog::UndoTurn(seq)>{t!("Undo this turn")}</DialogButton>
                    </Show>
                    <Button on_click=move || changes::show(scope)>{t!("Review")}</Button>
                </div>
            </div>
        </Show>
    }
}
