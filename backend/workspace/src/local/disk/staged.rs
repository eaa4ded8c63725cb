//! Replacing a file atomically: its next content is written first, and then takes the name.

use super::{Disk, Stamp};
use crate::store::hash;
use cap_std::fs::{Dir, Metadata, MetadataExt};
use rustix::fs::{Mode, OFlags, openat};
use rustix::io::Errno;
use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::Path;

pub(crate) const TEMPORARY_PREFIX: &str = ".braid-tmp-";

/// The name that a file's next content has for a moment, beside it.
pub(crate) struct Temporary(String);

impl Temporary {
    /// It depends only on the session and the file, so that the next process can find what a crash left.
    pub fn new(store: &Path, path: &Path) -> Self {
        Self(format!("{TEMPORARY_PREFIX}{}", hash(store.join(path).as_os_str().as_bytes())))
    }

    /// Deletes what is left under this name beside `path`.
    pub fn clear(&self, disk: &mut Disk, path: &Path) {
        disk.remove(&path.with_file_name(&self.0)).ok();
    }
}

impl Disk<'_> {
    /// Has `fill` write a file's next content, not yet under its name. With a `mode`, it takes that and the owner of
    /// the file that it replaces.
    pub fn stage(
        &mut self,
        path: &Path,
        temporary: Temporary,
        mode: Option<u32>,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<Staged> {
        let mut staged = self.staged(path, temporary)?;
        let initial = Mode::from_raw_mode(if mode.is_some() { 0o600 } else { 0o666 });
        let flags = OFlags::WRONLY | OFlags::CLOEXEC;
        let mut file = match nameless::create(&staged.folder, flags, initial) {
            Some(file) => file,
            None => {
                let name = staged.take_temporary_name();
                openat(&staged.folder, name, flags | OFlags::CREATE | OFlags::EXCL, initial)?.into()
            }
        };
        fill(&mut file)?;
        if let Some(mode) = mode {
            if let Some(Stamp { owner: (user, group), .. }) = self.stamp(path)? {
                // Only root may give a file away, but anyone may keep its group.
                fchown(&file, Some(user), Some(group)).or_else(|_| fchown(&file, None, Some(group))).ok();
            }
            file.set_permissions(Permissions::from_mode(mode))?;
        }
        staged.file = Some(file);
        Ok(staged)
    }

    pub fn stage_link(&mut self, path: &Path, temporary: Temporary, target: &[u8]) -> io::Result<Staged> {
        let mut staged = self.staged(path, temporary)?;
        let name = staged.take_temporary_name();
        staged.folder.symlink_contents(OsStr::from_bytes(target), name)?;
        Ok(staged)
    }

    fn staged(&mut self, path: &Path, temporary: Temporary) -> io::Result<Staged> {
        let (folder, name) = self.parent(path, true)?;
        Ok(Staged { folder: folder.try_clone()?, name: name.into(), temporary, is_named: false, file: None })
    }
}

/// Content that is ready to take a file's place. Dropping it leaves nothing behind.
pub(crate) struct Staged {
    folder: Dir,
    name: OsString,
    temporary: Temporary,
    /// Whether it has its temporary name.
    is_named: bool,
    file: Option<File>,
}

impl Staged {
    fn take_temporary_name(&mut self) -> String {
        self.folder.remove_file(&self.temporary.0).ok();
        self.is_named = true;
        self.temporary.0.clone()
    }

    /// Whether its folder still holds `path`, rather than having been moved or deleted.
    pub fn is_for(&self, disk: &mut Disk, path: &Path) -> bool {
        let inode = |folder: &Dir| folder.dir_metadata().map(|meta| meta.ino()).ok();
        disk.parent(path, false).is_ok_and(|(folder, _)| inode(folder) == inode(&self.folder))
    }

    /// The stamp that it will have.
    pub fn stamp(&self) -> io::Result<Stamp> {
        let named = || self.folder.symlink_metadata(&self.temporary.0);
        Ok(Stamp::of(&self.file.as_ref().map_or_else(named, Metadata::from_file)?).ok_or(ErrorKind::Unsupported)?)
    }

    pub fn commit(mut self) -> io::Result<()> {
        if let Some(file) = self.file.take().filter(|_| !self.is_named) {
            match nameless::link(&file, &self.folder, &self.name) {
                Err(Errno::EXIST) => {
                    let name = self.take_temporary_name();
                    nameless::link(&file, &self.folder, name.as_ref())?;
                }
                linked => return Ok(linked?),
            }
        }
        self.folder.rename(&self.temporary.0, &self.folder, &self.name)?;
        self.is_named = false;
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if self.is_named {
            self.folder.remove_file(&self.temporary.0).ok();
        }
    }
}

/// Files that have no name while they are written, so that no command sees them and a crash leaves none behind.
#[cfg(target_os = "linux")]
mod nameless {
    use super::{Dir, File, Mode, OFlags, OsStr, openat};
    use rustix::fs::{AtFlags, CWD, linkat};
    use std::os::fd::AsRawFd;

    pub fn create(folder: &Dir, flags: OFlags, mode: Mode) -> Option<File> {
        openat(folder, ".", flags | OFlags::TMPFILE, mode).ok().map(File::from)
    }

    pub fn link(file: &File, folder: &Dir, name: &OsStr) -> rustix::io::Result<()> {
        linkat(CWD, format!("/proc/self/fd/{}", file.as_raw_fd()), folder, name, AtFlags::SYMLINK_FOLLOW)
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use super::{Dir, Errno, File, Mode, OFlags, OsStr};

    pub fn create(_: &Dir, _: OFlags, _: Mode) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Dir, _: &OsStr) -> rustix::io::Result<()> {
        Err(Errno::NOTSUP)
    }
}
