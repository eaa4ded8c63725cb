//! What the user has typed in answer to a question or a plan, and not sent yet. It is kept for as long as the tab.

use super::page;
use crate::net::browser;
use braid_shared::ApprovalId;
use web_sys::Storage;

/// One of a request's text fields.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Field {
    /// An answer in the user's own words.
    Answer,
    /// Their version of a plan.
    Plan,
    /// What they want changed in a plan.
    Comment,
}

fn storage() -> Option<Storage> {
    browser::window().session_storage().ok()?
}

fn key(id: ApprovalId, field: Field) -> String {
    format!("braid.answer {} {id} {field:?}", page().open.as_ref().map_or("", |session| session.as_str()))
}

/// What was typed into a field, if anything.
pub fn draft(id: ApprovalId, field: Field) -> Option<String> {
    storage()?.get_item(&key(id, field)).ok()?.filter(|text| !text.is_empty())
}

/// Keeps what is in a field, where the browser allows that.
pub fn keep(id: ApprovalId, field: Field, text: &str) {
    if let Some(storage) = storage() {
        let _ = storage.set_item(&key(id, field), text);
    }
}
