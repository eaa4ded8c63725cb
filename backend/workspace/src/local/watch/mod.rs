//! Seeing each write of a command before it happens.
//!
//! A seccomp filter pauses the command at every call that opens for writing, renames, links, removes or changes a
//! mode. A thread of ours then keeps the "before", and lets the call go on. Reads cost nothing. If Braid dies, those
//! calls fail, so no write goes unrecorded. Asking whether a file can be run pauses too, which shows git's hooks.
//!
//! This is not a wall: a program can change a path between our look and its call. Read-only mounts are the wall.

#[cfg(target_os = "linux")]
mod attempt;
#[cfg(target_os = "linux")]
mod draft;
#[cfg(target_os = "linux")]
mod filter;
#[cfg(target_os = "linux")]
mod gate;
#[cfg(target_os = "linux")]
mod git;
#[cfg(target_os = "linux")]
mod open_file;
#[cfg(target_os = "linux")]
mod recorder;
#[cfg(target_os = "linux")]
mod repositories;
#[cfg(target_os = "linux")]
mod seccomp;
#[cfg(target_os = "linux")]
mod settler;
#[cfg(target_os = "linux")]
mod shared_files;
#[cfg(target_os = "linux")]
mod stand_in;
#[cfg(target_os = "linux")]
mod view;
#[cfg(target_os = "linux")]
mod watcher;
#[cfg(target_os = "linux")]
mod writes;

#[cfg(target_os = "linux")]
pub(super) use {
    git::take_back_after_crash,
    open_file::OpenFile,
    watcher::{Filter, Watcher},
};

#[cfg(not(target_os = "linux"))]
mod unsupported;
#[cfg(not(target_os = "linux"))]
pub(super) use unsupported::{Filter, OpenFile, Watcher, take_back_after_crash};

use super::command::{Questions, WriteRules};
use super::git::Repository;
use super::tracker::Tracker;
use super::worktree::Links;
use braid_shared::CallId;
use std::sync::{Arc, LazyLock};

/// What a [`Watcher`] is started with.
pub(super) struct Watch {
    pub tracker: Arc<Tracker>,
    pub call: CallId,
    pub repository: Option<Repository>,
    /// Absent outside the sandbox.
    pub rules: Option<WriteRules>,
    /// Present in a worktree.
    pub links: Option<Arc<Links>>,
    pub questions: Arc<Questions>,
    /// Whether finished writes are reported while the command runs, and not only at its end.
    pub reports_as_it_goes: bool,
}

/// Why the writes of commands cannot be watched on this machine, if they cannot. The first call tries it.
pub fn watcher_problem() -> Option<&'static str> {
    static PROBLEM: LazyLock<Option<String>> = LazyLock::new(|| Watcher::probe().err());
    PROBLEM.as_deref()
}
