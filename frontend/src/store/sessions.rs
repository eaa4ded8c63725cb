//! The list of sessions.

use super::{Access, Topic, access, edit, news, page, projects};
use crate::model::projects::keep_order;
use crate::net::api::{Failure, parse};
use crate::net::browser;
use braid_shared::api::SessionSummary;
use gloo_net::http::Method;
use std::cell::Cell;
use wasm_bindgen::JsValue;

const PAGE: usize = 50;

thread_local! {
    static FETCHING: Cell<bool> = const { Cell::new(false) };
    static SHOWN_QUERY: Cell<String> = const { Cell::new(String::new()) };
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

/// The most recent sessions that match some text.
pub(super) async fn fetch(query: &str) -> Result<Vec<SessionSummary>, Failure> {
    let api = page().api.clone();
    let path = format!("sessions?limit={}&q={}", limit(), browser::encode(query.trim()));
    parse(&api.call(Method::GET, &path, &JsValue::NULL).await?)
}

/// Fetches the list and the git branch again, one request at a time.
pub(super) fn refresh() {
    STALE.set(true);
    if page().access != Access::Granted || page().api.exported.is_some() || FETCHING.replace(true) {
        return;
    }
    browser::spawn(async {
        while STALE.replace(false) {
            let query = page().query.clone();
            match fetch(&query).await {
                Ok(list) => {
                    show(list, query);
                    projects::refresh_checkout().await;
                }
                Err(Failure::WrongToken) => access::deny(Failure::WrongToken),
                Err(_) => {}
            }
            browser::sleep(100).await;
        }
        FETCHING.set(false);
    });
}

/// Only the answer to another search is sorted afresh.
fn show(mut list: Vec<SessionSummary>, query: String) {
    news::note_list(&list);
    if SHOWN_QUERY.replace(query.clone()) == query {
        keep_order(&mut list, page().sessions.as_deref().unwrap_or_default());
    }
    if page().sessions.as_ref() != Some(&list) {
        edit(&[Topic::Sessions]).sessions = Some(list);
    }
}
