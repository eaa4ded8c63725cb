//! Taking back the git commands that died with an earlier process.

use crate::error::Result;
use crate::log::Log;
use braid_shared::Event;
use braid_shared::event::Notice;
use braid_tools::NO_CALL;
use braid_workspace::{Blobs, Note, UnfinishedCommit, Workspace, has_unfinished_git};
use std::sync::Arc;

/// Whether a session's store tells of a git command, or a commit of the user's, that has not ended. This blocks.
pub fn git_needs_recovery(blobs: &Blobs) -> bool {
    has_unfinished_git(blobs.dir()) || UnfinishedCommit::find(blobs).is_some()
}

/// Takes them back, and tells their agents. Gives the note on the user's own commit, if that was among them.
pub async fn take_back_git(log: &Arc<Log>, workspace: &Workspace) -> Result<Option<Note>> {
    let notes = workspace.environment().take_back_git().await?;
    let of_commit = notes.iter().find(|(call, _)| *call == NO_CALL).map(|(_, note)| note.clone());
    log.commit(|commit| {
        for (call, note) in notes {
            let Some(agent) = commit.call(call).map(|call| call.agent) else { continue };
            let text = format!("Braid was interrupted during {call}. {}", braid_tools::describe_note(&note));
            commit.add(agent, Event::Notice(Notice { text: text.into(), news: None }));
        }
    });
    Ok(of_commit)
}
