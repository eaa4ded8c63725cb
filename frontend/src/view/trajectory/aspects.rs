//! The body of a tab: the preview, files, context or raw call of its step, or the agent's brief or report.

use super::{files, writing};
use crate::model::format;
use crate::store::{self, Aspect, Topic, resources};
use crate::view::chat::rows::aside;
use crate::view::preview::{file, listing, prose, tool};
use crate::view::reactive::switch;
use crate::view::widgets::{banner, empty, folded, group, heading, maybe, span};
use braid_shared::state::{Agent, Entry, Reply, Source};
use braid_shared::{AgentId, Text};
use leptos::prelude::*;

/// The body, built anew only when it would show something else.
pub fn body(tab: AgentId) -> AnyView {
    let shown = move || {
        let (session, aspect) = (store::session(&[Topic::Selection, Topic::Agent(tab)]), store::page(&[]).aspect);
        let (agent, call) = (session.state.agent(tab)?, session.shown_call());
        (session.trajectories.selection().tab == tab).then_some(())?;
        let step = call.map(|call| {
            store::watch(&[Topic::Call(call.id())]);
            (call.id(), session.call_status(call), call.changes.len(), call.edited.is_some())
        });
        let whole_agent = Some((session.draft_id(tab), agent.is_live(), agent.inbox.len()));
        Some(match (aspect, writing(tab)) {
            (_, Some(index)) => (aspect, Some(index), None, whole_agent),
            (Aspect::Files, _) => (aspect, None, None, None),
            (Aspect::Brief | Aspect::Report, _) => (aspect, None, None, whole_agent),
            _ => (aspect, None, step, whole_agent.filter(|_| step.is_none())),
        })
    };
    switch(shown, move |(aspect, writing, ..)| {
        let session = store::session(&[]);
        let (agent, call) = (session.state.agent(tab)?, session.shown_call());
        let reply = call.map_or(agent.replies().next_back().map(|reply| &**reply), |call| session.reply_of(call));
        let content = match (aspect, writing, call) {
            (_, Some(index), _) => tool::writing(tab, index),
            (Aspect::Files, ..) => files::files(tab),
            (Aspect::Context, ..) => reply.map_or_else(|| empty("The model has not replied yet."), context),
            (Aspect::Brief, ..) => group("document", brief(agent)),
            (Aspect::Report, ..) => group("document", report(agent)),
            (Aspect::Raw, _, Some(call)) => tool::raw(call),
            (Aspect::Preview, _, Some(call)) => {
                let reasoning = reply.map(|reply| &reply.message.reasoning).filter(|reasoning| !reasoning.is_empty());
                group(
                    "contents",
                    vec![maybe(reasoning.map(|it| aside("Reasoning", it))), tool::preview(call, &session.state)],
                )
            }
            (Aspect::Preview, ..) if tab.task().is_some() => {
                group("document", brief(agent).into_iter().chain(report(agent)).collect())
            }
            _ => empty("No steps yet. Each tool call will show here."),
        };
        Some(view! { <div class="step-body" tabindex="0">{content}</div> }.into_any())
    })
}

fn brief(agent: &Agent) -> Vec<AnyView> {
    let read = agent
        .entries
        .iter()
        .filter_map(|entry| if let Entry::Input(input) = entry { Some((input, false)) } else { None });
    let sections = read.chain(agent.inbox.iter().map(|input| (input, true))).flat_map(|(input, queued)| {
        let title = match input.source {
            Source::Brief => "Brief",
            Source::User if queued => "Your message, queued",
            Source::User => "Your message",
            Source::Notice | Source::Report(_) => "Note to the agent",
        };
        [heading(title), prose::markdown(input.text.clone(), Text::default())]
    });
    sections.collect()
}

fn report(agent: &Agent) -> Vec<AnyView> {
    let session = store::session(&[]);
    match agent.id.task().and_then(|id| session.state.call(id)?.result.as_ref()) {
        Some(result) if result.is_error => vec![heading("Report"), banner("banner error", &result.result, Vec::new())],
        Some(result) => vec![heading("Report"), prose::markdown(result.result.clone(), Text::default())],
        None => vec![prose::streaming(agent.id)],
    }
}

fn context(reply: &Reply) -> AnyView {
    let (message, seq) = (&reply.message, reply.seq);
    let facts = [
        ("Model", reply.model.to_string()),
        ("Sent", format::usage(&braid_shared::Usage { output: 0, micro_usd: None, ..message.usage })),
        ("Received", if message.usage.output > 0 { format::tokens(message.usage.output) } else { String::new() }),
        ("Cost", message.usage.micro_usd.map(braid_shared::money::display).unwrap_or_default()),
        ("First token", format::duration(message.ttft_ms.into())),
        ("Duration", format::duration(message.duration_ms.into())),
    ];
    let known = facts.iter().filter(|(_, value)| !value.is_empty());
    let facts = known.map(|(name, value)| group("fact", vec![span("meta", name), span("", value)])).collect();
    let request = if store::read_only() {
        empty("The request that the model was sent is not part of a read-only session.")
    } else {
        file::loaded(
            move || resources::context(seq),
            |(tools, rest)| {
                let tools =
                    (!tools.is_empty()).then(|| folded("Tools", move || listing::code("json", tools.clone(), 1)));
                group("contents", vec![maybe(tools), listing::code("json", rest, 1)])
            },
        )
    };
    group("contents", vec![group("facts", facts), request])
}
