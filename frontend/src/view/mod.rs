//! The page's components. Each reads the store and sends commands, and holds no rules.

mod app;
mod attempts;
mod batch;
mod changes;
mod chat;
mod chat_focus;
mod connect;
mod dialog;
mod focus;
mod form;
mod group;
mod input;
mod layout;
mod on_demand;
mod preview;
mod reactive;
mod resize;
mod sidebar;
mod trajectory;
mod widgets;

use crate::store::{Access, news, use_store};
use connect::ConnectScreen;
use dialog::ModalDialog;
use layout::Workbench;
use leptos::prelude::*;
use reactive::Show;
use widgets::FeedbackBanner;

/// The whole page.
#[component]
pub fn App() -> impl IntoView {
    let store = use_store();
    input::listen();
    focus::listen();
    chat_focus::listen();
    news::start();
    Effect::new(move || document().set_title(&store.document_title()));
    view! {
        <Show when=move || store.access() == Access::Granted>
            <Workbench />
        </Show>
        <Show when=move || store.access() != Access::Granted>
            <ConnectScreen />
        </Show>
        <ModalDialog />
        <Show when=move || store.dialog().is_none()>
            <FeedbackBanner class="toast" />
        </Show>
    }
}
