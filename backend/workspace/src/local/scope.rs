//! Which paths history follows: all but git's own data, Braid's, and the folders that tools can make again.

use super::disk::{Disk, Stamp, TEMPORARY_PREFIX, folder_mode};
use super::layout::Layout;
use braid_shared::GapKind;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The most files and folders that one look at a tree takes in.
pub(super) const MAX_ENTRIES: usize = 500_000;

const REBUILDABLE_NAMES: [&str; 8] =
    ["node_modules", "__pycache__", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache", ".gradle"];

/// A folder that holds one of these is a cache or a virtual environment.
pub(super) const REBUILDABLE_MARKS: [&str; 2] = [CACHE_MARK, VENV_MARK];
const CACHE_MARK: &str = "CACHEDIR.TAG";
const VENV_MARK: &str = "pyvenv.cfg";

/// What Python's tools put at the top of a virtual environment.
const VENV_PARTS: [&str; 9] = [VENV_MARK, ".gitignore", "bin", "etc", "include", "lib", "lib64", "man", "share"];

/// Where a path stands with history.
#[derive(Clone, PartialEq)]
pub(super) enum Scope {
    Followed,
    Hidden,
    /// It is, or lies in, this folder, which tools can make again.
    Rebuildable(PathBuf),
    /// It is, or lies in, this `.git` folder.
    Repository(PathBuf),
}

impl Scope {
    /// What a change here is recorded as, if it is worth a word.
    pub fn gap(&self) -> Option<(GapKind, &Path)> {
        match self {
            // Python writes these whenever it runs.
            Self::Rebuildable(folder) if !folder.ends_with("__pycache__") => Some((GapKind::Rebuildable, folder)),
            Self::Repository(folder) => Some((GapKind::Repository, folder)),
            _ => None,
        }
    }
}

/// Tells the scope of paths. It remembers each folder's, which so holds even once `rm -r` has taken its mark.
pub(super) struct Scopes {
    layout: Arc<Layout>,
    rebuildable: HashMap<OsString, bool>,
    /// The folder that was last found to be followed, since neighbours are mostly written together.
    last_followed: OsString,
}

/// What is in a folder, at any depth.
#[derive(Default)]
pub(super) struct Tree {
    pub files: Vec<(PathBuf, Stamp)>,
    /// Each with its mode, and after the one that holds it.
    pub folders: Vec<(PathBuf, u32)>,
    /// What was not looked into: folders that are unwanted or cannot be listed, and unwanted files.
    pub skipped: Vec<PathBuf>,
    /// Whether the look ended at [`MAX_ENTRIES`].
    pub is_cut: bool,
}

impl Scopes {
    pub fn new(layout: Arc<Layout>) -> Self {
        Self { layout, rebuildable: HashMap::new(), last_followed: OsString::new() }
    }

    pub fn of(&mut self, path: &Path, is_folder: bool) -> Scope {
        if self.layout.is_hidden(path) {
            return Scope::Hidden;
        }
        let folders = if is_folder { path } else { path.parent().unwrap_or(path) };
        if folders.as_os_str() == self.last_followed {
            return Scope::Followed;
        }
        let mut folder = PathBuf::new();
        for name in folders {
            folder.push(name);
            if name == ".git" {
                return Scope::Repository(folder);
            } else if self.is_rebuildable(&folder) {
                return Scope::Rebuildable(folder);
            }
        }
        self.last_followed = folder.into();
        Scope::Followed
    }

    pub fn mark_rebuildable(&mut self, folder: &Path) {
        self.last_followed.clear();
        self.rebuildable.insert(folder.into(), true);
    }

    /// All that history follows below a folder of the workspace.
    pub fn tree(&mut self, folder: &Path) -> Tree {
        self.tree_with(folder, |_| false)
    }

    /// The same, and all that is in the `.git` folders for which `is_wanted` holds.
    pub fn tree_with(&mut self, folder: &Path, is_wanted: impl Fn(&Path) -> bool) -> Tree {
        let layout = self.layout.clone();
        Tree::of(&Disk::new(&layout.root), folder, |path, is_folder| match is_folder {
            true => match self.of(path, true) {
                Scope::Repository(git) => is_wanted(&git),
                scope => scope == Scope::Followed,
            },
            false => !layout.is_hidden(path),
        })
    }

    fn is_rebuildable(&mut self, folder: &Path) -> bool {
        if let Some(known) = self.rebuildable.get(folder.as_os_str()) {
            return *known;
        }
        let place = self.layout.root.join(folder);
        let found = REBUILDABLE_NAMES.iter().any(|name| folder.ends_with(name))
            || place.join(CACHE_MARK).is_file()
            || is_only_a_venv(&place)
            // Cargo marks this folder only if it made it itself.
            || folder.ends_with("target") && place.with_file_name("Cargo.toml").is_file();
        self.rebuildable.insert(folder.into(), found);
        found
    }
}

/// A virtual environment can be made in a folder of sources, which no tool makes again.
fn is_only_a_venv(folder: &Path) -> bool {
    let is_part = |entry: std::fs::DirEntry| VENV_PARTS.iter().any(|part| entry.file_name() == *part);
    folder.join(VENV_MARK).is_file() && folder.read_dir().is_ok_and(|entries| entries.flatten().all(is_part))
}

impl Tree {
    /// Looks at what `wanted` lets through, which is told each path and whether it is a folder.
    pub fn of(disk: &Disk, top: &Path, mut wanted: impl FnMut(&Path, bool) -> bool) -> Self {
        let (mut tree, mut unlisted) = (Self::default(), vec![top.to_owned()]);
        while let Some(folder) = unlisted.pop() {
            let Ok(entries) = disk.folder(&folder, false).and_then(|folder| folder.entries()) else {
                tree.skipped.push(folder);
                continue;
            };
            for entry in entries.flatten() {
                let (name, Ok(meta)) = (entry.file_name(), entry.metadata()) else { continue };
                let path = folder.join(&name);
                if tree.files.len() + tree.folders.len() >= MAX_ENTRIES {
                    return Self { is_cut: true, ..tree };
                } else if name.as_encoded_bytes().starts_with(TEMPORARY_PREFIX.as_bytes()) {
                    continue;
                } else if !wanted(&path, meta.is_dir()) {
                    tree.skipped.push(path);
                } else if let Some(mode) = folder_mode(&meta) {
                    tree.folders.push((path.clone(), mode));
                    unlisted.push(path);
                } else if let Some(stamp) = Stamp::of(&meta) {
                    tree.files.push((path, stamp));
                }
            }
        }
        tree
    }
}
