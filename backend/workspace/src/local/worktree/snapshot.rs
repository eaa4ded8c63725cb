//! A folder's files at one moment, from which worktrees are made and with which they are compared.
//!
//! Their content is in a *pool*, `snapshots/<name>`, in numbered files that never change. A folder's later snapshots
//! add only what has changed since.

use super::contents::{Contents, Role};
use super::relocation::{Relocation, names_root, portable_target};
use super::repository::Template;
use super::{MANIFEST, random_name};
use crate::local::Local;
use crate::local::disk::{Disk, Stamp};
use crate::local::keeper::identify;
use crate::local::protected::Protection;
use crate::local::scope::{MAX_ENTRIES, Tree};
use crate::names::{to_path, to_text};
use crate::store::{fresh_file, hash, private_folder, share};
use braid_shared::{Hash, Text};
use cap_std::fs::OpenOptions;
use rustix::fs::{AtFlags, linkat};
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

/// A file up to this size is copied through memory, where it is hashed and searched for the folder's path.
const SMALL_BYTES: u64 = 1 << 20;

/// How often a file is copied while someone keeps changing it.
const MAX_TRIES: usize = 3;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Snapshot {
    pool_name: String,
    pub files: Vec<Arc<Entry>>,
    /// Each with its mode, and after the one that holds it.
    pub folders: Vec<(Text, u32)>,
    #[serde(skip)]
    pub pool: PathBuf,
    #[serde(skip)]
    inodes: OnceLock<Arc<HashSet<u64>>>,
}

/// A file or a link.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub path: Text,
    /// Its name in the pool, and its stamp and hash there.
    pub name: Text,
    pub stamp: Stamp,
    pub hash: Hash,
    pub role: Role,
    /// Whether it holds the folder's path, for which each worktree gets its own.
    pub names_root: bool,
    /// The sandbox mounts such a file, and replacing a link would take the mount away.
    is_protected: bool,
    /// The stamp of the file that it was copied from, if any later change shows in that.
    #[serde(skip)]
    original: Option<Stamp>,
}

/// A folder's last snapshot.
pub(super) struct Latest {
    pub snapshot: Arc<Snapshot>,
    /// The snapshot as JSON, which is in the pool too.
    manifest: Vec<u8>,
    template: Template,
    began_at: Instant,
    files_in_pool: u64,
}

impl Latest {
    /// Gives a new worktree's folder its manifest and its repository.
    pub fn share_with(&self, folder: &Path) -> io::Result<()> {
        share(&self.snapshot.pool.join(MANIFEST), &folder.join(MANIFEST))?;
        self.template.copy_to(folder)
    }

    pub fn snapshot_in(&self, manifest: &[u8]) -> Option<Arc<Snapshot>> {
        (self.manifest == manifest).then(|| self.snapshot.clone())
    }
}

impl Local {
    /// Makes `latest` a snapshot that began no earlier than `asked_at`. Those who ask together so share one.
    pub(super) fn refresh<'a>(
        &self,
        latest: &'a mut Option<Latest>,
        asked_at: Instant,
        secrets: &[String],
    ) -> io::Result<&'a Latest> {
        // After a failure the next snapshot starts a pool of its own.
        let fresh = match latest.take().filter(|earlier| earlier.snapshot.pool.exists()) {
            Some(earlier) if earlier.began_at > asked_at => earlier,
            earlier => self.take_snapshot(earlier, secrets)?,
        };
        Ok(latest.insert(fresh))
    }

    fn take_snapshot(&self, earlier: Option<Latest>, secrets: &[String]) -> io::Result<Latest> {
        let began_at = Instant::now();
        let (last, mut manifest, template, files_in_pool) = match earlier {
            Some(it) => (it.snapshot, it.manifest, Some(it.template), it.files_in_pool),
            None => (Snapshot { pool_name: random_name(), ..Snapshot::default() }.into(), Vec::new(), None, 0),
        };
        let (pool_name, pool) = (last.pool_name.clone(), self.snapshots().join(&last.pool_name));
        private_folder(&pool)?;
        let mut contents = Contents::new(self.layout.clone());
        let sources = contents.sources()?;
        let template = self.template(template, &pool, &sources.skipped, secrets)?;
        let extras = contents.extras(&sources.skipped, MAX_ENTRIES - sources.files.len() - sources.folders.len());

        let mut filler = Filler {
            root: &self.layout.root,
            from: Disk::new(&self.layout.root),
            pool: Disk::new(&pool),
            protection: Protection::of(&self.layout),
            earlier: last.files.iter().map(|entry| (&*entry.path, entry)).collect(),
            files_in_pool,
            snapshot: Snapshot { pool_name, pool: pool.clone(), ..Snapshot::default() },
        };
        filler.add(&sources, Role::Source)?;
        for (role, tree) in &extras {
            // A disk that is nearly full still has room for the sources.
            if self.blobs.check_room(filler.bytes_to_copy(tree)).is_ok() {
                filler.add(tree, *role)?;
            }
        }
        let (files_in_pool, mut snapshot) = (filler.files_in_pool, Arc::new(filler.snapshot));
        if manifest.is_empty() || (&snapshot.files, &snapshot.folders) != (&last.files, &last.folders) {
            manifest = serde_json::to_vec(&snapshot)?;
            // Earlier worktrees have links to the earlier one.
            fresh_file(&pool.join(MANIFEST))?.write_all(&manifest)?;
        } else {
            snapshot = last;
        }
        Ok(Latest { snapshot, manifest, template, began_at, files_in_pool })
    }
}

/// Puts files into a pool, and lists them in a snapshot.
struct Filler<'a> {
    root: &'a Path,
    from: Disk<'a>,
    pool: Disk<'a>,
    protection: Protection,
    earlier: HashMap<&'a str, &'a Arc<Entry>>,
    files_in_pool: u64,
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
                Some(entry) => Some(entry.clone()),
                None => self.take(path, role)?.map(|entry| Entry { is_protected, ..entry }.into()),
            };
            self.snapshot.files.extend(entry);
        }
        Ok(())
    }

    /// Copies a file to the pool, unless it has gone or cannot be read.
    fn take(&mut self, path: &Path, role: Role) -> io::Result<Option<Entry>> {
        let mut entry = None;
        for _ in 0..MAX_TRIES {
            self.files_in_pool += 1;
            let name = PathBuf::from(self.files_in_pool.to_string());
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
            if is_whole {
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

impl Snapshot {
    pub fn parse(manifest: &[u8], snapshots: &Path) -> io::Result<Self> {
        let snapshot: Self = serde_json::from_slice(manifest)?;
        Ok(Self { pool: snapshots.join(&snapshot.pool_name), ..snapshot })
    }

    /// A worktree of format version 1 has a second copy of its sources in place of a manifest.
    pub fn of_version_1(base: &Path) -> io::Result<Self> {
        fs::metadata(base)?;
        let mut disk = Disk::new(base);
        let tree = Tree::of(&disk, Path::new(""), |_, _| true);
        let entry = |(path, stamp): (PathBuf, Stamp)| {
            let hash = identify(&mut disk, &path).and_then(|kept| kept.version.hash).ok_or(ErrorKind::InvalidData)?;
            let (path, name) = (to_text(&path), to_text(&path));
            let (role, names_root, is_protected) = (Role::Source, false, false);
            Ok(Entry { path, name, stamp, hash, role, names_root, is_protected, original: None }.into())
        };
        let files = tree.files.into_iter().map(entry).collect::<io::Result<_>>()?;
        let folders = tree.folders.iter().map(|(path, mode)| (to_text(path), *mode)).collect();
        Ok(Self { files, folders, pool: base.into(), ..Self::default() })
    }

    /// Those of its files in the pool. They are looked up, because a session's folder may have moved to another disk.
    pub fn inodes(&self) -> Arc<HashSet<u64>> {
        let look_up = || {
            let mut pool = Disk::new(&self.pool);
            let stamps = self.files.iter().filter_map(|entry| pool.stamp(&to_path(&entry.name)).ok().flatten());
            Arc::new(stamps.map(|stamp| stamp.inode).collect())
        };
        self.inodes.get_or_init(look_up).clone()
    }

    /// Fills a new tree, with hard links if `may_link` and the file system has them.
    pub fn place(&self, tree: &Path, relocation: &Relocation, may_link: bool) -> io::Result<()> {
        let (mut pool, mut to) = (Disk::new(&self.pool), Disk::new(tree));
        for (path, _) in &self.folders {
            to.parent(&to_path(path), false).and_then(|(folder, name)| folder.create_dir(name))?;
        }
        for entry in &self.files {
            let (name, path) = (Path::new(&*entry.name), to_path(&entry.path));
            if entry.names_root && entry.stamp.link {
                make_link(&mut to, &path, &relocation.link(&pool.link_target(name)?))?;
            } else if entry.names_root {
                let kept = self.pool.join(name);
                let content = relocation.file(&fs::read(&kept)?);
                make_file(&mut to, &path, &kept.metadata()?, |file| file.write_all(&content))?;
            } else if !may_link || entry.is_protected || hard_link(&mut pool, name, &mut to, &path).is_err() {
                copy(&mut pool, name, entry.stamp.link, &mut to, &path)?;
            }
        }
        Ok(())
    }
}

fn hard_link(from: &mut Disk, source: &Path, to: &mut Disk, target: &Path) -> io::Result<()> {
    let (source, target) = (from.parent(source, false)?, to.parent(target, false)?);
    Ok(linkat(source.0, source.1, target.0, target.1, AtFlags::empty())?)
}

/// Copies a file or a link. Where the file system has reflinks, the two share their blocks.
pub(super) fn copy(from: &mut Disk, source: &Path, is_link: bool, to: &mut Disk, target: &Path) -> io::Result<()> {
    if is_link {
        return make_link(to, target, &from.link_target(source)?);
    }
    let mut file = from.open_unchecked(source)?;
    make_file(to, target, &file.metadata()?, |copy| io::copy(&mut file, copy).map(drop))
}

fn make_link(disk: &mut Disk, path: &Path, target: &Path) -> io::Result<()> {
    disk.parent(path, true).and_then(|(folder, name)| folder.symlink_contents(target, name))
}

/// Makes a file with the mode and the time of another, by which build tools judge what is up to date.
fn make_file(
    disk: &mut Disk,
    path: &Path,
    like: &Metadata,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let (folder, name) = disk.parent(path, true)?;
    let mut file = folder.open_with(name, OpenOptions::new().write(true).create_new(true))?.into_std();
    fill(&mut file)?;
    file.set_permissions(like.permissions())?;
    file.set_modified(like.modified()?)
}
