//! The `task` tool: what its arguments mean, and putting its sub-agent in the queue.

use super::approval::{self, Permission, Rules};
use super::hooks::{Heard, remarks};
use super::policy::Action;
use super::{Exit, Worker, attempts, check, group};
use crate::config::{AgentConfig, LOCAL_MACHINE};
use braid_models::{Model, ToolSpec};
use braid_shared::event::{GroupKind, Origin, ToolCall, ToolCallResult};
use braid_shared::state::{Agent, Call, Entry, Source};
use braid_shared::{AgentId, CallId, MAIN, News, Outcome, State, TASK, Text, text};
use braid_tools::{GENERAL_PURPOSE, Intent, Preview, SubAgent, find_named};
use serde_json::json;
use std::sync::Arc;

const MAX_LISTED_TYPES_BYTES: usize = 1000;

pub const NOT_AN_OBJECT: &str = "The arguments were not a JSON object, so nothing ran. Call again with valid JSON.";

/// What an agent is to be.
#[derive(Default)]
pub struct Assignment {
    /// Its type, then its parent's, and so on. The main agent has none.
    pub types: Vec<SubAgent>,
    pub isolated: bool,
    /// The other machine on which it works. It is then isolated.
    pub machine: Option<String>,
    /// The model that the user chose for a retry or an attempt.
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

/// `agent_types` is what the description says of the types.
pub fn spec(config: &AgentConfig, agent_types: &str, for_main: bool) -> ToolSpec {
    let mut description = include_str!("prompts/task.md").trim_end().to_owned();
    let mut properties = json!({
        "description": { "type": "string", "description": "A label of 2 to 5 words" },
        "prompt": { "type": "string", "description": "The complete brief" },
        "task_id": { "type": "string", "description": "Only to continue an ended sub-agent: the task_id in its result" },
    });
    if config.offer_worktrees {
        properties["isolation"] =
            json!({ "type": "string", "enum": ["worktree"], "description": "Work on a copy, merged at the end" });
    }
    if !config.sub_agents.is_empty() {
        description += "\nTypes (default general-purpose):";
        description += agent_types;
        properties["subagent_type"] = json!({ "type": "string" });
    }
    if for_main {
        properties["run_in_background"] =
            json!({ "type": "boolean", "description": "Do not wait; the result comes as a message" });
        properties["attempts"] =
            json!({ "type": "integer", "description": "Run it 2 to 16 times on copies, then keep_attempt one" });
        properties["check"] = json!({ "type": "string", "description": "Shell command that tests the finished work" });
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
        let is_callers = state.agent(state.attempts_group(task_id).unwrap_or(task_id))?.parent == caller;
        let earlier = state.agent(task_id).filter(|it| is_callers && !it.is_live() && it.group.is_none())?;
        Some(Origin { task_id, entries: earlier.entries.len(), retry: false })
    });
    call.group = (caller == MAIN && attempts::count(&call.parameters) != Ok(1)).then_some(GroupKind::Attempts);
}

pub fn assignment(state: &State, config: &AgentConfig, agent: &Agent) -> Result<Assignment, String> {
    let Some(call) = agent.id.task().and_then(|task| state.call(task)) else { return Ok(Assignment::default()) };
    let given = |name: &str| call.argument(name).map(str::trim).filter(|value| !value.is_empty());
    if !call.parameters().is_object() {
        return Err(NOT_AN_OBJECT.into());
    } else if given("prompt").is_none() {
        return Err("`prompt` is missing. It is all that the sub-agent knows.".into());
    } else if let (Some(task_id), None) = (given("task_id"), call.request.origin)
        && (task_id.parse::<CallId>().is_ok() || could_continue_one(state, call))
    {
        return Err(format!(
            "{task_id:?} is not one of your sub-agents that has ended. Leave out `task_id` to start a new one."
        ));
    }
    // Another attempt keeps the types of its first parent's line, although it reports to the main agent.
    let line = state.lineage(first_attempt(state, call).id()).filter(|agent| agent.group.is_none());
    let line = line.filter_map(|agent| state.call(agent.id.task()?));
    let types = line.map(|call| kind(config, first_attempt(state, call))).collect::<Result<Vec<_>, _>>()?;
    if agent.group.is_none() && attempts::count(call.parameters()) != Ok(1) {
        return Err("`attempts` is only for a new call of the main agent. Leave it out.".into());
    }
    check::validate(config, call.parameters(), &types)?;
    let is_attempt = state.attempts_group(call.id()).is_some();
    let machine = types.first().and_then(|kind| kind.machine.as_ref()).or(config.sub_agent_machine.as_ref());
    let machine = machine.filter(|name| *name != LOCAL_MACHINE && agent.group.is_none());
    let isolated = match agent.started_at {
        Some(_) => agent.isolated,
        None if machine.is_some() => true,
        None => is_attempt || given("isolation") == Some("worktree") || types.first().is_some_and(|it| it.worktree),
    };
    // An attempt is compared as its model's, so it keeps that when it goes on.
    let chosen_model = state.attempt_line(call.id()).find_map(|call| call.request.chosen_model()).map(str::to_owned);
    let parent = state.lineage(call.agent).find(|agent| agent.group.is_none());
    let parents_model = parent.filter(|parent| parent.id != MAIN).map(|parent| parent.model.clone());
    let machine = machine.filter(|_| isolated).cloned();
    Ok(Assignment { types, isolated, machine, chosen_model, parents_model })
}

/// Whether the caller had started a sub-agent in an earlier reply. If not, a `task_id` in words is only a label.
fn could_continue_one(state: &State, call: &Call) -> bool {
    let replies = state.agent(call.agent).into_iter().flat_map(Agent::replies);
    let mut earlier = replies.take_while(|reply| !reply.calls.contains(&call.id())).flat_map(|reply| &reply.calls);
    earlier.any(|id| state.call(*id).is_some_and(Call::is_task))
}

fn first_attempt<'a>(state: &'a State, call: &'a Call) -> &'a Call {
    std::iter::successors(Some(call), |call| state.call(call.request.origin?.task_id)).last().unwrap_or(call)
}

/// Refuses a type of sub-agent that does not exist, or whose model does not.
pub fn check_type(config: &AgentConfig, name: Option<&str>) -> Result<(), String> {
    Assignment { types: vec![kind_named(config, name)?], ..Assignment::default() }.model(config).map(drop)
}

fn kind(config: &AgentConfig, call: &Call) -> Result<SubAgent, String> {
    kind_named(config, call.argument("subagent_type"))
}

pub fn kind_named(config: &AgentConfig, name: Option<&str>) -> Result<SubAgent, String> {
    let name = name.map(str::trim).filter(|name| !name.is_empty()).unwrap_or(GENERAL_PURPOSE);
    let defined = find_named(&config.sub_agents, name, |kind| &kind.name).cloned();
    defined.or_else(|| SubAgent::built_in(name)).ok_or_else(|| {
        let known = config.sub_agents.iter().fold(GENERAL_PURPOSE.to_owned(), |known, kind| known + ", " + &kind.name);
        let known = text::headline(&known, MAX_LISTED_TYPES_BYTES);
        format!("There is no subagent_type {name:?}. Use one of: {known}.")
    })
}

/// Whether an agent can do nothing until sub-agents have ended.
pub fn is_waiting(state: &State, agent: &Agent) -> bool {
    if let Some(group) = &agent.group {
        return group::is_waiting(state, group);
    }
    (agent.awaited_sub_agents > 0 || awaits_retry(state, agent)) && agent.calls_in_hand.is_empty()
}

/// If the user has retried a sub-agent whose result the model has not seen yet, it waits for the better one.
fn awaits_retry(state: &State, agent: &Agent) -> bool {
    let has_message = agent.inbox.iter().any(|input| input.source == Source::User);
    let Some(reply) = agent.replies().next_back().filter(|_| !has_message) else { return false };
    let retries = agent.entries.iter().rev().map_while(|entry| match entry {
        Entry::UserTask(call) => state.call(*call),
        _ => None,
    });
    retries.filter(|retry| retry.result.is_none()).any(|retry| reply.calls.contains(&first_attempt(state, retry).id()))
}

impl Worker<'_> {
    /// Puts a call's sub-agent in the queue. That changes nothing by itself, so only `interrupt_on` or a hook can
    /// make it ask.
    pub(super) async fn delegate(&self, id: CallId) -> Result<(), Exit> {
        let call = self.call(id);
        let heard = if call.request.is_batch() {
            self.hooks_before_batch(&call).await?
        } else {
            self.hooks_before(&call).await?
        };
        if !heard.remarks.is_empty() {
            self.handle.tell(News::HookSaid { text: remarks(self.handle, &heard.remarks) });
        }
        match &heard.refusal {
            Some(refusal) => {
                let result = self.call(id).request.result(refusal.as_str(), true);
                self.handle.record_result(ToolCallResult { outcome: Some(Outcome::Cancelled), ..result });
                heard.go_on(self.handle)
            }
            None => self.enqueue_if_allowed(id, &heard).await,
        }
    }

    async fn enqueue_if_allowed(&self, id: CallId, heard: &Heard) -> Result<(), Exit> {
        loop {
            let call = self.call(id);
            // The user may stop the sub-agent before it is in the queue.
            if call.result.is_some() {
                return Ok(());
            }
            let mut rules = Rules::of_session(self.handle, &self.config.grants);
            let is_batch = call.request.is_batch();
            let must_ask = heard.ask.is_some() || is_batch && group::batch::must_ask(rules.mode, self.config);
            let action = Action { must_ask, ..Action::new(&call.request.tool_name, &Intent::Read { path: None }) };
            if self.depends_on_grants(action, &rules) {
                rules.add_project(self.handle).await;
            }
            let Some(permission) = self.permission(&call, action, &rules) else { continue };
            match permission {
                Permission::Allowed => {
                    self.handle.enqueue(id);
                    return Ok(());
                }
                Permission::Declined(output) => {
                    let outcome = Some(if output.is_error { Outcome::Cancelled } else { Outcome::Completed });
                    self.handle
                        .record_result(ToolCallResult { outcome, ..call.request.result(output.text, output.is_error) });
                    return Ok(());
                }
                Permission::MustAsk(needs) => {
                    let brief = match is_batch {
                        true => group::batch::preview(&call),
                        false => Preview::text(call.argument("prompt").unwrap_or_default()),
                    };
                    approval::request(self.handle, id, &needs, &heard.explained(brief), false);
                }
                Permission::Waiting(request) => self.await_answer(request, rules).await?,
            }
        }
    }
}
