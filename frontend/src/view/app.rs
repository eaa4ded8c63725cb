//! The App view: what a background process serves, in a frame on its opened port's own origin.

use super::preview::file::Fetched;
use super::reactive::{For, Keyed, local_signal};
use super::widgets::{Button, Choice, Empty};
use crate::model::apps::{App, Showing};
use crate::net::api::Failure;
use crate::net::browser;
use crate::store::{processes, resources, use_store};
use crate::t;
use braid_shared::Text;
use leptos::prelude::*;

/// The app keeps its own origin, which is not the page's. Neither it nor a tab that it opens may navigate the page.
const SANDBOX: &str = "allow-scripts allow-same-origin allow-forms allow-modals allow-popups allow-downloads";

#[component]
pub fn AppView() -> impl IntoView {
    let store = use_store();
    let reloads = local_signal(0u32);
    let controls = move |app: Option<App>| app.map(|app| view! { <Controls app reloads /> });
    let content = move |(app, _): (Option<App>, u32)| match app {
        Some(app) => view! { <Fetched load=move || resources::app_address(app) children=frame /> }.into_any(),
        None => view! { <Empty message=t!("No background process listens on a port.") /> }.into_any(),
    };
    view! {
        <section class="app-view" aria-label=t!("App")>
            <div class="app-head">
                <div class="segments" role="group" aria-label=t!("Ports")>
                    <For each=move || store.apps() key=|app| *app let:app>
                        <PortChoice app />
                    </For>
                </div>
                <Keyed key=move || store.shown_app() children=controls />
            </div>
            <Keyed key=move || (store.shown_app(), reloads.get()) children=content />
        </section>
    }
}

#[component]
fn PortChoice(app: App) -> impl IntoView {
    let store = use_store();
    view! {
        <Choice pressed=move || store.shown_app() == Some(app) on_click=move || processes::show_app(app)>
            {t!("Port {port}", port = app.port)}
        </Choice>
    }
}

#[component]
fn Controls(app: App, reloads: RwSignal<u32>) -> impl IntoView {
    let buttons = move || {
        let address = resources::app_address(app)?.ok()?;
        let showing = showing(&address);
        let reload = || view! { <Button on_click=move || *reloads.write() += 1>{t!("Reload")}</Button> };
        (showing != Showing::Refused).then(|| {
            view! {
                {(showing == Showing::Framed).then(reload)}
                <a class="view" target="_blank" rel="noopener noreferrer" href=address.to_string()>
                    {t!("Open in a new tab")}
                </a>
            }
        })
    };
    view! {
        <span class="mono muted clip" dir="auto">{use_store().subject(app.process)}</span>
        <div class="actions">{buttons}</div>
    }
}

fn showing(address: &str) -> Showing {
    Showing::of(address, &browser::window().location().origin().unwrap_or_default())
}

fn frame(address: Text) -> AnyView {
    let message = match showing(&address) {
        // The sandbox must be set before the address.
        Showing::Framed => {
            return view! { <iframe title=t!("App") sandbox=SANDBOX src=address.to_string()></iframe> }.into_any();
        }
        Showing::OwnTab => {
            t!("This page uses HTTPS or another host than the app, so the app opens only in a new tab.").into()
        }
        Showing::Refused => Failure::NotBraid.to_string(),
    };
    view! { <Empty message /> }.into_any()
}
