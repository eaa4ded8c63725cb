//! The workers that stand in for worktrees on other machines.

use super::Files;
use super::knowledge::LoggedHistory;
use super::recorder::on_change;
use crate::error::{Error, Result};
use braid_shared::AgentId;
use braid_workspace::Workspace;
use braid_workspace::remote::{Machine, Remote};
use std::sync::Arc;

/// A worktree as its agent's tools see it, from another machine.
#[derive(Clone)]
pub struct Outpost {
    pub remote: Remote,
    pub workspace: Workspace,
}

impl Files {
    /// An isolated agent's place on a machine. It lasts from one run of its loop to the next, and has no worker at first.
    pub async fn outpost(&self, agent: AgentId, worktree: &Workspace, machine: &Arc<dyn Machine>) -> Result<Outpost> {
        let known = self.outposts.lock().get(&agent).cloned();
        if let Some(known) = known.filter(|known| known.remote.is_on(machine)) {
            return Ok(known);
        }
        self.leave_machine(agent).await;
        let remote = Remote::new(worktree.clone(), machine.clone(), on_change(self.log.clone(), true));
        let remote = remote.ok_or_else(|| Error::Invalid("Only a worktree can go to another machine.".into()))?;
        let history = Arc::new(LoggedHistory { log: self.log.clone(), isolated: true });
        let outpost = Outpost { workspace: worktree.beside(Arc::new(remote.clone()), history), remote };
        self.outposts.lock().insert(agent, outpost.clone());
        Ok(outpost)
    }

    /// Ends an agent's worker, if it has one. Nothing may be running there.
    pub async fn leave_machine(&self, agent: AgentId) {
        let outpost = self.outposts.lock().remove(&agent);
        if let Some(outpost) = outpost {
            outpost.remote.release().await;
        }
    }

    /// The same for every agent.
    pub async fn leave_machines(&self) {
        let agents: Vec<AgentId> = self.outposts.lock().keys().copied().collect();
        futures_util::future::join_all(agents.into_iter().map(|agent| self.leave_machine(agent))).await;
    }
}
