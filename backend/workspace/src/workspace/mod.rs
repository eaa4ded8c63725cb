//! The handle through which one session works in one folder, wherever that is.

mod carry;
mod commit;
mod conflicts;
mod near_miss;
mod write;

pub use commit::{GitStatus, UnfinishedCommit};
pub use conflicts::Unmerged;
pub use write::{Change, Written};

use crate::environment::{Process, Reader, Search};
use crate::names::{to_text, words};
use crate::store::REDACTED;
use crate::{
    Blobs, Command, Content, Environment, Error, Finished, Grep, Located, Secrets, Window, is_env_file, joined,
};
use braid_shared::{AgentId, CallId, FileVersion, Hash, SeenFile, Text};
use parking_lot::Mutex;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tokio::io::AsyncRead;
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Paths share this many queues, which also bounds the threads that file tools occupy.
const QUEUES: usize = 16;
/// How much of a folder's listing is searched for a name like one that is missing.
const MAX_LISTING_BYTES: usize = 100_000;
const HINT_TIME: Duration = Duration::from_secs(1);

/// What a workspace asks of the session's log. Paths are as records spell them.
pub trait History: Send + Sync {
    /// The version of a file that an agent last read or wrote whole. See [`SeenFile::hash`].
    fn seen(&self, agent: AgentId, path: &str) -> Option<Hash>;

    /// Who made this version of a file, in words for another agent, if it is the latest on record.
    fn writer(&self, path: &str, version: &FileVersion) -> Option<Text>;
}

/// For a workspace outside any session, as in a test of a tool. No agent has read anything.
pub struct NoHistory;

impl History for NoHistory {
    fn seen(&self, _: AgentId, _: &str) -> Option<Hash> {
        None
    }

    fn writer(&self, _: &str, _: &FileVersion) -> Option<Text> {
        None
    }
}

/// One tool call, and on whose behalf. Clones share what the call has done.
#[derive(Debug, Clone)]
pub struct Actor {
    /// The agent.
    pub agent: AgentId,
    /// What other agents are told after "changed by".
    pub name: Text,
    /// Its tool call.
    pub call: CallId,
    /// The one protected path that the call may write. Whoever asked the user sets it, so that a link which has
    /// changed since cannot lead the write elsewhere.
    pub approved: Option<PathBuf>,
    /// Its writes and commands, which go on to their end even if their caller gives up.
    effects: TaskTracker,
    seen: Arc<Mutex<Option<SeenFile>>>,
}

impl Actor {
    /// A call that has done nothing yet.
    pub fn new(agent: AgentId, name: Text, call: CallId) -> Self {
        Self { agent, name, call, approved: None, effects: TaskTracker::new(), seen: Arc::default() }
    }

    /// Waits until all that the call changed is reported. Gives the version of a file that it showed its agent, which
    /// belongs in its result. A file that it wrote whole is not given, since the record of that change says the same.
    pub async fn finish(&self) -> Option<SeenFile> {
        self.effects.close();
        self.effects.wait().await;
        self.seen.lock().take()
    }

    fn saw(&self, path: Text, hash: Hash) {
        *self.seen.lock() = Some(SeenFile { path, hash });
    }
}

/// One session's view of a folder. Clones share everything.
#[derive(Clone)]
pub struct Workspace {
    environment: Arc<dyn Environment>,
    shared: Arc<Shared>,
}

struct Shared {
    blobs: Blobs,
    history: Arc<dyn History>,
    secrets: Arc<Mutex<Secrets>>,
    queues: [Arc<tokio::sync::Mutex<()>>; QUEUES],
    hasher: RandomState,
}

impl Workspace {
    /// A workspace in `environment`, which keeps content in `blobs`.
    pub fn new(environment: Arc<dyn Environment>, blobs: Blobs, history: Arc<dyn History>, secrets: Secrets) -> Self {
        Self::with(environment, blobs, history, Arc::new(Mutex::new(secrets)))
    }

    /// Another folder of the same session, such as a worktree.
    pub fn beside(&self, environment: Arc<dyn Environment>, history: Arc<dyn History>) -> Self {
        Self::with(environment, self.shared.blobs.clone(), history, self.shared.secrets.clone())
    }

    fn with(
        environment: Arc<dyn Environment>,
        blobs: Blobs,
        history: Arc<dyn History>,
        secrets: Arc<Mutex<Secrets>>,
    ) -> Self {
        let shared = Shared { blobs, history, secrets, queues: Default::default(), hasher: RandomState::new() };
        Self { environment, shared: shared.into() }
    }

    /// The same workspace, for a call that may also read at these paths. See [`Environment::showing`].
    pub fn showing(&self, opened: Vec<PathBuf>) -> Self {
        Self { environment: self.environment.showing(opened), shared: self.shared.clone() }
    }

    /// Where its files are and its commands run.
    pub fn environment(&self) -> &dyn Environment {
        &*self.environment
    }

    /// The folder, with its links resolved.
    pub fn root(&self) -> &Path {
        self.environment().root()
    }

    /// The session's store.
    pub fn blobs(&self) -> &Blobs {
        &self.shared.blobs
    }

    /// The values that are kept from agents: those that it was given, and those of its `.env` files.
    pub fn secrets(&self) -> Secrets {
        [self.given_secrets(), self.environment.secrets()].concat().into()
    }

    fn given_secrets(&self) -> Secrets {
        self.shared.secrets.lock().clone()
    }

    /// Replaces the values that it was given, here and in every worktree, as when the user has entered a new key.
    pub fn set_secrets(&self, secrets: Vec<String>) {
        *self.shared.secrets.lock() = secrets.into();
    }

    /// Where a path leads, if agents may read there.
    pub async fn locate(&self, path: impl AsRef<Path>) -> Result<Located, Error> {
        self.environment().locate(path.as_ref()).await
    }

    /// The [`Located::path`] alone, which is quicker to find.
    pub async fn resolve(&self, path: impl AsRef<Path>) -> Result<PathBuf, Error> {
        self.environment().resolve(path.as_ref()).await
    }

    /// Opens a regular file that agents may read, as for a download.
    pub async fn open_file(&self, path: &str) -> Result<Box<dyn AsyncRead + Send + Unpin>, Error> {
        self.environment().open(self.resolve(path).await?).await
    }

    /// Reads a file for an agent, which may then replace that version of it, unless it is a document.
    pub async fn read(
        &self,
        actor: &Actor,
        path: &str,
        window: Window,
        cancel: &CancellationToken,
    ) -> Result<Content, Error> {
        let path = self.resolve(path).await?;
        drop(self.turn(&path).await);
        let read = self.environment().read(path.clone(), window, self.reader(cancel)).await;
        let (content, hash) = self.suggesting(read).await?;
        if path.is_relative() && !matches!(content, Content::Document { .. }) {
            actor.saw(to_text(&path), hash);
        }
        Ok(content)
    }

    /// A folder's entries, one a line. A folder's name ends in `/`, and a link's is followed by its target.
    pub async fn list(&self, path: &str, max_bytes: usize) -> Result<String, Error> {
        self.search(Search::List(path.into()), max_bytes, &CancellationToken::new()).await
    }

    /// The paths of the files below `path` that match a pattern, in order, one a line.
    pub async fn glob(
        &self,
        pattern: &str,
        path: &str,
        max_bytes: usize,
        cancel: &CancellationToken,
    ) -> Result<String, Error> {
        self.search(Search::Glob { pattern: pattern.into(), path: path.into() }, max_bytes, cancel).await
    }

    /// The matching lines, in order, as `path:number:text`. Binary files and links are passed over.
    pub async fn grep(&self, grep: Grep, max_bytes: usize, cancel: &CancellationToken) -> Result<String, Error> {
        self.search(Search::Grep(grep), max_bytes, cancel).await
    }

    async fn search(&self, search: Search, max_bytes: usize, cancel: &CancellationToken) -> Result<String, Error> {
        self.suggesting(self.environment().search(search, max_bytes, self.reader(cancel)).await).await
    }

    /// The same result, except that the error for a missing path names the one that was likely meant, if there is one.
    async fn suggesting<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        let Err(Error::NotFound(path)) = result else { return result };
        if let Some((path, similar)) = self.similar_neighbour(&path).await {
            return Err(Error::Misnamed { path, similar });
        }
        Err(match self.namesake(&path).await {
            Some(similar) => Error::Misnamed { path, similar },
            None => Error::NotFound(path),
        })
    }

    /// The first part of a path that is missing, and a nearly equal name beside that.
    async fn similar_neighbour(&self, path: &Path) -> Option<(PathBuf, PathBuf)> {
        for missing in path.ancestors() {
            let (folder, name) = missing.parent().zip(missing.file_name())?;
            let Some(listing) = self.glance(Search::List(folder.to_string_lossy().into())).await else { continue };
            let names = listing.lines().map(|line| line.split(" -> ").next().unwrap_or(line).trim_end_matches('/'));
            let similar = near_miss::closest_name(&name.to_string_lossy(), names).filter(|similar| *similar != name)?;
            return Some((missing.into(), folder.join(similar)));
        }
        None
    }

    /// The only file of that name elsewhere in the workspace. Hyphens and underscores count as the same.
    async fn namesake(&self, path: &Path) -> Option<PathBuf> {
        let pattern = globset::escape(path.file_name()?.to_str()?).replace('_', "-").replace('-', "[-_]");
        let found = self.glance(Search::Glob { pattern, path: String::new() }).await?;
        let [only] = found.lines().collect::<Vec<_>>()[..] else { return None };
        // A line in brackets says that nothing was found.
        (!only.starts_with('[')).then(|| only.into())
    }

    /// A search that is only for a hint, and so is given little time.
    async fn glance(&self, search: Search) -> Option<String> {
        let cancel = CancellationToken::new();
        let _stop_searching = cancel.clone().drop_guard();
        let found = self.environment().search(search, MAX_LISTING_BYTES, self.reader(&cancel));
        tokio::time::timeout(HINT_TIME, found).await.ok()?.ok()
    }

    /// Starts a command that outlasts its call.
    pub async fn spawn(&self, call: CallId, command: Command) -> Result<Box<dyn Process>, Error> {
        if command.script.contains(REDACTED)
            && let Some(file) = words(&command.script).find(|word| is_env_file(word.as_ref()))
        {
            return Err(Error::Redacted(file.into()));
        }
        self.environment().spawn(call, command, self.given_secrets()).await
    }

    /// Runs a command, and reports the files that it changed before returning. Every process that it starts ends
    /// with it, as they do on `cancel`, if this future is dropped, or if Braid dies.
    pub async fn run(&self, actor: &Actor, command: Command, cancel: &CancellationToken) -> Result<Finished, Error> {
        let (this, call, stop) = (self.clone(), actor.call, cancel.child_token());
        let _stop_on_drop = stop.clone().drop_guard();
        let run = async move {
            let mut process = this.spawn(call, command).await?;
            if let Some(finished) = stop.run_until_cancelled(process.wait()).await {
                return finished;
            }
            process.kill();
            process.wait().await
        };
        joined(actor.effects.spawn(run).await)
    }

    fn reader(&self, cancel: &CancellationToken) -> Reader {
        Reader { secrets: self.given_secrets(), cancel: cancel.clone() }
    }

    /// Waits for the earlier writes to a located path.
    async fn turn(&self, path: &Path) -> OwnedMutexGuard<()> {
        self.shared.queues[self.shared.hasher.hash_one(path) as usize % QUEUES].clone().lock_owned().await
    }
}

impl std::fmt::Debug for Workspace {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Workspace").field(&self.root()).finish()
    }
}
