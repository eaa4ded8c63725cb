//! Planning how changes carry over to the files as they are now: backwards for an undo, forwards for a merge.

use super::Workspace;
use crate::changes::{Moves, Prospect};
use crate::{Error, blocking};

impl Workspace {
    /// What `moves` come to. It changes no file, and all the content that it names is in the store.
    pub async fn prospect(&self, moves: Moves) -> Result<Prospect, Error> {
        let (files, folders) = moves.paths();
        let (found, blobs) = (self.environment().inspect(files, folders).await?, self.blobs().clone());
        blocking(move || moves.against(found, &blobs).map_err(Error::Storage)).await
    }
}
