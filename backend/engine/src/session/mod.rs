//! A loaded session, and what a person can do to it.

mod commands;
mod feed;
pub(crate) mod fork;
mod knowledge;
mod log;
mod merge;
mod recorder;
mod retry;
mod rewind;
mod selection;
mod tree;
mod undo;
mod workspaces;

pub use feed::Subscription;
pub(crate) use knowledge::outdated_files;
pub(crate) use log::{Commit, Log, now};
pub(crate) use merge::Merged;
pub(crate) use retry::attempts;
pub(crate) use tree::Tree;

use crate::agent::context;
use crate::{Configure, Error, Result, blocking};
use braid_models::{Instructions, Request};
use braid_shared::event::Interrupted;
use braid_shared::state::{AgentStatus, Entry};
use braid_shared::{Event, MAIN, Outcome, Record, SessionId, Settings, State, Text, api};
use braid_workspace::Blobs;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

/// A handle on a session. It stays in memory while a handle, a subscription or an agent uses it.
#[derive(Clone)]
pub struct Session(pub(crate) Arc<Core>);

pub(crate) struct Core {
    pub log: Arc<Log>,
    pub tree: Tree,
    pub config: Arc<dyn Configure>,
    /// Each model's context window in tokens, as configured or as an overflow revealed it.
    pub windows: Mutex<HashMap<Text, u64>>,
    private_paths: Vec<PathBuf>,
    workspaces: workspaces::Workspaces,
    /// Held by each command, so that one sees the whole effect of the one before.
    turn: tokio::sync::Mutex<()>,
    /// Held while a change of many files is planned and made.
    changing: tokio::sync::Mutex<()>,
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
    pub(crate) fn new(log: Arc<Log>, config: Arc<dyn Configure>, private_paths: Vec<PathBuf>) -> Self {
        Self(Arc::new(Core {
            tree: Tree::new(&log.halt),
            log,
            config,
            private_paths,
            windows: Mutex::default(),
            workspaces: Default::default(),
            turn: Default::default(),
            changing: Default::default(),
        }))
    }

    /// Its id, with which a later process continues it.
    pub fn id(&self) -> &SessionId {
        &self.0.log.id
    }

    /// Looks at its state. Agents wait meanwhile, so be brief.
    pub fn read<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        self.0.log.read(read)
    }

    /// Every saved record.
    pub fn records(&self) -> Vec<Arc<Record>> {
        self.0.log.feed.records(<[_]>::to_vec)
    }

    /// Its uploads and file history.
    pub fn blobs(&self) -> &Blobs {
        &self.0.log.blobs
    }

    /// Its stream, from the record after `after`. Pass 0 for everything.
    pub fn subscribe(&self, after: u64) -> Subscription {
        Subscription::new(self.clone(), after)
    }

    /// Waits until no agent is at work, those in the background included.
    pub async fn wait(&self) -> Result<Ending> {
        self.0.tree.idle().await;
        if let Some(error @ Error::Storage(_)) = self.failure() {
            return Err(error);
        }
        Ok(self.read(|state| match (&state.suspended, state.main.status, state.main.entries.last()) {
            (Some(reason), ..) => Ending { outcome: Outcome::Paused, text: reason.clone() },
            (_, AgentStatus::Ended(ended), Some(Entry::Halted(outcome, text))) if ended == *outcome => {
                Ending { outcome: ended, text: text.clone() }
            }
            _ => Ending { outcome: Outcome::Completed, text: state.main.answer().cloned().unwrap_or_default() },
        }))
    }

    /// What the model was sent when it gave the reply in record `seq`.
    pub async fn context(&self, seq: u64) -> Result<api::Context> {
        let record = self.0.log.feed.records(|records| records.get((seq as usize).checked_sub(1)?).cloned());
        let found = self.read(|state| {
            let agent = state.agent(record?.agent)?;
            agent.entries.iter().enumerate().find_map(|(index, entry)| match entry {
                Entry::Reply(reply) if reply.seq == seq => {
                    let view = context::View {
                        state,
                        blobs: self.blobs(),
                        instructions: reply.instructions.as_ref()?,
                        images: &Default::default(),
                    };
                    Some((reply.clone(), view.messages(&agent.entries[..index]), view.instructions.clone()))
                }
                _ => None,
            })
        });
        let (reply, messages, hash) =
            found.ok_or_else(|| Error::NotFound(format!("Record {seq} is not a reply whose request is known.")))?;
        let blobs = self.blobs().clone();
        let stored = blocking(move || blobs.get(&hash).map_err(Error::storage(&blobs.path(&hash)))).await?;
        let instructions: Instructions =
            serde_json::from_slice(&stored).map_err(|error| Error::Damaged(error.to_string()))?;
        let settings = Settings { model: reply.model.clone(), ..self.read(|state| state.settings.clone()) };
        let model = self.0.config.configure(&settings).await.and_then(|config| config.model_named(&reply.model));
        let request =
            model.map_err(Error::Conflict)?.request_body(&Request { instructions: instructions.into(), messages });
        Ok(api::Context { model: reply.model.clone(), usage: reply.message.usage, request })
    }

    /// Why it takes no more records, if it does not. [`Agent::session`](crate::Agent::session) opens it afresh.
    pub fn failure(&self) -> Option<Error> {
        self.0.log.failure()
    }

    /// Records that whatever was under way when the session was last open is not running any more.
    pub(crate) async fn recover(&self, cause: Option<Error>) -> Result<()> {
        // The session must open even where its workspace is gone. This is tried again when that is next used.
        if self.read(|state| state.imported_from.is_none())
            && let Err(error) = self.recover_files().await
        {
            tracing::warn!(session = %self.id(), %error, "changes to files could not be recovered yet");
        }
        self.0.log.commit(|commit| {
            if commit.has_unfinished_work() && commit.suspended.is_none() && commit.imported_from.is_none() {
                let message = cause.map_or("Braid ended before this run did.".into(), |cause| cause.to_string().into());
                commit.add(MAIN, Event::Interrupted(Interrupted { message }));
            }
        });
        self.0.log.synced().await
    }

    pub(crate) fn is_only_handle(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    pub(crate) async fn close(&self) {
        let _turn = self.0.turn.lock().await;
        self.0.log.halt.cancel();
        self.0.tree.idle().await;
        // A failure to write has already been logged and has closed the log.
        let _ = self.checkpoint_files().await;
        self.0.log.close(Error::Closed);
    }

    /// Takes keys and tokens out of text that is about to be recorded.
    pub(crate) fn redact(&self, text: &str) -> Text {
        braid_workspace::redact(text, &self.0.config.guard().secrets).as_ref().into()
    }
}

/// The settings with the workspace as an absolute path, so that the session opens from any folder.
pub(crate) fn checked(settings: Settings) -> Result<Settings> {
    let folder = std::fs::canonicalize(&*settings.workspace).ok().filter(|path| path.is_dir());
    match folder.as_ref().and_then(|folder| folder.to_str()) {
        Some(folder) => Ok(Settings { workspace: folder.into(), ..settings }),
        None => Err(Error::Invalid(format!(
            "The workspace {:?} is not a folder. Choose one that exists.",
            settings.workspace
        ))),
    }
}
