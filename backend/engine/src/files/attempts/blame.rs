//! Crediting a line that several attempts wrote to the one that was kept.

use braid_shared::state::HistoryEntry;
use braid_shared::{CallId, FileChange, State};

/// The changes to a file, with those in an attempt's copy moved to where it was kept, and left out if it never was.
pub fn in_order_of_arrival<'a>(state: &'a State, path: &str) -> Vec<(&'a HistoryEntry, &'a FileChange)> {
    let (mut arrived, mut held) = (Vec::new(), Vec::new());
    for change @ (entry, _) in state.changes_to(path) {
        if let Some(attempt) = attempt_at_work(state, entry) {
            held.push((attempt, change));
            continue;
        }
        let goes_on_from = |task: &CallId| Some(state.agent(*task)?.origin?.task_id);
        let writers: Vec<CallId> = std::iter::successors(state.kept_by(entry), goes_on_from).collect();
        arrived.extend(held.iter().filter(|(attempt, _)| writers.contains(attempt)).map(|(_, change)| *change));
        arrived.push(change);
    }
    arrived
}

/// The attempt in whose copy a change was made, if it was.
fn attempt_at_work(state: &State, entry: &HistoryEntry) -> Option<CallId> {
    let call = state.call(entry.files.tool_call_id.filter(|_| entry.files.isolated)?)?;
    state.lineage(call.writer()).filter_map(|agent| agent.id.task()).find(|task| state.attempts_group(*task).is_some())
}
