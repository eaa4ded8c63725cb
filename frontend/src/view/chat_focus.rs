//! Keeps the keyboard's place in the chat, where a button often goes once it is used.
//!
//! Left to itself the focus would fall to the body, and what the user types next would run as shortcuts.

use crate::net::browser;
use leptos::prelude::request_animation_frame;
use std::cell::{Cell, RefCell};
use wasm_bindgen::prelude::*;
use web_sys::{Element, Event, MouseEvent};

#[wasm_bindgen]
extern "C" {
    type MutationObserver;

    #[wasm_bindgen(constructor)]
    fn new(on_change: &JsValue) -> MutationObserver;

    #[wasm_bindgen(method)]
    fn observe(this: &MutationObserver, target: &JsValue, options: &JsValue);
}

thread_local! {
    /// The element of the chat that has the focus, or will have it again when the open dialog closes.
    static FOCUSED: RefCell<Option<Element>> = const { RefCell::new(None) };
    static USES_TOUCH: Cell<bool> = const { Cell::new(false) };
    static PRESSED_BUTTON: Cell<bool> = const { Cell::new(false) };
}

/// Starts following the focus.
pub fn listen() {
    let document = browser::document();
    browser::listen(&document, "focusin", |event| remember(&event, ".chat *"));
    browser::listen(&document, "pointerdown", |event| {
        USES_TOUCH.set(browser::property(&event, "pointerType") == "touch");
    });
    browser::listen(&document, "keydown", |_| USES_TOUCH.set(false));
    browser::listen(&document, "mousedown", on_press);
    // Browsers differ in whether they report that the focused element was removed.
    let on_change = Closure::<dyn Fn()>::new(replace_if_gone).into_js_value();
    let options = js_sys::JSON::parse(r#"{"childList":true,"subtree":true}"#).unwrap_or_default();
    MutationObserver::new(&on_change).observe(&document, &options);
}

fn remember(event: &Event, selector: &str) {
    if browser::closest(event, "dialog").is_none() {
        FOCUSED.set(browser::closest(event, selector));
    }
}

fn on_press(event: Event) {
    if event.unchecked_ref::<MouseEvent>().detail() <= 1 {
        // Safari gives a button no focus when it is clicked.
        remember(&event, ".chat button");
        PRESSED_BUTTON.set(browser::closest(&event, ".chat button").is_some());
    } else if PRESSED_BUTTON.get() {
        // The second half of a double click lands where the button was, and would take the focus there.
        event.prevent_default();
    }
}

fn replace_if_gone() {
    let is_gone = FOCUSED.with_borrow(|focused| focused.as_ref().is_some_and(|element| !element.is_connected()));
    if is_gone && browser::find("dialog[open]").is_none() {
        FOCUSED.set(None);
        move_on();
    }
}

/// Puts the focus where the user types next, once the dialog that is closing has gone.
pub fn move_on_soon() {
    request_animation_frame(move_on);
}

/// Never to a request's button, which the next key would press. On a touch screen, a field would raise the keyboard.
fn move_on() {
    let heirs: &[&str] = if USES_TOUCH.get() {
        &[".inbox", ".composer"]
    } else {
        &[".request textarea", ".inbox", ".composer textarea"]
    };
    if let Some(heir) = heirs.iter().find_map(|selector| browser::find(selector)) {
        let _ = heir.focus();
    }
}
