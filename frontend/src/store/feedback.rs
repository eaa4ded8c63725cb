//! Telling the user what came of their last action.

use super::{Topic, edit, page};
use crate::net::browser;
use crate::t;

const SUCCESS_MILLIS: u64 = 3000;

/// What came of an action.
#[derive(Clone, PartialEq)]
pub enum Feedback {
    /// It worked.
    Success(String),
    /// It did not.
    Error(String),
}

/// Shows a problem until the user dismisses it or acts again.
pub fn report_error(problem: impl ToString) {
    edit(&[Topic::Feedback]).feedback = Some(Feedback::Error(problem.to_string()));
}

/// Shows good news. Outside a dialog it goes away by itself.
pub(super) fn report_success(news: impl ToString) {
    let feedback = Some(Feedback::Success(news.to_string()));
    edit(&[Topic::Feedback]).feedback.clone_from(&feedback);
    browser::spawn(async move {
        browser::sleep(SUCCESS_MILLIS).await;
        if page().dialog.is_none() && page().feedback == feedback {
            dismiss_feedback();
        }
    });
}

/// Takes the message away.
pub fn dismiss_feedback() {
    edit(&[Topic::Feedback]).feedback = None;
}

/// Copies text, and says so.
pub fn copy(text: &str) {
    match browser::copy(text) {
        Some(()) => report_success(t!("Copied.")),
        None => report_error(t!("The browser refused to copy. Select the text and copy it yourself.")),
    }
}
