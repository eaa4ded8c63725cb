//! Which of the recorded changes belong to a turn or to an agent.

use crate::api::Scope;
use crate::state::{Entry, HistoryEntry, Source};
use crate::{AgentId, State};

impl Scope {
    /// The same turn, for one agent or for all.
    pub fn with_agent(self, agent: Option<AgentId>) -> Self {
        Self { sub_agent_task_id: agent.and_then(AgentId::task), main_agent: agent == Some(AgentId::Main), ..self }
    }

    fn has_agent(self, agent: AgentId) -> bool {
        match agent {
            _ if self.attempt.is_some() => false,
            _ if !self.main_agent && self.sub_agent_task_id.is_none() => true,
            AgentId::Main => self.main_agent,
            AgentId::Task(task) => self.sub_agent_task_id == Some(task),
        }
    }
}

impl State {
    /// What the steps in a scope did to the workspace, oldest first, whether or not it has been taken back since.
    pub fn changes_in(&self, scope: Scope) -> Vec<&HistoryEntry> {
        let places = scope.turn.map_or_else(|| self.main.changes.clone(), |seq| self.changes_of_turn(seq));
        let is_wanted = |entry: &&HistoryEntry| {
            let call = entry.files.tool_call_id.and_then(|call| self.call(call));
            !entry.files.isolated && !entry.goes_back() && call.is_some_and(|call| scope.has_agent(call.writer()))
        };
        places.into_iter().map(|place| &self.history[place]).filter(is_wanted).collect()
    }

    /// The places in history of all that was done in answer to a message. Messages in a row share one answer.
    fn changes_of_turn(&self, seq: u64) -> Vec<usize> {
        let entries = &self.main.entries;
        let is_message = |entry: &Entry| matches!(entry, Entry::Input(input) if input.source == Source::User);
        let message = entries.iter().rposition(|entry| is_message(entry) && entry.is_rewind_point(seq));
        let later = entries[message.unwrap_or(entries.len())..].iter();
        let answer = later.skip_while(|entry| matches!(entry, Entry::Input(_))).take_while(|entry| !is_message(entry));

        let mut places = Vec::new();
        for call in answer.flat_map(Entry::calls).filter_map(|call| self.call(*call)) {
            places.extend(self.agent(call.id()).map_or(&call.changes, |sub_agent| &sub_agent.changes));
        }
        places.sort_unstable();
        places
    }
}
