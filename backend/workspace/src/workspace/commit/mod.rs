//! Committing chosen files. Git runs as any command does, so its hooks and its config get no more rights than an agent.

mod status;

pub use status::GitStatus;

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
        let folders =
            folders.into_iter().flat_map(|folder| [terminated(folder), (quoted(folder) + "\0").into()].concat());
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
        let sandbox = sandboxed.then_some(Sandbox { writable: true, network: false });
        let command = |script: &str| Command::new(script, sandbox, TIMEOUT, MAX_OUTPUT_BYTES);
        let (present, absent) = (paths(|file| file.version.is_some()), paths(|file| file.version.is_none()));
        let inputs = vec![("message", message.into()), ("present", present), ("absent", absent)];
        let mut finished = self.run_with_files(call, command(include_str!("commit.sh")), inputs, cancel).await?;

        // Git may have been stopped after it had committed, so this follows any ending, and cannot be cancelled.
        let succeeded = if finished.ending == Termination::Exited(0) { "yes" } else { "" };
        let inputs = vec![("base", before.base().into()), ("chosen", paths(|_| true)), ("succeeded", succeeded.into())];
        let update = command(include_str!("update_index.sh"));
        match self.run_with_files(call, update, inputs, &CancellationToken::new()).await {
            Ok(Finished { ending: Termination::Exited(0), .. }) => {}
            Ok(Finished { output, .. }) => finished.output += &format!("{output}{STALE_INDEX}\n"),
            Err(error) => finished.output += &format!("{error}\n{STALE_INDEX}\n"),
        }
        Ok(finished)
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

fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

/// A path, followed by a zero byte.
fn terminated(path: &str) -> Vec<u8> {
    [to_path(path).as_os_str().as_bytes(), b"\0"].concat()
}
