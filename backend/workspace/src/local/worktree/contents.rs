//! What of a folder goes into a worktree.

use crate::local::disk::Disk;
use crate::local::ignored::Rules;
use crate::local::layout::Layout;
use crate::local::scope::{MAX_ENTRIES, Scope, Scopes, Tree};
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The most bytes of one ignored file or folder that are copied, unless it holds installed packages.
const MAX_IGNORED_BYTES: u64 = 1 << 30;

/// The most bytes of all ignored files and packages together.
const MAX_EXTRA_BYTES: u64 = 16 << 30;

/// What a file or folder is to a worktree. Those that are copied come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub(super) enum Role {
    /// It is copied, and its changes are merged.
    Source,
    /// `node_modules` or a virtual environment. It is copied, and what becomes of the copy does not matter.
    Packages,
    /// It is copied, and set aside if it changes.
    Ignored,
    /// A cache or a build folder. What is in it was made from the original's files, and often names them.
    Cache,
    /// A `.git`, or what is closed to agents.
    Private,
}

/// An ignored file or folder that tests may need.
pub(super) struct Extra {
    pub top: PathBuf,
    pub role: Role,
    pub tree: Tree,
    /// Whether it is within the limits, along with those before it that are.
    pub fits: bool,
}

/// Tells what the paths of one folder are.
pub(super) struct Contents {
    layout: Arc<Layout>,
    scopes: Scopes,
}

impl Contents {
    pub fn new(layout: Arc<Layout>) -> Self {
        Self { scopes: Scopes::new(layout.clone()), layout }
    }

    /// All that has [`Role::Source`]. The rest is in [`Tree::skipped`].
    pub fn sources(&mut self) -> io::Result<Tree> {
        let layout = self.layout.clone();
        let root = &layout.root;
        let mut rules = HashMap::from([(PathBuf::new(), Rules::in_folder(root, root))]);
        let tree = Tree::of(&Disk::new(root), Path::new(""), |path, is_folder| {
            let Some(above) = path.parent().and_then(|parent| rules.get(parent)).cloned() else { return false };
            let is_wanted = !path.ends_with(".git")
                && !path.ends_with("node_modules")
                && self.scopes.of(path, is_folder) == Scope::Followed
                && !above.ignores(&root.join(path), is_folder);
            if is_wanted && is_folder {
                rules.insert(path.into(), above.entering(&root.join(path)));
            }
            is_wanted
        });
        match tree.is_cut {
            true => Err(io::Error::other(format!("there are over {MAX_ENTRIES} files that are not ignored"))),
            false => Ok(tree),
        }
    }

    /// What a path is that is not among the sources.
    pub fn role_of(&mut self, path: &Path, is_folder: bool) -> Role {
        let place = |path: &Path| self.layout.root.join(path);
        match self.scopes.of(path, is_folder) {
            _ if path.ends_with(".git") => Role::Private,
            Scope::Hidden | Scope::Repository(_) => Role::Private,
            Scope::Rebuildable(top) if top.ends_with("node_modules") || place(&top).join("pyvenv.cfg").is_file() => {
                Role::Packages
            }
            Scope::Rebuildable(_) => Role::Cache,
            Scope::Followed => Role::Ignored,
        }
    }

    /// The file or folder `top`, without the caches and the private things in it.
    pub fn extra_tree(&mut self, top: &Path) -> Tree {
        let layout = self.layout.clone();
        let mut disk = Disk::new(&layout.root);
        let Some(mode) = disk.folder_mode(top) else {
            let files = disk.stamp(top).ok().flatten().map(|stamp| (top.into(), stamp));
            return Tree { files: Vec::from_iter(files), ..Tree::default() };
        };
        let mut tree = Tree::of(&disk, top, |path, is_folder| match is_folder {
            true => self.role_of(path, true) <= Role::Ignored && !self.is_tied_to_the_original(path),
            false => !path.ends_with(".git") && !layout.is_hidden(path),
        });
        tree.folders.insert(0, (top.into(), mode));
        tree
    }

    /// Whichever of the `skipped` paths of the sources tests may need, the packages first. Those that fit have at
    /// most `max_entries` in all.
    pub fn extras(&mut self, skipped: &[PathBuf], max_entries: usize) -> Vec<Extra> {
        let mut found = Vec::new();
        for path in skipped {
            let is_folder = Disk::new(&self.layout.root).folder_mode(path).is_some();
            let role = self.role_of(path, is_folder);
            if role <= Role::Ignored && !self.is_tied_to_the_original(path) {
                let tree = self.extra_tree(path);
                let bytes: u64 = tree.files.iter().map(|(_, stamp)| stamp.size).sum();
                let fits = !tree.is_cut && (role == Role::Packages || bytes <= MAX_IGNORED_BYTES);
                found.push((Extra { top: path.clone(), role, tree, fits }, bytes));
            }
        }
        found.sort_by_key(|(extra, bytes)| (extra.role, *bytes));
        let (mut entries, mut total) = (0, 0);
        for (extra, bytes) in &mut found {
            let with_it = (entries + extra.tree.files.len() + extra.tree.folders.len(), total + *bytes);
            extra.fits &= with_it.0 <= max_entries && with_it.1 <= MAX_EXTRA_BYTES;
            if extra.fits {
                (entries, total) = with_it;
            }
        }
        found.into_iter().map(|(extra, _)| extra).collect()
    }

    /// A build folder of CMake or Meson would build the original's sources, and write beside them.
    fn is_tied_to_the_original(&self, folder: &Path) -> bool {
        let place = self.layout.root.join(folder);
        ["CMakeCache.txt", "meson-private"].iter().any(|mark| place.join(mark).exists())
    }
}
