//! The card of a group of attempts, with a row for each.

use super::{StopButton, Summary, why_none};
use crate::model::{Tag, attempts};
use crate::store::{navigation, use_store};
use crate::t;
use crate::view::chat::approvals::RequestPointer;
use crate::view::reactive::{For, Show, local_memo};
use crate::view::widgets::{StatusIcon, Tags};
use braid_shared::{AgentId, CallId};
use leptos::prelude::*;

#[component]
pub fn AttemptsCard(id: CallId) -> impl IntoView {
    let store = use_store();
    let agent = AgentId::Task(id);
    let all = local_memo(move || store.attempts_of(id));
    let status = local_memo(move || store.status(agent));
    let tags = move || -> Vec<Tag> {
        store.tag(id).into_iter().chain(store.has_left_sandbox(agent).then_some(Tag::Unsandboxed)).collect()
    };
    let note = local_memo(move || why_none(id).or_else(|| store.nothing_kept_note(id)));
    view! {
        <article class=move || format!("card attempts {}", status.get().name()) aria-label=store.agent_name(agent)>
            <div class="card-head label">
                {move || view! { <StatusIcon status=status.get() /> }}
                <span class="name clip" dir="auto">{store.agent_name(agent)}</span>
                <Show when=move || !all.read().is_empty()>
                    <span class="attempt-count">{move || attempts::count(all.read().len())}</span>
                </Show>
                <Tags words=tags />
                <a class="view" href=navigation::link(agent, None)>{t!("Compare →")}</a>
            </div>
            <ol class="attempt-rows">
                <For each=move || all.get() key=|id| *id let:id>
                    <AttemptRow id />
                </For>
            </ol>
            <RequestPointer agent />
            <div class="attempts-foot">
                <p dir="auto">{move || note.get()}</p>
                <StopButton group=id />
            </div>
        </article>
    }
}

#[component]
fn AttemptRow(id: CallId) -> impl IntoView {
    let summary = Summary::new(id);
    view! {
        <li class=move || summary.is_pending().then_some("pending-attempt")>
            {summary.link()}
            {summary.verdict()}
            {summary.lines()}
            {summary.cost()}
            <span class="keeping">{summary.keeping()}</span>
        </li>
    }
}
