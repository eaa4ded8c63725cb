//! The `task` tool: what its arguments mean, and starting the sub-agent.

use super::approval::{self, Standing};
use super::{Exit, Worker, limits};
use crate::session::Session;
use crate::{AgentConfig, ExperimentalWarning};
use braid_models::{Model, ToolSpec};
use braid_shared::event::{Origin, ToolCall};
use braid_shared::state::{Call, Entry, Source};
use braid_shared::{AgentId, CallId, MAIN, State, TASK, Text, text};
use braid_tools::{Intent, Preview, SubAgent};
use serde_json::json;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

const GENERAL_PURPOSE: &str = "general-purpose";

pub const NOT_AN_OBJECT: &str = "The arguments were not a JSON object, so nothing ran. Call again with valid JSON.";

/// What an agent is to be.
#[derive(Default)]
pub struct Assignment {
    /// Its type, then its parent's, and so on. The main agent has none.
    pub types: Vec<SubAgent>,
    pub isolated: bool,
    /// The model that the user chose for a retry.
    chosen_model: Option<String>,
    /// The model of its parent, if that is a sub-agent.
    parents_model: Option<Text>,
}

impl Assignment {
    pub fn model(&self, config: &AgentConfig) -> Result<Arc<dyn Model>, String> {
        let Some(kind) = self.types.first() else { return Ok(config.model.clone()) };
        let inherited =
            || self.parents_model.as_ref().map_or(Ok(config.model.clone()), |name| config.model_named(name));
        match (&self.chosen_model, &kind.model, &config.sub_agent_model) {
            (None, Some(alias), _) if !alias.contains('/') => config.model_named(alias).or_else(|_| inherited()),
            (Some(name), ..) | (_, Some(name), _) | (.., Some(name)) => config.model_named(name),
            (None, None, None) => inherited(),
        }
    }
}

pub fn spec(config: &AgentConfig, for_main: bool) -> ToolSpec {
    let mut description = include_str!("prompts/task.md").trim_end().to_owned();
    let mut properties = json!({
        "description": { "type": "string", "description": "A label of 2 to 5 words" },
        "prompt": { "type": "string", "description": "The complete brief" },
        "task_id": { "type": "string", "description": "Continue this ended sub-agent, with its context" },
    });
    if !config.sub_agents.is_empty() {
        description += "\nTypes (default general-purpose):";
        for kind in &config.sub_agents {
            description += &format!("\n- {}: {}", kind.name, text::head(&kind.description, 1000).replace('\n', " "));
        }
        properties["subagent_type"] = json!({ "type": "string" });
    }
    if for_main {
        properties["run_in_background"] =
            json!({ "type": "boolean", "description": "Do not wait; the result comes as a message" });
    }
    if config.offer_worktrees {
        properties["isolation"] =
            json!({ "type": "string", "enum": ["worktree"], "description": "Work on a copy, merged at the end" });
    }
    let parameters = json!({ "type": "object", "properties": properties, "required": ["description", "prompt"] });
    ToolSpec { name: TASK.into(), description, parameters }
}

/// Fills in what the fold needs to know of a `task` call that is about to be recorded.
pub fn annotate(state: &State, caller: AgentId, call: &mut ToolCall) {
    let background = call.parameters.get("run_in_background");
    call.background = caller == MAIN && background.is_some_and(|flag| *flag == true || *flag == "true");
    let continued = call.parameters.get("task_id").and_then(|id| id.as_str()?.trim().parse::<CallId>().ok());
    call.origin = continued.and_then(|task_id| {
        let earlier = state.agent(Some(task_id)).filter(|earlier| !earlier.is_live() && earlier.parent == caller)?;
        Some(Origin { task_id, entries: earlier.entries.len(), retry: false })
    });
}

pub fn assignment(state: &State, config: &AgentConfig, id: AgentId) -> Result<Assignment, String> {
    let Some(call) = id.and_then(|id| state.call(id)) else { return Ok(Assignment::default()) };
    let given = |name: &str| call.argument(name).map(str::trim).filter(|value| !value.is_empty());
    let is_retry = call.request.is_retry();
    if !call.parameters().is_object() {
        return Err(NOT_AN_OBJECT.into());
    } else if given("prompt").is_none() {
        return Err("`prompt` is missing. It is all that the sub-agent knows.".into());
    } else if let (Some(task_id), None) = (given("task_id"), call.request.origin) {
        return Err(format!(
            "{task_id:?} is not one of your sub-agents that has ended. Leave out `task_id` to start a new one."
        ));
    }
    // Another attempt keeps the types of its first parent's line, although it reports to the main agent.
    let line = state.lineage(Some(first_attempt(state, call).id())).filter_map(|agent| state.call(agent.id?));
    let types = line.map(|call| kind(config, first_attempt(state, call))).collect::<Result<Vec<_>, _>>()?;
    let wants_worktree = given("isolation") == Some("worktree") || types.first().is_some_and(|kind| kind.worktree);
    let isolated = state.agent(id).is_some_and(|agent| agent.started_at.map_or(wants_worktree, |_| agent.isolated));
    if isolated {
        ExperimentalWarning::ISOLATION.emit();
    }
    let parents_model = call.agent.and_then(|parent| state.agent(Some(parent))).map(|parent| parent.model.clone());
    Ok(Assignment {
        types,
        isolated,
        chosen_model: given("model").filter(|_| is_retry).map(str::to_owned),
        parents_model,
    })
}

fn first_attempt<'a>(state: &'a State, call: &'a Call) -> &'a Call {
    std::iter::successors(Some(call), |call| state.call(call.request.origin?.task_id)).last().unwrap_or(call)
}

fn kind(config: &AgentConfig, call: &Call) -> Result<SubAgent, String> {
    let name = call.argument("subagent_type").map(str::trim).filter(|name| !name.is_empty()).unwrap_or(GENERAL_PURPOSE);
    match config.sub_agents.iter().find(|kind| kind.name.eq_ignore_ascii_case(name)) {
        Some(kind) => Ok(kind.clone()),
        None if name.eq_ignore_ascii_case(GENERAL_PURPOSE) => Ok(SubAgent::new(GENERAL_PURPOSE, "", "")),
        None => {
            let known =
                config.sub_agents.iter().fold(GENERAL_PURPOSE.to_owned(), |known, kind| known + ", " + &kind.name);
            Err(format!("There is no subagent_type {name:?}. Use one of: {known}."))
        }
    }
}

pub fn needs_approval(config: &AgentConfig) -> bool {
    config.interrupt_on.iter().any(|name| name.eq_ignore_ascii_case(TASK))
}

/// Delegating changes nothing by itself, so only `interrupt_on` can make it ask. A retry is the user's own call.
pub async fn authorize(
    session: &Session,
    config: &AgentConfig,
    task: CallId,
    cancel: &CancellationToken,
) -> Result<(), Exit> {
    loop {
        let (standing, prompt) = session.read(|state| match state.call(task) {
            Some(call) if !call.request.is_retry() => {
                (approval::standing(state, config, task, &Intent::Read { path: None }), call.parameters().clone())
            }
            _ => (Standing::Allowed, Arc::default()),
        });
        match standing {
            Standing::Allowed => return Ok(()),
            Standing::Declined(output) => return Err(Exit::Declined(output)),
            Standing::MustAsk(need) => {
                approval::request(session, task, need, Preview::text(prompt["prompt"].as_str().unwrap_or_default()))
            }
            Standing::Waiting => {}
        }
        approval::answered(session, task, cancel).await?;
    }
}

impl Worker<'_> {
    /// If the user has retried a sub-agent whose result the model has not seen yet, it waits for the better one.
    pub(super) async fn await_retries(&self) -> Result<(), Exit> {
        let is_free = |state: &State| {
            let Some(Entry::Retry(_)) = state.agent(self.id)?.entries.last() else { return Some(()) };
            let unseen = state.main.replies().next_back().map_or(&[][..], |reply| &reply.calls);
            let is_awaited = |entry: &Entry| {
                let retry = if let Entry::Retry(id) = entry { state.call(*id) } else { None };
                retry.is_some_and(|call| call.result.is_none() && unseen.contains(&first_attempt(state, call).id()))
            };
            let user_waits = state.main.inbox.iter().any(|input| input.source == Source::User);
            (user_waits || limits::over_budget(state).is_some() || !state.main.entries.iter().any(is_awaited))
                .then_some(())
        };
        Ok(self.unless_stopped(self.session.0.log.until(is_free)).await??)
    }

    /// Starts the call's sub-agent, which records the call's result itself, and waits unless it is in the background.
    pub(super) async fn delegate(&self, call: &Call) -> Result<(), Exit> {
        if call.request.background {
            self.session.launch(self.run, call.id(), &self.run.cancel);
            return Ok(());
        }
        self.place.give_up();
        let span = tracing::info_span!("execute_tool", gen_ai.operation.name = "execute_tool", gen_ai.tool.name = TASK);
        let Some(sub_agent) = span.in_scope(|| self.session.launch(self.run, call.id(), self.cancel)) else {
            return Ok(());
        };
        sub_agent.await.map_err(crate::Error::from)?.map_or(Ok(()), |reason| Err(Exit::Suspended(reason)))
    }
}
