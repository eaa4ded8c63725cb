//! The engine with its config: what both the routes and the commands work with.

use crate::config::{ConfigError, Flags, ModelName};
use crate::host::{DEMO_ELSEWHERE, Host};
use crate::scratch::{self, Scratch};
use braid_engine::experimental::JsonFileSessionJournal;
use braid_engine::{Agent, Error, ExperimentalWarning, Session, local_runtime};
use braid_models::{ModelConfig, Patience};
use braid_shared::api::{DEMO_MODEL, Found, SessionOptions, Setup};
use braid_shared::state::AgentStatus;
use braid_shared::{SessionId, Settings, State};
use std::{sync::Arc, time::Duration};

/// One process's agent. Clones share it.
#[derive(Clone)]
pub struct App {
    pub host: Arc<Host>,
    pub agent: Agent,
}

impl App {
    /// `can_ask` says whether someone is there to answer approvals.
    pub fn new(flags: Flags, can_ask: bool) -> Result<Self, ConfigError> {
        // The journal's name is only experimental to programs that use the library.
        ExperimentalWarning::handle_with(|warning| {
            if warning != ExperimentalWarning::JOURNAL {
                tracing::warn!("{warning}");
            }
        });
        let host = Arc::new(Host::new(flags, can_ask)?);
        let agent = local_runtime(JsonFileSessionJournal::in_directory(host.paths.sessions())).agent(host.clone());
        Ok(Self { host, agent })
    }

    /// Starts an empty session with the defaults of its workspace.
    pub async fn create(&self, options: &SessionOptions) -> Result<Session, Error> {
        let defaults = self.host.config(options.workspace.as_deref())?.defaults();
        let session = self.agent.create(self.settle(defaults, options)?).await?;
        if let Some(title) = options.title.as_ref().filter(|title| !title.trim().is_empty())
            && let Err(error) = session.rename(title).await
        {
            self.delete(session.id()).await?;
            return Err(error);
        }
        Ok(session)
    }

    /// Deletes a session, and the demo's scratch workspace if nothing else depends on that.
    pub async fn delete(&self, id: &SessionId) -> Result<(), Error> {
        let records = self.agent.records(id).await.unwrap_or_default();
        let scratch = Scratch::of(self, &State::from_records(&records));
        self.agent.delete(id).await?;
        if let Some(scratch) = scratch {
            scratch.release(self).await?;
        }
        Ok(())
    }

    /// Applies the options that are present.
    pub async fn change(&self, session: &Session, options: &SessionOptions) -> Result<(), Error> {
        let (current, is_new) = session.read(|state| (state.settings.clone(), state.main.status == AgentStatus::Idle));
        let mut wanted = current.clone();
        let leaves_demo = current.model == DEMO_MODEL && options.model.as_ref().is_some_and(|name| *name != DEMO_MODEL);
        if options.workspace.is_some() || (leaves_demo && is_new) {
            wanted.workspace = self.host.config(options.workspace.as_deref())?.defaults().workspace;
        }
        if !is_new && options.model.as_deref() == Some(DEMO_MODEL) && !self.host.paths.is_scratch(&*current.workspace) {
            return Err(Error::Conflict(DEMO_ELSEWHERE.into()));
        }
        let wanted = self.settle(wanted, options)?;
        if wanted != current {
            let moves = wanted.workspace != current.workspace;
            let left = if moves { session.read(|state| Scratch::of(self, state)) } else { None };
            // Only what this request changes is set, so that another one at the same moment keeps its change.
            let update = move |latest: Settings| Settings {
                workspace: if moves { wanted.workspace } else { latest.workspace },
                model: if wanted.model == current.model { latest.model } else { wanted.model },
                effort: if wanted.effort == current.effort { latest.effort } else { wanted.effort },
                mode: if wanted.mode == current.mode { latest.mode } else { wanted.mode },
                budget: if wanted.budget == current.budget { latest.budget } else { wanted.budget },
            };
            session.update_settings(update).await?;
            if let Some(scratch) = left {
                scratch.release(self).await?;
            }
        }
        if let Some(title) = &options.title {
            session.rename(title).await?;
        }
        Ok(())
    }

    fn settle(&self, mut settings: Settings, options: &SessionOptions) -> Result<Settings, ConfigError> {
        if let Some(model) = options.model.as_ref().filter(|model| !model.is_empty()) {
            settings.model = ModelName::read(model)?.as_str().into();
        }
        settings.effort = options.effort.unwrap_or(settings.effort);
        settings.mode = options.mode.unwrap_or(settings.mode);
        settings.budget = options.budget.unwrap_or(settings.budget);
        if settings.model == DEMO_MODEL && !self.host.paths.is_scratch(&*settings.workspace) {
            let failed = |error| ConfigError(format!("Cannot prepare the demo's workspace: {error}"));
            settings.workspace = scratch::create(&self.host.paths.demos()).map_err(failed)?;
        }
        Ok(settings)
    }

    /// What there is to choose from in a workspace. This starts its MCP servers, to learn which of them work,
    /// and waits for them as long as `patience`.
    pub async fn setup(&self, workspace: Option<&str>, patience: Duration) -> Result<Setup, Error> {
        let config = Arc::new(self.host.config(workspace)?);
        let sandbox = tokio::task::spawn_blocking(braid_workspace::sandbox_problem);
        let (host, for_mcp) = (self.host.clone(), config.clone());
        let starting = tokio::spawn(async move { host.connect_mcp(&for_mcp).await.found });
        let discovery = self.host.discover(&config).await;
        let mcp_servers = match tokio::time::timeout(patience, starting).await {
            Ok(found) => found?,
            Err(_) => config.mcp_servers().iter().map(not_known_yet).chain(config.broken_mcp()).collect(),
        };
        self.host.note_shown(&config);
        Ok(Setup {
            defaults: config.defaults(),
            demo_prompt: braid_demo::PROMPT.into(),
            providers: config.providers(),
            sandbox_problem: sandbox.await?.map(Into::into),
            untrusted: config.untrusted.iter().map(|request| request.to_string().into()).collect(),
            trust_requests: config.untrusted.clone(),
            agents: discovery.found_agents,
            skills: discovery.found_skills,
            mcp_servers,
            instructions: discovery.found_instructions,
            commands: discovery.found_commands,
            hooks: config.found_hooks().collect(),
            unused: discovery.unused,
        })
    }
}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::Invalid(error.0)
    }
}

fn not_known_yet(server: &braid_tools::mcp::Server) -> Found {
    let found = server.found(None);
    Found { description: format!("{} (may still be starting)", found.description).into(), ..found }
}

/// The same settings for someone who is waiting: one attempt, and a minute of silence at most.
pub fn impatient(settings: ModelConfig) -> ModelConfig {
    ModelConfig {
        patience: Patience { attempts: 1, idle_timeout: Duration::from_secs(60), ..settings.patience },
        ..settings
    }
}

/// Makes one small call to a model.
pub async fn try_model(settings: ModelConfig) -> Result<(), braid_models::ModelError> {
    braid_models::trial::call(&impatient(settings)).await.map_err(|failed| failed.error)
}
