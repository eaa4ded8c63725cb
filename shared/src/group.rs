//! Batches and attempts. Each is a sub-agent without a model, whose steps are the `task` calls of its members.
//! So it is stopped, undone, resumed and reported like any other.

use crate::event::{BatchStarted, GroupKind};
use crate::fold::Folded;
use crate::state::{Agent, AgentStatus};
use crate::{AgentId, CallId, Millis, Misfit, Outcome, State, Text, Usage};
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
    /// For a batch: the items that it has yet to start, those that are to be retried included.
    pub pending: BTreeSet<usize>,
    /// For a batch: whether it has asked about its cost, and may go on.
    pub approved: bool,
    /// For a batch: what is left of the tokens that the user agreed to.
    pub agreed_tokens: u64,
    /// How many members have failed since one completed, or the user asked for a retry.
    pub failed_in_a_row: usize,
    /// How many members have ended, those that were replaced included.
    pub ended_members: usize,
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
            pending: BTreeSet::new(),
            approved: false,
            agreed_tokens: 0,
            failed_in_a_row: 0,
            ended_members: 0,
            kept: None,
            follow_ups: Vec::new(),
        }
    }

    pub(crate) fn end_member(&mut self, member: CallId, outcome: Outcome) {
        self.live.remove(&member);
        *self.tally.count_of(outcome) += 1;
        self.ended_members += 1;
        match outcome {
            Outcome::Completed => self.failed_in_a_row = 0,
            Outcome::Failed => self.failed_in_a_row += 1,
            Outcome::Cancelled | Outcome::Paused => {}
        }
    }

    /// What a batch starts with when it is retried after its end: the rows that it had, and nothing to do yet.
    pub(crate) fn reopened(&self) -> Self {
        Self { pending: BTreeSet::new(), paused: false, failed_in_a_row: 0, ..self.clone() }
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

    /// What a batch's pending items would use, going by the members that have ended. Absent until one has.
    pub fn forecast(&self, group: &Group) -> Option<Usage> {
        let mut unfinished = Usage::default();
        group.live.iter().filter_map(|member| self.agent(*member)).for_each(|member| unfinished += member.usage);
        let ended = Some(group.ended_members as u64).filter(|ended| *ended > 0)?;
        let scaled = |all: u64, live: u64| all.saturating_sub(live).saturating_mul(group.pending.len() as u64) / ended;
        Some(Usage {
            input: scaled(group.usage.input, unfinished.input),
            output: scaled(group.usage.output, unfinished.output),
            micro_usd: group.usage.micro_usd.map(|all| scaled(all, unfinished.micro_usd.unwrap_or(0))),
            ..Usage::default()
        })
    }

    /// A batch under each id that it has had, oldest first, since a retry after its end gives it a new one.
    /// Any other sub-agent has only its own.
    pub fn batch_runs(&self, task: CallId) -> Vec<CallId> {
        let is_batch = self.call(task).is_some_and(|call| call.request.is_batch());
        let first = self.agent(task).filter(|_| is_batch).and_then(|agent| self.attempts(agent).last());
        let runs = std::iter::successors(first, |run| self.agent(*run.retries.last()?));
        if is_batch { runs.filter_map(|run| run.id.task()).collect() } else { vec![task] }
    }

    /// The batch for one of whose items an agent works, as its member or as a sub-agent of that.
    pub fn batch_above(&self, id: AgentId) -> Option<AgentId> {
        let is_batch = |agent: &&Agent| agent.group.as_ref().is_some_and(|group| group.kind == GroupKind::Batch);
        self.lineage(id).skip(1).find(is_batch).map(|batch| batch.id)
    }

    pub(crate) fn group_mut(&mut self, id: AgentId) -> Folded<&mut Group> {
        self.agent_mut(id)?.group.as_deref_mut().ok_or(Misfit::NoGroup(id))
    }

    pub(crate) fn start_batch(&mut self, id: AgentId, batch: &Arc<BatchStarted>, at: Millis) -> Folded {
        let group = self.group_mut(id)?;
        group.members = vec![None; batch.items.len()];
        group.pending = (0..batch.items.len()).collect();
        group.batch = Some(batch.clone());
        self.agent_mut(id)?.start(at);
        Ok(())
    }

    pub(crate) fn retry_items(&mut self, id: AgentId, items: &[usize]) -> Folded {
        let group = self.group_mut(id)?;
        let count = group.members.len();
        group.pending.extend(items.iter().filter(|index| **index < count));
        group.failed_in_a_row = 0;
        Ok(())
    }

    pub(crate) fn move_rows(&mut self, id: AgentId, output_file: &Text) -> Folded {
        let batch = self.group_mut(id)?.batch.as_mut().ok_or(Misfit::NoGroup(id))?;
        Arc::make_mut(batch).output_file = output_file.clone();
        Ok(())
    }

    /// Gives a batch's item back to the member that had it, after a retry that gave nothing better.
    pub(crate) fn restore_member(&mut self, retry: CallId) -> Option<()> {
        let retry = self.agent(retry)?;
        let earlier = self.agent(retry.origin?.task_id)?;
        let (AgentStatus::Ended(withdrawn), AgentStatus::Ended(outcome)) = (retry.status, earlier.status) else {
            return None;
        };
        let (index, earlier) = (retry.member?, earlier.id.task());
        let group = self.group_mut(retry.parent).ok().filter(|group| group.kind == GroupKind::Batch)?;
        group.members[index] = earlier;
        *group.tally.count_of(withdrawn) -= 1;
        *group.tally.count_of(outcome) += 1;
        Some(())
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
        group.pending.remove(&index);
        group.live.insert(member);
        self.agent_mut(id)?.start(at);
        Ok(())
    }
}
