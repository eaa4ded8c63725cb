//! Shares the browser's six HTTP/1.1 connections among its tabs.
//!
//! Only the three visible tabs that were used last keep a stream open. The others catch up now and then, so that
//! commands always get through. The list is in storage, because Web Locks do not exist over plain HTTP.

use super::browser::{self, store, stored};

const KEY: &str = "streams";
const MAX_STREAMS: usize = 3;

thread_local! {
    static TAB: String = browser::unique_name();
}

/// The tabs that may keep a stream open, the one used last first.
fn holders() -> Vec<String> {
    stored(KEY).split_whitespace().map(String::from).collect()
}

fn other_holders() -> Vec<String> {
    TAB.with(|tab| holders().into_iter().filter(|holder| holder != tab).collect())
}

/// Makes this tab a holder, if need be in place of the one that was used longest ago. A hidden tab gives way instead.
pub fn claim() {
    if browser::document().hidden() {
        return release();
    }
    let mut holders = other_holders();
    holders.insert(0, TAB.with(String::clone));
    holders.truncate(MAX_STREAMS);
    store(KEY, &holders.join(" "));
}

/// Leaves this tab's stream to another.
pub fn release() {
    store(KEY, &other_holders().join(" "));
}

/// Whether this tab may keep a stream open. It claims one that is free.
pub fn may_stream() -> bool {
    let holders = holders();
    let is_holder = TAB.with(|tab| holders.contains(tab));
    let is_free = !is_holder && holders.len() < MAX_STREAMS;
    if is_free {
        claim();
    }
    (is_holder || is_free) && !browser::document().hidden()
}
