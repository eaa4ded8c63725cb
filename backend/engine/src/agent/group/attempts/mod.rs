//! A group of attempts: one brief, given to several sub-agents that each work in a copy of the workspace.

mod keep;
pub mod report;

pub use keep::KeepAttempt;

use crate::agent::{Exit, check, task};
use crate::config::AgentConfig;
use crate::files::attempts::original;
use crate::handle::Handle;
use braid_shared::api::MAX_ATTEMPTS;
use braid_shared::event::{AgentStarted, ToolCall};
use braid_shared::state::Call;
use braid_shared::{CallId, Event, Reason, State, TASK, Text, text};
use serde_json::{Value, json};

/// This leaves room for the attempt's number in a sub-agent's label.
const MAX_LABEL_BYTES: usize = 64;

/// How many attempts the arguments of a `task` call ask for. Without `attempts`, that is one.
pub fn count(arguments: &Value) -> Result<usize, String> {
    let given = match &arguments["attempts"] {
        Value::Null => Some(1),
        Value::String(digits) if digits.trim().is_empty() => Some(1),
        Value::String(digits) => digits.trim().parse().ok(),
        number => number.as_f64().filter(|number| number.fract() == 0.0).map(|number| number as usize),
    };
    let count = given.filter(|count| (1..=MAX_ATTEMPTS).contains(count));
    count.ok_or_else(|| format!("`attempts` must be a whole number from 1 to {MAX_ATTEMPTS}."))
}

/// Why attempts with these arguments cannot start, before anything is spent on them.
pub fn validate(config: &AgentConfig, arguments: &Value) -> Result<(), String> {
    count(arguments)?;
    check::validate(config, arguments, &[task::kind_named(config, arguments["subagent_type"].as_str())?])
}

/// Starts all attempts, and ends when they have.
pub async fn work(handle: &Handle, config: &AgentConfig) -> Result<(), Exit> {
    let failed = |why: &str| Exit::Failed(Reason::other(handle.redact(why)));
    let (call, group) = handle
        .read(|state, agent| Some((state.call(agent.id.task()?)?.clone(), agent.group.clone()?)))
        .expect("a group has a call");
    if !group.live.is_empty() {
        return Err(Exit::Waiting);
    } else if !group.members.is_empty() {
        return if group.tally.completed > 0 { Ok(()) } else { Err(failed("No attempt finished.")) };
    } else if call.request.origin.is_some() {
        return Err(failed("`attempts` start afresh, so they cannot go with `task_id`. Leave out one of the two."));
    }
    handle.read(|state, agent| task::assignment(state, config, agent)).map_err(|why| failed(&why))?;
    validate(config, call.parameters()).map_err(|why| failed(&why))?;

    handle.workspace(true).await?;
    if handle.read(|_, agent| !agent.isolated) {
        let started = AgentStarted { model: Text::default(), instructions: None, isolated: true, surroundings: None };
        handle.record(Event::AgentStarted(started));
    }
    handle.files().prepare_copy(call.id()).await?;
    if handle.cancel.is_cancelled() {
        return Err(Exit::Cancelled);
    }
    handle.record_all(|state| {
        let count = count(call.parameters()).unwrap_or_default();
        let members = state.next_call_ids().zip(0..count).map(|(id, index)| member(state, &call, id, index, count));
        members.map(Event::ToolCall).collect()
    });
    Err(Exit::Waiting)
}

fn member(state: &State, group: &Call, id: CallId, index: usize, count: usize) -> ToolCall {
    let (number, given) = (index + 1, |name| group.argument(name).unwrap_or_default());
    let label = text::headline(state.agent(group.id()).map_or("", |agent| agent.name()), MAX_LABEL_BYTES);
    let prompt = format!(
        "{}\n\n[Braid] This is attempt {number} of {count}. Each has a copy of the workspace, and at most one is \
         kept. Begin your report with a few words that name your approach.",
        given("prompt")
    );
    let mut arguments = json!({ "description": format!("{label}, attempt {number}"), "prompt": prompt });
    for name in ["subagent_type", "check"].into_iter().filter(|name| !given(name).trim().is_empty()) {
        arguments[name] = given(name).into();
    }
    // Which model is paid for is the user's choice alone.
    let models = group.parameters()["models"].as_array().filter(|_| group.request.by_user);
    let model = models.and_then(|models| models.iter().cycle().nth(index)?.as_str()).map(Text::from);
    // A brief that continued an earlier sub-agent makes no sense without that one's context.
    let origin = state.agent(original(state, group.id())).and_then(|first| first.origin);
    ToolCall { member: Some(index), model, origin, ..ToolCall::new(id, TASK, arguments) }
}
