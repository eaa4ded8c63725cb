//! The agents that are at work in a session: starting them, stopping them, and knowing when none is left.
//!
//! Cancellation runs from the session to the run, the agent, and the tool. An agent enters and leaves the tree
//! under the same lock as the commit that starts or ends it, so a message can never fall between two runs.

use super::{Commit, Session};
use crate::agent::{self, Run};
use braid_shared::event::Interrupted;
use braid_shared::{AgentId, CallId, Event, MAIN, Text};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub struct Tree {
    /// The places of sub-agents, as many as the first run's config allows.
    pub places: OnceLock<Arc<Semaphore>>,
    jobs: Mutex<Jobs>,
    /// Counts a job until its last record is durable.
    active: watch::Sender<usize>,
}

struct Jobs {
    root: CancellationToken,
    live: HashMap<AgentId, Job>,
    /// Why some agent left without ending.
    stalled: Option<Text>,
}

struct Job {
    cancel: CancellationToken,
    gone: CancellationToken,
}

/// A running agent. It gives the reason if the agent left without ending.
pub type Launched = JoinHandle<Option<Text>>;

impl Tree {
    pub fn new(halt: &CancellationToken) -> Self {
        let jobs = Jobs { root: halt.child_token(), live: HashMap::new(), stalled: None };
        Self { places: OnceLock::new(), jobs: Mutex::new(jobs), active: watch::Sender::new(0) }
    }

    pub async fn idle(&self) {
        let _ = self.active.subscribe().wait_for(|active| *active == 0).await;
    }
}

impl Session {
    /// Commits, then sets to work the main agent and background sub-agents, where they have work and are not at it.
    pub(crate) fn commit_and_start<T>(&self, decide: impl FnOnce(&mut Commit<'_>) -> T) -> T {
        let mut jobs = self.0.tree.jobs.lock();
        let decided = self.0.log.commit(decide);
        self.start(&mut jobs);
        decided
    }

    fn start(&self, jobs: &mut Jobs) {
        let waiting = self.read(|state| {
            let in_background = |id: &&CallId| state.call(**id).is_some_and(|call| call.request.background);
            let background = state.sub_agents.iter().filter(in_background).map(|id| Some(*id));
            state.suspended.is_none().then(|| [MAIN].into_iter().chain(background).collect::<Vec<AgentId>>())
        });
        let run = Run::new(self.clone(), jobs.root.clone());
        jobs.stalled = None;
        for id in waiting.unwrap_or_default() {
            self.spawn(jobs, &run, id, &run.cancel);
        }
    }

    /// Sets a sub-agent to work, unless it has ended or is at work already.
    pub(crate) fn launch(&self, run: &Arc<Run>, task: CallId, parent: &CancellationToken) -> Option<Launched> {
        self.spawn(&mut self.0.tree.jobs.lock(), run, Some(task), parent)
    }

    fn spawn(&self, jobs: &mut Jobs, run: &Arc<Run>, id: AgentId, parent: &CancellationToken) -> Option<Launched> {
        if jobs.live.contains_key(&id) || !self.read(|state| state.agent(id).is_some_and(|agent| agent.is_live())) {
            return None;
        }
        let (cancel, gone) = (parent.child_token(), CancellationToken::new());
        jobs.live.insert(id, Job { cancel: cancel.clone(), gone: gone.clone() });
        self.0.tree.active.send_modify(|active| *active += 1);
        let (session, life) = (self.clone(), agent::live(run.clone(), id, cancel));
        Some(tokio::spawn(async move {
            let stalled = life.await;
            gone.cancel();
            if session.read(|state| id.and_then(|id| state.call(id)).is_none_or(|call| call.request.background)) {
                // A failure to write reaches callers through `Session::failure`.
                let _ = session.0.log.synced().await;
            }
            session.0.tree.active.send_modify(|active| *active -= 1);
            stalled
        }))
    }

    /// Takes an agent out of the tree, if `end` says that it goes. `stalled` is why its work is left unfinished.
    pub(crate) fn leave(
        &self,
        run: &Run,
        id: AgentId,
        stalled: Option<&Text>,
        end: impl FnOnce(&mut Commit<'_>) -> bool,
    ) -> bool {
        let mut jobs = self.0.tree.jobs.lock();
        let (left, wakes_main) = self.0.log.commit(|commit| {
            if !end(commit) {
                return (false, false);
            }
            jobs.live.remove(&id);
            jobs.stalled = stalled.cloned().or(jobs.stalled.take());
            let task = id.and_then(|id| commit.call(id)).filter(|call| call.request.background);
            let reported = task.and_then(|call| call.result.as_ref()).is_some_and(|result| !result.withdrawn);
            let wakes_main =
                reported && !commit.main.is_live() && commit.suspended.is_none() && !run.cancel.is_cancelled();
            if wakes_main {
                commit.add(MAIN, Event::RunStarted);
            } else if jobs.live.is_empty()
                && let Some(message) = jobs.stalled.take()
                && commit.has_unfinished_work()
                && commit.suspended.is_none()
            {
                commit.add(MAIN, Event::Interrupted(Interrupted { message }));
            }
            (true, wakes_main)
        });
        if wakes_main {
            self.start(&mut jobs);
        }
        left
    }

    /// Cancels one sub-agent, or with [`MAIN`] everything, and waits until it has left.
    pub(super) async fn cancel(&self, id: AgentId) {
        if id == MAIN {
            let root = std::mem::replace(&mut self.0.tree.jobs.lock().root, self.0.log.halt.child_token());
            root.cancel();
            return self.0.tree.idle().await;
        }
        let job = self.0.tree.jobs.lock().live.get(&id).map(|job| (job.cancel.clone(), job.gone.clone()));
        if let Some((cancel, gone)) = job {
            cancel.cancel();
            gone.cancelled().await;
        }
    }
}
