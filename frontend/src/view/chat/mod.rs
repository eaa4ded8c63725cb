//! The chat pane: its header, what the user should know of the session, the transcript and the composer.

pub mod approvals;
pub mod card;
mod composer;
pub mod consultation;
mod fan_out;
mod header;
mod messages;
mod notices;
pub mod plan;
mod processes;
mod rewind;
mod rows;
mod run;
pub mod steps;
mod transcript;

use super::on_demand::on_demand;
use super::reactive::{Keyed, Show};
use super::widgets::{Banner, Button, DialogButton, Empty, ResizeHandle, Tone};
use crate::store::{self, Dialog, StreamState, use_store};
use crate::t;
use approvals::Inbox;
use braid_shared::api::DEMO_MODEL;
use composer::Composer;
use header::ChatHeader;
use leptos::prelude::*;
use notices::Notices;
use plan::Plan;
use processes::ProcessList;
use transcript::Transcript;

#[component]
pub fn ChatPane() -> impl IntoView {
    let store = use_store();
    let failure = move || match store.stream_state() {
        StreamState::Failed(reason) => Some(reason),
        _ => None,
    };
    view! {
        <section class="chat" aria-label=t!("Chat")>
            <ChatHeader />
            <Notices />
            <Show when=move || store.open_session().is_none()>
                <Welcome />
            </Show>
            <Show when=move || store.stream_state() == StreamState::Loading>
                <div class="stage loading"><Empty message=t!("Opening the session…") /></div>
            </Show>
            {move || failure().map(|reason| view! { <Unreadable reason /> })}
            // Its code is fetched while the session's records are on their way.
            <Show when=move || store.open_session().is_some()>
                {on_demand!(session, || view! { <TranscriptOnceLoaded /> })}
            </Show>
            <div class="chat-foot">
                <Show when=move || !store.todos().is_empty()>
                    <Plan />
                </Show>
                <Show when=move || !store.processes().is_empty()>
                    {on_demand!(session, || view! { <ProcessList /> })}
                </Show>
                // It is next to the message box, so that nothing that comes or goes can move its buttons.
                <Show when=move || store.is_loaded() && store.approval_count() != 0>
                    {on_demand!(session, || view! { <Inbox /> })}
                </Show>
                <Show when=move || failure().is_none() && !store.is_read_only()>
                    <Composer />
                </Show>
            </div>
            <ResizeHandle variable="--chat-width" name=t!("Resize the chat") default_width=560 />
        </section>
    }
}

#[component]
fn TranscriptOnceLoaded() -> impl IntoView {
    let store = use_store();
    view! {
        <Keyed key=move || store.is_loaded().then(|| store.session_generation()) let:loaded>
            {loaded.map(|_| view! { <Transcript /> })}
        </Keyed>
    }
}

/// Stands in for a session that cannot be opened.
#[component]
fn Unreadable(reason: String) -> impl IntoView {
    let store = use_store();
    view! {
        <div class="stage">
            <Banner tone=Tone::Error message=reason>
                <Show when=move || store.is_open_session_listed()>
                    <DialogButton dialog=Dialog::Delete>{t!("Delete")}</DialogButton>
                </Show>
            </Banner>
        </div>
    }
}

/// What a new session shows before its first message.
#[component]
fn Welcome() -> impl IntoView {
    let store = use_store();
    let has_model = move || {
        let model = store.settings().model;
        !model.is_empty() && model != DEMO_MODEL
    };
    let hint = move || {
        if has_model() {
            t!("Describe a job below, or watch the demo first.")
        } else {
            t!(
                "No model is connected yet. The demo needs no key: a scripted model analyses a sales file with real tools."
            )
        }
    };
    let demo_button = |class| view! { <Button class on_click=store::composer::run_demo>{t!("Run the demo")}</Button> };
    view! {
        <div class="stage welcome">
            <div class="welcome-text">
                <h3>{t!("What should the agents work on?")}</h3>
                <p class="muted">
                    {t!("The main agent splits a job among sub-agents that work in parallel. \
                         You can watch, steer and rewind each of them.")}
                </p>
                <p class="muted">{hint}</p>
            </div>
            <div class="actions">
                <Show when=has_model fallback=move || demo_button("primary")>{demo_button("")}</Show>
                <DialogButton dialog=Dialog::Provider>
                    {move || if has_model() { t!("Change provider") } else { t!("Connect a provider") }}
                </DialogButton>
            </div>
        </div>
    }
}
