//! When history follows what is in a `.git`.
//!
//! Taking back part of what git did there would damage it, so history leaves that to git. But a repository that a
//! command deletes or moves whole must come back whole, and so from then on all that the command does there is kept.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// One command's dealings with `.git` folders.
#[derive(Default)]
pub(super) struct Repositories {
    /// Those that the command made. They have no earlier state to restore.
    made: HashSet<PathBuf>,
}

impl Repositories {
    pub fn note_made(&mut self, git: &Path) {
        self.made.insert(git.into());
    }

    pub fn note_moved(&mut self, from: &Path, to: &Path) {
        let moved: Vec<PathBuf> =
            self.made.iter().filter_map(|git| Some(to.join(git.strip_prefix(from).ok()?))).collect();
        self.made.extend(moved);
    }

    pub fn was_there_before(&self, git: &Path) -> bool {
        !self.made.contains(git)
    }
}
