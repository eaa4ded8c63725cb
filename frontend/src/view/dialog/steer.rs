//! Words for a sub-agent, and the answers to a request for approval that need typing.

use crate::net::browser;
use crate::store::answers::Field;
use crate::store::{commands, report_error, use_store};
use crate::t;
use crate::view::form::{Form, MessageField, entered, kept_field};
use crate::view::widgets::Button;
use braid_shared::event::{Decision, Verdict};
use braid_shared::{ApprovalId, CallId};
use leptos::prelude::*;
use serde_json::Value;

/// A message to a sub-agent.
#[component]
pub fn MessageForm(task: CallId) -> impl IntoView {
    let message = kept_field(Field::Instruction(task), "");
    let send = move || {
        if let Some(text) = entered(message) {
            commands::message(task, &text);
        }
    };
    view! {
        <Form submit_label=t!("Send") on_submit=send>
            <MessageField label=t!("Instruction") value=message />
            <p class="muted">{t!("It reads this at its next step. The main agent is told too.")}</p>
        </Form>
    }
}

/// Other arguments for a call: a command as itself, and anything else as JSON.
#[component]
pub fn EditForm(id: ApprovalId) -> impl IntoView {
    let store = use_store();
    let call = store.call(store.approval(id)?.request.tool_call_id)?;
    let original = call.parameters().clone();
    let is_command = call.argument("command").is_some();
    let (label, source) = match call.argument("command") {
        Some(command) => (t!("Command"), kept_field(Field::Arguments(id), command)),
        None => (t!("Arguments, as JSON"), kept_field(Field::Arguments(id), &browser::pretty(&original.to_string()))),
    };
    let run = move || {
        let edited = if is_command {
            let mut edited = Value::clone(&original);
            edited["command"] = source.get().into();
            Ok(edited)
        } else {
            serde_json::from_str(&source.get())
        };
        match edited {
            Ok(edited @ Value::Object(_)) => {
                commands::decide(id, Decision { parameters: Some(edited.into()), ..Verdict::Edit.into() });
            }
            Ok(_) => report_error(t!("The arguments must be a JSON object.")),
            Err(error) => report_error(t!("That is not JSON: {error}.", error)),
        }
    };
    Some(view! {
        <Form submit_label=t!("Run edited") on_submit=run>
            <label>
                <span>{label}</span>
                <textarea name="code" dir="auto" bind:value=source></textarea>
            </label>
        </Form>
    })
}

/// Words in place of a call's result, or as the reason to deny it.
#[component]
pub fn RespondForm(id: ApprovalId) -> impl IntoView {
    let response = kept_field(Field::Answer(id), "");
    let answer = move |verdict: Verdict| match entered(response) {
        Some(message) => commands::decide(id, Decision { message, ..verdict.into() }),
        None => report_error(t!("Write what the agent should be told.")),
    };
    let other_buttons =
        move || view! { <Button on_click=move || answer(Verdict::Reject)>{t!("Deny with this reason")}</Button> };
    view! {
        <Form submit_label=t!("Respond") on_submit=move || answer(Verdict::Respond) other_buttons>
            <MessageField label=t!("Response") value=response />
            <p class="muted">{t!("The call does not run. The agent reads this as its result.")}</p>
        </Form>
    }
}
