//! The three panes, the handles between them, and the bar that chooses one on a narrow screen.

use super::reactive::{Local, attribute, live};
use super::widgets::{choice, group, maybe, nothing, span};
use super::{chat::ChatPane, sidebar::sidebar, trajectory::TrajectoryPane};
use crate::net::browser;
use crate::store::{self, Pane, Topic, navigation};
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, Event, KeyboardEvent, PointerEvent};

const PANES: [(Pane, &str); 3] = [(Pane::Sessions, "Sessions"), (Pane::Chat, "Chat"), (Pane::Trajectory, "Trajectory")];
const WIDTHS: std::ops::RangeInclusive<i32> = 160..=1600;

/// The page once it has its API.
pub fn workbench() -> AnyView {
    let exported = store::page(&[]).api.exported.is_some();
    let class = attribute(|| ["workbench show-", PANES[store::page(&[Topic::Page]).pane as usize].1].concat());
    let list = (!exported).then(sidebar);
    let choices = PANES[usize::from(exported)..].iter().map(|&(pane, name)| {
        let label = group("label", vec![span("", name), if pane == Pane::Chat { waiting() } else { nothing() }]);
        choice(label, move || store::page(&[Topic::Page]).pane == pane, move || navigation::show_pane(pane))
    });
    view! {
        <div class=class>
            {maybe(list)}
            <main><ChatPane /> <TrajectoryPane /></main>
            <nav class="panes" aria-label="Panes">{choices.collect::<Vec<_>>()}</nav>
        </div>
    }
    .into_any()
}

fn waiting() -> AnyView {
    live(|| {
        let count = store::session(&[Topic::Approvals]).state.pending_approvals.len();
        (count > 0).then(|| span("badge", &format!("{count} waiting")))
    })
}

/// Resizes the pane that it is in, by pointer or arrow keys.
pub fn handle(variable: &'static str, name: &'static str, default: usize) -> AnyView {
    let width = Local::new(default);
    let resize = move |pixels: i32| {
        let pixels = pixels.clamp(*WIDTHS.start(), *WIDTHS.end());
        browser::find("html").map(|root| root.style().set_property(variable, &format!("{pixels}px")));
        browser::store(variable, &pixels.to_string());
        width.set(pixels as usize);
    };
    if let Ok(pixels) = browser::stored(variable).parse() {
        resize(pixels);
    }
    let own = |event: &Event| event.target().map(|target| target.unchecked_into::<Element>());
    let pane = move |event: &Event| Some(own(event)?.parent_element()?.get_bounding_client_rect());
    let grab = move |event: PointerEvent| {
        event.prevent_default();
        own(&event).map(|handle| handle.set_pointer_capture(event.pointer_id()));
    };
    let drag = move |event: PointerEvent| {
        if let Some(pane) =
            pane(&event).filter(|_| own(&event).is_some_and(|it| it.has_pointer_capture(event.pointer_id())))
        {
            resize(event.client_x() - pane.left() as i32);
        }
    };
    let nudge = move |event: KeyboardEvent| match (&*event.key(), pane(&event)) {
        ("ArrowLeft", Some(pane)) => resize(pane.width() as i32 - 24),
        ("ArrowRight", Some(pane)) => resize(pane.width() as i32 + 24),
        _ => {}
    };
    view! {
        <div class="handle" role="separator" tabindex="0" aria-orientation="vertical" aria-label=name
            aria-valuemin=WIDTHS.start().to_string() aria-valuemax=WIDTHS.end().to_string()
            aria-valuenow=attribute(move || width.get().to_string())
            on:pointerdown=grab on:pointermove=drag on:keydown=nudge></div>
    }
    .into_any()
}
