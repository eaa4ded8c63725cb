//! What the server and a worker say to each other. Paths are spelled as in records.

use crate::environment::{Search, Window};
use crate::local::exchange::{Listing, Refs, Seed};
use crate::names::{to_path, to_text};
use crate::{Error, Finished, Question, Sandbox};
use braid_shared::{CallId, FileVersion, Hash, Text};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// What `braid worker --protocol` prints. A server uses only a worker that prints the same as itself.
pub const PROTOCOL: &str = concat!(env!("CARGO_PKG_VERSION"), "-1");

/// The first message of a stream that the server opens. Each answer is a [`Reply`] of the type in brackets.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Makes the worker's folder. It comes first. ([`Facts`])
    Begin(Beginning),
    /// Shows that both ends are alive. (nothing)
    Ping,
    /// Whether a connection reaches any of these addresses. (`bool`)
    Probe(Vec<(String, u16)>),
    /// Gives files these versions. (the hashes that it lacks; then, once it has their content, nothing)
    Put { listing: Arc<Listing>, is_upload: bool },
    /// Makes the repository. (the objects that it lacks; then, once it has their pack, nothing)
    Plant(Arc<Seed>),
    /// What calls have changed since it was last asked. (a list of `FilesChanged`)
    Changes,
    /// The content that it has kept under these hashes. (no reply, only that)
    Fetch(Vec<Hash>),
    /// The repository's refs if they differ from these. (maybe [`Refs`], and then a pack)
    Commits(Refs),
    /// (the path)
    Resolve(Text),
    /// (`Content` and a hash)
    Read(Text, Window),
    /// (the length, and then that many bytes)
    Open(Text),
    /// (the facts of each)
    Describe(Vec<Text>),
    /// (the text)
    Search { search: Search, max_bytes: usize },
    /// (`Inspection`)
    Inspect { files: Vec<Text>, folders: Vec<Text> },
    /// The bytes follow. (nothing)
    Write { call: CallId, path: Text, before: Option<FileVersion>, size: u64 },
    /// [`Order`]s follow. (no reply, but [`Progress`])
    Spawn(Spawning),
    /// (nothing, and then the stream is that connection)
    Connect { call: CallId, port: u16 },
}

pub(super) type Reply<T> = Result<T, Fault>;

#[derive(Serialize, Deserialize)]
pub(super) struct Beginning {
    /// Workers of the same project share the content that they were sent, and package caches.
    pub project: Hash,
    pub is_container: bool,
    pub protected: Vec<Text>,
    pub allow_private: bool,
    pub memory_mib: Option<u64>,
    pub processes: Option<u64>,
    pub scratch_mib: Option<u64>,
}

/// What a worker says of itself.
#[derive(Serialize, Deserialize)]
pub(super) struct Facts {
    /// Where it has the worktree's files.
    pub root: Text,
    /// Its folder for uploads and saved output.
    pub readable: Text,
    pub sandbox_problem: Option<String>,
    pub watcher_problem: Option<String>,
    pub has_git: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Spawning {
    pub call: CallId,
    pub script: String,
    pub sandbox: Option<Sandbox>,
    pub max_bytes: usize,
    pub in_background: bool,
    /// Whether its proxy is to be the server's. Each connection is then a stream that starts with the call's id.
    pub through_server: bool,
}

/// What a worker tells of a running command.
#[derive(Serialize, Deserialize)]
pub(super) enum Progress {
    Output(String),
    Ports(Vec<u16>),
    Asks(Question),
    Ended(Ended),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Ended {
    pub finished: Reply<Finished>,
    pub has_changes: bool,
    /// If not, its changes do not show whether it has made commits.
    pub was_watched: bool,
}

/// What the server tells a running command.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    Answer(Question, bool),
    Kill,
}

/// An [`Error`] on its way. Those that callers tell apart keep their kind, and the others their words.
#[derive(Serialize, Deserialize)]
pub(super) enum Fault {
    NotFound(Text),
    Changed(Text),
    Cancelled,
    Other(String),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error {
            Error::NotFound(path) => Self::NotFound(to_text(&path)),
            Error::Changed(path) => Self::Changed(to_text(&path)),
            Error::Cancelled => Self::Cancelled,
            other => Self::Other(other.to_string()),
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::NotFound(path) => Self::NotFound(to_path(&path)),
            Fault::Changed(path) => Self::Changed(to_path(&path)),
            Fault::Cancelled => Self::Cancelled,
            Fault::Other(words) => Self::Machine(words),
        }
    }
}
