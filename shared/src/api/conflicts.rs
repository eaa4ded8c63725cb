//! The files that a worktree's merge left in conflict, and how a person settles them.

use crate::event::Choice;
use crate::{CallId, FileVersion, Hash, Text, is_default};

/// The largest text that is offered with conflict markers.
pub const MAX_MARKED_BYTES: usize = 1 << 20;

wire! {
    /// `GET …/conflicts/{task}`: each file that the sub-agent's merge left in conflict, against the file as it is now.
    #[derive(Default)]
    pub struct Conflicts {
        /// In the order of their paths. Those that are resolved are among them.
        pub files: Vec<ConflictFile>,
    }

    /// One of [`Conflicts`].
    pub struct ConflictFile {
        /// Relative to the workspace.
        pub path: Text,
        /// What keeps the two apart.
        pub kind: ConflictKind,
        /// Stands for what the workspace has there now. [`Resolve`] gives it back.
        pub revision: Hash,
        /// The workspace's version. Absent if it has no such file.
        #[serde(default, skip_serializing_if = "is_default")]
        pub workspace: Option<FileVersion>,
        /// The sub-agent's version. Absent if it deleted the file.
        #[serde(default, skip_serializing_if = "is_default")]
        pub sub_agent: Option<FileVersion>,
        /// Whether a change to it could widen an agent's rights.
        #[serde(default, skip_serializing_if = "is_default")]
        pub protected: bool,
        /// The whole file with both sides' changes. Where they overlap, it has the lines `<<<<<<< workspace`,
        /// `=======` and `>>>>>>> sub-agent`. Absent once it is resolved, and unless both sides are UTF-8 text of
        /// at most [`MAX_MARKED_BYTES`] that holds no secret.
        #[serde(default, skip_serializing_if = "is_default")]
        pub marked: Option<Text>,
        /// How it was resolved, if it was.
        #[serde(default, skip_serializing_if = "is_default")]
        pub resolved: Option<Choice>,
    }

    /// See [`ConflictFile::kind`].
    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum ConflictKind {
        /// Both sides changed it.
        BothChanged,
        /// Both sides made a file of that name.
        BothAdded,
        /// The sub-agent changed it, and the workspace no longer has it.
        DeletedInWorkspace,
        /// The sub-agent deleted it, and it has changed in the workspace.
        DeletedBySubAgent,
        /// Only the sub-agent changed it. It is protected, its writer is uncertain, or what stood in its way has gone since.
        Withheld,
        /// A folder is in its way, or its content was not kept. Only the workspace's side can be taken.
        Blocked,
    }

    /// `POST …/resolve`: settles one of [`Conflicts`], and answers with all of them as they are then.
    pub struct Resolve {
        /// The sub-agent.
        pub sub_agent_task_id: CallId,
        /// The file.
        pub path: Text,
        /// Its [`ConflictFile::revision`]. If that is no longer so, nothing is changed.
        pub revision: Hash,
        /// What the file is to be.
        pub choice: Choice,
        /// The whole file, with `merged` only. It is refused while it has the markers that were offered.
        #[serde(default, skip_serializing_if = "is_default")]
        pub text: Option<Text>,
    }

    /// `POST …/unresolve`: takes a resolution back, so that the conflict is open again. It answers with [`Conflicts`].
    pub struct Unresolve {
        /// The sub-agent.
        pub sub_agent_task_id: CallId,
        /// The file.
        pub path: Text,
    }
}
