//! Finding the repositories below the top of a workspace, without making a command wait for a large tree.
//!
//! Their settings are mounted read-only. The watcher guards those of any that is not found yet, or is over the limit.

use crate::local::ignored;
use crate::local::layout::{Layout, relative};
use ignore::WalkState;
use parking_lot::{Condvar, Mutex};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Each costs every command some mounts.
const MAX_MOUNTED: usize = 32;
/// How long a command waits for the search, which is enough in a small tree.
const PATIENCE: Duration = Duration::from_millis(2);
const FRESH_FOR: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(in crate::local) struct Repositories {
    search: Mutex<Search>,
    ended: Condvar,
}

#[derive(Default)]
struct Search {
    found: BTreeSet<PathBuf>,
    began: Option<Instant>,
    is_running: bool,
}

impl Repositories {
    /// The `.git`s that are known. With `thorough`, which a command that is not watched needs, that is all of them.
    pub fn known(self: &Arc<Self>, layout: &Arc<Layout>, thorough: bool) -> BTreeSet<PathBuf> {
        let mut search = self.search.lock();
        if !search.is_running && (thorough || search.began.is_none_or(|began| began.elapsed() > FRESH_FOR)) {
            let (this, layout) = (self.clone(), layout.clone());
            search.began = Some(Instant::now());
            search.is_running = std::thread::Builder::new().spawn(move || this.find(&layout)).is_ok();
            self.ended.wait_while_for(&mut search, |search| search.is_running, PATIENCE);
        }
        if thorough {
            self.ended.wait_while(&mut search, |search| search.is_running);
            return search.found.clone();
        }
        let mut nearest: Vec<&PathBuf> = search.found.iter().collect();
        nearest.sort_by_key(|git| git.iter().count());
        nearest.into_iter().take(MAX_MOUNTED).cloned().collect()
    }

    fn find(&self, layout: &Layout) {
        let found = Mutex::new(BTreeSet::new());
        ignored::walk(layout, &layout.root).threads(1).build_parallel().run(|| {
            Box::new(|entry| {
                let Ok(entry) = entry else { return WalkState::Continue };
                let (name, path) = (entry.file_name(), relative(entry.path(), &layout.root));
                if name == ".git" {
                    found.lock().insert(path.to_owned());
                }
                let is_end = name == ".git" || name == "node_modules" || layout.is_hidden(path);
                if is_end && entry.depth() > 0 { WalkState::Skip } else { WalkState::Continue }
            })
        });
        let mut search = self.search.lock();
        (search.found, search.is_running) = (found.into_inner(), false);
        self.ended.notify_all();
    }
}
