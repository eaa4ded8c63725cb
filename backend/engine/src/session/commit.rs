//! Committing the agents' changes to the user's repository. A commit changes no file, so it leaves no record.
//!
//! Hooks can take minutes, so this is not one of the commands that Stop would have to wait for.

use super::Session;
use crate::error::{Error, Result};
use crate::files::changes::histories;
use braid_shared::api::{CommitPreview, Committed, FileToCommit, MAX_MESSAGE_BYTES, MakeCommit, Scope};
use braid_shared::{FileVersion, MAIN, Mode, Text};
use braid_tools::NO_CALL;
use braid_workspace::environment::FileState;
use braid_workspace::{Finished, Termination, Workspace};
use std::collections::{BTreeMap, HashSet};

impl Session {
    /// A scope's files as they would be committed now. It fails if the workspace is not in a repository.
    pub async fn preview_commit(&self, scope: Scope) -> Result<CommitPreview> {
        let (workspace, sandboxed) = self.workspace_for_git().await?;
        // For each path, its last version on record and whether someone else has had a part in that.
        let mut recorded = BTreeMap::new();
        let changed: HashSet<Text> = self.changes(scope).await?.files.into_iter().map(|file| file.path).collect();
        for file in self.read(|state| histories(state, scope)).into_iter().filter(|file| changed.contains(&file.path)) {
            recorded.extend(file.renamed_from.clone().map(|old| (old, (None, false))));
            recorded.insert(file.path.clone(), (file.latest().clone(), file.was_edited_outside()));
        }
        let paths: Vec<Text> = recorded.keys().cloned().collect();
        let ignored = output(workspace.ignored_by_git(NO_CALL, &paths, sandboxed).await?)?;
        let ignored: HashSet<&str> = ignored.lines().collect();

        let on_disk = versions(&workspace, paths).await?;
        let files = recorded.into_iter().zip(on_disk).map(|((path, (latest, was_edited)), version)| FileToCommit {
            edited: was_edited || version != latest,
            ignored: ignored.contains(&*path),
            path,
            version,
        });
        Ok(CommitPreview { files: files.collect(), sandboxed })
    }

    /// Commits files from a preview, unless one has changed since. Whatever else is staged stays so.
    pub async fn commit(&self, MakeCommit { message, files }: MakeCommit) -> Result<Committed> {
        if message.trim().is_empty() || files.is_empty() {
            return Err(Error::Invalid("A commit needs a message and at least one file.".into()));
        } else if message.len() > MAX_MESSAGE_BYTES {
            return Err(Error::TooLarge(format!("A message may have at most {} MiB.", MAX_MESSAGE_BYTES >> 20)));
        } else if let Some(file) =
            self.read(|state| files.iter().find(|it| state.changes_to(&it.path).next().is_none()))
        {
            return Err(Error::Invalid(format!("{:?} is not among the session's files.", file.path)));
        }
        let (workspace, sandboxed) = self.workspace_for_git().await?;
        if let Some(path) = changed_since(&workspace, &files).await?.first() {
            return Err(Error::Conflict(format!(
                "Nothing was committed. {path} has changed since the preview, so look at it again."
            )));
        }
        let finished = workspace.commit(NO_CALL, &message, &files, sandboxed).await?;
        let output = self.redact(&output(finished)?);
        Ok(Committed { output, changed_meanwhile: changed_since(&workspace, &files).await? })
    }

    /// The workspace, and whether an agent's command would run in the sandbox there.
    async fn workspace_for_git(&self) -> Result<(Workspace, bool)> {
        self.writable()?;
        let workspace = self.files().workspace(MAIN).await?;
        let has_full_access = self.read(|state| state.settings.mode == Mode::Full);
        let sandboxed = !has_full_access && workspace.environment().sandbox_problem().is_none();
        Ok((workspace, sandboxed))
    }
}

/// What git printed, which is the reason if it refused.
fn output(Finished { output, ending, .. }: Finished) -> Result<String> {
    match ending {
        Termination::Exited(0) => Ok(output),
        Termination::Exited(status) => {
            Err(Error::Conflict(format!("Git refused, with status {status}.\n{}", output.trim_end())))
        }
        _ => Err(Error::Conflict(format!(
            "Git was stopped at a limit. Check with git log whether it had committed.\n{}",
            output.trim_end()
        ))),
    }
}

/// What is on disk at each path.
async fn versions(workspace: &Workspace, paths: Vec<Text>) -> Result<Vec<Option<FileVersion>>> {
    let found = workspace.environment().inspect(paths.clone(), Vec::new()).await?;
    let version = |path| match found.files.get(path) {
        Some(FileState::File { version, .. }) => Some(version.clone()),
        _ => None,
    };
    Ok(paths.iter().map(version).collect())
}

async fn changed_since(workspace: &Workspace, files: &[FileToCommit]) -> Result<Vec<Text>> {
    let on_disk = versions(workspace, files.iter().map(|file| file.path.clone()).collect()).await?;
    Ok(files
        .iter()
        .zip(on_disk)
        .filter(|(file, now)| file.version != *now)
        .map(|(file, _)| file.path.clone())
        .collect())
}
