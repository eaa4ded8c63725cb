//! Reading the open session as a whole, and the rows of its chat.

use super::{Guard, Store};
use crate::model::Status;
use crate::model::chat::{self, Content, Row, TaskGroup};
use crate::model::run::{self, RunNotice};
use crate::store::Topic;
use braid_shared::event::Todo;
use braid_shared::state::{Entry, Input, RewindEntry, SessionStatus, Source};
use braid_shared::{CallId, Text};
use std::cell::Ref;

impl Store {
    /// The session's title, which may be empty.
    pub fn title(self) -> Text {
        self.session(&[Topic::Session]).state.title.clone()
    }

    /// Where the session stands.
    pub fn session_status(self) -> SessionStatus {
        self.session(&[Topic::Session]).state.status()
    }

    /// Whether the run is going on.
    pub fn is_running(self) -> bool {
        self.session_status() == SessionStatus::Running
    }

    /// Whether any agent has begun work that has not ended, even if it stands still.
    pub fn has_unfinished_work(self) -> bool {
        self.session(&[Topic::Session, Topic::Roster]).state.has_unfinished_work()
    }

    /// Whether the main agent has read a message.
    pub fn has_begun(self) -> bool {
        !self.session(&[Topic::Chat]).state.main.entries.is_empty()
    }

    /// The agent that produced the session, if it was imported.
    pub fn imported_from(self) -> Option<Text> {
        self.session(&[Topic::Session]).state.imported_from.clone()
    }

    /// What all agents have used, in a line.
    pub fn total_usage(self) -> String {
        self.session(&[Topic::Usage, Topic::Session]).total_usage()
    }

    /// The main agent's plan.
    pub fn todos(self) -> Vec<Todo> {
        self.session(&[Topic::Session]).state.todos.clone()
    }

    /// What the end of the chat says of the run.
    pub fn run_notice(self) -> Option<RunNotice> {
        if self.is_read_only() {
            return None;
        }
        self.session(&[Topic::Session, Topic::Chat, Topic::Roster]).run_notice()
    }

    /// How many messages the user has sent the main agent.
    pub fn messages_sent(self) -> usize {
        self.session(&[Topic::Chat]).chat.messages_sent
    }

    /// The rows that no rewind has taken back, oldest first.
    pub fn shown_rows(self) -> Guard<[usize]> {
        Ref::map(self.session(&[Topic::Chat]), |session| session.chat.shown.as_slice())
    }

    /// One row.
    pub fn row(self, row: usize) -> Option<Guard<Row>> {
        self.part(&[Topic::Row(row)], |session| session.chat.rows.get(row))
    }

    /// The calls in a row of steps or cards.
    pub fn row_calls(self, row: usize) -> Option<Guard<[CallId]>> {
        self.part(&[Topic::Row(row)], |session| match &session.chat.rows.get(row)?.content {
            Content::Calls(ids) | Content::Tasks(ids) => Some(ids.as_slice()),
            Content::Heading(_) | Content::Entry(_) => None,
        })
    }

    /// The group whose heading is in a row.
    pub fn task_group(self, row: usize) -> Option<Guard<TaskGroup>> {
        self.part(&[Topic::Row(row)], |session| session.chat.group(row))
    }

    /// Where that group's todo stands.
    pub fn task_group_status(self, row: usize) -> Option<Status> {
        let at_work = self.is_running() && self.session(&[Topic::Row(row)]).chat.current == Some(row);
        Some(run::todo_status(self.task_group(row)?.todo.status, at_work))
    }

    /// One of the main agent's entries. What it says never changes.
    pub fn entry(self, index: usize) -> Option<Entry> {
        self.session(&[]).state.main.entries.get(index).cloned()
    }

    /// Whether no rewind has taken back one of the main agent's entries.
    pub fn is_in_force(self, entry: usize) -> bool {
        self.session(&[Topic::Rewinds]).chat.is_in_force(entry)
    }

    /// The user's messages that the main agent has not read yet.
    pub fn queued_messages(self) -> Vec<Input> {
        let session = self.session(&[Topic::Chat]);
        session.state.main.inbox.iter().filter(|input| input.source == Source::User).cloned().collect()
    }

    /// The rows that the rewind in the row `marker` took back.
    pub fn rows_taken_back(self, marker: usize) -> Vec<usize> {
        self.session(&[Topic::Rewinds]).chat.folded_under(marker)
    }

    /// Whether a rewind has not itself been taken back.
    pub fn rewind_stands(self, rewind: &RewindEntry) -> bool {
        chat::still_stands(rewind, &self.session(&[Topic::Rewinds]).state)
    }

    /// What a rewind's marker says.
    pub fn describe_rewind(self, rewind: &RewindEntry) -> String {
        chat::describe_rewind(rewind, &self.session(&[Topic::Rewinds]).state)
    }
}
