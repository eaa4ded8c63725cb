//! A loaded session, and what a person can do to it.

mod approvals;
mod attempts;
mod batch;
mod commands;
mod comments;
mod commit;
mod compact;
mod conflicts;
pub(crate) mod finder;
pub(crate) mod fork;
mod intake;
mod processes;
mod results;
mod retry;
mod revert;
mod rewind;
mod settings;
mod subscription;
mod undo;
mod withdraw;

pub(crate) use settings::checked;
pub use subscription::Subscription;

use crate::agent::context::{Images, View};
use crate::agent::held_results::HeldResults;
use crate::config::Configure;
use crate::error::{Error, Result};
use crate::files::Files;
use crate::grants::ProjectGrants;
use crate::handle::Handle;
use crate::log::Log;
use crate::processes::{Processes, add_lost};
use crate::services::Services;
use crate::supervisor::Supervisor;
use braid_models::{Instructions, Request};
use braid_shared::state::{AgentStatus, Entry};
use braid_shared::{Event, Hash, MAIN, Outcome, Reason, Record, SessionId, State, Text, api};
use braid_workspace::Blobs;
use std::path::PathBuf;
use std::sync::Arc;
use tokio::io::AsyncRead;

/// A handle on a session. It stays in memory while a handle, a subscription, an agent or a process uses it.
#[derive(Clone)]
pub struct Session(Arc<Parts>);

struct Parts {
    services: Arc<Services>,
    supervisor: Arc<Supervisor>,
    /// Held by each command, so that one sees the whole effect of the one before.
    one_command: tokio::sync::Mutex<()>,
    /// Keeps messages in order while their hooks run. Other commands, such as Stop, need not wait for those.
    one_message: tokio::sync::Mutex<()>,
}

/// How a session's work came to rest.
#[derive(Debug, Clone, PartialEq)]
pub struct Ending {
    /// How the main agent ended. An interrupted session counts as paused.
    pub outcome: Outcome,
    /// Its answer if it completed, and otherwise the reason.
    pub text: Text,
}

impl Session {
    pub(crate) fn new(
        log: Arc<Log>,
        config: Arc<dyn Configure>,
        project_grants: ProjectGrants,
        private_paths: Vec<PathBuf>,
    ) -> Self {
        let services = Arc::new(Services::new(log, config, project_grants, private_paths));
        Self(Arc::new(Parts {
            supervisor: Supervisor::new(services.clone()),
            services,
            one_command: Default::default(),
            one_message: Default::default(),
        }))
    }

    /// Its id, with which a later process continues it.
    pub fn id(&self) -> &SessionId {
        &self.log().id
    }

    /// Looks at its state. Agents wait meanwhile, so be brief.
    pub fn read<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        self.log().read(read)
    }

    /// Every saved record.
    pub fn records(&self) -> Vec<Arc<Record>> {
        self.log().feed.records(<[_]>::to_vec)
    }

    /// Its uploads and file history.
    pub fn blobs(&self) -> &Blobs {
        &self.log().blobs
    }

    /// Its stream, from the record after `after`. Pass 0 for everything.
    pub fn subscribe(&self, after: u64) -> Subscription {
        Subscription::new(self.clone(), after)
    }

    /// Waits until no agent is at work, those in the background included.
    pub async fn wait(&self) -> Result<Ending> {
        self.supervisor().idle().await;
        if let Some(error @ Error::Storage(_)) = self.failure() {
            return Err(error);
        }
        Ok(self.read(|state| match (state.main.status, state.main.entries.last()) {
            _ if state.suspended.is_some() => {
                Ending { outcome: Outcome::Paused, text: Reason::words(state.suspended.as_ref()) }
            }
            (AgentStatus::Ended(ended), Some(Entry::Halted(outcome, reason))) if ended == *outcome => {
                Ending { outcome: ended, text: Reason::words(reason.as_ref()) }
            }
            _ => Ending { outcome: Outcome::Completed, text: state.main.answer().cloned().unwrap_or_default() },
        }))
    }

    /// Opens a file in the workspace as it is now, if agents may read it.
    pub async fn open_file(&self, path: &str) -> Result<Box<dyn AsyncRead + Send + Unpin>> {
        self.files().open_file(path).await
    }

    /// The facts of the workspace file at each path, where there is one. An imported session has none.
    pub async fn find_files(&self, paths: Vec<Text>) -> Result<Vec<Option<api::FileFacts>>> {
        let is_imported = self.read(|state| state.imported_from.is_some());
        // A session can still be read after its folder has gone.
        if !is_imported && let Ok(workspace) = self.files().workspace(MAIN).await {
            return Ok(workspace.environment().describe(paths).await?);
        }
        Ok(vec![None; paths.len()])
    }

    /// Who wrote each line of a recorded version of a text file: by default, the latest in the workspace.
    pub async fn blame(&self, path: &str, version: Option<Hash>) -> Result<api::Blame> {
        self.files().blame(path, version).await
    }

    /// What the model was sent when it gave the reply in record `seq`.
    pub async fn context(&self, seq: u64) -> Result<api::Context> {
        let record = self.log().feed.records(|records| records.get((seq as usize).checked_sub(1)?).cloned());
        let found = self.read(|state| {
            let agent = state.agent(record?.agent)?;
            agent.entries.iter().enumerate().find_map(|(index, entry)| match entry {
                Entry::Reply(reply) if reply.seq == seq => {
                    Some((agent.id, index, reply.clone(), reply.instructions.clone()?))
                }
                _ => None,
            })
        });
        let (agent, earlier_entries, reply, hash) =
            found.ok_or_else(|| Error::NotFound(format!("Record {seq} is not a reply whose request is known.")))?;
        let handle = &Handle::new(self.0.services.clone(), agent, Default::default(), || {});
        let mut images = Images::default();
        images.load(handle, earlier_entries).await;
        let _results = HeldResults::of_context(handle, earlier_entries).await;
        let messages = handle.read(|state, agent| {
            View { state, handle, instructions: &hash, images: &images }.messages(&agent.entries[..earlier_entries])
        });
        let instructions: Instructions =
            serde_json::from_slice(&handle.load(hash).await?).map_err(|error| Error::Damaged(error.to_string()))?;
        let settings = self.settings_of_reply(&reply);
        let model = self.config().configure(&settings).await.and_then(|config| config.model_named(&reply.model));
        let model = model.map_err(Error::Conflict)?;
        model.look_up_limits().await;
        let request = model.request_body(&Request { instructions: instructions.into(), messages });
        Ok(api::Context { model: reply.model.clone(), usage: reply.message.usage, request })
    }

    /// Why it takes no more records, if it does not. [`Agent::session`](crate::Agent::session) opens it afresh.
    pub fn failure(&self) -> Option<Error> {
        self.log().failure()
    }

    /// Records that whatever was under way when the session was last open is not running any more.
    pub(crate) async fn recover(&self, cause: Option<Error>) -> Result<()> {
        // The session must open even where its workspace is gone. This is tried again when that is next used.
        if self.read(|state| state.imported_from.is_none())
            && let Err(error) = self.files().recover().await
        {
            tracing::warn!(session = %self.id(), %error, "changes to files could not be recovered yet");
        }
        self.log().commit(|commit| {
            add_lost(commit);
            if commit.has_unfinished_work() && commit.suspended.is_none() && commit.imported_from.is_none() {
                commit.add(MAIN, Event::Interrupted(cause.map_or(Reason::Crash, Reason::other).into()));
            }
        });
        self.log().synced().await
    }

    /// Whether nothing runs, and nothing but this handle refers to the session.
    pub(crate) fn is_unused(&self) -> bool {
        Arc::strong_count(&self.0) == 1 && self.is_at_rest()
    }

    fn is_at_rest(&self) -> bool {
        self.supervisor().is_idle() && !self.processes().any_running()
    }

    pub(crate) async fn close(&self) {
        let _command = self.0.one_command.lock().await;
        self.log().halt.cancel();
        self.supervisor().idle().await;
        self.processes().ended().await;
        self.files().leave_machines().await;
        // A failure to write has already been logged and has closed the log.
        self.files().checkpoint().await.ok();
        self.log().close(Error::Closed);
    }

    fn log(&self) -> &Arc<Log> {
        &self.0.services.log
    }

    fn files(&self) -> &Files {
        &self.0.services.files
    }

    fn processes(&self) -> &Processes {
        &self.0.services.processes
    }

    fn config(&self) -> &dyn Configure {
        &*self.0.services.config
    }

    fn supervisor(&self) -> &Arc<Supervisor> {
        &self.0.supervisor
    }

    fn redact(&self, text: &str) -> Text {
        self.0.services.redact(text)
    }
}
