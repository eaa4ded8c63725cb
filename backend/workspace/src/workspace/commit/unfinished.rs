//! What a commit notes down before git runs, so that the index can be brought in step even after a crash.

use super::GitStatus;
use crate::Blobs;
use crate::store::{absent_as_none, fresh_file};
use braid_shared::Text;
use braid_shared::api::FileToCommit;
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::{self, Write};

const FILE_NAME: &str = "unfinished-commit.json";

/// A commit whose index has not been updated yet.
#[derive(Clone, Serialize, Deserialize)]
pub struct UnfinishedCommit {
    /// The commit that came before it.
    pub(super) base: String,
    /// Its files that had staged changes, each with what the index had for it.
    pub(super) staged: Vec<(Text, Option<String>)>,
    pub(super) sandboxed: bool,
}

impl UnfinishedCommit {
    pub(super) fn new(files: &[FileToCommit], before: &GitStatus, sandboxed: bool) -> Self {
        let staged = files.iter().filter(|file| before.is_staged(&file.path));
        let staged = staged.map(|file| (file.path.clone(), before.index_entry(&file.path).map(Into::into)));
        Self { base: before.base().into(), staged: staged.collect(), sandboxed }
    }

    /// The one in a session's store. A note that is not whole was cut short before git ran. This blocks.
    pub fn find(blobs: &Blobs) -> Option<Self> {
        serde_json::from_slice(&fs::read(blobs.dir().join(FILE_NAME)).ok()?).ok()
    }

    /// This blocks.
    pub(super) fn save(&self, blobs: &Blobs) -> io::Result<()> {
        let mut file = fresh_file(&blobs.dir().join(FILE_NAME))?;
        file.write_all(&serde_json::to_vec(self)?)?;
        file.sync_data()?;
        File::open(blobs.dir())?.sync_all()
    }

    /// This blocks.
    pub(super) fn forget(blobs: &Blobs) -> io::Result<()> {
        absent_as_none(fs::remove_file(blobs.dir().join(FILE_NAME))).map(drop)
    }
}
