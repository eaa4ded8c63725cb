//! Comments on lines. The browser keeps each from its first letter until the session's log says that it was sent.

use super::{Topic, changes, commands, page, session};
use crate::net::api::{json, parse};
use crate::net::browser;
use braid_shared::api::{Comment, DiffRow, SendComments};
use braid_shared::{SessionId, Text};
use serde::{Deserialize, Serialize};

/// The line that a comment is on.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Anchor {
    /// Its file.
    pub path: Text,
    /// Its row's id.
    pub row: Text,
}

/// A comment that has not been sent.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Unsent {
    /// Its line.
    pub anchor: Anchor,
    /// The comment, with all that has been typed.
    pub comment: Comment,
    /// While it is open for writing: the text that Cancel goes back to.
    pub before_editing: Option<Text>,
}

impl Unsent {
    /// Whether there is anything to send.
    pub fn has_text(&self) -> bool {
        !self.comment.text.trim().is_empty()
    }
}

fn key_of(session: Option<&SessionId>) -> String {
    format!("comments.{}", session.map_or("", SessionId::as_str))
}

fn storage_key() -> String {
    key_of(page().open.as_ref())
}

/// Forgets the comments of a session that is gone.
pub(super) fn discard(session: Option<&SessionId>) {
    browser::store(&key_of(session), "");
}

/// The open session's comments.
#[derive(Default)]
pub struct Comments {
    /// They include those that have been sent since they were last changed.
    pub list: Vec<Unsent>,
    /// What the browser's storage had when this tab last looked. If it is full or forbidden, that is less than `list`.
    stored: String,
}

impl Comments {
    pub(super) fn load() -> Self {
        let stored = browser::stored(&storage_key());
        Self { list: parse(&stored).unwrap_or_default(), stored }
    }
}

/// Changes the comments. They are read afresh if another tab has stored some since this one did.
fn update(change: impl FnOnce(&mut Vec<Unsent>)) {
    let unsent = &mut changes::edit(&[Topic::Comments]).comments;
    if unsent.stored != browser::stored(&storage_key()) {
        *unsent = Comments::load();
    }
    unsent.list.retain(|it| !session().state.sent_comments.contains(&it.comment.id));
    change(&mut unsent.list);
    unsent.list.retain(|it| it.has_text() || it.before_editing.is_some());
    let text = if unsent.list.is_empty() { None } else { json(&unsent.list).as_string() };
    browser::store(&storage_key(), &text.unwrap_or_default());
    unsent.stored = browser::stored(&storage_key());
}

fn update_one(anchor: &Anchor, change: impl FnOnce(&mut Unsent)) {
    update(|comments| comments.iter_mut().find(|unsent| unsent.anchor == *anchor).map_or((), change));
}

/// Opens a line's comment for writing, or begins one.
pub fn open(anchor: &Anchor, row: &DiffRow) {
    update(|comments| {
        let earlier = comments.extract_if(.., |unsent| unsent.anchor == *anchor).next();
        let text = earlier.as_ref().map(|earlier| earlier.comment.text.clone()).unwrap_or_default();
        let before_editing = earlier.and_then(|earlier| earlier.before_editing).or(Some(text.clone()));
        let (id, path, code) = (browser::unique_name().into(), anchor.path.clone(), row.text.clone());
        let comment = Comment { id, path, line: row.number, code, tool_call_id: row.tool_call_id, text };
        comments.push(Unsent { anchor: anchor.clone(), comment, before_editing });
    });
}

/// Keeps what has been typed. It gets a new id, so that it is not taken for a text that is on its way already.
pub fn write(anchor: &Anchor, text: String) {
    update_one(anchor, |unsent| {
        (unsent.comment.id, unsent.comment.text) = (browser::unique_name().into(), text.into())
    });
}

/// Closes a comment with what has been typed.
pub fn finish(anchor: &Anchor) {
    update_one(anchor, |unsent| unsent.before_editing = None);
}

/// Closes a comment with the text that it had before.
pub fn cancel(anchor: &Anchor) {
    update_one(anchor, |unsent| unsent.comment.text = unsent.before_editing.take().unwrap_or_default());
}

/// Drops a comment.
pub fn remove(anchor: &Anchor) {
    update(|comments| comments.retain(|unsent| unsent.anchor != *anchor));
}

/// Sends every comment that is on show. The server passes over any that it has had.
pub fn send() {
    let comments =
        changes::state().comments.list.iter().filter(|it| it.has_text()).map(|it| it.comment.clone()).collect();
    commands::post("/comments", json(&SendComments { comments }));
}
