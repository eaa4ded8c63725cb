//! Says in one line what a record means to someone who watches a run.

use braid_shared::event::Wait;
use braid_shared::text::headline;
use braid_shared::{AgentId, Event, MAIN, News, Outcome, Record, State};
use std::collections::{HashMap, HashSet};

const WIDTH: usize = 160;
/// A batch's bar counts the rest.
const MAX_LINES_OF_ITEMS: usize = 10;

/// Words a run's records. Of the thousands of sub-agents that a batch can have, it tells only the first troubles.
#[derive(Default)]
pub struct Progress {
    /// For each batch, the troubles that have been told.
    told: HashMap<AgentId, HashSet<String>>,
}

impl Progress {
    /// The line for a record, if it is worth one. `state` must include the record.
    pub fn line(&mut self, state: &State, record: &Record) -> Option<String> {
        let (agent, text) = describe(state, record)?;
        if let Some(batch) = state.batch_above(agent) {
            let trouble = match &record.event {
                Event::ModelRetry(retry) => retry.error.to_string(),
                Event::ToolCallResult(result) if agent == result.tool_call_id.into() => {
                    (result.ending() == Outcome::Failed).then(|| format!("{agent} {text}"))?
                }
                Event::ToolCallResult(result) if state.is_rejected(state.call(result.tool_call_id)?) => text.clone(),
                Event::AgentPaused(_) | Event::Notice(_) => text.clone(),
                _ => return None,
            };
            let told = self.told.entry(batch).or_default();
            if told.len() == MAX_LINES_OF_ITEMS || !told.insert(trouble) {
                return None;
            }
        }
        Some(format!("{} {}", label(state, agent), headline(&text, WIDTH)))
    }
}

/// Whom a record is about, and what it says.
fn describe(state: &State, record: &Record) -> Option<(AgentId, String)> {
    Some(match &record.event {
        Event::AgentStarted(_) if record.agent != MAIN => (record.agent, "started".into()),
        Event::BatchStarted(batch) => (record.agent, format!("started on {}", count(batch.items.len(), "item"))),
        Event::BatchMoved(moved) => (record.agent, format!("saves its rows to {} now", moved.output_file)),
        Event::AttemptKept(kept) => (kept.task_id.into(), "kept".into()),
        Event::ToolCall(call) if call.member.is_some() || call.is_standalone() => return None,
        Event::ToolCall(call) => {
            let call = state.call(call.tool_call_id)?;
            (record.agent, format!("{} {}", call.request.tool_name, call.subject()))
        }
        Event::ToolCallResult(result) if state.is_rejected(state.call(result.tool_call_id)?) => {
            (record.agent, format!("{} was rejected", result.tool_name))
        }
        Event::ToolCallResult(result) if state.call(result.tool_call_id)?.is_task() => {
            let text = match result.ending() {
                Outcome::Completed if state.group(result.tool_call_id).is_some() => "done".into(),
                Outcome::Completed => {
                    format!("done in {}", count(state.agent(result.tool_call_id)?.steps.len(), "step"))
                }
                Outcome::Failed => match &result.reason {
                    Some(reason) => format!("failed: {reason}"),
                    None => format!("failed: {}", result.result),
                },
                Outcome::Cancelled | Outcome::Paused => "stopped".into(),
            };
            (result.tool_call_id.into(), text)
        }
        Event::Placed(placed) => match placed.wait {
            None => (record.agent, format!("on {}: {}", placed.machine, placed.detail)),
            Some(Wait::Start | Wait::Files) => return None,
            Some(wait) => (record.agent, format!("on {}: {wait}. {}", placed.machine, placed.detail)),
        },
        Event::AgentPaused(paused) => (record.agent, format!("paused: {}", paused.reason)),
        Event::ToolCallResult(result) if result.is_error => {
            (record.agent, format!("{} failed: {}", result.tool_name, result.result))
        }
        Event::ModelRetry(retry) => {
            (record.agent, format!("trying again in {:.1} s: {}", retry.delay_ms as f64 / 1000.0, retry.error))
        }
        Event::Notice(notice) if matches!(notice.news.as_deref(), Some(News::FellBack { .. })) => {
            (record.agent, notice.text.to_string())
        }
        Event::Compacted(_) => (record.agent, "summarised its context".into()),
        _ => return None,
    })
}

/// An agent's name in brackets. Two sub-agents can share a description, so theirs holds the id too.
pub fn label(state: &State, agent: AgentId) -> String {
    let name = headline(state.agent(agent).map_or("", |agent| agent.name()), 40);
    agent.task().map_or_else(|| format!("[{name}]"), |id| format!("[{id} {name}]"))
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
