//! Whose changes an attempt takes the place of: all who had the same brief.

use crate::files::selection::{Selection, is_by, with_descendants};
use braid_shared::state::HistoryEntry;
use braid_shared::{CallId, FileChange, State, Text};
use std::collections::{BTreeSet, HashSet};

/// The argument with which the user's call for attempts names the [`original`] of its brief.
pub const REPEATS: &str = "sub_agent_task_id";

/// The sub-agent or the group that first had the brief of `task`.
pub fn original(state: &State, task: CallId) -> CallId {
    let task = state.attempts_group(task).unwrap_or(task);
    let first_try = || state.attempts(state.agent(task)?).last()?.id.task();
    repeated_by(state, task).or_else(first_try).unwrap_or(task)
}

fn repeated_by(state: &State, group: CallId) -> Option<CallId> {
    state.call(group).filter(|call| call.request.by_user)?.argument(REPEATS)?.parse().ok()
}

/// What the rivals of a group's attempts have in the workspace.
pub fn rival_changes(state: &State, group: CallId) -> Selection {
    let first = original(state, group);
    let (mut rivals, mut unvisited) = (Vec::new(), vec![first]);
    while let Some(task) = unvisited.pop() {
        rivals.push(task);
        unvisited.extend(state.agent(task).into_iter().flat_map(|agent| &agent.retries));
    }
    rivals.extend(state.main.steps.iter().filter(|step| repeated_by(state, **step) == Some(first)));
    let calls = with_descendants(state, rivals);

    // Going back on what made room for an attempt would bring the one before it back.
    let made_room = |entry: &HistoryEntry| {
        entry.goes_back() && entry.files.tool_call_id.is_some_and(|call| state.attempt_work(call).is_some())
    };
    // What could not be taken out of the group's copy, since others had built on it, is part of every attempt's start.
    let start = state.call(group).and_then(|call| call.changes.first()).map(|place| &state.history[*place]);
    let taken_out: HashSet<&Text> = start.iter().flat_map(|it| &it.files.changes).map(|change| &change.path).collect();
    let is_replaced = |entry: &HistoryEntry, change: &FileChange| {
        start.is_none_or(|start| entry.seq > start.seq || taken_out.contains(&change.path))
    };
    Selection::of_parts(state, &BTreeSet::new(), |entry| is_by(entry, &calls) && !made_room(entry), is_replaced)
}
