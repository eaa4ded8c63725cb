//! The end of the chat: where the run stands, the ways on, and the files that it left.

use crate::model::run::RunNotice;
use crate::model::{Status, files};
use crate::store::{Dialog, SideView, StepView, commands, navigation, use_store};
use crate::view::changes::TurnChanges;
use crate::view::reactive::Keyed;
use crate::view::widgets::{Banner, Button, DialogButton, FileChip, StatusIcon, Tone};
use crate::{plural, t};
use braid_shared::FileChange;
use leptos::prelude::*;

const MAX_FILES: usize = 5;

#[component]
pub fn RunStatus() -> impl IntoView {
    let store = use_store();
    view! { <Keyed key=move || store.run_notice() let:notice>{notice.map(notice_view)}</Keyed> }
}

fn notice_view(notice: RunNotice) -> AnyView {
    match notice {
        RunNotice::Working(note) => view! {
            <div class="working">
                <StatusIcon status=Status::Running />
                <span dir="auto">{note}</span>
            </div>
        }
        .into_any(),
        RunNotice::PartlyPaused { message, for_budget } => view! {
            <Banner tone=Tone::Warning message>
                <Remedy for_budget />
            </Banner>
        }
        .into_any(),
        RunNotice::Paused { for_budget } => view! {
            <div class="actions">
                <Button class="primary" on_click=commands::resume>{t!("Continue")}</Button>
                <Remedy for_budget />
                <Button on_click=commands::stop_all>{t!("End the run")}</Button>
                {for_budget.then(|| view! { <span class="meta">{t!("Continuing allows as much again.")}</span> })}
            </div>
        }
        .into_any(),
        RunNotice::Interrupted(reason) => view! {
            <Banner tone=Tone::Warning message=t!("Interrupted. {reason}", reason)>
                <Button class="primary" on_click=commands::resume>{t!("Resume")}</Button>
                <Button on_click=commands::stop_all>{t!("End the run")}</Button>
            </Banner>
        }
        .into_any(),
        RunNotice::Failed => view! {
            <div class="actions">
                <Button class="primary" on_click=commands::resume>{t!("Retry")}</Button>
                <DialogButton dialog=Dialog::Provider>{t!("Change provider")}</DialogButton>
            </div>
        }
        .into_any(),
    }
}

/// Opens the settings that can end a pause.
#[component]
fn Remedy(for_budget: bool) -> impl IntoView {
    let label = if for_budget { t!("Change budget") } else { t!("Session settings") };
    view! { <DialogButton dialog=Dialog::Options>{label}</DialogButton> }
}

/// What the last turn changed, and what the session has left.
#[component]
pub fn ProducedFiles() -> impl IntoView {
    view! { <TurnChanges /> <NewestFiles /> }
}

/// The newest of the files that the agents left.
#[component]
fn NewestFiles() -> impl IntoView {
    let store = use_store();
    let chip = move |file: &FileChange| {
        let version = file.after.clone()?;
        Some(view! {
            <div class="label">
                <FileChip name=file.path.clone() version />
                {store.is_guessed(&file.path, files::NOW).then(|| view! { <span class="tag">{t!("guess")}</span> })}
            </div>
        })
    };
    let show_all = || {
        // A step that was picked would show only the files of its time.
        navigation::jump_to_live();
        navigation::show_side_view(SideView::Trajectory);
        navigation::show_step_view(StepView::Files);
    };
    move || {
        let produced = store.produced_files();
        let has_more = produced.len() > MAX_FILES;
        (!produced.is_empty()).then(|| {
            view! {
                <div class="chips produced">
                    <span class="meta">{plural!(produced.len(), "{count} file", "{count} files")}</span>
                    {produced.iter().rev().take(MAX_FILES).map(chip).collect_view()}
                    {has_more.then(|| view! { <Button class="quiet" on_click=show_all>{t!("Show all files")}</Button> })}
                </div>
            }
        })
    }
}
