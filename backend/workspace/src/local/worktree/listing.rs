//! Which files of a worktree a worker on another machine is given.

use super::contents::{Contents, Role};
use super::relocation::Relocation;
use crate::local::Local;
use crate::local::exchange::{Listing, can_travel, version_to_send};
use crate::names::to_text;
use braid_shared::Text;
use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

/// The relative target for a link at `path` whose target names `root`, a folder that only one machine has.
pub(in crate::local) fn relative_target(root: &Path, path: &Path, target: &Path) -> Option<PathBuf> {
    Relocation::new(root, root).link_back(path, target)
}

impl Local {
    /// The files that a worker gets, and those that stay here. It gets this worktree's sources, the ignored files that
    /// the user tracks, and those that were made in it. The user's other ignored files stay, since that is where people
    /// keep what is private or fits only their machine.
    pub(crate) fn listing(&self) -> io::Result<(Listing, HashSet<Text>)> {
        let start = self.start_of(self.layout.root.parent().ok_or(io::ErrorKind::NotFound)?)?;
        let at_start: HashMap<&str, _> = start.files.iter().map(|entry| (&*entry.path, entry)).collect();
        let mut contents = Contents::new(self.layout.clone());
        let mut tree = contents.sources()?;
        let mut disk = self.tracker.disk();
        for top in &tree.skipped {
            if contents.role_of(top, disk.folder_mode(top).is_some()) == Role::Ignored {
                let files = contents.extra_tree(top).files.into_iter();
                tree.files.extend(files.filter(|(path, _)| contents.role_of(path, false) == Role::Ignored));
            }
        }

        // The worktree's own ignore files and index cannot decide this, since a worker changes those.
        let tracked_by_user = LazyCell::new(|| self.tracked_files(self.layout.project()));
        let (mut listing, mut private) = (Listing::default(), HashSet::new());
        for (path, stamp) in &tree.files {
            let name = to_text(path);
            let entry = at_start.get(&*name);
            let was_ignored = entry.is_some_and(|entry| entry.role != Role::Source);
            if self.stays_home(path) || was_ignored && !tracked_by_user.contains(path) {
                private.insert(name);
                continue;
            }
            let version = match entry.filter(|entry| stamp.shared && !stamp.link && stamp.resembles(&entry.stamp)) {
                Some(untouched) => Some(stamp.version(Some(untouched.hash.clone()))),
                None => version_to_send(&self.layout.root, &mut disk, path),
            };
            match version.filter(can_travel) {
                Some(version) => listing.files.push((name, Some(version))),
                None => _ = private.insert(name),
            }
        }
        listing.folders = tree.folders.iter().map(|(path, _)| to_text(path)).collect();
        Ok((listing, private))
    }

    /// Tells which files lie among installed packages, which are neither listed nor counted as private. It blocks.
    pub(crate) fn packages(&self) -> impl FnMut(&Path) -> bool + use<> {
        let mut contents = Contents::new(self.layout.clone());
        move |path| contents.role_of(path, false) == Role::Packages
    }
}
