//! Which git command a process works for, and whether that ended by itself or was killed.

use crate::local::command::kill_tree;
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

/// Programs that put unstaged work aside while they check the rest. Run without git, each counts as a git command.
const HOOK_RUNNERS: [&str; 6] = ["pre-commit", "pre_commit", "prek", "lint-staged", "lint-staged.js", "lefthook"];

/// How long a killed process is waited for, so that its last write is over before that is put back.
const LONGEST_DEATH: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

/// Unlike an id, this never comes to mean another process.
pub(super) struct Process {
    pub id: u32,
    handle: OwnedFd,
    /// Whether it was still running when Braid set about killing the command.
    is_doomed: AtomicBool,
}

impl Process {
    pub fn open(id: u32) -> Option<Self> {
        let handle = pidfd_open(Pid::from_raw(id as i32)?, PidfdFlags::empty()).ok()?;
        Some(Self { id, handle, is_doomed: false.into() })
    }

    pub fn is_running(&self) -> bool {
        !self.ends_within(Timespec::default())
    }

    pub fn has_ended_by_itself(&self) -> bool {
        // In this order, since it is doomed before it is killed.
        !self.is_running() && !self.is_doomed.load(Ordering::SeqCst)
    }

    /// A descriptor that becomes readable when it ends, unless it is doomed.
    pub fn own_end(&self) -> Option<BorrowedFd<'_>> {
        (!self.is_doomed.load(Ordering::SeqCst)).then(|| self.handle.as_fd())
    }

    /// Kills it with all that it has started.
    pub fn kill(&self) {
        if self.is_running() {
            kill_tree(self.id);
            pidfd_send_signal(&self.handle, Signal::KILL).ok();
            self.ends_within(LONGEST_DEATH);
        }
    }

    fn ends_within(&self, time: Timespec) -> bool {
        rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&self.handle, PollFlags::IN)], Some(&time))) != Ok(0)
    }
}

/// Marks the git commands that are running when Braid is about to kill their command. Afterwards, the watcher could
/// not tell them from those that had only just finished.
#[derive(Default)]
pub(in crate::local::watch) struct KillNotice(Mutex<Recipients>);

#[derive(Default)]
struct Recipients {
    processes: Vec<Weak<Process>>,
    is_given: bool,
}

impl KillNotice {
    pub fn give(&self) {
        let mut recipients = self.0.lock();
        recipients.is_given = true;
        for process in recipients.processes.iter().filter_map(Weak::upgrade).filter(|process| process.is_running()) {
            process.is_doomed.store(true, Ordering::SeqCst);
        }
    }

    pub(super) fn add(&self, process: &Arc<Process>) {
        let mut recipients = self.0.lock();
        process.is_doomed.store(recipients.is_given, Ordering::SeqCst);
        recipients.processes.retain(|process| process.strong_count() > 0);
        recipients.processes.push(Arc::downgrade(process));
    }
}

/// Whether a program of this name is git or a part of git.
pub(in crate::local::watch) fn is_git(name: &str) -> bool {
    name == "git" || name.starts_with("git-")
}

/// A process of the command, as `/proc` describes it.
pub(super) struct Ancestor {
    pub id: u32,
    pub name: String,
    pub arguments: Vec<String>,
}

impl Ancestor {
    pub fn is_git_command(&self) -> bool {
        is_git(&self.name) || is_hook_runner(&self.arguments)
    }
}

/// The process of a thread, and then its ancestors in the command.
pub(super) fn ancestors(thread: u32) -> Vec<Ancestor> {
    let (mut ancestors, mut next) = (Vec::new(), thread);
    // Braid itself may have been started by git.
    while next != std::process::id()
        && let Ok(process) = procfs::process::Process::new(next as i32)
        && let Ok(status) = process.status()
    {
        next = status.ppid as u32;
        let arguments = process.cmdline().unwrap_or_default();
        ancestors.push(Ancestor { id: status.tgid as u32, name: status.name, arguments });
    }
    ancestors
}

fn is_hook_runner(arguments: &[String]) -> bool {
    // Python takes a module's name with or without a space after `-m`.
    let words = arguments.iter().map(|word| word.strip_prefix("-m").unwrap_or(word));
    let words = words.filter(|word| !word.starts_with('-'));
    let mut names = words.filter_map(|word| Path::new(word).file_name()?.to_str());
    let program = match names.next() {
        Some(interpreter) if interpreter.starts_with("python") || interpreter.starts_with("node") => names.next(),
        program => program,
    };
    program.is_some_and(|program| HOOK_RUNNERS.contains(&program))
}

#[test]
fn a_hook_runner_is_known_by_its_program_and_not_by_its_arguments() {
    let is_one = |line: &str| is_hook_runner(&line.split(' ').map(String::from).collect::<Vec<_>>());
    let runners = ["/usr/bin/python3 /usr/bin/pre-commit run", "python3 -m pre_commit", "node .bin/lint-staged"];
    assert!(is_one("python3 -mpre_commit hook-impl"));
    assert_eq!(runners.map(is_one), [true; 3]);
    assert_eq!(["touch .git/hooks/pre-commit", "python3 -m pip install pre-commit"].map(is_one), [false; 2]);
}
