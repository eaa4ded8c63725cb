//! The cards of `task` calls that stand together. Many of them fold into a summary by status.

use super::card::TaskToolCallCard;
use crate::model::fan_out::{self, Cards, MAX_UNFOLDED};
use crate::model::{Status, charts};
use crate::store::{Dialog, use_store};
use crate::t;
use crate::view::reactive::{For, Show, local_memo, local_signal};
use crate::view::widgets::{Button, Choice, DialogButton, StatusIcon};
use braid_shared::CallId;
use leptos::prelude::*;

/// How many of a folded row's cards show at first, and how many each "Show more" adds.
const FIRST_CARDS: usize = 6;
const MORE_CARDS: usize = 64;

/// The cards in one row of the chat.
#[component]
pub fn FanOut(row: usize) -> impl IntoView {
    let store = use_store();
    let filter = local_signal(None::<Status>);
    let limit = local_signal(FIRST_CARDS);
    let last_expanded = local_signal(None::<CallId>);

    let tasks = move || store.row_calls(row).map(|tasks| tasks.to_vec()).unwrap_or_default();
    let is_folded = move || tasks().len() > MAX_UNFOLDED;
    let statuses = local_memo(move || store.statuses(&tasks()));
    let cards = local_memo(move || {
        if is_folded() {
            fan_out::fold(&statuses.read(), filter.get(), limit.get(), last_expanded.get())
        } else {
            Cards { shown: tasks(), hidden: 0 }
        }
    });
    view! {
        <div class="cards">
            <Show when=is_folded>
                <Summary statuses filter />
            </Show>
            <For each=move || cards.get().shown key=|id| *id let:id>
                <TaskToolCallCard id last_expanded />
            </For>
            <Show when=move || cards.read().hidden != 0>
                <Button class="quiet" on_click=move || *limit.write() += MORE_CARDS>
                    {move || t!("Show more ({count} hidden)", count = cards.read().hidden)}
                </Button>
            </Show>
        </div>
    }
}

/// A meter, and a button for each status that filters the cards by it.
#[component]
fn Summary(statuses: Memo<Vec<(CallId, Status)>>, filter: RwSignal<Option<Status>>) -> impl IntoView {
    let count = move |status: Status| statuses.read().iter().filter(|(_, own)| *own == status).count();
    let is_chosen = move |status: Status| filter.get() == Some(status);
    let toggle = move |status: Status| filter.set(if is_chosen(status) { None } else { Some(status) });
    let offered = move || -> Vec<Status> {
        Status::ALL.into_iter().filter(|status| count(*status) > 0 || is_chosen(*status)).collect()
    };
    view! {
        <div class="summary">
            <div class="meter" inner_html=move || charts::meter(&statuses.read())></div>
            <div class="chips">
                <For each=offered key=|status| *status let:status>
                    <Choice pressed=move || is_chosen(status) on_click=move || toggle(status)>
                        <div class="label">
                            <StatusIcon status />
                            <span>{move || t!("{count} {status}", count = count(status), status = status.label())}</span>
                        </div>
                    </Choice>
                </For>
                <DialogButton class="link" dialog=Dialog::Agents>{t!("Slowest first")}</DialogButton>
            </div>
        </div>
    }
}
