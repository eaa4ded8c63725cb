//! Getting a message back once it is sent: recalling it, withdrawing it, and sending it anew after a rewind.

use super::{drafts, outbox, put_back, put_back_in, replace_text};
use crate::model::unsent::{Unsent, as_typed, sent_messages};
use crate::net::api::{Failure, json};
use crate::net::browser;
use crate::store::answers::{self, Field};
use crate::store::{commands, dismiss_feedback, edit, page, report_error, session};
use crate::t;
use braid_shared::api::{SessionOptions, Stop, Withdraw};
use braid_shared::state::{Entry, Source};
use braid_shared::{SessionId, Text};
use gloo_net::http::Method;

/// Shows an older or a newer message in a box that is empty or shows one already. Says whether it did.
pub fn recall(older: bool) -> bool {
    let (recalled, is_empty) = (page().composer.recalled, page().composer.draft.text.is_empty());
    let wanted = match (recalled, older) {
        (None, true) if is_empty => Some(0),
        (None, _) => return false,
        (Some(shown), true) => Some(shown + 1),
        (Some(shown), false) => shown.checked_sub(1),
    };
    let text = match wanted {
        Some(back) => sent_messages(&session().state).nth(back).map(|message| as_typed(message).to_string()),
        None => Some(String::new()),
    };
    let Some(text) = text else { return false };
    replace_text(text);
    edit(&[]).composer.recalled = wanted;
    true
}

/// The user's message in record `seq`, even if a rewind has taken it back.
pub fn message(seq: u64) -> Option<Unsent> {
    let main = &session().state.main;
    let read = main.entries.iter().filter_map(|entry| if let Entry::Input(input) = entry { Some(input) } else { None });
    read.chain(&main.inbox).rfind(|input| input.seq == seq && input.source == Source::User).map(Unsent::of_message)
}

/// After a rewind to before a message: sends it again with the `edited` text, or else puts it back in the box.
pub(in crate::store) fn after_rewind(seq: u64, edited: Option<&Text>) {
    if edited.is_some() {
        answers::keep(Field::Message(seq), "");
    }
    match (message(seq), edited) {
        (Some(old), Some(text)) => outbox::send(Unsent { text: text.to_string(), ..old }, SessionOptions::default()),
        (Some(old), None) => put_back(old),
        (None, _) => {}
    }
}

/// Takes a queued message back into the box.
pub fn withdraw(seq: u64) {
    dismiss_feedback();
    if let Some((id, message)) = page().open.clone().zip(message(seq)) {
        browser::spawn(async move { take_back(&id, seq, message).await });
    }
}

/// Stops every agent and process. The queued messages, which nobody would read, return to the box.
pub fn stop_all() {
    dismiss_feedback();
    let Some(id) = page().open.clone() else { return };
    let (api, path, generation) = (page().api.clone(), commands::path("/stop"), page().session_generation);
    browser::spawn(async move {
        if let Err(failure) = api.call(Method::POST, &path, &json(&Stop::default())).await {
            return report_error(failure);
        }
        if page().session_generation != generation {
            return;
        }
        let queued: Vec<u64> = session().state.main.inbox.iter().rev().map(|input| input.seq).collect();
        let queued: Vec<_> = queued.into_iter().filter_map(|seq| Some((seq, message(seq)?))).collect();
        for (seq, message) in queued {
            take_back(&id, seq, message).await;
        }
    });
}

async fn take_back(id: &SessionId, message_seq: u64, message: Unsent) {
    // It is kept before the server lets go of it, in case the tab closes in between.
    let message = Unsent { id: browser::unique_name(), ..message };
    drafts::keep(Some(id), &message);
    let api = page().api.clone();
    match api.call(Method::POST, &format!("sessions/{id}/withdraw"), &json(&Withdraw { message_seq })).await {
        Ok(_) => put_back_in(Some(id), message),
        Err(failure) => {
            drafts::forget(Some(id), &message.id);
            let was_read = session().state.main.entries.iter().any(|entry| entry.is_rewind_point(message_seq));
            report_error(match failure {
                Failure::Refused(409, _) if was_read => {
                    t!("Too late: the agent has read this message. Rewind to take it back.").into()
                }
                reason => t!("The message was not withdrawn. {reason}", reason),
            });
        }
    }
}
