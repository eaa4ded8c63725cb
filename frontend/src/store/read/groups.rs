//! Reading batches and attempts as wholes. A group's `Topic::Status` is announced with every record of its members.

use super::Store;
use crate::model::groups;
use crate::store::Topic;
use braid_shared::event::GroupKind;
use braid_shared::{AgentId, CallId};

impl Store {
    /// What kind of group an agent is, if it is one. That never changes.
    pub fn group_kind(self, agent: AgentId) -> Option<GroupKind> {
        self.session(&[]).group_kind(agent)
    }

    /// How many items or attempts a group has, once that is known.
    pub fn member_count(self, agent: AgentId) -> Option<usize> {
        self.session(&[Topic::Status(agent)]).member_count(agent)
    }

    /// Where the way back leads from an agent that has no tab of its own. That never changes.
    pub fn way_back(self, agent: AgentId) -> Option<AgentId> {
        self.session(&[]).way_back(agent)
    }

    /// Whether a call has a card: it starts a sub-agent, and does not merely go on with a batch.
    pub fn has_card(self, call: CallId) -> bool {
        self.session(&[]).state.call(call).is_some_and(|call| call.is_task() && !groups::is_further_run(call))
    }
}
