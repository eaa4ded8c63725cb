//! Putting back what a git command had changed, without undoing what anyone else has done since.
//!
//! A file goes back only if it is as the command left it. Once someone has staged, committed or switched, the
//! repository is theirs and stays, and so does each file that is no longer staged as it was before the command.
//! A copy is saved of what each file that stays held before, which may be work that a hook had put aside.

use super::journal::{Finish, Journal, Step};
use crate::Note;
use crate::changes::Version;
use crate::local::keeper::{Kept, MAX_KEPT_BYTES, version};
use crate::local::paths::relative;
use crate::local::pending::{After, NotedClaim};
use crate::local::tracker::Tracker;
use crate::local::watch::writes::Was;
use crate::names::{to_path, to_text};
use crate::store::{fresh_file, is_env_file};
use braid_shared::{CallId, FileVersion, Text};
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

/// How long someone else's git is waited for. An editor runs `git status` whenever a file changes.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

/// Tells history that a file, whose latest claim this is, is about to go from one version to another.
pub(super) type Announce<'a> = &'a mut dyn FnMut(&Path, &NotedClaim, [&Version; 2]) -> io::Result<()>;

/// The absolute paths of what stays, each with its earlier version if history has one.
type Left = BTreeMap<PathBuf, Version>;

/// Takes back the git commands that were running when an earlier process died. Gives what their agents are to be told.
pub(in crate::local) fn take_back_after_crash(tracker: &Tracker) -> Vec<(CallId, Note)> {
    let mut notes = Vec::new();
    for journal in tracker.pending.git_journals().into_iter().rev().filter_map(Journal::load) {
        let call = journal.call;
        if let Some(finish) = &journal.finish {
            notes.push((call, let_stand(&journal, finish)));
        } else if journal.has_begun_on_a_tree() {
            let mut amend = |path: &Path, claim: &NotedClaim, [previous, outcome]: [&Version; 2]| {
                let after = After::Expected { outcome: outcome.clone(), previous: previous.clone(), may_grow: false };
                tracker.pending.amend(call, path, NotedClaim { after, ..claim.clone() })
            };
            let taken_back = put_all_back(&journal, tracker, &mut amend, true);
            notes.extend(conclude(&journal, tracker, taken_back).into_iter().map(|note| (call, note)));
        } else {
            journal.release_locks();
        }
        journal.discard();
    }
    notes
}

/// Tidies up after a git command that was killed in its last hook.
pub(super) fn let_stand(journal: &Journal, finish: &Finish) -> Note {
    finish.leftovers.iter().for_each(|path| journal.remove_leftover(&to_path(path)));
    journal.release_locks();
    Note::GitFinished(finish.hook.clone())
}

/// Takes back a git command whose processes are dead. Should this be cut short, it can be done again.
pub(super) fn take_back(journal: &Journal, tracker: &Tracker, announce: Announce) -> Vec<Note> {
    conclude(journal, tracker, put_all_back(journal, tracker, announce, false))
}

fn conclude(journal: &Journal, tracker: &Tracker, taken_back: io::Result<Left>) -> Vec<Note> {
    journal.release_locks();
    match taken_back {
        Ok(left) => {
            let names = left.keys().map(|path| to_text(relative(path, &tracker.layout.root))).collect();
            let copies = save_copies(journal, tracker, &left).map(Note::EarlierContent);
            [Note::GitTakenBack(names)].into_iter().chain(copies).collect()
        }
        Err(error) => vec![Note::GitLeftHalfway(error.to_string())],
    }
}

/// Saves the earlier content of the files that stay where the agent can read it. Gives that folder, if it has any.
fn save_copies(journal: &Journal, tracker: &Tracker, left: &Left) -> Option<Text> {
    let (layout, blobs) = (&tracker.layout, &tracker.keeper.blobs);
    let folder = blobs.readable().join("before-git").join(journal.folder.file_name()?);
    let save = |path: &Path, earlier: &Version| {
        let copy = || fresh_file(&folder.join(relative(relative(path, &layout.root), Path::new("/")))).ok();
        match earlier {
            Some(FileVersion { hash: Some(hash), .. }) => blobs.copy(hash, &mut copy()?).ok(),
            _ => journal.earlier_in_tree(path).and_then(|content| copy()?.write_all(&content).ok()),
        }
    };
    // Nothing would mask a secret that only the earlier content has.
    let shown = left.iter().filter(|(path, _)| !is_env_file(path) && !layout.is_closed(path));
    (shown.filter_map(|(path, earlier)| save(path, earlier)).count() > 0).then(|| to_text(&folder))
}

fn put_all_back(journal: &Journal, tracker: &Tracker, announce: Announce, after_crash: bool) -> io::Result<Left> {
    wait_for_other_git(journal)?;
    let (claims, certain_until) = tracker.pending.claims_of(journal.call, &tracker.keeper)?;
    let mut tree = Tree { tracker, announce, claims: &claims, certain_until };
    // After a crash there has been time to see the new `HEAD`, and to take it for good.
    let built_on = || journal.moved_head().filter(|_| after_crash && is_built_on(journal, &tree));
    let other_work = journal.sign_of_other_work().or_else(built_on);
    let staged_as_before = other_work.map(|_| journal.staged_as_before());
    let is_wanted = |path: &Path| staged_as_before.as_ref().is_none_or(|is_as_before| is_as_before(path));
    let [ours, others] = journal.changed_files(other_work.is_none(), is_wanted);
    let mut left: Left = others.into_iter().chain(other_work).map(|path| (path.clone(), None)).collect();

    for step in journal.steps.iter().rev() {
        let path = to_path(&step.path);
        let absolute = tracker.layout.root.join(&path);
        let is_back = match step.was {
            _ if step.is_in_git_folder && other_work.is_some() => true,
            // A folder stays if someone else has put something in it.
            Was::Folder(None) => {
                tracker.disk().remove_folder(&path).ok();
                true
            }
            Was::Folder(Some(mode)) => other_work.is_some() || tree.restore_folder(&path, mode),
            _ if !is_wanted(&absolute) => version(&tree.look(&path)) == tree.earlier(step),
            _ => tree.restore_file(&path, step)?,
        };
        if !is_back {
            left.insert(absolute, tree.earlier(step));
        }
    }
    journal.restore_files(&ours)?;
    Ok(left)
}

/// Whether someone else has pushed or fetched, or changed a file that the command had written.
fn is_built_on(journal: &Journal, tree: &Tree) -> bool {
    let is_changed = |step: &Step| {
        let last = tree.claims_of(step).last();
        last.is_some_and(|last| !tree.is_as_left(last, tree.look(&to_path(&step.path))))
    };
    let [_, changed_outside] = journal.changed_files(false, |_| true);
    journal.has_newer_remote_ref()
        || !changed_outside.is_empty()
        || journal.steps.iter().filter(|step| !step.is_in_git_folder).any(is_changed)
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

/// The part of the working tree that history follows. Restoring says whether the command's change is gone.
struct Tree<'a, 'b> {
    tracker: &'a Tracker,
    announce: Announce<'b>,
    claims: &'a BTreeMap<Text, Vec<NotedClaim>>,
    certain_until: SystemTime,
}

impl<'a> Tree<'a, '_> {
    /// The claims to a file from a step on. A folder has none.
    fn claims_of(&self, step: &Step) -> &'a [NotedClaim] {
        let (Was::Unclaimed { claim: first } | Was::Claimed { claim: first, .. }) = step.was else { return &[] };
        self.claims.get(&step.path).map_or(&[], |claims| &claims[claims.partition_point(|claim| claim.id < first)..])
    }

    /// A file as it was before a step.
    fn earlier(&self, step: &Step) -> Version {
        match &step.was {
            Was::Claimed { version, .. } => version.clone(),
            _ => self.claims_of(step).first()?.before.clone(),
        }
    }

    fn look(&self, path: &Path) -> Option<Kept> {
        self.tracker.keeper.keep_or_identify(&mut self.tracker.disk(), path, MAX_KEPT_BYTES)
    }

    /// Whether what was found at a path is surely what the command's last claim left there.
    fn is_as_left(&self, last: &NotedClaim, found: Option<Kept>) -> bool {
        let now = version(&found);
        let (as_left, is_doubtful) = last.after.clone().borne_out(&last.before, || found, self.certain_until);
        now == as_left && (!is_doubtful || now.is_none())
    }

    fn restore_folder(&self, path: &Path, mode: u32) -> bool {
        let disk = self.tracker.disk();
        disk.folder(path, true).and_then(|_| disk.set_folder_mode(path, mode)).is_ok()
    }

    fn restore_file(&mut self, path: &Path, step: &Step) -> io::Result<bool> {
        let (claims, earlier) = (self.claims_of(step), self.earlier(step));
        let Some(last) = claims.last() else { return Ok(false) };
        // If someone else wrote between two claims, it goes back only as far as their version.
        let is_broken = |pair: &&[NotedClaim]| !matches!(&pair[0].after, After::Done(it) if *it == pair[1].before);
        let theirs = claims.windows(2).rfind(is_broken).map(|pair| &pair[1].before);
        let target = theirs.unwrap_or(&earlier);

        let (tracker, mut disk) = (self.tracker, self.tracker.disk());
        let found = self.look(path);
        let now = version(&found);
        if now == *target {
            return Ok(theirs.is_none());
        }
        let is_blocked = disk.folder_mode(path).is_some() || disk.obstacle(path).is_some();
        let is_kept = target.as_ref().is_none_or(|target| target.hash.is_some());
        if !self.is_as_left(last, found) || is_blocked || !is_kept {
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
