//! Everything that can be recorded in a session.

use crate::{
    ApprovalId, Attachment, CallId, ChangeSet, FileChange, FolderChange, Gap, Hash, SeenFile, SessionId, Settings,
    Text, Usage, is_default,
};
use serde_json::Value;
use std::sync::Arc;

macro_rules! events {
    ($(#[$doc:meta] $tag:tt => $variant:ident $(($body:ident))?,)*) => {
        /// One fact about a session. In JSON, `type` names the variant and its fields stand beside that.
        #[derive(Debug, Clone, PartialEq, serde::Serialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        #[serde(tag = "type")]
        pub enum Event {
            $(#[$doc] #[serde(rename = $tag)] $variant $(($body))?,)*
        }

        impl Event {
            /// Serde's own reader for tagged enums copies each object first, which doubles the time to open a
            /// session and adds a second set of readers to the page's download.
            pub(crate) fn from_json(tag: &str, json: &str) -> serde_json::Result<Self> {
                match tag {
                    $($tag => Ok(Self::$variant $((serde_json::from_str::<$body>(json)?))?),)*
                    _ => Err(serde::de::Error::custom(format_args!("unknown record type `{tag}`"))),
                }
            }
        }
    };
}

events! {
    /// The first record of every session.
    "session_started" => SessionStarted(SessionStarted),
    /// The user changed the session's settings.
    "settings_changed" => SettingsChanged(Settings),
    /// The user gave the session a title.
    "renamed" => Renamed(Renamed),
    /// The main agent set to work, or resumed it.
    "run_started" => RunStarted,
    /// The main agent stopped working. Sub-agents in the background may go on.
    "run_finished" => RunFinished(RunFinished),
    /// Agents have unfinished work and nothing is running it. The session can be resumed.
    "interrupted" => Interrupted(Interrupted),
    /// An agent left the queue, or goes on with another model or other instructions.
    "agent_started" => AgentStarted(AgentStarted),
    /// The user wrote to an agent. The message waits in its inbox.
    "user_message" => UserMessage(UserMessage),
    /// Braid told an agent something. The notice waits in its inbox.
    "notice" => Notice(Notice),
    /// An agent took everything in its inbox into its context.
    "inbox_read" => InboxRead,
    /// A model replied. Its calls follow in the same commit.
    "assistant_message" => AssistantMessage(AssistantMessage),
    /// A model call failed and will be made again.
    "model_retry" => ModelRetry(ModelRetry),
    /// A summary took the place of older entries in an agent's context.
    "compacted" => Compacted(Compacted),
    /// An agent called a tool. Exactly one result follows.
    "tool_call" => ToolCall(ToolCall),
    /// A sub-agent called `write_todos`. It is acknowledged, is not a step, and has no result record.
    "tool_call_skipped" => ToolCallSkipped(ToolCall),
    /// A tool that can have an effect is about to run.
    "tool_started" => ToolStarted(ToolStarted),
    /// A call ended. For `task`, so did its sub-agent.
    "tool_call_result" => ToolCallResult(ToolCallResult),
    /// A call waits for the user.
    "approval_requested" => ApprovalRequested(ApprovalRequested),
    /// The user answered a request for approval.
    "approval_resolved" => ApprovalResolved(ApprovalResolved),
    /// Files in the workspace changed.
    "files_changed" => FilesChanged(FilesChanged),
    /// The user reverted this sub-agent's changes to files.
    "undone" => Undone(ChangeSet),
    /// The user took back the undo of this sub-agent's changes.
    "redone" => Redone(ChangeSet),
    /// The user took back the conversation, the files or both.
    "rewound" => Rewound(Rewound),
    /// Braid is about to make these changes, all or none, in this agent's folder.
    "change_begun" => ChangeBegun(ChangeSet),
    /// The change that had begun is over. Unless this commit also records it as made, it was reversed.
    "change_ended" => ChangeEnded,
}

wire! {
    /// How an agent's work ended.
    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum Outcome {
        /// It gave its answer.
        Completed,
        /// It could not go on.
        Failed,
        /// The user stopped it.
        Cancelled,
        /// It waits for the user to resume it. Only a run ends this way, never a sub-agent.
        Paused,
    }

    /// See [`Event::SessionStarted`].
    pub struct SessionStarted {
        /// The version of the session format.
        pub version: u32,
        /// The session's id.
        pub id: SessionId,
        /// Its first settings.
        pub settings: Settings,
        /// The agent that produced it, if it was imported. Such a session is read-only.
        #[serde(default, skip_serializing_if = "is_default")]
        pub imported_from: Option<Text>,
    }

    /// See [`Event::Renamed`].
    pub struct Renamed {
        /// The new title.
        pub title: Text,
    }

    /// See [`Event::RunFinished`].
    pub struct RunFinished {
        /// How it ended.
        pub outcome: Outcome,
        /// Why it failed or paused, and what to do about it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub message: Text,
    }

    /// See [`Event::Interrupted`].
    pub struct Interrupted {
        /// What happened.
        pub message: Text,
    }

    /// See [`Event::AgentStarted`].
    pub struct AgentStarted {
        /// Its model, as `provider/name`.
        pub model: Text,
        /// Where its system prompt and tool schemas are kept. Absent in an imported session.
        #[serde(default, skip_serializing_if = "is_default")]
        pub instructions: Option<Hash>,
        /// Whether it works in a worktree of its own.
        #[serde(default, skip_serializing_if = "is_default")]
        pub isolated: bool,
    }

    /// See [`Event::UserMessage`].
    #[derive(Default)]
    pub struct UserMessage {
        /// What the user wrote.
        pub text: Text,
        /// What they attached.
        #[serde(default, skip_serializing_if = "is_default")]
        pub attachments: Vec<Attachment>,
    }

    /// See [`Event::Notice`].
    pub struct Notice {
        /// What the agent is told.
        pub text: Text,
    }

    /// See [`Event::AssistantMessage`].
    #[derive(Default)]
    #[serde(default)]
    pub struct AssistantMessage {
        /// What the model said.
        pub text: Text,
        /// The reasoning that it showed.
        #[serde(skip_serializing_if = "is_default")]
        pub reasoning: Text,
        /// What the provider needs back in later requests, such as signatures. Only its adapter reads this.
        #[serde(skip_serializing_if = "is_default")]
        pub replay: Option<Arc<Value>>,
        /// What the call used.
        pub usage: Usage,
        /// Milliseconds from the request to the first token.
        pub ttft_ms: u32,
        /// Milliseconds from the request to the end of the reply.
        pub duration_ms: u32,
        /// Whether it was cut short, by Stop or the output limit. It is then no answer, and has no calls.
        #[serde(skip_serializing_if = "is_default")]
        pub incomplete: bool,
    }

    /// See [`Event::ModelRetry`].
    pub struct ModelRetry {
        /// How many attempts have failed.
        pub attempt: u32,
        /// How long until the next.
        pub delay_ms: u64,
        /// Why the last one failed.
        pub error: Text,
    }

    /// See [`Event::Compacted`].
    pub struct Compacted {
        /// What the model sees in place of the older entries.
        pub summary: Text,
        /// The index of the first of the agent's entries that the model still sees whole.
        pub kept_from: usize,
        /// What writing the summary used.
        pub usage: Usage,
    }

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

    /// See [`Event::ToolCall`].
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
    }

    /// See [`Event::ToolStarted`].
    pub struct ToolStarted {
        /// The call.
        pub tool_call_id: CallId,
    }

    /// See [`Event::ToolCallResult`].
    pub struct ToolCallResult {
        /// The call.
        pub tool_call_id: CallId,
        /// The tool.
        pub tool_name: Text,
        /// What the model is told.
        pub result: Text,
        /// Whether the call failed.
        pub is_error: bool,
        /// How a sub-agent ended. For other tools it is only present as `cancelled`.
        #[serde(default, skip_serializing_if = "is_default")]
        pub outcome: Option<Outcome>,
        /// A command's exit status.
        #[serde(default, skip_serializing_if = "is_default")]
        pub exit_code: Option<i32>,
        /// Images that the tool returned.
        #[serde(default, skip_serializing_if = "is_default")]
        pub images: Vec<Attachment>,
        /// The version of a file that the call showed its agent.
        #[serde(default, skip_serializing_if = "is_default")]
        pub seen: Option<SeenFile>,
        /// For a sub-agent with a worktree: what became of that.
        #[serde(default, skip_serializing_if = "is_default")]
        pub merge: Option<Arc<Merge>>,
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
    }

    /// See [`Event::ApprovalRequested`].
    pub struct ApprovalRequested {
        /// The request.
        pub approval_id: ApprovalId,
        /// The call that waits.
        pub tool_call_id: CallId,
        /// What it asks for, as a phrase such as "Asks to use the network".
        pub reason: Text,
        /// What "allow for this session" would allow, such as `tool:bash` or `host:example.com`.
        pub grant: Text,
        /// The exact command or address, or the change as a unified diff.
        pub detail: Text,
        /// Whether `detail` is a diff.
        #[serde(default, skip_serializing_if = "is_default")]
        pub is_diff: bool,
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
        /// Do not run it, and give the model `message` as its result.
        Respond,
    }

    /// The user's answer to a request for approval.
    pub struct Decision {
        /// Which answer.
        pub decision: Verdict,
        /// With `approve`: also allow the same for the rest of the session.
        #[serde(default, skip_serializing_if = "is_default")]
        pub for_session: bool,
        /// With `edit`: the arguments to use, as an object.
        #[serde(default, skip_serializing_if = "is_default")]
        pub parameters: Option<Arc<Value>>,
        /// With `reject` or `respond`: what the model is told.
        #[serde(default, skip_serializing_if = "is_default")]
        pub message: Text,
    }

    /// See [`Event::ApprovalResolved`].
    pub struct ApprovalResolved {
        /// The request.
        pub approval_id: ApprovalId,
        /// The answer.
        pub answer: Decision,
    }

    /// See [`Event::FilesChanged`].
    #[derive(Default)]
    pub struct FilesChanged {
        /// The call that changed them. Absent if something outside Braid did.
        #[serde(default, skip_serializing_if = "is_default")]
        pub tool_call_id: Option<CallId>,
        /// For a command: whether someone else may be the real writer. Format version 1 leaves this out, and
        /// guessed for every command.
        #[serde(default, skip_serializing_if = "is_default")]
        pub guessed: Option<bool>,
        /// In format version 1: commands that ran at the same time, any of which may be the real writer.
        #[serde(default, skip_serializing_if = "is_default")]
        pub overlapping: Vec<CallId>,
        /// Whether the changes were made in a sub-agent's own worktree, not in the workspace.
        #[serde(default, skip_serializing_if = "is_default")]
        pub isolated: bool,
        /// The files that changed.
        pub changes: Vec<FileChange>,
        /// The folders that were made, removed or given another mode.
        #[serde(default, skip_serializing_if = "is_default")]
        pub folders: Vec<FolderChange>,
        /// Where else the command wrote.
        #[serde(default, skip_serializing_if = "is_default")]
        pub gaps: Vec<Gap>,
        /// For a retry that first reverts files: the records, in order, whose changes to these files it takes back.
        #[serde(default, skip_serializing_if = "is_default")]
        pub takes_back: Vec<u64>,
    }

    /// See [`Event::Rewound`].
    pub struct Rewound {
        /// The user's message, or the earlier rewind, that the user went back to just before.
        pub before_seq: u64,
        /// Whether the main agent's conversation went back.
        pub conversation: bool,
        /// Whether only the changes of that one turn or rewind were taken back.
        #[serde(default, skip_serializing_if = "is_default")]
        pub turn_only: bool,
        /// What that did to the workspace. Absent if the files were to stay.
        #[serde(default, skip_serializing_if = "is_default")]
        pub files: Option<ChangeSet>,
        /// The records, in order, whose changes to those files it takes back.
        #[serde(default, skip_serializing_if = "is_default")]
        pub takes_back: Vec<u64>,
    }

    /// How far along a todo is.
    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum TodoStatus {
        /// Not begun.
        Pending,
        /// Being worked on.
        InProgress,
        /// Done.
        Completed,
    }

    /// One item of the main agent's plan.
    pub struct Todo {
        /// What is to be done.
        pub content: Text,
        /// How far along it is.
        pub status: TodoStatus,
    }
}

impl From<Verdict> for Decision {
    fn from(decision: Verdict) -> Self {
        Self { decision, for_session: false, parameters: None, message: Text::default() }
    }
}

impl From<ChangeSet> for FilesChanged {
    fn from(ChangeSet { changes, folders }: ChangeSet) -> Self {
        Self { changes, folders, ..Self::default() }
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
        }
    }

    /// Whether it is a `task` call that the user made, for another attempt of a sub-agent.
    pub fn is_retry(&self) -> bool {
        self.origin.is_some_and(|origin| origin.retry)
    }

    /// The plan that this call sets, if it is a well-formed `write_todos`.
    pub fn todos(&self) -> Option<Vec<Todo>> {
        let todos = self.parameters.get("todos").filter(|_| self.tool_name == crate::WRITE_TODOS)?;
        serde_json::from_str(&todos.to_string()).ok()
    }

    /// A plain result for this call.
    pub fn result(&self, result: impl Into<Text>, is_error: bool) -> ToolCallResult {
        ToolCallResult {
            tool_call_id: self.tool_call_id,
            tool_name: self.tool_name.clone(),
            result: result.into(),
            is_error,
            outcome: None,
            exit_code: None,
            images: Vec::new(),
            seen: None,
            merge: None,
            withdrawn: false,
        }
    }
}
