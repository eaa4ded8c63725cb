//! What a rewind does to the main agent's conversation. Entries are never removed; a rewind steps over them.

use crate::event::Rewound;
use crate::fold::Folded;
use crate::state::{AgentStatus, Entry, Input, Source};
use crate::{Misfit, Mode, Outcome, State};
use std::collections::HashSet;

/// A rewind, as an entry of the main agent.
#[derive(Debug, Clone, PartialEq)]
pub struct RewindEntry {
    /// Its record.
    pub seq: u64,
    /// The message or earlier rewind that it went back to just before.
    pub before_seq: u64,
    /// The index of the first entry that it takes back. Absent if the conversation stayed.
    pub back_to: Option<usize>,
    /// Where its changes are in [`State::history`]. Absent if the files stayed.
    pub changes: Option<usize>,
    /// Whether it took back only the files of one turn or rewind.
    pub turn_only: bool,
    /// The mode that it ended, if it went back past the approval of a plan.
    pub left_mode: Option<Mode>,
}

impl RewindEntry {
    /// What the user did, as a sentence for a transcript.
    pub fn describe(&self) -> &'static str {
        match (self.back_to, self.changes) {
            (Some(_), Some(_)) => "The user rewound the conversation and the files.",
            (Some(_), None) => "The user rewound the conversation.",
            (None, _) => "The user took back changes to files.",
        }
    }
}

/// The entries that no rewind has taken back, each with its index, the newest first.
pub fn latest_in_force(entries: &[Entry]) -> impl Iterator<Item = (usize, &Entry)> {
    let earlier = |&index: &usize| match &entries[index] {
        Entry::Rewound(rewind) => rewind.back_to.unwrap_or(index).checked_sub(1),
        _ => index.checked_sub(1),
    };
    std::iter::successors(entries.len().checked_sub(1), earlier).map(|index| (index, &entries[index]))
}

/// The entries that no rewind has taken back, each with its index, the oldest first.
pub fn in_force(entries: &[Entry]) -> Vec<(usize, &Entry)> {
    let mut found: Vec<_> = latest_in_force(entries).collect();
    found.reverse();
    found
}

impl Entry {
    /// Whether it is the user's message, or the rewind, in record `seq`.
    pub fn is_rewind_point(&self, seq: u64) -> bool {
        match self {
            Self::Input(input) => is_message(input, seq),
            Self::Rewound(rewind) => rewind.seq == seq,
            _ => false,
        }
    }
}

impl State {
    /// Whether `seq` is a user's message to the main agent, or a rewind, that has not been taken back.
    pub fn can_rewind_to(&self, seq: u64) -> bool {
        let is_unread = self.main.inbox.iter().any(|input| is_message(input, seq));
        is_unread || self.rewind_point(seq).is_some()
    }

    /// The mode that taking the conversation back to before `seq` leads to, if that is another.
    ///
    /// Going back past the approval of a plan returns to `plan`, and taking that rewind back leaves it again.
    pub fn mode_after_rewind(&self, seq: u64) -> Option<Mode> {
        let point = self.rewind_point(seq)?;
        let is_planning = self.settings.mode == Mode::Plan;
        if let Entry::Rewound(rewind) = &self.main.entries[point]
            && rewind.left_mode.is_some()
        {
            return rewind.left_mode.filter(|_| is_planning);
        }
        let taken_back = latest_in_force(&self.main.entries).take_while(|(index, _)| *index >= point);
        let mut calls = taken_back.flat_map(|(_, entry)| entry.calls());
        (!is_planning && calls.any(|call| self.approved_plans.contains(call))).then_some(Mode::Plan)
    }

    fn rewind_point(&self, seq: u64) -> Option<usize> {
        let found = latest_in_force(&self.main.entries).find(|(_, entry)| entry.is_rewind_point(seq));
        found.map(|(index, _)| index)
    }

    pub(crate) fn rewind(&mut self, seq: u64, rewound: &Rewound) -> Folded {
        let Rewound { before_seq, conversation, turn_only, ref files, ref takes_back } = *rewound;
        let returns_to_plan = conversation && self.mode_after_rewind(before_seq) == Some(Mode::Plan);
        let left_mode = returns_to_plan.then_some(self.settings.mode);
        let mut back_to = None;
        if conversation {
            // As entries, unread messages are taken back with the rest, and return with it.
            self.main.entries.extend(self.main.inbox.drain(..).map(Entry::Input));
            back_to = Some(self.rewind_point(before_seq).ok_or(Misfit::UnknownRewindPoint(before_seq))?);
        }
        let changes = files.as_ref().map(|set| self.add_revert(seq, set, takes_back.clone()));
        self.main
            .entries
            .push(Entry::Rewound(RewindEntry { seq, before_seq, back_to, changes, turn_only, left_mode }.into()));
        if let Some(back_to) = back_to {
            self.main.status = AgentStatus::Ended(Outcome::Completed);
            self.suspended = None;
            self.restore_todos();
            self.resend_reports(back_to);
        }
        Ok(())
    }

    fn restore_todos(&mut self) {
        let calls = latest_in_force(&self.main.entries).flat_map(|(_, entry)| entry.calls().iter().rev());
        self.todos = calls.filter_map(|id| self.call(*id)).find_map(|call| call.request.todos()).unwrap_or_default();
    }

    /// The main agent still expects the report of a sub-agent that it started before the point it went back to.
    fn resend_reports(&mut self, back_to: usize) {
        let entries = &self.main.entries;
        let report = |entry: &Entry| match entry {
            Entry::Input(input @ Input { source: Source::Report(task), .. }) => Some((*task, input.clone())),
            _ => None,
        };
        let kept: HashSet<usize> = latest_in_force(entries).map(|(index, _)| index).collect();
        let mut delivered: HashSet<_> =
            kept.iter().filter_map(|index| report(&entries[*index])).map(|(task, _)| task).collect();
        let owed = entries[back_to..].iter().filter_map(report).filter(|(task, _)| {
            self.call(*task).is_some_and(|call| kept.contains(&call.entry)) && delivered.insert(*task)
        });
        self.main.inbox = owed.map(|(_, input)| input).collect();
    }
}

fn is_message(input: &Input, seq: u64) -> bool {
    input.source == Source::User && input.seq == seq
}
