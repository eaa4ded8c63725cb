//! The recent `Idempotency-Key`s and what became of each, in memory and in files that outlast a restart.

mod files;

use blake3::Hash;
use braid_shared::{SessionId, api::Created};
use files::Line;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tokio::sync::OnceCell;
use tokio::task::{JoinError, spawn_blocking};

/// How many keys are remembered.
const CAPACITY: usize = 10_000;

/// Where a request stands.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    /// It has not been tried, or it was refused, so it can be sent again.
    Open,
    Begun,
    Succeeded {
        status: u16,
        json: String,
    },
    /// Its session was deleted. Only the key is left, so that a late repeat has no effect.
    Erased,
}

impl Progress {
    /// Whether a request that has come this far, and whose path names the session `in_path`, may be about `session`.
    fn may_be_about(&self, session: &SessionId, in_path: Option<&SessionId>) -> bool {
        let answer = if let Self::Succeeded { json, .. } = self { json.as_str() } else { "" };
        match (serde_json::from_str::<Created>(answer), in_path) {
            (Ok(created), _) => created.id == *session,
            (Err(_), Some(in_path)) => in_path == session,
            // Braid 0.1.0 did not save the session, so its answers could be any session's.
            (Err(_), None) => !answer.is_empty(),
        }
    }
}

/// One key.
pub struct Entry {
    key: Hash,
    /// The hash of the request that the key belongs to, until that is erased.
    pub request: Option<Hash>,
    /// The session that the request's path names.
    session: Option<SessionId>,
    /// Held while the request is carried out.
    pub progress: tokio::sync::Mutex<Progress>,
    /// Keeps a request that was under way when its session was deleted from saving its answer.
    is_erased: AtomicBool,
}

impl Entry {
    fn new(key: Hash, request: Option<Hash>, session: Option<SessionId>, progress: Progress) -> Self {
        Self { key, request, session, progress: progress.into(), is_erased: false.into() }
    }

    fn from_line(line: Line) -> Option<Self> {
        let request = line.request.map(|request| request.parse()).transpose().ok()?;
        Some(Self::new(line.key.parse().ok()?, request, line.session, line.progress))
    }
}

/// The keys of a data folder. Its files are read when they are first needed.
pub struct Ledger {
    folder: PathBuf,
    recent: OnceCell<Mutex<Recent>>,
}

impl Ledger {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, recent: OnceCell::new() }
    }

    /// The entry of a key. A new key is bound to `request`, and is erased along with `session`.
    pub async fn entry(&self, key: Hash, request: Hash, session: Option<SessionId>) -> Result<Arc<Entry>, JoinError> {
        let mut recent = self.recent().await?.lock();
        let known = recent.entries.get(&key).cloned();
        Ok(known.unwrap_or_else(|| recent.put(Entry::new(key, Some(request), session, Progress::Open))))
    }

    /// Saves where a request stands. A failure is only logged, so that Stop and Delete work on a full disk.
    pub async fn save(&self, entry: &Arc<Entry>, progress: Progress) -> Result<(), JoinError> {
        let request = entry.request.map(|request| request.to_string());
        let line = Line { key: entry.key.to_string(), request, session: entry.session.clone(), progress };
        let (folder, entry) = (self.folder.clone(), entry.clone());
        let append = move || files::append(&folder, &line, || entry.is_erased.load(Ordering::SeqCst));
        if let Err(error) = spawn_blocking(append).await? {
            tracing::warn!(%error, "an Idempotency-Key could not be saved");
        }
        Ok(())
    }

    /// Erases the requests about a deleted session, and their answers, which can quote its files.
    pub async fn erase(&self, session: SessionId) -> Result<(), JoinError> {
        self.recent().await?.lock().erase(&session);
        let folder = self.folder.clone();
        if let Err(error) = spawn_blocking(move || files::erase(&folder, &session)).await? {
            tracing::warn!(%error, "the saved answers about a deleted session could not be erased");
        }
        Ok(())
    }

    async fn recent(&self) -> Result<&Mutex<Recent>, JoinError> {
        let folder = self.folder.clone();
        self.recent.get_or_try_init(|| spawn_blocking(move || Mutex::new(Recent::read(&folder)))).await
    }
}

#[derive(Default)]
struct Recent {
    entries: HashMap<Hash, Arc<Entry>>,
    oldest_first: VecDeque<Hash>,
}

impl Recent {
    fn read(folder: &Path) -> Self {
        let mut recent = Self::default();
        for entry in files::read(folder).into_iter().filter_map(Entry::from_line) {
            recent.put(entry);
        }
        recent
    }

    fn put(&mut self, entry: Entry) -> Arc<Entry> {
        let entry = Arc::new(entry);
        if self.entries.insert(entry.key, entry.clone()).is_none() {
            self.oldest_first.push_back(entry.key);
        }
        if self.oldest_first.len() > CAPACITY
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.entries.remove(&oldest);
        }
        entry
    }

    fn erase(&mut self, session: &SessionId) {
        for entry in self.entries.values_mut() {
            let is_about_it = match entry.progress.try_lock() {
                Ok(progress) => progress.may_be_about(session, entry.session.as_ref()),
                Err(_under_way) => entry.session.as_ref() == Some(session),
            };
            if is_about_it {
                entry.is_erased.store(true, Ordering::SeqCst);
                *entry = Arc::new(Entry::new(entry.key, None, None, Progress::Erased));
            }
        }
    }
}

#[tokio::test]
async fn an_answer_that_comes_after_the_deletion_is_not_saved() {
    let folder = tempfile::tempdir().unwrap();
    let (ledger, session) = (Ledger::new(folder.path().into()), SessionId::from(7));
    let entry = ledger.entry(blake3::hash(b"key"), blake3::hash(b"undo"), Some(session.clone())).await.unwrap();
    let _under_way = entry.progress.lock().await;
    ledger.save(&entry, Progress::Begun).await.unwrap();
    ledger.erase(session).await.unwrap();
    ledger.save(&entry, Progress::Succeeded { status: 200, json: "{}".into() }).await.unwrap();
    let saved = serde_json::to_value(files::read(folder.path())).unwrap();
    assert_eq!(saved, serde_json::json!([{ "key": entry.key.to_string(), "progress": "erased" }]));
}
