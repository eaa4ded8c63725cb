//! The one modal dialog, and what it holds for each purpose.

mod attempts;
mod conflicts;
mod find;
mod folder;
mod merge_editor;
mod model_picker;
mod permissions;
mod provider;
mod resend;
mod retry;
mod review;
mod rewind;
mod session;
mod settings;
mod steer;

use super::on_demand::on_demand;
use super::preview::blame::FileWithAuthors;
use super::preview::file::DownloadButton;
use super::preview::linked::LinkedFile;
use super::reactive::Keyed;
use super::widgets::{FeedbackBanner, SymbolButton};
use crate::net::browser;
use crate::store::{Dialog, close_dialog, use_store};
use crate::t;
use braid_shared::{CallId, FileVersion, Text};
use leptos::{html, prelude::*};
use web_sys::{Event, HtmlDialogElement};

/// The browser keeps the focus inside a `dialog` element, and gives it back when that closes.
#[component]
pub fn ModalDialog() -> impl IntoView {
    let store = use_store();
    let element = NodeRef::<html::Dialog>::new();
    Effect::new(move || {
        let Some(element) = element.get() else { return };
        if store.dialog().is_none() {
            element.close();
        } else if !element.open() {
            let _ = element.show_modal();
        }
    });
    // Escape closes the element without asking. The event comes late, by when another dialog may have opened.
    let on_close = move |event: Event| {
        if !event_target::<HtmlDialogElement>(&event).open() && store.dialog().is_some() {
            close_dialog();
        }
    };
    view! {
        <dialog aria-labelledby="dialog-title" node_ref=element on:close=on_close>
            <Keyed key=move || store.dialog().map(|_| store.dialog_generation()) let:_generation>
                {store.dialog().map(|dialog| on_demand!(dialogs, |dialog: Dialog| view! { <Sheet dialog /> }))}
            </Keyed>
        </dialog>
    }
}

#[component]
fn Sheet(dialog: Dialog) -> impl IntoView {
    // The first control takes the focus, or the Close button if there is none.
    Effect::new(|| {
        browser::focus("dialog button");
        browser::focus("dialog :is(input, textarea, select):enabled");
    });
    view! {
        <div class=if shows_files(&dialog) { "sheet wide" } else { "sheet" }>
            <div class="pane-head">
                <h2 id="dialog-title" class="clip" dir="auto">{title(&dialog)}</h2>
                <SymbolButton symbol="×" name=t!("Close") on_click=close_dialog />
            </div>
            <div class="sheet-body">{body(dialog.clone())}</div>
            <FeedbackBanner class="feedback" />
        </div>
    }
}

fn shows_files(dialog: &Dialog) -> bool {
    use Dialog::{Conflicts, File, Keep, Linked, Redo, Resend, Retry, Rewind, TakeBack, Undo, UndoTurn};
    let previews_changes =
        matches!(dialog, Undo(_) | Redo(_) | Retry(..) | Rewind(_) | Resend(_) | UndoTurn(_) | TakeBack(_));
    previews_changes || matches!(dialog, File(..) | Linked(_) | Keep(_) | Conflicts(_))
}

fn title(dialog: &Dialog) -> String {
    let name = |task: &CallId| use_store().agent_name((*task).into());
    match dialog {
        Dialog::Settings => t!("Settings").into(),
        Dialog::Provider => t!("Connect a provider").into(),
        Dialog::Shortcuts => t!("Keyboard shortcuts").into(),
        Dialog::Options => t!("Session settings").into(),
        Dialog::Permissions => t!("Permissions").into(),
        Dialog::SandboxRemedy => t!("Getting a sandbox").into(),
        Dialog::Rename => t!("Rename the session").into(),
        Dialog::Delete => t!("Delete the session?").into(),
        Dialog::Search => t!("Find a step").into(),
        Dialog::Agents => t!("Sub-agents").into(),
        Dialog::Folder => t!("Open a folder").into(),
        Dialog::Message(task) => t!("Write to {name}", name = name(task)),
        Dialog::Edit(_) => t!("Edit the call").into(),
        Dialog::Respond(_) => t!("Respond in words").into(),
        Dialog::Retry(task, _) => t!("Retry {name}", name = name(task)),
        Dialog::Attempts(None) => t!("Make several attempts").into(),
        Dialog::Attempts(Some(task)) => t!("Attempts at {name}", name = name(task)),
        Dialog::Keep(task) => t!("Keep {name}", name = use_store().attempt_name(*task)),
        Dialog::Conflicts(task) => t!("Conflicts of {name}", name = name(task)),
        Dialog::Undo(task) => t!("Undo the changes of {name}", name = name(task)),
        Dialog::Redo(task) => t!("Redo the changes of {name}", name = name(task)),
        Dialog::Rewind(..) => t!("Rewind to before this message").into(),
        Dialog::Resend(_) => t!("Edit and resend").into(),
        Dialog::UndoTurn(_) => t!("Undo this turn").into(),
        Dialog::TakeBack(_) => t!("Take back the rewind").into(),
        Dialog::Commit(_) => t!("Commit the changes").into(),
        Dialog::File(path, _) => path.to_string(),
        Dialog::Linked(link) => link.path.to_string(),
    }
}

fn body(dialog: Dialog) -> AnyView {
    match dialog {
        Dialog::Settings => view! { <settings::Overview /> }.into_any(),
        Dialog::Provider => view! { <provider::ProviderForm /> }.into_any(),
        Dialog::Shortcuts => view! { <settings::Shortcuts /> }.into_any(),
        Dialog::Options => view! { <session::OptionsForm /> }.into_any(),
        Dialog::Permissions => view! { <permissions::Permissions /> }.into_any(),
        Dialog::SandboxRemedy => view! { <permissions::SandboxRemedy /> }.into_any(),
        Dialog::Rename => view! { <session::RenameForm /> }.into_any(),
        Dialog::Delete => view! { <session::DeleteForm /> }.into_any(),
        Dialog::Search => view! { <find::FindStep /> }.into_any(),
        Dialog::Agents => view! { <find::FindSubAgent /> }.into_any(),
        Dialog::Folder => view! { <folder::FolderPicker /> }.into_any(),
        Dialog::Message(task) => view! { <steer::MessageForm task /> }.into_any(),
        Dialog::Edit(id) => view! { <steer::EditForm id /> }.into_any(),
        Dialog::Respond(id) => view! { <steer::RespondForm id /> }.into_any(),
        Dialog::Retry(task, step) => view! { <retry::RetryForm task step /> }.into_any(),
        Dialog::Attempts(task) => view! { <attempts::AttemptsForm task /> }.into_any(),
        Dialog::Keep(task) => view! { <attempts::KeepForm task /> }.into_any(),
        Dialog::Conflicts(task) => view! { <conflicts::ConflictList task /> }.into_any(),
        Dialog::Undo(task) => view! { <rewind::UndoForm task /> }.into_any(),
        Dialog::Redo(task) => view! { <rewind::RedoForm task /> }.into_any(),
        Dialog::Rewind(before_seq) => view! { <rewind::RewindForm before_seq /> }.into_any(),
        Dialog::Resend(before_seq) => view! { <resend::ResendForm before_seq /> }.into_any(),
        Dialog::UndoTurn(before_seq) => view! { <rewind::UndoTurnForm before_seq /> }.into_any(),
        Dialog::TakeBack(earlier) => view! { <rewind::TakeBackForm earlier /> }.into_any(),
        Dialog::Commit(scope) => view! { <super::changes::CommitForm scope /> }.into_any(),
        Dialog::File(path, version) => view! { <FileViewer path version /> }.into_any(),
        Dialog::Linked(link) => view! { <LinkedFile link /> }.into_any(),
    }
}

#[component]
fn FileViewer(path: Text, version: FileVersion) -> impl IntoView {
    view! {
        <div class="step-body" tabindex="0"><FileWithAuthors path=path.clone() version=version.clone() /></div>
        <div class="actions end"><DownloadButton class="primary" path version /></div>
    }
}
