//! The chat's rows: the main agent's messages, grouped under its todos. Rows are only ever appended.

mod rewind;

pub use rewind::{describe_rewind, still_stands};

use super::{Topic, format, groups};
use crate::plural;
use braid_shared::event::{Todo, TodoStatus};
use braid_shared::state::{Call, Entry};
use braid_shared::{CallId, Event, MAIN, Outcome, Record, State};
use std::collections::HashMap;

/// A todo that was in progress, and how much was done under it.
#[derive(Clone, PartialEq, Debug)]
pub struct TaskGroup {
    /// The todo, with its latest status.
    pub todo: Todo,
    /// How many plain calls it holds.
    pub steps: usize,
    /// How many sub-agents it holds.
    pub sub_agents: usize,
    /// Whether one of its plain calls ran outside the sandbox.
    pub unsandboxed: bool,
}

impl TaskGroup {
    /// Such as "2 steps · 1 sub-agent".
    pub fn counts(&self) -> String {
        let steps = (self.steps > 0).then(|| plural!(self.steps, "{count} step", "{count} steps"));
        let sub_agents =
            (self.sub_agents > 0).then(|| plural!(self.sub_agents, "{count} sub-agent", "{count} sub-agents"));
        format::join(&[steps, sub_agents].map(Option::unwrap_or_default))
    }
}

/// What a row shows.
#[derive(Clone, PartialEq, Debug)]
pub enum Content {
    /// The heading of a group.
    Heading(TaskGroup),
    /// One of the main agent's entries.
    Entry(usize),
    /// Plain calls, one after another.
    Calls(Vec<CallId>),
    /// `task` calls, one after another.
    Tasks(Vec<CallId>),
}

/// One row of the chat.
#[derive(Clone, PartialEq, Debug)]
pub struct Row {
    /// The row of the heading that it stands under. Without one it belongs to the user's turn.
    pub group: Option<usize>,
    /// The index of the main agent's entry that it began with.
    pub entry: usize,
    /// What it shows.
    pub content: Content,
}

/// The chat so far.
#[derive(Default, PartialEq, Debug)]
pub struct Chat {
    /// Its rows, oldest first.
    pub rows: Vec<Row>,
    /// The rows that no rewind has taken back, oldest first.
    pub shown: Vec<usize>,
    /// The heading that new rows go under.
    pub current: Option<usize>,
    /// How many messages the user has sent the main agent.
    pub messages_sent: usize,
    unfinished: Vec<usize>,
    entries: usize,
    /// For each entry up to the latest rewind, whether it is taken back.
    taken_back: Vec<bool>,
    /// For the row of each rewind, the rows that it took back.
    folded: HashMap<usize, Vec<usize>>,
}

impl Chat {
    /// Drops a message that has a `sub_agent_task_id`, and puts any other under the todo that is in progress.
    /// `state` already includes the message.
    pub fn group_messages_into_tasks(&mut self, message: &Record, state: &State, changed: &mut Vec<Topic>) {
        if message.agent != MAIN {
            return;
        }
        changed.push(Topic::Chat);
        for (index, entry) in state.main.entries.iter().enumerate().skip(self.entries) {
            let hidden = match entry {
                Entry::Reply(reply) => reply.message.text.trim().is_empty() && reply.message.reasoning.is_empty(),
                Entry::UserTask(_) => true,
                Entry::Input(_) | Entry::Compacted(_) | Entry::Halted(..) | Entry::Rewound(_) => false,
            };
            self.entries = index + 1;
            if !hidden {
                self.push(Content::Entry(index));
            }
        }
        match &message.event {
            Event::UserMessage(_) => self.messages_sent += 1,
            Event::ToolCall(request) if request.todos().is_some() => self.replan(&state.todos, changed),
            Event::ToolCall(request) => {
                if let Some(call) = state.call(request.tool_call_id).filter(|call| !groups::is_further_run(call)) {
                    self.add_call(call, changed);
                }
            }
            Event::ToolStarted(started) if started.unsandboxed => self.mark_unsandboxed(started.tool_call_id, changed),
            Event::RunFinished(finished) if matches!(finished.outcome, Outcome::Completed | Outcome::Cancelled) => {
                changed.extend(self.current.take().map(Topic::Row));
            }
            Event::Rewound(rewound) if rewound.conversation => self.rewind(state, changed),
            _ => {}
        }
    }

    /// The group whose heading is in that row.
    pub fn group(&self, row: usize) -> Option<&TaskGroup> {
        if let Content::Heading(group) = &self.rows.get(row)?.content { Some(group) } else { None }
    }

    fn push(&mut self, content: Content) {
        self.shown.push(self.rows.len());
        self.rows.push(Row { group: self.current, entry: self.entries.saturating_sub(1), content });
    }

    fn update_headings(&mut self, todos: &[Todo]) {
        self.unfinished.retain(|&row| {
            let Content::Heading(group) = &mut self.rows[row].content else { return false };
            let Some(todo) = todos.iter().find(|todo| todo.content == group.todo.content) else { return false };
            group.todo.status = todo.status;
            todo.status != TodoStatus::Completed
        });
    }

    fn replan(&mut self, todos: &[Todo], changed: &mut Vec<Topic>) {
        changed.extend(self.unfinished.iter().copied().map(Topic::Row));
        self.update_headings(todos);
        let active = todos.iter().find(|todo| todo.status == TodoStatus::InProgress);
        if active != self.current.and_then(|row| self.group(row)).map(|group| &group.todo) {
            self.current = None;
            if let Some(todo) = active {
                let group = TaskGroup { todo: todo.clone(), steps: 0, sub_agents: 0, unsandboxed: false };
                self.push(Content::Heading(group));
                self.current = Some(self.rows.len() - 1);
                self.unfinished.extend(self.current);
            }
        }
    }

    /// A finished todo folds its steps away, so its heading must say that one of them left the sandbox.
    fn mark_unsandboxed(&mut self, call: CallId, changed: &mut Vec<Topic>) {
        // The call is of the latest reply, and ids are minted in order, so this looks at only a few rows.
        let has_call = |row: &&Row| matches!(&row.content, Content::Calls(ids) if ids.first() <= Some(&call));
        if let Some(heading) = self.rows.iter().rfind(has_call).and_then(|row| row.group)
            && let Content::Heading(group) = &mut self.rows[heading].content
        {
            group.unsandboxed = true;
            changed.push(Topic::Row(heading));
        }
    }

    fn add_call(&mut self, call: &Call, changed: &mut Vec<Topic>) {
        let (id, is_task) = (call.id(), call.is_task());
        match self.rows.last_mut().filter(|row| row.group == self.current).map(|row| &mut row.content) {
            Some(Content::Tasks(ids)) if is_task => ids.push(id),
            Some(Content::Calls(ids)) if !is_task => ids.push(id),
            _ => self.push(if is_task { Content::Tasks(vec![id]) } else { Content::Calls(vec![id]) }),
        }
        changed.push(Topic::Row(self.rows.len() - 1));
        if let Some(row) = self.current
            && let Content::Heading(group) = &mut self.rows[row].content
        {
            if is_task {
                group.sub_agents += 1;
            } else {
                group.steps += 1;
            }
            changed.push(Topic::Row(row));
        }
    }
}
