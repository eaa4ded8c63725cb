//! The messages that are on their way.

use crate::net::browser;
use crate::store::composer::outbox::{self, Progress};
use crate::store::use_store;
use crate::t;
use crate::view::reactive::{For, Show, local_memo, local_signal};
use crate::view::widgets::Button;
use braid_shared::Text;
use leptos::prelude::*;

#[component]
pub fn PendingMessages() -> impl IntoView {
    let store = use_store();
    view! {
        <Show when=move || !store.pending_messages().is_empty()>
            <ul class="pending" aria-label=t!("Not sent yet")>
                <For each=move || store.pending_messages() key=|(id, _)| id.clone() let:message>
                    <PendingMessage id=message.0 label=message.1 />
                </For>
            </ul>
        </Show>
    }
}

#[component]
fn PendingMessage(id: String, label: Text) -> impl IntoView {
    let id = local_signal(id);
    let progress = local_memo(move || use_store().progress_of(&id.read()));
    let status = move || match progress.get() {
        Progress::Waiting => t!("Waiting its turn").into(),
        Progress::Uploading(name, _) => t!("Uploading {name}", name),
        Progress::Sending => t!("Sending…").into(),
        Progress::Compacting => t!("Compacting…").into(),
    };
    let percent = move || match progress.get() {
        Progress::Uploading(_, percent) => format!("{percent}%"),
        _ => String::new(),
    };
    let cancel = move || {
        outbox::cancel(&id.get());
        browser::focus(".composer textarea");
    };
    view! {
        <li>
            <span class="clip" dir="auto">{label.to_string()}</span>
            <span class="meta clip">{status}</span>
            <span class="meta">{percent}</span>
            <Show when=move || progress.get() != Progress::Sending>
                <Button class="link" on_click=cancel>{t!("Cancel")}</Button>
            </Show>
        </li>
    }
}
