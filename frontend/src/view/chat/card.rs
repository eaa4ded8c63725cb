//! The card of one `task` call, which is all that the chat shows of a sub-agent.

use super::{approvals, steps};
use crate::model::{Status, format};
use crate::net::browser;
use crate::store::{self, Dialog, Topic, commands, navigation};
use crate::view::reactive::{Local, attribute, live, when};
use crate::view::widgets::{agent_name, button, expander, group, icon, link, live_span, maybe, opener, span, swatch};
use braid_shared::state::Source;
use braid_shared::{AgentId, CallId};
use leptos::prelude::*;

/// Collapsed, it shows status, description, progress and activity. Expanded, it adds each inner call.
#[component]
pub fn TaskToolCallCard(
    /// The `task` call.
    id: CallId,
    /// Holds the number of the card that the user expanded last, which a folded row must not take away.
    #[prop(optional)]
    held: Option<Local>,
) -> impl IntoView {
    let (agent, expanded) = (Some(id), Local::new(0));
    let status = move || store::session(&[Topic::Status(agent)]).status(agent);
    let title = live(move || {
        let tag = tag(agent).map(|tag| span("tag", tag));
        Some(vec![icon(status()), span("name clip", &agent_name(agent)), swatch(agent), maybe(tag)].into_any())
    });
    let head = vec![title, live_span("meta", move || progress(agent).unwrap_or_default())];
    let activity = live_span("clip", move || {
        let session = store::session(&[Topic::Agent(agent), Topic::Draft(agent)]);
        session.state.agent(agent).and_then(|agent| session.activity(agent)).unwrap_or_default()
    });
    let open = link("view", navigation::link(agent, None), vec![span("", "View in trajectory →")]);
    let calls = move || {
        steps::list(move |read| {
            store::session(&[Topic::Agent(agent)]).trajectories.of(agent).inspect(|it| read(&it.executions));
        })
    };
    let toggle = move || {
        expanded.toggle();
        held.inspect(|held| held.set(expanded.peek() * id.0 as usize));
    };
    let parts = vec![
        expander("card-head", head, move || expanded.is_on(), toggle),
        group("activity", vec![activity, open]),
        when(move || expanded.is_on(), calls),
        approvals::on_card(id),
        live(move || (expanded.is_on() || status() == Status::Failed).then(|| group("actions", controls(id)))),
    ];
    let class = attribute(move || ["card ", status().name()].concat());
    view! { <article class=class aria-label=attribute(move || agent_name(agent))>{parts}</article> }.into_any()
}

fn tag(id: AgentId) -> Option<&'static str> {
    let state = &store::session(&[]).state;
    let agent = state.agent(id)?;
    let tags = [
        (agent.undone.is_some(), "undone"),
        (agent.origin.is_some_and(|origin| origin.retry), "retry"),
        (agent.origin.is_some(), "continued"),
        (agent.isolated, "worktree"),
        (state.call(id?)?.request.background, "background"),
    ];
    tags.into_iter().find_map(|(applies, tag)| applies.then_some(tag))
}

/// Such as "5/6 · 21 s · 14.8k tokens".
fn progress(id: AgentId) -> Option<String> {
    let session = store::session(&[Topic::Agent(id), Topic::Status(id)]);
    let (agent, status) = (session.state.agent(id)?, session.status(id));
    let mut parts = vec![format!("{}/{}", agent.finished_steps, agent.steps.len())];
    match status {
        Status::Queued => return Some(status.label().into()),
        Status::Running | Status::Done => {
            let end = agent.ended_at.unwrap_or_else(|| {
                store::watch(&[Topic::Clock]);
                if store::read_only() { session.state.updated_at } else { browser::now() }
            });
            let elapsed = end.saturating_sub(agent.started_at.unwrap_or(end));
            // A running clock ticks in whole seconds.
            let elapsed = if agent.is_live() { (elapsed - elapsed % 1000).max(1000) } else { elapsed };
            parts.push(format::duration(elapsed));
        }
        _ => parts.push(status.label().into()),
    }
    if agent.is_live() && agent.inbox.iter().any(|input| input.source == Source::User) {
        parts.push("message queued".into());
    } else if status != Status::Waiting {
        parts.push(format::usage(&braid_shared::Usage { cached: 0, ..agent.usage }));
    }
    Some(format::join(&parts))
}

/// What the user can do with a sub-agent now.
pub fn controls(id: CallId) -> Vec<AnyView> {
    let session = store::session(&[Topic::Status(Some(id))]);
    let Some(agent) = session.state.agent(Some(id)).filter(|_| !store::read_only()) else { return Vec::new() };
    if agent.is_live() {
        return vec![opener("", "Message", Dialog::Message(id)), button("", "Stop", move || commands::stop(Some(id)))];
    }
    let undo = if agent.undone.is_some() { "Redo changes" } else { "Undo changes" };
    let undo = (!agent.changes.is_empty()).then(|| button("", undo, move || commands::ask_undo(id)));
    // In their own group, these are new elements: a click meant for Stop never lands on one of them.
    vec![group("contents", vec![opener("", "Retry", Dialog::Retry(id, None)), maybe(undo)])]
}
