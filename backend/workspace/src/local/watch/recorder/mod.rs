//! What each of a command's attempts means for history, and whether it may go on.

mod rename;

use super::attempt::Attempt;
use super::repositories::Repositories;
use super::view::View;
use super::writes::{Moved, Opening, Writes};
use crate::Note;
use crate::local::command::{Act, WriteRules};
use crate::local::disk::Disk;
use crate::local::keeper::MAX_KEPT_BYTES;
use crate::local::scope::{REBUILDABLE_MARKS, Scope, Scopes};
use crate::local::tracker::Tracker;
use crate::names::to_text;
use braid_shared::{CallId, Gap, GapKind, Text};
use libc::{O_CREAT, O_EXCL, O_RDWR, O_TRUNC, O_WRONLY};
use rustix::fs::{Access, access};
use rustix::io::Errno;
use std::collections::{BTreeSet, HashMap};
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

/// The most gaps of one kind that are recorded for a command.
const MAX_GAPS: usize = 20;

/// Outside the workspace, writes here are not worth a word.
const SCRATCH: [&str; 6] = ["/dev", "/proc", "/sys", "/run", "/tmp", "/var/tmp"];

/// Why a call is failed.
enum Refusal {
    Protected,
    Store(io::Error),
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::Store(error)
    }
}

pub(super) struct Recorder {
    tracker: Arc<Tracker>,
    writes: Writes,
    scopes: Scopes,
    repositories: Repositories,
    started: SystemTime,
    /// Absent outside the sandbox.
    rules: Option<WriteRules>,
    gaps: BTreeSet<Gap>,
    store_error: Option<String>,
    /// The names of each file that has several, by inode. It is found when such a file is first written.
    hard_links: Option<HashMap<u64, Vec<PathBuf>>>,
}

fn is_scratch(absolute: &Path) -> bool {
    SCRATCH.iter().any(|scratch| absolute.starts_with(scratch))
}

impl Recorder {
    pub fn new(tracker: Arc<Tracker>, call: CallId, rules: Option<WriteRules>) -> Self {
        let (writes, scopes) = (Writes::new(tracker.clone(), call), Scopes::new(tracker.layout.clone()));
        Self {
            tracker,
            writes,
            scopes,
            repositories: Repositories::default(),
            started: SystemTime::now(),
            rules,
            gaps: BTreeSet::new(),
            store_error: None,
            hard_links: None,
        }
    }

    /// Keeps whatever a paused call would destroy, and gives the error that it must fail with, if any.
    pub fn look_at(&mut self, call: &libc::seccomp_notif) -> Result<(), Errno> {
        let layout = self.tracker.layout.clone();
        let view = View { thread: call.pid, workspace: &layout.root };
        let recorded = match Attempt::of(&call.data, &view) {
            Ok(Some(attempt)) => self.record(attempt, &view),
            // A program can close its memory even to its parent, and a path can be too deep to be told.
            Err(error) if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::InvalidFilename) => {
                self.add_gap(GapKind::Unwatched, view.program().into());
                Ok(())
            }
            // The kernel refuses arguments that make no sense.
            Ok(None) | Err(_) => Ok(()),
        };
        self.writes.let_through();
        recorded.map_err(|refusal| match refusal {
            Refusal::Protected => Errno::ROFS,
            Refusal::Store(error) => {
                self.store_error = Some(error.to_string());
                Errno::from_io_error(&error).unwrap_or(Errno::IO)
            }
        })
    }

    /// Reports the changes of a command that has ended.
    pub fn finish(self) -> Vec<Note> {
        let mut notes = self.rules.map(WriteRules::finish).unwrap_or_default();
        notes.extend(self.store_error.map(Note::StoreFailed));
        let not_kept = self.writes.finish(self.gaps.into_iter().collect());
        notes.extend((!not_kept.is_empty()).then_some(Note::NotKept(not_kept)));
        notes
    }

    fn record(&mut self, attempt: Attempt, view: &View) -> Result<(), Refusal> {
        match attempt {
            Attempt::Open { path, flags } => self.open(&path, flags),
            Attempt::Remove(path) => self.remove(&path, view),
            Attempt::SetMode { path, mode } => self.set_mode(&path, mode),
            Attempt::Rename { from, to, flags } => self.rename(&from, &to, flags, view),
            Attempt::HardLink { from, to } => self.hard_link(&from, &to, view),
            Attempt::MakeFolder(path) => self.make_folder(&path),
            Attempt::SymbolicLink { path, target } => {
                if let Some(path) = self.admit_new(&path, Act::Place { source: None })? {
                    let file = Some(self.tracker.keeper.keep_link(&target)?);
                    self.writes.replace(path, Moved { file, may_grow: false })?;
                }
                Ok(())
            }
        }
    }

    fn open(&mut self, absolute: &Path, flags: i32) -> Result<(), Refusal> {
        let (has_descriptor, creates) = (flags & (O_WRONLY | O_RDWR) != 0, flags & O_CREAT != 0);
        let found = self.metadata(absolute);
        let is_harmless = match &found {
            Some(meta) => !meta.is_file() || creates && flags & O_EXCL != 0 || !has_descriptor && flags & O_TRUNC == 0,
            None => !creates && self.is_inside(absolute),
        };
        if is_harmless {
            return Ok(());
        }
        let Some(path) = self.admit(absolute, Act::Write, false)? else { return Ok(()) };
        // An open that fails leaves no trace, so the next writer's work would be taken for the command's.
        let needs_rights_to = if found.is_some() { Some(absolute) } else { absolute.parent() };
        if needs_rights_to.is_some_and(|place| access(place, Access::WRITE_OK) == Err(Errno::ACCESS)) {
            return Ok(());
        }
        let folder = path.parent().unwrap_or(path);
        if REBUILDABLE_MARKS.iter().any(|mark| path.ends_with(mark)) && self.writes.has_made_folder(folder) {
            self.give_up_folder(folder);
            return Ok(());
        }
        let opening = Opening { name: path, has_descriptor };
        self.names_of(path, found).iter().try_for_each(|name| Ok(self.writes.open(name, opening)?))
    }

    fn make_folder(&mut self, absolute: &Path) -> Result<(), Refusal> {
        let is_new_repository = absolute.ends_with(".git") && self.metadata(absolute).is_none();
        match (self.admit_new(absolute, Act::MakeFolder)?, self.relative(absolute)) {
            (Some(path), _) => self.writes.touch_folder(path, None)?,
            (None, Some(git)) if is_new_repository => self.repositories.note_made(git),
            (None, _) => {}
        }
        Ok(())
    }

    fn remove(&mut self, absolute: &Path, view: &View) -> Result<(), Refusal> {
        let found = self.metadata(absolute);
        if found.is_none() && self.is_inside(absolute) {
            return Ok(());
        }
        let is_folder = found.as_ref().is_some_and(Metadata::is_dir);
        let followed = self.admit(absolute, Act::Remove, is_folder)?;
        // What git deletes in its own folder is its affair. Anything else may be deleting the whole repository.
        let in_repository = self.relative(absolute).filter(|path| {
            followed.is_none()
                && matches!(self.scopes.of(path, is_folder), Scope::Repository(git) if self.repositories.was_there_before(&git))
                && !view.program().starts_with("git")
        });
        match (followed.or(in_repository), found) {
            (Some(path), Some(meta)) if is_folder => self.writes.touch_folder(path, Some(meta.mode() & 0o7777))?,
            (Some(path), _) => self.writes.remove(path)?,
            (None, _) => {}
        }
        Ok(())
    }

    fn set_mode(&mut self, absolute: &Path, mode: u32) -> Result<(), Refusal> {
        let Some(meta) = self.metadata(absolute).filter(|meta| meta.mode() & 0o7777 != mode) else { return Ok(()) };
        match self.admit(absolute, Act::Write, meta.is_dir())? {
            Some(path) if meta.is_dir() => Ok(self.writes.touch_folder(path, Some(meta.mode() & 0o7777))?),
            Some(path) if meta.is_file() => {
                self.names_of(path, Some(meta)).iter().try_for_each(|name| Ok(self.writes.set_mode(name, mode)?))
            }
            _ => Ok(()),
        }
    }

    fn hard_link(&mut self, from: &Path, to: &Path, view: &View) -> Result<(), Refusal> {
        let source = self.relative(from);
        // The second name would be a way to write to the first.
        if let (Some(rules), Some(source)) = (&mut self.rules, source)
            && !rules.allows(source, Act::Write, &self.scopes.of(source, false))
        {
            return Err(Refusal::Protected);
        }
        self.hard_links = None;
        let Some(path) = self.admit_new(to, Act::Place { source })? else { return Ok(()) };
        let (root, rest) = self.reach(from, view);
        match self.tracker.keeper.keep(&mut Disk::new(&root), &rest, MAX_KEPT_BYTES)? {
            file @ Some(_) => _ = self.writes.replace(path, Moved { file, may_grow: true })?,
            // A file that was opened without a name.
            None => self.writes.open(path, Opening { name: path, has_descriptor: false })?,
        }
        Ok(())
    }

    /// The path relative to the workspace, if history follows it. Otherwise the gap is recorded.
    fn admit<'p>(&mut self, absolute: &'p Path, act: Act, is_folder: bool) -> Result<Option<&'p Path>, Refusal> {
        let Some(path) = self.relative(absolute) else {
            if self.rules.is_none() && !is_scratch(absolute) {
                self.add_gap(GapKind::Outside, to_text(absolute));
            }
            return Ok(None);
        };
        let scope = self.scopes.of(path, is_folder);
        if self.rules.as_mut().is_some_and(|rules| !rules.allows(path, act, &scope)) {
            return Err(Refusal::Protected);
        }
        // A new `config` is cleaned when the command ends, and a redo must not bring back what was taken out.
        if let Scope::Repository(git) = &scope
            && self.writes.has_touched_folder(git)
            && !(self.rules.is_some() && path.ends_with("config"))
        {
            return Ok(Some(path));
        }
        // Even `git status` rewrites the index.
        let is_index = matches!(scope, Scope::Repository(_)) && path.file_stem() == Some("index".as_ref());
        if let Some((kind, folder)) = scope.gap().filter(|_| !is_index) {
            self.add_gap(kind, to_text(folder));
        }
        Ok((scope == Scope::Followed).then_some(path))
    }

    /// The same for a call that fails if there is anything at the path.
    fn admit_new<'p>(&mut self, absolute: &'p Path, act: Act) -> Result<Option<&'p Path>, Refusal> {
        if self.metadata(absolute).is_some() || !self.is_inside(absolute) && absolute.exists() {
            return Ok(None);
        }
        self.admit(absolute, act, matches!(act, Act::MakeFolder))
    }

    /// A folder that the command made has turned out to be a cache or a virtual environment.
    fn give_up_folder(&mut self, folder: &Path) {
        self.scopes.mark_rebuildable(folder);
        self.writes.forget_folder(folder);
    }

    /// Every name in the workspace of the file at `path`.
    fn names_of(&mut self, path: &Path, found: Option<Metadata>) -> Vec<PathBuf> {
        let Some(inode) = found.filter(|meta| meta.nlink() > 1).map(|meta| meta.ino()) else {
            return vec![path.into()];
        };
        let names = self.hard_links.get_or_insert_with(|| {
            let mut names: HashMap<u64, Vec<PathBuf>> = HashMap::new();
            for (path, stamp) in self.scopes.tree(Path::new("")).files.into_iter().filter(|(_, stamp)| stamp.shared) {
                names.entry(stamp.inode).or_default().push(path);
            }
            names
        });
        let others = names.get(&inode).into_iter().flatten().filter(|name| *name != path).cloned();
        // The name that is opened comes last, so that keeping the others is not taken for a use of it.
        others.chain([path.into()]).collect()
    }

    fn add_gap(&mut self, kind: GapKind, subject: Text) {
        let gap = Gap { kind, subject };
        if !self.gaps.contains(&gap) && self.gaps.iter().filter(|gap| gap.kind == kind).count() < MAX_GAPS {
            self.gaps.insert(gap);
        }
    }

    fn relative<'p>(&self, absolute: &'p Path) -> Option<&'p Path> {
        absolute.strip_prefix(&self.tracker.layout.root).ok().filter(|path| path.file_name().is_some())
    }

    fn is_inside(&self, absolute: &Path) -> bool {
        absolute.starts_with(&self.tracker.layout.root)
    }

    /// What is at a path of the workspace. Elsewhere, what we see need not be what the command sees.
    fn metadata(&self, absolute: &Path) -> Option<Metadata> {
        self.is_inside(absolute).then(|| absolute.symlink_metadata().ok()).flatten()
    }

    /// A root, and a path below it, through which we reach what the command sees at `absolute`.
    fn reach(&self, absolute: &Path, view: &View) -> (PathBuf, PathBuf) {
        match self.relative(absolute) {
            Some(path) => (self.tracker.layout.root.clone(), path.into()),
            None => (view.root(), absolute.strip_prefix("/").unwrap_or(absolute).into()),
        }
    }
}
