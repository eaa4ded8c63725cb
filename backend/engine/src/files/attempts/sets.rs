//! Sums of change sets. Nothing here looks at content: versions are only compared.

use braid_shared::event::{AttemptWork, FilesChanged};
use braid_shared::{ChangeSet, FileChange, FolderChange};
use std::collections::BTreeMap;

pub fn of_work(work: &AttemptWork) -> ChangeSet {
    ChangeSet { changes: work.changes.clone(), folders: work.folders.clone() }
}

pub fn of_record(files: &FilesChanged) -> ChangeSet {
    ChangeSet { changes: files.changes.clone(), folders: files.folders.clone() }
}

pub fn backwards(mut set: ChangeSet) -> ChangeSet {
    set.changes.iter_mut().for_each(|file| std::mem::swap(&mut file.before, &mut file.after));
    set.folders.iter_mut().for_each(|folder| std::mem::swap(&mut folder.before, &mut folder.after));
    set
}

/// What `first` and then `second` come to. Of folders, only making and removing one counts.
pub fn net(first: ChangeSet, second: ChangeSet) -> ChangeSet {
    let (mut files, mut folders) = (BTreeMap::new(), BTreeMap::new());
    for FileChange { path, before, after } in first.changes.into_iter().chain(second.changes) {
        files.entry(path.clone()).or_insert(FileChange { path, before, after: None }).after = after;
    }
    for FolderChange { path, before, after } in first.folders.into_iter().chain(second.folders) {
        folders.entry(path.clone()).or_insert(FolderChange { path, before, after: None }).after = after;
    }
    // Two versions that were not stored can differ although they look alike.
    let differs = |file: &FileChange| file.before != file.after || file.after.iter().any(|it| it.hash.is_none());
    ChangeSet {
        changes: files.into_values().filter(differs).collect(),
        folders: folders.into_values().filter(|folder| folder.before.is_some() != folder.after.is_some()).collect(),
    }
}
