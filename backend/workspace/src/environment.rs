//! The seam between Braid and the machine where an agent's files are and its commands run.
//!
//! Requests and answers are plain values. An environment knows nothing of agents, approvals or the log. It puts the
//! content of the versions that it names in the session's store, and passes what calls change to an [`OnChange`].

use crate::{Command, Error, Finished, Local, Secrets};
use async_trait::async_trait;
use braid_shared::api::FileFacts;
use braid_shared::event::{Commits, FilesChanged};
use braid_shared::{Attachment, CallId, ChangeSet, FileVersion, Hash, Text};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

/// Is told what calls changed. The changes to any one file arrive in their true order. It must not block.
pub type OnChange = Arc<dyn Fn(FilesChanged) + Send + Sync>;

/// One folder that agents work in. Paths are as [`Environment::resolve`] gives them, unless they are called `given`.
#[async_trait]
pub trait Environment: Send + Sync {
    /// The folder, or for one on another machine, its worktree here.
    fn root(&self) -> &Path;

    /// Why commands cannot be sandboxed there, if they cannot.
    fn sandbox_problem(&self) -> Option<&str>;

    /// The secret values of its `.env` files, as far as they have been read. See [`redact`](crate::redact).
    fn secrets(&self) -> Secrets;

    /// The same, after reading those files as they are now. The first call waits for the search of the whole tree.
    async fn find_secrets(&self) -> Result<Secrets, Error>;

    /// The same folder, for a call that may also read at these absolute paths. See [`Environment::folder_to_open`].
    fn showing(&self, opened: Vec<PathBuf>) -> Arc<dyn Environment>;

    /// Itself, if it is a worktree on this machine.
    fn as_worktree(&self) -> Option<&Local>;

    /// The hidden folder, or the file, that the user would have to open for agents to read at a path. There is none if
    /// they can read there already, or if no approval can open it.
    async fn folder_to_open(&self, given: &Path) -> Result<Option<PathBuf>, Error>;

    /// Where a path leads, if agents may read there. See [`Located::path`].
    async fn resolve(&self, given: &Path) -> Result<PathBuf, Error>;

    /// Where a path leads, and whether it is protected.
    async fn locate(&self, given: &Path) -> Result<Located, Error>;

    /// Part of a file, and the [fingerprint](FileState::File) or hash of the version that it is from.
    async fn read(&self, path: PathBuf, window: Window, reader: Reader) -> Result<(Content, Hash), Error>;

    /// All of a regular file, as for a download.
    async fn open(&self, path: PathBuf) -> Result<Box<dyn AsyncRead + Send + Unpin>, Error>;

    /// For each path, the facts of the regular file that it leads to, if agents may read one there.
    async fn describe(&self, given: Vec<Text>) -> Result<Vec<Option<FileFacts>>, Error>;

    /// The lines that answer a search, in at most `max_bytes`.
    async fn search(&self, search: Search, max_bytes: usize, reader: Reader) -> Result<String, Error>;

    /// The files and folders whose path is most like what a person has typed, the best first. A folder's ends in `/`.
    async fn find_paths(&self, typed: String, limit: usize) -> Result<Vec<String>, Error>;

    /// What is at these paths now. The content of each file goes to the store.
    async fn inspect(&self, files: Vec<Text>, folders: Vec<Text>) -> Result<Inspection, Error>;

    /// Gives one file new content for a call, makes any missing folders, and reports that. It fails with
    /// [`Error::Changed`] unless the file is still `before`.
    async fn write(&self, call: CallId, path: Text, before: Option<FileVersion>, bytes: Vec<u8>) -> Result<(), Error>;

    /// Makes changes whose intent the caller has recorded, and so reports nothing. It stops at the first failure,
    /// and at a file that is not its `before`.
    async fn apply(&self, set: ChangeSet) -> Result<(), Error>;

    /// Takes back however much of an [`Environment::apply`] was done, in this process or in one that died.
    async fn reverse(&self, set: ChangeSet) -> Result<(), Error>;

    /// Starts a command, without a terminal or input.
    async fn spawn(&self, call: CallId, command: Command, secrets: Secrets) -> Result<Box<dyn Process>, Error>;

    /// Connects to a port that a call's running command listens on.
    async fn connect(&self, call: CallId, port: u16) -> Result<Box<dyn Connection>, Error>;

    /// Takes back the git commands that died with an earlier process, and gives what each one's agent should know.
    /// It comes before [`Environment::recover`].
    async fn take_back_git(&self) -> Result<Vec<(CallId, crate::Note)>, Error>;

    /// What calls changed since the last [`Environment::checkpoint`], reported or not, as a process that died left it.
    async fn recover(&self) -> Result<Vec<FilesChanged>, Error>;

    /// Lets it forget what it kept for [`Environment::recover`] and for worktrees that are gone. Nothing may be running.
    async fn checkpoint(&self) -> Result<(), Error>;

    /// The worktree of a task: a copy of the files as they are now, unless it exists already.
    async fn isolate(&self, task: CallId, secrets: Secrets, on_change: OnChange)
    -> Result<Arc<dyn Environment>, Error>;

    /// How a task's worktree differs from its start. Ignored files count only if they are among `written`.
    async fn worktree_changes(&self, task: CallId, written: Vec<Text>) -> Result<WorktreeChanges, Error>;

    /// Comes before something other than this environment, such as an MCP server, may write in its folder.
    async fn expect_unwatched_writes(&self) -> Result<(), Error>;

    /// Adds the commits in a [`Commits::bundle`] to the folder's repository, if it has one, and gives the names that
    /// reach them. No branch, index or file changes, and no hook runs.
    async fn import_commits(&self, bundle: Text) -> Result<Vec<Text>, Error>;

    /// Copies these paths of a task's worktree to a folder that agents may read, and gives that unless it is empty.
    async fn set_aside(&self, task: CallId, paths: Vec<Text>) -> Result<Option<PathBuf>, Error>;

    /// Deletes the worktrees of these tasks.
    async fn discard_worktrees(&self, tasks: Vec<CallId>) -> Result<(), Error>;
}

/// A running command. Every process that it starts ends with it, as they do if this is dropped or Braid dies.
#[async_trait]
pub trait Process: Send {
    /// Asks it to end now.
    fn kill(&self);

    /// Waits until it has ended and its changes are reported. Dropping the future loses nothing.
    async fn wait(&mut self) -> Result<Finished, Error>;
}

/// A stream of bytes in both directions.
pub trait Connection: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Connection for T {}

/// A path with its links and `..` resolved.
#[derive(Debug, Clone, PartialEq)]
pub struct Located {
    /// Relative to the workspace, which is itself the empty path. Absolute for uploads, saved output, `/tmp`
    /// and opened folders.
    pub path: PathBuf,
    /// Whether a change to it could widen an agent's rights, and so needs the user's approval.
    pub protected: bool,
}

/// Whom a read or a search is for.
#[derive(Clone)]
pub struct Reader {
    /// What they must not be shown even half of.
    pub secrets: Secrets,
    /// Fires when they no longer want it.
    pub cancel: CancellationToken,
}

/// The part of a text file to read.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Window {
    /// The first line, counted from 1.
    pub offset: u64,
    /// How many bytes of that line to skip.
    pub column: u64,
    /// The most lines to give.
    pub limit: usize,
    /// The most bytes to give.
    pub max_bytes: usize,
}

/// What a file holds.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Content {
    /// Lines, each after its number and a tab. If there are more, a last line in brackets says how to get them.
    Text(String),
    /// An image, now in the session's store.
    Image(Attachment),
    /// A [`Container`](crate::Container), whose text only a parser can give.
    Document {
        /// Its length in bytes.
        size: u64,
    },
    /// Something else.
    Binary {
        /// Its length in bytes.
        size: u64,
    },
}

/// A way to find files. Its paths are as an agent gave them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Search {
    /// The entries of this folder.
    List(String),
    /// The files whose path matches a pattern.
    Glob {
        /// The pattern.
        pattern: String,
        /// The folder to search.
        path: String,
    },
    /// The lines that match a pattern.
    Grep(Grep),
}

/// A search by content.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Grep {
    /// A regular expression, matched within single lines.
    pub pattern: String,
    /// The file or folder to search. Empty for the whole workspace.
    pub path: String,
    /// Which files to search, or with `!` first, which not to.
    pub glob: Option<String>,
}

/// The answer to [`Environment::inspect`].
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Inspection {
    /// What is at each path that was asked about as a file.
    pub files: HashMap<Text, FileState>,
    /// The mode of each of the folders that exists.
    pub folders: HashMap<Text, u32>,
}

/// What is at a path where a file is expected or wanted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum FileState {
    /// A file or a link.
    File {
        /// Its version.
        version: FileVersion,
        /// A hash of its size and times, which stands for the content of a file too large to hash at every read.
        fingerprint: Hash,
    },
    /// Nothing.
    Absent,
    /// Nothing, and this path above it is not a folder.
    Below(Text),
    /// A folder, with these things in it that are not folders.
    Folder(Vec<Text>),
    /// A pipe, a socket or a device.
    Special,
    /// It cannot be looked at, for this reason.
    Closed(Text),
}

/// The answer to [`Environment::worktree_changes`].
#[derive(Debug, Default)]
pub struct WorktreeChanges {
    /// The changes, from the start of the worktree to now.
    pub set: ChangeSet,
    /// Those of its files that are protected in the folder that it was copied from.
    pub protected: Vec<Text>,
    /// The ignored files and folders that were made or changed in it, other than those that can be made again.
    pub ignored: Vec<Text>,
    /// Those of its files that something unwatched changed, which may have meant another worktree.
    pub uncertain: Vec<Text>,
    /// The ignored files and folders that were too large to be copied into it.
    pub not_copied: Vec<Text>,
    /// The commits that were made in it.
    pub commits: Option<Commits>,
}
