//! An agent's question or plan: in the inbox while it waits, and as a step afterwards.

use crate::model::words;
use crate::net::browser;
use crate::store::answers::{self, Field};
use crate::store::{commands, use_store};
use crate::t;
use crate::view::form::{Form, MessageField, entered};
use crate::view::preview::prose::Markdown;
use crate::view::reactive::{Keyed, local_signal};
use crate::view::widgets::{Button, GuardedActions};
use braid_shared::event::{ApprovalRequested, Decision, Verdict};
use braid_shared::state::Approval;
use braid_shared::{ApprovalId, Ask, Text};
use leptos::prelude::*;
use serde_json::json;

/// A field whose text outlasts this view, which goes whenever another request is shown.
fn kept_field(id: ApprovalId, field: Field, at_first: &str) -> RwSignal<String> {
    let text = local_signal(answers::draft(id, field).unwrap_or_else(|| at_first.into()));
    Effect::watch(move || text.get(), move |text, _, _| answers::keep(id, field, text), false);
    text
}

/// Which of a request's fields is open. One that holds a draft is from the start, but does not take the focus then.
fn open_field(id: ApprovalId, fields: &[Field]) -> RwSignal<Option<Field>> {
    let open = local_signal(fields.iter().copied().find(|field| answers::draft(id, *field).is_some()));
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
    let (answer, open) = (kept_field(id, Field::Answer, ""), open_field(id, &[Field::Answer]));
    let has_options = !options.is_empty();
    let is_typing = move || !has_options || open.get().is_some();
    let choice = move |option: Text| {
        let label = option.to_string();
        view! {
            <Button class="option" on_click=move || decide(id, Verdict::Respond, Some(option.clone()))>{label}</Button>
        }
    };
    let type_instead = move || view! { <Button class="quiet" on_click=move || open.set(Some(Field::Answer))>{t!("Something else…")}</Button> };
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
    let (edited, comment) = (kept_field(id, Field::Plan, &plan), kept_field(id, Field::Comment, ""));
    let open = open_field(id, &[Field::Plan, Field::Comment]);
    let is_read_only = store.is_read_only();
    let document = move |is_edited: bool| {
        let text = plan.clone();
        (!is_edited).then(|| view! { <div class="proposal" tabindex="0"><Markdown text /></div> })
    };
    let outlook = move || {
        let mode = words::mode_name(store.mode_after(id)?);
        Some(t!("Once you approve, agents work in this mode: {mode}", mode))
    };
    let back = move || view! { <Button on_click=move || open.set(None)>{t!("Back")}</Button> };
    let approve_edited = move || {
        let parameters = Some(json!({ "plan": edited.get() }).into());
        commands::decide(id, Decision { parameters, ..Verdict::Edit.into() });
    };
    let controls = move |field: Option<Field>| match field {
        _ if is_read_only => ().into_any(),
        Some(Field::Plan) => view! {
            <Form
                submit_label=t!("Approve this version")
                ready=move || entered(edited).is_some()
                on_submit=approve_edited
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
            <GuardedActions name=t!("Answers")>
                <Button class="primary" on_click=move || decide(id, Verdict::Approve, None)>{t!("Approve")}</Button>
                <Button on_click=move || open.set(Some(Field::Plan))>{t!("Edit")}</Button>
                <Button on_click=move || open.set(Some(Field::Comment))>{t!("Keep planning…")}</Button>
            </GuardedActions>
        }
        .into_any(),
    };
    view! {
        <div class="request">
            <Keyed key=move || open.get() == Some(Field::Plan) children=document />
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
