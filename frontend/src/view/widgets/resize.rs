//! The edge of a pane, which resizes it by pointer or arrow keys.

use crate::net::browser;
use crate::view::reactive::local_signal;
use leptos::prelude::*;
use web_sys::{DomRect, Element, Event, KeyboardEvent, PointerEvent};

const MIN_PIXELS: i32 = 160;
const MAX_PIXELS: i32 = 1600;
const KEY_STEP_PIXELS: i32 = 24;

/// Resizes the pane that it is in, and keeps the width across reloads.
#[component]
pub fn ResizeHandle(
    /// The CSS variable that holds the pane's width.
    variable: &'static str,
    name: &'static str,
    default_width: i32,
) -> impl IntoView {
    let width = local_signal(default_width);
    let resize = move |pixels: i32| {
        let pixels = pixels.clamp(MIN_PIXELS, MAX_PIXELS);
        if let Some(root) = browser::find("html") {
            let _ = web_sys::HtmlElement::style(&root).set_property(variable, &format!("{pixels}px"));
        }
        browser::store(variable, &pixels.to_string());
        width.set(pixels);
    };
    if let Ok(pixels) = browser::stored(variable).parse() {
        resize(pixels);
    }
    let grab = |event: PointerEvent| {
        event.prevent_default();
        let _ = event_target::<Element>(&event).set_pointer_capture(event.pointer_id());
    };
    let drag = move |event: PointerEvent| {
        if event_target::<Element>(&event).has_pointer_capture(event.pointer_id())
            && let Some(pane) = pane_bounds(&event)
        {
            resize(event.client_x() - pane.left() as i32);
        }
    };
    let step = move |event: KeyboardEvent| match (event.key().as_str(), pane_bounds(&event)) {
        ("ArrowLeft", Some(pane)) => resize(pane.width() as i32 - KEY_STEP_PIXELS),
        ("ArrowRight", Some(pane)) => resize(pane.width() as i32 + KEY_STEP_PIXELS),
        _ => {}
    };
    view! {
        <div
            class="handle"
            role="separator"
            tabindex="0"
            aria-orientation="vertical"
            aria-label=name
            aria-valuemin=MIN_PIXELS.to_string()
            aria-valuemax=MAX_PIXELS.to_string()
            aria-valuenow=move || width.get().to_string()
            on:pointerdown=grab
            on:pointermove=drag
            on:keydown=step
        ></div>
    }
}

fn pane_bounds(event: &Event) -> Option<DomRect> {
    event_target::<Element>(event).parent_element().map(|pane| pane.get_bounding_client_rect())
}
