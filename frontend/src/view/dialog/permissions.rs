//! What agents may do: the mode, what the user has allowed beyond it, and how to get a sandbox that is missing.

use crate::model::words;
use crate::store::{self, commands, grants, use_store};
use crate::t;
use crate::view::reactive::Keyed;
use crate::view::widgets::{Button, Choice};
use braid_shared::Mode;
use braid_shared::api::{GrantScope, Granted, SessionOptions};
use leptos::prelude::*;

#[component]
pub fn Permissions() -> impl IntoView {
    // Another session may have changed those of the project.
    grants::refresh();
    let store = use_store();
    // These are buttons, because arrow keys in a list would pass through full access and so answer every request.
    let choice = move |mode: Mode| {
        let choose = move || commands::configure(SessionOptions { mode: Some(mode), ..SessionOptions::default() });
        view! {
            <Choice pressed=move || store.settings().mode == mode on_click=choose>
                <span class="name">{words::mode_name(mode)}</span>
                <span class="muted">{words::mode_meaning(mode)}</span>
            </Choice>
        }
    };
    let lists = store.open_session().map(|_| {
        view! {
            <GrantList title=t!("Allowed for this session") scope=GrantScope::Session />
            <GrantList title=t!("Allowed for this project, in every session") scope=GrantScope::Project />
        }
    });
    view! {
        <div class="modes" role="group" aria-label=t!("Mode")>{Mode::ALL.into_iter().map(choice).collect_view()}</div>
        {lists}
    }
}

#[component]
fn GrantList(title: &'static str, scope: GrantScope) -> impl IntoView {
    let store = use_store();
    let listed = move || store.grants().iter().filter(|it| it.scope == scope).cloned().collect::<Vec<_>>();
    let ids = move || listed().into_iter().map(|granted| granted.id).collect::<Vec<_>>();
    let rows = move |_| match listed().as_slice() {
        [] => view! { <p class="muted">{t!("Nothing beyond the mode.")}</p> }.into_any(),
        listed => listed.iter().map(|granted| view! { <GrantRow granted=granted.clone() /> }).collect_view().into_any(),
    };
    view! {
        <h3>{title}</h3>
        <div class="grants" role="group" aria-label=title>
            <Keyed key=ids children=rows />
        </div>
    }
}

#[component]
fn GrantRow(granted: Granted) -> impl IntoView {
    view! {
        <div class="grant">
            <p class="plain" dir="auto" tabindex="0">{t!("Allows {covered}", covered = words::grant(&granted.grant))}</p>
            <Button on_click=move || grants::revoke(&granted.id)>{t!("Revoke")}</Button>
        </div>
    }
}

/// Why there is no sandbox, and the commands that would give one.
#[component]
pub fn SandboxRemedy() -> impl IntoView {
    let problem = use_store().setup()?.sandbox_problem.clone()?;
    // Its first line is words, and any others are for a terminal.
    let (words, commands) = problem.split_once('\n').unwrap_or((&problem, ""));
    let commands = commands.to_owned();
    let block = (!commands.is_empty()).then(|| {
        let copied = commands.clone();
        view! {
            <div class="command">
                <p class="mono plain">{commands}</p>
                <Button on_click=move || store::copy(&copied)>{t!("Copy")}</Button>
            </div>
        }
    });
    Some(view! {
        <p class="plain">{words.to_owned()}</p>
        {block}
    })
}
