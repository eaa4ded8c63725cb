//! The bodies for reviewing changes to files: reading them, commenting, reverting and committing.

use crate::{CallId, FileVersion, Text, is_default};

/// How many rows one [`DiffPage`] has, unless it is the last.
pub const DIFF_PAGE_ROWS: usize = 200;

wire! {
    /// Which of the agents' changes are meant. By default, all of them.
    #[derive(Copy, Default, Eq, Hash)]
    #[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
    pub struct Scope {
        /// Only those made in answer to the user's message with this `seq`.
        #[serde(default)]
        pub turn: Option<u64>,
        /// Only this sub-agent's own.
        #[serde(default)]
        pub sub_agent_task_id: Option<CallId>,
        /// Only the main agent's own, beside those of any `sub_agent_task_id`.
        #[serde(default)]
        #[cfg_attr(feature = "openapi", param(required = false))]
        pub main_agent: bool,
        /// In place of all those: what this attempt did in its copy, whether or not it has been kept. That can be
        /// read and downloaded, but not reverted or committed.
        #[serde(default)]
        pub attempt: Option<CallId>,
    }

    /// `GET …/changes`: what is left of a scope's changes, after undos and reverts.
    #[derive(Default)]
    pub struct Changes {
        /// How many files.
        pub count: usize,
        /// Lines added, in all of them.
        pub added: usize,
        /// Lines removed.
        pub removed: usize,
        /// The files in the order of their paths, up to the request's `limit`.
        pub files: Vec<ChangedFile>,
    }

    /// What a scope did to one file.
    pub struct ChangedFile {
        /// Relative to the workspace.
        pub path: Text,
        /// The `seq` of the last record that changed it.
        pub revision: u64,
        /// What became of it.
        pub status: FileStatus,
        /// Its earlier path, if it was moved.
        #[serde(default, skip_serializing_if = "is_default")]
        pub renamed_from: Option<Text>,
        /// Its latest version on record. Absent if it is gone.
        #[serde(default, skip_serializing_if = "is_default")]
        pub version: Option<FileVersion>,
        /// Its earlier mode, if the scope changed that.
        #[serde(default, skip_serializing_if = "is_default")]
        pub old_mode: Option<u32>,
        /// Why it has no lines to show, if that is so.
        #[serde(default, skip_serializing_if = "is_default")]
        pub opaque: Option<Opaque>,
        /// Whether someone else may be the real writer of some of it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub guessed: bool,
        /// Lines added.
        pub added: usize,
        /// Lines removed.
        pub removed: usize,
        /// How many rows its diff has.
        pub rows: usize,
    }

    /// What became of a file.
    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum FileStatus {
        /// It was made.
        Created,
        /// It got other content, another mode or another path.
        Changed,
        /// It was removed.
        Deleted,
    }

    /// Why a file is not compared by line.
    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum Opaque {
        /// It is not text, or went from one encoding to another.
        Binary,
        /// It is a symbolic link.
        Link,
        /// It has over 8 MiB.
        TooLarge,
        /// Its content was not kept.
        NotKept,
    }

    /// `GET …/changes/diff?path=PATH&page=N`: some rows of what a scope did to one file.
    pub struct DiffPage {
        /// The `seq` of the last record that changed the file.
        pub revision: u64,
        /// The rows.
        pub rows: Vec<DiffRow>,
    }

    /// One line of a diff, or lines that are left out.
    #[derive(Default)]
    #[serde(default)]
    pub struct DiffRow {
        /// What it is.
        pub kind: RowKind,
        /// Names the line within its file, and stays the same while other lines come and go.
        pub id: Text,
        /// Its number in the latest version. Absent if it was removed, or added and since replaced by someone else.
        #[serde(skip_serializing_if = "is_default")]
        pub number: Option<usize>,
        /// Its text, without the line ending.
        pub text: Text,
        /// Whether the text is only the start of a longer line.
        #[serde(skip_serializing_if = "is_default")]
        pub cut: bool,
        /// Whether it ends in CRLF, in a diff where other lines end in LF.
        #[serde(skip_serializing_if = "is_default")]
        pub crlf: bool,
        /// Whether it has no line ending.
        #[serde(skip_serializing_if = "is_default")]
        pub unterminated: bool,
        /// The step that wrote it or, for a removed line, that removed it. Absent if no agent did.
        #[serde(skip_serializing_if = "is_default")]
        pub tool_call_id: Option<CallId>,
        /// Whether that is a guess.
        #[serde(skip_serializing_if = "is_default")]
        pub guessed: bool,
        /// Names the hunk that starts here. A hunk is a run of removed and added lines.
        #[serde(skip_serializing_if = "is_default")]
        pub hunk: Option<Text>,
    }

    /// What a row of a diff is.
    #[derive(Copy, Default, Eq, Hash)]
    #[serde(rename_all = "snake_case")]
    pub enum RowKind {
        /// A line that the scope did not change.
        #[default]
        Same,
        /// A line that it added.
        Added,
        /// A line that it removed.
        Removed,
        /// Unchanged lines that are left out.
        Gap,
    }

    /// `POST …/revert`: takes back what a scope did to one file.
    pub struct Revert {
        /// Whose changes.
        #[serde(default)]
        pub scope: Scope,
        /// The file.
        pub path: Text,
        /// The `revision` that was on show. The request is refused if the file has a later one.
        pub revision: u64,
        /// One hunk, as its first row names it. By default, everything.
        #[serde(default)]
        pub hunk: Option<Text>,
    }

    /// The answer to `POST …/revert`, and the body of `POST …/revert/take-back`.
    #[derive(Copy)]
    pub struct RevertRecord {
        /// The `seq` of the `reverted` record.
        pub seq: u64,
    }

    /// `POST …/comments`.
    pub struct SendComments {
        /// The comments. All are sent, or none.
        pub comments: Vec<Comment>,
    }

    /// What the user says about one line.
    #[derive(Default)]
    pub struct Comment {
        /// Any name of up to 64 bytes. A comment whose name was sent before is passed over.
        #[serde(default)]
        pub id: Text,
        /// The file.
        pub path: Text,
        /// The line's number. Absent if it is no longer in the file.
        #[serde(default)]
        pub line: Option<usize>,
        /// The line's text.
        #[serde(default)]
        pub code: Text,
        /// The step that wrote the line, whose agent gets the comment. By default the main agent does.
        #[serde(default)]
        pub tool_call_id: Option<CallId>,
        /// The comment.
        pub text: Text,
    }

    /// The answer to `POST …/commit/preview`, whose body is a [`Scope`].
    pub struct CommitPreview {
        /// The scope's files that differ from the last commit, as they are on disk.
        pub files: Vec<FileToCommit>,
        /// Whether a commit is under way. No files are listed meanwhile, since its hooks may be changing them.
        #[serde(default)]
        pub committing: bool,
        /// Whether git and its hooks would run in the sandbox.
        pub sandboxed: bool,
    }

    /// A file as it would be committed.
    pub struct FileToCommit {
        /// Relative to the workspace.
        pub path: Text,
        /// What is on disk. Absent if it is gone.
        #[serde(default)]
        pub version: Option<FileVersion>,
        /// Whether a person or another program has changed it since an agent first did.
        #[serde(default)]
        pub edited: bool,
        /// Whether git ignores it, and so would refuse it.
        #[serde(default)]
        pub ignored: bool,
        /// Whether it lies in a submodule or another repository, and so would be refused.
        #[serde(default)]
        pub nested: bool,
        /// Whether it is a `.env` file, or holds a secret that Braid knows.
        #[serde(default)]
        pub secret: bool,
        /// Whether it had uncommitted changes before the scope's first, which would be committed too.
        #[serde(default)]
        pub earlier_changes: bool,
        /// Whether changes to it are staged that are not on disk, and that committing it would drop.
        #[serde(default)]
        pub loses_staged: bool,
    }

    /// `POST …/commit`.
    pub struct MakeCommit {
        /// The commit's message.
        pub message: Text,
        /// Files from the preview. The request is refused if one is no longer that version.
        pub files: Vec<FileToCommit>,
    }

    /// The answer to `POST …/commit`.
    pub struct Committed {
        /// What git and its hooks printed.
        pub output: Text,
        /// The files that a hook, an agent or a person changed while git ran. The commit may have either version.
        pub changed_meanwhile: Vec<Text>,
    }
}

impl FileToCommit {
    /// Whether git would take it.
    pub fn can_be_committed(&self) -> bool {
        !self.ignored && !self.nested
    }

    /// Whether it may be committed without being chosen by name.
    pub fn is_safe_to_commit(&self) -> bool {
        self.can_be_committed() && !self.secret && !self.loses_staged
    }
}
