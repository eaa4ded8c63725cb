//! What each of a command's attempts means for history.

mod for_gate;
mod rename;

use super::attempt::Attempt;
use super::open_file::is_being_written;
use super::repositories::Repositories;
use super::view::View;
use super::writes::{Moved, Opening, Writes};
use crate::Note;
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
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

/// The most gaps of one kind that are recorded for a command.
const MAX_GAPS: usize = 20;

/// Outside the workspace, writes here are not worth a word.
const SCRATCH: [&str; 6] = ["/dev", "/proc", "/sys", "/run", "/tmp", "/var/tmp"];

pub(super) struct Recorder {
    tracker: Arc<Tracker>,
    writes: Writes,
    scopes: Scopes,
    repositories: Repositories,
    started: SystemTime,
    is_sandboxed: bool,
    gaps: BTreeSet<Gap>,
    store_error: Option<String>,
    /// The names of each file that has several, by inode. It is found when such a file is first written.
    hard_links: Option<HashMap<u64, Vec<PathBuf>>>,
}

fn is_scratch(absolute: &Path) -> bool {
    SCRATCH.iter().any(|scratch| absolute.starts_with(scratch))
}

impl Recorder {
    pub fn new(tracker: Arc<Tracker>, call: CallId, is_sandboxed: bool) -> Self {
        let (writes, scopes) = (Writes::new(tracker.clone(), call), Scopes::new(tracker.layout.clone()));
        Self {
            tracker,
            writes,
            scopes,
            repositories: Repositories::default(),
            started: SystemTime::now(),
            is_sandboxed,
            gaps: BTreeSet::new(),
            store_error: None,
            hard_links: None,
        }
    }

    /// What a paused call is about to do, if anything and if that can be told.
    pub fn read_attempt(&mut self, call: &libc::seccomp_notif, view: &View) -> Option<Attempt> {
        Attempt::of(&call.data, view).unwrap_or_else(|error| {
            // A program can close its memory even to its parent, and a path can be too deep to be told. Any other
            // error is of arguments that make no sense, which the kernel refuses.
            if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::InvalidFilename) {
                self.add_gap(GapKind::Unwatched, view.program().into());
            }
            None
        })
    }

    /// Whether the command has written where that could not be followed.
    pub fn has_missed_writes(&self) -> bool {
        self.gaps.iter().any(|gap| gap.kind == GapKind::Unwatched)
    }

    /// Keeps whatever an attempt would destroy. If that fails, so must the attempt.
    pub fn record(&mut self, attempt: &Attempt, view: &View) -> io::Result<()> {
        let recorded = match attempt {
            Attempt::Open { path, flags, .. } => self.open(path, *flags),
            Attempt::Remove { path, .. } => self.remove(path, view),
            Attempt::SetMode { path, mode } => self.set_mode(path, *mode),
            Attempt::Rename { from, to, flags } => self.rename(from, to, *flags, view),
            Attempt::HardLink { from, to } => self.hard_link(from, to, view),
            Attempt::MakeFolder { path, .. } => self.make_folder(path),
            Attempt::SymbolicLink { path, target } => self.symbolic_link(path, target),
        };
        recorded.inspect_err(|error| self.store_error = Some(error.to_string()))
    }

    /// The call that was recorded is about to go on.
    pub fn let_through(&mut self) {
        self.writes.let_through();
    }

    /// Reports the writes that are over, and says whether there were any.
    pub fn report_finished(&mut self) -> bool {
        self.writes.report_finished()
    }

    /// Reports the changes of a command that has ended.
    pub fn finish(self) -> Vec<Note> {
        let not_kept = self.writes.finish(self.gaps.into_iter().collect());
        let not_kept = (!not_kept.is_empty()).then_some(Note::NotKept(not_kept));
        self.store_error.map(Note::StoreFailed).into_iter().chain(not_kept).collect()
    }

    fn symbolic_link(&mut self, absolute: &Path, target: &Path) -> io::Result<()> {
        if let Some(path) = self.admit_new(absolute, false) {
            let file = Some(self.tracker.keeper.keep_link(target)?);
            self.writes.replace(path, Moved { file, may_grow: false })?;
        }
        Ok(())
    }

    fn open(&mut self, absolute: &Path, flags: i32) -> io::Result<()> {
        let (has_descriptor, creates) = (flags & (O_WRONLY | O_RDWR) != 0, flags & O_CREAT != 0);
        let found = self.metadata(absolute);
        let is_harmless = match &found {
            Some(meta) => !meta.is_file() || creates && flags & O_EXCL != 0 || !has_descriptor && flags & O_TRUNC == 0,
            None => !creates && self.is_inside(absolute),
        };
        if is_harmless {
            return Ok(());
        }
        let Some(path) = self.admit(absolute, false) else { return self.unshare(absolute, found) };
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
        let opening = Opening { name: path, has_descriptor, has_writer: found.is_some() && is_being_written(absolute) };
        self.names_of(path, found).iter().try_for_each(|name| self.writes.open(name, opening))
    }

    fn make_folder(&mut self, absolute: &Path) -> io::Result<()> {
        let is_new_repository = absolute.ends_with(".git") && self.metadata(absolute).is_none();
        match (self.admit_new(absolute, true), self.relative(absolute)) {
            (Some(path), _) => self.writes.touch_folder(path, None)?,
            (None, Some(git)) if is_new_repository => self.repositories.note_made(git),
            (None, _) => {}
        }
        Ok(())
    }

    fn remove(&mut self, absolute: &Path, view: &View) -> io::Result<()> {
        let found = self.metadata(absolute);
        if found.is_none() && self.is_inside(absolute) {
            return Ok(());
        }
        let is_folder = found.as_ref().is_some_and(Metadata::is_dir);
        let followed = self.admit(absolute, is_folder);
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

    fn set_mode(&mut self, absolute: &Path, mode: u32) -> io::Result<()> {
        let Some(meta) = self.metadata(absolute).filter(|meta| meta.mode() & 0o7777 != mode) else { return Ok(()) };
        match self.admit(absolute, meta.is_dir()) {
            Some(path) if meta.is_dir() => self.writes.touch_folder(path, Some(meta.mode() & 0o7777)),
            Some(path) if meta.is_file() => {
                self.names_of(path, Some(meta)).iter().try_for_each(|name| self.writes.set_mode(name, mode))
            }
            _ => Ok(()),
        }
    }

    fn hard_link(&mut self, from: &Path, to: &Path, view: &View) -> io::Result<()> {
        self.hard_links = None;
        let Some(path) = self.admit_new(to, false) else { return Ok(()) };
        let (root, rest) = self.reach(from, view);
        match self.tracker.keeper.keep(&mut Disk::new(&root), &rest, MAX_KEPT_BYTES)? {
            file @ Some(_) => _ = self.writes.replace(path, Moved { file, may_grow: true })?,
            // A file that was opened without a name.
            None => self.writes.open(path, Opening { name: path, has_descriptor: false, has_writer: false })?,
        }
        Ok(())
    }

    /// pnpm and uv link what they install to the user's own cache, which a write in the sandbox must not reach.
    fn unshare(&mut self, absolute: &Path, found: Option<Metadata>) -> io::Result<()> {
        let (Some(path), Some(meta)) = (self.relative(absolute), found) else { return Ok(()) };
        if !self.is_sandboxed || meta.nlink() < 2 || !self.is_rebuildable(absolute) {
            return Ok(());
        }
        let mut disk = self.tracker.disk();
        let (mut shared, stamp) = disk.open(path)?;
        let copy = |file: &mut File| io::copy(&mut shared, file).map(drop);
        disk.stage(path, self.tracker.temporary(path), Some(stamp.mode), copy)?.commit()
    }

    /// The path relative to the workspace, if history follows it. Otherwise the gap is recorded.
    fn admit<'p>(&mut self, absolute: &'p Path, is_folder: bool) -> Option<&'p Path> {
        let Some(path) = self.relative(absolute) else {
            let can_write = !self.is_sandboxed && !is_scratch(absolute) || self.tracker.layout.is_writable(absolute);
            if can_write {
                self.add_gap(GapKind::Outside, to_text(absolute));
            }
            return None;
        };
        match self.scopes.of(path, is_folder) {
            Scope::Followed => return Some(path),
            Scope::Repository(git) if self.writes.has_touched_folder(&git) => return Some(path),
            Scope::Repository(git) => self.note_change_in_repository(&git, path),
            scope => scope.gap().into_iter().for_each(|(kind, folder)| self.add_gap(kind, to_text(folder))),
        }
        None
    }

    /// The same for a call that fails if there is anything at the path.
    fn admit_new<'p>(&mut self, absolute: &'p Path, is_folder: bool) -> Option<&'p Path> {
        if self.metadata(absolute).is_some() || !self.is_inside(absolute) && absolute.exists() {
            return None;
        }
        self.admit(absolute, is_folder)
    }

    pub fn note_change_in_repository(&mut self, git: &Path, path: &Path) {
        // Even `git status` rewrites the index.
        if path.file_stem() != Some("index".as_ref()) {
            self.add_gap(GapKind::Repository, to_text(git));
        }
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
