//! The one modal dialog, and what it holds for each purpose.

mod find;
pub mod form;
mod retry;
mod review;
mod rewind;
mod session;
mod settings;
mod steer;

use super::preview::blame;
use super::reactive::{effect, switch};
use super::widgets::{agent_name, button, feedback, group, maybe, symbol_button};
use crate::model::files;
use crate::net::browser;
use crate::store::{self, Dialog, Topic, commands};
use braid_shared::api::blob_path;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::HtmlDialogElement;

fn element() -> Option<HtmlDialogElement> {
    browser::find("dialog").map(JsCast::unchecked_into)
}

/// The dialog element. The browser keeps the focus inside it, and gives that back when it closes.
pub fn host() -> AnyView {
    let open = || {
        let page = store::page(&[Topic::Dialog]);
        page.dialog.as_ref().map(|_| page.dialogs)
    };
    effect(move || match (open(), element()) {
        (Some(_), Some(dialog)) if !dialog.open() => _ = dialog.show_modal(),
        (None, Some(dialog)) => dialog.close(),
        _ => {}
    });
    let content = switch(open, |_| {
        let dialog = store::page(&[]).dialog.clone()?;
        let (title, body) = content(&dialog)?;
        effect(|| {
            browser::focus("dialog button");
            browser::focus("dialog :is(input, textarea, select):enabled");
        });
        let close = symbol_button("×", "Close", || store::show_dialog(None));
        let head =
            view! { <div class="pane-head"><h2 id="dialog-title" class="clip" dir="auto">{title}</h2> {close}</div> };
        let class = if is_wide(&dialog) { "sheet wide" } else { "sheet" };
        Some(group(class, vec![head.into_any(), group("sheet-body", body), feedback(true)]))
    });
    let closed = |_: web_sys::Event| {
        if element().is_some_and(|dialog| !dialog.open()) && store::page(&[]).dialog.is_some() {
            store::show_dialog(None);
        }
    };
    view! { <dialog aria-labelledby="dialog-title" on:close=closed>{content}</dialog> }.into_any()
}

/// Whether a dialog shows files or diffs.
fn is_wide(dialog: &Dialog) -> bool {
    use Dialog::{File, Redo, Retry, Rewind, TakeBack, Undo, UndoTurn};
    matches!(dialog, File(..) | Undo(_) | Redo(_) | Retry(..) | Rewind(..) | UndoTurn(_) | TakeBack(_))
}

fn content(dialog: &Dialog) -> Option<(String, Vec<AnyView>)> {
    let about = |action: &str, id| [action, &agent_name(braid_shared::AgentId::Task(id))].concat();
    Some(match *dialog {
        Dialog::Settings => ("Settings".into(), settings::overview()),
        Dialog::Provider => ("Connect a provider".into(), settings::provider()?),
        Dialog::Shortcuts => ("Keyboard shortcuts".into(), settings::shortcuts()),
        Dialog::Options => ("Session settings".into(), session::options()),
        Dialog::Rename => ("Rename the session".into(), session::rename()),
        Dialog::Delete => ("Delete the session?".into(), session::delete()),
        Dialog::Search => ("Find a step".into(), find::steps()),
        Dialog::Agents => ("Sub-agents".into(), find::agents()),
        Dialog::Message(id) => (about("Write to ", id), steer::message(id)),
        Dialog::Edit(id) => ("Edit the call".into(), steer::edit(id)?),
        Dialog::Respond(id) => ("Respond in words".into(), steer::respond(id)),
        Dialog::Retry(id, step) => (about("Retry ", id), retry::retry(id, step)?),
        Dialog::Undo(id) => (about("Undo the changes of ", id), rewind::undo(id)),
        Dialog::Redo(id) => (about("Redo the changes of ", id), rewind::redo(id)),
        Dialog::Rewind(seq, ref text) => ("Rewind to before this message".into(), rewind::rewind(seq, text.clone())),
        Dialog::UndoTurn(seq) => ("Undo this turn".into(), rewind::undo_turn(seq)),
        Dialog::TakeBack(ref earlier) => ("Take back the rewind".into(), rewind::take_back(earlier)),
        Dialog::File(ref path, ref version) => {
            let name = files::name(path).to_owned();
            let download = version.hash.as_ref().map(blob_path);
            let download =
                download.map(|blob| button("primary", "Download", move || commands::download(&blob, name.clone())));
            let preview = view! { <div class="step-body" tabindex="0">{blame::version(path, version)}</div> };
            (path.to_string(), vec![preview.into_any(), group("actions end", vec![maybe(download)])])
        }
    })
}
