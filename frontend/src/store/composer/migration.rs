//! Takes over a draft that version 0.1.0 kept: its text and its files, each under the session's one key.

use super::put_back_in;
use crate::model::unsent::{AttachedFile, Unsent};
use crate::net::{browser, draft_files};
use braid_shared::SessionId;

/// Moves a session's draft, if it has one, into its message box.
pub async fn adopt_draft(session: Option<SessionId>) {
    let key = format!("draft {}", session.as_ref().map_or("", SessionId::as_str));
    let files = draft_files::split_list(&key).await.unwrap_or_default().into_iter();
    let files =
        files.map(|(id, file)| AttachedFile { id, name: file.name().into(), size: file.size() as u64, uploaded: None });
    let draft =
        Unsent { id: browser::unique_name(), text: browser::stored(&key), files: files.collect(), answers: None };
    if !draft.is_empty() {
        put_back_in(session.as_ref(), draft);
        browser::store(&key, "");
    }
}
