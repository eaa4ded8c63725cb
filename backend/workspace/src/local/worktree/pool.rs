//! Taking snapshots. The content of their files is in a *pool*, `snapshots/<name>`, in numbered files that never
//! change. A folder's later snapshots add only what has changed since.

use super::contents::{Contents, Extra, Role};
use super::relocation::{names_root, portable_target};
use super::repository::Template;
use super::snapshot::{Entry, Snapshot, make_file, make_link};
use super::{MANIFEST, random_name};
use crate::local::Local;
use crate::local::disk::{Disk, Stamp};
use crate::local::keeper::identify;
use crate::local::protected::Protection;
use crate::local::scope::{MAX_ENTRIES, Tree};
use crate::names::to_text;
use crate::store::{fresh_file, hash, private_folder, share};
use braid_shared::Hash;
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

/// A file up to this size is copied through memory, where it is hashed and searched for the folder's path.
const SMALL_BYTES: u64 = 1 << 20;

/// How often a file is copied while someone keeps changing it.
const MAX_TRIES: usize = 3;

/// One folder's pool, and its last snapshot.
pub(super) struct Pool {
    latest: Arc<Snapshot>,
    /// When that was begun. Absent before the first.
    taken_at: Option<Instant>,
    /// The same as JSON, which is in the pool too.
    manifest: Vec<u8>,
    template: Option<Template>,
    last_number: u64,
    borrowers: Vec<Borrower>,
    /// The files that only earlier snapshots have.
    superseded: Vec<Arc<Entry>>,
}

/// A worktree, which keeps its snapshot's files in the pool for as long as it exists.
struct Borrower {
    /// Its folder while it is being made, and afterwards.
    folders: [PathBuf; 2],
    _snapshot: Arc<Snapshot>,
}

impl Pool {
    fn new(snapshots: &Path) -> Self {
        Self {
            latest: Snapshot::empty(random_name(), snapshots).into(),
            taken_at: None,
            manifest: Vec::new(),
            template: None,
            last_number: 0,
            borrowers: Vec::new(),
            superseded: Vec::new(),
        }
    }

    /// Gives a worktree that is being made in `unfinished` its manifest and its repository, and says what they are of.
    pub fn lend(&mut self, unfinished: &Path, finished: &Path) -> io::Result<Arc<Snapshot>> {
        self.borrowers.push(Borrower { folders: [unfinished.into(), finished.into()], _snapshot: self.latest.clone() });
        share(&self.latest.pool.join(MANIFEST), &unfinished.join(MANIFEST))?;
        self.template.iter().try_for_each(|template| template.copy_to(unfinished))?;
        Ok(self.latest.clone())
    }

    /// The snapshot that a manifest describes, if it is the latest.
    pub fn snapshot_in(&self, manifest: &[u8]) -> Option<Arc<Snapshot>> {
        (self.manifest == manifest).then(|| self.latest.clone())
    }

    /// Without this, a log that keeps growing would be in the pool once for each task.
    fn remove_unused_files(&mut self) {
        self.borrowers.retain(|borrower| borrower.folders.iter().any(|folder| folder.exists()));
        for unused in self.superseded.extract_if(.., |entry| Arc::strong_count(entry) == 1) {
            fs::remove_file(self.latest.pool.join(&*unused.name)).ok();
        }
    }
}

impl Local {
    /// The pool, with a snapshot that was begun after `asked_at`. Those who ask together so share one.
    pub(super) fn refresh<'a>(
        &self,
        slot: &'a mut Option<Pool>,
        asked_at: Instant,
        secrets: &[String],
    ) -> io::Result<&'a mut Pool> {
        // After a failure the next snapshot starts a pool of its own.
        let earlier = slot.take().filter(|pool| pool.latest.pool.exists());
        let mut pool = earlier.unwrap_or_else(|| Pool::new(&self.snapshots()));
        if pool.taken_at.is_none_or(|taken_at| taken_at <= asked_at) {
            self.take_snapshot(&mut pool, secrets)?;
            pool.remove_unused_files();
        }
        Ok(slot.insert(pool))
    }

    fn take_snapshot(&self, pool: &mut Pool, secrets: &[String]) -> io::Result<()> {
        pool.taken_at = Some(Instant::now());
        let last = pool.latest.clone();
        private_folder(&last.pool)?;
        let mut contents = Contents::new(self.layout.clone());
        let sources = contents.sources()?;
        pool.template = Some(self.template(pool.template.take(), &last.pool, &sources, secrets)?);
        let extras = contents.extras(&sources.skipped, MAX_ENTRIES - sources.files.len() - sources.folders.len());

        let mut filler = Filler {
            root: &self.layout.root,
            from: Disk::new(&self.layout.root),
            pool: Disk::new(&last.pool),
            protection: Protection::of(&self.layout),
            earlier: last.files.iter().map(|entry| (&*entry.path, entry)).collect(),
            last_number: &mut pool.last_number,
            snapshot: Snapshot::empty(last.pool_name.clone(), &self.snapshots()),
        };
        filler.add(&sources, Role::Source)?;
        for Extra { top, role, tree, fits } in &extras {
            // A disk that is nearly full still has room for the sources.
            if *fits && self.blobs.check_room(filler.bytes_to_copy(tree)).is_ok() {
                filler.add(tree, *role)?;
            } else {
                filler.snapshot.not_copied.push(to_text(top));
            }
        }
        let Filler { earlier, snapshot, .. } = filler;
        pool.superseded.extend(earlier.into_values().cloned());
        if pool.manifest.is_empty() || !snapshot.lists_the_same_as(&last) {
            pool.manifest = serde_json::to_vec(&snapshot)?;
            // Earlier worktrees have links to the earlier one.
            fresh_file(&last.pool.join(MANIFEST))?.write_all(&pool.manifest)?;
            let inodes = Arc::new(snapshot.files.iter().map(|entry| entry.stamp.inode).collect::<HashSet<_>>());
            pool.latest = Snapshot { inodes: inodes.into(), ..snapshot }.into();
        }
        Ok(())
    }
}

/// Puts files into a pool, and lists them in a snapshot.
struct Filler<'a> {
    root: &'a Path,
    from: Disk<'a>,
    pool: Disk<'a>,
    protection: Protection,
    /// The files of the last snapshot that this one does not have so far.
    earlier: HashMap<&'a str, &'a Arc<Entry>>,
    last_number: &'a mut u64,
    snapshot: Snapshot,
}

impl<'a> Filler<'a> {
    fn unchanged(&self, path: &Path, stamp: Stamp) -> Option<&'a Arc<Entry>> {
        self.earlier.get(&*to_text(path)).copied().filter(|entry| entry.original == Some(stamp))
    }

    fn bytes_to_copy(&self, tree: &Tree) -> u64 {
        let changed = tree.files.iter().filter(|(path, stamp)| self.unchanged(path, *stamp).is_none());
        changed.map(|(_, stamp)| stamp.size).sum()
    }

    fn add(&mut self, tree: &Tree, role: Role) -> io::Result<()> {
        self.snapshot.folders.extend(tree.folders.iter().map(|(path, mode)| (to_text(path), *mode)));
        for (path, stamp) in &tree.files {
            let is_protected = self.protection.covers(path);
            let reusable = self.unchanged(path, *stamp).filter(|entry| {
                let in_pool = self.pool.stamp(Path::new(&*entry.name)).ok().flatten();
                (entry.role, entry.is_protected) == (role, is_protected)
                    && in_pool.is_some_and(|now| now.resembles(&entry.stamp))
            });
            let entry = match reusable {
                Some(entry) => self.earlier.remove(&*entry.path).cloned(),
                None => self.take(path, role)?.map(|entry| Entry { is_protected, ..entry }.into()),
            };
            self.snapshot.files.extend(entry);
        }
        Ok(())
    }

    /// Copies a file to the pool, unless it has gone or cannot be read.
    fn take(&mut self, path: &Path, role: Role) -> io::Result<Option<Entry>> {
        *self.last_number += 1;
        let (name, mut entry) = (PathBuf::from(self.last_number.to_string()), None);
        for _ in 0..MAX_TRIES {
            if entry.take().is_some() {
                self.pool.remove(&name)?;
            }
            let (before, hash, names_root) = match self.from.open(path) {
                Ok((file, before)) => {
                    let (hash, small) = self.take_file(file, before, &name)?;
                    (
                        before,
                        hash,
                        role != Role::Source && small.is_some_and(|content| names_root(path, &content, self.root)),
                    )
                }
                Err(error) => {
                    let (Ok(Some(before)), Ok(target)) = (self.from.stamp(path), self.from.link_target(path)) else {
                        let kinds = [ErrorKind::NotFound, ErrorKind::NotADirectory, ErrorKind::PermissionDenied];
                        return if kinds.contains(&error.kind()) { Ok(None) } else { Err(error) };
                    };
                    let target = portable_target(self.root, path, target);
                    make_link(&mut self.pool, &name, &target)?;
                    (before, hash(target.as_os_str().as_bytes()), target.starts_with(self.root))
                }
            };
            let is_whole = self.from.stamp(path).ok().flatten() == Some(before);
            entry = Some(Entry {
                path: to_text(path),
                name: to_text(&name),
                stamp: self.pool.stamp(&name)?.ok_or(ErrorKind::NotFound)?,
                hash,
                role,
                names_root,
                is_protected: false,
                original: Some(before).filter(|before| is_whole && before.is_settled()),
            });
            // A large file that keeps changing is a log, and no later copy would be better.
            if is_whole || before.size > SMALL_BYTES {
                break;
            }
        }
        Ok(entry)
    }

    /// Gives the hash of the copy, and its content if that is small.
    fn take_file(&mut self, mut file: File, stamp: Stamp, name: &Path) -> io::Result<(Hash, Option<Vec<u8>>)> {
        if stamp.size > SMALL_BYTES {
            make_file(&mut self.pool, name, &file.metadata()?, |copy| io::copy(&mut file, copy).map(drop))?;
            let hash = identify(&mut self.pool, name).and_then(|kept| kept.version.hash);
            return Ok((hash.ok_or(ErrorKind::InvalidData)?, None));
        }
        let mut content = Vec::with_capacity(stamp.size as usize);
        (&mut file).take(stamp.size).read_to_end(&mut content)?;
        make_file(&mut self.pool, name, &file.metadata()?, |copy| copy.write_all(&content))?;
        Ok((hash(&content), Some(content)))
    }
}
