//! Another attempt of a sub-agent, with the steps that it keeps and what undoing the rest would do.

use super::form::{area, checkbox, field, given, guarded_form};
use super::review::{ChangePreview, is_clear, once_previewed};
use crate::model::format::plural;
use crate::store::review::{self, Proposal};
use crate::store::{self, Topic};
use crate::view::chat::steps;
use crate::view::reactive::{Local, effect, when};
use crate::view::widgets::{folded, group, maybe, paragraph, span};
use braid_shared::CallId;
use braid_shared::api::Retry;
use leptos::prelude::*;

/// Another attempt, which keeps the steps up to `step`, or else all that finished.
pub fn retry(id: CallId, step: Option<usize>) -> Option<Vec<AnyView>> {
    let session = store::session(&[]);
    let agent = session.state.agent(Some(id))?;
    let picked = step.and_then(|step| agent.steps.get(step).copied());
    let (restart, undo) = (Local::new(0), Local::new(0));
    let last_kept = move || if restart.is_on() { Some(id) } else { picked };
    effect(move || {
        review::preview(Proposal::Retry(Retry { from_tool_call_id: last_kept(), undo_files: true, ..Retry::new(id) }));
    });
    let option = |label, switch: Local| {
        checkbox(vec![span("", label)], true, move || switch.is_on(), move |on| switch.set(on.into()))
    };
    let outcome = once_previewed(move || {
        let files = when(move || undo.is_on(), || view! { <ChangePreview /> }.into_any());
        group("contents", vec![kept_steps(untrack(last_kept)), files])
    });
    let controls = vec![
        paragraph("muted", "Both attempts stay visible, and no sibling runs again."),
        area("New instruction (optional)", "message", ""),
        field("Another model (optional)", "model", "text", "", &agent.model),
        option("Start over from the brief", restart),
        option("Undo the dropped steps' changes to files first", undo),
        outcome,
    ];
    let can_start =
        move || if undo.is_on() { is_clear() } else { store::page(&[Topic::Preview]).reviewing.ready().is_some() };
    let start = move || {
        review::apply(Proposal::Retry(Retry {
            from_tool_call_id: last_kept(),
            text: given("message"),
            model: given("model"),
            undo_files: undo.is_on(),
            ..Retry::new(id)
        }));
    };
    Some(vec![guarded_form(controls, "Start the retry", can_start, start)])
}

/// The steps that the server will keep and drop, when it is asked to keep those up to `asked`.
fn kept_steps(asked: Option<CallId>) -> AnyView {
    let reviewing = &store::page(&[]).reviewing;
    let (kept, dropped) = (&reviewing.kept_steps, &reviewing.dropped_steps);
    let mut summary = match kept.len() {
        0 => "The new attempt keeps no step".to_owned(),
        count => format!("The new attempt keeps {}", plural(count, "step")),
    };
    summary += &if dropped.is_empty() { ".".into() } else { format!(" and drops {}.", dropped.len()) };
    if asked.is_some_and(|asked| kept.contains(&asked) && kept.last() != Some(&asked)) {
        summary += " The step that you picked was one of several calls in a reply, and those stay together.";
    }
    let list = |label, ids: &Vec<CallId>| {
        let ids = ids.clone();
        maybe((!ids.is_empty()).then(|| {
            folded(label, move || {
                let ids = ids.clone();
                steps::list(move |read| read(&ids))
            })
        }))
    };
    group("kept-steps", vec![paragraph("", &summary), list("Kept steps", kept), list("Dropped steps", dropped)])
}
