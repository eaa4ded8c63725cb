//! Starting a batch without a main agent, and steering any batch: pause, resume and retry.

use super::Session;
use crate::agent::batch::{self, Unfinished};
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::log::Commit;
use crate::supervisor::Cause;
use braid_shared::api::{MAX_MESSAGE_BYTES, Retry, RetryItems, RowsFormat, StartBatch};
use braid_shared::event::{BatchRetried, GroupKind, Origin, Renamed, ToolCall};
use braid_shared::group::Group;
use braid_shared::state::{Agent, AgentStatus};
use braid_shared::{AgentId, BATCH, CallId, Event, MAIN, Outcome, Reason, State};
use braid_tools::batch::{Arguments, Format};
use serde_json::json;

impl Session {
    /// Starts a batch, and returns its id. [`Session::wait`] waits for it, and the result of that call is its summary.
    ///
    /// The main agent is not set to work, and reads that summary with the next message. Arguments that cannot be right
    /// are refused here, before anything is recorded.
    pub async fn start_batch(&self, batch: StartBatch) -> Result<CallId> {
        if batch.prompt.len() > MAX_MESSAGE_BYTES {
            return Err(Error::TooLarge(format!("A prompt may have at most {} MiB.", MAX_MESSAGE_BYTES >> 20)));
        }
        self.command(move |session| async move {
            if session.read(|state| state.suspended.is_some()) {
                return Err(Error::Conflict("This session has unfinished work. Resume or stop that first.".into()));
            } else if session.is_at_rest() {
                session.files().renew_sandbox().await?;
            }
            session.files().find_secrets().await;
            let (description, prompt) = (session.redact(&batch.description), session.redact(&batch.prompt));
            let mut batch = StartBatch { description, prompt, ..batch };
            let arguments = Arguments::parse(&json!(StartBatch { unattended: false, ..batch.clone() }));
            let arguments = arguments.map_err(|error| Error::Invalid(error.to_string()))?;
            let handle = session.handle_of(MAIN);
            let config = handle.configure().await.map_err(Error::Conflict)?;
            let started = batch::plan(&handle, &config, &arguments, MAIN, true).await.map_err(Error::Invalid)?;
            // These have their secrets masked.
            if arguments.items.is_some() {
                batch.items = Some(started.items.iter().map(|item| json!(item)).collect());
            }
            let id = session.log().commit(|commit| {
                let id = next_call_id(commit);
                let call = ToolCall { by_user: true, ..batch_call(id, json!(batch)) };
                commit.add(MAIN, Event::ToolCall(call));
                commit.add(id.into(), Event::BatchStarted(started.into()));
                if let Some(label) = commit.agent(id).filter(|_| commit.title.is_empty()) {
                    commit.add(MAIN, Event::Renamed(Renamed { title: label.description.clone() }));
                }
                id
            });
            session.supervisor().commit(Some(Cause::Retry), |_| Ok(())).map(|()| id)
        })
        .await
    }

    /// Has a batch start no more items. Those under way finish, and then it waits for [`Session::resume_batch`].
    pub async fn pause_batch(&self, task: CallId) -> Result<()> {
        self.set_paused(task, true).await
    }

    /// Lets a paused batch go on. If the session stands still, it is resumed.
    pub async fn resume_batch(&self, task: CallId) -> Result<()> {
        self.set_paused(task, false).await
    }

    async fn set_paused(&self, task: CallId, paused: bool) -> Result<()> {
        self.command(move |session| async move {
            session.supervisor().commit((!paused).then_some(Cause::Retry), |commit| {
                let (batch, group) = latest_run(commit, task)?;
                if !batch.is_live() {
                    return Err(Error::Conflict("That batch has ended.".into()));
                } else if group.paused != paused {
                    commit.add(batch.id, if paused { Event::BatchPaused } else { Event::BatchResumed });
                }
                Ok(())
            })
        })
        .await
    }

    /// Does items of a batch again, from their briefs. Returns the batch's id, which is a new one if it had ended.
    /// Its summary then goes to the main agent, in place of the first.
    pub async fn retry_items(&self, task: CallId, retry: RetryItems) -> Result<CallId> {
        self.command(move |session| async move { session.queue_items(task, retry.items) }).await
    }

    /// The rows that a batch has so far, in the order of its items.
    pub async fn batch_rows(&self, task: CallId, format: RowsFormat) -> Result<Vec<u8>> {
        let (id, is_live) = self.read(|state| latest_run(state, task).map(|(batch, _)| (batch.id, batch.is_live())))?;
        let format = match format {
            RowsFormat::Csv => Format::Csv,
            RowsFormat::Jsonl => Format::Jsonl,
        };
        let unfinished = if is_live { Unfinished::LeftOut } else { Unfinished::Marked };
        batch::encoded_rows(&self.handle_of(id), format, unfinished).await
    }

    /// What [`Session::retry`] does with a whole batch: it retries the items that have no result.
    pub(super) fn retry_whole_batch(&self, retry: &Retry) -> Result<CallId> {
        let has_text = retry.text.as_deref().is_some_and(|text| !text.trim().is_empty());
        if has_text || retry.model.is_some() || retry.undo_files {
            return Err(Error::Invalid(
                "A batch is retried as it was. To give an instruction or a model, retry one item's sub-agent.".into(),
            ));
        }
        self.queue_items(retry.sub_agent_task_id, None)
    }

    fn queue_items(&self, task: CallId, wanted: Option<Vec<usize>>) -> Result<CallId> {
        let (id, is_queued) = self.log().commit(|commit| {
            let (batch, group) = retriable_run(commit, task)?;
            let count = group.members.len();
            let mut items = wanted.unwrap_or_else(|| (0..count).collect());
            if let Some(unknown) = items.iter().find(|index| **index >= count) {
                return Err(Error::Invalid(format!("There is no item {unknown}. They go from 0 to {}.", count - 1)));
            }
            items.retain(|index| !is_under_way(batch, group, *index) && !has_result(commit, group, *index));
            let id = batch.id.task().unwrap_or(task);
            if items.is_empty() {
                return Ok((id, false));
            }
            let id = reopen(commit, id);
            commit.add(id.into(), Event::BatchRetried(BatchRetried { items }));
            Ok((id, true))
        })?;
        self.supervisor().commit(is_queued.then_some(Cause::Retry), |_| Ok(())).map(|()| id)
    }

    fn handle_of(&self, agent: AgentId) -> Handle {
        Handle::new(self.0.services.clone(), agent, self.log().halt.child_token(), || {})
    }
}

/// Resuming a session that stands still for a paused batch can only mean that the batch is to go on.
pub(super) fn resume_paused(commit: &mut Commit<'_>) {
    if commit.suspended == Some(Reason::BatchPaused) {
        paused_batches(commit).into_iter().for_each(|batch| commit.add(batch, Event::BatchResumed));
    }
}

/// Whether the session stands still for a paused batch that has been stopped since.
pub(super) fn is_paused_for_nothing(state: &State) -> bool {
    state.suspended == Some(Reason::BatchPaused) && paused_batches(state).is_empty()
}

fn paused_batches(state: &State) -> Vec<AgentId> {
    let paused = state.live_agents().filter(|agent| agent.group.as_ref().is_some_and(|group| group.paused));
    paused.map(|batch| batch.id).collect()
}

/// Refuses the retry of a batch's member whose item is being done again already.
pub(super) fn check_member_retry(state: &State, member: &Agent) -> Result<()> {
    let Some((task, index)) = place_in_batch(state, member) else { return Ok(()) };
    let (batch, group) = retriable_run(state, task)?;
    match is_under_way(batch, group, index) {
        true => Err(Error::Conflict("That item is being retried already.".into())),
        false => Ok(()),
    }
}

/// Adds the `task` call of a retry, and returns its id. That of a batch's member stays in the batch, for its row.
pub(super) fn add_retry(commit: &mut Commit<'_>, mut call: ToolCall) -> CallId {
    let earlier = call.origin.and_then(|origin| commit.agent(origin.task_id));
    let mut caller = MAIN;
    if let Some((task, index)) = earlier.and_then(|earlier| place_in_batch(commit, earlier)) {
        caller = reopen(commit, task).into();
        call = ToolCall { tool_call_id: next_call_id(commit), member: Some(index), background: false, ..call };
    }
    let id = call.tool_call_id;
    commit.add(caller, Event::ToolCall(call));
    id
}

fn place_in_batch(state: &State, member: &Agent) -> Option<(CallId, usize)> {
    state.group_of(member).filter(|group| group.kind == GroupKind::Batch)?;
    member.parent.task().zip(member.member)
}

/// A batch under the last id that it has had.
fn latest_run(state: &State, task: CallId) -> Result<(&Agent, &Group)> {
    let latest = state.batch_runs(task).pop().and_then(|run| state.agent(run));
    let found = latest.and_then(|batch| Some((batch, batch.group.as_deref()?)));
    let found = found.filter(|(_, group)| group.kind == GroupKind::Batch);
    found.ok_or_else(|| Error::NotFound(format!("There is no batch {task} in this session.")))
}

fn retriable_run(state: &State, task: CallId) -> Result<(&Agent, &Group)> {
    let (batch, group) = latest_run(state, task)?;
    let why_not = match &group.batch {
        None => "That batch has no items. Start another.",
        Some(_) if batch.undone.is_some() => "That batch's changes are undone. Redo them first.",
        Some(_) => return Ok((batch, group)),
    };
    Err(Error::Conflict(why_not.into()))
}

fn is_under_way(batch: &Agent, group: &Group, index: usize) -> bool {
    let is_running = group.members[index].is_some_and(|member| group.live.contains(&member));
    is_running || batch.is_live() && group.pending.contains(&index)
}

fn has_result(state: &State, group: &Group, index: usize) -> bool {
    let member = group.members[index].and_then(|member| state.agent(member));
    member.is_some_and(|member| member.status == AgentStatus::Ended(Outcome::Completed))
}

/// The id under which a batch is at work. One that has ended gets a new call, which takes over its rows.
fn reopen(commit: &mut Commit<'_>, task: CallId) -> CallId {
    let task_id = commit.batch_runs(task).pop().unwrap_or(task);
    let Some(ended) = commit.call(task_id).filter(|call| call.result.is_some()) else { return task_id };
    let id = next_call_id(commit);
    let call = ToolCall {
        parameters: ended.parameters().clone(),
        origin: Some(Origin { task_id, entries: 1, retry: true }),
        by_user: ended.request.by_user,
        ..batch_call(id, json!({}))
    };
    commit.add(MAIN, Event::ToolCall(call));
    id
}

fn batch_call(id: CallId, parameters: serde_json::Value) -> ToolCall {
    ToolCall { background: true, group: Some(GroupKind::Batch), ..ToolCall::new(id, BATCH, parameters) }
}

fn next_call_id(state: &State) -> CallId {
    state.next_call_ids().next().expect("ids do not run out")
}
