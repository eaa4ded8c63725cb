//! The address bar. Everything is in its fragment, so that a static host needs no rewrite rules.

use super::browser::{encode, window};
use braid_shared::{AgentId, MAIN, SessionId};
use wasm_bindgen::JsValue;
use web_sys::{Url, UrlSearchParams};

/// A place in the page.
#[derive(Default)]
pub struct Route {
    /// The session, unless it is a new one.
    pub session: Option<SessionId>,
    /// The tab, unless it follows the live agent.
    pub tab: Option<AgentId>,
    /// The step, from 0, unless it follows the latest.
    pub step: Option<usize>,
}

/// The current fragment, with its `#`.
pub fn fragment() -> String {
    window().location().hash().unwrap_or_default()
}

/// One of a fragment's values, unless it is absent or empty.
pub fn parameter(fragment: &str, name: &str) -> Option<String> {
    // A token may hold `+`, which here does not stand for a space.
    let query = fragment.trim_start_matches('#').replace('+', "%2B");
    UrlSearchParams::new_with_str(&query).ok()?.get(name).filter(|value| !value.is_empty())
}

/// The one way to write an API's address, under which its token is kept. It may be relative to the page.
pub fn api_base(address: &str) -> Option<String> {
    let url = Url::new_with_base(address, &window().location().href().ok()?).ok()?;
    let base = url.origin() + url.pathname().trim_end_matches('/');
    base.starts_with("http").then_some(base)
}

impl Route {
    /// Reads a fragment, and leaves out what it cannot understand.
    pub fn parse(fragment: &str) -> Self {
        let value = |name| parameter(fragment, name);
        Self {
            session: value("session").and_then(|id| id.parse().ok()),
            tab: value("tab")
                .and_then(|tab| if tab == "main" { Some(MAIN) } else { tab.parse().ok().map(AgentId::Task) }),
            step: value("step").and_then(|step| step.parse::<usize>().ok()?.checked_sub(1)),
        }
    }

    /// The fragment for this place. It names `api` if that is not empty, and never a token.
    pub fn link(&self, api: &str) -> String {
        let parts = [
            (!api.is_empty()).then(|| format!("api={}", encode(api))),
            self.session.as_ref().map(|id| format!("session={id}")),
            self.tab.map(|tab| format!("tab={tab}")),
            self.step.map(|step| format!("step={}", step + 1)),
        ];
        ["#", &parts.into_iter().flatten().collect::<Vec<_>>().join("&")].concat()
    }
}

/// Shows a fragment in the address bar, as a new entry of the history or in place of the current one.
pub fn show(link: &str, new_entry: bool) {
    let Ok(history) = window().history() else { return };
    if link.trim_start_matches('#') == fragment().trim_start_matches('#') {
        return;
    }
    let _ = if new_entry {
        history.push_state_with_url(&JsValue::NULL, "", Some(link))
    } else {
        history.replace_state_with_url(&JsValue::NULL, "", Some(link))
    };
}
