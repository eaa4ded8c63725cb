//! All that one agent's loop can reach of its session. How and where anything is stored stays behind it.

use crate::blocking::blocking;
use crate::config::AgentConfig;
use crate::error::{Error, Result};
use crate::files::{Files, outdated_files};
use crate::services::{Schemas, Services, Windows};
use braid_shared::event::{Decision, ToolCallResult, ToolStarted};
use braid_shared::state::Agent;
use braid_shared::{AgentId, ApprovalId, Attachment, CallId, Delta, Event, FileList, Grant, Hash, News, State, Text};
use braid_workspace::Workspace;
use std::path::PathBuf;
use std::sync::Arc;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// One agent's handle.
#[derive(Clone)]
pub struct Handle {
    pub id: AgentId,
    /// Fires when the agent is stopped, or the session closes.
    pub cancel: CancellationToken,
    services: Arc<Services>,
    wake_supervisor: Arc<dyn Fn() + Send + Sync>,
}

impl Handle {
    pub fn new(
        services: Arc<Services>,
        id: AgentId,
        cancel: CancellationToken,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        Self { id, cancel, services, wake_supervisor: Arc::new(wake) }
    }

    /// Looks at the session and this agent in it. Everyone else waits meanwhile.
    pub fn read<T>(&self, read: impl FnOnce(&State, &Agent) -> T) -> T {
        self.services.log.read(|state| read(state, state.agent(self.id).expect("a handle's agent is in the log")))
    }

    pub fn record(&self, event: Event) {
        self.record_all(|_| vec![event]);
    }

    /// Records events that count together, and that are worked out from the state with nothing in between.
    pub fn record_all(&self, events: impl FnOnce(&State) -> Vec<Event>) {
        self.services.log.commit(|commit| events(commit).into_iter().for_each(|event| commit.add(self.id, event)));
    }

    /// Records a call's result, unless it has one.
    pub fn record_result(&self, result: ToolCallResult) {
        self.services.log.commit(|commit| commit.add_result(result));
    }

    /// Answers a request for approval on the user's behalf, unless it is settled.
    pub fn resolve(&self, id: ApprovalId, answer: Decision) {
        self.services.log.commit(|commit| commit.resolve(id, answer));
    }

    /// What the user has allowed for the project.
    pub async fn project_grants(&self) -> Vec<Grant> {
        self.services.project_grants.read_or_none(self.read(|state, _| state.settings.workspace.clone())).await
    }

    /// Changes whenever the user allows more for a project, in any session.
    pub fn project_additions(&self) -> watch::Receiver<()> {
        self.services.project_grants.additions()
    }

    /// The session's background processes.
    pub fn processes(&self) -> Arc<dyn braid_tools::Processes> {
        self.services.processes.clone()
    }

    /// To be held while a command may write. A change to a mode that only reads waits for it.
    pub async fn writing(&self) -> tokio::sync::RwLockReadGuard<'_, ()> {
        self.services.writing_commands.read().await
    }

    /// Leaves a notice in the agent's own inbox.
    pub fn tell(&self, news: News) {
        self.services.log.commit(|commit| commit.tell(self.id, news));
    }

    /// Records an event and leaves a notice of it, so that neither outlasts a crash without the other.
    pub fn record_and_tell(&self, event: Event, news: News) {
        self.services.log.commit(|commit| {
            commit.add(self.id, event);
            commit.tell(self.id, news);
        });
    }

    /// Puts the sub-agent of a `task` call in the queue. It gives the call its result when it ends.
    pub fn enqueue(&self, task: CallId) {
        self.record(Event::ToolStarted(ToolStarted { tool_call_id: task, unsandboxed: false }));
        self.wake_supervisor();
    }

    /// Has the supervisor start the sub-agents that have just joined the queue.
    pub fn wake_supervisor(&self) {
        (self.wake_supervisor)();
    }

    /// Waits until all that has been recorded would outlast a crash. Nothing may leave the process before that.
    pub async fn durable(&self) -> Result<()> {
        self.services.log.synced().await
    }

    /// Waits until `look` finds something in the state.
    pub async fn until<T>(&self, look: impl Fn(&State) -> Option<T>) -> Result<T> {
        self.services.log.until(look).await
    }

    /// Shows whoever watches a piece of something that is still arriving.
    pub fn stream(&self, delta: &Delta) {
        self.services.log.feed.stream(delta);
    }

    /// Whether the session is closing, so that work which is cut short must stay as it is, to be resumed.
    pub fn is_closing(&self) -> bool {
        self.services.log.halt.is_cancelled()
    }

    /// The config for the session's settings as they are now.
    pub async fn configure(&self) -> Result<AgentConfig, String> {
        self.services.config.configure(&self.read(|state, _| state.settings.clone())).await
    }

    /// Where the agent works. With `isolate`, that is a worktree of its own.
    pub async fn workspace(&self, isolate: bool) -> Result<Workspace> {
        let workspace = self.services.files.workspace_for(self.id, isolate).await?;
        if self.id == AgentId::Main {
            workspace.set_secrets(self.services.config.guard().secrets);
        }
        Ok(workspace)
    }

    /// The session's files, for changes of many at once.
    pub fn files(&self) -> &Files {
        &self.services.files
    }

    /// The files that are no longer as the steps that the agent took over left them.
    pub fn outdated_files(&self) -> Option<FileList> {
        self.read(|state, agent| FileList::of(&outdated_files(state, agent)))
    }

    pub fn windows(&self) -> &Windows {
        &self.services.windows
    }

    pub fn schemas(&self) -> &Schemas {
        &self.services.schemas
    }

    /// Text without keys and tokens.
    pub fn redact(&self, text: &str) -> Text {
        self.services.redact(text)
    }

    /// The longest result that the agent is given whole.
    pub fn result_limit(&self) -> usize {
        self.services.result_limit(self.id)
    }

    /// A result as it may be recorded: without secrets, and within that limit.
    pub async fn fit_result(&self, call: CallId, result: &str) -> Text {
        self.services.fit_result(self.id, call, result).await
    }

    /// Keeps content that a record will name by its hash.
    pub async fn keep(&self, content: Vec<u8>) -> Result<Hash> {
        let blobs = self.services.log.blobs.clone();
        blocking(move || blobs.put(&content).map_err(Error::storage(blobs.dir()))).await
    }

    /// Keeps content as a file that agents can read, and gives its path.
    pub async fn publish(&self, name: String, content: Vec<u8>) -> Result<PathBuf> {
        let blobs = self.services.log.blobs.clone();
        let publish = move || {
            blobs.attach(&name, &content).and_then(|file| blobs.publish(&file)).map_err(Error::storage(blobs.dir()))
        };
        blocking(publish).await
    }

    /// The content that has a hash.
    pub async fn load(&self, hash: Hash) -> Result<Vec<u8>> {
        let blobs = self.services.log.blobs.clone();
        blocking(move || blobs.get(&hash).map_err(Error::storage(blobs.dir()))).await
    }

    /// Where tools can read an attachment.
    pub fn path_of(&self, attachment: &Attachment) -> PathBuf {
        self.services.log.blobs.readable_path(attachment)
    }
}
