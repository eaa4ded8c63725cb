//! The commands that run in the background, above the message box.

use crate::model::apps::App;
use crate::store::{navigation, processes, use_store};
use crate::t;
use crate::view::reactive::{For, Show};
use crate::view::widgets::{Button, GuardedActions};
use braid_shared::CallId;
use leptos::prelude::*;

#[component]
pub fn ProcessList() -> impl IntoView {
    let store = use_store();
    view! {
        <section class="processes" aria-label=t!("Background processes")>
            <For each=move || store.processes() key=|id| *id let:id>
                <Process id />
            </For>
        </section>
    }
}

#[component]
fn Process(id: CallId) -> impl IntoView {
    let store = use_store();
    let command = store.call(id)?.subject();
    // A row moves when another comes or goes, and when the request below it does.
    let position = move || {
        let rows = store.processes().into_iter().map(|process| process.0);
        rows.chain(store.shown_request().map(|request| request.0)).collect::<Vec<_>>()
    };
    let app = move || store.ports(id)?.first().map(|port| App { process: id, port: *port });
    let open = move || app().into_iter().for_each(processes::show_app);
    Some(view! {
        <div class="process" role="group" aria-label=command.clone()>
            <div class="label">
                <span class="mono clip" dir="auto">{command.clone()}</span>
                <span class="meta clip" dir="auto">{move || store.process_facts(id)}</span>
            </div>
            <GuardedActions name=t!("Controls") position>
                <Show when=move || app().is_some()>
                    <Button class="link" on_click=open>{t!("Open")}</Button>
                </Show>
                <Button class="link" on_click=move || navigation::show_call(id)>{t!("Log")}</Button>
                <Button class="link" on_click=move || processes::stop(id)>{t!("Stop")}</Button>
            </GuardedActions>
        </div>
    })
}
