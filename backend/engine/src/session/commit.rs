//! Committing the agents' changes to the user's repository. Only what its hooks do to files leaves a record.
//!
//! Hooks can take minutes, so a commit does not hold up other commands. It is running work, like a background process.

use super::Session;
use crate::blocking::blocking;
use crate::error::{Error, Result};
use crate::files::changes::{histories, in_workspace};
use crate::files::{cut_short_note, versions};
use crate::processes::RunningCommit;
use braid_shared::api::{CommitPreview, Committed, FileToCommit, MAX_MESSAGE_BYTES, MakeCommit, Scope};
use braid_shared::{FileVersion, MAIN, Mode, Text};
use braid_tools::{NO_CALL, describe_note};
use braid_workspace::changes::FileHistory;
use braid_workspace::{Blobs, Finished, GitStatus, Note, Termination, Workspace, holds_secret, is_env_file};
use std::collections::{BTreeMap, HashSet};
use std::path::Path;

impl Session {
    /// A scope's files as they would be committed now. It fails if the workspace is not in a repository.
    pub async fn preview_commit(&self, scope: Scope) -> Result<CommitPreview> {
        in_workspace(scope)?;
        let (workspace, sandboxed) = self.workspace_for_git().await?;
        if self.processes().commit.is_running() {
            return Ok(CommitPreview { files: Vec::new(), committing: true, sandboxed });
        }
        // A file that was renamed also has its old path here, without a history.
        let mut recorded = BTreeMap::new();
        let changed: HashSet<Text> = self.changes(scope).await?.files.into_iter().map(|file| file.path).collect();
        for file in self.read(|state| histories(state, scope)).into_iter().filter(|file| changed.contains(&file.path)) {
            recorded.extend(file.renamed_from.clone().map(|old| (old, None)));
            recorded.insert(file.path.clone(), Some(file));
        }
        let on_disk = versions(&workspace, recorded.keys().cloned().collect()).await?;
        let asked: Vec<(Text, bool)> = recorded.keys().cloned().zip(on_disk.iter().map(Option::is_some)).collect();
        let status = git_status(&workspace, &asked, sandboxed).await?;

        let mut secrets = self.config().guard().secrets;
        secrets.extend_from_slice(&workspace.environment().find_secrets().await?);
        let files = blocking(move || {
            let judge = Judge { status: &status, secrets: &secrets, blobs: workspace.blobs() };
            let files = recorded.into_iter().zip(on_disk);
            let uncommitted = files.filter(|((path, _), version)| !status.is_committed(path, version.is_some()));
            Ok(uncommitted.map(|((path, history), version)| judge.describe(path, history, version)).collect())
        });
        Ok(CommitPreview { files: files.await?, committing: false, sandboxed })
    }

    /// Commits files from a preview, unless one has changed since. Whatever else is staged stays so.
    /// It goes on even if the caller gives up. [`Session::cancel_commit`] and [`Session::stop`] end it.
    pub async fn commit(&self, request: MakeCommit) -> Result<Committed> {
        let MakeCommit { message, files } = &request;
        if message.trim().is_empty() || files.is_empty() {
            return Err(Error::Invalid("A commit needs a message and at least one file.".into()));
        } else if message.len() > MAX_MESSAGE_BYTES {
            return Err(Error::TooLarge(format!("A message may have at most {} MiB.", MAX_MESSAGE_BYTES >> 20)));
        } else if let Some(file) =
            self.read(|state| files.iter().find(|it| state.changes_to(&it.path).next().is_none()))
        {
            return Err(Error::Invalid(format!("{:?} is not among the session's files.", file.path)));
        }
        // It begins as a command, so that it cannot slip in while the session closes or renews its sandbox.
        let begin = self.command(|session| async move {
            if session.is_at_rest() {
                // After a crash, the notes then tell of this commit's changes alone.
                session.files().checkpoint().await?;
            }
            let running = session.processes().commit.begin(&session.log().halt);
            let running = running.ok_or_else(|| Error::Conflict("Another commit is under way.".into()))?;
            Ok(tokio::spawn(async move { session.run_commit(request, running).await }))
        });
        begin.await?.await?
    }

    /// Kills the commit that is under way, if there is one, and waits until what git had changed is taken back.
    pub async fn cancel_commit(&self) {
        self.processes().commit.stop().await;
    }

    async fn run_commit(&self, MakeCommit { message, files }: MakeCommit, running: RunningCommit) -> Result<Committed> {
        let (workspace, sandboxed) = self.workspace_for_git().await?;
        let refusal = |why: String| Error::Conflict(format!("Nothing was committed. {why}"));
        if let Some(path) = changed_since(&workspace, &files).await?.first() {
            return Err(refusal(format!("{path} has changed since the preview, so look at it again.")));
        }
        let asked: Vec<(Text, bool)> = files.iter().map(|file| (file.path.clone(), file.version.is_some())).collect();
        let before = git_status(&workspace, &asked, sandboxed).await?;
        if let Some(why) = files.iter().find_map(|file| obstacle(file, &before)) {
            return Err(refusal(why));
        }

        let commit = workspace.commit(NO_CALL, (&message, &files), &before, sandboxed, &running.cancel);
        let (finished, rescued) = self.files().follow_commit(&workspace, commit).await?;
        self.log().synced().await?;
        if finished.ending == Termination::Exited(0) {
            let output = self.redact(&lines(notes(&finished).chain([finished.output.clone()])));
            return Ok(Committed { output, changed_meanwhile: changed_since(&workspace, &files).await? });
        }
        let outcome = match git_status(&workspace, &[], sandboxed).await?.base() == before.base() {
            true => "Nothing was committed.",
            false => "Git did not finish, but there is a new commit. Look at it with git log.",
        };
        let reasons = ending(&finished).into_iter().chain(notes(&finished)).chain(rescued);
        let words = [outcome.into()].into_iter().chain(reasons).collect::<Vec<String>>().join(" ");
        Err(Error::Conflict(self.redact(&lines([words, finished.output.clone()])).to_string()))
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

/// Finds what the user should know of a file before they commit it.
struct Judge<'a> {
    status: &'a GitStatus,
    secrets: &'a [String],
    blobs: &'a Blobs,
}

impl Judge<'_> {
    /// This blocks.
    fn describe(&self, path: Text, history: Option<FileHistory>, version: Option<FileVersion>) -> FileToCommit {
        let history = history.as_ref();
        FileToCommit {
            edited: history.map_or(version.is_some(), |it| it.was_edited_outside() || version != *it.latest()),
            ignored: self.status.is_ignored(&path),
            nested: self.status.is_nested(&path),
            secret: version.as_ref().is_some_and(|it| is_env_file(Path::new(&*path)) || self.has_secret(it)),
            earlier_changes: history.is_some_and(|it| self.status.has_earlier_changes(it, self.blobs)),
            loses_staged: self.status.loses_staged(&path),
            path,
            version,
        }
    }

    fn has_secret(&self, version: &FileVersion) -> bool {
        let content = version.hash.as_ref().and_then(|hash| self.blobs.open(hash).ok());
        content.is_some_and(|(content, _)| holds_secret(content, self.secrets).unwrap_or(false))
    }
}

/// Why a file cannot be committed as it was previewed.
fn obstacle(file: &FileToCommit, status: &GitStatus) -> Option<String> {
    let path = &file.path;
    if status.is_nested(path) {
        Some(format!("{path} is in another repository. Commit it there."))
    } else if status.is_ignored(path) {
        Some(format!("Git ignores {path}."))
    } else if status.loses_staged(path) && !file.loses_staged {
        Some(format!("Changes to {path} have been staged since the preview, so look at it again."))
    } else {
        None
    }
}

async fn git_status(workspace: &Workspace, files: &[(Text, bool)], sandboxed: bool) -> Result<GitStatus> {
    let finished = workspace.git_status(NO_CALL, files, sandboxed).await?;
    match finished.ending {
        Termination::Exited(0) => Ok(GitStatus::new(&finished.output)),
        _ => Err(Error::Conflict(lines(ending(&finished).into_iter().chain([finished.output.clone()])))),
    }
}

/// How git failed. If Braid killed it over a write, the status says nothing and the notes have the cause.
fn ending(finished: &Finished) -> Option<String> {
    match finished.ending {
        Termination::Exited(_) if cut_short_note(finished).is_some() => None,
        Termination::Exited(status) => Some(format!("Git refused, with status {status}.")),
        Termination::Cancelled => Some("The commit was cancelled.".into()),
        Termination::TimedOut => Some("The commit took too long.".into()),
        Termination::OverLimit(_) => Some("The commit went over a limit of the sandbox.".into()),
    }
}

/// The notes on a commit, in words for the user. An agent would be told which argument of its call to set.
fn notes(finished: &Finished) -> impl Iterator<Item = String> {
    const REMEDY: &str = "If a hook needs that, commit in your terminal.";
    finished.notes.iter().map(|note| match note {
        Note::Refused(path) => format!(
            "Git or a hook tried to write to {path}, which is outside the workspace or protected. Some hooks do that \
             to put unstaged work aside: stage or stash it first, or commit in your terminal."
        ),
        Note::RefusedHost(host) | Note::PrivateHost(host) | Note::UnansweredHost(host) => {
            format!("A commit has no network, so {host} was not reached. {REMEDY}")
        }
        Note::Hidden(paths) => {
            format!("The sandbox hides {}. {REMEDY}", paths.iter().map(|path| &**path).collect::<Vec<_>>().join(", "))
        }
        Note::GitLeftHalfway(error) => format!("What git had changed could not all be put back: {error}."),
        note => describe_note(note),
    })
}

fn lines(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().collect::<Vec<_>>().join("\n").trim_end().into()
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
