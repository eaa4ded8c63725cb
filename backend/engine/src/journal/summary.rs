//! What listing and searching need to know of a session without folding its records.

use crate::error::{Error, Result};
use braid_shared::api::SessionSummary;
use braid_shared::{Millis, SessionId, State, Text};
use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

const MAX_QUERY_BYTES: usize = 1000;

/// Goes up when a summary gains a field, so that those which were saved without it are made again.
const SUMMARY_VERSION: u32 = 2;

/// A summary that stays true after a crash, and so leaves out the questions of running commands.
pub fn summarize(id: &SessionId, state: &State) -> SessionSummary {
    let pending = state.pending_approvals.iter().filter_map(|id| state.approval(*id));
    SessionSummary {
        id: id.clone(),
        title: state.title.clone(),
        updated_at: state.updated_at,
        status: state.status(),
        workspace: state.settings.workspace.clone(),
        model: state.settings.model.clone(),
        news_at: state.news_at(),
        waiting: pending.filter(|asked| !asked.request.held).count(),
        problem: Text::default(),
    }
}

/// Matches JSON in which some message's text holds `query`, in any letter case.
pub fn search_pattern(query: &str) -> Result<Regex> {
    if query.len() > MAX_QUERY_BYTES {
        return Err(Error::TooLarge(format!("A search may have at most {MAX_QUERY_BYTES} bytes.")));
    }
    let quoted = serde_json::Value::from(query).to_string();
    let pattern = format!(r#""text":\s*"(?:[^"\\]|\\.)*?{}"#, regex::escape(&quoted[1..quoted.len() - 1]));
    RegexBuilder::new(&pattern).case_insensitive(true).build().map_err(|error| Error::Invalid(error.to_string()))
}

/// Tells one version of a file from another.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct JournalStamp {
    bytes: u64,
    modified: (i64, i64),
    summary_version: u32,
}

impl JournalStamp {
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        Some(Self { bytes: file.len(), modified: (file.mtime(), file.mtime_nsec()), summary_version: SUMMARY_VERSION })
    }

    pub fn millis(self) -> Millis {
        self.modified.0.max(0) as u64 * 1000
    }
}

/// A summary, and the version of the file that it describes.
#[derive(Serialize, Deserialize)]
pub struct Stamped {
    pub stamp: JournalStamp,
    pub summary: SessionSummary,
}
