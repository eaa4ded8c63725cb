//! Running one command's program and collecting its output, until it exits, times out or is stopped.

use super::monitor::Monitor;
use super::output::Capture;
use crate::local::sandbox::Entrance;
use crate::local::watch::Filter;
use crate::timeout::sleep_awake;
use crate::{Program, Termination, Watchdog, timeout_awake};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio_util::sync::CancellationToken;

/// How long output may trail the shell's exit, as it does from `> >(tee log)`.
const TRAILING_OUTPUT: Duration = Duration::from_millis(100);

/// How long to wait for processes that cannot be killed, such as those of another user.
const KILL_TIMEOUT: Duration = Duration::from_secs(2);

/// More than a pipe can hold.
const MAX_UNREAD_BYTES: u64 = 2 << 20;

pub(super) struct Launch {
    pub arguments: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    pub folder: PathBuf,
    pub timeout: Duration,
    /// What puts it in the namespaces of its sandbox.
    pub entrance: Option<Arc<Entrance>>,
    pub monitor: Monitor,
    /// What makes its writes wait for a watcher.
    pub filter: Option<Filter>,
}

/// How the program ended, and the names of the processes that it left running. None of them is alive on return.
pub(super) async fn run(
    launch: Launch,
    cancel: &CancellationToken,
    capture: &mut Capture,
) -> io::Result<(Termination, Vec<String>)> {
    // It has no input. Its output and errors share one pipe, which keeps them in order.
    let (reader, output) = io::pipe()?;
    let mut pipe = pipe::Receiver::from_owned_fd(reader.into())?;
    let program = Program {
        arguments: launch.arguments,
        environment: launch.environment,
        folder: launch.folder,
        streams: [File::open("/dev/null")?.into(), output.try_clone()?.into(), output.into()],
        grace: Duration::ZERO,
    };
    // Kept until the end, since dropping the filter ends the watch.
    let filter = launch.filter.map(Arc::new);
    let mut watchdog = start(program, launch.entrance, filter.clone()).await?;
    let questions = launch.monitor.questions.clone();
    launch.monitor.processes.set_watchdog(watchdog.id());

    let exit = async {
        tokio::select! {
            biased;
            status = watchdog.exit_status() => status,
            () = pump(&mut pipe, capture) => watchdog.exit_status().await,
        }
    };
    let ending = tokio::select! {
        biased;
        () = cancel.cancelled() => Termination::Cancelled,
        status = exit => Termination::Exited(status?),
        () = sleep_awake(launch.timeout, || questions.waiting_since(|_| true).is_none()) => Termination::TimedOut,
        limit = launch.monitor.run() => Termination::OverLimit(limit),
    };
    questions.ended.cancel();
    let exited = matches!(ending, Termination::Exited(_));
    let mut closed = false;
    if exited {
        let trailing = timeout_awake(TRAILING_OUTPUT, pump(&mut pipe, capture));
        closed = cancel.run_until_cancelled(trailing).await.flatten().is_some();
    }

    let mut left = Vec::new();
    let note_left = |name: String| {
        if exited && name != "bwrap" {
            left.push(name);
        }
    };
    filter.iter().for_each(|filter| filter.announce_kill());
    timeout_awake(KILL_TIMEOUT, watchdog.end(note_left)).await;
    if !closed {
        // This does not wait for the disk, so a slow one cannot cost the end of the output.
        let mut unread = Vec::new();
        timeout_awake(TRAILING_OUTPUT, pipe.take(MAX_UNREAD_BYTES).read_to_end(&mut unread)).await;
        capture.push(&unread);
        // Only Linux gives the names, but something held the pipe open.
        if exited && left.is_empty() && !cfg!(target_os = "linux") {
            left.push("unnamed".into());
        }
    }
    Ok((ending, left))
}

#[allow(unsafe_code)]
async fn start(program: Program, entrance: Option<Arc<Entrance>>, filter: Option<Arc<Filter>>) -> io::Result<Watchdog> {
    let confine = move || {
        entrance.iter().try_for_each(|entrance| entrance.enter())?;
        filter.iter().try_for_each(|filter| filter.install())
    };
    // SAFETY: `enter` and `install` only make system calls. They neither allocate nor take a lock.
    unsafe { Watchdog::start_confined(program, confine) }.await
}

/// Reads until the pipe closes, no faster than the output can be saved. Dropping the future loses nothing.
async fn pump(pipe: &mut pipe::Receiver, capture: &mut Capture) {
    let mut buffer = Vec::with_capacity(64 << 10);
    while let Ok(1..) = pipe.read_buf(&mut buffer).await {
        capture.push(&buffer);
        buffer.clear();
        capture.save().await;
        tokio::task::yield_now().await;
    }
}
