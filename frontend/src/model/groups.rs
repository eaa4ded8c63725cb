//! How batches and attempts show. A group has one card and one tab, and stands for its members everywhere else.

use super::Session;
use braid_shared::event::GroupKind;
use braid_shared::state::{Agent, Call};
use braid_shared::{AgentId, CallId, State};

/// Whether a call goes on with a batch that had ended. The batch's card and tab then show it.
pub fn is_further_run(call: &Call) -> bool {
    call.request.group == Some(GroupKind::Batch) && call.request.is_retry()
}

/// The latest run of a batch that was retried. Any other agent is its own.
pub fn latest_run(state: &State, id: AgentId) -> Option<&Agent> {
    let next = |run: &&Agent| {
        let retry = state.call(*run.retries.last()?).filter(|call| is_further_run(call))?;
        state.agent(retry.id())
    };
    std::iter::successors(state.agent(id), next).last()
}

/// The groups that an agent is, or works for, from the nearest outward. Each is named by its first run.
pub fn around(state: &State, id: AgentId) -> impl Iterator<Item = AgentId> {
    state.lineage(id).filter(|agent| agent.group.is_some()).map(|group| state.first_run(group.id))
}

impl Session {
    /// What kind of group an agent is, if it is one.
    pub fn group_kind(&self, id: AgentId) -> Option<GroupKind> {
        self.state.group(id).map(|group| group.kind)
    }

    /// How many items or attempts a group has, once that is known.
    pub fn member_count(&self, id: AgentId) -> Option<usize> {
        self.state.group(id).map(|group| group.members.len()).filter(|count| *count > 0)
    }

    /// Where the way back leads from an agent that has no tab of its own.
    pub fn way_back(&self, id: AgentId) -> Option<AgentId> {
        let parent = self.state.agent(id)?.parent;
        (self.state.shown_under(id) != id).then(|| self.state.first_run(parent))
    }

    /// The member that a group started at one of its steps.
    pub fn member_at(&self, group: AgentId, step: usize) -> Option<CallId> {
        self.state.agent(group).filter(|agent| agent.group.is_some())?.steps.get(step).copied()
    }
}
