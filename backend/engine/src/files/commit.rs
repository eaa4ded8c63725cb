//! What the user's commit and its hooks do to files. No agent made those changes, so history has them as outside ones.
//!
//! A hook puts unstaged work aside while it runs. If it is killed, taking git back returns that work, except to a file
//! that someone has edited meanwhile. There it is merged in, or else kept in a file of its own.

use super::recorder::latest_change;
use super::{Files, git_needs_recovery};
use crate::blocking::blocking;
use crate::error::{Error, Result};
use crate::log::Log;
use braid_shared::api::Review;
use braid_shared::event::{FilesChanged, Notice};
use braid_shared::{ChangeSet, Event, FileChange, FileVersion, MAIN, Text};
use braid_tools::NO_CALL;
use braid_workspace::changes::Moves;
use braid_workspace::environment::{FileState, OnChange};
use braid_workspace::{Blobs, Finished, Note, UnfinishedCommit, Workspace};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

/// So many files are named in a report.
const NAMED_FILES: usize = 20;

/// What the running commit has changed. It is absent while none runs.
#[derive(Default)]
pub struct CommitChanges(Arc<Mutex<Option<Vec<FilesChanged>>>>);

impl CommitChanges {
    /// Gathers the commit's changes, and passes all others on.
    pub fn or_else(&self, on_other_change: OnChange) -> OnChange {
        let gathered = self.0.clone();
        Arc::new(move |files| match files.tool_call_id {
            Some(NO_CALL) => gathered.lock().iter_mut().for_each(|all| all.push(files.clone())),
            _ => on_other_change(files),
        })
    }
}

impl Files {
    /// Runs the user's commit, and records what it changed. Also gives what became of work that it had put aside.
    pub async fn follow_commit(
        &self,
        workspace: &Workspace,
        commit: impl Future<Output = Result<Finished, braid_workspace::Error>>,
    ) -> Result<(Finished, Option<String>)> {
        self.commit_changes.0.lock().replace(Vec::new());
        let finished = commit.await;
        let sets = self.commit_changes.0.lock().take().unwrap_or_default();
        let finished = finished?;
        let report = settle(&self.log, workspace, &sets, cut_short_note(&finished)).await?;
        if let Some(report) = &report {
            tell_main_agent(&self.log, format!("The user's commit was stopped. {report}"));
        }
        Ok((finished, report))
    }

    /// Deals with a commit that died with an earlier process: it is taken back, or else the index catches up with it.
    pub(super) async fn recover_commit(&self) -> Result<()> {
        let blobs = self.log.blobs.clone();
        let look = move || Ok(git_needs_recovery(&blobs).then(|| UnfinishedCommit::find(&blobs)));
        let Some(commit) = blocking(look).await? else { return Ok(()) };
        // Opening the workspace takes back the git commands that had not finished.
        let workspace = self.workspace(MAIN).await?;
        if let Some(commit) = commit
            && let Some(problem) = workspace.recover_commit(NO_CALL, &commit).await
        {
            tell_main_agent(&self.log, format!("Braid was interrupted during the user's commit. {problem}"));
        }
        Ok(())
    }
}

/// The note which says that git was stopped halfway, if it was.
pub fn cut_short_note(finished: &Finished) -> Option<&Note> {
    finished.notes.iter().find(|note| matches!(note, Note::GitTakenBack(_) | Note::GitLeftHalfway(_)))
}

pub fn tell_main_agent(log: &Arc<Log>, text: String) {
    log.add(MAIN, Event::Notice(Notice { text: text.into(), news: None }));
}

/// Brings history up to date with a commit's changes. If it was cut short, this first rescues what was not put back,
/// and says what became of that.
pub async fn settle(
    log: &Arc<Log>,
    workspace: &Workspace,
    sets: &[FilesChanged],
    cut_short: Option<&Note>,
) -> Result<Option<String>> {
    let mut earlier: BTreeMap<Text, Option<FileVersion>> = BTreeMap::new();
    for change in sets.iter().flat_map(|files| &files.changes) {
        earlier.entry(change.path.clone()).or_insert_with(|| change.before.clone());
    }
    // The user's other files stay out of history, and so out of exports, unless some of their work is at stake.
    log.read(|state| earlier.retain(|path, _| cut_short.is_some() || latest_change(state, path).is_some()));
    let merged = match cut_short {
        Some(Note::GitTakenBack(left)) => merge_back(workspace, sets, left).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "work that a commit had put aside was not merged back");
            Vec::new()
        }),
        _ => Vec::new(),
    };
    let seq = log.read(|state| state.seq);
    let on_disk = versions(workspace, earlier.keys().cloned().collect()).await?;
    let changes = earlier.into_iter().zip(on_disk).map(|((path, before), after)| FileChange { path, before, after });
    let changes: Vec<FileChange> = changes.collect();
    record(log, &changes, seq);
    if cut_short.is_none() {
        return Ok(None);
    }

    let mut report: Vec<String> =
        merged.iter().map(|path| format!("The earlier work in {path} was merged back.")).collect();
    let at_stake = changes.into_iter().filter(|change| change.before != change.after && !merged.contains(&change.path));
    let (at_stake, blobs): (Vec<FileChange>, _) = (at_stake.collect(), log.blobs.clone());
    let set_all_aside = move || at_stake.iter().filter_map(|change| set_aside(change, &blobs).transpose()).collect();
    let kept: Vec<(Text, PathBuf)> = blocking(set_all_aside).await?;
    let kept = kept.iter().map(|(path, copy)| format!("{path} as it was before the commit is at {}.", copy.display()));
    report.splice(..0, kept);
    if report.len() > NAMED_FILES {
        let more = report.split_off(NAMED_FILES).len();
        report.push(format!("The same goes for {more} more files."));
    }
    Ok((!report.is_empty()).then(|| report.join(" ")))
}

/// Undoes the commit's changes to files that someone else has edited since, and gives those where that worked.
async fn merge_back(workspace: &Workspace, sets: &[FilesChanged], edited: &[Text]) -> Result<Vec<Text>> {
    let of_edited = |files: &FilesChanged| {
        let changes = files.changes.iter().filter(|change| edited.contains(&change.path));
        (changes.cloned().collect(), files.guessed == Some(true))
    };
    let sets: Vec<(Vec<FileChange>, bool)> = sets.iter().map(of_edited).collect();
    let moves = Moves::backwards(sets.iter().map(|(changes, guessed)| (&changes[..], &[][..], *guessed)));
    if moves.is_empty() {
        return Ok(Vec::new());
    }
    let plan = workspace.prospect(moves).await?.choose(&Review::default());
    let merged = plan.changes.iter().map(|change| change.path.clone()).collect();
    workspace.environment().apply(ChangeSet { changes: plan.changes, folders: plan.folders }).await?;
    Ok(merged)
}

/// Records how files were found after record `seq`. What an agent has changed since then is on record already.
fn record(log: &Arc<Log>, found: &[FileChange], seq: u64) {
    log.commit(|commit| {
        let since_last_record = |found: &FileChange| match latest_change(commit, &found.path) {
            Some((entry, _)) if entry.seq > seq => None,
            Some((_, last)) => Some(FileChange { before: last.after.clone(), ..found.clone() }),
            None => Some(found.clone()),
        };
        let changes = found.iter().filter_map(since_last_record).filter(|change| change.before != change.after);
        let changes: Vec<FileChange> = changes.collect();
        if !changes.is_empty() {
            commit.add(MAIN, Event::FilesChanged(FilesChanged { changes, ..FilesChanged::default() }));
        }
    });
}

/// Puts a file's earlier version where the user and agents can read it. This blocks.
fn set_aside(change: &FileChange, blobs: &Blobs) -> Result<Option<(Text, PathBuf)>> {
    let Some(hash) = change.before.as_ref().and_then(|version| version.hash.as_ref()) else { return Ok(None) };
    let copy =
        blobs.get(hash).and_then(|content| blobs.attach(&change.path, &content)).and_then(|it| blobs.publish(&it));
    Ok(Some((change.path.clone(), copy.map_err(Error::storage(blobs.dir()))?)))
}

/// What is on disk at each path.
pub async fn versions(workspace: &Workspace, paths: Vec<Text>) -> Result<Vec<Option<FileVersion>>> {
    let found = workspace.environment().inspect(paths.clone(), Vec::new()).await?;
    let version = |path| match found.files.get(path) {
        Some(FileState::File { version, .. }) => Some(version.clone()),
        _ => None,
    };
    Ok(paths.iter().map(version).collect())
}
