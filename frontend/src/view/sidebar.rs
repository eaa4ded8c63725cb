//! The list of sessions.

use super::dialog::form::search_box;
use super::reactive::live;
use super::widgets::{brand, button, empty, group, icon, nothing, opener, paragraph, span};
use crate::model::Status;
use crate::net::browser;
use crate::store::{self, Dialog, Topic, navigation, sessions};
use braid_shared::{api::SessionSummary, state::SessionStatus, text};
use leptos::prelude::*;

/// The pane with the list.
pub fn sidebar() -> AnyView {
    let workspace = || {
        let path = store::settings().workspace;
        let label = [if path.len() > 22 { "…" } else { "" }, text::tail(&path, 22)].concat();
        (!path.is_empty()).then(|| opener("quiet mono", &label, Dialog::Options))
    };
    let parts = vec![
        brand(),
        button("new-session", "New session", super::input::new_session),
        search_box("Search sessions", sessions::search),
        live(list),
        group("sidebar-foot", vec![live(workspace), opener("quiet", "Settings", Dialog::Settings)]),
        super::layout::handle("--sidebar-width", "Resize the session list", 212),
    ];
    view! { <nav class="sidebar" aria-label="Sessions">{parts}</nav> }.into_any()
}

fn list() -> Option<AnyView> {
    let page = store::page(&[Topic::Sessions, Topic::Page]);
    let (sessions, midnight) = (page.sessions.as_ref()?, browser::midnight());
    let (mut rows, mut period) = (Vec::new(), "");
    for summary in sessions {
        let own = if summary.updated_at >= midnight { "Today" } else { "Earlier" };
        if std::mem::replace(&mut period, own) != own {
            rows.push(paragraph("period", own));
        }
        rows.push(row(summary, page.open.as_ref() == Some(&summary.id)));
    }
    if sessions.is_empty() {
        rows.push(empty(if page.query.is_empty() { "No sessions yet." } else { "No session matches." }));
    } else if sessions.len() >= sessions::limit() {
        rows.push(button("quiet", "Show more sessions", sessions::show_more));
    }
    Some(group("session-list", rows))
}

fn row(summary: &SessionSummary, open: bool) -> AnyView {
    let mark = match summary.status {
        _ if summary.waiting > 0 => {
            let label = format!("{} waiting for you", summary.waiting);
            view! { <span class="badge" role="img" aria-label=label>{summary.waiting.to_string()}</span> }.into_any()
        }
        SessionStatus::Idle => nothing(),
        SessionStatus::Running => icon(Status::Running),
        SessionStatus::Failed => icon(Status::Failed),
        SessionStatus::Interrupted => span("tag", "interrupted"),
        SessionStatus::Paused => span("tag", "paused"),
        SessionStatus::Damaged => span("tag", "damaged"),
        SessionStatus::Newer => span("tag", "newer"),
    };
    let title = if summary.title.is_empty() { "Untitled" } else { &summary.title };
    let (href, current) = (navigation::session_link(Some(summary.id.clone())), if open { "page" } else { "false" });
    view! { <a class="session" href=href aria-current=current>{span("clip", title)} {mark}</a> }.into_any()
}
