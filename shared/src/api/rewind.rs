//! The bodies for taking work back, and for tracing who wrote what.

use crate::{CallId, FileChange, FolderChange, Gap, Hash, Text, is_default};

fn yes() -> bool {
    true
}

wire! {
    /// What a person chose after reading a preview. These fields stand beside those of the request.
    #[derive(Default)]
    #[serde(default)]
    pub struct Review {
        /// Which of the [uncertain](UndoPlan::uncertain) files to revert as well.
        pub include: Vec<Text>,
        /// Files to leave as they are, such as those that conflict. A folder stands for all that is in it.
        pub exclude: Vec<Text>,
        /// The preview's `plan_id`. The request is refused if that preview is no longer true.
        pub plan_id: Option<Hash>,
    }

    /// `POST …/undo` and `POST …/redo`.
    pub struct Undo {
        /// The sub-agent, which must have ended.
        pub sub_agent_task_id: CallId,
        /// Whether only to say what would happen.
        #[serde(default)]
        pub preview: bool,
        /// Which files.
        #[serde(flatten)]
        pub review: Review,
    }

    /// `POST …/rewind`. No agent may have unfinished work.
    pub struct Rewind {
        /// The `seq` of a user's message to the main agent, to go back to just before it. With the `seq` of a
        /// `rewound` record, that rewind is taken back.
        pub before_seq: u64,
        /// Whether to take back the conversation.
        #[serde(default = "yes")]
        pub conversation: bool,
        /// Whether to take back what agents, undos and rewinds have done to files since.
        #[serde(default)]
        pub files: bool,
        /// Whether to take back only the files of that one turn or rewind. It needs `conversation` to be false.
        #[serde(default)]
        pub turn_only: bool,
        /// Whether only to say what would happen.
        #[serde(default)]
        pub preview: bool,
        /// Which files.
        #[serde(flatten)]
        pub review: Review,
    }

    /// `POST …/retry` and `POST …/retry/preview`.
    pub struct Retry {
        /// The sub-agent, which must have ended.
        pub sub_agent_task_id: CallId,
        /// The last step to keep, along with the other calls of its reply: by default the last finished one.
        /// The sub-agent's own id keeps only the brief.
        #[serde(default)]
        pub from_tool_call_id: Option<CallId>,
        /// A further instruction.
        #[serde(default)]
        pub text: Option<Text>,
        /// Another model, as `provider/name`.
        #[serde(default)]
        pub model: Option<Text>,
        /// Whether to first revert the changes of the steps that are not kept.
        #[serde(default)]
        pub undo_files: bool,
        /// With `undo_files`: which files.
        #[serde(flatten)]
        pub review: Review,
    }

    /// The answer to `POST …/retry`.
    pub struct Retried {
        /// The new attempt.
        pub sub_agent_task_id: CallId,
    }

    /// The answer to `POST …/retry/preview`.
    pub struct RetryPreview {
        /// The steps that the new attempt starts with, those of earlier attempts included.
        pub kept_steps: Vec<CallId>,
        /// The steps that it does not get.
        pub dropped_steps: Vec<CallId>,
        /// What `undo_files` does, or would do.
        pub plan: UndoPlan,
    }

    /// What an undo, redo or rewind does to files. While there is a conflict only a preview succeeds.
    #[derive(Default)]
    #[serde(default)]
    pub struct UndoPlan {
        /// Stands for all that could change, whatever is included or excluded. Absent if that is nothing.
        #[serde(skip_serializing_if = "is_default")]
        pub plan_id: Option<Hash>,
        /// What happens to each file.
        pub changes: Vec<FileChange>,
        /// What happens to folders. One is removed only if it is empty by then.
        pub folders: Vec<FolderChange>,
        /// The files that stand in the way until they are excluded.
        pub conflicts: Vec<Conflict>,
        /// Files that someone else may have written. Each stays as it is unless included.
        pub uncertain: Vec<Text>,
        /// What including each of those would do. One that would conflict is not among them.
        pub optional: Vec<FileChange>,
        /// What is not restored.
        pub gaps: Vec<Gap>,
    }

    /// A file whose changes cannot be reverted or merged.
    pub struct Conflict {
        /// Relative to the workspace.
        pub path: Text,
        /// Why not.
        pub reason: Text,
        /// The overlapping lines between conflict markers, if it is a text file.
        pub detail: Text,
    }

    /// `GET …/blame?path=PATH&hash=HASH`: who wrote each line of one recorded version of a text file.
    pub struct Blame {
        /// The version: the one asked for, or else the latest in the workspace's history.
        pub hash: Hash,
        /// Its lines from first to last, in runs that have one author.
        pub runs: Vec<Authorship>,
    }

    /// Lines in a row that one step wrote.
    #[derive(Copy, Default)]
    pub struct Authorship {
        /// How many lines.
        pub lines: usize,
        /// The step. Absent if no agent wrote them.
        #[serde(default, skip_serializing_if = "is_default")]
        pub tool_call_id: Option<CallId>,
        /// The sub-agent that took that step. Absent for the main agent.
        #[serde(default, skip_serializing_if = "is_default")]
        pub sub_agent_task_id: Option<CallId>,
        /// Whether someone else may be the real writer.
        #[serde(default, skip_serializing_if = "is_default")]
        pub guessed: bool,
    }
}

impl Undo {
    /// Every file that the sub-agent is known to have changed, for real.
    pub fn new(sub_agent_task_id: CallId) -> Self {
        Self { sub_agent_task_id, preview: false, review: Review::default() }
    }
}

impl Rewind {
    /// The conversation alone, for real.
    pub fn new(before_seq: u64) -> Self {
        Self {
            before_seq,
            conversation: true,
            files: false,
            turn_only: false,
            preview: false,
            review: Review::default(),
        }
    }
}

/// What a retry takes over from the attempt before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RetryFrom {
    /// Only the brief.
    Brief,
    /// All up to this step.
    Step(CallId),
    /// All up to the last step that finished.
    LastFinishedStep,
}

impl Retry {
    /// What `from_tool_call_id` stands for.
    pub fn starts_from(&self) -> RetryFrom {
        match self.from_tool_call_id {
            None => RetryFrom::LastFinishedStep,
            Some(call) if call == self.sub_agent_task_id => RetryFrom::Brief,
            Some(step) => RetryFrom::Step(step),
        }
    }

    /// Another attempt from the last finished step, with the same model and the files as they are.
    pub fn new(sub_agent_task_id: CallId) -> Self {
        Self {
            sub_agent_task_id,
            from_tool_call_id: None,
            text: None,
            model: None,
            undo_files: false,
            review: Review::default(),
        }
    }
}
