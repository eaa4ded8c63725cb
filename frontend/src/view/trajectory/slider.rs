//! A tab's step slider, with its marks and the buttons beside it.

use crate::net::browser;
use crate::store::{self, Dialog, Topic, navigation};
use crate::view::reactive::{effect, html, live};
use crate::view::widgets::{button, group, live_span, opener, span, symbol_button, value_of};
use braid_shared::AgentId;
use leptos::prelude::*;
use wasm_bindgen::JsCast;

/// With more steps than this, only those that failed have a dot.
const DOTTED: usize = 40;

/// The step on show from 1, and how many there are.
fn position(tab: AgentId) -> (usize, usize) {
    let session = store::session(&[Topic::Selection, Topic::Agent(tab)]);
    let steps = session.trajectories.of(tab).map_or(0, |trajectory| trajectory.executions.len());
    (session.trajectories.selection().step.map_or(0, |step| step + 1).min(steps), steps)
}

fn caption(tab: AgentId) -> String {
    match position(tab) {
        (_, 0) => "No steps".into(),
        (step, steps) => format!("Step {step} of {steps}"),
    }
}

/// The slider's row.
pub fn slider(tab: AgentId) -> AnyView {
    // A range clamps its value to its bounds, so those must be set first.
    effect(move || {
        let (step, steps) = position(tab);
        if let Some(range) = browser::find(".slider input").map(|it| it.unchecked_into::<web_sys::HtmlInputElement>()) {
            range.set_disabled(steps == 0);
            range.set_max(&steps.max(1).to_string());
            range.set_value(&step.to_string());
            let _ = range.set_attribute("aria-valuetext", &caption(tab));
        }
    });
    let moved = move |event: web_sys::Event| {
        navigation::pick(tab, value_of(&event).parse::<usize>().ok().and_then(|step| step.checked_sub(1)));
    };
    let range = view! { <input type="range" aria-label="Step" min="1" on:input=moved /> }.into_any();
    let retry = live(move || {
        let session = store::session(&[Topic::Selection, Topic::Status(tab), Topic::Rewinds]);
        let has_ended = session.trajectories.of(tab).is_some_and(|it| it.completed);
        let id =
            tab.task().filter(|_| has_ended && !store::read_only() && !session.chat.is_rewound(tab, &session.state))?;
        Some(opener("", "Retry from here", Dialog::Retry(id, Some(session.trajectories.selection().step?))))
    });
    let live_state = || {
        Some(match store::session(&[Topic::Selection]).trajectories.selection().tab_picked {
            true => button("", "Jump to live", navigation::jump_to_live),
            false => span("meta", "Following live"),
        })
    };
    let copy_link = move || {
        let (location, step) = (browser::window().location(), store::session(&[]).trajectories.selection().step);
        let page = location.href().unwrap_or_default();
        store::copy(&[page.split('#').next().unwrap_or_default(), &navigation::link(tab, step)].concat());
    };
    let parts = vec![
        symbol_button("‹", "Previous step", || navigation::move_step(-1)),
        symbol_button("›", "Next step", || navigation::move_step(1)),
        group("track", vec![html("marks", move || marks(tab)), range]),
        live_span("meta caption", move || caption(tab)),
        group(
            "actions",
            vec![
                symbol_button("#", "Copy a link to this step", copy_link),
                retry,
                group("live", vec![live(live_state)]),
            ],
        ),
    ];
    group("slider", parts)
}

fn marks(tab: AgentId) -> String {
    let ((step, steps), session) = (position(tab), store::session(&[]));
    let failed = session.trajectories.of(tab).map_or(&[][..], |trajectory| &trajectory.failed);
    let place = |at: usize| at * 1000 / steps.saturating_sub(1).max(1);
    let percent = |place: usize| format!("{}.{}%", place / 10, place % 10);
    let dot = |class: &str, place| format!("<circle class=\"{class}\" cx=\"{}\" cy=\"50%\" r=\"4\"/>", percent(place));
    let line =
        |class: &str, place| format!("<line class=\"{class}\" x2=\"{}\" y1=\"50%\" y2=\"50%\"/>", percent(place));
    let mut svg =
        ["<svg aria-hidden=\"true\">", &line("ahead", 1000), &line("behind", place(step.saturating_sub(1)))].concat();
    for at in 0..if steps <= DOTTED { steps } else { 0 } {
        svg += &dot(if at < step { "behind" } else { "ahead" }, place(at));
    }
    let mut marked = [false; 101];
    for place in failed.iter().map(|at| place(*at)) {
        if marked.get_mut(place / 10).is_some_and(|marked| !std::mem::replace(marked, true)) {
            svg += &format!("<text class=\"failed\" x=\"{}\" y=\"4\">×</text>{}", percent(place), dot("failed", place));
        }
    }
    svg + "</svg>"
}
