//! What the main agent is told of attempts that have ended.

use crate::agent::check;
use crate::files::describe_not_copied;
use braid_shared::event::{AttemptWork, ToolCallResult};
use braid_shared::{CallId, FileList, KEEP_ATTEMPT, Outcome, State, text};
use std::fmt::Write;

/// The most of one attempt's report that a comparison has, where the reader's window is large.
const MAX_REPORT_BYTES: usize = 1_000;

/// All members of a group side by side, in about `limit` bytes. Absent if it never had any.
pub fn comparison(state: &State, group: CallId, limit: usize) -> Option<String> {
    let members = &state.group(group)?.members;
    let room = (limit.checked_div(members.len())? / 3).min(MAX_REPORT_BYTES);
    let mut words = how_to_keep(state, group);
    for (index, task) in members.iter().flatten().enumerate() {
        let (agent, result) = (state.agent(*task)?, state.call(*task)?.result.as_ref()?);
        let model = if agent.model.is_empty() { "no model" } else { &agent.model };
        let _ = write!(words, "\n\nAttempt {}, task_id {task}, {model}: {}.", index + 1, ending(result));
        words.extend(result.attempt.as_deref().map(|work| format!("\n{}", facts(work, room))));
        let whole = result.result.text();
        let report = text::head(&whole, room);
        let _ = write!(words, "\nReport: {report}{}", if report.len() < whole.len() { " […]" } else { "" });
    }
    Some(words)
}

/// What follows the report of a retry or continuation of an attempt.
pub fn follow_up(state: &State, group: CallId, work: &AttemptWork) -> String {
    format!("\n\nThis is a further attempt. {}\n{}", how_to_keep(state, group), facts(work, MAX_REPORT_BYTES))
}

fn how_to_keep(state: &State, group: CallId) -> String {
    let in_workspace = match state.group(group).and_then(|group| group.kept) {
        Some(kept) => format!("Only the work of {kept} is in the workspace."),
        None => "No attempt's work is in the workspace yet.".into(),
    };
    match state.call(group).is_some_and(|call| call.request.by_user) {
        true => format!("{in_workspace} The user asked for these attempts, and chooses. Keep none unless they ask."),
        false => format!("{in_workspace} To keep one, call {KEEP_ATTEMPT} with its task_id."),
    }
}

fn ending(result: &ToolCallResult) -> &'static str {
    match result.ending() {
        Outcome::Completed => "finished",
        Outcome::Failed => "failed",
        Outcome::Cancelled | Outcome::Paused => "stopped",
    }
}

fn facts(work: &AttemptWork, room: usize) -> String {
    let mut words = match FileList::of(&work.changes) {
        Some(files) => format!("Changes: +{} -{} in {files}.", work.added, work.removed),
        None => "Changes: none.".into(),
    };
    words.extend(set_aside(work));
    words.extend(describe_not_copied(&work.not_copied).map(|lack| format!(" {lack}")));
    words.extend(work.check.as_ref().map(|check| format!("\n{}", check::verdict(check, room))));
    words
}

/// What keeping an attempt does not bring, and where that is.
pub fn set_aside(work: &AttemptWork) -> Option<String> {
    let folder = work.set_aside_in.as_ref()?;
    Some(match work.left_out.is_empty() {
        true => format!(" The ignored files that it made are in {folder}."),
        false => {
            let paths = text::headline(&work.left_out.join(", "), MAX_REPORT_BYTES);
            format!(" Left out as protected, too large or of unknown origin, and saved in {folder}: {paths}.")
        }
    })
}
