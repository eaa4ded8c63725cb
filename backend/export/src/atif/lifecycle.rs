//! When each agent started, stopped and stood still, and what it waited for. ATIF has no field for these, so Braid
//! writes them to `extra`. Without them, time in the queue or between two runs would be read as work.

use super::format::time;
use braid_shared::event::{
    AgentPaused, AgentStarted, ApprovalRequested, AttemptKept, BatchMoved, BatchRetried, BatchStarted, Decision,
    Interrupted, Placement, RunFinished,
};
use braid_shared::{AgentId, Event, MAIN, Millis, Record, State, Text, Usage};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::sync::Arc;

/// An item of a trajectory's `extra.lifecycle`.
#[derive(Serialize, Deserialize)]
pub(super) struct Milestone {
    /// The id of the last step before it, or 0.
    pub after_step: usize,
    pub timestamp: Option<String>,
    #[serde(flatten)]
    pub kind: Kind,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Kind {
    RunStarted,
    RunFinished(RunFinished),
    Interrupted(Interrupted),
    AgentStarted { model: Text, isolated: bool },
    AgentPaused(AgentPaused),
    AgentResumed,
    Placed(Arc<Placement>),
    UsageReported(Usage),
    BatchStarted(Arc<BatchStarted>),
    BatchPaused,
    BatchResumed,
    BatchRetried(BatchRetried),
    BatchMoved(BatchMoved),
    WorkResumed,
    AttemptKept(AttemptKept),
}

/// An item of a call's `extra.approvals`.
#[derive(Serialize, Deserialize)]
pub(super) struct Answered {
    pub request: ApprovalRequested,
    pub asked_at: Option<String>,
    pub answer: Decision,
    pub answered_at: Option<String>,
}

impl Kind {
    fn of(event: &Event) -> Option<Self> {
        Some(match event {
            Event::RunStarted => Self::RunStarted,
            Event::RunFinished(finished) => Self::RunFinished(finished.clone()),
            Event::Interrupted(interrupted) => Self::Interrupted(interrupted.clone()),
            Event::AgentStarted(started) => {
                Self::AgentStarted { model: started.model.clone(), isolated: started.isolated }
            }
            Event::AgentPaused(paused) => Self::AgentPaused(paused.clone()),
            Event::Placed(placement) => Self::Placed(placement.clone()),
            Event::AgentResumed => Self::AgentResumed,
            Event::UsageReported(usage) => Self::UsageReported(*usage),
            Event::BatchStarted(batch) => Self::BatchStarted(batch.clone()),
            Event::BatchPaused => Self::BatchPaused,
            Event::BatchResumed => Self::BatchResumed,
            Event::BatchRetried(retried) => Self::BatchRetried(retried.clone()),
            Event::BatchMoved(moved) => Self::BatchMoved(moved.clone()),
            Event::WorkResumed => Self::WorkResumed,
            _ => return None,
        })
    }

    /// Its event, unless it cannot happen to this agent.
    pub fn event(self, agent: AgentId) -> Option<Event> {
        Some(match self {
            Self::RunStarted | Self::RunFinished(_) | Self::Interrupted(_) if agent != MAIN => return None,
            Self::RunStarted => Event::RunStarted,
            Self::RunFinished(finished) => Event::RunFinished(finished),
            Self::Interrupted(interrupted) => Event::Interrupted(interrupted),
            Self::AgentStarted { model, isolated } => {
                Event::AgentStarted(AgentStarted { model, instructions: None, isolated, surroundings: None })
            }
            Self::AgentPaused(paused) => Event::AgentPaused(paused),
            Self::Placed(placement) => Event::Placed(placement),
            Self::AgentResumed => Event::AgentResumed,
            Self::UsageReported(usage) => Event::UsageReported(usage),
            Self::BatchStarted(batch) => Event::BatchStarted(batch),
            Self::BatchPaused => Event::BatchPaused,
            Self::BatchResumed => Event::BatchResumed,
            Self::BatchRetried(retried) => Event::BatchRetried(retried),
            Self::BatchMoved(moved) => Event::BatchMoved(moved),
            Self::WorkResumed => Event::WorkResumed,
            Self::AttemptKept(kept) => Event::AttemptKept(kept),
        })
    }
}

/// What the records say of one agent, and the state does not keep.
#[derive(Default)]
pub(super) struct Life {
    /// When each of its entries was added. Those that it began with have no time.
    pub entry_times: Vec<Option<Millis>>,
    pub milestones: Vec<Milestone>,
}

/// The state after these records, and the life of each agent that they tell of.
pub(super) fn fold(records: &[Arc<Record>]) -> (State, HashMap<AgentId, Life>) {
    let (mut state, mut lives) = (State::default(), HashMap::<AgentId, Life>::new());
    for record in records {
        let entries = |state: &State| state.agent(record.agent).map_or(0, |agent| agent.entries.len());
        let (life, before) = (lives.entry(record.agent).or_default(), entries(&state));
        state.apply(record);
        life.entry_times.resize(before, None);
        life.entry_times.resize(entries(&state), Some(record.at));
        // Each member of a group is a step of it.
        let members = state.agent(record.agent).filter(|it| it.group.is_some()).map_or(0, |group| group.steps.len());
        let milestone = |kind| Milestone { after_step: before + members, timestamp: time(record.at), kind };
        life.milestones.extend(Kind::of(&record.event).map(milestone));
    }
    // An undo can take a keep back, and undos are not exported. So only the keep that stands is.
    for group in state.sub_agents.iter().filter_map(|id| state.agent(*id)) {
        if let Some(task_id) = group.group.as_ref().and_then(|group| group.kept) {
            let (after_step, kind) =
                (group.entries.len() + group.steps.len(), Kind::AttemptKept(AttemptKept { task_id, refs: Vec::new() }));
            let timestamp = group.ended_at.and_then(time);
            lives.entry(group.id).or_default().milestones.push(Milestone { after_step, timestamp, kind });
        }
    }
    (state, lives)
}
