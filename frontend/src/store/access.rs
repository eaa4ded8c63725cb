//! Start-up: finding the API and its token, or the session that an exported page holds.

use super::{Access, Topic, announce, announce_everything, data, edit, navigation, page, processes, session, sessions};
use crate::model::address::with_scheme;
use crate::net::address::{self, Route};
use crate::net::api::{self, Api, Failure};
use crate::net::browser::{self, property};
use crate::net::stream_quota;
use braid_shared::Frame;
use braid_shared::state::SessionStatus;
use gloo_net::http::Method;
use wasm_bindgen::JsValue;

/// Connects, or opens the export that the page came with.
pub fn start() {
    let window = browser::window();
    browser::listen(&window, "popstate", |_| navigation::on_history_move());
    browser::listen(&window, "hashchange", |_| {
        let fragment = address::fragment();
        let api = address::parameter(&fragment, "api").and_then(|api| address::api_base(&with_scheme(&api)));
        if address::parameter(&fragment, "token").is_some() || api.is_some_and(|api| api != page().api.base) {
            let _ = browser::window().location().reload();
        } else {
            navigation::go(&fragment);
        }
    });
    if let Some(export) = browser::find("#braid-export").and_then(|element| element.text_content()) {
        return open_export(&js_sys::JSON::parse(&export).unwrap_or_default());
    }
    browser::listen(&window, "focus", |_| stream_quota::claim());
    browser::listen(&window, "pagehide", |_| stream_quota::release());
    browser::listen(&window, "pagehide", |_| super::composer::keep_draft());
    browser::listen(&browser::document(), "visibilitychange", |_| stream_quota::claim());
    api::watch_policy();
    let fragment = address::fragment();
    connect(address::parameter(&fragment, "api"), address::parameter(&fragment, "token"));
    browser::spawn(keep_time());
}

/// While the page is in view, moves clocks and logs on every second, and refreshes the list of sessions every third.
async fn keep_time() {
    for second in 1u32.. {
        browser::sleep(1000).await;
        if browser::document().hidden() || page().access != Access::Granted {
            continue;
        }
        if session().state.status() == SessionStatus::Running || !session().state.processes.is_empty() {
            announce(&[Topic::Clock]);
            processes::read_log();
        }
        if second % 3 == 0 {
            sessions::refresh();
        }
    }
}

fn token_key(api_base: &str) -> String {
    format!("token {api_base}")
}

/// Connects with what the user entered. Either field may hold the whole link that the server prints.
pub fn connect_as_entered(api: &str, token: &str) {
    let token_in = |link: &str| address::parameter(link.split_once('#')?.1, "token");
    let unless_empty = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let token = token_in(token).or_else(|| unless_empty(token)).or_else(|| token_in(api));
    connect(api.split('#').next().and_then(unless_empty), token);
}

/// Connects to the API at an address, or else to the page's own. Without a token it uses the one kept for that API.
fn connect(named: Option<String>, token: Option<String>) {
    let named = named.as_deref().map(with_scheme);
    // The token leaves the address bar before anything can fail.
    address::show(&Route::parse(&address::fragment()).link(named.as_deref().unwrap_or_default()), false);
    let attempt = begin_attempt();
    browser::spawn(async move {
        let address = match &named {
            Some(address) => address.clone(),
            None => api::configured().await.unwrap_or_else(|| ".".into()),
        };
        let base = address::api_base(&address);
        let key = token_key(base.as_deref().unwrap_or_default());
        let token = token.unwrap_or_else(|| browser::stored(&key));
        let api = Api { base: base.clone().unwrap_or(address), token, exported: None };
        // The user may have given up on this address, and entered another.
        let is_wanted = || page().session_generation == attempt;
        if is_wanted() {
            edit(&[Topic::Page]).api = api.clone();
        }
        let setup = if base.is_some() { authenticate(&api).await } else { Err(Failure::NotBraid) };
        if !is_wanted() {
            return;
        }
        let mut page = edit(&[Topic::Page]);
        page.named_api = named.map(|_| api.base.clone()).unwrap_or_default();
        page.access = match &setup {
            Ok(_) => Access::Granted,
            Err(failure) => Access::Denied(failure.clone()),
        };
        page.setup = setup.ok();
        if page.access == Access::Granted {
            browser::store(&key, &page.api.token);
            browser::store("api", &page.api.base);
            drop(page);
            navigation::open_addressed_session();
            sessions::refresh();
        }
    });
}

fn begin_attempt() -> u32 {
    let mut page = edit(&[Topic::Page]);
    page.access = Access::Checking;
    page.session_generation += 1;
    page.session_generation
}

async fn authenticate(api: &Api) -> Result<braid_shared::api::Setup, Failure> {
    api.check().await?;
    if api.token.is_empty() {
        return Err(Failure::NoToken);
    }
    api::parse(&api.call(Method::GET, "setup", &JsValue::NULL).await?)
}

/// Goes back to the connect screen.
pub(super) fn deny(failure: Failure) {
    let mut page = edit(&[Topic::Page, Topic::Dialog]);
    page.access = Access::Denied(failure);
    page.dialog = None;
    page.session_generation += 1;
}

/// Forgets this API's token.
pub fn disconnect() {
    browser::store(&token_key(&page().api.base), "");
    deny(Failure::NoToken);
}

fn open_export(export: &JsValue) {
    let mut session = data().session.borrow_mut();
    for record in js_sys::Array::from(&property(export, "records")).iter() {
        if let Some(Ok(frame)) = record.as_string().map(|json| Frame::from_json(&json)) {
            session.apply(&frame, &mut Vec::new());
        }
    }
    drop(session);
    let mut page = edit(&[]);
    page.access = Access::Granted;
    page.open = "export".parse().ok();
    page.api.exported = Some(property(export, "resources"));
    drop(page);
    announce_everything();
    navigation::go(&address::fragment());
}
