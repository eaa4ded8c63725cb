//! One step's calls, with their results and their sub-agents, as records.

use super::{Error, Importer, TITLE_BYTES, first_time, outcome};
use crate::atif::format::{Speaker, Trajectory, millis, plain, typed};
use crate::atif::lifecycle::Answered;
use crate::atif::pairing::Action;
use braid_shared::event::{
    ApprovalRequested, ApprovalResolved, AssistantMessage, AttemptWork, Origin, ProcessEnded, ProcessRunning, ToolCall,
    ToolCallResult, ToolStarted,
};
use braid_shared::{AgentId, ApprovalId, Ask, CallId, Event, Millis, TASK, text};
use serde_json::{Value, json};

/// A call whose record is written, and what is still to follow it.
struct Pending {
    id: CallId,
    child: Option<Trajectory>,
    /// When the call, or its sub-agent, set to work.
    start: Millis,
    /// The call's result, unless it was unfinished, and then the end of its background process.
    endings: Vec<Event>,
    ended_at: Option<Millis>,
}

impl Importer {
    /// Without `has_entry`, the calls are given an empty reply to belong to.
    pub(super) fn add_actions(
        &mut self,
        agent: AgentId,
        actions: Vec<Action>,
        has_entry: bool,
        clock: Millis,
    ) -> Result<Millis, Error> {
        let (mut calls, mut notices) = (Vec::new(), Vec::new());
        for action in actions {
            let mut children = Vec::new();
            for reference in action.references() {
                match (reference.trajectory_id.as_ref().and_then(|id| self.take(id)), &reference.trajectory_path) {
                    (Some(child), _) => children.push(child),
                    (None, Some(path)) => notices.push(format!("A sub-agent's steps are in another file: {path}")),
                    (None, None) => {}
                }
            }
            if action.call.is_some() || !children.is_empty() {
                calls.push((action, children));
            } else {
                notices.extend(action.text());
            }
        }
        let end = self.make_calls(agent, calls, has_entry, clock)?;
        notices.into_iter().for_each(|text| self.notice(agent, clock, text));
        Ok(end)
    }

    /// Each trajectory is shown once, which also ends any cycle of references.
    fn take(&mut self, id: &str) -> Option<Trajectory> {
        self.scopes.iter_mut().rev().find_map(|scope| scope.trajectories.get_mut(*scope.indexes.get(id)?)?.take())
    }

    pub(super) fn make_calls(
        &mut self,
        agent: AgentId,
        calls: Vec<(Action, Vec<Trajectory>)>,
        has_entry: bool,
        at: Millis,
    ) -> Result<Millis, Error> {
        let (mut last_end, mut pending) = (at, Vec::new());
        if !has_entry && !calls.is_empty() {
            self.push(agent, at, Event::AssistantMessage(AssistantMessage::default()));
        }
        for (action, children) in calls {
            let shared = children.len() > 1;
            if shared || children.is_empty() {
                pending.extend(self.call(agent, at, &action, None));
            }
            let no_action = Action::default();
            for child in children {
                pending.extend(self.call(agent, at, if shared { &no_action } else { &action }, Some(child)));
            }
        }
        for Pending { id, child, start, endings, ended_at } in pending {
            let worked_until = child.map_or(Ok(start), |child| self.trajectory(id.into(), child, start))?;
            let end = worked_until.max(ended_at.unwrap_or(0));
            endings.into_iter().for_each(|ending| self.push(agent, end, ending));
            last_end = last_end.max(end);
        }
        Ok(last_end)
    }

    fn call(&mut self, agent: AgentId, at: Millis, action: &Action, mut child: Option<Trajectory>) -> Option<Pending> {
        let id = self.call_id(action);
        let extra = action.call.as_ref().map_or(&Value::Null, |call| &call.extra);
        let own = if self.is_braids { extra } else { &Value::Null };
        let (name, arguments) = match &action.call {
            Some(call) => (call.function_name.as_str(), extra.get("invalid_arguments").unwrap_or(&call.arguments)),
            None => ("sub-agents", &json!({})),
        };
        let child_start = child.as_ref().filter(|_| !self.is_braids).and_then(first_time);
        let mut call = match &mut child {
            Some(child) => {
                let is_retry =
                    own["continues"] != true && action.results.iter().all(|result| result.source_call_id.is_none());
                let group = typed(&own["group"]);
                ToolCall {
                    tool_name: if group.is_some() { name } else { TASK }.into(),
                    background: own["background"] == true,
                    group,
                    member: typed(&own["member"]),
                    by_user: own["by_user"] == true,
                    ..self.task(id, arguments, child, is_retry)
                }
            }
            None => ToolCall {
                unavailable: name == TASK,
                checks: (own["check"] == true).then(Default::default),
                ..ToolCall::new(id, name, arguments.clone())
            },
        };
        // The approval brings the edited ones.
        call.parameters = own.get("unedited_arguments").map_or(call.parameters, |given| given.clone().into());
        if child.is_none() && extra["skipped"] == true {
            self.push(agent, at, Event::ToolCallSkipped(call));
            return None;
        }
        let result = (own["unfinished"] != true).then(|| self.result(&call, action, child.as_ref()));
        let process_ended = typed(&own["process_ended"]).map(|ended| ProcessEnded { tool_call_id: id, ..ended });
        let endings = result.map(Event::ToolCallResult).into_iter().chain(process_ended.map(Event::ProcessEnded));

        self.push(agent, at, Event::ToolCall(call));
        let allowed_at = self.add_approvals(agent, id, at, typed(&own["approvals"]).unwrap_or_default());
        if own["unsandboxed"] == true {
            self.push(agent, allowed_at, Event::ToolStarted(ToolStarted { tool_call_id: id, unsandboxed: true }));
        }
        if own["process_running"] == true {
            self.push(agent, allowed_at, Event::ProcessRunning(ProcessRunning { tool_call_id: id, ports: Vec::new() }));
        }
        let (start, ended_at) = (allowed_at.max(child_start.unwrap_or(0)), millis(action.extra("ended_at").as_str()));
        Some(Pending { id, child, start, endings: endings.collect(), ended_at })
    }

    /// Braid's own ids are kept, since messages mention them.
    fn call_id(&mut self, action: &Action) -> CallId {
        let own = action.call.as_ref().filter(|_| self.is_braids).and_then(|call| call.tool_call_id.parse().ok());
        if let Some(id) = own.filter(|id| self.call_ids.insert(*id)) {
            return id;
        }
        loop {
            self.last_new_call += 1;
            if self.call_ids.insert(CallId(self.last_new_call)) {
                return CallId(self.last_new_call);
            }
        }
    }

    /// The `task` call of a sub-agent. The steps that the call itself gives the sub-agent are taken out of `child`.
    fn task(&mut self, id: CallId, arguments: &Value, child: &mut Trajectory, is_retry: bool) -> ToolCall {
        (1..).zip(&mut child.steps).for_each(|(step_id, step)| step.step_id = step_id);
        let earlier = child.extra["continues"].as_str().filter(|_| self.is_braids).and_then(|it| self.tasks.get(it));
        let entries = child.steps.iter().take_while(|step| step.is_copied_context == Some(true)).count();
        let origin = earlier.map(|earlier| Origin { task_id: *earlier, entries, retry: is_retry });
        child.steps.drain(..origin.map_or(0, |origin| origin.entries));
        self.tasks.extend(child.trajectory_id.clone().map(|trajectory| (trajectory, id)));
        let has_brief = origin.is_none_or(|origin| !origin.retry);
        let arguments = if has_brief { task_arguments(arguments, child) } else { arguments.clone() };
        ToolCall { origin, ..ToolCall::new(id, TASK, arguments) }
    }

    /// Gives the time of the last answer.
    fn add_approvals(&mut self, agent: AgentId, call: CallId, called_at: Millis, approvals: Vec<Answered>) -> Millis {
        let mut last_answer = called_at;
        for Answered { request, asked_at, answer, answered_at } in approvals {
            self.approvals += 1;
            let approval_id = ApprovalId(self.approvals);
            let asked_at = millis(asked_at.as_deref()).unwrap_or(0).max(called_at);
            let answered_at = millis(answered_at.as_deref()).unwrap_or(0).max(asked_at);
            // A command that is held has started, and in the background it has its result too. So has a batch that asks.
            if !request.held && request.ask != Some(Ask::Batch) {
                last_answer = last_answer.max(answered_at);
            }
            let request = ApprovalRequested { approval_id, tool_call_id: call, ..request };
            self.push(agent, asked_at, Event::ApprovalRequested(request));
            self.push(agent, answered_at, Event::ApprovalResolved(ApprovalResolved { approval_id, answer }));
        }
        last_answer
    }

    fn result(&self, call: &ToolCall, action: &Action, child: Option<&Trajectory>) -> ToolCallResult {
        let last_reply = child.and_then(|child| child.steps.iter().rfind(|step| step.source == Speaker::Agent));
        let text = action.text().or(last_reply.map(|step| plain(step.message.as_ref())));
        let text = text.unwrap_or_else(|| "The file holds no result for this call.".into());
        let own = |name| if self.is_braids { action.extra(name) } else { &Value::Null };
        ToolCallResult {
            outcome: outcome(action.extra("outcome")),
            exit_code: typed(action.extra("exit_code")),
            reason: typed(own("reason")),
            usage: typed(own("usage")),
            merge: typed(own("merge")),
            // The content of its files is not in the export, so there is no diff to show.
            attempt: typed(own("attempt")).map(|work| AttemptWork { changes: Vec::new(), ..work }.into()),
            withdrawn: *own("withdrawn") == true,
            ..call.result(text, *action.extra("is_error") == true)
        }
    }
}

/// The call's own arguments with the `description` and `prompt` of `task`. The prompt is taken out of the steps.
fn task_arguments(original: &Value, child: &mut Trajectory) -> Value {
    let mut arguments = if original.is_object() { original.clone() } else { json!({}) };
    let first = child.steps.iter().position(|step| step.source == Speaker::User);
    let brief = first.map(|index| plain(child.steps[index].message.as_ref()));
    let prompt = original["prompt"].as_str().or(brief.as_deref()).unwrap_or_default();
    if let Some(index) = first.filter(|_| brief.as_deref() == Some(prompt)) {
        child.steps.remove(index);
    }
    let labels = [original["description"].as_str(), child.extra["title"].as_str(), Some(prompt)];
    let label = labels.into_iter().flatten().find(|label| !label.trim().is_empty()).unwrap_or(&child.agent.name);
    if arguments["description"] != label {
        arguments["description"] = text::headline(label, TITLE_BYTES).into();
    }
    arguments["prompt"] = prompt.into();
    arguments
}
