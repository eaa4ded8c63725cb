//! One agent's tab: who it is, the step on show, and what it is doing now.

use super::slider::StepSlider;
use super::step_views::StepBody;
use crate::model::{Status, Tag, format, partial::PartialString};
use crate::store::{StepView, Store, navigation, use_store};
use crate::t;
use crate::view::chat::card::{EndingNote, SubAgentControls};
use crate::view::group::{GroupPanel, WayBack};
use crate::view::reactive::{Show, local_memo};
use crate::view::widgets::{Choice, StatusIcon, Tags, hue_class};
use braid_shared::{AgentId, CallId, MAIN, text};
use leptos::prelude::*;

/// How much of a reply's text, or of a call's streaming arguments, the head of a step reads.
const HEAD_BYTES: usize = 4096;

#[component]
pub fn TabPanel(tab: AgentId) -> impl IntoView {
    match tab.task().zip(use_store().group_kind(tab)) {
        Some((id, kind)) => view! { <GroupPanel id kind /> }.into_any(),
        None => view! { <StepsPanel tab /> }.into_any(),
    }
}

#[component]
fn StepsPanel(tab: AgentId) -> impl IntoView {
    let store = use_store();
    let activity = move || store.activity(tab).unwrap_or_else(|| store.status(tab).label().into());
    view! {
        <div class=format!("panel {}", hue_class(tab)) role="tabpanel" aria-label=move || store.agent_name(tab)>
            <WayBack agent=tab />
            {tab.task().map(|id| view! { <AgentBar id /> <EndingNote id /> })}
            <div class="step-head">
                <div class="step-title">
                    <StepTitle tab />
                    <div class="segments">
                        <ViewChoice label=t!("Preview") view=StepView::Preview />
                        <ViewChoice label=t!("Files") view=StepView::Files />
                        <ViewChoice label=t!("Context") view=StepView::Context />
                        <ViewChoice label=t!("Raw") view=StepView::Raw />
                    </div>
                </div>
                <StepWords tab />
            </div>
            <StepBody tab />
            <Show when=move || tab != MAIN && store.is_live(tab)>
                <div class="now">
                    <span class="name">{t!("Now")}</span>
                    <span class="clip" dir="auto">{activity}</span>
                </div>
            </Show>
            <StepSlider tab />
        </div>
    }
}

#[component]
fn ViewChoice(label: &'static str, view: StepView) -> impl IntoView {
    let store = use_store();
    view! {
        <Choice pressed=move || store.step_view() == view on_click=move || navigation::show_step_view(view)>
            {label}
        </Choice>
    }
}

#[component]
fn AgentBar(id: CallId) -> impl IntoView {
    let store = use_store();
    let agent = AgentId::Task(id);
    view! {
        <div class="agent-bar">
            <div class="label">
                {move || view! { <StatusIcon status=store.status(agent) /> }}
                <span class="meta clip" dir="auto">{move || store.agent_facts(agent)}</span>
            </div>
            <div class="actions">
                <ViewChoice label=t!("Brief") view=StepView::Brief />
                <Show when=move || store.trajectory(agent).is_some_and(|trajectory| trajectory.completed)>
                    <ViewChoice label=t!("Report") view=StepView::Report />
                </Show>
                <SubAgentControls id />
            </div>
        </div>
    }
}

#[derive(Clone, PartialEq)]
struct Title {
    tool: String,
    subject: String,
    note: String,
    marks: Vec<Tag>,
}

#[component]
fn StepTitle(tab: AgentId) -> impl IntoView {
    let store = use_store();
    let title = local_memo(move || match store.shown_writing(tab) {
        Some(_) => title_while_writing(store, tab),
        None => title_of_call(store, store.shown_call()?),
    });
    move || {
        let Title { tool, subject, note, marks } = title.get()?;
        Some(view! {
            <div class="label">
                <span class="mono name">{tool}</span>
                <span class="mono clip" dir="auto">{subject}</span>
                <Tags words=marks />
                <span class="meta">{note}</span>
            </div>
        })
    }
}

fn title_while_writing(store: Store, tab: AgentId) -> Option<Title> {
    let draft = store.draft(tab)?;
    let call = draft.calls.last()?;
    let mut path = PartialString::default();
    path.advance(text::head(&call.arguments, HEAD_BYTES), "file_path");
    Some(Title {
        tool: call.tool_name.as_ref()?.to_string(),
        subject: path.text,
        note: t!("writing…").into(),
        marks: Vec::new(),
    })
}

fn title_of_call(store: Store, id: CallId) -> Option<Title> {
    let call = store.call(id)?;
    let status = store.call_status(id);
    let note = match call.ended_at {
        // How long it took to start a process, or to deny a call, is of no interest.
        _ if status == Status::Denied || call.process_ended.is_some() => String::new(),
        // A sub-agent's time in the queue is no work.
        Some(_) if call.is_task() => store.work_time(id.into()).map(format::duration).unwrap_or_default(),
        Some(end) if store.ports(id).is_none() => {
            format::duration(end.saturating_sub(call.started_at.unwrap_or(call.called_at)))
        }
        _ => status.label().into(),
    };
    Some(Title { tool: call.request.tool_name.to_string(), subject: store.subject(id), note, marks: store.marks(id) })
}

/// What the agent said as it took the step on show.
#[component]
fn StepWords(tab: AgentId) -> impl IntoView {
    let store = use_store();
    let beginning = |said: &str| text::head(said, HEAD_BYTES).trim().to_owned();
    let said = local_memo(move || {
        let said = match store.shown_writing(tab) {
            Some(_) => store.draft(tab).map(|draft| beginning(&draft.text)),
            None => store.shown_call().and_then(|id| store.reply_of(id)).map(|reply| beginning(&reply.message.text)),
        };
        said.unwrap_or_default()
    });
    view! {
        <Show when=move || !said.read().is_empty()>
            <div class="words" tabindex="0"><p class="plain" dir="auto">{move || said.get()}</p></div>
        </Show>
    }
}
