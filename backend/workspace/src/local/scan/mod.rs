//! Where writes cannot be watched: comparing the tree before and after a command. Anyone may have made the difference.

mod baseline;

use super::disk::Stamp;
use super::keeper::{Kept, MAX_KEPT_BYTES, is_same, version};
use super::scope::Scopes;
use super::tracker::Tracker;
use crate::Blobs;
use crate::changes::MAX_TEXT_BYTES;
use crate::names::to_text;
use crate::store::hash;
use baseline::{Baseline, Span};
use braid_shared::{ChangeSet, FileChange, FolderChange};
use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The tree at one moment.
#[derive(Default)]
pub(super) struct Picture {
    files: BTreeMap<PathBuf, Known>,
    folders: BTreeMap<PathBuf, u32>,
    /// Nothing is known of what lies below these.
    skipped: BTreeSet<PathBuf>,
}

#[derive(Clone)]
struct Known {
    kept: Kept,
    /// Whether the same stamp later means the same content.
    is_settled: bool,
    /// Where its content is, if that is not in the store.
    span: Option<Span>,
}

#[derive(Default)]
pub(super) struct Scanner {
    baseline: Baseline,
    latest: Arc<Picture>,
}

impl Scanner {
    /// The tree as it is now, unless it is too large. Only files whose stamp has changed are read.
    pub fn picture(&mut self, tracker: &Tracker) -> Option<Arc<Picture>> {
        let tree = Scopes::new(tracker.layout.clone()).tree(Path::new(""));
        if tree.is_cut {
            return None;
        }
        let is_known = |path: &Path, stamp: Stamp| {
            self.latest.files.get(path).filter(|known| known.is_settled && known.kept.stamp == stamp).cloned()
        };
        let files: Vec<_> = tree.files.into_iter().map(|(path, stamp)| (is_known(&path, stamp), path, stamp)).collect();
        let unknown = files.iter().filter(|(known, ..)| known.is_none()).map(|(.., stamp)| stamp.size);
        let max_bytes = self.baseline.size_limit(unknown.filter(|size| *size <= MAX_TEXT_BYTES).collect());
        let max_bytes = max_bytes.min(MAX_TEXT_BYTES);
        let mut picture = Picture {
            files: BTreeMap::new(),
            folders: tree.folders.into_iter().collect(),
            skipped: tree.skipped.into_iter().collect(),
        };
        for (known, path, stamp) in files {
            let known = known.unwrap_or_else(|| self.copy(tracker, &path, stamp, max_bytes));
            picture.files.insert(path, known);
        }
        self.latest = Arc::new(picture);
        Some(self.latest.clone())
    }

    /// How the tree differs from an earlier picture, with the content of both sides in the store.
    pub fn changes_since(&mut self, old: &Picture, tracker: &Tracker, blobs: &Blobs) -> Option<ChangeSet> {
        let new = self.picture(tracker)?;
        let is_seen =
            |path: &&PathBuf| !path.ancestors().any(|it| old.skipped.contains(it) || new.skipped.contains(it));
        let mut set = ChangeSet::default();
        let kept = |picture: &Picture, path: &Path| picture.files.get(path).map(|known| known.kept.clone());
        let paths = old.files.keys().chain(new.files.keys().filter(|path| !old.files.contains_key(*path)));
        for path in paths.filter(|path| !is_same(&kept(old, path), &kept(&new, path))).filter(is_seen) {
            let before = old.files.get(path).map(|known| self.store(known, blobs).version);
            let after = match new.files.get(path).map(|known| self.store(known, blobs)) {
                Some(Kept { version, .. }) if version.hash.is_some() => Some(version),
                Some(_) => version(&tracker.keeper.keep_or_identify(&mut tracker.disk(), path, MAX_KEPT_BYTES)),
                None => None,
            };
            set.changes.push(FileChange { path: to_text(path), before, after });
        }
        set.changes.sort_by(|a, b| a.path.cmp(&b.path));
        for path in old.folders.keys().chain(new.folders.keys()).filter(is_seen).collect::<BTreeSet<_>>() {
            let (before, after) = (old.folders.get(path).copied(), new.folders.get(path).copied());
            set.folders.extend((before != after).then(|| FolderChange { path: to_text(path), before, after }));
        }
        Some(set)
    }

    fn copy(&mut self, tracker: &Tracker, path: &Path, stamp: Stamp, max_bytes: u64) -> Known {
        let is_settled = stamp.is_settled();
        let not_kept = Known { kept: Kept { version: stamp.version(None), stamp }, is_settled, span: None };
        let (mut disk, mut bytes) = (tracker.disk(), Vec::new());
        if stamp.link {
            let link = tracker.keeper.keep(&mut disk, path, max_bytes).ok().flatten();
            return link.map_or(not_kept, |kept| Known { kept, is_settled, span: None });
        } else if stamp.size > max_bytes
            || disk.open(path).and_then(|(file, _)| file.take(stamp.size).read_to_end(&mut bytes)).is_err()
        {
            return not_kept;
        }
        let mut kept = Kept { version: stamp.version(Some(hash(&bytes))), stamp };
        kept.version.size = bytes.len() as u64;
        let earlier = self.latest.files.get(path).filter(|earlier| earlier.kept.version.hash == kept.version.hash);
        let span = earlier.and_then(|earlier| earlier.span);
        match span.or_else(|| self.baseline.add(&tracker.layout.store, &bytes).ok()) {
            Some(span) => Known { kept, is_settled, span: Some(span) },
            None => not_kept,
        }
    }

    /// Moves a version's content from the baseline to the store.
    fn store(&mut self, known: &Known, blobs: &Blobs) -> Kept {
        let mut kept = known.kept.clone();
        if let Some(span) = known.span {
            kept.version.hash = self.baseline.get(span).and_then(|bytes| blobs.keep(&bytes)).ok();
        }
        kept
    }
}
