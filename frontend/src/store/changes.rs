//! The Changes view: what it shows, and reverting, downloading and committing that.

use super::comments::Comments;
use super::resources::Loaded;
use super::{Dialog, SideView, Topic, announce, commands, data, navigation, page, report_error, report_success};
use crate::model::changes::query;
use crate::net::api::{Failure, json, parse};
use crate::net::{browser, stream_quota};
use crate::t;
use braid_shared::Text;
use braid_shared::api::{CommitPreview, Committed, FileToCommit, MakeCommit, Revert, RevertRecord, Scope};
use gloo_net::http::Method;
use serde::de::DeserializeOwned;
use std::cell::{Ref, RefMut};
use std::collections::HashSet;
use wasm_bindgen::JsValue;

/// How often the commit dialog asks whether a commit that was under way is over.
const COMMIT_POLL_MILLIS: u64 = 500;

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
    /// Whether the user has just come to the view, whose list then takes the focus.
    pub wants_focus: bool,
    /// The comments that have not been sent.
    pub comments: Comments,
    /// What has been typed as a commit's message.
    pub commit_message: String,
    /// The files in the commit dialog.
    pub commit_preview: Loaded<CommitPreview>,
    /// Whether this page waits for the answer to a commit.
    pub awaits_commit: bool,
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
    choose(scope);
    edit(&[Topic::Changes]).wants_focus = true;
    navigation::show_side_view(SideView::Changes);
}

/// Notes that the list has taken the focus.
pub fn focus_taken() {
    edit(&[]).wants_focus = false;
}

/// Changes whose changes the view shows.
pub fn choose(scope: Scope) {
    if state().scope != scope {
        let mut state = edit(&[Topic::Changes]);
        (state.scope, state.scroll_top) = (scope, 0);
    }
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

/// Asks what committing a scope's files would commit. While a commit is under way, it asks until that is over.
pub fn preview_commit(scope: Scope) {
    let mut state = edit(&[Topic::Changes]);
    (state.commit_preview, state.committed) = (None, None);
    let (api, path, dialog) = (page().api.clone(), commands::path("/commit/preview"), page().dialog_generation);
    browser::spawn(async move {
        loop {
            let answer = api.call(Method::POST, &path, &json(&scope)).await.and_then(|answer| parse(&answer));
            let is_committing = matches!(answer, Ok(CommitPreview { committing: true, .. }));
            if page().dialog_generation != dialog {
                return;
            }
            edit(&[Topic::Changes]).commit_preview = Some(answer);
            if !is_committing {
                return;
            }
            browser::sleep(COMMIT_POLL_MILLIS).await;
        }
    });
}

/// Keeps a commit's message while its dialog is closed.
pub fn keep_commit_message(message: String) {
    edit(&[]).commit_message = message;
}

/// Commits files of the preview. The outcome is shown even if the dialog has been closed by then.
pub fn commit(message: &str, files: Vec<FileToCommit>) {
    let body = json(&MakeCommit { message: message.into(), files });
    let (api, path, session) = (page().api.clone(), commands::path("/commit"), page().session_generation);
    edit(&[Topic::Changes]).awaits_commit = true;
    super::edit(&[Topic::Feedback]).feedback = None;
    stream_quota::claim();
    browser::spawn(async move {
        let answer = api.call(Method::POST, &path, &body).await.and_then(|answer| parse::<Committed>(&answer));
        let mut open_dialog = None;
        if page().session_generation == session {
            let mut state = edit(&[Topic::Changes]);
            state.awaits_commit = false;
            if answer.is_ok() {
                state.commit_message.clear();
            }
            open_dialog = page().dialog.clone();
        }
        match (answer, open_dialog) {
            (Ok(committed), Some(Dialog::Commit(_))) => edit(&[Topic::Changes]).committed = Some(committed),
            (Ok(committed), _) => match changed_meanwhile(&committed) {
                Some(warning) => report_success(format!("{} {warning}", t!("Committed."))),
                None => report_success(t!("Committed.")),
            },
            (Err(failure), dialog) => {
                // After a refusal the files may be different.
                if let (Failure::Refused(409, _), Some(Dialog::Commit(scope))) = (&failure, dialog) {
                    preview_commit(scope);
                }
                report_error(failure);
            }
        }
    });
}

/// The warning about files that changed while git ran, if any did.
pub fn changed_meanwhile(committed: &Committed) -> Option<String> {
    let files = committed.changed_meanwhile.iter().map(|path| &**path).collect::<Vec<_>>().join(", ");
    (!files.is_empty()).then(|| {
        t!("These files changed while git ran, perhaps by a hook. Check which version the commit has: {files}", files)
    })
}

/// Kills the commit that is under way. Its own answer says what came of that.
pub fn cancel_commit() {
    let (api, path) = (page().api.clone(), commands::path("/commit/cancel"));
    browser::spawn(async move {
        if let Err(failure) = api.call(Method::POST, &path, &"{}".into()).await {
            report_error(failure);
        }
    });
}
