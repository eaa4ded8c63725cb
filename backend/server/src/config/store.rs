//! What Braid saves for the user, in owner-only files: the page's provider choices, trusted workspaces and grants.

use super::ConfigError;
use super::file::{MAX_FILE_BYTES, read_text};
use super::values::{Address, ModelName};
use braid_engine::GrantStore;
use braid_shared::Grant;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const SAVED: &str = "saved.json";
const GRANTS: &str = "grants.json";

/// The content of the store.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Saved {
    /// The model that was last chosen on the page.
    pub model: Option<ModelName>,
    pub providers: BTreeMap<String, Endpoint>,
    /// For each provider, the keys of the addresses that it had before. Each applies again when its address does.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    earlier: BTreeMap<String, Vec<Endpoint>>,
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
        read(folder, SAVED)
    }

    /// Changes the store in `folder`, atomically and in turn with other processes.
    pub fn update(folder: &Path, change: impl FnOnce(&mut Self)) -> Result<(), ConfigError> {
        update(folder, SAVED, change)
    }

    /// Gives a provider this address and key, and keeps the key of the address that it leaves.
    pub fn set_endpoint(&mut self, provider: &str, endpoint: Endpoint) {
        let address = endpoint.base_url.clone();
        let left = self.providers.insert(provider.into(), endpoint);
        let earlier = self.earlier.entry(provider.into()).or_default();
        earlier.extend(left);
        earlier.retain(|kept| kept.base_url != address && kept.api_key.is_some());
        self.earlier.retain(|_, kept| !kept.is_empty());
    }

    /// The key that was saved for a provider at this address.
    pub fn key(&self, provider: &str, address: &Address) -> Option<String> {
        let mut endpoints =
            self.providers.get(provider).into_iter().chain(self.earlier.get(provider).into_iter().flatten());
        endpoints.find(|endpoint| endpoint.base_url == *address)?.api_key.clone()
    }

    /// Every saved key.
    pub fn keys(&self) -> impl Iterator<Item = String> {
        self.providers.values().chain(self.earlier.values().flatten()).filter_map(|endpoint| endpoint.api_key.clone())
    }
}

/// What the user has allowed for each workspace, kept in this folder.
pub struct SavedGrants(pub PathBuf);

type ByWorkspace = BTreeMap<String, Vec<Grant>>;

impl GrantStore for SavedGrants {
    fn read(&self, workspace: &str) -> Result<Vec<Grant>, String> {
        Ok(read::<ByWorkspace>(&self.0, GRANTS).map_err(|error| error.0)?.remove(workspace).unwrap_or_default())
    }

    fn update(&self, workspace: &str, change: &dyn Fn(&mut Vec<Grant>)) -> Result<(), String> {
        let change = |all: &mut ByWorkspace| {
            change(all.entry(workspace.into()).or_default());
            all.retain(|_, grants| !grants.is_empty());
        };
        update(&self.0, GRANTS, change).map_err(|error| error.0)
    }
}

fn read<T: DeserializeOwned + Default>(folder: &Path, name: &str) -> Result<T, ConfigError> {
    let path = folder.join(name);
    let Some(text) = read_text(&path)? else { return Ok(T::default()) };
    // The parser's own message could quote a key.
    serde_json::from_str(&text).map_err(|error| {
        ConfigError(format!("{}, line {}: the file is damaged. Mend or delete it.", path.display(), error.line()))
    })
}

fn update<T>(folder: &Path, name: &str, change: impl FnOnce(&mut T)) -> Result<(), ConfigError>
where
    T: DeserializeOwned + Serialize + Default,
{
    let failed = |error: io::Error| ConfigError(format!("Cannot save in {}: {error}", folder.display()));
    let lock = File::open(folder).map_err(failed)?;
    lock.lock().map_err(failed)?;
    let mut content = read(folder, name)?;
    change(&mut content);
    write(folder, name, &content).and_then(|()| lock.sync_all()).map_err(failed)
}

fn write(folder: &Path, name: &str, content: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_vec_pretty(content)?;
    if json.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("{name} would be over 1 MiB, and could not be read again")));
    }
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&json)?;
    file.as_file().sync_all()?;
    file.persist(folder.join(name))?;
    Ok(())
}
