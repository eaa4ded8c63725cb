//! The Changes view: what it shows, and reverting, downloading and committing that.

use super::comments::Comments;
use super::resources::Loaded;
use super::{SideView, Topic, announce, commands, data, navigation, page};
use crate::model::changes::query;
use crate::net::api::{Failure, json, parse};
use crate::net::browser;
use braid_shared::Text;
use braid_shared::api::{CommitPreview, Committed, FileToCommit, MakeCommit, Revert, RevertRecord, Scope};
use gloo_net::http::Method;
use serde::de::DeserializeOwned;
use std::cell::{Ref, RefMut};
use std::collections::HashSet;
use wasm_bindgen::JsValue;

/// What the view remembers of the open session while it is out of sight.
#[derive(Default)]
pub struct ChangesState {
    session_generation: Option<u32>,
    /// Whose changes are on show.
    pub scope: Scope,
    /// The files that the user folded or unfolded against their default.
    pub toggled: HashSet<Text>,
    /// How far down the user had scrolled.
    pub scroll_top: i32,
    /// The comments that have not been sent.
    pub comments: Comments,
    /// What has been typed as a commit's message.
    pub commit_message: String,
    /// The files in the commit dialog.
    pub commit_preview: Loaded<CommitPreview>,
    /// What came of that dialog's commit.
    pub committed: Option<Committed>,
}

/// The state, which starts afresh with each session.
pub(super) fn state() -> Ref<'static, ChangesState> {
    let session_generation = Some(page().session_generation);
    if data().changes.borrow().session_generation != session_generation {
        data().changes.replace(ChangesState { session_generation, comments: Comments::load(), ..Default::default() });
    }
    data().changes.borrow()
}

pub(super) fn edit(topics: &[Topic]) -> RefMut<'static, ChangesState> {
    drop(state());
    announce(topics);
    data().changes.borrow_mut()
}

/// Opens the view on a turn, an agent or the whole session.
pub fn show(scope: Scope) {
    if state().scope != scope {
        let mut state = edit(&[Topic::Changes]);
        (state.scope, state.scroll_top) = (scope, 0);
    }
    navigation::show_side_view(SideView::Changes);
}

/// Folds a file, or unfolds it.
pub fn toggle(path: &Text) {
    let toggled = &mut edit(&[Topic::Changes]).toggled;
    if !toggled.remove(path) {
        toggled.insert(path.clone());
    }
}

/// Remembers the reader's place, for when they come back from a step.
pub fn remember_scroll(top: i32) {
    edit(&[]).scroll_top = top;
}

/// The request for a scope's files, or with `totals_only` for their counts alone.
pub fn list_request(scope: Scope, totals_only: bool) -> String {
    commands::path(&format!("/changes?{}{}", query(scope), if totals_only { "&limit=0" } else { "" }))
}

/// The request for one page of a file's diff.
pub fn page_request(scope: Scope, path: &str, page: usize) -> String {
    commands::path(&format!("/changes/diff?{}&page={page}&path={}", query(scope), browser::encode(path)))
}

/// The answer to one of those requests.
pub async fn fetch<T: DeserializeOwned>(request: &str) -> Result<T, Failure> {
    let api = page().api.clone();
    parse(&api.call(Method::GET, request, &JsValue::NULL).await?)
}

/// Takes back a file or a hunk.
pub fn revert(revert: &Revert) {
    commands::post("/revert", json(revert));
}

/// Brings back what a revert took away.
pub fn take_back_revert(seq: u64) {
    commands::post("/revert/take-back", json(&RevertRecord { seq }));
}

/// Saves a scope's files as an archive.
pub fn download(scope: Scope) {
    let name = format!("braid-{}.zip", page().open.as_ref().map_or("", |id| id.as_str()));
    commands::download(&format!("changes/archive?{}", query(scope)), name);
}

/// Asks what committing a scope's files would commit.
pub fn preview_commit(scope: Scope) {
    let mut state = edit(&[Topic::Changes]);
    (state.commit_preview, state.committed) = (None, None);
    let (api, path, dialog) = (page().api.clone(), commands::path("/commit/preview"), page().dialog_generation);
    browser::spawn(async move {
        let answer = api.call(Method::POST, &path, &json(&scope)).await.and_then(|answer| parse(&answer));
        if page().dialog_generation == dialog {
            edit(&[Topic::Changes]).commit_preview = Some(answer);
        }
    });
}

/// Keeps a commit's message while its dialog is closed.
pub fn keep_commit_message(message: String) {
    edit(&[]).commit_message = message;
}

/// Commits files of the preview. After a refusal the files may be different, so they are previewed again.
pub fn commit(scope: Scope, message: &str, files: Vec<FileToCommit>) {
    let finish = move |answer: Result<String, Failure>| {
        if matches!(answer, Err(Failure::Refused(409, _))) {
            preview_commit(scope);
        }
        let committed = parse(&answer?)?;
        let mut state = edit(&[Topic::Changes]);
        (state.committed, state.commit_message) = (Some(committed), String::new());
        Ok(())
    };
    let body = json(&MakeCommit { message: message.into(), files });
    commands::send(Method::POST, commands::path("/commit"), body, Box::new(finish));
}
