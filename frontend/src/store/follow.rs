//! Keeps the open session up to date: reads its stream, and resumes it from the last record whenever it breaks.

use super::{
    Link, Topic, access, announce_everything, commands, edit, navigation, page, redraw_soon, resources, store,
};
use crate::net::{api::Failure, browser, slots, stream};
use braid_shared::Frame;
use std::{cell::Cell, rc::Rc};
use web_sys::AbortController;

/// The server sends heartbeats, so a connection that is silent for this long is dead.
const SILENCE_MILLIS: u64 = 50_000;
const WATCH_MILLIS: u64 = 250;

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
    CURRENT.take().inspect(AbortController::abort);
}

/// Follows the open session until another is opened.
pub async fn follow(visit: u32) -> Option<()> {
    let mut delay = 0;
    slots::claim();
    while page(&[]).visit == visit {
        let (abort, heard_at) = (AbortController::new().ok()?, Cell::new(browser::now()));
        CURRENT.set(Some(abort.clone()));
        let connection = Rc::new(Connection { abort, heard_at, caught_up: Cell::new(false) });
        browser::spawn(watch(connection.clone(), visit));
        let api = page(&[]).api.clone();
        let path = commands::path(&format!("/events?after={}", super::session(&[]).state.seq));
        let ended =
            stream::read(&api, &path, &connection.abort.signal(), &mut |frame| receive(frame, &connection)).await;
        let given_up = connection.abort.signal().aborted() && connection.caught_up.get();
        connection.abort.abort();
        (page(&[]).visit == visit).then_some(())?;
        match ended {
            Err(failure @ (Failure::WrongToken | Failure::Version(_))) => access::deny(failure),
            Err(Failure::Refused(status, reason)) if !matches!(status, 429 | 502..=504) => {
                edit(&[Topic::Page]).link = Link::Failed(reason);
                return None;
            }
            _ if given_up => delay = if browser::document().hidden() { 4000 } else { 750 },
            _ => {
                delay = if connection.caught_up.get() { WATCH_MILLIS } else { (delay * 2).clamp(500, 3000) };
                if page(&[]).link == Link::Live {
                    edit(&[Topic::Page]).link = Link::Lost;
                }
            }
        }
        let until = browser::now() + delay;
        while browser::now() < until && !(given_up && slots::held()) {
            browser::sleep(WATCH_MILLIS).await;
        }
    }
    None
}

/// Ends a connection that is dead, is no longer wanted, or has caught up in a tab that may not keep it.
async fn watch(connection: Rc<Connection>, visit: u32) {
    while !connection.abort.signal().aborted() {
        let caught_up = connection.caught_up.get();
        browser::sleep(WATCH_MILLIS).await;
        let silent = browser::now() > connection.heard_at.get() + SILENCE_MILLIS;
        if silent {
            connection.caught_up.set(false);
        }
        if silent || page(&[]).visit != visit || (caught_up && !slots::held()) {
            connection.abort.abort();
        }
    }
}

fn receive(frame: Option<Frame>, connection: &Connection) {
    let loading = page(&[]).link == Link::Loading;
    let Some(frame) = frame else {
        connection.heard_at.set(browser::now());
        return if loading { store().unannounced.borrow_mut().clear() } else { redraw_soon() };
    };
    store().session.borrow_mut().apply(&frame, &mut store().unannounced.borrow_mut());
    if matches!(frame, Frame::CaughtUp) {
        connection.caught_up.set(true);
        if page(&[]).link != Link::Live {
            edit(&[Topic::Page]).link = Link::Live;
            resources::forget_failures();
        }
        if loading {
            announce_everything();
            navigation::arrive();
        }
    }
}
