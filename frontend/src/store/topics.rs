//! Subscriptions. An accessor watches the topics that its answer depends on, and a change announces those it touches.
//!
//! A session is far too large for a signal on every field, so a topic has a trigger only while some view watches it.

use super::{Topic, data, grants, sessions};
use crate::net::browser;
use leptos::prelude::{ArcTrigger, Notify, Track};
use leptos::reactive::graph::Observer;
use std::cell::{Cell, RefCell, RefMut};
use std::collections::HashMap;

/// The least time between two redraws that the stream causes. What the user does is drawn at once.
const REDRAW_MILLIS: u64 = 50;

#[derive(Default)]
pub(super) struct Subscriptions {
    triggers: RefCell<HashMap<Topic, ArcTrigger>>,
    pending: RefCell<Vec<Topic>>,
    is_redraw_scheduled: Cell<bool>,
    redrawn_at: Cell<u64>,
}

fn subscriptions() -> &'static Subscriptions {
    &data().subscriptions
}

/// Subscribes the running effect, if there is one.
pub(super) fn watch(topics: &[Topic]) {
    if Observer::get().is_none() {
        return;
    }
    for topic in topics {
        subscriptions().triggers.borrow_mut().entry(*topic).or_default().track();
    }
}

/// Has the subscribers run again, in a microtask. Each then makes anew the triggers that it still needs.
pub(super) fn announce(topics: &[Topic]) {
    for topic in topics {
        let trigger = subscriptions().triggers.borrow_mut().remove(topic);
        if let Some(trigger) = trigger {
            trigger.notify();
        }
    }
}

/// Announces that a whole session came or went. The views of its parts are about to be replaced, so they are not run.
pub(super) fn announce_everything() {
    pending().clear();
    for (topic, trigger) in subscriptions().triggers.take() {
        if !topic.is_part() {
            trigger.notify();
        }
    }
}

/// The topics that the stream has changed since the last redraw.
pub(super) fn pending() -> RefMut<'static, Vec<Topic>> {
    subscriptions().pending.borrow_mut()
}

/// When the stream last caused a redraw.
pub fn redrawn_at() -> u64 {
    subscriptions().redrawn_at.get()
}

/// Announces the [`pending`] topics, together with whatever else the stream changes in the next moment.
pub(super) fn redraw_soon() {
    let subscriptions = subscriptions();
    if pending().is_empty() || subscriptions.is_redraw_scheduled.get() {
        return;
    }
    subscriptions.is_redraw_scheduled.set(true);
    browser::spawn(async {
        let since_last = browser::now().saturating_sub(subscriptions.redrawn_at.get());
        browser::sleep(REDRAW_MILLIS.saturating_sub(since_last)).await;
        subscriptions.is_redraw_scheduled.set(false);
        subscriptions.redrawn_at.set(browser::now());
        let topics = subscriptions.pending.take();
        announce(&topics);
        if topics.iter().any(|topic| matches!(topic, Topic::Session | Topic::Approvals)) {
            sessions::refresh();
        }
        if topics.contains(&Topic::Grants) {
            grants::refresh();
        }
    });
}
