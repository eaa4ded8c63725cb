//! Which of the conflicts that merges left are still open.

use crate::event::{ConflictResolved, Merge};
use crate::fold::Folded;
use crate::{AgentId, CallId, State, Text};

impl State {
    /// What became of a sub-agent's worktree, once it has ended.
    pub fn merge_of(&self, task: CallId) -> Option<&Merge> {
        self.call(task)?.result.as_ref()?.merge.as_deref()
    }

    /// How the user resolved a file that a sub-agent's merge left in conflict, if that stands.
    pub fn resolution(&self, task: CallId, path: &str) -> Option<&ConflictResolved> {
        self.resolutions.get(&task)?.get(path)
    }

    /// The files that a sub-agent's merge left in conflict, and that the user has not resolved.
    pub fn open_conflicts(&self, task: CallId) -> impl Iterator<Item = &Text> {
        let all = self.merge_of(task).into_iter().flat_map(|merge| &merge.conflicts);
        all.filter(move |path| self.resolution(task, path).is_none())
    }

    pub(crate) fn resolve_conflict(&mut self, agent: AgentId, resolved: &ConflictResolved) -> Folded {
        let task = agent.task().ok_or(crate::Misfit::UnknownAgent(agent))?;
        let resolutions = self.resolutions.entry(task).or_default();
        match resolved.choice {
            Some(_) => resolutions.insert(resolved.path.clone(), resolved.clone()),
            None => resolutions.remove(&resolved.path),
        };
        Ok(())
    }
}
