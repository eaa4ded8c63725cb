//! What Braid must know of git: where a repository's parts are, and which of them can start a program.

mod checkout;
mod config;
mod harmless;
mod repository;

pub use checkout::checkout;
pub(super) use config::{Entry, Origin, applied_config, parse_config, write_config};
pub(super) use harmless::is_harmless_change;
pub(super) use repository::{Control, Repository, control_in, follow_pointer, inner_folders, worktree_recorded_in};

use super::command::program;
use crate::safe_environment;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;
use std::process::Command;

/// Git, for Braid's own use. It runs no hook, fetches nothing, and is not pointed elsewhere by the environment.
pub(super) fn git(workspace: &Path, secrets: &[String]) -> io::Result<Command> {
    let git = program("git", workspace).filter(|git| !git.starts_with(workspace) || workspace.parent().is_none());
    let git = git.ok_or_else(|| io::Error::other("git is not installed"))?;
    let is_wanted = |name: &[u8]| !name.starts_with(b"GIT_") || name == b"GIT_CONFIG_GLOBAL";
    let environment = safe_environment(secrets).into_iter().filter(|(name, _)| is_wanted(name.as_encoded_bytes()));
    let mut git = Command::new(git);
    git.env_clear().envs(environment).env("GIT_NO_LAZY_FETCH", "1");
    git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]);
    Ok(git)
}

/// What a git command printed, or else its complaint.
pub(super) fn output_of(git: &mut Command) -> io::Result<Vec<u8>> {
    let output = git.output()?;
    let complaint = || io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned());
    if output.status.success() { Ok(output.stdout) } else { Err(complaint()) }
}

/// A file for a command to read these lines from.
pub(super) fn input(lines: impl Iterator<Item = String>) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(lines.map(|line| line + "\n").collect::<String>().as_bytes())?;
    file.rewind().map(|()| file)
}
