//! Which folder each agent works in: the session's workspace, or a worktree.

use super::Session;
use super::knowledge::LoggedHistory;
use super::recorder::{on_change, recover_calls};
use crate::agent::closing::open_calls;
use crate::{Error, Guard, Result};
use braid_shared::{AgentId, CallId, MAIN, State};
use braid_workspace::{Local, LocalOptions, Workspace};
use std::collections::HashMap;
use std::sync::Arc;
use tokio::io::AsyncRead;

/// The workspace under [`MAIN`], and each worktree under its sub-agent. They are opened when first needed.
pub type Workspaces = tokio::sync::Mutex<HashMap<AgentId, Workspace>>;

impl Session {
    /// Opens a file in the workspace as it is now, if agents may read it.
    pub async fn open_file(&self, path: &str) -> Result<Box<dyn AsyncRead + Send + Unpin>> {
        if self.read(|state| state.imported_from.is_some()) {
            return Err(Error::NotFound("An imported session has no workspace.".into()));
        }
        self.workspace(MAIN).await?.open_file(path).await.map_err(|error| Error::NotFound(error.to_string()))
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
                None => open.entry(Some(task)).or_insert(self.open_worktree(&workspace, task).await?).clone(),
            };
        }
        Ok(workspace)
    }

    /// Deletes a worktree whose work is in the workspace or set aside, once the record of that is durable.
    pub(crate) async fn discard_worktree(&self, task: CallId) {
        let discard = async {
            self.0.log.synced().await?;
            self.0.workspaces.lock().await.remove(&Some(task));
            Ok::<_, Error>(self.workspace(MAIN).await?.environment().discard_worktrees(vec![task]).await?)
        };
        if let Err(error) = discard.await {
            tracing::warn!(%error, "a worktree was not removed");
        }
    }

    /// Brings files and history to agree again, if the last process died while it was changing files.
    pub(super) async fn recover_files(&self) -> Result<()> {
        let writers: Vec<AgentId> = self.read(|state| {
            let agents = state.sub_agents.iter().filter_map(|task| state.agent(Some(*task))).chain([&state.main]);
            let live = agents.filter(|agent| agent.is_live());
            live.filter(|agent| open_calls(state, agent).iter().any(|call| call.started_at.is_some()))
                .map(|agent| agent.id)
                .collect()
        });
        for agent in writers {
            self.workspace(agent).await?;
        }
        self.changer().await.map(drop)
    }

    /// Lets the environments forget what is safely in the log. Nothing may be running.
    pub(super) async fn checkpoint_files(&self) -> Result<()> {
        self.0.log.synced().await?;
        for workspace in self.0.workspaces.lock().await.values() {
            workspace.environment().checkpoint().await?;
        }
        Ok(())
    }

    async fn open_workspace(&self) -> Result<Workspace> {
        let Guard { mut hidden, protected, secrets } = self.0.config.guard();
        hidden.extend_from_slice(&self.0.private_paths);
        let (log, blobs) = (&self.0.log, self.blobs());
        let options = LocalOptions::new(&*self.read(|state| state.settings.workspace.clone()), blobs.clone());
        let local =
            Local::open(LocalOptions { hidden, protected, on_change: on_change(log.clone(), false), ..options })?;
        let history = Arc::new(LoggedHistory { log: log.clone(), isolated: false });
        let workspace = Workspace::new(Arc::new(local), blobs.clone(), history, secrets.into());
        recover_calls(log, &workspace, false).await?;

        let merged = self.read(merged_tasks);
        if !merged.is_empty()
            && let Err(error) = workspace.environment().discard_worktrees(merged).await
        {
            tracing::warn!(%error, "a worktree was not removed");
        }
        Ok(workspace)
    }

    async fn open_worktree(&self, origin: &Workspace, task: CallId) -> Result<Workspace> {
        let log = &self.0.log;
        let environment = origin.environment().isolate(task, origin.secrets(), on_change(log.clone(), true)).await?;
        let worktree = origin.beside(environment, Arc::new(LoggedHistory { log: log.clone(), isolated: true }));
        recover_calls(log, &worktree, true).await?;
        Ok(worktree)
    }
}

/// The tasks whose worktrees are no longer needed. One whose merge failed, or is not on record, stays.
fn merged_tasks(state: &State) -> Vec<CallId> {
    let is_merged = |task: &CallId| {
        let merge = state.call(*task).and_then(|call| call.result.as_ref()?.merge.as_ref());
        merge.is_some_and(|merge| merge.error.is_none())
    };
    state.sub_agents.iter().copied().filter(is_merged).collect()
}
