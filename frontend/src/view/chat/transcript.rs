//! The scrolling transcript. It mounts a window of rows, and stays at the bottom until the user scrolls up.

use super::rows;
use crate::model::{Status, files, format};
use crate::net::browser;
use crate::store::{self, Dialog, Topic, commands};
use crate::view::preview::prose;
use crate::view::reactive::{Local, each, effect, live, switch, when};
use crate::view::widgets::{banner, button, file_chip, folded, group, icon, live_span, maybe, opener, span};
use braid_shared::state::{SessionStatus, Source};
use braid_shared::{MAIN, text};
use leptos::{html::Div, prelude::*};
use wasm_bindgen::{JsCast, closure::Closure};

const WINDOW: usize = 40;
const FILES_SHOWN: usize = 5;

/// Within this many pixels of its end, the transcript counts as being at the bottom.
const SLACK: i32 = 24;

/// The transcript of the open session.
pub fn transcript() -> AnyView {
    let (pinned, held_from, last_top) = (Local::new(1), Local::new(0), Local::new(0));
    let count = || store::session(&[Topic::Chat]).chat.shown.len();
    let first = move || {
        let latest = count().saturating_sub(WINDOW);
        // A rewind can take back the rows that were being held in view.
        if pinned.is_on() { latest } else { held_from.get().min(latest) }
    };
    let mounted = move || store::session(&[Topic::Chat]).chat.shown[first()..].iter().map(|&row| row as u64).collect();
    let unpin = move || {
        held_from.set(untrack(first));
        pinned.set(0);
    };
    let node = NodeRef::<Div>::new();
    let scroller = move || node.try_get_untracked().flatten();
    let settle = move |resized: bool| {
        let Some(it) = scroller() else { return };
        // Following the end would pull a request from under the pointer, and could put another in its place.
        let is_aiming = || browser::find(".card .request:hover").is_some();
        if resized && pinned.peek() == 1 && !is_aiming() {
            it.set_scroll_top(it.scroll_height());
        } else if it.scroll_height() - it.scroll_top() - it.client_height() < SLACK {
            pinned.set(1);
        } else if it.scroll_top() < last_top.peek() as i32 {
            unpin();
        }
        last_top.set(it.scroll_top().max(0) as usize);
    };
    let resized = Closure::<dyn Fn()>::new(move || settle(true));
    let observer = web_sys::ResizeObserver::new(resized.as_ref().unchecked_ref()).ok().map(|it| Observer(it, resized));
    effect(move || {
        if let (Some(Observer(observer, _)), Some(it)) = (&observer, node.try_get().flatten()) {
            observer.observe(&it);
            it.first_element_child().inspect(|content| observer.observe(content));
        }
    });
    // What the user unfolds must stay where they are looking.
    let unfold =
        move |event: web_sys::MouseEvent| _ = browser::closest(&event, "[aria-expanded=false]").map(|_| unpin());
    let earlier = move || {
        unpin();
        held_from.set(held_from.peek().saturating_sub(WINDOW));
    };
    let toggled = rows::Toggled::default();
    let content = vec![
        when(move || first() > 0, move || button("quiet", "Show earlier messages", earlier)),
        each(mounted, move |row| rows::row(row as usize, &toggled)),
        draft(),
        live(queued),
        live(standing),
        live(produced),
    ];
    let down = move || {
        pinned.set(1);
        settle(true);
    };
    view! {
        <div class="transcript">
            <div class="scroller" tabindex="0" role="group" aria-label="Transcript" node_ref=node
                on:scroll=move |_| settle(false) on:click:capture=unfold>{group("rows", content)}</div>
            {when(move || !pinned.is_on(), move || button("jump-down", "Jump to latest", down))}
        </div>
    }
    .into_any()
}

/// Stops observing when the view goes, before its callback is freed.
struct Observer(
    web_sys::ResizeObserver,
    #[expect(dead_code, reason = "kept alive for the observer")] Closure<dyn Fn()>,
);

impl Drop for Observer {
    fn drop(&mut self) {
        self.0.disconnect();
    }
}

fn draft() -> AnyView {
    let draft = |read: fn(&braid_shared::Draft) -> String| {
        store::session(&[Topic::Draft(MAIN)]).drafts.of(MAIN).map(read).unwrap_or_default()
    };
    let reasons = move || !draft(|draft| text::head(&draft.reasoning, 4).into()).is_empty();
    let reasoning = move || live_span("plain", move || draft(|draft| text::tail(&draft.reasoning, 8192).into()));
    switch(
        || store::session(&[Topic::Agent(MAIN)]).draft_id(MAIN),
        move |_| {
            Some(group("draft", vec![when(reasons, move || folded("Reasoning", reasoning)), prose::streaming(MAIN)]))
        },
    )
}

fn queued() -> Option<AnyView> {
    let session = store::session(&[Topic::Chat]);
    let messages = session.state.main.inbox.iter().filter(|input| input.source == Source::User);
    Some(group("contents", messages.map(|input| rows::user_message(input, None)).collect()))
}

/// Where the run stands, with the way on if it has stopped short.
fn standing() -> Option<AnyView> {
    let session = store::session(&[Topic::Session, Topic::Chat, Topic::Approvals]);
    let (state, main) = (&session.state, &session.state.main);
    let way_on = |label| button("primary", label, commands::resume);
    let stop = || button("", "End the run", commands::stop_all);
    Some(match state.status() {
        _ if store::read_only() => return None,
        SessionStatus::Interrupted => banner(
            "banner warning",
            &["Interrupted. ", &crate::model::words::reason(state.suspended.as_ref()?)].concat(),
            vec![way_on("Resume"), stop()],
        ),
        SessionStatus::Paused => {
            group("actions", vec![way_on("Continue"), opener("", "Change budget", Dialog::Options), stop()])
        }
        SessionStatus::Failed => {
            group("actions", vec![way_on("Retry"), opener("", "Change provider", Dialog::Provider)])
        }
        SessionStatus::Running if main.is_live() && main.finished_steps == main.steps.len() => {
            let note = session.retry_note(MAIN).unwrap_or_else(|| "Working…".into());
            group("working", vec![icon(Status::Running), span("", &note)])
        }
        _ => return None,
    })
}

/// The files that the agents left, once they rest.
fn produced() -> Option<AnyView> {
    let state = &store::session(&[Topic::Session]).state;
    (state.status() != SessionStatus::Running).then(|| store::watch(&[Topic::Files]))?;
    let files = Some(files::produced(state)).filter(|files| !files.is_empty())?;
    let newest = files.iter().rev().take(FILES_SHOWN).filter_map(|file| {
        let doubt = files::is_guessed(state, &file.path, u64::MAX).then(|| span("tag", "guess"));
        Some(group("label", vec![file_chip(&file.path, file.after.clone()?), maybe(doubt)]))
    });
    let mut chips: Vec<_> = std::iter::once(span("meta", &format::plural(files.len(), "file"))).chain(newest).collect();
    if files.len() > FILES_SHOWN {
        chips.push(button("quiet", "Show all files", || {
            store::navigation::go(&store::navigation::link(MAIN, None));
            store::navigation::show_aspect(store::Aspect::Files);
        }));
    }
    Some(group("chips produced", chips))
}
