//! A folder's files at one moment, from which worktrees are made and with which they are compared.

use super::contents::Role;
use super::relocation::Relocation;
use crate::local::disk::{Disk, Stamp};
use crate::local::keeper::identify;
use crate::local::scope::Tree;
use crate::names::{to_path, to_text};
use braid_shared::{Hash, Text};
use cap_std::fs::OpenOptions;
use rustix::fs::{AtFlags, linkat};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub pool_name: String,
    pub files: Vec<Arc<Entry>>,
    /// Each with its mode, and after the one that holds it.
    pub folders: Vec<(Text, u32)>,
    /// The ignored files and folders that were too large.
    pub not_copied: Vec<Text>,
    /// The folder that has the content of its files.
    #[serde(skip)]
    pub pool: PathBuf,
    #[serde(skip)]
    pub inodes: OnceLock<Arc<HashSet<u64>>>,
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
    pub is_protected: bool,
    /// The stamp of the file that it was copied from, if any later change shows in that.
    #[serde(skip)]
    pub original: Option<Stamp>,
}

impl Snapshot {
    pub fn empty(pool_name: String, snapshots: &Path) -> Self {
        Self { pool: snapshots.join(&pool_name), pool_name, ..Self::default() }
    }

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

    pub fn lists_the_same_as(&self, other: &Self) -> bool {
        (&self.files, &self.folders, &self.not_copied) == (&other.files, &other.folders, &other.not_copied)
    }

    /// Those of its files in the pool. A manifest's are looked up, since its session may be on another disk by now.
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

pub(super) fn make_link(disk: &mut Disk, path: &Path, target: &Path) -> io::Result<()> {
    disk.parent(path, true).and_then(|(folder, name)| folder.symlink_contents(target, name))
}

/// Makes a file with the mode and the time of another, by which build tools judge what is up to date.
pub(super) fn make_file(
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
