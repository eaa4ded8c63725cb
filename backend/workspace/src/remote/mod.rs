//! The [`Environment`] on another machine.
//!
//! A sub-agent that works elsewhere has a worktree here, like any isolated one. A [worker](serve) gets that worktree's
//! files and serves the file tools and commands, and each change that it reports is made in the worktree too. So
//! history and merging never need the worker, and one that is lost is replaced from the worktree.

mod command;
mod environment;
mod link;
mod machine;
mod mirror;
mod protocol;
mod trial;
mod wire;
mod worker;

pub use machine::{Container, Lease, Machine, OnWait, Started};
pub use protocol::PROTOCOL;
pub use trial::{Trial, try_machine};
pub use worker::serve;

use crate::environment::OnChange;
use crate::store::hash;
use crate::{Environment, Error, Local, Workspace, joined};
use braid_shared::Text;
use braid_shared::event::Wait;
use link::Link;
use parking_lot::Mutex;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

/// How often a worker is started that is lost while it is given its files.
const MAX_STARTS: usize = 3;

/// A worktree, and the worker that stands in for it. Clones share the worker.
#[derive(Clone)]
pub struct Remote {
    home: Local,
    shared: Arc<Shared>,
}

struct Shared {
    machine: Arc<dyn Machine>,
    /// The worktree as the engine has it, which knows the secrets.
    worktree: Workspace,
    on_change: OnChange,
    link: Mutex<Option<Arc<Link>>>,
    /// Held while a worker is started.
    starting: tokio::sync::Mutex<()>,
    /// That of its first worker. Every worker of a machine has the same.
    sandbox_problem: std::sync::OnceLock<Option<String>>,
}

impl Remote {
    /// Starts nothing yet. There is none for a workspace that is not a worktree on this machine.
    pub fn new(worktree: Workspace, machine: Arc<dyn Machine>, on_change: OnChange) -> Option<Self> {
        let home = worktree.environment().as_worktree()?.clone();
        let (link, starting, sandbox_problem) = Default::default();
        Some(Self { home, shared: Shared { machine, worktree, on_change, link, starting, sandbox_problem }.into() })
    }

    /// What the config calls its machine.
    pub fn machine(&self) -> &str {
        self.shared.machine.name()
    }

    /// Whether its workers are on this machine.
    pub fn is_on(&self, machine: &Arc<dyn Machine>) -> bool {
        Arc::ptr_eq(&self.shared.machine, machine)
    }

    /// Makes sure that it has a worker with all of the worktree's files. Gives where that is, if it is a new one.
    /// No other call starts a worker: without one they fail with [`Error::Lost`].
    pub async fn connect(&self, on_wait: OnWait<'_>) -> Result<Option<Text>, Error> {
        let _only_one = self.shared.starting.lock().await;
        if self.link().await.is_ok() {
            return Ok(None);
        }
        self.close_link().await;
        for _ in 1..MAX_STARTS {
            match self.start(on_wait).await {
                Err(Error::Lost) => {}
                started => return started.map(Some),
            }
        }
        self.start(on_wait).await.map(Some)
    }

    /// Ends its worker, if it has one, and frees that worker's place, or that of a start that was given up.
    pub async fn release(&self) {
        if !self.close_link().await {
            self.shared.machine.finish_removals().await;
        }
    }

    /// Whether it had a worker.
    async fn close_link(&self) -> bool {
        let link = self.shared.link.lock().take();
        let Some(link) = link else { return false };
        link.close().await;
        true
    }

    async fn start(&self, on_wait: OnWait<'_>) -> Result<Text, Error> {
        let Shared { machine, worktree, on_change, .. } = &*self.shared;
        self.home.find_secrets().await?;
        on_wait(Wait::Start, "");
        let owner = hash(self.home.root().as_os_str().as_bytes());
        let started = machine.start(owner.as_str(), on_wait).await.map_err(Error::Machine)?;
        let (place, is_container) = (started.place.as_str().into(), started.container.is_some());
        on_wait(Wait::Files, "");
        let worktree = worktree.clone();
        let secrets = Box::new(move || worktree.secrets());
        let link = Arc::new(Link::begin(started, self.home.clone(), secrets, on_change.clone()).await?);
        if let Err(error) = link.fill().await {
            link.close().await;
            return Err(error);
        }
        self.shared.sandbox_problem.get_or_init(|| link.facts.sandbox_problem.clone().filter(|_| !is_container));
        *self.shared.link.lock() = Some(link);
        Ok(place)
    }

    /// Its worker, once that has whatever hooks or merges have changed in the worktree.
    async fn link(&self) -> Result<Arc<Link>, Error> {
        let link = self.shared.link.lock().clone().filter(|link| !link.is_lost()).ok_or(Error::Lost)?;
        if !self.home.is_touched() {
            return Ok(link);
        }
        // As a task of its own, it ends even if the caller gives up.
        let catch_up = tokio::spawn(async move {
            let mut mirror = link.mirror.lock().await;
            let restored = link.restore(link.home.take_touched(), &mut mirror).await;
            drop(mirror);
            restored.map_err(|error| link.lost(std::io::Error::other(error))).map(|()| link)
        });
        joined(catch_up.await)
    }
}
