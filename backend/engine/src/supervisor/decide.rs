//! What starts, waits, pauses and ends, as a function of the state. Nothing here does any of it.

use crate::agent::is_waiting;
use braid_shared::state::{Agent, AgentStatus, Call, Input, SessionStatus, Source};
use braid_shared::{AgentId, CallId, News, Outcome, Reason, State};
use std::collections::{BTreeMap, BTreeSet};

/// How an agent is to end.
#[derive(Debug, Clone, PartialEq)]
pub enum EndCause {
    Answered,
    Failed(Reason),
    Stopped,
}

/// What the session as a whole is doing.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Phase {
    Working,
    /// The user has asked for every agent to stop.
    Stopping,
    /// The session is closing. Unfinished work stays as it is, to be resumed.
    Halted,
}

/// All that a decision depends on.
pub struct Situation<'a> {
    pub state: &'a State,
    pub phase: Phase,
    /// The agents whose loop is running, or whose ending is being recorded.
    pub busy: &'a BTreeSet<AgentId>,
    /// The agents that are to end, and have not yet.
    pub endings: &'a BTreeMap<AgentId, EndCause>,
    /// How many sub-agents may work at once.
    pub max_parallel: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    /// Run its loop.
    Start(AgentId),
    /// Cancel its loop if that is running, and have it end as stopped.
    Stop(AgentId),
    /// Record its ending.
    End(AgentId, EndCause),
    /// Record that what it paused for is over.
    Resume(AgentId),
    /// Record that nothing can go on until the user resumes the session.
    Suspend(Reason),
}

/// Something that may start a run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cause {
    /// The user wrote to this agent.
    Message(AgentId),
    Resume,
    Approval,
    Retry,
    /// This sub-agent has ended.
    Report(CallId),
}

/// What to do next. Once that is done there may be more, so it is asked until there is nothing.
pub fn decide(situation: &Situation<'_>) -> Vec<Decision> {
    let Situation { state, phase, busy, .. } = *situation;
    let mut decisions = if phase == Phase::Halted { Vec::new() } else { endings(situation) };
    if phase == Phase::Working && state.suspended.is_none() {
        decisions.extend(starts(situation));
    }
    if decisions.is_empty() && busy.is_empty() && state.has_unfinished_work() && state.suspended.is_none() {
        let pause = state.live_agents().find_map(|agent| agent.pause.as_ref()).filter(|_| phase != Phase::Halted);
        decisions.push(Decision::Suspend(pause.map_or(Reason::Shutdown, |pause| pause.reason.clone())));
    }
    decisions
}

/// Whether something that has just been recorded starts a run, or resumes one.
pub fn starts_run(state: &State, cause: Cause) -> bool {
    let (main, is_suspended) = (&state.main, state.suspended.is_some());
    match cause {
        Cause::Message(AgentId::Main) => !main.is_live() || stands_still(state),
        Cause::Message(sub_agent) => state.agent(sub_agent).is_some_and(|agent| agent.pause.is_some()),
        Cause::Resume => {
            let can_wait = |input: &Input| match input.source {
                Source::Report(task) => is_standalone(state, task.into()),
                Source::Notice if main.last_said().is_none() => true,
                _ => matches!(input.news.as_deref(), Some(News::ProcessEnded { .. })),
            };
            let owes_an_answer =
                !main.inbox.iter().all(can_wait) || main.last_said().is_some() && main.answer().is_none();
            !main.is_live() && owes_an_answer || stands_still(state)
        }
        Cause::Approval => state.status() == SessionStatus::Interrupted,
        Cause::Retry => is_suspended,
        Cause::Report(task) if is_standalone(state, task.into()) => false,
        Cause::Report(task) => {
            let result = state.call(task).filter(|call| call.request.background).and_then(|call| call.result.as_ref());
            result.is_some_and(|result| !result.withdrawn) && !main.is_live() && !is_suspended
        }
    }
}

/// Whether the run that `cause` starts has the main agent in it. Batches that have none go on without.
pub fn needs_main_agent(state: &State, cause: Cause) -> bool {
    let is_for_main = matches!(cause, Cause::Message(AgentId::Main) | Cause::Report(_));
    let is_main_at_rest = !state.main.is_live() && state.main.status != AgentStatus::Ended(Outcome::Paused);
    let has_only_batches = state.has_unfinished_work() && state.live_agents().all(|it| is_standalone(state, it.id));
    is_for_main || !(is_main_at_rest && has_only_batches && stands_still(state))
}

fn stands_still(state: &State) -> bool {
    state.suspended.is_some() || state.live_agents().any(|agent| agent.pause.is_some())
}

/// Whether an agent is a group without a main agent, or works for one.
fn is_standalone(state: &State, id: AgentId) -> bool {
    let retried = id.task().filter(|task| state.call(*task).is_some_and(|call| call.request.is_retry()));
    let id = retried.and_then(|task| state.attempts_group(task)).map_or(id, AgentId::Task);
    state.lineage(id).filter_map(|agent| state.call(agent.id.task()?)).any(|call| call.request.is_standalone())
}

/// An agent ends after the sub-agents that depend on it, so that its report can tell of theirs.
fn endings(situation: &Situation<'_>) -> Vec<Decision> {
    let Situation { state, phase, busy, endings, .. } = *situation;
    let mut to_stop = BTreeSet::new();
    if phase == Phase::Stopping {
        to_stop.extend(state.live_agents().map(|agent| agent.id));
        to_stop.extend(state.suspended.is_some().then_some(AgentId::Main));
    }
    let mut ends = Vec::new();
    for (id, ending) in endings {
        let calls = state.agent(*id).into_iter().flat_map(|agent| state.open_calls(agent));
        let is_dependent = |call: &&Call| call.is_task() && (!call.request.background || call.started_at.is_none());
        let dependents: Vec<AgentId> = calls.filter(is_dependent).map(|call| call.id().into()).collect();
        if dependents.is_empty() && !busy.contains(id) {
            ends.push(Decision::End(*id, ending.clone()));
        }
        to_stop.extend(dependents);
    }
    to_stop.into_iter().filter(|id| !endings.contains_key(id)).map(Decision::Stop).chain(ends).collect()
}

/// Sub-agents start in the order of their calls. One that waits for its own leaves room for them. One that has
/// paused does not, since the next would only meet the same budget or outage.
fn starts(situation: &Situation<'_>) -> Vec<Decision> {
    let Situation { state, busy, endings, max_parallel, .. } = *situation;
    // The limit is on models at work, and a group has none.
    let takes_room = |id: AgentId| id != AgentId::Main && state.group(id).is_none();
    let mut room = max_parallel.saturating_sub(busy.iter().filter(|id| takes_room(**id)).count());
    let mut decisions = Vec::new();
    for agent in state.live_agents() {
        if takes_room(agent.id) && room == 0 {
            break;
        } else if busy.contains(&agent.id) || endings.contains_key(&agent.id) {
            continue;
        }
        if agent.pause.is_some() {
            decisions.extend(is_pause_over(state, agent).then_some(Decision::Resume(agent.id)));
        } else if is_in_queue(state, agent) && !is_waiting(state, agent) {
            decisions.push(Decision::Start(agent.id));
        } else {
            continue;
        }
        room -= usize::from(takes_room(agent.id));
    }
    decisions
}

fn is_pause_over(state: &State, agent: &Agent) -> bool {
    agent.pause.as_ref().is_some_and(|pause| match &pause.reason {
        reason if reason.is_budget() => state.exhausted_budget().is_none(),
        // Another agent has had a reply since, so the outage may be over.
        Reason::Provider { .. } => state.last_reply_seq > pause.seq,
        Reason::BatchPaused => agent.group.as_ref().is_some_and(|group| !group.paused),
        _ => false,
    })
}

/// A sub-agent joins the queue once its call is approved, and the calls that must come before it are done.
fn is_in_queue(state: &State, agent: &Agent) -> bool {
    let Some(call) = agent.id.task().and_then(|task| state.call(task)) else { return true };
    // Format version 1 does not record that moment, which has surely passed once the parent has replied again.
    let has_parent_moved_on = || {
        let latest = state.agent(call.agent).and_then(|parent| parent.replies().next_back());
        latest.is_some_and(|reply| reply.seq > call.called_seq)
    };
    call.started_at.is_some() || call.request.is_users() || call.request.member.is_some() || has_parent_moved_on()
}

#[cfg(test)]
#[path = "decide_tests.rs"]
mod tests;
