//! The text field, and the list of suggestions that it controls.
//!
//! ARIA has no combobox of several lines, so the field stays a text box. It keeps the focus, and names the active option.

use super::attachments::attach_pasted_files;
use crate::net::browser;
use crate::store::composer::{self, sent, suggestions};
use crate::store::use_store;
use crate::view::input::{is_composing, is_leave_key, is_send_key};
use crate::view::reactive::{Show, local_memo};
use crate::{plural, t};
use braid_shared::Ask;
use braid_shared::api::{Completion, CompletionKind};
use braid_shared::state::SessionStatus;
use leptos::{html, prelude::*};
use web_sys::{Event, HtmlTextAreaElement, KeyboardEvent, MouseEvent};

const LIST_ID: &str = "suggestions";

fn option_id(index: usize) -> String {
    format!("suggestion-{index}")
}

#[component]
pub fn MessageBox() -> impl IntoView {
    let store = use_store();
    let textarea = NodeRef::<html::Textarea>::new();
    Effect::new(move || {
        let text = store.composer().draft.text.clone();
        let Some(textarea) = textarea.get() else { return };
        // Setting the value disturbs the caret and input methods, even if it stays the same.
        if textarea.value() != text {
            textarea.set_value(&text);
        }
        if let Some(caret) = composer::take_caret() {
            let _ = textarea.set_selection_range(caret as u32, caret as u32);
        }
    });
    Effect::new(move || {
        if let Some(textarea) = textarea.get() {
            let _ = textarea.focus();
        }
    });
    let hint = move || match (store.answerable(), store.session_status()) {
        (Some(Ask::Plan), _) => t!("Say what should change, and the agent keeps planning"),
        (Some(_), _) => t!("Answer the question"),
        (None, SessionStatus::Paused | SessionStatus::Interrupted) => {
            t!("Message the main agent. Sending resumes the run.")
        }
        _ => t!("Message, @ for a file, / for a command"),
    };
    let on_input = |event: Event| {
        let textarea = event_target::<HtmlTextAreaElement>(&event);
        composer::type_text(textarea.value(), caret(&textarea));
    };
    let count = local_memo(move || store.composer().suggestions.list.len());
    let is_open = move || count.get() > 0;
    view! {
        <textarea
            aria-label=t!("Message")
            aria-autocomplete="list"
            aria-haspopup="listbox"
            aria-controls=move || is_open().then_some(LIST_ID)
            aria-activedescendant=move || is_open().then(|| option_id(store.composer().suggestions.active))
            dir="auto"
            rows="1"
            placeholder=hint
            node_ref=textarea
            on:input=on_input
            on:keydown=on_key
            on:paste=attach_pasted_files
            on:click=|_| suggestions::dismiss()
            on:blur=|_| suggestions::dismiss()
        ></textarea>
        // It follows the box, so that Shift+Tab does not land on a list that is about to close.
        <Show when=is_open>
            <SuggestionList />
        </Show>
        <span class="hidden" aria-live="polite">
            {move || is_open().then(|| plural!(count.get(), "{count} suggestion", "{count} suggestions"))}
        </span>
    }
}

fn caret(textarea: &HtmlTextAreaElement) -> usize {
    textarea.selection_start().ok().flatten().unwrap_or(0) as usize
}

fn on_key(event: KeyboardEvent) {
    if !is_composing(&event) && (suggestions::is_open() && steer_list(&event) || steer_box(&event)) {
        event.prevent_default();
    }
}

/// Says whether the key was for the list.
fn steer_list(event: &KeyboardEvent) -> bool {
    match event.key().as_str() {
        _ if event.shift_key() => return false,
        "ArrowDown" => suggestions::move_active(1),
        "ArrowUp" => suggestions::move_active(-1),
        "Enter" => suggestions::accept_active(true),
        "Tab" => suggestions::accept_active(false),
        "Escape" => suggestions::dismiss(),
        "ArrowLeft" | "ArrowRight" | "Home" | "End" => {
            suggestions::dismiss();
            return false;
        }
        _ => return false,
    }
    true
}

/// Says whether the key was for the box as a whole, and not for its text.
fn steer_box(event: &KeyboardEvent) -> bool {
    let textarea = event_target::<HtmlTextAreaElement>(event);
    match event.key().as_str() {
        _ if is_send_key(event) => composer::send(),
        _ if is_leave_key(event) => _ = textarea.blur(),
        // Once the caret has moved into a recalled message, the arrows move it through the lines.
        key @ ("ArrowUp" | "ArrowDown")
            if !event.shift_key() && caret(&textarea) == textarea.text_length() as usize =>
        {
            return sent::recall(key == "ArrowUp");
        }
        _ => return false,
    }
    true
}

#[component]
fn SuggestionList() -> impl IntoView {
    let store = use_store();
    let list = local_memo(move || store.composer().suggestions.list.clone());
    let active = local_memo(move || store.composer().suggestions.active);
    Effect::new(move |_| keep_in_view(active.get()));
    let option = move |(index, completion): (usize, Completion)| {
        let name = if completion.kind == CompletionKind::Command { completion.text } else { completion.name };
        view! {
            <div
                id=option_id(index)
                role="option"
                aria-selected=move || (active.get() == index).to_string()
                on:click=move |_| suggestions::accept(index)
            >
                <span class="mono" dir="auto">{name.to_string()}</span>
                {(completion.kind == CompletionKind::Agent).then(|| view! { <span class="tag">{t!("sub-agent")}</span> })}
                <span class="meta clip" dir="auto">{completion.description.to_string()}</span>
            </div>
        }
    };
    // The text box must not lose the focus to a click on the list.
    let keep_focus = |event: MouseEvent| event.prevent_default();
    view! {
        <div
            id=LIST_ID
            class="suggestions"
            role="listbox"
            tabindex="0"
            aria-label=t!("Suggestions")
            on:mousedown=keep_focus
        >
            {move || list.get().into_iter().enumerate().map(option).collect_view()}
        </div>
    }
}

fn keep_in_view(index: usize) -> Option<()> {
    let (list, option) = (browser::find(&format!("#{LIST_ID}"))?, browser::find(&format!("#{}", option_id(index)))?);
    let least = option.offset_top() + option.offset_height() - list.client_height();
    list.set_scroll_top(list.scroll_top().max(least).min(option.offset_top()));
    Some(())
}
