//! The shape of `config.toml`, and reading it with errors that name the file, line and key.

use super::{
    ConfigError,
    machines::MachineTable,
    values::{Address, Dollars, HostName, ModelName, SandboxPath, ToolRule},
};
use braid_models::{Effort, Prices, Protocol};
use braid_shared::Mode;
use braid_tools::SubAgent;
use serde::Deserialize;
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::{fs, io, path::Path};

pub const MAX_FILE_BYTES: u64 = 1024 * 1024;

/// One config file. What is absent is left to the layers below.
#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct ConfigFile {
    pub model: Option<ModelName>,
    pub sub_agent_model: Option<ModelName>,
    pub sub_agent_machine: Option<String>,
    pub fallback_model: Option<ModelName>,
    pub effort: Option<Effort>,
    #[serde(deserialize_with = "read_mode")]
    pub mode: Option<Mode>,
    pub max_parallel: Option<NonZeroUsize>,
    pub interrupt_on: Option<Vec<ToolRule>>,
    pub allow_mcp: Option<Vec<String>>,
    pub instructions: Option<String>,
    pub budget: BudgetTable,
    pub providers: BTreeMap<String, ProviderTable>,
    pub models: BTreeMap<ModelName, ModelTable>,
    pub machines: BTreeMap<String, MachineTable>,
    pub agents: BTreeMap<String, SubAgent>,
    #[serde(rename = "mcpServers", alias = "mcp_servers")]
    pub mcp_servers: Map<String, Value>,
    pub web: WebTable,
    pub sandbox: SandboxTable,
    pub experimental: ExperimentalTable,
}

/// `[budget]`. Zero lifts a limit.
#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct BudgetTable {
    pub tokens: Option<u64>,
    pub usd: Option<Dollars>,
}

/// `[providers.ID]`.
#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct ProviderTable {
    pub base_url: Option<Address>,
    pub protocol: Option<Protocol>,
    pub api_key: Option<String>,
    pub api_key_env: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub extra_body: Map<String, Value>,
    pub attempts: Option<NonZeroU32>,
    pub idle_timeout_seconds: Option<NonZeroU64>,
}

/// `[models."ID/NAME"]`.
#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct ModelTable {
    pub context_window: Option<NonZeroU64>,
    pub max_output: Option<NonZeroU64>,
    pub prices: Option<Prices>,
    pub images: Option<bool>,
    pub extra_body: Map<String, Value>,
}

/// `[web]`.
#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct WebTable {
    pub allow_hosts: Option<Vec<HostName>>,
    pub allow_private: Option<bool>,
    pub search: Option<SearchService>,
    pub search_url: Option<Address>,
}

/// Where `web_search` sends its queries.
#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum SearchService {
    #[default]
    Provider,
    SearXng,
    Brave,
    Off,
}

/// `[sandbox]`.
#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct SandboxTable {
    pub hide: Vec<SandboxPath>,
    pub read: Vec<SandboxPath>,
    pub write: Vec<SandboxPath>,
    pub memory_mib: Option<NonZeroU32>,
    pub processes: Option<NonZeroU32>,
    pub scratch_mib: Option<NonZeroU32>,
    pub hooks: Option<bool>,
}

/// `[experimental]`.
#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct ExperimentalTable {
    pub max_depth: Option<NonZeroUsize>,
    pub worktrees: Option<bool>,
}

impl ConfigFile {
    /// Reads the text of the file at `path`.
    pub fn parse(path: &Path, text: &str) -> Result<Self, ConfigError> {
        let text = text.replace("\r\n", "\n");
        let fault = |key: Option<String>, error: &toml::de::Error| {
            let before = braid_shared::text::head(&text, error.span().map_or(0, |span| span.start));
            let line = before.matches('\n').count() + 1;
            let key = key.or_else(|| key_on_line(&text, line)).map(|key| format!(", key `{key}`")).unwrap_or_default();
            ConfigError(format!("{}, line {line}{key}: {}", path.display(), without_value(error.message())))
        };
        let document = toml::Deserializer::parse(&text).map_err(|error| fault(None, &error))?;
        let mut file: Self = serde_path_to_error::deserialize(document)
            .map_err(|error| fault(Some(error.path().to_string()), error.inner()))?;
        file.providers = file.providers.into_iter().map(|(id, table)| (id.to_lowercase(), table)).collect();
        file.agents.iter_mut().for_each(|(name, agent)| agent.name.clone_from(name));
        Ok(file)
    }

    /// Lays `upper` over this file. Named tables are replaced whole, and the sandbox's paths add up.
    pub fn overlay(&mut self, upper: Self) {
        fn set<T>(lower: &mut Option<T>, upper: Option<T>) {
            *lower = upper.or(lower.take());
        }
        set(&mut self.model, upper.model);
        set(&mut self.sub_agent_model, upper.sub_agent_model);
        set(&mut self.sub_agent_machine, upper.sub_agent_machine);
        set(&mut self.fallback_model, upper.fallback_model);
        set(&mut self.effort, upper.effort);
        set(&mut self.mode, upper.mode);
        set(&mut self.max_parallel, upper.max_parallel);
        set(&mut self.interrupt_on, upper.interrupt_on);
        set(&mut self.allow_mcp, upper.allow_mcp);
        set(&mut self.budget.tokens, upper.budget.tokens);
        set(&mut self.budget.usd, upper.budget.usd);
        set(&mut self.web.allow_hosts, upper.web.allow_hosts);
        set(&mut self.web.allow_private, upper.web.allow_private);
        set(&mut self.web.search, upper.web.search);
        set(&mut self.web.search_url, upper.web.search_url);
        set(&mut self.sandbox.memory_mib, upper.sandbox.memory_mib);
        set(&mut self.sandbox.processes, upper.sandbox.processes);
        set(&mut self.sandbox.scratch_mib, upper.sandbox.scratch_mib);
        set(&mut self.sandbox.hooks, upper.sandbox.hooks);
        set(&mut self.experimental.max_depth, upper.experimental.max_depth);
        set(&mut self.experimental.worktrees, upper.experimental.worktrees);
        self.instructions =
            self.instructions.take().into_iter().chain(upper.instructions).reduce(|a, b| a + "\n\n" + &b);
        self.sandbox.hide.extend(upper.sandbox.hide);
        self.sandbox.read.extend(upper.sandbox.read);
        self.sandbox.write.extend(upper.sandbox.write);
        self.providers.extend(upper.providers);
        self.models.extend(upper.models);
        self.machines.extend(upper.machines);
        self.agents.extend(upper.agents);
        self.mcp_servers.extend(upper.mcp_servers);
    }
}

fn read_mode<'de, D: serde::Deserializer<'de>>(source: D) -> Result<Option<Mode>, D::Error> {
    super::values::mode_named(&String::deserialize(source)?).map(Some).map_err(serde::de::Error::custom)
}

/// The key that a line which is not valid TOML was meant to set. Its value may be a secret, so that is never shown.
fn key_on_line(text: &str, line: usize) -> Option<String> {
    let (key, _) = text.lines().nth(line - 1)?.split_once('=')?;
    let key = key.trim_start_matches('\u{feff}').trim();
    key.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'_' | b'.')).then(|| key.into())
}

/// Serde quotes a string that stands where a table belongs, and that string may be a key.
fn without_value(message: &str) -> String {
    let expected = message.strip_prefix("invalid type: string ").and_then(|rest| rest.rsplit_once(", expected "));
    expected.map_or(message.into(), |(_, expected)| format!("expected {expected}, not a string"))
}

/// A small text file, or `None` if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>, ConfigError> {
    let read = fs::metadata(path).and_then(|file| match file.is_file() && file.len() <= MAX_FILE_BYTES {
        true => fs::read_to_string(path),
        false => Err(io::Error::other("it must be a regular file of at most 1 MiB")),
    });
    match read {
        Ok(text) => Ok(Some(text)),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(ConfigError(format!("Cannot read {}: {error}", path.display()))),
    }
}
