//! A batch's tab: what narrows its table, the table, and where its rows are saved.

use super::table::Table;
use crate::model::batch::{Query, Shown};
use crate::model::format;
use crate::model::links::{FileLink, Moment};
use crate::store::{Dialog, batches, navigation, use_store};
use crate::t;
use crate::view::reactive::{Show, local_memo, local_signal};
use crate::view::widgets::{Button, Choice, DialogButton, Empty};
use braid_shared::{AgentId, CallId, Text};
use leptos::prelude::*;

#[component]
pub fn BatchTab(id: CallId) -> impl IntoView {
    let store = use_store();
    let agent = AgentId::Task(id);
    let query = local_signal(batches::table_place(id).query);
    Effect::new(move || batches::keep_place(id, |place| place.query = query.get()));
    // The pane must not go back to Main under someone who is reading the table when the batch ends.
    let stay = move || {
        if !store.selection().tab_picked {
            navigation::pick(agent, None);
        }
    };
    let without_items = move || {
        let message = move || store.batch_trouble(id).unwrap_or_else(|| store.status(agent).label().into());
        move || view! { <Empty message=message() /> }
    };
    view! {
        <div
            class="panel batch"
            role="tabpanel"
            aria-label=move || store.agent_name(agent)
            on:pointerdown=move |_| stay()
            on:focusin=move |_| stay()
            on:wheel=move |_| stay()
        >
            <Show when=move || store.batch_started(id).is_some() fallback=without_items>
                <Toolbar id query />
                <Table batch=id query />
                <Footer id />
            </Show>
        </div>
    }
}

#[component]
fn Toolbar(id: CallId, query: RwSignal<Query>) -> impl IntoView {
    let store = use_store();
    let progress = local_memo(move || store.batch_progress(id).unwrap_or_default());
    let chip = move |shown: Shown| {
        let label = move || match shown {
            Shown::All => t!("All").into(),
            Shown::Failed => t!("Failed {count}", count = format::count(progress.read().failed)),
            Shown::Running => t!("Running {count}", count = format::count(progress.read().running)),
        };
        view! { <Choice pressed=move || query.read().shown == shown on_click=move || query.write().shown = shown>{label}</Choice> }
    };
    view! {
        <div class="batch-bar">
            {[Shown::All, Shown::Failed, Shown::Running].map(chip)}
            <input
                type="search"
                aria-label=t!("Filter the rows")
                placeholder=t!("Filter")
                value=query.read_untracked().text.clone()
                on:input=move |event| query.write().text = event_target_value(&event)
            />
            <Show when=move || !store.is_export()>
                <Button on_click=move || batches::download(id)>{t!("Download CSV")}</Button>
            </Show>
        </div>
    }
}

#[component]
fn Footer(id: CallId) -> impl IntoView {
    let store = use_store();
    let output_file = local_memo(move || store.batch_started(id).map(|started| started.output_file.clone()));
    let file = move |path: Text| {
        let name = path.to_string();
        // A file outside the workspace cannot be opened from here, and neither can any without a server.
        let file = if path.starts_with('/') || store.is_read_only() {
            view! { <span class="mono plain" dir="auto">{name}</span> }.into_any()
        } else {
            let dialog = Dialog::Linked(FileLink { path, lines: None, moment: Moment::Now });
            view! { <DialogButton class="link clip" dialog>{name}</DialogButton> }.into_any()
        };
        view! { <span>{t!("Output file:")}</span> {file} }
    };
    let jump_to_live = move || {
        batches::keep_place(id, |place| place.scroll_top = None);
        navigation::jump_to_live();
    };
    view! {
        <div class="batch-foot">
            <span class="advice">{t!("Click a row to open its trajectory.")}</span>
            {move || output_file.get().filter(|path| !path.is_empty()).map(file)}
            <Show when=move || store.is_running()>
                <Button class="quiet" on_click=jump_to_live>{t!("Jump to live")}</Button>
            </Show>
        </div>
    }
}
