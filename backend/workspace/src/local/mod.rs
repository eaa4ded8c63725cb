//! The [`Environment`] that is this machine.

mod apply;
mod command;
#[cfg(target_os = "linux")]
mod descriptors;
mod disk;
mod env_files;
pub(crate) mod exchange;
mod fuzzy;
mod git;
mod ignored;
mod keeper;
mod layout;
mod paths;
mod pending;
mod protected;
mod read;
#[cfg_attr(not(target_os = "linux"), path = "sandbox/unsupported.rs")]
mod sandbox;
mod scan;
mod scope;
mod search;
mod survey;
mod tracker;
mod turns;
mod watch;
mod worktree;

pub(crate) use command::{Running, proxy_variables};
pub use git::checkout;
pub use ignored::is_ignored;
pub use sandbox::sandbox_problem;
pub use watch::watcher_problem;

use crate::environment::{Inspection, OnChange, Process, Reader, Search, WorktreeChanges};
use crate::names::to_path;
use crate::store::private_folder;
use crate::{
    Blobs, Command, Connection, Content, Environment, Error, Located, Note, SandboxOptions, Secrets, Window, blocking,
};
use apply::OnMismatch;
use async_trait::async_trait;
use braid_shared::api::FileFacts;
use braid_shared::event::FilesChanged;
use braid_shared::{CallId, ChangeSet, FileChange, FileVersion, FolderChange, Hash, Text};
use env_files::EnvFiles;
use keeper::Keeper;
use layout::Layout;
use parking_lot::Mutex;
use pending::Pending;
use sandbox::Enclosure;
use scan::Scanner;
use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio::io::AsyncRead;
use tokio::net::TcpStream;
use tracker::Tracker;
use turns::Turns;
use worktree::{Copies, Links};

const PENDING: &str = "pending";

/// Whether the session with this store has a git command that is running in its workspace, or died there with Braid.
pub fn has_unfinished_git(store: &Path) -> bool {
    !Pending::new(store.join(PENDING)).git_journals().is_empty()
}

/// What a [`Local`] is opened with.
pub struct LocalOptions {
    /// The folder that the agents work in.
    pub root: PathBuf,
    /// The session's store.
    pub blobs: Blobs,
    /// Braid's data and config, which no agent may see. The store and common credential files are always hidden.
    /// One inside the workspace that does not exist is made, as a folder, unless it is also in `protected`.
    pub hidden: Vec<PathBuf>,
    /// Paths that need approval to change, beyond the built-in list. They may be relative to the root.
    pub protected: Vec<PathBuf>,
    /// How the sandbox differs from the default.
    pub sandbox: SandboxOptions,
    /// Whether to watch the writes of commands where the system allows. Otherwise the tree is scanned.
    pub watch: bool,
    /// Whether this machine is a container for these agents alone, so that its `/tmp` is theirs.
    pub is_container: bool,
    /// What names the package caches. By default that is the root.
    pub project: Option<Hash>,
    /// Is told what calls changed.
    pub on_change: OnChange,
}

impl LocalOptions {
    /// Options that add nothing to the built-in lists, and tell nobody of changes.
    pub fn new(root: impl Into<PathBuf>, blobs: Blobs) -> Self {
        let on_change = Arc::new(drop);
        Self {
            root: root.into(),
            blobs,
            hidden: Vec::new(),
            protected: Vec::new(),
            sandbox: SandboxOptions::default(),
            watch: true,
            is_container: false,
            project: None,
            on_change,
        }
    }
}

/// A folder on this machine. Clones share everything.
#[derive(Clone)]
pub struct Local {
    layout: Arc<Layout>,
    blobs: Blobs,
    watch: bool,
    tracker: Arc<Tracker>,
    scanner: Arc<Mutex<Scanner>>,
    turns: Turns,
    enclosure: Arc<Enclosure>,
    /// A worktree shares those of the workspace, which its commands can read.
    env_files: Arc<EnvFiles>,
    copies: Arc<Copies>,
    /// Present in a worktree.
    links: Option<Arc<Links>>,
    /// The files that a worker on another machine has yet to be given. Absent while there is none.
    touched: Arc<Mutex<Option<HashSet<Text>>>>,
    /// What commands get beside this process's environment.
    variables: Arc<[(String, String)]>,
}

fn touch(touched: &Mutex<Option<HashSet<Text>>>, changes: &[FileChange]) {
    if let Some(touched) = &mut *touched.lock() {
        touched.extend(changes.iter().map(|change| change.path.clone()));
    }
}

impl Local {
    /// Checks the folder, and writes nothing.
    pub fn open(options: LocalOptions) -> Result<Self, Error> {
        let layout = Arc::new(Layout::new(&options)?);
        let (pending, env_files) = (Pending::new(layout.store.join(PENDING)), EnvFiles::new(layout.clone()));
        Ok(Self::with(layout, options.blobs, options.watch, pending, env_files, options.on_change))
    }

    fn with(
        layout: Arc<Layout>,
        blobs: Blobs,
        watch: bool,
        pending: Pending,
        env_files: Arc<EnvFiles>,
        on_change: OnChange,
    ) -> Self {
        let (root, watched) = (layout.root.clone(), env_files.clone());
        let touched: Arc<Mutex<Option<HashSet<Text>>>> = Arc::default();
        let noted = touched.clone();
        let on_change = Arc::new(move |files: FilesChanged| {
            touch(&noted, &files.changes);
            files.changes.iter().for_each(|change| watched.note(&root.join(to_path(&change.path))));
            on_change(files);
        });
        let tracker = Tracker::new(layout.clone(), Keeper::new(blobs.clone()), pending, on_change).into();
        let (turns, scanner, enclosure, copies, links, variables) = Default::default();
        Self { layout, blobs, watch, tracker, scanner, turns, enclosure, env_files, copies, links, touched, variables }
    }

    /// See [`Environment::showing`].
    pub(crate) fn opening(&self, opened: Vec<PathBuf>) -> Self {
        let layout = if opened.is_empty() { self.layout.clone() } else { self.layout.showing(opened).into() };
        Self { layout, ..self.clone() }
    }

    /// Makes a set of changes that no call reports.
    async fn change(&self, set: ChangeSet, on_mismatch: OnMismatch) -> Result<(), Error> {
        self.blocking(move |this| {
            let applied = this.apply_set(&set, on_mismatch);
            touch(&this.touched, &set.changes);
            applied
        })
        .await
    }

    /// The same reader, who must not be shown the secrets of the `.env` files either. `path` may be one of those.
    fn wary(&self, reader: Reader, path: &Path) -> Reader {
        self.env_files.note(&self.layout.root.join(path));
        self.env_files.note_opened(&self.layout.opened);
        self.env_files.look_everywhere();
        Reader { secrets: [reader.secrets, self.env_files.secrets()].concat().into(), ..reader }
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let this = self.clone();
        blocking(move || work(&this)).await
    }

    /// The same for the reads and writes of files, which many agents ask for at the same moment.
    async fn blocking_in_turn<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let this = self.clone();
        self.turns.run(move || work(&this)).await
    }
}

#[async_trait]
impl Environment for Local {
    fn root(&self) -> &Path {
        &self.layout.root
    }

    fn sandbox_problem(&self) -> Option<&str> {
        sandbox_problem()
    }

    fn secrets(&self) -> Secrets {
        self.env_files.secrets()
    }

    async fn find_secrets(&self) -> Result<Secrets, Error> {
        self.blocking_in_turn(|this| {
            this.env_files.look_afresh();
            Ok(this.env_files.secrets())
        })
        .await
    }

    fn showing(&self, opened: Vec<PathBuf>) -> Arc<dyn Environment> {
        Arc::new(self.opening(opened))
    }

    fn as_worktree(&self) -> Option<&Local> {
        self.links.as_ref().map(|_| self)
    }

    async fn folder_to_open(&self, given: &Path) -> Result<Option<PathBuf>, Error> {
        let given = given.to_owned();
        self.blocking_in_turn(move |this| Ok(this.layout.folder_to_open(&given))).await
    }

    async fn resolve(&self, given: &Path) -> Result<PathBuf, Error> {
        let given = given.to_owned();
        self.blocking_in_turn(move |this| this.layout.locate(&given)).await
    }

    async fn locate(&self, given: &Path) -> Result<Located, Error> {
        let given = given.to_owned();
        self.blocking_in_turn(move |this| {
            let path = this.layout.locate(&given)?;
            let protected = path.is_relative() && protected::Protection::of(&this.layout).covers(&path);
            Ok(Located { path, protected })
        })
        .await
    }

    async fn read(&self, path: PathBuf, window: Window, reader: Reader) -> Result<(Content, Hash), Error> {
        self.blocking_in_turn(move |this| this.read_window(&path, window, &this.wary(reader, &path))).await
    }

    async fn open(&self, path: PathBuf) -> Result<Box<dyn AsyncRead + Send + Unpin>, Error> {
        let (file, _) = self.blocking(move |this| this.open_file(&path)).await?;
        Ok(Box::new(tokio::fs::File::from_std(file)))
    }

    async fn describe(&self, given: Vec<Text>) -> Result<Vec<Option<FileFacts>>, Error> {
        self.blocking(move |this| {
            let describe = |path: &Text| {
                let (_, stamp) = this.open_file(&this.layout.locate(Path::new(&**path)).ok()?).ok()?;
                let changed_at = stamp.changed_at().duration_since(std::time::UNIX_EPOCH).ok()?.as_millis() as u64;
                Some(FileFacts { size: stamp.size, changed_at })
            };
            Ok(given.iter().map(describe).collect())
        })
        .await
    }

    async fn search(&self, search: Search, max_bytes: usize, reader: Reader) -> Result<String, Error> {
        self.blocking(move |this| {
            // An agent may look into its `/tmp` before anything is there.
            private_folder(&this.layout.scratch()).ok();
            match &search {
                Search::List(path) => this.list(path, max_bytes),
                Search::Glob { pattern, path } => this.glob(pattern, path, max_bytes, &reader.cancel),
                Search::Grep(grep) => this.grep(grep, max_bytes, &this.wary(reader, grep.path.as_ref())),
            }
        })
        .await
    }

    async fn find_paths(&self, typed: String, limit: usize) -> Result<Vec<String>, Error> {
        self.blocking(move |this| this.paths_like(&typed, limit)).await
    }

    async fn inspect(&self, files: Vec<Text>, folders: Vec<Text>) -> Result<Inspection, Error> {
        self.blocking_in_turn(move |this| this.inspect_paths(files, folders)).await
    }

    async fn write(&self, call: CallId, path: Text, before: Option<FileVersion>, bytes: Vec<u8>) -> Result<(), Error> {
        self.blocking_in_turn(move |this| this.write_file(call, path, before, &bytes)).await
    }

    async fn apply(&self, set: ChangeSet) -> Result<(), Error> {
        self.change(set, OnMismatch::Fail).await
    }

    async fn reverse(&self, set: ChangeSet) -> Result<(), Error> {
        let file = |FileChange { path, before, after }| FileChange { path, before: after, after: before };
        let folder = |FolderChange { path, before, after }| FolderChange { path, before: after, after: before };
        let inverse = ChangeSet {
            changes: set.changes.into_iter().rev().map(file).collect(),
            folders: set.folders.into_iter().map(folder).collect(),
        };
        self.change(inverse, OnMismatch::Skip).await
    }

    async fn spawn(&self, call: CallId, command: Command, secrets: Secrets) -> Result<Box<dyn Process>, Error> {
        Ok(Box::new(self.start(call, command, secrets)?))
    }

    async fn connect(&self, call: CallId, port: u16) -> Result<Box<dyn Connection>, Error> {
        let loopback =
            [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()].map(|ip| SocketAddr::new(ip, port));
        let stream = match self.enclosure.connect(call, port).await {
            Some(connected) => connected,
            None => TcpStream::connect(&loopback[..]).await,
        };
        let stream = stream.and_then(|stream| stream.set_nodelay(true).map(|()| stream));
        Ok(Box::new(stream.map_err(|source| Error::Connect { port, source })?))
    }

    async fn take_back_git(&self) -> Result<Vec<(CallId, Note)>, Error> {
        self.blocking(|this| Ok(watch::take_back_after_crash(&this.tracker))).await
    }

    async fn recover(&self) -> Result<Vec<FilesChanged>, Error> {
        self.blocking(|this| this.tracker.pending.recover(&this.layout, &this.tracker.keeper).map_err(Error::Storage))
            .await
    }

    async fn checkpoint(&self) -> Result<(), Error> {
        self.blocking(|this| {
            if this.links.is_none()
                && let Err(error) = this.clear_unused_copies()
            {
                tracing::warn!(%error, "unused copies of the workspace were not removed");
            }
            this.tracker.pending.clear().map_err(Error::Storage)
        })
        .await
    }

    async fn isolate(
        &self,
        task: CallId,
        secrets: Secrets,
        on_change: OnChange,
    ) -> Result<Arc<dyn Environment>, Error> {
        Ok(Arc::new(self.blocking(move |this| this.worktree(task, &secrets, on_change)).await?))
    }

    async fn worktree_changes(&self, task: CallId, written: Vec<Text>) -> Result<WorktreeChanges, Error> {
        self.blocking(move |this| this.compare_worktree(task, &written)).await
    }

    async fn expect_unwatched_writes(&self) -> Result<(), Error> {
        self.blocking(Self::break_links).await
    }

    async fn import_commits(&self, bundle: Text) -> Result<Vec<Text>, Error> {
        self.blocking(move |this| this.unbundle(&bundle).map_err(Error::at(Path::new(&*bundle)))).await
    }

    async fn set_aside(&self, task: CallId, paths: Vec<Text>) -> Result<Option<PathBuf>, Error> {
        self.blocking(move |this| this.copy_from_worktree(task, &paths).map_err(Error::Storage)).await
    }

    async fn discard_worktrees(&self, tasks: Vec<CallId>) -> Result<(), Error> {
        self.blocking(move |this| this.remove_worktrees(&tasks).map_err(Error::Storage)).await
    }
}
