//! The one loop that the main agent and every sub-agent run.
//!
//! The loop keeps nothing that matters: each turn reads what to do next from the state. Resuming is therefore the
//! same as starting, and the loop simply returns when it has to wait for other agents.

mod approval;
mod briefing;
mod catalog;
pub mod check;
mod clearing;
mod command_kind;
mod compaction;
mod consultation;
pub mod context;
mod dispatch;
mod estimate;
mod group;
pub mod held_results;
mod hooks;
mod images;
mod limits;
mod lookup;
mod order;
mod placement;
mod policy;
mod profile;
mod question;
mod reply;
mod ruling;
mod setup;
mod task;

pub use compaction::requested::compact_on_request;
pub use dispatch::{mark_failed, panic_message};
pub use group::{attempts, batch};
pub use hooks::{HookRunner, remarks};
pub use setup::{Run, work};
pub use task::is_waiting;

use crate::config::AgentConfig;
use crate::error::Error;
use crate::handle::Handle;
use braid_models::Model;
use braid_shared::{AgentId, Event, Reason};
use braid_workspace::Workspace;
use braid_workspace::remote::Remote;
use std::sync::Arc;

/// Why an agent's loop returned.
#[derive(Debug, Clone)]
pub enum Exit {
    Answered,
    /// It needs the results of sub-agents.
    Waiting,
    /// It cannot go on for now, and its work is kept.
    Paused(Reason),
    Failed(Reason),
    Cancelled,
}

/// One agent at work.
struct Worker<'a> {
    handle: &'a Handle,
    config: &'a AgentConfig,
    session: &'a str,
    model: Arc<dyn Model>,
    profile: Arc<profile::Profile>,
    /// Where its tools work.
    workspace: Workspace,
    /// The same folder on this machine, where hooks run.
    home: Workspace,
    /// Present if those are two.
    remote: Option<Remote>,
    images: context::Images,
    /// Those of its context.
    results: held_results::HeldResults,
    keep_attempt: attempts::KeepAttempt,
    /// The first entry that counts toward its limits.
    first_entry: usize,
}

impl Worker<'_> {
    async fn run(&mut self) -> Result<(), Exit> {
        self.repeat_interrupted_check().await?;
        loop {
            if !self.has_answered() || self.is_checked() {
                self.reach_machine().await?;
            }
            self.finish_calls().await?;
            if self.has_answered() {
                self.check_result()?;
            }
            if self.has_answered() && !self.is_checked() {
                self.hooks_at_end().await?;
            }
            if self.has_answered() && !self.is_checked() {
                self.run_check().await?;
            }
            if self.has_answered() {
                return Ok(());
            } else if self.handle.read(is_waiting) {
                return Err(Exit::Waiting);
            }
            self.clear_up_after_check().await?;
            self.hold_results().await;
            self.check_limits()?;
            self.tell_changes();
            self.read_inbox();
            self.images.load(self.handle, self.entry_count()).await;
            self.compact_if_full().await?;
            match self.ask_model().await? {
                reply::Answer::Reply(reply) => self.record_reply(reply),
                reply::Answer::Overflow { window } => self.compact_after_overflow(window).await?,
                reply::Answer::Again => {}
            }
        }
    }

    async fn hold_results(&mut self) {
        self.results = held_results::HeldResults::of_context(self.handle, self.entry_count()).await;
    }

    fn entry_count(&self) -> usize {
        self.handle.read(|_, agent| agent.entries.len())
    }

    fn has_answered(&self) -> bool {
        self.handle.read(|_, agent| agent.answer().is_some() && agent.inbox.is_empty())
    }

    fn read_inbox(&self) {
        if self.handle.read(|_, agent| !agent.inbox.is_empty()) {
            self.handle.record(Event::InboxRead);
        }
    }
}

impl Exit {
    /// For a fault that the user can mend. A failed run can be resumed, but a failed sub-agent has ended for good.
    fn until_mended(agent: AgentId, reason: Reason) -> Self {
        if agent == AgentId::Main { Self::Failed(reason) } else { Self::Paused(reason) }
    }
}

impl From<Error> for Exit {
    fn from(error: Error) -> Self {
        match error {
            Error::Storage(_) => Self::Paused(Reason::other(error)),
            _ => Self::Failed(Reason::other(error)),
        }
    }
}

/// Runs `work`, dropping it if the agent is stopped first.
async fn unless_stopped<T>(handle: &Handle, work: impl Future<Output = T>) -> Result<T, Exit> {
    tokio::select! {
        biased;
        () = handle.cancel.cancelled() => Err(Exit::Cancelled),
        done = work => Ok(done),
    }
}
