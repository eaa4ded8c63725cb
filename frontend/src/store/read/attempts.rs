//! Reading attempts, and what became of a worktree.

use super::{Guard, Store};
use crate::model::attempts::{Attempt, ComparedFile};
use crate::store::Topic;
use braid_shared::CallId;
use braid_shared::event::{AttemptWork, Merge};
use braid_shared::state::Call;

impl Store {
    /// A group's attempts, in order. A retry of one is announced only as a new sub-agent.
    pub fn attempts_of(self, group: CallId) -> Vec<CallId> {
        self.session(&[Topic::Roster]).state.attempts_of(group).collect()
    }

    /// The group that a sub-agent is an attempt of. That never changes.
    pub fn attempts_group(self, task: CallId) -> Option<CallId> {
        self.session(&[]).state.attempts_group(task)
    }

    /// What an attempt's row shows. An undo or a rewind can end its being kept.
    pub fn attempt(self, task: CallId) -> Option<Attempt> {
        let (agent, group) = (task.into(), self.attempts_group(task)?.into());
        self.session(&[Topic::Agent(agent), Topic::Status(agent), Topic::Status(group), Topic::Files]).attempt(task)
    }

    /// An attempt's place in its group, from 1. It never changes.
    pub fn attempt_number(self, task: CallId) -> usize {
        self.session(&[]).attempt_number(task).unwrap_or_default()
    }

    /// Such as "attempt 2 of Faster parser".
    pub fn attempt_name(self, task: CallId) -> String {
        self.session(&[]).attempt_name(task).unwrap_or_default()
    }

    /// For a call of `keep_attempt`: the attempt.
    pub fn attempt_kept_by(self, call: &Call) -> Option<CallId> {
        self.session(&[]).attempt_kept_by(call)
    }

    /// What an attempt left, once it has ended.
    pub fn attempt_work(self, task: CallId) -> Option<Guard<AttemptWork>> {
        self.part(&[Topic::Call(task)], |session| session.state.attempt_work(task))
    }

    /// What became of an attempt's commits, if it made any.
    pub fn attempt_commits(self, task: CallId) -> Option<String> {
        self.session(&[Topic::Status(self.attempts_group(task)?.into())]).attempt_commits(task)
    }

    /// Says so while the workspace has the work of none of a group's attempts.
    pub fn nothing_kept_note(self, group: CallId) -> Option<String> {
        self.session(&[Topic::Status(group.into()), Topic::Files]).nothing_kept_note(group)
    }

    /// Every file that one of these attempts changed.
    pub fn compared_files(self, attempts: &[CallId]) -> Vec<ComparedFile> {
        let topics: Vec<Topic> = attempts.iter().copied().map(Topic::Call).collect();
        self.session(&topics).compared_files(attempts)
    }

    /// What became of a sub-agent's worktree, once it has ended.
    pub fn merge(self, task: CallId) -> Option<Guard<Merge>> {
        self.part(&[Topic::Status(task.into())], |session| session.state.merge_of(task))
    }

    /// A number that grows whenever a sub-agent's conflicts may have changed.
    pub fn conflicts_revision(self, task: CallId) -> u64 {
        self.session(&[Topic::Status(task.into()), Topic::Files]).state.seq
    }
}
