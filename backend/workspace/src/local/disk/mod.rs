//! Reaching files below a root without following any link.
//!
//! Paths here are already resolved and checked. A link met now was put there since, so it is refused.

mod staged;

pub(crate) use staged::{Staged, TEMPORARY_PREFIX, Temporary};

use crate::store::{absent_as_none, hash};
use braid_shared::{FileVersion, Hash};
use cap_std::fs::{Dir, Metadata, MetadataExt};
use rustix::fs::{Mode, OFlags, openat};
use rustix::io::Errno;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

const READ: OFlags = OFlags::RDONLY.union(OFlags::NOFOLLOW).union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

/// What the file system says of a file or link, which changes whenever its content does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) struct Stamp {
    pub size: u64,
    pub mode: u32,
    pub link: bool,
    /// Whether it has other names, through hard links.
    pub shared: bool,
    owner: (u32, u32),
    pub inode: u64,
    modified: i64,
    changed: i64,
}

impl Stamp {
    /// Absent for a folder, pipe, socket or device.
    pub fn of(meta: &Metadata) -> Option<Self> {
        let nanos = |seconds: i64, nanos: i64| seconds.saturating_mul(1_000_000_000).saturating_add(nanos);
        (meta.is_file() || meta.is_symlink()).then(|| Self {
            size: meta.len(),
            mode: if meta.is_symlink() { 0o777 } else { meta.mode() & 0o7777 },
            link: meta.is_symlink(),
            shared: meta.nlink() > 1,
            owner: (meta.uid(), meta.gid()),
            inode: meta.ino(),
            modified: nanos(meta.mtime(), meta.mtime_nsec()),
            changed: nanos(meta.ctime(), meta.ctime_nsec()),
        })
    }

    /// That of the file at an absolute path, through any links.
    pub fn at(path: &Path) -> Option<Self> {
        Self::of(&Metadata::from_just_metadata(path.metadata().ok()?))
    }

    /// The version that has this stamp and this content.
    pub fn version(&self, hash: Option<Hash>) -> FileVersion {
        FileVersion { hash, size: self.size, mode: self.mode, link: self.link }
    }

    /// Stands for the content where that is too large to hash at every read.
    pub fn fingerprint(&self) -> Hash {
        hash(format!("{} {} {}", self.inode, self.size, self.modified).as_bytes())
    }

    /// When its content last changed.
    #[cfg(target_os = "linux")]
    pub fn modified_at(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_nanos(self.modified.max(0).unsigned_abs())
    }

    /// When the file or its name last changed.
    pub fn changed_at(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_nanos(self.changed.unsigned_abs())
    }

    /// Whether the file system's clock has moved on since, so that a further write would show in the stamp.
    pub fn is_settled(&self) -> bool {
        let tick = Duration::from_millis(if self.changed % 1_000_000_000 == 0 { 2000 } else { 20 });
        self.changed_at() + tick < SystemTime::now()
    }

    /// Whether nothing suggests a write between the two. A rename keeps this true.
    pub fn resembles(&self, other: &Self) -> bool {
        (self.inode, self.size, self.mode, self.modified) == (other.inode, other.size, other.mode, other.modified)
    }
}

/// The permission bits of a folder. Anything else has none.
pub(crate) fn folder_mode(meta: &Metadata) -> Option<u32> {
    meta.is_dir().then(|| meta.mode() & 0o7777)
}

/// A file of settings, through any links. A pipe or a device reads as nothing, and only the start of a huge file.
pub(crate) fn read_small(path: &Path) -> Option<Vec<u8>> {
    const MAX_BYTES: u64 = 4 << 20;
    path.metadata().ok().filter(|meta| meta.is_file())?;
    let file = File::from(rustix::fs::open(path, READ.difference(OFlags::NOFOLLOW), Mode::empty()).ok()?);
    let mut bytes = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut bytes).ok().map(|_| bytes)
}

/// A root, and the folder below it that was last used, since neighbours are mostly visited together.
pub(crate) struct Disk<'a> {
    root: &'a Path,
    last: Option<(PathBuf, Dir)>,
}

fn subfolder(folder: &Dir, name: &OsStr) -> io::Result<Dir> {
    match openat(folder, name, READ | OFlags::DIRECTORY, Mode::empty()) {
        Err(Errno::LOOP) => Err(Errno::NOTDIR.into()),
        opened => Ok(Dir::from_std_file(opened?.into())),
    }
}

/// Opens a folder in one call where the kernel can refuse links itself. If that fails, the slow way says why.
#[cfg(target_os = "linux")]
fn folder_at_once(path: &Path) -> Option<Dir> {
    use rustix::fs::{CWD, ResolveFlags, openat2};
    let opened = openat2(CWD, path, READ | OFlags::DIRECTORY, Mode::empty(), ResolveFlags::NO_SYMLINKS);
    opened.ok().map(|folder| Dir::from_std_file(folder.into()))
}

#[cfg(not(target_os = "linux"))]
fn folder_at_once(_: &Path) -> Option<Dir> {
    None
}

impl<'a> Disk<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, last: None }
    }

    pub fn folder(&self, path: &Path, create: bool) -> io::Result<Dir> {
        if !path.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(ErrorKind::InvalidInput.into());
        } else if let Some(folder) = folder_at_once(&self.root.join(path)) {
            return Ok(folder);
        }
        let mut folder = Dir::open_ambient_dir(self.root, cap_std::ambient_authority())?;
        for name in path {
            folder = match subfolder(&folder, name) {
                Err(error) if create && error.kind() == ErrorKind::NotFound => {
                    folder.create_dir_all(name)?;
                    subfolder(&folder, name)?
                }
                opened => opened?,
            };
        }
        Ok(folder)
    }

    /// The folder that holds `path`, and its name there.
    pub fn parent<'p>(&mut self, path: &'p Path, create: bool) -> io::Result<(&Dir, &'p OsStr)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::IsADirectory)?;
        let last = match self.last.take() {
            Some(last) if last.0.as_os_str() == parent.as_os_str() => last,
            _ => (parent.into(), self.folder(parent, create)?),
        };
        Ok((&self.last.insert(last).1, name))
    }

    pub fn metadata(&mut self, path: &Path) -> io::Result<Option<Metadata>> {
        absent_as_none(self.parent(path, false).and_then(|(folder, name)| folder.symlink_metadata(name)))
    }

    pub fn stamp(&mut self, path: &Path) -> io::Result<Option<Stamp>> {
        Ok(self.metadata(path)?.as_ref().and_then(Stamp::of))
    }

    pub fn folder_mode(&mut self, path: &Path) -> Option<u32> {
        folder_mode(&self.metadata(path).ok()??)
    }

    /// The first thing on the way to `path` that is there and is not a folder.
    pub fn obstacle<'p>(&mut self, path: &'p Path) -> Option<&'p Path> {
        path.ancestors().skip(1).find(|above| self.metadata(above).is_ok_and(|m| m.is_some_and(|m| !m.is_dir())))
    }

    /// Opens what is already known to be a regular file. Should it be a pipe by now, reading it does not wait.
    pub fn open_unchecked(&mut self, path: &Path) -> io::Result<File> {
        let (folder, name) = self.parent(path, false)?;
        Ok(openat(folder, name, READ, Mode::empty())?.into())
    }

    /// Opens a regular file, and refuses anything else.
    pub fn open(&mut self, path: &Path) -> io::Result<(File, Stamp)> {
        let file = self.open_unchecked(path)?;
        let meta = Metadata::from_file(&file)?;
        let refusal = if meta.is_dir() { ErrorKind::IsADirectory } else { ErrorKind::Unsupported };
        Ok((file, Stamp::of(&meta).ok_or(refusal)?))
    }

    /// A link's target.
    pub fn link_target(&mut self, path: &Path) -> io::Result<PathBuf> {
        self.parent(path, false).and_then(|(folder, name)| folder.read_link_contents(name))
    }

    /// Everything at or below `path` that is not a folder, and each folder there that cannot be listed.
    pub fn leaves(&mut self, path: &Path) -> Vec<PathBuf> {
        let (mut leaves, mut unvisited) = (Vec::new(), vec![path.to_owned()]);
        while let Some(path) = unvisited.pop() {
            match self.names(&path) {
                Ok(names) => unvisited.extend(names.iter().map(|name| path.join(name))),
                Err(_) => leaves.extend(self.metadata(&path).ok().flatten().map(|_| path)),
            }
        }
        leaves
    }

    pub fn names(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        self.folder(folder, false)?.entries()?.map(|entry| Ok(entry?.file_name())).collect()
    }

    /// Deletes the folders at and below `path` that hold nothing but folders.
    pub fn remove_empty_folders(&mut self, path: &Path) {
        let (mut folders, mut listed) = (vec![path.to_owned()], 0);
        while let Some(folder) = folders.get(listed).cloned() {
            folders.extend(self.names(&folder).unwrap_or_default().iter().map(|name| folder.join(name)));
            listed += 1;
        }
        folders.iter().rev().for_each(|folder| _ = self.remove_folder(folder));
    }

    /// Deletes a folder that is empty.
    pub fn remove_folder(&mut self, path: &Path) -> io::Result<()> {
        self.parent(path, false).and_then(|(folder, name)| folder.remove_dir(name))
    }

    /// Deletes a file or link.
    pub fn remove(&mut self, path: &Path) -> io::Result<()> {
        self.parent(path, false).and_then(|(folder, name)| folder.remove_file(name))
    }

    pub fn set_folder_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        Ok(rustix::fs::fchmod(self.folder(path, false)?, Mode::from_raw_mode(mode as _))?)
    }
}
