//! The timeline: a lane for each agent, of which only those in view are mounted.

use super::tabs::selected_position;
use crate::model::timeline::{self, Activity};
use crate::model::{charts, format};
use crate::net::browser;
use crate::store::{navigation, use_store};
use crate::t;
use crate::view::reactive::{For, Show, local_signal};
use crate::view::widgets::{Expander, hue_class};
use leptos::{html, prelude::*};
use web_sys::{Element, Event, PointerEvent};

/// The most that the style sheet shows at once.
const LANES_IN_VIEW: usize = 7;

/// On a screen that is narrower or lower than this, the timeline starts folded.
const MIN_OPEN_PIXELS: i32 = 500;

/// The height of so many lanes, in CSS. They are higher where a finger must hit them.
fn lanes_high(count: usize) -> String {
    format!("calc({count} * var(--lane-height))")
}

#[component]
pub fn Timeline() -> impl IntoView {
    let store = use_store();
    let has_room = |viewport: Element| viewport.client_width().min(viewport.client_height()) >= MIN_OPEN_PIXELS;
    let open = local_signal(document().document_element().is_some_and(has_room));
    let key = |activity: Activity| view! { <span class=format!("key {}", activity.name())>{activity.label()}</span> };
    view! {
        <section class="timeline" aria-label=t!("Timeline")>
            <div class="timeline-head">
                <Expander class="fold-head" open=move || open.get() on_toggle=move || open.set(!open.get())>
                    <span class="name">{t!("Timeline")}</span>
                    <span class="meta">{move || format::duration(store.timeline_length())}</span>
                </Expander>
                <div class="legend">
                    {Activity::ALL.map(key)}
                    <span class="key critical">{t!("critical path")}</span>
                </div>
            </div>
            <Show when=move || open.get()>
                <Lanes />
            </Show>
        </section>
    }
}

#[component]
fn Lanes() -> impl IntoView {
    let store = use_store();
    let selected = selected_position();
    let first_in_view = local_signal(0);
    let count = move || store.sub_agents().len() + 1;
    // The one more is partly in view while the lanes scroll.
    let mounted = move || first_in_view.get()..count().min(first_in_view.get() + LANES_IN_VIEW + 1);
    let lane_pixels = move |scroller: &Element| (scroller.scroll_height() as usize / untrack(count)).max(1);
    let on_scroll = move |event: Event| {
        let scroller = event_target::<Element>(&event);
        first_in_view.set(scroller.scroll_top().max(0) as usize / lane_pixels(&scroller));
    };

    let scroller = NodeRef::<html::Div>::new();
    Effect::new(move || {
        // On a narrow screen the lanes cannot scroll until their pane is shown.
        store.pane();
        let lane = selected.get();
        let first = first_in_view.get_untracked();
        let Some(scroller) = scroller.get() else { return };
        let pixels = lane_pixels(&scroller);
        let in_view = (scroller.client_height() as usize / pixels).max(1);
        if !(first..first + in_view).contains(&lane) {
            scroller.set_scroll_top((lane.saturating_sub(in_view - 1) * pixels) as i32);
        }
    });

    let cursor = move || match store.picked_step_time() {
        Some(time) => charts::cursor(timeline::position(time, store.timeline_length())),
        None => String::new(),
    };
    view! {
        <div class="lanes" node_ref=scroller on:scroll=on_scroll>
            <div class="lane-stack" style:height=move || lanes_high(count())>
                <For each=mounted key=|position| *position let:position>
                    <Lane position selected />
                </For>
            </div>
            <div class="cursor" inner_html=cursor></div>
        </div>
    }
}

#[component]
fn Lane(position: usize, selected: Memo<usize>) -> impl IntoView {
    let store = use_store();
    let agent = store.agent_at(position);
    let bars = move || match store.lane(agent) {
        Some(lane) => charts::lane_bars(&lane, store.timeline_length(), store.is_critical(agent)),
        None => String::new(),
    };
    let label = move || match store.agent_name(agent) {
        name if store.is_critical(agent) => t!("{name}, on the critical path", name),
        name => name,
    };
    // Bars are redrawn as time passes, which would swallow a click between press and release.
    let pick_step = move |event: PointerEvent| {
        if let Some(step) = browser::closest(&event, "[data-step]").and_then(|bar| bar.get_attribute("data-step")) {
            navigation::pick(agent, step.parse().ok());
        }
    };
    view! {
        <div
            class=format!("lane {}", hue_class(agent))
            class:selected=move || selected.get() == position
            style:top=move || lanes_high(position)
            on:pointerdown=pick_step
        >
            <a class="clip" href=navigation::link(agent, None) aria-label=label title=label>
                <span dir="auto">{move || store.short_name(agent)}</span>
            </a>
            <div class="bars" inner_html=bars></div>
        </div>
    }
}
