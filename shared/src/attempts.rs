//! Which sub-agents are attempts, what they left, and which of them is in the workspace.

use crate::event::{AttemptKept, AttemptWork, GroupKind};
use crate::fold::Folded;
use crate::state::{Agent, Call, HistoryEntry};
use crate::{AgentId, CallId, Event, State};
use std::collections::HashSet;
use std::sync::Arc;

/// What it takes to tell which attempts are still kept after an undo or the like.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Keeps {
    /// The groups that have had an attempt kept.
    groups: Vec<CallId>,
    /// The places in history that have kept an attempt since, or taken whole records back.
    places: Vec<usize>,
}

impl State {
    /// The group that a sub-agent is an attempt of: as a member, or as a retry or continuation of one.
    pub fn attempts_group(&self, task: CallId) -> Option<CallId> {
        let goes_on_from = |agent: &&Agent| self.agent(agent.origin.filter(|_| agent.member.is_none())?.task_id);
        let first =
            std::iter::successors(self.agent(task).filter(|agent| agent.group.is_none()), goes_on_from).last()?;
        self.group_of(first).filter(|group| group.kind == GroupKind::Attempts).and(first.parent.task())
    }

    /// An attempt's call, followed by those of the attempts that it goes on from. Any other sub-agent has only its own.
    pub fn attempt_line(&self, task: CallId) -> impl Iterator<Item = &Call> {
        let is_follow_up = |call: &Call| self.group_followed_up(call.id().into()).is_some();
        let earlier = move |call: &&Call| self.call(call.request.origin.filter(|_| is_follow_up(call))?.task_id);
        std::iter::successors(self.call(task), earlier)
    }

    /// Whether a sub-agent is an attempt, or a group of them.
    pub fn is_of_attempts(&self, task: CallId) -> bool {
        self.group(task).is_some_and(|group| group.kind == GroupKind::Attempts) || self.attempts_group(task).is_some()
    }

    /// All attempts of a group: its members in order, and then their retries and continuations.
    pub fn attempts_of(&self, group: CallId) -> impl Iterator<Item = CallId> {
        let group = self.group(group).filter(|group| group.kind == GroupKind::Attempts);
        group.into_iter().flat_map(|group| group.members.iter().flatten().chain(&group.follow_ups)).copied()
    }

    /// What an attempt left. Absent until it has ended, and if it never started or its copy could not be read.
    pub fn attempt_work(&self, task: CallId) -> Option<&AttemptWork> {
        self.call(task)?.result.as_ref()?.attempt.as_deref()
    }

    /// An agent's last step, if that runs its `check` command and its model has not replied since.
    pub fn last_check(&self, agent: &Agent) -> Option<&Call> {
        let check = self.call(*agent.steps.last()?).filter(|call| call.request.checks.is_some())?;
        agent.replies().next_back().is_some_and(|reply| reply.seq < check.called_seq).then_some(check)
    }

    /// The runs of its `check` command that followed one of an agent's entries.
    pub fn checks_after<'a>(&'a self, agent: &'a Agent, entry: usize) -> impl Iterator<Item = &'a Call> {
        let is_earlier = |id: &CallId| self.call(*id).is_some_and(|call| call.entry < entry);
        let later = agent.steps[agent.steps.partition_point(is_earlier)..].iter().filter_map(|id| self.call(*id));
        later.take_while(move |call| call.entry == entry).filter(|call| call.request.checks.is_some())
    }

    /// The group of a retry or continuation of an attempt. It is not that sub-agent's parent.
    pub(crate) fn group_followed_up(&self, id: AgentId) -> Option<CallId> {
        self.agent(id).filter(|agent| agent.member.is_none()).and_then(|_| self.attempts_group(id.task()?))
    }

    pub(crate) fn add_follow_up(&mut self, task: CallId) -> Folded {
        if let Some(group) = self.group_followed_up(task.into()) {
            self.group_mut(group.into())?.follow_ups.push(task);
        }
        Ok(())
    }

    /// An attempt that is kept puts an end to earlier undos in its group: redoing one would add a second attempt.
    pub(crate) fn keep_attempt(&mut self, group: AgentId, kept: &AttemptKept) -> Folded {
        self.group_mut(group)?.kept = Some(kept.task_id);
        let work = self.call_mut(kept.task_id)?.result.as_mut().and_then(|result| result.attempt.as_mut());
        if let Some(commits) = work.filter(|_| !kept.refs.is_empty()).and_then(|it| Arc::make_mut(it).commits.as_mut())
        {
            commits.refs.clone_from(&kept.refs);
        }
        let Some(group) = group.task() else { return Ok(()) };
        for id in self.attempts_of(group).chain([group]).collect::<Vec<_>>() {
            self.agent_mut(id.into())?.undone = None;
        }
        if !self.keeps.groups.contains(&group) {
            self.keeps.groups.push(group);
        }
        Ok(())
    }

    /// Brings [`Group::kept`](crate::group::Group::kept) up to date with the record that was just folded.
    pub(crate) fn follow_keeps(&mut self, seq: u64, event: &Event) -> Folded {
        let Some(entry) = self.history.last().filter(|entry| entry.seq == seq) else { return Ok(()) };
        if self.keeps.groups.is_empty() || !(entry.goes_back() || self.kept_by(entry).is_some()) {
            return Ok(());
        }
        // The revert of one file names the whole record, of which the rest stays.
        if !matches!(event, Event::Reverted(_)) {
            self.keeps.places.push(self.history.len() - 1);
        }
        let standing = self.standing_keeps();
        for group in self.keeps.groups.clone() {
            let kept = standing.iter().copied().find(|task| self.attempts_group(*task) == Some(group));
            self.group_mut(group.into())?.kept = kept;
            for id in kept.into_iter().flat_map(|kept| [kept, group]) {
                self.agent_mut(id.into())?.undone = None;
            }
        }
        Ok(())
    }

    /// The attempt whose work an entry brought into the workspace, if it did.
    pub fn kept_by(&self, entry: &HistoryEntry) -> Option<CallId> {
        let task = entry.files.tool_call_id.filter(|_| !entry.files.isolated && !entry.goes_back());
        task.filter(|task| self.attempt_work(*task).is_some())
    }

    /// The places in history of what a `keep_attempt` call changed.
    pub(crate) fn kept_in_call(&self, call: CallId) -> impl Iterator<Item = usize> {
        self.keeps.places.iter().copied().filter(move |place| self.history[*place].files.keeping_call == Some(call))
    }

    /// The attempts whose keeping has been taken back neither as a whole nor file by file, the latest first.
    fn standing_keeps(&self) -> Vec<CallId> {
        let (mut taken_back, mut standing) = (HashSet::<u64>::new(), Vec::new());
        for entry in self.keeps.places.iter().rev().map(|place| &self.history[*place]) {
            if taken_back.contains(&entry.seq) {
                continue;
            }
            taken_back.extend(&entry.files.takes_back);
            let (changes, is_left) =
                (&entry.files.changes, |path| !self.taken_back(path, |_| false).contains(&entry.seq));
            let has_stayed = |_: &CallId| changes.is_empty() || changes.iter().any(|change| is_left(&change.path));
            standing.extend(self.kept_by(entry).filter(has_stayed));
        }
        standing
    }
}
