//! The row in the chat that ends a turn which changed files.

use super::totals::Totals;
use crate::store::{Dialog, changes, use_store};
use crate::view::reactive::{Keyed, Show};
use crate::view::widgets::{Button, DialogButton};
use crate::{plural, t};
use braid_shared::api::Scope;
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
    let totals = Totals::new(scope);
    let can_undo = move || is_live && before.is_none_or(|entry| store.is_in_force(entry - 1));
    view! {
        <Show when=move || totals.files() != 0>
            <div class="turn-changes">
                <span class="name">{move || plural!(totals.files(), "{count} file changed", "{count} files changed")}</span>
                {totals.lines()}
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
