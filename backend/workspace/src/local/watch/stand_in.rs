//! Doing what a paused call asks for, where a read-only mount would stop the command itself.
//!
//! Only the paths that were looked at are used, with links refused, so the command cannot change them in between.

use super::attempt::Attempt;
use super::seccomp::Answer;
use crate::local::disk::{Disk, Stamp};
use crate::local::paths::relative;
use cap_std::fs::Dir;
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RenameFlags};
use rustix::io::Errno;
use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;

/// No file of git's that is judged by its content is larger.
const MAX_CONTENT_BYTES: u64 = 4 << 20;

pub(super) fn perform(attempt: &Attempt) -> io::Result<Answer> {
    let permissions = |mode: u32| Mode::from_raw_mode(mode & 0o777);
    match attempt {
        Attempt::Open { path, flags, mode } => {
            let file = open(path, OFlags::from_bits_retain(*flags as u32), permissions(*mode))?;
            return Ok(Answer::Opened { file: file.into(), flags: *flags });
        }
        Attempt::Remove { path, is_folder } => {
            let (folder, name) = parent(path)?;
            fs::unlinkat(folder, name, if *is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() })?;
        }
        Attempt::MakeFolder { path, mode } => {
            let (folder, name) = parent(path)?;
            fs::mkdirat(folder, name, permissions(*mode))?;
        }
        Attempt::SetMode { path, mode } => {
            let (folder, name) = parent(path)?;
            let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            fs::fchmod(fs::openat(folder, name, flags, Mode::empty())?, permissions(*mode))?;
        }
        Attempt::Rename { from, to, flags } => {
            let (from, to) = (parent(from)?, parent(to)?);
            fs::renameat_with(from.0, from.1, to.0, to.1, RenameFlags::from_bits_retain(*flags))?;
        }
        Attempt::HardLink { .. } => return Err(Errno::XDEV.into()),
        Attempt::SymbolicLink { path, target } => {
            let (folder, name) = parent(path)?;
            fs::symlinkat(target, folder, name)?;
        }
    }
    Ok(Answer::Done)
}

/// The content of a regular file.
pub(super) fn read(path: &Path) -> io::Result<Vec<u8>> {
    content(&open_to_read(path)?)
}

pub(super) fn open_to_read(path: &Path) -> io::Result<File> {
    open(path, OFlags::RDONLY, Mode::empty())
}

pub(super) fn content(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if file.metadata()?.len() > MAX_CONTENT_BYTES {
        return Err(Errno::FBIG.into());
    }
    file.by_ref().take(MAX_CONTENT_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Writes a file in place. Replacing it would take it out from under the read-only mount of every running command.
pub(super) fn overwrite(path: &Path, content: &[u8]) -> io::Result<()> {
    let file = open(path, OFlags::WRONLY | OFlags::CREATE, Mode::from_raw_mode(0o666))?;
    file.write_all_at(content, 0)?;
    file.set_len(content.len() as u64)
}

/// Makes a file as it was. Git trusts its index only for files that are older, so the time is put back too.
pub(super) fn restore(path: &Path, content: &[u8], was: &Stamp) -> io::Result<()> {
    overwrite(path, content)?;
    let file = open_to_read(path)?;
    file.set_permissions(Permissions::from_mode(was.mode))?;
    file.set_modified(was.modified_at())
}

/// A descriptor of anything but a regular file could lead further than the file itself.
fn open(path: &Path, flags: OFlags, mode: Mode) -> io::Result<File> {
    let (folder, name) = parent(path)?;
    let wanted = OFlags::ACCMODE | OFlags::CREATE | OFlags::EXCL | OFlags::TRUNC | OFlags::APPEND;
    let file = fs::openat(folder, name, flags & wanted | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC, mode)?;
    let is_regular = FileType::from_raw_mode(fs::fstat(&file)?.st_mode) == FileType::RegularFile;
    if is_regular { Ok(file.into()) } else { Err(Errno::ROFS.into()) }
}

fn parent(path: &Path) -> io::Result<(Dir, &OsStr)> {
    let (root, name) = (Path::new("/"), path.file_name().ok_or(Errno::INVAL)?);
    Ok((Disk::new(root).folder(relative(path.parent().unwrap_or(root), root), false)?, name))
}
