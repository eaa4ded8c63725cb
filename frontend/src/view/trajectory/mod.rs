//! The trajectory pane: tabs, the step on show, its slider, and the timeline. Only the selected tab is mounted.

mod aspects;
mod files;
mod slider;
mod tabs;
mod timeline;

use super::chat::card;
use super::preview::tool::file_in_writing;
use super::reactive::{attribute, live, switch, when};
use super::widgets::{agent_name, choice, empty, group, icon, live_span, maybe, nothing, paragraph, span};
use crate::model::{format, partial::PartialString};
use crate::store::{self, Aspect, Link, Topic, navigation};
use braid_shared::{AgentId, CallId, text};
use leptos::prelude::*;

/// The pane.
#[component]
pub fn TrajectoryPane() -> impl IntoView {
    let loaded = || {
        let page = store::page(&[Topic::Page]);
        Some((page.visit, page.open.is_some() && matches!(page.link, Link::Live | Link::Lost)))
    };
    let content = switch(loaded, |(_, loaded)| {
        if !loaded {
            let hint = empty("Every step of every agent shows here: what it read, wrote and ran.");
            return Some(group("contents", vec![plain_head(), group("stage", vec![hint])]));
        }
        let delegated = || Some(!store::session(&[Topic::Roster]).state.sub_agents.is_empty());
        let head = switch(delegated, |delegated| Some(if delegated { tabs::bar() } else { plain_head() }));
        let tab =
            switch(|| Some(store::session(&[Topic::Selection]).trajectories.selection().tab), |tab| Some(panel(tab)));
        Some(group("contents", vec![head, tab, timeline::timeline()]))
    });
    view! { <section class="trajectory" aria-label="Trajectory">{content}</section> }.into_any()
}

fn plain_head() -> AnyView {
    let open = store::page(&[]).open.is_some();
    view! { <div class="pane-head"><h2>"Trajectory"</h2> {maybe(open.then(tabs::search))}</div> }.into_any()
}

fn aspect_choice(label: &str, aspect: Aspect) -> AnyView {
    choice(
        span("", label),
        move || store::page(&[Topic::Selection]).aspect == aspect,
        move || navigation::show_aspect(aspect),
    )
}

fn panel(tab: AgentId) -> AnyView {
    let aspects =
        [("Preview", Aspect::Preview), ("Files", Aspect::Files), ("Context", Aspect::Context), ("Raw", Aspect::Raw)];
    let aspects = group("segments", aspects.iter().map(|(label, aspect)| aspect_choice(label, *aspect)).collect());
    let title = group("step-title", vec![live(move || step_title(tab)), aspects]);
    let parts = vec![
        tab.task().map_or_else(nothing, agent_bar),
        live(move || card::ending_note(tab.task()?)),
        group("step-head", vec![title, live(move || words(tab))]),
        aspects::body(tab),
        now(tab),
        slider::slider(tab),
    ];
    let (class, name) = (["panel ", &super::widgets::hue(tab)].concat(), attribute(move || agent_name(tab)));
    view! { <div class=class role="tabpanel" aria-label=name>{parts}</div> }.into_any()
}

fn agent_bar(id: CallId) -> AnyView {
    let tab = AgentId::Task(id);
    let status = live(move || Some(icon(store::session(&[Topic::Status(tab)]).status(tab))));
    let facts = live_span("meta clip", move || {
        let session = store::session(&[Topic::Agent(tab), Topic::Status(tab)]);
        let (model, usage) =
            session.state.agent(tab).map(|agent| (agent.model.to_string(), agent.usage)).unwrap_or_default();
        format::join(&[session.status(tab).label().into(), model, format::usage(&usage)])
    });
    let ended = move || store::session(&[Topic::Status(tab)]).trajectories.of(tab).is_some_and(|it| it.completed);
    let papers = vec![aspect_choice("Brief", Aspect::Brief), when(ended, || aspect_choice("Report", Aspect::Report))];
    let controls = live(move || Some(group("contents", card::controls(id))));
    group(
        "agent-bar",
        vec![group("label", vec![status, facts]), group("actions", vec![group("contents", papers), controls])],
    )
}

/// The position in its reply of the call whose file is on show while it is written.
fn writing(tab: AgentId) -> Option<usize> {
    let session = store::session(&[Topic::Selection, Topic::Draft(tab)]);
    let following = !session.trajectories.selection().step_picked && store::page(&[]).aspect == Aspect::Preview;
    session.drafts.of(tab).filter(|_| following).and_then(file_in_writing).map(|(call, _)| call.index)
}

fn step_title(tab: AgentId) -> Option<AnyView> {
    let session = store::session(&[Topic::Selection]);
    let (name, subject, note) = if writing(tab).is_some() {
        let (call, mut path) = (session.drafts.of(tab)?.calls.last()?, PartialString::default());
        path.advance(text::head(&call.arguments, 4096), "file_path");
        (call.tool_name.clone()?, path.text, "writing…".into())
    } else {
        let call = session.shown_call()?;
        store::watch(&[Topic::Call(call.id())]);
        let took =
            call.ended_at.map(|end| format::duration(end.saturating_sub(call.started_at.unwrap_or(call.called_at))));
        (
            call.request.tool_name.clone(),
            call.subject(),
            took.unwrap_or_else(|| session.call_status(call).label().into()),
        )
    };
    Some(group("label", vec![span("mono name", &name), span("mono clip", &subject), span("meta", &note)]))
}

/// What the agent said as it took the step on show.
fn words(tab: AgentId) -> Option<AnyView> {
    let session = store::session(&[Topic::Selection]);
    let said = match writing(tab) {
        Some(_) => &*session.drafts.of(tab)?.text,
        None => &session.reply_of(session.shown_call()?)?.message.text,
    };
    let said = Some(text::head(said, 4096).trim()).filter(|said| !said.is_empty())?;
    Some(view! { <div class="words" tabindex="0">{paragraph("plain", said)}</div> }.into_any())
}

/// What a live sub-agent is doing after its latest step.
fn now(tab: AgentId) -> AnyView {
    let live = move || {
        store::session(&[Topic::Status(tab)]).state.agent(tab).is_some_and(|it| it.id.task().is_some() && it.is_live())
    };
    let activity = move || {
        let session = store::session(&[Topic::Agent(tab), Topic::Draft(tab)]);
        session
            .state
            .agent(tab)
            .and_then(|agent| session.activity(agent))
            .unwrap_or_else(|| session.status(tab).label().into())
    };
    when(live, move || group("now", vec![span("name", "Now"), live_span("clip", activity)]))
}
