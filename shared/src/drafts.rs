//! The text that has arrived in deltas and that no record has superseded yet.

use crate::{AgentId, CallId, Delta, DeltaKind, Event, Frame, Record, Text, text};
use std::collections::HashMap;

/// How much of a running command's output is held. Older output is dropped.
const OUTPUT_BYTES: usize = 32 * 1024;

/// Every agent's draft.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Drafts(HashMap<AgentId, Draft>);

/// What one agent has under way.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Draft {
    /// The reply so far.
    pub text: String,
    /// Its reasoning so far.
    pub reasoning: String,
    /// Its calls so far, in the order of their `index`.
    pub calls: Vec<DraftCall>,
    /// The latest output of each running command.
    pub outputs: Vec<(CallId, String)>,
}

/// A call whose arguments are still arriving.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct DraftCall {
    /// Its position in the reply.
    pub index: usize,
    /// The tool, once it is known.
    pub tool_name: Option<Text>,
    /// The start of a JSON object.
    pub arguments: String,
}

impl Drafts {
    /// One agent's draft, if it has anything under way.
    pub fn of(&self, agent: AgentId) -> Option<&Draft> {
        self.0.get(&agent)
    }

    /// Follows the stream.
    pub fn apply(&mut self, frame: &Frame) {
        match frame {
            Frame::CaughtUp => self.0.clear(),
            Frame::Record(record) => self.supersede(record),
            Frame::Delta(delta) => self.push(delta),
        }
    }

    /// Appends a delta.
    pub fn push(&mut self, delta: &Delta) {
        let draft = self.0.entry(delta.agent).or_default();
        match (delta.kind, delta.tool_call_id) {
            (DeltaKind::Text, _) => draft.text.push_str(&delta.text),
            (DeltaKind::Reasoning, _) => draft.reasoning.push_str(&delta.text),
            (DeltaKind::Arguments, _) => {
                let at = draft.calls.binary_search_by_key(&delta.index, |call| call.index).unwrap_or_else(|at| {
                    draft.calls.insert(at, DraftCall { index: delta.index, ..DraftCall::default() });
                    at
                });
                let call = &mut draft.calls[at];
                call.tool_name = delta.tool_name.clone().or(call.tool_name.take());
                call.arguments.push_str(&delta.text);
            }
            (DeltaKind::Output, Some(id)) => {
                let at = draft.outputs.iter().rposition(|(call, _)| *call == id).unwrap_or_else(|| {
                    draft.outputs.push((id, String::new()));
                    draft.outputs.len() - 1
                });
                let output = &mut draft.outputs[at].1;
                output.push_str(&delta.text);
                output.drain(..output.len() - text::tail(output, OUTPUT_BYTES).len());
            }
            (DeltaKind::Output, None) => {}
        }
    }

    /// Drops whatever a record completes or voids.
    pub fn supersede(&mut self, record: &Record) {
        match &record.event {
            Event::AssistantMessage(_)
            | Event::ModelRetry(_)
            | Event::Compacted(_)
            | Event::RunFinished(_)
            | Event::AgentPaused(_) => {
                self.0.remove(&record.agent);
            }
            Event::ToolCallResult(result) => {
                self.0.remove(&result.tool_call_id.into());
                if let Some(draft) = self.0.get_mut(&record.agent) {
                    draft.outputs.retain(|(call, _)| *call != result.tool_call_id);
                    if *draft == Draft::default() {
                        self.0.remove(&record.agent);
                    }
                }
            }
            Event::Interrupted(_) => self.0.clear(),
            _ => {}
        }
    }

    /// The fewest deltas that add up to these drafts.
    pub fn into_deltas(self) -> Vec<Delta> {
        let mut deltas = Vec::new();
        for (agent, draft) in self.0 {
            let prose = [(DeltaKind::Reasoning, draft.reasoning), (DeltaKind::Text, draft.text)];
            let prose = prose.into_iter().filter(|(_, text)| !text.is_empty());
            deltas.extend(prose.map(|(kind, text)| Delta::new(kind, agent, text)));
            deltas.extend(draft.calls.into_iter().map(|DraftCall { index, tool_name, arguments }| Delta {
                index,
                tool_name,
                ..Delta::new(DeltaKind::Arguments, agent, arguments)
            }));
            let output = |(id, text)| Delta { tool_call_id: Some(id), ..Delta::new(DeltaKind::Output, agent, text) };
            deltas.extend(draft.outputs.into_iter().map(output));
        }
        deltas
    }
}
