//! A command to run, what it may ask while it runs, and what comes of it.

use braid_shared::Text;
use serde::{Deserialize, Serialize};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

/// What a sandboxed command may do.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Sandbox {
    /// Whether it can change the workspace.
    pub writable: bool,
    /// Whether it shares the machine's network. Otherwise it has the session's, and asks for each host.
    pub network: bool,
}

/// A command to run.
#[derive(Clone)]
pub struct Command {
    /// What bash is given.
    pub script: String,
    /// Absent to run with all of the user's rights.
    pub sandbox: Option<Sandbox>,
    /// When to kill it. The time for which it waits for an answer does not count.
    pub timeout: Duration,
    /// The most bytes of output to give back.
    pub max_bytes: usize,
    /// Is given its output and errors as they come.
    pub live: Arc<dyn Fn(&str) + Send + Sync>,
    /// Answers its questions.
    pub ask: Asker,
    /// Present if it runs in the background. Then `live` gets all of its output however long that is, its changes are
    /// reported as it goes, and it is not paused while a connection waits for an answer.
    pub background: Option<OnPorts>,
}

/// Says whether a command may do what it is held at. The future is dropped if the command ends first.
/// Several questions can be open at once. A command asks each only once, and the answer holds until it ends.
pub type Asker = Arc<dyn Fn(Question) -> Pin<Box<dyn Future<Output = bool> + Send>> + Send + Sync>;

/// Is told the TCP ports that a command listens on, in order, whenever they change. It must not block.
pub type OnPorts = Arc<dyn Fn(Vec<u16>) + Send + Sync>;

impl Command {
    /// A command in the foreground that nobody watches, and whose every question is answered with no.
    pub fn new(script: impl Into<String>, sandbox: Option<Sandbox>, timeout: Duration, max_bytes: usize) -> Self {
        let (live, ask): (_, Asker) = (Arc::new(|_: &str| ()), Arc::new(|_| Box::pin(async { false })));
        Self { script: script.into(), sandbox, timeout, max_bytes, live, ask, background: None }
    }
}

/// What a sandboxed command is held at.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Question {
    /// It connects to this host, which is in lower case and has no port.
    Host(Text),
    /// It is to start on this machine, where nothing would hold back its connections.
    OpenNetwork(Text),
    /// It changes what is protected.
    Write {
        /// The protected file or folder, relative to the workspace if it is inside. A yes covers all of it.
        path: Text,
        /// The change as a unified diff, where that is known. A yes then covers only this change.
        diff: Option<Text>,
    },
}

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Termination {
    /// Its shell exited with this status, which for a signal is 128 and the signal's number.
    Exited(i32),
    /// It was killed at its timeout.
    TimedOut,
    /// It was killed on request.
    Cancelled,
    /// It was killed for going over this limit.
    OverLimit(Limit),
}

/// A limit of sandboxed commands.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Limit {
    /// So many MiB of memory, for all of a command's processes.
    Memory(u64),
    /// So many processes and threads.
    Processes(u64),
    /// So many MiB in the session's `/tmp`.
    Scratch(u64),
}

/// What came of a command. None of its processes is alive.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Finished {
    /// Its output and errors, or their head, their tail and the path of the rest.
    pub output: String,
    /// How it ended.
    pub ending: Termination,
    /// What else its agent should know.
    pub notes: Vec<Note>,
}

/// Something that happened around a command.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Note {
    /// These programs were still running in the background, and were ended.
    Ended(Vec<String>),
    /// It was kept from changing this protected path.
    Refused(Text),
    /// Git was about to replace this file, which someone else changed while git waited for an answer.
    ChangedMeanwhile(Text),
    /// Git was stopped halfway, and all that it had changed was put back, except these files, which someone else has
    /// changed, staged or built on since.
    GitTakenBack(Vec<Text>),
    /// This folder has copies of what those files held before that git command.
    EarlierContent(Text),
    /// Git was stopped at this hook, its last, so what it had done stands.
    GitFinished(Text),
    /// Git was stopped halfway, and putting back what it had changed failed with this error.
    GitLeftHalfway(String),
    /// It was not allowed to connect to this host.
    RefusedHost(Text),
    /// It ended while it waited for leave to connect to this host.
    UnansweredHost(Text),
    /// It was kept from this host, which has a private address and is not one of the user's mirrors.
    PrivateHost(Text),
    /// A host was allowed, but could not be reached. This is its name and the error.
    Unreachable(String),
    /// It seems to have looked for these paths, which the sandbox hides.
    Hidden(Vec<Text>),
    /// The same for paths that no approval opens.
    Closed(Vec<Text>),
    /// It named these paths of the user's, but used the project's own stand-ins for them.
    StandIns(Vec<Text>),
    /// It ran outside the sandbox and named a file in the sandbox's `/tmp`, which is at this path there.
    ScratchElsewhere(Text),
    /// It may have needed these ignored files or folders of the project, which were too large for its worktree.
    NotCopied(Vec<Text>),
    /// These protected paths appeared while it ran, by no write of its that was seen. They were left alone.
    Appeared(Vec<Text>),
    /// Its writes failed, since the store could not take what they would have replaced. This is the store's error.
    StoreFailed(String),
    /// The content of these files was over a limit or unreadable, so their changes cannot be undone.
    NotKept(Vec<Text>),
    /// It could not be watched and the tree is too large to scan, so its changes are unknown.
    TooManyFiles,
    /// It ran on another machine, and changed these files without the right to. They are as they were.
    PutBack(Vec<Text>),
    /// These files stay on that machine: each is too large, or takes the place of one that was not sent there.
    LeftThere(Vec<Text>),
    /// Its commits could not be fetched from there, for this reason.
    CommitsLeft(String),
}
