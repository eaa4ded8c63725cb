//! Working out what an undo or a merge would do to the files as they are now.

use super::merge::{Obstacle, conflict, merge_versions};
use super::{Contents, OWNER_RIGHTS, Version};
use crate::environment::{FileState, Inspection};
use crate::store::hash;
use braid_shared::api::{Conflict, Review, UndoPlan};
use braid_shared::{ChangeSet, FileChange, FolderChange, Gap, GapKind, Text};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io;
use std::ops::Bound::{Included, Unbounded};

/// The mode of a folder that has to be made, and whose own mode is not on record.
const USUAL_FOLDER_MODE: u32 = 0o755;

/// Changes to carry over to files that may have moved on.
#[derive(Default)]
pub struct Moves {
    /// For each file, what it should go from and to, in order.
    files: BTreeMap<Text, Vec<(Version, Version)>>,
    /// For each folder, the mode that it should go from and to.
    folders: BTreeMap<Text, (Option<u32>, Option<u32>)>,
    /// The files and folders with a change that someone else may have made.
    guessed: BTreeSet<Text>,
    /// What their side is called in conflict markers.
    label: &'static str,
}

/// What each of some [`Moves`] comes to, before a person has chosen among them.
pub struct Prospect {
    moves: Moves,
    found: Inspection,
    changes: Vec<FileChange>,
    conflicts: Vec<Conflict>,
    not_kept: Vec<Text>,
}

/// The folders above a path, the nearest first.
fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(slash, _)| &path[..slash])
}

/// The `.git` folder that a path is, or lies in.
fn repository_of(path: &str) -> Option<&str> {
    std::iter::once(path).chain(folders_above(path)).find(|folder| folder.rsplit('/').next() == Some(".git"))
}

impl Moves {
    /// Takes back changes, which are given oldest first, each with whether it is a guess.
    pub fn backwards<'a>(sets: impl DoubleEndedIterator<Item = (&'a [FileChange], &'a [FolderChange], bool)>) -> Self {
        let mut moves = Self { label: "after the undo", ..Self::default() };
        for (changes, folders, guessed) in sets.rev() {
            for FileChange { path, before, after } in changes.iter().rev() {
                let steps = moves.files.entry(path.clone()).or_default();
                match steps.last_mut() {
                    // With nobody in between, two changes are one.
                    Some((_, reached)) if reached == after => reached.clone_from(before),
                    _ => steps.push((after.clone(), before.clone())),
                }
            }
            for FolderChange { path, before, after } in folders {
                moves.folders.entry(path.clone()).or_insert((*after, *before)).1 = *before;
            }
            if guessed {
                let paths = changes.iter().map(|change| &change.path).chain(folders.iter().map(|folder| &folder.path));
                moves.guessed.extend(paths.cloned());
            }
        }
        moves
    }

    /// Repeats the changes that were made in a worktree.
    pub fn forwards(set: ChangeSet) -> Self {
        Self {
            files: set.changes.into_iter().map(|change| (change.path, vec![(change.before, change.after)])).collect(),
            folders: set.folders.into_iter().map(|folder| (folder.path, (folder.before, folder.after))).collect(),
            guessed: BTreeSet::new(),
            label: "worktree",
        }
    }

    /// These moves, and then the changes of an attempt.
    pub fn followed_by(mut self, set: ChangeSet) -> Self {
        for FileChange { path, before, after } in set.changes {
            self.guessed.remove(&path);
            self.files.entry(path).or_default().push((before, after));
        }
        for FolderChange { path, before, after } in set.folders {
            self.folders.entry(path).or_insert((before, after)).1 = after;
        }
        Self { label: "attempt", ..self }
    }

    /// Whether there is nothing to carry over.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.folders.is_empty()
    }

    /// Whether a file or folder is among them, or is a folder above one.
    pub fn concerns(&self, path: &Text) -> bool {
        let below = format!("{path}/");
        let next = self.files.range::<str, _>((Included(&*below), Unbounded)).next();
        self.files.contains_key(path)
            || self.folders.contains_key(path)
            || next.is_some_and(|(it, _)| it.starts_with(&below))
    }

    /// The files and the folders that must be inspected. A file may stand where a folder is to be made.
    pub(crate) fn paths(&self) -> (Vec<Text>, Vec<Text>) {
        let paths = self.files.keys().chain(self.folders.keys());
        let mut folders: BTreeSet<&str> = paths.flat_map(|path| folders_above(path)).collect();
        folders.extend(self.folders.keys().map(|path| &**path));
        (self.files.keys().cloned().collect(), folders.into_iter().map(Text::from).collect())
    }

    /// What the moves come to, given what is at their [paths](Self::paths). It fails only if the store does.
    pub(crate) fn against(self, found: Inspection, contents: &dyn Contents) -> io::Result<Prospect> {
        let (mut changes, mut conflicts, mut not_kept) = (Vec::new(), Vec::new(), Vec::new());
        for (path, steps) in &self.files {
            match self.outcome(steps, found.files.get(path), contents) {
                Ok((before, after)) if before == after => {}
                Ok((before, after)) => changes.push(FileChange { path: path.clone(), before, after }),
                Err(Obstacle::NotKept) => not_kept.push(path.clone()),
                Err(Obstacle::Conflict { reason, detail }) => {
                    conflicts.push(Conflict { path: path.clone(), reason: reason.into(), detail: detail.into() });
                }
                Err(Obstacle::Store(error)) => return Err(error),
            }
        }
        Ok(Prospect { moves: self, found, changes, conflicts, not_kept })
    }

    fn outcome(
        &self,
        steps: &[(Version, Version)],
        state: Option<&FileState>,
        contents: &dyn Contents,
    ) -> Result<(Version, Version), Obstacle> {
        let now = match state {
            Some(FileState::File { version, .. }) => Some(version.clone()),
            Some(FileState::Closed(why)) => return Err(conflict(format!("It cannot be used: {why}."))),
            _ => None,
        };
        let mut result = now.clone();
        for (base, theirs) in steps {
            result = merge_versions([base.clone(), result, theirs.clone()], self.label, contents)?;
        }
        Ok((now, result))
    }
}

impl Prospect {
    /// The plan, with the files that a person included and without those that they excluded.
    pub fn choose(&self, review: &Review) -> UndoPlan {
        let included: HashSet<&Text> = review.include.iter().collect();
        let excluded: HashSet<&str> = review.exclude.iter().map(|path| &**path).collect();
        // A name that is both a file's and a folder's, because they traded places, stands for the file.
        let is_excluded_folder = |path: &str| excluded.contains(path) && !self.moves.files.contains_key(path);
        let repositories = self.repositories_to_leave(review);
        let is_excluded = |path: &str| {
            excluded.contains(path)
                || folders_above(path).any(is_excluded_folder)
                || repository_of(path).is_some_and(|git| repositories.contains(git))
        };
        let is_guess = |path: &Text| self.moves.guessed.contains(path);
        let is_chosen = |path: &Text| !is_excluded(path) && (!is_guess(path) || included.contains(path));

        let mut conflicts: Vec<Conflict> = self.conflicts.iter().filter(|it| is_chosen(&it.path)).cloned().collect();
        let chosen: Vec<&FileChange> = self.changes.iter().filter(|change| is_chosen(&change.path)).collect();
        let remains: HashMap<&str, bool> = chosen.iter().map(|it| (&*it.path, it.after.is_some())).collect();
        let mut changes = Vec::new();
        for change in chosen {
            if change.before.is_none() && self.is_blocked(&change.path, &remains) {
                let reason = "Another file or folder is in its way.".into();
                conflicts.push(Conflict { path: change.path.clone(), reason, detail: Text::default() });
            } else {
                changes.push(change.clone());
            }
        }
        let at_stake = self.changes.iter().map(|it| &it.path).chain(self.conflicts.iter().map(|it| &it.path));
        let uncertain: BTreeSet<&Text> = at_stake.filter(|path| is_guess(path)).collect();
        let not_kept = self.not_kept.iter().map(|path| Gap { kind: GapKind::NotKept, subject: path.clone() });
        let left_to_git = repositories.iter().map(|git| Gap { kind: GapKind::Repository, subject: (*git).into() });
        UndoPlan {
            plan_id: self.id(),
            folders: self.folder_changes(&changes, is_chosen),
            changes,
            conflicts,
            uncertain: uncertain.into_iter().cloned().collect(),
            optional: self.changes.iter().filter(|change| is_guess(&change.path)).cloned().collect(),
            gaps: not_kept.chain(left_to_git).collect(),
        }
    }

    /// Changing part of a `.git` would damage it. One that is to go, and has been used since, holds work of its own.
    fn repositories_to_leave<'a>(&'a self, review: &'a Review) -> BTreeSet<&'a str> {
        let is_restored = |steps: &[(Version, Version)]| steps.last().is_some_and(|(_, to)| to.is_some());
        let restored_files = self.moves.files.iter().filter(|(_, steps)| is_restored(steps));
        let restored: HashSet<&str> = restored_files.filter_map(|(path, _)| repository_of(path)).collect();
        let used_since = self.conflicts.iter().filter_map(|conflict| repository_of(&conflict.path));
        let excluded = review.exclude.iter().filter_map(|path| repository_of(path));
        used_since.filter(|git| !restored.contains(git)).chain(excluded).collect()
    }

    fn id(&self) -> Option<braid_shared::Hash> {
        let conflicts: Vec<&Text> = self.conflicts.iter().map(|conflict| &conflict.path).collect();
        let all = serde_json::to_vec(&(&self.changes, conflicts)).ok()?;
        (!self.moves.is_empty()).then(|| hash(&all))
    }

    /// Whether something keeps a file from being made at `path`, given whether each file of the plan remains.
    fn is_blocked(&self, path: &str, remains: &HashMap<&str, bool>) -> bool {
        let stays = |path: &Text| remains.get(&**path) != Some(&false);
        let is_below_a_file = folders_above(path).any(|above| remains.get(above) == Some(&true));
        is_below_a_file
            || match self.found.files.get(path) {
                Some(FileState::Below(obstacle)) => stays(obstacle),
                Some(FileState::Folder(leaves)) => leaves.iter().any(stays),
                Some(FileState::Special) => true,
                _ => false,
            }
    }

    fn folder_changes(&self, changes: &[FileChange], is_chosen: impl Fn(&Text) -> bool) -> Vec<FolderChange> {
        let above = |kept: bool| -> HashSet<&str> {
            let files = changes.iter().filter(|change| change.after.is_some() == kept);
            files.flat_map(|change| folders_above(&change.path)).collect()
        };
        let (needed, emptied) = (above(true), above(false));
        let mut targets: BTreeMap<&str, Option<u32>> = BTreeMap::new();
        for (path, &(from, to)) in &self.moves.folders {
            // A folder that is only a guess follows the files in it.
            let is_wanted = is_chosen(path) || needed.contains(&**path) || emptied.contains(&**path);
            let is_due = match (self.found.folders.get(path), to) {
                (Some(_), None) => from.is_some() && !needed.contains(&**path),
                (None, Some(_)) => from.is_none() || needed.contains(&**path),
                (Some(&now), Some(_)) => from == Some(now) && from != to,
                (None, None) => false,
            };
            if is_wanted && is_due {
                targets.insert(path, to);
            }
        }
        for path in needed.into_iter().filter(|path| !self.found.folders.contains_key(*path)) {
            targets.entry(path).or_insert(Some(USUAL_FOLDER_MODE));
        }
        // A read-only folder is listed with the mode that it has, so that it is opened for the change and closed again.
        let changed: Vec<&str> = changes.iter().map(|change| &*change.path).chain(targets.keys().copied()).collect();
        for folder in changed.into_iter().filter_map(|path| folders_above(path).next()) {
            if let Some(mode) = self.found.folders.get(folder).filter(|mode| *mode & OWNER_RIGHTS != OWNER_RIGHTS) {
                targets.entry(folder).or_insert(Some(*mode));
            }
        }
        let change = |(path, after): (&str, Option<u32>)| FolderChange {
            path: path.into(),
            before: self.found.folders.get(path).copied(),
            after,
        };
        targets.into_iter().map(change).collect()
    }
}
