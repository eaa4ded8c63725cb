//! What a session's records add up to. [`State::apply`] is the only thing that changes it.

mod agent;
mod call;

pub use crate::history::HistoryEntry;
pub use crate::rewind::{RewindEntry, in_force, latest_in_force};
pub use agent::{Agent, AgentStatus, Entry, Input, Pause, Reply, Source};
pub use call::{Approval, Call, CallStatus};

use crate::event::{ApprovalRequested, Todo, ToolCallResult};
use crate::{
    AgentId, ApprovalId, Ask, CallId, ChangeSet, Grant, Millis, Misfit, Mode, Outcome, Reason, Settings, Text, Usage,
};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// A session as of one record.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct State {
    /// The last record applied.
    pub seq: u64,
    /// When the session began.
    pub created_at: Millis,
    /// When the last record was written.
    pub updated_at: Millis,
    /// The user's title, or else the start of their first message.
    pub title: Text,
    /// The current settings.
    pub settings: Settings,
    /// The latest mode other than `plan` that it has had.
    pub working_mode: Option<Mode>,
    /// The agent that produced it, if it was imported and so is read-only.
    pub imported_from: Option<Text>,
    /// Why unfinished work is standing still, until the session is resumed.
    pub suspended: Option<Reason>,
    /// The main agent.
    pub main: Agent,
    /// Every sub-agent, in the order of their `task` calls.
    pub sub_agents: Vec<CallId>,
    /// The sub-agents that have not ended.
    pub live_sub_agents: BTreeSet<CallId>,
    /// The last record in which any model replied.
    pub last_reply_seq: u64,
    /// The records that did not apply, and why.
    pub misfits: Vec<(u64, Misfit)>,
    /// The main agent's plan.
    pub todos: Vec<Todo>,
    /// Every request for approval, oldest first.
    pub approvals: Vec<Approval>,
    /// The requests that still wait for an answer, oldest first.
    pub pending_approvals: Vec<ApprovalId>,
    /// What the user has allowed for the rest of the session.
    pub grants: Vec<Grant>,
    /// The commands that run in the background, by their `bash` call, with the ports that each listens on.
    pub processes: BTreeMap<CallId, Vec<u16>>,
    /// Every change to files, in the order in which they happened.
    pub history: Vec<HistoryEntry>,
    /// The ids of the comments on lines that have been sent.
    pub sent_comments: BTreeSet<Text>,
    /// A change that has begun and not ended, and the agent in whose folder it is made.
    pub pending_change: Option<(AgentId, ChangeSet)>,
    /// What all agents have used.
    pub usage: Usage,
    /// What they have used since the user last started or resumed a run. The budget limits this.
    pub run_usage: Usage,
    /// The tokens among those that the user had agreed to, for a batch.
    pub(crate) run_agreed_tokens: u64,
    /// The `propose_plan` calls whose approval ended the mode `plan`.
    pub(crate) approved_plans: Vec<CallId>,
    pub(crate) keeps: crate::attempts::Keeps,
    // Boxed, since a table has room for up to twice as many, and three times while it grows.
    pub(crate) agents: HashMap<CallId, Box<Agent>>,
    pub(crate) calls: HashMap<CallId, Box<Call>>,
    /// The places in `history` of the reverts of a file or a hunk that have not been taken back.
    pub(crate) reverts: Vec<usize>,
    /// For each sub-agent, by file, the resolutions of its conflicts that stand.
    pub(crate) resolutions: HashMap<CallId, HashMap<Text, crate::event::ConflictResolved>>,
    /// For each file, the places in `history` that change it, each with the change's place in that entry.
    pub(crate) changes_by_path: HashMap<Text, Vec<(usize, usize)>>,
}

wire! {
    /// Where a session stands.
    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum SessionStatus {
        /// Nothing is under way.
        Idle,
        /// Some agent is at work.
        Running,
        /// It has unfinished work, and can be resumed.
        Interrupted,
        /// It reached its budget or another limit, and can be resumed.
        Paused,
        /// Its last run failed, and can be resumed.
        Failed,
        /// Its file cannot be read.
        Damaged,
        /// Its file was written by a newer Braid.
        Newer,
    }
}

impl State {
    /// An agent, if there is one of that id.
    pub fn agent(&self, id: impl Into<AgentId>) -> Option<&Agent> {
        match id.into() {
            AgentId::Main => Some(&self.main),
            AgentId::Task(task) => self.agents.get(&task).map(Box::as_ref),
        }
    }

    /// The agents that are queued or running: the main agent first, then the others in the order of their calls.
    pub fn live_agents(&self) -> impl DoubleEndedIterator<Item = &Agent> {
        let main = Some(&self.main).filter(|main| main.is_live());
        main.into_iter().chain(self.live_sub_agents.iter().filter_map(|task| self.agent(*task)))
    }

    /// The calls of an agent's last reply, or the check after it, that have no result. For a group, those of its live members.
    pub fn open_calls<'a>(&'a self, agent: &'a Agent) -> impl Iterator<Item = &'a Call> {
        let calls = agent.replies().next_back().into_iter().flat_map(|reply| &reply.calls);
        let members = agent.group.iter().flat_map(|group| &group.live);
        let calls = calls.chain(members).filter_map(|call| self.call(*call));
        calls.chain(self.last_check(agent)).filter(|call| call.result.is_none())
    }

    /// Where a call stands.
    pub fn call_status(&self, call: &Call) -> CallStatus {
        let mut approvals = call.approvals.iter().filter_map(|approval| self.approval(*approval));
        let has_paused = self.agent(call.id()).is_some_and(|sub_agent| sub_agent.pause.is_some());
        match &call.result {
            Some(result) => CallStatus::Ended(result.ending()),
            None if approvals.any(|approval| approval.settled_at.is_none()) => CallStatus::Waiting,
            None if has_paused || self.suspended.is_some() => CallStatus::Paused,
            None => CallStatus::Running,
        }
    }

    /// The last request that a call made before it could run. Those of its running command do not count, and
    /// neither does a question, whose answer is what the call was for, or a large batch's.
    pub fn request_to_run(&self, call: &Call) -> Option<&Approval> {
        let mut requests = call.approvals.iter().filter_map(|id| self.approval(*id));
        requests.rfind(|asked| !asked.request.held && !matches!(asked.request.ask, Some(Ask::Question | Ask::Batch)))
    }

    /// The question or plan that a call has put to the user.
    pub fn consultation(&self, call: &Call) -> Option<&Approval> {
        call.approvals.iter().filter_map(|id| self.approval(*id)).find(|asked| asked.request.is_consultation())
    }

    /// The mode that is in force once this plan is approved.
    pub fn mode_after(&self, plan: &ApprovalRequested) -> Mode {
        self.working_mode.or(plan.default_mode).unwrap_or(Mode::ReadOnly)
    }

    /// Whether a call did not run because the user rejected it.
    pub fn is_rejected(&self, call: &Call) -> bool {
        let answer = self.request_to_run(call).and_then(|asked| asked.answer.as_ref());
        answer.is_some_and(|answer| answer.decision == crate::event::Verdict::Reject)
    }

    /// A call, if there is one of that id.
    pub fn call(&self, id: CallId) -> Option<&Call> {
        self.calls.get(&id).map(Box::as_ref)
    }

    /// A request for approval, if there is one of that id.
    pub fn approval(&self, id: ApprovalId) -> Option<&Approval> {
        self.approvals.get(id.index()?)
    }

    /// The results that are [long](ToolCallResult::is_long) or were left out as such, in the order of their calls.
    pub fn long_results(&self) -> impl Iterator<Item = &ToolCallResult> {
        let results = (1..=self.calls.len() as u32).filter_map(|id| self.call(CallId(id))?.result.as_ref());
        results.filter(|result| result.left_out || result.is_long())
    }

    /// The ids that the next calls get.
    pub fn next_call_ids(&self) -> impl Iterator<Item = CallId> + use<> {
        (self.calls.len() as u32 + 1..).map(CallId)
    }

    /// The id that the next request for approval gets.
    pub fn next_approval_id(&self) -> ApprovalId {
        ApprovalId(self.approvals.len() as u32 + 1)
    }

    /// Whether any agent has begun work that has not ended.
    pub fn has_unfinished_work(&self) -> bool {
        self.main.is_live() || !self.live_sub_agents.is_empty()
    }

    /// Where the session stands.
    pub fn status(&self) -> SessionStatus {
        match (&self.suspended, self.main.status) {
            (Some(_), AgentStatus::Ended(Outcome::Paused)) => SessionStatus::Paused,
            (Some(_), _) if self.is_suspended_by_a_pause() => SessionStatus::Paused,
            (Some(_), _) => SessionStatus::Interrupted,
            _ if self.has_unfinished_work() => SessionStatus::Running,
            (_, AgentStatus::Ended(Outcome::Failed)) => SessionStatus::Failed,
            _ => SessionStatus::Idle,
        }
    }

    /// When the run ended or the newest request that still waits was made, whichever is later. It is 0 without either.
    pub fn news_at(&self) -> Millis {
        let ended = self.main.ended_at.filter(|_| self.status() != SessionStatus::Running);
        let asked = self.pending_approvals.last().and_then(|id| self.approval(*id)).map(|asked| asked.asked_at);
        ended.max(asked).unwrap_or_default()
    }

    /// A sub-agent in the background can pause after the main agent's run has ended.
    fn is_suspended_by_a_pause(&self) -> bool {
        let mut pauses = self.live_agents().filter_map(|agent| agent.pause.as_ref());
        pauses.any(|pause| Some(&pause.reason) == self.suspended.as_ref())
    }

    /// A sub-agent, followed by the attempts that it is a retry of.
    pub fn attempts<'a>(&'a self, agent: &'a Agent) -> impl Iterator<Item = &'a Agent> {
        std::iter::successors(Some(agent), |agent| self.agent(agent.origin.filter(|origin| origin.retry)?.task_id))
    }

    /// An agent followed by its parent, and so on up to the main agent.
    pub fn lineage(&self, id: impl Into<AgentId>) -> impl Iterator<Item = &Agent> {
        std::iter::successors(self.agent(id), |agent| agent.id.task().and_then(|_| self.agent(agent.parent)))
    }
}
