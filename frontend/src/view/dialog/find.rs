//! Finding a step in any agent, or a sub-agent among many.

use super::form::search_box;
use crate::model::search;
use crate::net::browser;
use crate::store::{self, Topic, navigation};
use crate::view::chat::steps;
use crate::view::reactive::{Local, live};
use crate::view::widgets::{agent_name, empty, group, icon, link, maybe, span, swatch};
use leptos::prelude::*;

const LIMIT: usize = 100;

/// A search box over what `find` lists for its text.
fn finder(name: &'static str, find: fn(&str) -> Vec<AnyView>) -> Vec<AnyView> {
    let edits = Local::new(0);
    let results = live(move || {
        edits.get();
        let query = browser::find("dialog [type=search]").and_then(|it| browser::property(&it, "value").as_string());
        let query = query.unwrap_or_default();
        let mut rows = find(&query);
        match rows.len() {
            0 if !query.is_empty() => rows.push(empty("Nothing matches.")),
            LIMIT => rows.push(empty("There may be more. Type further to narrow the list.")),
            _ => {}
        }
        Some(group("results", rows))
    });
    vec![search_box(name, move |_| edits.set(edits.peek() + 1)), results]
}

/// Steps by their tool, arguments, result or words.
pub fn steps() -> Vec<AnyView> {
    finder("Search steps", |query| {
        let session = store::session(&[]);
        let calls = search::steps(&session, query, LIMIT).into_iter().filter_map(|id| session.state.call(id));
        let row = |call: &braid_shared::state::Call| {
            let place = format!("{} · {}", agent_name(call.agent), call.step.unwrap_or_default() + 1);
            group("result", vec![maybe(steps::line(call.id())), swatch(call.agent), span("meta clip", &place)])
        };
        untrack(|| calls.map(row).collect())
    })
}

/// Sub-agents by their name or status.
pub fn agents() -> Vec<AnyView> {
    finder("Filter by name or status", |query| {
        let (session, query) = (store::session(&[Topic::Roster]), query.trim().to_lowercase());
        let rows = session.state.sub_agents.iter().filter_map(|id| {
            let (id, agent) = (braid_shared::AgentId::Task(*id), session.state.agent(Some(*id))?);
            let status = session.status(id);
            [agent.name(), status.label()].join(" ").to_lowercase().contains(&query).then(|| {
                let parts = vec![icon(status), span("clip", agent.name()), swatch(id), span("meta", status.label())];
                link("result", navigation::link(id, None), parts)
            })
        });
        rows.take(LIMIT).collect()
    })
}
