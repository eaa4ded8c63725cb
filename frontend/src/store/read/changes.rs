//! Reading what the Changes view shows.

use super::{Guard, Store};
use crate::model::blame::Author;
use crate::model::changes::{self, StepChange};
use crate::store::changes::{ChangesState, state};
use crate::store::comments::{Anchor, Unsent};
use crate::store::{Topic, watch};
use braid_shared::api::Scope;
use braid_shared::{AgentId, CallId, Text};

/// A revert that can be taken back.
#[derive(Clone, PartialEq, Hash)]
pub struct LastRevert {
    /// Its record.
    pub seq: u64,
    /// Its file.
    pub path: Text,
    /// Whether it was of one hunk.
    pub is_partial: bool,
}

impl Store {
    /// The view's scope and folds, and the commit dialog.
    pub fn changes(self) -> Guard<ChangesState> {
        watch(&[Topic::Changes]);
        state()
    }

    /// A number that grows whenever a file changes.
    pub fn files_revision(self) -> u64 {
        self.session(&[Topic::Files]).state.history.last().map_or(0, |entry| entry.seq)
    }

    /// The message of the turn that is under way, or was last.
    pub fn latest_turn(self) -> Option<u64> {
        changes::latest_turn(&self.session(&[Topic::Chat]).state)
    }

    /// The message of the turn that ends before one of the main agent's entries, or else at the end of the chat.
    pub fn turn_before(self, entry: Option<usize>) -> Option<u64> {
        let state = &self.session(if entry.is_some() { &[] } else { &[Topic::Session, Topic::Rewinds] }).state;
        changes::turn_before(state, entry.unwrap_or(state.main.entries.len()))
    }

    /// How many files a scope's steps changed, whether or not that was taken back. This subscribes to nothing.
    pub fn touched_files(self, scope: Scope) -> usize {
        changes::touched_files(&self.session(&[]).state, scope)
    }

    /// The agents that changed files in a turn, or in the session.
    pub fn writers(self, turn: Option<u64>) -> Vec<AgentId> {
        changes::writers(&self.session(&[Topic::Files]).state, turn).into_iter().collect()
    }

    /// Each change that the steps in a scope made.
    pub fn step_changes(self, scope: Scope) -> Vec<StepChange> {
        changes::step_changes(&self.session(&[Topic::Files]).state, scope)
    }

    /// The agent and step that a call stands for. They never change.
    pub fn author(self, call: Option<CallId>) -> Option<Author> {
        Author::of_call(call?, &self.session(&[]).state)
    }

    /// The user's latest revert that they have not taken back.
    pub fn last_revert(self) -> Option<LastRevert> {
        let session = self.session(&[Topic::Files]);
        let entry = session.state.standing_reverts().next_back()?;
        Some(LastRevert {
            seq: entry.seq,
            path: entry.files.changes.first()?.path.clone(),
            is_partial: entry.is_partial,
        })
    }

    /// The comments that have some text and have not been sent.
    pub fn unsent_comments(self) -> Vec<Unsent> {
        let sent = &self.session(&[Topic::Comments]).state.sent_comments;
        state().comments.list.iter().filter(|it| it.has_text() && !sent.contains(&it.comment.id)).cloned().collect()
    }

    /// The comment on a line, unless it has been sent.
    pub fn comment_on(self, anchor: &Anchor) -> Option<Unsent> {
        let sent = &self.session(&[Topic::Comments]).state.sent_comments;
        state().comments.list.iter().find(|it| it.anchor == *anchor && !sent.contains(&it.comment.id)).cloned()
    }
}
