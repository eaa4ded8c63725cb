//! The three panes, and the bar that chooses one on a narrow screen.

use super::reactive::Show;
use super::widgets::Choice;
use super::{chat::ChatPane, sidebar::Sidebar, trajectory::TrajectoryPane};
use crate::store::{Pane, navigation, use_store};
use leptos::prelude::*;

fn pane_name(pane: Pane) -> &'static str {
    match pane {
        Pane::Sessions => "Sessions",
        Pane::Chat => "Chat",
        Pane::Trajectory => "Trajectory",
    }
}

/// The page once it has its API.
#[component]
pub fn Workbench() -> impl IntoView {
    let store = use_store();
    view! {
        <div class=move || format!("workbench show-{}", pane_name(store.pane()))>
            <Show when=move || !store.is_export()>
                <Sidebar />
            </Show>
            <main>
                <ChatPane />
                <TrajectoryPane />
            </main>
            <nav class="panes" aria-label="Panes">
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
                    <span class="badge">{move || format!("{} waiting", store.approval_count())}</span>
                </Show>
            </div>
        </Choice>
    }
}
