//! Asking for attempts at a brief, and keeping one after a preview.

use super::model_picker::{ModelSelect, OfferNotes};
use super::review::{ChangePreview, OncePreviewed};
use crate::model::attempts::Keeping;
use crate::model::conflicts::describe_left_out;
use crate::store::answers::Field;
use crate::store::review::{self, Proposal};
use crate::store::{attempts, options, report_error, use_store};
use crate::t;
use crate::view::form::{Form, MessageField, TextField, entered, kept_field};
use crate::view::reactive::{For, Show, local_memo, local_signal};
use crate::view::widgets::Button;
use braid_shared::CallId;
use braid_shared::api::{DEFAULT_ATTEMPTS, MAX_ATTEMPTS, StartAttempts};
use leptos::prelude::*;

/// Attempts at the brief of a sub-agent that has ended, or at a new one.
#[component]
pub fn AttemptsForm(task: Option<CallId>) -> impl IntoView {
    let store = use_store();
    options::list_offers();
    let earlier_model = task.and_then(|task| Some(store.agent(task.into())?.model.clone())).filter(|it| !it.is_empty());
    let usual_model = earlier_model.unwrap_or_else(|| store.settings().model);
    let earlier_check = task.and_then(|task| store.call(task)?.argument("check").map(str::to_owned));

    let brief = kept_field(Field::Brief, "");
    let check = local_signal(earlier_check.unwrap_or_default());
    let models: [_; MAX_ATTEMPTS] = std::array::from_fn(|_| local_signal(usual_model.to_string()));
    let count = local_signal(DEFAULT_ATTEMPTS);
    let start = move || {
        let Some(models) = models[..count.get()].iter().copied().map(entered).collect() else {
            return report_error(t!("Write the model as provider/name, such as ollama/qwen3."));
        };
        attempts::start(&StartAttempts {
            sub_agent_task_id: task,
            prompt: entered(brief).filter(|_| task.is_none()).unwrap_or_default(),
            models,
            check: Some(entered(check).unwrap_or_default()),
            ..StartAttempts::default()
        });
    };
    let explanation = match task {
        Some(_) => {
            t!("Each attempt gets the same brief, in a copy of the workspace without this sub-agent's changes. \
             Those stay until an attempt is kept in their place.")
        }
        None => t!("Each attempt works in its own copy of the workspace. Nothing lands until one is kept."),
    };
    let ready = move || task.is_some() || entered(brief).is_some();
    view! {
        <Form submit_label=t!("Start the attempts") ready on_submit=start>
            <p class="muted">{explanation}</p>
            {task.is_none().then(|| view! { <MessageField label=t!("Brief") value=brief /> })}
            <For each=move || 0..count.get() key=|place| *place let:place>
                <ModelSelect label=t!("Model of attempt {number}", number = place + 1) model=models[place] />
            </For>
            <OfferNotes />
            <div class="actions">
                <Button on_click=move || count.set(MAX_ATTEMPTS.min(count.get() + 1))>{t!("Add an attempt")}</Button>
                <Button on_click=move || count.set(1.max(count.get() - 1))>{t!("Remove the last")}</Button>
            </div>
            <TextField label=t!("Check (optional)") value=check placeholder=t!("A command that must succeed, such as npm test") />
        </Form>
    }
}

/// What keeping an attempt would change. One that changes no file can still be the one that is kept.
#[component]
pub fn KeepForm(task: CallId) -> impl IntoView {
    let store = use_store();
    let keeping = local_memo(move || store.attempt(task).map(|attempt| attempt.keeping));
    // The main agent may keep one while the dialog is open.
    Effect::new(move || {
        if keeping.get() != Some(Keeping::Kept) {
            review::preview(Proposal::Keep(task));
        }
    });
    let explanation = move || match keeping.get() {
        Some(Keeping::Kept) => t!("This attempt is kept."),
        Some(Keeping::Instead) => {
            t!(
                "This takes back any earlier work on this brief, and brings in this attempt's. Edits by you or by other agents stay."
            )
        }
        _ => t!("This brings the attempt's changes into the workspace. Edits by you or by other agents stay."),
    };
    let left_out = store.attempt_work(task).and_then(|work| describe_left_out(&work.left_out));
    let is_open = move || keeping.get() != Some(Keeping::Kept);
    let ready = move || is_open() && store.review().is_clear();
    view! {
        <Form submit_label=t!("Keep") ready on_submit=move || review::apply(Proposal::Keep(task))>
            <p class="muted">{explanation}</p>
            {left_out.map(|words| view! { <p dir="auto">{words}</p> })}
            <Show when=is_open>
                <OncePreviewed><ChangePreview /></OncePreviewed>
            </Show>
        </Form>
    }
}
