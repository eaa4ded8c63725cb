//! What one git command has changed so far, in memory and in a folder among the [pending notes](Pending).
//!
//! Each entry is written before its change is made. Like those notes, it outlasts the process but is not synced.

use super::files::GitFile;
use crate::local::pending::GIT_ENTRIES;
use crate::local::pending::{CERTAIN_FOR, Pending, json_line, json_lines};
use crate::local::watch::writes::Was;
use crate::names::to_path;
use crate::store::{private_file, remove_all};
use braid_shared::{CallId, Text};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub(super) struct Journal {
    pub call: CallId,
    /// Holds the entries, and the earlier content of `files`.
    pub folder: PathBuf,
    /// Absent if it could not be made. This process can then still take back what history follows.
    entries: Option<File>,
    /// The first turn to each file and folder that history follows, in order.
    pub steps: Vec<Step>,
    /// The paths of those, each with whether it is a folder's.
    stepped_on: HashSet<(OsString, bool)>,
    /// How many steps there were when it last went for the lock on an index.
    pub steps_before_lock: usize,
    /// All other files, by absolute path.
    pub files: BTreeMap<PathBuf, GitFile>,
    /// When it was paused for an answer.
    pub waits: Vec<Range<SystemTime>>,
    /// Present once the command has reached its last hook.
    pub finish: Option<Finish>,
    last_active: SystemTime,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Finish {
    pub hook: Text,
    /// The absolute paths that git would remove after that hook.
    pub leftovers: Vec<Text>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Step {
    /// Relative to the workspace.
    pub path: Text,
    pub was: Was,
    /// History follows a git folder that the command has made.
    pub is_in_git_folder: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Entry {
    Began(CallId),
    Step(Step),
    /// It replaces any earlier entry for that path.
    File(Text, GitFile),
    /// Says, through the time of the journal, that all earlier writes have begun by now.
    Paused,
    Waited(Range<SystemTime>),
    Finished(Finish),
}

impl Journal {
    pub fn begin(pending: &Pending, call: CallId) -> Self {
        let folder = pending.new_git_journal();
        let mut journal = Self { entries: private_file(&folder.join(GIT_ENTRIES)).ok(), ..Self::empty(call, folder) };
        journal.add(Entry::Began(call));
        journal
    }

    /// The journal that an earlier process left in a folder, unless it died before the first entry.
    pub fn load(folder: PathBuf) -> Option<Self> {
        let file = File::open(folder.join(GIT_ENTRIES)).ok()?;
        let last_active = file.metadata().ok()?.modified().ok()?;
        let mut entries = json_lines(file).ok()?.into_iter();
        let Entry::Began(call) = entries.next()? else { return None };
        let mut journal = Self { last_active, ..Self::empty(call, folder) };
        entries.for_each(|entry| journal.apply(entry));
        Some(journal)
    }

    fn empty(call: CallId, folder: PathBuf) -> Self {
        Self {
            call,
            folder,
            entries: None,
            steps: Vec::new(),
            stepped_on: HashSet::new(),
            steps_before_lock: 0,
            files: BTreeMap::new(),
            waits: Vec::new(),
            finish: None,
            last_active: SystemTime::now(),
        }
    }

    pub fn add(&mut self, entry: Entry) {
        // Without an entry, the next process takes the file for someone else's and leaves it. So git may go on.
        if let (Some(file), Ok(line)) = (&mut self.entries, json_line(&entry)) {
            file.write_all(&line).ok();
        }
        self.last_active = SystemTime::now();
        self.apply(entry);
    }

    /// Says whether a path needs a [`Step`], which it does only once.
    pub fn is_first_turn_to(&mut self, path: &Path, was: &Was) -> bool {
        self.stepped_on.insert((path.into(), matches!(was, Was::Folder(_))))
    }

    fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Began(_) | Entry::Paused => {}
            Entry::Step(step) => self.steps.push(step),
            Entry::File(path, file) => _ = self.files.insert(to_path(&path), file),
            Entry::Waited(wait) => self.waits.push(wait),
            Entry::Finished(finish) => self.finish = Some(finish),
        }
    }

    pub fn was_waiting_at(&self, time: SystemTime) -> bool {
        self.waits.iter().any(|wait| wait.contains(&time))
    }

    /// Whether a write at this time, to a file that the command had opened, counts as its own.
    pub fn was_at_work_at(&self, time: SystemTime) -> bool {
        time <= self.last_active + CERTAIN_FOR && !self.was_waiting_at(time)
    }

    /// Deletes it, once the git command is whole or taken back. Half of one must not be left, so the entries go first.
    pub fn discard(self) {
        std::fs::remove_file(self.folder.join(GIT_ENTRIES)).ok();
        remove_all(&self.folder).ok();
    }
}
