//! The records of what becomes of the work in a worktree.

use crate::{ChangeSet, FileChange, Text, is_default};

wire! {
    /// All that a sub-agent left in its worktree. It can be merged after the worktree is gone.
    #[derive(Default)]
    #[serde(default)]
    pub struct Work {
        /// Its changes, from the files as they were when it started.
        pub set: ChangeSet,
        /// Its changes to protected files that nobody approved. They are not in `set`.
        #[serde(skip_serializing_if = "is_default")]
        pub unapproved: Vec<FileChange>,
        /// The changes that something unwatched made, which may have meant another worktree. Nor are these in `set`.
        #[serde(skip_serializing_if = "is_default")]
        pub uncertain: Vec<FileChange>,
        /// The folder that holds the ignored files that it made or changed.
        #[serde(skip_serializing_if = "is_default")]
        pub kept_in: Option<Text>,
        /// The ignored files and folders that were too large to be copied into its worktree.
        #[serde(skip_serializing_if = "is_default")]
        pub not_copied: Vec<Text>,
        /// Its commits.
        #[serde(skip_serializing_if = "is_default")]
        pub commits: Option<Commits>,
    }

    /// The commits that were made in a worktree.
    #[derive(Default)]
    #[serde(default)]
    pub struct Commits {
        /// How many there are.
        pub count: usize,
        /// The git bundle that holds them.
        pub bundle: Text,
        /// The names that reach them in the workspace's repository, such as `braid/1a2b3c4d5e6f`. There are none
        /// before a merge, or if no repository could take them.
        #[serde(skip_serializing_if = "is_default")]
        pub refs: Vec<Text>,
    }

    /// What a person made of a file in conflict.
    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum Choice {
        /// It stays as the workspace has it.
        Workspace,
        /// It becomes the sub-agent's version, or is deleted if the sub-agent deleted it.
        SubAgent,
        /// It gets a text that the person gave.
        Merged,
    }

    /// See [`Event::ConflictResolved`](super::Event::ConflictResolved).
    pub struct ConflictResolved {
        /// The file.
        pub path: Text,
        /// How. Absent if the user took a resolution back.
        #[serde(default, skip_serializing_if = "is_default")]
        pub choice: Option<Choice>,
        /// The `files_changed` record that it brought about, if the file changed.
        #[serde(default, skip_serializing_if = "is_default")]
        pub change_seq: Option<u64>,
    }
}
