//! The pane beside the chat: an agent's steps with their slider and the timeline, the changes, or an app.
//! Only the selected tab is mounted.

mod files;
mod panel;
mod slider;
mod step_views;
mod tabs;
mod timeline;

use super::app::AppView;
use super::changes::{ChangesView, Totals};
use super::focus;
use super::on_demand::on_demand;
use super::reactive::{Keyed, Show};
use super::widgets::{Choice, DialogButton, Empty};
use crate::store::{Dialog, SideView, navigation, use_store};
use crate::t;
use braid_shared::api::Scope;
use leptos::prelude::*;
use panel::TabPanel;
use tabs::TabBar;
use timeline::Timeline;

#[component]
pub fn TrajectoryPane() -> impl IntoView {
    let store = use_store();
    view! {
        <section class="trajectory" aria-label=t!("Trajectory")>
            <Show when=move || !store.is_loaded()>
                <div class="pane-head"><h2>{t!("Trajectory")}</h2></div>
                <div class="stage loading">
                    <Empty message=t!("Every step of every agent shows here: what it read, wrote and ran.") />
                </div>
            </Show>
            <Keyed key=move || store.is_loaded().then(|| store.session_generation()) let:loaded>
                {loaded.map(|_| on_demand!(session, || view! { <SessionViews /> }))}
            </Keyed>
        </section>
    }
}

#[component]
fn SessionViews() -> impl IntoView {
    let store = use_store();
    view! {
        <Head />
        <Show when=move || store.side_view() == SideView::Trajectory>
            <Steps />
        </Show>
        <Show when=move || store.side_view() == SideView::Changes>
            {on_demand!(changes, || view! { <ChangesView /> })}
        </Show>
        <Show when=move || store.side_view() == SideView::App>
            {on_demand!(previews, || view! { <AppView /> })}
        </Show>
    }
}

#[component]
fn Steps() -> impl IntoView {
    let store = use_store();
    Effect::new(move || {
        store.step_content(store.selection().tab);
        focus::restore_soon();
    });
    view! {
        <Keyed key=move || store.selection().tab let:tab>
            <TabPanel tab />
        </Keyed>
        <Timeline />
    }
}

#[component]
fn Head() -> impl IntoView {
    let store = use_store();
    let has_sub_agents = move || !store.sub_agents().is_empty();
    let without_tabs = || view! { <ViewTab view=SideView::Trajectory>{t!("Trajectory")}</ViewTab> };
    let totals = Totals::new(Scope::default());
    let counted = move || totals.counted_files().filter(|_| !store.is_running());
    let changes = move || match counted().unwrap_or_else(|| store.changed_file_count()) {
        0 => t!("Changes").into(),
        count => t!("Changes {count}", count),
    };
    view! {
        <div class="pane-head tab-bar" class:with-agents=has_sub_agents>
            <div class="agent-tabs">
                <Show when=has_sub_agents fallback=without_tabs>
                    <TabBar />
                </Show>
            </div>
            <ViewTab view=SideView::Changes>{changes}</ViewTab>
            // It stays while it is on show, so that an app which restarts does not take the pane with it.
            <Show when=move || !store.apps().is_empty() || store.side_view() == SideView::App>
                <ViewTab view=SideView::App>{t!("App")}</ViewTab>
            </Show>
            <DialogButton dialog=Dialog::Search>{t!("Find")}</DialogButton>
        </div>
    }
}

#[component]
fn ViewTab(view: SideView, children: Children) -> impl IntoView {
    let store = use_store();
    view! { <Choice pressed=move || store.side_view() == view on_click=move || navigation::show_side_view(view) children /> }
}
