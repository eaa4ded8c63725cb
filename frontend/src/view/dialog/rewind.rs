//! Retrying a sub-agent from a step, and undoing or redoing its changes after a preview.

use super::form::{area, field, form, given, ticked};
use crate::model::files;
use crate::store::{self, Topic, commands};
use crate::view::preview::{file, listing};
use crate::view::reactive::switch;
use crate::view::widgets::{banner, empty, folded, group, paragraph};
use braid_shared::CallId;
use braid_shared::api::{Retry, UndoPlan};
use leptos::prelude::*;

const FILES_SHOWN: usize = 200;

/// Another attempt, which keeps the steps up to `step`, or else all that finished.
pub fn retry(id: CallId, step: Option<usize>) -> Option<Vec<AnyView>> {
    let session = store::session(&[]);
    let agent = session.state.agent(Some(id))?;
    let kept = step.and_then(|step| agent.steps.get(step).copied());
    let from = step.map_or("its last finished step".into(), |step| format!("step {}", step + 1));
    let controls = vec![
        paragraph(
            "muted",
            &format!("A new attempt goes on after {from}. Both attempts stay visible, and no sibling runs again."),
        ),
        area("New instruction (optional)", "message", ""),
        field("Another model (optional)", "model", "text", "", &agent.model),
        field("Start over from the brief", "restart", "checkbox", "", ""),
        field("Undo its later changes to files first", "undo", "checkbox", "", ""),
    ];
    let start = move || {
        commands::retry(Retry {
            sub_agent_task_id: id,
            from_tool_call_id: if ticked("restart") { Some(id) } else { kept },
            text: given("message"),
            model: given("model"),
            undo_files: ticked("undo"),
            review: Default::default(),
        });
    };
    Some(vec![form(controls, Vec::new(), "Start the retry", start)])
}

/// What an undo or a redo would do, and the button that does it if nothing stands in the way.
pub fn undo(id: CallId, undone: bool) -> Vec<AnyView> {
    let state = || {
        let page = store::page(&[Topic::Dialog, Topic::Feedback]);
        (page.undo_plan.is_some() || page.busy).then_some(page.undo_plan.is_some())
    };
    vec![switch(state, move |_| {
        let page = store::page(&[]);
        Some(page.undo_plan.as_ref().map_or_else(|| empty("Working out what would change…"), |it| plan(id, undone, it)))
    })]
}

fn plan(id: CallId, undone: bool, plan: &UndoPlan) -> AnyView {
    if !plan.conflicts.is_empty() {
        let warning = "Nothing was changed. These files have been edited since, in ways that cannot be merged.";
        let conflicts = plan.conflicts.iter().take(FILES_SHOWN).flat_map(|conflict| {
            [
                paragraph("name", &[&conflict.path, ": ", &conflict.reason].concat()),
                listing::code("", conflict.detail.clone(), 1),
            ]
        });
        return group(
            "contents",
            std::iter::once(banner("banner error", warning, Vec::new())).chain(conflicts).collect(),
        );
    }
    if plan.changes.is_empty() && plan.uncertain.is_empty() {
        return empty("No file would change.");
    }
    let summary = crate::model::format::plural(plan.changes.len(), "file")
        + " will change. Other agents' changes and your own stay.";
    let mut controls = vec![paragraph("muted", &summary)];
    controls.extend(plan.changes.iter().take(FILES_SHOWN).cloned().map(|change| {
        folded(&[&change.path, " will be ", files::verb(&change)].concat(), move || file::change(&change))
    }));
    let uncertain = plan.uncertain.clone();
    if !uncertain.is_empty() {
        let doubt = "Another agent's command may have written these. Each stays as it is unless you tick it.";
        controls.push(banner("banner warning", doubt, Vec::new()));
    }
    let name = |at: usize| format!("include-{at}");
    controls.extend(uncertain.iter().enumerate().map(|(at, path)| field(path, &name(at), "checkbox", "", "")));
    let apply = move || {
        let include = uncertain.iter().enumerate().filter(|(at, _)| ticked(&name(*at))).map(|(_, path)| path.clone());
        commands::undo(id, include.collect(), false);
    };
    form(controls, Vec::new(), if undone { "Redo" } else { "Undo" }, apply)
}
