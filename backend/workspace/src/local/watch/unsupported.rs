//! Where there is no seccomp, there is no watcher, and so none of these can exist.

use super::Watch;
use crate::Note;
use crate::local::tracker::Tracker;
use braid_shared::CallId;
use std::io;

pub(in crate::local) enum Watcher {}
pub(in crate::local) enum Filter {}
pub(in crate::local) enum OpenFile {}

pub(in crate::local) fn take_back_after_crash(_: &Tracker) -> Vec<(CallId, Note)> {
    Vec::new()
}

impl Watcher {
    pub fn probe() -> Result<(), String> {
        Err("Watching writes needs Linux.".into())
    }

    pub fn start(_: Watch) -> io::Result<(Self, Filter)> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub async fn finish(self) -> Vec<Note> {
        match self {}
    }
}

impl Filter {
    pub fn announce_kill(&self) {
        match *self {}
    }

    pub fn install(&self) -> io::Result<()> {
        match *self {}
    }
}

impl OpenFile {
    pub fn is_closed(&self) -> bool {
        match *self {}
    }

    pub fn has_other_writer(&self) -> bool {
        match *self {}
    }
}
