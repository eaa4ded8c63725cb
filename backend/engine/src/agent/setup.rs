//! Giving an agent its config, model, workspace and tools, before its loop runs.

use super::attempts::KeepAttempt;
use super::held_results::HeldResults;
use super::{Exit, Worker, briefing, context, group, profile, task, unless_stopped};
use crate::config::AgentConfig;
use crate::handle::Handle;
use crate::warning::ExperimentalWarning;
use braid_shared::event::AgentStarted;
use braid_shared::{Event, News, Reason};
use tokio::sync::OnceCell;

/// What the agents that were started together share.
#[derive(Default)]
pub struct Run {
    config: OnceCell<Result<AgentConfig, String>>,
    profiles: profile::Profiles,
}

impl Run {
    /// The config, which is read when the first agent needs it.
    pub async fn config(&self, handle: &Handle) -> Result<&AgentConfig, Exit> {
        let config = unless_stopped(handle, self.config.get_or_init(|| handle.configure())).await?;
        let config =
            config.as_ref().map_err(|error| Exit::until_mended(handle.id, Reason::other(handle.redact(error))))?;
        if config.max_depth > 1 {
            ExperimentalWarning::MAX_DEPTH.emit();
        }
        Ok(config)
    }
}

/// Runs an agent's loop until it has answered, or gives why it cannot go on.
pub async fn work(
    handle: &Handle,
    session: &str,
    run: &Run,
    config: &AgentConfig,
    first_entry: usize,
) -> Result<(), Exit> {
    if let Some(kind) = handle.read(|_, agent| agent.group.as_ref().map(|group| group.kind)) {
        return group::work(handle, config, kind).await;
    }
    let (mut worker, started) = prepare(handle, session, run, config, first_entry).await?;
    let has_started = handle.read(|_, agent| agent.started_at.is_some());
    if handle.read(|_, agent| agent.model != started.model || agent.instructions != started.instructions) {
        handle.record(Event::AgentStarted(started));
    }
    if let Some(attempt) = handle.id.task().filter(|task| handle.read(|state, _| state.attempts_group(*task).is_some()))
    {
        handle.files().prepare_copy(attempt).await?;
    } else if !has_started && let Some(files) = handle.outdated_files() {
        handle.tell(News::FilesOutdated { files });
    }
    worker.run().await
}

/// An agent's loop, ready to run, and the record that says what it works with.
pub(super) async fn prepare<'a>(
    handle: &'a Handle,
    session: &'a str,
    run: &Run,
    config: &'a AgentConfig,
    first_entry: usize,
) -> Result<(Worker<'a>, AgentStarted), Exit> {
    // A type or model that an agent has been working with may only be missing for now, as on another branch.
    let has_started = handle.read(|_, agent| agent.started_at.is_some());
    let refused = |why: String| {
        let reason = Reason::other(handle.redact(&why));
        if has_started { Exit::until_mended(handle.id, reason) } else { Exit::Failed(reason) }
    };
    let assignment = handle.read(|state, agent| task::assignment(state, config, agent)).map_err(refused)?;
    let model = assignment.model(config).map_err(refused)?;
    let machine = assignment.machine.as_deref().map(&*config.machines).transpose().map_err(refused)?;
    let home = handle.workspace(assignment.isolated).await?;
    let (workspace, remote) = match &machine {
        Some(machine) => {
            handle.files().outpost(handle.id, &home, machine).await.map(|it| (it.workspace, Some(it.remote)))?
        }
        None => (home.clone(), None),
    };
    let surroundings = briefing::surroundings(handle, &config.project, &home).await;
    if handle.cancel.is_cancelled() {
        return Err(Exit::Cancelled);
    }
    let setting = profile::Setting { workspace: &home, surroundings: &surroundings, window: model.context_window() };
    let profile = run.profiles.get(handle, config, &assignment, setting).await?;
    handle.windows().configure(model.name(), model.context_window());

    let started = AgentStarted {
        model: model.name().into(),
        instructions: Some(profile.hash.clone()),
        isolated: assignment.isolated,
        surroundings: Some(surroundings),
    };
    let (images, keep_attempt) = (context::Images::default(), KeepAttempt(handle.clone()));
    let worker = Worker {
        handle,
        config,
        session,
        model,
        profile,
        workspace,
        home,
        remote,
        images,
        results: HeldResults::default(),
        keep_attempt,
        first_entry,
    };
    Ok((worker, started))
}
