//! The tab bar: Main, and a tab for each sub-agent.

use crate::net::browser;
use crate::store::{self, Dialog, Topic, navigation};
use crate::view::reactive::{Local, attribute, each, effect, flag, live};
use crate::view::widgets::{agent_name, group, icon, opener, span, swatch};
use braid_shared::{AgentId, CallId, MAIN};
use leptos::prelude::*;
use web_sys::{KeyboardEvent, WheelEvent};

/// The most tabs that are mounted. They come in pages of this many, and "All" reaches any other.
const WINDOW: usize = 256;

const LIST: &str = "[role=tablist]";
const SELECTED: &str = "[role=tab][aria-selected=true]";

/// The button that finds a step.
pub fn search() -> AnyView {
    opener("", "Find", Dialog::Search)
}

/// The place of the selected tab, where Main is 0. Unlike the selection, it does not change with every step.
pub fn selected_place() -> Local {
    let place = Local::new(0);
    effect(move || {
        let session = store::session(&[Topic::Selection]);
        place.set(session.position_of(session.trajectories.selection().tab));
    });
    place
}

/// The bar.
pub fn bar() -> AnyView {
    let selected = selected_place();
    effect(move || {
        selected.get();
        store::watch(&[Topic::Page]);
        request_animation_frame(|| _ = reveal());
    });
    let keys = move || {
        let first = selected.get().saturating_sub(1) / WINDOW * WINDOW;
        store::session(&[Topic::Roster])
            .state
            .sub_agents
            .iter()
            .skip(first)
            .take(WINDOW)
            .map(|id| id.0.into())
            .collect()
    };
    let key = |event: KeyboardEvent| {
        let by = match &*event.key() {
            "ArrowLeft" => -1,
            "ArrowRight" => 1,
            "Home" => isize::MIN,
            "End" => isize::MAX,
            _ => return,
        };
        event.prevent_default();
        navigation::move_tab(by);
    };
    // A mouse's wheel has no other way to move a bar that scrolls sideways.
    let wheel = |event: WheelEvent| {
        if let Some(list) = browser::find(LIST).filter(|_| event.delta_y().abs() > event.delta_x().abs()) {
            list.set_scroll_left(list.scroll_left() + event.delta_y() as i32);
        }
    };
    let all = live(|| {
        let count = store::session(&[Topic::Roster]).state.sub_agents.len();
        Some(opener("dropdown", &format!("All {count}"), Dialog::Agents))
    });
    view! {
        <div class="pane-head tab-bar">
            <div role="tablist" aria-label="Agents" on:keydown=key on:wheel=wheel>
                {tab(MAIN)} {each(keys, |id| Some(tab(braid_shared::AgentId::Task(CallId(id as u32)))))}
            </div>
            {group("actions", vec![search(), all])}
        </div>
    }
    .into_any()
}

/// Scrolls the selected tab into view, and moves the focus along if it is in the bar.
fn reveal() -> Option<()> {
    let (tab, list) = (browser::find(SELECTED)?, browser::find(LIST)?);
    let (left, right) = (tab.offset_left() - 96, tab.offset_left() + tab.offset_width() + 16 - list.client_width());
    // Main stays in view over the others, so its own position says nothing.
    let is_main = tab.previous_element_sibling().is_none();
    list.set_scroll_left(if is_main { 0 } else { list.scroll_left().min(left).max(right) });
    browser::find("[role=tab]:focus-visible").and_then(|_| tab.focus().ok())
}

fn tab(id: AgentId) -> AnyView {
    let session = move || store::session(&[Topic::Status(id)]);
    let selected = move || session().trajectories.selection().tab == id;
    let content = live(move || {
        let name = span("clip", &agent_name(id));
        Some(if id == MAIN { vec![name] } else { vec![swatch(id), name, icon(session().status(id))] }.into_any())
    });
    view! {
        <button type="button" role="tab" class=crate::view::widgets::hue(id) aria-selected=flag(selected)
            tabindex=attribute(move || if selected() { "0" } else { "-1" }.into())
            aria-label=attribute(move || agent_name(id))
            title=attribute(move || [&agent_name(id), ": ", session().status(id).label()].concat())
            on:click=move |_| navigation::pick(id, None)>{content}</button>
    }
    .into_any()
}
