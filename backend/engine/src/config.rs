//! What a host tells the engine: models, tools, sub-agents and limits.

use crate::grants::GrantStore;
use async_trait::async_trait;
use braid_models::Model;
use braid_shared::{Grant, Mode, Settings};
use braid_tools::hooks::Hooks;
use braid_tools::{Project, Skill, SlashCommand, SubAgent, Tool};
use braid_workspace::SandboxOptions;
use braid_workspace::remote::Machine;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Finds a model by the name that an agent type, a retry or an earlier record gives it, or says why it cannot.
pub type ModelLookup = Arc<dyn Fn(&str) -> Result<Arc<dyn Model>, String> + Send + Sync>;

/// Finds a machine by the name that an agent type or [`AgentConfig::sub_agent_machine`] gives it, or says why it cannot.
/// For as long as it gives the same one, a sub-agent keeps its worker there.
pub type MachineLookup = Arc<dyn Fn(&str) -> Result<Arc<dyn Machine>, String> + Send + Sync>;

/// The name that stands for the machine on which the engine runs.
pub const LOCAL_MACHINE: &str = "local";

/// Everything that one run works with.
#[derive(Clone)]
pub struct AgentConfig {
    /// The main agent's model.
    pub model: Arc<dyn Model>,
    /// Finds other models. An agent type whose model is a bare alias that it does not know inherits instead.
    pub models: ModelLookup,
    /// The model of sub-agents whose type names none. By default they have their parent's.
    pub sub_agent_model: Option<String>,
    /// Finds other machines, such as those of the crate `braid-machines`.
    pub machines: MachineLookup,
    /// The machine of sub-agents whose type names none. By default they work on this one.
    pub sub_agent_machine: Option<String>,
    /// Added to every agent's system prompt.
    pub instructions: String,
    /// The instructions from the project's files, as [`discover`](braid_tools::discover) finds them.
    pub project: Arc<Project>,
    /// The skills that agents can load.
    pub skills: Arc<[Skill]>,
    /// What runs before and after calls, on a message, and when an agent ends.
    pub hooks: Hooks,
    /// What a message can name as `/name`, where this config is itself the [`Configure`].
    pub commands: Vec<SlashCommand>,
    /// The tools beside `task` and `write_todos`. By default, the built-in ones.
    pub tools: Vec<Arc<dyn Tool>>,
    /// The types of sub-agent beside `general-purpose`.
    pub sub_agents: Vec<SubAgent>,
    /// The tools whose calls wait for approval, in every agent.
    pub interrupt_on: Vec<String>,
    /// What is allowed from the start.
    pub grants: Vec<Grant>,
    /// Whether someone is there to approve. If not, a call that would ask is refused and the model is told why.
    pub can_ask: bool,
    /// Whether agents get `ask_user`. A question waits for its answer in every mode, so by default they do not.
    pub offer_questions: bool,
    /// Whether `task` describes its argument `isolation` to the model. By default it does.
    pub offer_worktrees: bool,
    /// What an approved plan leads to in a session that has had no mode but `plan`. By default, the mode in `defaults`.
    pub mode_after_plan: Option<Mode>,
    /// How many of a session's sub-agents work at once.
    pub max_parallel: usize,
    /// Experimental above 1: how deep sub-agents may nest.
    pub max_depth: usize,
    /// What a new session starts with, where this config is itself the [`Configure`].
    pub defaults: Settings,
    /// What agents are kept from, where this config is itself the [`Configure`].
    pub guard: Guard,
    /// How the sandbox differs from the default, where this config is itself the [`Configure`].
    pub sandbox: SandboxOptions,
    /// Where grants for a project are kept, where this config is itself the [`Configure`].
    pub grant_store: Option<Arc<dyn GrantStore>>,
}

/// What agents are kept from.
#[derive(Debug, Clone, Default)]
pub struct Guard {
    /// Paths that no tool or sandboxed command can see. Stored sessions always are.
    pub hidden: Vec<PathBuf>,
    /// Paths that cannot be changed without approval, beyond the built-in ones.
    pub protected: Vec<PathBuf>,
    /// Keys and tokens, which are kept out of commands' environments, results and messages.
    pub secrets: Vec<String>,
}

/// What a message of the user's meets before it is recorded.
#[derive(Debug, Clone, Default)]
pub struct Intake {
    /// The hooks, of which those for a message hear it.
    pub hooks: Hooks,
    /// What the message can name as `/name`.
    pub commands: Vec<SlashCommand>,
    /// The types of sub-agent that it can mention, beside `general-purpose`.
    pub agent_types: Vec<String>,
    /// What those hooks are allowed from the start.
    pub grants: Vec<Grant>,
}

/// The source of an agent's config. A host whose config depends on the session, or changes, implements this.
#[async_trait]
pub trait Configure: Send + Sync + 'static {
    /// What [`Agent::run`](crate::Agent::run) starts a session with.
    fn defaults(&self) -> Settings;

    /// What agents are kept from. It is asked often, so it must be quick.
    fn guard(&self) -> Guard;

    /// How a session's sandbox differs from the default. It is asked when the workspace is opened, and when a message
    /// comes while nothing runs. It may block.
    fn sandbox(&self, _settings: &Settings) -> Result<SandboxOptions, String> {
        Ok(SandboxOptions::default())
    }

    /// Where grants for a project are kept. It is asked once. Without one, they last as long as the
    /// [`Agent`](crate::Agent).
    fn grant_store(&self) -> Option<Arc<dyn GrantStore>> {
        None
    }

    /// The hooks and commands for a message. It is asked for each one, and the user waits meanwhile.
    async fn intake(&self, _settings: &Settings, _message: &str) -> Intake {
        Intake::default()
    }

    /// The config for a run that is starting. An error fails the run with that message.
    async fn configure(&self, settings: &Settings) -> Result<AgentConfig, String>;
}

impl AgentConfig {
    /// The defaults: the built-in tools, the current folder, the sandbox, and 8 sub-agents at once.
    pub fn new(model: Arc<dyn Model>) -> Self {
        Self {
            defaults: Settings { workspace: ".".into(), model: model.name().into(), ..Settings::default() },
            model,
            models: Arc::new(|name| Err(format!("The model {name} is not configured."))),
            sub_agent_model: None,
            machines: Arc::new(|name| Err(format!("The machine {name} is not configured."))),
            sub_agent_machine: None,
            instructions: String::new(),
            project: Arc::default(),
            skills: Arc::default(),
            hooks: Hooks::default(),
            commands: Vec::new(),
            tools: braid_tools::builtins(Default::default()),
            sub_agents: Vec::new(),
            interrupt_on: Vec::new(),
            grants: Vec::new(),
            can_ask: true,
            offer_questions: false,
            offer_worktrees: true,
            mode_after_plan: None,
            max_parallel: 8,
            max_depth: 1,
            guard: Guard::default(),
            sandbox: SandboxOptions::default(),
            grant_store: None,
        }
    }

    /// Sets the folder that new sessions work in.
    pub fn workspace(mut self, folder: impl AsRef<Path>) -> Self {
        self.defaults.workspace = folder.as_ref().to_string_lossy().as_ref().into();
        self
    }

    /// Adds a tool, in place of any other of its name.
    pub fn tool(mut self, tool: Arc<dyn Tool>) -> Self {
        self.tools.retain(|other| other.name() != tool.name());
        self.tools.push(tool);
        self
    }

    /// Adds a type of sub-agent.
    pub fn sub_agent(mut self, sub_agent: SubAgent) -> Self {
        self.sub_agents.push(sub_agent);
        self
    }

    pub(crate) fn has_tool(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool.name() == name)
    }

    pub(crate) fn model_named(&self, name: &str) -> Result<Arc<dyn Model>, String> {
        if name == self.model.name() { Ok(self.model.clone()) } else { (self.models)(name) }
    }
}

#[async_trait]
impl Configure for AgentConfig {
    fn defaults(&self) -> Settings {
        self.defaults.clone()
    }

    fn guard(&self) -> Guard {
        self.guard.clone()
    }

    fn sandbox(&self, _: &Settings) -> Result<SandboxOptions, String> {
        Ok(self.sandbox.clone())
    }

    fn grant_store(&self) -> Option<Arc<dyn GrantStore>> {
        self.grant_store.clone()
    }

    async fn intake(&self, _: &Settings, _: &str) -> Intake {
        let agent_types = self.sub_agents.iter().map(|kind| kind.name.clone()).collect();
        Intake { hooks: self.hooks.clone(), commands: self.commands.clone(), agent_types, grants: self.grants.clone() }
    }

    async fn configure(&self, _: &Settings) -> Result<AgentConfig, String> {
        Ok(self.clone())
    }
}

#[async_trait]
impl<T: Configure> Configure for Arc<T> {
    fn defaults(&self) -> Settings {
        T::defaults(self)
    }

    fn guard(&self) -> Guard {
        T::guard(self)
    }

    fn sandbox(&self, settings: &Settings) -> Result<SandboxOptions, String> {
        T::sandbox(self, settings)
    }

    fn grant_store(&self) -> Option<Arc<dyn GrantStore>> {
        T::grant_store(self)
    }

    async fn intake(&self, settings: &Settings, message: &str) -> Intake {
        T::intake(self, settings, message).await
    }

    async fn configure(&self, settings: &Settings) -> Result<AgentConfig, String> {
        T::configure(self, settings).await
    }
}
