//! Putting back what a git command had changed, without undoing what anyone else has done since.
//!
//! A file goes back only if it is as the command left it. Once someone has staged, committed or switched, the
//! repository is theirs and stays, and so does each file that is no longer staged as it was before the command.

use super::journal::{Journal, Step};
use crate::Note;
use crate::changes::Version;
use crate::local::keeper::{MAX_KEPT_BYTES, version};
use crate::local::paths::relative;
use crate::local::pending::{After, NotedClaim};
use crate::local::tracker::Tracker;
use crate::local::watch::writes::Was;
use crate::names::{to_path, to_text};
use braid_shared::CallId;
use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

/// How long someone else's git is waited for. An editor runs `git status` whenever a file changes.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

/// Tells history that a file, whose latest claim this is, is about to go from one version to another.
pub(super) type Announce<'a> = &'a mut dyn FnMut(&Path, &NotedClaim, [&Version; 2]) -> io::Result<()>;

/// Takes back the git commands that were running when an earlier process died. Gives what their agents are to be told.
pub(in crate::local) fn take_back_after_crash(tracker: &Tracker) -> Vec<(CallId, Note)> {
    let mut notes = Vec::new();
    for journal in tracker.pending.git_journals().into_iter().rev().filter_map(Journal::load) {
        let call = journal.call;
        if journal.has_begun_on_a_tree() {
            let mut amend = |path: &Path, claim: &NotedClaim, [previous, outcome]: [&Version; 2]| {
                let after = After::Expected { outcome: outcome.clone(), previous: previous.clone(), may_grow: false };
                tracker.pending.amend(call, path, NotedClaim { after, ..claim.clone() })
            };
            notes.push((call, take_back(&journal, tracker, &mut amend)));
        } else {
            journal.release_locks();
        }
        journal.discard();
    }
    notes
}

/// Takes back a git command whose processes are dead. Should this be cut short, it can be done again.
pub(super) fn take_back(journal: &Journal, tracker: &Tracker, announce: Announce) -> Note {
    let taken_back = put_all_back(journal, tracker, announce);
    journal.release_locks();
    match taken_back {
        Ok(left) => Note::GitTakenBack(left.iter().map(|path| to_text(relative(path, &tracker.layout.root))).collect()),
        Err(error) => Note::GitLeftHalfway(error.to_string()),
    }
}

/// Gives the absolute paths of what stays.
fn put_all_back(journal: &Journal, tracker: &Tracker, announce: Announce) -> io::Result<BTreeSet<PathBuf>> {
    wait_for_other_git(journal)?;
    let other_work = journal.sign_of_other_work();
    let staged_as_before = other_work.map(|_| journal.staged_as_before());
    let is_wanted = |path: &Path| staged_as_before.as_ref().is_none_or(|is_as_before| is_as_before(path));
    let [ours, others] = journal.changed_files(other_work.is_none(), is_wanted);
    let mut left: BTreeSet<PathBuf> = others.into_iter().chain(other_work).cloned().collect();

    let (claims, certain_until) = tracker.pending.claims_of(journal.call, &tracker.keeper)?;
    let mut tree = Tree { tracker, announce, certain_until };
    for Step { path: name, was, is_in_git_folder } in journal.steps.iter().rev() {
        let path = to_path(name);
        let absolute = tracker.layout.root.join(&path);
        let is_back = match was {
            _ if *is_in_git_folder && other_work.is_some() => true,
            // A folder stays if someone else has put something in it.
            Was::Folder(None) => {
                tracker.disk().remove_folder(&path).ok();
                true
            }
            Was::Folder(Some(mode)) => other_work.is_some() || tree.restore_folder(&path, *mode),
            _ if !is_wanted(&absolute) => true,
            Was::Unclaimed { claim } => tree.restore_file(&path, since(claims.get(name), *claim), None)?,
            Was::Claimed { claim, version } => {
                tree.restore_file(&path, since(claims.get(name), *claim), Some(version))?
            }
        };
        left.extend((!is_back).then_some(absolute));
    }
    journal.restore_files(&ours)?;
    Ok(left)
}

fn wait_for_other_git(journal: &Journal) -> io::Result<()> {
    let start = Instant::now();
    while journal.index_locks().any(|is_ours| !is_ours) {
        if start.elapsed() > LOCK_PATIENCE {
            return Err(io::Error::other("another git command holds the lock on the index"));
        }
        std::thread::sleep(LOCK_PATIENCE / 50);
    }
    Ok(())
}

fn since(claims: Option<&Vec<NotedClaim>>, first: u64) -> &[NotedClaim] {
    claims.map_or(&[], |claims| &claims[claims.partition_point(|claim| claim.id < first)..])
}

/// The part of the working tree that history follows. Each method says whether the command's change is gone.
struct Tree<'a, 'b> {
    tracker: &'a Tracker,
    announce: Announce<'b>,
    certain_until: SystemTime,
}

impl Tree<'_, '_> {
    fn restore_folder(&self, path: &Path, mode: u32) -> bool {
        let disk = self.tracker.disk();
        disk.folder(path, true).and_then(|_| disk.set_folder_mode(path, mode)).is_ok()
    }

    /// Without `earlier`, the file goes back to the "before" of the first of the command's claims.
    fn restore_file(&mut self, path: &Path, claims: &[NotedClaim], earlier: Option<&Version>) -> io::Result<bool> {
        let Some(last) = claims.last() else { return Ok(false) };
        // If someone else wrote between two claims, it goes back only as far as their version.
        let is_broken = |pair: &&[NotedClaim]| !matches!(&pair[0].after, After::Done(it) if *it == pair[1].before);
        let theirs = claims.windows(2).rfind(is_broken).map(|pair| &pair[1].before);
        let target = theirs.or(earlier).unwrap_or(&claims[0].before);

        let (tracker, mut disk) = (self.tracker, self.tracker.disk());
        let found = tracker.keeper.keep_or_identify(&mut disk, path, MAX_KEPT_BYTES);
        let now = version(&found);
        if now == *target {
            return Ok(theirs.is_none());
        }
        let (as_left, is_doubtful) = last.after.clone().borne_out(&last.before, || found, self.certain_until);
        let is_blocked = disk.folder_mode(path).is_some() || disk.obstacle(path).is_some();
        let is_kept = target.as_ref().is_none_or(|target| target.hash.is_some());
        if now != as_left || is_doubtful && now.is_some() || is_blocked || !is_kept {
            return Ok(false);
        }
        (self.announce)(path, last, [&now, target])?;
        match target {
            Some(target) => tracker.stage(&mut disk, path, target, false)?.commit()?,
            None => disk.remove(path)?,
        }
        Ok(theirs.is_none())
    }
}
