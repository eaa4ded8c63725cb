//! Another attempt of a sub-agent, from any of its steps.

use super::Session;
use super::batch::{add_retry, check_member_retry};
use super::commands::find_ended;
use crate::error::{Error, Result};
use crate::files::recorder::add_changes;
use crate::files::selection::{Selection, accepted, is_by, with_descendants};
use crate::supervisor::Cause;
use braid_shared::api::{Retry, RetryFrom, RetryPreview};
use braid_shared::event::{FilesChanged, GroupKind, Origin, ToolCall};
use braid_shared::state::{Agent, Call, Entry, HistoryEntry, Source};
use braid_shared::{CallId, ChangeSet, Event, MAIN, Outcome, State, TASK};

/// Where a retry parts from the attempt before it.
struct RetryPoint {
    /// How many entries it takes over.
    entries: usize,
    kept_steps: Vec<CallId>,
    dropped_steps: Vec<CallId>,
    /// What the dropped steps changed.
    selection: Selection,
}

impl Session {
    /// Which steps a retry would keep, and what `undo_files` would do. It changes nothing.
    pub async fn preview_retry(&self, retry: Retry) -> Result<RetryPreview> {
        self.command(move |session| async move {
            let _changer = session.files().changer().await?;
            let RetryPoint { kept_steps, dropped_steps, selection, .. } =
                session.read(|state| retry_point(state, &retry))?;
            Ok(RetryPreview { kept_steps, dropped_steps, plan: session.files().plan(selection, &retry.review).await? })
        })
        .await
    }

    /// Starts another attempt of a sub-agent that has ended, and returns its id. The main agent gets the result.
    pub async fn retry(&self, retry: Retry) -> Result<CallId> {
        self.command(move |session| async move {
            if session.read(|state| state.call(retry.sub_agent_task_id).is_some_and(|call| call.request.is_batch())) {
                return session.retry_whole_batch(&retry);
            }
            if let Some(model) = &retry.model {
                let config = session.config().configure(&session.read(|state| state.settings.clone())).await;
                config.and_then(|config| config.model_named(model)).map_err(Error::Invalid)?;
            }
            let instruction = match retry.text.as_deref().filter(|text| !text.trim().is_empty()) {
                Some(text) => Some(session.checked_message(text, Vec::new()).await?),
                None => None,
            };
            let changer = session.files().changer().await?;
            session.stop_processes_of(session.read(|state| retry_point(state, &retry))?.dropped_steps).await;
            let RetryPoint { entries, selection, .. } = session.read(|state| retry_point(state, &retry))?;
            let takes_back = selection.records.clone();
            let set = match retry.undo_files {
                true => accepted(&session.files().plan(selection, &retry.review).await?, &retry.review)?,
                false => ChangeSet::default(),
            };
            let mut id = retry.sub_agent_task_id;
            changer
                .change(MAIN, set, |commit, set| {
                    let call = another_attempt(commit, &retry, entries);
                    id = add_retry(commit, call);
                    instruction.into_iter().for_each(|message| commit.add(id.into(), Event::UserMessage(message)));
                    add_changes(commit, FilesChanged { tool_call_id: Some(id), takes_back, ..set.into() });
                })
                .await?;
            session.supervisor().commit(Some(Cause::Retry), |_| Ok(()))?;
            Ok(id)
        })
        .await
    }
}

fn retry_point(state: &State, retry: &Retry) -> Result<RetryPoint> {
    let agent = find_ended(state, retry.sub_agent_task_id)?;
    if agent.group.as_ref().is_some_and(|group| group.kind == GroupKind::Attempts) {
        return Err(Error::Invalid("Retry one of its attempts, or ask for new attempts at its brief.".into()));
    }
    refuse_rival(state, agent)?;
    check_member_retry(state, agent)?;
    let entries = kept_entries(state, agent, retry.starts_from())?;
    let steps = |entries: &[Entry]| -> Vec<CallId> {
        let is_step = |call: &CallId| state.call(*call).is_some_and(|call| call.step.is_some());
        entries.iter().flat_map(Entry::calls).copied().filter(is_step).collect()
    };
    let (kept_steps, dropped_steps) = (steps(&agent.entries[..entries]), steps(&agent.entries[entries..]));

    let calls = with_descendants(state, dropped_steps.iter().copied());
    // The work of a step in a worktree reached the workspace with its attempt's merge.
    let is_merge = |entry: &HistoryEntry| {
        let mut steps = dropped_steps.iter().filter_map(|step| state.call(*step));
        entry
            .files
            .tool_call_id
            .and_then(|call| state.agent(call))
            .is_some_and(|attempt| steps.any(|step| step.agent == attempt.id && step.called_seq < entry.seq))
    };
    let selection = match state.attempts_group(retry.sub_agent_task_id) {
        // It goes on in a new copy, which gets the files of the kept steps.
        Some(_) => Selection::default(),
        None => Selection::new(state, &calls, |entry| is_by(entry, &calls) || is_merge(entry)),
    };
    Ok(RetryPoint { entries, kept_steps, dropped_steps, selection })
}

/// Two attempts of one task at once would write the same files, and each result would replace the other.
fn refuse_rival(state: &State, agent: &Agent) -> Result<()> {
    let first = |agent| state.attempts(agent).last().map(|first| first.id);
    let is_rival = |id: &&CallId| state.agent(**id).is_some_and(|it| first(it) == first(agent));
    state.live_sub_agents.iter().find(is_rival).map_or(Ok(()), |id| {
        Err(Error::Conflict(format!("Another attempt of that task, {id}, has not ended. Stop it first.")))
    })
}

/// How many entries another attempt takes over: the brief alone, or all that the model had after the chosen step.
fn kept_entries(state: &State, agent: &Agent, from: RetryFrom) -> Result<usize> {
    let mut steps = agent.entries.iter().flat_map(Entry::calls).filter_map(|step| state.call(*step));
    let finished = |step: &Call| step.result.as_ref().is_some_and(|result| result.outcome != Some(Outcome::Cancelled));
    let step = match from {
        RetryFrom::LastFinishedStep => {
            steps.rfind(|step| step.agent == agent.id && step.step.is_some() && finished(step))
        }
        RetryFrom::Brief => {
            let is_brief = |entry: &Entry| matches!(entry, Entry::Input(input) if input.source == Source::Brief);
            return Ok(agent.entries.iter().rposition(is_brief).map_or(0, |brief| brief + 1));
        }
        RetryFrom::Step(from) => {
            let unknown = || Error::NotFound(format!("{from} is not one of that sub-agent's steps."));
            Some(steps.find(|step| step.id() == from).ok_or_else(unknown)?)
        }
    };
    let start = step.map_or(agent.inherited(), |step| step.entry + 1);
    Ok(start + agent.entries[start..].iter().take_while(|entry| !matches!(entry, Entry::Reply(_))).count())
}

/// The `task` call of a retry.
pub(super) fn another_attempt(state: &State, retry: &Retry, entries: usize) -> ToolCall {
    let task_id = retry.sub_agent_task_id;
    let earlier = state.call(task_id).and_then(|call| call.parameters().as_object());
    let mut parameters = earlier.cloned().unwrap_or_default();
    // It would be read as the choice that format version 1 kept there.
    parameters.remove("model");
    let (id, origin) = (state.next_call_ids().next().unwrap_or(task_id), Origin { task_id, entries, retry: true });
    ToolCall {
        background: true,
        origin: Some(origin),
        model: retry.model.clone(),
        ..ToolCall::new(id, TASK, parameters.into())
    }
}
