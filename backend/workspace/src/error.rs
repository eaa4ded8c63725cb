//! What can go wrong, in words that tell a model or a person what to do next.

use crate::changes::MAX_TEXT_BYTES;
use braid_shared::Text;
use std::io;
use std::path::{Path, PathBuf};

/// Why a workspace did not do what was asked.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
#[non_exhaustive]
pub enum Error {
    #[error("{path} cannot be the workspace: {reason}. Choose another folder.")]
    Root { path: PathBuf, reason: String },
    #[error("The workspace {0} has been deleted or moved. Put it back, or start a session in another folder.")]
    RootGone(PathBuf),
    #[error(
        "{path} leads outside the workspace, so nothing was done. Give a path relative to {root}, such as {}.",
        .path.file_name().unwrap_or(".".as_ref()).display()
    )]
    Outside { path: PathBuf, root: PathBuf },
    #[error("{0} is hidden from agents: it holds Braid's own data or credentials, or the user's config hides it.")]
    Hidden(PathBuf),
    #[error("{0} is read-only. Write to another path.")]
    ReadOnly(PathBuf),
    #[error("{0} is protected, and this change was not approved. Call again to ask.")]
    Unapproved(PathBuf),
    #[error("{0} does not exist. Find a file with glob or ls, or a text with grep.")]
    NotFound(PathBuf),
    #[error("{path} does not exist, but {similar} does. If you meant that, copy its name exactly.")]
    Misnamed { path: PathBuf, similar: PathBuf },
    #[error(
        "{0} is a document or an archive, and writing text over it would destroy it. \
         Write to another path, or change it with a command."
    )]
    Document(PathBuf),
    #[error("{0} is a folder. List it with ls, or name a file.")]
    Folder(PathBuf),
    #[error("{0} is not a regular file. Name one that is.")]
    Special(PathBuf),
    #[error("{path} is an image of {size} bytes, and the limit is {limit}. Read a smaller copy.")]
    ImageTooLarge { path: PathBuf, size: u64, limit: u64 },
    #[error("{0} is over the limit of {limit} MiB for file tools. Change it with a command.", limit = MAX_TEXT_BYTES >> 20)]
    TooLarge(PathBuf),
    #[error("{0} is too large for its content to be kept, or cannot be read, so replacing it could not be undone.")]
    NotKept(PathBuf),
    #[error("{0} was changed just now by someone else. Try again.")]
    Changed(PathBuf),
    #[error("{path} has {lines} lines. Use a smaller offset.")]
    PastEnd { path: PathBuf, lines: u64 },
    #[error("{path} exists and you have not read it.{} Read it first, or use edit_file.",
        writer.as_ref().map(|name| format!(" It was last changed by {name}.")).unwrap_or_default())]
    NotRead { path: PathBuf, writer: Option<Text> },
    #[error("{path} was changed by {writer} since you read it. Read it again, then make your change.")]
    Stale { path: PathBuf, writer: Text },
    #[error(
        "[redacted] only stands for a secret that you are not shown, and must not be written to {0}. \
         Use edit_file on other lines, or copy the file with a command."
    )]
    Redacted(PathBuf),
    #[error("{path} was not changed: {problem}")]
    Edit { path: PathBuf, problem: EditProblem },
    #[error("The pattern is not valid: {0}")]
    Pattern(String),
    #[error("The command is over the limit of {0} bytes. Put it in a script with write_file, and run that.")]
    CommandTooLong(usize),
    #[error("The command could not be started: {0}")]
    Spawn(io::Error),
    #[error("Nothing answers on port {port}: {source}")]
    Connect { port: u16, source: io::Error },
    #[error("The worktree could not be made: {0}. Run the task without isolation.")]
    Worktree(String),
    #[error("{0}")]
    Machine(String),
    #[error("The connection to your machine was lost, so nothing was done. Call again.")]
    Lost,
    #[error(
        "The connection to your machine was lost while this ran, so its outcome is unknown, and files may lack its \
         changes. It was not run again. Check what it did before you repeat it."
    )]
    UnknownOutcome,
    #[error("Nothing ran: commands on {0} can reach the whole network, and the user has not allowed that.")]
    OpenNetwork(Text),
    #[error("The user has a private file {0}, which is not sent to this machine. Write to another path.")]
    StaysHome(PathBuf),
    #[error("Stopped.")]
    Cancelled,
    #[error("Braid could not keep the file's history: {0}. Check the room and permissions of its data folder.")]
    Storage(io::Error),
    #[error("{path}: {source}")]
    Io { path: PathBuf, source: io::Error },
}

/// Why an edit does not apply.
#[derive(Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum EditProblem {
    #[error("old_string is empty. Give the text to replace, or use write_file.")]
    Empty,
    #[error("old_string and new_string are the same.")]
    Same,
    #[error("old_string is not in it. Read it again and copy the text exactly, without line numbers.")]
    Missing,
    #[error("old_string is not in it. Line {line} {difference}. The closest text is:\n{text}")]
    Near { line: usize, difference: String, text: String },
    #[error("old_string occurs {0} times. Add surrounding lines, or set replace_all.")]
    Ambiguous(usize),
    #[error(
        "parts of it are in an unknown encoding, so both strings must be ASCII. For other text, convert it with iconv."
    )]
    Encoding,
    #[error("it seems to be in {0}, in which this edit cannot be saved safely. Convert it to UTF-8 with iconv first.")]
    Unsavable(&'static str),
    #[error("it is a binary file. Use a command that understands its format.")]
    Binary,
}

impl Error {
    /// Names the file that an I/O error is about.
    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| match source.kind() {
            io::ErrorKind::NotFound => Self::NotFound(path.into()),
            io::ErrorKind::IsADirectory => Self::Folder(path.into()),
            io::ErrorKind::Unsupported => Self::Special(path.into()),
            _ => Self::Io { path: path.into(), source },
        }
    }
}
