//! How many files a session has changed, kept up as it goes so that no event costs a pass over its history.

use braid_shared::{FileVersion, State, Text};
use std::collections::HashMap;

/// The files in the workspace that Braid has written.
#[derive(Default, PartialEq, Debug)]
pub struct ChangedFiles {
    files: HashMap<Text, Written>,
    /// How much of the history has been read.
    entries: usize,
    count: usize,
}

#[derive(PartialEq, Debug)]
struct Written {
    original: Option<FileVersion>,
    differs: bool,
}

impl ChangedFiles {
    /// How many of them differ from what they were before.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Reads what is new in the history.
    pub fn catch_up(&mut self, state: &State) {
        for entry in state.history[self.entries..].iter().filter(|entry| !entry.files.isolated) {
            for change in &entry.files.changes {
                if entry.is_outside() && !self.files.contains_key(&change.path) {
                    continue;
                }
                let file = self.files.entry(change.path.clone());
                let file = file.or_insert_with(|| Written { original: change.before.clone(), differs: false });
                let is_unknown = change.after.as_ref().is_some_and(|after| after.hash.is_none());
                let differs = is_unknown || change.after != file.original;
                self.count = self.count + usize::from(differs) - usize::from(file.differs);
                file.differs = differs;
            }
        }
        self.entries = state.history.len();
    }
}
