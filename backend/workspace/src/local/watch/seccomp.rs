//! The system calls of seccomp user notification, as `seccomp_unotify(2)` describes them.
#![allow(unsafe_code)]

use libc::{seccomp_notif, seccomp_notif_resp, sock_filter, sock_fprog};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;

/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`, since Linux 6.6: the two sides take turns on one CPU.
const SYNC_WAKE_UP: u64 = 1;

fn checked(result: libc::c_long) -> io::Result<libc::c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Puts the calling thread and its descendants under a filter, and gives its listener. It does not allocate.
pub(super) fn install(program: &[sock_filter]) -> io::Result<OwnedFd> {
    let program = sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    // Without `SPEC_ALLOW`, older kernels slow a filtered process down against attacks on itself.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the kernel only reads `program` and the instructions behind it, which outlive the call.
    let set = |flags: libc::c_ulong| {
        checked(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) })
    };
    rustix::thread::set_no_new_privs(true)?;
    // Since Linux 5.19, a signal can be kept from interrupting a call that is being looked at.
    let listener = set(flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| set(flags))?;
    // SAFETY: the call returned a new descriptor, which nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
}

/// What becomes of a paused call that is not failed.
pub(super) enum Answer {
    /// The kernel carries it out.
    GoOn,
    /// It has been carried out for the caller.
    Done,
    /// The caller gets this file, as if it had opened it with these flags.
    Opened { file: OwnedFd, flags: i32 },
}

/// Where the calls of filtered processes wait.
pub(super) struct Listener(OwnedFd);

impl Listener {
    pub fn new(descriptor: OwnedFd) -> Self {
        // SAFETY: this request takes a number, and touches no memory. Older kernels refuse it, which costs only speed.
        unsafe { libc::ioctl(descriptor.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
        Self(descriptor)
    }

    /// The next call. It fails if that was interrupted meanwhile.
    pub fn receive(&self) -> io::Result<seccomp_notif> {
        // SAFETY: the struct holds only integers, and the kernel wants it zeroed.
        let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the request's number includes the size of the struct that the kernel fills.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) }.into())?;
        Ok(call)
    }

    /// Whether a call still waits for its answer.
    pub fn is_waiting(&self, call: &seccomp_notif) -> bool {
        // SAFETY: the kernel only reads the id.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id) == 0 }
    }

    /// Gives the caller a descriptor of a file, and says which.
    fn give(&self, call: &seccomp_notif, file: &OwnedFd, flags: i32) -> io::Result<i64> {
        let (srcfd, newfd_flags) = (file.as_raw_fd() as u32, (flags & libc::O_CLOEXEC) as u32);
        let gift = libc::seccomp_notif_addfd { id: call.id, flags: 0, srcfd, newfd: 0, newfd_flags };
        // SAFETY: the request's number includes the size of the struct that the kernel reads.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &gift) }.into())
    }

    /// Ends a call's pause.
    pub fn answer(&self, call: &seccomp_notif, answer: io::Result<Answer>) -> io::Result<()> {
        let go_on = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        let outcome = answer.and_then(|answer| match answer {
            Answer::GoOn => Ok((0, go_on)),
            Answer::Done => Ok((0, 0)),
            Answer::Opened { file, flags } => Ok((self.give(call, &file, flags)?, 0)),
        });
        let error = outcome.as_ref().err().map_or(0, |error| -error.raw_os_error().unwrap_or(libc::EIO));
        let (val, flags) = outcome.unwrap_or_default();
        let mut answer = seccomp_notif_resp { id: call.id, val, error, flags };
        // SAFETY: the request's number includes the size of the struct that the kernel reads.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer) }.into())
            .map(drop)
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Fills `buffer` from another process's memory, and says how much of it there was.
pub(super) fn read_memory(thread: u32, address: u64, buffer: &mut [u8]) -> io::Result<usize> {
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec { iov_base: address as *mut libc::c_void, iov_len: buffer.len() };
    // SAFETY: the kernel writes at most `buffer.len()` bytes to `buffer`, and checks the remote address itself.
    let length = unsafe { libc::process_vm_readv(thread as libc::pid_t, &local, 1, &remote, 1, 0) };
    match checked(length as libc::c_long) {
        // The default profile of containerd before 1.7 lacks that call. The file takes the same rights, and more time.
        Err(error) if error.raw_os_error() == Some(libc::EPERM) => {
            File::open(format!("/proc/{thread}/mem"))?.read_at(buffer, address)
        }
        length => length.map(|length| length as usize),
    }
}
