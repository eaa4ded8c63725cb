//! Which files of a worktree a worker on another machine is given.

use super::contents::{Contents, Role};
use crate::local::Local;
use crate::local::exchange::{Listing, can_travel};
use crate::local::keeper::{identify, version};
use crate::names::to_text;
use std::collections::HashMap;
use std::io;

impl Local {
    /// This worktree's sources, the ignored files that git tracks, and those that were made in it. The user's other
    /// ignored files stay here, since that is where people keep what is private or fits only their machine.
    pub(crate) fn listing(&self) -> io::Result<Listing> {
        let start = self.start_of(self.layout.root.parent().ok_or(io::ErrorKind::NotFound)?)?;
        let at_start: HashMap<&str, _> = start.files.iter().map(|entry| (&*entry.path, entry)).collect();
        let mut contents = Contents::new(self.layout.clone());
        let mut tree = contents.sources()?;
        let mut disk = self.tracker.disk();

        let mut is_ignored = |top: &&_| contents.role_of(top, disk.folder_mode(top).is_some()) == Role::Ignored;
        let ignored: Vec<_> = tree.skipped.iter().map(|top| top.as_path()).filter(|top| is_ignored(top)).collect();
        let tracked = if ignored.is_empty() { Default::default() } else { self.tracked_files(&self.layout.root) };
        for top in ignored {
            let files = contents.extra_tree(top).files.into_iter();
            tree.files.extend(files.filter(|(path, _)| {
                tracked.contains(path)
                    || !at_start.contains_key(&*to_text(path)) && contents.role_of(path, false) == Role::Ignored
            }));
        }

        let mut listing = Listing::default();
        for (path, stamp) in tree.files.iter().filter(|(path, _)| !self.stays_home(path)) {
            let name = to_text(path);
            let version = match at_start.get(&*name).filter(|entry| stamp.shared && stamp.resembles(&entry.stamp)) {
                Some(untouched) => Some(stamp.version(Some(untouched.hash.clone()))),
                None => version(&identify(&mut disk, path)),
            };
            listing.files.extend(version.filter(can_travel).map(|version| (name, Some(version))));
        }
        listing.folders = tree.folders.iter().map(|(path, _)| to_text(path)).collect();
        Ok(listing)
    }
}
