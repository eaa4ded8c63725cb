//! A task's `check`: a command that scores a sub-agent's work once it has answered.
//!
//! It is a `bash` call like any other, and a step of that sub-agent, but Braid makes it and no model sees it.

use super::{Exit, Worker};
use crate::config::AgentConfig;
use braid_shared::event::{AttemptWork, Check, ToolCall, ToolCallResult};
use braid_shared::state::{Agent, Call};
use braid_shared::{BASH, Event, Outcome, State, text};
use braid_tools::SubAgent;
use serde_json::{Value, json};
use std::sync::Arc;

const MAX_COMMAND_BYTES: usize = 10_000;
const MAX_OUTPUT_BYTES: usize = 4_000;

/// A project's tests often need more than the default of `bash`, and no model is there to ask for it.
const TIMEOUT_SECONDS: u64 = 600;

const INTERRUPTED: &str = "Braid was interrupted while the check ran, so it runs again.";

/// Why a sub-agent of these types could not run the check among its arguments.
pub fn validate(config: &AgentConfig, arguments: &Value, types: &[SubAgent]) -> Result<(), String> {
    let has_bash = config.has_tool(BASH) && types.iter().all(|kind| kind.allows(BASH));
    match &arguments["check"] {
        Value::Null => Ok(()),
        Value::String(command) if command.trim().is_empty() => Ok(()),
        Value::String(_) if !has_bash => Err("`check` needs the bash tool, which this sub-agent lacks.".into()),
        Value::String(command) if command.len() <= MAX_COMMAND_BYTES => Ok(()),
        _ => Err(format!("`check` must be one shell command of at most {MAX_COMMAND_BYTES} bytes.")),
    }
}

/// What a sub-agent's check said of its work as that is now, if one was begun.
pub fn outcome(state: &State, agent: &Agent) -> Option<Check> {
    let call = state.last_check(agent)?;
    let whole = call.result.as_ref().map_or("It was stopped.".into(), |result| result.result.text());
    let output = text::tail(&whole, MAX_OUTPUT_BYTES);
    let duration_ms = call.ended_at.zip(call.started_at).map_or(0, |(end, start)| end.saturating_sub(start));
    Some(Check { exit_code: call.result.as_ref().and_then(|it| it.exit_code), output: output.into(), duration_ms })
}

/// The same for a model, with up to `room` bytes of output unless it passed.
pub fn verdict(check: &Check, room: usize) -> String {
    let output = text::tail(check.output.trim(), room);
    match check.exit_code {
        Some(0) => "The check passed.".into(),
        Some(_) => format!("The check failed: {output}"),
        None => format!("The check did not run to its end: {output}"),
    }
}

/// An attempt that goes on from another is held to the same check, unless it is given its own.
fn command<'a>(state: &'a State, agent: &Agent) -> Option<&'a str> {
    let mut calls = state.attempt_line(agent.id.task()?);
    calls.find_map(|call| call.argument("check").map(str::trim).filter(|command| !command.is_empty()))
}

fn check_call(state: &State, command: &str, work: Arc<AttemptWork>) -> Event {
    let id = state.next_call_ids().next().expect("ids do not run out");
    let call = ToolCall::new(id, BASH, json!({ "command": command, "timeout": TIMEOUT_SECONDS }));
    Event::ToolCall(ToolCall { checks: Some(work), ..call })
}

impl Worker<'_> {
    /// Whether its answer has been put to its check.
    pub(super) fn is_checked(&self) -> bool {
        self.handle.read(|state, agent| state.last_check(agent).is_some())
    }

    /// Runs the check of a sub-agent that has answered, if it has one.
    pub(super) async fn run_check(&self) -> Result<(), Exit> {
        let (command, isolated) = self.handle.read(|state, it| (command(state, it).map(str::to_owned), it.isolated));
        let (Some(command), Some(task)) = (command, self.handle.id.task()) else { return Ok(()) };
        self.reach_machine().await?;
        // The work is taken first, since what the check writes is no part of it.
        let work = if isolated { self.handle.files().work_in_copy(task).await? } else { AttemptWork::default() };
        self.handle.record_all(|state| vec![check_call(state, &command, work.into())]);
        self.finish_calls().await
    }

    /// Calls again a check that was running when the last process ended. Other commands are left to their model to
    /// repeat, but this one has none, and its attempt could not be compared without it.
    pub(super) async fn repeat_interrupted_check(&self) -> Result<(), Exit> {
        let is_cut_short = |check: &&Call| check.started_at.is_some() && check.result.is_none();
        let cut_short = self.handle.read(|state, agent| state.last_check(agent).filter(is_cut_short).cloned());
        let Some(check) = cut_short else { return Ok(()) };
        self.clear_up_after_check().await?;
        let result = ToolCallResult { outcome: Some(Outcome::Cancelled), ..check.request.result(INTERRUPTED, true) };
        let (command, work) = (check.argument("command").unwrap_or_default(), check.request.checks.clone());
        self.handle.record_all(|state| {
            vec![Event::ToolCallResult(result), check_call(state, command, work.unwrap_or_default())]
        });
        Ok(())
    }

    /// A sub-agent that goes on after its check, because a message came meanwhile, finds its files as it left them.
    pub(super) async fn clear_up_after_check(&self) -> Result<(), Exit> {
        let Some(task) = self.handle.id.task() else { return Ok(()) };
        Ok(self.handle.files().clear_up_after_check(task).await?)
    }
}
