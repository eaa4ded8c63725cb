//! How records refer to files.

use crate::{Hash, Text, is_default};

wire! {
    /// A file that is kept in `session.files` and travels with a message or a result.
    pub struct Attachment {
        /// The name that it came with. It is only ever shown, never used as a path.
        pub name: Text,
        /// Where its content is kept.
        pub hash: Hash,
        /// Its length in bytes.
        pub size: u64,
        /// Its media type if it is a PNG, JPEG, GIF or WebP image, which a model may be shown.
        #[serde(default, skip_serializing_if = "is_default")]
        pub image: Option<Text>,
    }

    /// A workspace file at one moment.
    #[derive(Eq)]
    pub struct FileVersion {
        /// Where its content is kept. Absent if it could not be kept.
        #[serde(default, skip_serializing_if = "is_default")]
        pub hash: Option<Hash>,
        /// Its length in bytes.
        pub size: u64,
        /// Its Unix permission bits.
        pub mode: u32,
        /// Whether it is a symbolic link, whose content is its target.
        #[serde(default, skip_serializing_if = "is_default")]
        pub link: bool,
    }

    /// One file going from one version to another.
    #[derive(Eq)]
    pub struct FileChange {
        /// Relative to the workspace, with `/` between folders.
        pub path: Text,
        /// Absent if the file was created.
        #[serde(default, skip_serializing_if = "is_default")]
        pub before: Option<FileVersion>,
        /// Absent if the file was deleted.
        #[serde(default, skip_serializing_if = "is_default")]
        pub after: Option<FileVersion>,
    }

    /// One folder being made, removed or given another mode.
    #[derive(Eq)]
    pub struct FolderChange {
        /// Relative to the workspace.
        pub path: Text,
        /// Its Unix permission bits. Absent if it was made.
        #[serde(default, skip_serializing_if = "is_default")]
        pub before: Option<u32>,
        /// Its new permission bits. Absent if it was removed.
        #[serde(default, skip_serializing_if = "is_default")]
        pub after: Option<u32>,
    }

    /// Changes that are made together.
    #[derive(Default, Eq)]
    pub struct ChangeSet {
        /// The changes to files.
        pub changes: Vec<FileChange>,
        /// The changes to folders.
        #[serde(default, skip_serializing_if = "is_default")]
        pub folders: Vec<FolderChange>,
    }

    /// A version of a file that an agent was shown, and so may replace.
    #[derive(Eq)]
    pub struct SeenFile {
        /// Relative to the workspace.
        pub path: Text,
        /// The hash of its content, or for a large file, of its size and times.
        pub hash: Hash,
    }

    /// Something that an agent may have changed and that Braid cannot restore.
    #[derive(Eq, PartialOrd, Ord)]
    pub struct Gap {
        /// Why not.
        pub kind: GapKind,
        /// The path, or the name of the tool or program.
        pub subject: Text,
    }

    /// Why a change cannot be restored.
    #[derive(Copy, Eq, PartialOrd, Ord)]
    #[serde(rename_all = "snake_case")]
    pub enum GapKind {
        /// The file's content was not kept, as it was over a limit or could not be read.
        NotKept,
        /// The folder is one that tools can make again, such as `node_modules`.
        Rebuildable,
        /// The folder is a `.git`. Commits, branches and the index are git's to restore.
        Repository,
        /// The path is outside the workspace.
        Outside,
        /// The program, or the folder, could not be watched.
        Unwatched,
        /// The tool, such as one of an MCP server, acts where Braid does not see.
        Tool,
    }
}

impl ChangeSet {
    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.folders.is_empty()
    }
}
