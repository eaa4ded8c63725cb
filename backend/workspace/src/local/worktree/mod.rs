//! A sub-agent's own copy of the workspace.
//!
//! Each is `worktrees/<task>` in the session's folder, where `tree` is what the agent works in. The user's files are
//! copied once, into a [`Snapshot`] that worktrees share. Where writes are watched, a tree consists of hard links to
//! that, and [`Links`] gives a file a copy of its own before it is first changed. Nothing is linked to the user's files.

mod commits;
mod compare;
mod contents;
mod links;
mod listing;
mod pool;
mod relocation;
mod repository;
mod snapshot;

pub(super) use links::Links;
pub(super) use listing::relative_target;
pub(super) use relocation::relocate_variables;

use super::disk::Disk;
use super::pending::Pending;
use super::watch::watcher_problem;
use super::{Local, PENDING};
use crate::environment::OnChange;
use crate::names::{to_path, to_text};
use crate::store::{absent_as_none, private_folder, remove_all, sync_filesystem};
use crate::{Error, Finished, Note, Termination};
use braid_shared::{CallId, Text};
use parking_lot::{Mutex, RwLock};
use pool::Pool;
use relocation::Relocation;
use snapshot::Snapshot;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

/// How the names start of worktrees that are being made, and of those that format version 1 was deleting.
const UNFINISHED: &str = "new-";
const RETIRED: &str = "retired-";

/// Where in the session's folder worktrees are while they are being deleted.
const TRASH: &str = "trash";

/// The parts of a worktree's folder: where the agent works, and the list of what that started as.
const TREE: &str = "tree";
const MANIFEST: &str = "manifest.json";

/// What the copies of one folder share.
#[derive(Default)]
pub(super) struct Copies {
    pool: Mutex<Option<Pool>>,
    /// Read-locked while any worktree of the session is being made, so that its snapshot is not cleared away.
    making: Arc<RwLock<()>>,
    /// If the folder is itself a worktree, what was too large for it. Its copies lack that too.
    not_copied: Vec<Text>,
}

fn random_name() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// The entries of a folder, which need not exist.
fn entries(folder: &Path) -> io::Result<Vec<fs::DirEntry>> {
    absent_as_none(fs::read_dir(folder))?.into_iter().flatten().collect()
}

fn starts_with(entry: &fs::DirEntry, prefix: &str) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())
}

/// Deleting a tree costs as much as making it, and nobody needs to wait for that. Whatever this leaves goes at the
/// next checkpoint.
fn remove_in_background(folder: PathBuf) {
    let remove = move || {
        // Only on Linux does this slow no other thread.
        #[cfg(target_os = "linux")]
        rustix::process::nice(10).ok();
        remove_all(&folder).ok();
    };
    std::thread::Builder::new().name("worktree-trash".into()).spawn(remove).ok();
}

impl Local {
    fn worktrees(&self) -> PathBuf {
        self.layout.store.join("worktrees")
    }

    fn worktree_folder(&self, task: CallId) -> PathBuf {
        self.worktrees().join(task.to_string())
    }

    fn snapshots(&self) -> PathBuf {
        self.layout.store.join("snapshots")
    }

    pub(super) fn worktree(&self, task: CallId, secrets: &[String], on_change: OnChange) -> Result<Local, Error> {
        let folder = self.worktree_folder(task);
        if !folder.exists() {
            self.layout.check_root()?;
        }
        let snapshot = if folder.exists() { self.start_of(&folder) } else { self.make_worktree(&folder, secrets) };
        let snapshot = snapshot.map_err(|error| Error::Worktree(error.to_string()))?;
        let (layout, pending) = (self.layout.copied_to(folder.join(TREE)), Pending::new(folder.join(PENDING)));
        let links = Some(Arc::new(Links::new(&layout, snapshot.inodes())));
        let (making, not_copied) = (self.copies.making.clone(), self.not_copied_with(&snapshot));
        let copies = Arc::new(Copies { pool: Mutex::default(), making, not_copied });
        let (blobs, env_files) = (self.blobs.clone(), self.env_files.clone());
        Ok(Self { links, copies, ..Self::with(layout.into(), blobs, self.watch, pending, env_files, on_change) })
    }

    fn make_worktree(&self, folder: &Path, secrets: &[String]) -> io::Result<Arc<Snapshot>> {
        let (asked_at, _making) = (Instant::now(), self.copies.making.read());
        let unfinished = self.worktrees().join(format!("{UNFINISHED}{}", random_name()));
        let make = || {
            let tree = unfinished.join(TREE);
            private_folder(&tree)?;
            let snapshot = self.refresh(&mut self.copies.pool.lock(), asked_at, secrets)?.lend(&unfinished, folder)?;
            let relocation = Relocation::new(&self.layout.root, &folder.join(TREE));
            snapshot.place(&tree, &relocation, self.watch && watcher_problem().is_none())?;
            // A copy that a power cut had emptied would be merged back as the agent's work.
            sync_filesystem(&unfinished)?;
            fs::rename(&unfinished, folder)?;
            File::open(self.worktrees())?.sync_all().map(|()| snapshot)
        };
        make().or_else(|error| {
            remove_all(&unfinished).ok();
            // A caller who gave up waiting has left its work running, and that may have finished first.
            if folder.exists() { self.start_of(folder) } else { Err(error) }
        })
    }

    /// What the worktree in `folder` started as.
    fn start_of(&self, folder: &Path) -> io::Result<Arc<Snapshot>> {
        let Some(manifest) = absent_as_none(fs::read(folder.join(MANIFEST)))? else {
            return Ok(Snapshot::of_version_1(&folder.join("base"))?.into());
        };
        // Waiting for a snapshot that is being taken would be slower than parsing.
        let known = self.copies.pool.try_lock().and_then(|pool| pool.as_ref()?.snapshot_in(&manifest));
        known.map_or_else(|| Ok(Snapshot::parse(&manifest, &self.snapshots())?.into()), Ok)
    }

    /// What of the project was too large for a worktree that started as `snapshot` of this folder.
    fn not_copied_with(&self, snapshot: &Snapshot) -> Vec<Text> {
        [&self.copies.not_copied[..], &snapshot.not_copied].concat()
    }

    /// What a command may have missed because this is a worktree.
    pub(super) fn note_not_copied(&self, finished: &Finished) -> Option<Note> {
        let has_failed = matches!(finished.ending, Termination::Exited(code) if code != 0);
        let missed = self.copies.not_copied.iter().filter(|path| has_failed || finished.output.contains(&***path));
        let originals: Vec<Text> = missed.map(|path| to_text(&self.layout.project().join(to_path(path)))).collect();
        (!originals.is_empty()).then_some(Note::NotCopied(originals))
    }

    /// Gives a worktree its own copy of every file, if this is one.
    pub(super) fn break_links(&self) -> Result<(), Error> {
        self.links.as_deref().map_or(Ok(()), Links::break_all).map_err(Error::at(&self.layout.root))
    }

    pub(super) fn copy_from_worktree(&self, task: CallId, paths: &[Text]) -> io::Result<Option<PathBuf>> {
        let tree = self.worktree_folder(task).join(TREE);
        let kept = self.layout.readable.join(format!("unmerged-{task}"));
        let (mut from, mut to) = (Disk::new(&tree), Disk::new(&kept));
        let leaves: BTreeSet<PathBuf> = paths.iter().flat_map(|path| from.leaves(&to_path(path))).collect();
        for path in &leaves {
            if let Some(stamp) = from.stamp(path)? {
                private_folder(&kept)?;
                // A merge that a crash cut short has been here before.
                absent_as_none(to.remove(path))?;
                snapshot::copy(&mut from, path, stamp.link, &mut to, path)?;
            }
        }
        if !leaves.is_empty() {
            absent_as_none(sync_filesystem(&kept))?;
        }
        Ok(kept.exists().then_some(kept))
    }

    pub(super) fn remove_worktrees(&self, tasks: &[CallId]) -> io::Result<()> {
        for folder in tasks.iter().map(|task| self.worktree_folder(*task)).filter(|folder| folder.exists()) {
            // Under its own name, a worktree that was half deleted at a crash would be taken for a whole one.
            let retired = self.layout.store.join(TRASH).join(random_name());
            private_folder(&self.layout.store.join(TRASH))?;
            absent_as_none(fs::rename(folder, &retired))?;
            remove_in_background(retired);
        }
        Ok(())
    }

    /// Deletes what crashes left of worktrees, and the snapshots if no worktree needs them.
    pub(super) fn clear_unused_copies(&self) -> io::Result<()> {
        let Some(_none_is_being_made) = self.copies.making.try_write() else { return Ok(()) };
        remove_all(&self.layout.store.join(TRASH))?;
        let is_leftover = |entry: &fs::DirEntry| starts_with(entry, UNFINISHED) || starts_with(entry, RETIRED);
        let (leftovers, whole): (Vec<_>, Vec<_>) = entries(&self.worktrees())?.into_iter().partition(is_leftover);
        leftovers.iter().try_for_each(|entry| remove_all(&entry.path()))?;
        if whole.is_empty() {
            self.copies.pool.lock().take();
            remove_all(&self.snapshots())?;
        }
        Ok(())
    }
}
