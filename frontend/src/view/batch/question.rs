//! The question before a large batch: its first results, and what the rest would cost.

use super::table::Sample;
use crate::model::batch::cost;
use crate::model::format;
use crate::store::{commands, navigation, use_store};
use crate::t;
use crate::view::widgets::{Button, GuardedActions};
use braid_shared::event::Verdict;
use braid_shared::{ApprovalId, CallId};
use leptos::prelude::*;

#[component]
pub fn BatchQuestion(id: ApprovalId, run: CallId) -> impl IntoView {
    let store = use_store();
    let batch = store.batch_of_run(run);
    let outlook = move || {
        let (count, usage) = store.batch_forecast(batch)?;
        let spent = cost(&store.batch_progress(batch)?.usage);
        let (count, cost) = (format::count(count), cost(&usage));
        Some(if cost.is_empty() {
            t!("Items left: {count}.", count)
        } else {
            t!("Items left: {count}. They would take about {cost}, on top of {spent} so far.", count, cost, spent)
        })
    };
    let limit = move || {
        let count = format::count(store.batch_items_within_budget(batch)?);
        Some(t!("Your budget would pause it after about {count} more.", count) + " ")
    };
    let answers = move || {
        view! {
            <GuardedActions name=t!("Answers")>
                <Button class="primary" on_click=move || commands::decide(id, Verdict::Approve.into())>{t!("Go on")}</Button>
                <Button on_click=move || commands::decide(id, Verdict::Reject.into())>{t!("Stop here")}</Button>
            </GuardedActions>
        }
    };
    view! {
        <div class="request">
            <p class="ask">{t!("Go on with this batch?")}</p>
            <Sample batch />
            <p>{outlook} " " {limit} <a class="view" href=navigation::link(batch.into(), None)>{t!("View the table →")}</a></p>
            {(!store.is_read_only()).then(answers)}
        </div>
    }
}
