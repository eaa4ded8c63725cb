//! A sub-agent's own copy of the workspace, and merging it back.
//!
//! Each is `worktrees/<task>` in the session's folder: `tree`, where the agent works, and `base`, as it started.
//! `tree` has a repository of its own that borrows the user's objects. Git never writes to the user's repository and
//! checks nothing out, so no hook or filter runs, and a crash leaves nothing there to clean up.

use super::revert::Moves;
use super::survey::{MAX_ENTRIES, Survey};
use crate::blobs::private_folder;
use crate::command::program;
use crate::disk::{Disk, Snapshot, Stamp, remove_all, sync_filesystem};
use crate::protected::is_protected;
use crate::{Error, Workspace, blocking, safe_environment};
use braid_shared::api::Conflict;
use braid_shared::{CallId, FileChange};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

/// A worktree with more files than this is deleted in the background.
const MAX_AWAITED_REMOVALS: usize = 1000;

/// How a worktree differs from its start.
struct Work {
    moves: Moves,
    /// What cannot be merged: ignored files, and names that are not UTF-8.
    unmerged: Vec<PathBuf>,
    files: usize,
}

/// What merging a worktree did.
#[derive(Debug, Default, PartialEq)]
pub struct Merged {
    /// What changed in the workspace.
    pub changes: Vec<FileChange>,
    /// The files that stay as the workspace had them.
    pub conflicts: Vec<Conflict>,
    /// A folder, which agents may read, with the sub-agent's version of each conflict and any ignored files it made.
    pub unmerged: Option<PathBuf>,
}

impl Workspace {
    fn worktree(&self, task: CallId) -> PathBuf {
        self.0.layout.store.join("worktrees").join(task.to_string())
    }

    /// The worktree of a task, made from the files as they are now unless it exists already.
    pub async fn isolate(&self, task: CallId) -> Result<Workspace, Error> {
        let this = self.clone();
        blocking(move || {
            let folder = this.worktree(task);
            if !folder.exists() {
                let unfinished = folder.with_extension("new");
                let made = this.copy_to(&unfinished).and_then(|()| fs::rename(&unfinished, &folder));
                remove_all(&unfinished).ok();
                made.map_err(|error| Error::Worktree(error.to_string()))?;
            }
            let layout = this.0.layout.copied_to(folder.join("tree"));
            Ok(Workspace::with(layout, this.blobs().clone(), this.0.on_change.clone(), this.0.secrets.clone()))
        })
        .await
    }

    fn copy_to(&self, folder: &Path) -> io::Result<()> {
        let (base, tree) = (folder.join("base"), folder.join("tree"));
        remove_all(folder)?;
        private_folder(&base)?;
        private_folder(&tree)?;
        if self.root().join(".git").exists() {
            let clone = ["clone", "--shared", "--no-checkout", "--template=", "--"].map(OsStr::new);
            self.git(&tree, &[&clone[..], &[self.root().as_ref(), ".".as_ref()]].concat())?;
            // This fails, harmlessly, in a repository that has no commit yet.
            self.git(&tree, &["read-tree", "HEAD"]).ok();
        } else {
            self.git(&tree, &["init", "--template="])?;
        }
        let survey = Survey::everything(&self.0.layout);
        if survey.too_large {
            return Err(io::Error::other(format!("the workspace has over {MAX_ENTRIES} files that are not ignored")));
        }
        let (mut source, mut copied) = (Disk::new(self.root()), Disk::new(&base));
        for (path, stamp) in &survey.files {
            // The second copy is of the first, so that the two agree even while someone is writing.
            match copy(&mut source, path, *stamp, &base) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                first => first.and_then(|()| copy(&mut copied, path, *stamp, &tree))?,
            }
        }
        // A copy that a power cut had emptied would be merged back as the agent's work.
        sync_filesystem(folder)
    }

    fn git(&self, folder: &Path, arguments: &[impl AsRef<OsStr>]) -> io::Result<()> {
        let git = program("git", self.root()).ok_or_else(|| io::Error::other("git is not installed"))?;
        let environment = safe_environment(&self.secrets()).into_iter();
        let environment = environment.filter(|(name, _)| !name.as_encoded_bytes().starts_with(b"GIT_"));
        let mut git = Command::new(git);
        git.current_dir(folder).env_clear().envs(environment).env("GIT_NO_LAZY_FETCH", "1");
        let output =
            git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]).args(arguments).output()?;
        let complaint = || io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned());
        output.status.success().then_some(()).ok_or_else(complaint)
    }

    /// Brings a worktree's changes into this workspace as the work of `task`, and removes the worktree.
    /// A file that conflicts is left alone, and the rest are merged.
    pub async fn merge(&self, isolated: &Workspace, task: CallId) -> Result<Merged, Error> {
        let (this, isolated) = (self.clone(), isolated.clone());
        blocking(move || {
            let folder = this.worktree(task);
            if !folder.exists() {
                return Ok(Merged::default());
            }
            let Work { mut moves, mut unmerged, files } =
                isolated.changes_since(&folder.join("base")).map_err(Error::at(&folder))?;
            let mut conflicts = Vec::new();
            moves.retain(|name, steps| {
                let path = Path::new(&**name);
                let content = steps.last().and_then(|(_, after)| after.as_ref()?.hash.as_ref());
                let approved = content.is_some() && isolated.0.agents.lock().approved.get(path) == content;
                let allowed = approved || !is_protected(&this.0.layout, path);
                if !allowed {
                    let reason = "It is protected, so changing it needs the user's approval.".into();
                    conflicts.push(Conflict { path: name.clone(), reason, detail: "".into() });
                } else if let Some(content) = content.filter(|_| approved) {
                    this.0.agents.lock().approved.insert(path.into(), content.clone());
                }
                allowed
            });
            let mut history = this.0.history.lock();
            let plan = history.plan(moves, "worktree")?;
            let changes = history.apply(&plan.changes, &format!("the worktree of sub-agent {task}"))?;
            if !changes.is_empty() {
                history.report(Some(task), Vec::new(), changes.clone());
            }
            drop(history);
            conflicts.extend(plan.conflicts);
            unmerged.extend(conflicts.iter().map(|conflict| PathBuf::from(&*conflict.path)));
            unmerged.sort();
            let unmerged = this.dismantle(task, unmerged, files).map_err(Error::Storage)?;
            Ok(Merged { changes, conflicts, unmerged })
        })
        .await
    }

    /// Compares this worktree with `base`, and stores the content of what changed.
    fn changes_since(&self, base: &Path) -> io::Result<Work> {
        let (mut old, mut new) = (Disk::new(base), Disk::new(self.root()));
        let mut paths = self.0.history.lock().written.clone();
        paths.extend(old.leaves("".as_ref()));
        let survey = Survey::everything(&self.0.layout);
        if survey.too_large {
            return Err(io::Error::other(format!("it has over {MAX_ENTRIES} files that are not ignored")));
        }
        paths.extend(survey.files.into_iter().map(|(path, _)| path));
        let mut unmerged: Vec<PathBuf> = survey
            .skipped
            .into_iter()
            .filter(|path| !paths.contains(path) && !is_disposable(self.root(), path))
            .collect();
        let mut moves = Moves::new();
        for path in &paths {
            let (before, after) = (old.snapshot(path)?, new.snapshot(path)?);
            let same = match (&before, &after) {
                (Some(a), Some(b))
                    if (a.stamp.size, a.stamp.mode, a.stamp.link) != (b.stamp.size, b.stamp.mode, b.stamp.link) =>
                {
                    false
                }
                (Some(Snapshot { bytes: Some(a), .. }), Some(Snapshot { bytes: Some(b), .. })) => a == b,
                (Some(_), Some(_)) => digest(old.open(path)?.0)? == digest(new.open(path)?.0)?,
                (before, after) => before.is_none() && after.is_none(),
            };
            let keep = |file: Snapshot| {
                let hash = file.bytes.map(|bytes| self.blobs().put_unsynced(&bytes)).transpose()?;
                io::Result::Ok(super::version(file.stamp, hash))
            };
            match path.to_str() {
                _ if same => {}
                Some(name) => {
                    _ = moves.insert(name.into(), vec![(before.map(keep).transpose()?, after.map(keep).transpose()?)])
                }
                None => unmerged.push(path.clone()),
            }
        }
        Ok(Work { moves, unmerged, files: paths.len() })
    }

    /// Moves what was not merged to where agents can read it, and deletes the worktree.
    fn dismantle(&self, task: CallId, unmerged: Vec<PathBuf>, files: usize) -> io::Result<Option<PathBuf>> {
        // Under its own name, a worktree that was half deleted at a crash would be merged again.
        let folder = retire(&self.worktree(task))?;
        let refuge = self.0.layout.readable.join(format!("unmerged-{task}-{:04x}", fastrand::u16(..)));
        let tree = folder.join("tree");
        for path in unmerged {
            if Disk::new(&tree).metadata(&path)?.is_some() {
                refuge.join(&path).parent().map_or(Ok(()), private_folder)?;
                fs::rename(tree.join(&path), refuge.join(&path))?;
            }
        }
        if files <= MAX_AWAITED_REMOVALS {
            remove_all(&folder)?;
        } else {
            std::thread::spawn(move || remove_all(&folder));
        }
        Ok(refuge.exists().then_some(refuge))
    }

    /// Deletes every worktree of the session but those of the tasks in `keep`, as after a crash.
    pub async fn discard_worktrees(&self, keep: &[CallId]) {
        let (folder, keep) = (self.0.layout.store.join("worktrees"), keep.to_vec());
        let discarded = blocking(move || {
            let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
            let mut unwanted =
                paths.filter(|path| !keep.iter().any(|task| path.file_stem() == Some(task.to_string().as_ref())));
            unwanted.try_for_each(|path| retire(&path).and_then(|path| remove_all(&path)).map_err(Error::at(&path)))
        });
        if let Err(error) = discarded.await {
            tracing::warn!(%error, "a worktree was not removed");
        }
    }
}

fn copy(from: &mut Disk, path: &Path, stamp: Stamp, to: &Path) -> io::Result<()> {
    let target = to.join(path);
    target.parent().map_or(Ok(()), fs::create_dir_all)?;
    if stamp.link {
        let (folder, name) = from.parent(path, false)?;
        return symlink(folder.read_link_contents(name)?, target);
    }
    let (mut source, mut copy) = (from.open_unchecked(path)?, File::create_new(target)?);
    io::copy(&mut source, &mut copy)?;
    copy.set_permissions(fs::Permissions::from_mode(stamp.mode))
}

fn digest(file: impl Read) -> io::Result<blake3::Hash> {
    Ok(blake3::Hasher::new().update_reader(file)?.finalize())
}

/// Gives a worktree's folder a name that is no task's.
fn retire(folder: &Path) -> io::Result<PathBuf> {
    let retired = folder.with_file_name(format!("retired-{:016x}", fastrand::u64(..)));
    fs::rename(folder, &retired).map(|()| retired)
}

/// Whether this is the worktree's own repository, or a folder that tools fill and can fill again.
fn is_disposable(root: &Path, path: &Path) -> bool {
    let cache = ["node_modules", "__pycache__"].iter().any(|name| path.ends_with(name));
    cache || path == ".git" || root.join(path).join("CACHEDIR.TAG").exists()
}
