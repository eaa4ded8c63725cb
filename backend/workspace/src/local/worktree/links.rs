//! Giving a worktree its own copy of a file that it shares with its snapshot, before anything changes that file.

use crate::changes::OWNER_RIGHTS;
use crate::local::disk::{Disk, Stamp, Temporary};
use crate::local::layout::Layout;
use crate::local::scope::Tree;
use crate::store::sync_filesystem;
use parking_lot::Mutex;
use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(in crate::local) struct Links {
    root: PathBuf,
    store: PathBuf,
    /// Those of the snapshot's files. Any other hard link is the agent's own, and stays one.
    inodes: Arc<HashSet<u64>>,
    /// Whether all have been broken. It is locked while one is, or a second copy could replace a file in use.
    are_all_broken: Mutex<bool>,
}

impl Links {
    pub(super) fn new(layout: &Layout, inodes: Arc<HashSet<u64>>) -> Self {
        Self { root: layout.root.clone(), store: layout.store.clone(), inodes, are_all_broken: Mutex::new(false) }
    }

    /// Nothing can change a symbolic link in place, so those stay shared.
    fn is_shared(&self, stamp: &Stamp) -> bool {
        stamp.shared && !stamp.link && self.inodes.contains(&stamp.inode)
    }

    /// Breaks the link at a path of the worktree, and says whether there was one.
    pub fn break_at(&self, path: &Path) -> io::Result<bool> {
        let (_only_one, mut disk) = (self.are_all_broken.lock(), Disk::new(&self.root));
        let is_shared = disk.stamp(path).ok().flatten().is_some_and(|stamp| self.is_shared(&stamp));
        if is_shared {
            self.replace_with_copy(&mut disk, path)?;
        }
        Ok(is_shared)
    }

    /// Breaks the links at and below a path.
    pub fn break_below(&self, top: &Path) -> io::Result<()> {
        let mut unvisited = vec![top.to_owned()];
        self.break_at(top)?;
        // One folder at a time, since a look at a whole tree has a limit.
        while let Some(folder) = unvisited.pop() {
            let inside = Tree::of(&Disk::new(&self.root), &folder, |_, is_folder| !is_folder);
            for (path, _) in inside.files.iter().filter(|(_, stamp)| self.is_shared(stamp)) {
                self.break_at(path)?;
            }
            unvisited.extend(inside.skipped.into_iter().filter(|skipped| *skipped != folder));
        }
        Ok(())
    }

    /// Breaks every link, for a writer who is not watched.
    pub fn break_all(&self) -> io::Result<()> {
        if !*self.are_all_broken.lock() {
            self.break_below(Path::new(""))?;
            // A copy that a power cut had emptied would be merged back as the agent's work.
            sync_filesystem(&self.root)?;
            *self.are_all_broken.lock() = true;
        }
        Ok(())
    }

    fn replace_with_copy(&self, disk: &mut Disk, path: &Path) -> io::Result<()> {
        let (mut shared, stamp) = disk.open(path)?;
        let fill = |copy: &mut File| {
            io::copy(&mut shared, copy)?;
            copy.set_modified(shared.metadata()?.modified()?)
        };
        // A file can be written in a folder that cannot.
        let folder = path.parent().unwrap_or(path);
        let closed = disk.folder_mode(folder).filter(|mode| mode & OWNER_RIGHTS != OWNER_RIGHTS);
        closed.map_or(Ok(()), |mode| disk.set_folder_mode(folder, mode | OWNER_RIGHTS))?;
        let staged = disk.stage(path, Temporary::new(&self.store, path), Some(stamp.mode), fill);
        // A file tool may have put a new file there meanwhile.
        let is_still_there = disk.stamp(path).is_ok_and(|now| now.is_some_and(|now| now.inode == stamp.inode));
        let replaced = staged.and_then(|staged| if is_still_there { staged.commit() } else { Ok(()) });
        replaced.and(closed.map_or(Ok(()), |mode| disk.set_folder_mode(folder, mode)))
    }
}
