//! Everything that can be recorded in a session.

mod calls;
mod changes;
mod groups;
mod merges;
mod placement;
mod processes;
mod surroundings;

pub use calls::{
    ApprovalRequested, ApprovalResolved, Decision, GrantRevoked, Merge, Origin, ToolCall, ToolCallResult, ToolStarted,
    Verdict,
};
pub use changes::{CommentsSent, FilesChanged, Reverted, Rewound};
pub use groups::{AttemptKept, AttemptWork, BatchMoved, BatchRetried, BatchStarted, Check, GroupKind};
pub use merges::{Choice, Commits, ConflictResolved, Work};
pub use placement::{Placement, Wait};
pub use processes::{ProcessEnd, ProcessEnded, ProcessRunning};
pub use surroundings::Surroundings;

use crate::{Attachment, ChangeSet, Hash, News, Reason, SessionId, Settings, Text, Usage, is_default};
use serde_json::Value;
use std::sync::Arc;

macro_rules! events {
    ($(#[$doc:meta] $tag:tt => $variant:ident $(($body:ty))?,)*) => {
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
                    $($tag => Ok(Self::$variant $((crate::json::from_str::<$body>(json)?))?),)*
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
    /// Batches that have no main agent go on after a pause or an interruption. The main agent stays at rest.
    "work_resumed" => WorkResumed,
    /// An agent left the queue, or goes on with another model or other instructions.
    "agent_started" => AgentStarted(AgentStarted),
    /// A sub-agent waits for another machine, or works there from now on.
    "placed" => Placed(Arc<Placement>),
    /// An agent cannot go on for now. Others may, and the run pauses once none can.
    "agent_paused" => AgentPaused(AgentPaused),
    /// What an agent paused for is over.
    "agent_resumed" => AgentResumed,
    /// The user wrote to an agent. The message waits in its inbox.
    "user_message" => UserMessage(UserMessage),
    /// The user took back a message that the agent had not read.
    "message_withdrawn" => MessageWithdrawn(MessageWithdrawn),
    /// Braid told an agent something. The notice waits in its inbox.
    "notice" => Notice(Notice),
    /// An agent took everything in its inbox into its context.
    "inbox_read" => InboxRead,
    /// A model replied. Its calls follow in the same commit.
    "assistant_message" => AssistantMessage(AssistantMessage),
    /// A model call failed and will be made again.
    "model_retry" => ModelRetry(ModelRetry),
    /// An imported agent used this beyond what its replies account for.
    "usage_reported" => UsageReported(Usage),
    /// A summary took the place of older entries in an agent's context.
    "compacted" => Compacted(Compacted),
    /// An agent called a tool. Exactly one result follows.
    "tool_call" => ToolCall(ToolCall),
    /// A sub-agent called `write_todos`. It is acknowledged, is not a step, and has no result record.
    "tool_call_skipped" => ToolCallSkipped(ToolCall),
    /// A tool that can have an effect is about to run. For `task`, its sub-agent joins the queue.
    "tool_started" => ToolStarted(ToolStarted),
    /// A call ended. For `task`, so did its sub-agent.
    "tool_call_result" => ToolCallResult(ToolCallResult),
    /// A batch has read its items.
    "batch_started" => BatchStarted(Arc<BatchStarted>),
    /// The user asked a batch to start no more items for now.
    "batch_paused" => BatchPaused,
    /// The user let a batch go on.
    "batch_resumed" => BatchResumed,
    /// The user asked a batch to do some of its items again.
    "batch_retried" => BatchRetried(BatchRetried),
    /// A batch's rows go to another file, since someone changed the first or it cannot be written.
    "batch_moved" => BatchMoved(BatchMoved),
    /// One of these attempts was kept. The same commit has its changes to files.
    "attempt_kept" => AttemptKept(AttemptKept),
    /// A call waits for the user.
    "approval_requested" => ApprovalRequested(ApprovalRequested),
    /// The user answered a request for approval.
    "approval_resolved" => ApprovalResolved(ApprovalResolved),
    /// The user took back a grant.
    "grant_revoked" => GrantRevoked(GrantRevoked),
    /// A command began to run in the background, or now listens on other ports.
    "process_running" => ProcessRunning(ProcessRunning),
    /// A command in the background ended.
    "process_ended" => ProcessEnded(ProcessEnded),
    /// Files in the workspace changed.
    "files_changed" => FilesChanged(FilesChanged),
    /// The user reverted this sub-agent's changes to files.
    "undone" => Undone(ChangeSet),
    /// The user took back the undo of this sub-agent's changes.
    "redone" => Redone(ChangeSet),
    /// The user took back the conversation, the files or both.
    "rewound" => Rewound(Rewound),
    /// The user reverted a file or a hunk, or took such a revert back.
    "reverted" => Reverted(Reverted),
    /// The user resolved a file that this sub-agent's merge left in conflict, or took that back.
    "conflict_resolved" => ConflictResolved(ConflictResolved),
    /// The user sent comments on lines. The same commit has the messages that hold them.
    "comments_sent" => CommentsSent(CommentsSent),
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
        /// Why it failed or paused, and what to do about it, in English.
        #[serde(default, skip_serializing_if = "is_default")]
        pub message: Text,
        /// The same as a code. Format version 1 has none.
        #[serde(default, skip_serializing_if = "is_default")]
        pub reason: Option<Reason>,
    }

    /// See [`Event::Interrupted`].
    pub struct Interrupted {
        /// What happened, in English.
        pub message: Text,
        /// The same as a code. Format version 1 has none.
        #[serde(default, skip_serializing_if = "is_default")]
        pub reason: Option<Reason>,
    }

    /// See [`Event::AgentPaused`].
    pub struct AgentPaused {
        /// Why.
        pub reason: Reason,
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
        /// What its system prompt says of its surroundings. Format version 1 has none.
        #[serde(default, skip_serializing_if = "is_default")]
        pub surroundings: Option<Arc<Surroundings>>,
    }

    /// See [`Event::UserMessage`].
    #[derive(Default)]
    pub struct UserMessage {
        /// What the user wrote.
        pub text: Text,
        /// What they attached.
        #[serde(default, skip_serializing_if = "is_default")]
        pub attachments: Vec<Attachment>,
        /// What they typed, if that was a command. `text` is then what it stands for.
        #[serde(default, skip_serializing_if = "is_default")]
        pub typed: Option<Text>,
        /// The words of `text` that name a file, a folder or a type of sub-agent, each with its `@`.
        #[serde(default, skip_serializing_if = "is_default")]
        pub mentions: Vec<Text>,
        /// The `attachments` that are only there because `text` mentions them.
        #[serde(default, skip_serializing_if = "is_default")]
        pub mentioned_images: Vec<Hash>,
    }

    /// See [`Event::MessageWithdrawn`].
    pub struct MessageWithdrawn {
        /// The records that leave the inbox: the message, and the notices that came with it.
        pub seqs: Vec<u64>,
    }

    /// See [`Event::Notice`].
    pub struct Notice {
        /// What the agent is told.
        pub text: Text,
        /// The same as a code. Format version 1 has none.
        #[serde(default, skip_serializing_if = "is_default")]
        pub news: Option<Arc<News>>,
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
        /// Whether Braid estimated that, because the provider reported nothing.
        #[serde(skip_serializing_if = "is_default")]
        pub usage_estimated: bool,
        /// For the main agent: the model's context window in tokens, if that was known.
        #[serde(skip_serializing_if = "is_default")]
        pub context_window: Option<u64>,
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

impl RunFinished {
    /// A run's ending, with its reason both as a code and in English.
    pub fn new(outcome: Outcome, reason: Option<Reason>) -> Self {
        Self { outcome, message: Reason::words(reason.as_ref()), reason }
    }
}

impl From<Reason> for Interrupted {
    fn from(reason: Reason) -> Self {
        Self { message: reason.to_string().into(), reason: Some(reason) }
    }
}
