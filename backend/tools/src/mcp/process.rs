//! Starts a server's program so that it cannot outlive Braid or see its keys.

use braid_workspace::{Program, Watchdog, safe_environment};
use parking_lot::Mutex;
use std::{collections::BTreeMap, io, path::Path, sync::Arc, time::Duration};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::{task::JoinHandle, time::timeout};

/// How long a server has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(1);
/// How long to wait for a server that has failed to finish exiting.
const EXIT_TIMEOUT: Duration = Duration::from_millis(200);
const KEPT_STDERR_BYTES: usize = 1024;

/// A running server. Dropping it ends the program and everything that the program started.
pub(super) struct ServerProcess {
    watchdog: Watchdog,
    stderr: Arc<Mutex<Vec<u8>>>,
    draining: JoinHandle<()>,
}

/// What is known of a server that did not start.
pub(super) struct Failure {
    /// Whether its program is missing or not executable.
    pub could_not_run: bool,
    /// The end of its error output.
    pub stderr: String,
}

impl ServerProcess {
    pub(super) async fn start(
        program: &str,
        args: &[String],
        env: &BTreeMap<String, String>,
        folder: &Path,
        secrets: &[String],
    ) -> io::Result<(Self, (Receiver, Sender))> {
        let mut arguments = vec![program.into()];
        arguments.extend(args.iter().map(Into::into));
        let mut environment = safe_environment(secrets);
        environment.extend(env.iter().map(|(name, value)| (name.into(), value.into())));
        let (its_input, input) = io::pipe()?;
        let (output, its_output) = io::pipe()?;
        let (errors, its_errors) = io::pipe()?;
        let streams = [its_input.into(), its_output.into(), its_errors.into()];
        let program = Program { arguments, environment, folder: folder.into(), streams, grace: GRACE };
        let watchdog = Watchdog::start(program).await?;

        let input = Sender::from_owned_fd(input.into())?;
        let (output, errors) = (Receiver::from_owned_fd(output.into())?, Receiver::from_owned_fd(errors.into())?);
        let stderr = Arc::default();
        let draining = tokio::spawn(drain(errors, Arc::clone(&stderr)));
        Ok((Self { watchdog, stderr, draining }, (output, input)))
    }

    /// Ends a server that did not start.
    pub(super) async fn into_failure(mut self) -> Failure {
        let (status, _) =
            tokio::join!(timeout(EXIT_TIMEOUT, self.watchdog.exit_status()), timeout(EXIT_TIMEOUT, self.draining));
        let stderr = String::from_utf8_lossy(&self.stderr.lock()).trim().to_owned();
        Failure { could_not_run: matches!(status, Ok(Ok(126 | 127))), stderr }
    }
}

/// A server would stall on a full pipe if nobody read it.
async fn drain(mut errors: Receiver, kept: Arc<Mutex<Vec<u8>>>) {
    let mut buffer = vec![0; 4096];
    while let Ok(length @ 1..) = errors.read(&mut buffer).await {
        let mut kept = kept.lock();
        kept.extend_from_slice(&buffer[..length]);
        let excess = kept.len().saturating_sub(KEPT_STDERR_BYTES);
        kept.drain(..excess);
    }
}
