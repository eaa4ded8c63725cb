//! A note of each change before it is made, from which the next process learns what a call did before a crash.
//!
//! The notes are lines of JSON. They outlast the process but are not synced, so a power cut may lose the latest.
//! Beside them, named by the id of their note, are the removed files that are not in the store yet.

use super::disk::{Disk, Temporary};
use super::keeper::{Keeper, Kept, MAX_KEPT_BYTES, version};
use super::layout::Layout;
use super::tracker::is_left_to_git;
use crate::changes::Version;
use crate::names::to_path;
use crate::store::{absent_as_none, private_file, private_folder, remove_all};
use braid_shared::event::FilesChanged;
use braid_shared::{CallId, FileChange, FolderChange, Text};
use parking_lot::Mutex;
use rustix::fs::{AtFlags, CWD, linkat};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashSet};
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
pub(super) struct PendingNote {
    /// In the order in which the changes began.
    pub id: u64,
    pub call: CallId,
    pub path: Text,
    pub change: Noted,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Noted {
    File { before: Version, after: After, guessed: bool },
    Folder { before: Option<u32> },
}

/// What is known of a file's next version.
#[derive(Serialize, Deserialize)]
pub(super) enum After {
    /// It is being written.
    Open,
    /// It is about to go from `previous` to `outcome`. See [`Progress`](super::tracker::Progress).
    Expected {
        outcome: Version,
        previous: Version,
        may_grow: bool,
    },
    Done(Version),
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

    pub fn add(&self, note: &PendingNote) -> io::Result<()> {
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
        let Some(file) = absent_as_none(File::open(self.folder.join(NOTES)))? else { return Ok(Vec::new()) };
        let certain_until = file.metadata()?.modified()? + CERTAIN_FOR;
        let mut notes = BTreeMap::new();
        for line in BufReader::new(file).split(b'\n') {
            notes.extend(serde_json::from_slice::<PendingNote>(&line?).map(|note| (note.id, note)));
        }
        let folder_notes = notes.values().filter(|note| matches!(note.change, Noted::Folder { .. }));
        let touched_folders: HashSet<(CallId, PathBuf)> =
            folder_notes.map(|note| (note.call, to_path(&note.path))).collect();
        let (mut sets, mut disk) = (Sets::default(), Disk::new(&layout.root));
        for PendingNote { id, call, path, change } in notes.into_values() {
            let place = to_path(&path);
            match change {
                _ if is_left_to_git(&layout.root, &place, |git| touched_folders.contains(&(call, git.into()))) => {}
                Noted::Folder { before } => {
                    let after = disk.folder_mode(&place);
                    if before != after {
                        sets.set_for(call, false, &path).folders.push(FolderChange { path, before, after });
                    }
                }
                Noted::File { before, after, guessed } => {
                    Temporary::new(&layout.store, &place).clear(&mut disk, &place);
                    let before = self.keep_parked(id, keeper)?.map(|parked| parked.version).or(before);
                    let look = || keeper.keep_or_identify(&mut disk, &place, MAX_KEPT_BYTES);
                    let (after, is_doubtful) = after.borne_out(&before, look, certain_until);
                    if before != after {
                        sets.set_for(call, guessed || is_doubtful, &path).changes.push(FileChange {
                            path,
                            before,
                            after,
                        });
                    }
                }
            }
        }
        Ok(sets.all)
    }
}

impl After {
    /// What the call left, given a `look` at the file now, and whether someone else may have had a part in that.
    fn borne_out(
        self,
        before: &Version,
        look: impl FnOnce() -> Option<Kept>,
        certain_until: SystemTime,
    ) -> (Version, bool) {
        match self {
            Self::Done(after) => (after, false),
            Self::Open => {
                let now = look();
                (version(&now), now.is_none_or(|now| now.stamp.changed_at() > certain_until))
            }
            Self::Expected { outcome, previous, may_grow } => match version(&look()) {
                // The note comes before the change, which may then never have been made.
                now if now == outcome || now == previous || now == *before => (now, false),
                now if may_grow => (now, true),
                _ => (outcome, false),
            },
        }
    }
}

/// Recovered changes, in as few sets as their order allows.
#[derive(Default)]
struct Sets {
    all: Vec<FilesChanged>,
    latest_of_call: BTreeMap<(CallId, bool), usize>,
    latest_of_path: BTreeMap<Text, usize>,
}

impl Sets {
    /// A change joins its call's set, unless that would put it before an earlier change to the same path.
    fn set_for(&mut self, call: CallId, guessed: bool, path: &Text) -> &mut FilesChanged {
        let earlier = self.latest_of_path.get(path);
        let index = self.latest_of_call.get(&(call, guessed)).filter(|index| Some(*index) > earlier).copied();
        let index = index.unwrap_or_else(|| {
            self.all.push(FilesChanged { tool_call_id: Some(call), guessed: Some(guessed), ..Default::default() });
            self.all.len() - 1
        });
        self.latest_of_call.insert((call, guessed), index);
        self.latest_of_path.insert(path.clone(), index);
        &mut self.all[index]
    }
}
