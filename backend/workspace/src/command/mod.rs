//! Running a shell command in the workspace, from the sandbox's set-up to the record of what it changed.

mod guard;
mod output;
mod process;
mod sandbox;

pub use sandbox::sandbox_problem;

use crate::history::MAX_ENTRIES;
use crate::{Actor, Error, Workspace, blocking, joined, safe_environment};
use guard::Guard;
use output::Capture;
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt::Write};
use tokio_util::sync::CancellationToken;

/// Linux takes no longer argument.
const MAX_SCRIPT_BYTES: usize = 128 * 1024 - 1;
const SWEEP_EVERY: Duration = Duration::from_millis(100);

/// Tells programs that nobody is there to page, edit or answer.
const UNATTENDED: [(&str, &str); 9] = [
    ("TERM", "dumb"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("PYTHONUNBUFFERED", "1"),
];

/// Moves the caches that programs cannot do without to where a sandbox can write.
const SANDBOXED: [(&str, &str); 4] = [
    ("TMPDIR", "/tmp"),
    ("GOCACHE", "/tmp/.cache/go"),
    ("UV_CACHE_DIR", "/tmp/.cache/uv"),
    ("npm_config_cache", "/tmp/.cache/npm"),
];

/// What a sandboxed command may do.
#[derive(Debug, Clone, Copy)]
pub struct Sandbox {
    /// Whether it can change the workspace.
    pub writable: bool,
    /// Whether it shares the machine's network.
    pub network: bool,
}

/// A command to run.
#[derive(Clone)]
pub struct Command {
    /// What bash is given.
    pub script: String,
    /// Absent to run with all of the user's rights.
    pub sandbox: Option<Sandbox>,
    /// When to kill it.
    pub timeout: Duration,
    /// The most bytes of output to give back.
    pub max_bytes: usize,
    /// Is given its output and errors as they come.
    pub live: Arc<dyn Fn(&str) + Send + Sync>,
}

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    /// Its shell exited with this status, which for a signal is 128 and the signal's number.
    Exited(i32),
    /// It was killed at its timeout.
    TimedOut,
    /// It was killed on request.
    Cancelled,
}

/// What came of a command. None of its processes is alive.
#[derive(Debug, PartialEq)]
pub struct Finished {
    /// Its output and errors, or their head, their tail and the path of the rest.
    pub output: String,
    /// How it ended.
    pub ending: Ending,
    /// Whether it made protected files, which were moved out again.
    pub refused: bool,
    /// What else the agent should know, as lines in brackets.
    pub notes: String,
}

/// Finds a program on `PATH`, preferring one that a command in the workspace cannot have put there.
pub(crate) fn program(name: &str, root: &Path) -> Option<PathBuf> {
    let folders = env::var_os("PATH")?;
    let found = env::split_paths(&folders).map(|folder| folder.join(name));
    found.filter(|path| path.is_absolute() && path.is_file()).min_by_key(|path| path.starts_with(root))
}

/// The first few of some names.
fn some_of(names: impl Iterator<Item = String>) -> String {
    let names: Vec<String> = names.map(|name| braid_shared::text::headline(&name, 60)).collect();
    match names.split_at_checked(3) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

impl Workspace {
    /// Runs a command without a terminal or input, and reports the files that it changed before returning.
    /// Every process that it starts ends with it, as they do on `cancel`, if this future is dropped, or if Braid dies.
    pub async fn run(&self, actor: &Actor, command: Command, cancel: &CancellationToken) -> Result<Finished, Error> {
        if command.script.len() > MAX_SCRIPT_BYTES {
            return Err(Error::CommandTooLong(MAX_SCRIPT_BYTES));
        }
        let (stop, started) = (cancel.child_token(), CancellationToken::new());
        let _stop_on_drop = stop.clone().drop_guard();
        // As a task of its own it gets to clean up and report, whatever becomes of the caller.
        let mut task = tokio::spawn(self.clone().run_to_end(actor.clone(), command, stop, started.clone()));
        tokio::select! {
            finished = &mut task => return joined(finished),
            () = cancel.cancelled() => {}
        }
        // Before it starts there is nothing to report, and the first look at a large tree is not worth waiting for.
        if started.is_cancelled() { joined(task.await) } else { Err(Error::Cancelled) }
    }

    async fn run_to_end(
        self,
        actor: Actor,
        command: Command,
        stop: CancellationToken,
        started: CancellationToken,
    ) -> Result<Finished, Error> {
        let (call, writes) = (actor.call, command.sandbox.is_none_or(|sandbox| sandbox.writable));
        let readable = &self.0.layout.readable;
        let (this, prepared, refuge) = (self.clone(), command.clone(), readable.join(format!("refused-{call}")));
        let (arguments, guard) = blocking(move || Ok(this.prepare(actor, &prepared, writes, refuge))).await?;
        let guard = Arc::new(Mutex::new(guard));

        let saved = readable.join(format!("output-{call}.txt"));
        let mut capture = Capture::new(self.secrets(), command.live.clone(), command.max_bytes, saved);
        let running = async {
            started.cancel();
            if stop.is_cancelled() {
                return Ok((Ending::Cancelled, Vec::new()));
            }
            let environment = self.environment(command.sandbox.is_some());
            let launch =
                process::Launch { arguments: arguments?, environment, folder: self.root(), timeout: command.timeout };
            process::run(launch, &stop, |bytes| capture.push(bytes, false)).await
        };
        let ran = tokio::select! {
            ran = running => ran,
            never = keep_sweeping(&guard) => match never {},
        };

        let this = self.clone();
        let (too_large, moved) = blocking(move || {
            let mut guard = guard.lock().take();
            guard.iter_mut().for_each(|guard| guard.sweep(&BTreeSet::new()));
            let mut history = this.0.history.lock();
            let too_large = writes && history.end(call);
            guard.iter_mut().for_each(|guard| guard.sweep(&history.repositories));
            Ok((too_large, guard.and_then(Guard::finish)))
        })
        .await?;

        let (ending, left) = ran.map_err(Error::Spawn)?;
        let mut notes = String::new();
        let mut note = |text: std::fmt::Arguments| _ = writeln!(notes, "[{text}]");
        if !left.is_empty() {
            note(format_args!("Background processes end with the command. Ended: {}.", some_of(left.into_iter())));
        }
        if let Some((paths, refuge)) = &moved {
            let (paths, refuge) = (some_of(paths.iter().map(|path| path.display().to_string())), refuge.display());
            note(format_args!(
                "Protected, so undone: {paths}. Use write_file, which asks the user. A copy is in {refuge}"
            ));
        }
        if too_large {
            note(format_args!("The workspace has over {MAX_ENTRIES} files, so changes by commands cannot be undone."));
        }
        Ok(Finished { output: capture.finish(), ending, refused: moved.is_some(), notes })
    }

    /// Brings history up to date, and gives the command line and the guard of a sandbox that can write.
    fn prepare(
        &self,
        actor: Actor,
        command: &Command,
        writes: bool,
        refuge: PathBuf,
    ) -> (std::io::Result<Vec<OsString>>, Option<Guard>) {
        let folders = command.sandbox.map(|_| sandbox::make_folders(&self.0.layout));
        let mut guarded = None;
        if writes {
            let mut history = self.0.history.lock();
            history.begin(actor, &command.script);
            guarded = command.sandbox.map(|_| Guard::new(self, refuge, &history.repositories));
        }
        let (guard, fixed) = guarded.unzip();
        let prefix = command.sandbox.zip(folders).map(|(sandbox, made)| {
            made.and_then(|()| sandbox::arguments(&self.0.layout, sandbox, &fixed.unwrap_or_default()))
        });
        let shell = program("bash", self.root()).unwrap_or_else(|| "/bin/sh".into());
        let shell = [shell.into(), "-c".into(), command.script.clone().into()];
        (prefix.transpose().map(|prefix| prefix.into_iter().flatten().chain(shell).collect()), guard)
    }

    fn environment(&self, sandboxed: bool) -> Vec<(OsString, OsString)> {
        let mut environment = safe_environment(&self.secrets());
        let set = UNATTENDED.iter().chain(SANDBOXED.iter().filter(|_| sandboxed));
        environment.extend(set.map(|(name, value)| (name.into(), value.into())));
        environment
    }
}

async fn keep_sweeping(guard: &Arc<Mutex<Option<Guard>>>) -> std::convert::Infallible {
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        let guard = guard.clone();
        let sweep = move || guard.lock().iter_mut().for_each(|guard| guard.sweep(&BTreeSet::new()));
        tokio::task::spawn_blocking(sweep).await.ok();
    }
}
