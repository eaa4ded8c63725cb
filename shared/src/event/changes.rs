//! The records of changes to files.

use crate::{CallId, ChangeSet, FileChange, FolderChange, Gap, Text, is_default};

wire! {
    /// See [`Event::FilesChanged`](super::Event::FilesChanged).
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
        /// For an attempt that the main agent kept: its `keep_attempt` call, to whose turn the changes belong.
        #[serde(default, skip_serializing_if = "is_default")]
        pub keeping_call: Option<CallId>,
    }

    /// See [`Event::Reverted`](super::Event::Reverted).
    pub struct Reverted {
        /// What that did to the workspace.
        pub files: ChangeSet,
        /// The records, in order, whose changes to those files it takes back. This may be one earlier revert.
        pub takes_back: Vec<u64>,
        /// Whether it takes back only some of their lines.
        #[serde(default, skip_serializing_if = "is_default")]
        pub partly: bool,
    }

    /// See [`Event::CommentsSent`](super::Event::CommentsSent).
    pub struct CommentsSent {
        /// The names that the client gave them.
        pub ids: Vec<Text>,
    }

    /// See [`Event::Rewound`](super::Event::Rewound).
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
}

impl From<ChangeSet> for FilesChanged {
    fn from(ChangeSet { changes, folders }: ChangeSet) -> Self {
        Self { changes, folders, ..Self::default() }
    }
}
