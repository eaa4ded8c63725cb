//! The preview of an undo, redo, retry or rewind, and which of its files the user has ticked.

use crate::{plural, t};
use braid_shared::api::{Conflict, Review, UndoPlan};
use braid_shared::{CallId, FileChange, FolderChange, Text};
use std::collections::{HashMap, HashSet};

/// What ticking a file leads to.
#[derive(Clone, PartialEq, Debug)]
pub enum FileEffect {
    /// Nothing can be applied until the file is left out.
    Conflict(Conflict),
    /// This change, which may take back someone else's work.
    Guess(FileChange),
    /// It cannot be ticked: it is a guess, and would conflict.
    ConflictingGuess,
    /// This change.
    Change(FileChange),
}

/// One file in a preview.
#[derive(Clone, PartialEq, Debug)]
pub struct PlannedFile {
    /// Relative to the workspace.
    pub path: Text,
    /// What ticking it leads to.
    pub effect: FileEffect,
}

/// The user's ticks, where they differ from the defaults. They outlast a preview that has to be made again.
#[derive(Default, Debug)]
pub struct Ticks {
    included: HashSet<Text>,
    excluded: HashSet<Text>,
}

impl Ticks {
    /// Whether a file is ticked. A guess is not until the user says so.
    pub fn has(&self, file: &PlannedFile) -> bool {
        match file.effect {
            FileEffect::Conflict(_) | FileEffect::Change(_) => !self.excluded.contains(&file.path),
            FileEffect::Guess(_) => self.included.contains(&file.path),
            FileEffect::ConflictingGuess => false,
        }
    }

    /// Ticks a file, or leaves it out.
    pub fn set(&mut self, file: &PlannedFile, ticked: bool) {
        if !ticked {
            self.included.remove(&file.path);
            self.excluded.insert(file.path.clone());
            return;
        }
        self.excluded.remove(&file.path);
        if matches!(file.effect, FileEffect::Guess(_)) {
            self.included.insert(file.path.clone());
        }
    }
}

/// What the ticks come to.
#[derive(Default, PartialEq, Debug)]
pub struct Tally {
    /// Files that will change.
    pub changing: usize,
    /// Conflicts that stand in the way.
    pub blocking: usize,
    /// Files that stay as they are.
    pub left_out: usize,
}

impl Tally {
    /// The counts, as a sentence or two.
    pub fn describe(&self) -> String {
        let changing = match self.changing {
            0 => t!("No file will change.").into(),
            count => plural!(count, "{count} file will change.", "{count} files will change."),
        };
        match self.left_out {
            0 => changing,
            count => t!("{changing} {count} left out.", changing, count),
        }
    }
}

/// A plan that was made with nothing included or excluded, as one list of files.
#[derive(Debug)]
pub struct Preview {
    /// The plan.
    pub plan: UndoPlan,
    /// Every file in it. Those that need a decision come first.
    pub files: Vec<PlannedFile>,
}

impl Preview {
    /// Lists a plan's files.
    pub fn new(plan: UndoPlan) -> Self {
        let file = |path: &Text, effect| PlannedFile { path: path.clone(), effect };
        let optional: HashMap<&Text, &FileChange> = plan.optional.iter().map(|change| (&change.path, change)).collect();
        let mut files = Vec::new();
        for conflict in &plan.conflicts {
            files.push(file(&conflict.path, FileEffect::Conflict(conflict.clone())));
        }
        for path in &plan.uncertain {
            let effect =
                optional.get(path).map_or(FileEffect::ConflictingGuess, |&change| FileEffect::Guess(change.clone()));
            files.push(file(path, effect));
        }
        for change in &plan.changes {
            files.push(file(&change.path, FileEffect::Change(change.clone())));
        }
        Self { plan, files }
    }

    /// Counts the files by what becomes of them.
    pub fn tally(&self, ticks: &Ticks) -> Tally {
        let mut tally = Tally::default();
        for file in &self.files {
            match file.effect {
                _ if !ticks.has(file) => tally.left_out += 1,
                FileEffect::Conflict(_) => tally.blocking += 1,
                _ => tally.changing += 1,
            }
        }
        tally
    }

    /// Whether applying it would do anything to the workspace.
    pub fn has_effect(&self, ticks: &Ticks) -> bool {
        if self.files.is_empty() { !self.plan.folders.is_empty() } else { self.tally(ticks).changing > 0 }
    }

    /// The user's choice, as the server takes it.
    pub fn review(&self, ticks: &Ticks) -> Review {
        let mut review = Review { plan_id: self.plan.plan_id.clone(), ..Review::default() };
        for file in &self.files {
            match (&file.effect, ticks.has(file)) {
                (FileEffect::Guess(_), true) => review.include.push(file.path.clone()),
                (FileEffect::Conflict(_) | FileEffect::Change(_), false) => review.exclude.push(file.path.clone()),
                _ => {}
            }
        }
        review
    }

    /// The indexes of the files whose paths hold `query`, in any letter case.
    pub fn matching(&self, query: &str) -> Vec<usize> {
        let query = query.trim().to_lowercase();
        (0..self.files.len()).filter(|&index| self.files[index].path.to_lowercase().contains(&query)).collect()
    }
}

/// What a change will do to its file, in words that follow the file's name.
pub fn describe_outcome(change: &FileChange) -> &'static str {
    match (&change.before, &change.after) {
        (None, _) => t!("will be created"),
        (_, None) => t!("will be deleted"),
        _ => t!("will be changed"),
    }
}

/// What a change does to its folder, in a line.
pub fn describe_folder(change: &FolderChange) -> String {
    let path = &change.path;
    match (change.before, change.after) {
        (None, _) => t!("{path}/ is made if it is needed", path),
        (_, None) => t!("{path}/ is removed if it is empty by then", path),
        (_, Some(mode)) => t!("{path}/ gets the mode {mode}", path, mode = format!("{mode:o}")),
    }
}

/// What a retry keeps and drops, when it was asked to keep the steps up to `asked`.
pub fn describe_retry(kept: &[CallId], dropped: &[CallId], asked: Option<CallId>) -> String {
    let summary = match (kept.len(), dropped.len()) {
        (0, 0) => t!("The new attempt keeps no step.").into(),
        (0, drops) => t!("The new attempt keeps no step and drops {drops}.", drops),
        (keeps, 0) => plural!(keeps, "The new attempt keeps {count} step.", "The new attempt keeps {count} steps."),
        (keeps, drops) => plural!(
            keeps,
            "The new attempt keeps {count} step and drops {drops}.",
            "The new attempt keeps {count} steps and drops {drops}.",
            drops
        ),
    };
    if asked.is_some_and(|asked| kept.contains(&asked) && kept.last() != Some(&asked)) {
        return t!(
            "{summary} The step that you picked was one of several calls in a reply, and those stay together.",
            summary
        );
    }
    summary
}
