//! Runs a session's agents. [`decide`] says what is to happen, and this does it, whenever something has changed.
//!
//! An agent's loop returns as soon as it cannot go on, as when it waits for sub-agents, and is started again when it
//! can. So whatever is not running is plain to see in the state, and is the same after a crash.

mod decide;
mod ending;

pub use decide::Cause;

use crate::agent::{self, Exit, Run};
use crate::error::Result;
use crate::handle::Handle;
use crate::log::Commit;
use crate::services::Services;
use braid_shared::event::{AgentPaused, RunFinished};
use braid_shared::{AgentId, Event, MAIN, Outcome, Reason, State, TASK};
use decide::{Decision, EndCause, Phase, Situation, decide, needs_main_agent, starts_run};
use futures_util::FutureExt;
use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span};

pub struct Supervisor {
    services: Arc<Services>,
    /// Taken before the log's lock, so that a commit and what it starts are one step.
    table: Mutex<Table>,
    /// How many jobs there are. The last one counts until its records are durable.
    jobs: watch::Sender<usize>,
    is_woken: AtomicBool,
}

/// What is known of the agents beyond the state. None of it outlasts the process.
struct Table {
    busy: BTreeSet<AgentId>,
    endings: BTreeMap<AgentId, EndCause>,
    started: HashMap<AgentId, Started>,
    /// The run of agents that start without a parent at work.
    run: Arc<Run>,
    /// Unknown until a loop has read the config. Until then, sub-agents start one at a time.
    max_parallel: Option<usize>,
    is_stopping: bool,
}

/// What an agent keeps from one start of its loop to the next.
#[derive(Clone)]
struct Started {
    run: Arc<Run>,
    cancel: CancellationToken,
    span: Span,
    /// How many entries it had at first, so that a resumed agent gets a fresh start against each limit.
    first_entry: usize,
}

impl Supervisor {
    pub fn new(services: Arc<Services>) -> Arc<Self> {
        let table = Table {
            busy: BTreeSet::new(),
            endings: BTreeMap::new(),
            started: HashMap::new(),
            run: Arc::default(),
            max_parallel: None,
            is_stopping: false,
        };
        Arc::new(Self { services, table: table.into(), jobs: watch::Sender::new(0), is_woken: AtomicBool::new(false) })
    }

    /// Commits, starts a run in the same commit if `cause` calls for one, and sets to work whoever then can.
    pub fn commit(
        self: &Arc<Self>,
        cause: Option<Cause>,
        add: impl FnOnce(&mut Commit<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut table = self.table.lock();
        let added = self.services.log.commit(|commit| {
            add(commit)?;
            cause.into_iter().for_each(|cause| table.start_run(commit, cause));
            Ok(())
        });
        self.act(&mut table);
        added
    }

    /// Stops one sub-agent and its descendants, or with [`MAIN`] every agent, and waits until they have ended.
    pub async fn stop(self: &Arc<Self>, id: AgentId) -> Result<()> {
        let log = &self.services.log;
        if id == MAIN {
            self.change(|table| table.is_stopping = true);
            self.idle().await;
            self.change(|table| table.is_stopping = false);
            return Ok(());
        }
        let is_live = move |state: &State| state.agent(id).is_some_and(|agent| agent.is_live());
        self.change(|table| {
            if log.read(is_live) {
                table.stop(id);
            }
        });
        log.until(|state| (!is_live(state)).then_some(())).await
    }

    /// Waits until no agent is at work.
    pub async fn idle(&self) {
        self.jobs.subscribe().wait_for(|jobs| *jobs == 0).await.ok();
    }

    pub fn is_idle(&self) -> bool {
        *self.jobs.borrow() == 0
    }

    fn change(self: &Arc<Self>, change: impl FnOnce(&mut Table)) {
        let mut table = self.table.lock();
        change(&mut table);
        self.act(&mut table);
    }

    /// Has a running loop's records looked at soon. Those of one reply are so looked at together.
    fn wake(self: &Arc<Self>) {
        if !self.is_woken.swap(true, Ordering::AcqRel) {
            let this = self.clone();
            tokio::spawn(async move { this.change(|_| this.is_woken.store(false, Ordering::Release)) });
        }
    }

    fn act(self: &Arc<Self>, table: &mut Table) {
        let log = &self.services.log;
        loop {
            let phase = match (log.halt.is_cancelled(), table.is_stopping) {
                (true, _) => Phase::Halted,
                (false, true) => Phase::Stopping,
                (false, false) => Phase::Working,
            };
            let (busy, endings, max_parallel) = (&table.busy, &table.endings, table.max_parallel.unwrap_or(1));
            let decisions = log.read(|state| decide(&Situation { state, phase, busy, endings, max_parallel }));
            if decisions.is_empty() {
                return;
            }
            for decision in decisions {
                match decision {
                    // One of the decisions before it may have stopped it.
                    Decision::Start(id) if table.endings.contains_key(&id) => {}
                    Decision::Start(id) => self.start(table, id),
                    Decision::Stop(id) => table.stop(id),
                    Decision::End(id, ending) => self.spawn_job(table, id, self.clone().end(id, ending)),
                    Decision::Resume(id) => log.add(id, Event::AgentResumed),
                    Decision::Suspend(reason) => {
                        table.started.clear();
                        log.commit(|commit| suspend(commit, reason, phase));
                    }
                }
            }
        }
    }

    fn start(self: &Arc<Self>, table: &mut Table, id: AgentId) {
        let started = table.started.get(&id).cloned().unwrap_or_else(|| self.first_start(table, id));
        table.started.insert(id, started.clone());
        let span = started.span.clone();
        self.spawn_job(table, id, self.clone().work(id, started).instrument(span));
    }

    fn first_start(&self, table: &Table, id: AgentId) -> Started {
        let log = &self.services.log;
        log.read(|state| {
            let agent = state.agent(id).expect("only an agent of the state is started");
            // A retry is the user's call, with the config as it is now.
            let is_retry = agent.origin.is_some_and(|origin| origin.retry);
            let parent = table.started.get(&agent.parent).filter(|_| id != MAIN && !is_retry);
            let call_span = parent.map(|parent| {
                tracing::info_span!(
                    parent: &parent.span,
                    "execute_tool",
                    gen_ai.operation.name = "execute_tool",
                    gen_ai.tool.name = TASK,
                    otel.name = "execute_tool task",
                )
            });
            let span = tracing::info_span!(
                parent: call_span.as_ref().and_then(Span::id),
                "invoke_agent",
                gen_ai.operation.name = "invoke_agent",
                gen_ai.agent.name = agent.name(),
                gen_ai.conversation.id = log.id.as_str(),
                otel.name = format!("invoke_agent {}", agent.name()),
                otel.status_code = tracing::field::Empty,
                error.type = tracing::field::Empty,
            );
            let run = parent.map_or(&table.run, |parent| &parent.run).clone();
            Started { run, cancel: log.halt.child_token(), span, first_entry: agent.entries.len() }
        })
    }

    /// Runs a job for an agent. The job itself takes the agent out of `busy`, in the step that records its outcome.
    fn spawn_job(self: &Arc<Self>, table: &mut Table, id: AgentId, job: impl Future<Output = ()> + Send + 'static) {
        table.busy.insert(id);
        self.jobs.send_modify(|jobs| *jobs += 1);
        let (this, job) = (self.clone(), job.boxed());
        tokio::spawn(async move {
            job.await;
            if this.table.lock().busy.is_empty() {
                // A failure to write reaches callers through `Session::failure`.
                this.services.log.synced().await.ok();
            }
            this.jobs.send_modify(|jobs| *jobs -= 1);
        });
    }

    async fn work(self: Arc<Self>, id: AgentId, started: Started) {
        let Started { run, cancel, first_entry, .. } = started;
        let this = self.clone();
        let handle = Handle::new(self.services.clone(), id, cancel, move || this.wake());
        let work = async {
            let config = run.config(&handle).await?;
            self.take_limit(&run, config.max_parallel);
            agent::work(&handle, self.services.log.id.as_str(), &run, config, first_entry).await
        };
        let exit = match AssertUnwindSafe(work).catch_unwind().await {
            Ok(worked) => worked.err().unwrap_or(Exit::Answered),
            Err(panic) => Exit::Failed(Reason::other(format!("It panicked: {}", agent::panic_message(&*panic)))),
        };
        if let Exit::Failed(_) = exit {
            agent::mark_failed(&Span::current(), "_OTHER");
        }
        self.change(|table| {
            table.busy.remove(&id);
            if table.endings.contains_key(&id) || self.services.log.halt.is_cancelled() {
                return;
            }
            match exit {
                Exit::Waiting => {}
                Exit::Paused(reason) => self.services.log.add(id, Event::AgentPaused(AgentPaused { reason })),
                Exit::Answered => _ = table.endings.insert(id, EndCause::Answered),
                Exit::Failed(reason) => _ = table.endings.insert(id, EndCause::Failed(reason)),
                Exit::Cancelled => table.stop(id),
            }
        });
    }

    /// Takes the limit from a config that a loop has read, unless a later run's is in force.
    fn take_limit(self: &Arc<Self>, run: &Arc<Run>, max_parallel: usize) {
        let (mut table, limit) = (self.table.lock(), Some(max_parallel.max(1)));
        let is_current = table.max_parallel.is_none() || Arc::ptr_eq(run, &table.run);
        if is_current && table.max_parallel != limit {
            table.max_parallel = limit;
            self.act(&mut table);
        }
    }

    async fn end(self: Arc<Self>, id: AgentId, how: EndCause) {
        let mut prepared = ending::prepare(&self.services, id, &how).await;
        if let Some(prepared) = &mut prepared {
            prepared.conclude_batch(&Handle::new(self.services.clone(), id, CancellationToken::new(), || {})).await;
        }
        let merged = prepared.as_ref().and_then(ending::Prepared::merged_task);
        let record = |table: &mut Table| {
            let has_ended = self.services.log.commit(|commit| {
                let has_ended = prepared.is_some_and(|prepared| prepared.record(commit));
                if let (true, Some(task)) = (has_ended && !table.is_stopping, id.task()) {
                    table.start_run(commit, Cause::Report(task));
                }
                has_ended
            });
            // An agent that got a message just as it answered goes on, unless it has been stopped meanwhile.
            if has_ended || table.endings.get(&id) == Some(&EndCause::Answered) {
                table.endings.remove(&id);
            }
            if has_ended {
                table.started.remove(&id);
            }
        };
        let Some(task) = merged else {
            return self.change(|table| {
                record(table);
                table.busy.remove(&id);
            });
        };
        self.change(record);
        self.services.files.discard_worktree(task).await;
        self.change(|table| _ = table.busy.remove(&id));
    }
}

impl Table {
    fn stop(&mut self, id: AgentId) {
        self.endings.insert(id, EndCause::Stopped);
        if let Some(started) = self.started.get(&id) {
            started.cancel.cancel();
        }
    }

    /// The one place where a run starts. The config is read afresh for it, and for a retry.
    fn start_run(&mut self, commit: &mut Commit<'_>, cause: Cause) {
        let starts = starts_run(commit, cause);
        if starts {
            commit.add(MAIN, if needs_main_agent(commit, cause) { Event::RunStarted } else { Event::WorkResumed });
        }
        if starts || cause == Cause::Retry {
            self.run = Arc::default();
            if self.busy.is_empty() {
                self.max_parallel = None;
            }
        }
    }
}

fn suspend(commit: &mut Commit<'_>, reason: Reason, phase: Phase) {
    if commit.main.is_live() && phase != Phase::Halted {
        commit.add(MAIN, Event::RunFinished(RunFinished::new(Outcome::Paused, Some(reason))));
    } else {
        commit.add(MAIN, Event::Interrupted(reason.into()));
    }
}
