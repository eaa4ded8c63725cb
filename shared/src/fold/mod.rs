//! How each record changes the state. The engine, the page and the exporters all run this one fold.

mod calls;

use crate::event::{RunFinished, UserMessage};
use crate::state::{Agent, AgentStatus, Call, Entry, Input, Pause, Reply, Source};
use crate::{AgentId, ApprovalId, CallId, Event, Millis, Outcome, Reason, Record, Settings, State, Text, Usage, text};
use std::fmt;
use std::sync::Arc;

const TITLE_BYTES: usize = 80;

/// Why a record does not apply to the state before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Misfit {
    /// It names a sub-agent that does not exist.
    UnknownAgent(AgentId),
    /// It names a call that does not exist.
    UnknownCall(CallId),
    /// It names a request for approval that does not exist.
    UnknownApproval(ApprovalId),
    /// It makes a call whose id is taken.
    RepeatedCall(CallId),
    /// It makes a call that follows no reply.
    CallWithoutReply(CallId),
    /// It gives a call a second result.
    RepeatedResult(CallId),
    /// It rewinds to a record that is no point to go back to.
    UnknownRewindPoint(u64),
    /// It takes an agent for a group.
    NoGroup(AgentId),
    /// It gives a member a place that its group lacks, or that a live member has.
    NoPlaceInGroup(CallId),
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownAgent(id) => write!(f, "there is no agent {id}"),
            Self::UnknownCall(id) => write!(f, "there is no call {id}"),
            Self::UnknownApproval(id) => write!(f, "there is no approval {id}"),
            Self::RepeatedCall(id) => write!(f, "there is a call {id} already"),
            Self::CallWithoutReply(id) => write!(f, "the call {id} follows no reply"),
            Self::RepeatedResult(id) => write!(f, "the call {id} has a result already"),
            Self::UnknownRewindPoint(seq) => write!(f, "record {seq} is no point to rewind to"),
            Self::NoGroup(id) => write!(f, "the agent {id} is no batch or set of attempts"),
            Self::NoPlaceInGroup(id) => write!(f, "the group has no free place for {id}"),
        }
    }
}

impl std::error::Error for Misfit {}

pub(crate) type Folded<T = ()> = Result<T, Misfit>;

impl State {
    /// The state after these records. Those that do not apply are in [`State::misfits`].
    pub fn from_records<'a>(records: impl IntoIterator<Item = &'a Arc<Record>>) -> Self {
        let mut state = Self::default();
        for record in records {
            state.apply(record);
        }
        state
    }

    /// Applies the next record, and passes over one that was applied before. If it does not apply, this says why,
    /// and [`State::misfits`] keeps that. Later records still apply, so that one fault does not cost a session.
    pub fn apply(&mut self, record: &Record) -> Option<Misfit> {
        if record.seq <= self.seq {
            return None;
        }
        self.seq = record.seq;
        self.updated_at = record.at;
        let misfit = self.fold(record).err()?;
        self.misfits.push((record.seq, misfit));
        Some(misfit)
    }

    fn fold(&mut self, record: &Record) -> Folded {
        let Record { seq, at, agent: id, .. } = *record;
        let agent = self.agent_mut(id)?;
        match &record.event {
            Event::SessionStarted(started) => {
                self.created_at = at;
                self.set_settings(&started.settings);
                self.imported_from.clone_from(&started.imported_from);
            }
            Event::SettingsChanged(settings) => self.set_settings(settings),
            Event::Renamed(renamed) => self.title = renamed.title.clone(),
            Event::RunStarted => self.start_run(),
            Event::WorkResumed => {
                self.resume_sub_agents();
                self.suspended = None;
                self.renew_budget();
            }
            Event::RunFinished(finished) => self.finish_run(finished, at),
            Event::Interrupted(interrupted) => {
                let reason = Reason::of_record(&interrupted.reason, &interrupted.message);
                self.suspended = Some(reason.unwrap_or(Reason::Crash));
                // The commands that were held for an answer are gone.
                let held = self.pending_approvals.iter().filter_map(|id| self.approval(*id));
                let held = held.filter(|asked| asked.request.held).map(|asked| asked.request.tool_call_id);
                for call in held.collect::<Vec<_>>() {
                    self.withdraw_requests(call, at)?;
                }
            }
            Event::AgentStarted(started) => {
                agent.model = started.model.clone();
                agent.instructions.clone_from(&started.instructions);
                agent.isolated = started.isolated;
                agent.surroundings.clone_from(&started.surroundings);
                agent.start(at);
            }
            Event::Placed(placement) => agent.placement = Some(placement.clone()),
            Event::AgentPaused(paused) => {
                agent.pause = Some(Pause { seq, reason: paused.reason.clone() });
                agent.retrying = None;
            }
            Event::AgentResumed => agent.pause = None,
            Event::UserMessage(message) => self.add_message(record, message)?,
            Event::MessageWithdrawn(withdrawn) => agent.inbox.retain(|input| !withdrawn.seqs.contains(&input.seq)),
            Event::Notice(notice) => {
                agent.inbox.push(Input { news: notice.news.clone(), ..Input::new(seq, Source::Notice, &notice.text) });
            }
            Event::InboxRead => agent.entries.extend(agent.inbox.drain(..).map(Entry::Input)),
            Event::AssistantMessage(message) => {
                let (model, instructions) = (agent.model.clone(), agent.instructions.clone());
                let reply = Reply { seq, at, model, instructions, message: message.clone(), calls: Vec::new() };
                agent.entries.push(Entry::Reply(reply.into()));
                agent.calls_in_hand.clear();
                self.last_reply_seq = seq;
                self.spend(id, message.usage)?;
            }
            Event::ModelRetry(retry) => agent.retrying = Some(retry.clone()),
            Event::UsageReported(usage) => self.spend(id, *usage)?,
            Event::Compacted(compacted) => {
                agent.entries.push(Entry::Compacted(compacted.clone()));
                self.spend(id, compacted.usage)?;
            }
            Event::ToolCall(request) => self.add_call(record, request, false)?,
            Event::ToolCallSkipped(request) => self.add_call(record, request, true)?,
            Event::ToolStarted(started) => self.start_call(started, at)?,
            Event::ToolCallResult(result) => {
                self.end_call(record, result)?;
                result.usage.iter().try_for_each(|usage| self.spend(id, **usage))?;
            }
            Event::BatchStarted(batch) => self.start_batch(id, batch, at)?,
            Event::BatchPaused => self.group_mut(id)?.paused = true,
            Event::BatchResumed => self.group_mut(id)?.paused = false,
            Event::BatchRetried(retried) => self.retry_items(id, &retried.items)?,
            Event::BatchMoved(moved) => self.move_rows(id, &moved.output_file)?,
            Event::AttemptKept(kept) => self.keep_attempt(id, kept)?,
            Event::ApprovalRequested(request) => self.add_approval(record, request)?,
            Event::ApprovalResolved(resolved) => self.resolve_approval(resolved, at)?,
            Event::GrantRevoked(revoked) => self.grants.retain(|grant| *grant != revoked.grant),
            Event::ProcessRunning(running) => {
                self.call_mut(running.tool_call_id)?;
                self.processes.insert(running.tool_call_id, running.ports.clone());
            }
            Event::ProcessEnded(ended) => {
                self.call_mut(ended.tool_call_id)?.process_ended = Some(ended.clone().into());
                self.processes.remove(&ended.tool_call_id);
                self.withdraw_requests(ended.tool_call_id, at)?;
            }
            Event::FilesChanged(files) => self.add_changes(seq, files.clone())?,
            Event::Undone(set) => self.undo(id, seq, set)?,
            Event::Redone(set) => self.redo(id, seq, set)?,
            Event::Rewound(rewound) => self.rewind(seq, rewound)?,
            Event::Reverted(reverted) => self.add_reverted(seq, reverted),
            Event::ConflictResolved(resolved) => self.resolve_conflict(id, resolved)?,
            Event::CommentsSent(sent) => self.sent_comments.extend(sent.ids.iter().cloned()),
            Event::ChangeBegun(set) => self.pending_change = Some((id, set.clone())),
            Event::ChangeEnded => self.pending_change = None,
        }
        self.follow_keeps(seq, &record.event)
    }

    pub(crate) fn agent_mut(&mut self, id: AgentId) -> Folded<&mut Agent> {
        match id {
            AgentId::Main => Ok(&mut self.main),
            AgentId::Task(task) => self.agents.get_mut(&task).map(Box::as_mut).ok_or(Misfit::UnknownAgent(id)),
        }
    }

    pub(crate) fn call_mut(&mut self, id: CallId) -> Folded<&mut Call> {
        self.calls.get_mut(&id).map(Box::as_mut).ok_or(Misfit::UnknownCall(id))
    }

    fn set_settings(&mut self, settings: &Settings) {
        self.working_mode = settings.mode.unless_plan().or(self.working_mode);
        self.settings = settings.clone();
    }

    fn start_run(&mut self) {
        self.main.status = AgentStatus::Running;
        self.main.ended_at = None;
        self.main.pause = None;
        self.resume_sub_agents();
        // A run that a sub-agent's report wakes goes on spending the budget of the run that started that sub-agent.
        let is_woken = matches!(self.main.inbox.last(), Some(Input { source: Source::Report(_), .. }));
        let was_suspended = self.suspended.take().is_some();
        if was_suspended || !is_woken {
            self.renew_budget();
        }
    }

    fn resume_sub_agents(&mut self) {
        for task in &self.live_sub_agents {
            self.agents.entry(*task).and_modify(|agent| agent.pause = None);
        }
    }

    fn finish_run(&mut self, finished: &RunFinished, at: Millis) {
        let reason = Reason::of_record(&finished.reason, &finished.message);
        self.main.end(finished.outcome, at);
        self.suspended = match finished.outcome {
            Outcome::Paused => Some(reason.clone().unwrap_or(Reason::Crash)),
            _ => None,
        };
        if finished.outcome != Outcome::Completed {
            self.main.entries.push(Entry::Halted(finished.outcome, reason));
        }
    }

    fn add_message(&mut self, record: &Record, message: &UserMessage) -> Folded {
        let UserMessage { attachments, typed, mentions, mentioned_images, .. } = message.clone();
        let input = Input {
            attachments,
            typed,
            mentions,
            mentioned_images,
            ..Input::new(record.seq, Source::User, &message.text)
        };
        self.agent_mut(record.agent)?.inbox.push(input);
        if self.title.is_empty() {
            let only_file = message.attachments.first().filter(|_| message.text.trim().is_empty());
            self.title = text::headline(only_file.map_or(&message.text, |file| &file.name), TITLE_BYTES).into();
        }
        Ok(())
    }

    fn spend(&mut self, id: AgentId, usage: Usage) -> Folded {
        self.usage += usage;
        self.spend_budget(id, usage)?;
        let agent = self.agent_mut(id)?;
        agent.usage += usage;
        agent.retrying = None;
        if let Some(group) = agent.member.map(|_| agent.parent) {
            self.group_mut(group)?.usage += usage;
        }
        Ok(())
    }
}

impl Agent {
    pub(crate) fn start(&mut self, at: Millis) {
        self.started_at.get_or_insert(at);
        if self.status == AgentStatus::Queued {
            self.status = AgentStatus::Running;
        }
    }

    fn end(&mut self, outcome: Outcome, at: Millis) {
        self.status = AgentStatus::Ended(outcome);
        self.ended_at = Some(at);
        self.retrying = None;
        self.pause = None;
        // A batch leaves thousands of agents, each with a few entries.
        self.entries.shrink_to_fit();
        self.inbox.shrink_to_fit();
    }

    fn take_brief(&mut self, task: &Call, seq: u64) {
        let description = text::headline(task.argument("description").unwrap_or_default(), TITLE_BYTES);
        self.description = if description.is_empty() { "Sub-agent".into() } else { description.into() };
        // Another attempt has the brief already, among the entries that it took over.
        if !task.request.is_retry() {
            let prompt =
                task.request.brief.clone().unwrap_or_else(|| task.argument("prompt").unwrap_or_default().into());
            self.entries.push(Entry::Input(Input::new(seq, Source::Brief, &prompt)));
        }
    }
}

impl Input {
    fn new(seq: u64, source: Source, text: &Text) -> Self {
        Self {
            seq,
            source,
            text: text.clone(),
            attachments: Vec::new(),
            typed: None,
            mentions: Vec::new(),
            mentioned_images: Vec::new(),
            news: None,
        }
    }
}
