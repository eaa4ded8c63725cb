//! The sessions by project, and below them the choices that belong to this browser.

use super::form::SearchBox;
use super::input::{new_session, new_session_in};
use super::reactive::{For, Show, local_memo};
use super::widgets::{Brand, Button, DialogButton, Empty, ResizeHandle, StatusIcon};
use crate::model::language::Language;
use crate::model::projects::{Group, Project};
use crate::model::{Status, run};
use crate::net::language;
use crate::store::{Dialog, navigation, news, sessions, use_store};
use crate::t;
use braid_shared::{SessionId, Text, api::SessionSummary, state::SessionStatus};
use leptos::prelude::*;
use web_sys::Event;

#[component]
pub fn Sidebar() -> impl IntoView {
    let store = use_store();
    view! {
        <nav class="sidebar" aria-label=t!("Sessions")>
            <Brand />
            <Button class="new-session" on_click=new_session>{t!("New session")}</Button>
            <SearchBox name=t!("Search sessions") on_search=sessions::search />
            <Show when=move || store.sessions().is_some()>
                <SessionList />
            </Show>
            <div class="sidebar-foot">
                <NotificationSwitch />
                <DialogButton class="quiet" dialog=Dialog::Settings>{t!("Settings")}</DialogButton>
                <LanguageSwitch />
            </div>
            <ResizeHandle variable="--sidebar-width" name=t!("Resize the session list") default_width=220 />
        </nav>
    }
}

#[component]
fn SessionList() -> impl IntoView {
    let store = use_store();
    let groups = local_memo(move || store.session_groups());
    let why_empty =
        move || if store.is_searching_sessions() { t!("No session matches.") } else { t!("No sessions yet.") };
    view! {
        <div class="session-list">
            <For each=move || groups.get() key=|group| (group.project.clone(), group.name.clone()) let:group>
                <ProjectGroup project=group.project name=group.name groups />
            </For>
            {move || groups.read().is_empty().then(|| view! { <Empty message=why_empty() /> })}
            <Show when=move || store.has_more_sessions()>
                <Button class="quiet" on_click=sessions::show_more>{t!("Show more sessions")}</Button>
            </Show>
            <DialogButton class="quiet" dialog=Dialog::Folder>{t!("Open a folder…")}</DialogButton>
        </div>
    }
}

#[component]
fn ProjectGroup(project: Project, name: String, groups: Memo<Vec<Group>>) -> impl IntoView {
    let folder = project.folder().cloned();
    let path = folder.as_ref().map(Text::to_string);
    let start = folder.map(|folder| {
        let label = t!("Start a session in {name}", name);
        view! {
            <button
                type="button"
                class="quiet symbol"
                aria-label=label.clone()
                title=label
                on:click=move |_| new_session_in(folder.clone())
            >
                "+"
            </button>
        }
    });
    let sessions = move || {
        let groups = groups.read();
        groups.iter().find(|group| group.project == project).map(|group| group.sessions.clone()).unwrap_or_default()
    };
    view! {
        <div class="project" role="group" aria-label=name.clone()>
            <div class="project-head">
                <span class="clip" dir="auto" title=path>{name.clone()}</span>
                {start}
            </div>
            <For each=sessions key=|id| id.clone() let:id>
                <SessionRow id />
            </For>
        </div>
    }
}

#[component]
fn SessionRow(id: SessionId) -> impl IntoView {
    let store = use_store();
    let href = navigation::session_link(Some(id.clone()));
    let summary = local_memo({
        let id = id.clone();
        move || store.session_summary(&id)
    });
    let is_unread = move || summary.read().as_ref().is_some_and(|summary| store.is_unread(summary));
    let current = move || if store.open_session().as_ref() == Some(&id) { "page" } else { "false" };
    view! {
        <a class="session" class:unread=is_unread href=href aria-current=current>
            <span class="clip" dir="auto">{move || summary.get().map(|summary| run::title(&summary.title))}</span>
            {move || summary.get().map(|summary| mark(&summary))}
            <Show when=is_unread>
                <span class="unread-dot" role="img" aria-label=t!("unread") title=t!("unread")></span>
            </Show>
        </a>
    }
}

/// Where a session stands, unless it is idle.
fn mark(summary: &SessionSummary) -> AnyView {
    let tag = |word: &'static str| view! { <span class="tag">{word}</span> }.into_any();
    match summary.status {
        _ if summary.waiting > 0 => {
            let label = t!("{count} waiting for you", count = summary.waiting);
            view! { <span class="badge" role="img" aria-label=label>{summary.waiting.to_string()}</span> }.into_any()
        }
        SessionStatus::Idle => ().into_any(),
        SessionStatus::Running => view! { <StatusIcon status=Status::Running /> }.into_any(),
        SessionStatus::Failed => view! { <StatusIcon status=Status::Failed /> }.into_any(),
        SessionStatus::Interrupted => tag(t!("interrupted")),
        SessionStatus::Paused => tag(t!("paused")),
        SessionStatus::Damaged => tag(t!("damaged")),
        SessionStatus::Newer => tag(t!("newer")),
    }
}

#[component]
fn NotificationSwitch() -> impl IntoView {
    let store = use_store();
    view! {
        <button
            type="button"
            class="quiet switch"
            role="switch"
            aria-checked=move || store.are_notifications_on().to_string()
            title=t!("Notify me when a run ends or needs me")
            on:click=move |_| news::set_notifications(!store.are_notifications_on())
        >
            {t!("Notifications")}
        </button>
    }
}

#[component]
fn LanguageSwitch() -> impl IntoView {
    let option = |choice: Language| {
        view! {
            <option value=choice.tag() lang=choice.tag() selected=choice == language::current()>{choice.name()}</option>
        }
    };
    let choose = |event: Event| language::choose(Language::preferred(&[event_target_value(&event)]));
    view! { <select aria-label=t!("Language") on:change=choose>{Language::ALL.map(option)}</select> }
}
