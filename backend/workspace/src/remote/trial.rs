//! Trying a machine out, for a check of the config.

use super::link::{Link, Network};
use super::{Machine, OnWait};
use crate::{Blobs, Error, Local, LocalOptions, Secrets};
use std::sync::Arc;

/// What a worker on a machine is like.
#[derive(Debug)]
pub struct Trial {
    /// Where it ran.
    pub place: String,
    /// Why commands there cannot be sandboxed, if they cannot. A container needs no sandbox.
    pub sandbox_problem: Option<String>,
    /// Why the writes of commands there cannot be watched, if they cannot.
    pub watcher_problem: Option<String>,
    /// Whether nothing holds back the connections of commands there.
    pub has_open_network: bool,
    /// Whether it has git, without which it gets no repository.
    pub has_git: bool,
}

/// Starts a worker without any files, and ends it.
pub async fn try_machine(machine: &dyn Machine, on_wait: OnWait<'_>) -> Result<Trial, Error> {
    let empty = tempfile::tempdir().map_err(Error::Storage)?;
    let home = Local::open(LocalOptions::new(empty.path(), Blobs::new(empty.path().join("store"))))?;
    let started = machine.start(&format!("{:x}", fastrand::u64(..)), on_wait).await.map_err(Error::Machine)?;
    let place = started.place.clone();
    let link = Arc::new(Link::begin(started, home, Box::new(Secrets::default), Arc::new(drop)).await?);
    let trial = Trial {
        place,
        sandbox_problem: link.facts.sandbox_problem.clone().filter(|_| link.network == Network::Sandboxed),
        watcher_problem: link.facts.watcher_problem.clone(),
        has_open_network: link.network == Network::Open,
        has_git: link.facts.has_git,
    };
    link.close().await;
    Ok(trial)
}
