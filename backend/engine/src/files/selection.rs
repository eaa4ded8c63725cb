//! Choosing recorded changes to take back, and planning that. Undo, redo, retry and rewind differ only in the choice.

use super::Files;
use super::knowledge::WRITE_FILE;
use crate::error::{Error, Result};
use braid_shared::api::{Review, UndoPlan};
use braid_shared::state::{Call, HistoryEntry};
use braid_shared::{BASH, CallId, ChangeSet, FileChange, FolderChange, Gap, GapKind, KEEP_ATTEMPT, MAIN, State, TASK};
use braid_workspace::changes::Moves;
use std::collections::{BTreeSet, HashMap};

/// The tools that can have an effect and whose every change to files is known. The web tools make none.
const ACCOUNTED_FOR: [&str; 7] = [TASK, KEEP_ATTEMPT, BASH, WRITE_FILE, "edit_file", "web_fetch", "web_search"];

const LISTED_CONFLICTS: usize = 20;

/// Changes to take back, and what else the calls that made them may have changed.
#[derive(Default)]
pub struct Selection {
    moves: Moves,
    gaps: BTreeSet<Gap>,
    /// The records that the changes are from, in order.
    pub records: Vec<u64>,
}

/// These calls, and all those of the sub-agents that they started, at any depth.
pub fn with_descendants(state: &State, calls: impl IntoIterator<Item = CallId>) -> BTreeSet<CallId> {
    let (mut found, mut unvisited) = (BTreeSet::new(), Vec::from_iter(calls));
    while let Some(call) = unvisited.pop() {
        found.insert(call);
        unvisited.extend(state.agent(call).into_iter().flat_map(|agent| &agent.steps));
        unvisited.extend(state.group(call).into_iter().flat_map(|group| &group.follow_ups));
    }
    found
}

/// Whether one of these calls made a change, or may have.
pub fn is_by(entry: &HistoryEntry, calls: &BTreeSet<CallId>) -> bool {
    entry.files.tool_call_id.iter().chain(&entry.files.overlapping).any(|call| calls.contains(call))
}

impl Selection {
    /// The entries of history for which `wanted` holds, which are the work of `calls` or of the user's undos.
    pub fn new(state: &State, calls: &BTreeSet<CallId>, wanted: impl Fn(&HistoryEntry) -> bool) -> Self {
        Self::of_parts(state, calls, wanted, |_, _| true)
    }

    /// The same, with only those of their changes for which `is_part` holds.
    pub fn of_parts<'a>(
        state: &'a State,
        calls: &BTreeSet<CallId>,
        wanted: impl Fn(&HistoryEntry) -> bool,
        is_part: impl Fn(&HistoryEntry, &FileChange) -> bool,
    ) -> Self {
        let entries: Vec<&HistoryEntry> =
            state.history.iter().filter(|entry| !entry.files.isolated && wanted(entry)).collect();
        let is_unaccounted = |call: &&Call| {
            call.started_at.is_some() && !call.request.is_batch() && !ACCOUNTED_FOR.contains(&&*call.request.tool_name)
        };
        let tools = calls.iter().filter_map(|call| state.call(*call)).filter(is_unaccounted);
        let tools = tools.map(|call| Gap { kind: GapKind::Tool, subject: call.request.tool_name.clone() });
        let gaps = entries.iter().flat_map(|entry| entry.files.gaps.iter().cloned()).chain(tools).collect();

        // Reverting a change twice could take other lines with it. If its undo is selected too, the two cancel out.
        let records: Vec<u64> = entries.iter().map(|entry| entry.seq).collect();
        let is_selected = |seq: u64| records.binary_search(&seq).is_ok();
        let mut taken_back = HashMap::new();
        let mut standing = |entry: &'a HistoryEntry| -> Vec<FileChange> {
            let stands = |change: &&'a FileChange| {
                let gone =
                    taken_back.entry(&*change.path).or_insert_with(|| state.taken_back(&change.path, is_selected));
                !gone.contains(&entry.seq) && is_part(entry, change)
            };
            entry.files.changes.iter().filter(stands).cloned().collect()
        };
        let changes: Vec<Vec<FileChange>> = entries.iter().map(|entry| standing(entry)).collect();
        let sets = entries.iter().zip(&changes).map(|(entry, changes)| {
            // Its folders were taken back along with its files.
            let is_gone = changes.is_empty() && !entry.files.changes.is_empty();
            (&changes[..], if is_gone { &[][..] } else { &entry.files.folders[..] }, entry.guessed)
        });
        Self { moves: Moves::backwards(sets), gaps, records }
    }

    /// All that these calls and their descendants changed.
    pub fn of_calls(state: &State, calls: impl IntoIterator<Item = CallId>) -> Self {
        let calls = with_descendants(state, calls);
        Self::new(state, &calls, |entry| is_by(entry, &calls))
    }

    /// The same for the calls of one turn. An attempt that the main agent kept belongs to the turn in which it did.
    pub fn of_turn(state: &State, calls: impl IntoIterator<Item = CallId>) -> Self {
        let calls = with_descendants(state, calls);
        Self::new(state, &calls, |entry| match entry.files.keeping_call {
            Some(call) => calls.contains(&call),
            None => is_by(entry, &calls),
        })
    }

    /// Changes that need not be on record as such, like one hunk of a file. They are given oldest first.
    pub fn of_changes(changes: &[FileChange], folders: &[FolderChange]) -> Self {
        Self { moves: Moves::backwards([(changes, folders, false)].into_iter()), ..Self::default() }
    }

    /// What one undo, rewind or revert changed.
    pub fn of_record(state: &State, seq: u64) -> Self {
        Self::new(state, &BTreeSet::new(), |entry| entry.seq == seq)
    }

    /// Taking these changes back, and then making those of an attempt.
    pub fn followed_by(self, set: ChangeSet) -> Self {
        Self { moves: self.moves.followed_by(set), ..self }
    }

    pub fn into_moves(self) -> Moves {
        self.moves
    }
}

impl Files {
    /// What taking a selection back would do to the files as they are now.
    pub async fn plan(&self, selection: Selection, review: &Review) -> Result<UndoPlan> {
        let Selection { moves, gaps, .. } = selection;
        // A slip in typing a path must not revert the file that was meant to stay.
        if let Some(unknown) = review.exclude.iter().find(|path| !moves.concerns(path)) {
            return Err(Error::Invalid(format!("{unknown:?} is not among the files. Give paths as the preview does.")));
        }
        let mut plan = match moves.is_empty() {
            true => UndoPlan::default(),
            false => self.workspace(MAIN).await?.prospect(moves).await?.choose(review),
        };
        plan.gaps.extend(gaps);
        Ok(plan)
    }
}

/// The changes of a plan, unless it has conflicts or is not the one that was reviewed.
pub fn accepted(plan: &UndoPlan, review: &Review) -> Result<ChangeSet> {
    if review.plan_id.is_some() && review.plan_id != plan.plan_id {
        return Err(Error::Conflict(
            "Nothing was changed. Files have changed since the preview, so look at it again.".into(),
        ));
    }
    let conflicts = plan.conflicts.iter().take(LISTED_CONFLICTS).map(|file| format!("{}: {}", file.path, file.reason));
    let conflicts = conflicts.collect::<Vec<_>>().join(" ");
    if !conflicts.is_empty() {
        return Err(Error::Conflict(format!(
            "Nothing was changed. {conflicts} Exclude such files to go ahead with the rest."
        )));
    }
    Ok(ChangeSet { changes: plan.changes.clone(), folders: plan.folders.clone() })
}
