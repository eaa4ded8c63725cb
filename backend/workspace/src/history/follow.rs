//! Following the whole tree, by catching up with it whenever a command starts or ends.

use super::survey::{MAX_ENTRIES, Survey};
use super::targets::targets;
use super::{Content, History, Known, Reach, Running, watch::Watch};
use crate::Actor;
use crate::disk::{Disk, MAX_FILE_BYTES, Stamp};
use braid_shared::CallId;
use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// The paths to look at again, none below another. New ignore rules put their whole folder in doubt.
fn doubtful(touched: Vec<PathBuf>) -> Vec<PathBuf> {
    let widen = |mut path: PathBuf| {
        if path.ends_with(".gitignore") || path.ends_with(".ignore") {
            path.pop();
        }
        path
    };
    let mut paths: Vec<PathBuf> = touched.into_iter().map(widen).collect();
    paths.sort_unstable();
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    paths
}

fn replace_below(set: &mut BTreeSet<PathBuf>, tops: &[PathBuf], with: impl IntoIterator<Item = PathBuf>) {
    for top in tops {
        let old: Vec<PathBuf> = set.range(top.clone()..).take_while(|path| path.starts_with(top)).cloned().collect();
        old.iter().for_each(|path| _ = set.remove(path));
    }
    set.extend(with);
}

impl History {
    /// From now on, changes may be this command's.
    pub fn begin(&mut self, actor: Actor, script: &str) {
        self.catch_up(true);
        self.report_found(None);
        self.running.push(Running { actor, targets: targets(script, &self.layout.root).into_iter().collect() });
    }

    /// Reports what a command changed. Says whether the tree was too large to tell.
    pub fn end(&mut self, call: CallId) -> bool {
        self.catch_up(true);
        self.report_found(Some(call));
        self.running.retain(|command| command.actor.call != call);
        matches!(self.reach, Reach::TooLarge)
    }

    /// Finds what changed since the last time. With `start`, it begins to follow the tree if it did not yet.
    pub(super) fn catch_up(&mut self, start: bool) {
        let layout = self.layout.clone();
        let everything = || vec![PathBuf::new()];
        let mut first = (start && matches!(self.reach, Reach::Written)).then(|| Watch::new(&layout.root));
        let watch = if let Reach::Tree(watch) = &mut self.reach { Some(watch) } else { first.as_mut() };
        let mut disk = Disk::new(&layout.root);
        if let Some(watch) = watch {
            let mut tops = watch.drain().map_or_else(everything, doubtful);
            let mut survey = Survey::of(&layout, &tops, watch);
            // A write through one hard link changes the others too, and the kernel names only the one.
            if survey.files.iter().any(|(_, stamp)| stamp.shared) && tops != everything() {
                tops = everything();
                survey = Survey::of(&layout, &tops, watch);
            }
            replace_below(&mut self.repositories, &tops, survey.repositories.drain(..));
            if survey.too_large || self.files.len() > MAX_ENTRIES {
                self.reach = Reach::TooLarge;
                self.files.retain(|path, _| self.written.contains(path));
            } else {
                self.take_in(&mut disk, &tops, survey);
                if let Some(watch) = first {
                    self.reach = Reach::Tree(watch);
                }
            }
        }
        for path in self.written.clone() {
            if let Ok(stamp) = disk.stamp(&path) {
                self.check(&mut disk, &path, stamp);
            }
        }
    }

    fn check(&mut self, disk: &mut Disk, path: &Path, stamp: Option<Stamp>) {
        if !self.files.get(path).is_some_and(|known| known.settled && Some(known.stamp) == stamp) {
            self.compare(path, stamp.and_then(|stamp| disk.load(path, stamp)));
        }
    }

    fn take_in(&mut self, disk: &mut Disk, tops: &[PathBuf], mut survey: Survey) {
        let present: HashSet<&OsStr> = survey.files.iter().map(|(path, _)| path.as_os_str()).collect();
        let known = tops.iter().flat_map(|top| {
            self.files.range(top.clone()..).map(|(path, _)| path).take_while(move |path| path.starts_with(top))
        });
        let missing = known.filter(|path| !present.contains(path.as_os_str()) && !self.written.contains(*path));
        for path in missing.cloned().collect::<Vec<_>>() {
            if survey.skips(&path) {
                self.files.remove(&path);
            } else {
                self.compare(&path, None);
            }
        }
        let mut unknown = Vec::new();
        for (path, stamp) in survey.files.drain(..) {
            if self.would_know(&path) {
                self.check(disk, &path, Some(stamp));
            } else {
                unknown.push((path, stamp));
            }
        }
        self.adopt(disk, unknown);
        replace_below(&mut self.skipped, tops, survey.skipped);
    }

    /// Copies files that are seen for the first time to the baseline.
    fn adopt(&mut self, disk: &mut Disk, files: Vec<(PathBuf, Stamp)>) {
        let sizes = files.iter().map(|(_, stamp)| stamp.size).filter(|&size| size <= MAX_FILE_BYTES);
        let limit = self.baseline.size_limit(sizes.collect());
        for (path, stamp) in files {
            let now = (stamp.size <= limit).then(|| disk.load(&path, stamp)).flatten();
            let bytes = now.as_ref().and_then(|now| now.bytes.as_ref());
            let span = bytes.and_then(|bytes| self.baseline.add(&self.layout.store, bytes).ok());
            let (content, settled) =
                (span.map_or(Content::NotKept, Content::Baseline), now.is_none_or(|now| now.settled));
            self.files.insert(path, Known { stamp, settled, content, writer: None });
        }
    }
}
