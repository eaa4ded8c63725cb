//! Running a shell command in the workspace, from the sandbox's set-up to the record of what it changed.

#[cfg_attr(not(target_os = "linux"), path = "unmonitored.rs")]
mod monitor;
mod output;
mod process;
#[cfg(target_os = "linux")]
mod process_tree;
mod questions;
mod scratch;
mod walls;
mod write_rules;

pub(super) use monitor::ProcessTree;
#[cfg(target_os = "linux")]
pub(super) use process_tree::kill_tree;
pub(crate) use questions::Questions;
pub(super) use walls::Walls;
pub(super) use write_rules::{Act, Ruling, WriteRules};

use super::Local;
use super::git::Repository;
use super::layout::Layout;
use super::sandbox::Confinement;
use super::scan::Picture;
use super::survey::{Extent, survey};
use super::watch::{Filter, Watch, Watcher, watcher_problem};
use super::worktree::relocate_variables;
use crate::environment::Process;
use crate::names::{to_text, words};
use crate::store::MIN_SECRET_BYTES;
use crate::{
    Command, Error, Finished, Limit, Note, Sandbox, Secrets, Termination, is_env_file, joined, redact, safe_environment,
};
use async_trait::async_trait;
use braid_shared::event::FilesChanged;
use braid_shared::{CallId, Gap, GapKind};
use monitor::Monitor;
use output::Capture;
use scratch::Scratch;
use std::env;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

/// Linux takes no longer argument.
const MAX_SCRIPT_BYTES: usize = 128 * 1024 - 1;

/// Programs that gain rights, which a watched process cannot. A command that names one is scanned instead.
const PRIVILEGED: [&str; 6] = ["sudo", "doas", "su", "pkexec", "podman", "buildah"];

/// Programs that have a daemon write for them, which the watcher does not see.
const DELEGATING: [&str; 8] = ["docker", "docker-compose", "nerdctl", "gradle", "gradlew", "bazel", "tmux", "screen"];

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

pub(super) const PROXY_VARIABLES: [&str; 6] =
    ["http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];

/// Finds a program on `PATH`, preferring one that a command in the workspace cannot have put there.
pub(crate) fn program(name: &str, root: &Path) -> Option<PathBuf> {
    let folders = env::var_os("PATH")?;
    let found = env::split_paths(&folders).map(|folder| folder.join(name));
    found.filter(|path| path.is_absolute() && path.is_file()).min_by_key(|path| path.starts_with(root))
}

fn names_any(script: &str, programs: &[&str]) -> bool {
    script.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)).any(|name| programs.contains(&name))
}

/// Has programs use the proxy at an address. Only through that can they reach the machine's own loopback.
pub(crate) fn proxy_variables(proxy: SocketAddr, also_for_loopback: bool) -> Vec<(String, String)> {
    let exceptions = if also_for_loopback { "0.0.0.0" } else { "localhost,127.0.0.1,::1,0.0.0.0" };
    let proxies = PROXY_VARIABLES.map(|name| (name.into(), format!("http://{proxy}")));
    let others = [("NODE_USE_ENV_PROXY", "1"), ("no_proxy", exceptions), ("NO_PROXY", exceptions)];
    proxies.into_iter().chain(others.map(|(name, value)| (name.into(), value.into()))).collect()
}

fn environment(layout: &Layout, secrets: &[String], added: &[(String, String)]) -> Vec<(OsString, OsString)> {
    let added = added.iter().map(|(name, value)| (&**name, &**value));
    let set = UNATTENDED.into_iter().chain(added).map(|(name, value)| (name.into(), value.into()));
    let mut variables = safe_environment(secrets).into_iter().chain(set).collect();
    relocate_variables(layout, &mut variables);
    variables
}

/// How a command's changes become known.
enum Observer {
    /// It cannot change the workspace.
    Needless,
    Watcher(Watcher),
    /// The tree before the command, unless it is too large, and the rules of a sandbox.
    Scan(Option<Arc<Picture>>, Option<Box<WriteRules>>),
}

/// What one command's sandbox is made from.
pub(super) struct Order<'a> {
    pub call: CallId,
    pub sandbox: Sandbox,
    pub layout: &'a Layout,
    pub repository: Option<&'a Repository>,
    /// Absent if the workspace is read-only.
    pub walls: Option<&'a Walls>,
    pub questions: Arc<Questions>,
    pub processes: ProcessTree,
}

struct Prepared {
    observer: Observer,
    filter: Option<Filter>,
    /// These two are absent outside the sandbox.
    confinement: Option<Confinement>,
    scratch: Option<Arc<Scratch>>,
}

/// As a task of its own, a command gets to clean up and report whatever becomes of the caller.
pub(crate) struct Running {
    task: JoinHandle<Result<Finished, Error>>,
    stop: CancellationToken,
}

impl Running {
    /// `run` is given what tells it to end.
    pub fn start<F>(run: impl FnOnce(CancellationToken) -> F) -> Self
    where
        F: Future<Output = Result<Finished, Error>> + Send + 'static,
    {
        let stop = CancellationToken::new();
        Self { task: tokio::spawn(run(stop.clone())), stop }
    }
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
        Ok(Running::start(|stop| self.clone().run(call, command, secrets, stop)))
    }

    async fn run(
        self,
        call: CallId,
        command: Command,
        secrets: Secrets,
        stop: CancellationToken,
    ) -> Result<Finished, Error> {
        let (questions, processes) = (Questions::new(command.ask.clone()), ProcessTree::default());
        let _withdraw_questions = questions.ended.clone().drop_guard();
        let given = (command.clone(), questions.clone(), processes.clone());
        let prepare = self.blocking(move |this| this.prepare(call, &given.0, given.1, given.2));
        // Nothing has happened yet, so the first scan of a large tree is not worth waiting for.
        let Prepared { observer, filter, confinement, scratch } =
            stop.run_until_cancelled(prepare).await.ok_or(Error::Cancelled)??;

        let saved = self.layout.readable.join(format!("output-{call}.txt"));
        let masked = [&secrets[..], &self.env_files.secrets()].concat().into();
        let mut capture = Capture::new(masked, command.live.clone(), command.max_bytes, saved);
        if command.background.is_some() {
            capture.max_live_bytes = u64::MAX;
        }
        let (layout, on_ports) = (self.layout.clone(), command.background.clone());
        let launch = process::Launch {
            arguments: self.arguments(&command.script, confinement.as_ref()),
            environment: environment(
                &layout,
                &secrets,
                confinement.as_ref().map_or(&self.variables, |it| &it.variables),
            ),
            folder: self.layout.root.clone(),
            timeout: command.timeout,
            entrance: confinement.as_ref().map(|confinement| confinement.entrance.clone()),
            monitor: Monitor { layout, processes, questions: questions.clone(), scratch: scratch.clone(), on_ports },
            filter,
        };
        let ran = match stop.is_cancelled() {
            true => Ok((Termination::Cancelled, Vec::new())),
            false => process::run(launch, &stop, &mut capture).await,
        };
        questions.ended.cancel();

        let mut notes = match observer {
            Observer::Needless => Vec::new(),
            Observer::Watcher(watcher) => watcher.finish().await,
            Observer::Scan(before, rules) => self.blocking(move |this| Ok(this.scan(call, before, rules))).await?,
        };
        let (ending, left) = ran.map_err(Error::Spawn)?;
        notes.extend(questions.take_notes().into_iter().chain((!left.is_empty()).then_some(Note::Ended(left))));
        let finished = Finished { output: capture.finish().await, ending, notes };
        self.blocking(move |this| Ok(this.look_back(finished, &command.script, confinement, scratch))).await
    }

    fn prepare(
        &self,
        call: CallId,
        command: &Command,
        questions: Arc<Questions>,
        processes: ProcessTree,
    ) -> Result<Prepared, Error> {
        let layout = &self.layout;
        layout.check_root()?;
        let (writes, is_watched) = (command.sandbox.is_none_or(|sandbox| sandbox.writable), self.can_watch(command));
        if writes && (!is_watched || command.sandbox.is_none() && names_any(&command.script, &DELEGATING)) {
            self.break_links()?;
        }
        let needs_every_wall = writes && !is_watched && command.sandbox.is_some();
        let found =
            survey(layout, &layout.root, if needs_every_wall { Extent::EVERYTHING } else { Extent::NEAR_THE_TOP });
        let named = words(&command.script)
            .map(|word| layout.root.join(word))
            .filter(|path| is_env_file(path) && path.is_file());
        found.env_files.into_iter().chain(named).for_each(|path| self.env_files.note(&path));
        self.env_files.note_opened(&layout.opened);
        self.env_files.look();

        let (mut confinement, mut rules) = (None, None);
        let own = Repository::of(layout);
        if let Some(sandbox) = command.sandbox {
            let walls = writes.then(|| Walls::new(layout, own.as_ref(), &found.repositories));
            let (repository, questions) = (own.as_ref(), questions.clone());
            let order = Order { call, sandbox, layout, repository, walls: walls.as_ref(), questions, processes };
            confinement = Some(self.enclosure.confine(order).map_err(Error::Spawn)?);
            rules = walls.map(|walls| WriteRules::new(layout.clone(), own.clone(), walls));
        }
        let (observer, filter) = if !writes {
            (Observer::Needless, None)
        } else if is_watched {
            let (tracker, reports_as_it_goes) = (self.tracker.clone(), command.background.is_some());
            let links = self.links.clone();
            let watch = Watch { tracker, call, repository: own, rules, links, questions, reports_as_it_goes };
            let (watcher, filter) = Watcher::start(watch).map_err(Error::Spawn)?;
            (Observer::Watcher(watcher), Some(filter))
        } else {
            (Observer::Scan(self.scanner.lock().picture(&self.tracker), rules.map(Box::new)), None)
        };
        let scratch = confinement.is_some().then(|| Scratch::new(layout).into());
        Ok(Prepared { observer, filter, confinement, scratch })
    }

    fn arguments(&self, script: &str, confinement: Option<&Confinement>) -> Vec<OsString> {
        let shell = program("bash", &self.layout.root).unwrap_or_else(|| "/bin/sh".into());
        let sandbox = confinement.into_iter().flat_map(|confinement| confinement.arguments.iter().cloned());
        sandbox.chain([shell.into(), "-c".into(), script.into()]).collect()
    }

    pub(crate) fn can_watch(&self, command: &Command) -> bool {
        let needs_rights = command.sandbox.is_none() && names_any(&command.script, &PRIVILEGED);
        self.watch && !needs_rights && watcher_problem().is_none()
    }

    /// Adds what can only be told once a command has ended.
    fn look_back(
        &self,
        mut finished: Finished,
        script: &str,
        confinement: Option<Confinement>,
        scratch: Option<Arc<Scratch>>,
    ) -> Finished {
        // It may have made a `.env`. Output too short for a secret need not wait for the search of a large tree.
        if finished.output.len() >= MIN_SECRET_BYTES {
            self.env_files.look_everywhere();
            finished.output = redact(&finished.output, &self.env_files.secrets()).into();
        }
        if let Some(scratch) = scratch {
            if let (Termination::Exited(_), Some(limit)) = (finished.ending, scratch.exceeded_limit()) {
                finished.ending = Termination::OverLimit(limit);
            }
            if matches!(finished.ending, Termination::OverLimit(Limit::Scratch(_))) {
                scratch.make_room();
            }
        }
        finished.notes.extend(self.note_not_copied(&finished));
        finished.notes.extend(match confinement {
            Some(confinement) => confinement.missed(script, &finished.output, &self.layout),
            None => {
                let missing =
                    words(script).map(Path::new).filter(|path| self.layout.is_scratch(path) && !path.exists());
                let mut elsewhere =
                    missing.map(|path| self.layout.split(path)).map(|(scratch, rest)| scratch.join(rest));
                Vec::from_iter(elsewhere.find(|path| path.exists()).map(|path| Note::ScratchElsewhere(to_text(&path))))
            }
        });
        finished
    }

    /// Reports how the tree differs from before a command, as guesses.
    fn scan(&self, call: CallId, before: Option<Arc<Picture>>, rules: Option<Box<WriteRules>>) -> Vec<Note> {
        let mut notes = Vec::from_iter(rules.and_then(|rules| rules.finish()));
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
