//! Commands that run in the background: reading a log, stopping one, and showing its app.

use super::{SideView, Topic, commands, edit, is_read_only, navigation, page, session};
use crate::model::apps::App;
use crate::net::api::parse;
use crate::net::browser;
use braid_shared::api::ProcessLog;
use braid_shared::{CallId, text};
use gloo_net::http::Method;
use wasm_bindgen::JsValue;

/// How much of the end of a log is kept and drawn.
const LOG_BYTES: usize = 32 * 1024;

/// The log of the process whose step is on show. No other is fetched.
#[derive(Default)]
pub(super) struct Log {
    pub(super) process: Option<CallId>,
    pub(super) text: String,
    end: u64,
    is_fetching: bool,
}

/// Fetches what the process on show has printed since the last time.
pub fn read_log() {
    let Some(process) = session().shown_call().map(|call| call.id()) else { return };
    if !session().state.processes.contains_key(&process) || is_read_only() {
        return;
    }
    if page().log.process != Some(process) {
        edit(&[Topic::Log]).log = Log { process: Some(process), ..Log::default() };
    }
    if std::mem::replace(&mut edit(&[]).log.is_fetching, true) {
        return;
    }
    let asked = || (page().session_generation, page().log.process, page().log.end);
    let (api, asked_in) = (page().api.clone(), asked());
    let path = commands::path(&format!("/processes/{process}/log?after={}", page().log.end));
    browser::spawn(async move {
        let answer = api.call(Method::GET, &path, &JsValue::NULL).await.and_then(|it| parse::<ProcessLog>(&it));
        if asked() != asked_in {
            return;
        }
        edit(&[]).log.is_fetching = false;
        if let Ok(more) = answer
            && !more.text.is_empty()
        {
            let log = &mut edit(&[Topic::Log]).log;
            log.text += &more.text;
            if log.text.len() > LOG_BYTES {
                log.text = ["…", text::tail(&log.text, LOG_BYTES)].concat();
            }
            log.end = more.end;
        }
    });
}

/// Stops one process.
pub fn stop(process: CallId) {
    commands::post(&format!("/processes/{process}/stop"), "{}".into());
}

/// Shows the app on one of a process's ports.
pub fn show_app(app: App) {
    edit(&[Topic::SideView]).picked_app = Some(app);
    navigation::show_side_view(SideView::App);
}
