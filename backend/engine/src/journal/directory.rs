//! A folder with a subfolder for each session.

use super::summary::{JournalStamp, Stamped};
use super::{Journal, JournalFactory, JsonFileSessionJournal, Opened};
use crate::error::{Error, Result};
use braid_shared::api::SessionSummary;
use braid_shared::{Record, SessionId};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

/// The factory that [`JsonFileSessionJournal::in_directory`] returns.
pub struct JsonFileJournalDirectory {
    dir: PathBuf,
    listed: Mutex<HashMap<SessionId, Stamped>>,
}

impl JsonFileJournalDirectory {
    pub(super) fn new(dir: PathBuf) -> Self {
        Self { dir: std::path::absolute(&dir).unwrap_or(dir), listed: Mutex::default() }
    }

    /// The journal of one session.
    pub fn journal(&self, id: &SessionId) -> JsonFileSessionJournal {
        JsonFileSessionJournal::at(self.dir.join(id.as_str()).join("session.json"))
    }
}

// The folder's name is the session's id, so that a copied or renamed folder opens under its new name.
impl JournalFactory for JsonFileJournalDirectory {
    fn create(&self, id: &SessionId, records: &[Arc<Record>]) -> Result<Box<dyn Journal>> {
        // Only an empty folder is removed, such as a full disk leaves.
        self.journal(id).create(id, records).inspect_err(|_| drop(std::fs::remove_dir(self.dir.join(id.as_str()))))
    }

    fn open(&self, id: &SessionId) -> Result<Opened> {
        self.journal(id).open_any(id)
    }

    fn read(&self, id: &SessionId) -> Result<Vec<Arc<Record>>> {
        self.journal(id).read_any(id)
    }

    fn delete(&self, id: &SessionId) -> Result<()> {
        self.journal(id).remove(id)?;
        let folder = self.dir.join(id.as_str());
        std::fs::remove_dir_all(&folder).map_err(Error::storage(&folder))
    }

    fn list(&self, wanted: &dyn Fn(&SessionId) -> bool) -> Result<Vec<SessionSummary>> {
        let folders = match std::fs::read_dir(&self.dir) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
            folders => folders.map_err(Error::storage(&self.dir))?,
        };
        let ids = folders.filter_map(|folder| folder.ok()?.file_name().to_str()?.parse::<SessionId>().ok());
        let mut listed = self.listed.lock();
        let mut earlier = std::mem::take(&mut *listed);
        let mut summaries = Vec::new();
        for id in ids.filter(wanted) {
            let journal = self.journal(&id);
            let Some(stamp) = JournalStamp::of(journal.path()) else { continue };
            let known = earlier.remove(&id).filter(|known| known.stamp == stamp);
            let known = known.unwrap_or_else(|| Stamped { stamp, summary: journal.summary(&id, stamp) });
            summaries.push(journal.with_liveness(known.summary.clone()));
            listed.insert(id, known);
        }
        Ok(summaries)
    }

    fn json(&self, id: &SessionId) -> Result<Vec<u8>> {
        self.journal(id).json(id)
    }

    fn files(&self, id: &SessionId) -> PathBuf {
        self.journal(id).files(id)
    }

    fn private_paths(&self) -> Vec<PathBuf> {
        vec![self.dir.clone()]
    }
}
