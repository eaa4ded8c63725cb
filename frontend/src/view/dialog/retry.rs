//! Another attempt of a sub-agent, with the steps that it keeps and what undoing the rest would do.

use super::review::{ChangePreview, OncePreviewed, ProcessWarning};
use crate::model::review::describe_retry;
use crate::store::answers::Field;
use crate::store::review::{self, Proposal};
use crate::store::use_store;
use crate::t;
use crate::view::chat::steps::{StepList, Steps};
use crate::view::form::{Checkbox, Form, MessageField, TextField, entered, kept_field};
use crate::view::reactive::{Show, local_signal};
use crate::view::widgets::Folded;
use braid_shared::CallId;
use braid_shared::api::Retry;
use leptos::prelude::*;

/// Another attempt, which keeps the steps up to `step`, or else all that finished.
#[component]
pub fn RetryForm(task: CallId, step: Option<usize>) -> impl IntoView {
    let store = use_store();
    let agent = store.agent(task.into())?;
    let picked = step.and_then(|step| agent.steps.get(step).copied());
    let current_model = agent.model.to_string();

    let instruction = kept_field(Field::Instruction(task), "");
    let model = local_signal(String::new());
    let start_over = local_signal(false);
    let undo_files = local_signal(false);
    // To the server, the sub-agent's own id means "keep only the brief".
    let last_kept = move || if start_over.get() { Some(task) } else { picked };
    Effect::new(move || {
        review::preview(Proposal::Retry(Retry {
            from_tool_call_id: last_kept(),
            undo_files: true,
            ..Retry::new(task)
        }));
    });

    let ready = move || if undo_files.get() { store.review().is_clear() } else { store.review().ready().is_some() };
    let start = move || {
        review::apply(Proposal::Retry(Retry {
            from_tool_call_id: last_kept(),
            text: entered(instruction),
            model: entered(model),
            undo_files: undo_files.get(),
            ..Retry::new(task)
        }));
    };
    Some(view! {
        <Form submit_label=t!("Start the retry") ready on_submit=start>
            <p class="muted">{t!("Both attempts stay visible, and no sibling runs again.")}</p>
            <ProcessWarning />
            <MessageField label=t!("New instruction (optional)") value=instruction />
            <TextField label=t!("Another model (optional)") value=model placeholder=current_model />
            <Checkbox checked=move || start_over.get() on_change=move |on: bool| start_over.set(on)>
                <span>{t!("Start over from the brief")}</span>
            </Checkbox>
            <Checkbox checked=move || undo_files.get() on_change=move |on: bool| undo_files.set(on)>
                <span>{t!("Undo the dropped steps' changes to files first")}</span>
            </Checkbox>
            <OncePreviewed>
                <KeptSteps asked=last_kept() />
                <Show when=move || undo_files.get()>
                    <ChangePreview />
                </Show>
            </OncePreviewed>
        </Form>
    })
}

/// The steps that the server will keep and drop, when it is asked to keep those up to `asked`.
#[component]
fn KeptSteps(asked: Option<CallId>) -> impl IntoView {
    let review = use_store().review();
    view! {
        <div class="kept-steps">
            <p>{describe_retry(&review.kept_steps, &review.dropped_steps, asked)}</p>
            <FoldedSteps label=t!("Kept steps") calls=review.kept_steps.clone() />
            <FoldedSteps label=t!("Dropped steps") calls=review.dropped_steps.clone() />
        </div>
    }
}

#[component]
fn FoldedSteps(label: &'static str, calls: Vec<CallId>) -> impl IntoView {
    (!calls.is_empty()).then(|| view! { <Folded label><StepList steps=Steps::These(calls.clone()) /></Folded> })
}
