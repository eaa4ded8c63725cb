//! The files that one git command has changed and history does not follow: the index, the refs, the state of a rebase,
//! and the tree outside the workspace. New objects harm nothing, and are left out.

use super::index;
use super::journal::{Entry, Journal};
use crate::local::disk::{Stamp, read_small};
use crate::local::git::follow_pointer;
use crate::local::keeper::MAX_KEPT_BYTES;
use crate::local::watch::attempt::Attempt;
use crate::local::watch::stand_in;
use crate::names::{to_path, to_text};
use crate::store::{absent_as_none, fresh_file};
use braid_shared::Text;
use cap_std::fs::Metadata;
use rustix::fs::{AtFlags, CWD, linkat};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

/// The files of a git folder that say what is checked out. A commit, a switch or a reset changes at least one.
const POSITION: [&str; 4] = ["index", "HEAD", "logs/HEAD", "reftable/tables.list"];

/// Where a push or a fetch can leave its mark, in the git folder that all worktrees share.
const REMOTE_REFS: [&str; 3] = ["refs/remotes", "packed-refs", "reftable"];

/// One file, as it was and as the command has left it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct GitFile {
    /// Names its earlier content in the journal's folder.
    number: usize,
    role: Role,
    earlier: State,
    /// Before and after the command's latest change, which may never have been made. Absent if it has made none.
    latest: Option<[State; 2]>,
    /// Whether someone else moved the repository on between two of the command's changes.
    is_overtaken: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Role {
    Index,
    /// Any other part of the [`POSITION`], or a branch.
    Head,
    Lock,
    /// Anything else in a git folder.
    Other,
    /// A file of the working tree, outside the workspace.
    Tree,
}

#[derive(Clone, Serialize, Deserialize)]
enum State {
    Absent,
    Folder(u32),
    Link(Text),
    File(Stamp),
    /// Whatever the command writes. Only the time tells that from someone else's work.
    Written,
}

/// What a call is about to do at a path.
#[derive(Clone, Copy)]
pub(super) enum Change<'a> {
    Remove,
    /// It goes on under another name.
    MoveAway,
    ReplaceWith(&'a Path),
    MakeFolder,
    Append,
    Write,
}

impl State {
    fn at(path: &Path) -> Self {
        match path.symlink_metadata() {
            Err(_) => Self::Absent,
            Ok(found) if found.is_dir() => Self::Folder(found.mode()),
            Ok(found) if found.is_symlink() => Self::Link(to_text(&path.read_link().unwrap_or_default())),
            Ok(found) => Self::File(Stamp::of(&Metadata::from_just_metadata(found)).unwrap_or_default()),
        }
    }

    /// The inode does not count, since a file that has been put back may have another.
    fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Absent, Self::Absent) | (Self::Folder(_), Self::Folder(_)) => true,
            (Self::Link(one), Self::Link(other)) => one == other,
            (Self::File(a), Self::File(b)) => (a.size, a.mode, a.modified_at()) == (b.size, b.mode, b.modified_at()),
            _ => false,
        }
    }

    /// Whether what is at its path now must go before this can come back.
    fn is_blocked_by(&self, now: &fs::Metadata) -> bool {
        match self {
            Self::Absent | Self::Link(_) | Self::Written => true,
            Self::Folder(_) => !now.is_dir(),
            Self::File(_) => !now.is_file(),
        }
    }
}

impl Role {
    fn in_git_folder(path: &Path) -> Self {
        let is_branch = || path.ancestors().skip(1).any(|above| above.ends_with("refs/heads"));
        match path.extension() {
            Some(extension) if extension == "lock" => Self::Lock,
            _ if path.ends_with("index") && path.with_file_name("HEAD").is_file() && !is_branch() => Self::Index,
            _ if is_branch() => Self::Head,
            _ => Self::Other,
        }
    }
}

/// Gives a file's content a place in the journal's folder. A second name is quicker, unless it may be overwritten.
fn keep_content(path: &Path, to: &Path, may_be_overwritten: bool) -> io::Result<()> {
    let mut file = stand_in::open_to_read(path)?;
    fs::remove_file(to).ok();
    let source = format!("/proc/self/fd/{}", file.as_raw_fd());
    if may_be_overwritten || linkat(CWD, source, CWD, to, AtFlags::SYMLINK_FOLLOW).is_err() {
        io::copy(&mut file.by_ref().take(MAX_KEPT_BYTES), &mut fresh_file(to)?)?;
    }
    Ok(())
}

fn read_index(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(file) = absent_as_none(stand_in::open_to_read(path)).ok()? {
        file.take(MAX_KEPT_BYTES).read_to_end(&mut bytes).ok()?;
    }
    Some(bytes)
}

impl Journal {
    /// Keeps what is at a path that the command is about to change.
    pub fn keep_file(&mut self, path: &Path, change: Change, is_in_git_folder: bool) {
        let role = if is_in_git_folder { Role::in_git_folder(path) } else { Role::Tree };
        if role != Role::Lock && self.is_object(path) {
            return;
        } else if role == Role::Lock && path.ends_with("index.lock") {
            self.keep_position(path.parent().unwrap_or(path));
            self.steps_before_lock = self.steps.len();
        }
        let now = State::at(path);
        if role == Role::Lock && matches!((change, &now), (Change::Write, State::File(_))) {
            // The command holds it already, or another git has just got there first.
            return;
        }
        let known = self.files.get(path).map(|file| {
            let is_overtaken = matches!(file.role, Role::Index | Role::Head) && !self.is_as_left(path, file);
            GitFile { is_overtaken: file.is_overtaken || is_overtaken, ..file.clone() }
        });
        let may_be_overwritten = matches!(change, Change::Write | Change::MoveAway);
        let is_new = known.is_none();
        let file = known.unwrap_or_else(|| self.new_file(role, now.clone()));
        // Content that cannot be kept cannot be put back, which is no reason to stop git.
        if matches!(file.earlier, State::File(_)) && (is_new || may_be_overwritten && file.earlier.is_like(&now)) {
            keep_content(path, &self.earlier_content(&file), may_be_overwritten).ok();
        }
        let next = match change {
            Change::Remove | Change::MoveAway => State::Absent,
            Change::ReplaceWith(source) => State::at(source),
            Change::MakeFolder => State::Folder(0),
            Change::Append | Change::Write => State::Written,
        };
        if let (Role::Index, Change::ReplaceWith(source)) = (file.role, change) {
            keep_content(source, &self.latest_content(&file), false).ok();
        }
        self.add(Entry::File(to_text(path), GitFile { latest: Some([now, next]), ..file }));
    }

    /// Keeps what is checked out even if the command never changes that, to tell later whether someone else has.
    fn keep_position(&mut self, git_folder: &Path) {
        for name in POSITION {
            let path = git_folder.join(name);
            let role = if name == "index" { Role::Index } else { Role::Head };
            let file = match self.files.get(&path) {
                Some(known) if known.role == role => continue,
                Some(known) => GitFile { role, ..known.clone() },
                None => {
                    let file = self.new_file(role, State::at(&path));
                    keep_content(&path, &self.earlier_content(&file), false).ok();
                    file
                }
            };
            self.add(Entry::File(to_text(&path), file));
        }
    }

    fn new_file(&self, role: Role, earlier: State) -> GitFile {
        GitFile { number: self.files.len(), role, earlier, latest: None, is_overtaken: false }
    }

    fn earlier_content(&self, file: &GitFile) -> PathBuf {
        self.folder.join(file.number.to_string())
    }

    /// Only an index has this.
    fn latest_content(&self, file: &GitFile) -> PathBuf {
        self.folder.join(format!("{}.latest", file.number))
    }

    /// Whether a path is in a store of objects that was there before.
    fn is_object(&self, path: &Path) -> bool {
        let mut stores = path.ancestors().skip(1).filter(|above| above.ends_with("objects"));
        stores.any(|store| !self.files.contains_key(store) && store.with_file_name("HEAD").exists())
    }

    /// Whether nobody else has changed a file since the command did.
    fn is_as_left(&self, path: &Path, file: &GitFile) -> bool {
        let now = State::at(path);
        let is_ours = |state: &State| match state {
            State::Written => path.symlink_metadata().is_ok_and(|found| {
                // Git fills a lock long after it has taken it.
                let born = found.created().ok().filter(|_| file.role == Role::Lock);
                let changed = Stamp::of(&Metadata::from_just_metadata(found)).map(|stamp| stamp.changed_at());
                born.or(changed).is_none_or(|time| self.was_at_work_at(time))
            }),
            state => state.is_like(&now),
        };
        let is_only_refreshed = || {
            let left = if file.latest.is_some() { self.latest_content(file) } else { self.earlier_content(file) };
            index_differences(&left, path).is_some_and(|paths| paths.is_empty())
        };
        file.earlier.is_like(&now)
            || file.latest.iter().flatten().any(is_ours)
            || file.role == Role::Index && is_only_refreshed()
    }

    fn with_role(&self, role: Role) -> impl Iterator<Item = (&PathBuf, &GitFile)> {
        self.files.iter().filter(move |(_, file)| file.role == role)
    }

    /// Whether it has turned to an index or a working tree. Git makes any other change safely, one ref at a time.
    pub fn has_begun_on_a_tree(&self) -> bool {
        !self.steps.is_empty() || self.files.values().any(|file| matches!(file.role, Role::Index | Role::Tree))
    }

    /// For each lock on an index that is taken now, whether the command took it.
    pub fn index_locks(&self) -> impl Iterator<Item = bool> {
        let locks = self.with_role(Role::Lock).filter(|(path, _)| path.ends_with("index.lock") && path.exists());
        locks.map(|(path, file)| self.is_as_left(path, file))
    }

    /// Whether it stopped while it wrote the tree. Its lock alone is no proof, as it may have lost a race for that.
    pub fn is_in_mid_checkout(&self) -> bool {
        self.steps.len() > self.steps_before_lock && self.index_locks().any(|is_ours| is_ours)
    }

    /// A file that shows that someone else has staged, committed or switched since the command began.
    pub fn sign_of_other_work(&self) -> Option<&PathBuf> {
        let mut position = self.with_role(Role::Index).chain(self.with_role(Role::Head));
        position.find(|(path, file)| file.is_overtaken || !self.is_as_left(path, file)).map(|(path, _)| path)
    }

    /// The git folder of the first index that it went for. Its hooks may have turned to others.
    pub fn git_folder(&self) -> Option<&Path> {
        self.with_role(Role::Index).min_by_key(|(_, file)| file.number)?.0.parent()
    }

    /// Whether it has made a stash, for which git uses an index of its own.
    pub fn has_stashed(&self) -> bool {
        let mut names = self.files.keys().filter_map(|path| path.file_name());
        names.any(|name| name.as_encoded_bytes().starts_with(b"index.stash."))
    }

    /// The file through which it has moved `HEAD` or a branch, if it has. Git replaces refs, and appends to their logs.
    pub fn moved_head(&self) -> Option<&PathBuf> {
        let is_replaced = |file: &GitFile| matches!(file.latest, Some([_, State::File(_)]));
        let mut heads = self.with_role(Role::Head);
        heads.find(|(path, file)| is_replaced(file) && !file.earlier.is_like(&State::at(path))).map(|(path, _)| path)
    }

    /// Whether someone else has pushed or fetched since it stopped.
    pub fn has_newer_remote_ref(&self) -> bool {
        let Some(git) = self.git_folder() else { return false };
        let common = read_small(&git.join("commondir")).and_then(|pointer| follow_pointer(git, &pointer));
        let common = common.as_deref().unwrap_or(git);
        let walk = |name| ignore::WalkBuilder::new(common.join(name)).standard_filters(false).build().flatten();
        REMOTE_REFS.into_iter().flat_map(walk).any(|entry| self.has_changed_since(entry.path()))
    }

    /// Whether there is a file or folder at a path that changed when the command was not at work.
    fn has_changed_since(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok_and(|found| {
            let changed = Duration::new(found.ctime().unsigned_abs(), found.ctime_nsec() as u32);
            !self.was_at_work_at(UNIX_EPOCH + changed)
        })
    }

    /// Removes a file, or a folder of files, that git had yet to remove, unless someone else has used it since.
    pub fn remove_leftover(&self, path: &Path) {
        if self.has_changed_since(path) {
            return;
        }
        for file in path.read_dir().into_iter().flatten().flatten() {
            stand_in::perform(&Attempt::Remove { path: file.path(), is_folder: false }).ok();
        }
        stand_in::perform(&Attempt::Remove { path: path.into(), is_folder: path.is_dir() }).ok();
    }

    /// Tells whether a file is staged as it was before the command. If that is not known, none is.
    pub fn staged_as_before(&self) -> impl Fn(&Path) -> bool + use<> {
        let of_index = |(path, file): (&PathBuf, &GitFile)| {
            let top = path.parent().filter(|git| git.ends_with(".git")).and_then(Path::parent).map(PathBuf::from);
            Some((top, index_differences(&self.earlier_content(file), path)?))
        };
        let indexes: Vec<_> = self.with_role(Role::Index).map(of_index).collect::<Option<_>>().unwrap_or_default();
        move |path| {
            let differs = |(top, names): &(Option<PathBuf>, BTreeSet<PathBuf>)| {
                // The top of a linked worktree or a submodule is not known, so any folder above the file may be it.
                let tops = path.ancestors().filter(|above| top.as_ref().is_none_or(|top| top == above));
                tops.filter_map(|top| path.strip_prefix(top).ok()).any(|name| names.contains(name))
            };
            !indexes.is_empty() && !indexes.iter().any(differs)
        }
    }

    /// Removes the locks that the command holds.
    pub fn release_locks(&self) {
        let taken = self.with_role(Role::Lock).filter(|(_, file)| matches!(file.earlier, State::Absent));
        for (path, _) in taken.filter(|(path, file)| self.is_as_left(path, file)) {
            stand_in::perform(&Attempt::Remove { path: path.clone(), is_folder: false }).ok();
        }
    }

    /// The changed files of the tree, and git's too if `with_repository`: first those that can be put back, and then
    /// those that stay, since someone else has changed them or `is_wanted` does not hold for them.
    pub fn changed_files(&self, with_repository: bool, is_wanted: impl Fn(&Path) -> bool) -> [Vec<&PathBuf>; 2] {
        let is_concerned = |file: &GitFile| file.latest.is_some() && (with_repository || file.role == Role::Tree);
        let (mut ours, mut others) = (Vec::new(), Vec::new());
        for (path, file) in self.files.iter().filter(|(_, file)| is_concerned(file)) {
            if file.role == Role::Tree && !is_wanted(path) {
                others.extend((!file.earlier.is_like(&State::at(path))).then_some(path));
            } else if self.is_as_left(path, file) {
                ours.push(path);
            } else if file.role != Role::Lock {
                others.push(path);
            }
        }
        [ours, others]
    }

    /// What a file of the tree held before the command, if that was kept.
    pub fn earlier_in_tree(&self, path: &Path) -> Option<Vec<u8>> {
        let file = self.files.get(path).filter(|file| file.role == Role::Tree)?;
        let State::File(was) = &file.earlier else { return None };
        self.read_earlier(file, was).ok()
    }

    fn read_earlier(&self, file: &GitFile, was: &Stamp) -> io::Result<Vec<u8>> {
        let mut content = fs::read(self.earlier_content(file))?;
        // Through a second name, it also has what was appended since.
        content.truncate(was.size as usize);
        if content.len() as u64 == was.size { Ok(content) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    pub fn restore_files(&self, paths: &[&PathBuf]) -> io::Result<()> {
        let ours: Vec<_> = paths.iter().filter_map(|path| self.files.get_key_value(*path)).collect();
        for (path, file) in ours.iter().rev() {
            if let Some(now) = path.symlink_metadata().ok().filter(|now| file.earlier.is_blocked_by(now)) {
                // A folder stays if someone else has put something in it.
                stand_in::perform(&Attempt::Remove { path: path.into(), is_folder: now.is_dir() }).ok();
            }
        }
        ours.iter().try_for_each(|(path, file)| self.restore_file(path, file))
    }

    fn restore_file(&self, path: &Path, file: &GitFile) -> io::Result<()> {
        let path = path.to_owned();
        match &file.earlier {
            State::Absent | State::Written => Ok(()),
            State::Folder(_) if path.is_dir() => Ok(()),
            State::Folder(mode) => stand_in::perform(&Attempt::MakeFolder { path, mode: *mode }).map(drop),
            State::Link(target) => {
                stand_in::perform(&Attempt::SymbolicLink { path, target: to_path(target) }).map(drop)
            }
            State::File(was) => stand_in::restore(&path, &self.read_earlier(file, was)?, was),
        }
    }
}

fn index_differences(kept: &Path, index: &Path) -> Option<BTreeSet<PathBuf>> {
    index::differences(&absent_as_none(fs::read(kept)).ok()?.unwrap_or_default(), &read_index(index)?)
}
