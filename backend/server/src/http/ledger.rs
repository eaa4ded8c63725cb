//! The recent `Idempotency-Key`s and what became of each, in memory and in a file that outlasts a restart.

use blake3::Hash;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, VecDeque};
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio::sync::OnceCell;
use tokio::task::{JoinError, spawn_blocking};

/// How many keys are remembered.
const CAPACITY: usize = 10_000;
/// A file this long takes the place of the older one. It holds more keys than that, unless their answers are long.
const FILE_BYTES: u64 = 8 * 1024 * 1024;
const NEWER: &str = "requests.jsonl";
const OLDER: &str = "requests.old.jsonl";

/// Where a request stands.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    /// It has not been tried, or it was refused, so it can be sent again.
    #[default]
    Open,
    Begun,
    Succeeded {
        status: u16,
        json: String,
    },
}

/// One key.
pub struct Entry {
    key: Hash,
    /// The hash of the request that the key belongs to.
    pub request: Hash,
    /// Held while the request is carried out.
    pub progress: tokio::sync::Mutex<Progress>,
}

#[derive(Deserialize, Serialize)]
struct Line {
    key: String,
    request: String,
    progress: Progress,
}

/// The keys of a data folder. Its files are read when the first key arrives.
pub struct Ledger {
    folder: PathBuf,
    recent: OnceCell<Mutex<Recent>>,
}

impl Ledger {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, recent: OnceCell::new() }
    }

    /// The entry of a key. A new key is bound to `request`.
    pub async fn entry(&self, key: Hash, request: Hash) -> Result<Arc<Entry>, JoinError> {
        let folder = self.folder.clone();
        let recent = self.recent.get_or_try_init(|| spawn_blocking(move || Mutex::new(Recent::read(&folder)))).await?;
        let mut recent = recent.lock();
        let known = recent.entries.get(&key).cloned();
        Ok(known.unwrap_or_else(|| recent.put(Entry { key, request, progress: Default::default() })))
    }

    /// Saves where a request stands. A failure is only logged, so that Stop and Delete work on a full disk.
    pub async fn save(&self, entry: &Entry, progress: Progress) -> Result<(), JoinError> {
        let line = Line { key: entry.key.to_string(), request: entry.request.to_string(), progress };
        let folder = self.folder.clone();
        if let Err(error) = spawn_blocking(move || append(&folder, &line)).await? {
            tracing::warn!(%error, "an Idempotency-Key could not be saved");
        }
        Ok(())
    }
}

fn append(folder: &Path, line: &Line) -> io::Result<()> {
    let path = folder.join(NEWER);
    if path.metadata().is_ok_and(|file| file.len() >= FILE_BYTES) {
        fs::rename(&path, folder.join(OLDER))?;
    }
    let mut file = OpenOptions::new().create(true).append(true).mode(0o600).open(path)?;
    // The line break comes first, so that a line which a crash cut short spoils no other.
    file.write_all(format!("\n{}", serde_json::to_string(line)?).as_bytes())?;
    // Losing any other line leaves the request as begun, and so it still cannot be applied twice.
    if matches!(line.progress, Progress::Begun) { file.sync_data() } else { Ok(()) }
}

#[derive(Default)]
struct Recent {
    entries: HashMap<Hash, Arc<Entry>>,
    oldest_first: VecDeque<Hash>,
}

impl Recent {
    fn read(folder: &Path) -> Self {
        let parse = |line: &[u8]| {
            let Line { key, request, progress } = serde_json::from_slice(line).ok()?;
            Some(Entry { key: key.parse().ok()?, request: request.parse().ok()?, progress: progress.into() })
        };
        let mut recent = Self::default();
        for bytes in [OLDER, NEWER].iter().filter_map(|name| fs::read(folder.join(name)).ok()) {
            for entry in bytes.split(|byte| *byte == b'\n').filter_map(parse) {
                recent.put(entry);
            }
        }
        recent
    }

    fn put(&mut self, entry: Entry) -> Arc<Entry> {
        let entry = Arc::new(entry);
        if self.entries.insert(entry.key, entry.clone()).is_none() {
            self.oldest_first.push_back(entry.key);
        }
        if self.oldest_first.len() > CAPACITY {
            self.oldest_first.pop_front().and_then(|oldest| self.entries.remove(&oldest));
        }
        entry
    }
}
