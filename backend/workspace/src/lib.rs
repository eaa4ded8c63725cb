//! The only part of Braid that touches the user's files or starts commands.
//!
//! A [`Workspace`] confines file tools to one folder, runs commands in a sandbox, and reports every change so that
//! it can be shown and reverted. It decides nothing about approvals: the caller asks first.
#![warn(missing_docs)]

mod blobs;
mod command;
mod diff;
mod disk;
mod error;
mod files;
mod history;
mod layout;
mod protected;
mod secrets;
mod workspace;

pub use blobs::Blobs;
pub use command::{Command, Ending, Finished, Sandbox, sandbox_problem};
pub use diff::diff;
pub use error::{EditProblem, Error};
pub use files::{Change, Content, Grep, Window, Written, image_type};
pub use history::{Apply, Merged};
pub use layout::Located;
pub use secrets::{redact, safe_environment};
pub use workspace::{Actor, Options, Workspace};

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
