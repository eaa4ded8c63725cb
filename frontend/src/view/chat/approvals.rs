//! Requests for approval, questions and plans. One shows at a time, above the message box, and only there can it be answered.

use super::consultation::{Proposal, Question};
use crate::model::request::{self, Excerpt};
use crate::model::{code, words};
use crate::net::browser;
use crate::store::{Dialog, commands, navigation, use_store};
use crate::t;
use crate::view::batch::BatchQuestion;
use crate::view::on_demand::on_demand;
use crate::view::preview::listing::{Code, UnifiedDiff};
use crate::view::reactive::{Keyed, Show, local_signal};
use crate::view::widgets::{Button, DialogButton, Expander, GuardedActions, Swatch, SymbolButton};
use braid_shared::event::{ApprovalRequested, Decision, Verdict};
use braid_shared::{AgentId, ApprovalId, Ask, CallId, Grant, Text};
use leptos::prelude::*;

/// The request on show, with who asks and the way to the others that wait.
#[component]
pub fn Inbox() -> impl IntoView {
    let store = use_store();
    let asker = move || {
        let (agent, ask) = store.approval(store.shown_request()?).map(|asked| (asked.agent, asked.request.ask))?;
        Some(view! {
            <Swatch agent />
            <span class="name clip" dir="auto">{store.agent_name(agent)}</span>
            <span class="muted">{if ask == Some(Ask::Plan) { t!("proposes a plan") } else { t!("asks") }}</span>
        })
    };
    let place_in_queue = move || {
        let pending = store.pending_approvals();
        let place = pending.iter().position(|id| Some(*id) == store.shown_request()).unwrap_or_default();
        t!("{place} of {count}", place = place + 1, count = pending.len())
    };
    view! {
        <section class="inbox" aria-label=t!("Approvals") tabindex="-1">
            <div class="inbox-head">
                <div class="label" role="status">
                    {asker}
                    <span class="meta">{place_in_queue}</span>
                </div>
                <Show when=move || { store.approval_count() > 1 }>
                    <SymbolButton symbol="‹" name=t!("Previous request") on_click=|| navigation::move_request(-1) />
                    <SymbolButton symbol="›" name=t!("Next request") on_click=|| navigation::move_request(1) />
                </Show>
            </div>
            // Each request gets new buttons, so neither the focus nor a press that has begun passes to the next.
            <Keyed key=move || store.shown_request() let:id>
                {id.map(|id| view! { <Request id /> })}
            </Keyed>
        </section>
    }
}

#[component]
fn Request(id: ApprovalId) -> impl IntoView {
    let request = use_store().approval(id)?.request.clone();
    Some(match request.ask {
        Some(Ask::Question) => view! { <Question request /> }.into_any(),
        Some(Ask::Plan) => view! { <Proposal request /> }.into_any(),
        Some(Ask::Batch) => {
            let run = request.tool_call_id;
            on_demand!(batch, |id: ApprovalId, run: CallId| view! { <BatchQuestion id run /> })
        }
        _ => view! { <Permission request /> }.into_any(),
    })
}

#[component]
fn Permission(request: ApprovalRequested) -> impl IntoView {
    let store = use_store();
    let call = store.call(request.tool_call_id)?;
    let path = match &request.grant {
        Grant::File(path) => path.clone(),
        _ => call.argument("file_path").unwrap_or_default().into(),
    };
    // A held change shows as a diff, which does not say what is making it.
    let is_command_unseen = request.held && call.argument("command") != Some(&request.detail);
    let command =
        if is_command_unseen { t!("While running: {command}", command = call.subject()) } else { String::new() };
    Some(view! {
        <div class="request">
            <p class="ask" dir="auto">{words::ask(&request, &path)}</p>
            <p class="meta mono clip" dir="auto">{code::in_reading_order(&command)}</p>
            <Detail request=request.clone() path />
            {(!store.is_read_only()).then(|| view! { <Answers request /> })}
        </div>
    })
}

/// The command, address or diff. A long one shows its beginning, and says how much there is to read.
#[component]
fn Detail(request: ApprovalRequested, path: Text) -> impl IntoView {
    let (beginning, whole) = request::excerpt(&request).map(|Excerpt { text, whole }| (text, whole)).unzip();
    let is_whole = local_signal(false);
    let listing = move |is_whole: bool| {
        let text = beginning.clone().filter(|_| !is_whole).unwrap_or_else(|| request.detail.clone());
        if request.is_diff {
            view! { <UnifiedDiff path=path.clone() diff=text /> }.into_any()
        } else {
            view! { <Code source=text /> }.into_any()
        }
    };
    let toggle = move |whole: String| {
        let label = move || if is_whole.get() { t!("{whole} in all", whole) } else { t!("Show all {whole}", whole) };
        view! {
            <Expander class="fold-head" open=move || is_whole.get() on_toggle=move || is_whole.set(!is_whole.get())>
                {label}
            </Expander>
        }
    };
    view! {
        <div class="detail" tabindex="0"><Keyed key=move || is_whole.get() children=listing /></div>
        {whole.map(toggle)}
    }
}

#[component]
fn Answers(request: ApprovalRequested) -> impl IntoView {
    let (id, is_held) = (request.approval_id, request.held);
    let answer = move |class: &'static str, label: String, decision: Decision| {
        view! { <Button class on_click=move || commands::decide(id, decision.clone())>{label}</Button> }
    };
    let once = if is_held { t!("Allow until the command ends") } else { t!("Allow once") };
    let covered = words::covered_by(&request);
    let approve = || Decision::from(Verdict::Approve);
    view! {
        <GuardedActions name=t!("Answers")>
            {answer("primary", once.into(), approve())}
            {answer("", t!("Deny").into(), Verdict::Reject.into())}
            <Show when=move || !is_held>
                <DialogButton dialog=Dialog::Edit(id)>{t!("Edit")}</DialogButton>
                <DialogButton dialog=Dialog::Respond(id)>{t!("Respond")}</DialogButton>
            </Show>
            <div class="lasting">
                {answer("", t!("Allow {covered} for this session", covered), Decision { for_session: true, ..approve() })}
                {answer("", t!("Allow {covered} for this project", covered), Decision { for_project: true, ..approve() })}
            </div>
        </GuardedActions>
    }
}

/// On a sub-agent's card: the way to its request, if it has one.
#[component]
pub fn RequestPointer(agent: AgentId) -> impl IntoView {
    let store = use_store();
    let show = move || {
        if let Some(id) = store.request_of(agent) {
            navigation::show_request(id);
            browser::focus(".inbox");
        }
    };
    view! {
        <Show when=move || store.request_of(agent).is_some()>
            <Button class="link" on_click=show>{t!("Show its request ↓")}</Button>
        </Show>
    }
}
