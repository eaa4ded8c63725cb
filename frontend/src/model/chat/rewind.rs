//! What a rewind does to the chat's rows. This goes through all of them, which no other record does.

use super::{Chat, Content, TaskGroup, Topic};
use crate::model::format;
use crate::{plural, t};
use braid_shared::event::TodoStatus;
use braid_shared::state::{Entry, RewindEntry, in_force, latest_in_force};
use braid_shared::{AgentId, State};

impl Chat {
    /// Whether one of the main agent's entries is part of the conversation, so that no rewind has taken it back.
    pub fn is_in_force(&self, entry: usize) -> bool {
        self.taken_back.get(entry) != Some(&true)
    }

    /// Whether a rewind has taken back the call that led to a sub-agent.
    pub fn is_rewound(&self, id: AgentId, state: &State) -> bool {
        let first_call = state.lineage(id).filter_map(|agent| state.call(agent.id.task()?)).last();
        first_call.is_some_and(|call| !self.is_in_force(call.entry))
    }

    /// The rows that the rewind in the row `marker` took back, less those that have returned since.
    pub fn folded_under(&self, marker: usize) -> Vec<usize> {
        let rows = self.folded.get(&marker).into_iter().flatten().copied();
        rows.filter(|&row| !self.is_in_force(self.rows[row].entry)).collect()
    }

    /// Follows a rewind of the conversation, whose marker is the last row.
    pub(super) fn rewind(&mut self, state: &State, changed: &mut Vec<Topic>) {
        let Some(marker) = self.rows.len().checked_sub(1) else { return };
        self.taken_back = vec![true; state.main.entries.len()];
        for (index, _) in latest_in_force(&state.main.entries) {
            self.taken_back[index] = false;
        }
        let folded = self.shown.iter().copied().filter(|&row| !self.is_in_force(self.rows[row].entry)).collect();
        self.folded.insert(marker, folded);
        self.shown = (0..self.rows.len()).filter(|&row| self.is_in_force(self.rows[row].entry)).collect();
        changed.extend(self.current.take().map(Topic::Row));
        self.restore_headings(state);
        changed.extend(self.shown.iter().filter(|&&row| self.group(row).is_some()).map(|&row| Topic::Row(row)));
    }

    /// Gives each heading the status and the counts that it would have without what was taken back.
    fn restore_headings(&mut self, state: &State) {
        self.unfinished.clear();
        let mut shown = self.shown.clone().into_iter().peekable();
        for (index, entry) in in_force(&state.main.entries) {
            if let Entry::Reply(reply) = entry {
                for todos in reply.calls.iter().filter_map(|id| state.call(*id)?.request.todos()) {
                    self.update_headings(&todos);
                }
            }
            while let Some(row) = shown.next_if(|&row| self.rows[row].entry == index) {
                self.recount(row);
            }
        }
    }

    fn recount(&mut self, row: usize) {
        let (steps, sub_agents) = match &mut self.rows[row].content {
            Content::Heading(TaskGroup { todo, steps, sub_agents, .. }) => {
                (todo.status, *steps, *sub_agents) = (TodoStatus::InProgress, 0, 0);
                self.unfinished.push(row);
                return;
            }
            Content::Calls(ids) => (ids.len(), 0),
            Content::Tasks(ids) => (0, ids.len()),
            Content::Entry(_) => return,
        };
        if let Some(heading) = self.rows[row].group
            && let Content::Heading(group) = &mut self.rows[heading].content
        {
            group.steps += steps;
            group.sub_agents += sub_agents;
        }
    }
}

/// Whether a rewind is in force and has not itself been taken back.
pub fn still_stands(rewind: &RewindEntry, state: &State) -> bool {
    // Taking back only files leaves the earlier marker in the conversation, so being in force is not enough.
    let mut cancelled = Vec::new();
    for (_, entry) in latest_in_force(&state.main.entries) {
        let Entry::Rewound(later) = entry else { continue };
        if cancelled.contains(&later.seq) {
            continue;
        }
        if later.seq == rewind.seq {
            return true;
        }
        cancelled.push(later.before_seq);
    }
    false
}

/// What a rewind's marker says.
pub fn describe_rewind(rewind: &RewindEntry, state: &State) -> String {
    let is_target = |entry: &Entry| matches!(entry, Entry::Rewound(earlier) if earlier.seq == rewind.before_seq);
    let action = match (rewind.back_to, rewind.changes) {
        _ if state.main.entries.iter().any(is_target) => t!("You took back a rewind"),
        _ if rewind.turn_only => t!("You undid a turn"),
        (Some(_), Some(_)) => t!("You rewound the conversation and the files"),
        (Some(_), None) => t!("You rewound the conversation"),
        (None, _) => t!("You rewound the files"),
    };
    match rewind.changes.and_then(|at| state.history.get(at)) {
        Some(entry) => format::join(&[
            action.into(),
            plural!(entry.files.changes.len(), "{count} file changed", "{count} files changed"),
        ]),
        None => action.into(),
    }
}
