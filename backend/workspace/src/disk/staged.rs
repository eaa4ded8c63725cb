//! Replacing a file atomically: its next content is written and synced first, and then takes the name.

use super::{Disk, Stamp};
use cap_std::fs::{Dir, Metadata, MetadataExt};
use rustix::fs::{Mode, OFlags, openat};
use rustix::io::Errno;
use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::Path;

pub(crate) const TEMPORARY_PREFIX: &str = ".braid-tmp-";

impl Disk<'_> {
    /// Writes a file's next content to disk, not yet under its name. It takes the owner of the file that it replaces.
    pub fn stage(&mut self, path: &Path, bytes: &[u8], mode: Option<u32>) -> io::Result<Staged> {
        let mut staged = self.staged(path)?;
        let initial = Mode::from_raw_mode(if mode.is_some() { 0o600 } else { 0o666 });
        let flags = OFlags::WRONLY | OFlags::CLOEXEC;
        let mut file = match nameless::create(&staged.folder, flags, initial) {
            Some(file) => file,
            None => {
                let name = staged.temporary.insert(temporary_name());
                openat(&staged.folder, &*name, flags | OFlags::CREATE | OFlags::EXCL, initial)?.into()
            }
        };
        file.write_all(bytes)?;
        if let Some(mode) = mode {
            if let Some(Stamp { owner: (user, group), .. }) = self.stamp(path)? {
                // Only root may give a file away, but anyone may keep its group.
                fchown(&file, Some(user), Some(group)).or_else(|_| fchown(&file, None, Some(group))).ok();
            }
            file.set_permissions(Permissions::from_mode(mode))?;
        }
        file.sync_data()?;
        staged.file = Some(file);
        Ok(staged)
    }

    pub fn stage_link(&mut self, path: &Path, target: &[u8]) -> io::Result<Staged> {
        let mut staged = self.staged(path)?;
        staged.folder.symlink_contents(OsStr::from_bytes(target), staged.temporary.insert(temporary_name()))?;
        Ok(staged)
    }

    fn staged(&mut self, path: &Path) -> io::Result<Staged> {
        let (folder, name) = self.parent(path, true)?;
        Ok(Staged { folder: folder.try_clone()?, name: name.into(), temporary: None, file: None })
    }
}

fn temporary_name() -> String {
    format!("{TEMPORARY_PREFIX}{:016x}", fastrand::u64(..))
}

/// Content that is ready to take a file's place. Dropping it leaves nothing behind.
pub(crate) struct Staged {
    folder: Dir,
    name: OsString,
    temporary: Option<String>,
    file: Option<File>,
}

impl Staged {
    /// Whether its folder still holds `path`, rather than having been moved or deleted.
    pub fn is_for(&self, disk: &mut Disk, path: &Path) -> bool {
        let inode = |folder: &Dir| folder.dir_metadata().map(|meta| meta.ino()).ok();
        disk.parent(path, false).is_ok_and(|(folder, _)| inode(folder) == inode(&self.folder))
    }

    pub fn commit(mut self) -> io::Result<Stamp> {
        if let (None, Some(file)) = (&self.temporary, &self.file) {
            match nameless::link(file, &self.folder, &self.name) {
                Err(Errno::EXIST) => {
                    nameless::link(file, &self.folder, self.temporary.insert(temporary_name()).as_ref())?;
                }
                linked => linked?,
            }
        }
        if let Some(temporary) = &self.temporary {
            self.folder.rename(temporary, &self.folder, &self.name)?;
            self.temporary = None;
        }
        let meta = self.file.as_ref().map_or_else(|| self.folder.symlink_metadata(&self.name), Metadata::from_file)?;
        Ok(Stamp::of(&meta).ok_or(ErrorKind::Unsupported)?)
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if let Some(temporary) = &self.temporary {
            self.folder.remove_file(temporary).ok();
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
