//! Running one program under a supervisor, until it exits, times out or is stopped.

use crate::Ending;
use crate::local::watch::Filter;
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

const SUPERVISE: &str = include_str!("supervise.sh");

/// How long output may trail the shell's exit, as it does from `> >(tee log)`.
const GRACE: Duration = Duration::from_millis(100);

/// How long to wait for processes that cannot be killed, such as those of another user.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Launch<'a> {
    pub arguments: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    pub folder: &'a Path,
    pub timeout: Duration,
    /// What makes its writes wait for a watcher.
    pub filter: Option<Filter>,
}

/// Runs in the child, between fork and exec.
fn detach() -> io::Result<()> {
    // A new session has no terminal to ask for a password on.
    rustix::process::setsid()?;
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    Ok(())
}

async fn pump(mut pipe: impl AsyncRead + Unpin, mut output: impl FnMut(&[u8])) {
    let mut buffer = Vec::with_capacity(64 << 10);
    while let Ok(1..) = pipe.read_buf(&mut buffer).await {
        output(&buffer);
        buffer.clear();
        tokio::task::yield_now().await;
    }
}

/// How the program ended, and the names of the processes that it left running. None of them is alive on return.
pub(super) async fn run(
    launch: Launch<'_>,
    cancel: &CancellationToken,
    output: impl FnMut(&[u8]),
) -> io::Result<(Ending, Vec<String>)> {
    let mut command = tokio::process::Command::new("/bin/sh");
    command.args(["-c", SUPERVISE, "braid"]).args(launch.arguments).current_dir(launch.folder);
    command.env_clear().envs(launch.environment).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let filter = launch.filter;
    #[allow(unsafe_code)]
    // SAFETY: both functions only make system calls. They neither allocate nor take a lock.
    unsafe {
        command.pre_exec(move || detach().and_then(|()| filter.as_ref().map_or(Ok(()), Filter::install)))
    };
    let mut child = command.spawn()?;
    let (Some(lifeline), Some(pipe), Some(reports)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    let mut reports = BufReader::new(reports).lines();
    let (mut pump, mut closed) = (std::pin::pin!(pump(pipe, output)), false);
    let mut deadline = std::pin::pin!(tokio::time::sleep(launch.timeout));
    let ending = loop {
        tokio::select! {
            biased;
            () = cancel.cancelled() => break Ending::Cancelled,
            // Without a status, the command killed its supervisor along with itself.
            status = reports.next_line() => break Ending::Exited(status?.and_then(|s| s.parse().ok()).unwrap_or(137)),
            () = &mut deadline => break Ending::TimedOut,
            () = &mut pump, if !closed => closed = true,
        }
    };
    let exited = matches!(ending, Ending::Exited(_));
    if exited && !closed {
        closed = cancel.run_until_cancelled(timeout(GRACE, &mut pump)).await.is_some_and(|pumped| pumped.is_ok());
    }
    drop(lifeline);

    let mut left = Vec::new();
    let cleaned_up = async {
        while let Ok(Some(name)) = reports.next_line().await {
            left.extend((exited && name != "bwrap").then_some(name));
        }
        child.wait().await
    };
    timeout(PATIENCE, cleaned_up).await.ok();
    if !closed {
        timeout(GRACE, pump).await.ok();
        if exited && left.is_empty() && !cfg!(target_os = "linux") {
            left.push("unnamed".into());
        }
    }
    Ok((ending, left))
}
