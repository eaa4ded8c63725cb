//! An agent's system prompt and tools. They name no task, time of day or id, so siblings share one cached prefix.

use super::attempts::KeepAttempt;
use super::catalog::{self, Catalog};
use super::task::{self, Assignment};
use super::{batch, briefing, consultation, estimate};
use crate::config::AgentConfig;
use crate::error::Result;
use crate::handle::Handle;
use braid_models::{Instructions, ToolSpec};
use braid_shared::event::Surroundings;
use braid_shared::{
    ASK_USER, BASH, BASH_OUTPUT, BASH_STOP, BATCH, Hash, KEEP_ATTEMPT, PROPOSE_PLAN, TASK, WRITE_TODOS,
};
use braid_tools::{SKILL, Tool};
use braid_workspace::Workspace;
use serde_json::json;
use std::collections::HashMap;
use std::sync::Arc;
use tokio::sync::Mutex;

pub struct Profile {
    pub instructions: Arc<Instructions>,
    /// Where the instructions are kept, so that any step's request can be shown later.
    pub hash: Hash,
    /// About how many tokens they take.
    pub tokens: u64,
    /// All that it can call, also those that the instructions do not describe.
    pub tools: Vec<Arc<dyn Tool>>,
    /// The name of a sub-agent's type.
    pub agent_type: Option<String>,
    pub max_turns: Option<u32>,
}

/// What a profile depends on, besides the config and the agent's types.
pub struct Setting<'a> {
    pub workspace: &'a Workspace,
    pub surroundings: &'a Surroundings,
    pub window: Option<u64>,
}

/// A run's profiles, by line of types and setting.
#[derive(Default)]
pub struct Profiles(Mutex<HashMap<Key, Arc<Profile>>>);

type Key = (Vec<String>, String, String, Option<u64>, bool);

impl Profiles {
    pub async fn get(
        &self,
        handle: &Handle,
        config: &AgentConfig,
        assignment: &Assignment,
        Setting { workspace, surroundings, window }: Setting<'_>,
    ) -> Result<Arc<Profile>> {
        let is_elsewhere = assignment.machine.is_some();
        let surroundings = briefing::describe(surroundings, is_elsewhere);
        let folder = match is_elsewhere {
            true => include_str!("prompts/elsewhere.md").into(),
            false => format!("Your workspace is {}. Give paths relative to it.", workspace.root().display()),
        };
        let types = assignment.types.iter().map(|kind| kind.name.clone()).collect();
        // Each of a thousand items would put the same question.
        let is_in_batch = handle.read(|state, agent| state.batch_above(agent.id).is_some());
        let key = (types, folder.clone(), surroundings.clone(), window, is_in_batch);
        let mut profiles = self.0.lock().await;
        if let Some(profile) = profiles.get(&key) {
            return Ok(profile.clone());
        }
        let own_type = assignment.types.first();
        let allowed = |name: &str| assignment.types.iter().all(|kind| kind.allows(name));
        let mut tools: Vec<Arc<dyn Tool>> = config.tools.iter().filter(|tool| allowed(tool.name())).cloned().collect();
        if tools.iter().all(|tool| tool.name() != BASH) {
            tools.retain(|tool| !matches!(tool.name(), BASH_OUTPUT | BASH_STOP));
        }
        let delegates = assignment.types.len() < config.max_depth && allowed(TASK);
        let agents = if delegates { &config.sub_agents[..] } else { &[] };
        let has_skills = allowed(SKILL) && tools.iter().all(|tool| tool.name() != SKILL);
        let skills = if has_skills { config.skills.clone() } else { Arc::default() };
        let Catalog { agent_types, offered, on_demand } = Catalog::new(agents, &skills, tools, catalog::share(window));
        let asks = config.offer_questions && !is_in_batch && allowed(ASK_USER) && !config.has_tool(ASK_USER);
        let specs = (delegates.then(|| task::spec(config, &agent_types, own_type.is_none())).into_iter())
            .chain((delegates && own_type.is_none() && !config.has_tool(KEEP_ATTEMPT)).then(KeepAttempt::spec))
            .chain((delegates && allowed(BATCH) && !config.has_tool(BATCH)).then(batch::spec))
            .chain(own_type.is_none().then(todos_spec))
            .chain((own_type.is_none() && !config.has_tool(PROPOSE_PLAN)).then(consultation::plan_spec))
            .chain(asks.then(consultation::question_spec))
            .chain(offered.iter().map(|tool| catalog::spec(&**tool)));

        let mut of_project = briefing::instructions(&config.project, window);
        if !of_project.is_empty() {
            // A file that they import may repeat what a `.env` holds.
            workspace.environment().find_secrets().await?;
            of_project = handle.redact(&of_project).to_string();
        }
        let role =
            if own_type.is_some() { include_str!("prompts/sub_agent.md") } else { include_str!("prompts/main.md") };
        let parts =
            [role, own_type.map_or("", |kind| &kind.prompt), &folder, &config.instructions, &of_project, &surroundings];
        let parts: Vec<&str> = parts.into_iter().map(str::trim).filter(|part| !part.is_empty()).collect();
        let instructions = Arc::new(Instructions { system: parts.join("\n\n"), tools: specs.collect() });

        let hash = handle.keep(serde_json::to_vec(&instructions).unwrap_or_default()).await?;
        let tokens = estimate::instructions(&instructions);
        let profile = Profile {
            instructions,
            hash,
            tokens,
            tools: [offered, on_demand].concat(),
            agent_type: own_type.map(|kind| kind.name.clone()),
            max_turns: own_type.and_then(|kind| kind.max_turns),
        };
        Ok(profiles.entry(key).or_insert(profile.into()).clone())
    }
}

fn todos_spec() -> ToolSpec {
    let status = json!({ "type": "string", "enum": ["pending", "in_progress", "completed"] });
    let fields = json!({ "content": { "type": "string" }, "status": status });
    let todo = json!({ "type": "object", "properties": fields, "required": ["content", "status"] });
    ToolSpec {
        name: WRITE_TODOS.into(),
        description: "Replace your plan, which the user sees. Keep one item in_progress.".into(),
        parameters: json!({ "type": "object", "properties": { "todos": { "type": "array", "items": todo } }, "required": ["todos"] }),
    }
}
