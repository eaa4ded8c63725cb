//! The scrolling transcript. It mounts a window of rows, and stays at the bottom until the user scrolls up.

use super::messages::{DraftReply, UserMessage};
use super::rows::{ChatRow, ToggledHeadings};
use super::run::{ProducedFiles, RunStatus};
use crate::net::browser;
use crate::store::{self, use_store};
use crate::t;
use crate::view::reactive::{For, Keyed, Show, local_memo, local_signal};
use crate::view::resize::ResizeWatcher;
use crate::view::widgets::Button;
use braid_shared::MAIN;
use leptos::{html, prelude::*};
use web_sys::{Element, MouseEvent};

const PAGE_ROWS: usize = 40;

/// Within this many pixels of its end, the transcript counts as being at the bottom.
const BOTTOM_PIXELS: i32 = 24;

/// For this long after a redraw, the view may move up by itself: WebKit lays out between a row's going and the next's coming.
const SETTLE_MILLIS: u64 = 500;

/// For this long after a press, a key or a turn of the wheel, any move counts as the user's.
const GESTURE_MILLIS: u64 = 1000;

/// Which rows are mounted.
#[derive(Clone, Copy, PartialEq)]
enum Window {
    /// The latest, and the view scrolls along with them.
    Following,
    /// All from this one on, so that nothing moves under the reader.
    HeldFrom(usize),
}

#[component]
pub fn Transcript() -> impl IntoView {
    let store = use_store();
    let toggled = ToggledHeadings::new();
    let window = local_signal(Window::Following);
    let first = local_memo(move || {
        let latest = store.shown_rows().len().saturating_sub(PAGE_ROWS);
        match window.get() {
            Window::Following => latest,
            // A rewind can take back the rows that were being held in view.
            Window::HeldFrom(first) => first.min(latest),
        }
    });
    let mounted = move || store.shown_rows().get(first.get()..).unwrap_or_default().to_vec();
    let is_following = move || window.get() == Window::Following;
    let hold = move || window.set(Window::HeldFrom(first.get()));

    let scroller = NodeRef::<html::Div>::new();
    let last_top = local_signal(0);
    let touched_at = local_signal(0);
    let touch = move || touched_at.set(browser::now());
    let go_to_end = move |scroller: &Element| {
        scroller.set_scroll_top(scroller.scroll_height());
        last_top.set(scroller.scroll_top());
    };
    let on_scroll = move || {
        let Some(scroller) = scroller.try_get().flatten() else { return };
        let (top, now) = (scroller.scroll_top(), browser::now());
        let is_browsers_move = now < store::redrawn_at() + SETTLE_MILLIS && now > touched_at.get() + GESTURE_MILLIS;
        if scroller.scroll_height() - top - scroller.client_height() < BOTTOM_PIXELS {
            window.set(Window::Following);
        } else if is_following() && is_browsers_move {
            return go_to_end(&scroller);
        } else if top < last_top.get() {
            hold();
        }
        last_top.set(top);
    };
    let follow_end = move || {
        let Some(scroller) = scroller.try_get().flatten() else { return };
        if is_following() { go_to_end(&scroller) } else { on_scroll() }
    };
    // The effect keeps the watcher as its value, and so drops it with the view.
    Effect::new(move |_| ResizeWatcher::new(&scroller.get()?.into(), follow_end));

    // What the user unfolds must stay where they are looking.
    let hold_on_unfold = move |event: MouseEvent| {
        if browser::closest(&event, "[aria-expanded=false]").is_some() {
            hold();
        }
    };
    let show_earlier = move || {
        // The browser keeps the reader's place by itself, except at the very top, which is where this button is.
        let place = browser::find(".transcript .earlier + *").map(|row| (top_of(&row), row));
        window.set(Window::HeldFrom(first.get().saturating_sub(PAGE_ROWS)));
        request_animation_frame(move || {
            let (Some(scroller), Some((top, row))) = (scroller.try_get().flatten(), place) else { return };
            let wanted = scroller.scroll_top() + (top_of(&row) - top).round() as i32;
            // At the very end the window would follow again, and drop the rows that were just asked for.
            scroller.set_scroll_top(wanted.min(scroller.scroll_height() - scroller.client_height() - BOTTOM_PIXELS));
            let _ = scroller.focus();
        });
    };
    let show_latest = move || {
        window.set(Window::Following);
        follow_end();
    };
    let messages_sent = local_memo(move || store.messages_sent());
    Effect::watch(move || messages_sent.get(), move |_, _, _| show_latest(), false);
    let jump_to_latest = move || {
        show_latest();
        browser::focus(".transcript .scroller");
    };
    view! {
        <div class="transcript">
            <div
                class="scroller"
                tabindex="0"
                role="group"
                aria-label=t!("Transcript")
                node_ref=scroller
                on:scroll=move |_| on_scroll()
                on:wheel=move |_| touch()
                on:pointerdown=move |_| touch()
                on:keydown=move |_| touch()
                on:click:capture=hold_on_unfold
            >
                <div class="rows">
                    <Show when=move || first.get() != 0>
                        <Button class="quiet earlier" on_click=show_earlier>{t!("Show earlier messages")}</Button>
                    </Show>
                    <For each=mounted key=|row| *row let:row>
                        <ChatRow row toggled />
                    </For>
                    <Keyed key=move || store.draft_id(MAIN) let:_draft>
                        <DraftReply />
                    </Keyed>
                    <For each=move || store.queued_messages() key=|input| input.seq let:input>
                        <UserMessage input />
                    </For>
                    <RunStatus />
                    <ProducedFiles />
                </div>
            </div>
            <Show when=move || !is_following()>
                <Button class="jump-down" on_click=jump_to_latest>{t!("Jump to latest")}</Button>
            </Show>
        </div>
    }
}

fn top_of(element: &Element) -> f64 {
    element.get_bounding_client_rect().top()
}
