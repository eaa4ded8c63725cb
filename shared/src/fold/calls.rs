//! How calls, their results and their requests for approval change the state, and start and end sub-agents.

use super::{Folded, Misfit};
use crate::event::{ApprovalRequested, ApprovalResolved, ToolCall, ToolCallResult, ToolStarted, Verdict};
use crate::group::Group;
use crate::state::{Agent, AgentStatus, Approval, Call, Entry, Input, Source};
use crate::{AgentId, ApprovalId, Ask, CallId, Millis, Mode, Outcome, Record, State};
use std::sync::Arc;

impl State {
    pub(super) fn add_call(&mut self, record: &Record, request: &ToolCall, skipped: bool) -> Folded {
        let id = request.tool_call_id;
        if self.calls.contains_key(&id) {
            return Err(Misfit::RepeatedCall(id));
        }
        // A batch without a main agent is a run of its own, as far as the budget goes.
        if request.is_standalone() && !self.has_unfinished_work() {
            self.renew_budget();
        }
        if let Some(index) = request.member {
            self.add_member(record.agent, index, id, record.at)?;
        }
        let agent = self.agent_mut(record.agent)?;
        match agent.entries.last_mut() {
            _ if request.member.is_some() || request.checks.is_some() => {}
            _ if request.is_users() => agent.entries.push(Entry::UserTask(id)),
            Some(Entry::Reply(reply)) => Arc::make_mut(reply).calls.push(id),
            _ => return Err(Misfit::CallWithoutReply(id)),
        }
        let call = Call {
            request: request.clone(),
            agent: record.agent,
            step: (!skipped).then_some(agent.steps.len()),
            entry: agent.entries.len().saturating_sub(1),
            called_seq: record.seq,
            called_at: record.at,
            started_at: None,
            unsandboxed: false,
            process_ended: None,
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
        if !skipped && request.member.is_none() && !request.is_users() {
            agent.calls_in_hand.insert(id);
        }
        if call.is_task() {
            agent.awaited_sub_agents += usize::from(!request.background);
            let depth = agent.depth + usize::from(request.member.is_none());
            self.add_sub_agent(record, &call, depth);
            self.add_follow_up(id)?;
        } else if let Some(todos) = request.todos().filter(|_| record.agent == AgentId::Main) {
            self.todos = todos;
        }
        self.calls.insert(id, call.into());
        Ok(())
    }

    fn add_sub_agent(&mut self, record: &Record, call: &Call, depth: usize) {
        let mut agent = Agent {
            id: AgentId::Task(call.id()),
            parent: record.agent,
            depth,
            status: AgentStatus::Queued,
            origin: call.request.origin,
            queued_at: record.at,
            group: call.request.group.map(|kind| Group::new(kind).into()),
            member: call.request.member,
            ..Agent::default()
        };
        if let Some(origin) = agent.origin
            && let Some(earlier) = self.agents.get_mut(&origin.task_id)
        {
            agent.entries.extend(earlier.entries.iter().take(origin.entries).cloned());
            agent.surroundings.clone_from(&earlier.surroundings);
            // A batch that is retried keeps the rows that it had.
            if origin.retry && call.request.is_batch() {
                agent.group = earlier.group.as_ref().map(|group| group.reopened().into());
            }
            earlier.retries.extend(origin.retry.then_some(call.id()));
        }
        agent.take_brief(call, record.seq);
        self.agents.insert(call.id(), agent.into());
        self.sub_agents.push(call.id());
        self.live_sub_agents.insert(call.id());
    }

    pub(super) fn start_call(&mut self, started: &ToolStarted, at: Millis) -> Folded {
        let call = self.call_mut(started.tool_call_id)?;
        (call.started_at, call.unsandboxed) = (Some(at), started.unsandboxed);
        if call.is_task() {
            let caller = call.agent;
            self.agent_mut(caller)?.calls_in_hand.remove(&started.tool_call_id);
        }
        Ok(())
    }

    pub(super) fn end_call(&mut self, record: &Record, result: &ToolCallResult) -> Folded {
        let id = result.tool_call_id;
        let call = self.call_mut(id)?;
        if call.result.is_some() {
            return Err(Misfit::RepeatedResult(id));
        }
        call.result = Some(result.clone());
        call.ended_at = Some(record.at);
        call.ended_seq = Some(record.seq);
        let (caller, background) = (call.agent, call.request.background);
        self.withdraw_requests(id, record.at)?;
        if let Some(agent) = self.agents.get_mut(&id) {
            agent.end(result.ending(), record.at);
            self.live_sub_agents.remove(&id);
            let caller = self.agent_mut(caller)?;
            caller.awaited_sub_agents -= usize::from(!background);
            if let Some(group) = &mut caller.group {
                group.end_member(id, result.ending());
            }
            if result.withdrawn {
                self.restore_member(id);
            }
        }
        if !self.has_unfinished_work() && self.main.status != AgentStatus::Ended(Outcome::Paused) {
            self.suspended = None;
        }
        let caller = self.agent_mut(caller)?;
        caller.finished_steps += 1;
        caller.calls_in_hand.remove(&id);
        if background && !result.withdrawn {
            caller.inbox.push(Input::new(record.seq, Source::Report(id), &result.result.text()));
        }
        Ok(())
    }

    pub(super) fn add_approval(&mut self, record: &Record, request: &ApprovalRequested) -> Folded {
        self.call_mut(request.tool_call_id)?.approvals.push(request.approval_id);
        self.pending_approvals.push(request.approval_id);
        self.approvals.push(Approval {
            request: request.clone(),
            agent: record.agent,
            asked_at: record.at,
            settled_at: None,
            answer: None,
        });
        Ok(())
    }

    /// Settles a call's open requests without an answer, unless its command goes on in the background.
    pub(super) fn withdraw_requests(&mut self, call: CallId, at: Millis) -> Folded {
        if !self.processes.contains_key(&call) {
            for approval in self.call_mut(call)?.approvals.clone() {
                self.settle_approval(approval, at)?;
            }
        }
        Ok(())
    }

    fn settle_approval(&mut self, id: ApprovalId, at: Millis) -> Folded<&mut Approval> {
        self.pending_approvals.retain(|pending| *pending != id);
        let approval = id.index().and_then(|index| self.approvals.get_mut(index)).ok_or(Misfit::UnknownApproval(id))?;
        approval.settled_at.get_or_insert(at);
        Ok(approval)
    }

    pub(super) fn resolve_approval(
        &mut self,
        ApprovalResolved { approval_id, answer }: &ApprovalResolved,
        at: Millis,
    ) -> Folded {
        let approval = self.settle_approval(*approval_id, at)?;
        approval.answer = Some(answer.clone());
        let (id, grants) = (approval.request.tool_call_id, approval.request.grants().cloned().collect::<Vec<_>>());
        let is_about_batch = approval.request.ask == Some(Ask::Batch);
        if approval.request.is_plan_approved_by(answer) && self.settings.mode == Mode::Plan {
            self.approved_plans.push(id);
        }
        match answer.decision {
            Verdict::Approve if is_about_batch => self.agree_to_forecast(id.into())?,
            // Braid has responded in the user's absence.
            Verdict::Respond if is_about_batch => self.group_mut(id.into())?.approved = true,
            Verdict::Approve if answer.for_session => {
                self.grants.retain(|earlier| !grants.contains(earlier));
                self.grants.extend(grants);
            }
            Verdict::Edit => {
                let call = self.calls.get_mut(&id).ok_or(Misfit::UnknownCall(id))?;
                call.edited.clone_from(&answer.parameters);
                if let Some(agent) = self.agents.get_mut(&id) {
                    agent.entries.truncate(agent.inherited());
                    agent.take_brief(call, self.seq);
                }
            }
            _ => {}
        }
        Ok(())
    }
}
