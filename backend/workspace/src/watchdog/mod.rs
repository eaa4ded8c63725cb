//! Starts a program under a watchdog, which ends all of its processes when Braid lets go of it or dies.

mod child;

use child::Child;
use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;

const SCRIPT: &str = include_str!("watchdog.sh");
/// Where the script expects its end of the socket.
const SOCKET_FD: RawFd = 3;
/// The highest signal number on any supported system.
const LAST_SIGNAL: libc::c_int = 64;
/// The exit status of a process that SIGKILL ended.
const KILLED: i32 = 128 + libc::SIGKILL;

/// Watches over one program. Dropping it ends the program and everything that the program started.
pub struct Watchdog {
    shell: Child,
    socket: Lines<BufReader<UnixStream>>,
}

/// A program to run under a [`Watchdog`].
pub struct Program {
    /// Its name and arguments.
    pub arguments: Vec<OsString>,
    /// All of its environment.
    pub environment: Vec<(OsString, OsString)>,
    /// Where it starts.
    pub folder: PathBuf,
    /// Its input, output and errors.
    pub streams: [OwnedFd; 3],
    /// How long it has between SIGTERM and SIGKILL. If that is zero, it gets no SIGTERM.
    pub grace: Duration,
}

impl Watchdog {
    /// Starts a program without a terminal and with default signals.
    ///
    /// A program that cannot be run exits with 126 or 127, as it does in a shell.
    #[allow(unsafe_code)]
    pub async fn start(program: Program) -> io::Result<Self> {
        // SAFETY: this does nothing.
        unsafe { Self::start_confined(program, || Ok(())) }.await
    }

    /// The same, with `confine` called in the child first.
    ///
    /// # Safety
    ///
    /// `confine` is bound as the `prepare` of [`Child::spawn`] is, and must leave signals blocked.
    #[allow(unsafe_code)]
    pub(crate) async unsafe fn start_confined(
        program: Program,
        confine: impl Fn() -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let Program { arguments, environment, folder, streams, grace } = program;
        let own = ["-c", SCRIPT, "braid", &grace.as_secs_f64().to_string()].map(OsString::from);
        let arguments = shell_for(&environment).iter().map(Into::into).chain(own).chain(arguments).collect();
        let folder = CString::new(folder.into_os_string().into_vec())?;

        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let socket = BufReader::new(UnixStream::from_std(ours)?).lines();
        let prepare = move || {
            rustix::process::chdir(&*folder)?;
            confine()?;
            prepare_child(&streams, theirs.as_raw_fd())
        };
        // SAFETY: `prepare` only makes system calls, and `prepare_child` gives signals their defaults.
        let spawn = move || unsafe { Child::spawn(arguments, environment, prepare) };
        // Starting a process waits for the disks that hold its folder and its shell.
        Ok(Self { shell: tokio::task::spawn_blocking(spawn).await??, socket })
    }

    /// The process id of the shell that the program runs under.
    pub(crate) fn id(&self) -> u32 {
        self.shell.id()
    }

    /// Waits for the program's exit status, which is given once. Dropping the future loses nothing.
    pub async fn exit_status(&mut self) -> io::Result<i32> {
        let line = self.socket.next_line().await?;
        // Without a status, the program killed the watchdog along with itself.
        Ok(line.and_then(|status| status.parse().ok()).unwrap_or(KILLED))
    }

    /// Ends every process that is left and waits for that. `ended` is given what the watchdog has yet to report: the
    /// name of each such process, and the exit status unless that has been read.
    pub(crate) async fn end(mut self, mut ended: impl FnMut(String)) {
        self.socket.get_mut().shutdown().await.ok();
        while let Ok(Some(name)) = self.socket.next_line().await {
            ended(name);
        }
        self.shell.wait().await;
    }
}

/// `/bin/sh` starts fastest, but where it is dash, it drops variables with names such as `api-key`.
fn shell_for(environment: &[(OsString, OsString)]) -> &'static [&'static str] {
    let is_plain = |name: &OsStr| match name.as_encoded_bytes() {
        [b'0'..=b'9', ..] => false,
        bytes => bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_'),
    };
    if environment.iter().all(|(name, _)| is_plain(name)) || !Path::new("/bin/bash").exists() {
        return &["/bin/sh"];
    }
    // With `-p`, it takes no start-up file, function or option from the environment.
    &["/bin/bash", "-p"]
}

/// Runs in the child, before its program.
#[allow(unsafe_code)]
fn prepare_child(streams: &[OwnedFd; 3], socket: RawFd) -> io::Result<()> {
    // A new session has no terminal to ask for a password on.
    rustix::process::setsid()?;
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    restore_default_signals();
    for (source, target) in streams.iter().map(AsRawFd::as_raw_fd).zip(0..).chain([(socket, SOCKET_FD)]) {
        // SAFETY: neither call touches memory, and this process has no further use for what `dup2` closes.
        if unsafe { libc::dup2(source, target) < 0 || libc::fcntl(target, libc::F_SETFD, 0) < 0 } {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

/// Ignored and blocked signals are inherited, and Braid has some if it was started with `&` in a script or by `nohup`.
#[allow(unsafe_code)]
fn restore_default_signals() {
    // SAFETY: these calls are async-signal-safe, and `sigemptyset` fills in the set. A signal that does not exist or
    // cannot be changed only makes its call fail.
    unsafe {
        for signal in 1..=LAST_SIGNAL {
            libc::signal(signal, libc::SIG_DFL);
        }
        let mut none = std::mem::MaybeUninit::uninit();
        libc::sigemptyset(none.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
    }
}
