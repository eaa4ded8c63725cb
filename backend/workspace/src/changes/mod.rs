//! Reasoning about changes. Nothing here touches a workspace: versions come in as values, content through a trait.

mod blame;
mod diff;
mod file_diff;
mod file_history;
mod markers;
mod merge;
mod plan;
mod splice;
mod weave;

pub use blame::{Revision, blame};
pub use diff::{decode_text, diff};
pub use file_diff::{FileDiff, Reversal, RevertError};
pub use file_history::{FileHistory, Maker};
pub use markers::{has_markers, uses_crlf, with_markers};
pub use plan::{Moves, Prospect};
pub(crate) use splice::{is_binary, splice};

use crate::Blobs;
use braid_shared::{FileVersion, Hash};
use std::io;

/// The rights that Braid needs to change what is in a folder.
pub(crate) const OWNER_RIGHTS: u32 = 0o700;

/// The largest file that is edited, merged or traced by line.
pub(crate) const MAX_TEXT_BYTES: u64 = 32 << 20;

/// A file at one moment, or its absence.
pub(crate) type Version = Option<FileVersion>;

/// Where the content of versions is.
pub trait Contents {
    /// The content that has this hash.
    fn get(&self, hash: &Hash) -> io::Result<Vec<u8>>;

    /// Keeps new content, such as the result of a merge.
    fn keep(&self, bytes: &[u8]) -> io::Result<Hash>;
}

impl Contents for Blobs {
    fn get(&self, hash: &Hash) -> io::Result<Vec<u8>> {
        Blobs::get(self, hash)
    }

    fn keep(&self, bytes: &[u8]) -> io::Result<Hash> {
        Blobs::keep(self, bytes)
    }
}

/// Whether a version can be put back.
pub(crate) fn is_kept(version: &Version) -> bool {
    version.as_ref().is_none_or(|version| version.hash.is_some())
}
