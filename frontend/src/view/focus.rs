//! Keeps the keyboard's place in the trajectory pane, whose controls are built anew as its tab or step changes.

use crate::net::browser;
use leptos::prelude::request_animation_frame;
use std::cell::Cell;
use wasm_bindgen::JsCast;
use web_sys::{Element, Event, HtmlElement};

/// Controls whose like in the next tab may take over the focus. Stop is not one, as it would stop another agent.
const INTERCHANGEABLE: &str = ".panel :is(.slider, .step-head) :is(button, input)";

thread_local! {
    /// The element of a tab that has the focus, or had it when it was removed.
    static FOCUSED: Cell<Option<Element>> = const { Cell::new(None) };
}

/// Starts following the focus.
pub fn listen() {
    let remember = |event: Event| {
        FOCUSED.set(browser::closest(&event, ".panel").and_then(|_| event.target()?.dyn_into().ok()));
    };
    browser::listen(&browser::document(), "focusin", remember);
    // A click on nothing in particular gives up the focus without another element's getting it.
    browser::listen(&browser::document(), "pointerdown", |event| {
        if browser::closest(&event, ".panel").is_none() {
            FOCUSED.set(None);
        }
    });
}

/// Once the pane is drawn, passes the focus from an element that has gone to its like, or else to the step's body.
pub fn restore_soon() {
    request_animation_frame(|| {
        let Some(focused) = FOCUSED.take() else { return };
        if focused.is_connected() {
            FOCUSED.set(Some(focused));
        } else if let Some(heir) = like_of(&focused).or_else(|| browser::find(".panel > .step-body")) {
            let _ = heir.focus();
        }
    });
}

fn like_of(gone: &Element) -> Option<HtmlElement> {
    let looks = |element: &Element| (element.tag_name(), element.text_content());
    let controls = browser::document().query_selector_all(INTERCHANGEABLE).ok()?;
    let mut controls = (0..controls.length()).filter_map(|at| controls.get(at)?.dyn_into::<HtmlElement>().ok());
    controls.find(|control| looks(control) == looks(gone) && !control.has_attribute("disabled"))
}
