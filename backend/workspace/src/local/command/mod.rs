//! Running a shell command in the workspace, from the sandbox's set-up to the record of what it changed.

mod output;
mod process;
mod repositories;
mod sandbox;
mod write_rules;

pub use sandbox::sandbox_problem;
pub(super) use write_rules::{Act, WriteRules};

use super::Local;
use super::scan::Picture;
use super::watch::{Filter, Watcher, watcher_problem};
use crate::environment::Process;
use crate::{Command, Error, Finished, Note, Secrets, Termination, joined, safe_environment};
use async_trait::async_trait;
use braid_shared::event::FilesChanged;
use braid_shared::{CallId, Gap, GapKind};
use output::Capture;
use repositories::Limits;
use std::env;
use std::ffi::OsString;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

/// Linux takes no longer argument.
const MAX_SCRIPT_BYTES: usize = 128 * 1024 - 1;

/// Programs that gain rights, which a watched process cannot. A command that names one is scanned instead.
const PRIVILEGED: [&str; 6] = ["sudo", "doas", "su", "pkexec", "podman", "buildah"];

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

/// Finds a program on `PATH`, preferring one that a command in the workspace cannot have put there.
pub(crate) fn program(name: &str, root: &Path) -> Option<PathBuf> {
    let folders = env::var_os("PATH")?;
    let found = env::split_paths(&folders).map(|folder| folder.join(name));
    found.filter(|path| path.is_absolute() && path.is_file()).min_by_key(|path| path.starts_with(root))
}

/// How a command's changes become known.
enum Observer {
    /// It cannot change the workspace.
    Needless,
    Watcher(Watcher),
    /// The tree before the command, unless it is too large, and the rules of a sandbox.
    Scan(Option<Arc<Picture>>, Option<WriteRules>),
}

struct Prepared {
    arguments: Vec<OsString>,
    observer: Observer,
    filter: Option<Filter>,
}

/// As a task of its own, a command gets to clean up and report whatever becomes of the caller.
pub(super) struct Running {
    task: JoinHandle<Result<Finished, Error>>,
    stop: CancellationToken,
}

#[async_trait]
impl Process for Running {
    fn kill(&self) {
        self.stop.cancel();
    }

    async fn wait(&mut self) -> Result<Finished, Error> {
        joined((&mut self.task).await)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Local {
    pub(super) fn start(&self, call: CallId, command: Command, secrets: Secrets) -> Result<Running, Error> {
        if command.script.len() > MAX_SCRIPT_BYTES {
            return Err(Error::CommandTooLong(MAX_SCRIPT_BYTES));
        }
        let stop = CancellationToken::new();
        Ok(Running { task: tokio::spawn(self.clone().run(call, command, secrets, stop.clone())), stop })
    }

    async fn run(
        self,
        call: CallId,
        command: Command,
        secrets: Secrets,
        stop: CancellationToken,
    ) -> Result<Finished, Error> {
        let to_prepare = command.clone();
        // Nothing has happened yet, so the first scan of a large tree is not worth waiting for.
        let prepared = stop.run_until_cancelled(self.blocking(move |this| this.prepare(call, &to_prepare))).await;
        let Prepared { arguments, observer, filter } = prepared.ok_or(Error::Cancelled)??;

        let mut environment = safe_environment(&secrets);
        let set = UNATTENDED.iter().chain(SANDBOXED.iter().filter(|_| command.sandbox.is_some()));
        environment.extend(set.map(|(name, value)| (name.into(), value.into())));
        let saved = self.layout.readable.join(format!("output-{call}.txt"));
        let mut capture = Capture::new(secrets, command.live.clone(), command.max_bytes, saved);
        let launch = process::Launch {
            arguments,
            environment,
            folder: self.layout.root.clone(),
            timeout: command.timeout,
            filter,
        };
        let ran = match stop.is_cancelled() {
            true => Ok((Termination::Cancelled, Vec::new())),
            false => process::run(launch, &stop, &mut capture).await,
        };

        let mut notes = match observer {
            Observer::Needless => Vec::new(),
            Observer::Watcher(watcher) => watcher.finish().await,
            Observer::Scan(before, rules) => self.blocking(move |this| Ok(this.scan(call, before, rules))).await?,
        };
        let (ending, left) = ran.map_err(Error::Spawn)?;
        if !left.is_empty() {
            notes.push(Note::Ended(left));
        }
        Ok(Finished { output: capture.finish().await, ending, notes })
    }

    fn prepare(&self, call: CallId, command: &Command) -> Result<Prepared, Error> {
        self.layout.check_root()?;
        let (writes, is_watched) = (command.sandbox.is_none_or(|sandbox| sandbox.writable), self.can_watch(command));
        let (mut arguments, mut rules) = (Vec::new(), None);
        if let Some(sandbox) = command.sandbox {
            sandbox::make_folders(&self.layout).map_err(Error::Storage)?;
            let limits = if is_watched { Limits::WATCHED } else { Limits::UNWATCHED };
            let repositories = writes.then(|| repositories::find(&self.layout, limits));
            let fixed;
            (rules, fixed) = repositories.map(|found| WriteRules::new(self.layout.clone(), &found)).unzip();
            arguments = sandbox::arguments(&self.layout, sandbox, &fixed.unwrap_or_default()).map_err(Error::Spawn)?;
        }
        let shell = program("bash", &self.layout.root).unwrap_or_else(|| "/bin/sh".into());
        arguments.extend([shell.into(), "-c".into(), command.script.clone().into()]);

        let (observer, filter) = if !writes {
            (Observer::Needless, None)
        } else if is_watched {
            let (watcher, filter) = Watcher::start(self.tracker.clone(), call, rules).map_err(Error::Spawn)?;
            (Observer::Watcher(watcher), Some(filter))
        } else {
            (Observer::Scan(self.scanner.lock().picture(&self.tracker), rules), None)
        };
        Ok(Prepared { arguments, observer, filter })
    }

    fn can_watch(&self, command: &Command) -> bool {
        let is_setuid = |program: PathBuf| io::Result::Ok(program.metadata()?.permissions().mode() & 0o4000 != 0);
        let mut words = command.script.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c));
        let needs_rights = match command.sandbox {
            Some(_) => sandbox::bwrap(&self.layout.root).and_then(is_setuid).unwrap_or(false),
            None => words.any(|word| PRIVILEGED.contains(&word)),
        };
        self.watch && !needs_rights && watcher_problem().is_none()
    }

    /// Reports how the tree differs from before a command, as guesses.
    fn scan(&self, call: CallId, before: Option<Arc<Picture>>, rules: Option<WriteRules>) -> Vec<Note> {
        let mut notes = rules.map(WriteRules::finish).unwrap_or_default();
        let found = before.and_then(|before| self.scanner.lock().changes_since(&before, &self.tracker, &self.blobs));
        let mut files = FilesChanged { tool_call_id: Some(call), guessed: Some(true), ..Default::default() };
        match found {
            Some(set) if set.is_empty() => return notes,
            Some(set) => (files.changes, files.folders) = (set.changes, set.folders),
            None => {
                notes.push(Note::TooManyFiles);
                files.gaps.push(Gap { kind: GapKind::Unwatched, subject: "bash".into() });
            }
        }
        (self.tracker.on_change)(files);
        notes
    }
}
