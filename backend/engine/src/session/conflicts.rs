//! Resolving the files that a worktree's merge left in conflict. A resolution counts among its sub-agent's changes.

use super::Session;
use super::commands::find_ended;
use super::revert::whole;
use crate::blocking::blocking;
use crate::error::{Error, Result};
use crate::files::recorder::add_changes;
use crate::files::selection::Selection;
use crate::log::Commit;
use braid_shared::api::{ConflictFile, ConflictKind, Conflicts, MAX_MARKED_BYTES, Resolve, Review, Unresolve};
use braid_shared::event::{Choice, ConflictResolved, FilesChanged};
use braid_shared::state::Agent;
use braid_shared::{CallId, ChangeSet, Event, FileChange, FileVersion, MAIN, News, State, Text};
use braid_workspace::Unmerged;
use braid_workspace::changes::{Moves, has_markers, uses_crlf};
use std::collections::HashMap;

/// The text that is offered has both sides, and a person may add to it.
const MAX_MERGED_BYTES: usize = 4 * MAX_MARKED_BYTES;

impl Session {
    /// The files that a sub-agent's merge left in conflict, against the workspace as it is now.
    pub async fn conflicts(&self, task: CallId) -> Result<Conflicts> {
        Ok(Conflicts { files: self.conflict_files(task, None).await? })
    }

    /// Settles one of [`Session::conflicts`], unless the file has changed since that was read.
    pub async fn resolve(&self, resolve: Resolve) -> Result<Conflicts> {
        self.command(move |session| async move {
            let Resolve { sub_agent_task_id: task, path, revision, choice, text } = resolve;
            let changer = session.files().changer().await?;
            let file = session.conflict_to_change(task, &path).await?;
            if file.resolved.is_some() {
                return Err(Error::Conflict(format!("Nothing was changed. {path} is already resolved.")));
            } else if file.revision != revision {
                let stale = format!("Nothing was changed. {path} has changed since it was shown, so look at it again.");
                return Err(Error::Conflict(stale));
            }
            let after = session.version_for(&file, choice, text).await?;
            let mut set = ChangeSet::default();
            if after != file.workspace {
                let change = FileChange { path: path.clone(), before: file.workspace, after };
                let moves = Moves::forwards(ChangeSet { changes: vec![change.clone()], folders: Vec::new() });
                set = whole(session.files().workspace(MAIN).await?.prospect(moves).await?.choose(&Review::default()))?;
                // The plan would merge an edit made since the look above. This way, that fails the change.
                set.changes = vec![change];
            }
            changer.change(MAIN, set, |commit, set| record(commit, task, path, Some(choice), set.into())).await?;
            session.conflicts(task).await
        })
        .await
    }

    /// Takes back a resolution, and keeps later edits of the file or changes nothing.
    pub async fn unresolve(&self, Unresolve { sub_agent_task_id: task, path }: Unresolve) -> Result<Conflicts> {
        self.command(move |session| async move {
            let changer = session.files().changer().await?;
            session.conflict_to_change(task, &path).await?;
            let selection = session.read(|state| {
                let change_seq = state.resolution(task, &path)?.change_seq;
                Some(change_seq.map(|seq| Selection::of_record(state, seq)).unwrap_or_default())
            });
            let selection = selection.ok_or_else(|| Error::Conflict(format!("{path} has not been resolved.")))?;
            let takes_back = selection.records.clone();
            let set = whole(session.files().plan(selection, &Review::default()).await?)?;
            let reopen = |commit: &mut Commit<'_>, set: ChangeSet| {
                record(commit, task, path, None, FilesChanged { takes_back, ..set.into() });
            };
            changer.change(MAIN, set, reopen).await?;
            session.conflicts(task).await
        })
        .await
    }

    async fn conflict_files(&self, task: CallId, only: Option<&str>) -> Result<Vec<ConflictFile>> {
        let unmerged = self.read(|state| unmerged(state, task, only))?;
        if unmerged.is_empty() {
            return Ok(Vec::new());
        }
        let mut files = self.files().workspace(MAIN).await?.conflicts(unmerged).await?;
        self.read(|state| {
            for file in &mut files {
                file.resolved = state.resolution(task, &file.path).and_then(|resolution| resolution.choice);
            }
        });
        Ok(files)
    }

    async fn conflict_to_change(&self, task: CallId, path: &str) -> Result<ConflictFile> {
        let file = self.conflict_files(task, Some(path)).await?.pop();
        let file = file.ok_or_else(|| Error::NotFound(format!("That sub-agent left no conflict in {path}.")))?;
        if self.read(|state| state.lineage(task).any(|agent| agent.undone.is_some())) {
            return Err(Error::Conflict("That sub-agent's changes are undone. Redo them first.".into()));
        }
        Ok(file)
    }

    /// What a choice makes of a file.
    async fn version_for(
        &self,
        file: &ConflictFile,
        choice: Choice,
        text: Option<Text>,
    ) -> Result<Option<FileVersion>> {
        let refuse = |why: &str| Err(Error::Conflict(format!("Nothing was changed. {}: {why}", file.path)));
        match (choice, text) {
            (Choice::Merged, None) | (Choice::Workspace | Choice::SubAgent, Some(_)) => {
                Err(Error::Invalid("`text` goes with the choice `merged`, and only with that.".into()))
            }
            (Choice::Workspace, None) => Ok(file.workspace.clone()),
            (Choice::SubAgent, None) if file.kind == ConflictKind::Blocked => {
                refuse("Something is in its way, or its content was not kept.")
            }
            (Choice::SubAgent, None) => Ok(file.sub_agent.clone()),
            (Choice::Merged, Some(text)) => match file.marked.as_ref().zip(file.workspace.clone()) {
                Some((marked, ours)) => self.keep_merged(&text, uses_crlf(marked), ours).await.map(Some),
                None => refuse("It cannot be merged as text, so take one side."),
            },
        }
    }

    async fn keep_merged(&self, text: &str, is_crlf: bool, ours: FileVersion) -> Result<FileVersion> {
        if text.len() > MAX_MERGED_BYTES {
            return Err(Error::Invalid(format!("A merged text may have at most {} MiB.", MAX_MERGED_BYTES >> 20)));
        } else if has_markers(text) {
            return Err(Error::Invalid("The text still has conflict markers. Take them out first.".into()));
        }
        // A browser's text box turns every line ending into a line feed.
        let text = if is_crlf && !text.contains('\r') { text.replace('\n', "\r\n") } else { text.into() };
        let (blobs, size) = (self.blobs().clone(), text.len() as u64);
        let hash = blocking(move || blobs.keep(text.as_bytes()).map_err(Error::storage(blobs.dir()))).await?;
        Ok(FileVersion { hash: Some(hash), size, ..ours })
    }
}

fn unmerged(state: &State, task: CallId, only: Option<&str>) -> Result<Vec<Unmerged>> {
    find_ended(state, task)?;
    let Some(merge) = state.merge_of(task).filter(|merge| !merge.conflicts.is_empty()) else { return Ok(Vec::new()) };
    if state.lineage(task).skip(1).any(|above| above.isolated && !has_reached_its_parent(state, above)) {
        let why = "That sub-agent merged into its parent's worktree, which has not been merged into the workspace.";
        return Err(Error::Conflict(why.into()));
    }
    let changes: HashMap<&Text, &FileChange> = merge.unmerged.iter().map(|change| (&change.path, change)).collect();
    let file = |path: &Text| Unmerged {
        path: path.clone(),
        change: changes.get(path).copied().cloned(),
        is_open: state.resolution(task, path).is_none(),
    };
    Ok(merge.conflicts.iter().filter(|path| only.is_none_or(|only| only == &***path)).map(file).collect())
}

fn has_reached_its_parent(state: &State, isolated: &Agent) -> bool {
    let Some(task) = isolated.id.task() else { return true };
    let is_kept = state.agent(isolated.parent).and_then(|parent| parent.group.as_ref()?.kept) == Some(task);
    is_kept || state.merge_of(task).is_some_and(|merge| merge.error.is_none())
}

/// Records a resolution or its end, and tells the nearest agent above that can still act on it.
fn record(commit: &mut Commit<'_>, task: CallId, path: Text, choice: Option<Choice>, files: FilesChanged) {
    let changes_a_file = !files.changes.is_empty();
    add_changes(commit, FilesChanged { tool_call_id: Some(task), ..files });
    let change_seq = changes_a_file.then_some(commit.seq);
    commit.add(task.into(), Event::ConflictResolved(ConflictResolved { path: path.clone(), choice, change_seq }));
    let parent = commit.lineage(task).skip(1).find(|agent| agent.is_live() && agent.group.is_none());
    commit.tell(parent.map_or(MAIN, |agent| agent.id), News::ConflictResolved { task, path, choice });
}
