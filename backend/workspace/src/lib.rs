//! The only part of Braid that touches the user's files or starts commands.
//!
//! | Part | Its job |
//! |---|---|
//! | [`Environment`] | The seam: everything that needs the machine where the files are |
//! | [`Local`] | That machine being this one: the sandbox, the write watcher, and a scan where none can run |
//! | [`remote`] | That machine being another, where a worker serves a copy of a worktree |
//! | [`changes`] | Pure logic: diffs, merges, the plan of an undo, who wrote each line |
//! | [`Blobs`] | The session's store |
//! | [`Watchdog`] | Keeps a command or an MCP server from outliving Braid |
//! | [`Workspace`] | What tools and the engine call. It joins the others, and assumes no local disk. |
//!
//! Nothing here decides about approvals: the caller asks first.
#![warn(missing_docs)]

mod address;
pub mod changes;
mod command;
pub mod environment;
mod error;
mod file_kind;
mod local;
mod names;
pub mod remote;
mod sandbox_options;
mod store;
mod timeout;
mod watchdog;
mod workspace;

pub use address::is_public;
pub use changes::{decode_text, diff};
pub use command::{Asker, Command, Finished, Limit, Note, OnPorts, Question, Sandbox, Termination};
pub use environment::{Connection, Content, Environment, Grep, Located, Process, Window};
pub use error::{EditProblem, Error};
pub use file_kind::{Container, guess_encoding};
pub use local::{Local, LocalOptions, checkout, has_unfinished_git, is_ignored, sandbox_problem, watcher_problem};
pub use sandbox_options::SandboxOptions;
pub use store::{
    Blobs, REDACTED, Secrets, env_secrets, holds_secret, image_type, is_env_file, redact, safe_environment,
};
pub use timeout::timeout_awake;
pub use watchdog::{Program, Watchdog};
pub use workspace::{Actor, Change, GitStatus, History, NoHistory, UnfinishedCommit, Unmerged, Workspace, Written};

/// Runs work that waits for the disk where it holds up no other task. The work ends even if the future is dropped.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Error> + Send + 'static) -> Result<T, Error> {
    joined(tokio::task::spawn_blocking(work).await)
}

/// A task's result, passing on its panic.
fn joined<T>(result: Result<Result<T, Error>, tokio::task::JoinError>) -> Result<T, Error> {
    result.unwrap_or_else(|error| match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => Err(Error::Cancelled),
    })
}
