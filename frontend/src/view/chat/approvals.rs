//! Requests for approval: in the inbox, which shows whatever tab is open, and on the card of the sub-agent that asks.

use crate::model::{Status, format};
use crate::net::browser;
use crate::store::{self, Dialog, Topic, commands, fingerprint};
use crate::view::preview::listing;
use crate::view::reactive::{Local, Render, each, effect, flag, when};
use crate::view::widgets::{agent_name, button, group, icon, live_span, nothing, opener, span, swatch};
use braid_shared::event::{Decision, Verdict};
use braid_shared::{ApprovalId, CallId, text};
use leptos::prelude::*;

const SHOWN: usize = 12;

/// How long a request must have stood in its place to be answered. An earlier click was aimed at something else.
const SETTLE_MILLIS: u64 = 700;

fn pending(of: Option<CallId>) -> Vec<u64> {
    let session = store::session(&[Topic::Approvals]);
    let own = session.pending().filter(|it| of.is_none_or(|id| crate::model::holds_up(it, id.into())));
    own.take(SHOWN).map(|it| it.request.approval_id.0.into()).collect()
}

/// Every request that waits. They stack up from the oldest, so that a new one moves none of the others.
pub fn inbox() -> AnyView {
    let count = || store::session(&[Topic::Approvals]).state.pending_approvals.len();
    when(
        move || count() > 0,
        move || {
            let title = live_span("name", move || format::plural(count(), "request") + " waiting for you");
            let head = view! { <div class="label" role="status">{icon(Status::Waiting)} {title}</div> }.into_any();
            let requests = group("requests", vec![each(|| pending(None), |id| in_full(ApprovalId(id as u32)))]);
            view! { <section class="inbox" aria-label="Approvals">{head} {requests}</section> }.into_any()
        },
    )
}

fn in_full(id: ApprovalId) -> Option<AnyView> {
    let session = store::session(&[]);
    let approval = session.state.approval(id)?;
    let (request, call) = (&approval.request, session.state.call(approval.request.tool_call_id)?);
    let path = call.argument("file_path").unwrap_or_default();
    let who = vec![
        swatch(approval.agent),
        span("name", &agent_name(approval.agent)),
        span("", &crate::model::words::ask(request)),
        span("mono", path),
    ];
    let detail = request.detail.clone();
    let detail = if request.is_diff { listing::diff(path, detail, None) } else { listing::code("", detail, 1) };
    let detail = view! { <div class="detail" tabindex="0">{detail}</div> }.into_any();
    let for_session = Decision { for_session: true, ..Verdict::Approve.into() };
    let grant = button("", "Allow for this session", move || commands::decide(id, for_session.clone()));
    let further = vec![
        view! { <div title=crate::model::words::grant(&request.grant)>{grant}</div> }.into_any(),
        opener("", "Respond", Dialog::Respond(id)),
    ];
    let place = move || fingerprint(&pending(None).iter().position(|other| *other == u64::from(id.0)));
    Some(group("request", vec![group("label", who), detail, answers(id, further, place)]))
}

/// The requests of one sub-agent, in brief.
pub fn on_card(task: CallId) -> AnyView {
    each(
        move || pending(Some(task)),
        |id| {
            let session = store::session(&[]);
            let request = &session.state.approval(ApprovalId(id as u32))?.request;
            let mut subject = session.state.call(request.tool_call_id)?.subject();
            if !request.is_diff {
                // An excerpt must say that it is one, since it stands beside a button that runs the whole.
                subject = text::head(&request.detail, 240).into();
                subject += if subject.len() < request.detail.len() { " … (in full under Approvals)" } else { "" };
            }
            let asks = group(
                "asks",
                vec![span("", &[&crate::model::words::ask(request), ": "].concat()), span("mono plain", &subject)],
            );
            // Any request that comes or goes can move a card.
            let place = || fingerprint(&store::session(&[Topic::Approvals]).state.pending_approvals);
            Some(group("request", vec![asks, answers(request.approval_id, Vec::new(), place)]))
        },
    )
}

/// A request's buttons. `place` changes whenever they may have moved, and then they take no click for a moment.
fn answers(id: ApprovalId, further: Vec<AnyView>, place: impl Render<u64>) -> AnyView {
    if store::read_only() {
        return nothing();
    }
    let answer = |class, label, verdict: Verdict| button(class, label, move || commands::decide(id, verdict.into()));
    let mut buttons = vec![
        answer("primary", "Allow once", Verdict::Approve),
        opener("", "Edit", Dialog::Edit(id)),
        answer("", "Deny", Verdict::Reject),
    ];
    buttons.extend(further);
    let settled = has_settled(place);
    let hold_back = move |event: web_sys::MouseEvent| {
        if settled.peek() == 0 {
            event.stop_propagation();
        }
    };
    view! {
        <div class="actions" role="group" aria-label="Answers" aria-disabled=flag(move || !settled.is_on())
            on:click:capture=hold_back>{buttons}</div>
    }
    .into_any()
}

/// A switch that is on once `place` has stayed the same for [`SETTLE_MILLIS`].
fn has_settled(place: impl Render<u64>) -> Local {
    let (settled, moves) = (Local::new(0), Local::new(0));
    let mut last_place = None;
    effect(move || {
        let place = Some(place());
        if place == last_place {
            return;
        }
        last_place = place;
        settled.set(0);
        let this_move = moves.peek() + 1;
        moves.set(this_move);
        browser::spawn(async move {
            browser::sleep(SETTLE_MILLIS).await;
            if moves.peek() == this_move {
                settled.set(1);
            }
        });
    });
    settled
}
