//! The records of tool calls and their approvals.

use super::{AttemptWork, GroupKind, Outcome, Todo};
use crate::{ApprovalId, Ask, Attachment, CallId, Grant, Mode, Reason, ResultText, SeenFile, Text, Usage, is_default};
use serde_json::Value;
use std::sync::Arc;

wire! {
    /// The earlier sub-agent whose context a new one starts with.
    #[derive(Copy)]
    pub struct Origin {
        /// The earlier sub-agent.
        pub task_id: CallId,
        /// How many of its entries are taken over.
        pub entries: usize,
        /// Whether the user asked for another attempt. Otherwise a model continued it through `task_id`.
        #[serde(default, skip_serializing_if = "is_default")]
        pub retry: bool,
    }

    /// See [`Event::ToolCall`](super::Event::ToolCall).
    pub struct ToolCall {
        /// Braid's id for the call.
        pub tool_call_id: CallId,
        /// The tool.
        pub tool_name: Text,
        /// Its arguments: an object, or the model's text as a string if that was not a JSON object.
        pub parameters: Arc<Value>,
        /// The provider's id for the call, kept only to be sent back.
        #[serde(default, skip_serializing_if = "is_default")]
        pub provider_id: Text,
        /// Whether the agent has no such tool. A `task` call then starts no sub-agent.
        #[serde(default, skip_serializing_if = "is_default")]
        pub unavailable: bool,
        /// For `task`: the parent does not wait, and the result goes to its inbox.
        #[serde(default, skip_serializing_if = "is_default")]
        pub background: bool,
        /// For `task`: where the sub-agent's context starts, if not empty.
        #[serde(default, skip_serializing_if = "is_default")]
        pub origin: Option<Origin>,
        /// For a retry or an attempt: the model that the user chose for it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub model: Option<Text>,
        /// For `batch`, and for `task` with `attempts`: its sub-agent is a group of this kind.
        #[serde(default, skip_serializing_if = "is_default")]
        pub group: Option<GroupKind>,
        /// For a `task` call that a group makes: which of its items or attempts this is, from 0.
        #[serde(default, skip_serializing_if = "is_default")]
        pub member: Option<usize>,
        /// For a batch's member: its `prompt`. Among the arguments, thousands of them would each be in memory twice.
        #[serde(default, skip_serializing_if = "is_default")]
        pub brief: Option<Text>,
        /// Whether the user started this group, so that the call follows no reply.
        #[serde(default, skip_serializing_if = "is_default")]
        pub by_user: bool,
        /// For the `bash` call with which Braid runs a task's `check`: the work that it scores, if that is in a
        /// worktree. The call follows the sub-agent's answer, and its model never sees it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub checks: Option<Arc<AttemptWork>>,
    }

    /// See [`Event::ToolStarted`](super::Event::ToolStarted).
    pub struct ToolStarted {
        /// The call.
        pub tool_call_id: CallId,
        /// Whether it is a command that runs outside the sandbox.
        #[serde(default, skip_serializing_if = "is_default")]
        pub unsandboxed: bool,
    }

    /// See [`Event::ToolCallResult`](super::Event::ToolCallResult).
    pub struct ToolCallResult {
        /// The call.
        pub tool_call_id: CallId,
        /// The tool.
        pub tool_name: Text,
        /// What the model is told.
        pub result: ResultText,
        /// Only on a stream: `result` is empty, since it was over `long_results` or could not be read.
        #[serde(default, skip_serializing_if = "is_default")]
        pub left_out: bool,
        /// Whether the call failed.
        pub is_error: bool,
        /// How a sub-agent ended. For other tools it is only present as `cancelled`.
        #[serde(default, skip_serializing_if = "is_default")]
        pub outcome: Option<Outcome>,
        /// Why a sub-agent failed.
        #[serde(default, skip_serializing_if = "is_default")]
        pub reason: Option<Arc<Reason>>,
        /// A command's exit status.
        #[serde(default, skip_serializing_if = "is_default")]
        pub exit_code: Option<i32>,
        /// Images that the tool returned.
        #[serde(default, skip_serializing_if = "is_default")]
        pub images: Vec<Attachment>,
        /// What the tool itself spent at a provider, as a search does.
        #[serde(default, skip_serializing_if = "is_default")]
        pub usage: Option<Arc<Usage>>,
        /// The version of a file that the call showed its agent.
        #[serde(default, skip_serializing_if = "is_default")]
        pub seen: Option<SeenFile>,
        /// For a sub-agent with a worktree: what became of that.
        #[serde(default, skip_serializing_if = "is_default")]
        pub merge: Option<Arc<Merge>>,
        /// For an attempt: what it left in its worktree.
        #[serde(default, skip_serializing_if = "is_default")]
        pub attempt: Option<Arc<AttemptWork>>,
        /// For a retry: it gave nothing better, so the earlier result stands and this one goes to nobody.
        #[serde(default, skip_serializing_if = "is_default")]
        pub withdrawn: bool,
    }

    /// What became of a sub-agent's worktree.
    #[derive(Default)]
    #[serde(default)]
    pub struct Merge {
        /// Why nothing was merged, if the merge failed.
        #[serde(skip_serializing_if = "is_default")]
        pub error: Option<Text>,
        /// The files that conflict, and so stay as the workspace had them.
        #[serde(skip_serializing_if = "is_default")]
        pub conflicts: Vec<Text>,
        /// The folder that holds whatever was not merged.
        #[serde(skip_serializing_if = "is_default")]
        pub kept_in: Option<Text>,
        /// What the sub-agent did to each of `conflicts`. Format version 1 has none, and only `kept_in` has its files.
        #[serde(skip_serializing_if = "is_default")]
        pub unmerged: Vec<crate::FileChange>,
        /// The ignored files and folders that were too large to be copied into its worktree.
        #[serde(skip_serializing_if = "is_default")]
        pub not_copied: Vec<Text>,
        /// The commits that the sub-agent made.
        #[serde(skip_serializing_if = "is_default")]
        pub commits: Option<super::Commits>,
    }

    /// See [`Event::ApprovalRequested`](super::Event::ApprovalRequested).
    pub struct ApprovalRequested {
        /// The request.
        pub approval_id: ApprovalId,
        /// The call that waits.
        pub tool_call_id: CallId,
        /// What it asks for, as a phrase such as "Asks to use the network".
        pub reason: Text,
        /// The same as a code. Format version 1 has none.
        #[serde(default, skip_serializing_if = "is_default")]
        pub ask: Option<Ask>,
        /// What "allow for this session" would allow, such as `tool:bash` or `host:example.com`.
        pub grant: Grant,
        /// What else that would allow, for a command of several parts.
        #[serde(default, skip_serializing_if = "is_default")]
        pub more_grants: Vec<Grant>,
        /// Whether the call's command is running, and is held for the answer. That can only be `approve` or `reject`.
        #[serde(default, skip_serializing_if = "is_default")]
        pub held: bool,
        /// The exact command or address, the change as a unified diff, the question, or the plan in Markdown.
        pub detail: Text,
        /// Whether `detail` is a diff.
        #[serde(default, skip_serializing_if = "is_default")]
        pub is_diff: bool,
        /// For a question: the answers that the agent suggests.
        #[serde(default, skip_serializing_if = "is_default")]
        pub options: Vec<Text>,
        /// For a plan: the mode that approving it leads to, unless the session has had another than `plan` by then.
        #[serde(default, skip_serializing_if = "is_default")]
        pub default_mode: Option<Mode>,
    }

    /// The answers to a request for approval.
    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum Verdict {
        /// Run the call as it is.
        Approve,
        /// Run it with other `parameters`.
        Edit,
        /// Do not run it. `message` may say why.
        Reject,
        /// Do not run it, and give the model `message` as its result. This answers a question.
        Respond,
    }

    /// The user's answer to a request for approval.
    pub struct Decision {
        /// Which answer.
        pub decision: Verdict,
        /// With `approve`: also allow the same for the rest of the session.
        #[serde(default, skip_serializing_if = "is_default")]
        pub for_session: bool,
        /// With `approve`: also allow the same in every session of this workspace.
        #[serde(default, skip_serializing_if = "is_default")]
        pub for_project: bool,
        /// With `edit`: the arguments to use, as an object.
        #[serde(default, skip_serializing_if = "is_default")]
        pub parameters: Option<Arc<Value>>,
        /// With `reject` or `respond`: what the model is told.
        #[serde(default, skip_serializing_if = "is_default")]
        pub message: Text,
    }

    /// See [`Event::ApprovalResolved`](super::Event::ApprovalResolved).
    pub struct ApprovalResolved {
        /// The request.
        pub approval_id: ApprovalId,
        /// The answer.
        pub answer: Decision,
    }

    /// See [`Event::GrantRevoked`](super::Event::GrantRevoked).
    pub struct GrantRevoked {
        /// What is no longer allowed.
        pub grant: Grant,
    }
}

impl ApprovalRequested {
    /// All that allowing it for the session or the project would allow.
    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        std::iter::once(&self.grant).chain(&self.more_grants)
    }

    /// Whether it is a question, a plan or a large batch. No mode and no grant answers one of those.
    pub fn is_consultation(&self) -> bool {
        matches!(self.ask, Some(Ask::Question | Ask::Plan | Ask::Batch))
    }

    /// Whether it is a plan, and this answer approves it, as it is or edited.
    pub fn is_plan_approved_by(&self, answer: &Decision) -> bool {
        self.ask == Some(Ask::Plan) && matches!(answer.decision, Verdict::Approve | Verdict::Edit)
    }
}

impl From<Verdict> for Decision {
    fn from(decision: Verdict) -> Self {
        Self { decision, for_session: false, for_project: false, parameters: None, message: Text::default() }
    }
}

impl ToolCallResult {
    /// How the call ended. A command that exited with a status other than 0 has failed.
    pub fn ending(&self) -> Outcome {
        let has_failed = self.is_error || self.exit_code.is_some_and(|code| code != 0);
        self.outcome.unwrap_or(if has_failed { Outcome::Failed } else { Outcome::Completed })
    }
}

impl ToolCall {
    /// A call with nothing special about it.
    pub fn new(tool_call_id: CallId, tool_name: &str, parameters: Value) -> Self {
        Self {
            tool_call_id,
            tool_name: tool_name.into(),
            parameters: parameters.into(),
            provider_id: Text::default(),
            unavailable: false,
            background: false,
            origin: None,
            model: None,
            group: None,
            member: None,
            brief: None,
            by_user: false,
            checks: None,
        }
    }

    /// Whether it is a `task` call that the user made, for another attempt of a sub-agent.
    pub fn is_retry(&self) -> bool {
        self.origin.is_some_and(|origin| origin.retry)
    }

    /// Whether the user made it, and not a model or a group.
    pub fn is_users(&self) -> bool {
        self.member.is_none() && (self.by_user || self.is_retry())
    }

    /// Whether it starts a batch.
    pub fn is_batch(&self) -> bool {
        self.group == Some(GroupKind::Batch)
    }

    /// Whether it starts a group that has no main agent, so that its end does not set that to work.
    pub fn is_standalone(&self) -> bool {
        self.group.is_some() && self.by_user
    }

    /// The model that the user chose for its sub-agent. Format version 1 has a retry's among the arguments.
    pub fn chosen_model(&self) -> Option<&str> {
        self.model.as_deref().or_else(|| self.parameters.get("model")?.as_str().filter(|_| self.is_retry()))
    }

    /// The plan that this call sets, if it is a well-formed `write_todos`.
    pub fn todos(&self) -> Option<Vec<Todo>> {
        let todos = self.parameters.get("todos").filter(|_| self.tool_name == crate::WRITE_TODOS)?;
        // Models often send the list as a string of JSON.
        serde_json::from_str(&todos.as_str().map_or_else(|| todos.to_string(), str::to_owned)).ok()
    }

    /// A plain result for this call.
    pub fn result(&self, result: impl Into<Text>, is_error: bool) -> ToolCallResult {
        ToolCallResult {
            tool_call_id: self.tool_call_id,
            tool_name: self.tool_name.clone(),
            result: ResultText::from(result),
            left_out: false,
            is_error,
            outcome: None,
            reason: None,
            exit_code: None,
            images: Vec::new(),
            usage: None,
            seen: None,
            merge: None,
            attempt: None,
            withdrawn: false,
        }
    }
}

impl ToolCallResult {
    /// Whether it is worth reading only on demand. A sub-agent's report never is, since every card shows one.
    pub fn is_long(&self) -> bool {
        const LONG_BYTES: usize = 2048;
        self.outcome.is_none() && self.result.len() >= LONG_BYTES
    }
}
