//! Turns the config into what the engine needs for each run.

use crate::config::{Config, ConfigError, Flags, Machines, ModelName, OTHER_TOOLS, Paths, Saved, SavedGrants, paths};
use braid_demo::DemoModel;
use braid_engine::{AgentConfig, Configure, GrantStore, Guard, Intake, SandboxOptions};
use braid_models::Model;
use braid_shared::api::{DEMO_MODEL, Found, ProviderChoice};
use braid_shared::{Grant, Settings};
use braid_tools::{Discovery, Skill, SlashCommand, SubAgent, WebOptions, mcp};
use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio::task::block_in_place;

/// The process's source of config. It reads the files again for each run, so an edit needs no restart.
pub struct Host {
    pub paths: Paths,
    pub flags: Flags,
    can_ask: bool,
    chosen: Mutex<Vec<ModelName>>,
    /// Every credential seen so far. One that has left the config may still be valid, so it stays.
    secrets: Mutex<BTreeSet<String>>,
    /// For each workspace, the fingerprint of its config as that was last shown.
    shown: Mutex<BTreeMap<PathBuf, String>>,
    pub machines: Arc<Machines>,
    pool: mcp::Pool,
    sign_ins: mcp::SignIns,
}

impl Host {
    /// `can_ask` says whether someone is there to answer approvals.
    pub fn new(flags: Flags, can_ask: bool) -> Result<Self, ConfigError> {
        let paths = Paths::new(&flags)?;
        let sign_ins = mcp::SignIns::new(&paths.private());
        let pool = mcp::Pool::default().with_sign_ins(sign_ins.clone());
        let secrets = Mutex::new(std::env::var("BRAID_TOKEN").into_iter().filter(|token| !token.is_empty()).collect());
        let (chosen, shown, machines) = Default::default();
        Ok(Self { paths, flags, can_ask, chosen, secrets, shown, machines, pool, sign_ins })
    }

    /// The config of a workspace, or of the default one. While it waits for the disk, other tasks go on elsewhere.
    pub fn config(&self, workspace: Option<&str>) -> Result<Config, ConfigError> {
        block_in_place(|| self.read_config(workspace))
    }

    fn read_config(&self, workspace: Option<&str>) -> Result<Config, ConfigError> {
        let workspace = self.workspace(workspace)?;
        // Cloned first, so that one workspace's slow disk does not hold the lock against the others.
        let chosen = self.chosen.lock().clone();
        let mut config = Config::load(&self.flags, &self.paths, &workspace, chosen)?;
        let tokens = self.sign_ins.secrets();
        self.secrets.lock().extend(config.secrets().chain(tokens));
        config.shown_fingerprint = self.shown.lock().get(&workspace).cloned();
        Ok(config)
    }

    /// Notes that someone is being told what this config asks for, so that their trust covers nothing else.
    pub fn note_shown(&self, config: &Config) {
        self.shown.lock().insert(config.workspace.clone(), config.fingerprint.clone());
    }

    /// The real path of a workspace as a person types it: absolute, below `~`, or relative to the default one.
    pub fn workspace(&self, typed: Option<&str>) -> Result<PathBuf, ConfigError> {
        let typed = Path::new(typed.unwrap_or_default());
        let below_home = typed.strip_prefix("~").ok().zip(self.paths.home.as_ref());
        paths::workspace(&below_home.map_or_else(|| self.paths.workspace.join(typed), |(rest, home)| home.join(rest)))
    }

    /// Keeps a value out of commands, records and exports.
    pub fn keep_secret(&self, secret: String) {
        self.secrets.lock().insert(secret);
    }

    /// Saves a provider and model as the default, from now on.
    pub fn choose(&self, choice: &ProviderChoice) -> Result<(), ConfigError> {
        let config = self.config(None)?;
        let (name, endpoint) = (ModelName::chosen(choice)?, config.chosen_endpoint(choice)?);
        let settings = config.model_config_at(name.provider(), Some(&name), endpoint.clone());
        braid_models::connect(settings)?;
        let mut chosen = self.chosen.lock();
        self.secrets.lock().extend(endpoint.api_key.clone());
        Saved::update(&self.paths.private(), |saved| {
            saved.set_endpoint(name.provider(), endpoint);
            saved.model = Some(name.clone());
        })?;
        chosen.retain(|earlier| earlier.provider() != name.provider());
        chosen.push(name);
        Ok(())
    }

    /// The knowledge of a workspace, and with it the user's own unused settings, which only a report needs.
    pub async fn discover(&self, config: &Config) -> Discovery {
        let mut discovery = self.knowledge(config).await;
        if let Some(home) = &self.paths.home {
            discovery.unused.extend(block_in_place(|| braid_tools::users_unused_settings(&config.workspace, home)));
        }
        discovery
    }

    /// The knowledge of a workspace. Agent types in the config take the place of those in files.
    pub async fn knowledge(&self, config: &Config) -> Discovery {
        let (workspace, home) = (config.workspace.clone(), self.paths.home.clone());
        let hidden = [self.paths.hidden(), config.file.sandbox().hide].concat();
        let discovery =
            tokio::task::spawn_blocking(move || braid_tools::discover(&workspace, home.as_deref(), &hidden));
        let mut discovery = discovery.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        config.withhold_models(&mut discovery);
        let configured = &config.file.agents;
        discovery.agents.retain(|agent| !configured.contains_key(&agent.name));
        discovery.agents.extend(configured.values().cloned());
        discovery.found_agents.retain(|found| found.error.is_some() || !configured.contains_key(&*found.name));
        discovery.found_agents.extend(configured.values().map(found_in_config));
        note_unmet_rules(&mut discovery, config);
        discovery
    }

    /// Starts the MCP servers that a workspace may use, unless they are running.
    pub async fn connect_mcp(&self, config: &Config) -> mcp::Connected {
        let mut connected = self.pool.connect(&config.mcp_servers(), &config.workspace, &self.guard().secrets).await;
        connected.found.extend(config.broken_mcp());
        connected
    }

    async fn agent_config(&self, settings: &Settings) -> Result<AgentConfig, ConfigError> {
        let config = Arc::new(self.config(Some(&settings.workspace))?.with_effort(settings.effort));
        let name = match &*settings.model {
            "" => config.default_model().ok_or_else(|| ConfigError(NO_MODEL.into()))?.to_string(),
            name => name.to_owned(),
        };
        let mut agent = AgentConfig::new(self.model(&config, &name)?);
        // The demo is the same everywhere, and calls no real model.
        if name != DEMO_MODEL {
            self.equip(&mut agent, config.clone()).await;
        }
        let (file, can_ask) = (&config.file, self.can_ask);
        Ok(AgentConfig {
            interrupt_on: file.interrupt_on(&agent.tools),
            can_ask,
            offer_questions: true,
            mode_after_plan: config.mode_after_plan,
            max_parallel: file.max_parallel(),
            ..agent
        })
    }

    /// Adds the workspace's tools, knowledge, agent types and other models.
    async fn equip(&self, agent: &mut AgentConfig, config: Arc<Config>) {
        let (file, name) = (&config.file, agent.model.name().to_owned());
        let (discovery, mcp) = tokio::join!(self.knowledge(&config), self.connect_mcp(&config));
        let hooks = config.found_hooks().collect();
        let Discovery { found_instructions, found_agents, found_skills, .. } = &discovery;
        for found in [found_instructions, found_agents, found_skills, &hooks, &mcp.found].into_iter().flatten() {
            if let Some(error) = &found.error {
                tracing::warn!(name = ?found.name, source = ?found.source, ?error, "left out");
            }
        }
        let web = WebOptions { allow_private: file.web.allow_private.unwrap_or(false), ..WebOptions::default() };
        agent.tools = braid_tools::builtins(web);
        agent.tools.extend(mcp.tools);
        match config.search(&name) {
            Ok(search) => agent.tools.extend(search.map(braid_tools::search_tool)),
            Err(error) => tracing::warn!(%error, "web_search is left out"),
        }
        agent.sub_agents = discovery.agents;
        agent.sub_agent_model = file.sub_agent_model.as_ref().map(ModelName::to_string);
        let instructions = [file.instructions.as_deref().unwrap_or_default(), &mcp.instructions];
        agent.instructions = instructions.join("\n\n").trim().into();
        agent.project = discovery.project.into();
        agent.hooks = config.hooks();
        agent.grants = file.grants().chain(skill_folders(&discovery.skills)).collect();
        agent.skills = discovery.skills.into();
        agent.max_depth = file.experimental.max_depth.map_or(1, Into::into);
        agent.offer_worktrees = file.experimental.worktrees.unwrap_or(true);
        agent.sub_agent_machine = file.sub_agent_machine.clone();
        let (machines, tables) = (self.machines.clone(), file.machines.clone());
        agent.machines = Arc::new(move |name| machines.get(name, &tables));
        agent.models = Arc::new(move |wanted| {
            let wanted = config.model_for_alias(&name, wanted).map_or(wanted, ModelName::as_str);
            config.connect(wanted).map_err(|error| error.to_string())
        });
    }

    /// A model by name. The demo writes files without being asked to, so it only runs in a scratch workspace.
    fn model(&self, config: &Config, name: &str) -> Result<Arc<dyn Model>, ConfigError> {
        match name {
            DEMO_MODEL if self.paths.is_scratch(&config.workspace) => Ok(Arc::new(DemoModel)),
            DEMO_MODEL => Err(ConfigError(DEMO_ELSEWHERE.into())),
            name => config.connect(name),
        }
    }
}

/// What is said when there is nothing to run with.
pub const NO_MODEL: &str = "No model is configured. Choose one on the page, pass --model PROVIDER/NAME, or set \
    `model` in config.toml.";

/// What is said when the demo is asked to work on the user's own files.
pub const DEMO_ELSEWHERE: &str = "The demo has its own workspace. Start a new session for it.";

fn found_in_config(agent: &SubAgent) -> Found {
    let (name, description) = (agent.name.as_str().into(), agent.description.as_str().into());
    Found { name, description, source: "config.toml".into(), ..Found::default() }
}

/// Says for each agent type which of the tools that it lists it cannot have.
fn note_unmet_rules(discovery: &mut Discovery, config: &Config) {
    if discovery.agents.is_empty() {
        return;
    }
    let (builtins, servers) = (braid_tools::builtins(WebOptions::default()), config.mcp_servers());
    let tools: Vec<&str> = builtins.iter().map(|tool| tool.name()).chain(OTHER_TOOLS).collect();
    let servers: Vec<&str> = servers.iter().map(|server| server.name.as_str()).collect();
    for agent in &discovery.agents {
        let is_its = |found: &&mut Found| *found.name == agent.name && *found.description == agent.description;
        if let Some(found) = discovery.found_agents.iter_mut().find(is_its) {
            found.notes.extend(agent.unmet_rules(&tools, &servers).into_iter().map(Into::into));
        }
    }
}

/// Lets agents read the user's skills and run their scripts. Skills that lie side by side share one grant, since each
/// grant costs every command a mount.
fn skill_folders(skills: &[Skill]) -> impl Iterator<Item = Grant> {
    let shared = |folder| Path::parent(folder).filter(|parent| parent.ends_with("skills")).unwrap_or(folder);
    let folders: BTreeSet<&Path> = skills.iter().filter_map(Skill::users_folder).map(shared).collect();
    folders.into_iter().map(|folder| Grant::Folder(folder.display().to_string().into()))
}

#[async_trait::async_trait]
impl Configure for Host {
    fn defaults(&self) -> Settings {
        self.config(None).map(|config| config.defaults()).unwrap_or_default()
    }

    fn guard(&self) -> Guard {
        let protected = vec![self.paths.config_file.clone()];
        Guard { hidden: self.paths.hidden(), protected, secrets: self.secrets.lock().iter().cloned().collect() }
    }

    fn sandbox(&self, settings: &Settings) -> Result<SandboxOptions, String> {
        let config = self.read_config(Some(&settings.workspace)).map_err(|error| error.0)?;
        // Nothing would ever use or remove the caches of a scratch workspace.
        let caches = (!self.paths.is_scratch(&config.workspace)).then(|| self.paths.caches());
        Ok(SandboxOptions { caches, ..config.file.sandbox() })
    }

    fn grant_store(&self) -> Option<Arc<dyn GrantStore>> {
        Some(Arc::new(SavedGrants(self.paths.private())))
    }

    async fn intake(&self, settings: &Settings, message: &str) -> Intake {
        // A config that cannot be read is reported when the run starts.
        let config = (settings.model != DEMO_MODEL).then(|| self.config(Some(&settings.workspace)).ok()).flatten();
        let Some(config) = config else { return Intake::default() };
        let may_name_something = SlashCommand::split(message).is_some() || message.contains('@');
        let known = if may_name_something { self.knowledge(&config).await } else { Discovery::default() };
        let agent_types = known.agents.into_iter().map(|kind| kind.name).collect();
        Intake { hooks: config.hooks(), commands: known.commands, agent_types, grants: config.file.grants().collect() }
    }

    async fn configure(&self, settings: &Settings) -> Result<AgentConfig, String> {
        self.agent_config(settings).await.map_err(|error| error.to_string())
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_config_that_is_slow_to_read_holds_up_no_other_task() {
    let folder = tempfile::tempdir().unwrap();
    let flags = Flags { data: Some(folder.path().into()), workspace: Some(folder.path().into()), ..Flags::default() };
    let mut host = Host::new(flags, false).unwrap();
    (host.paths.config_file, host.paths.config_folder) = (folder.path().join("config.toml"), None);
    let host = Arc::new(host);
    let (report, reports) = std::sync::mpsc::channel();
    let next_report = || reports.recv_timeout(std::time::Duration::from_secs(50));

    // The lock stands in for a disk that does not answer.
    let _stalled = host.chosen.lock();
    let (reader, other) = (host.clone(), report.clone());
    tokio::spawn(async move {
        report.send("reading").unwrap();
        reader.config(None).ok();
    });
    assert_eq!(next_report(), Ok("reading"));
    tokio::spawn(async move { other.send("another task") });
    assert_eq!(next_report(), Ok("another task"));
}
