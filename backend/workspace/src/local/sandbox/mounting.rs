//! Building a command's file system, which bubblewrap is then given whole.
//!
//! Another command can swap a folder for a link while this goes on. Bubblewrap would follow such a link, and before
//! 0.12 even out of the sandbox (GHSA-pxhw-h44j-8pfx). Here every path is opened with links refused, and every mount
//! goes from one descriptor to another.

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::fs::{mkdirat, mknodat, openat2, statat, symlinkat, unlinkat};
use rustix::io::Errno;
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags};
use rustix::mount::{fsconfig_create, fsconfig_set_string, fsmount, fsopen, move_mount, open_tree};
use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Where the new root is put together. Every system has this folder, and neither bubblewrap nor a mount needs it.
pub(super) const STAGE: &str = "/sys";

const HARMLESS: u64 = libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV;

const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];

/// The links in `/dev`, each with where it leads.
const DEVICE_LINKS: [(&CStr, &CStr); 5] = [
    (c"stdin", c"/proc/self/fd/0"),
    (c"stdout", c"/proc/self/fd/1"),
    (c"stderr", c"/proc/self/fd/2"),
    (c"fd", c"/proc/self/fd"),
    (c"ptmx", c"pts/ptmx"),
];

enum Step {
    /// Makes something to mount on, in a folder that is Braid's own.
    Make {
        folder: CString,
        name: CString,
        kind: FileType,
    },
    Bind {
        source: CString,
        target: CString,
        attributes: u64,
    },
    /// An empty folder, and its mode in octal.
    Empty(CString, &'static CStr),
    /// Makes an empty folder read-only, once the mounts inside it are there.
    Seal(CString),
    /// Pseudo-terminals of the command's own.
    Terminals(CString),
    /// Makes [`DEVICE_LINKS`] in a folder.
    DeviceLinks(CString),
}

/// The system calls that build a file system, in order. Targets are paths as the command will see them.
#[derive(Default)]
pub(super) struct Steps(Vec<Step>);

pub(super) fn c_string(text: impl AsRef<std::ffi::OsStr>) -> CString {
    CString::new(text.as_ref().as_bytes()).expect("a path has no NUL")
}

fn staged(target: &Path) -> CString {
    c_string(Path::new(STAGE).join(target.strip_prefix("/").unwrap_or(target)))
}

impl Steps {
    pub fn make(&mut self, target: &Path, is_folder: bool) {
        if let Some((folder, name)) = target.parent().zip(target.file_name()) {
            let kind = if is_folder { FileType::Directory } else { FileType::RegularFile };
            self.0.push(Step::Make { folder: staged(folder), name: c_string(name), kind });
        }
    }

    pub fn bind(&mut self, source: &Path, target: &Path, writable: bool) {
        let attributes = HARMLESS | if writable { 0 } else { libc::MOUNT_ATTR_RDONLY };
        self.0.push(Step::Bind { source: c_string(source), target: staged(target), attributes });
    }

    /// A `/dev` with the few harmless devices, which are the only ones that any mount allows. Bubblewrap's `--dev`
    /// makes the same, but reads the whole table of mounts again for each, which takes milliseconds.
    pub fn devices(&mut self) {
        let dev = Path::new("/dev");
        self.empty(dev, c"755");
        for device in DEVICES.map(|name| dev.join(name)) {
            self.make(&device, false);
            // A device on a read-only mount can be written to, but its mode cannot be changed.
            let attributes = libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_RDONLY;
            self.0.push(Step::Bind { source: c_string(&device), target: staged(&device), attributes });
        }
        self.make(&dev.join("shm"), true);
        self.make(&dev.join("pts"), true);
        self.0.extend([Step::Terminals(staged(&dev.join("pts"))), Step::DeviceLinks(staged(dev))]);
    }

    pub fn empty(&mut self, target: &Path, mode: &'static CStr) {
        self.0.push(Step::Empty(staged(target), mode));
    }

    pub fn seal(&mut self, target: &Path) {
        self.0.push(Step::Seal(staged(target)));
    }

    /// It neither allocates nor takes a lock, and so can run in a child before its program.
    pub fn perform(&self) -> io::Result<()> {
        for step in &self.0 {
            match step.perform() {
                // What has been deleted since needs neither showing nor guarding.
                Ok(()) | Err(Errno::NOENT) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

impl Step {
    fn perform(&self) -> Result<(), Errno> {
        match self {
            Self::Make { folder, name, kind } => make(&open(folder)?, name, *kind),
            Self::Bind { source, target, attributes } => {
                let whole = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::AT_RECURSIVE;
                let flags = whole | OpenTreeFlags::AT_EMPTY_PATH | OpenTreeFlags::OPEN_TREE_CLOEXEC;
                let tree = open_tree(open(source)?, c"", flags)?;
                set_attributes(&tree, *attributes, libc::AT_RECURSIVE)?;
                attach(&tree, target)
            }
            Self::Empty(target, mode) => mount_new(c"tmpfs", &[(c"mode", mode)], HARMLESS, target),
            Self::Terminals(target) => {
                let attributes = libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NOEXEC;
                mount_new(c"devpts", &[(c"ptmxmode", c"666"), (c"mode", c"620")], attributes, target)
            }
            Self::DeviceLinks(folder) => {
                let folder = open(folder)?;
                DEVICE_LINKS.into_iter().try_for_each(|(name, target)| symlinkat(target, &folder, name))
            }
            Self::Seal(target) => set_attributes(&open(target)?, libc::MOUNT_ATTR_RDONLY, 0),
        }
    }
}

fn open(path: &CStr) -> Result<OwnedFd, Errno> {
    openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

/// A command may have left something else under that name in its caches, which must not stop every later one.
fn make(folder: &OwnedFd, name: &CStr, kind: FileType) -> Result<(), Errno> {
    match statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).map(|stat| FileType::from_raw_mode(stat.st_mode)) {
        Ok(found) if found == kind => return Ok(()),
        Ok(FileType::Directory) => unlinkat(folder, name, AtFlags::REMOVEDIR)?,
        Ok(_) => unlinkat(folder, name, AtFlags::empty())?,
        Err(_) => {}
    }
    let made = match kind {
        FileType::Directory => mkdirat(folder, name, Mode::RWXU),
        _ => mknodat(folder, name, kind, Mode::RUSR | Mode::WUSR, 0),
    };
    // Another command may be starting too.
    if made == Err(Errno::EXIST) { Ok(()) } else { made }
}

fn mount_new(kind: &CStr, options: &[(&CStr, &CStr)], attributes: u64, target: &CStr) -> Result<(), Errno> {
    let filesystem = fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    options.iter().try_for_each(|(name, value)| fsconfig_set_string(&filesystem, *name, *value))?;
    fsconfig_create(&filesystem)?;
    let attributes = MountAttrFlags::from_bits_retain(attributes as u32);
    attach(&fsmount(&filesystem, FsMountFlags::FSMOUNT_CLOEXEC, attributes)?, target)
}

fn attach(tree: &OwnedFd, target: &CStr) -> Result<(), Errno> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    move_mount(tree, c"", open(target)?, c"", flags)
}

/// `mount_setattr(2)`, since Linux 5.12.
#[allow(unsafe_code)]
fn set_attributes(tree: &OwnedFd, attr_set: u64, flags: libc::c_int) -> Result<(), Errno> {
    let change = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (tree, flags) = (tree.as_raw_fd(), flags | libc::AT_EMPTY_PATH);
    // SAFETY: the kernel only reads the empty path and `change`, whose size it is given.
    let result =
        unsafe { libc::syscall(libc::SYS_mount_setattr, tree, c"".as_ptr(), flags, &change, size_of_val(&change)) };
    if result < 0 { Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)) } else { Ok(()) }
}
