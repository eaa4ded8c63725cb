//! The card of one `task` call, which is all that the chat shows of a sub-agent.

use super::{approvals, steps};
use crate::model::{Status, format};
use crate::net::browser;
use crate::store::{self, Dialog, Topic, commands, navigation};
use crate::view::reactive::{Local, attribute, live, when};
use crate::view::widgets::{
    agent_name, banner, button, expander, group, icon, link, live_span, maybe, opener, span, swatch,
};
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
    let (agent, expanded) = (AgentId::Task(id), Local::new(0));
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
        live(move || ending_note(id)),
        when(move || expanded.is_on(), calls),
        approvals::on_card(id),
        live(move || (expanded.is_on() || status() == Status::Failed).then(|| group("actions", controls(id)))),
    ];
    let class = attribute(move || ["card ", status().name()].concat());
    view! { <article class=class aria-label=attribute(move || agent_name(agent))>{parts}</article> }.into_any()
}

fn tag(id: AgentId) -> Option<&'static str> {
    let session = store::session(&[Topic::Rewinds]);
    let state = &session.state;
    let agent = state.agent(id)?;
    let tags = [
        (agent.undone.is_some(), "undone"),
        (session.chat.is_rewound(id, state), "rewound"),
        (state.call(id.task()?)?.result.as_ref().is_some_and(|result| result.withdrawn), "withdrawn"),
        (agent.origin.is_some_and(|origin| origin.retry), "retry"),
        (agent.origin.is_some(), "continued"),
        (agent.isolated, "worktree"),
        (state.call(id.task()?)?.request.background, "background"),
    ];
    tags.into_iter().find_map(|(applies, tag)| applies.then_some(tag))
}

/// What a sub-agent's report does not make plain: that its work was not merged, or that it was not used.
pub fn ending_note(id: CallId) -> Option<AnyView> {
    let session = store::session(&[Topic::Status(braid_shared::AgentId::Task(id))]);
    let mut lines = Vec::new();
    if session.state.call(id)?.result.as_ref()?.withdrawn {
        lines.push("This attempt gave nothing better, so the earlier result stands.".to_owned());
    }
    let merge = session.unmerged(braid_shared::AgentId::Task(id));
    if let Some(merge) = merge {
        lines.extend(merge.error.iter().map(|error| format!("Its worktree was not merged: {error}")));
        if !merge.conflicts.is_empty() {
            let files = merge.conflicts.iter().map(|path| &**path).collect::<Vec<_>>().join(", ");
            lines.push(format!("These files conflict, and stay as the workspace had them: {files}"));
        }
        lines.extend(merge.kept_in.iter().map(|folder| format!("What was not merged is kept in {folder}")));
    }
    let class = if merge.is_some() { "banner warning" } else { "banner" };
    (!lines.is_empty()).then(|| banner(class, &lines.join("\n"), Vec::new()))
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
    let session = store::session(&[Topic::Status(braid_shared::AgentId::Task(id)), Topic::Rewinds]);
    let Some(agent) = session.state.agent(Some(id)).filter(|_| !store::read_only()) else { return Vec::new() };
    if agent.is_live() {
        return vec![
            opener("", "Message", Dialog::Message(id)),
            button("", "Stop", move || commands::stop_sub_agent(id)),
        ];
    }
    // A tool that Braid cannot see into records no change, and the preview is where the user learns of that.
    let may_have_written = !agent.changes.is_empty()
        || agent.steps.iter().filter_map(|step| session.state.call(*step)).any(|call| call.started_at.is_some());
    let undo = match agent.undone {
        Some(_) => Some(opener("", "Redo changes", Dialog::Redo(id))),
        None => may_have_written.then(|| opener("", "Undo changes", Dialog::Undo(id))),
    };
    // The main agent no longer knows of a sub-agent that was rewound, so it has no use for another report.
    let retry = (!session.chat.is_rewound(braid_shared::AgentId::Task(id), &session.state))
        .then(|| opener("", "Retry", Dialog::Retry(id, None)));
    // In their own group, these are new elements: a click meant for Stop never lands on one of them.
    vec![group("contents", vec![maybe(retry), maybe(undo)])]
}
