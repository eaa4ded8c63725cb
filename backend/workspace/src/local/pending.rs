//! A note of each change before it is made, from which the next process learns what a call did before a crash.
//!
//! The notes are lines of JSON. They outlast the process but are not synced, so a power cut may lose the latest.
//! Beside them, named by the id of their note, are the removed files that are not in the store yet, and a folder
//! for each git command that is running.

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
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

const NOTES: &str = "notes.jsonl";
const GIT_JOURNALS: &str = "git";
/// The file of entries in a git command's folder.
pub(super) const GIT_ENTRIES: &str = "journal.jsonl";

/// A file that a command had open, and that changed later than this after the last note, may have had another writer.
pub(super) const CERTAIN_FOR: Duration = Duration::from_millis(100);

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
#[derive(Clone, Serialize, Deserialize)]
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

/// A line of a file of notes. It starts with a break, whatever half of another came before it.
pub(super) fn json_line(note: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = Vec::with_capacity(512);
    line.push(b'\n');
    serde_json::to_writer(&mut line, note)?;
    Ok(line)
}

/// The whole lines of such a file.
pub(super) fn json_lines<T: DeserializeOwned>(file: File) -> io::Result<Vec<T>> {
    let lines = BufReader::new(file).split(b'\n');
    lines.filter_map(|line| line.map(|line| serde_json::from_slice(&line).ok()).transpose()).collect()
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
        let line = json_line(note)?;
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

    /// Forgets everything, unless a git command is still to be taken back. That needs its journal and the notes.
    pub fn clear(&self) -> io::Result<()> {
        let has_entries = |folder: &PathBuf| {
            File::open(folder.join(GIT_ENTRIES)).and_then(json_lines::<IgnoredAny>).is_ok_and(|all| !all.is_empty())
        };
        if self.git_journals().iter().any(has_entries) {
            return Ok(());
        }
        let mut open = self.file.lock();
        *open = None;
        remove_all(&self.folder)
    }

    /// The folders of the git commands that have not ended, the oldest first.
    pub fn git_journals(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.folder.join(GIT_JOURNALS)).into_iter().flatten().flatten();
        let mut folders: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        folders.sort();
        folders
    }

    /// The latest note of each id, and the time up to which a file that was open counts as its command's work.
    fn read(&self) -> io::Result<(BTreeMap<u64, PendingNote>, SystemTime)> {
        let Some(file) = absent_as_none(File::open(self.folder.join(NOTES)))? else {
            return Ok((BTreeMap::new(), SystemTime::UNIX_EPOCH));
        };
        let certain_until = file.metadata()?.modified()? + CERTAIN_FOR;
        let mut notes = BTreeMap::new();
        notes.extend(json_lines::<PendingNote>(file)?.into_iter().map(|note| (note.id, note)));
        Ok((notes, certain_until))
    }

    /// The changes that the notes tell of and the files bear out, oldest first. Leftovers of file tools are deleted.
    pub fn recover(&self, layout: &Layout, keeper: &Keeper) -> io::Result<Vec<FilesChanged>> {
        let (notes, certain_until) = self.read()?;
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

/// The latest note of one of a call's claims to a file.
#[cfg(target_os = "linux")]
#[derive(Clone)]
pub(super) struct NotedClaim {
    pub id: u64,
    pub before: Version,
    pub after: After,
    pub guessed: bool,
}

/// What it takes to take back a git command.
#[cfg(target_os = "linux")]
impl Pending {
    pub fn new_git_journal(&self) -> PathBuf {
        self.folder.join(GIT_JOURNALS).join(self.next_id().to_string())
    }

    /// A call's claims to each file, the oldest first, and the time to give [`After::borne_out`].
    pub fn claims_of(
        &self,
        call: CallId,
        keeper: &Keeper,
    ) -> io::Result<(BTreeMap<Text, Vec<NotedClaim>>, SystemTime)> {
        let (notes, certain_until) = self.read()?;
        let mut claims: BTreeMap<Text, Vec<NotedClaim>> = BTreeMap::new();
        for PendingNote { id, path, change, .. } in notes.into_values().filter(|note| note.call == call) {
            if let Noted::File { before, after, guessed } = change {
                let before = self.keep_parked(id, keeper)?.map(|parked| parked.version).or(before);
                claims.entry(path).or_default().push(NotedClaim { id, before, after, guessed });
            }
        }
        Ok((claims, certain_until))
    }

    /// Replaces a note of an earlier process. The file keeps its time, which tells when that process died.
    pub fn amend(&self, call: CallId, path: &Path, claim: NotedClaim) -> io::Result<()> {
        let NotedClaim { id, before, after, guessed } = claim;
        let file = private_file(&self.folder.join(NOTES))?;
        let died = file.metadata()?.modified()?;
        let (path, change) = (crate::names::to_text(path), Noted::File { before, after, guessed });
        self.add(&PendingNote { id, call, path, change })?;
        file.set_modified(died)
    }
}

impl After {
    /// What the call left, given a `look` at the file now, and whether someone else may have had a part in that.
    pub fn borne_out(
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
