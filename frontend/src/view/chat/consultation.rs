//! An agent's question or plan: in the inbox while it waits, and as a step afterwards.

use crate::model::words;
use crate::net::browser;
use crate::store::answers::{self, Field};
use crate::store::{commands, use_store};
use crate::t;
use crate::view::form::{Form, MessageField, entered, kept_field};
use crate::view::preview::prose::Markdown;
use crate::view::reactive::{Keyed, Show, local_signal};
use crate::view::widgets::{Button, GuardedActions};
use braid_shared::event::{ApprovalRequested, Decision, Verdict};
use braid_shared::state::Approval;
use braid_shared::{ApprovalId, Ask, Text};
use leptos::prelude::*;
use serde_json::json;

/// Which of a request's fields is open. One that holds a draft is from the start, but does not take the focus then.
fn open_field(fields: &[Field]) -> RwSignal<Option<Field>> {
    let open = local_signal(fields.iter().copied().find(|field| answers::draft(*field).is_some()));
    let move_focus = |open: &Option<Field>, _: Option<&Option<Field>>, _| {
        let target = if open.is_some() { ".request textarea" } else { ".inbox" };
        browser::spawn(async move {
            browser::sleep(0).await;
            browser::focus(target);
        });
    };
    Effect::watch(move || open.get(), move_focus, false);
    open
}

fn decide(id: ApprovalId, verdict: Verdict, message: Option<Text>) {
    commands::decide(id, Decision { message: message.unwrap_or_default(), ..verdict.into() });
}

#[component]
pub fn Question(request: ApprovalRequested) -> impl IntoView {
    let answers = (!use_store().is_read_only())
        .then(|| view! { <QuestionAnswers id=request.approval_id options=request.options /> });
    view! {
        <div class="request">
            <div class="ask"><Markdown text=request.detail /></div>
            {answers}
        </div>
    }
}

#[component]
fn QuestionAnswers(id: ApprovalId, options: Vec<Text>) -> impl IntoView {
    let (answer, open) = (kept_field(Field::Answer(id), ""), open_field(&[Field::Answer(id)]));
    let has_options = !options.is_empty();
    let is_typing = move || !has_options || open.get().is_some();
    let choice = move |option: Text| {
        let label = option.to_string();
        view! {
            <Button class="option" on_click=move || decide(id, Verdict::Respond, Some(option.clone()))>{label}</Button>
        }
    };
    let type_instead = move || view! { <Button class="quiet" on_click=move || open.set(Some(Field::Answer(id)))>{t!("Something else…")}</Button> };
    let form = move || {
        view! {
            <Form
                submit_label=t!("Answer")
                ready=move || entered(answer).is_some()
                on_submit=move || decide(id, Verdict::Respond, entered(answer))
            >
                <MessageField label=t!("Your answer") value=answer />
            </Form>
        }
    };
    view! {
        <GuardedActions name=t!("Answers") position=move || vec![u32::from(is_typing())]>
            {options.into_iter().map(choice).collect_view()}
            {move || (!is_typing()).then(type_instead)}
            <Button class="quiet decline" on_click=move || decide(id, Verdict::Reject, None)>{t!("Decline")}</Button>
        </GuardedActions>
        {move || is_typing().then(form)}
    }
}

#[component]
pub fn Proposal(request: ApprovalRequested) -> impl IntoView {
    let (store, id, plan) = (use_store(), request.approval_id, request.detail);
    let (edited, comment) = (kept_field(Field::Plan(id), &plan), kept_field(Field::Comment(id), ""));
    let open = open_field(&[Field::Plan(id), Field::Comment(id)]);
    let is_read_only = store.is_read_only();
    let plan = local_signal(plan);
    // What is on show is what Approve approves.
    let own_version = move || entered(edited).filter(|text| **text != *plan.read().trim());
    let shown = move || (open.get() != Some(Field::Plan(id))).then(|| own_version().unwrap_or_else(|| plan.get()));
    let document =
        |text: Option<Text>| text.map(|text| view! { <div class="proposal" tabindex="0"><Markdown text /></div> });
    let outlook = move || {
        let mode = words::mode_name(store.mode_after(id)?);
        Some(t!("Once you approve, agents work in this mode: {mode}", mode))
    };
    let back = move || view! { <Button on_click=move || open.set(None)>{t!("Back")}</Button> };
    let approve = move || match own_version() {
        Some(plan) => {
            let parameters = Some(json!({ "plan": plan }).into());
            commands::decide(id, Decision { parameters, ..Verdict::Edit.into() });
        }
        None => decide(id, Verdict::Approve, None),
    };
    let approve_label = move || if own_version().is_some() { t!("Approve your version") } else { t!("Approve") };
    let controls = move |field: Option<Field>| match field {
        _ if is_read_only => ().into_any(),
        Some(Field::Plan(_)) => view! {
            <Form
                submit_label=t!("Approve this version")
                ready=move || entered(edited).is_some()
                on_submit=approve
                other_buttons=back
            >
                <label>
                    <span>{t!("The plan, in Markdown")}</span>
                    <textarea name="code" dir="auto" bind:value=edited></textarea>
                </label>
            </Form>
        }
        .into_any(),
        Some(_) => view! {
            <Form
                submit_label=t!("Keep planning")
                on_submit=move || decide(id, Verdict::Reject, entered(comment))
                other_buttons=back
            >
                <MessageField label=t!("What should change?") value=comment />
            </Form>
        }
        .into_any(),
        None => view! {
            <GuardedActions name=t!("Answers") position=move || vec![u32::from(own_version().is_some())]>
                <Button class="primary" on_click=approve>{approve_label}</Button>
                <Button on_click=move || open.set(Some(Field::Plan(id)))>{t!("Edit")}</Button>
                <Button on_click=move || open.set(Some(Field::Comment(id)))>{t!("Keep planning…")}</Button>
                <Show when=move || own_version().is_some()>
                    <Button class="quiet" on_click=move || edited.set(plan.get().to_string())>
                        {t!("Discard your edit")}
                    </Button>
                </Show>
            </GuardedActions>
        }
        .into_any(),
    };
    view! {
        <div class="request">
            <Keyed key=shown children=document />
            <p class="meta">{outlook}</p>
            <Keyed key=move || open.get() children=controls />
        </div>
    }
}

/// The step of a question or a plan: what was put to the user, and what they said.
#[component]
pub fn ConsultationPreview(asked: Approval) -> impl IntoView {
    let Approval { request, answer, settled_at, .. } = asked;
    let is_plan = request.ask == Some(Ask::Plan);
    let heading = match answer.as_ref().map(|answer| answer.decision) {
        None if settled_at.is_none() => t!("Waiting for your answer"),
        None => t!("It ended before you answered"),
        Some(Verdict::Approve) if is_plan => t!("You approved this plan"),
        Some(Verdict::Edit) => t!("You approved this plan, as you edited it"),
        Some(_) if is_plan => t!("You asked for more planning"),
        Some(Verdict::Respond) => t!("You answered"),
        Some(_) => t!("You gave no answer"),
    };
    let edited =
        answer.as_ref().and_then(|answer| Some(Text::from(answer.parameters.as_ref()?.get("plan")?.as_str()?)));
    let options = request.options.iter().map(|option| view! { <li dir="auto">{option.to_string()}</li> });
    view! {
        <div class="document consulted">
            <Markdown text=edited.unwrap_or(request.detail) />
            <ul class="muted">{options.collect_view()}</ul>
            <div class="verdict">
                <p class="name">{heading}</p>
                <p class="plain" dir="auto">{answer.map(|answer| answer.message.to_string())}</p>
            </div>
        </div>
    }
}
