//! What each file last held, so that every change can be reported with its content and its likely writer.
//!
//! File tools tell history about the one file that they touch. The first command makes it follow the whole tree.

mod baseline;
mod follow;
mod revert;
mod survey;
mod targets;
mod watch;
mod worktree;

pub use revert::Apply;
pub(crate) use survey::MAX_ENTRIES;
pub use worktree::Merged;

use crate::blobs::hash;
use crate::disk::{Snapshot, Stamp};
use crate::layout::Layout;
use crate::workspace::OnChange;
use crate::{Actor, Blobs, Workspace};
use baseline::{Baseline, Span};
use braid_shared::event::FilesChanged;
use braid_shared::{CallId, FileChange, FileVersion, Hash, Text};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) const OUTSIDER: &str = "the user or another program";

/// The most new content that is kept for one step.
const MAX_STEP_BYTES: u64 = 512 << 20;

enum Content {
    Stored(Hash),
    Baseline(Span),
    NotKept,
}

struct Known {
    stamp: Stamp,
    settled: bool,
    content: Content,
    writer: Option<Text>,
}

struct Running {
    actor: Actor,
    /// The files that it says it changes.
    targets: BTreeSet<PathBuf>,
}

/// How much of the tree history follows.
enum Reach {
    /// Only what Braid itself wrote, since no command has run.
    Written,
    Tree(watch::Watch),
    /// Only what Braid itself wrote, since the tree is over the limit.
    TooLarge,
}

pub(crate) struct History {
    layout: Arc<Layout>,
    blobs: Blobs,
    on_change: OnChange,
    reach: Reach,
    baseline: Baseline,
    files: BTreeMap<PathBuf, Known>,
    /// Where the last survey stopped looking.
    skipped: BTreeSet<PathBuf>,
    /// What Braid itself wrote, which is followed even if it is ignored.
    written: BTreeSet<PathBuf>,
    /// Each `.git` in the tree.
    pub repositories: BTreeSet<PathBuf>,
    running: Vec<Running>,
    /// Changes that were found and are not yet reported, and the bytes kept for them.
    found: (Vec<(PathBuf, FileChange)>, u64),
}

fn version(stamp: Stamp, hash: Option<Hash>) -> FileVersion {
    FileVersion { hash, size: stamp.size, mode: stamp.mode, link: stamp.link }
}

impl Workspace {
    /// Tells a workspace that was just opened of a change in the session's records, oldest first, and who made it.
    /// What happened to that file while the session was not loaded is then reported, like any outsider's change.
    pub fn recall(&self, change: &FileChange, writer: Option<Text>) {
        let (files, path) = (&mut self.0.history.lock().files, PathBuf::from(&*change.path));
        files.remove(&path);
        if let Some(version @ FileVersion { hash: Some(hash), .. }) = &change.after {
            let (stamp, content) = (Stamp::recorded(version), Content::Stored(hash.clone()));
            files.insert(path, Known { stamp, settled: false, content, writer });
        }
    }
}

impl History {
    pub fn new(layout: Arc<Layout>, blobs: Blobs, on_change: OnChange) -> Self {
        let (baseline, files, skipped, written, repositories, running, found) = Default::default();
        let reach = Reach::Written;
        Self { layout, blobs, on_change, reach, baseline, files, skipped, written, repositories, running, found }
    }

    /// Reports any change that led to what is at `path` now, and gives that version, with its content in the store.
    pub fn observe(&mut self, path: &Path, now: Option<Snapshot>) -> Option<FileVersion> {
        self.compare(path, now);
        self.report_found(None);
        let version = self.keep(path)?;
        let durable = self.blobs.sync(&version.hash).is_ok();
        Some(FileVersion { hash: version.hash.filter(|_| durable), ..version })
    }

    /// Who made what is at `path` now, if that happened in this session.
    pub fn writer(&mut self, path: &Path, now: Option<Snapshot>) -> Option<Text> {
        if self.would_know(path) {
            self.compare(path, now);
            self.report_found(None);
        }
        self.files.get(path)?.writer.clone()
    }

    /// Takes note of a change that Braid itself made, whose content is in the store.
    pub fn wrote(
        &mut self,
        path: &Path,
        before: Option<FileVersion>,
        now: Option<(Stamp, Hash)>,
        by: &Text,
    ) -> FileChange {
        self.written.insert(path.into());
        self.files.remove(path);
        let after = now.map(|(stamp, hash)| {
            let known =
                Known { stamp, settled: false, content: Content::Stored(hash.clone()), writer: Some(by.clone()) };
            self.files.insert(path.into(), known);
            version(stamp, Some(hash))
        });
        FileChange { path: path.to_string_lossy().as_ref().into(), before, after }
    }

    pub fn report(&self, tool_call_id: Option<CallId>, overlapping: Vec<CallId>, changes: Vec<FileChange>) {
        let isolated = !self.layout.origins.is_empty();
        (self.on_change)(FilesChanged { tool_call_id, overlapping, isolated, changes, ..Default::default() });
    }

    /// Whether a file at `path` would be in `files`. If not, one that turns up there may always have been there,
    /// and calling it new would let an undo delete it.
    fn would_know(&self, path: &Path) -> bool {
        self.files.contains_key(path)
            || self.written.contains(path)
            || matches!(self.reach, Reach::Tree(_)) && !path.ancestors().any(|above| self.skipped.contains(above))
    }

    /// The known version of a file, after moving its content from the baseline to the store.
    fn keep(&mut self, path: &Path) -> Option<FileVersion> {
        let known = self.files.get_mut(path)?;
        if let Content::Baseline(span) = known.content {
            let stored = self.baseline.get(span).and_then(|bytes| self.blobs.put_unsynced(&bytes));
            known.content = stored.map_or(Content::NotKept, Content::Stored);
        }
        let hash = if let Content::Stored(hash) = &known.content { Some(hash.clone()) } else { None };
        Some(version(known.stamp, hash))
    }

    /// Brings one path up to date, and notes the change if there was one.
    fn compare(&mut self, path: &Path, now: Option<Snapshot>) {
        if let (Some(known), Some(now)) = (self.files.get_mut(path), &now) {
            let same_content = match (&known.content, &now.bytes) {
                (Content::Stored(stored), Some(bytes)) => *stored == hash(bytes),
                (Content::Baseline(span), Some(bytes)) => self.baseline.get(*span).is_ok_and(|old| old == *bytes),
                _ => known.stamp.resembles(&now.stamp),
            };
            if same_content && (known.stamp.mode, known.stamp.link) == (now.stamp.mode, now.stamp.link) {
                (known.stamp, known.settled) = (now.stamp, now.settled);
                if let (Content::NotKept, Some(bytes)) = (&known.content, &now.bytes) {
                    known.content = self.blobs.put_unsynced(bytes).map_or(Content::NotKept, Content::Stored);
                }
                return;
            }
        }
        let (is_change, before) = (self.would_know(path), self.keep(path));
        self.files.remove(path);
        let after = now.and_then(|Snapshot { stamp, settled, bytes }| {
            let bytes = bytes.filter(|_| self.found.1 < MAX_STEP_BYTES);
            let hash = bytes.and_then(|bytes| {
                self.found.1 += stamp.size;
                self.blobs.put_unsynced(&bytes).ok()
            });
            let content = hash.map_or(Content::NotKept, Content::Stored);
            self.files.insert(path.into(), Known { stamp, settled, content, writer: None });
            self.keep(path)
        });
        if is_change && (before.is_some() || after.is_some()) {
            let change = FileChange { path: path.to_string_lossy().as_ref().into(), before, after };
            self.found.0.push((path.into(), change));
        }
    }

    /// Reports what was found as the work of the commands that are running, or of an outsider if none is.
    fn report_found(&mut self, ending: Option<CallId>) {
        let (mut found, _) = std::mem::take(&mut self.found);
        found.sort_by(|a, b| a.0.cmp(&b.0));
        let versions = found.iter().flat_map(|(_, change)| change.before.iter().chain(&change.after));
        let synced = self.blobs.sync(versions.flat_map(|version| &version.hash));
        let durable = synced.inspect_err(|error| tracing::warn!(%error, "file history was not kept")).is_ok();
        let names: Vec<String> =
            self.running.iter().map(|command| format!("a command of {}", command.actor.name)).collect();
        let writer: Text = if names.is_empty() { OUTSIDER.into() } else { names.join(" or ").into() };

        let mut sets: BTreeMap<Vec<CallId>, Vec<FileChange>> = BTreeMap::new();
        for (path, mut change) in found {
            // A record cannot spell a name that is not UTF-8, so such a file cannot be restored.
            if !durable || path.to_str().is_none() {
                change.before.iter_mut().chain(&mut change.after).for_each(|version| version.hash = None);
            }
            if let Some(known) = self.files.get_mut(&path) {
                known.writer = Some(writer.clone());
            }
            // A file is the work of the commands that say they change it. If none does, it may be any one's.
            let path = self.layout.root.join(path);
            let is_named = self.running.iter().any(|command| command.targets.contains(&path));
            let suspects = self.running.iter().filter(|command| !is_named || command.targets.contains(&path));
            let mut suspects: Vec<CallId> = suspects.map(|command| command.actor.call).collect();
            // The likeliest is the one that just ended.
            suspects.sort_by_key(|call| Some(*call) != ending);
            sets.entry(suspects).or_default().push(change);
        }
        for (suspects, changes) in sets {
            self.report(suspects.first().copied(), suspects.iter().skip(1).copied().collect(), changes);
        }
    }
}
