//! The versions that a file went through, of which some are the work of chosen steps.

use super::Version;
use braid_shared::{CallId, FileChange, Hash, Text};
use std::collections::{BTreeSet, HashMap, VecDeque};

/// Who made a version.
#[derive(Debug, Clone, PartialEq)]
pub enum Maker {
    /// A step of an agent.
    Agent {
        /// The step.
        call: CallId,
        /// Whether someone else may be the real writer.
        guessed: bool,
        /// Whether its changes are among those to show.
        chosen: bool,
    },
    /// An undo or the like, which takes back these records, wholly or in part.
    Revert(Vec<u64>),
    /// A person or another program.
    Outside,
}

pub(super) struct Step {
    pub seq: u64,
    pub version: Version,
    pub maker: Maker,
}

/// One file's history, without any content.
pub struct FileHistory {
    /// Its path now.
    pub path: Text,
    /// Its path before a chosen step moved it.
    pub renamed_from: Option<Text>,
    /// The last record that changed it.
    pub revision: u64,
    /// The first is the file as history found it.
    pub(super) steps: Vec<Step>,
    /// The steps that lead to the latest version. Those that were undone to the byte are left out.
    pub(super) standing: Vec<usize>,
}

impl Step {
    pub fn is_chosen(&self) -> bool {
        matches!(self.maker, Maker::Agent { chosen: true, .. })
    }
}

impl FileHistory {
    /// From a file's changes, oldest first, each with its record. There is none if no chosen one still stands.
    pub fn new<'a>(path: Text, changes: impl Iterator<Item = (u64, &'a FileChange, Maker)>) -> Option<Self> {
        let mut steps: Vec<Step> = Vec::new();
        for (seq, change, maker) in changes {
            if steps.last().is_none_or(|last| last.version != change.before) {
                steps.push(Step { seq: 0, version: change.before.clone(), maker: Maker::Outside });
            }
            steps.push(Step { seq, version: change.after.clone(), maker });
        }
        let history = Self { path, renamed_from: None, revision: steps.last()?.seq, standing: standing(&steps), steps };
        history.first_chosen().is_some().then_some(history)
    }

    /// Makes one history of each file that a chosen step deleted and one that a chosen step made with its content.
    pub fn join_renames(files: Vec<Self>) -> Vec<Self> {
        let mut deleted: HashMap<Hash, VecDeque<usize>> = HashMap::new();
        for (at, file) in files.iter().enumerate() {
            if let Some(hash) = file.content_deleted() {
                deleted.entry(hash.clone()).or_default().push_back(at);
            }
        }
        let mut files: Vec<Option<Self>> = files.into_iter().map(Some).collect();
        for at in 0..files.len() {
            let source = files[at].as_ref().and_then(|file| deleted.get_mut(file.content_created()?)?.pop_front());
            if let Some(old) = source.and_then(|source| files[source].take()) {
                files[at] = files[at].take().map(|new| old.followed_by(new));
            }
        }
        files.into_iter().flatten().collect()
    }

    /// The latest version on record.
    pub fn latest(&self) -> &Version {
        &self.standing_step(self.standing.len() - 1).version
    }

    /// Whether it was made and removed again, so that nothing is left of it.
    pub fn came_and_went(&self) -> bool {
        self.before_chosen().is_none() && self.latest().is_none()
    }

    /// Whether a person or another program changed it between two records.
    pub fn was_edited_outside(&self) -> bool {
        self.standing[1..].iter().any(|at| self.steps[*at].maker == Maker::Outside)
    }

    /// The version before the first chosen step, and each that followed.
    pub fn versions_since_chosen(&self) -> impl Iterator<Item = &Version> {
        let first = self.first_chosen().unwrap_or(0).saturating_sub(1);
        self.standing[first..].iter().map(|at| &self.steps[*at].version)
    }

    /// Whether anyone else has changed it since the first chosen step.
    pub(super) fn was_changed_by_others(&self) -> bool {
        let mut since = self.standing.iter().map(|at| &self.steps[*at]).skip_while(|step| !step.is_chosen());
        since.any(|step| !step.is_chosen())
    }

    /// The chosen steps that stand, each with the version before it.
    pub(super) fn chosen_changes(&self) -> impl DoubleEndedIterator<Item = (&Version, &Step)> {
        let pairs = self.standing.windows(2).map(|pair| (&self.steps[pair[0]].version, &self.steps[pair[1]]));
        pairs.filter(|(_, step)| step.is_chosen())
    }

    /// The place in `standing` of the first chosen step.
    pub(super) fn first_chosen(&self) -> Option<usize> {
        self.standing.iter().position(|at| self.steps[*at].is_chosen())
    }

    pub(super) fn before_chosen(&self) -> &Version {
        self.chosen_changes().next().map_or(&None, |(before, _)| before)
    }

    pub(super) fn standing_step(&self, place: usize) -> &Step {
        &self.steps[self.standing[place]]
    }

    /// The steps that one takes back, and those that these took back in turn.
    pub(super) fn reverted_by(&self, step: usize) -> BTreeSet<usize> {
        let Maker::Revert(records) = &self.steps[step].maker else { return BTreeSet::new() };
        let (mut records, mut found) = (BTreeSet::from_iter(records), BTreeSet::new());
        for (at, earlier) in self.steps[..step].iter().enumerate().rev() {
            if records.contains(&earlier.seq) {
                found.insert(at);
                if let Maker::Revert(more) = &earlier.maker {
                    records.extend(more);
                }
            }
        }
        found
    }

    fn content_deleted(&self) -> Option<&Hash> {
        let last = self.standing.len() - 1;
        let is_deleted = self.latest().is_none() && self.standing_step(last).is_chosen();
        content(&self.standing_step(last - 1).version).filter(|_| is_deleted)
    }

    fn content_created(&self) -> Option<&Hash> {
        let is_created = self.standing_step(0).version.is_none() && self.standing_step(1).is_chosen();
        content(&self.standing_step(1).version).filter(|_| is_created && self.latest().is_some())
    }

    /// This file up to its deletion, and then `new` from its creation on.
    fn followed_by(mut self, new: Self) -> Self {
        // A file that the chosen steps made under one name and then moved is simply new.
        let renamed_from = self.before_chosen().is_some().then_some(self.path);
        self.standing.pop();
        let offset = self.steps.len();
        self.standing.extend(new.standing[1..].iter().map(|at| at + offset));
        self.steps.extend(new.steps);
        Self { path: new.path, renamed_from, revision: self.revision.max(new.revision), ..self }
    }
}

/// Empty files are all alike, which says nothing of a move.
fn content(version: &Version) -> Option<&Hash> {
    version.as_ref().filter(|version| version.size > 0)?.hash.as_ref()
}

fn standing(steps: &[Step]) -> Vec<usize> {
    // For each step: the one that it builds on, and the one that made the version which it leaves.
    let (mut parents, mut heads) = (Vec::<Option<usize>>::new(), Vec::<usize>::new());
    for (at, step) in steps.iter().enumerate() {
        let restored = match step.maker {
            Maker::Revert(_) => steps[..at].iter().rposition(|earlier| earlier.version == step.version),
            _ => None,
        };
        parents.push(heads.last().copied());
        heads.push(restored.map_or(at, |earlier| heads[earlier]));
    }
    let mut standing: Vec<usize> = std::iter::successors(heads.last().copied(), |at| parents[*at]).collect();
    standing.reverse();
    standing
}
