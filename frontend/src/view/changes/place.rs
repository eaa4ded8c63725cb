//! Keeps the keyboard's place when the button that was pressed goes, as Revert does with its hunk.

use crate::net::browser;
use leptos::prelude::request_animation_frame;
use std::cell::Cell;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement, Node};

pub const LIST: &str = ".changes .change-list";

struct Place {
    focused: Element,
    /// How many hunks were drawn before it. Rows can be drawn anew after a revert, so that is how the next is found.
    hunks_before: Option<usize>,
}

thread_local! {
    static PLACE: Cell<Option<Place>> = const { Cell::new(None) };
}

/// Remembers the button that is being pressed.
pub fn remember() {
    let Some(focused) = browser::document().active_element() else { return };
    // The focus scrolls to where it goes, which someone with a pointer has not asked for.
    let goes_to_hunk = focused.matches(".change-list :focus-visible").unwrap_or(false);
    let is_before = |hunk: &Element| {
        let position = focused.compare_document_position(hunk);
        position & Node::DOCUMENT_POSITION_PRECEDING != 0 && position & Node::DOCUMENT_POSITION_CONTAINS == 0
    };
    let hunks_before = goes_to_hunk.then(|| hunks().filter(is_before).count());
    PLACE.set(Some(Place { focused, hunks_before }));
}

/// Once the view is drawn, passes the focus from a button that has gone to the next hunk, or else to the list.
pub fn restore_soon() {
    request_animation_frame(|| {
        let Some(Place { focused, hunks_before }) = PLACE.take() else { return };
        let is_lost = browser::document().active_element().is_none_or(|it| it.tag_name() == "BODY");
        if focused.is_connected() {
            PLACE.set(Some(Place { focused, hunks_before }));
        } else if is_lost && let Some(heir) = hunks_before.and_then(line_number_of).or_else(|| browser::find(LIST)) {
            let _ = heir.focus();
            // The list and the rows come in separate answers, so this may go too.
            PLACE.set(Some(Place { focused: heir.into(), hunks_before }));
        }
    });
}

/// The first line of each hunk that is drawn.
fn hunks() -> impl Iterator<Item = Element> {
    let all = browser::document().query_selector_all(".changes .diff-line:has(.revert-hunk)").into_iter();
    all.flat_map(|all| (0..all.length()).filter_map(move |at| all.get(at)).map(JsCast::unchecked_into))
}

/// On the hunk's Revert button, one more Enter would revert it too.
fn line_number_of(hunk: usize) -> Option<HtmlElement> {
    Some(hunks().nth(hunk)?.query_selector(".number").ok()??.unchecked_into())
}
