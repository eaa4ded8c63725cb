//! Starting a child process that has system calls of its own to make before its program runs.
//!
//! `std` forks for that. A fork copies Braid's page tables and makes its next write to each page fault, which costs
//! as much as all else that Braid does for a command, and grows with its memory. So on Linux the child borrows Braid's
//! memory instead, as that of `posix_spawn` does.
#![allow(unsafe_code)]

use rustix::process::{Pid, WaitOptions, waitpid};
use std::collections::BTreeMap;
use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStringExt;
use std::{io, ptr, thread};

/// A process that has yet to be waited for. If this is dropped, a thread does that.
pub(super) struct Child {
    pid: Pid,
    is_waited_for: bool,
}

impl Child {
    /// Blocks until the program runs. `arguments` start with its path. Of two variables of one name, the later counts.
    ///
    /// # Safety
    ///
    /// `prepare` runs in the child, on Braid's memory. It may only make system calls, and none that changes its user.
    /// It must not allocate, free, take a lock or panic, nor unblock a signal that still has one of Braid's handlers.
    pub unsafe fn spawn(
        arguments: Vec<OsString>,
        environment: Vec<(OsString, OsString)>,
        prepare: impl Fn() -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let arguments = c_strings(arguments.into_iter().map(OsString::into_vec))?;
        let variables = BTreeMap::from_iter(environment).into_iter();
        let variables = c_strings(variables.map(|(name, value)| [name.into_vec(), value.into_vec()].join(&b'=')))?;
        let (argv, envp) = (Pointers::to(arguments), Pointers::to(variables));
        let run = move || {
            prepare()?;
            // SAFETY: both lists end in a null pointer, and own their strings.
            unsafe { libc::execve(*argv.as_ptr(), argv.as_ptr(), envp.as_ptr()) };
            Err(io::Error::last_os_error())
        };
        // SAFETY: the caller vouches for `prepare`, and the rest is one system call.
        Ok(Self { pid: unsafe { start(run) }?, is_waited_for: false })
    }

    pub fn id(&self) -> u32 {
        self.pid.as_raw_pid() as u32
    }

    /// Holds a blocking thread, so it is for a process that is about to end.
    pub async fn wait(mut self) {
        self.is_waited_for = true;
        let pid = self.pid;
        tokio::task::spawn_blocking(move || reap(pid)).await.ok();
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.is_waited_for {
            let pid = self.pid;
            thread::Builder::new().name("reaper".into()).spawn(move || reap(pid)).ok();
        }
    }
}

fn reap(pid: Pid) {
    rustix::io::retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty())).ok();
}

fn c_strings(all: impl Iterator<Item = Vec<u8>>) -> io::Result<Vec<CString>> {
    Ok(all.map(CString::new).collect::<Result<_, _>>()?)
}

/// A list of strings as `execve` takes it.
struct Pointers {
    pointers: Vec<*const libc::c_char>,
    _strings: Vec<CString>,
}

// SAFETY: the pointers lead only to the strings beside them, which nothing changes.
unsafe impl Send for Pointers {}
// SAFETY: the same.
unsafe impl Sync for Pointers {}

impl Pointers {
    fn to(strings: Vec<CString>) -> Self {
        let pointers = strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect();
        Self { pointers, _strings: strings }
    }

    fn as_ptr(&self) -> *const *const libc::c_char {
        self.pointers.as_ptr()
    }
}

/// Calls `run` in a child. It returns only if it could not replace that with a program.
#[cfg(target_os = "linux")]
unsafe fn start(run: impl Fn() -> io::Result<()>) -> io::Result<Pid> {
    use std::mem::MaybeUninit;

    const STACK_BYTES: usize = 256 << 10;

    struct Shared<'a> {
        run: &'a dyn Fn() -> io::Result<()>,
        outcome: io::Result<()>,
    }

    extern "C" fn in_child(shared: *mut libc::c_void) -> libc::c_int {
        // SAFETY: the thread that owns this stands still until the child has run its program or exited.
        let shared = unsafe { &mut *shared.cast::<Shared>() };
        shared.outcome = (shared.run)();
        127
    }

    let mut shared = Shared { run: &run, outcome: Ok(()) };
    // Its elements have the alignment that a stack needs.
    let mut stack = Box::<[u128]>::new_uninit_slice(STACK_BYTES / size_of::<u128>());
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled in before it is read. With `CLONE_VFORK`, the stack and `shared` outlast the child's
    // use of them.
    let pid = unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        let pid = libc::clone(in_child, stack.as_mut_ptr_range().end.cast(), flags, (&raw mut shared).cast());
        let pid = if pid < 0 { Err(io::Error::last_os_error()) } else { Ok(Pid::from_raw_unchecked(pid)) };
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
        pid?
    };
    shared.outcome.inspect_err(|_| reap(pid))?;
    Ok(pid)
}

#[cfg(not(target_os = "linux"))]
unsafe fn start(run: impl Fn() -> io::Result<()> + Send + Sync + 'static) -> io::Result<Pid> {
    use std::os::unix::process::CommandExt;

    // `run` returns only to fail, so the program named here is never run.
    let mut command = std::process::Command::new("/");
    // SAFETY: the caller vouches for `run`.
    unsafe { command.pre_exec(run) };
    Ok(Pid::from_child(&command.spawn()?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use rustix::io::Errno;
    use rustix::process::test_kill_process;

    fn spawn(arguments: &[&str], prepare: fn() -> io::Result<()>) -> io::Result<Child> {
        // SAFETY: no `prepare` below does anything but return.
        unsafe { Child::spawn(arguments.iter().map(Into::into).collect(), Vec::new(), prepare) }
    }

    #[test]
    fn what_keeps_a_program_from_running_is_reported() {
        let kind = |result: io::Result<Child>| result.err().map(|error| error.kind());
        assert_eq!(kind(spawn(&["/no/such/program"], || Ok(()))), Some(io::ErrorKind::NotFound));
        assert_eq!(kind(spawn(&["/bin/sh"], || Err(Errno::ACCESS.into()))), Some(io::ErrorKind::PermissionDenied));
        assert_eq!(kind(spawn(&["/bin/sh", "a\0b"], || Ok(()))), Some(io::ErrorKind::InvalidInput));
    }

    #[tokio::test]
    async fn no_zombie_stays_of_a_child_that_is_waited_for_or_dropped() {
        let [waited_for, dropped] = [(); 2].map(|()| spawn(&["/bin/sh", "-c", ":"], || Ok(())).unwrap());
        let pids = [waited_for.pid, dropped.pid];
        drop(dropped);
        waited_for.wait().await;
        assert_eq!(test_kill_process(pids[0]), Err(Errno::SRCH));
        let is_gone = (0..3000).any(|_| {
            thread::sleep(std::time::Duration::from_millis(10));
            test_kill_process(pids[1]).is_err()
        });
        assert!(is_gone);
    }
}
