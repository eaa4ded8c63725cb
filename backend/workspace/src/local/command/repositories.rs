//! Finding the repositories in a workspace, whose settings a sandbox mounts read-only.

use crate::local::ignored::Rules;
use crate::local::layout::Layout;
use crate::local::scope::REBUILDABLE_MARKS;
use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

/// How far the search goes.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    entries: usize,
    repositories: usize,
}

impl Limits {
    /// This keeps a command's cost the same in a tree of any size. The watcher guards the repositories beyond it.
    pub const WATCHED: Self = Self { entries: 1000, repositories: 32 };
    pub const UNWATCHED: Self = Self { entries: usize::MAX, repositories: usize::MAX };
}

/// Each `.git` outside ignored folders, from the top down. Tools delete and make again those inside.
pub(super) fn find(layout: &Layout, limits: Limits) -> BTreeSet<PathBuf> {
    let (mut found, mut unlisted, mut entries_left) =
        (BTreeSet::new(), VecDeque::from([PathBuf::new()]), limits.entries);
    while let Some(folder) = unlisted.pop_front().filter(|_| entries_left > 0 && found.len() < limits.repositories) {
        let entries: Vec<_> =
            fs::read_dir(layout.root.join(&folder)).into_iter().flatten().flatten().take(entries_left).collect();
        // Opening a folder costs as much as several entries.
        entries_left = entries_left.saturating_sub(entries.len() + 5);
        let has = |name: &str| entries.iter().any(|entry| entry.file_name() == name);
        if folder.file_name().is_some() && REBUILDABLE_MARKS.into_iter().any(has) {
            continue;
        }
        if has(".git") && !is_ignored(layout, &folder) {
            found.insert(folder.join(".git"));
        }
        let subfolders = entries.iter().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let subfolders = subfolders.map(|entry| folder.join(entry.file_name()));
        unlisted.extend(
            subfolders.filter(|it| !it.ends_with(".git") && !it.ends_with("node_modules") && !layout.is_hidden(it)),
        );
    }
    found
}

fn is_ignored(layout: &Layout, folder: &Path) -> bool {
    let root = &layout.root;
    folder.ancestors().any(|above| {
        above.parent().is_some_and(|parent| Rules::in_folder(root, &root.join(parent)).ignores(&root.join(above), true))
    })
}
