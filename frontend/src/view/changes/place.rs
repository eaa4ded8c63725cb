//! Keeps the keyboard's place when the button that was pressed goes, as Revert does with its hunk.

use crate::net::browser;
use leptos::prelude::request_animation_frame;
use std::cell::RefCell;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement, Node};

pub const LIST: &str = ".changes .change-list";

thread_local! {
    /// The element that had the focus, and then those that may take over from it, the nearest first.
    static LINE: RefCell<Vec<HtmlElement>> = const { RefCell::new(Vec::new()) };
}

/// Remembers the button that is being pressed, and the hunks after it.
pub fn remember() {
    let Some(pressed) = browser::document().active_element() else { return };
    // The focus scrolls to where it goes, which someone with a pointer has not asked for.
    let is_by_keyboard = pressed.matches(":focus-visible").unwrap_or(false);
    let hunks = is_by_keyboard.then(|| hunks_after(&pressed)).flatten().unwrap_or_default();
    LINE.set([pressed.unchecked_into()].into_iter().chain(hunks).collect());
}

/// The line number at the start of each. On its Revert button, one more Enter would revert it.
fn hunks_after(element: &Element) -> Option<Vec<HtmlElement>> {
    let all = browser::document().query_selector_all(".changes .diff-line:has(.revert-hunk) > .number").ok()?;
    let follows = |hunk: &Node| element.compare_document_position(hunk) & Node::DOCUMENT_POSITION_FOLLOWING != 0;
    Some((0..all.length()).filter_map(|at| all.get(at)).filter(follows).map(JsCast::unchecked_into).collect())
}

/// Once the view is drawn, passes the focus from a button that has gone to the next hunk, or else to the list.
pub fn restore_soon() {
    request_animation_frame(|| {
        let mut line = LINE.take();
        if line.first().is_some_and(|pressed| !pressed.is_connected()) {
            line.retain(|element| element.is_connected());
            let is_lost = browser::document().active_element().is_none_or(|it| it.tag_name() == "BODY");
            if !is_lost {
                return;
            } else if let Some(heir) = line.first().cloned().or_else(|| browser::find(LIST)) {
                let _ = heir.focus();
            }
        }
        LINE.set(line);
    });
}
