//! Names that may change in a minor release, and the warning that says so.

pub use crate::journal::{JsonFileJournalDirectory, JsonFileSessionJournal};
pub use crate::warning::ExperimentalWarning;
