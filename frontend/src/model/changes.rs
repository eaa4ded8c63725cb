//! The Changes view's scopes, and its words.

use super::code;
use crate::t;
use braid_shared::api::{ChangedFile, DiffRow, FileStatus, Opaque, RowKind, Scope};
use braid_shared::state::{Entry, Source, latest_in_force};
use braid_shared::{AgentId, CallId, FileChange, State, Text};
use std::collections::BTreeSet;

/// One recorded change to a file.
#[derive(Clone, PartialEq)]
pub struct StepChange {
    /// The change.
    pub change: FileChange,
    /// The step that made it, if that is to be named.
    pub call: Option<CallId>,
}

/// A scope as the query of a request.
pub fn query(scope: Scope) -> String {
    let turn = scope.turn.map(|turn| format!("&turn={turn}")).unwrap_or_default();
    let task = scope.sub_agent_task_id.map(|task| format!("&sub_agent_task_id={task}")).unwrap_or_default();
    let attempt = scope.attempt.map(|attempt| format!("&attempt={attempt}")).unwrap_or_default();
    format!("main_agent={}{turn}{task}{attempt}", scope.main_agent)
}

/// The one agent that a scope is limited to.
pub fn agent_of(scope: Scope) -> Option<AgentId> {
    scope.sub_agent_task_id.map(AgentId::Task).or(scope.main_agent.then_some(AgentId::Main))
}

/// The message of the turn that ends before the main agent's entry `end`, if anything was done in answer to it.
pub fn turn_before(state: &State, end: usize) -> Option<u64> {
    let mut is_answered = false;
    for (_, entry) in latest_in_force(state.main.entries.get(..end)?) {
        match entry {
            Entry::Input(input) if input.source == Source::User => return is_answered.then_some(input.seq),
            entry => is_answered |= matches!(entry, Entry::Reply(_) | Entry::UserTask(_)),
        }
    }
    None
}

/// The user's last message that the main agent has read.
pub fn latest_turn(state: &State) -> Option<u64> {
    latest_in_force(&state.main.entries).find_map(|(_, entry)| match entry {
        Entry::Input(input) if input.source == Source::User => Some(input.seq),
        _ => None,
    })
}

/// The agents that changed files in a turn, or in the session. A group stands for its members.
pub fn writers(state: &State, turn: Option<u64>) -> BTreeSet<AgentId> {
    let entries = state.changes_in(Scope { turn, ..Scope::default() });
    entries
        .iter()
        .filter_map(|entry| Some(state.shown_under(state.call(entry.files.tool_call_id?)?.writer())))
        .collect()
}

/// Each change that the steps in a scope made, by file and then in order.
pub fn step_changes(state: &State, scope: Scope) -> Vec<StepChange> {
    let mut changes = Vec::new();
    for entry in state.changes_in(scope) {
        let call = entry.files.tool_call_id;
        changes.extend(entry.files.changes.iter().map(|change| StepChange { change: change.clone(), call }));
    }
    changes.sort_by(|a, b| a.change.path.cmp(&b.change.path));
    changes
}

/// How many files the steps in a scope changed, whether or not that has been taken back.
pub fn touched_files(state: &State, scope: Scope) -> usize {
    let changes = state.changes_in(scope).into_iter().flat_map(|entry| &entry.files.changes);
    changes.map(|change| &change.path).collect::<BTreeSet<&Text>>().len()
}

/// What a file's heading says beside its counts.
pub fn notes(file: &ChangedFile) -> Vec<String> {
    let status = match file.status {
        FileStatus::Created => Some(t!("new").into()),
        FileStatus::Deleted => Some(t!("deleted").into()),
        FileStatus::Changed => None,
    };
    let renamed = file.renamed_from.as_ref().map(|path| t!("renamed from {path}", path));
    let modes = file.old_mode.zip(file.version.as_ref());
    let mode =
        modes.map(|(old, new)| t!("mode {old} → {new}", old = format!("{old:o}"), new = format!("{:o}", new.mode)));
    [status, renamed, mode].into_iter().flatten().collect()
}

/// What stands in place of the lines of a file that has none to show.
pub fn why_no_lines(file: &ChangedFile) -> &'static str {
    match file.opaque {
        Some(Opaque::Binary) => t!("This file cannot be compared as text."),
        Some(Opaque::Link) => t!("This is a symbolic link."),
        Some(Opaque::TooLarge) => t!("This file is too large to compare."),
        Some(Opaque::NotKept) => t!("This file's content was not kept."),
        None => t!("No line of text changed."),
    }
}

/// What is to be said of a line that its text does not show.
pub fn remarks(row: &DiffRow) -> Vec<&'static str> {
    let is_replaced = row.kind == RowKind::Added && row.number.is_none();
    let remarks = [
        (row.guessed, t!("guess")),
        (is_replaced, t!("since replaced")),
        (row.cut, t!("line cut short")),
        (row.crlf, "CRLF"),
        (row.unterminated, t!("no line ending")),
    ];
    remarks.into_iter().filter_map(|(applies, remark)| applies.then_some(remark)).collect()
}

/// A row's text as HTML.
pub fn html(row: &DiffRow, tokens: Option<&Vec<u32>>) -> String {
    let mut html = String::new();
    code::push_tokens(&mut html, &row.text, tokens);
    code::in_reading_order(&html)
}
