//! Turns a trajectory into the records of a read-only session.

use super::format::{Metrics, Speaker, Step, Trajectory, plain};
use super::pairing::{Action, actions};
use super::size::{self, MAX_OBJECTS, MAX_VALUES};
use braid_shared::event::{
    AgentStarted, AssistantMessage, Notice, Renamed, RunFinished, SessionStarted, ToolCall, ToolCallResult, UserMessage,
};
use braid_shared::{
    AgentId, CallId, Event, FORMAT_VERSION, MAIN, Millis, Outcome, Record, Settings, TASK, Usage, text,
};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::HashMap;

/// The largest file that [`import_atif`] reads.
pub const MAX_IMPORT_BYTES: usize = 256 * 1024 * 1024;
const MAX_DEPTH: usize = 32;
const TITLE_BYTES: usize = 80;
/// A trajectory names its model once, and the records repeat the name whenever a step returns to it.
const MODEL_NAME_BYTES: usize = 200;

/// Why a file cannot be imported.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is past [`MAX_IMPORT_BYTES`].
    #[error("the file is larger than {} MiB; import a shorter trajectory", MAX_IMPORT_BYTES >> 20)]
    TooLarge,
    /// It holds so many values that it would take too much memory.
    #[error("the file has more than {MAX_VALUES} JSON values or {MAX_OBJECTS} objects; import a shorter trajectory")]
    TooManyValues,
    /// It is not JSON, or not a trajectory.
    #[error("this is not an ATIF file ({0}); export it from the other agent as ATIF")]
    Format(String),
    /// Its `schema_version` is not 1.x.
    #[error("its schema_version is {0:?}, and Braid reads ATIF-v1.0 and later 1.x versions")]
    Version(String),
    /// Its sub-agents are nested too deeply.
    #[error("its sub-agents are nested more than {MAX_DEPTH} deep; import a part of it")]
    TooDeep,
}

/// The records of a read-only session that shows this ATIF file. The caller gives the session its id.
///
/// Any call that refers to an embedded trajectory becomes a `task` call. Other files are named, and never read.
pub fn import_atif(file: &[u8]) -> Result<Vec<Record>, Error> {
    let root = read(file)?;
    let start = root.steps.iter().find_map(|step| millis(step.timestamp.as_deref()));
    let start = start.unwrap_or_else(|| Timestamp::now().as_millisecond().unsigned_abs());
    let agent = format!("{} {}", root.agent.name, root.agent.version.as_deref().unwrap_or_default());
    let model = model_name(root.agent.model_name.as_deref().unwrap_or_default()).into();
    let settings = Settings { model, ..Settings::default() };
    let imported_from = Some(text::headline(&agent, TITLE_BYTES).into());
    let mut importer = Importer::default();
    let started = SessionStarted { version: FORMAT_VERSION, id: 0.into(), settings, imported_from };
    importer.push(MAIN, start, Event::SessionStarted(started));
    let untitled = root.steps.iter().all(|step| step.source != Speaker::User).then_some(agent.as_str());
    if let Some(title) = root.extra["title"].as_str().or(untitled) {
        importer.push(MAIN, start, Event::Renamed(Renamed { title: text::headline(title, TITLE_BYTES).into() }));
    }
    let outcome = outcome(&root.extra["outcome"]).unwrap_or(Outcome::Completed);
    importer.push(MAIN, start, Event::RunStarted);
    let end = importer.trajectory(MAIN, root, start)?;
    importer.push(MAIN, end, Event::RunFinished(RunFinished::new(outcome, None)));
    // Each agent was written whole, and this interleaves them. No record is earlier than one that it depends on.
    importer.records.sort_by_key(|record| record.at);
    Ok((1..).zip(importer.records).map(|(seq, record)| Record { seq, ..record }).collect())
}

fn read(file: &[u8]) -> Result<Trajectory, Error> {
    if file.len() > MAX_IMPORT_BYTES {
        return Err(Error::TooLarge);
    }
    let (text, _, false) = encoding_rs::UTF_8.decode(file) else {
        return Err(Error::Format("it is not UTF-8 text".into()));
    };
    size::check(&text)?;
    let mut json = serde_json::Deserializer::from_str(&text);
    let root: Trajectory =
        serde_path_to_error::deserialize(&mut json).map_err(|error| Error::Format(error.to_string()))?;
    json.end().map_err(|error| Error::Format(error.to_string()))?;
    let version = root.schema_version.clone().unwrap_or_default();
    if version.trim().to_ascii_lowercase().starts_with("atif-v1.") { Ok(root) } else { Err(Error::Version(version)) }
}

#[derive(Default)]
struct Importer {
    records: Vec<Record>,
    calls: u32,
    /// The embedded trajectories not yet shown, of each agent from the root down to the current one.
    scopes: Vec<Scope>,
}

struct Scope {
    trajectories: Vec<Option<Trajectory>>,
    indexes: HashMap<String, usize>,
}

/// A call whose record is written, and what is still to follow it.
struct Pending {
    child: Option<Trajectory>,
    result: ToolCallResult,
    ended_at: Option<Millis>,
}

impl Importer {
    fn push(&mut self, agent: AgentId, at: Millis, event: Event) {
        self.records.push(Record { seq: 0, at, agent, more: false, event });
    }

    fn notice(&mut self, agent: AgentId, at: Millis, text: String) {
        if !text.is_empty() {
            self.push(agent, at, Event::Notice(Notice { text: text.into(), news: None }));
            self.push(agent, at, Event::InboxRead);
        }
    }

    fn use_model(&mut self, agent: AgentId, at: Millis, model: &str) {
        self.push(
            agent,
            at,
            Event::AgentStarted(AgentStarted {
                model: model.into(),
                instructions: None,
                isolated: false,
                surroundings: None,
            }),
        );
    }

    /// Gives the time at which it ended, as do the functions that it calls.
    fn trajectory(&mut self, agent: AgentId, trajectory: Trajectory, start: Millis) -> Result<Millis, Error> {
        if self.scopes.len() > MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        let embedded = trajectory.subagent_trajectories.unwrap_or_default();
        let indexes = (0..).zip(&embedded).filter_map(|(index, child)| Some((child.trajectory_id.clone()?, index)));
        self.scopes.push(Scope { indexes: indexes.collect(), trajectories: embedded.into_iter().map(Some).collect() });

        let default_model = model_name(trajectory.agent.model_name.as_deref().unwrap_or_default()).to_owned();
        let (mut model, mut answered) = (default_model.clone(), false);
        let (mut clock, mut end) = (start, start);
        self.use_model(agent, clock, &model);
        for mut step in trajectory.steps {
            if answered && agent == MAIN && step.source == Speaker::User {
                let finished = RunFinished::new(Outcome::Completed, None);
                self.push(MAIN, clock, Event::RunFinished(finished));
                self.push(MAIN, clock, Event::RunStarted);
            }
            clock = millis(step.timestamp.as_deref()).unwrap_or(clock).max(clock);
            let step_model = step.model_name.as_deref().map_or(default_model.as_str(), model_name);
            if step.source == Speaker::Agent && step_model != model {
                model = step_model.to_owned();
                self.use_model(agent, clock, &model);
            }
            let actions = actions(&mut step);
            answered = step.source == Speaker::Agent && actions.is_empty();
            self.add_message(agent, clock, &step);
            end = end.max(self.add_actions(agent, actions, step.source == Speaker::Agent, clock)?);
        }

        let left = self.scopes.last_mut().map(|scope| std::mem::take(&mut scope.trajectories)).unwrap_or_default();
        let unmentioned = left.into_iter().flatten().map(|child| (Action::default(), vec![child])).collect();
        end = end.max(self.make_calls(agent, unmentioned, false, clock)?);
        self.scopes.pop();
        if let Some(next) = trajectory.continued_trajectory_ref {
            self.notice(agent, clock, format!("This trajectory goes on in another file: {next}"));
        }
        Ok(end)
    }

    fn add_message(&mut self, agent: AgentId, at: Millis, step: &Step) {
        let text = plain(step.message.as_ref());
        match step.source {
            Speaker::System => self.notice(agent, at, text),
            Speaker::User => {
                self.push(agent, at, Event::UserMessage(UserMessage { text: text.into(), ..Default::default() }));
                self.push(agent, at, Event::InboxRead);
            }
            Speaker::Agent => {
                let metrics = step.metrics.as_ref().filter(|_| step.is_copied_context != Some(true));
                let timing = |name| metrics.and_then(|metrics| metrics.extra[name].as_u64()?.try_into().ok());
                let message = AssistantMessage {
                    text: text.into(),
                    reasoning: step.reasoning_content.as_deref().unwrap_or_default().into(),
                    usage: metrics.map(usage).unwrap_or_default(),
                    ttft_ms: timing("ttft_ms").unwrap_or(0),
                    duration_ms: timing("duration_ms").unwrap_or(0),
                    incomplete: step.extra["incomplete"] == true,
                    ..AssistantMessage::default()
                };
                self.push(agent, at, Event::AssistantMessage(message));
            }
        }
    }

    fn add_actions(
        &mut self,
        agent: AgentId,
        actions: Vec<Action>,
        replied: bool,
        clock: Millis,
    ) -> Result<Millis, Error> {
        let (mut calls, mut notices) = (Vec::new(), Vec::new());
        for action in actions {
            let mut children = Vec::new();
            for reference in action.references() {
                match (reference.trajectory_id.as_ref().and_then(|id| self.take(id)), &reference.trajectory_path) {
                    (Some(child), _) => children.push(child),
                    (None, Some(path)) => notices.push(format!("A sub-agent's steps are in another file: {path}")),
                    (None, None) => {}
                }
            }
            if action.call.is_some() || !children.is_empty() {
                calls.push((action, children));
            } else {
                notices.extend(action.text());
            }
        }
        let end = self.make_calls(agent, calls, replied, clock)?;
        notices.into_iter().for_each(|text| self.notice(agent, clock, text));
        Ok(end)
    }

    /// Each trajectory is shown once, which also ends any cycle of references.
    fn take(&mut self, id: &str) -> Option<Trajectory> {
        self.scopes.iter_mut().rev().find_map(|scope| scope.trajectories.get_mut(*scope.indexes.get(id)?)?.take())
    }

    fn make_calls(
        &mut self,
        agent: AgentId,
        calls: Vec<(Action, Vec<Trajectory>)>,
        replied: bool,
        start: Millis,
    ) -> Result<Millis, Error> {
        let (mut last_end, mut pending) = (start, Vec::new());
        if !replied && !calls.is_empty() {
            // Every call belongs to a reply.
            self.push(agent, start, Event::AssistantMessage(AssistantMessage::default()));
        }
        for (action, children) in calls {
            let shared = children.len() > 1;
            if shared || children.is_empty() {
                pending.extend(self.call(agent, start, &action, None));
            }
            let no_action = Action::default();
            for child in children {
                pending.extend(self.call(agent, start, if shared { &no_action } else { &action }, Some(child)));
            }
        }
        for Pending { child, result, ended_at } in pending {
            let mut end = start;
            if let Some(child) = child {
                end = self.trajectory(result.tool_call_id.into(), child, start)?;
            }
            end = end.max(ended_at.unwrap_or(0));
            self.push(agent, end, Event::ToolCallResult(result));
            last_end = last_end.max(end);
        }
        Ok(last_end)
    }

    fn call(&mut self, agent: AgentId, at: Millis, action: &Action, mut child: Option<Trajectory>) -> Option<Pending> {
        self.calls += 1;
        let (name, arguments) = match &action.call {
            Some(call) => (call.function_name.as_str(), call.extra.get("invalid_arguments").unwrap_or(&call.arguments)),
            None => ("sub-agents", &json!({})),
        };
        let call = match &mut child {
            Some(child) => ToolCall::new(CallId(self.calls), TASK, task_arguments(arguments, child)),
            None => {
                ToolCall { unavailable: name == TASK, ..ToolCall::new(CallId(self.calls), name, arguments.clone()) }
            }
        };
        let last_reply =
            child.as_ref().and_then(|child| child.steps.iter().rfind(|step| step.source == Speaker::Agent));
        let text = action.text().or(last_reply.map(|step| plain(step.message.as_ref())));
        let text = text.unwrap_or_else(|| "The file holds no result for this call.".into());
        let result = ToolCallResult {
            outcome: outcome(action.extra("outcome")),
            exit_code: action.extra("exit_code").as_i64().and_then(|code| code.try_into().ok()),
            ..call.result(text, *action.extra("is_error") == true)
        };
        let skipped = child.is_none() && action.call.as_ref().is_some_and(|call| call.extra["skipped"] == true);
        self.push(agent, at, if skipped { Event::ToolCallSkipped(call) } else { Event::ToolCall(call) });
        (!skipped).then(|| Pending { child, result, ended_at: millis(action.extra("ended_at").as_str()) })
    }
}

/// The call's own arguments with the `description` and `prompt` of `task`. The prompt is taken out of the steps.
fn task_arguments(original: &Value, child: &mut Trajectory) -> Value {
    let mut arguments = if original.is_object() { original.clone() } else { json!({}) };
    let first = child.steps.iter().position(|step| step.source == Speaker::User);
    let brief = first.map(|index| plain(child.steps[index].message.as_ref()));
    let prompt = original["prompt"].as_str().or(brief.as_deref()).unwrap_or_default();
    if let Some(index) = first.filter(|_| brief.as_deref() == Some(prompt)) {
        child.steps.remove(index);
    }
    let labels = [original["description"].as_str(), child.extra["title"].as_str(), Some(prompt)];
    let label = labels.into_iter().flatten().find(|label| !label.trim().is_empty()).unwrap_or(&child.agent.name);
    if arguments["description"] != label {
        arguments["description"] = text::headline(label, TITLE_BYTES).into();
    }
    arguments["prompt"] = prompt.into();
    arguments
}

fn model_name(given: &str) -> &str {
    text::head(given, MODEL_NAME_BYTES)
}

fn usage(metrics: &Metrics) -> Usage {
    Usage {
        input: metrics.prompt_tokens.unwrap_or(0),
        output: metrics.completion_tokens.unwrap_or(0),
        cached: metrics.cached_tokens.unwrap_or(0),
        cache_written: 0,
        micro_usd: metrics.cost_usd.map(braid_shared::money::from_dollars),
    }
}

/// Nothing imported can be resumed, so nothing is paused.
fn outcome(value: &Value) -> Option<Outcome> {
    Outcome::deserialize(value)
        .ok()
        .map(|outcome| if outcome == Outcome::Paused { Outcome::Cancelled } else { outcome })
}

/// A time without an offset is taken as UTC.
fn millis(time: Option<&str>) -> Option<Millis> {
    let time = time?.trim();
    let exact = time.parse::<Timestamp>().or_else(|_| TimeZone::UTC.to_timestamp(time.parse::<DateTime>()?));
    exact.ok()?.as_millisecond().try_into().ok()
}
