//! The ledger's two files. A line says where one request stands, and the last line with a key is the one that holds.

use super::Progress;
use braid_shared::SessionId;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

/// A file this long takes the place of the older one. It holds more keys than are remembered, unless answers are long.
const FILE_BYTES: u64 = 8 * 1024 * 1024;
const NEWER: &str = "requests.jsonl";
const OLDER: &str = "requests.old.jsonl";

#[derive(Deserialize, Serialize)]
pub(super) struct Line {
    pub key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<SessionId>,
    pub progress: Progress,
}

/// Every line that can be read, oldest first.
pub(super) fn read(folder: &Path) -> Vec<Line> {
    let mut lines = Vec::new();
    for bytes in [OLDER, NEWER].iter().filter_map(|name| fs::read(folder.join(name)).ok()) {
        lines.extend(bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()));
    }
    lines
}

/// Adds a line, unless `is_erased`. That is asked under the lock, so no line can slip in behind an [`erase`].
pub(super) fn append(folder: &Path, line: &Line, is_erased: impl FnOnce() -> bool) -> io::Result<()> {
    let lock = lock(folder)?;
    if is_erased() {
        return Ok(());
    }
    let path = folder.join(NEWER);
    if path.metadata().is_ok_and(|file| file.len() >= FILE_BYTES) {
        fs::rename(&path, folder.join(OLDER))?;
    }
    let mut file = OpenOptions::new().create(true).append(true).mode(0o600).open(path)?;
    // The line break comes first, so that a line which a crash cut short spoils no other.
    file.write_all(format!("\n{}", serde_json::to_string(line)?).as_bytes())?;
    drop(lock);
    // Losing any other line leaves the request as begun, and so it still cannot be applied twice.
    if matches!(line.progress, Progress::Begun) { file.sync_data() } else { Ok(()) }
}

/// Leaves only the key of each request about a session, and nothing of lines that a crash cut short.
///
/// Lines are overwritten where they stand, which works on a full disk.
pub(super) fn erase(folder: &Path, session: &SessionId) -> io::Result<()> {
    let _lock = lock(folder)?;
    let mut keys = HashSet::new();
    for line in read(folder) {
        if line.progress.may_be_about(session, line.session.as_ref()) {
            keys.insert(line.key);
        } else {
            keys.remove(&line.key);
        }
    }
    for name in [OLDER, NEWER] {
        match OpenOptions::new().read(true).write(true).open(folder.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            file => erase_in(file?, session, &keys)?,
        }
    }
    Ok(())
}

fn erase_in(mut file: File, session: &SessionId, keys: &HashSet<String>) -> io::Result<()> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let mut offset = 0;
    for old in bytes.split(|byte| *byte == b'\n') {
        let replacement = match serde_json::from_slice::<Line>(old) {
            Ok(line) if keys.contains(&line.key) => {
                Some(serde_json::to_vec(&Line { request: None, session: None, progress: Progress::Erased, ..line })?)
            }
            // The start of a fork, whose answer belongs to the new session.
            Ok(line) if line.session.as_ref() == Some(session) => {
                Some(serde_json::to_vec(&Line { session: None, ..line })?)
            }
            Ok(_) => None,
            Err(_) if old.trim_ascii().is_empty() => None,
            Err(_) => Some(Vec::new()),
        };
        if let Some(mut new) = replacement {
            new.resize(old.len(), b' ');
            file.write_all_at(&new, offset)?;
        }
        offset += old.len() as u64 + 1;
    }
    file.sync_data()
}

/// Keeps other threads and processes from writing the files, until it is dropped.
fn lock(folder: &Path) -> io::Result<File> {
    let file = OpenOptions::new().create(true).append(true).mode(0o600).open(folder.join("requests.lock"))?;
    file.lock()?;
    Ok(file)
}
