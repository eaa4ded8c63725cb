//! The memory and the file system as a paused thread sees them. In a sandbox, only the workspace is where we see it.

use super::seccomp::read_memory;
use crate::local::paths::{relative, resolve_with};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStringExt;
use std::path::Component::{CurDir, ParentDir};
use std::path::{Path, PathBuf};

/// A read that crosses into a page that is not mapped may fail whole, so none crosses a multiple of this.
const PAGE_BYTES: u64 = 4096;

pub(super) struct View<'a> {
    pub thread: u32,
    pub workspace: &'a Path,
}

impl View<'_> {
    /// The thread's `/`, as we can reach it.
    pub fn root(&self) -> PathBuf {
        self.in_proc("root")
    }

    /// The name of the thread's program.
    pub fn program(&self) -> String {
        fs::read_to_string(self.in_proc("comm")).unwrap_or_default().trim_end().into()
    }

    /// Whether the thread sees a regular file at a resolved path.
    pub fn is_file(&self, path: &Path) -> bool {
        let place =
            if path.starts_with(self.workspace) { path.into() } else { self.root().join(relative(path, "/".as_ref())) };
        place.symlink_metadata().is_ok_and(|found| found.is_file())
    }

    pub fn read(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        let is_whole = read_memory(self.thread, address, buffer)? == buffer.len();
        if is_whole { Ok(()) } else { Err(ErrorKind::InvalidInput.into()) }
    }

    /// The path at an address, as the program wrote it.
    pub fn path_at(&self, mut address: u64) -> io::Result<PathBuf> {
        let (mut path, mut piece) = (Vec::new(), [0; 512]);
        while path.len() < libc::PATH_MAX as usize {
            let length = piece.len().min((PAGE_BYTES - address % PAGE_BYTES) as usize);
            self.read(address, &mut piece[..length])?;
            let end = memchr::memchr(0, &piece[..length]);
            path.extend_from_slice(&piece[..end.unwrap_or(length)]);
            if end.is_some() {
                return Ok(OsString::from_vec(path).into());
            }
            address += length as u64;
        }
        Err(ErrorKind::InvalidInput.into())
    }

    /// Where a descriptor leads. `AT_FDCWD` stands for the working folder.
    pub fn descriptor(&self, descriptor: i32) -> io::Result<PathBuf> {
        let name = if descriptor == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{descriptor}") };
        // A pipe or a socket has a name that is no path.
        Some(fs::read_link(self.in_proc(&name))?).filter(|path| path.is_absolute()).ok_or(ErrorKind::NotFound.into())
    }

    /// Where a path leads from a descriptor. A link at its very end is followed only with `follow`.
    pub fn resolve(&self, descriptor: i32, path: &Path, follow: bool) -> io::Result<PathBuf> {
        let base = if path.is_absolute() { PathBuf::from("/") } else { self.descriptor(descriptor)? };
        let walk = |base: &Path, path| resolve_with(base, path, &mut Vec::new(), &|path| self.link_at(path));
        let Some((parent, name)) = path.parent().zip(path.file_name()) else { return walk(&base, path) };
        let folder = self.plain_folder(&base, parent).map_or_else(|| walk(&base, parent), Ok)?;
        if follow { walk(&folder, name.as_ref()) } else { Ok(folder.join(name)) }
    }

    /// The usual case, which one system call confirms: a deep path in the workspace, with no link or `..` in it.
    fn plain_folder(&self, base: &Path, path: &Path) -> Option<PathBuf> {
        let mut folder = base.to_owned();
        for part in path.components() {
            match part {
                ParentDir => return None,
                CurDir => {}
                part => folder.push(part),
            }
        }
        let is_worth_trying = path.components().nth(2).is_some() && folder.starts_with(self.workspace);
        let open = || openat2(CWD, &folder, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS);
        (is_worth_trying && open().is_ok()).then_some(folder)
    }

    fn link_at(&self, path: &Path) -> Option<PathBuf> {
        if self.workspace.starts_with(path) {
            return None;
        } else if path.starts_with(self.workspace) {
            return fs::read_link(path).ok();
        }
        // These two would otherwise lead to us, who are reading them.
        let own = ["/proc/self", "/proc/thread-self"].iter().find_map(|own| path.strip_prefix(own).ok());
        let place =
            own.map_or_else(|| self.root().join(path.strip_prefix("/").unwrap_or(path)), |own| self.in_proc(own));
        fs::read_link(place).ok()
    }

    fn in_proc(&self, name: impl AsRef<Path>) -> PathBuf {
        PathBuf::from(format!("/proc/{}", self.thread)).join(name)
    }
}
