//! One agent, and the entries from which its context is built.

use super::{RewindEntry, latest_in_force};
use crate::event::{AssistantMessage, Compacted, ModelRetry, Origin, Surroundings};
use crate::group::Group;
use crate::{AgentId, Attachment, CallId, Hash, MAIN, Millis, News, Outcome, Reason, Text, Usage};
use std::collections::BTreeSet;
use std::sync::Arc;

/// Where an agent stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum AgentStatus {
    /// The main agent, before its first run.
    #[default]
    Idle,
    /// A sub-agent that has not started.
    Queued,
    /// At work, unless it has [paused](Agent::pause) or the session is [suspended](crate::State::suspended).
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
    /// Where it works, if that is on another machine.
    pub placement: Option<Arc<crate::event::Placement>>,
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
    /// The calls of its last reply, or the check after it, that its own loop has yet to see to. That ends with a call's
    /// result, or for a `task`, when the sub-agent joins the queue.
    pub calls_in_hand: BTreeSet<CallId>,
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
    /// Where its own and its descendants' changes are in [`State::history`](crate::State::history).
    pub changes: Vec<usize>,
    /// Where its undo is in [`State::history`](crate::State::history), while that is in force.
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
    /// The user rewound the session. The entries that this takes back stay, but are not [in force](super::in_force).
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
