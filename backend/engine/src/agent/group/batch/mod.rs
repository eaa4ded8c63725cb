//! A batch's loop. It keeps a few members at work, and their rows in the output file, until no item is left.
//!
//! Like an agent's loop, it reads what to do next from the state, so resuming is starting.

mod member;
mod output;
mod plan;
mod question;
mod report;
mod tool;

pub use output::{Unfinished, encoded_rows};
pub use plan::plan;
pub use tool::{must_ask, preview, spec};

use crate::agent::{Exit, unless_stopped};
use crate::config::AgentConfig;
use crate::handle::Handle;
use braid_shared::event::GroupKind;
use braid_shared::group::Group;
use braid_shared::state::{Agent, AgentStatus, Call};
use braid_shared::{CallId, Event, Outcome, Reason, State, Text};
use braid_tools::batch::Arguments;
use output::{Output, WRITE_INTERVAL};
use serde_json::Value;
use std::collections::BTreeSet;

/// A batch whose first so many items have failed starts no more.
const FAILURES_TO_GIVE_UP: usize = 20;

/// The argument with which a program says that nobody is there to ask. The model's tool lacks it.
const UNATTENDED: &str = "unattended";

/// What a batch does next.
enum Step {
    /// Starts so many items.
    Start(usize),
    /// Waits for a member to end, or for the user to steer it.
    Wait,
    /// Asks the user whether to go on.
    Ask,
    Exit(Exit),
}

pub async fn work(handle: &Handle, config: &AgentConfig) -> Result<(), Exit> {
    let call = handle.read(|state, agent| own_call(state, agent).clone());
    let arguments = arguments(&call).map_err(refused)?;
    if read(handle, |_, group| group.batch.is_none()) {
        let planned = plan(handle, config, &arguments, call.agent, call.request.by_user);
        handle.record(Event::BatchStarted(unless_stopped(handle, planned).await?.map_err(refused)?.into()));
    }
    // A program that has asked for no questions does not expect this one.
    let is_attended = config.can_ask && config.offer_questions && call.parameters()[UNATTENDED] != true;
    if !is_attended {
        question::withdraw(handle);
    }
    let mut output = Output::open(handle).await?;
    loop {
        if handle.cancel.is_cancelled() {
            return Err(Exit::Cancelled);
        }
        let (step, before) = read(handle, |state, group| {
            (next_step(state, group, config.max_parallel, is_attended), progress(state, group))
        });
        match step {
            Step::Start(count) => member::start(handle, &arguments, count),
            Step::Wait => {
                output.write_if_due().await;
                let change = handle.until(|state| {
                    let group = state.group(handle.id)?;
                    (progress(state, group) != before || is_held_up(state, group)).then_some(())
                });
                // Rows that were not due just now may be by then.
                unless_stopped(handle, tokio::time::timeout(WRITE_INTERVAL, change)).await?.unwrap_or(Ok(()))?;
            }
            Step::Ask => {
                output.write_if_stale().await;
                question::ask(handle).await?;
            }
            // Its last rows are written as it ends, however that comes about.
            Step::Exit(Exit::Answered) => return Ok(()),
            Step::Exit(exit) => {
                output.write_if_stale().await;
                return Err(exit);
            }
        }
    }
}

fn next_step(state: &State, group: &Group, max_parallel: usize, is_attended: bool) -> Step {
    let has_no_result = group.tally.completed == 0;
    let failing = || Step::Exit(Exit::Failed(Reason::BatchFailing { failed: group.tally.failed }));
    let may_ask = is_attended && !group.approved;
    let once_members_have_ended = if group.pending.is_empty() {
        if has_no_result && group.tally.failed > 0 { failing() } else { Step::Exit(Exit::Answered) }
    } else if has_no_result && group.failed_in_a_row >= FAILURES_TO_GIVE_UP {
        failing()
    } else if group.paused {
        Step::Exit(Exit::Paused(Reason::BatchPaused))
    } else if may_ask && question::is_due(state, group) {
        Step::Ask
    } else {
        let width = if may_ask { question::width(group, max_parallel) } else { max_parallel };
        Step::Start(width.max(1).saturating_sub(group.live.len()))
    };
    match once_members_have_ended {
        _ if is_held_up(state, group) => Step::Exit(Exit::Waiting),
        // The next item would only meet the same budget or outage.
        Step::Start(count) if count > 0 && paused_members(state, group).is_empty() => Step::Start(count),
        _ if !group.live.is_empty() => Step::Wait,
        step => step,
    }
}

/// Changes with everything that [`next_step`] depends on.
fn progress(state: &State, group: &Group) -> (usize, usize, usize, bool) {
    (group.ended_members, group.pending.len(), paused_members(state, group).len(), group.paused)
}

/// The members that have paused, or wait for a sub-agent that has.
fn paused_members(state: &State, group: &Group) -> BTreeSet<CallId> {
    let lines = state.live_agents().filter(|agent| agent.pause.is_some()).flat_map(|agent| state.lineage(agent.id));
    lines.filter_map(|agent| agent.id.task()).filter(|task| group.live.contains(task)).collect()
}

/// Whether members have paused, and none is at work. The session can pause only once the batch's loop has returned.
pub fn is_held_up(state: &State, group: &Group) -> bool {
    let paused = paused_members(state, group);
    let is_queued = |member: CallId| state.agent(member).is_some_and(|member| member.status == AgentStatus::Queued);
    !paused.is_empty() && group.live.iter().all(|member| paused.contains(member) || is_queued(*member))
}

/// Whether a batch has been given more to do since its loop returned.
pub fn has_more_to_do(agent: &Agent) -> bool {
    let batch = agent.group.as_deref().filter(|group| group.kind == GroupKind::Batch);
    batch.is_some_and(|group| !group.pending.is_empty() || !group.live.is_empty())
}

/// What an agent that is ending gives in place of the usual report: a batch its summary, once its last rows are
/// written, and a batch's member its bare result.
pub async fn conclude(handle: &Handle, outcome: Outcome, reason: Option<&Reason>) -> Option<Text> {
    if !handle.read(|_, agent| agent.group.as_ref().is_some_and(|group| group.kind == GroupKind::Batch)) {
        return member::result(handle).filter(|_| outcome == Outcome::Completed);
    }
    let has_items = read(handle, |_, group| group.batch.is_some());
    let problem = if has_items { output::write_last(handle).await.err() } else { None };
    Some(handle.redact(&handle.read(|state, batch| report::words(state, batch, outcome, reason, problem))))
}

fn read<T>(handle: &Handle, read: impl FnOnce(&State, &Group) -> T) -> T {
    handle.read(|state, agent| read(state, agent.group.as_deref().expect("a batch is a group")))
}

fn own_call<'a>(state: &'a State, batch: &Agent) -> &'a Call {
    batch.id.task().and_then(|task| state.call(task)).expect("a batch has its call")
}

fn arguments(call: &Call) -> Result<Arguments, String> {
    let mut parameters = Value::clone(call.parameters());
    if let Some(parameters) = parameters.as_object_mut().filter(|_| call.request.is_users()) {
        parameters.remove(UNATTENDED);
    }
    Arguments::parse(&parameters).map_err(|error| error.to_string())
}

fn refused(why: String) -> Exit {
    Exit::Failed(Reason::other(why))
}
