//! Above the diff: whose changes it shows, their counts, and what can be done with them all.

use super::followed::Followed;
use super::totals::Counts;
use crate::model::changes::agent_of;
use crate::store::{Dialog, changes, open_dialog, use_store};
use crate::view::reactive::{For, Show, local_memo};
use crate::view::widgets::Button;
use crate::{plural, t};
use braid_shared::api::{Changes, Scope};
use braid_shared::{AgentId, MAIN};
use leptos::prelude::*;

#[component]
pub fn Toolbar(scope: Memo<Scope>, list: Followed<Changes>) -> impl IntoView {
    let totals = move || {
        list.read(|list| {
            view! {
                <span>{plural!(list.count, "{count} file", "{count} files")}</span>
                <Counts added=list.added removed=list.removed />
            }
        })
    };
    view! {
        <div class="changes-bar">
            <TurnChoice scope />
            <AgentChoice scope />
            <span class="totals">{totals}</span>
            <Show when=move || list.read(|list| list.count > 0) == Some(true)>
                <div class="actions">
                    <Button on_click=move || changes::download(scope.get())>{t!("Download")}</Button>
                    <Button on_click=move || open_dialog(Dialog::Commit(scope.get()))>{t!("Commit…")}</Button>
                </div>
            </Show>
        </div>
    }
}

/// A turn that was chosen stays on show when the next begins.
#[component]
fn TurnChoice(scope: Memo<Scope>) -> impl IntoView {
    let store = use_store();
    let latest = local_memo(move || store.latest_turn());
    let turns = move || {
        let mut turns = vec![None, latest.get(), scope.get().turn.or(latest.get())];
        turns.dedup();
        turns
    };
    let name = move |turn: Option<u64>| match turn {
        None => t!("This session"),
        turn if turn == latest.get() => t!("This turn"),
        Some(_) => t!("An earlier turn"),
    };
    let choose = move |event| changes::choose(Scope { turn: event_target_value(&event).parse().ok(), ..scope.get() });
    view! {
        <select aria-label=t!("Which turns") on:change=choose>
            <For each=turns key=|turn| *turn let:turn>
                <option value=turn.map(|seq| seq.to_string()).unwrap_or_default() prop:selected=move || scope.get().turn == turn>
                    {move || name(turn)}
                </option>
            </For>
        </select>
    }
}

#[component]
fn AgentChoice(scope: Memo<Scope>) -> impl IntoView {
    let store = use_store();
    let agents = move || {
        let mut agents: Vec<Option<AgentId>> = store.writers(scope.get().turn).into_iter().map(Some).collect();
        agents.extend([None, agent_of(scope.get())]);
        agents.sort();
        agents.dedup();
        agents
    };
    let name =
        move |agent: Option<AgentId>| agent.map_or_else(|| t!("All agents").into(), |agent| store.agent_name(agent));
    let choose = move |event| {
        let value = event_target_value(&event);
        let agent = (!value.is_empty()).then(|| value.parse().map_or(MAIN, AgentId::Task));
        changes::choose(scope.get().with_agent(agent));
    };
    view! {
        <select aria-label=t!("Which agents") on:change=choose>
            <For each=agents key=|agent| *agent let:agent>
                <option value=agent.map(|agent| agent.to_string()).unwrap_or_default() prop:selected=move || agent_of(scope.get()) == agent>
                    {name(agent)}
                </option>
            </For>
        </select>
    }
}
