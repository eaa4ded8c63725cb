//! Forms and their controls, each bound to a signal.

use super::input::is_send_key;
use super::reactive::{Show, local_signal};
use crate::store::answers::{self, Field};
use crate::store::use_store;
use crate::t;
use braid_shared::Text;
use leptos::prelude::*;
use web_sys::{HtmlTextAreaElement, KeyboardEvent, MouseEvent, SubmitEvent};

/// A field's value without the spaces that come along when people paste, unless it is empty.
pub fn entered(field: RwSignal<String>) -> Option<Text> {
    let value = field.read();
    let value = value.trim();
    (!value.is_empty()).then(|| value.into())
}

/// A field's value that outlasts its view, as when a dialog closes or another request is shown.
pub fn kept_field(field: Field, at_first: &str) -> RwSignal<String> {
    let (text, at_first) =
        (local_signal(answers::draft(field).unwrap_or_else(|| at_first.into())), at_first.to_owned());
    let keep =
        move |text: &String, _: Option<&String>, _| answers::keep(field, if *text == at_first { "" } else { text });
    Effect::watch(move || text.get(), keep, false);
    text
}

/// Its children are the controls. It cannot be submitted again while its request is under way.
#[component]
pub fn Form(
    submit_label: &'static str,
    #[prop(into)] on_submit: UnsyncCallback<()>,
    /// Whether it can be submitted.
    #[prop(into, default = true.into())]
    ready: ArcSignal<bool>,
    /// Buttons beside the one that submits.
    #[prop(optional, into)]
    other_buttons: ViewFn,
    children: Children,
) -> impl IntoView {
    let store = use_store();
    let is_ready = move || ready.get();
    let submit = {
        let is_ready = is_ready.clone();
        move |event: SubmitEvent| {
            event.prevent_default();
            if is_ready() && !store.is_busy() {
                on_submit.run(());
            }
        }
    };
    // By the second half of a double click, the first may have been refused and the form may say something else.
    let ignore_double_click = |event: MouseEvent| {
        if event.detail() > 1 {
            event.prevent_default();
        }
    };
    view! {
        <form on:submit=submit>
            {children()}
            <div class="actions end">
                <Show when=move || store.is_busy()>
                    <span class="meta">{t!("Working…")}</span>
                </Show>
                {other_buttons.run()}
                <button type="submit" class="primary" disabled=move || !is_ready() on:click=ignore_double_click>
                    {submit_label}
                </button>
            </div>
        </form>
    }
}

/// A one-line field under its label.
#[component]
pub fn TextField(
    label: &'static str,
    value: RwSignal<String>,
    #[prop(default = "text")] kind: &'static str,
    #[prop(optional, into)] placeholder: String,
) -> impl IntoView {
    // A field of the type `url` would have the browser refuse an address without its scheme.
    let (kind, keyboard) = if kind == "url" { ("text", Some("url")) } else { (kind, None) };
    view! {
        <label>
            <span>{label}</span>
            <input
                type=kind
                inputmode=keyboard
                bind:value=value
                placeholder=placeholder
                dir="auto"
                autocomplete="off"
                autocapitalize="off"
                spellcheck="false"
            />
        </label>
    }
}

/// A field for a message. As in the chat, Enter submits and Shift+Enter starts a new line.
#[component]
pub fn MessageField(label: &'static str, value: RwSignal<String>) -> impl IntoView {
    let submit_on_enter = |event: KeyboardEvent| {
        if is_send_key(&event) {
            event.prevent_default();
            if let Some(form) = event_target::<HtmlTextAreaElement>(&event).form() {
                let _ = form.request_submit();
            }
        }
    };
    view! {
        <label>
            <span>{label}</span>
            <textarea dir="auto" bind:value=value on:keydown=submit_on_enter></textarea>
        </label>
    }
}

/// A checkbox. Its children are its label.
#[component]
pub fn Checkbox(
    #[prop(into)] checked: ArcSignal<bool>,
    #[prop(into)] on_change: UnsyncCallback<bool>,
    #[prop(optional)] disabled: bool,
    children: Children,
) -> impl IntoView {
    view! {
        <label class="tick">
            <input
                type="checkbox"
                disabled=disabled
                prop:checked=move || checked.get()
                on:change=move |event| on_change.run(event_target_checked(&event))
            />
            {children()}
        </label>
    }
}

/// A box that reports what is typed into it.
#[component]
pub fn SearchBox(name: &'static str, #[prop(into)] on_search: UnsyncCallback<String>) -> impl IntoView {
    // Inside a form, Enter would submit that.
    let ignore_enter = |event: KeyboardEvent| {
        if is_send_key(&event) {
            event.prevent_default();
        }
    };
    view! {
        <input
            type="search"
            aria-label=name
            placeholder=name
            on:input=move |event| on_search.run(event_target_value(&event))
            on:keydown=ignore_enter
        />
    }
}
