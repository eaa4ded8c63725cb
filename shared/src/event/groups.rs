//! The records of batches and of attempts. [`Group`](crate::group::Group) says how they fit together.

use crate::{CallId, FileChange, FolderChange, Text, is_default};

wire! {
    /// What a group's members are.
    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum GroupKind {
        /// One sub-agent for each item.
        Batch,
        /// Several sub-agents with one brief, each in a worktree.
        Attempts,
    }

    /// See [`Event::BatchStarted`](super::Event::BatchStarted).
    pub struct BatchStarted {
        /// The glob or the file that the items come from. Empty for a list.
        #[serde(default, skip_serializing_if = "is_default")]
        pub source: Text,
        /// The items in order, each as it stands for `{item}`.
        pub items: Vec<Text>,
        /// The fields of a result, in the schema's order. Empty unless a schema describes an object.
        #[serde(default, skip_serializing_if = "is_default")]
        pub columns: Vec<Text>,
        /// The file in the workspace that gets the rows. Empty in a mode that only reads.
        pub output_file: Text,
    }

    /// See [`Event::BatchRetried`](super::Event::BatchRetried).
    pub struct BatchRetried {
        /// Their places, from 0.
        pub items: Vec<usize>,
    }

    /// See [`Event::BatchMoved`](super::Event::BatchMoved).
    pub struct BatchMoved {
        /// The file that has the rows now. The path is absolute if that is kept with the session.
        pub output_file: Text,
    }

    /// See [`Event::AttemptKept`](super::Event::AttemptKept).
    pub struct AttemptKept {
        /// The attempt. It takes the place of any that was kept before.
        pub task_id: CallId,
        /// The names that reach its commits in the workspace's repository.
        #[serde(default, skip_serializing_if = "is_default")]
        pub refs: Vec<Text>,
    }

    /// What an attempt left in its worktree.
    #[derive(Default)]
    #[serde(default)]
    pub struct AttemptWork {
        /// What keeping it would change, from the files as they were when it started.
        pub changes: Vec<FileChange>,
        /// The folders that it made or removed.
        #[serde(skip_serializing_if = "is_default")]
        pub folders: Vec<FolderChange>,
        /// The files that keeping it leaves out: protected ones that nobody approved, those too large to store,
        /// and those that something unwatched wrote.
        #[serde(skip_serializing_if = "is_default")]
        pub left_out: Vec<Text>,
        /// The folder that holds those, and the ignored files that it made.
        #[serde(skip_serializing_if = "is_default")]
        pub set_aside_in: Option<Text>,
        /// The ignored files and folders that were too large to be copied into its worktree.
        #[serde(skip_serializing_if = "is_default")]
        pub not_copied: Vec<Text>,
        /// Its commits. They reach the workspace's repository when it is kept.
        #[serde(skip_serializing_if = "is_default")]
        pub commits: Option<super::Commits>,
        /// How many lines its changes add.
        pub added: usize,
        /// How many they remove.
        pub removed: usize,
        /// What the `check` command said of it, if that ran.
        #[serde(skip_serializing_if = "is_default")]
        pub check: Option<Check>,
    }

    /// One run of a `check` command.
    pub struct Check {
        /// Its exit status. Absent if it could not run or did not finish.
        pub exit_code: Option<i32>,
        /// The end of its output.
        pub output: Text,
        /// How long it ran.
        pub duration_ms: u64,
    }
}

impl Check {
    /// Whether the command exited with 0.
    pub fn has_passed(&self) -> bool {
        self.exit_code == Some(0)
    }
}
