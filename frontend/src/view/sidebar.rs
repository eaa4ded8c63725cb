//! The list of sessions.

use super::form::SearchBox;
use super::input::new_session;
use super::reactive::Show;
use super::widgets::{Brand, Button, DialogButton, Empty, ResizeHandle, StatusIcon};
use crate::model::Status;
use crate::net::browser;
use crate::store::{Dialog, navigation, sessions, use_store};
use braid_shared::{api::SessionSummary, state::SessionStatus, text};
use leptos::prelude::*;

const WORKSPACE_BYTES: usize = 22;

#[component]
pub fn Sidebar() -> impl IntoView {
    let store = use_store();
    let workspace = move || match store.settings().workspace {
        path if path.len() > WORKSPACE_BYTES => format!("…{}", text::tail(&path, WORKSPACE_BYTES)),
        path => path.to_string(),
    };
    view! {
        <nav class="sidebar" aria-label="Sessions">
            <Brand />
            <Button class="new-session" on_click=new_session>"New session"</Button>
            <SearchBox name="Search sessions" on_search=sessions::search />
            <Show when=move || store.sessions().is_some()>
                <SessionList />
            </Show>
            <div class="sidebar-foot">
                <Show when=move || !workspace().is_empty()>
                    <DialogButton class="quiet mono" dialog=Dialog::Options>{workspace}</DialogButton>
                </Show>
                <DialogButton class="quiet" dialog=Dialog::Settings>"Settings"</DialogButton>
            </div>
            <ResizeHandle variable="--sidebar-width" name="Resize the session list" default_width=212 />
        </nav>
    }
}

#[component]
fn SessionList() -> impl IntoView {
    let store = use_store();
    let is_empty = move || store.sessions().is_some_and(|listed| listed.is_empty());
    let why_empty = move || if store.is_searching_sessions() { "No session matches." } else { "No sessions yet." };
    view! {
        <div class="session-list">
            <Period name="Today" is_today=true />
            <Period name="Earlier" is_today=false />
            {move || is_empty().then(|| view! { <Empty message=why_empty() /> })}
            <Show when=move || store.has_more_sessions()>
                <Button class="quiet" on_click=sessions::show_more>"Show more sessions"</Button>
            </Show>
        </div>
    }
}

/// The sessions that were last changed today, or those that were not.
#[component]
fn Period(name: &'static str, is_today: bool) -> impl IntoView {
    let store = use_store();
    let listed = move || -> Vec<SessionSummary> {
        let Some(all) = store.sessions() else { return Vec::new() };
        let midnight = browser::midnight();
        all.iter().filter(|summary| (summary.updated_at >= midnight) == is_today).cloned().collect()
    };
    view! {
        <Show when=move || !listed().is_empty()>
            <p class="period">{name}</p>
        </Show>
        {move || {
            let open = store.open_session();
            let row = |summary: SessionSummary| {
                let is_open = open.as_ref() == Some(&summary.id);
                view! { <SessionRow summary is_open /> }
            };
            listed().into_iter().map(row).collect_view()
        }}
    }
}

#[component]
fn SessionRow(summary: SessionSummary, is_open: bool) -> impl IntoView {
    let tag = |word: &'static str| view! { <span class="tag">{word}</span> }.into_any();
    let mark = match summary.status {
        _ if summary.waiting > 0 => {
            let label = format!("{} waiting for you", summary.waiting);
            view! { <span class="badge" role="img" aria-label=label>{summary.waiting.to_string()}</span> }.into_any()
        }
        SessionStatus::Idle => ().into_any(),
        SessionStatus::Running => view! { <StatusIcon status=Status::Running /> }.into_any(),
        SessionStatus::Failed => view! { <StatusIcon status=Status::Failed /> }.into_any(),
        SessionStatus::Interrupted => tag("interrupted"),
        SessionStatus::Paused => tag("paused"),
        SessionStatus::Damaged => tag("damaged"),
        SessionStatus::Newer => tag("newer"),
    };
    let title = if summary.title.is_empty() { "Untitled".into() } else { summary.title.to_string() };
    let current = if is_open { "page" } else { "false" };
    view! {
        <a class="session" href=navigation::session_link(Some(summary.id)) aria-current=current>
            <span class="clip" dir="auto">{title}</span>
            {mark}
        </a>
    }
}
