//! Where an agent or a call stands, and what it is doing, in the words that the page shows.

use super::{Session, format, groups, request, step, words};
use crate::t;
use braid_shared::event::Merge;
use braid_shared::state::{Agent, AgentStatus, Call, CallStatus};
use braid_shared::{AgentId, Outcome, text};

const ACTIVITY_BYTES: usize = 300;

/// Where an agent or a call stands, most urgent first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum Status {
    /// It waits for the user's approval.
    Waiting,
    /// It went wrong.
    Failed,
    /// It ended, but some of the work in its worktree has not reached the workspace.
    Unmerged,
    /// It is at work.
    Running,
    /// It is unfinished, and cannot go on for now.
    Paused,
    /// It has not begun.
    Queued,
    /// The user stopped it.
    Cancelled,
    /// The user did not let it run.
    Denied,
    /// It ended well.
    Done,
}

impl Status {
    /// Every status, in the order of declaration.
    pub const ALL: [Self; 9] = [
        Self::Waiting,
        Self::Failed,
        Self::Unmerged,
        Self::Running,
        Self::Paused,
        Self::Queued,
        Self::Cancelled,
        Self::Denied,
        Self::Done,
    ];

    /// One word for it, which is also its class in the style sheets.
    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Failed => "failed",
            Self::Unmerged => "unmerged",
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Queued => "queued",
            Self::Cancelled => "cancelled",
            Self::Denied => "denied",
            Self::Done => "done",
        }
    }

    /// Its name for people.
    pub fn label(self) -> &'static str {
        match self {
            Self::Waiting => t!("waiting for you"),
            Self::Failed => t!("failed"),
            Self::Unmerged => t!("not merged"),
            Self::Running => t!("running"),
            Self::Paused => t!("paused"),
            Self::Queued => t!("queued"),
            Self::Cancelled => t!("cancelled"),
            Self::Denied => t!("not run"),
            Self::Done => t!("done"),
        }
    }
}

impl Session {
    /// Where an agent stands. A batch stands where its latest run does.
    pub fn status(&self, id: AgentId) -> Status {
        let Some(agent) = groups::latest_run(&self.state, id) else { return Status::Queued };
        let is_held = agent.group.as_ref().is_some_and(|group| group.paused);
        match agent.status {
            AgentStatus::Ended(outcome) if outcome != Outcome::Paused => self.ended_status(agent.id, outcome),
            _ if request::blocking(&self.state).any(|approval| request::concerns(approval, id, &self.state)) => {
                Status::Waiting
            }
            _ if is_held || agent.pause.is_some() || self.state.suspended.is_some() => Status::Paused,
            AgentStatus::Ended(_) => Status::Paused,
            AgentStatus::Idle | AgentStatus::Queued => Status::Queued,
            AgentStatus::Running => Status::Running,
        }
    }

    /// What became of a sub-agent's worktree, if its merge failed or left conflicts that are still open.
    pub fn unmerged(&self, id: AgentId) -> Option<&Merge> {
        let task = id.task()?;
        self.state
            .merge_of(task)
            .filter(|merge| merge.error.is_some() || self.state.open_conflicts(task).next().is_some())
    }

    /// Where a call stands. One that started a background process stands where that does.
    pub fn call_status(&self, call: &Call) -> Status {
        if let Some(ended) = &call.process_ended {
            return step::process_status(ended);
        }
        if self.state.processes.contains_key(&call.id()) {
            let asks = request::pending(&self.state).any(|approval| approval.request.tool_call_id == call.id());
            return if asks { Status::Waiting } else { Status::Running };
        }
        match self.state.call_status(call) {
            CallStatus::Waiting => Status::Waiting,
            CallStatus::Running => Status::Running,
            CallStatus::Paused => Status::Paused,
            CallStatus::Ended(outcome) => self.ended_status(AgentId::Task(call.id()), outcome),
        }
    }

    fn ended_status(&self, id: AgentId, outcome: Outcome) -> Status {
        let call = id.task().and_then(|call| self.state.call(call));
        match outcome {
            _ if call.is_some_and(|call| step::refusal(&self.state, call).is_some()) => Status::Denied,
            Outcome::Completed if self.unmerged(id).is_some() => Status::Unmerged,
            Outcome::Completed => Status::Done,
            Outcome::Failed => Status::Failed,
            Outcome::Cancelled => Status::Cancelled,
            Outcome::Paused => Status::Paused,
        }
    }

    /// One line on what a sub-agent is doing, or on how it ended.
    pub fn activity(&self, agent: &Agent) -> Option<String> {
        let line = |said: &str| {
            text::headline(said.trim_start_matches(['#', ' ', '\n']), ACTIVITY_BYTES).replace("**", "").replace('`', "")
        };
        if let Some(result) = &self.state.call(agent.id.task()?)?.result {
            let answer = agent.answer().filter(|_| !result.is_error);
            return Some(line(answer.unwrap_or(&result.result.text())));
        }
        if let Some(pause) = &agent.pause {
            return Some(line(&words::paused(&pause.reason)));
        }
        if let Some(wait) = agent.placement.as_deref().and_then(words::wait_for_machine) {
            return Some(wait);
        }
        if let Some(retry) = self.retry_note(agent.id) {
            return Some(retry);
        }
        if let Some(draft) = self.drafts.of(agent.id) {
            if let Some(name) = draft.calls.last().and_then(|call| call.tool_name.as_ref()) {
                return Some(t!("Preparing {name}…", name));
            }
            let said = if draft.text.is_empty() { &draft.reasoning } else { &draft.text };
            if !said.trim_start().is_empty() {
                return Some(line(said));
            }
        }
        match agent.steps.last().and_then(|id| self.state.call(*id)) {
            Some(call) => Some(format!("{} {}", call.request.tool_name, self.subject(call))),
            None => (self.status(agent.id) == Status::Running).then(|| t!("Thinking…").into()),
        }
    }

    /// Why an agent's model call is being made again, if it is.
    pub fn retry_note(&self, id: AgentId) -> Option<String> {
        let retry = self.state.agent(id)?.retrying.as_ref()?;
        let (delay, error) = (format::duration(retry.delay_ms), text::headline(&retry.error, ACTIVITY_BYTES));
        Some(match retry.attempt {
            0 => t!("Held back for {delay}: {error}", delay, error),
            attempt => t!("Retrying in {delay} (attempt {attempt} failed): {error}", delay, attempt, error),
        })
    }
}
