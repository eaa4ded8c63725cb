//! An agent's life around its loop: approval, the queue, setting up, and exactly one ending.

use super::{Exit, Worker, closing, profile, task};
use crate::session::{Session, outdated_files};
use crate::{AgentConfig, ExperimentalWarning};
use braid_shared::event::{AgentStarted, Notice};
use braid_shared::{AgentId, Event, MAIN, Text};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, maybe_done};
use parking_lot::Mutex;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

/// What the agents that were started together share.
pub struct Run {
    pub session: Session,
    pub cancel: CancellationToken,
    pub(super) profiles: profile::Profiles,
    config: OnceCell<Result<AgentConfig, String>>,
}

impl Run {
    pub fn new(session: Session, cancel: CancellationToken) -> Arc<Self> {
        Arc::new(Self { session, cancel, profiles: Default::default(), config: OnceCell::new() })
    }

    async fn config(&self) -> Result<&AgentConfig, String> {
        let configure = || async {
            let config = self.session.0.config.configure(&self.session.read(|state| state.settings.clone())).await?;
            if config.max_depth > 1 {
                ExperimentalWarning::MAX_DEPTH.emit();
            }
            Ok(config)
        };
        self.config.get_or_init(configure).await.as_ref().map_err(String::clone)
    }

    /// The main agent needs no place.
    fn place(&self, config: &AgentConfig, id: AgentId) -> Place {
        let new = || Arc::new(Semaphore::new(config.max_parallel.clamp(1, Semaphore::MAX_PERMITS)));
        Place { places: id.map(|_| self.session.0.tree.places.get_or_init(new).clone()), ..Place::default() }
    }
}

/// A sub-agent's share of the concurrency cap.
#[derive(Default)]
pub struct Place {
    places: Option<Arc<Semaphore>>,
    ticket: Mutex<Option<BoxFuture<'static, Option<OwnedSemaphorePermit>>>>,
    held: Mutex<Option<OwnedSemaphorePermit>>,
}

impl Place {
    /// Joins the queue now, so that sub-agents start in the order of their calls.
    fn queued(self) -> Self {
        *self.ticket.lock() = self.places.clone().map(|places| {
            let mut waiting = Box::pin(maybe_done(tokio::task::unconstrained(places.acquire_owned())));
            waiting.as_mut().now_or_never();
            async move {
                waiting.as_mut().await;
                waiting.as_mut().take_output()?.ok()
            }
            .boxed()
        });
        self
    }

    pub async fn take(&self) {
        let Some(places) = self.places.clone().filter(|_| self.held.lock().is_none()) else { return };
        let ticket = self.ticket.lock().take();
        let permit = match ticket {
            Some(ticket) => ticket.await,
            None => places.acquire_owned().await.ok(),
        };
        *self.held.lock() = permit;
    }

    /// A parent that waits for sub-agents must not hold a place that they need.
    pub fn give_up(&self) {
        self.held.lock().take();
    }
}

pub async fn unless_stopped<T>(cancel: &CancellationToken, work: impl Future<Output = T>) -> Result<T, Exit> {
    tokio::select! {
        biased;
        () = cancel.cancelled() => Err(Exit::Cancelled),
        done = work => Ok(done),
    }
}

/// Runs an agent until it leaves the tree, and gives the reason if that leaves its work unfinished.
pub fn live(run: Arc<Run>, id: AgentId, cancel: CancellationToken) -> BoxFuture<'static, Option<Text>> {
    let ready = run.config.get().and_then(|config| config.as_ref().ok()).filter(|config| !task::needs_approval(config));
    let mut place = ready.map(|config| run.place(config, id).queued());
    let span = run.session.read(|state| {
        tracing::info_span!(
            "invoke_agent",
            gen_ai.operation.name = "invoke_agent",
            gen_ai.agent.name = state.agent(id).map(|agent| agent.name()),
            gen_ai.conversation.id = run.session.id().as_str(),
        )
    });
    let life = async move {
        loop {
            let children = cancel.child_token();
            let attempt = AssertUnwindSafe(attempt(&run, id, &children, place.take()).boxed()).catch_unwind().await;
            let exit =
                match attempt.unwrap_or_else(|panic| Err(format!("It panicked: {}", panic_message(&*panic)).into())) {
                    Ok(()) => Exit::Answered,
                    Err(_) if run.session.0.log.halt.is_cancelled() => {
                        Exit::Suspended("Braid was shut down in mid-run.".into())
                    }
                    Err(_) if cancel.is_cancelled() => Exit::Cancelled,
                    Err(exit) => exit,
                };
            children.cancel();
            if closing::leave(&run, id, &exit).await {
                return if let Exit::Suspended(reason) = exit { Some(reason) } else { None };
            }
        }
    };
    life.instrument(span).boxed()
}

pub fn panic_message(panic: &(dyn std::any::Any + Send)) -> &str {
    panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str)).unwrap_or("no message")
}

async fn attempt(run: &Arc<Run>, id: AgentId, cancel: &CancellationToken, place: Option<Place>) -> Result<(), Exit> {
    let session = &run.session;
    let config = unless_stopped(cancel, run.config()).await??;
    if let Some(task) = id {
        task::authorize(session, config, task, cancel).await?;
    }
    let assignment = session.read(|state| task::assignment(state, config, id))?;
    let model = assignment.model(config)?;
    let place = place.unwrap_or_else(|| run.place(config, id));
    unless_stopped(cancel, place.take()).await?;

    let workspace = session.workspace_for(id, assignment.isolated).await?;
    if id == MAIN {
        workspace.set_secrets(session.0.config.guard().secrets);
    }
    let profile = run.profile(config, &assignment, workspace.root()).await?;
    if let Some(window) = model.context_window() {
        session.0.windows.lock().entry(model.name().into()).or_insert(window);
    }
    let began_at = session.read(|state| state.agent(id).map_or(0, |agent| agent.entries.len()));
    let images = Default::default();
    let worker = Worker { run, session, config, id, cancel, place, model, profile, workspace, images, began_at };
    worker.announce(assignment.isolated);
    worker.work().await
}

impl Worker<'_> {
    fn announce(&self, isolated: bool) {
        let started =
            AgentStarted { model: self.model.name().into(), instructions: Some(self.profile.hash.clone()), isolated };
        self.commit(|commit| {
            let Some(agent) = commit.agent(self.id) else { return };
            let outdated = if agent.started_at.is_none() { outdated_files(commit, agent) } else { Vec::new() };
            if agent.model != started.model || agent.instructions != started.instructions {
                commit.add(self.id, Event::AgentStarted(started));
            }
            if !outdated.is_empty() {
                let files = closing::file_list(&outdated);
                let text =
                    format!("Since your steps above, these files were changed or undone: {files}. Look at them again.");
                commit.add(self.id, Event::Notice(Notice { text: text.into() }));
            }
        });
    }
}
