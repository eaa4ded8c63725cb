//! What Braid saves for the user, in one owner-only file: the page's provider choices, and trusted workspaces.

use super::values::{Address, ModelName};
use super::{ConfigError, file::read_text};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const FILE_NAME: &str = "saved.json";

/// The content of the store.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Saved {
    /// The model that was last chosen on the page.
    pub model: Option<ModelName>,
    pub providers: BTreeMap<String, Endpoint>,
    /// For each trusted workspace, the hash of its config as it was then.
    pub trusted: BTreeMap<PathBuf, String>,
}

/// An address, and the key that may be sent there.
#[derive(Clone, Deserialize, Serialize)]
pub struct Endpoint {
    pub base_url: Address,
    pub api_key: Option<String>,
}

impl Saved {
    /// Reads the store in `folder`.
    pub fn read(folder: &Path) -> Result<Self, ConfigError> {
        let path = folder.join(FILE_NAME);
        let Some(text) = read_text(&path)? else { return Ok(Self::default()) };
        // The parser's own message could quote a key.
        serde_json::from_str(&text).map_err(|error| {
            ConfigError(format!("{}, line {}: the file is damaged. Mend or delete it.", path.display(), error.line()))
        })
    }

    /// Changes the store in `folder`, atomically and in turn with other processes.
    pub fn update(folder: &Path, change: impl FnOnce(&mut Self)) -> Result<(), ConfigError> {
        let failed = |error: io::Error| ConfigError(format!("Cannot save in {}: {error}", folder.display()));
        let lock = File::open(folder).map_err(failed)?;
        lock.lock().map_err(failed)?;
        let mut saved = Self::read(folder)?;
        change(&mut saved);
        saved.write(folder).and_then(|()| lock.sync_all()).map_err(failed)
    }

    fn write(&self, folder: &Path) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&serde_json::to_vec_pretty(self)?)?;
        file.as_file().sync_all()?;
        file.persist(folder.join(FILE_NAME))?;
        Ok(())
    }
}
