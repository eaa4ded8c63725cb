//! What the user asks of the server. A command's effect comes back on the stream, so few of them read their answer.

use super::answers::{self, Field};
use super::{Topic, close_dialog, composer, edit, navigation, page, report_error, sessions, settings};
use crate::net::api::{self, Failure, json, parse};
use crate::net::{browser, stream_quota};
use crate::t;
use braid_shared::api::{Created, Fork, SendMessage, SessionOptions, Setup, Stop, Trust};
use braid_shared::event::Decision;
use braid_shared::{ApprovalId, CallId, Text};
use gloo_net::http::Method;
use wasm_bindgen::JsValue;

type OnSuccess = Box<dyn FnOnce(&str) -> Result<(), Failure>>;
type OnAnswer = Box<dyn FnOnce(Result<String, Failure>) -> Result<(), Failure>>;

/// A path below the open session.
pub(super) fn path(rest: &str) -> String {
    format!("sessions/{}{rest}", page().open.as_ref().map_or("", |id| id.as_str()))
}

/// Sends a request and shows its failure. `on_success` reads the answer, unless the user has moved on meanwhile.
pub(super) fn request(method: Method, path: String, body: JsValue, on_success: OnSuccess) {
    send(method, path, body, Box::new(|answer| on_success(&answer?)));
}

/// Like [`request`], but `on_answer` is also called with a failure.
pub(super) fn send(method: Method, path: String, body: JsValue, on_answer: OnAnswer) {
    let generations = || (page().session_generation, page().dialog_generation);
    let asked_in = generations();
    let api = page().api.clone();
    let mut page = edit(&[Topic::Feedback]);
    page.busy = page.dialog.is_some();
    page.feedback = None;
    drop(page);
    stream_quota::claim();
    browser::spawn(async move {
        let answer = api.call(method, &path, &body).await;
        let outcome = if generations() == asked_in {
            edit(&[Topic::Feedback]).busy = false;
            on_answer(answer)
        } else {
            answer.map(drop)
        };
        if let Err(failure) = outcome {
            report_error(failure);
        }
        sessions::refresh();
    });
}

fn close_on_success(_answer: &str) -> Result<(), Failure> {
    close_dialog();
    Ok(())
}

pub(super) fn post(rest: &str, body: JsValue) {
    request(Method::POST, path(rest), body, Box::new(close_on_success));
}

/// Stops one sub-agent.
pub fn stop_sub_agent(task: CallId) {
    post("/stop", json(&Stop { sub_agent_task_id: Some(task) }));
}

/// Stops every agent and background process.
pub fn stop_all() {
    post("/stop", json(&Stop::default()));
}

/// Does the same, and leaves the dialog open.
pub fn stop_all_from_dialog() {
    request(Method::POST, path("/stop"), json(&Stop::default()), Box::new(|_| Ok(())));
}

/// Continues a run that was interrupted, paused or failed.
pub fn resume() {
    post("/resume", "{}".into());
}

/// Sends a sub-agent a message, which it reads at its next step.
pub fn message(id: CallId, text: &str) {
    let body = json(&SendMessage { text: text.into(), sub_agent_task_id: Some(id), attachments: Vec::new() });
    let finish = move |answer: &str| {
        answers::keep(Field::Instruction(id), "");
        close_on_success(answer)
    };
    request(Method::POST, path("/messages"), body, Box::new(finish));
}

/// Answers a request for approval.
pub fn decide(id: ApprovalId, decision: Decision) {
    post(&format!("/approvals/{id}"), json(&decision));
}

/// Opens a copy of the session up to one of the user's messages, with that message ready to be changed.
pub fn fork(before_seq: u64) {
    let message = composer::sent::message(before_seq).unwrap_or_default();
    let open = move |answer: &str| {
        navigation::go(&navigation::session_link(Some(parse::<Created>(answer)?.id)));
        composer::put_back(message);
        Ok(())
    };
    request(Method::POST, path("/fork"), json(&Fork { before_seq }), Box::new(open));
}

/// Changes the open session's title or settings, or what a new session will start with.
pub fn configure(options: SessionOptions) {
    if options.title.is_some() {
        request(Method::PATCH, path(""), json(&options), Box::new(close_on_success));
    } else {
        super::options::change(options, "");
    }
}

/// Deletes the open session with its files.
pub fn delete() {
    let (api, id, path) = (page().api.clone(), page().open.clone(), path(""));
    // Leaving first closes the stream, which would otherwise end and look like a lost connection.
    navigation::go(&navigation::session_link(None));
    browser::spawn(async move {
        match api.call(Method::DELETE, &path, &JsValue::NULL).await {
            Ok(_) => {
                super::composer::discard(id.as_ref());
                super::comments::discard(id.as_ref());
            }
            Err(failure) => {
                navigation::go(&navigation::session_link(id));
                report_error(failure);
            }
        }
        sessions::refresh();
    });
}

/// Saves what a path below the session answers with as a file.
pub fn download(rest: &str, name: String) {
    let (api, path) = (page().api.clone(), path(&["/", rest].concat()));
    browser::spawn(async move {
        let content = async { api::body(api.send(Method::GET, &path, &JsValue::NULL, None).await?.blob()).await };
        match content.await {
            Ok(content) => _ = browser::save(&name, content.into()).await,
            Err(failure) => report_error(failure),
        }
    });
}

/// The open session's workspace, or the one chosen for a new session. Empty stands for the server's default.
fn current_workspace() -> Text {
    if page().open.is_some() { settings().workspace } else { page().options.workspace.clone().unwrap_or_default() }
}

/// Fetches what the server offers in the current workspace, unless the page has that already.
pub(super) fn ensure_setup() {
    let is_known = page().setup.as_ref().is_some_and(|setup| setup.defaults.workspace == current_workspace());
    if !is_known {
        reload_setup();
    }
}

/// Fetches what the server offers in the current workspace.
pub fn reload_setup() {
    if super::is_read_only() {
        return;
    }
    let api = page().api.clone();
    let workspace = current_workspace();
    browser::spawn(async move {
        match api.call(Method::GET, &setup_path(&workspace), &JsValue::NULL).await.and_then(|it| parse(&it)) {
            _ if workspace != current_workspace() => {}
            Ok(setup) => edit(&[Topic::Page]).setup = Some(setup),
            Err(failure) => report_error(failure),
        }
    });
}

fn setup_path(workspace: &str) -> String {
    if workspace.is_empty() { "setup".into() } else { ["setup?workspace=", &browser::encode(workspace)].concat() }
}

/// Lets the current workspace's own config take effect, if it still asks for just what this page shows.
pub fn trust() {
    let Some(shown) = page().setup.clone() else { return };
    let path = setup_path(&shown.defaults.workspace);
    let reload = |_: &str| {
        reload_setup();
        Ok(())
    };
    // The server trusts only the config that it last described, which it may have done for another tab.
    let compare = move |answer: &str| {
        let current: Setup = parse(answer)?;
        if current.untrusted == shown.untrusted {
            let body = json(&Trust { workspace: shown.defaults.workspace });
            request(Method::POST, "trust".into(), body, Box::new(reload));
        } else {
            edit(&[Topic::Page]).setup = Some(current);
            report_error(t!("The workspace's config has changed. Read what it asks for now."));
        }
        Ok(())
    };
    request(Method::GET, path, JsValue::NULL, Box::new(compare));
}
