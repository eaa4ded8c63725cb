//! The list of sessions.

use super::{Access, Topic, access, edit, page};
use crate::net::api::{Failure, parse};
use crate::net::browser;
use gloo_net::http::Method;
use std::cell::Cell;
use wasm_bindgen::JsValue;

const PAGE: usize = 50;

thread_local! {
    static FETCHING: Cell<bool> = const { Cell::new(false) };
    static STALE: Cell<bool> = const { Cell::new(false) };
}

/// How many sessions the list has room for.
pub(super) fn limit() -> usize {
    PAGE * (1 + page().further_pages)
}

/// Lists the sessions that match some text.
pub fn search(query: String) {
    edit(&[]).query = query;
    refresh();
}

/// Lists more sessions.
pub fn show_more() {
    edit(&[]).further_pages += 1;
    refresh();
}

/// Fetches the list again, one request at a time.
pub(super) fn refresh() {
    STALE.set(true);
    if page().access != Access::Granted || FETCHING.replace(true) {
        return;
    }
    browser::spawn(async {
        while STALE.replace(false) {
            let api = page().api.clone();
            let path = format!("sessions?limit={}&q={}", limit(), browser::encode(page().query.trim()));
            match api.call(Method::GET, &path, &JsValue::NULL).await.and_then(|list| parse(&list)).map(Some) {
                Ok(list) if list != page().sessions => edit(&[Topic::Sessions]).sessions = list,
                Err(Failure::WrongToken) => access::deny(Failure::WrongToken),
                Ok(_) | Err(_) => {}
            }
            browser::sleep(100).await;
        }
        FETCHING.set(false);
    });
}
