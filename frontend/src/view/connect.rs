//! The screen that asks for the API's address and token, and says why the page could not connect.

use super::form::{Form, TextField};
use super::reactive::local_signal;
use super::widgets::{Banner, Brand, Tone};
use crate::net::{api::Failure, browser};
use crate::store::{Access, access, use_store};
use leptos::prelude::*;

const NEEDS_SERVER: &str = "This page needs a Braid server. Enter the address and token that braid serve prints.";

#[component]
pub fn ConnectScreen() -> impl IntoView {
    let store = use_store();
    // That no API answers beside the page is no fault when a static host serves it.
    let is_on_static_host = move || store.access() == Access::Denied(Failure::NotBraid) && !store.is_api_named();
    let address = local_signal(if is_on_static_host() { browser::stored("api") } else { store.api_address() });
    let token = local_signal(String::new());
    let reason = move || match store.access() {
        _ if is_on_static_host() => view! { <p class="muted">{NEEDS_SERVER}</p> }.into_any(),
        Access::Denied(failure @ Failure::NoToken) => view! { <p class="muted">{failure.to_string()}</p> }.into_any(),
        Access::Denied(failure) => view! { <Banner tone=Tone::Error message=failure.to_string() /> }.into_any(),
        Access::Checking | Access::Granted => ().into_any(),
    };
    let connect = move || access::connect_as_entered(address.get().trim(), token.get().trim());
    view! {
        <main class="connect">
            <Brand />
            <h2>"Connect to a server"</h2>
            {reason}
            <Form submit_label="Connect" on_submit=connect>
                <TextField label="API address" kind="url" value=address placeholder="https://braid.example.com" />
                <TextField
                    label="Token"
                    kind="password"
                    value=token
                    placeholder="Leave empty to use the one kept for this address"
                />
            </Form>
        </main>
    }
}
