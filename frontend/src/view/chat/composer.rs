//! The message box with its controls, and the plan above it.

use super::rows::todo_status;
use crate::model::format;
use crate::net::browser;
use crate::store::{self, Dialog, Topic, commands, composer};
use crate::view::dialog::form::options;
use crate::view::input::{leaves, sends};
use crate::view::reactive::{Local, attribute, effect, live, when};
use crate::view::widgets::{button, expander, group, icon, opener, span, symbol_button, value_of};
use braid_shared::api::SessionOptions;
use braid_shared::event::{Todo, TodoStatus};
use braid_shared::{Mode, state::SessionStatus};
use leptos::prelude::*;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{ClipboardEvent, Event, HtmlInputElement, KeyboardEvent};

/// Each mode's name and what it means, in the order of [`Mode::ALL`].
pub const MODES: [(&str, &str); 4] = [
    ("Sandbox", "Files stay in the workspace. Commands run without asking, in a sandbox that has no network."),
    ("Ask", "Every write and every command asks first."),
    ("Read-only", "No agent can change the workspace."),
    ("Full access", "No sandbox and no questions. Agents can do whatever you can."),
];

fn running() -> bool {
    store::session(&[Topic::Session]).state.status() == SessionStatus::Running
}

/// Sets a control's value only if it differs, since setting it disturbs the caret and input methods.
fn set_value(selector: &str, value: &str) {
    if let Some(control) = browser::find(selector).filter(|control| browser::property(control, "value") != *value) {
        let _ = js_sys::Reflect::set(&control, &"value".into(), &JsValue::from_str(value));
    }
}

/// The box.
pub fn composer() -> AnyView {
    effect(|| set_value(".composer textarea", &store::page(&[Topic::Composer]).composer.text));
    effect(|| {
        store::watch(&[Topic::Feedback]);
        set_value(".composer select", store::settings().mode.name());
    });
    effect(|| browser::focus(".composer textarea"));
    let key = |event: KeyboardEvent| {
        if sends(&event) {
            event.prevent_default();
            composer::send();
        } else if leaves(&event) {
            browser::find(".composer textarea").map(|message| message.blur());
        }
    };
    let paste = |event: ClipboardEvent| {
        // Office programs put a picture of the text beside the text.
        let pasted = event.clipboard_data().filter(|data| !data.types().includes(&"text/rtf".into(), 0));
        if let Some(files) = pasted.and_then(|data| data.files()).filter(|files| files.length() > 0) {
            event.prevent_default();
            composer::attach(&files);
        }
    };
    let chosen = |event: Event| {
        if let Some(picker) = event.target().map(|target| target.unchecked_into::<HtmlInputElement>()) {
            picker.files().inspect(composer::attach);
            picker.set_value("");
        }
    };
    let set_mode = |event: Event| {
        let mode = Mode::ALL.into_iter().find(|mode| mode.name() == value_of(&event));
        commands::configure(SessionOptions { mode, ..SessionOptions::default() });
    };
    let hint = attribute(|| {
        if running() { "Message the main agent. It reads this at its next step." } else { "Message the main agent." }
            .into()
    });
    let modes = options(&mut Mode::ALL.iter().zip(MODES).map(|(mode, (label, _))| (mode.name(), label)));
    let meaning = attribute(|| MODES[store::settings().mode as usize].1.into());
    let model = live(|| {
        let model = store::settings().model;
        let name = model.rsplit('/').next().filter(|name| !name.is_empty());
        Some(opener("dropdown model", &name.map_or("Model".into(), |name| ["Model: ", name].concat()), Dialog::Options))
    });
    let controls = vec![
        button("", "Attach", || _ = browser::find(".composer input").map(|picker| picker.click())),
        view! { <select aria-label="Mode" title=meaning on:change=set_mode>{modes}</select> }.into_any(),
        model,
        span("spacer", ""),
        when(running, || button("primary", "Stop all", commands::stop_all)),
        button("primary send", "Send", composer::send),
    ];
    view! {
        <div class="composer">
            {live(attachments)}
            <textarea aria-label="Message" dir="auto" rows="1" placeholder=hint
                on:input=|event: Event| composer::typed(value_of(&event)) on:keydown=key on:paste=paste></textarea>
            <input type="file" multiple="" hidden="" on:change=chosen />
            {group("actions", controls)}
        </div>
    }
    .into_any()
}

fn attachments() -> Option<AnyView> {
    let composer = &store::page(&[Topic::Composer]).composer;
    let chips = composer.files.iter().cloned().map(|file| {
        let label = span("clip", &format::join(&[file.name(), format::bytes(file.size() as u64)]));
        group("chip", vec![label, symbol_button("×", "Remove this file", move || composer::detach(&file))])
    });
    let uploading = composer.uploading.iter().map(|name| span("meta", &format!("Uploading {name}…")));
    Some(group("chips", chips.chain(uploading).collect()))
}

/// Todos as a list.
pub fn todo_list(todos: &[Todo], at_work: bool) -> AnyView {
    let item = |todo: &Todo| group("label", vec![icon(todo_status(todo.status, at_work)), span("", &todo.content)]);
    group("todos", todos.iter().map(item).collect())
}

/// The main agent's plan: where it stands, and all of it on request.
pub fn plan() -> AnyView {
    let todos = || store::session(&[Topic::Session]).state.todos.clone();
    when(
        move || !todos().is_empty(),
        move || {
            let summary = live(move || {
                let todos = todos();
                let first =
                    |status| todos.iter().find(|todo| todo.status == status).map(|todo| todo.content.to_string());
                let next = first(TodoStatus::Pending).map(|next| ["next: ", &next].concat());
                let outlook = format::join(&[first(TodoStatus::InProgress), next].map(Option::unwrap_or_default));
                let done = todos.iter().filter(|todo| todo.status == TodoStatus::Completed).count();
                let outlook = if outlook.is_empty() { "All done" } else { &outlook };
                Some(vec![span("name", &format!("Plan {done}/{}", todos.len())), span("meta clip", outlook)].into_any())
            });
            let open = Local::new(0);
            let head = expander("plan-head", vec![summary], move || open.is_on(), move || open.toggle());
            group("plan", vec![head, live(move || open.is_on().then(|| todo_list(&todos(), running())))])
        },
    )
}
