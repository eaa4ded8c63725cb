//! Keeps the open session up to date: reads its stream, and resumes it from the last record whenever it breaks.

use super::{
    StreamState, Topic, access, announce_everything, commands, data, edit, grants, navigation, page, resources,
    session, topics,
};
use crate::net::stream::{self, Arrival};
use crate::net::{api::Failure, browser, stream_quota};
use braid_shared::Frame;
use std::{cell::Cell, rc::Rc};
use web_sys::AbortController;

/// The server sends heartbeats, so a connection that is silent for this long is dead.
const SILENCE_MILLIS: u64 = 50_000;
const CHECK_MILLIS: u64 = 250;

/// How often a tab that may not keep a stream open catches up.
const POLL_MILLIS: u64 = 750;
const HIDDEN_POLL_MILLIS: u64 = 4000;

/// The most that the page holds of long results. Any more are fetched when they are shown.
const MAX_LONG_RESULT_BYTES: usize = 16 << 20;

struct Connection {
    abort: AbortController,
    heard_at: Cell<u64>,
    caught_up: Cell<bool>,
}

thread_local! {
    static CURRENT: Cell<Option<AbortController>> = const { Cell::new(None) };
}

/// Closes the stream of the session that was open.
pub fn stop() {
    if let Some(abort) = CURRENT.take() {
        abort.abort();
    }
}

/// Follows the open session until another is opened.
pub async fn follow(generation: u32) {
    let mut delay = 0;
    stream_quota::claim();
    while page().session_generation == generation {
        let Ok(abort) = AbortController::new() else { return };
        CURRENT.set(Some(abort.clone()));
        let connection =
            Rc::new(Connection { abort, heard_at: Cell::new(browser::now()), caught_up: Cell::new(false) });
        browser::spawn(close_when_due(connection.clone(), generation));

        let api = page().api.clone();
        let held: usize = session().state.long_results().map(|result| result.result.len()).sum();
        let room = MAX_LONG_RESULT_BYTES.saturating_sub(held);
        let path = commands::path(&format!("/events?after={}&long_results={room}", session().state.seq));
        let signal = connection.abort.signal();
        let ended = stream::read(&api, &path, &signal, &mut |arrival| receive(arrival, &connection)).await;
        // A healthy stream is only closed from this side to leave its connection to another tab.
        let is_polling = signal.aborted() && connection.caught_up.get();
        connection.abort.abort();
        if page().session_generation != generation {
            return;
        }

        match ended {
            Err(failure @ (Failure::WrongToken | Failure::Version(_))) => access::deny(failure),
            Err(Failure::Refused(status, reason)) if !matches!(status, 429 | 502..=504) => {
                edit(&[Topic::Page]).stream = StreamState::Failed(reason);
                return;
            }
            _ if is_polling => delay = if browser::document().hidden() { HIDDEN_POLL_MILLIS } else { POLL_MILLIS },
            _ => {
                delay = if connection.caught_up.get() { CHECK_MILLIS } else { (delay * 2).clamp(500, 3000) };
                if page().stream == StreamState::Live {
                    edit(&[Topic::Page]).stream = StreamState::Lost;
                }
            }
        }
        let until = browser::now() + delay;
        while browser::now() < until && !(is_polling && stream_quota::may_stream()) {
            browser::sleep(CHECK_MILLIS).await;
        }
    }
}

/// Ends a connection that is dead, is no longer wanted, or has caught up in a tab that may not keep it.
async fn close_when_due(connection: Rc<Connection>, generation: u32) {
    while !connection.abort.signal().aborted() {
        // Read before the wait, so that the drafts that follow `CaughtUp` have time to arrive.
        let caught_up = connection.caught_up.get();
        browser::sleep(CHECK_MILLIS).await;
        let is_dead = browser::now() > connection.heard_at.get() + SILENCE_MILLIS;
        if is_dead {
            connection.caught_up.set(false);
        }
        if is_dead || page().session_generation != generation || (caught_up && !stream_quota::may_stream()) {
            connection.abort.abort();
        }
    }
}

fn receive(arrival: Arrival, connection: &Connection) {
    let is_loading = page().stream == StreamState::Loading;
    match arrival {
        Arrival::Frame(frame) => {
            data().session.borrow_mut().apply(&frame, &mut topics::pending());
            if matches!(frame, Frame::CaughtUp) {
                connection.caught_up.set(true);
                go_live(is_loading);
            }
        }
        Arrival::EndOfBatch => {
            connection.heard_at.set(browser::now());
            // The history is drawn once, when all of it has arrived.
            if is_loading { topics::pending().clear() } else { topics::redraw_soon() }
        }
    }
}

fn go_live(was_loading: bool) {
    // What failed while the server was out of reach says that it still is.
    if page().stream == StreamState::Lost && page().dialog.is_none() {
        super::dismiss_feedback();
    }
    if page().stream != StreamState::Live {
        edit(&[Topic::Page]).stream = StreamState::Live;
        resources::forget_failures();
        grants::refresh();
    }
    if was_loading {
        announce_everything();
        navigation::show_addressed_step();
    }
}
