//! How each record changes the state. The engine, the page and the exporters all run this one fold.

use crate::event::{ApprovalResolved, ToolCall, ToolCallResult, Verdict};
use crate::state::{Agent, AgentStatus, Approval, Call, Entry, Input, Reply, Source};
use crate::{AgentId, ApprovalId, Event, Millis, Outcome, Record, State, Text, Usage, text};
use std::sync::Arc;

const TITLE_BYTES: usize = 80;

impl State {
    /// The state after these records.
    pub fn from_records<'a>(records: impl IntoIterator<Item = &'a Arc<Record>>) -> Self {
        let mut state = Self::default();
        records.into_iter().for_each(|record| state.apply(record));
        state
    }

    /// Applies the next record. One that was applied before, or that names something unknown, changes nothing.
    pub fn apply(&mut self, record: &Record) {
        if record.seq > self.seq {
            (self.seq, self.updated_at) = (record.seq, record.at);
            self.fold(record);
        }
    }

    fn fold(&mut self, record: &Record) -> Option<()> {
        let Record { seq, at, agent: id, .. } = *record;
        let agent = self.agent_mut(id)?;
        match &record.event {
            Event::SessionStarted(started) => {
                (self.created_at, self.settings) = (at, started.settings.clone());
                self.imported_from.clone_from(&started.imported_from);
            }
            Event::SettingsChanged(settings) => self.settings = settings.clone(),
            Event::Renamed(renamed) => self.title = renamed.title.clone(),
            Event::RunStarted => {
                (agent.status, agent.ended_at) = (AgentStatus::Running, None);
                // A run that a sub-agent's report wakes goes on spending the budget of the run that started it.
                let woken = matches!(agent.inbox.last(), Some(Input { source: Source::Report(_), .. }));
                if self.suspended.take().is_some() || !woken {
                    self.run_usage = Usage::default();
                }
            }
            Event::RunFinished(finished) => {
                agent.end(finished.outcome, at);
                if finished.outcome != Outcome::Completed {
                    agent.entries.push(Entry::Halted(finished.outcome, finished.message.clone()));
                }
                self.suspended = (finished.outcome == Outcome::Paused).then(|| finished.message.clone());
            }
            Event::Interrupted(interrupted) => self.suspended = Some(interrupted.message.clone()),
            Event::AgentStarted(started) => {
                (agent.model, agent.instructions) = (started.model.clone(), started.instructions.clone());
                agent.isolated = started.isolated;
                agent.started_at.get_or_insert(at);
                if agent.status == AgentStatus::Queued {
                    agent.status = AgentStatus::Running;
                }
            }
            Event::UserMessage(message) => {
                let attachments = message.attachments.clone();
                agent.inbox.push(Input { attachments, ..input(seq, Source::User, &message.text) });
                if self.title.is_empty() {
                    let attached = message.attachments.first().filter(|_| message.text.trim().is_empty());
                    self.title = text::headline(attached.map_or(&message.text, |file| &file.name), TITLE_BYTES).into();
                }
            }
            Event::Notice(notice) => agent.inbox.push(input(seq, Source::Notice, &notice.text)),
            Event::InboxRead => agent.entries.extend(agent.inbox.drain(..).map(Entry::Input)),
            Event::AssistantMessage(message) => {
                let (model, instructions) = (agent.model.clone(), agent.instructions.clone());
                let reply = Reply { seq, at, model, instructions, message: message.clone(), calls: Vec::new() };
                agent.entries.push(Entry::Reply(reply.into()));
                self.spend(id, message.usage)?;
            }
            Event::ModelRetry(retry) => agent.retrying = Some(retry.clone()),
            Event::Compacted(compacted) => {
                agent.entries.push(Entry::Compacted(compacted.clone()));
                self.spend(id, compacted.usage)?;
            }
            Event::ToolCall(request) => self.add_call(record, request, false)?,
            Event::ToolCallSkipped(request) => self.add_call(record, request, true)?,
            Event::ToolStarted(started) => self.calls.get_mut(&started.tool_call_id)?.started_at = Some(at),
            Event::ToolCallResult(result) => self.end_call(record, result)?,
            Event::ApprovalRequested(request) => {
                self.calls.get_mut(&request.tool_call_id)?.approvals.push(request.approval_id);
                self.pending_approvals.push(request.approval_id);
                let request = request.clone();
                self.approvals.push(Approval { request, agent: id, asked_at: at, settled_at: None, answer: None });
            }
            Event::ApprovalResolved(resolved) => self.resolve(resolved, at)?,
            Event::FilesChanged(files) => self.add_changes(seq, files.clone())?,
            Event::Undone(set) => {
                let its_own = agent.changes.clone();
                self.agent_mut(id)?.undone = Some(self.history.len());
                self.add_revert(seq, set, its_own.iter().map(|place| self.history[*place].seq).collect());
            }
            Event::Redone(set) => {
                let undo = agent.undone.take();
                self.add_revert(seq, set, undo.iter().map(|place| self.history[*place].seq).collect());
            }
            Event::Rewound(rewound) => self.rewind(seq, rewound)?,
            Event::ChangeBegun(set) => self.pending_change = Some((id, set.clone())),
            Event::ChangeEnded => self.pending_change = None,
        }
        Some(())
    }

    pub(crate) fn agent_mut(&mut self, id: AgentId) -> Option<&mut Agent> {
        match id {
            Some(id) => self.agents.get_mut(&id),
            None => Some(&mut self.main),
        }
    }

    fn spend(&mut self, id: AgentId, usage: Usage) -> Option<()> {
        self.usage += usage;
        self.run_usage += usage;
        let agent = self.agent_mut(id)?;
        agent.usage += usage;
        agent.retrying = None;
        Some(())
    }

    fn add_call(&mut self, record: &Record, request: &ToolCall, skipped: bool) -> Option<()> {
        let id = Some(request.tool_call_id).filter(|id| !self.calls.contains_key(id))?;
        let agent = self.agent_mut(record.agent)?;
        match agent.entries.last_mut() {
            _ if request.is_retry() => agent.entries.push(Entry::Retry(id)),
            Some(Entry::Reply(reply)) => Arc::make_mut(reply).calls.push(id),
            _ => return None,
        }
        let call = Call {
            request: request.clone(),
            agent: record.agent,
            step: (!skipped).then_some(agent.steps.len()),
            entry: agent.entries.len() - 1,
            called_seq: record.seq,
            called_at: record.at,
            started_at: None,
            ended_at: None,
            ended_seq: None,
            result: skipped.then(|| request.result("Noted. Go on with your task.", false)),
            edited: None,
            approvals: Vec::new(),
            changes: Vec::new(),
        };
        if !skipped {
            agent.steps.push(id);
        }
        let depth = agent.depth + 1;
        if call.is_task() {
            self.add_sub_agent(record, &call, depth);
        } else if let Some(todos) = request.todos().filter(|_| record.agent.is_none()) {
            self.todos = todos;
        }
        self.calls.insert(id, call);
        Some(())
    }

    fn add_sub_agent(&mut self, record: &Record, call: &Call, depth: usize) {
        let mut agent = Agent {
            id: Some(call.id()),
            parent: record.agent,
            depth,
            status: AgentStatus::Queued,
            origin: call.request.origin,
            queued_at: record.at,
            ..Agent::default()
        };
        if let Some(origin) = agent.origin
            && let Some(earlier) = self.agents.get_mut(&origin.task_id)
        {
            agent.entries.extend(earlier.entries.iter().take(origin.entries).cloned());
            earlier.retries.extend(origin.retry.then_some(call.id()));
        }
        agent.take_brief(call, record.seq);
        self.agents.insert(call.id(), agent);
        self.sub_agents.push(call.id());
        self.live_sub_agents += 1;
    }

    fn end_call(&mut self, record: &Record, result: &ToolCallResult) -> Option<()> {
        let id = result.tool_call_id;
        let call = self.calls.get_mut(&id).filter(|call| call.result.is_none())?;
        (call.result, call.ended_at, call.ended_seq) = (Some(result.clone()), Some(record.at), Some(record.seq));
        let (caller, background, approval) = (call.agent, call.request.background, call.approvals.last().copied());
        approval.and_then(|approval| self.settle(approval, record.at));
        if let Some(agent) = self.agents.get_mut(&id) {
            let implied = if result.is_error { Outcome::Failed } else { Outcome::Completed };
            agent.end(result.outcome.unwrap_or(implied), record.at);
            self.live_sub_agents -= 1;
        }
        if !self.has_unfinished_work() && self.main.status != AgentStatus::Ended(Outcome::Paused) {
            self.suspended = None;
        }
        let caller = self.agent_mut(caller)?;
        caller.finished_steps += 1;
        if background && !result.withdrawn {
            caller.inbox.push(input(record.seq, Source::Report(id), &result.result));
        }
        Some(())
    }

    fn settle(&mut self, id: ApprovalId, at: Millis) -> Option<&mut Approval> {
        self.pending_approvals.retain(|pending| *pending != id);
        let approval = self.approvals.get_mut((id.0 as usize).checked_sub(1)?)?;
        approval.settled_at.get_or_insert(at);
        Some(approval)
    }

    fn resolve(&mut self, ApprovalResolved { approval_id, answer }: &ApprovalResolved, at: Millis) -> Option<()> {
        let approval = self.settle(*approval_id, at)?;
        approval.answer = Some(answer.clone());
        let (id, grant) = (approval.request.tool_call_id, approval.request.grant.clone());
        match answer.decision {
            Verdict::Approve if answer.for_session => self.grants.push(grant),
            Verdict::Edit => {
                let call = self.calls.get_mut(&id)?;
                call.edited.clone_from(&answer.parameters);
                let agent = self.agents.get_mut(&id)?;
                agent.entries.truncate(agent.inherited());
                agent.take_brief(call, self.seq);
            }
            _ => {}
        }
        Some(())
    }
}

impl Agent {
    fn end(&mut self, outcome: Outcome, at: Millis) {
        (self.status, self.ended_at, self.retrying) = (AgentStatus::Ended(outcome), Some(at), None);
    }

    fn take_brief(&mut self, task: &Call, seq: u64) {
        let description = text::headline(task.argument("description").unwrap_or_default(), TITLE_BYTES);
        self.description = if description.is_empty() { "Sub-agent".into() } else { description.into() };
        // Another attempt has the brief already, among the entries that it took over.
        if !task.request.is_retry() {
            let prompt = task.argument("prompt").unwrap_or_default().into();
            self.entries.push(Entry::Input(input(seq, Source::Brief, &prompt)));
        }
    }
}

fn input(seq: u64, source: Source, text: &Text) -> Input {
    Input { seq, source, text: text.clone(), attachments: Vec::new() }
}
