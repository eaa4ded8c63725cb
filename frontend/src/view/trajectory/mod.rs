//! The trajectory pane: tabs, the step on show, its slider, and the timeline. Only the selected tab is mounted.

mod files;
mod panel;
mod slider;
mod step_views;
mod tabs;
mod timeline;

use super::app::AppView;
use super::changes::ChangesView;
use super::reactive::{Keyed, Show};
use super::widgets::{Choice, DialogButton, Empty};
use crate::store::{Dialog, SideView, navigation, use_store};
use crate::t;
use leptos::prelude::*;
use panel::TabPanel;
use tabs::TabBar;
use timeline::Timeline;

#[component]
pub fn TrajectoryPane() -> impl IntoView {
    let store = use_store();
    view! {
        <section class="trajectory" aria-label="Trajectory">
            <Show when=move || !store.is_loaded()>
                <PlainHeader />
                <div class="stage">
                    <Empty message="Every step of every agent shows here: what it read, wrote and ran." />
                </div>
            </Show>
            <Keyed key=move || store.is_loaded().then(|| store.session_generation()) let:loaded>
                {loaded.map(|_| view! { <SessionTrajectory /> })}
            </Keyed>
        </section>
    }
}

#[component]
fn SessionTrajectory() -> impl IntoView {
    let store = use_store();
    view! {
        <Show when=move || !store.sub_agents().is_empty() fallback=PlainHeader>
            <TabBar />
        </Show>
        <div class="actions">
            <Choice
                pressed=move || store.side_view() == SideView::Changes
                on_click=|| navigation::show_side_view(SideView::Changes)
            >
                {t!("Changes")}
            </Choice>
            <Choice pressed=move || store.side_view() == SideView::App on_click=|| navigation::show_side_view(SideView::App)>
                {t!("App")}
            </Choice>
        </div>
        <Show when=move || store.side_view() == SideView::Trajectory>
            <Keyed key=move || store.selection().tab let:tab>
                <TabPanel tab />
            </Keyed>
            <Timeline />
        </Show>
        <Show when=move || store.side_view() == SideView::Changes>
            <ChangesView />
        </Show>
        <Show when=move || store.side_view() == SideView::App>
            <AppView />
        </Show>
    }
}

/// The header while there is no sub-agent, and so no tab bar.
#[component]
fn PlainHeader() -> impl IntoView {
    let store = use_store();
    view! {
        <div class="pane-head">
            <h2>"Trajectory"</h2>
            <Show when=move || store.open_session().is_some()>
                <DialogButton dialog=Dialog::Search>"Find"</DialogButton>
            </Show>
        </div>
    }
}
