//! Start-up: finding the API and its token, or the session that an exported page holds.

use super::{Access, Topic, announce, announce_everything, edit, navigation, page, session, sessions, store};
use crate::net::address::{self, Route};
use crate::net::api::{self, Api, Failure};
use crate::net::browser::{self, property};
use crate::net::slots;
use braid_shared::Frame;
use braid_shared::state::SessionStatus;
use gloo_net::http::Method;
use wasm_bindgen::JsValue;

/// Connects, or opens the export that the page came with.
pub fn start() {
    let window = browser::window();
    browser::listen(&window, "hashchange", |_| {
        let fragment = address::fragment();
        let api = address::parameter(&fragment, "api").and_then(|api| address::api_base(&api));
        if address::parameter(&fragment, "token").is_some() || api.is_some_and(|api| api != page(&[]).api.base) {
            let _ = browser::window().location().reload();
        } else {
            navigation::go(&fragment);
        }
    });
    if let Some(export) = browser::find("#braid-export").and_then(|element| element.text_content()) {
        return open_export(&js_sys::JSON::parse(&export).unwrap_or_default());
    }
    browser::listen(&window, "focus", |_| slots::claim());
    browser::listen(&window, "pagehide", |_| slots::release());
    browser::listen(&window, "beforeunload", |_| super::composer::abandon_uploads());
    browser::listen(&browser::document(), "visibilitychange", |_| slots::claim());
    let fragment = address::fragment();
    connect(address::parameter(&fragment, "api"), address::parameter(&fragment, "token"));
    browser::spawn(async {
        for second in 1u32.. {
            browser::sleep(1000).await;
            if !browser::document().hidden() && page(&[]).access == Access::Granted {
                if session(&[]).state.status() == SessionStatus::Running {
                    announce(&[Topic::Clock]);
                }
                if second % 3 == 0 {
                    sessions::refresh();
                }
            }
        }
    });
}

/// Connects to the API at an address, or else to the page's own. Without a token it uses the one kept for that API.
pub fn connect(named: Option<String>, token: Option<String>) {
    // The token leaves the address bar before anything can fail.
    address::show(&Route::parse(&address::fragment()).link(named.as_deref().unwrap_or_default()), false);
    browser::spawn(async move {
        let address = match &named {
            Some(address) => address.clone(),
            None => api::configured().await.unwrap_or_else(|| ".".into()),
        };
        let base = address::api_base(&address);
        let key = ["token ", base.as_deref().unwrap_or_default()].concat();
        let token = token.unwrap_or_else(|| browser::stored(&key));
        let api = Api { base: base.clone().unwrap_or(address), token, exported: None };
        let setup = if base.is_some() { enter(&api).await } else { Err(Failure::NotBraid) };
        let mut page = edit(&[Topic::Page]);
        page.named_api = named.map(|_| api.base.clone()).unwrap_or_default();
        page.access = setup.as_ref().err().map_or(Access::Granted, |failure| Access::Denied(failure.clone()));
        (page.api, page.setup) = (api, setup.ok());
        if page.access == Access::Granted {
            browser::store(&key, &page.api.token);
            browser::store("api", &page.api.base);
            drop(page);
            navigation::restart();
            sessions::refresh();
        }
    });
}

async fn enter(api: &Api) -> Result<braid_shared::api::Setup, Failure> {
    api.check().await?;
    if api.token.is_empty() {
        return Err(Failure::NoToken);
    }
    api::parse(&api.call(Method::GET, "setup", &JsValue::NULL).await?)
}

/// Goes back to the connect screen.
pub(super) fn deny(failure: Failure) {
    let mut page = edit(&[Topic::Page, Topic::Dialog]);
    (page.access, page.dialog) = (Access::Denied(failure), None);
    page.visit += 1;
}

/// Forgets this API's token.
pub fn disconnect() {
    browser::store(&["token ", &page(&[]).api.base].concat(), "");
    deny(Failure::NoToken);
}

fn open_export(export: &JsValue) {
    let mut session = store().session.borrow_mut();
    for record in js_sys::Array::from(&property(export, "records")).iter() {
        if let Some(Ok(frame)) = record.as_string().map(|json| Frame::from_json(&json)) {
            session.apply(&frame, &mut Vec::new());
        }
    }
    drop(session);
    let mut page = edit(&[]);
    (page.access, page.open) = (Access::Granted, "export".parse().ok());
    page.api.exported = Some(property(export, "resources"));
    drop(page);
    announce_everything();
    navigation::go(&address::fragment());
}
