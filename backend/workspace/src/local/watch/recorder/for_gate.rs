//! What the gate needs of history: the writes that Braid makes for a command, and taking back git's.

use super::Recorder;
use crate::changes::Version;
use crate::local::paths::{below, relative};
use crate::local::scope::{Scope, Scopes, Tree};
use crate::local::watch::attempt::Attempt;
use crate::local::watch::stand_in;
use crate::local::watch::writes::Touched;
use crate::names::to_text;
use braid_shared::GapKind;
use std::io;
use std::path::{Path, PathBuf};

impl Recorder {
    pub fn scopes(&mut self) -> &mut Scopes {
        &mut self.scopes
    }

    /// Gives a file this content, as the command's doing.
    pub fn overwrite(&mut self, absolute: &Path, content: &[u8]) -> io::Result<()> {
        self.open(absolute, libc::O_WRONLY | libc::O_CREAT)?;
        stand_in::overwrite(absolute, content)
    }

    /// Removes a file, as the command's doing.
    pub fn remove_file(&mut self, absolute: &Path) -> io::Result<()> {
        if let Some(path) = self.admit(absolute, false) {
            self.writes.remove(path)?;
        }
        stand_in::perform(&Attempt::Remove { path: absolute.into(), is_folder: false }).map(drop)
    }

    /// Notes that the command was let change something outside the workspace.
    pub fn note_change_outside(&mut self, absolute: &Path) {
        if !self.is_inside(absolute) {
            self.add_gap(GapKind::Outside, to_text(absolute));
        }
    }

    /// Where a `.git` would arrive that a rename brings from a folder in which nothing guards its settings.
    pub fn unguarded_repository_in(&mut self, attempt: &Attempt) -> Option<PathBuf> {
        let Attempt::Rename { from, to, .. } = attempt else { return None };
        let (source, _) = (self.relative(from)?, self.relative(to)?);
        // A folder that can be made again stays one under another name.
        if !self.is_rebuildable(from) || self.is_rebuildable(to) || !from.is_dir() {
            return None;
        }
        let tree = Tree::of(&self.tracker.disk(), source, |path, _| !path.ends_with(".git"));
        tree.skipped.first().map(|git| below(to, relative(git, source)))
    }

    pub fn is_rebuildable(&mut self, absolute: &Path) -> bool {
        self.relative(absolute).is_some_and(|path| matches!(self.scopes.of(path, false), Scope::Rebuildable(_)))
    }

    /// What the paused call has turned to.
    pub fn touched(&mut self) -> impl Iterator<Item = Touched> {
        self.writes.touched()
    }

    /// See [`Writes::settle`](crate::local::watch::writes::Writes::settle).
    pub fn settle(&self, path: &Path) -> io::Result<()> {
        self.writes.settle(path)
    }

    /// See [`Writes::expect`](crate::local::watch::writes::Writes::expect).
    pub fn expect(&mut self, path: &Path, version: &Version) -> io::Result<()> {
        self.writes.expect(path, version)
    }
}
