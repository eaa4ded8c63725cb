//! How a worktree differs from its start. A file that is still a link to the snapshot is not read.

use super::TREE;
use super::contents::{Contents, Role};
use super::relocation::Relocation;
use super::snapshot::{Entry, Snapshot};
use crate::Error;
use crate::environment::WorktreeChanges;
use crate::local::Local;
use crate::local::disk::{Disk, Stamp};
use crate::local::keeper::{MAX_KEPT_BYTES, identify, version};
use crate::local::protected::Protection;
use crate::names::{to_path, to_text};
use crate::store::hash;
use braid_shared::{CallId, FileChange, FileVersion, FolderChange, Text};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

struct Comparison<'a> {
    local: &'a Local,
    start: &'a Snapshot,
    files: HashMap<&'a str, &'a Entry>,
    folders: HashMap<&'a str, u32>,
    relocation: Relocation,
    tree: Disk<'a>,
    contents: Contents,
}

impl Local {
    pub(in crate::local) fn compare_worktree(&self, task: CallId, written: &[Text]) -> Result<WorktreeChanges, Error> {
        let folder = self.worktree_folder(task);
        let layout = self.layout.copied_to(folder.join(TREE));
        layout.check_root()?;
        let start = self.start_of(&folder).map_err(Error::at(&folder))?;
        let mut comparison = Comparison {
            local: self,
            start: &start,
            files: start.files.iter().map(|entry| (&*entry.path, &**entry)).collect(),
            folders: start.folders.iter().map(|(path, mode)| (&**path, *mode)).collect(),
            relocation: Relocation::new(&self.layout.root, &layout.root),
            tree: Disk::new(&layout.root),
            contents: Contents::new(layout.clone().into()),
        };
        let mut work = comparison.work(written).map_err(Error::at(&layout.root))?;
        work.not_copied = self.not_copied_with(&start);
        match self.bundle_commits(task) {
            Ok(commits) => work.commits = commits,
            Err(error) => {
                tracing::warn!(%error, "a worktree's commits were not bundled, so its .git is set aside");
                work.ignored.push(".git".into());
            }
        }
        Ok(work)
    }
}

impl Comparison<'_> {
    fn work(&mut self, written: &[Text]) -> io::Result<WorktreeChanges> {
        let now = self.contents.sources()?;
        let mut to_merge: BTreeSet<Text> = written.iter().cloned().collect();
        let mut found = HashSet::new();
        for (path, stamp) in &now.files {
            let path = to_text(path);
            if !self.is_untouched(&path, stamp) {
                to_merge.insert(path.clone());
            }
            found.insert(path);
        }
        let missing =
            self.start.files.iter().filter(|entry| entry.role == Role::Source && !found.contains(&entry.path));
        to_merge.extend(missing.map(|entry| entry.path.clone()));

        let mut ignored = self.ignored_changes(&now.skipped)?;
        if ignored.iter().any(|path| self.files.contains_key(&**path)) {
            let tracked = self.local.tracked_files(&self.local.layout.root);
            to_merge.extend(ignored.iter().filter(|path| tracked.contains(&to_path(path))).cloned());
        }
        ignored.retain(|path| !to_merge.contains(path) && matches!(self.tree.metadata(&to_path(path)), Ok(Some(_))));

        let mut work = WorktreeChanges { ignored: ignored.into_iter().collect(), ..WorktreeChanges::default() };
        let protection = Protection::of(&self.local.layout);
        for name in to_merge {
            let path = to_path(&name);
            if self.differs(&name)? {
                work.protected.extend(protection.covers(&path).then(|| name.clone()));
                work.uncertain.extend(self.was_written_through_link(&name).then(|| name.clone()));
                let after = self.keep_after(&path)?;
                work.set.changes.push(FileChange { before: self.keep_before(&name)?, path: name, after });
            }
        }
        work.set.folders = self.folder_changes(&work.set.changes);
        Ok(work)
    }

    /// The ignored files and folders that were made, and the ignored files that were changed or deleted.
    fn ignored_changes(&mut self, skipped: &[PathBuf]) -> io::Result<BTreeSet<Text>> {
        let mut changed = BTreeSet::new();
        for top in skipped.iter().filter(|top| *top != Path::new(".git")) {
            let is_folder = self.tree.folder_mode(top).is_some();
            let (name, role) = (to_text(top), self.contents.role_of(top, is_folder));
            if role == Role::Ignored && is_folder && self.folders.contains_key(&*name) {
                let tree = self.contents.extra_tree(top);
                let new =
                    tree.files.iter().map(|(path, _)| path).filter(|path| !self.files.contains_key(&*to_text(path)));
                let new = new.filter(|path| self.contents.role_of(path, false) == Role::Ignored);
                changed.extend(new.chain(tree.skipped.iter().filter(|it| it.ends_with(".git"))).map(|it| to_text(it)));
            } else if role == Role::Private || role == Role::Ignored && !self.files.contains_key(&*name) {
                changed.insert(name);
            }
        }
        for entry in self.start.files.iter().filter(|entry| entry.role == Role::Ignored) {
            if self.differs(&entry.path)? {
                changed.insert(entry.path.clone());
            }
        }
        Ok(changed)
    }

    fn is_untouched(&self, path: &str, now: &Stamp) -> bool {
        self.files.get(path).is_some_and(|entry| now.shared && now.resembles(&entry.stamp))
    }

    /// It fails for a file that cannot be looked at, which must not pass for one that was deleted.
    fn differs(&mut self, name: &str) -> io::Result<bool> {
        let path = to_path(name);
        let Some(now) = self.tree.stamp(&path)? else { return Ok(self.files.contains_key(name)) };
        Ok(!self.is_untouched(name, &now)
            && self.before(name)?.map(|(version, _)| version) != version(&identify(&mut self.tree, &path)))
    }

    /// Whether the snapshot's own file has changed. Whoever did that was not watched, and may have meant another copy.
    /// The worktree's file cannot tell, since it took that change along if it became a copy later.
    fn was_written_through_link(&self, name: &str) -> bool {
        let Some(entry) = self.files.get(name) else { return false };
        let (mut pool, kept) = (Disk::new(&self.start.pool), to_path(&entry.name));
        let is_untouched = pool.stamp(&kept).ok().flatten().is_some_and(|now| now.resembles(&entry.stamp));
        !is_untouched && version(&identify(&mut pool, &kept)) != Some(entry.stamp.version(Some(entry.hash.clone())))
    }

    /// The version that the worktree has now, with its content in the store.
    fn keep_after(&mut self, path: &Path) -> io::Result<Option<FileVersion>> {
        let keeper = &self.local.tracker.keeper;
        let lasting = self.tree.link_target(path).ok().and_then(|target| self.relocation.link_back(path, &target));
        match lasting {
            Some(target) => Ok(Some(keeper.keep_link(&target)?.version)),
            None => Ok(version(&keeper.keep(&mut self.tree, path, MAX_KEPT_BYTES)?)),
        }
    }

    /// The version that the worktree started with, and its content if that is not the snapshot's.
    fn before(&self, name: &str) -> io::Result<Option<(FileVersion, Option<Vec<u8>>)>> {
        let Some(entry) = self.files.get(name) else { return Ok(None) };
        let (kept, version) =
            (self.start.pool.join(to_path(&entry.name)), entry.stamp.version(Some(entry.hash.clone())));
        let content = match (entry.names_root, entry.stamp.link) {
            (false, _) => return Ok(Some((version, None))),
            (true, true) => self.relocation.link(&fs::read_link(kept)?).into_os_string().into_vec(),
            (true, false) => self.relocation.file(&fs::read(kept)?),
        };
        Ok(Some((FileVersion { hash: Some(hash(&content)), size: content.len() as u64, ..version }, Some(content))))
    }

    /// The same version, with its content in the store.
    fn keep_before(&self, name: &str) -> io::Result<Option<FileVersion>> {
        let Some(((version, content), entry)) = self.before(name)?.zip(self.files.get(name)) else { return Ok(None) };
        let keeper = &self.local.tracker.keeper;
        match content {
            Some(content) => _ = keeper.blobs.keep(&content)?,
            None if version.size > MAX_KEPT_BYTES => return Ok(Some(FileVersion { hash: None, ..version })),
            None => _ = keeper.keep(&mut Disk::new(&self.start.pool), &to_path(&entry.name), MAX_KEPT_BYTES)?,
        }
        Ok(Some(version))
    }

    /// The copies of folders have modes of their own, so only making and removing one counts.
    fn folder_changes(&mut self, changes: &[FileChange]) -> Vec<FolderChange> {
        let mut modes = BTreeMap::new();
        for change in changes {
            for above in change.path.match_indices('/').map(|(slash, _)| &change.path[..slash]) {
                let look = || (self.folders.get(above).copied(), self.tree.folder_mode(&to_path(above)));
                modes.entry(above).or_insert_with(look);
            }
        }
        let made_or_removed = modes.into_iter().filter(|(_, (before, after))| before.is_some() != after.is_some());
        made_or_removed.map(|(path, (before, after))| FolderChange { path: path.into(), before, after }).collect()
    }
}
