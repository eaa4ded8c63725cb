//! Resolving the conflicts that a sub-agent's merge left.

use super::answers::{self, Field};
use super::{commands, page};
use crate::net::api::{Failure, json};
use braid_shared::api::{Resolve, Unresolve};
use braid_shared::{CallId, Hash, Text};
use gloo_net::http::Method;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use wasm_bindgen::JsValue;

/// A merged text that the user has edited and not saved.
pub struct Draft {
    /// The revision of the workspace's file that it started from.
    pub revision: String,
    /// The text.
    pub text: String,
}

fn field(task: CallId, path: &str) -> Field {
    Field::Merged(task, BuildHasherDefault::<DefaultHasher>::new().hash_one(path))
}

/// What was typed for a file, if anything.
pub fn draft(task: CallId, path: &str) -> Option<Draft> {
    let kept = answers::draft(field(task, path))?;
    kept.split_once('\n').map(|(revision, text)| Draft { revision: revision.into(), text: text.into() })
}

/// Keeps what was typed for a file, since one press of Escape closes the dialog.
pub fn keep_draft(task: CallId, path: &str, revision: &Hash, text: &str) {
    answers::keep(field(task, path), &format!("{revision}\n{text}"));
}

/// The request for a sub-agent's conflicts.
pub fn list_request(task: CallId) -> String {
    commands::path(&format!("/conflicts/{task}"))
}

/// Settles one file. `on_answer` is also called after a refusal, when the file may be different.
pub fn resolve(resolve: &Resolve, on_answer: impl FnOnce() + 'static) {
    let draft = field(resolve.sub_agent_task_id, &resolve.path);
    let is_edited = resolve.text.is_some();
    send("/resolve", json(resolve), move |succeeded| {
        if succeeded && is_edited {
            answers::keep(draft, "");
        }
        on_answer();
    });
}

/// Takes a resolution back.
pub fn reopen(task: CallId, path: Text, on_answer: impl FnOnce() + 'static) {
    send("/unresolve", json(&Unresolve { sub_agent_task_id: task, path }), |_| on_answer());
}

fn send(route: &str, body: JsValue, on_answer: impl FnOnce(bool) + 'static) {
    if page().busy {
        return;
    }
    let finish = |answer: Result<String, Failure>| {
        on_answer(answer.is_ok());
        answer.map(drop)
    };
    commands::send(Method::POST, commands::path(route), body, Box::new(finish));
}
