//! Asking for attempts, and keeping one.

use super::answers::{self, Field};
use super::composer::outbox;
use super::{Dialog, commands, open_dialog, page};
use crate::model::attempts::needs_review;
use crate::net::api::{Failure, json, parse};
use crate::net::browser;
use braid_shared::CallId;
use braid_shared::api::{Keep, Review, StartAttempts, UndoPlan};
use gloo_net::http::Method;
use std::cell::Cell;

thread_local! {
    static IS_KEEPING: Cell<bool> = const { Cell::new(false) };
}

/// Opens the dialog for a new brief. Without one, it has the brief that was last typed there.
pub(super) fn ask(brief: &str) {
    if !brief.is_empty() {
        answers::keep(Field::Brief, brief);
    }
    open_dialog(Dialog::Attempts(None));
}

/// Starts attempts, in a new session if none is open.
pub fn start(request: &StartAttempts) {
    // Opening the new session closes the dialog, so after a failure only the message box can give the brief back.
    let mut typed = String::new();
    if page().open.is_none() {
        typed = format!("/attempts {}", request.prompt);
        answers::keep(Field::Brief, "");
    }
    outbox::start_attempts(json(request).as_string().unwrap_or_default(), typed);
}

/// Keeps an attempt at once, unless there is something to decide. Then the dialog shows what that is.
pub fn keep(attempt: CallId) {
    if IS_KEEPING.replace(true) {
        return;
    }
    let (api, path, session) = (page().api.clone(), commands::path("/keep"), page().session_generation);
    browser::spawn(async move {
        let kept: Result<bool, Failure> = async {
            let preview = json(&Keep { preview: true, ..Keep::new(attempt) });
            let plan: UndoPlan = parse(&api.call(Method::POST, &path, &preview).await?)?;
            if needs_review(&plan) {
                return Ok(false);
            }
            let review = Review { plan_id: plan.plan_id, ..Review::default() };
            api.call(Method::POST, &path, &json(&Keep { review, ..Keep::new(attempt) })).await.map(|_| true)
        }
        .await;
        IS_KEEPING.set(false);
        let can_ask = page().session_generation == session && page().dialog.is_none();
        match kept {
            // The files changed between the two requests, so the user gets a new preview.
            Ok(false) | Err(Failure::Refused(409, _)) if can_ask => open_dialog(Dialog::Keep(attempt)),
            Err(failure) => super::report_error(failure),
            Ok(_) => {}
        }
    });
}
