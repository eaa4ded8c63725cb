//! The address bar. Everything is in its fragment, so that a static host needs no rewrite rules.

use super::browser::{encode, window};
use braid_shared::{AgentId, MAIN, SessionId, Text};
use std::cell::RefCell;
use wasm_bindgen::JsValue;
use web_sys::{Url, UrlSearchParams};

/// What the pane beside the chat shows.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum SideView {
    /// An agent's steps.
    #[default]
    Trajectory,
    /// The changes to files.
    Changes,
    /// An app that an agent has started.
    App,
}

/// The pane that a narrow screen shows.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Pane {
    /// The list of sessions.
    Sessions,
    /// The chat.
    #[default]
    Chat,
    /// The trajectory.
    Trajectory,
}

/// A place in the page.
#[derive(Default)]
pub struct Route {
    /// The session, unless it is a new one.
    pub session: Option<SessionId>,
    /// For a new session: its folder, unless that is the server's default.
    pub workspace: Option<Text>,
    /// The tab, unless it follows the live agent.
    pub tab: Option<AgentId>,
    /// The step, from 0, unless it follows the latest.
    pub step: Option<usize>,
    /// What the pane beside the chat shows.
    pub view: SideView,
    /// The pane that a narrow screen shows, unless the rest implies it.
    pub pane: Option<Pane>,
}

const VIEWS: [(&str, SideView); 2] = [("changes", SideView::Changes), ("app", SideView::App)];
const PANES: [(&str, Pane); 3] = [("sessions", Pane::Sessions), ("chat", Pane::Chat), ("side", Pane::Trajectory)];

fn named<T: Copy>(choices: &[(&str, T)], name: Option<String>) -> Option<T> {
    choices.iter().find(|(known, _)| Some(*known) == name.as_deref()).map(|(_, choice)| *choice)
}

fn name_of<T: PartialEq>(choices: &[(&'static str, T)], choice: T) -> Option<&'static str> {
    choices.iter().find(|(_, known)| *known == choice).map(|(name, _)| *name)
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
            workspace: value("workspace").map(Text::from),
            tab: value("tab")
                .and_then(|tab| if tab == "main" { Some(MAIN) } else { tab.parse().ok().map(AgentId::Task) }),
            step: value("step").and_then(|step| step.parse::<usize>().ok()?.checked_sub(1)),
            view: named(&VIEWS, value("view")).unwrap_or_default(),
            pane: named(&PANES, value("pane")),
        }
    }

    /// The pane that a narrow screen shows at this place.
    pub fn shown_pane(&self) -> Pane {
        self.pane.unwrap_or(self.implied_pane())
    }

    fn implied_pane(&self) -> Pane {
        if self.tab.is_some() || self.view != SideView::Trajectory { Pane::Trajectory } else { Pane::Chat }
    }

    /// The fragment for this place. It names `api` if that is not empty, and never a token.
    pub fn link(&self, api: &str) -> String {
        let pane = self.pane.filter(|pane| *pane != self.implied_pane());
        let parts = [
            (!api.is_empty()).then(|| format!("api={}", encode(api))),
            self.session.as_ref().map(|id| format!("session={id}")),
            self.workspace.as_ref().map(|folder| format!("workspace={}", encode(folder))),
            self.tab.map(|tab| format!("tab={tab}")),
            self.step.map(|step| format!("step={}", step + 1)),
            name_of(&VIEWS, self.view).map(|view| format!("view={view}")),
            pane.and_then(|pane| name_of(&PANES, pane)).map(|pane| format!("pane={pane}")),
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
    let _ = if new_entry && SPARE_ENTRY.take().is_some() {
        history.replace_state_with_url(&JsValue::TRUE, "", Some(link))
    } else if new_entry {
        history.push_state_with_url(&JsValue::TRUE, "", Some(link))
    } else {
        history.replace_state_with_url(&history.state().unwrap_or_default(), "", Some(link))
    };
}

thread_local! {
    /// While the current entry of the history is a spare one: the fragment of the entry before it.
    static SPARE_ENTRY: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Repeats the current entry of the history, so that Back stays at this place. The next new entry replaces the copy.
///
/// The copy is never taken away by going back, which happens later and would race with whatever the user does next.
pub fn add_spare_entry() {
    if SPARE_ENTRY.with_borrow(Option::is_none)
        && window().history().and_then(|history| history.push_state(&JsValue::TRUE, "")).is_ok()
    {
        SPARE_ENTRY.set(Some(fragment()));
    }
}

/// To be called after each move in the history. Says whether that only went back from a spare entry.
pub fn has_left_spare_entry() -> bool {
    SPARE_ENTRY.take().is_some_and(|before| before == fragment())
}

/// Whether the page made the current entry of the history. Otherwise the user came to it from elsewhere.
pub fn is_own_entry() -> bool {
    window().history().and_then(|history| history.state()).is_ok_and(|state| state.is_truthy())
}
