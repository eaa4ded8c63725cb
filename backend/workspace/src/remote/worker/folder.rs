//! Where a worker keeps things: `runs/<name>` is its own, and `content` and `caches` are shared by a project's workers.

use crate::environment::OnChange;
use crate::local::exchange::ContentCache;
use crate::names::to_path;
use crate::remote::protocol::Beginning;
use crate::store::{private_folder, remove_all};
use crate::{Blobs, LocalOptions, SandboxOptions};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A run's folder that is younger than this may be about to be locked.
const YOUNG: Duration = Duration::from_secs(60);

pub(super) struct Folder {
    top: PathBuf,
    own: PathBuf,
    content: PathBuf,
    /// Whether no other worker will ever use `top`.
    is_disposable: bool,
    /// Tells other workers that `own` is in use.
    _lock: File,
}

impl Folder {
    pub fn new(top: &Path, beginning: &Beginning) -> io::Result<Self> {
        let runs = top.join("runs");
        private_folder(&runs)?;
        let (top, runs) = (top.canonicalize()?, runs.canonicalize()?);
        remove_abandoned(&runs)?;
        let own = runs.join(format!("{:08x}", fastrand::u32(..)));
        fs::create_dir(&own)?;
        let lock = File::open(&own)?;
        lock.lock()?;
        fs::create_dir(own.join("workspace"))?;
        private_folder(&own.join("store/readable"))?;
        let content = top.join("content").join(beginning.project.as_str());
        Ok(Self { top, own, content, is_disposable: beginning.is_container, _lock: lock })
    }

    pub fn options(&self, beginning: &Beginning, on_change: OnChange) -> LocalOptions {
        let &Beginning { is_container, allow_private, memory_mib, processes, scratch_mib, .. } = beginning;
        let caches = Some(self.top.join("caches"));
        LocalOptions {
            hidden: vec![self.top.clone()],
            protected: beginning.protected.iter().map(|path| to_path(path)).collect(),
            sandbox: SandboxOptions { caches, allow_private, memory_mib, processes, scratch_mib, ..Default::default() },
            project: Some(beginning.project.clone()),
            is_container,
            on_change,
            ..LocalOptions::new(self.own.join("workspace"), Blobs::new(self.own.join("store")))
        }
    }

    /// Waits for any other worker that is being given files.
    pub fn content(&self) -> io::Result<ContentCache> {
        ContentCache::lock(self.content.clone())
    }

    /// Frees the room of content that has been put in its place, as far as nobody will want it again.
    pub fn tidy(&self, cache: &ContentCache) -> io::Result<()> {
        if self.is_disposable { remove_all(&self.content) } else { cache.remove_unused() }
    }

    pub fn remove(&self) -> io::Result<()> {
        if self.is_disposable { Ok(()) } else { remove_all(&self.own) }
    }
}

/// Deletes the folders of workers that were killed.
fn remove_abandoned(runs: &Path) -> io::Result<()> {
    for entry in fs::read_dir(runs)?.flatten() {
        let age = entry.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > YOUNG) && File::open(entry.path()).is_ok_and(|it| it.try_lock().is_ok()) {
            remove_all(&entry.path()).ok();
        }
    }
    Ok(())
}
