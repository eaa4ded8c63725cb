//! The message box with its attachments and controls.

mod attachments;
mod message_box;
mod pending;

use crate::model::effort::effort_name;
use crate::model::gauge::Fullness;
use crate::model::{format, words};
use crate::net::browser;
use crate::store::{Dialog, composer, open_dialog, use_store};
use crate::view::reactive::Show;
use crate::view::widgets::{Button, DialogButton};
use crate::{plural, t};
use attachments::{AttachButton, Attachments};
use braid_shared::{Ask, Effort};
use leptos::prelude::*;
use message_box::MessageBox;
use pending::PendingMessages;

/// From here on the gauge warns, since the context is compacted at 80%.
const NEARLY_FULL_PERCENT: u64 = 70;

#[component]
pub fn Composer() -> impl IntoView {
    let store = use_store();
    let mode_label = move || match (words::mode_name(store.settings().mode), store.grants().len()) {
        (mode, 0) => mode.to_owned(),
        (mode, count) => t!("{mode} · {count} allowed", mode, count),
    };
    let other_drafts = move || {
        let count = store.composer().other_drafts;
        plural!(count, "Add {count} draft from another tab", "Add {count} drafts from other tabs")
    };
    view! {
        <div class="composer" tabindex="-1">
            <PendingMessages />
            <Show when=move || store.composer().other_drafts != 0>
                <Button class="link" on_click=composer::gather_drafts>{other_drafts}</Button>
            </Show>
            <AnswerNote />
            <Attachments />
            <MessageBox />
            <div class="actions">
                <AttachButton />
                <DialogButton class="quiet dropdown" dialog=Dialog::Permissions>
                    <span class="clip">{mode_label}</span>
                </DialogButton>
                <ModelButton />
                <span class="spacer"></span>
                {move || store.fullness().map(|fullness| view! { <Gauge fullness /> })}
                <Show when=move || store.is_running() || !store.processes().is_empty()>
                    <StopButton />
                </Show>
                <Button class="primary" on_click=composer::send>{t!("Send")}</Button>
            </div>
        </div>
    }
}

/// While a question or a plan waits: says that the draft answers it, or offers that. The placeholder is gone by then.
#[component]
fn AnswerNote() -> impl IntoView {
    let store = use_store();
    let is_plan = move || store.answerable() == Some(Ask::Plan);
    let note =
        move || if is_plan() { t!("This goes as your comment on the plan.") } else { t!("This goes as your answer.") };
    let offer = move || if is_plan() { t!("Make this your comment on the plan") } else { t!("Make this your answer") };
    let use_draft = || {
        composer::answer::use_draft();
        browser::focus(".composer textarea");
    };
    view! {
        <Show when=move || store.is_answering()>
            <p class="meta">{note}</p>
        </Show>
        <Show when=move || store.could_answer()>
            <Button class="link" on_click=use_draft>{offer}</Button>
        </Show>
    }
}

#[component]
fn StopButton() -> impl IntoView {
    // The second half of a double click would withdraw the queued messages twice.
    let stop = |event: web_sys::MouseEvent| {
        if event.detail() <= 1 {
            composer::sent::stop_all();
        }
    };
    view! { <button type="button" aria-label=t!("Stop all") title=t!("Stop all") on:click=stop>{t!("Stop")}</button> }
}

#[component]
fn ModelButton() -> impl IntoView {
    let store = use_store();
    let choice = move || {
        let settings = store.settings();
        let effort = if settings.effort == Effort::Auto { "" } else { effort_name(settings.effort) };
        let name = settings.model.rsplit('/').next().filter(|name| !name.is_empty())?;
        Some(format::join(&[name.into(), effort.into()]))
    };
    view! {
        <button
            type="button"
            class="quiet dropdown model"
            aria-label=move || choice().map(|choice| t!("Model: {choice}", choice))
            on:click=|_| open_dialog(Dialog::Options)
        >
            <span class="clip">{move || choice().unwrap_or_else(|| t!("Model").into())}</span>
        </button>
    }
}

#[component]
fn Gauge(fullness: Fullness) -> impl IntoView {
    let ring = |percent: u64| {
        view! {
            <svg viewBox="0 0 16 16">
                <circle cx="8" cy="8" r="6"></circle>
                <circle class="used" cx="8" cy="8" r="6" pathLength="100" stroke-dasharray=format!("{percent} 100")></circle>
            </svg>
        }
    };
    let is_nearly_full = fullness.percent() >= Some(NEARLY_FULL_PERCENT);
    let class = if is_nearly_full { "gauge nearly-full" } else { "gauge" };
    view! {
        <span class=class role="img" aria-label=fullness.describe() title=fullness.describe()>
            {fullness.percent().map(ring)}
            <span>{fullness.label()}</span>
        </span>
    }
}
