//! What the user has typed into a request or a dialog, and not sent yet. It is kept for as long as the tab.

use super::page;
use crate::net::tab_storage;
use braid_shared::{ApprovalId, CallId};

/// A text field, with what it is about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Field {
    /// An answer in the user's own words.
    Answer(ApprovalId),
    /// Their version of a plan.
    Plan(ApprovalId),
    /// What they want changed in a plan.
    Comment(ApprovalId),
    /// Their version of a call's arguments.
    Arguments(ApprovalId),
    /// The new text of their message with this `seq`.
    Message(u64),
    /// What they want to tell a sub-agent, or its next attempt.
    Instruction(CallId),
    /// The brief for new attempts.
    Brief,
    /// Their merge of a sub-agent's file, by the hash of its path.
    Merged(CallId, u64),
}

fn key(field: Field) -> String {
    let about = match field {
        Field::Answer(id) => format!("{id} Answer"),
        Field::Plan(id) => format!("{id} Plan"),
        Field::Comment(id) => format!("{id} Comment"),
        Field::Arguments(id) => format!("{id} Arguments"),
        Field::Message(seq) => format!("{seq} Message"),
        Field::Instruction(task) => format!("{task} Instruction"),
        Field::Brief => "Brief".into(),
        Field::Merged(task, path) => format!("{task} {path} Merged"),
    };
    format!("answer {} {about}", page().open.as_ref().map_or("", |session| session.as_str()))
}

/// What was typed into a field, if anything.
pub fn draft(field: Field) -> Option<String> {
    Some(tab_storage::get(&key(field))).filter(|text| !text.is_empty())
}

/// Keeps what is in a field, where the browser allows that.
pub fn keep(field: Field, text: &str) {
    tab_storage::set(&key(field), text);
}
