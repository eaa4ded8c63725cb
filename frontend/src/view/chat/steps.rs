//! A list of calls, each of which opens in place. It mounts the latest few, and more on request.

use super::card::TaskToolCallCard;
use crate::model::links::Moment;
use crate::model::{format, step};
use crate::store::{navigation, resources, use_store};
use crate::view::preview::moment::AtMoment;
use crate::view::preview::tool::ToolOutcome;
use crate::view::preview::whole_call::with_whole_call;
use crate::view::reactive::{For, Keyed, Show, local_memo, local_signal};
use crate::view::widgets::{Button, Expander, StatusIcon, Tags};
use crate::{plural, t};
use braid_shared::{AgentId, BASH, CallId};
use leptos::prelude::*;

/// How many steps show at first, and how many each click on "earlier steps" adds.
const FIRST_STEPS: usize = 20;
const MORE_STEPS: usize = 100;

/// A command of this length fits its row, even on a phone.
const SHORT_BYTES: usize = 28;

/// Which calls a list shows.
pub enum Steps {
    OfAgent(AgentId),
    InRow(usize),
    These(Vec<CallId>),
}

/// The end of a list of calls.
#[derive(Clone, Default, PartialEq)]
struct Tail {
    shown: Vec<CallId>,
    earlier: usize,
}

impl Steps {
    /// Only the last `limit` are copied, so that a new step costs the same in a list of any length.
    fn tail(&self, limit: usize) -> Option<Tail> {
        let tail_of = |calls: &[CallId]| {
            let earlier = calls.len().saturating_sub(limit);
            Tail { shown: calls[earlier..].to_vec(), earlier }
        };
        Some(match self {
            Self::OfAgent(agent) => tail_of(&use_store().trajectory(*agent)?.executions),
            Self::InRow(row) => tail_of(&use_store().row_calls(*row)?),
            Self::These(calls) => tail_of(calls),
        })
    }
}

#[component]
pub fn StepList(steps: Steps) -> impl IntoView {
    let limit = local_signal(FIRST_STEPS);
    let tail = local_memo(move || steps.tail(limit.get()).unwrap_or_default());
    view! {
        <div class="steps">
            <Show when=move || tail.read().earlier != 0>
                <Button class="quiet" on_click=move || *limit.write() += MORE_STEPS>
                    {move || plural!(tail.read().earlier, "{count} earlier step", "{count} earlier steps")}
                </Button>
            </Show>
            <For each=move || tail.get().shown key=|id| *id let:id>
                <Step id />
            </For>
        </div>
    }
}

/// A call that started a sub-agent shows as its card, so that cards nest.
#[component]
fn Step(id: CallId) -> impl IntoView {
    if use_store().has_card(id) {
        view! { <TaskToolCallCard id /> }.into_any()
    } else {
        view! { <StepRow id /> }.into_any()
    }
}

/// One call on one line, which opens to what came of it.
#[component]
fn StepRow(id: CallId) -> impl IntoView {
    let open = local_signal(false);
    view! {
        <Expander class="step" open=move || open.get() on_toggle=move || open.set(!open.get())>
            <StepSummary id />
        </Expander>
        <Show when=move || open.get()>
            <StepDetails id />
        </Show>
    }
}

#[component]
fn StepDetails(id: CallId) -> impl IntoView {
    let store = use_store();
    let call = store.call(id)?;
    // The row shows a short command whole, so the terminal need not repeat it.
    let is_short =
        call.argument("command").is_some_and(|command| command.len() <= SHORT_BYTES && !command.contains('\n'));
    let progress =
        move || store.call(id).map(|call| (store.call_status(id).name(), call.ended_seq, call.changes.len()));
    let outcome = move |_| {
        store.call(id).map(|call| with_whole_call(call.clone(), |call| view! { <ToolOutcome call /> }.into_any()))
    };
    let link = navigation::link(call.agent, call.step);
    Some(view! {
        <div class="step-details">
            <div class=if is_short { "outcome short" } else { "outcome" } tabindex="0">
                <AtMoment moment=Moment::After(id)><Keyed key=progress children=outcome /></AtMoment>
            </div>
            <a class="view" href=link>{t!("Open this step →")}</a>
        </div>
    })
}

#[component]
fn StepSummary(id: CallId) -> impl IntoView {
    let store = use_store();
    let tool = store.call(id)?.request.tool_name.clone();
    let (is_command, is_edit) = (tool == BASH, tool == "edit_file");
    let duration = move || {
        // A background command's call ends as soon as its process has started.
        let call = store.call(id).filter(|call| call.process_ended.is_none() && store.ports(id).is_none())?;
        Some(view! { <span>{format::duration(call.ended_at?.saturating_sub(call.started_at?))}</span> })
    };
    let failed_exit = move || {
        let code = step::exit_code(&*store.call(id)?)?;
        (code != 0).then(|| view! { <span>"· " {t!("exit {code}", code)}</span> })
    };
    let line_counts = move || {
        let diff = resources::diff(store.changes_of(id).first()?.files.changes.first()?)?.ok()?;
        Some(view! {
            <span class="added">{format!("+{}", diff.added)}</span>
            <span class="removed">{format!("-{}", diff.removed)}</span>
        })
    };
    Some(view! {
        {move || view! { <StatusIcon status=store.call_status(id) /> }}
        {(!is_command).then(|| view! { <span class="tool">{tool.to_string()}</span> })}
        <span class=if is_command { "tool clip" } else { "clip" } dir="auto">{move || store.subject(id)}</span>
        <Tags words=move || store.marks(id) />
        {is_command.then_some(duration)}
        {failed_exit}
        {is_edit.then_some(line_counts)}
    })
}
