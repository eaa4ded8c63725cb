//! What the log says that agents know of files, and who wrote them.

use super::Files;
use super::attempts::in_order_of_arrival;
use super::recorder::latest_change;
use super::selection::with_descendants;
use crate::blocking::blocking;
use crate::error::{Error, Result};
use crate::log::Log;
use braid_shared::api::{Authorship, Blame};
use braid_shared::state::{Agent, Call, Entry, HistoryEntry, latest_in_force};
use braid_shared::{AgentId, BASH, FileChange, FileVersion, Hash, State, Text};
use braid_tools::is_built_in;
use braid_workspace::History;
use braid_workspace::changes::{Revision, blame};
use std::collections::BTreeMap;
use std::sync::Arc;

pub const WRITE_FILE: &str = "write_file";
const EDIT_FILE: &str = "edit_file";

/// The log's answers for the workspace, or for a worktree.
pub struct LoggedHistory {
    pub log: Arc<Log>,
    pub isolated: bool,
}

impl History for LoggedHistory {
    fn seen(&self, agent: AgentId, path: &str) -> Option<Hash> {
        self.log.read(|state| seen(state, state.agent(agent)?, path))
    }

    fn writer(&self, path: &str, version: &FileVersion) -> Option<Text> {
        self.log.read(|state| {
            let mut changes = state.changes_to(path).rev().filter(|(entry, _)| entry.files.isolated == self.isolated);
            let (entry, change) = changes.next()?;
            if change.after.as_ref() != Some(version) {
                return None;
            } else if entry.is_revert {
                return Some("the user's undo, redo, rewind or revert".into());
            }
            let call = call_of(state, entry)?;
            let name = state.agent(call.writer())?.mention();
            let is_hooks = |(entry, _): (&HistoryEntry, _)| is_by_hook(state, entry);
            let writer = if call.request.tool_name == BASH {
                format!("a command of {name}")
            } else if is_by_hook(state, entry) {
                "a hook".into()
            } else if is_unseen_edit(state, entry)
                && changes.find(|(earlier, _)| !is_unseen_edit(state, earlier)).is_some_and(is_hooks)
            {
                // An agent would not see how its own edit could have made what it read stale.
                return Some(format!("{name} (on top of a change by a hook)").into());
            } else {
                return Some(name);
            };
            Some(if entry.guessed { format!("{writer} or someone else").into() } else { writer.into() })
        })
    }
}

/// A batch may replace the rows that it last wrote, and before its first write, whatever its caller may.
fn seen(state: &State, agent: &Agent, path: &str) -> Option<Hash> {
    if agent.group.is_some() {
        let mut runs = state.attempts(agent).filter_map(|run| state.call(run.id.task()?));
        let own = runs.find_map(|run| shown_by(state, run, path));
        return own.or_else(|| seen(state, state.agent(agent.parent)?, path));
    }
    let calls = latest_in_force(&agent.entries).flat_map(|(_, entry)| entry.calls().iter().rev());
    calls.filter_map(|call| state.call(*call)).find_map(|call| shown_by(state, call, path))
}

fn call_of<'a>(state: &'a State, entry: &HistoryEntry) -> Option<&'a Call> {
    state.call(entry.files.tool_call_id?)
}

/// Only commands say whether they are guessed, so under a tool that runs none, such a change is a hook's.
fn is_by_hook(state: &State, entry: &HistoryEntry) -> bool {
    let runs_none =
        |call: &Call| is_built_in(&call.request.tool_name) && call.request.tool_name != BASH && !call.is_task();
    entry.files.guessed.is_some() && call_of(state, entry).is_some_and(runs_none)
}

/// Whether a change is an edit of a version that its agent had not read.
fn is_unseen_edit(state: &State, entry: &HistoryEntry) -> bool {
    let is_unseen = |call: &Call| call.result.as_ref().is_some_and(|result| result.seen.is_none());
    entry.files.guessed.is_none()
        && call_of(state, entry).is_some_and(|call| call.request.tool_name == EDIT_FILE && is_unseen(call))
}

/// The version of a file that a call read or wrote whole.
fn shown_by(state: &State, call: &Call, path: &str) -> Option<Hash> {
    if call.request.is_batch() {
        let mut changes = call.changes.iter().rev().flat_map(|place| &state.history[*place].files.changes);
        return changes.find(|change| change.path == path)?.after.as_ref()?.hash.clone();
    }
    match call.result.as_ref()?.seen.as_ref() {
        Some(seen) => (seen.path == path).then(|| seen.hash.clone()),
        None if call.request.tool_name == WRITE_FILE => {
            // Only commands say whether they are guessed, and those of this call are its hooks.
            let own = call.changes.iter().map(|place| &state.history[*place].files).filter(|it| it.guessed.is_none());
            let mut changes = own.flat_map(|files| &files.changes);
            changes.find(|change| change.path == path)?.after.as_ref()?.hash.clone()
        }
        None => None,
    }
}

/// The files that the steps which a sub-agent took over had changed, and that are no longer as those left them.
pub fn outdated_files(state: &State, agent: &Agent) -> Vec<FileChange> {
    let steps = agent.entries[..agent.inherited()].iter().flat_map(Entry::calls).copied();
    let mut places: Vec<usize> = with_descendants(state, steps)
        .iter()
        .filter_map(|call| state.call(*call))
        .flat_map(|call| call.changes.clone())
        .collect();
    places.sort_unstable();
    let changes = places.iter().flat_map(|place| &state.history[*place].files.changes);
    let believed: BTreeMap<&str, &FileChange> = changes.map(|change| (&*change.path, change)).collect();
    let is_outdated =
        |change: &&FileChange| latest_change(state, &change.path).is_none_or(|(_, last)| last.after != change.after);
    believed.into_values().filter(is_outdated).cloned().collect()
}

impl Files {
    /// Who wrote each line of a recorded version of a text file: by default, the latest in the workspace.
    pub async fn blame(&self, path: &str, version: Option<Hash>) -> Result<Blame> {
        let unknown = || Error::NotFound(format!("History has no such version of {path:?} as text."));
        let (hash, revisions) = self.log.read(|state| revisions(state, path, version)).ok_or_else(unknown)?;
        let blobs = self.log.blobs.clone();
        let runs = blocking(move || Ok(blame(&revisions, &blobs))).await?.ok_or_else(unknown)?;
        Ok(Blame { hash, runs })
    }
}

/// A version's hash, and the changes that led to it.
fn revisions(state: &State, path: &str, version: Option<Hash>) -> Option<(Hash, Vec<Revision>)> {
    let hash = version.or_else(|| latest_change(state, path)?.1.after.as_ref()?.hash.clone())?;
    let is_wanted = |version: &Option<FileVersion>| version.as_ref().is_some_and(|it| it.hash.as_ref() == Some(&hash));
    let mut changes = in_order_of_arrival(state, path);
    if !changes.iter().any(|(_, change)| is_wanted(&change.after)) {
        changes = state.changes_to(path).collect();
    }
    let mut all: Vec<Revision> = changes.into_iter().map(|(entry, change)| revision(state, entry, change)).collect();
    // The version may be the one that history first found.
    let first = FileChange { path: path.into(), before: None, after: all.first()?.change.before.clone() };
    all.insert(0, Revision { change: first, author: Authorship::default(), carries_over: false });
    all.truncate(all.iter().rposition(|revision| is_wanted(&revision.change.after))? + 1);
    Some((hash, all))
}

fn revision(state: &State, entry: &HistoryEntry, change: &FileChange) -> Revision {
    let call = entry.files.tool_call_id.and_then(|call| state.call(call));
    let author = Authorship {
        lines: 0,
        tool_call_id: call.map(Call::id),
        sub_agent_task_id: call.and_then(|call| call.writer().task()),
        guessed: entry.guessed,
    };
    Revision { change: change.clone(), author, carries_over: entry.is_revert || call.is_some_and(Call::is_task) }
}
