//! Keeping a sandboxed command away from protected paths.
//!
//! Those that exist are mounted read-only. Nothing can be mounted on a name that does not exist without making it,
//! in the user's folder, so whatever appears under such a name is moved out again.

use super::sandbox::Fixed;
use crate::Workspace;
use crate::blobs::{fresh_file, hash};
use crate::disk::Disk;
use crate::layout::relative;
use crate::protected::{GIT_PARTS, Protected};
use cap_std::fs::{MetadataExt, Permissions, PermissionsExt};
use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// What `git init`, `git clone` and setting an author write. None of it names a program.
const HARMLESS_SECTIONS: [&str; 6] = ["core", "user", "remote", "branch", "init", "extensions"];
const HARMLESS_KEYS: &str = "repositoryformatversion filemode bare logallrefupdates symlinks ignorecase autocrlf \
    precomposeunicode objectformat refstorage name email url fetch tagopt remote merge rebase defaultbranch";

pub(super) struct Guard {
    workspace: Workspace,
    /// Where to keep what is moved out, since the user may have been the one who made it.
    refuge: PathBuf,
    started: SystemTime,
    absent: Vec<PathBuf>,
    read_only: Vec<PathBuf>,
    /// Links that lead to protected paths, and their targets. Nothing can be mounted on a link either.
    links: Vec<(PathBuf, PathBuf)>,
    /// The parts that each `.git` lacked at the start. It is known by its inode, as it may move with its folder.
    repositories: HashMap<u64, Vec<&'static str>>,
    moved: BTreeSet<PathBuf>,
}

fn is_harmless(line: &str) -> bool {
    let line = line.trim().to_lowercase();
    match line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
        _ if line.ends_with('\\') || line.contains("::") => false,
        Some(header) => !header.contains(']') && HARMLESS_SECTIONS.contains(&header.split(' ').next().unwrap_or("")),
        None => {
            line.is_empty() || HARMLESS_KEYS.split(' ').any(|key| line.split('=').next().map(str::trim) == Some(key))
        }
    }
}

impl Guard {
    /// Takes stock before a command, given each `.git` in the workspace.
    pub fn new(workspace: &Workspace, refuge: PathBuf, repositories: &BTreeSet<PathBuf>) -> (Self, Fixed) {
        let layout = &workspace.0.layout;
        let (absent, links, read_only, known, moved) = Default::default();
        let (workspace, started) = (workspace.clone(), SystemTime::now());
        let mut guard = Self { workspace, refuge, started, absent, links, read_only, repositories: known, moved };
        let (mut disk, mut fixed) = (Disk::new(&layout.root), Fixed::default());
        let mut paths = Vec::new();
        for git in repositories.iter().map(PathBuf::as_path).chain([".git".as_ref()]) {
            let Ok(Some(meta)) = disk.metadata(git) else { continue };
            let exists = |part: &&str| layout.root.join(git).join(part).symlink_metadata().is_ok();
            let (present, lacked): (Vec<_>, Vec<_>) = GIT_PARTS.into_iter().partition(exists);
            paths.extend(present.iter().map(|part| git.join(part)).chain(meta.is_file().then(|| git.into())));
            if meta.is_symlink() {
                paths.extend(lacked.iter().map(|part| git.join(part)));
            }
            guard.repositories.insert(meta.ino(), if meta.is_dir() { lacked } else { Vec::new() });
        }
        let Protected { targets, links } = Protected::find(layout, paths);
        let hidden = layout.hidden.iter().filter(|path| path.starts_with(&layout.root));
        for path in targets.iter().map(PathBuf::as_path).chain(hidden.map(|path| relative(path, &layout.root))) {
            if disk.metadata(path).is_ok_and(|meta| meta.is_some()) {
                // Moving a folder above would take the mount along and free the name. A repository may move whole.
                let git = path.ancestors().find(|above| above.ends_with(".git"));
                let above = path.ancestors().skip(1).filter(|above| git.is_none_or(|git| above.starts_with(git)));
                fixed.pinned.extend(above.filter(|above| !layout.is_hidden(above)).map(PathBuf::from));
                fixed.read_only.extend((!layout.is_hidden(path)).then(|| path.into()));
            } else if targets.iter().any(|target| target == path) {
                guard.absent.push(path.into());
            }
        }
        guard.read_only.clone_from(&fixed.read_only);
        guard.links.extend(
            links.into_iter().filter_map(|link| Some((link.clone(), layout.root.join(link).read_link().ok()?))),
        );
        (guard, fixed)
    }

    /// Undoes what has appeared so far, also in these `.git` folders if they are new.
    pub fn sweep(&mut self, repositories: &BTreeSet<PathBuf>) {
        let workspace = self.workspace.clone();
        let disk = &mut Disk::new(workspace.root());
        let mut suspects: BTreeSet<PathBuf> = self.absent.iter().cloned().collect();
        // What an overlapping command made may have been mounted here, and lost its mount when it was moved out.
        let swept = workspace.0.swept.lock().clone();
        suspects.extend(swept.into_iter().filter(|(_, at)| *at >= self.started).map(|(path, _)| path));
        for git in repositories.iter().map(PathBuf::as_path).chain([".git".as_ref()]) {
            match disk.metadata(git) {
                Ok(Some(meta)) if self.repositories.contains_key(&meta.ino()) => {
                    let lacked = self.repositories[&meta.ino()].iter();
                    suspects.extend(lacked.map(|part| git.join(part)));
                }
                // An old repository that was ignored until now, or one where the command could not write.
                Ok(Some(meta)) if UNIX_EPOCH + Duration::from_secs(meta.ctime().unsigned_abs() + 2) < self.started => {}
                _ if self.read_only.iter().any(|path| git.starts_with(path)) => {}
                Ok(Some(meta)) if meta.is_dir() => suspects.extend(GIT_PARTS.map(|part| git.join(part))),
                Ok(Some(_)) => _ = suspects.insert(git.into()),
                _ => {}
            }
        }
        // A new entry among `worktrees` only matters to a new `.git` file, and that is moved out.
        for path in suspects.into_iter().filter(|path| !path.ends_with(".git/worktrees")) {
            let link = disk.obstacle(&path).filter(|above| disk.stamp(above).is_ok_and(|s| s.is_some_and(|s| s.link)));
            let found = link.unwrap_or(&path);
            if disk.metadata(found).is_ok_and(|meta| meta.is_some()) {
                self.move_out(disk, found);
                workspace.0.swept.lock().insert(path, SystemTime::now());
            }
        }
        for (link, target) in self.links.clone() {
            if workspace.root().join(&link).read_link().ok().as_ref() != Some(&target) {
                self.move_out(disk, &link);
                disk.stage_link(&link, target.as_os_str().as_bytes()).and_then(|staged| staged.commit()).ok();
                self.moved.insert(link);
            }
        }
    }

    fn move_out(&mut self, disk: &mut Disk, path: &Path) {
        let Ok(Some(meta)) = disk.metadata(path) else { return };
        let in_git = path.iter().any(|part| part == ".git");
        let Ok((parent, name)) = disk.parent(path, false) else { return };
        // Taking away the owner's rights to a folder must not keep what is in it.
        for name in [".".as_ref(), name].into_iter().take(1 + usize::from(meta.is_dir())) {
            if let Some(mode) = parent.metadata(name).ok().map(|meta| meta.mode()).filter(|mode| mode & 0o700 != 0o700)
            {
                parent.set_permissions(name, Permissions::from_mode(mode | 0o700)).ok();
            }
        }
        if meta.is_dir() {
            disk.names(path).unwrap_or_default().iter().for_each(|name| self.move_out(disk, &path.join(name)));
            if !in_git {
                disk.remove_empty_folders(path);
            }
        } else if !(in_git && path.extension().is_some_and(|extension| extension == "sample"))
            && let Err(error) = self.move_file_out(disk, path)
        {
            tracing::warn!(%error, path = %path.display(), "a protected file that a command made could not be removed");
        }
    }

    fn move_file_out(&mut self, disk: &mut Disk, path: &Path) -> io::Result<()> {
        // The lock keeps an approved write from landing between the check and the removal.
        let agents = self.workspace.0.agents.lock();
        let file = disk.snapshot(path)?;
        let is_config = path.ends_with(".git/config") && file.as_ref().is_some_and(|file| !file.stamp.link);
        let bytes = file.and_then(|file| file.bytes);
        let config = bytes.as_deref().filter(|_| is_config).map(String::from_utf8_lossy);
        let approved = agents.approved.get(path).cloned();
        if config.as_ref().is_some_and(|config| config.lines().all(is_harmless))
            || approved.is_some() && approved == bytes.as_deref().map(hash)
        {
            return Ok(());
        }
        self.moved.insert(path.into());
        let bytes = bytes.as_deref().unwrap_or_default();
        let kept = fresh_file(&self.refuge.join(path)).and_then(|mut copy| copy.write_all(bytes));
        match config {
            Some(config) => {
                let mut section = true;
                let lines = config.lines().filter(|line| {
                    section = if line.trim_start().starts_with('[') { is_harmless(line) } else { section };
                    section && is_harmless(line)
                });
                disk.stage(path, lines.flat_map(|line| [line, "\n"]).collect::<String>().as_bytes(), None)?.commit()?;
            }
            None => disk.parent(path, false).and_then(|(folder, name)| folder.remove_file(name))?,
        }
        kept
    }

    /// What was moved out, and where to.
    pub fn finish(self) -> Option<(Vec<PathBuf>, PathBuf)> {
        (!self.moved.is_empty()).then(|| (self.moved.into_iter().collect(), self.refuge))
    }
}
