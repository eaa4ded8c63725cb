//! Where an agent or a call stands, and what it is doing, in the words that the page shows.

use super::{Session, format, trajectory::has_failed};
use braid_shared::event::Merge;
use braid_shared::state::{Agent, AgentStatus, Approval, Call};
use braid_shared::{AgentId, Outcome, text};

const ACTIVITY_BYTES: usize = 300;

/// Where an agent or a call stands, most urgent first.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Status {
    /// It waits for the user's approval.
    Waiting,
    /// It went wrong.
    Failed,
    /// It ended, but some of the work in its worktree has not reached the workspace.
    Unmerged,
    /// It is at work.
    Running,
    /// It is unfinished, and stands still until the session is resumed.
    Paused,
    /// It has not begun.
    Queued,
    /// The user stopped it.
    Cancelled,
    /// It ended well.
    Done,
}

impl Status {
    /// Every status, in the order of declaration.
    pub const ALL: [Self; 8] = [
        Self::Waiting,
        Self::Failed,
        Self::Unmerged,
        Self::Running,
        Self::Paused,
        Self::Queued,
        Self::Cancelled,
        Self::Done,
    ];

    /// One word for it, which is also its class in the style sheets.
    pub fn name(self) -> &'static str {
        ["waiting", "failed", "unmerged", "running", "paused", "queued", "cancelled", "done"][self as usize]
    }

    /// Its name for people.
    pub fn label(self) -> &'static str {
        match self {
            Self::Waiting => "waiting for you",
            Self::Unmerged => "not merged",
            _ => self.name(),
        }
    }
}

impl Session {
    /// The approvals that wait for an answer, oldest first.
    pub fn pending(&self) -> impl Iterator<Item = &Approval> {
        self.state.pending_approvals.iter().filter_map(|id| self.state.approval(*id))
    }

    /// Where an agent stands.
    pub fn status(&self, id: AgentId) -> Status {
        match self.state.agent(id).map_or(AgentStatus::Idle, |agent| agent.status) {
            AgentStatus::Ended(Outcome::Completed) if self.unmerged(id).is_some() => Status::Unmerged,
            AgentStatus::Ended(Outcome::Completed) => Status::Done,
            AgentStatus::Ended(Outcome::Failed) => Status::Failed,
            AgentStatus::Ended(Outcome::Cancelled) => Status::Cancelled,
            _ if self.pending().any(|it| it.agent == id || Some(it.request.tool_call_id) == id) => Status::Waiting,
            _ if self.state.suspended.is_some() => Status::Paused,
            AgentStatus::Ended(Outcome::Paused) => Status::Paused,
            AgentStatus::Idle | AgentStatus::Queued => Status::Queued,
            AgentStatus::Running => Status::Running,
        }
    }

    /// What became of a sub-agent's worktree, if its merge failed or left conflicts.
    pub fn unmerged(&self, id: AgentId) -> Option<&Merge> {
        let merge = self.state.call(id?)?.result.as_ref()?.merge.as_deref();
        merge.filter(|merge| merge.error.is_some() || !merge.conflicts.is_empty())
    }

    /// Where a call stands.
    pub fn call_status(&self, call: &Call) -> Status {
        match &call.result {
            Some(result) if has_failed(result) => Status::Failed,
            Some(result) if result.outcome == Some(Outcome::Cancelled) => Status::Cancelled,
            Some(_) if self.unmerged(Some(call.id())).is_some() => Status::Unmerged,
            Some(_) => Status::Done,
            None if self.pending().any(|approval| approval.request.tool_call_id == call.id()) => Status::Waiting,
            None if self.state.suspended.is_some() => Status::Paused,
            None => Status::Running,
        }
    }

    /// One line on what a sub-agent is doing, or on how it ended.
    pub fn activity(&self, agent: &Agent) -> Option<String> {
        let line = |words: &str| {
            text::headline(words.trim_start_matches(['#', ' ', '\n']), ACTIVITY_BYTES)
                .replace("**", "")
                .replace('`', "")
        };
        if let Some(result) = &self.state.call(agent.id?)?.result {
            let answer = agent.answer().filter(|_| !result.is_error);
            return Some(line(answer.unwrap_or(&result.result)));
        }
        if let Some(retry) = self.retry_note(agent.id) {
            return Some(retry);
        }
        if let Some(draft) = self.drafts.of(agent.id) {
            if let Some(name) = draft.calls.last().and_then(|call| call.tool_name.as_ref()) {
                return Some(format!("Preparing {name}…"));
            }
            let words = if draft.text.is_empty() { &draft.reasoning } else { &draft.text };
            if !words.trim_start().is_empty() {
                return Some(line(words));
            }
        }
        match agent.steps.last().and_then(|id| self.state.call(*id)) {
            Some(call) => Some(format!("{} {}", call.request.tool_name, call.subject())),
            None => (self.status(agent.id) == Status::Running).then(|| "Thinking…".into()),
        }
    }

    /// Why an agent's model call is being made again, if it is.
    pub fn retry_note(&self, id: AgentId) -> Option<String> {
        let retry = self.state.agent(id)?.retrying.as_ref()?;
        let (delay, error) = (format::duration(retry.delay_ms), text::headline(&retry.error, ACTIVITY_BYTES));
        Some(match retry.attempt {
            0 => format!("Held back for {delay}: {error}"),
            attempt => format!("Retrying in {delay} (attempt {attempt} failed): {error}"),
        })
    }
}
