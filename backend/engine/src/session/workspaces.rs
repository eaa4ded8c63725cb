//! Which folder each agent works in: the session's workspace, or a worktree.

use super::Session;
use crate::agent::mention;
use crate::{Error, Guard, Result};
use braid_shared::{AgentId, CallId, Event, MAIN, State};
use braid_workspace::{Merged, Options, Workspace};
use std::collections::HashMap;
use std::sync::Arc;

/// The workspace under [`MAIN`], and each worktree under its sub-agent. They are opened when first needed.
pub type Workspaces = tokio::sync::Mutex<HashMap<AgentId, Workspace>>;

impl Session {
    /// Opens a file in the workspace as it is now, if agents may read it.
    pub async fn open_file(&self, path: &str) -> Result<std::fs::File> {
        if self.read(|state| state.imported_from.is_some()) {
            return Err(Error::NotFound("An imported session has no workspace.".into()));
        }
        self.workspace(MAIN).await?.open_file(path).map_err(|error| Error::NotFound(error.to_string()))
    }

    /// Where an agent works. A sub-agent without a worktree works where its parent does.
    pub(crate) async fn workspace(&self, agent: AgentId) -> Result<Workspace> {
        self.workspace_for(agent, false).await
    }

    /// Where an agent that is starting works, if it is to be isolated or not.
    pub(crate) async fn workspace_for(&self, id: AgentId, isolate: bool) -> Result<Workspace> {
        let isolated: Vec<CallId> = self.read(|state| {
            let isolated = state.lineage(id).filter(|agent| agent.isolated || (isolate && agent.id == id));
            isolated.filter_map(|agent| agent.id).collect()
        });
        let mut open = self.0.workspaces.lock().await;
        let mut workspace = match open.get(&MAIN) {
            Some(workspace) => workspace.clone(),
            None => open.entry(MAIN).or_insert(self.open_workspace().await?).clone(),
        };
        for task in isolated.into_iter().rev() {
            workspace = match open.get(&Some(task)) {
                Some(worktree) => worktree.clone(),
                None => open.entry(Some(task)).or_insert(workspace.isolate(task).await?).clone(),
            };
        }
        Ok(workspace)
    }

    /// Merges a sub-agent's worktree into its parent's folder, and removes it.
    pub(crate) async fn merge(&self, task: CallId, parent: AgentId) -> Result<Merged> {
        let worktree = self.workspace(Some(task)).await?;
        let merged = self.workspace(parent).await?.merge(&worktree, task).await?;
        self.0.workspaces.lock().await.remove(&Some(task));
        Ok(merged)
    }

    async fn open_workspace(&self) -> Result<Workspace> {
        let Guard { mut hidden, protected, secrets } = self.0.config.guard();
        hidden.extend_from_slice(&self.0.private_paths);
        let log = self.0.log.clone();
        let on_change = Arc::new(move |files: braid_shared::event::FilesChanged| {
            log.commit(|commit| {
                let call = files.tool_call_id.and_then(|call| commit.call(call));
                commit.add(call.and_then(|call| call.agent), Event::FilesChanged(files));
            });
        });
        let root = self.read(|state| state.settings.workspace.to_string()).into();
        let workspace =
            Workspace::open(Options { root, blobs: self.blobs().clone(), hidden, protected, secrets, on_change })?;
        self.read(|state| {
            for files in state.history.iter().map(|set| &set.files).filter(|files| !files.isolated) {
                let writer = files.tool_call_id.and_then(|call| state.agent(state.call(call)?.writer())).map(mention);
                files.changes.iter().for_each(|change| workspace.recall(change, writer.clone()));
            }
        });
        if self.read(|state| !state.sub_agents.is_empty()) {
            let in_use = |state: &State, task: CallId| {
                state.agent(Some(task)).is_some_and(|agent| agent.isolated && agent.is_live())
            };
            let keep: Vec<CallId> =
                self.read(|state| state.sub_agents.iter().copied().filter(|task| in_use(state, *task)).collect());
            workspace.discard_worktrees(&keep).await;
        }
        Ok(workspace)
    }
}
