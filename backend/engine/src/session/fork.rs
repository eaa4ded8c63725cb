//! The records that a fork starts with.

use super::now;
use crate::agent::closing::open_calls;
use crate::{Error, Result};
use braid_shared::event::{RunFinished, ToolCallResult};
use braid_shared::state::Call;
use braid_shared::{Event, MAIN, Outcome, Record, State, Text};
use std::sync::Arc;

const LEFT_BEHIND: &str = "This session was forked from another before this call had its result. It does not run \
    here, but it may have run there, in the same workspace. Check what it did before you repeat it.";

/// All that came before one of the user's messages. Work that was under way then went on in the other session, so
/// here it ends, and is never resumed.
pub fn records_before(records: &[Arc<Record>], before_seq: u64) -> Result<Vec<Record>> {
    let is_the_message = |record: &Arc<Record>| {
        record.seq == before_seq && record.agent == MAIN && matches!(record.event, Event::UserMessage(_))
    };
    let Some(count) = records.iter().position(is_the_message) else {
        return Err(Error::NotFound(format!("Record {before_seq} is not a message to the main agent.")));
    };
    let state = State::from_records(&records[..count]);
    let agents = state.sub_agents.iter().rev().filter_map(|task| state.agent(Some(*task))).chain([&state.main]);
    let mut endings = Vec::new();
    for agent in agents.filter(|agent| agent.is_live()) {
        let calls = open_calls(&state, agent).into_iter().filter(|call| !call.is_task());
        let task = agent.id.and_then(|task| state.call(task)).cloned();
        endings.extend(calls.chain(task).map(|call| (call.agent, left_behind(&call))));
    }
    if state.main.is_live() || state.suspended.is_some() {
        endings.push((MAIN, Event::RunFinished(RunFinished { outcome: Outcome::Cancelled, message: Text::default() })));
    }
    endings.extend(state.pending_change.is_some().then_some((MAIN, Event::ChangeEnded)));

    let endings =
        (before_seq..).zip(endings).map(|(seq, (agent, event))| Record { seq, at: now(), agent, more: true, event });
    Ok(records[..count].iter().map(|record| Record::clone(record)).chain(endings).collect())
}

fn left_behind(call: &Call) -> Event {
    let (outcome, withdrawn) = (Some(Outcome::Cancelled), call.request.is_retry());
    Event::ToolCallResult(ToolCallResult { outcome, withdrawn, ..call.request.result(LEFT_BEHIND, true) })
}
