//! Which part of a batch's table is in sight: by scrolling, by the keyboard, or by following the rows at work.

use super::table::Rows;
use crate::model::batch::Query;
use crate::net::browser;
use crate::store::{batches, use_store};
use crate::view::reactive::local_signal;
use crate::view::resize::ResizeWatcher;
use braid_shared::CallId;
use leptos::{html, prelude::*};
use std::ops::Range;
use web_sys::{Event, KeyboardEvent};

/// The lowest that the style sheet makes a row.
const MIN_ROW_PIXELS: f64 = 34.0;

/// How many rows are mounted above those in sight, so that a scroll upward shows no gap.
const ROWS_ABOVE: usize = 4;

/// The height of so many rows, in CSS. They are higher where a finger must hit them.
pub fn rows_high(count: usize) -> String {
    format!("calc({count} * var(--row-height))")
}

/// Rows are counted by their position in the listing.
#[derive(Clone, Copy)]
pub struct Viewport {
    pub scroller: NodeRef<html::Div>,
    batch: CallId,
    count: Memo<usize>,
    first_in_sight: RwSignal<usize>,
    cursor: RwSignal<usize>,
}

impl Viewport {
    pub fn new(batch: CallId, rows: Rows, count: Memo<usize>, query: RwSignal<Query>) -> Self {
        let store = use_store();
        let cursor = local_signal(batches::table_place(batch).cursor);
        let viewport = Self { scroller: NodeRef::new(), batch, count, first_in_sight: local_signal(0), cursor };
        Effect::new(move || {
            // On a narrow screen the table cannot scroll until its pane is shown.
            store.pane();
            request_animation_frame(move || viewport.restore());
        });
        // Rows are higher in a narrow window, which brings others in sight without a scroll.
        Effect::new(move |_| ResizeWatcher::new(&viewport.scroller.get()?.into(), move || viewport.measure()));
        Effect::watch(move || query.track(), move |_, _, _| viewport.start_over(), false);
        Effect::new(move || {
            let front = store.batch_front(batch).filter(|_| batches::table_place(batch).scroll_top.is_none());
            // A row must not slip away from under the pointer.
            if let Some(index) = front.filter(|_| browser::find(".batch-rows:hover").is_none()) {
                let position = untrack(|| rows.with(|listing| listing.position_of(index)));
                request_animation_frame(move || position.into_iter().for_each(|position| viewport.reveal(position)));
            }
        });
        viewport
    }

    /// The rows to mount. The window bounds what can be in sight, whatever size the pane has.
    pub fn mounted(self) -> Range<usize> {
        let window_pixels = browser::window().inner_height().ok().and_then(|height| height.as_f64()).unwrap_or(0.0);
        let screen_pixels = browser::property(&browser::property(&browser::window(), "screen"), "height").as_f64();
        let in_sight = (window_pixels.max(screen_pixels.unwrap_or(0.0)) / MIN_ROW_PIXELS) as usize;
        let first = self.first_in_sight.get().min(self.count.get().saturating_sub(1));
        first.saturating_sub(ROWS_ABOVE)..self.count.get().min(first + in_sight + 1)
    }

    /// The one row that Tab leads to: the cursor's, or if that is not mounted, the first in sight.
    pub fn tab_stop(self) -> usize {
        let (cursor, mounted) = (self.cursor.get(), self.mounted());
        if mounted.contains(&cursor) { cursor } else { self.first_in_sight.get().min(mounted.end.saturating_sub(1)) }
    }

    /// The scroller and the height of a row, unless the table is hidden or has gone.
    fn geometry(self) -> Option<(web_sys::HtmlDivElement, i32)> {
        let scroller = self.scroller.try_get_untracked()??;
        let row_pixels = scroller.query_selector(".headings").ok()??.client_height();
        (row_pixels > 0).then_some((scroller, row_pixels))
    }

    pub fn measure(self) {
        let Some((scroller, row_pixels)) = self.geometry() else { return };
        let top = scroller.scroll_top().max(0);
        let first = (top / row_pixels) as usize;
        if first != self.first_in_sight.get_untracked() {
            self.first_in_sight.set(first);
        }
        batches::keep_place(self.batch, |place| place.scroll_top = place.scroll_top.map(|_| top));
    }

    pub fn stop_following(self) {
        let top = self.geometry().map_or(0, |(scroller, _)| scroller.scroll_top());
        batches::keep_place(self.batch, |place| _ = place.scroll_top.get_or_insert(top));
    }

    fn scroll_to(self, top: i32) {
        if let Some((scroller, _)) = self.geometry() {
            scroller.set_scroll_top(top);
            self.measure();
        }
    }

    fn restore(self) {
        if let Some(top) = batches::table_place(self.batch).scroll_top {
            self.scroll_to(top);
        }
    }

    fn start_over(self) {
        self.scroll_to(0);
        self.stop_following();
        self.set_cursor(0);
    }

    /// Scrolls no further than it takes to have a row in sight, below the headings.
    fn reveal(self, position: usize) {
        let Some((scroller, row_pixels)) = self.geometry() else { return };
        let most = position as i32 * row_pixels;
        let least = most + 2 * row_pixels - scroller.client_height();
        self.scroll_to(scroller.scroll_top().max(least).min(most));
    }

    fn set_cursor(self, position: usize) {
        self.cursor.set(position);
        batches::keep_place(self.batch, |place| place.cursor = position);
    }

    pub fn note_focus(self, event: &Event) {
        self.stop_following();
        if let Some(position) = position_at(event) {
            self.set_cursor(position);
        }
    }

    pub fn move_by_key(self, event: &KeyboardEvent) {
        let Some((scroller, row_pixels)) = self.geometry() else { return };
        let page = (scroller.client_height() / row_pixels - 1).max(1) as isize;
        let by = match event.key().as_str() {
            "ArrowUp" => -1,
            "ArrowDown" => 1,
            "PageUp" => -page,
            "PageDown" => page,
            "Home" => isize::MIN,
            "End" => isize::MAX,
            _ => return,
        };
        event.prevent_default();
        // From outside the rows, an arrow only enters them.
        let by = if position_at(event).is_none() && matches!(by, -1 | 1) { 0 } else { by };
        let last = self.count.get_untracked().saturating_sub(1);
        let position = untrack(|| self.tab_stop()).saturating_add_signed(by).min(last);
        self.set_cursor(position);
        self.reveal(position);
        // The row that has the focus may be about to go, and the next key must not be lost with it.
        if !matches!(by, -1..=1) {
            let _ = scroller.focus();
        }
        request_animation_frame(|| browser::focus(".batch-rows .item > [tabindex='0']"));
    }
}

/// The position of the row that an event happened in.
fn position_at(event: &Event) -> Option<usize> {
    let row_index: usize = browser::closest(event, "[role=row]")?.get_attribute("aria-rowindex")?.parse().ok()?;
    // ARIA counts from 1, and the headings come first.
    row_index.checked_sub(2)
}
