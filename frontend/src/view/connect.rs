//! The screen that shows while the page connects, says why it could not, and asks for the API's address and token.

use super::form::{Form, TextField};
use super::on_demand::on_demand;
use super::reactive::{Show, local_signal};
use super::widgets::{Banner, Brand, Button, StatusIcon, Tone};
use crate::model::Status;
use crate::net::{api::Failure, browser};
use crate::store::{Access, Store, access, use_store};
use crate::t;
use leptos::prelude::*;

/// That no API answers beside the page is no fault when a static host serves it.
fn is_on_static_host(store: Store) -> bool {
    store.access() == Access::Denied(Failure::NotBraid) && !store.is_api_named()
}

#[component]
pub fn ConnectScreen() -> impl IntoView {
    let store = use_store();
    // Once it shows, the form stays with what was typed, also during the next attempt.
    let has_form = local_signal(false);
    Effect::new(move || {
        if matches!(store.access(), Access::Denied(_)) {
            has_form.set(true);
        }
    });
    let state = move || match store.access() {
        _ if is_on_static_host(store) => {
            let words = t!("This page needs a Braid server. Enter the address and token that braid serve prints.");
            view! { <p class="muted">{words}</p> }.into_any()
        }
        Access::Denied(failure @ Failure::NoToken) => view! { <p class="muted">{failure.to_string()}</p> }.into_any(),
        Access::Denied(failure) => view! { <Banner tone=Tone::Error message=failure.to_string() /> }.into_any(),
        Access::Checking | Access::Granted => view! {
            <div class="label" role="status">
                <StatusIcon status=Status::Running />
                <span class="plain">{t!("Connecting to {address}…", address = store.api_address())}</span>
            </div>
        }
        .into_any(),
    };
    let ask_for_form =
        move || view! { <Button class="link" on_click=move || has_form.set(true)>{t!("Use another address")}</Button> };
    view! {
        <main class="connect" class:patient=move || !has_form.get()>
            <Brand />
            <h2>{t!("Connect to a server")}</h2>
            {state}
            <Show when=move || has_form.get() fallback=ask_for_form>
                {on_demand!(dialogs, || view! { <ConnectForm /> })}
            </Show>
        </main>
    }
}

#[component]
fn ConnectForm() -> impl IntoView {
    let store = use_store();
    let address =
        local_signal(untrack(|| if is_on_static_host(store) { browser::stored("api") } else { store.api_address() }));
    let token = local_signal(String::new());
    let connect = move || access::connect_as_entered(address.get().trim(), token.get().trim());
    view! {
        <Form submit_label=t!("Connect") on_submit=connect>
            <TextField label=t!("API address") kind="url" value=address placeholder="https://braid.example.com" />
            <TextField
                label=t!("Token")
                kind="password"
                value=token
                placeholder=t!("Leave empty to use the one kept for this address")
            />
        </Form>
    }
}
