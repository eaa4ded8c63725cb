//! The files that go with the message being written.

use crate::model::format;
use crate::model::unsent::AttachedFile;
use crate::store::{composer, use_store};
use crate::t;
use crate::view::reactive::For;
use crate::view::widgets::SymbolButton;
use leptos::{html, prelude::*};
use web_sys::{ClipboardEvent, Event, HtmlInputElement};

/// Attaches the files among what is pasted. Text that comes with them goes into the box as usual.
pub fn attach_pasted_files(event: ClipboardEvent) {
    let Some(pasted) = event.clipboard_data() else { return };
    let Some((files, first)) = pasted.files().and_then(|files| Some((files.clone(), files.get(0)?))) else { return };
    let text = pasted.get_data("text/plain").unwrap_or_default();
    // A file manager puts the file's name beside the file, and an office program a picture of the text beside the text.
    if text.is_empty() || text == first.name() {
        event.prevent_default();
    } else if pasted.types().includes(&"text/rtf".into(), 0) {
        return;
    }
    composer::attach(&files);
}

#[component]
pub fn AttachButton() -> impl IntoView {
    let picker = NodeRef::<html::Input>::new();
    let open_picker = move || {
        if let Some(picker) = picker.get() {
            picker.click();
        }
    };
    let attach = |event: Event| {
        let picker = event_target::<HtmlInputElement>(&event);
        if let Some(files) = picker.files() {
            composer::attach(&files);
        }
        // Otherwise choosing the same file again would be no change.
        picker.set_value("");
    };
    view! {
        <input type="file" multiple hidden node_ref=picker on:change=attach />
        <SymbolButton symbol="+" name=t!("Attach") on_click=open_picker />
    }
}

#[component]
pub fn Attachments() -> impl IntoView {
    let store = use_store();
    let chip = |file: AttachedFile| {
        let label = format::join(&[file.name.to_string(), format::bytes(file.size)]);
        view! {
            <div class="chip">
                <span class="clip" dir="auto">{label}</span>
                <SymbolButton symbol="×" name=t!("Remove this file") on_click=move || composer::detach(&file.id) />
            </div>
        }
    };
    view! {
        <div class="chips">
            <For each=move || store.composer().draft.files.clone() key=|file| file.id.clone() children=chip />
        </div>
    }
}
