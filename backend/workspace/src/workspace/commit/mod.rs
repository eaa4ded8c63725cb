//! Committing chosen files. Git runs as any command does, so its hooks and its config get no more rights than an agent.

mod status;
mod unfinished;

pub use status::GitStatus;
pub use unfinished::UnfinishedCommit;

use super::Workspace;
use crate::names::to_path;
use crate::{Actor, Command, Error, Finished, Sandbox, Termination, blocking};
use braid_shared::api::FileToCommit;
use braid_shared::{CallId, MAIN, Text};
use status::quoted;
use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

/// Hooks may run a project's tests.
const TIMEOUT: Duration = Duration::from_secs(600);
const MAX_OUTPUT_BYTES: usize = 16 << 10;
const MAX_LISTING_BYTES: usize = 64 << 20;

const STALE_INDEX: &str = "The index still has the committed files as they were. Run git add on them.";

impl Workspace {
    /// Asks git about files, each given with whether it is on disk. [`GitStatus::new`] reads the output.
    pub async fn git_status(&self, call: CallId, files: &[(Text, bool)], sandboxed: bool) -> Result<Finished, Error> {
        let lines = |only_present: bool| {
            let wanted = files.iter().filter(|(_, is_present)| *is_present || !only_present);
            wanted.map(|(path, _)| quoted(path) + "\n").collect::<String>().into_bytes()
        };
        let folders: BTreeSet<&str> = files.iter().flat_map(|(path, _)| folders_above(path)).collect();
        let folders = folders.into_iter().flat_map(raw_and_quoted);
        let inputs = vec![("quoted", lines(false)), ("present", lines(true)), ("folders", folders.collect())];
        let sandbox = sandboxed.then_some(Sandbox { writable: false, network: false });
        let command = Command::new(include_str!("status.sh"), sandbox, TIMEOUT, MAX_LISTING_BYTES);
        self.run_with_files(call, command, inputs, &CancellationToken::new()).await
    }

    /// Commits files as they are on disk, and leaves whatever else is staged as it is. `before` is their status.
    /// On `cancel`, git is killed and what it had changed is taken back before this returns.
    pub async fn commit(
        &self,
        call: CallId,
        (message, files): (&str, &[FileToCommit]),
        before: &GitStatus,
        sandboxed: bool,
        cancel: &CancellationToken,
    ) -> Result<Finished, Error> {
        let paths = |is_wanted: fn(&&FileToCommit) -> bool| {
            files.iter().filter(is_wanted).flat_map(|file| terminated(&file.path)).collect::<Vec<u8>>()
        };
        let unfinished = UnfinishedCommit::new(files, before, sandboxed);
        let (noted, blobs) = (unfinished.clone(), self.blobs().clone());
        blocking(move || noted.save(&blobs).map_err(Error::Storage)).await?;

        let (present, absent) = (paths(|file| file.version.is_some()), paths(|file| file.version.is_none()));
        let inputs = vec![("message", message.into()), ("present", present), ("absent", absent)];
        let command = writing_command(include_str!("commit.sh"), sandboxed);
        let mut finished = self.run_with_files(call, command, inputs, cancel).await?;

        // Git may have been stopped after it had committed, so this follows any ending, and cannot be cancelled.
        let all = || files.iter().flat_map(|file| raw_and_quoted(&file.path)).collect();
        let committed = (finished.ending == Termination::Exited(0)).then(all);
        finished.output.extend(self.finish_commit(call, &unfinished, committed).await);
        Ok(finished)
    }

    /// Brings the index in step with a commit that died with Braid. If that fails, this gives words for the user.
    pub async fn recover_commit(&self, call: CallId, commit: &UnfinishedCommit) -> Option<String> {
        self.finish_commit(call, commit, None).await
    }

    /// `committed` has the commit's files if it is known to have been made.
    async fn finish_commit(
        &self,
        call: CallId,
        commit: &UnfinishedCommit,
        committed: Option<Vec<u8>>,
    ) -> Option<String> {
        let problem = match self.update_index(call, commit, committed).await {
            Ok(Finished { ending: Termination::Exited(0), .. }) => None,
            Ok(Finished { output, .. }) => Some(format!("{output}{STALE_INDEX}\n")),
            Err(error) => Some(format!("{error}\n{STALE_INDEX}\n")),
        };
        let blobs = self.blobs().clone();
        let forgotten = blocking(move || UnfinishedCommit::forget(&blobs).map_err(Error::Storage)).await;
        problem.or(forgotten.err().map(|error| format!("{error}\n")))
    }

    async fn update_index(
        &self,
        call: CallId,
        commit: &UnfinishedCommit,
        committed: Option<Vec<u8>>,
    ) -> Result<Finished, Error> {
        let succeeded = if committed.is_some() { "yes" } else { "" };
        let chosen = match committed {
            Some(files) => files,
            None => self.still_staged(call, commit).await?,
        };
        let inputs = vec![("base", commit.base.clone().into()), ("chosen", chosen), ("succeeded", succeeded.into())];
        let command = writing_command(include_str!("update_index.sh"), commit.sandboxed);
        self.run_with_files(call, command, inputs, &CancellationToken::new()).await
    }

    /// A commit's files that are staged as they were before it. What the user has staged since must stay.
    async fn still_staged(&self, call: CallId, commit: &UnfinishedCommit) -> Result<Vec<u8>, Error> {
        if commit.staged.is_empty() {
            return Ok(Vec::new());
        }
        let asked: Vec<(Text, bool)> = commit.staged.iter().map(|(path, _)| (path.clone(), false)).collect();
        let now = GitStatus::new(&self.git_status(call, &asked, commit.sandboxed).await?.output);
        let unchanged = commit.staged.iter().filter(|(path, entry)| now.index_entry(path) == entry.as_deref());
        Ok(unchanged.flat_map(|(path, _)| raw_and_quoted(path)).collect())
    }

    /// Runs a command with variables that name files of these contents. So no name or message is ever read as code.
    async fn run_with_files(
        &self,
        call: CallId,
        mut command: Command,
        inputs: Vec<(&'static str, Vec<u8>)>,
        cancel: &CancellationToken,
    ) -> Result<Finished, Error> {
        let blobs = self.blobs().clone();
        let assignment = move |(name, content): (&str, Vec<u8>)| {
            let path = blobs.attach(name, &content).and_then(|file| blobs.publish(&file)).map_err(Error::Storage)?;
            Ok(format!("{name}='{}'\n", path.to_string_lossy().replace('\'', r"'\''")))
        };
        let assignments: String = blocking(move || inputs.into_iter().map(assignment).collect()).await?;
        command.script.insert_str(0, &assignments);
        self.run(&Actor::new(MAIN, "Braid".into(), call), command, cancel).await
    }
}

fn writing_command(script: &str, sandboxed: bool) -> Command {
    Command::new(script, sandboxed.then_some(Sandbox { writable: true, network: false }), TIMEOUT, MAX_OUTPUT_BYTES)
}

fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

/// A path, followed by a zero byte.
fn terminated(path: &str) -> Vec<u8> {
    [to_path(path).as_os_str().as_bytes(), b"\0"].concat()
}

/// A path as it is and as git quotes it, each followed by a zero byte.
fn raw_and_quoted(path: &str) -> Vec<u8> {
    [terminated(path), (quoted(path) + "\0").into()].concat()
}
