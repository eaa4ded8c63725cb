//! Requests for approval: which one is on show, and how much of it shows at first.

use super::code::{self, Mark};
use super::{Session, groups};
use crate::plural;
use braid_shared::event::ApprovalRequested;
use braid_shared::state::Approval;
use braid_shared::{AgentId, ApprovalId, State, Text, text};

const EXCERPT_LINES: usize = 6;
const EXCERPT_BYTES: usize = 300;

/// The beginning of a command or a diff that is too long to show at once.
#[derive(Clone, PartialEq, Debug)]
pub struct Excerpt {
    /// The beginning.
    pub text: Text,
    /// How long the whole is, such as "31 lines".
    pub whole: String,
}

/// There is none if the request's detail is short enough to show whole.
pub fn excerpt(request: &ApprovalRequested) -> Option<Excerpt> {
    let detail = request.detail.trim_end_matches('\n');
    // A diff's header is not drawn, and its first line only says where the change is.
    let header = detail.split_inclusive('\n').take_while(|line| request.is_diff && !line.starts_with("@@"));
    let hunks = &detail[header.map(str::len).sum()..];
    let lines = hunks.split_inclusive('\n').take(EXCERPT_LINES + usize::from(request.is_diff));
    let beginning = text::head(hunks, lines.map(str::len).sum::<usize>().min(EXCERPT_BYTES));
    if beginning.len() == hunks.len() {
        return None;
    }
    let line_count = if request.is_diff {
        code::diff(detail, "").iter().filter(|line| line.mark != Mark::Gap).count()
    } else {
        detail.lines().count()
    };
    let whole = match line_count {
        1 => plural!(hunks.chars().count(), "{count} character", "{count} characters"),
        lines => plural!(lines, "{count} line", "{count} lines"),
    };
    Some(Excerpt { text: format!("{} …", beginning.trim_end_matches('\n')).into(), whole })
}

/// Whether a request is an agent's: the agent made it, or it is about the call that starts the agent.
/// A group also has those of its members.
pub fn concerns(approval: &Approval, agent: AgentId, state: &State) -> bool {
    approval.agent == agent
        || agent == state.first_run(approval.request.tool_call_id.into())
        || groups::around(state, approval.agent).any(|group| group == agent)
}

/// The requests that wait for an answer, oldest first.
pub fn pending(state: &State) -> impl Iterator<Item = &Approval> {
    state.pending_approvals.iter().filter_map(|id| state.approval(*id))
}

/// Those of them that keep an agent waiting. It works on while a process of its waits in the background.
pub fn blocking(state: &State) -> impl Iterator<Item = &Approval> {
    pending(state).filter(|approval| !state.processes.contains_key(&approval.request.tool_call_id))
}

impl Session {
    /// The request that the user picked while that waits, or else the oldest. So a new one never takes its place.
    pub fn shown_request(&self, picked: Option<ApprovalId>) -> Option<ApprovalId> {
        let pending = &self.state.pending_approvals;
        picked.filter(|picked| pending.contains(picked)).or(pending.first().copied())
    }
}
