//! The history of files: how records add to it, and the questions that it answers.

use crate::event::{FilesChanged, Reverted};
use crate::fold::Folded;
use crate::{AgentId, BASH, ChangeSet, FileChange, State};
use std::collections::{HashMap, HashSet};

/// The changes to files in one record.
#[derive(Debug, Clone, PartialEq)]
pub struct HistoryEntry {
    /// The record.
    pub seq: u64,
    /// What changed, and in which call.
    pub files: FilesChanged,
    /// Whether someone other than that call may be the real writer.
    pub guessed: bool,
    /// Whether it is an undo, a redo, a rewind or a revert. These have no call.
    pub is_revert: bool,
    /// Whether it is the revert of a hunk, which leaves the rest of the changes that it takes back.
    pub is_partial: bool,
}

impl HistoryEntry {
    /// Whether a person or another program made the changes, not Braid.
    pub fn is_outside(&self) -> bool {
        self.files.tool_call_id.is_none() && !self.is_revert
    }

    /// Whether it takes back earlier changes, as a retry can too.
    pub fn goes_back(&self) -> bool {
        self.is_revert || !self.files.takes_back.is_empty()
    }
}

impl State {
    /// Every recorded change to one file, oldest first, those in worktrees included.
    pub fn changes_to(&self, path: &str) -> impl DoubleEndedIterator<Item = (&HistoryEntry, &FileChange)> + use<'_> {
        let places = self.changes_by_path.get(path).into_iter().flatten();
        places.map(|&(place, index)| (&self.history[place], &self.history[place].files.changes[index]))
    }

    /// The records whose change to a file has been taken back, by an undo or the like that still stands.
    /// The records for which `is_ignored` holds are taken to have reverted nothing.
    pub fn taken_back(&self, path: &str, is_ignored: impl Fn(u64) -> bool) -> HashSet<u64> {
        let mut reverts: Vec<&[u64]> = Vec::new();
        let mut taken_back = HashSet::new();
        for (entry, _) in self.changes_to(path).rev() {
            if reverts.iter().any(|records| records.binary_search(&entry.seq).is_ok()) {
                taken_back.insert(entry.seq);
            } else if !entry.files.takes_back.is_empty() && !entry.is_partial && !is_ignored(entry.seq) {
                reverts.push(&entry.files.takes_back);
            }
        }
        taken_back
    }

    /// The user's reverts of a file or a hunk that they have not taken back, oldest first.
    pub fn standing_reverts(&self) -> impl DoubleEndedIterator<Item = &HistoryEntry> {
        self.reverts.iter().map(|place| &self.history[*place])
    }

    /// Each file's first and last version across these places in [`State::history`], in order of first change.
    /// Changes inside a worktree are left out, as are files that ended as they began.
    pub fn net_changes(&self, sets: impl IntoIterator<Item = usize>) -> Vec<FileChange> {
        let mut net: Vec<FileChange> = Vec::new();
        let mut places: HashMap<&str, usize> = HashMap::new();
        let sets = sets.into_iter().filter_map(|at| self.history.get(at)).filter(|set| !set.files.isolated);
        for change in sets.flat_map(|set| &set.files.changes) {
            let place = *places.entry(&change.path).or_insert(net.len());
            match net.get_mut(place) {
                Some(earlier) => earlier.after.clone_from(&change.after),
                None => net.push(change.clone()),
            }
        }
        net.retain(|change| change.before != change.after || change.after.as_ref().is_some_and(|v| v.hash.is_none()));
        net
    }

    pub(crate) fn add_changes(&mut self, seq: u64, files: FilesChanged) -> Folded {
        let call = files.tool_call_id;
        let is_command = call.and_then(|id| self.call(id)).is_some_and(|call| call.request.tool_name == BASH);
        let guessed = files.guessed.unwrap_or(is_command);
        let place = self.push_history(HistoryEntry { seq, files, guessed, is_revert: false, is_partial: false });
        let Some(call) = call else { return Ok(()) };
        let call = self.call_mut(call)?;
        call.changes.push(place);
        let writer = call.writer();
        let lineage: Vec<_> = self.lineage(writer).map(|agent| agent.id).collect();
        for id in lineage.into_iter().chain(self.group_followed_up(writer).map(Into::into)) {
            self.agent_mut(id)?.changes.push(place);
        }
        Ok(())
    }

    /// Adds an undo, a redo or a rewind, and gives its place.
    pub(crate) fn add_revert(&mut self, seq: u64, set: &ChangeSet, takes_back: Vec<u64>) -> usize {
        let files = FilesChanged { takes_back, ..set.clone().into() };
        self.push_history(HistoryEntry { seq, files, guessed: false, is_revert: true, is_partial: false })
    }

    pub(crate) fn undo(&mut self, id: AgentId, seq: u64, set: &ChangeSet) -> Folded {
        let (place, mut its_own) = (self.history.len(), Vec::new());
        for run in self.undone_together(id) {
            let agent = self.agent_mut(run)?;
            agent.undone = Some(place);
            its_own.extend_from_slice(&agent.changes);
        }
        self.add_revert(seq, set, its_own.iter().map(|place| self.history[*place].seq).collect());
        Ok(())
    }

    pub(crate) fn redo(&mut self, id: AgentId, seq: u64, set: &ChangeSet) -> Folded {
        let mut undo = None;
        for run in self.undone_together(id) {
            undo = self.agent_mut(run)?.undone.take().or(undo);
        }
        self.add_revert(seq, set, undo.iter().map(|place| self.history[*place].seq).collect());
        Ok(())
    }

    fn undone_together(&self, id: AgentId) -> Vec<AgentId> {
        id.task().map_or(vec![id], |task| self.batch_runs(task).into_iter().map(AgentId::Task).collect())
    }

    pub(crate) fn add_reverted(&mut self, seq: u64, reverted: &Reverted) {
        let place = self.add_revert(seq, &reverted.files, reverted.takes_back.clone());
        self.history[place].is_partial = reverted.partly;
        match self.reverts.iter().position(|earlier| reverted.takes_back == [self.history[*earlier].seq]) {
            Some(earlier) => _ = self.reverts.remove(earlier),
            None => self.reverts.push(place),
        }
    }

    fn push_history(&mut self, entry: HistoryEntry) -> usize {
        let place = self.history.len();
        for (index, change) in entry.files.changes.iter().enumerate() {
            let places = self.changes_by_path.entry(change.path.clone());
            // Most files change once.
            places.or_insert_with(|| Vec::with_capacity(1)).push((place, index));
        }
        self.history.push(entry);
        place
    }
}
