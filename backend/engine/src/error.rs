//! What the engine's calls can fail with.

use std::path::Path;

/// A result whose error is the engine's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call on an agent or session was not carried out. Each message is fit to show to a person.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// There is no such session, sub-agent, approval or record.
    #[error("{0}")]
    NotFound(String),
    /// The request cannot be right in any state.
    #[error("{0}")]
    Invalid(String),
    /// The request does not fit what the session is doing, or another process has the session.
    #[error("{0}")]
    Conflict(String),
    /// The input is past a limit.
    #[error("{0}")]
    TooLarge(String),
    /// The session's file cannot be understood. It has been left as it is.
    #[error("{0}")]
    Damaged(String),
    /// The session's file is from a newer Braid. It has been left as it is.
    #[error("{0}")]
    Newer(String),
    /// Reading or writing failed, as when the disk is full.
    #[error("{0}")]
    Storage(String),
    /// The runtime is shutting down, or the session was deleted.
    #[error("The session has been closed.")]
    Closed,
}

impl Error {
    pub(crate) fn storage(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |error| {
            let path = path.display();
            Self::Storage(format!("Could not use {path}: {error}. Check its disk space and permissions, then resume."))
        }
    }

    /// The same error, with a sentence before its message.
    pub(crate) fn prefixed(mut self, sentence: &str) -> Self {
        if let Self::Conflict(message) | Self::Storage(message) = &mut self {
            *message = format!("{sentence} {message}");
        }
        self
    }

    pub(crate) fn no_session(id: &braid_shared::SessionId) -> Self {
        Self::NotFound(format!("There is no session {id}."))
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        error.try_into_panic().map_or(Self::Closed, |panic| std::panic::resume_unwind(panic))
    }
}

impl From<braid_workspace::Error> for Error {
    fn from(error: braid_workspace::Error) -> Self {
        match error {
            braid_workspace::Error::Storage(_) | braid_workspace::Error::Io { .. } => Self::Storage(error.to_string()),
            _ => Self::Conflict(error.to_string()),
        }
    }
}
