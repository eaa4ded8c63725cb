//! The timeline: a lane for each agent, of which only those in view are mounted.

use crate::model::format;
use crate::model::timeline::SCALE;
use crate::net::browser;
use crate::store::{self, Topic, navigation};
use crate::view::reactive::{Local, attribute, each, effect, html, when};
use crate::view::widgets::{agent_name, expander, group, hue, link, live_span, span};
use braid_shared::AgentId;
use leptos::prelude::*;

/// As in the style sheet.
const LANE_PIXELS: usize = 22;
const LANES_IN_VIEW: usize = 7;

/// On a narrower screen the timeline starts folded.
const ROOMY_PIXELS: i32 = 500;

/// The time that the whole width stands for. Every lane follows the same topics, so that all share one scale.
fn length() -> u64 {
    let session = store::session(&[Topic::Clock, Topic::Roster, Topic::Session]);
    session.timeline.length(if store::read_only() { 0 } else { browser::now() }, &session.state)
}

fn percent(place: u64) -> String {
    format!("{}.{}%", place * 100 / SCALE, place * 1000 / SCALE % 10)
}

/// The timeline, which can be folded away.
pub fn timeline() -> AnyView {
    let open = Local::new(browser::find("body").is_some_and(|body| body.client_width() >= ROOMY_PIXELS).into());
    let title = vec![span("name", "Timeline"), live_span("meta", || format::duration(length()))];
    let keys = [
        ("key model", "model"),
        ("key tool", "tool"),
        ("key waiting", "waiting for you"),
        ("key queued", "queued"),
        ("key critical", "critical path"),
    ];
    let legend = group("legend", keys.iter().map(|(class, label)| span(class, label)).collect());
    let head =
        group("timeline-head", vec![expander("fold-head", title, move || open.is_on(), move || open.toggle()), legend]);
    view! { <section class="timeline" aria-label="Timeline">{head} {when(move || open.is_on(), lanes)}</section> }
        .into_any()
}

fn lanes() -> AnyView {
    let (first, selected) = (Local::new(0), super::tabs::selected_place());
    let count = || store::session(&[Topic::Roster]).state.sub_agents.len() + 1;
    effect(move || {
        // A narrow screen may only now have come to this pane.
        store::watch(&[Topic::Page]);
        let (lane, top) = (selected.get(), first.peek());
        if let Some(lanes) = browser::find(".lanes").filter(|_| !(top..top + LANES_IN_VIEW).contains(&lane)) {
            lanes.set_scroll_top((lane.saturating_sub(LANES_IN_VIEW - 1) * LANE_PIXELS) as i32);
        }
    });
    let scrolled =
        move |_| first.set(browser::find(".lanes").map_or(0, |lanes| lanes.scroll_top().max(0) as usize / LANE_PIXELS));
    let keys = move || (first.get() as u64..(first.get() + LANES_IN_VIEW + 1).min(count()) as u64).collect();
    let rows = each(keys, move |at| Some(lane(store::session(&[]).agent_at(at as usize), at as usize, selected)));
    let height = attribute(move || format!("{}px", count() * LANE_PIXELS));
    view! {
        <div class="lanes" on:scroll=scrolled>
            <div class="lane-stack" style:height=height>{rows}</div>
            {html("cursor", cursor)}
        </div>
    }
    .into_any()
}

fn lane(id: AgentId, at: usize, selected: Local) -> AnyView {
    let class = attribute(move || {
        let session = store::session(&[Topic::Roster]);
        let critical = if session.timeline.is_critical(id, &session.state) { " critical" } else { "" };
        ["lane ", &hue(id), critical, if selected.get() == at { " selected" } else { "" }].concat()
    });
    // Bars are redrawn as time passes, which would swallow a click between press and release.
    let open = move |event: web_sys::PointerEvent| {
        if let Some(step) = browser::closest(&event, "[data-step]").and_then(|bar| bar.get_attribute("data-step")) {
            navigation::pick(id, step.parse().ok());
        }
    };
    let name = link("clip", navigation::link(id, None), vec![live_span("", move || agent_name(id))]);
    let top = attribute(move || format!("{}px", at * LANE_PIXELS));
    view! { <div class=class style:top=top on:pointerdown=open>{name} {html("bars", move || bars(id))}</div> }
        .into_any()
}

fn bars(id: AgentId) -> String {
    let (length, session) = (length(), store::session(&[]));
    let critical = session.timeline.is_critical(id, &session.state);
    let mut svg = String::from("<svg aria-hidden=\"true\">");
    for bar in session.timeline.lane(id).map(|lane| lane.bars(length)).unwrap_or_default() {
        let (class, x, width, step) = (bar.activity.name(), percent(bar.start), percent(bar.end - bar.start), bar.step);
        // A tooltip doubles a bar's cost, and a sliver is too narrow to rest a pointer on.
        let title =
            if bar.end - bar.start >= SCALE / 50 { ["<title>", class, "</title>"].concat() } else { String::new() };
        svg += &format!("<rect class=\"{class}\" x=\"{x}\" width=\"{width}\" data-step=\"{step}\">{title}</rect>");
        if critical {
            svg += &format!("<rect class=\"path\" x=\"{x}\" width=\"{width}\" y=\"14\" height=\"2\"/>");
        }
    }
    svg + "</svg>"
}

/// A line through all lanes, at the step that the user picked.
fn cursor() -> String {
    let session = store::session(&[Topic::Selection]);
    let shown = session.trajectories.selection();
    let time =
        shown.step.filter(|_| shown.step_picked).and_then(|step| session.timeline.lane(shown.tab)?.time_of(step));
    let line = time.map(|time| {
        let x = percent(crate::model::timeline::place(time, length()));
        format!("<svg aria-hidden=\"true\"><line x1=\"{x}\" x2=\"{x}\" y2=\"100%\"/></svg>")
    });
    line.unwrap_or_default()
}
