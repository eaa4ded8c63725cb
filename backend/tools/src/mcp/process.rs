//! Starts a server's program so that it cannot outlive Braid or see its keys.

use parking_lot::Mutex;
use std::{collections::BTreeMap, io, path::Path, process::Stdio, sync::Arc, time::Duration};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;

/// Leads the server's process group, and ends the group once its input closes. Only Braid holds that pipe, so it
/// closes however Braid ends, `kill -9` included.
const WATCHDOG: &str = "trap '' TERM; read _; kill -s TERM 0; sleep 1; kill -s KILL 0";
const KEPT_STDERR_BYTES: usize = 1024;

/// A running server. Dropping it ends the program and everything that the program started.
pub(super) struct Process {
    _watchdog: Child,
    stderr: Arc<Mutex<Vec<u8>>>,
    draining: JoinHandle<()>,
}

impl Process {
    pub(super) fn start(
        program: &str,
        args: &[String],
        env: &BTreeMap<String, String>,
        folder: &Path,
        secrets: &[String],
    ) -> io::Result<(Self, (ChildStdout, ChildStdin))> {
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG])
            .env_clear()
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let group = watchdog.id().and_then(|id| id.try_into().ok()).ok_or(io::ErrorKind::BrokenPipe)?;
        let mut server = Command::new(program)
            .args(args)
            .env_clear()
            .envs(braid_workspace::safe_environment(secrets))
            .envs(env)
            .current_dir(folder)
            .process_group(group)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let pipes = server.stdout.take().zip(server.stdin.take()).zip(server.stderr.take());
        let (pipes, errors) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let stderr = Arc::default();
        let draining = tokio::spawn(drain(errors, Arc::clone(&stderr), server));
        Ok((Self { _watchdog: watchdog, stderr, draining }, pipes))
    }

    /// The end of what a failed server wrote to its error output.
    pub(super) async fn last_words(mut self) -> String {
        tokio::time::timeout(Duration::from_millis(200), &mut self.draining).await.ok();
        String::from_utf8_lossy(&self.stderr.lock()).trim().to_owned()
    }
}

/// A server would stall on a full pipe if nobody read it.
async fn drain(mut errors: ChildStderr, kept: Arc<Mutex<Vec<u8>>>, mut server: Child) {
    let mut buffer = vec![0; 4096];
    while let Ok(length @ 1..) = errors.read(&mut buffer).await {
        let mut kept = kept.lock();
        kept.extend_from_slice(&buffer[..length]);
        let excess = kept.len().saturating_sub(KEPT_STDERR_BYTES);
        kept.drain(..excess);
    }
    server.wait().await.ok();
}
