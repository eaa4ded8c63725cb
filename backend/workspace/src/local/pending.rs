//! A note of each change before it is made, from which the next process learns what a call did before a crash.
//!
//! The notes are lines of JSON. They outlast the process but are not synced, so a power cut may lose the latest.
//! Beside them, named by the id of their note, are the removed files that are not in the store yet.

use super::disk::{Disk, Temporary};
use super::keeper::{Keeper, Kept, MAX_KEPT_BYTES, version};
use super::layout::Layout;
use crate::names::to_path;
use crate::store::{absent_as_none, private_file, private_folder, remove_all};
use braid_shared::event::FilesChanged;
use braid_shared::{CallId, FileChange, FileVersion, FolderChange, Text};
use parking_lot::Mutex;
use rustix::fs::{AtFlags, CWD, linkat};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

const NOTES: &str = "notes.jsonl";

/// A file that a command had open, and that changed later than this after the last note, may have had another writer.
const CERTAIN_FOR: Duration = Duration::from_millis(100);

/// What is known of one call's change to one path. A later note with the same id replaces it.
#[derive(Serialize, Deserialize)]
pub(super) struct Note {
    /// In the order in which the changes began.
    pub id: u64,
    pub call: CallId,
    pub path: Text,
    pub change: Noted,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Noted {
    /// The file is being written.
    Open {
        before: Option<FileVersion>,
        guessed: bool,
    },
    /// The file has become `after`, or is about to.
    File {
        before: Option<FileVersion>,
        after: Option<FileVersion>,
        guessed: bool,
    },
    Folder {
        before: Option<u32>,
    },
}

pub(super) struct Pending {
    folder: PathBuf,
    /// The file of notes once it is open, and where it ends.
    file: Mutex<Option<(File, u64)>>,
    next_id: AtomicU64,
}

impl Pending {
    pub fn new(folder: PathBuf) -> Self {
        // Ids start at the time, so that they follow those of an earlier process whose notes are still there.
        let start = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as u64);
        Self { folder, file: Mutex::default(), next_id: AtomicU64::new(start) }
    }

    pub fn next_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    pub fn add(&self, note: &Note) -> io::Result<()> {
        // Each note starts its own line, whatever half of another came before it.
        let mut line = vec![b'\n'];
        serde_json::to_writer(&mut line, note)?;
        let mut open = self.file.lock();
        let (file, end) = match &mut *open {
            Some(open) => open,
            None => {
                let file = private_file(&self.folder.join(NOTES))?;
                let end = file.metadata()?.len();
                open.insert((file, end))
            }
        };
        file.write_all_at(&line, *end)?;
        *end += line.len() as u64;
        Ok(())
    }

    /// Gives a file a second name. It fails if the workspace is on another file system.
    pub fn park(&self, id: u64, disk: &mut Disk, path: &Path) -> io::Result<()> {
        let (from, name) = disk.parent(path, false)?;
        let link = || Ok(linkat(from, name, CWD, self.folder.join(id.to_string()), AtFlags::empty())?);
        absent_as_none(link())?.map_or_else(|| private_folder(&self.folder).and_then(|()| link()), Ok)
    }

    /// Takes a parked file into the store, if there is one of that id.
    pub fn keep_parked(&self, id: u64, keeper: &Keeper) -> io::Result<Option<Kept>> {
        keeper.keep(&mut Disk::new(&self.folder), id.to_string().as_ref(), MAX_KEPT_BYTES)
    }

    pub fn release(&self, id: u64) {
        fs::remove_file(self.folder.join(id.to_string())).ok();
    }

    pub fn clear(&self) -> io::Result<()> {
        let mut open = self.file.lock();
        *open = None;
        remove_all(&self.folder)
    }

    /// The changes that the notes tell of and the files bear out, oldest first. Leftovers of file tools are deleted.
    pub fn recover(&self, layout: &Layout, keeper: &Keeper) -> io::Result<Vec<FilesChanged>> {
        let Some(file) = absent_as_none(File::open(&self.folder.join(NOTES)))? else { return Ok(Vec::new()) };
        let certain_until = file.metadata()?.modified()? + CERTAIN_FOR;
        let mut notes = BTreeMap::new();
        for line in BufReader::new(file).split(b'\n') {
            notes.extend(serde_json::from_slice::<Note>(&line?).map(|note| (note.id, note)));
        }
        let mut sets: Vec<FilesChanged> = Vec::new();
        let mut open_sets: BTreeMap<(CallId, bool), usize> = BTreeMap::new();
        let mut last_set_of_path: BTreeMap<Text, usize> = BTreeMap::new();
        let mut disk = Disk::new(&layout.root);
        for Note { id, call, path, mut change } in notes.into_values() {
            if let Noted::File { before: Some(before), .. } | Noted::Open { before: Some(before), .. } = &mut change
                && before.hash.is_none()
                && let Some(parked) = self.keep_parked(id, keeper)?
            {
                *before = parked.version;
            }
            let place = to_path(&path);
            Temporary::new(&layout.store, &place).clear(&mut disk, &place);
            let mut set_for = |guessed: bool| {
                // A change joins its call's set unless that would put it before an earlier change to the same path.
                let earlier = last_set_of_path.get(&path);
                let index = open_sets.get(&(call, guessed)).filter(|index| Some(*index) > earlier).copied();
                let index = index.unwrap_or_else(|| {
                    sets.push(FilesChanged { tool_call_id: Some(call), guessed: Some(guessed), ..Default::default() });
                    sets.len() - 1
                });
                open_sets.insert((call, guessed), index);
                last_set_of_path.insert(path.clone(), index);
                index
            };
            let mut look = || keeper.keep_or_identify(&mut disk, &place, MAX_KEPT_BYTES);
            let (before, after, guessed) = match change {
                Noted::Folder { before } => {
                    let after = disk.folder_mode(&place);
                    if before != after {
                        let index = set_for(false);
                        sets[index].folders.push(FolderChange { path, before, after });
                    }
                    continue;
                }
                Noted::Open { before, guessed } => {
                    let now = look();
                    let is_late = now.as_ref().is_none_or(|now| now.stamp.changed_at() > certain_until);
                    (before, version(&now), guessed || is_late)
                }
                // The note comes before the change, which may then never have been made.
                Noted::File { before, .. } if version(&look()) == before => continue,
                Noted::File { before, after, guessed } => (before, after, guessed),
            };
            if before != after && !super::tracker::is_in_living_repository(&layout.root, &place) {
                let index = set_for(guessed);
                sets[index].changes.push(FileChange { path, before, after });
            }
        }
        Ok(sets)
    }
}
