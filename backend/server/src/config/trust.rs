//! A workspace's own config, and what it may change before the user trusts it.

use super::file::{BudgetTable, ConfigFile, SandboxTable, SearchService};
use super::{ConfigError, budget, mcp_servers};
use braid_shared::Mode;
use braid_shared::api::TrustRequest;
use braid_tools::hooks::HookFiles;
use braid_tools::{ReadError, mcp, read_small_text};
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

/// The sandbox's limits where the user sets none.
const DEFAULT_PROCESSES: u64 = 4096;
const DEFAULT_SCRATCH_MIB: u64 = 8192;

/// The MCP servers and hooks of one folder of the project.
pub struct Level {
    folder: PathBuf,
    pub mcp_files: Vec<mcp::File>,
    pub hooks: HookFiles,
}

impl Level {
    /// Takes out its servers and hooks, and describes each.
    fn withhold(&mut self) -> Vec<TrustRequest> {
        let servers = self.mcp_files.iter_mut().flat_map(|file| file.servers.drain(..));
        let servers = servers.map(|server| TrustRequest::McpServer {
            name: server.name.as_str().into(),
            target: server.describe().into(),
        });
        for found in self.hooks.found.iter_mut().filter(|found| !found.description.is_empty()) {
            found.notes.push("Not run until the workspace is trusted.".into());
        }
        servers
            .chain(self.hooks.hooks.drain(..).map(|hook| TrustRequest::Hook { hook: hook.describe().into() }))
            .collect()
    }
}

/// The config files of one workspace, and of the project's folders above it.
pub struct WorkspaceConfig {
    pub file: ConfigFile,
    /// From the top of the project down to the workspace.
    pub levels: Vec<Level>,
    /// For each agent file that names a provider: the agent's name, and its model.
    pub agent_models: BTreeMap<String, String>,
    /// A hash of all of the above, to which trust is bound.
    pub fingerprint: String,
}

impl WorkspaceConfig {
    pub fn read(workspace: &Path, home: Option<&Path>) -> Result<Self, ConfigError> {
        let path = workspace.join(".braid/config.toml");
        let mut mcp_files = mcp::workspace_files(workspace);
        let text = match read_small_text(&path) {
            Ok(text) => text,
            Err(_) if path.symlink_metadata().is_err() => String::new(),
            // It may be a real config in the wrong encoding. Skipping it could drop a stricter mode that it sets.
            Err(error @ ReadError::NotText) => return Err(ConfigError(format!("{}: {error}.", path.display()))),
            // A pipe, a device or a huge file is no config, and must not keep the workspace from being used.
            Err(error) => {
                mcp_files.push(mcp::File::unreadable(path.clone(), error));
                String::new()
            }
        };
        let file = ConfigFile::parse(&path, &text)?;
        let mut agent_models = BTreeMap::new();
        for agent in braid_tools::workspace_agents(workspace, home) {
            agent_models.extend(agent.provider_model().map(|model| (agent.name.clone(), model.to_owned())));
        }
        let hooks = HookFiles::of_workspace(workspace);
        let mut own = Level { folder: workspace.to_owned(), mcp_files, hooks };
        let read_above = |folder: PathBuf| Level {
            mcp_files: mcp::files_above(&folder),
            hooks: HookFiles::of_folder_above(workspace, &folder),
            folder,
        };
        let mut levels: Vec<Level> = braid_tools::folders_above(workspace, home).into_iter().map(read_above).collect();

        let mut hasher = blake3::Hasher::new();
        let mut add = |text: &str| _ = hasher.update(blake3::hash(text.as_bytes()).as_bytes());
        add(&text);
        own.mcp_files.iter().for_each(|file| add(&file.text));
        agent_models.iter().flat_map(|(name, model)| [name, model]).for_each(|text| add(text));
        for file in levels.iter().flat_map(|level| &level.mcp_files) {
            // Where it is decides which programs its relative paths name.
            add(&file.path.to_string_lossy());
            add(&file.text);
        }
        // Not the text of their files, which Claude Code changes whenever the user allows it something.
        levels.iter().chain([&own]).flat_map(|level| &level.hooks.hooks).for_each(|hook| add(&hook.describe()));

        own.mcp_files.insert(0, mcp_servers(&path, &file));
        levels.push(own);
        Ok(Self { file, levels, agent_models, fingerprint: hasher.finalize().to_string() })
    }

    /// How many of the first levels the user has trusted already, by trusting a folder above the workspace.
    pub fn levels_trusted_above(&self, trusted: &BTreeMap<PathBuf, String>, home: Option<&Path>) -> usize {
        let is_trusted = |level: &Level| {
            let is_current = |saved: &String| Self::read(&level.folder, home).is_ok_and(|it| it.fingerprint == *saved);
            trusted.get(&level.folder).is_some_and(is_current)
        };
        self.levels[..self.levels.len() - 1].iter().rposition(is_trusted).map_or(0, |last| last + 1)
    }

    /// Takes out whatever would widen the rights that `user` gives, and describes each thing taken.
    /// The first `trusted_levels` keep their servers and hooks.
    pub fn restrict(&mut self, user: &ConfigFile, trusted_levels: usize) -> Vec<TrustRequest> {
        // Naming every field makes the compiler ask about a new one.
        let ConfigFile {
            model,
            sub_agent_model,
            sub_agent_machine,
            machines,
            fallback_model,
            effort,
            mode,
            max_parallel,
            interrupt_on,
            allow_mcp,
            instructions: _,
            budget: limits,
            providers,
            models,
            agents,
            mcp_servers: _,
            web,
            sandbox,
            experimental,
        } = &mut self.file;
        let mut withheld: Vec<_> = self.levels.iter_mut().skip(trusted_levels).flat_map(Level::withhold).collect();
        for (id, provider) in std::mem::take(providers) {
            let address = provider.base_url.map(|url| url.to_string().into());
            let variable = provider.api_key_env.map(Into::into);
            withheld.push(TrustRequest::Provider { id: id.into(), address, variable });
        }
        withheld.extend(
            std::mem::take(models).into_keys().map(|name| TrustRequest::ModelFacts { model: name.to_string().into() }),
        );
        let chosen = model.take_if(|name| Some(&*name) != user.model.as_ref());
        withheld.extend(chosen.map(|name| TrustRequest::Model { model: name.to_string().into() }));
        let chosen = sub_agent_model.take_if(|name| Some(&*name) != user.sub_agent_model.as_ref());
        withheld.extend(chosen.map(|name| TrustRequest::SubAgentModel { model: name.to_string().into() }));
        for (name, table) in std::mem::take(machines) {
            withheld.push(TrustRequest::Machine { name: name.into(), target: table.target().into() });
        }
        let chosen = sub_agent_machine.take_if(|name| Some(&*name) != user.sub_agent_machine.as_ref());
        withheld.extend(chosen.map(|name| TrustRequest::SubAgentMachine { name: name.into() }));
        let chosen = fallback_model.take_if(|name| Some(&*name) != user.fallback_model.as_ref());
        withheld.extend(chosen.map(|name| TrustRequest::FallbackModel { model: name.to_string().into() }));
        if effort.take_if(|effort| Some(*effort) != user.effort).is_some() {
            withheld.push(TrustRequest::Effort);
        }
        let mut agent_models: Vec<_> = std::mem::take(&mut self.agent_models).into_iter().collect();
        for agent in agents.values_mut().filter(|agent| agent.provider_model().is_some()) {
            agent_models.extend(agent.model.take().map(|model| (agent.name.clone(), model)));
        }
        for (name, model) in agent_models {
            withheld.push(TrustRequest::AgentModel { model: model.into(), name: name.into() });
        }
        let looser = mode.take_if(|mode| permissiveness(*mode) > permissiveness(user.mode.unwrap_or_default()));
        withheld.extend(looser.map(|mode| TrustRequest::Mode { mode }));
        let more = max_parallel.take_if(|count| count.get() > user.max_parallel());
        withheld.extend(more.map(|count| TrustRequest::MaxParallel { count: count.get() }));
        if let Some(tools) = interrupt_on {
            let dropped: Vec<_> = user.interrupt_on.iter().flatten().filter(|tool| !tools.contains(tool)).collect();
            withheld.extend(dropped.iter().map(|tool| TrustRequest::ToolUnasked { tool: tool.to_string().into() }));
            tools.extend(dropped.into_iter().cloned());
        }
        if restrict_budget(limits, user.budget) {
            withheld.push(TrustRequest::Budget);
        }
        let hosts = take_additions(&mut web.allow_hosts, &user.web.allow_hosts);
        withheld.extend(hosts.iter().map(|host| TrustRequest::HostUnasked { host: host.to_string().into() }));
        let servers = take_additions(allow_mcp, &user.allow_mcp);
        withheld.extend(servers.iter().map(|name| TrustRequest::McpUnasked { name: name.to_string().into() }));
        if web.allow_private.take_if(|allow| *allow && user.web.allow_private != Some(true)).is_some() {
            withheld.push(TrustRequest::PrivateAddresses);
        }
        let service = web.search.take_if(|service| *service != SearchService::Off && Some(*service) != user.web.search);
        let url = web.search_url.take_if(|url| Some(&*url) != user.web.search_url.as_ref());
        if service.is_some() || url.is_some() {
            withheld.push(TrustRequest::Search { address: url.map(|url| url.to_string().into()) });
        }
        withheld.extend(restrict_sandbox(sandbox, user));
        if std::mem::take(experimental) != Default::default() {
            withheld.push(TrustRequest::Experimental);
        }
        withheld
    }
}

/// Takes out the items that the user's list lacks.
fn take_additions<T: PartialEq>(list: &mut Option<Vec<T>>, user: &Option<Vec<T>>) -> Vec<T> {
    let is_new = |item: &mut T| !user.iter().flatten().any(|known| known == item);
    list.as_mut().map(|list| list.extract_if(.., is_new).collect()).unwrap_or_default()
}

/// Leaves only what hides more or lowers a limit, and describes the rest.
fn restrict_sandbox(table: &mut SandboxTable, user: &ConfigFile) -> Vec<TrustRequest> {
    let SandboxTable { hide: _, read, write, memory_mib, processes, scratch_mib, hooks } = table;
    let mut withheld = Vec::new();
    if hooks.take_if(|is_sandboxed| !*is_sandboxed && user.sandbox.hooks != Some(false)).is_some() {
        withheld.push(TrustRequest::UnsandboxedHooks);
    }
    let paths = read.drain(..).filter(|path| !user.sandbox.read.contains(path));
    withheld.extend(paths.map(|path| TrustRequest::Read { path: path.to_string().into() }));
    let paths = write.drain(..).filter(|path| !user.sandbox.write.contains(path));
    withheld.extend(paths.map(|path| TrustRequest::Write { path: path.to_string().into() }));
    let ceilings = user.sandbox();
    let take_higher = |limit: &mut Option<NonZeroU32>, ceiling: u64| {
        limit.take_if(|limit| u64::from(limit.get()) > ceiling).map(|limit| u64::from(limit.get()))
    };
    let higher = take_higher(memory_mib, ceilings.memory_mib.unwrap_or_else(default_memory_mib));
    withheld.extend(higher.map(|limit| TrustRequest::Memory { limit }));
    let higher = take_higher(processes, ceilings.processes.unwrap_or(DEFAULT_PROCESSES));
    withheld.extend(higher.map(|limit| TrustRequest::Processes { limit }));
    let higher = take_higher(scratch_mib, ceilings.scratch_mib.unwrap_or(DEFAULT_SCRATCH_MIB));
    withheld.extend(higher.map(|limit| TrustRequest::Scratch { limit }));
    withheld
}

#[cfg(target_os = "linux")]
fn default_memory_mib() -> u64 {
    let machine = rustix::system::sysinfo();
    ((machine.totalram as usize as u64 * u64::from(machine.mem_unit)) >> 20) * 3 / 4
}

/// There is no sandbox, and so no limit to raise.
#[cfg(not(target_os = "linux"))]
fn default_memory_mib() -> u64 {
    u64::MAX
}

fn permissiveness(mode: Mode) -> u8 {
    match mode {
        Mode::ReadOnly | Mode::Plan => 0,
        Mode::Ask => 1,
        Mode::Sandbox => 2,
        Mode::Full => 3,
    }
}

/// Takes out the limits that are looser than the user's, and says whether there were any.
fn restrict_budget(limits: &mut BudgetTable, user: BudgetTable) -> bool {
    let ceiling = budget(user);
    let exceeds = |limit: u64, ceiling: Option<u64>| ceiling.is_some_and(|ceiling| limit == 0 || limit > ceiling);
    let tokens = limits.tokens.take_if(|tokens| exceeds(*tokens, ceiling.tokens));
    let money = limits.usd.take_if(|money| exceeds(money.0, ceiling.micro_usd));
    tokens.is_some() || money.is_some()
}
