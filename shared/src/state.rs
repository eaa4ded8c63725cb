//! What a session's records add up to. [`State::apply`] is the only thing that changes it.

pub use crate::history::HistoryEntry;
pub use crate::rewind::{RewindEntry, in_force, latest_in_force};

use crate::event::{
    ApprovalRequested, AssistantMessage, Compacted, Decision, ModelRetry, Origin, ProcessEnded, Surroundings, Todo,
    ToolCall, ToolCallResult,
};
use crate::group::Group;
use crate::{
    AgentId, ApprovalId, Ask, Attachment, CallId, ChangeSet, Grant, Hash, MAIN, Millis, Misfit, Mode, News, Outcome,
    Reason, Settings, TASK, Text, Usage, text,
};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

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

/// Where an agent stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum AgentStatus {
    /// The main agent, before its first run.
    #[default]
    Idle,
    /// A sub-agent that has not started.
    Queued,
    /// At work, unless it has [paused](Agent::pause) or the session is [suspended](State::suspended).
    Running,
    /// No longer at work.
    Ended(Outcome),
}

/// The main agent or a sub-agent.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Agent {
    /// Its id.
    pub id: AgentId,
    /// The agent that called `task`.
    pub parent: AgentId,
    /// 0 for the main agent, 1 for its sub-agents, and so on. A member has its group's.
    pub depth: usize,
    /// Its label. Empty for the main agent.
    pub description: Text,
    /// Where it stands.
    pub status: AgentStatus,
    /// Why it cannot go on for now.
    pub pause: Option<Pause>,
    /// How many sub-agents it waits for. Those in the background do not count.
    pub awaited_sub_agents: usize,
    /// Its current model.
    pub model: Text,
    /// Where its current system prompt and tool schemas are kept.
    pub instructions: Option<Hash>,
    /// Whether it works in a worktree of its own.
    pub isolated: bool,
    /// What its system prompt says of its surroundings.
    pub surroundings: Option<Arc<Surroundings>>,
    /// Its history, from which its context is built.
    pub entries: Vec<Entry>,
    /// The earlier sub-agent that its first entries come from.
    pub origin: Option<Origin>,
    /// What it has been sent and has not read yet.
    pub inbox: Vec<Input>,
    /// Its own calls, in order.
    pub steps: Vec<CallId>,
    /// How many of those have a result.
    pub finished_steps: usize,
    /// What its own model calls used.
    pub usage: Usage,
    /// The failed model call that it is about to repeat.
    pub retrying: Option<ModelRetry>,
    /// When its `task` call was made.
    pub queued_at: Millis,
    /// When it left the queue.
    pub started_at: Option<Millis>,
    /// When it last ended.
    pub ended_at: Option<Millis>,
    /// Where its own and its descendants' changes are in [`State::history`].
    pub changes: Vec<usize>,
    /// Where its undo is in [`State::history`], while that is in force.
    pub undone: Option<usize>,
    /// The further attempts that the user asked for.
    pub retries: Vec<CallId>,
    /// Its members, if it is a batch or a set of attempts.
    pub group: Option<Box<Group>>,
    /// Its place among the [members](Group::members) of its parent, if that is a group.
    pub member: Option<usize>,
}

/// An agent's standing still.
#[derive(Debug, Clone, PartialEq)]
pub struct Pause {
    /// The record that began it.
    pub seq: u64,
    /// Why.
    pub reason: Reason,
}

/// Where a call stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CallStatus {
    /// It waits for the user's approval.
    Waiting,
    /// It is running, or about to.
    Running,
    /// It is unfinished, and stands still until the session is resumed.
    Paused,
    /// It has its result. The outcome is never [`Outcome::Paused`].
    Ended(Outcome),
}

/// One item in an agent's history.
#[derive(Debug, Clone, PartialEq)]
pub enum Entry {
    /// Something that it read.
    Input(Input),
    /// Something that its model said.
    Reply(Arc<Reply>),
    /// A summary of what came before.
    Compacted(Compacted),
    /// The user started a retry or a group. The model learns of it from the report.
    UserTask(CallId),
    /// A run ended without an answer, for this reason if it was not stopped. The model does not see it.
    Halted(Outcome, Option<Reason>),
    /// The user rewound the session. The entries that this takes back stay, but are no longer [`in_force`].
    Rewound(Arc<RewindEntry>),
}

/// Who an [`Input`] is from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// The user.
    User,
    /// The parent, as the `prompt` of `task`.
    Brief,
    /// Braid.
    Notice,
    /// A sub-agent that ran in the background.
    Report(CallId),
}

/// Something sent to an agent.
#[derive(Debug, Clone, PartialEq)]
pub struct Input {
    /// The record that it came from.
    pub seq: u64,
    /// Who sent it.
    pub source: Source,
    /// What it says.
    pub text: Text,
    /// What came with it.
    pub attachments: Vec<Attachment>,
    /// For a user's message that was a command: what they typed.
    pub typed: Option<Text>,
    /// For a user's message: the words that name a file, a folder or a type of sub-agent.
    pub mentions: Vec<Text>,
    /// For a user's message: the attachments that are only there because it mentions them.
    pub mentioned_images: Vec<Hash>,
    /// For a notice: what it says, as a code.
    pub news: Option<Arc<News>>,
}

/// One reply of a model.
#[derive(Debug, Clone, PartialEq)]
pub struct Reply {
    /// The record that it came from.
    pub seq: u64,
    /// When it ended.
    pub at: Millis,
    /// The model, as `provider/name`.
    pub model: Text,
    /// The system prompt and tools that the model had.
    pub instructions: Option<Hash>,
    /// The reply.
    pub message: AssistantMessage,
    /// Its calls in order, skipped ones included.
    pub calls: Vec<CallId>,
}

/// A tool call and what came of it.
#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    /// The call as it was made.
    pub request: ToolCall,
    /// The agent that made it.
    pub agent: AgentId,
    /// Its position in that agent's [steps](Agent::steps). Absent if it was skipped.
    pub step: Option<usize>,
    /// The index of the entry that made it, in that agent's [entries](Agent::entries).
    pub entry: usize,
    /// The record that made it.
    pub called_seq: u64,
    /// When it was made.
    pub called_at: Millis,
    /// When it began to run, if it can have an effect.
    pub started_at: Option<Millis>,
    /// Whether it is a command that ran outside the sandbox.
    pub unsandboxed: bool,
    /// How its command ended, if that ran in the background.
    pub process_ended: Option<Arc<ProcessEnded>>,
    /// When it ended.
    pub ended_at: Option<Millis>,
    /// The record that ended it.
    pub ended_seq: Option<u64>,
    /// Its result.
    pub result: Option<ToolCallResult>,
    /// The arguments that the user put in place of the model's.
    pub edited: Option<Arc<Value>>,
    /// Its requests for approval, oldest first.
    pub approvals: Vec<ApprovalId>,
    /// Where its changes are in [`State::history`].
    pub changes: Vec<usize>,
}

/// A request for approval and its answer.
#[derive(Debug, Clone, PartialEq)]
pub struct Approval {
    /// The request.
    pub request: ApprovalRequested,
    /// The agent that asks.
    pub agent: AgentId,
    /// When it asked.
    pub asked_at: Millis,
    /// When it was answered, or its call ended without an answer.
    pub settled_at: Option<Millis>,
    /// The answer.
    pub answer: Option<Decision>,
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

    /// The limit of the budget that this run has reached, if it has.
    pub fn exhausted_budget(&self) -> Option<Reason> {
        let (budget, used) = (self.settings.budget.without_zeros(), self.run_usage);
        let tokens = budget.tokens.filter(|limit| used.tokens() >= *limit);
        let money = budget.micro_usd.filter(|limit| used.micro_usd.is_some_and(|spent| spent >= *limit));
        tokens.map(|tokens| Reason::TokenBudget { tokens }).or(money.map(|micro_usd| Reason::MoneyBudget { micro_usd }))
    }

    /// A call, if there is one of that id.
    pub fn call(&self, id: CallId) -> Option<&Call> {
        self.calls.get(&id).map(Box::as_ref)
    }

    /// A request for approval, if there is one of that id.
    pub fn approval(&self, id: ApprovalId) -> Option<&Approval> {
        self.approvals.get(id.index()?)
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

impl Agent {
    /// Whether it is queued or running.
    pub fn is_live(&self) -> bool {
        matches!(self.status, AgentStatus::Queued | AgentStatus::Running)
    }

    /// Its name for people: "Main", or its description.
    pub fn name(&self) -> &str {
        if self.id == MAIN { "Main" } else { &self.description }
    }

    /// How it is named to another agent.
    pub fn mention(&self) -> Text {
        match self.id {
            AgentId::Main => "the main agent".into(),
            AgentId::Task(task) => format!("the sub-agent \"{}\" ({task})", self.description).into(),
        }
    }

    /// How many of its first entries come from an earlier sub-agent.
    pub fn inherited(&self) -> usize {
        self.origin.map_or(0, |origin| origin.entries)
    }

    /// Its replies, oldest first.
    pub fn replies(&self) -> impl DoubleEndedIterator<Item = &Arc<Reply>> {
        self.entries.iter().filter_map(|entry| if let Entry::Reply(reply) = entry { Some(reply) } else { None })
    }

    /// The last input or reply in its context.
    pub fn last_said(&self) -> Option<&Entry> {
        let mut entries = latest_in_force(&self.entries).map(|(_, entry)| entry);
        entries.find(|entry| matches!(entry, Entry::Input(_) | Entry::Reply(_)))
    }

    /// Its final message, if the last thing in its context is a whole reply without calls.
    pub fn answer(&self) -> Option<&Text> {
        match self.last_said()? {
            Entry::Reply(reply) if reply.calls.is_empty() && !reply.message.incomplete => Some(&reply.message.text),
            _ => None,
        }
    }
}

impl Entry {
    /// The calls that it made, in order.
    pub fn calls(&self) -> &[CallId] {
        match self {
            Self::Reply(reply) => &reply.calls,
            Self::UserTask(call) => std::slice::from_ref(call),
            _ => &[],
        }
    }
}

impl Call {
    /// Its id.
    pub fn id(&self) -> CallId {
        self.request.tool_call_id
    }

    /// Whether it starts a sub-agent, whose id is then the call's.
    pub fn is_task(&self) -> bool {
        (self.request.tool_name == TASK || self.request.group.is_some()) && !self.request.unavailable
    }

    /// The agent whose doing its changes to files are. Those of a `task` call, such as a merge, are its sub-agent's.
    pub fn writer(&self) -> AgentId {
        if self.is_task() { AgentId::Task(self.id()) } else { self.agent }
    }

    /// The arguments that it runs with: the user's if they edited them, or else the model's.
    pub fn parameters(&self) -> &Arc<Value> {
        self.edited.as_ref().unwrap_or(&self.request.parameters)
    }

    /// One argument, if it is a string.
    pub fn argument(&self, name: &str) -> Option<&str> {
        self.parameters().get(name)?.as_str()
    }

    /// What it acts on, in a short line: the path, command, pattern or address.
    pub fn subject(&self) -> String {
        let names =
            ["file_path", "command", "pattern", "url", "description", "path", "name", "query", "question", "plan"];
        text::headline(names.iter().find_map(|name| self.argument(name)).unwrap_or_default(), 160)
    }
}
