//! Who is changing which file right now.
//!
//! A command's first write to a file starts a [`Claim`], which holds the "before". The claim learns the "after" as
//! soon as that write is over, so that what a person does to the file later is not taken for the command's work.
//! When another call turns to the same file, the claim is reported first, which keeps history in its true order.

use super::disk::{Disk, Staged, Stamp, Temporary};
use super::keeper::{Keeper, Kept, LARGE_BYTES, MAX_KEPT_BYTES, is_same, version};
use super::layout::Layout;
use super::pending::{After, Noted, Pending, PendingNote};
use super::watch::OpenFile;
use crate::environment::OnChange;
use crate::names::to_text;
use braid_shared::event::FilesChanged;
use braid_shared::{CallId, FileChange, FileVersion};
use cap_std::fs::Metadata;
use parking_lot::{Mutex, MutexGuard};
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Paths share this many locks, so that reading one large file holds up few others.
const STRIPES: usize = 32;

/// How long one call waits for another's write to the same file to be over, which keeps both exactly known.
const PATIENCE: Duration = Duration::from_millis(200);

/// The claims on the paths that share a lock. Only a file that two commands have open has more than one.
pub(super) type Claims = HashMap<PathBuf, Vec<Claim>>;

/// One command's changes to one file, with nobody else's in between.
pub(super) struct Claim {
    pub id: u64,
    pub call: CallId,
    pub before: Option<Kept>,
    /// Whether the content of `before` is not in the store yet, but under a second name among the notes.
    pub is_parked: bool,
    pub progress: Progress,
    /// Whether someone else may have had a part in it.
    pub guessed: bool,
    /// When the command last turned to the file.
    pub touched: Instant,
}

/// How far the command's latest write is.
pub(super) enum Progress {
    /// It is over, and left this.
    Done(Option<Kept>),
    /// A rename, removal or the like was let through. It leaves `outcome`, or `previous` if it fails.
    /// With `may_grow`, the command still has that file open under another name.
    Expected { outcome: Option<Kept>, previous: Option<Kept>, may_grow: bool },
    /// The same, but it was not seen to happen in time. It has likely failed, and left this.
    Overdue(Option<Kept>),
    /// The file is open for writing. Without an [`OpenFile`] there is no telling who else writes to it.
    Open(Option<OpenFile>),
}

pub(super) struct Tracker {
    pub layout: Arc<Layout>,
    pub keeper: Keeper,
    pub pending: Pending,
    pub on_change: OnChange,
    stripes: [Mutex<Claims>; STRIPES],
    hasher: RandomState,
}

/// Whether a path is in a `.git` that still works, and that the command did not remove or move whole.
/// Taking back part of what was done there would damage it.
pub(super) fn is_left_to_git(root: &Path, path: &Path, was_replaced: impl Fn(&Path) -> bool) -> bool {
    let mut repositories = path.ancestors().skip(1).filter(|above| above.ends_with(".git"));
    repositories.any(|git| !was_replaced(git) && root.join(git).join("HEAD").exists())
}

impl Claim {
    pub fn is_open(&self) -> bool {
        matches!(&self.progress, Progress::Open(file) if !file.as_ref().is_some_and(OpenFile::is_closed))
    }

    /// What a claim that is [done](Progress::Done) changed.
    pub fn change(&self, path: &Path) -> Option<FileChange> {
        let Progress::Done(after) = &self.progress else { return None };
        let change = || FileChange { path: to_text(path), before: version(&self.before), after: version(after) };
        (!is_same(&self.before, after)).then(change)
    }
}

impl Tracker {
    pub fn new(layout: Arc<Layout>, keeper: Keeper, pending: Pending, on_change: OnChange) -> Self {
        Self { layout, keeper, pending, on_change, stripes: Default::default(), hasher: RandomState::new() }
    }

    pub fn disk(&self) -> Disk<'_> {
        Disk::new(&self.layout.root)
    }

    pub fn temporary(&self, path: &Path) -> Temporary {
        Temporary::new(&self.layout.store, path)
    }

    /// Gets a version from the store ready to take a file's place.
    pub fn stage(&self, disk: &mut Disk, path: &Path, version: &FileVersion, sync: bool) -> io::Result<Staged> {
        let (hash, blobs) = (version.hash.as_ref().ok_or(io::ErrorKind::InvalidData)?, &self.keeper.blobs);
        if version.link {
            return disk.stage_link(path, self.temporary(path), &blobs.get(hash)?);
        }
        disk.stage(path, self.temporary(path), Some(version.mode), |file| {
            blobs.copy(hash, file)?;
            if sync { file.sync_data() } else { Ok(()) }
        })
    }

    pub fn lock(&self, path: &Path) -> MutexGuard<'_, Claims> {
        self.stripes[self.hasher.hash_one(path.as_os_str()) as usize % STRIPES].lock()
    }

    pub fn lock_all(&self) -> Vec<MutexGuard<'_, Claims>> {
        self.stripes.iter().map(Mutex::lock).collect()
    }

    /// Locks a path against every watched write, after reporting what commands other than `call` have done to it.
    /// The claims that are left on it are `call`'s own, and those of commands that still have it open.
    pub fn take_over(&self, path: &Path, call: Option<CallId>) -> MutexGuard<'_, Claims> {
        let is_other = |claim: &Claim| Some(claim.call) != call;
        let mut claims = self.lock(path);
        while claims.get(path).into_iter().flatten().any(|claim| is_other(claim) && self.is_under_way(path, claim)) {
            MutexGuard::unlocked(&mut claims, || std::thread::sleep(Duration::from_micros(500)));
        }
        if let Some(on_path) = claims.get_mut(path) {
            on_path.retain_mut(|claim| !is_other(claim) || self.hand_over(path, claim));
            if on_path.is_empty() {
                claims.remove(path);
            }
        }
        claims
    }

    /// Reports the writes to a path that are over, so that the log knows who made what is there now.
    pub fn report_finished(&self, path: &Path) {
        if let Some(on_path) = self.lock(path).get_mut(path) {
            on_path
                .retain_mut(|claim| claim.is_open() || self.is_under_way(path, claim) || self.hand_over(path, claim));
        }
    }

    pub fn new_claim(&self, call: CallId, before: Option<Kept>, guessed: bool) -> Claim {
        let progress = Progress::Done(before.clone());
        Claim { id: self.pending.next_id(), call, before, is_parked: false, progress, guessed, touched: Instant::now() }
    }

    /// A claim on a file that is about to be removed, and the file's size, if it can be given a second name.
    pub fn park(&self, call: CallId, path: &Path, max_bytes: u64) -> Option<(Claim, u64)> {
        let mut disk = self.disk();
        // Through another name it could still change. Of a large one, only keeping it shows whether there is room.
        let is_fit = |stamp: &Stamp| !stamp.link && !stamp.shared && stamp.size < LARGE_BYTES.min(max_bytes);
        let stamp = disk.stamp(path).ok()?.filter(is_fit)?;
        self.keeper.blobs.check_room(stamp.size).ok()?;
        let claim = self.new_claim(call, Some(Kept { version: stamp.version(None), stamp }), false);
        self.pending.park(claim.id, &mut disk, path).ok()?;
        Some((Claim { is_parked: true, ..claim }, stamp.size))
    }

    /// Moves a parked "before" to the store. If that fails, it is tried again whenever the claim is looked at.
    pub fn unpark(&self, path: &Path, claim: &mut Claim) {
        if claim.is_parked
            && let Ok(Some(before)) = self.pending.keep_parked(claim.id, &self.keeper)
        {
            claim.before = Some(before);
            if self.note(path, claim).is_ok() {
                claim.is_parked = false;
                self.pending.release(claim.id);
            }
        }
    }

    /// Acts on a command's claim to a file, if it has one.
    pub fn with_claim_of<T>(&self, call: CallId, path: &Path, act: impl FnOnce(&mut Claim) -> T) -> Option<T> {
        self.lock(path).get_mut(path)?.iter_mut().find(|claim| claim.call == call).map(act)
    }

    /// Makes a claim [done](Progress::Done), taking its write to be over. Gives back what followed its open file.
    pub fn settle(&self, path: &Path, claim: &mut Claim, max_bytes: u64) -> Option<OpenFile> {
        let look = || self.keeper.keep_or_identify(&mut self.disk(), path, max_bytes);
        let (after, open_file) = match std::mem::replace(&mut claim.progress, Progress::Done(None)) {
            done @ Progress::Done(_) => {
                claim.progress = done;
                return None;
            }
            Progress::Open(file) => {
                let after = look();
                // Asked after the look, so that a write during the look counts too.
                claim.guessed |= file.as_ref().is_none_or(OpenFile::has_other_writer);
                // No write removes a file, so someone has moved its folder.
                claim.guessed |= after.is_none() && claim.before.is_some();
                (after, file)
            }
            Progress::Overdue(previous) => {
                let now = if self.is_there(path, &previous) { previous.clone() } else { look() };
                claim.guessed |= !is_same(&now, &previous);
                (now, None)
            }
            Progress::Expected { outcome, .. } if self.is_there(path, &outcome) => (outcome, None),
            Progress::Expected { outcome, previous, may_grow } => match look() {
                now if is_same(&now, &outcome) || is_same(&now, &previous) => (now, None),
                now if may_grow => {
                    claim.guessed = true;
                    (now, None)
                }
                // Someone else has changed it since.
                _ => (outcome, None),
            },
        };
        let survived = claim.is_parked && is_same(&after, &claim.before);
        claim.progress = Progress::Done(after);
        if survived {
            // The removal failed, so a write to the file would reach the parked one too.
            self.unpark(path, claim);
        }
        open_file
    }

    /// Whether the stamp at `path` shows it to be as it was kept.
    pub fn is_there(&self, path: &Path, kept: &Option<Kept>) -> bool {
        let meta = self.layout.root.join(path).symlink_metadata().map(Metadata::from_just_metadata);
        match (meta.ok().as_ref().and_then(Stamp::of), kept) {
            (Some(stamp), Some(kept)) => stamp.resembles(&kept.stamp),
            (stamp, kept) => stamp.is_none() && kept.is_none(),
        }
    }

    /// Writes down a claim as it stands, for the next process.
    pub fn note(&self, path: &Path, claim: &Claim) -> io::Result<()> {
        let after = match &claim.progress {
            Progress::Open(_) => After::Open,
            Progress::Expected { outcome, previous, may_grow } => {
                After::Expected { outcome: version(outcome), previous: version(previous), may_grow: *may_grow }
            }
            Progress::Overdue(previous) => {
                After::Expected { outcome: version(previous), previous: version(previous), may_grow: true }
            }
            Progress::Done(after) => After::Done(version(after)),
        };
        let change = Noted::File { before: version(&claim.before), after, guessed: claim.guessed };
        self.pending.add(&PendingNote { id: claim.id, call: claim.call, path: to_text(path), change })
    }

    /// Reports a claim that is done, ahead of the rest of its command's.
    pub fn report(&self, path: &Path, claim: &mut Claim) {
        self.unpark(path, claim);
        // Without this note the next process would only know less exactly what the report says.
        self.note(path, claim).ok();
        if let Some(change) = claim.change(path).filter(|_| !is_left_to_git(&self.layout.root, path, |_| false)) {
            let (tool_call_id, guessed) = (Some(claim.call), Some(claim.guessed));
            (self.on_change)(FilesChanged { tool_call_id, guessed, changes: vec![change], ..Default::default() });
        }
    }

    fn is_under_way(&self, path: &Path, claim: &Claim) -> bool {
        claim.touched.elapsed() < PATIENCE
            && match &claim.progress {
                Progress::Expected { outcome, previous, .. } => {
                    !self.is_there(path, outcome) && self.is_there(path, previous)
                }
                _ => claim.is_open(),
            }
    }

    /// Reports a claim, and says whether it goes on. It does, as a guess, if its command still has the file open.
    fn hand_over(&self, path: &Path, claim: &mut Claim) -> bool {
        let is_open = claim.is_open();
        let open_file = self.settle(path, claim, MAX_KEPT_BYTES);
        self.report(path, claim);
        if let (true, Progress::Done(now)) = (is_open, &claim.progress) {
            let next = self.new_claim(claim.call, now.clone(), true);
            *claim = Claim { progress: Progress::Open(open_file), touched: claim.touched, ..next };
            self.note(path, claim).ok();
        }
        is_open
    }
}
