//! The handle through which one session works in one folder.

use crate::files::Agents;
use crate::history::History;
use crate::layout::{Layout, Located};
use crate::protected::is_protected;
use crate::{Blobs, Error};
use braid_shared::event::FilesChanged;
use braid_shared::{AgentId, CallId, Text};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use tokio::sync::OwnedMutexGuard;

/// Paths share this many queues, which also bounds the threads that file tools occupy.
const QUEUES: usize = 16;

pub(crate) type OnChange = Arc<dyn Fn(FilesChanged) + Send + Sync>;

/// What a [`Workspace`] is opened with.
pub struct Options {
    /// The folder that the agents work in.
    pub root: PathBuf,
    /// The session's store.
    pub blobs: Blobs,
    /// Braid's data and config, which no agent may see. The store and common credential files are always hidden.
    /// One inside the workspace that does not exist is made, as a folder, unless it is also in `protected`.
    pub hidden: Vec<PathBuf>,
    /// Paths that need approval to change, beyond the built-in list. They may be relative to the root.
    pub protected: Vec<PathBuf>,
    /// Values to keep out of the environment and output of commands.
    pub secrets: Vec<String>,
    /// Called in the true order of changes, once their content is in the store. It must not block.
    pub on_change: Arc<dyn Fn(FilesChanged) + Send + Sync>,
}

impl Options {
    /// Options that add nothing to the built-in lists, and tell nobody of changes.
    pub fn new(root: impl Into<PathBuf>, blobs: Blobs) -> Self {
        let (hidden, protected, secrets) = Default::default();
        Self { root: root.into(), blobs, hidden, protected, secrets, on_change: Arc::new(drop) }
    }
}

/// Who is acting.
#[derive(Debug, Clone)]
pub struct Actor {
    /// The agent.
    pub agent: AgentId,
    /// What other agents are told after "changed by".
    pub name: Text,
    /// Its tool call.
    pub call: CallId,
}

/// One session's view of a folder. Clones share everything.
#[derive(Clone)]
pub struct Workspace(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub layout: Arc<Layout>,
    pub blobs: Blobs,
    pub on_change: OnChange,
    pub secrets: Arc<Mutex<Arc<[String]>>>,
    pub agents: Mutex<Agents>,
    /// When a sweep last found something at each protected path.
    pub swept: Mutex<HashMap<PathBuf, SystemTime>>,
    /// Held across disk work, so once the workspace is in use, only taken on a blocking thread.
    pub history: Mutex<History>,
    queues: [Arc<tokio::sync::Mutex<()>>; QUEUES],
    hasher: RandomState,
}

impl Workspace {
    /// Checks the folder, and neither scans nor writes anything.
    pub fn open(options: Options) -> Result<Self, Error> {
        let layout = Layout::new(&options)?;
        Ok(Self::with(layout, options.blobs, options.on_change, Arc::new(Mutex::new(options.secrets.into()))))
    }

    pub(crate) fn with(layout: Layout, blobs: Blobs, on_change: OnChange, secrets: Arc<Mutex<Arc<[String]>>>) -> Self {
        let layout = Arc::new(layout);
        let history = Mutex::new(History::new(layout.clone(), blobs.clone(), on_change.clone()));
        let (agents, swept, queues, hasher) = Default::default();
        Self(Arc::new(Shared { layout, blobs, on_change, secrets, agents, swept, history, queues, hasher }))
    }

    /// The folder, with its links resolved.
    pub fn root(&self) -> &Path {
        &self.0.layout.root
    }

    /// The session's store.
    pub fn blobs(&self) -> &Blobs {
        &self.0.blobs
    }

    /// The values that are kept out of environments and output.
    pub fn secrets(&self) -> Arc<[String]> {
        self.0.secrets.lock().clone()
    }

    /// Replaces those values, here and in every worktree, as when the user has entered a new key.
    pub fn set_secrets(&self, secrets: Vec<String>) {
        *self.0.secrets.lock() = secrets.into();
    }

    /// Where a path leads, if agents may read there.
    pub fn locate(&self, path: impl AsRef<Path>) -> Result<Located, Error> {
        let path = self.resolve(path)?;
        Ok(Located { protected: path.is_relative() && is_protected(&self.0.layout, &path), path })
    }

    /// The [`Located::path`] alone, which is quicker to find.
    pub fn resolve(&self, path: impl AsRef<Path>) -> Result<PathBuf, Error> {
        self.0.layout.locate(path.as_ref())
    }

    /// Waits for the earlier calls on a located path.
    pub(crate) async fn turn(&self, path: &Path) -> OwnedMutexGuard<()> {
        self.0.queues[self.0.hasher.hash_one(path) as usize % QUEUES].clone().lock_owned().await
    }
}

impl std::fmt::Debug for Workspace {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Workspace").field(&self.root()).finish()
    }
}
