//! One tool call, and its requests for approval.

use crate::event::{ApprovalRequested, Decision, ProcessEnded, ToolCall, ToolCallResult};
use crate::{AgentId, ApprovalId, CallId, Millis, Outcome, TASK, text};
use serde_json::Value;
use std::sync::Arc;

/// Where a call stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CallStatus {
    /// It waits for the user's approval.
    Waiting,
    /// It is running, or about to.
    Running,
    /// It is unfinished, and stands still until the session is resumed.
    Paused,
    /// It has its result. The outcome is never [`Outcome::Paused`].
    Ended(Outcome),
}

/// A tool call and what came of it.
#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    /// The call as it was made.
    pub request: ToolCall,
    /// The agent that made it.
    pub agent: AgentId,
    /// Its position in that agent's [steps](super::Agent::steps). Absent if it was skipped.
    pub step: Option<usize>,
    /// The index of the entry that made it, in that agent's [entries](super::Agent::entries).
    pub entry: usize,
    /// The record that made it.
    pub called_seq: u64,
    /// When it was made.
    pub called_at: Millis,
    /// When it began to run, if it can have an effect.
    pub started_at: Option<Millis>,
    /// Whether it is a command that ran outside the sandbox.
    pub unsandboxed: bool,
    /// How its command ended, if that ran in the background.
    pub process_ended: Option<Arc<ProcessEnded>>,
    /// When it ended.
    pub ended_at: Option<Millis>,
    /// The record that ended it.
    pub ended_seq: Option<u64>,
    /// Its result.
    pub result: Option<ToolCallResult>,
    /// The arguments that the user put in place of the model's.
    pub edited: Option<Arc<Value>>,
    /// Its requests for approval, oldest first.
    pub approvals: Vec<ApprovalId>,
    /// Where its changes are in [`State::history`](crate::State::history).
    pub changes: Vec<usize>,
}

/// A request for approval and its answer.
#[derive(Debug, Clone, PartialEq)]
pub struct Approval {
    /// The request.
    pub request: ApprovalRequested,
    /// The agent that asks.
    pub agent: AgentId,
    /// When it asked.
    pub asked_at: Millis,
    /// When it was answered, or its call ended without an answer.
    pub settled_at: Option<Millis>,
    /// The answer.
    pub answer: Option<Decision>,
}

impl Call {
    /// Its id.
    pub fn id(&self) -> CallId {
        self.request.tool_call_id
    }

    /// Whether it starts a sub-agent, whose id is then the call's.
    pub fn is_task(&self) -> bool {
        (self.request.tool_name == TASK || self.request.group.is_some()) && !self.request.unavailable
    }

    /// The agent whose doing its changes to files are. Those of a `task` call, such as a merge, are its sub-agent's.
    pub fn writer(&self) -> AgentId {
        if self.is_task() { AgentId::Task(self.id()) } else { self.agent }
    }

    /// The arguments that it runs with: the user's if they edited them, or else the model's.
    pub fn parameters(&self) -> &Arc<Value> {
        self.edited.as_ref().unwrap_or(&self.request.parameters)
    }

    /// One argument, if it is a string.
    pub fn argument(&self, name: &str) -> Option<&str> {
        let brief = self.request.brief.as_deref().filter(|_| name == "prompt");
        brief.or_else(|| self.parameters().get(name)?.as_str())
    }

    /// What it acts on, in a short line: the path, command, pattern or address.
    pub fn subject(&self) -> String {
        let names =
            ["file_path", "command", "pattern", "url", "description", "path", "name", "query", "question", "plan"];
        text::headline(names.iter().find_map(|name| self.argument(name)).unwrap_or_default(), 160)
    }
}
