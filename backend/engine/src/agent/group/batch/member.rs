//! The sub-agent of one item: its brief, and the check of its result.

use super::{arguments, own_call, read};
use crate::agent::{Exit, Worker};
use crate::handle::Handle;
use braid_shared::event::ToolCall;
use braid_shared::state::{Entry, Input};
use braid_shared::{Event, News, Reason, TASK, Text, text};
use braid_tools::batch::{Arguments, ResultSchema, fill_prompt};
use serde_json::json;
use std::sync::Arc;

/// How often an invalid result goes back to its sub-agent.
const CORRECTIONS: usize = 2;

const LABEL_BYTES: usize = 80;

const PLAIN_RESULT: &str = "Your last message goes into a table as it is, so give only the result.";

/// Gives the next `count` pending items to new sub-agents.
pub fn start(handle: &Handle, arguments: &Arguments, count: usize) {
    let instructions = schema(handle).map_or(PLAIN_RESULT.into(), |schema| schema.instructions());
    let items: Vec<(usize, Text)> = read(handle, |_, group| {
        let item = |index: &usize| Some((*index, group.batch.as_ref()?.items.get(*index)?.clone()));
        group.pending.iter().take(count).filter_map(item).collect()
    });
    let task = |(index, item): (usize, Text)| {
        let prompt = format!("{}\n\n{instructions}", fill_prompt(&arguments.prompt, &item));
        let mut parameters = json!({ "description": text::headline(&item, LABEL_BYTES), "prompt": prompt });
        if let Some(kind) = &arguments.subagent_type {
            parameters["subagent_type"] = json!(kind);
        }
        (index, parameters)
    };
    let tasks: Vec<_> = items.into_iter().map(task).collect();
    handle.record_all(|state| {
        let call = |(id, (index, parameters))| ToolCall { member: Some(index), ..ToolCall::new(id, TASK, parameters) };
        state.next_call_ids().zip(tasks).map(call).map(Event::ToolCall).collect()
    });
    handle.wake_supervisor();
}

/// The schema of the batch that an agent is, or is a member of.
pub fn schema(handle: &Handle) -> Option<Arc<ResultSchema>> {
    let call = handle.read(|state, agent| {
        let batch = if agent.member.is_some() { state.agent(agent.parent)? } else { agent };
        batch.group.as_ref()?.batch.as_ref()?;
        Some(own_call(state, batch).clone())
    })?;
    handle.schemas().of(call.id(), || arguments(&call).ok()?.schema().ok()?)
}

/// What the row of a batch's member gets: its answer, which with a schema is compact JSON.
pub fn result(handle: &Handle) -> Option<Text> {
    let answer = handle.read(|state, agent| state.group_of(agent)?.batch.as_ref().and(agent.answer().cloned()))?;
    let valid = schema(handle).and_then(|schema| schema.validate(&answer).ok());
    Some(handle.redact(valid.as_deref().unwrap_or(answer.trim())))
}

impl Worker<'_> {
    /// Has a batch's member answer again if its answer does not satisfy the schema, or fails it.
    pub(in crate::agent) fn check_result(&self) -> Result<(), Exit> {
        let handle = self.handle;
        let Some(schema) = schema(handle) else { return Ok(()) };
        let answer = handle.read(|_, agent| agent.answer().cloned().unwrap_or_default());
        let Err(problem) = schema.validate(&answer) else { return Ok(()) };
        let is_correction = |entry: &&Entry| matches!(entry, Entry::Input(Input { news: Some(news), .. }) if matches!(**news, News::InvalidResult { .. }));
        let corrections =
            handle.read(|_, agent| agent.entries[agent.inherited()..].iter().filter(is_correction).count());
        let detail = handle.redact(&problem);
        if corrections >= CORRECTIONS {
            return Err(Exit::Failed(Reason::InvalidResult { detail }));
        }
        handle.tell(News::InvalidResult { detail });
        Ok(())
    }
}
