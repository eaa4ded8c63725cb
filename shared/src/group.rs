//! Batches and attempts. Each is a sub-agent without a model, whose steps are the `task` calls of its members.
//! So it is stopped, undone, resumed and reported like any other.

use crate::event::{BatchStarted, GroupKind};
use crate::fold::Folded;
use crate::state::{Agent, AgentStatus};
use crate::{AgentId, CallId, Millis, Misfit, Outcome, State, Usage};
use std::collections::BTreeSet;
use std::sync::Arc;

/// What a batch, or a `task` with `attempts`, has beyond its [`Agent`].
#[derive(Debug, Clone, PartialEq)]
pub struct Group {
    /// Which of the two it is.
    pub kind: GroupKind,
    /// For each item or attempt, the latest sub-agent that was given it.
    pub members: Vec<Option<CallId>>,
    /// The members that have not ended.
    pub live: BTreeSet<CallId>,
    /// How the other members ended.
    pub tally: Tally,
    /// What its members have used, those that were replaced included.
    pub usage: Usage,
    /// For a batch: its items, once they have been read.
    pub batch: Option<Arc<BatchStarted>>,
    /// For a batch: whether the user has asked it to start no more items.
    pub paused: bool,
    /// For attempts: the one whose work is in the workspace.
    pub kept: Option<CallId>,
    /// For attempts: the retries and continuations of members. They report to the main agent, and can be kept too.
    pub follow_ups: Vec<CallId>,
}

/// How many members ended in each way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    /// Those that gave a result.
    pub completed: usize,
    /// Those that could not.
    pub failed: usize,
    /// Those that were stopped.
    pub cancelled: usize,
}

impl Tally {
    /// All of them.
    pub fn ended(&self) -> usize {
        self.completed + self.failed + self.cancelled
    }

    fn count_of(&mut self, outcome: Outcome) -> &mut usize {
        match outcome {
            Outcome::Completed => &mut self.completed,
            Outcome::Failed => &mut self.failed,
            Outcome::Cancelled | Outcome::Paused => &mut self.cancelled,
        }
    }
}

impl Group {
    pub(crate) fn new(kind: GroupKind) -> Self {
        Self {
            kind,
            members: Vec::new(),
            live: BTreeSet::new(),
            tally: Tally::default(),
            usage: Usage::default(),
            batch: None,
            paused: false,
            kept: None,
            follow_ups: Vec::new(),
        }
    }

    pub(crate) fn end_member(&mut self, member: CallId, outcome: Outcome) {
        self.live.remove(&member);
        *self.tally.count_of(outcome) += 1;
    }
}

impl State {
    /// The group that an agent is, if it is one.
    pub fn group(&self, id: impl Into<AgentId>) -> Option<&Group> {
        self.agent(id)?.group.as_deref()
    }

    /// The group that an agent is a member of.
    pub fn group_of(&self, member: &Agent) -> Option<&Group> {
        member.member.and_then(|_| self.group(member.parent))
    }

    pub(crate) fn group_mut(&mut self, id: AgentId) -> Folded<&mut Group> {
        self.agent_mut(id)?.group.as_deref_mut().ok_or(Misfit::NoGroup(id))
    }

    pub(crate) fn start_batch(&mut self, id: AgentId, batch: &Arc<BatchStarted>, at: Millis) -> Folded {
        let group = self.group_mut(id)?;
        group.members = vec![None; batch.items.len()];
        group.batch = Some(batch.clone());
        self.agent_mut(id)?.start(at);
        Ok(())
    }

    /// Gives a place in a group to a new sub-agent. One that had it before must have ended.
    pub(crate) fn add_member(&mut self, id: AgentId, index: usize, member: CallId, at: Millis) -> Folded {
        let group = self.group_mut(id)?;
        if group.kind == GroupKind::Attempts && index == group.members.len() {
            group.members.push(None);
        }
        let earlier = *group.members.get(index).ok_or(Misfit::NoPlaceInGroup(member))?;
        let replaced = match earlier.and_then(|earlier| self.agent(earlier)).map(|earlier| earlier.status) {
            Some(AgentStatus::Ended(outcome)) => Some(outcome),
            Some(_) => return Err(Misfit::NoPlaceInGroup(member)),
            None => None,
        };
        let group = self.group_mut(id)?;
        if let Some(outcome) = replaced {
            *group.tally.count_of(outcome) -= 1;
        }
        group.members[index] = Some(member);
        group.live.insert(member);
        self.agent_mut(id)?.start(at);
        Ok(())
    }
}
