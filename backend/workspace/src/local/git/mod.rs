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
use std::io;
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
