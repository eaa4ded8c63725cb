//! Finding which files history follows in parts of the tree, and where it stops looking.

use super::watch::Watch;
use crate::disk::{Disk, Stamp, TEMPORARY_PREFIX, subfolder};
use crate::layout::Layout;
use cap_std::fs::{Dir, Metadata};
use ignore::IncrementalIgnore;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// The most files and folders that history follows.
pub(crate) const MAX_ENTRIES: usize = 500_000;
const MAX_DEPTH: usize = 200;

#[derive(Default)]
pub(super) struct Survey {
    pub files: Vec<(PathBuf, Stamp)>,
    /// What is there but is ignored, hidden or unreadable. Nothing is known of what lies below.
    pub skipped: HashSet<PathBuf>,
    /// Each `.git`.
    pub repositories: Vec<PathBuf>,
    /// Whether it gave up at [`MAX_ENTRIES`].
    pub too_large: bool,
}

struct Surveyor<'a> {
    layout: &'a Layout,
    watch: &'a mut Watch,
    rules: Vec<IncrementalIgnore>,
    entries: usize,
    found: Survey,
}

fn never_followed(name: &OsStr) -> bool {
    name == ".git" || name == "node_modules" || name.as_encoded_bytes().starts_with(TEMPORARY_PREFIX.as_bytes())
}

impl Survey {
    /// Looks at each of `paths` and all below it. The empty path is the whole workspace.
    pub fn of(layout: &Layout, paths: &[PathBuf], watch: &mut Watch) -> Self {
        let rules = if paths.is_empty() { Vec::new() } else { layout.walk(&layout.root).build_matchers() };
        let mut surveyor = Surveyor { layout, watch, rules, entries: 0, found: Self::default() };
        let mut disk = Disk::new(&layout.root);
        for path in paths {
            let visited = match path.parent() {
                None => disk.folder(path, false).and_then(|root| surveyor.list(&root, path)),
                Some(parent) if parent.iter().any(never_followed) => Ok(()),
                Some(_) => disk
                    .parent(path, false)
                    .and_then(|(folder, name)| surveyor.visit(folder, path.clone(), &folder.symlink_metadata(name)?)),
            };
            surveyor.note(visited, || path.clone());
        }
        surveyor.found
    }

    pub fn everything(layout: &Layout) -> Self {
        Self::of(layout, &[PathBuf::new()], &mut Watch::default())
    }

    pub fn skips(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.skipped.contains(above))
    }
}

impl Surveyor<'_> {
    /// What cannot be looked at has not been deleted.
    fn note(&mut self, result: io::Result<()>, path: impl FnOnce() -> PathBuf) {
        if result.is_err_and(|error| !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)) {
            self.found.skipped.insert(path());
        }
    }

    fn visit(&mut self, folder: &Dir, path: PathBuf, meta: &Metadata) -> io::Result<()> {
        let name = path.file_name().unwrap_or_default();
        self.entries += 1;
        if name == ".git" {
            self.found.repositories.push(path.clone());
        }
        if never_followed(name)
            || self.layout.is_hidden(&path)
            || self.rules.iter_mut().any(|rules| rules.matched(&path, meta.is_dir()).is_ignore())
            || meta.is_dir() && path.iter().count() > MAX_DEPTH
        {
            self.found.skipped.insert(path);
        } else if meta.is_dir() {
            self.list(&subfolder(folder, name)?, &path)?;
        } else if let Some(stamp) = Stamp::of(meta) {
            self.found.files.push((path, stamp));
        }
        Ok(())
    }

    fn list(&mut self, folder: &Dir, path: &Path) -> io::Result<()> {
        self.watch.add(&self.layout.root, path);
        for entry in folder.entries()? {
            if self.entries > MAX_ENTRIES {
                self.found.too_large = true;
                break;
            }
            let entry = entry?;
            let child = || path.join(entry.file_name());
            let visited = entry.metadata().and_then(|meta| self.visit(folder, child(), &meta));
            self.note(visited, child);
        }
        Ok(())
    }
}
