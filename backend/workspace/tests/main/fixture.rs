//! A workspace in a temporary folder, and short ways to act in it.

use braid_shared::api::{Review, UndoPlan};
use braid_shared::event::FilesChanged;
use braid_shared::{AgentId, CallId, ChangeSet, FileVersion, Hash, Text};
use braid_workspace::changes::Moves;
use braid_workspace::*;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::os::unix::{ffi::OsStringExt, fs::PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use std::{env, fs, process};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

pub const SECRET: &str = "sk-test-0123456789";
pub const SANDBOX: Option<Sandbox> = Some(Sandbox { writable: true, network: false });
pub const WINDOW: Window = Window { offset: 1, column: 0, limit: 2000, max_bytes: 10_000 };

/// Each file's content or link target, mode, and whether it is a link.
pub type Tree = BTreeMap<String, (Vec<u8>, u32, bool)>;

#[derive(Clone)]
pub struct Fixture {
    pub temp: Arc<TempDir>,
    pub workspace: Workspace,
    pub log: Arc<Mutex<Vec<FilesChanged>>>,
    knowledge: Arc<Knowledge>,
}

/// What each agent has read or written, which the engine takes from its log.
#[derive(Default)]
struct Knowledge(Mutex<BTreeMap<(AgentId, Text), Hash>>);

impl History for Knowledge {
    fn seen(&self, agent: AgentId, path: &str) -> Option<Hash> {
        self.0.lock().get(&(agent, path.into())).cloned()
    }

    fn writer(&self, _: &str, _: &FileVersion) -> Option<Text> {
        None
    }
}

/// A new call by agent number `agent`. Its id ends in that digit.
pub fn actor(agent: u32) -> Actor {
    static CALLS: AtomicU32 = AtomicU32::new(1);
    let call = CallId(CALLS.fetch_add(1, Ordering::Relaxed) * 10 + agent);
    Actor::new(CallId(agent).into(), format!("agent {agent}").into(), call)
}

pub fn command(script: &str, sandbox: Option<Sandbox>) -> Command {
    Command::new(script, sandbox, Duration::from_secs(60), 10_000)
}

/// The ways to run a command on this machine.
pub fn sandboxes() -> Vec<Option<Sandbox>> {
    [None].into_iter().chain(sandbox_problem().is_none().then_some(SANDBOX)).collect()
}

pub fn put(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub async fn until(condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.expect("it never happened");
}

/// The calling test again, in a process of its own, where [`child_folder`] gives `folder`.
pub fn rerun(folder: &Path) -> process::Command {
    let mut command = process::Command::new(env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]).env("CHILD_FOLDER", folder);
    command
}

pub fn child_folder() -> Option<PathBuf> {
    env::var_os("CHILD_FOLDER").map(PathBuf::from)
}

pub fn assert_passes(command: &mut process::Command) {
    let output = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(output.contains("1 passed"), "{output}");
}

/// Has the calling test run again with a home folder of its own, and gives that folder there.
pub fn own_home(variables: &[(&str, &str)]) -> Option<PathBuf> {
    let home = child_folder();
    if home.is_none() {
        let home = visible_folder();
        let mut child = rerun(home.path());
        let is_users =
            |name: &str| ["XDG_", "CARGO_HOME", "GIT_", "NPM_", "npm_", "PIP_"].iter().any(|it| name.starts_with(it));
        env::vars()
            .filter(|(name, _)| is_users(name) || name.to_lowercase().ends_with("_proxy"))
            .for_each(|(name, _)| _ = child.env_remove(name));
        assert_passes(child.env("HOME", home.path()).envs(variables.iter().copied()));
    }
    home
}

/// A folder outside `/tmp`, which the sandbox would hide whatever else it did.
pub fn visible_folder() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// A command whose questions all get this answer, and the questions so far.
pub fn asking(script: &str, answer: bool) -> (Command, Arc<Mutex<Vec<Question>>>) {
    let asked: Arc<Mutex<Vec<Question>>> = Arc::default();
    let sink = asked.clone();
    let ask: Asker = Arc::new(move |question| {
        sink.lock().push(question);
        Box::pin(async move { answer })
    });
    (Command { ask, ..command(script, SANDBOX) }, asked)
}

pub fn tree(root: &Path) -> Tree {
    let entries = ignore::WalkBuilder::new(root).standard_filters(false).build().map(Result::unwrap);
    let files = entries.filter(|entry| !entry.file_type().unwrap().is_dir()).map(|entry| {
        let (path, mode) = (entry.path(), entry.metadata().unwrap().permissions().mode() & 0o7777);
        let file = match path.read_link() {
            Ok(target) => (target.into_os_string().into_vec(), 0o777, true),
            Err(_) => (fs::read(path).unwrap(), mode, false),
        };
        (path.strip_prefix(root).unwrap().to_string_lossy().into(), file)
    });
    files.collect()
}

impl Fixture {
    pub fn new(files: &[(&str, &str)]) -> Self {
        Self::open(tempfile::tempdir().unwrap(), "data", files)
    }

    /// The workspace is `work` in `temp`, and Braid's own folder is `data` there.
    pub fn open(temp: impl Into<Arc<TempDir>>, data: &str, files: &[(&str, &str)]) -> Self {
        let temp = temp.into();
        let (root, data) = (temp.path().join("work"), temp.path().join(data));
        fs::create_dir_all(&root).unwrap();
        files.iter().for_each(|(path, content)| put(&root.join(path), content));
        let options = LocalOptions::new(root, Blobs::new(data.join("sessions/mine/session.files")));
        Self::with(temp, LocalOptions { hidden: vec![data], protected: vec!["conf/servers.json".into()], ..options })
    }

    /// The workspace is `work` in `folder`, which another process has made.
    pub fn in_folder(folder: &Path) -> Self {
        let options =
            LocalOptions::new(folder.join("work"), Blobs::new(folder.join("data/sessions/mine/session.files")));
        Self::with(tempfile::tempdir().unwrap().into(), options)
    }

    /// As on a system where writes cannot be watched.
    pub fn scanning(files: &[(&str, &str)]) -> Self {
        let f = Self::new(files);
        Self::with(
            f.temp,
            LocalOptions { watch: false, ..LocalOptions::new(f.workspace.root(), f.workspace.blobs().clone()) },
        )
    }

    pub fn with(temp: Arc<TempDir>, options: LocalOptions) -> Self {
        let (log, knowledge): (Arc<Mutex<Vec<FilesChanged>>>, Arc<Knowledge>) = Default::default();
        let (sink, blobs) = (log.clone(), options.blobs.clone());
        let local = Local::open(LocalOptions { on_change: Arc::new(move |files| sink.lock().push(files)), ..options });
        let workspace = Workspace::new(Arc::new(local.unwrap()), blobs, knowledge.clone(), [SECRET.into()].into());
        Self { temp, workspace, log, knowledge }
    }

    /// Another session, in a folder of this one's temporary folder.
    pub fn session_in(&self, folder: &str, sandbox: SandboxOptions) -> Self {
        let store = tempfile::tempdir_in(self.temp.path()).unwrap().keep();
        let options = LocalOptions::new(self.temp.path().join(folder), Blobs::new(store));
        Self::with(self.temp.clone(), LocalOptions { sandbox, ..options })
    }

    /// Runs a sandboxed command whose questions all get one answer, and gives what they were about.
    pub async fn answering(&self, answer: bool, script: &str) -> (Finished, Vec<String>) {
        let (command, asked) = asking(script, answer);
        let finished = self.run(1, command).await;
        let subject = |question: &Question| match question {
            Question::Host(subject) | Question::OpenNetwork(subject) | Question::Write { path: subject, .. } => {
                subject.to_string()
            }
        };
        (finished, asked.lock().iter().map(subject).collect())
    }

    /// The output of a sandboxed command that must succeed without a question or a note.
    pub async fn quietly(&self, script: &str) -> String {
        let (finished, asked) = self.answering(false, &format!("set -e; {script}")).await;
        assert!(
            finished.ending == Termination::Exited(0) && asked.is_empty() && finished.notes.is_empty(),
            "{script}: {asked:?} {finished:?}"
        );
        finished.output
    }

    pub async fn fails(&self, script: &str) -> Finished {
        let finished = self.run(1, command(script, SANDBOX)).await;
        assert!(
            finished.ending != Termination::Exited(0) && !finished.output.contains("bwrap"),
            "{script}: {finished:?}"
        );
        finished
    }

    /// The worktree of a task.
    pub async fn isolate(&self, task: CallId) -> Self {
        let environment = self.workspace.environment().isolate(task, [].into(), Arc::new(drop)).await.unwrap();
        Self { workspace: self.workspace.beside(environment, self.knowledge.clone()), ..self.clone() }
    }

    /// The same worktree, as seen through a worker.
    pub fn through(&self, remote: &remote::Remote) -> Self {
        Self { workspace: self.workspace.beside(Arc::new(remote.clone()), self.knowledge.clone()), ..self.clone() }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.workspace.root().join(path)
    }

    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        put(&self.path(path), content);
    }

    pub fn link(&self, path: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.path(path)).unwrap();
    }

    pub fn text(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn tree(&self) -> Tree {
        tree(self.workspace.root())
    }

    pub async fn window(&self, agent: u32, path: &str, window: Window) -> Result<String, Error> {
        let actor = actor(agent);
        let content = self.workspace.read(&actor, path, window, &CancellationToken::new()).await?;
        self.remember(&actor).await;
        Ok(match content {
            Content::Text(text) => text,
            Content::Image(image) => format!("{} of {} bytes", image.image.unwrap(), image.size),
            Content::Document { size } => format!("document of {size} bytes"),
            Content::Binary { size } => format!("binary of {size} bytes"),
        })
    }

    async fn remember(&self, actor: &Actor) {
        let seen = actor.finish().await;
        self.knowledge.0.lock().extend(seen.map(|seen| ((actor.agent, seen.path), seen.hash)));
    }

    pub async fn read(&self, agent: u32, path: &str) -> Result<String, Error> {
        self.window(agent, path, WINDOW).await
    }

    pub async fn write(&self, agent: u32, path: &str, content: &str) -> Result<Written, Error> {
        self.workspace.change(&actor(agent), path, Change::Write(content.into())).await
    }

    pub async fn edit(&self, agent: u32, path: &str, old: &str, new: &str) -> Result<Written, Error> {
        self.workspace.change(&actor(agent), path, Change::Edit { old: old.into(), new: new.into(), all: false }).await
    }

    pub async fn glob(&self, pattern: &str) -> Result<String, Error> {
        self.workspace.glob(pattern, "", 10_000, &CancellationToken::new()).await
    }

    pub async fn grep(&self, pattern: &str, path: &str, glob: Option<&str>) -> Result<String, Error> {
        let grep = Grep { pattern: pattern.into(), path: path.into(), glob: glob.map(Into::into) };
        self.workspace.grep(grep, 10_000, &CancellationToken::new()).await
    }

    pub async fn run(&self, agent: u32, command: Command) -> Finished {
        self.workspace.run(&actor(agent), command, &CancellationToken::new()).await.unwrap()
    }

    /// The output of a command that must succeed, in the sandbox if there is one.
    pub async fn sh(&self, agent: u32, script: &str) -> String {
        let finished = self.run(agent, command(script, sandboxes().pop().unwrap())).await;
        assert_eq!(finished.ending, Termination::Exited(0), "{script}: {}", finished.output);
        finished.output
    }

    /// What the user does in a terminal.
    pub fn user(&self, script: &str) -> String {
        let mut shell = process::Command::new("sh");
        shell
            .args(["-ec", script])
            .current_dir(self.workspace.root())
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap());
        let output = shell.env("HOME", self.temp.path()).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn content(&self, version: &FileVersion) -> Vec<u8> {
        self.workspace.blobs().get(version.hash.as_ref().unwrap()).unwrap()
    }

    /// Each change that was reported since the last call, as `agent path: before -> after`. A guess has `agent?`.
    pub fn story(&self) -> Vec<String> {
        let side = |version: &Option<FileVersion>| match version {
            None => "none".into(),
            Some(FileVersion { hash: None, .. }) => "not kept".into(),
            Some(version) => String::from_utf8(self.content(version)).unwrap().trim().to_owned(),
        };
        let mut lines = Vec::new();
        for files in self.log.lock().drain(..) {
            let who =
                format!("{}{}", files.tool_call_id.unwrap().0 % 10, if files.guessed == Some(true) { "?" } else { "" });
            lines.extend(
                files.changes.iter().map(|c| format!("{who} {}: {} -> {}", c.path, side(&c.before), side(&c.after))),
            );
        }
        lines
    }

    /// What was reported for an agent's calls.
    pub fn changes_of(&self, agent: u32) -> Vec<FilesChanged> {
        let log = self.log.lock();
        log.iter().filter(|files| files.tool_call_id.is_some_and(|call| call.0 % 10 == agent)).cloned().collect()
    }

    /// Each gap that was reported, as `Kind subject`.
    pub fn gaps(&self) -> Vec<String> {
        self.log
            .lock()
            .iter()
            .flat_map(|files| &files.gaps)
            .map(|gap| format!("{:?} {}", gap.kind, gap.subject))
            .collect()
    }

    pub async fn plan(&self, sets: &[FilesChanged], review: &Review) -> UndoPlan {
        let sets = sets.iter().map(|files| (&files.changes[..], &files.folders[..], files.guessed == Some(true)));
        self.workspace.prospect(Moves::backwards(sets)).await.unwrap().choose(review)
    }

    /// Takes changes back, unless there is a conflict.
    pub async fn revert_some(&self, sets: &[FilesChanged], review: &Review) -> UndoPlan {
        let plan = self.plan(sets, review).await;
        if plan.conflicts.is_empty() {
            self.workspace.environment().apply(set_of(&plan)).await.unwrap();
        }
        plan
    }

    pub async fn undo(&self, agent: u32) -> UndoPlan {
        self.revert_some(&self.changes_of(agent), &Review::default()).await
    }

    pub async fn redo(&self, undo: &UndoPlan) {
        assert_eq!(self.revert_some(&[set_of(undo).into()], &Review::default()).await.conflicts, []);
    }

    /// Every file and folder, with its mode and a checksum of its content.
    pub fn listing(&self) -> String {
        self.user("{ find . -mindepth 1 -exec stat -c '%N %a %F' {} +; find . -type f -exec cksum {} +; } | sort")
    }
}

pub fn set_of(plan: &UndoPlan) -> ChangeSet {
    ChangeSet { changes: plan.changes.clone(), folders: plan.folders.clone() }
}
