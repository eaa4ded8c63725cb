//! Making a git command whole or nothing, when it is refused, is killed, or dies with Braid.
//!
//! Git carries on after a write that fails, a rebase that was cut short goes on without the commit it had reached, and
//! a hook that has put unstaged work aside does not bring it back once it is killed. So what each git command and its
//! hooks change is written down first, and this process or the next takes it back from that journal.

mod files;
mod index;
mod journal;
mod last_hook;
mod processes;
mod runs;
mod take_back;

pub(super) use processes::{KillNotice, is_git};
pub(super) use runs::GitRuns;
pub(in crate::local) use take_back::take_back_after_crash;
