//! A machine that the system's `ssh` reaches.

use crate::bootstrap::{self, Binary};
use async_trait::async_trait;
use braid_workspace::remote::{Lease, Machine, OnWait, Started};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;
use tokio::process::{Child, Command};
use tokio::sync::Semaphore;

/// Nobody is there to type a password, and an agent's commands must not get the user's keys, display or ports.
const OPTIONS: [&str; 7] = [
    "BatchMode=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    "RequestTTY=no",
    "RemoteCommand=none",
    "EscapeChar=none",
];

/// By default, `sshd` starts to refuse connections when ten are logging in.
const MAX_LOGINS: usize = 8;

/// How long a worker has to end its commands and remove its files.
const END_TIMEOUT: Duration = Duration::from_secs(10);

/// How to reach a machine over SSH.
#[derive(Debug, Clone, Default)]
pub struct SshOptions {
    /// What `ssh` is given as the destination, such as `me@build` or a name from its config.
    pub host: String,
    /// Further arguments for `ssh`.
    pub arguments: Vec<String>,
    /// The folder there for all of Braid's files. By default, `braid/worker` in the user's cache folder.
    pub folder: Option<String>,
    /// The `braid` to send if it has none of this version.
    pub binary: Option<PathBuf>,
    /// The one to send otherwise, if that machine is of the same kind as this.
    pub own_binary: Option<PathBuf>,
}

/// A machine on which each worker is one `ssh` connection, and runs its commands in the sandbox.
pub struct Ssh {
    name: String,
    options: SshOptions,
    logins: Semaphore,
}

impl Ssh {
    /// Connects to nothing yet.
    pub fn new(name: impl Into<String>, options: SshOptions) -> Self {
        Self { name: name.into(), options, logins: Semaphore::new(MAX_LOGINS) }
    }

    fn command(&self) -> Result<Command, String> {
        let SshOptions { host, arguments, folder, .. } = &self.options;
        let words = bootstrap::command("", folder.as_deref().unwrap_or_default());
        let remote = shlex::try_join(words.iter().map(String::as_str)).map_err(|error| error.to_string())?;
        let mut ssh = Command::new("ssh");
        // For each setting, the first value holds.
        ssh.args(OPTIONS.iter().flat_map(|option| ["-o", option])).args(arguments).args(["-o", "ConnectTimeout=30"]);
        ssh.args(["--", host, &remote]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Ctrl-C is for Braid, which then lets the worker end in good order.
        ssh.process_group(0).kill_on_drop(true);
        Ok(ssh)
    }
}

#[async_trait]
impl Machine for Ssh {
    fn name(&self) -> &str {
        &self.name
    }

    async fn start(&self, _owner: &str, _: OnWait<'_>) -> Result<Started, String> {
        let _turn = self.logins.acquire().await;
        let mut ssh = self.command()?.spawn().map_err(|error| format!("ssh could not be run: {error}."))?;
        let (Some(input), Some(output), Some(errors)) = (ssh.stdin.take(), ssh.stdout.take(), ssh.stderr.take()) else {
            unreachable!("all three are piped")
        };
        let binary = Binary::new(self.options.binary.as_deref(), self.options.own_binary.as_deref());
        let stream = bootstrap::greet(input, output, errors, &binary).await?;
        Ok(Started { stream, place: self.options.host.clone(), container: None, lease: Box::new(Connection(ssh)) })
    }
}

struct Connection(Child);

#[async_trait]
impl Lease for Connection {
    async fn end(mut self: Box<Self>) {
        tokio::time::timeout(END_TIMEOUT, self.0.wait()).await.ok();
    }
}
