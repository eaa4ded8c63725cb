//! The tab bar: Main, and a tab for each sub-agent.

use crate::model::format;
use crate::net::browser;
use crate::store::{Dialog, SideView, navigation, use_store};
use crate::t;
use crate::view::reactive::{For, Show, local_memo};
use crate::view::widgets::{DialogButton, StatusIcon, Swatch, hue_class};
use braid_shared::{AgentId, CallId, MAIN};
use leptos::{html, prelude::*};
use web_sys::{KeyboardEvent, WheelEvent};

/// The most tabs that are mounted. They come in pages of this many, and "All" reaches any other.
const PAGE_TABS: usize = 256;

/// Up to this many sub-agents need no list beside their tabs.
const FEW_TABS: usize = 3;

/// From this many on, tabs no longer shrink to fit.
const SEVERAL_TABS: usize = 5;

/// From this many on, all have one width, so that a change in one needs no layout of the others.
const MANY_TABS: usize = 23;

/// The room that the selected tab keeps from the bar's ends. On the left, Main stays in view over the others.
const LEFT_MARGIN_PIXELS: i32 = 96;
const RIGHT_MARGIN_PIXELS: i32 = 16;

/// The position of the selected tab, where Main is 0. Unlike the selection, it does not change with every step.
pub fn selected_position() -> Memo<usize> {
    let store = use_store();
    local_memo(move || store.position_of(store.selection().tab))
}

#[component]
pub fn TabBar() -> impl IntoView {
    let store = use_store();
    let selected = selected_position();
    Effect::new(move || {
        selected.get();
        // On a narrow screen the bar has no size until its pane is shown.
        store.pane();
        request_animation_frame(reveal_selected_tab);
    });
    let mounted = move || -> Vec<CallId> {
        let page = selected.get().saturating_sub(1) / PAGE_TABS;
        store.sub_agents().iter().copied().skip(page * PAGE_TABS).take(PAGE_TABS).collect()
    };
    // A mouse's wheel has no other way to move a bar that scrolls sideways.
    let list = NodeRef::<html::Div>::new();
    let scroll_sideways = move |event: WheelEvent| {
        if let Some(list) = list.get()
            && event.delta_y().abs() > event.delta_x().abs()
        {
            list.set_scroll_left(list.scroll_left() + event.delta_y() as i32);
        }
    };
    view! {
        <div
            role="tablist"
            class:several-tabs=move || { store.sub_agents().len() >= SEVERAL_TABS }
            class:many-tabs=move || { store.sub_agents().len() >= MANY_TABS }
            aria-label=t!("Agents")
            node_ref=list
            on:keydown=move_by_key
            on:wheel=scroll_sideways
        >
            <Tab agent=MAIN />
            <For each=mounted key=|task| *task let:task>
                <Tab agent=AgentId::Task(task) />
            </For>
        </div>
        <Show when=move || { store.sub_agents().len() > FEW_TABS }>
            <DialogButton class="quiet dropdown" dialog=Dialog::Agents>
                {move || t!("All {count}", count = store.sub_agents().len())}
            </DialogButton>
        </Show>
    }
}

fn move_by_key(event: KeyboardEvent) {
    let by = match event.key().as_str() {
        "ArrowLeft" => -1,
        "ArrowRight" => 1,
        "Home" => isize::MIN,
        "End" => isize::MAX,
        _ => return,
    };
    event.prevent_default();
    navigation::move_tab(by);
}

/// Scrolls the selected tab into view, and moves the focus along if it is in the bar.
fn reveal_selected_tab() {
    let Some(tab) = browser::find(".tab-bar [role=tab][tabindex='0']") else { return };
    let Some(list) = tab.parent_element() else { return };
    let is_main = tab.previous_element_sibling().is_none();
    let most = tab.offset_left() - LEFT_MARGIN_PIXELS;
    let least = tab.offset_left() + tab.offset_width() + RIGHT_MARGIN_PIXELS - list.client_width();
    list.set_scroll_left(if is_main { 0 } else { list.scroll_left().min(most).max(least) });
    if browser::find(".tab-bar [role=tab]:focus-visible").is_some() {
        let _ = tab.focus();
    }
}

#[component]
fn Tab(agent: AgentId) -> impl IntoView {
    let store = use_store();
    let is_sub_agent = agent != MAIN;
    let count = move || store.member_count(agent).map(format::count);
    let icon = move || view! { <StatusIcon status=store.status(agent) /> };
    view! {
        <button
            type="button"
            role="tab"
            class=hue_class(agent)
            aria-selected=move || (store.is_selected(agent) && store.side_view() == SideView::Trajectory).to_string()
            tabindex=move || if store.is_selected(agent) { "0" } else { "-1" }
            aria-label=move || store.agent_name(agent)
            title=move || t!("{name}: {status}", name = store.agent_name(agent), status = store.status(agent).label())
            on:click=move |_| navigation::pick(agent, None)
        >
            {is_sub_agent.then(|| view! { <Swatch agent /> })}
            <span class="clip" dir="auto">{move || store.short_name(agent)}</span>
            {store.group_kind(agent).map(|_| view! { <span class="meta">{count}</span> })}
            {is_sub_agent.then_some(icon)}
        </button>
    }
}
