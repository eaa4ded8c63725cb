//! Carrying changes over to files that may have moved on: backwards for an undo, forwards for a worktree.

use super::History;
use crate::disk::Disk;
use crate::{Error, Workspace, blocking, diff};
use braid_shared::api::{Conflict, UndoPlan};
use braid_shared::{FileChange, FileVersion, Text};
use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;

/// Is given the changes of a revert, in the place of `on_change`.
pub type Apply = Box<dyn FnOnce(&[FileChange]) + Send>;

type Version = Option<FileVersion>;

/// For each path, the changes to carry over in order, each as what the file should go from and to.
pub(super) type Moves = BTreeMap<Text, Vec<(Version, Version)>>;

/// Why a change cannot be carried over, and the lines that overlap.
struct Obstacle(String, String);

impl From<&str> for Obstacle {
    fn from(reason: &str) -> Self {
        Self(reason.into(), String::new())
    }
}

impl From<io::Error> for Obstacle {
    fn from(error: io::Error) -> Self {
        Self(format!("It or its stored content cannot be used: {error}."), String::new())
    }
}

fn is_kept(version: &Version) -> bool {
    version.as_ref().is_none_or(|version| version.hash.is_some())
}

impl Workspace {
    /// Takes back changes, given oldest first, and keeps what others did since. Without `apply` it only says what
    /// would happen. If any file conflicts, nothing changes and `apply` is not called.
    pub async fn revert(&self, sets: Vec<Vec<FileChange>>, apply: Option<Apply>) -> Result<UndoPlan, Error> {
        let this = self.clone();
        blocking(move || {
            let mut moves = Moves::new();
            for FileChange { path, before, after } in sets.into_iter().flatten().rev() {
                let steps = moves.entry(path).or_default();
                match steps.last_mut() {
                    Some((_, reached)) if *reached == after => *reached = before,
                    _ => steps.push((after, before)),
                }
            }
            let mut history = this.0.history.lock();
            let mut plan = history.plan(moves, "after the undo")?;
            if let Some(apply) = apply.filter(|_| plan.conflicts.is_empty()) {
                plan.changes = history.apply(&plan.changes, "the user's undo or redo")?;
                apply(&plan.changes);
            }
            Ok(plan)
        })
        .await
    }
}

impl History {
    /// What carrying the changes over would do. All the content that the plan names is in the store.
    pub(super) fn plan(&mut self, moves: Moves, label: &str) -> Result<UndoPlan, Error> {
        let layout = self.layout.clone();
        let (mut disk, mut plan) = (Disk::new(&layout.root), UndoPlan::default());
        self.catch_up(false);
        let mut refuse = |path, Obstacle(reason, detail)| {
            plan.conflicts.push(Conflict { path, reason: reason.into(), detail: detail.into() });
        };
        let mut changes = Vec::new();
        for (path, steps) in moves {
            match self.plan_file(&mut disk, Path::new(&*path), steps, label) {
                Ok((before, after)) if before == after => {}
                Ok((before, after)) => changes.push(FileChange { path, before, after }),
                Err(obstacle) => refuse(path, obstacle),
            }
        }
        self.report_found(None);
        let versions = changes.iter().flat_map(|change| change.before.iter().chain(&change.after));
        self.blobs.sync(versions.flat_map(|version| &version.hash)).map_err(Error::Storage)?;

        let remains: HashMap<&Path, bool> = changes.iter().map(|c| (Path::new(&*c.path), c.after.is_some())).collect();
        for change in &changes {
            if change.before.is_none() && is_blocked(&mut disk, Path::new(&*change.path), &remains) {
                refuse(change.path.clone(), "Another file or folder is in its way.".into());
            } else {
                plan.changes.push(change.clone());
            }
        }
        Ok(plan)
    }

    fn plan_file(
        &mut self,
        disk: &mut Disk,
        path: &Path,
        steps: Vec<(Version, Version)>,
        label: &str,
    ) -> Result<(Version, Version), Obstacle> {
        if self.layout.is_hidden(path) {
            return Err("It is closed to agents.".into());
        }
        self.compare(path, disk.snapshot(path)?);
        let now = self.keep(path);
        let result =
            steps.into_iter().try_fold(now.clone(), |ours, (base, theirs)| self.merge(base, ours, theirs, label))?;
        Ok((now, result))
    }

    /// `ours` with the change from `base` to `theirs`.
    fn merge(&self, base: Version, ours: Version, theirs: Version, label: &str) -> Result<Version, Obstacle> {
        if is_kept(&theirs) && (ours == theirs || base == theirs) {
            return Ok(ours);
        } else if ![&base, &ours, &theirs].into_iter().all(is_kept) {
            return Err("Its content was not kept, as it was over a limit or could not be read.".into());
        } else if ours == base {
            return Ok(theirs);
        }
        let (base, ours, theirs) = match (base, ours, theirs) {
            (Some(base), Some(ours), Some(theirs)) => (base, ours, theirs),
            (None, ..) => return Err("Someone else has since made a file of that name.".into()),
            (_, None, _) => return Err("Someone else has since deleted it.".into()),
            (.., None) => return Err("It would be deleted, but someone else has since changed it.".into()),
        };
        if base.link || ours.link || theirs.link {
            return Err("Someone else has since changed it, and links cannot be merged.".into());
        }
        let changed_bits = base.mode ^ theirs.mode;
        let mode = ours.mode & !changed_bits | theirs.mode & changed_bits;
        if base.hash == theirs.hash || ours.hash == theirs.hash {
            return Ok(Some(FileVersion { mode, ..ours }));
        } else if base.hash == ours.hash {
            return Ok(Some(FileVersion { mode, ..theirs }));
        }
        match diff::merge(&self.content(&base)?, &self.content(&ours)?, &self.content(&theirs)?, label) {
            Ok(merged) => {
                let hash = Some(self.blobs.put_unsynced(&merged)?);
                Ok(Some(FileVersion { hash, size: merged.len() as u64, mode, link: false }))
            }
            Err(lines) if lines.is_empty() => {
                Err("Someone else has since changed it, and it cannot be merged as text.".into())
            }
            Err(lines) => Err(Obstacle("Someone else has since changed the same lines.".into(), lines)),
        }
    }

    fn content(&self, version: &FileVersion) -> io::Result<Vec<u8>> {
        self.blobs.get(version.hash.as_ref().ok_or(io::ErrorKind::NotFound)?)
    }

    /// Makes all of the changes, or if one fails, takes back the others.
    pub(super) fn apply(&mut self, changes: &[FileChange], writer: &str) -> Result<Vec<FileChange>, Error> {
        let mut ordered: Vec<&FileChange> = changes.iter().collect();
        // Deleting first clears the way where a file and a folder trade places.
        ordered.sort_by_key(|change| change.after.is_some());
        let (writer, mut done) = (Text::from(writer), Vec::new());
        for change in ordered {
            let path = Path::new(&*change.path);
            match self.replace(path, &change.before, &change.after, &writer) {
                Ok(change) => done.push(change),
                Err(source) => {
                    let mut stuck = Vec::new();
                    for change in done.into_iter().rev() {
                        if self.replace(Path::new(&*change.path), &change.after, &change.before, &writer).is_err() {
                            stuck.push(change);
                        }
                    }
                    if !stuck.is_empty() {
                        self.report(None, Vec::new(), stuck);
                    }
                    return Err(Error::Io { path: path.into(), source });
                }
            }
        }
        done.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(done)
    }

    fn replace(&mut self, path: &Path, from: &Version, to: &Version, writer: &Text) -> io::Result<FileChange> {
        let mut disk = Disk::new(&self.layout.root);
        let staged = to.as_ref().map(|to| match self.content(to)? {
            target if to.link => disk.stage_link(path, &target),
            bytes => disk.stage(path, &bytes, Some(to.mode)),
        });
        let staged = staged.transpose()?;
        let now =
            disk.snapshot(path)?.map(|now| super::version(now.stamp, now.bytes.as_deref().map(crate::blobs::hash)));
        if now != *from {
            return Err(io::Error::other("it was changed just now, so try again"));
        }
        let stamp = match staged {
            Some(staged) => {
                if from.is_none() {
                    disk.remove_empty_folders(path);
                }
                Some(staged.commit()?)
            }
            // History has no folders, but one that is older than the session was not made by its agents.
            None => disk.remove(path, self.layout.store.metadata()?.created().ok()).map(|()| None)?,
        };
        Ok(self.wrote(path, now, stamp.zip(to.as_ref().and_then(|to| to.hash.clone())), writer))
    }
}

/// Whether something keeps a file from being made at `path`, given whether each file of the plan remains.
fn is_blocked(disk: &mut Disk, path: &Path, remains: &HashMap<&Path, bool>) -> bool {
    let stays = |path: &Path| remains.get(path) != Some(&false);
    path.ancestors().skip(1).any(|above| remains.get(above) == Some(&true))
        || disk.obstacle(path).is_some_and(stays)
        || disk.leaves(path).iter().any(|leaf| stays(leaf))
}
