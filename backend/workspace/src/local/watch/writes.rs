//! One command's claims, from its first write to the report of what it changed. Paths are relative to the workspace.

use super::open_file::OpenFile;
use crate::local::keeper::{Kept, is_same};
use crate::local::pending::{Note, Noted};
use crate::local::tracker::{Claim, Progress, Tracker, is_in_living_repository};
use crate::names::to_text;
use braid_shared::event::FilesChanged;
use braid_shared::{CallId, FolderChange, Gap, Text};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The most content that is kept of what one command replaces, and again of what it writes.
const MAX_COMMAND_BYTES: u64 = 4 << 30;

/// An open that has not happened by now has failed.
const OPEN_TIME_LIMIT: Duration = Duration::from_secs(2);

pub(super) struct Writes {
    tracker: Arc<Tracker>,
    call: CallId,
    /// Every file that the command turned to.
    files: BTreeSet<PathBuf>,
    /// Those whose latest write may not be over.
    unsettled: BTreeSet<PathBuf>,
    /// The mode that each folder had, if it existed.
    folders: BTreeMap<PathBuf, Option<u32>>,
    room_for_befores: u64,
    room_for_afters: u64,
}

/// What a rename takes away from a path, or a link copies from it.
#[derive(Clone)]
pub(super) struct Moved {
    pub file: Option<Kept>,
    /// Whether the command may go on writing to it.
    pub may_grow: bool,
}

impl Moved {
    pub const NOTHING: Self = Self { file: None, may_grow: false };
}

/// How a file is being opened.
#[derive(Clone, Copy)]
pub(super) struct Opening<'a> {
    /// The name that is opened. It differs from the claim's for the other names of a hard link.
    pub name: &'a Path,
    /// Whether that leaves a descriptor for writing, whose closing tells when the write is over.
    pub has_descriptor: bool,
    /// Whether it looks to be refused, so that a write which follows is more likely someone else's.
    pub is_doubtful: bool,
}

fn spend(room: &mut u64, kept: &Option<Kept>) {
    let size = kept.as_ref().filter(|kept| kept.version.hash.is_some()).map_or(0, |kept| kept.version.size);
    *room = room.saturating_sub(size);
}

impl Writes {
    pub fn new(tracker: Arc<Tracker>, call: CallId) -> Self {
        Self {
            tracker,
            call,
            files: BTreeSet::new(),
            unsettled: BTreeSet::new(),
            folders: BTreeMap::new(),
            room_for_befores: MAX_COMMAND_BYTES,
            room_for_afters: MAX_COMMAND_BYTES,
        }
    }

    /// The command is about to open a file for writing.
    pub fn open(&mut self, path: &Path, opening: Opening) -> io::Result<()> {
        let name = self.tracker.layout.root.join(opening.name);
        self.with_claim(path, |_, claim| {
            if !matches!(claim.progress, Progress::Open(Some(_))) {
                claim.progress = Progress::Open(OpenFile::follow(&name));
            }
            if let (Progress::Open(Some(file)), true) = (&claim.progress, opening.has_descriptor) {
                file.expect_open();
            }
            claim.guessed |= opening.is_doubtful;
        })
    }

    /// The command is about to put something else at a path, or nothing. Gives what is there now.
    pub fn replace(&mut self, path: &Path, with: Moved) -> io::Result<Moved> {
        self.with_claim(path, |this, claim| {
            let may_grow = claim.is_open();
            let previous = this.settle(path, claim);
            claim.progress =
                Progress::Expected { outcome: with.file, previous: previous.clone(), may_grow: with.may_grow };
            Moved { file: previous, may_grow }
        })
    }

    /// The command is about to change a file's mode.
    pub fn set_mode(&mut self, path: &Path, mode: u32) -> io::Result<()> {
        self.with_claim(path, |_, claim| {
            // The mode of a file that is still open is seen when that is closed.
            if let Progress::Done(Some(previous)) = &claim.progress {
                let mut outcome = previous.clone();
                (outcome.version.mode, outcome.stamp.mode) = (mode, mode);
                claim.progress =
                    Progress::Expected { outcome: Some(outcome), previous: Some(previous.clone()), may_grow: false };
            }
        })
    }

    /// The command is about to make, remove or change a folder, which has this mode if it exists.
    pub fn touch_folder(&mut self, path: &Path, before: Option<u32>) -> io::Result<()> {
        if !self.folders.contains_key(path) {
            let pending = &self.tracker.pending;
            let change = Noted::Folder { before };
            pending.add(&Note { id: pending.next_id(), call: self.call, path: to_text(path), change })?;
            self.folders.insert(path.into(), before);
        }
        Ok(())
    }

    pub fn has_made_folder(&self, path: &Path) -> bool {
        self.folders.get(path) == Some(&None)
    }

    /// Stops following a folder that the command made, and all that is in it.
    pub fn forget_folder(&mut self, folder: &Path) {
        self.folders.retain(|path, _| !path.starts_with(folder));
        for path in self.files.extract_if(folder.to_owned().., |path| path.starts_with(folder)) {
            self.unsettled.remove(&path);
            if let Some(claims) = self.tracker.lock(&path).get_mut(&path) {
                claims.retain(|claim| claim.call != self.call);
            }
        }
    }

    pub fn has_open_files(&self) -> bool {
        !self.unsettled.is_empty()
    }

    /// Takes the "after" of each file that the command has closed.
    pub fn settle_closed(&mut self) {
        for path in std::mem::take(&mut self.unsettled) {
            let mut is_open = false;
            self.with_own_claim(&path, |this, claim| {
                let Progress::Open(file) = &claim.progress else { return };
                let has_failed = |file: &OpenFile| claim.touched.elapsed() > OPEN_TIME_LIMIT && file.is_unopened();
                is_open = claim.is_open() && !file.as_ref().is_some_and(has_failed);
                if !is_open {
                    this.settle(&path, claim);
                    // Without this note, the next process would look at the file itself.
                    this.tracker.note(&path, claim).ok();
                }
            });
            self.unsettled.extend(is_open.then_some(path));
        }
    }

    /// Reports all that is left to report, once the command has ended. Gives the files that cannot be restored.
    pub fn finish(mut self, gaps: Vec<Gap>) -> Vec<Text> {
        let files = std::mem::take(&mut self.files);
        for path in &files {
            self.with_own_claim(path, |this, claim| _ = this.settle(path, claim));
        }
        let (tracker, call) = (&self.tracker, self.call);
        let set = |guessed| FilesChanged { tool_call_id: Some(call), guessed: Some(guessed), ..Default::default() };
        let (mut known, mut guesses) = (FilesChanged { gaps, ..set(false) }, set(true));
        for (path, before) in &self.folders {
            let after = tracker.disk().folder_mode(path);
            if *before != after && !is_in_living_repository(&tracker.layout.root, path) {
                known.folders.push(FolderChange { path: to_text(path), before: *before, after });
            }
        }

        // Until they are reported, no other call may start on these files and be reported first.
        let mut stripes = tracker.lock_all();
        let mut claims: Vec<(PathBuf, Claim)> = Vec::new();
        for stripe in &mut stripes {
            stripe.retain(|path, on_path| {
                claims.extend(on_path.extract_if(.., |claim| claim.call == call).map(|claim| (path.clone(), claim)));
                !on_path.is_empty()
            });
        }
        claims.sort_by(|a, b| a.0.cmp(&b.0));
        for (path, claim) in claims.iter().filter(|(path, _)| !is_in_living_repository(&tracker.layout.root, path)) {
            let set = if claim.guessed { &mut guesses } else { &mut known };
            set.changes.extend(claim.change(path));
        }
        let all = known.changes.iter().chain(&guesses.changes);
        let not_kept = all.filter(|change| change.before.as_ref().is_some_and(|before| before.hash.is_none()));
        let not_kept = not_kept.map(|change| change.path.clone()).collect();
        for set in [known, guesses] {
            if !(set.changes.is_empty() && set.folders.is_empty() && set.gaps.is_empty()) {
                (tracker.on_change)(set);
            }
        }
        not_kept
    }

    /// Makes a claim done, and gives what it left.
    fn settle(&mut self, path: &Path, claim: &mut Claim) -> Option<Kept> {
        let was_open = matches!(claim.progress, Progress::Open(_));
        self.tracker.settle(path, claim, self.room_for_afters);
        let Progress::Done(after) = &claim.progress else { return None };
        if was_open {
            spend(&mut self.room_for_afters, after);
        }
        after.clone()
    }

    fn with_own_claim(&mut self, path: &Path, act: impl FnOnce(&mut Self, &mut Claim)) {
        let tracker = self.tracker.clone();
        let mut claims = tracker.lock(path);
        if let Some(claim) = claims.get_mut(path).into_iter().flatten().find(|claim| claim.call == self.call) {
            act(self, claim);
        }
    }

    /// Acts on the command's claim to a file, which is then either open or true to the disk, and writes that down.
    fn with_claim<T>(&mut self, path: &Path, act: impl FnOnce(&mut Self, &mut Claim) -> T) -> io::Result<T> {
        let tracker = self.tracker.clone();
        let mut claims = tracker.take_over(path, Some(self.call));
        let on_path = claims.entry(path.into()).or_default();
        let is_shared = on_path.iter().any(|claim| claim.call != self.call);
        let index = match on_path.iter().position(|claim| claim.call == self.call) {
            Some(index) => self.catch_up(path, &mut on_path[index]).map(|()| index)?,
            None => {
                on_path.push(tracker.new_claim(self.call, self.keep_before(path)?, false));
                on_path.len() - 1
            }
        };
        self.files.insert(path.into());
        let claim = &mut on_path[index];
        claim.guessed |= is_shared;
        claim.touched = Instant::now();
        let acted = act(self, claim);
        if matches!(claim.progress, Progress::Open(_)) {
            self.unsettled.insert(path.into());
        }
        tracker.note(path, claim).map(|()| acted)
    }

    /// If someone else changed the file after the command's last write, what came before is reported on its own.
    /// What follows is a guess, since the command may have written what it had read earlier.
    fn catch_up(&mut self, path: &Path, claim: &mut Claim) -> io::Result<()> {
        if claim.is_open() {
            return Ok(());
        }
        let last = self.settle(path, claim);
        if !self.tracker.is_there(path, &last) {
            let now = self.keep_before(path)?;
            if is_same(&now, &last) {
                claim.progress = Progress::Done(now);
            } else {
                self.tracker.report(path, claim);
                *claim = self.tracker.new_claim(self.call, now, claim.change(path).is_some());
            }
        }
        Ok(())
    }

    fn keep_before(&mut self, path: &Path) -> io::Result<Option<Kept>> {
        let kept = self.tracker.keeper.keep(&mut self.tracker.disk(), path, self.room_for_befores)?;
        spend(&mut self.room_for_befores, &kept);
        Ok(kept)
    }
}
