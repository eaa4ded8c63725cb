//! The one place where changes to files enter the log.
//!
//! What a tool or a command changed is recorded as its environment reports it. A change that Braid makes to many
//! files is all or nothing: first its intent is durable, then the files change, then the outcome is recorded.
//! Whatever stops it on the way, it is reversed, at the latest when the session is next loaded.

use super::Files;
use crate::error::{Error, Result};
use crate::log::{Commit, Log};
use braid_shared::event::{FilesChanged, ProcessEnd};
use braid_shared::state::{Call, HistoryEntry};
use braid_shared::{AgentId, ChangeSet, Event, FileChange, MAIN, State, Text};
use braid_tools::{NO_CALL, describe_note};
use braid_workspace::Workspace;
use braid_workspace::environment::OnChange;
use std::collections::HashSet;
use std::sync::Arc;
use tokio::sync::MutexGuard;

/// Leave to plan and make one change of many files. Only one is under way at a time.
pub struct Changer<'a> {
    files: &'a Files,
    _only_one: MutexGuard<'a, ()>,
}

/// What the environment of the workspace, or of a worktree, reports to.
pub fn on_change(log: Arc<Log>, isolated: bool) -> OnChange {
    Arc::new(move |files| log.commit(|commit| add_changes(commit, FilesChanged { isolated, ..files })))
}

/// The last recorded change to a file of the workspace itself.
pub fn latest_change<'a>(state: &'a State, path: &str) -> Option<(&'a HistoryEntry, &'a FileChange)> {
    state.changes_to(path).rfind(|(entry, _)| !entry.files.isolated)
}

/// Records what a call changed.
pub fn add_changes(commit: &mut Commit<'_>, mut files: FilesChanged) {
    let Some(call) = files.tool_call_id.and_then(|call| commit.call(call)) else { return };
    let (agent, called_seq) = (call.agent, call.called_seq);
    if files.guessed == Some(true) {
        // A guess gives way to another call that is known to have made the same version meanwhile.
        files.changes.retain(|guess| {
            !commit.changes_to(&guess.path).next_back().is_some_and(|(entry, known)| {
                entry.seq > called_seq && !entry.guessed && !entry.is_outside() && known.after == guess.after
            })
        });
    }
    if !files.isolated {
        add_outside_changes(commit, &files.changes);
    }
    if !(files.changes.is_empty() && files.folders.is_empty() && files.gaps.is_empty()) {
        commit.add(agent, Event::FilesChanged(files));
    }
}

/// Where a change does not start from the last version on record, someone else has been at work in between.
pub fn add_outside_changes(commit: &mut Commit<'_>, changes: &[FileChange]) {
    let between = |next: &FileChange| {
        let (_, last) = latest_change(commit, &next.path).filter(|(_, last)| last.after != next.before)?;
        Some(FileChange { path: next.path.clone(), before: last.after.clone(), after: next.before.clone() })
    };
    let changes: Vec<FileChange> = changes.iter().filter_map(between).collect();
    if !changes.is_empty() {
        commit.add(MAIN, Event::FilesChanged(FilesChanged { changes, ..FilesChanged::default() }));
    }
}

/// Records what calls had changed when their process died, as far as that is not on record.
pub async fn recover_calls(log: &Arc<Log>, workspace: &Workspace, isolated: bool) -> Result<()> {
    let commit_note = super::git_recovery::take_back_git(log, workspace).await?;
    let found = workspace.environment().recover().await?;
    let (by_commit, found): (Vec<_>, Vec<_>) = found.into_iter().partition(|files| files.tool_call_id == Some(NO_CALL));
    log.commit(|commit| {
        for mut files in found {
            let call = files.tool_call_id.and_then(|call| commit.call(call));
            let Some(call) = call.filter(|call| was_cut_short(commit, call)) else { continue };
            let is_its = |entry: &HistoryEntry| entry.files.tool_call_id == files.tool_call_id;
            files
                .changes
                .retain(|found| !commit.changes_to(&found.path).any(|(entry, it)| is_its(entry) && it == found));
            let recorded = call.changes.iter().flat_map(|place| &commit.history[*place].files.folders);
            let recorded: HashSet<&Text> = recorded.map(|folder| &folder.path).collect();
            files.folders.retain(|found| !recorded.contains(&found.path));
            add_changes(commit, FilesChanged { isolated, ..files });
        }
    });
    if let Some(note) = commit_note.filter(|_| !isolated) {
        let mut report = format!("Braid was interrupted during the user's commit. {}", describe_note(&note));
        report.extend(super::commit::settle(log, workspace, &by_commit, Some(&note)).await?.map(|it| format!(" {it}")));
        super::commit::tell_main_agent(log, report);
    }
    log.synced().await?;
    Ok(workspace.environment().checkpoint().await?)
}

/// A call gets its result, and a background process the record of its end, only once its changes are recorded.
/// One that died with Braid gets that record even if its workspace cannot be opened yet.
fn was_cut_short(state: &State, call: &Call) -> bool {
    let died = call.process_ended.as_ref().is_some_and(|ended| ended.cause == ProcessEnd::Interrupted);
    call.result.is_none() || state.processes.contains_key(&call.id()) || died
}

impl Files {
    /// Waits for any other change of many files, and reverses one that was left half done.
    pub async fn changer(&self) -> Result<Changer<'_>> {
        let changer = Changer { files: self, _only_one: self.changing.lock().await };
        if let Some((agent, set)) = self.log.read(|state| state.pending_change.clone()) {
            changer.reverse(&self.workspace(agent).await?, set).await?;
        }
        Ok(changer)
    }
}

impl Changer<'_> {
    /// Makes all of `set` in the folder where `agent` works and has `record` add the outcome, or does neither.
    pub async fn change(
        &self,
        agent: AgentId,
        set: ChangeSet,
        record: impl FnOnce(&mut Commit<'_>, ChangeSet),
    ) -> Result<()> {
        let log = &self.files.log;
        if set.is_empty() {
            log.commit(|commit| record(commit, set));
            return log.synced().await;
        }
        let workspace = self.files.workspace(agent).await?;
        log.add(agent, Event::ChangeBegun(set.clone()));
        log.synced().await?;
        let made = async {
            workspace.environment().apply(set.clone()).await?;
            log.commit(|commit| {
                record(commit, set.clone());
                commit.add(agent, Event::ChangeEnded);
            });
            log.synced().await
        };
        let Err(cause) = made.await else { return Ok(()) };
        match self.reverse(&workspace, set).await {
            Ok(()) => Err(cause.prefixed("Nothing was changed.")),
            Err(error) => Err(Error::Storage(format!(
                "{cause} Some files had changed by then, and could not be put back yet: {error} \
                 Braid does that before the next undo, and when the session is next opened."
            ))),
        }
    }

    async fn reverse(&self, workspace: &Workspace, set: ChangeSet) -> Result<()> {
        workspace.environment().reverse(set).await?;
        self.files.log.add(MAIN, Event::ChangeEnded);
        Ok(())
    }
}
