//! Finding a step in any agent, or a sub-agent among many.

use crate::model::format;
use crate::model::search::{Hit, Order, StepSearch};
use crate::net::browser;
use crate::store::{navigation, use_store};
use crate::t;
use crate::view::form::SearchBox;
use crate::view::input::{is_send_key, move_in_list};
use crate::view::reactive::{For, Show, local_memo, local_signal};
use crate::view::widgets::{Choice, Empty, StatusIcon, Swatch, Tags};
use braid_shared::AgentId;
use braid_shared::api::MAX_SEARCH_HITS;
use leptos::prelude::*;
use web_sys::KeyboardEvent;

/// Steps by their tool, arguments, result, files or words.
#[component]
pub fn FindStep() -> impl IntoView {
    let store = use_store();
    let query = local_signal(String::new());
    let search = local_signal(StepSearch::new("", MAX_SEARCH_HITS));
    let start = move |text: String| {
        search.set(StepSearch::new(&text, MAX_SEARCH_HITS));
        query.set(text);
    };
    let found = local_memo(move || {
        search.track();
        store.find_steps(&mut search.write_untracked())
    });
    let footer = move || match &found.read().completion {
        None => view! { <Empty message=t!("Loading…") /> }.into_any(),
        Some(Err(reason)) => view! { <Empty message=reason.clone() /> }.into_any(),
        Some(Ok(())) => note(found.read().hits.len()).filter(|_| !query.read().is_empty()).into_any(),
    };
    view! {
        <div class="contents" on:keydown=choose_by_key>
            <SearchBox name=t!("Search steps") on_search=start />
            <div class="results">
                <For each=move || found.read().hits.clone() key=|hit| hit.clone() let:hit>
                    <FoundStep hit />
                </For>
                {footer}
            </div>
        </div>
    }
}

/// Sub-agents by their name or status, with how long each has worked.
#[component]
pub fn FindSubAgent() -> impl IntoView {
    let store = use_store();
    let query = local_signal(String::new());
    let order = local_signal(Order::Slowest);
    let found = local_memo(move || store.find_sub_agents(&query.read(), order.get(), MAX_SEARCH_HITS));
    let choice = move |own: Order, label: &'static str| {
        view! { <Choice pressed=move || order.get() == own on_click=move || order.set(own)>{label}</Choice> }
    };
    view! {
        <div class="contents" on:keydown=choose_by_key>
            <SearchBox name=t!("Filter by name or status") on_search=move |text: String| query.set(text) />
            <div class="segments orders" role="group" aria-label=t!("Order")>
                {choice(Order::Slowest, t!("Slowest first"))}
                {choice(Order::MostTokens, t!("Most tokens"))}
                {choice(Order::Called, t!("As called"))}
            </div>
            <div class="results">
                <For each=move || found.get() key=|task| *task let:task>
                    <FoundAgent agent=AgentId::Task(task) />
                </For>
                {move || note(found.read().len())}
            </div>
        </div>
    }
}

/// Enter in the box opens the first result, and the arrows lead through them all.
fn choose_by_key(event: KeyboardEvent) {
    if is_send_key(&event)
        && browser::closest(&event, "input").is_some()
        && let Some(first) = browser::find("dialog .result")
    {
        first.click();
    } else {
        move_in_list(event);
    }
}

/// What there is to say below this many results.
fn note(count: usize) -> Option<impl IntoView> {
    let message = match count {
        0 => t!("Nothing matches."),
        MAX_SEARCH_HITS => t!("There may be more. Type further to narrow the list."),
        _ => return None,
    };
    Some(view! { <Empty message /> })
}

#[component]
fn FoundStep(hit: Hit) -> impl IntoView {
    let store = use_store();
    let id = hit.call;
    let call = store.call(id)?;
    let whose = format!("{} · {}", store.short_name(call.agent), call.step.unwrap_or_default() + 1);
    // A script does not name the files that it changes.
    let file = hit.file.filter(|file| !store.subject(id).contains(&**file));
    Some(view! {
        <a class="result" href=navigation::link(call.agent, call.step)>
            <span class="step">
                {move || view! { <StatusIcon status=store.call_status(id) /> }}
                <span class="tool">{call.request.tool_name.to_string()}</span>
                <span class="clip" dir="auto">{move || store.subject(id)}</span>
                {file.map(|file| view! { <span class="clip tool" dir="auto">{format!("→ {file}")}</span> })}
                <Tags words=move || store.marks(id) />
            </span>
            <Swatch agent=call.agent />
            <span class="meta clip" dir="auto">{whose}</span>
        </a>
    })
}

#[component]
fn FoundAgent(agent: AgentId) -> impl IntoView {
    let store = use_store();
    let tokens = move || store.agent(agent).map(|agent| agent.usage.tokens()).filter(|count| *count > 0);
    view! {
        <a class="result" href=navigation::link(agent, None)>
            {move || view! { <StatusIcon status=store.status(agent) /> }}
            <span class="clip" dir="auto">{move || store.agent_name(agent)}</span>
            <Swatch agent />
            <span class="meta">{move || tokens().map(format::tokens)}</span>
            <Show when=move || store.work_time(agent).is_some()>
                <span class="work-time">{move || store.work_time(agent).map(format::duration)}</span>
            </Show>
        </a>
    }
}
