//! Shares the browser's six HTTP/1.1 connections among its tabs.
//!
//! Only the three visible tabs that were used last keep a stream open. The others catch up now and then, so that
//! commands always get through. The list is in storage, because Web Locks do not exist over plain HTTP.

use super::browser::{self, store, stored};

const KEY: &str = "streams";
const SLOTS: usize = 3;

thread_local! {
    static TAB: String = browser::unique_name();
}

fn rewrite(with_this_tab: bool) {
    let (tab, holders) = (TAB.with(String::clone), stored(KEY));
    let others = holders.split_whitespace().filter(|holder| *holder != tab);
    store(KEY, &with_this_tab.then_some(&*tab).into_iter().chain(others).take(SLOTS).collect::<Vec<_>>().join(" "));
}

/// Takes a slot, if need be from the tab that was used longest ago. A hidden tab gives its own up instead.
pub fn claim() {
    rewrite(!browser::document().hidden());
}

/// Gives up this tab's slot.
pub fn release() {
    rewrite(false);
}

/// Whether this tab may keep a stream open.
pub fn held() -> bool {
    let holders = stored(KEY);
    let listed = TAB.with(|tab| holders.contains(tab));
    let free = !listed && holders.split_whitespace().count() < SLOTS;
    if free {
        claim();
    }
    (listed || free) && !browser::document().hidden()
}
