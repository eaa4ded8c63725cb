//! Reaching files below a root without following any link.
//!
//! Paths here are already resolved and checked. A link met now was put there since, so it is refused.

mod staged;

pub(crate) use staged::TEMPORARY_PREFIX;

use braid_shared::FileVersion;
use cap_std::fs::{Dir, Metadata, MetadataExt};
use rustix::fs::{Mode, OFlags, openat};
use rustix::io::Errno;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The largest file that is edited, or whose content history keeps.
pub(crate) const MAX_FILE_BYTES: u64 = 32 << 20;
const READ: OFlags = OFlags::RDONLY.union(OFlags::NOFOLLOW).union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

/// What the file system says of a file or link, which changes whenever its content does.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Stamp {
    pub size: u64,
    pub mode: u32,
    pub link: bool,
    /// Whether it has other names, through hard links.
    pub shared: bool,
    owner: (u32, u32),
    inode: u64,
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

    /// A stamp that equals no file's, for a version that is known only from a record.
    pub fn recorded(version: &FileVersion) -> Self {
        Self { size: version.size, mode: version.mode, link: version.link, ..Self::default() }
    }

    /// Whether the file system's clock has moved on since, so that a further write would show in the stamp.
    fn is_settled(&self) -> bool {
        let tick = Duration::from_millis(if self.changed % 1_000_000_000 == 0 { 2000 } else { 20 });
        UNIX_EPOCH + Duration::from_nanos(self.changed.unsigned_abs()) + tick < SystemTime::now()
    }

    /// Whether nothing suggests a write between the two, for files whose content is not there to compare.
    pub fn resembles(&self, other: &Self) -> bool {
        (self.inode, self.size, self.mode, self.modified) == (other.inode, other.size, other.mode, other.modified)
    }
}

/// A file or link as it was just now.
pub(crate) struct Snapshot {
    pub stamp: Stamp,
    /// Whether the same stamp later means the same content.
    pub settled: bool,
    /// The content, or a link's target. Absent if too large or unreadable.
    pub bytes: Option<Vec<u8>>,
}

/// A root, and the folder below it that was last used, since neighbours are mostly visited together.
pub(crate) struct Disk<'a> {
    root: &'a Path,
    last: Option<(PathBuf, Dir)>,
}

pub(crate) fn subfolder(folder: &Dir, name: &OsStr) -> io::Result<Dir> {
    match openat(folder, name, READ | OFlags::DIRECTORY, Mode::empty()) {
        Err(Errno::LOOP) => Err(Errno::NOTDIR.into()),
        opened => Ok(Dir::from_std_file(opened?.into())),
    }
}

fn absent_as_none<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}

impl<'a> Disk<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, last: None }
    }

    pub fn folder(&self, path: &Path, create: bool) -> io::Result<Dir> {
        let mut folder = Dir::open_ambient_dir(self.root, cap_std::ambient_authority())?;
        for part in path.components() {
            let Component::Normal(name) = part else { return Err(ErrorKind::InvalidInput.into()) };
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

    /// The file or link at `path`, if there is one.
    pub fn snapshot(&mut self, path: &Path) -> io::Result<Option<Snapshot>> {
        Ok(self.stamp(path)?.and_then(|stamp| self.load(path, stamp)))
    }

    /// Reads what was seen at `path` with this stamp, or whatever has taken its place since.
    pub fn load(&mut self, path: &Path, mut stamp: Stamp) -> Option<Snapshot> {
        for _ in 0..4 {
            match self.try_load(path, stamp.link) {
                Ok(snapshot) => return Some(snapshot),
                Err(_) => stamp = self.stamp(path).unwrap_or(Some(stamp))?,
            }
        }
        Some(Snapshot { stamp, settled: true, bytes: None })
    }

    fn try_load(&mut self, path: &Path, link: bool) -> io::Result<Snapshot> {
        if link {
            let stamp = self.stamp(path)?.filter(|stamp| stamp.link).ok_or(ErrorKind::NotFound)?;
            let target = self.parent(path, false).and_then(|(folder, name)| folder.read_link_contents(name))?;
            return Ok(Snapshot {
                stamp,
                settled: stamp.is_settled(),
                bytes: Some(target.into_os_string().into_vec()),
            });
        }
        let (file, mut stamp) = self.open(path)?;
        let (settled, mut bytes) = (stamp.is_settled(), None);
        if stamp.size <= MAX_FILE_BYTES {
            let bytes = bytes.insert(Vec::with_capacity(stamp.size as usize));
            // A running command may be cutting it short.
            stamp.size = file.take(stamp.size).read_to_end(bytes)? as u64;
        }
        Ok(Snapshot { stamp, settled, bytes })
    }

    /// Everything at or below `path` that is not a folder, and each folder there that cannot be listed.
    pub fn leaves(&mut self, path: &Path) -> Vec<PathBuf> {
        match self.names(path) {
            Ok(names) => names.iter().flat_map(|name| self.leaves(&path.join(name))).collect(),
            Err(_) => self.metadata(path).ok().flatten().map(|_| path.into()).into_iter().collect(),
        }
    }

    pub fn names(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        self.folder(folder, false)?.entries()?.map(|entry| Ok(entry?.file_name())).collect()
    }

    /// Deletes the folders at and below `path` that hold nothing but folders.
    pub fn remove_empty_folders(&mut self, path: &Path) {
        let Ok(names) = self.names(path) else { return };
        names.iter().for_each(|name| self.remove_empty_folders(&path.join(name)));
        self.parent(path, false).and_then(|(folder, name)| folder.remove_dir(name)).ok();
        self.last = None;
    }

    /// Deletes a file or link, and the folders that this leaves empty unless they were made before `since`.
    pub fn remove(&mut self, path: &Path, since: Option<SystemTime>) -> io::Result<()> {
        self.parent(path, false).and_then(|(folder, name)| folder.remove_file(name))?;
        for above in path.ancestors().skip(1) {
            let made = self.root.join(above).symlink_metadata().and_then(|meta| meta.created()).ok();
            let older = made.zip(since).is_some_and(|(made, since)| made < since);
            if older || self.parent(above, false).and_then(|(folder, name)| folder.remove_dir(name)).is_err() {
                break;
            }
        }
        self.last = None;
        Ok(())
    }
}

/// Makes everything that was written to the file system of `path` durable.
pub(crate) fn sync_filesystem(path: &Path) -> io::Result<()> {
    let _folder = File::open(path)?;
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(_folder)?;
    #[cfg(not(target_os = "linux"))]
    rustix::fs::sync();
    Ok(())
}

/// Deletes one of Braid's own folders, if it is there, even where a command made parts of it read-only.
pub(crate) fn remove_all(path: &Path) -> io::Result<()> {
    fn unlock(path: &Path) -> io::Result<()> {
        fs::set_permissions(path, Permissions::from_mode(0o700))?;
        let mut folders = fs::read_dir(path)?.flatten().filter(|entry| entry.file_type().is_ok_and(|k| k.is_dir()));
        folders.try_for_each(|folder| unlock(&folder.path()))
    }
    match absent_as_none(fs::remove_dir_all(path)) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            unlock(path).and_then(|()| fs::remove_dir_all(path))
        }
        result => result.map(drop),
    }
}
