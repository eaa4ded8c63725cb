//! Which of the recorded changes belong to a turn or to an agent.

use crate::api::Scope;
use crate::event::GroupKind;
use crate::state::{Entry, HistoryEntry, Source};
use crate::{AgentId, KEEP_ATTEMPT, State};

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
    /// The first run of a batch that was retried after it had ended. Any other agent is its own.
    pub fn first_run(&self, id: AgentId) -> AgentId {
        let is_batch = self.group(id).is_some_and(|group| group.kind == GroupKind::Batch);
        self.agent(id).filter(|_| is_batch).and_then(|run| self.attempts(run).last()).map_or(id, |first| first.id)
    }

    /// The agent that stands for this one in a list of agents: the outermost group that it works for, or else itself.
    pub fn shown_under(&self, id: AgentId) -> AgentId {
        self.lineage(id).filter(|agent| agent.group.is_some()).last().map_or(id, |group| self.first_run(group.id))
    }

    /// What the steps in a scope did to the workspace, oldest first, whether or not it has been taken back since.
    pub fn changes_in(&self, scope: Scope) -> Vec<&HistoryEntry> {
        let places = scope.turn.map_or_else(|| self.main.changes.clone(), |seq| self.changes_of_turn(seq));
        let is_in_scope = |writer| scope.has_agent(writer) || scope.has_agent(self.shown_under(writer));
        let is_wanted = |entry: &&HistoryEntry| {
            let call = entry.files.tool_call_id.and_then(|call| self.call(call));
            !entry.files.isolated && !entry.goes_back() && call.is_some_and(|call| is_in_scope(call.writer()))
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

        let mut places: Vec<usize> = Vec::new();
        for call in answer.flat_map(Entry::calls).filter_map(|call| self.call(*call)) {
            let own = self.agent(call.id()).map_or(&call.changes, |sub_agent| &sub_agent.changes);
            places.extend(own.iter().filter(|place| self.history[**place].files.keeping_call.is_none()));
            if call.request.tool_name == KEEP_ATTEMPT {
                places.extend(self.kept_in_call(call.id()));
            }
        }
        places.sort_unstable();
        places
    }
}
