//! What the user should know of the connection, the session and its workspace.

use crate::model::trust;
use crate::store::{Dialog, StreamState, commands, use_store};
use crate::t;
use crate::view::input::new_session;
use crate::view::on_demand::on_demand;
use crate::view::reactive::Show;
use crate::view::widgets::{Banner, Button, DialogButton, Tone};
use braid_shared::Mode;
use braid_shared::api::{DEMO_MODEL, TrustRequest};
use leptos::prelude::*;

#[component]
pub fn Notices() -> impl IntoView {
    let store = use_store();
    let why_read_only = move || {
        if store.is_export() {
            return Some(t!("An exported session. It is read-only.").to_owned());
        }
        store.imported_from().map(|source| t!("Imported from {source}. This session is read-only.", source))
    };
    view! {
        <div class="notices">
            <Show when=move || store.stream_state() == StreamState::Lost>
                <Banner tone=Tone::Warning message=t!("Connection lost. Reconnecting…") />
            </Show>
            <Show when=move || store.settings().model == DEMO_MODEL>
                <Demo />
            </Show>
            {move || why_read_only().map(|message| view! { <Banner message /> })}
            <Show when=move || !store.is_read_only()>
                <MissingSandbox />
                <UntrustedConfig />
            </Show>
        </div>
    }
}

/// That this is the demo, and the way from it to a real model.
#[component]
fn Demo() -> impl IntoView {
    let store = use_store();
    let way_on = move || {
        let default = store.setup().filter(|_| !store.is_read_only())?.defaults.model.clone();
        Some(if default.is_empty() || default == DEMO_MODEL {
            view! { <DialogButton class="link" dialog=Dialog::Provider>{t!("Use a real model")}</DialogButton> }
                .into_any()
        } else {
            view! { <Button class="link" on_click=new_session>{t!("Use a real model")}</Button> }.into_any()
        })
    };
    view! { <Banner message=t!("Demo with a scripted model. Its tools, files and numbers are real.")>{way_on}</Banner> }
}

#[component]
fn MissingSandbox() -> impl IntoView {
    let store = use_store();
    let is_missing = move || store.setup().is_some_and(|setup| setup.sandbox_problem.is_some());
    view! {
        <Show when=move || is_missing() && store.settings().mode != Mode::Full>
            <Banner tone=Tone::Warning message=t!("There is no sandbox here, so no command runs without asking.")>
                <DialogButton dialog=Dialog::SandboxRemedy>{t!("How to fix it")}</DialogButton>
            </Banner>
        </Show>
    }
}

#[component]
fn UntrustedConfig() -> impl IntoView {
    let store = use_store();
    move || {
        let requests = Some(store.setup()?.trust_requests.clone()).filter(|requests| !requests.is_empty())?;
        Some(on_demand!(dialogs, |requests: Vec<TrustRequest>| view! { <TrustBanner requests /> }))
    }
}

#[component]
fn TrustBanner(requests: Vec<TrustRequest>) -> impl IntoView {
    let requests = requests.iter().map(trust::describe).collect::<Vec<_>>().join("\n");
    let message = t!("This workspace's own config is not trusted yet. It asks for:\n{requests}", requests);
    view! {
        <Banner tone=Tone::Warning message>
            <Button on_click=commands::trust>{t!("Trust this workspace")}</Button>
        </Banner>
    }
}
