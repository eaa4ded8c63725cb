//! A session's files: which folder each agent works in, and what the log knows of the changes there.

pub mod attempts;
pub mod changes;
mod commit;
mod git_recovery;
mod knowledge;
mod machines;
mod merge;
pub mod recorder;
pub mod selection;

pub use commit::{cut_short_note, versions};
pub use git_recovery::git_needs_recovery;
pub use knowledge::{WRITE_FILE, outdated_files};
pub use merge::{Merged, describe_not_copied};

use crate::blocking::blocking;
use crate::config::{Configure, Guard};
use crate::error::{Error, Result};
use crate::log::Log;
use braid_shared::state::Agent;
use braid_shared::{AgentId, CallId, MAIN, State};
use braid_workspace::{Local, LocalOptions, SandboxOptions, Secrets, Workspace};
use changes::DiffCache;
use commit::CommitChanges;
use knowledge::LoggedHistory;
use machines::Outpost;
use recorder::{on_change, recover_calls};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use tokio::io::AsyncRead;
use tokio::sync::{Mutex, OnceCell};

pub struct Files {
    log: Arc<Log>,
    config: Arc<dyn Configure>,
    /// Where sessions are stored, which no agent may see.
    private_paths: Vec<PathBuf>,
    /// The workspace under [`MAIN`], and each worktree under its sub-agent. They are opened when first needed.
    workspaces: Mutex<HashMap<AgentId, Arc<OnceCell<Workspace>>>>,
    /// The workspace and what it was opened with, for those who cannot wait while a worktree is made.
    opened: parking_lot::Mutex<Option<(Workspace, SandboxOptions)>>,
    /// The worktrees that have a copy on another machine, by their sub-agent.
    outposts: parking_lot::Mutex<HashMap<AgentId, Outpost>>,
    /// Held while a change of many files is planned and made.
    changing: Mutex<()>,
    diffs: Arc<DiffCache>,
    commit_changes: CommitChanges,
}

impl Files {
    pub fn new(log: Arc<Log>, config: Arc<dyn Configure>, private_paths: Vec<PathBuf>) -> Self {
        Self {
            log,
            config,
            private_paths,
            workspaces: Mutex::default(),
            opened: Default::default(),
            outposts: Default::default(),
            changing: Mutex::default(),
            diffs: Arc::default(),
            commit_changes: CommitChanges::default(),
        }
    }

    /// Lets go of the open folders, so that the next use reads the settings again.
    pub async fn close_workspaces(&self) {
        self.leave_machines().await;
        let mut open = self.workspaces.lock().await;
        open.clear();
        self.opened.lock().take();
    }

    /// The secret values of the workspace's `.env` files, as far as they have been read.
    pub fn secrets(&self) -> Secrets {
        self.opened.lock().as_ref().map(|(workspace, _)| workspace.environment().secrets()).unwrap_or_default()
    }

    /// Reads the `.env` files as they are now. A workspace that cannot be opened is reported when a run starts.
    pub async fn find_secrets(&self) {
        let opened = self.opened.lock().clone();
        let workspace = match opened {
            Some((workspace, _)) => Ok(workspace),
            None => self.workspace(MAIN).await,
        };
        if let Ok(workspace) = workspace {
            workspace.environment().find_secrets().await.ok();
        }
    }

    /// Has the workspace opened afresh if the sandbox's options have changed. Nothing may be running.
    pub async fn renew_sandbox(&self) -> Result<()> {
        let Some((_, in_use)) = self.opened.lock().clone() else { return Ok(()) };
        // A config that cannot be read is reported when the run starts.
        if self.sandbox_options().await.is_ok_and(|wanted| wanted != in_use) {
            self.checkpoint().await?;
            self.close_workspaces().await;
        }
        Ok(())
    }

    /// Opens a file in the workspace as it is now, if agents may read it.
    pub async fn open_file(&self, path: &str) -> Result<Box<dyn AsyncRead + Send + Unpin>> {
        if self.log.read(|state| state.imported_from.is_some()) {
            return Err(Error::NotFound("An imported session has no workspace.".into()));
        }
        self.workspace(MAIN).await?.open_file(path).await.map_err(|error| Error::NotFound(error.to_string()))
    }

    /// Where an agent works. A sub-agent without a worktree works where its parent does.
    pub async fn workspace(&self, agent: AgentId) -> Result<Workspace> {
        self.workspace_for(agent, false).await
    }

    /// Where an agent that is starting works, if it is to be isolated or not.
    pub async fn workspace_for(&self, id: AgentId, isolate: bool) -> Result<Workspace> {
        let isolated: Vec<CallId> = self.log.read(|state| {
            let isolated = state.lineage(id).filter(|agent| agent.isolated || (isolate && agent.id == id));
            isolated.filter_map(|agent| agent.id.task()).collect()
        });
        let mut workspace = {
            // Under the lock, so that closing the workspaces waits for this one to be open.
            let mut open = self.workspaces.lock().await;
            open.entry(MAIN).or_default().get_or_try_init(|| self.open_workspace()).await?.clone()
        };
        for task in isolated.into_iter().rev() {
            // Not under the lock, so that many copies are made at once and hold up nobody else.
            let slot = self.workspaces.lock().await.entry(task.into()).or_default().clone();
            workspace = slot.get_or_try_init(|| self.open_worktree(&workspace, task)).await?.clone();
        }
        Ok(workspace)
    }

    /// Deletes a worktree whose work is in the workspace or set aside, once the record of that is durable.
    pub async fn discard_worktree(&self, task: CallId) {
        let discard = async {
            self.log.synced().await?;
            self.workspaces.lock().await.remove(&task.into());
            Ok::<_, Error>(self.workspace(MAIN).await?.environment().discard_worktrees(vec![task]).await?)
        };
        if let Err(error) = discard.await {
            tracing::warn!(%error, "a worktree was not removed");
        }
    }

    /// Brings files and history to agree again, if the last process died while it was changing files.
    pub async fn recover(&self) -> Result<()> {
        let writers: Vec<AgentId> = self.log.read(|state| {
            let was_writing =
                |agent: &&Agent| state.open_calls(agent).any(|call| call.started_at.is_some() && !call.is_task());
            let starters = state.processes.keys().filter_map(|id| state.call(*id)).map(|call| call.agent);
            state.live_agents().filter(was_writing).map(|agent| agent.id).chain(starters).collect()
        });
        for agent in writers {
            self.workspace(agent).await?;
        }
        // The user's own commit is no call of any agent.
        self.recover_commit().await?;
        self.changer().await.map(drop)
    }

    /// Lets the environments forget what is safely in the log. Nothing may be running.
    pub async fn checkpoint(&self) -> Result<()> {
        self.log.synced().await?;
        for workspace in self.workspaces.lock().await.values().filter_map(|slot| slot.get()) {
            workspace.environment().checkpoint().await?;
        }
        Ok(())
    }

    async fn sandbox_options(&self) -> Result<SandboxOptions> {
        let (config, settings) = (self.config.clone(), self.log.read(|state| state.settings.clone()));
        blocking(move || config.sandbox(&settings).map_err(Error::Conflict)).await
    }

    async fn open_workspace(&self) -> Result<Workspace> {
        let Guard { mut hidden, protected, secrets } = self.config.guard();
        hidden.extend_from_slice(&self.private_paths);
        let sandbox = self.sandbox_options().await?;
        let (log, blobs) = (&self.log, &self.log.blobs);
        let options = LocalOptions::new(&*self.log.read(|state| state.settings.workspace.clone()), blobs.clone());
        let options = LocalOptions {
            hidden,
            protected,
            sandbox: sandbox.clone(),
            on_change: self.commit_changes.or_else(on_change(log.clone(), false)),
            ..options
        };
        let local = blocking(move || Ok(Local::open(options)?)).await?;
        let history = Arc::new(LoggedHistory { log: log.clone(), isolated: false });
        let workspace = Workspace::new(Arc::new(local), blobs.clone(), history, secrets.into());
        recover_calls(log, &workspace, false).await?;
        *self.opened.lock() = Some((workspace.clone(), sandbox));

        let merged = self.log.read(merged_tasks);
        if !merged.is_empty()
            && let Err(error) = workspace.environment().discard_worktrees(merged).await
        {
            tracing::warn!(%error, "a worktree was not removed");
        }
        Ok(workspace)
    }

    async fn open_worktree(&self, origin: &Workspace, task: CallId) -> Result<Workspace> {
        let log = &self.log;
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
        merge.is_some_and(|merge| merge.error.is_none()) || attempts::has_left_its_copy(state, *task)
    };
    state.sub_agents.iter().copied().filter(is_merged).collect()
}
