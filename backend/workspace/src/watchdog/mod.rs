//! Starts a program under a watchdog, which ends all of its processes when Braid lets go of it or dies.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::path::Path;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};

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
    /// How long it has between SIGTERM and SIGKILL. If that is zero, it gets no SIGTERM.
    pub grace: Duration,
}

impl Watchdog {
    /// Starts a program without a terminal and with default signals. `set_up` gives it its folder and its streams.
    ///
    /// A program that cannot be run exits with 126 or 127, as it does in a shell.
    pub async fn start(program: Program, set_up: impl FnOnce(&mut Command) + Send + 'static) -> io::Result<Self> {
        // Starting a process waits for the disks that hold its folder and its shell.
        tokio::task::spawn_blocking(move || Self::spawn(program, set_up)).await?
    }

    fn spawn(program: Program, set_up: impl FnOnce(&mut Command)) -> io::Result<Self> {
        let mut command = shell_for(&program.environment);
        command.args(["-c", SCRIPT, "braid", &program.grace.as_secs_f64().to_string()]).args(program.arguments);
        command.env_clear().envs(program.environment);
        set_up(&mut command);

        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let socket = BufReader::new(UnixStream::from_std(ours)?).lines();
        #[allow(unsafe_code)]
        // SAFETY: `prepare_child` only makes system calls. It neither allocates nor takes a lock.
        unsafe {
            command.pre_exec(move || prepare_child(theirs.as_raw_fd()))
        };
        Ok(Self { shell: command.spawn()?, socket })
    }

    /// The shell that the program runs under, which holds any pipes that `set_up` asked for.
    pub fn child(&mut self) -> &mut Child {
        &mut self.shell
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
        self.shell.wait().await.ok();
    }
}

/// `/bin/sh` starts fastest, but where it is dash, it drops variables with names such as `api-key`.
fn shell_for(environment: &[(OsString, OsString)]) -> Command {
    let is_plain = |name: &OsStr| match name.as_encoded_bytes() {
        [b'0'..=b'9', ..] => false,
        bytes => bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_'),
    };
    if environment.iter().all(|(name, _)| is_plain(name)) || !Path::new("/bin/bash").exists() {
        return Command::new("/bin/sh");
    }
    let mut bash = Command::new("/bin/bash");
    // With `-p`, it takes no start-up file, function or option from the environment.
    bash.arg("-p");
    bash
}

/// Runs in the child, between fork and exec.
#[allow(unsafe_code)]
fn prepare_child(socket: RawFd) -> io::Result<()> {
    // A new session has no terminal to ask for a password on.
    rustix::process::setsid()?;
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    restore_default_signals();
    // SAFETY: neither call touches memory, and this process has no further use for what `dup2` closes.
    let failed = unsafe { libc::dup2(socket, SOCKET_FD) < 0 || libc::fcntl(SOCKET_FD, libc::F_SETFD, 0) < 0 };
    if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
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
