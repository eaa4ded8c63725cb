//! Where unsent messages are kept: each under a key of its own, so that tabs which write at once lose nothing.

use crate::model::unsent::Unsent;
use crate::net::{browser, draft_files, tab_storage};
use crate::store::page;
use braid_shared::SessionId;
use web_sys::Event;

const SENT_KEY: &str = "sent draft";

fn prefix(session: Option<&SessionId>) -> String {
    format!("draft {} ", session.map_or("", SessionId::as_str))
}

/// Oldest first, since an id starts with its time.
fn all(session: Option<&SessionId>) -> Vec<Unsent> {
    let keys = browser::stored_keys(&prefix(session));
    keys.iter().filter_map(|key| serde_json::from_str(&browser::stored(key)).ok()).collect()
}

/// The drafts, without the messages that this tab is sending. Those are only kept here in case it closes.
pub fn waiting(session: Option<&SessionId>) -> Vec<Unsent> {
    let mut drafts = all(session);
    drafts.retain(|draft| page().composer.outbox.iter().all(|outgoing| outgoing.message.id != draft.id));
    drafts
}

/// Stores a draft in place of its earlier version. An empty one is removed.
pub fn keep(session: Option<&SessionId>, draft: &Unsent) {
    let json = if draft.is_empty() { String::new() } else { serde_json::to_string(draft).unwrap_or_default() };
    browser::store(&(prefix(session) + &draft.id), &json);
}

/// Removes a draft, and leaves its files.
pub fn forget(session: Option<&SessionId>, id: &str) {
    browser::store(&(prefix(session) + id), "");
}

/// Removes every draft with its files.
pub fn forget_all(session: Option<&SessionId>) {
    for draft in all(session) {
        draft.files.iter().for_each(|file| draft_files::remove(&file.id));
        forget(session, &draft.id);
    }
}

/// Removes a file's content, unless some draft still has the file.
pub fn release_file(session: Option<&SessionId>, id: &str) {
    if all(session).iter().flat_map(|draft| &draft.files).all(|file| file.id != id) {
        draft_files::remove(id);
    }
}

/// Tells the other tabs, which may show the same draft, that it is sent.
pub fn announce_sent(draft: &Unsent) {
    browser::store(SENT_KEY, &serde_json::to_string(draft).unwrap_or_default());
    browser::store(SENT_KEY, "");
}

/// The draft that a `storage` event announces as sent.
pub fn sent_in(event: &Event) -> Option<Unsent> {
    browser::property(event, "key").as_string().filter(|key| key.ends_with(SENT_KEY))?;
    serde_json::from_str(&browser::property(event, "newValue").as_string()?).ok()
}

/// The id of the draft that this tab last wrote.
pub fn own_id(session: Option<&SessionId>) -> String {
    tab_storage::get(&prefix(session))
}

/// Notes that id.
pub fn set_own_id(session: Option<&SessionId>, id: &str) {
    tab_storage::set(&prefix(session), id);
}
