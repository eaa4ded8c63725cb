//! What a turn, an agent or the whole session did to files, line by line.

use super::Files;
use crate::blocking::blocking;
use crate::error::{Error, Result};
use braid_shared::api::{ChangedFile, Changes, DIFF_PAGE_ROWS, DiffPage, Scope};
use braid_shared::state::HistoryEntry;
use braid_shared::{CallId, FileChange, Hash, State, Text};
use braid_workspace::changes::{FileDiff, FileHistory, Maker};
use parking_lot::Mutex;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

const MAX_SUMMARIES: usize = 200_000;

/// A file in a scope, with its old path and its last record. While that stays the same, so does its diff.
type Key = (Scope, Text, Option<Text>, u64);

/// A page that follows a running session asks again after every change, and reads a long diff in many pieces.
#[derive(Default)]
pub struct DiffCache {
    summaries: Mutex<HashMap<Key, Option<ChangedFile>>>,
    last_diff: Mutex<Option<(Key, Arc<FileDiff>)>>,
}

fn key(scope: Scope, history: &FileHistory) -> Key {
    (scope, history.path.clone(), history.renamed_from.clone(), history.revision)
}

/// The history of each file that a scope has changed, in the order of their paths.
pub fn histories(state: &State, scope: Scope) -> Vec<FileHistory> {
    histories_with(state, scope, |_| true)
}

/// The history of one of those files. Of the others, only any that it may have been moved from or to is looked at.
fn history_of(state: &State, scope: Scope, path: &str) -> Option<FileHistory> {
    let versions = state.changes_to(path).flat_map(|(_, change)| change.before.iter().chain(&change.after));
    let contents: HashSet<&Hash> = versions.filter_map(|version| version.hash.as_ref()).collect();
    let may_be_a_move = |change: &FileChange| match (&change.before, &change.after) {
        (Some(version), None) | (None, Some(version)) => version.hash.as_ref().is_some_and(|it| contents.contains(it)),
        _ => false,
    };
    let histories = histories_with(state, scope, |change| change.path == path || may_be_a_move(change));
    histories.into_iter().find(|history| history.path == path)
}

/// The histories of at least those files to which the scope has made a wanted change.
fn histories_with(state: &State, scope: Scope, is_wanted: impl Fn(&FileChange) -> bool) -> Vec<FileHistory> {
    if let Some(task) = scope.attempt {
        let revision = state.call(task).and_then(|call| call.ended_seq).unwrap_or_default();
        return state.attempt_work(task).map(|work| in_one_step(task, revision, &work.changes)).unwrap_or_default();
    }
    let chosen = state.changes_in(scope);
    let maker = |entry: &HistoryEntry| match entry.files.tool_call_id {
        _ if entry.goes_back() => Maker::Revert(entry.files.takes_back.clone()),
        Some(call) => {
            let chosen = chosen.binary_search_by_key(&entry.seq, |it| it.seq).is_ok();
            Maker::Agent { call, guessed: entry.guessed, chosen }
        }
        None => Maker::Outside,
    };
    let history = |path: &Text| {
        let changes = state.changes_to(path).filter(|(entry, _)| !entry.files.isolated);
        FileHistory::new(path.clone(), changes.map(|(entry, change)| (entry.seq, change, maker(entry))))
    };
    // Reverting or committing part of a `.git` that a command moved would damage it.
    let is_outside_git = |path: &&Text| !path.split('/').any(|part| part == ".git");
    let changes = chosen.iter().flat_map(|entry| &entry.files.changes).filter(|change| is_wanted(change));
    let paths: BTreeSet<&Text> = changes.map(|change| &change.path).filter(is_outside_git).collect();
    FileHistory::join_renames(paths.into_iter().filter_map(history).collect())
}

/// The histories of files that a sub-agent is taken to have changed all at once.
fn in_one_step(task: CallId, revision: u64, changes: &[FileChange]) -> Vec<FileHistory> {
    let maker = || Maker::Agent { call: task, guessed: false, chosen: true };
    let history =
        |change: &FileChange| FileHistory::new(change.path.clone(), [(revision, change, maker())].into_iter());
    FileHistory::join_renames(changes.iter().filter_map(history).collect())
}

/// Refuses a scope whose changes are not those of the workspace.
pub fn in_workspace(scope: Scope) -> Result<()> {
    const IN_A_COPY: &str = "An attempt's own changes are not in the workspace. Keep it, and then use the scope of \
        its `sub_agent_task_id`.";
    scope.attempt.map_or(Ok(()), |_| Err(Error::Invalid(IN_A_COPY.into())))
}

impl Files {
    /// How many lines the changes in a sub-agent's worktree add, and how many they remove.
    pub async fn count_lines(&self, task: CallId, changes: Vec<FileChange>) -> Result<(usize, usize)> {
        let blobs = self.log.blobs.clone();
        blocking(move || {
            let files = in_one_step(task, 0, &changes).into_iter().filter_map(|it| FileDiff::new(it, &blobs).summary());
            Ok(files.fold((0, 0), |(added, removed), file| (added + file.added, removed + file.removed)))
        })
        .await
    }

    /// Every file that a scope has changed.
    pub async fn changes(&self, scope: Scope) -> Result<Changes> {
        if let Some(task) = scope.attempt.filter(|task| self.log.read(|state| state.attempts_group(*task).is_none())) {
            return Err(Error::NotFound(format!("{task} is not an attempt in this session.")));
        }
        let histories = self.log.read(|state| histories(state, scope));
        let (cache, blobs) = (self.diffs.clone(), self.log.blobs.clone());
        let summary = move |history: FileHistory| {
            let key = key(scope, &history);
            if let Some(known) = cache.summaries.lock().get(&key) {
                return known.clone();
            }
            let summary = FileDiff::new(history, &blobs).summary();
            let mut summaries = cache.summaries.lock();
            if summaries.len() >= MAX_SUMMARIES {
                summaries.clear();
            }
            summaries.insert(key, summary.clone());
            summary
        };
        let files: Vec<ChangedFile> = blocking(move || Ok(histories.into_iter().filter_map(summary).collect())).await?;
        Ok(Changes {
            count: files.len(),
            added: files.iter().map(|file| file.added).sum(),
            removed: files.iter().map(|file| file.removed).sum(),
            files,
        })
    }

    /// What a scope did to one file, unless nothing of that is left.
    pub async fn diff(&self, scope: Scope, path: &str) -> Result<Option<Arc<FileDiff>>> {
        let Some(history) = self.log.read(|state| history_of(state, scope, path)) else { return Ok(None) };
        let key = key(scope, &history);
        if let Some((_, diff)) = self.diffs.last_diff.lock().as_ref().filter(|(last, _)| *last == key) {
            return Ok(Some(diff.clone()));
        }
        let blobs = self.log.blobs.clone();
        let diff = Arc::new(blocking(move || Ok(FileDiff::new(history, &blobs))).await?);
        *self.diffs.last_diff.lock() = Some((key, diff.clone()));
        Ok(Some(diff))
    }

    /// One page of that, counted from 0. A file that has just been reverted has no rows.
    pub async fn diff_page(&self, scope: Scope, path: &str, page: usize) -> Result<DiffPage> {
        if let Some(diff) = self.diff(scope, path).await? {
            let rows = diff.rows(page.saturating_mul(DIFF_PAGE_ROWS), DIFF_PAGE_ROWS);
            return Ok(DiffPage { revision: diff.revision(), rows });
        }
        let revision = self.log.read(|state| state.changes_to(path).next_back().map(|(entry, _)| entry.seq));
        let revision = revision.ok_or_else(|| Error::NotFound(format!("History has no change to {path:?}.")))?;
        Ok(DiffPage { revision, rows: Vec::new() })
    }
}
