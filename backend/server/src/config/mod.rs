//! Braid's settings, in layers: the user's file, the workspace's file, the environment, and flags.

mod file;
mod flags;
mod machines;
pub mod paths;
mod providers;
mod search;
mod store;
mod trust;
mod values;

pub use file::ConfigFile;
pub use flags::Flags;
pub use machines::Machines;
pub use paths::Paths;
pub use store::{Saved, SavedGrants};
pub use values::{Address, Dollars, ModelName, OTHER_TOOLS};

use braid_shared::api::{Found, TrustRequest};
use braid_shared::{Budget, Grant, Mode, Settings};
use braid_tools::hooks::{HookFiles, Hooks};
use braid_tools::{Discovery, Tool, mcp};
use braid_workspace::SandboxOptions;
use file::BudgetTable;
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use trust::WorkspaceConfig;
use values::SandboxPath;

/// A setting that cannot be used. The message says where it is and what to change.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

impl From<braid_models::ModelError> for ConfigError {
    fn from(error: braid_models::ModelError) -> Self {
        Self(error.to_string())
    }
}

/// The settings for one workspace, as the files stood when they were read.
pub struct Config {
    pub workspace: PathBuf,
    /// The user's file, overlaid with what the workspace's may change.
    pub file: ConfigFile,
    /// The mode of the highest layer that names another than `plan`.
    pub mode_after_plan: Option<Mode>,
    /// Every source of MCP servers. Of two servers with one name, the later counts.
    mcp_files: Vec<mcp::File>,
    /// The user's hooks, then those of each folder from the top of the project down to the workspace.
    hook_files: Vec<HookFiles>,
    /// What the workspace asks for and does not get until it is trusted.
    pub untrusted: Vec<TrustRequest>,
    /// The workspace's agent files that are trusted to name a provider: each agent's name, and its model.
    agent_models: BTreeMap<String, String>,
    /// What [`Config::trust`] binds trust to.
    pub fingerprint: String,
    /// The fingerprint when this process last told someone what is withheld, if it has.
    pub shown_fingerprint: Option<String>,
    user: ConfigFile,
    flags: Flags,
    saved: Saved,
    /// The models chosen on the page since the process started, oldest first. They outrank even the flags.
    chosen: Vec<ModelName>,
}

impl Config {
    /// Reads every layer.
    pub fn load(flags: &Flags, paths: &Paths, workspace: &Path, chosen: Vec<ModelName>) -> Result<Self, ConfigError> {
        let text = file::read_text(&paths.config_file)?.unwrap_or_default();
        let mut user = ConfigFile::parse(&paths.config_file, &text)?;
        // A plan leads to the mode that would hold without it, so `--mode plan` must not hide that one.
        user.mode = flags.mode.and_then(Mode::unless_plan).or(user.mode);
        user.max_parallel = flags.max_parallel.or(user.max_parallel);
        let saved = Saved::read(&paths.private())?;
        let mut own = WorkspaceConfig::read(workspace, paths.home.as_deref())?;
        let trusted = saved.trusted.get(workspace) == Some(&own.fingerprint);
        let untrusted = match trusted {
            true => Vec::new(),
            false => own.restrict(&user, own.levels_trusted_above(&saved.trusted, paths.home.as_deref())),
        };

        let mut file = user.clone();
        file.overlay(own.file);
        let mode_after_plan = [flags.mode, file.mode, user.mode].into_iter().flatten().find_map(Mode::unless_plan);
        file.mode = flags.mode.or(file.mode);
        file.max_parallel = flags.max_parallel.or(file.max_parallel);
        let users_json = paths.config_folder.as_ref().and_then(|folder| mcp::File::read(&folder.join("mcp.json")));
        let users = users_json.into_iter().chain([mcp_servers(&paths.config_file, &user)]);
        let (own_mcp_files, mut hook_files): (Vec<_>, Vec<_>) =
            own.levels.into_iter().map(|level| (level.mcp_files, level.hooks)).unzip();
        let mcp_files = users.chain(own_mcp_files.into_iter().flatten()).collect();
        // With the home folder as the workspace, its hooks have been read already, and need trust.
        let home = paths.home.as_ref().and_then(|home| home.canonicalize().ok()).filter(|home| home != workspace);
        let users_hooks = home.as_deref().map(HookFiles::of_user).unwrap_or_default();
        if users_hooks.is_disabled {
            hook_files.iter_mut().for_each(HookFiles::disable);
        }
        hook_files.insert(0, users_hooks);
        let config = Self {
            workspace: workspace.to_owned(),
            file,
            mode_after_plan,
            mcp_files,
            hook_files,
            untrusted,
            agent_models: own.agent_models,
            fingerprint: own.fingerprint,
            shown_fingerprint: None,
            user,
            flags: flags.clone(),
            saved,
            chosen,
        };
        config.check_base_url().map(|()| config)
    }

    /// The model that a new session starts with.
    pub fn default_model(&self) -> Option<&str> {
        let demo = self.flags.demo.then_some(braid_shared::api::DEMO_MODEL);
        self.chosen.last().map(ModelName::as_str).or(demo).or(self.configured_model().map(ModelName::as_str))
    }

    fn configured_model(&self) -> Option<&ModelName> {
        self.flags.model.as_ref().or(self.file.model.as_ref()).or(self.saved.model.as_ref())
    }

    /// What a new session starts with.
    pub fn defaults(&self) -> Settings {
        Settings {
            workspace: self.workspace.display().to_string().into(),
            model: self.default_model().unwrap_or_default().into(),
            effort: self.flags.effort.or(self.file.effort).unwrap_or_default(),
            mode: self.file.mode.unwrap_or_default(),
            budget: budget(self.file.budget),
        }
    }

    /// The same config for a session, whose own effort outranks even the flag.
    pub fn with_effort(mut self, effort: braid_shared::Effort) -> Self {
        self.flags.effort = Some(effort);
        self
    }

    /// The MCP servers that may be used.
    pub fn mcp_servers(&self) -> Vec<mcp::Server> {
        self.mcp_files.iter().flat_map(|file| file.servers.clone()).collect()
    }

    /// The MCP files and servers that cannot be used as they are written.
    pub fn broken_mcp(&self) -> impl Iterator<Item = Found> {
        self.mcp_files.iter().flat_map(|file| file.broken.clone())
    }

    /// The hooks that may run.
    pub fn hooks(&self) -> Hooks {
        let list = self.hook_files.iter().flat_map(|files| files.hooks.clone()).collect();
        Hooks { list, unsandboxed: self.file.sandbox.hooks == Some(false) }
    }

    /// A report on each hook.
    pub fn found_hooks(&self) -> impl Iterator<Item = Found> {
        self.hook_files.iter().flat_map(|files| files.found.clone())
    }

    /// Every credential in any layer.
    pub fn secrets(&self) -> impl Iterator<Item = String> {
        self.keys()
            .chain(search::brave_key())
            .chain(self.mcp_files.iter().flat_map(|file| &file.servers).flat_map(mcp::Server::secrets))
    }

    /// Clears the model that a workspace's agent file names, unless the user has trusted that agent with that model.
    pub fn withhold_models(&self, discovery: &mut Discovery) {
        for agent in discovery.agents.iter_mut().filter(|agent| discovery.workspace_agent_names.contains(&agent.name)) {
            if agent.provider_model().is_some() && agent.model.as_ref() != self.agent_models.get(&agent.name) {
                agent.model = None;
            }
        }
    }

    /// Trusts the workspace's config until it changes. This fails if it has changed since the user was shown it.
    pub fn trust(&self, paths: &Paths) -> Result<(), ConfigError> {
        if self.shown_fingerprint.as_ref().is_some_and(|shown| *shown != self.fingerprint) {
            let why = "The workspace's config has changed since it was shown. Look at what it asks for now.";
            return Err(ConfigError(why.into()));
        }
        Saved::update(&paths.private(), |saved| {
            saved.trusted.insert(self.workspace.clone(), self.fingerprint.clone());
        })
    }
}

impl ConfigFile {
    /// The names of the tools that wait for approval, in an agent that has `tools`.
    pub fn interrupt_on(&self, tools: &[Arc<dyn Tool>]) -> Vec<String> {
        let names = tools.iter().map(|tool| tool.name()).chain(values::OTHER_TOOLS);
        names.filter(|name| self.interrupt_on.iter().flatten().any(|rule| rule.matches(name))).map(Into::into).collect()
    }

    /// What is allowed from the start, as if the user had allowed it for the session.
    pub fn grants(&self) -> impl Iterator<Item = Grant> {
        let hosts = self.web.allow_hosts.iter().flatten().map(|host| Grant::Host(host.to_string().into()));
        hosts.chain(self.allow_mcp.iter().flatten().map(|server| Grant::Mcp(server.as_str().into())))
    }

    /// How the sandbox differs from the default, apart from where its caches are.
    pub fn sandbox(&self) -> SandboxOptions {
        let paths = |paths: &[SandboxPath]| paths.iter().map(|path| path.to_string().into()).collect();
        let limit = |limit: Option<NonZeroU32>| limit.map(|limit| limit.get().into());
        SandboxOptions {
            hide: paths(&self.sandbox.hide),
            read: paths(&self.sandbox.read),
            write: paths(&self.sandbox.write),
            caches: None,
            allow_private: self.web.allow_private.unwrap_or(false),
            memory_mib: limit(self.sandbox.memory_mib),
            processes: limit(self.sandbox.processes),
            scratch_mib: limit(self.sandbox.scratch_mib),
        }
    }

    /// How many sub-agents run at once.
    pub fn max_parallel(&self) -> usize {
        self.max_parallel.map_or(8, Into::into)
    }
}

fn budget(table: BudgetTable) -> Budget {
    let limit = |amount: &u64| *amount > 0;
    Budget {
        tokens: table.tokens.or(Budget::default().tokens).filter(limit),
        micro_usd: table.usd.map(|dollars| dollars.0).filter(limit),
    }
}

/// The `[mcpServers]` tables of the file at `path`.
fn mcp_servers(path: &Path, file: &ConfigFile) -> mcp::File {
    let json = serde_json::json!({ "mcpServers": file.mcp_servers }).to_string();
    mcp::File::parse(path, &json)
}
