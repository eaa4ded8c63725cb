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
}
