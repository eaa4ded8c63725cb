//! News of any session, which is that its run has ended or that it needs the user: whether they have seen it, and
//! notifying them if not.
//!
//! All tabs share this through the browser's storage. The times in it are the server's, so the browser's clock does
//! not matter.

use super::{Access, Topic, announce, navigation, page, report_error, session, sessions};
use crate::model::projects::Project;
use crate::model::{format, run};
use crate::net::{browser, notifications};
use crate::t;
use braid_shared::api::SessionSummary;
use braid_shared::{Millis, SessionId};
use std::cell::Cell;

const POLL_MILLIS: u64 = 3000;

/// Long enough for a tab in which the user is looking at the session to say so.
const GRACE_MILLIS: u64 = 1000;

thread_local! {
    /// The latest news in any list that this tab has had.
    static NEWEST: Cell<Option<Millis>> = const { Cell::new(None) };
}

/// A time that all tabs share.
enum Mark<'a> {
    /// The user has seen a session's news up to then.
    Read(&'a SessionId),
    /// They have been notified of it up to then.
    Notified(&'a SessionId),
    /// This browser first listed the server's sessions then. Nothing older is unread.
    FirstVisit,
    /// They want to be notified of what is newer. It is absent while the switch is off.
    NotifyAfter,
}

impl Mark<'_> {
    fn key(&self) -> String {
        match self {
            Self::Read(id) => format!("read {id}"),
            Self::Notified(id) => format!("notified {id}"),
            Self::FirstVisit => format!("first-visit {}", page().api.base),
            Self::NotifyAfter => format!("notify-after {}", page().api.base),
        }
    }

    fn get(&self) -> Option<Millis> {
        browser::stored(&self.key()).parse().ok()
    }

    fn is_before(&self, time: Millis) -> bool {
        self.get().is_none_or(|mark| mark < time)
    }

    /// Moves it on to `time`, and says whether it had not been there yet.
    fn advance(&self, time: Millis) -> bool {
        let is_behind = self.is_before(time);
        if is_behind {
            browser::store(&self.key(), &time.to_string());
        }
        is_behind
    }
}

/// Starts watching for news.
pub fn start() {
    browser::listen(&browser::window(), "focus", |_| sessions::refresh());
    browser::listen(&browser::window(), "storage", |_| announce(&[Topic::News]));
    browser::spawn(notify_forever());
}

pub(super) fn is_unread(summary: &SessionSummary) -> bool {
    Mark::FirstVisit.get().is_some_and(|first| first < summary.news_at)
        && Mark::Read(&summary.id).is_before(summary.news_at)
}

pub(super) fn are_notifications_on() -> bool {
    Mark::NotifyAfter.get().is_some() && notifications::are_allowed()
}

/// Takes note of a list of sessions that has just arrived.
pub(super) fn note_list(list: &[SessionSummary]) {
    let newest = list.iter().map(|summary| summary.news_at).max().unwrap_or_default();
    if Mark::FirstVisit.get().is_none() {
        Mark::FirstVisit.advance(newest);
    }
    // Whoever has just opened the page sees in its list what they have missed.
    if NEWEST.get().is_none() && are_notifications_on() {
        Mark::NotifyAfter.advance(newest);
    }
    NEWEST.set(NEWEST.get().max(Some(newest)));
    mark_open_session_read();
}

/// Counts all that the open session shows as seen, if the user is looking at this tab.
pub(super) fn mark_open_session_read() {
    let Some(id) = page().open.clone() else { return };
    let is_looked_at = !browser::document().hidden() && browser::document().has_focus() == Ok(true);
    if is_looked_at && Mark::Read(&id).advance(session().state.news_at()) {
        announce(&[Topic::News]);
    }
}

/// Turns notifications on, if the browser and the user allow them, or off.
pub fn set_notifications(wanted: bool) {
    browser::spawn(async move {
        if !wanted {
            browser::store(&Mark::NotifyAfter.key(), "");
        } else if let Err(problem) = turn_on().await {
            report_error(problem);
        }
        announce(&[Topic::News]);
    });
}

async fn turn_on() -> Result<(), &'static str> {
    let impossible =
        t!("This browser shows no notifications here. They need a desktop browser, and HTTPS or localhost.");
    if !notifications::are_possible() {
        return Err(impossible);
    }
    notifications::ask_permission().await;
    if !notifications::are_allowed() {
        return Err(t!("The browser does not allow notifications from this page. Allow them in its site settings."));
    }
    // Chrome on Android grants the permission and then refuses each notification, so only a trial tells.
    let body = t!("You will hear when a run ends or needs you, as long as a tab of Braid is open.");
    notifications::show(t!("Notifications are on"), body, "trial", || {}).ok_or(impossible)?;
    Mark::NotifyAfter.advance(NEWEST.get().unwrap_or_default());
    Ok(())
}

/// It fetches a list of its own, since the one on show may be a search's, and stands still in a hidden tab.
///
/// There, Chrome slows timers that follow straight on each other to one a minute. The request between two of these
/// keeps them from counting as such.
async fn notify_forever() {
    loop {
        browser::sleep(POLL_MILLIS).await;
        if page().access != Access::Granted || !are_notifications_on() {
            continue;
        }
        let mut list = sessions::fetch("").await.unwrap_or_default();
        list.retain(is_to_be_notified);
        if !list.is_empty() {
            sessions::refresh();
            browser::sleep(GRACE_MILLIS).await;
            list.into_iter().filter(is_to_be_notified).for_each(notify);
        }
    }
}

fn is_to_be_notified(summary: &SessionSummary) -> bool {
    is_unread(summary)
        && Mark::NotifyAfter.get().is_some_and(|after| after < summary.news_at)
        && Mark::Notified(&summary.id).is_before(summary.news_at)
}

fn notify(summary: SessionSummary) {
    Mark::Notified(&summary.id).advance(summary.news_at);
    let project = Project::of(&summary.workspace, &summary.model);
    let body = format::join(&[run::news(&summary).into(), project.name().into()]);
    // If two tabs get here at the same moment, the tag makes one notification of their two.
    let tag = format!("{} {}", summary.id, summary.news_at);
    let open = move || navigation::go(&navigation::session_link(Some(summary.id)));
    notifications::show(&run::title(&summary.title), &body, &tag, open);
}
