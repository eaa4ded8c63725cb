//! Where records are kept. A journal stores and returns them, and knows nothing of what agents do.

mod directory;
mod file;
mod format;
mod long_results;
mod memory;
mod summary;

pub use directory::JsonFileJournalDirectory;
pub use file::JsonFileSessionJournal;
pub use memory::InMemoryJournal;
pub(crate) use summary::{search_pattern, summarize};

use crate::error::Result;
use braid_shared::api::SessionSummary;
use braid_shared::{Record, SessionId};
use std::path::PathBuf;
use std::sync::Arc;

/// The one writer of a stored session. No other can be opened until it is dropped. Its calls may block.
pub trait Journal: Send {
    /// Adds records. They are durable when this returns, and after an error none of them counts.
    fn append(&mut self, records: &[Arc<Record>]) -> Result<()>;

    /// Offers a summary of everything appended so far, which a listing may use instead of the records.
    fn summarize(&mut self, _summary: &SessionSummary) {}
}

/// A session that was opened for writing.
pub struct Opened {
    /// Its writer.
    pub journal: Box<dyn Journal>,
    /// What it holds.
    pub records: Vec<Arc<Record>>,
}

/// A place that keeps sessions. Its calls may block.
pub trait JournalFactory: Send + Sync + 'static {
    /// Stores a new session with its first records.
    fn create(&self, id: &SessionId, records: &[Arc<Record>]) -> Result<Box<dyn Journal>>;

    /// Opens a session for writing, and sets aside any commit that a crash left half written.
    fn open(&self, id: &SessionId) -> Result<Opened>;

    /// A session's records, whoever has it open. It changes nothing.
    fn read(&self, id: &SessionId) -> Result<Vec<Arc<Record>>>;

    /// Removes a session and its files, unless it is open.
    fn delete(&self, id: &SessionId) -> Result<()>;

    /// Every session for which `wanted` holds, in any order.
    fn list(&self, wanted: &dyn Fn(&SessionId) -> bool) -> Result<Vec<SessionSummary>>;

    /// A session's records as JSON, to be searched.
    fn json(&self, id: &SessionId) -> Result<Vec<u8>>;

    /// The folder for a session's uploads and file history.
    fn files(&self, id: &SessionId) -> PathBuf;

    /// The paths that hold sessions, which agents must not see.
    fn private_paths(&self) -> Vec<PathBuf>;
}
