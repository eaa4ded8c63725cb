//! One row of a batch's table.

use super::{Batch, failure};
use crate::model::Status;
use braid_shared::event::ToolCallResult;
use braid_shared::state::{Agent, AgentStatus};
use braid_shared::{CallId, Millis, Outcome, Usage};
use serde_json::Value;

/// What has come of an item.
#[derive(Clone, PartialEq, Debug)]
pub struct Row {
    /// Where its sub-agent stands.
    pub status: Status,
    /// What stands in the result's columns.
    pub content: Content,
    /// How long its sub-agent has worked.
    pub millis: Option<u64>,
    /// What that has used.
    pub usage: Usage,
}

/// What stands in a row's result columns.
#[derive(Clone, PartialEq, Debug)]
pub enum Content {
    /// The result: a value for each column, or else the whole of it.
    Cells(Vec<String>),
    /// Why there is none.
    Error(String),
    /// What its sub-agent is doing.
    Activity(String),
    /// Nothing but its status.
    Nothing,
}

/// Who has an item.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Slot {
    /// This sub-agent.
    Member(CallId),
    /// Nobody: it waits for its turn, or the batch ended before that.
    Empty(Status),
}

impl Slot {
    /// Its sub-agent, if it has one.
    pub fn member(self) -> Option<CallId> {
        if let Self::Member(member) = self { Some(member) } else { None }
    }
}

/// Which items are to be done again.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Redo {
    /// The one of this index.
    One(usize),
    /// Those that failed.
    Failed,
    /// Those that were stopped or never begun.
    Remaining,
}

impl Batch<'_> {
    /// Who has an item. One that waits to be done again has nobody.
    pub fn slot(&self, index: usize) -> Slot {
        if self.run.is_live() && self.group.pending.contains(&index) {
            return Slot::Empty(Status::Queued);
        }
        self.group.members.get(index).copied().flatten().map_or(Slot::Empty(Status::Denied), Slot::Member)
    }

    /// The indexes of those items.
    pub fn items_to_redo(&self, which: Redo) -> Vec<usize> {
        let is_wanted = |index: &usize| match which {
            Redo::One(only) => *index == only,
            Redo::Failed => self.ending(*index) == Some(Outcome::Failed),
            Redo::Remaining => !matches!(self.ending(*index), Some(Outcome::Completed | Outcome::Failed)),
        };
        (0..self.group.members.len()).filter(is_wanted).collect()
    }

    /// How the latest sub-agent that was given an item ended, if it has.
    pub(super) fn ending(&self, index: usize) -> Option<Outcome> {
        if let AgentStatus::Ended(outcome) = self.member(index)?.status { Some(outcome) } else { None }
    }

    /// The latest sub-agent that was given an item.
    pub fn member(&self, index: usize) -> Option<&Agent> {
        self.session.state.agent((*self.group.members.get(index)?)?)
    }

    /// The row of one of its members at the time `now`.
    pub fn row(&self, member: &Agent, now: Millis) -> Row {
        let session = self.session;
        let status = session.status(member.id);
        let result = member.id.task().and_then(|task| session.state.call(task)?.result.as_ref());
        let content = match result {
            Some(result) if result.ending() == Outcome::Completed => Content::Cells(self.cells(result)),
            Some(result) if result.ending() == Outcome::Failed => Content::Error(failure(result)),
            None if status != Status::Waiting => session.activity(member).map_or(Content::Nothing, Content::Activity),
            _ => Content::Nothing,
        };
        Row { status, content, millis: session.work_time(member.id, now), usage: member.usage }
    }

    fn cells(&self, result: &ToolCallResult) -> Vec<String> {
        let call = self.session.state.call(self.id);
        let has_schema =
            call.is_some_and(|call| call.parameters().get("result_schema").is_some_and(|it| !it.is_null()));
        let columns = &self.started.columns;
        match has_schema.then(|| serde_json::from_str::<Value>(&result.result.text()).ok()).flatten() {
            Some(value) if columns.is_empty() || !value.is_object() => vec![cell(&value)],
            Some(value) => columns.iter().map(|name| value.get(&**name).map(cell).unwrap_or_default()).collect(),
            None => vec![result.result.to_string()],
        }
    }
}

pub(super) fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
