//! Answering the main agent's question or plan from the message box.
//!
//! A draft is an answer only if it was begun while that request was on show, or if the user says so.

use super::{built_in, change_draft, put_back};
use crate::model::unsent::Unsent;
use crate::store::answers::{self, Field};
use crate::store::{Topic, page, session};
use braid_shared::event::Verdict;
use braid_shared::{ApprovalId, Ask, MAIN};

/// The request on show, if it is the main agent's question or plan.
pub fn answerable() -> Option<(ApprovalId, Ask)> {
    let session = session();
    let asked = session.state.approval(session.shown_request(page().picked_request)?)?;
    let is_answerable = asked.agent == MAIN && matches!(asked.request.ask, Some(Ask::Question | Ask::Plan));
    Some((asked.request.approval_id, asked.request.ask.filter(|_| is_answerable)?))
}

/// The request that sending a draft would answer, and how.
pub fn answered_by(draft: &Unsent) -> Option<(ApprovalId, Verdict)> {
    let (id, ask) = answerable().filter(|(id, _)| draft.answers == Some(*id))?;
    has_words(draft).then_some((id, if ask == Ask::Plan { Verdict::Reject } else { Verdict::Respond }))
}

/// Whether a draft has text that is no command.
pub fn has_words(draft: &Unsent) -> bool {
    !draft.text.trim().is_empty() && !built_in::is_any_command(&draft.text)
}

/// Makes the draft the answer to the request on show.
pub fn use_draft() {
    let id = answerable().map(|(id, _)| id);
    change_draft(&[Topic::Composer], |draft| draft.answers = id);
}

/// Brings what was typed into a request's own fields to the box, since those go once it is answered.
pub(super) fn rescue_fields(id: ApprovalId) {
    for field in [Field::Answer(id), Field::Plan(id), Field::Comment(id)] {
        if let Some(text) = answers::draft(field) {
            put_back(Unsent { text, ..Unsent::default() });
        }
    }
}
