//! The namespaces that outlast a command, and how a child gets into them.
//!
//! Braid has several threads, and so cannot enter a user namespace itself. Whatever needs one is done by a
//! child, where nothing may allocate or take a lock. A namespace lasts for as long as Braid holds its descriptor.
#![allow(unsafe_code)]

use super::mounting::Steps;
use crate::local::descriptors;
use rustix::fs::{Mode, OFlags};
use rustix::mount::{MountFlags, mount};
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{UnshareFlags, move_into_link_name_space, unshare_unsafe};
use std::ffi::{CStr, CString};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

/// For all sandboxed commands together. It holds a fork bomb until the limit of its own command is noticed.
const MAX_TASKS: u64 = 32_768;

#[derive(Clone)]
pub(super) struct Namespace(Arc<OwnedFd>);

/// An overlay to mount: where, and with which options.
pub(super) struct Overlay {
    pub target: CString,
    pub options: CString,
}

impl Namespace {
    /// A user namespace, in which Braid's children may mount. Bubblewrap makes it, since some systems let nothing else.
    pub fn user(bwrap: &Path) -> io::Result<Self> {
        let mut holder = Command::new(bwrap);
        holder.args(["--unshare-user", "--ro-bind", "/", "/", "/bin/sh", "-c", "echo $$; read _"]).env_clear();
        let mut holder = holder.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut pid = String::new();
        BufReader::new(holder.stdout.take().expect("it is piped")).read_line(&mut pid)?;
        let opened = File::open(format!("/proc/{}/ns/user", pid.trim()));
        drop(holder.stdin.take());
        let mut complaint = String::new();
        holder.stderr.take().expect("it is piped").read_to_string(&mut complaint)?;
        holder.wait()?;
        let opened = opened.map_err(|error| if pid.is_empty() { io::Error::other(complaint.trim()) } else { error })?;
        Ok(Self(Arc::new(opened.into())))
    }

    /// A network inside this user namespace, with only a loopback.
    pub fn new_network(&self) -> io::Result<Self> {
        let made = self.in_child(|| {
            unshare(UnshareFlags::NEWNET)?;
            raise_loopback()?;
            open(c"/proc/self/ns/net")
        });
        Ok(Self(made?.into()))
    }

    /// A copy of the machine's mounts inside this user namespace, with these added.
    pub fn new_mounts(&self, overlays: Vec<Overlay>) -> io::Result<Self> {
        let made = self.in_child(move || {
            unshare(UnshareFlags::NEWNS)?;
            for Overlay { target, options } in &overlays {
                mount(c"overlay", &**target, c"overlay", MountFlags::empty(), &**options)?;
            }
            open(c"/proc/self/ns/mnt")
        });
        Ok(Self(made?.into()))
    }

    /// A TCP socket of a network in this user namespace. It belongs to that network whoever binds or connects it.
    pub fn socket(&self, network: &Self, family: AddressFamily) -> io::Result<OwnedFd> {
        let network = network.clone();
        self.in_child(move || {
            network.enter()?;
            Ok(socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)?)
        })
    }

    fn enter(&self) -> io::Result<()> {
        Ok(move_into_link_name_space(self.0.as_fd(), None)?)
    }

    /// What `work` opens, in a child that has entered this user namespace.
    fn in_child(&self, work: impl Fn() -> io::Result<OwnedFd> + Send + Sync + 'static) -> io::Result<OwnedFd> {
        let ((ours, theirs), user) = (UnixStream::pair()?, self.clone());
        let mut child = Command::new("/");
        // SAFETY: this, like each `work` above, only makes system calls. It exits before there is anything to execute.
        unsafe {
            child.pre_exec(move || {
                user.enter()?;
                descriptors::send(&theirs, work()?.as_fd())?;
                libc::_exit(0)
            })
        };
        child.spawn()?.wait()?;
        drop(child);
        descriptors::receive(&ours).ok_or_else(|| io::ErrorKind::BrokenPipe.into())
    }
}

/// What a command's first process does before it runs.
pub(in crate::local) struct Entrance {
    pub(super) user: Namespace,
    /// Where the project's overlays are, if it has any.
    pub(super) mounts: Option<Namespace>,
    /// Absent to share the machine's.
    pub(super) network: Option<Namespace>,
    pub(super) steps: Steps,
}

impl Entrance {
    /// Runs in the child, before its program, and so neither allocates nor takes a lock.
    pub fn enter(&self) -> io::Result<()> {
        self.user.enter()?;
        self.mounts.iter().chain(&self.network).try_for_each(Namespace::enter)?;
        unshare(UnshareFlags::NEWNS)?;
        let tasks = getrlimit(Resource::Nproc).current.map_or(MAX_TASKS, |limit| limit.min(MAX_TASKS));
        setrlimit(Resource::Nproc, Rlimit { current: Some(tasks), maximum: Some(tasks) })?;
        self.steps.perform()
    }
}

fn unshare(namespace: UnshareFlags) -> io::Result<()> {
    // SAFETY: only unsharing the table of descriptors can mislead other threads, and the child has none.
    Ok(unsafe { unshare_unsafe(namespace) }?)
}

fn open(path: &CStr) -> io::Result<OwnedFd> {
    Ok(rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?)
}

fn raise_loopback() -> io::Result<()> {
    let socket = socket_with(AddressFamily::INET, SocketType::DGRAM, SocketFlags::CLOEXEC, None)?;
    // SAFETY: the struct holds only integers, and the request reads no more than it.
    let result = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
