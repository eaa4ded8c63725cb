//! One session in one JSON file, with one writer under an OS lock.

use super::format::{self, CLOSING, Decoded, Encoded, Unreadable};
use super::summary::{JournalStamp, Stamped, summarize};
use super::{Journal, JournalFactory, JsonFileJournalDirectory, Opened, long_results};
use crate::error::{Error, Result};
use crate::warning::ExperimentalWarning;
use braid_shared::api::SessionSummary;
use braid_shared::state::SessionStatus;
use braid_shared::{Event, Record, SessionId, State};
use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// A fork or an import is written in pieces, so that it is never all in memory as JSON.
const RECORDS_PER_WRITE: usize = 256;

/// The JSON file that records one root session, sub-agents included.
///
/// Uploads and file history are kept beside it, in `<file stem>.files`. Given to
/// [`local_runtime`](crate::local_runtime), it holds that runtime's only session.
#[derive(Debug, Clone)]
pub struct JsonFileSessionJournal {
    path: PathBuf,
}

impl JsonFileSessionJournal {
    /// The journal at `path`. Nothing is read or written until a session uses it.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        ExperimentalWarning::JOURNAL.emit();
        Self { path: path.into() }
    }

    /// A factory that saves each session as `dir/<session id>/session.json`.
    pub fn in_directory(dir: impl Into<PathBuf>) -> JsonFileJournalDirectory {
        ExperimentalWarning::JOURNAL.emit();
        JsonFileJournalDirectory::new(dir.into())
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn at(path: PathBuf) -> Self {
        Self { path }
    }

    fn beside(&self, extension: &str) -> PathBuf {
        let path = self.path.with_extension(extension);
        std::path::absolute(&path).unwrap_or(path)
    }

    fn failure(&self, id: &SessionId) -> impl Fn(io::Error) -> Error {
        move |error| match error.kind() {
            ErrorKind::NotFound => Error::no_session(id),
            _ => Error::storage(&self.path)(error),
        }
    }

    fn decode(&self, file: &Arc<File>) -> Result<Decoded> {
        let path = self.path.display();
        let decoded = format::decode(&**file, |record, place| long_results::release(record, file, place));
        decoded.map_err(|unreadable| match unreadable {
            Unreadable::Io(error) => Error::storage(&self.path)(error),
            Unreadable::Newer(version) => {
                Error::Newer(format!("{path} has format version {version}. Upgrade Braid to open it."))
            }
            Unreadable::Damaged { line, cause } => Error::Damaged(format!(
                "{path} is damaged at line {line}: {cause}. It was left as it is; repair that line or restore a copy."
            )),
        })
    }

    fn lock(&self, id: &SessionId) -> Result<Locked> {
        let file = OpenOptions::new().read(true).write(true).open(&self.path).map_err(self.failure(id))?;
        // A listing takes the lock for an instant, to learn whether a session is running.
        for _ in 0..5 {
            match file.try_lock() {
                Ok(()) => return Ok(Locked(file.into())),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => return Err(self.failure(id)(error)),
            }
        }
        Err(Error::Conflict(format!("Session {id} is open in another process. Close it there, then try again.")))
    }

    /// Writes the file under another name first, so that a crash never leaves a session without its first record.
    fn write_new(&self, records: &[Arc<Record>]) -> io::Result<Writer> {
        let path = std::path::absolute(&self.path)?;
        let folder = path.parent().unwrap_or(&path);
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let file = tempfile::NamedTempFile::new_in(folder)?;
        file.as_file().lock()?;
        let mut end = 0;
        for some in records.chunks(RECORDS_PER_WRITE) {
            let encoded = format::encode(some, end)?;
            file.as_file().write_all_at(&encoded.bytes, end)?;
            end = encoded.end;
        }
        file.as_file().sync_data()?;
        let file = Locked(file.persist_noclobber(&path)?.into());
        folder.ancestors().take(2).filter_map(|folder| File::open(folder).ok()).try_for_each(|dir| dir.sync_all())?;
        Ok(Writer { place: self.clone(), file, end })
    }

    pub(super) fn open_any(&self, id: &SessionId) -> Result<Opened> {
        let file = self.lock(id)?;
        let Decoded { records, end } = self.decode(&file.0)?;
        let rest = read_from(&file.0, end).map_err(self.failure(id))?;
        let writer = Writer { place: self.clone(), file, end };
        if rest.trim_ascii().len() > 1 {
            let torn = self.beside("torn");
            let aside = owner_only().append(true).open(&torn);
            let aside = aside.and_then(|mut file| file.write_all(&rest).and_then(|()| file.sync_data()));
            aside.map_err(Error::storage(&torn))?;
        }
        if rest != CLOSING {
            writer.close_array().map_err(self.failure(id))?;
        }
        Ok(Opened { journal: Box::new(writer), records })
    }

    pub(super) fn read_any(&self, id: &SessionId) -> Result<Vec<Arc<Record>>> {
        let mut last_damage = None;
        loop {
            match self.decode(&File::open(&self.path).map_err(self.failure(id))?.into()) {
                // A read that overlaps an append can get the old closing bracket, followed by the new records. That
                // cannot happen twice at one place.
                Err(Error::Damaged(damage)) if last_damage.as_ref() != Some(&damage) => last_damage = Some(damage),
                decoded => return Ok(decoded?.records),
            }
        }
    }

    /// The summary of the file as of `stamp`. The records are read only if the saved summary is out of date.
    pub(super) fn summary(&self, id: &SessionId, stamp: JournalStamp) -> SessionSummary {
        let saved =
            fs::read(self.beside("summary")).ok().and_then(|json| serde_json::from_slice::<Stamped>(&json).ok());
        if let Some(saved) = saved.filter(|saved| saved.stamp == stamp && saved.summary.id == *id) {
            return saved.summary;
        }
        match self.read_any(id) {
            Ok(records) => {
                let summary = summarize(id, &State::from_records(&records));
                self.save_summary(stamp, &summary);
                summary
            }
            Err(error) => SessionSummary {
                status: if matches!(error, Error::Newer(_)) { SessionStatus::Newer } else { SessionStatus::Damaged },
                problem: error.to_string().into(),
                title: id.as_str().into(),
                updated_at: stamp.millis(),
                ..summarize(id, &State::default())
            },
        }
    }

    /// A session that was running when its process died is interrupted.
    pub(super) fn with_liveness(&self, mut summary: SessionSummary) -> SessionSummary {
        let unlocked = || File::open(&self.path).is_ok_and(|file| Locked(file.into()).0.try_lock_shared().is_ok());
        if summary.status == SessionStatus::Running && unlocked() {
            summary.status = SessionStatus::Interrupted;
        }
        summary
    }

    /// The summary is only a cache, so failing to save it costs one more reading of the records.
    fn save_summary(&self, stamp: JournalStamp, summary: &SessionSummary) {
        let json = serde_json::to_vec(&Stamped { stamp, summary: summary.clone() }).unwrap_or_default();
        let _ = owner_only().truncate(true).open(self.beside("summary")).and_then(|mut file| file.write_all(&json));
    }

    pub(super) fn remove(&self, id: &SessionId) -> Result<()> {
        let _lock = self.lock(id)?;
        let absent_is_fine = |error: io::Error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) };
        braid_workspace::Blobs::new(self.files(id)).delete().or_else(absent_is_fine).map_err(self.failure(id))?;
        let files = [self.beside("summary"), self.beside("torn"), self.path.clone()];
        files.iter().try_for_each(|path| fs::remove_file(path).or_else(absent_is_fine)).map_err(self.failure(id))
    }

    /// The session that the file holds, if it exists.
    fn holder(&self) -> Result<Option<SessionId>> {
        match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            file => Ok(match &self.decode(&file.map_err(Error::storage(&self.path))?.into())?.records[0].event {
                Event::SessionStarted(started) => Some(started.id.clone()),
                _ => None,
            }),
        }
    }

    fn holding(&self, id: &SessionId) -> Result<&Self> {
        if self.holder()?.as_ref() == Some(id) { Ok(self) } else { Err(Error::no_session(id)) }
    }
}

impl JournalFactory for JsonFileSessionJournal {
    fn create(&self, id: &SessionId, records: &[Arc<Record>]) -> Result<Box<dyn Journal>> {
        if let Some(holder) = self.holder()? {
            let path = self.path.display();
            return Err(Error::Conflict(format!(
                "{path} already records session {holder}. Continue it, or use another file."
            )));
        }
        Ok(Box::new(self.write_new(records).map_err(self.failure(id))?))
    }

    fn open(&self, id: &SessionId) -> Result<Opened> {
        self.holding(id)?.open_any(id)
    }

    fn read(&self, id: &SessionId) -> Result<Vec<Arc<Record>>> {
        self.holding(id)?.read_any(id)
    }

    fn delete(&self, id: &SessionId) -> Result<()> {
        self.holding(id)?.remove(id)
    }

    fn list(&self, wanted: &dyn Fn(&SessionId) -> bool) -> Result<Vec<SessionSummary>> {
        let found = self.holder()?.filter(wanted).zip(JournalStamp::of(&self.path));
        Ok(found.map(|(id, stamp)| self.with_liveness(self.summary(&id, stamp))).into_iter().collect())
    }

    fn json(&self, id: &SessionId) -> Result<Vec<u8>> {
        fs::read(&self.path).map_err(self.failure(id))
    }

    fn files(&self, _: &SessionId) -> PathBuf {
        self.beside("files")
    }

    fn private_paths(&self) -> Vec<PathBuf> {
        let own = std::path::absolute(&self.path).ok();
        ["files", "summary", "torn"].into_iter().map(|extension| self.beside(extension)).chain(own).collect()
    }
}

fn read_from(mut file: &File, start: u64) -> io::Result<Vec<u8>> {
    let mut rest = Vec::new();
    file.seek(SeekFrom::Start(start))?;
    file.read_to_end(&mut rest).map(|_| rest)
}

fn owner_only() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true).write(true).mode(0o600);
    options
}

/// Unlocks on drop. Closing alone would not, while a child process that is starting shares the descriptor.
struct Locked(Arc<File>);

impl Drop for Locked {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

struct Writer {
    place: JsonFileSessionJournal,
    file: Locked,
    /// Where the last record ends.
    end: u64,
}

impl Writer {
    fn close_array(&self) -> io::Result<()> {
        self.file.0.set_len(self.end + CLOSING.len() as u64)?;
        self.file.0.write_all_at(CLOSING, self.end)?;
        self.file.0.sync_data()
    }
}

impl Journal for Writer {
    fn append(&mut self, records: &[Arc<Record>]) -> Result<()> {
        let Encoded { bytes, places, end } =
            format::encode(records, self.end).map_err(Error::storage(&self.place.path))?;
        if let Err(error) = self.file.0.write_all_at(&bytes, self.end).and_then(|()| self.file.0.sync_data()) {
            // If this fails too, the next opening sets the fragment aside.
            let _ = self.close_array();
            return Err(Error::storage(&self.place.path)(error));
        }
        self.end = end;
        records.iter().zip(places).for_each(|(record, place)| long_results::release(record, &self.file.0, place));
        Ok(())
    }

    fn summarize(&mut self, summary: &SessionSummary) {
        if let Some(stamp) = JournalStamp::of(&self.place.path) {
            self.place.save_summary(stamp, summary);
        }
    }
}
