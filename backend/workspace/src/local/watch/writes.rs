//! One command's claims, from its first write to the report of what it changed. Paths are relative to the workspace.

use super::open_file::OpenFile;
use super::settler::{ByteQuota, Settler};
use crate::changes::Version;
use crate::local::disk::Stamp;
use crate::local::keeper::{Kept, is_same, version};
use crate::local::pending::{Noted, PendingNote};
use crate::local::tracker::{Claim, Progress, Tracker, is_left_to_git};
use crate::names::to_text;
use braid_shared::event::FilesChanged;
use braid_shared::{CallId, FileChange, FolderChange, Gap, Text};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

pub(super) struct Writes {
    tracker: Arc<Tracker>,
    call: CallId,
    /// Every file that the command turned to.
    files: HashSet<OsString>,
    /// The mode that each folder had, if it existed.
    folders: BTreeMap<PathBuf, Option<u32>>,
    /// The files that the paused call is about to change.
    unsettled: Vec<OsString>,
    /// Where the command has moved things of which there is no other copy.
    only_copies: Vec<PathBuf>,
    /// What the paused call has turned to.
    touched: Vec<Touched>,
    before_quota: ByteQuota,
    settler: Settler,
}

/// A path that a call turned to, and how it was then.
pub(super) type Touched = (PathBuf, Was);

#[derive(Serialize, Deserialize)]
pub(super) enum Was {
    /// A file that was as the "before" of this new claim, which may not be in the store yet.
    Unclaimed {
        claim: u64,
    },
    Claimed {
        claim: u64,
        version: Version,
    },
    /// A folder, with its mode if it existed.
    Folder(Option<u32>),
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
    /// Whether someone has it open for writing already, as a server has its log. inotify tells nothing of them.
    pub has_writer: bool,
}

/// Whether a file's first "before" may be kept after the call that waits for it.
#[derive(PartialEq)]
enum Keeping {
    Now,
    /// The call removes the file, so a second name preserves it just as well, and is quicker than a copy.
    Later,
}

impl Writes {
    pub fn new(tracker: Arc<Tracker>, call: CallId) -> Self {
        let settler = Settler::new(tracker.clone(), call);
        Self {
            tracker,
            call,
            files: HashSet::new(),
            folders: BTreeMap::new(),
            unsettled: Vec::new(),
            only_copies: Vec::new(),
            touched: Vec::new(),
            before_quota: ByteQuota::new(),
            settler,
        }
    }

    /// The command is about to open a file for writing.
    pub fn open(&mut self, path: &Path, opening: Opening) -> io::Result<()> {
        let name = self.tracker.layout.root.join(opening.name);
        self.with_claim(path, Keeping::Now, |_, claim| match &claim.progress {
            Progress::Open(Some(file)) if opening.has_descriptor => file.expect_another_open(),
            Progress::Open(_) => {}
            Progress::Done(_) | Progress::Expected { .. } | Progress::Overdue(_) => {
                claim.guessed |= opening.has_writer;
                claim.progress = match OpenFile::follow(&name, opening.has_descriptor) {
                    // Many programs make the folder only after this has failed. Another thread may be making it, though.
                    None if !name.parent().is_some_and(Path::is_dir) => {
                        Progress::Expected { outcome: None, previous: None, may_grow: true }
                    }
                    file => Progress::Open(file),
                };
            }
        })
    }

    /// The command is about to remove a file.
    pub fn remove(&mut self, path: &Path) -> io::Result<()> {
        self.with_claim(path, Keeping::Later, |this, claim| {
            let previous = this.settler.settle(path, claim);
            claim.progress = Progress::Expected { outcome: None, previous, may_grow: false };
        })
    }

    /// The command is about to put something else at a path, or nothing. Gives what is there now.
    pub fn replace(&mut self, path: &Path, with: Moved) -> io::Result<Moved> {
        self.with_claim(path, Keeping::Now, |this, claim| {
            let may_grow = claim.is_open();
            let previous = this.settler.settle(path, claim);
            claim.progress =
                Progress::Expected { outcome: with.file, previous: previous.clone(), may_grow: with.may_grow };
            Moved { file: previous, may_grow }
        })
    }

    /// The command is about to change a file's mode.
    pub fn set_mode(&mut self, path: &Path, mode: u32) -> io::Result<()> {
        self.with_claim(path, Keeping::Now, |_, claim| {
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
        self.touched.push((path.into(), Was::Folder(before)));
        if !self.folders.contains_key(path) {
            let pending = &self.tracker.pending;
            let change = Noted::Folder { before };
            pending.add(&PendingNote { id: pending.next_id(), call: self.call, path: to_text(path), change })?;
            self.folders.insert(path.into(), before);
        }
        Ok(())
    }

    /// The command is about to move something of the user's to `path` from outside the workspace. An undo cannot put
    /// that back, so it must not delete it unasked: what arrives there counts as a guess.
    pub fn expect_only_copy(&mut self, path: &Path) {
        self.only_copies.push(path.into());
    }

    /// What the paused call has turned to.
    pub fn touched(&mut self) -> impl Iterator<Item = Touched> {
        self.touched.drain(..)
    }

    /// Takes the command's write to a file to be over, and notes what it left.
    pub fn settle(&self, path: &Path) -> io::Result<()> {
        let noted = self.tracker.with_claim_of(self.call, path, |claim| {
            self.settler.settle(path, claim);
            self.tracker.unpark(path, claim);
            self.tracker.note(path, claim)
        });
        noted.unwrap_or(Ok(()))
    }

    /// Braid is about to put a version from the store at a path, as the command's doing.
    pub fn expect(&mut self, path: &Path, version: &Version) -> io::Result<()> {
        let file = version.clone().map(|version| Kept { version, stamp: Stamp::default() });
        self.replace(path, Moved { file, may_grow: false }).map(drop)
    }

    /// The call that all these writes were for is about to go on.
    pub fn let_through(&mut self) {
        self.touched.clear();
        self.settler.add(self.unsettled.drain(..));
    }

    pub fn has_touched_folder(&self, path: &Path) -> bool {
        self.folders.contains_key(path)
    }

    pub fn has_made_folder(&self, path: &Path) -> bool {
        self.folders.get(path) == Some(&None)
    }

    /// Stops following a folder that the command made, and all that is in it.
    pub fn forget_folder(&mut self, folder: &Path) {
        self.folders.retain(|path, _| !path.starts_with(folder));
        for path in self.files.extract_if(|path| Path::new(path).starts_with(folder)).map(PathBuf::from) {
            if let Some(claims) = self.tracker.lock(&path).get_mut(&path) {
                claims.retain(|claim| claim.call != self.call);
            }
        }
    }

    /// Reports the writes that are over while the command goes on, and says whether there were any.
    pub fn report_finished(&mut self) -> bool {
        let has_reported = (!self.files.is_empty() || !self.folders.is_empty()) && !self.report(Vec::new()).is_empty();
        // What was done to a repository's folder decides what becomes of later changes in it.
        self.folders.retain(|path, _| path.ends_with(".git"));
        self.folders.iter_mut().for_each(|(path, mode)| *mode = self.tracker.disk().folder_mode(path));
        self.files.retain(|path| self.tracker.with_claim_of(self.call, path.as_ref(), |_| ()).is_some());
        has_reported
    }

    /// Reports all that is left to report, once the command has ended. Gives the files that cannot be restored.
    pub fn finish(mut self, gaps: Vec<Gap>) -> Vec<Text> {
        self.settler.finish(self.files.iter().map(Path::new));
        let is_lost = |change: &FileChange| change.before.as_ref().is_some_and(|before| before.hash.is_none());
        self.report(gaps).into_iter().filter(is_lost).map(|change| change.path).collect()
    }

    /// Reports the folders and the claims that are done, and gives the changes to files.
    fn report(&self, gaps: Vec<Gap>) -> Vec<FileChange> {
        let (tracker, call) = (&self.tracker, self.call);
        let is_done = |claim: &mut Claim| claim.call == call && matches!(claim.progress, Progress::Done(_));
        let is_ours = |path: &Path| !is_left_to_git(&tracker.layout.root, path, |git| self.folders.contains_key(git));
        let set = |guessed| FilesChanged { tool_call_id: Some(call), guessed: Some(guessed), ..Default::default() };
        let (mut known, mut guesses) = (FilesChanged { gaps, ..set(false) }, set(true));
        for (path, before) in &self.folders {
            let after = tracker.disk().folder_mode(path);
            if *before != after && is_ours(path) {
                known.folders.push(FolderChange { path: to_text(path), before: *before, after });
            }
        }

        // Until they are reported, no other call may start on these files and be reported first.
        let mut stripes = tracker.lock_all();
        let mut claims: Vec<(PathBuf, Claim)> = Vec::new();
        for stripe in &mut stripes {
            stripe.retain(|path, on_path| {
                claims.extend(on_path.extract_if(.., is_done).map(|claim| (path.clone(), claim)));
                !on_path.is_empty()
            });
        }
        claims.sort_by(|a, b| a.0.cmp(&b.0));
        for (path, claim) in claims.iter_mut().filter(|(path, _)| is_ours(path)) {
            tracker.unpark(path, claim);
            let set = if claim.guessed { &mut guesses } else { &mut known };
            set.changes.extend(claim.change(path));
        }
        let changes = [&known.changes[..], &guesses.changes].concat();
        for set in [known, guesses] {
            if !(set.changes.is_empty() && set.folders.is_empty() && set.gaps.is_empty()) {
                (tracker.on_change)(set);
            }
        }
        changes
    }

    /// Acts on the command's claim to a file, which is then either open or true to the disk, and writes that down.
    fn with_claim<T>(
        &mut self,
        path: &Path,
        keeping: Keeping,
        act: impl FnOnce(&mut Self, &mut Claim) -> T,
    ) -> io::Result<T> {
        let tracker = self.tracker.clone();
        let mut claims = tracker.take_over(path, Some(self.call));
        let on_path = claims.entry(path.into()).or_default();
        let is_shared = on_path.iter().any(|claim| claim.call != self.call);
        let index = match on_path.iter().position(|claim| claim.call == self.call) {
            Some(index) => {
                self.catch_up(path, &mut on_path[index])?;
                if let Progress::Done(now) = &on_path[index].progress {
                    self.touched.push((path.into(), Was::Claimed { claim: on_path[index].id, version: version(now) }));
                }
                index
            }
            None => {
                let parked =
                    (keeping == Keeping::Later).then(|| tracker.park(self.call, path, self.before_quota.left()));
                let claim = match parked.flatten() {
                    Some((claim, bytes)) => {
                        self.before_quota.spend(bytes);
                        claim
                    }
                    None => tracker.new_claim(self.call, self.keep_before(path)?, false),
                };
                self.touched.push((path.into(), Was::Unclaimed { claim: claim.id }));
                on_path.push(claim);
                on_path.len() - 1
            }
        };
        self.files.insert(path.into());
        let claim = &mut on_path[index];
        claim.guessed |= is_shared || self.only_copies.iter().any(|moved| path.starts_with(moved));
        claim.touched = Instant::now();
        let acted = act(self, claim);
        self.unsettled.push(path.into());
        tracker.note(path, claim).map(|()| acted)
    }

    /// If someone else changed the file after the command's last write, what came before is reported on its own.
    /// What follows is a guess, since the command may have written what it had read earlier.
    fn catch_up(&mut self, path: &Path, claim: &mut Claim) -> io::Result<()> {
        if claim.is_open() {
            return Ok(());
        }
        let last = self.settler.settle(path, claim);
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
        let kept = self.tracker.keeper.keep(&mut self.tracker.disk(), path, self.before_quota.left())?;
        self.before_quota.spend(kept.as_ref().map_or(0, Kept::stored_bytes));
        Ok(kept)
    }
}
