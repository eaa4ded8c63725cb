//! Taking work back: the preview that the open dialog shows, the user's ticks, and applying them.

use super::answers::{self, Field};
use super::{Topic, close_dialog, commands, composer, edit, navigation, page};
use crate::model::review::{FileEffect, PlannedFile, Preview, Tally, Ticks};
use crate::net::api::{Failure, json, parse};
use crate::net::browser;
use braid_shared::api::{Keep, Retry, RetryPreview, Review, Rewind, Undo};
use braid_shared::{CallId, Text};
use gloo_net::http::Method;
use std::rc::Rc;

/// Something that the user is about to do.
#[derive(Clone)]
pub enum Proposal {
    /// Undoing a sub-agent's changes.
    Undo(CallId),
    /// Redoing them.
    Redo(CallId),
    /// Keeping an attempt.
    Keep(CallId),
    /// Another attempt of a sub-agent.
    Retry(Retry),
    /// A rewind. A message that it takes back is sent again with this text, or without one returns to the box.
    Rewind(Rewind, Option<Text>),
}

/// The preview in the open dialog.
#[derive(Default)]
pub struct ReviewState {
    /// What is proposed.
    pub proposal: Option<Proposal>,
    /// What that does to files, or why it cannot be done. Absent until the server has said.
    pub preview: Option<Result<Rc<Preview>, Failure>>,
    /// For a retry: the steps that it keeps.
    pub kept_steps: Vec<CallId>,
    /// For a retry: the steps that it drops.
    pub dropped_steps: Vec<CallId>,
    /// The user's ticks.
    pub ticks: Ticks,
    /// Counts the previews that this dialog asked for.
    pub round: u32,
}

impl ReviewState {
    /// The preview, if it has arrived.
    pub fn ready(&self) -> Option<&Rc<Preview>> {
        self.preview.as_ref()?.as_ref().ok()
    }

    /// What the ticks come to, once the preview has arrived.
    pub fn tally(&self) -> Option<Tally> {
        self.ready().map(|preview| preview.tally(&self.ticks))
    }

    /// Whether the preview has arrived and no conflict in it stands in the way.
    pub fn is_clear(&self) -> bool {
        self.tally().is_some_and(|tally| tally.blocking == 0)
    }

    /// Whether the preview is clear, and applying it would change something.
    pub fn has_effect(&self) -> bool {
        self.is_clear() && self.ready().is_some_and(|preview| preview.has_effect(&self.ticks))
    }
}

impl Proposal {
    /// The route and the body that apply it with `review`, or without one preview it.
    fn request(&self, review: Option<Review>) -> (&'static str, wasm_bindgen::JsValue) {
        let (preview, review) = (review.is_none(), review.unwrap_or_default());
        // A plan without an id showed no file. Asking for files then could change some that were never shown.
        let has_plan = preview || review.plan_id.is_some();
        match self.clone() {
            Self::Undo(id) => ("/undo", json(&Undo { sub_agent_task_id: id, preview, review })),
            Self::Redo(id) => ("/redo", json(&Undo { sub_agent_task_id: id, preview, review })),
            Self::Keep(id) => ("/keep", json(&Keep { sub_agent_task_id: id, preview, review })),
            Self::Retry(retry) if preview => ("/retry/preview", json(&retry)),
            Self::Retry(retry) if retry.undo_files && has_plan => ("/retry", json(&Retry { review, ..retry })),
            Self::Retry(retry) => ("/retry", json(&Retry { undo_files: false, ..retry })),
            Self::Rewind(rewind, _) => {
                ("/rewind", json(&Rewind { files: rewind.files && has_plan, preview, review, ..rewind }))
            }
        }
    }
}

/// Asks what a proposal would do, in place of any earlier preview.
pub fn preview(proposal: Proposal) {
    let (route, body) = proposal.request(None);
    let is_retry = matches!(proposal, Proposal::Retry(_));
    let (api, path) = (page().api.clone(), commands::path(route));
    {
        let review = &mut edit(&[Topic::Review]).review;
        review.proposal = Some(proposal);
        review.preview = None;
        review.round += 1;
    }
    let current = || (page().dialog_generation, page().review.round);
    let asked = current();
    browser::spawn(async move {
        let answer = api.call(Method::POST, &path, &body).await;
        if current() != asked {
            return;
        }
        let review = &mut edit(&[Topic::Review]).review;
        let plan = answer.and_then(|answer| {
            if !is_retry {
                return parse(&answer);
            }
            let retry: RetryPreview = parse(&answer)?;
            review.kept_steps = retry.kept_steps;
            review.dropped_steps = retry.dropped_steps;
            Ok(retry.plan)
        });
        review.preview = Some(plan.map(|plan| Preview::new(plan).into()));
    });
}

/// Asks again, after a failure or once the preview is no longer true.
pub fn preview_again() {
    let proposal = page().review.proposal.clone();
    if let Some(proposal) = proposal {
        preview(proposal);
    }
}

/// Ticks files, or leaves them out.
pub fn tick<'a>(files: impl IntoIterator<Item = &'a PlannedFile>, ticked: bool) {
    let ticks = &mut edit(&[Topic::Review]).review.ticks;
    for file in files {
        ticks.set(file, ticked);
    }
}

/// Leaves out every file that conflicts.
pub fn leave_out_conflicts() {
    let Some(preview) = page().review.ready().cloned() else { return };
    tick(preview.files.iter().filter(|file| matches!(file.effect, FileEffect::Conflict(_))), false);
}

/// Does what was previewed, with the files that are ticked. A retry may have gained an instruction since.
pub fn apply(proposal: Proposal) {
    let review = {
        let review = &page().review;
        let Some(preview) = review.ready() else { return };
        preview.review(&review.ticks)
    };
    let (route, body) = proposal.request(Some(review));
    let finish = move |answer: Result<String, Failure>| {
        if matches!(answer, Err(Failure::Refused(409, _))) {
            preview_again();
        }
        answer?;
        match &proposal {
            Proposal::Retry(retry) => {
                answers::keep(Field::Instruction(retry.sub_agent_task_id), "");
                navigation::jump_to_live();
            }
            Proposal::Rewind(rewind, edited) if rewind.conversation => {
                composer::sent::after_rewind(rewind.before_seq, edited.as_ref())
            }
            _ => {}
        }
        close_dialog();
        Ok(())
    };
    commands::send(Method::POST, commands::path(route), body, Box::new(finish));
}
