//! Sessions that last only as long as the process.

use super::{Journal, JournalFactory, Opened, format, summarize};
use crate::error::{Error, Result};
use braid_shared::api::SessionSummary;
use braid_shared::{Record, SessionId, State};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use tempfile::TempDir;

type Records = Arc<Mutex<Vec<Arc<Record>>>>;

/// Keeps records in memory, and files in a temporary folder that goes with the last clone and open session.
#[derive(Clone)]
pub struct InMemoryJournal {
    /// A session is open while a [`Writer`] shares its records.
    sessions: Arc<Mutex<HashMap<SessionId, Records>>>,
    files: Arc<TempDir>,
}

struct Writer {
    records: Records,
    /// A session can outlive its agent, and still needs its files then.
    _files: Arc<TempDir>,
}

impl InMemoryJournal {
    /// A journal with no sessions.
    pub fn new() -> Result<Self> {
        let files = tempfile::Builder::new().prefix("braid-").permissions(Permissions::from_mode(0o700)).tempdir();
        Ok(Self { sessions: Arc::default(), files: files.map_err(Error::storage(&std::env::temp_dir()))?.into() })
    }

    fn writer(&self, records: Records) -> Box<dyn Journal> {
        Box::new(Writer { records, _files: self.files.clone() })
    }
}

impl Journal for Writer {
    fn append(&mut self, records: &[Arc<Record>]) -> Result<()> {
        self.records.lock().extend_from_slice(records);
        Ok(())
    }
}

impl JournalFactory for InMemoryJournal {
    fn create(&self, id: &SessionId, records: &[Arc<Record>]) -> Result<Box<dyn Journal>> {
        let records = Arc::new(Mutex::new(records.to_vec()));
        self.sessions.lock().insert(id.clone(), records.clone());
        Ok(self.writer(records))
    }

    fn open(&self, id: &SessionId) -> Result<Opened> {
        let sessions = self.sessions.lock();
        let shared = sessions.get(id).ok_or_else(|| Error::no_session(id))?;
        if Arc::strong_count(shared) > 1 {
            return Err(Error::Conflict(format!("Session {id} is open in another agent. Shut that one down first.")));
        }
        Ok(Opened { journal: self.writer(shared.clone()), records: shared.lock().clone() })
    }

    fn read(&self, id: &SessionId) -> Result<Vec<Arc<Record>>> {
        self.sessions.lock().get(id).map(|records| records.lock().clone()).ok_or_else(|| Error::no_session(id))
    }

    fn delete(&self, id: &SessionId) -> Result<()> {
        let _only_writer = self.open(id)?;
        self.sessions.lock().remove(id);
        // Whatever stays goes with the temporary folder.
        let _ = std::fs::remove_dir_all(self.files(id));
        Ok(())
    }

    fn list(&self, wanted: &dyn Fn(&SessionId) -> bool) -> Result<Vec<SessionSummary>> {
        let sessions = self.sessions.lock();
        let sessions = sessions.iter().filter(|(id, _)| wanted(id));
        Ok(sessions.map(|(id, records)| summarize(id, &State::from_records(records.lock().iter()))).collect())
    }

    fn json(&self, id: &SessionId) -> Result<Vec<u8>> {
        Ok(format::encode(&self.read(id)?, 0).map_err(|error| Error::Storage(error.to_string()))?.bytes)
    }

    fn files(&self, id: &SessionId) -> PathBuf {
        self.files.path().join(id.as_str())
    }

    fn private_paths(&self) -> Vec<PathBuf> {
        vec![self.files.path().into()]
    }
}
