//! Finding a workspace's paths for someone who is typing, whether or not it has a session yet.

use crate::blocking::blocking;
use crate::config::Configure;
use crate::error::{Error, Result};
use crate::journal::JournalFactory;
use braid_shared::{Settings, Text};
use braid_workspace::{Blobs, Environment, Local, LocalOptions, SandboxOptions};
use parking_lot::Mutex;
use std::path::PathBuf;
use std::sync::Arc;

/// A workspace, and all that decides what is hidden in it.
type Key = (Text, Vec<PathBuf>, SandboxOptions);

/// Keeps the latest workspace open, since opening one searches all of it for secrets.
#[derive(Default)]
pub struct PathFinder(Mutex<Option<(Key, Arc<dyn Environment>)>>);

impl PathFinder {
    /// The workspace of `settings` as a session would see it. It has no store, so it is only good for looking.
    pub async fn environment(
        self: Arc<Self>,
        settings: Settings,
        config: Arc<dyn Configure>,
        journals: Arc<dyn JournalFactory>,
    ) -> Result<Arc<dyn Environment>> {
        blocking(move || {
            let hidden = [config.guard().hidden, journals.private_paths()].concat();
            let sandbox = config.sandbox(&settings).map_err(Error::Conflict)?;
            let key = (settings.workspace.clone(), hidden.clone(), sandbox.clone());
            if let Some((_, open)) = self.0.lock().as_ref().filter(|(open_key, _)| *open_key == key) {
                return Ok(open.clone());
            }
            let options = LocalOptions::new(&*settings.workspace, Blobs::new(journals.files(&0.into())));
            let open: Arc<dyn Environment> = Arc::new(Local::open(LocalOptions { hidden, sandbox, ..options })?);
            *self.0.lock() = Some((key, open.clone()));
            Ok(open)
        })
        .await
    }
}
