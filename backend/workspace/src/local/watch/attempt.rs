//! What a paused system call is about to do.

use super::filter::{WRITING, name_of};
use super::view::View;
use libc::{
    AT_FDCWD, AT_REMOVEDIR, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW, O_CREAT, O_EXCL, O_NOFOLLOW, O_TRUNC, O_WRONLY,
};
use std::io;
use std::path::{Path, PathBuf};

/// Paths are absolute and resolved, as the program sees them.
pub(super) enum Attempt {
    /// Opens a file with these flags. `truncate` and `mknod` are opens that leave no descriptor to write to.
    Open {
        path: PathBuf,
        flags: i32,
        mode: u32,
    },
    Remove {
        path: PathBuf,
        is_folder: bool,
    },
    MakeFolder {
        path: PathBuf,
        mode: u32,
    },
    SetMode {
        path: PathBuf,
        mode: u32,
    },
    Rename {
        from: PathBuf,
        to: PathBuf,
        flags: u32,
    },
    HardLink {
        from: PathBuf,
        to: PathBuf,
    },
    SymbolicLink {
        path: PathBuf,
        target: PathBuf,
    },
}

impl Attempt {
    /// Whether the kernel will fail it, or do nothing.
    pub fn changes_nothing(&self) -> bool {
        let found = self.target().symlink_metadata();
        let has_no_folder = !self.target().parent().is_some_and(Path::is_dir);
        match (self, found) {
            (Self::Open { flags, .. }, Ok(found)) => found.is_dir() || flags & (O_CREAT | O_EXCL) == O_CREAT | O_EXCL,
            (Self::Open { flags, .. }, Err(_)) => flags & O_CREAT == 0 || has_no_folder,
            (Self::MakeFolder { .. } | Self::SymbolicLink { .. } | Self::HardLink { .. }, found) => {
                found.is_ok() || has_no_folder
            }
            (Self::Remove { path, is_folder: true }, _) => path.read_dir().map_or(true, |mut it| it.next().is_some()),
            (Self::Remove { .. } | Self::SetMode { .. }, found) => found.is_err(),
            (Self::Rename { .. }, _) => has_no_folder,
        }
    }

    /// Absent if the call changes nothing. It fails if the arguments make no sense, or we may not read them.
    pub fn of(call: &libc::seccomp_data, view: &View) -> io::Result<Option<Self>> {
        let argument = |index: usize| call.args[index];
        let number = |index: usize| call.args[index] as i32;
        let at = |base: i32, index: usize, follow| view.resolve(base, &view.path_at(argument(index))?, follow);
        // A path as the older calls take it, and a descriptor and a path as the newer ones do.
        let plain = |index, follow| at(AT_FDCWD, index, follow);
        let pair = |index, follow| at(number(index), index + 1, follow);
        let mode = |index| argument(index) as u32 & 0o7777;

        let Some(name) = name_of(call) else { return Ok(None) };
        Ok(Some(match name {
            "open" => Self::Open { path: plain(0, follows(number(1)))?, flags: number(1), mode: mode(2) },
            "openat" => Self::Open { path: pair(0, follows(number(2)))?, flags: number(2), mode: mode(3) },
            "openat2" => return open_how(view, number(0), argument(1), argument(2)),
            "creat" => Self::Open { path: plain(0, true)?, flags: O_WRONLY | O_CREAT | O_TRUNC, mode: mode(1) },
            "truncate" | "truncate64" => Self::Open { path: plain(0, true)?, flags: O_TRUNC, mode: 0 },
            "mknod" => Self::Open { path: plain(0, false)?, flags: O_CREAT | O_EXCL, mode: 0 },
            "mknodat" => Self::Open { path: pair(0, false)?, flags: O_CREAT | O_EXCL, mode: 0 },
            "unlink" | "rmdir" => Self::Remove { path: plain(0, false)?, is_folder: name == "rmdir" },
            "unlinkat" => Self::Remove { path: pair(0, false)?, is_folder: number(2) & AT_REMOVEDIR != 0 },
            "mkdir" => Self::MakeFolder { path: plain(0, false)?, mode: mode(1) },
            "mkdirat" => Self::MakeFolder { path: pair(0, false)?, mode: mode(2) },
            "chmod" => Self::SetMode { path: plain(0, true)?, mode: mode(1) },
            "fchmod" => Self::SetMode { path: view.descriptor(number(0))?, mode: mode(1) },
            "fchmodat" => Self::SetMode { path: pair(0, true)?, mode: mode(2) },
            "fchmodat2" => Self::SetMode { path: pair(0, number(3) & AT_SYMLINK_NOFOLLOW == 0)?, mode: mode(2) },
            "rename" => Self::Rename { from: plain(0, false)?, to: plain(1, false)?, flags: 0 },
            "renameat" => Self::Rename { from: pair(0, false)?, to: pair(2, false)?, flags: 0 },
            "renameat2" => Self::Rename { from: pair(0, false)?, to: pair(2, false)?, flags: argument(4) as u32 },
            "link" => Self::HardLink { from: plain(0, false)?, to: plain(1, false)? },
            "linkat" => Self::HardLink { from: pair(0, number(4) & AT_SYMLINK_FOLLOW != 0)?, to: pair(2, false)? },
            "symlink" => Self::SymbolicLink { path: plain(1, false)?, target: view.path_at(argument(0))? },
            "symlinkat" => Self::SymbolicLink { path: pair(1, false)?, target: view.path_at(argument(0))? },
            _ => return Ok(None),
        }))
    }

    /// The path that it changes, or where it puts something.
    pub fn target(&self) -> &Path {
        match self {
            Self::Open { path, .. }
            | Self::Remove { path, .. }
            | Self::MakeFolder { path, .. }
            | Self::SetMode { path, .. }
            | Self::SymbolicLink { path, .. } => path,
            Self::Rename { to, .. } | Self::HardLink { to, .. } => to,
        }
    }
}

/// The path, as the program wrote it, of which a call asks whether it can be run.
pub(super) fn program_looked_for(call: &libc::seccomp_data, view: &View) -> Option<PathBuf> {
    match name_of(call)? {
        "access" => view.path_at(call.args[0]).ok(),
        "faccessat" => view.path_at(call.args[1]).ok(),
        _ => None,
    }
}

/// Whether an open follows a link at the end of its path.
fn follows(flags: i32) -> bool {
    flags & O_NOFOLLOW == 0 && flags & (O_CREAT | O_EXCL) != O_CREAT | O_EXCL
}

/// `openat2` has its flags in memory, where the filter cannot see them: in `struct open_how { flags, mode, resolve }`.
fn open_how(view: &View, base: i32, path: u64, how: u64) -> io::Result<Option<Attempt>> {
    let mut fields = [[0; 8]; 3];
    view.read(how, fields.as_flattened_mut())?;
    let [flags, mode, resolve] = fields.map(u64::from_ne_bytes);
    let flags = flags as i32;
    if flags & WRITING == 0 {
        return Ok(None);
    }
    let path = view.path_at(path)?;
    let from_base: Option<&Path> = path.strip_prefix("/").ok().filter(|_| resolve & libc::RESOLVE_IN_ROOT != 0);
    Ok(Some(Attempt::Open {
        path: view.resolve(base, from_base.unwrap_or(&path), follows(flags))?,
        flags,
        mode: mode as u32,
    }))
}
