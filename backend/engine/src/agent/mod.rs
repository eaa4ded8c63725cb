//! The one loop that the main agent and every sub-agent run.
//!
//! The loop keeps nothing that matters: each turn reads what to do next from the log. Resuming is therefore the
//! same as starting.

mod approval;
pub mod closing;
mod compaction;
pub mod context;
mod dispatch;
mod life;
mod limits;
mod order;
mod policy;
mod profile;
mod reply;
mod results;
mod task;

pub use life::{Run, live};

use crate::session::{Commit, Session};
use crate::{AgentConfig, Error};
use braid_models::Model;
use braid_shared::state::Agent;
use braid_shared::{AgentId, Event, State, Text};
use braid_tools::Output;
use braid_workspace::Workspace;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

/// Why an agent's loop ended.
#[derive(Debug, Clone)]
pub enum Exit {
    Answered,
    Failed(Text),
    Cancelled,
    /// Its work is left unfinished, to be resumed.
    Suspended(Text),
    /// It was suspended, and the user went on without it.
    Abandoned,
    /// Its `task` call was not approved.
    Declined(Output),
}

impl From<Error> for Exit {
    fn from(error: Error) -> Self {
        Self::Failed(error.to_string().into())
    }
}

impl From<String> for Exit {
    fn from(message: String) -> Self {
        Self::Failed(message.into())
    }
}

/// How one agent is named to another.
pub fn mention(agent: &Agent) -> Text {
    agent.id.map_or("the main agent".into(), |id| format!("the sub-agent \"{}\" ({id})", agent.name()).into())
}

/// One agent at work.
struct Worker<'a> {
    run: &'a Arc<Run>,
    session: &'a Session,
    config: &'a AgentConfig,
    id: AgentId,
    cancel: &'a CancellationToken,
    place: life::Place,
    model: Arc<dyn Model>,
    profile: Arc<profile::Profile>,
    workspace: Workspace,
    images: context::LoadedImages,
    /// How many entries it had when it began, so that a resumed agent gets a fresh start against each limit.
    began_at: usize,
}

impl Worker<'_> {
    async fn work(&self) -> Result<(), Exit> {
        loop {
            self.finish_calls().await?;
            if self.read(|_, agent| agent.answer().is_some() && agent.inbox.is_empty()) {
                return Ok(());
            }
            self.await_retries().await?;
            self.unless_stopped(self.place.take()).await?;
            self.check_limits()?;
            self.read_inbox();
            self.compact_if_full().await?;
            match self.ask_model().await? {
                reply::Answer::Reply(reply) => self.record_reply(reply),
                reply::Answer::Overflow { window } => self.compact_after_overflow(window).await?,
            }
        }
    }

    fn read_inbox(&self) {
        self.commit(|commit| {
            if commit.agent(self.id).is_some_and(|agent| !agent.inbox.is_empty()) {
                commit.add(self.id, Event::InboxRead);
            }
        });
    }

    fn read<T>(&self, read: impl FnOnce(&State, &Agent) -> T) -> T {
        self.session.read(|state| read(state, state.agent(self.id).expect("a worker's agent is in the log")))
    }

    /// Commits, or stops if the agent has been ended from outside: the record of an ended agent never changes.
    fn commit(&self, decide: impl FnOnce(&mut Commit<'_>)) {
        self.session.0.log.commit(|commit| {
            if commit.agent(self.id).is_some_and(Agent::is_live) {
                decide(commit);
            } else {
                self.cancel.cancel();
            }
        });
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Exit> {
        life::unless_stopped(self.cancel, work).await
    }
}
