//! Words for a sub-agent, and the answers to a request for approval that need typing.

use super::form::{area, exact_value, form, given, refuse};
use crate::net::browser;
use crate::store::{self, commands};
use crate::view::widgets::{button, paragraph};
use braid_shared::event::{Decision, Verdict};
use braid_shared::{ApprovalId, CallId};
use leptos::prelude::*;
use serde_json::Value;

/// A message to a sub-agent.
pub fn message(id: CallId) -> Vec<AnyView> {
    let controls = vec![
        area("Instruction", "message", ""),
        paragraph("muted", "It reads this at its next step. The main agent is told too."),
    ];
    vec![form(controls, Vec::new(), "Send", move || {
        given("message").into_iter().for_each(|text| commands::message(id, &text))
    })]
}

/// Other arguments for a call: a command as itself, and anything else as JSON.
pub fn edit(id: ApprovalId) -> Option<Vec<AnyView>> {
    let session = store::session(&[]);
    let call = session.state.call(session.state.approval(id)?.request.tool_call_id)?;
    let (parameters, command) = (call.parameters().clone(), call.argument("command"));
    let control = match command {
        Some(command) => area("Command", "code", command),
        None => area("Arguments, as JSON", "code", &browser::pretty(&parameters.to_string())),
    };
    let is_command = command.is_some();
    let run = move || {
        let edited = if is_command {
            let mut edited = Value::clone(&parameters);
            edited.get_mut("command").into_iter().for_each(|command| *command = exact_value("code").into());
            Ok(edited)
        } else {
            serde_json::from_str(&exact_value("code"))
        };
        match edited {
            Ok(edited @ Value::Object(_)) => {
                commands::decide(id, Decision { parameters: Some(edited.into()), ..Verdict::Edit.into() })
            }
            Ok(_) => refuse("The arguments must be a JSON object."),
            Err(error) => refuse(&format!("That is not JSON: {error}.")),
        }
    };
    Some(vec![form(vec![control], Vec::new(), "Run edited", run)])
}

/// Words in place of a call's result, or as the reason to deny it.
pub fn respond(id: ApprovalId) -> Vec<AnyView> {
    let answer = move |verdict: Verdict| match given("message") {
        Some(message) => commands::decide(id, Decision { message, ..verdict.into() }),
        None => refuse("Write what the agent should be told."),
    };
    let controls = vec![
        area("Response", "message", ""),
        paragraph("muted", "The call does not run. The agent reads this as its result."),
    ];
    let deny = button("", "Deny with this reason", move || answer(Verdict::Reject));
    vec![form(controls, vec![deny], "Respond", move || answer(Verdict::Respond))]
}
