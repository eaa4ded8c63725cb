//! The three panes, and the bar that chooses one on a narrow screen.

use super::reactive::{Show, local_memo, local_signal};
use super::widgets::Choice;
use super::{chat::ChatPane, sidebar::Sidebar, trajectory::TrajectoryPane};
use crate::store::{Pane, StreamState, navigation, use_store};
use crate::t;
use leptos::prelude::*;

fn pane_name(pane: Pane) -> &'static str {
    match pane {
        Pane::Sessions => t!("Sessions"),
        Pane::Chat => t!("Chat"),
        Pane::Trajectory => t!("Trajectory"),
    }
}

fn pane_class(pane: Pane) -> &'static str {
    match pane {
        Pane::Sessions => "workbench show-sessions",
        Pane::Chat => "workbench show-chat",
        Pane::Trajectory => "workbench show-trajectory",
    }
}

/// The page once it has its API.
#[component]
pub fn Workbench() -> impl IntoView {
    let store = use_store();
    // While a session loads, the panes stay as they were, so that they do not jump twice.
    let is_chat_alone = local_signal(true);
    let has_side_pane = local_memo(move || store.has_side_pane());
    Effect::new(move || {
        if store.stream_state() != StreamState::Loading {
            is_chat_alone.set(!has_side_pane.get());
        }
    });
    view! {
        <div class=move || pane_class(store.pane())>
            <Show when=move || !store.is_export()>
                <Sidebar />
            </Show>
            <main class:chat-alone=move || is_chat_alone.get()>
                <ChatPane />
                <TrajectoryPane />
            </main>
            <nav class="panes" aria-label=t!("Panes")>
                <Show when=move || !store.is_export()>
                    <PaneChoice pane=Pane::Sessions />
                </Show>
                <PaneChoice pane=Pane::Chat />
                <PaneChoice pane=Pane::Trajectory />
            </nav>
        </div>
    }
}

#[component]
fn PaneChoice(pane: Pane) -> impl IntoView {
    let store = use_store();
    view! {
        <Choice pressed=move || store.pane() == pane on_click=move || navigation::show_pane(pane)>
            <div class="label">
                <span>{pane_name(pane)}</span>
                <Show when=move || pane == Pane::Chat && store.approval_count() != 0>
                    <span class="badge">{move || t!("{count} waiting", count = store.approval_count())}</span>
                </Show>
            </div>
        </Choice>
    }
}
