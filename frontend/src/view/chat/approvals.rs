//! Requests for approval: in the inbox, which shows whatever tab is open, and on the card of the sub-agent that asks.

use crate::model::{Status, format, words};
use crate::net::browser;
use crate::store::{Dialog, commands, use_store};
use crate::view::preview::listing::{Code, UnifiedDiff};
use crate::view::reactive::{local_memo, local_signal};
use crate::view::widgets::{Button, DialogButton, StatusIcon, Swatch};
use braid_shared::event::{Decision, Verdict};
use braid_shared::{AgentId, ApprovalId, text};
use leptos::prelude::*;
use web_sys::MouseEvent;

const MAX_SHOWN: usize = 12;
const EXCERPT_BYTES: usize = 240;

/// How long a request must have stood still to be answered. An earlier click was aimed at something else.
const SETTLE_MILLIS: u64 = 700;

/// Every request that waits. They stack up from the oldest, so that a new one moves none of the others.
#[component]
pub fn Inbox() -> impl IntoView {
    let store = use_store();
    let shown = move || store.pending_approvals().iter().copied().take(MAX_SHOWN).collect::<Vec<_>>();
    view! {
        <section class="inbox" aria-label="Approvals">
            <div class="label" role="status">
                <StatusIcon status=Status::Waiting />
                <span class="name">
                    {move || format!("{} waiting for you", format::plural(store.approval_count(), "request"))}
                </span>
            </div>
            <div class="requests">
                <For each=shown key=|id| *id let:id>
                    <FullRequest id />
                </For>
            </div>
        </section>
    }
}

#[component]
fn FullRequest(id: ApprovalId) -> impl IntoView {
    let store = use_store();
    let approval = store.approval(id)?.clone();
    let request = approval.request;
    let path = store.call(request.tool_call_id)?.argument("file_path").unwrap_or_default().to_owned();
    let detail = if request.is_diff {
        view! { <UnifiedDiff path=path.as_str() diff=request.detail.clone() /> }.into_any()
    } else {
        view! { <Code source=request.detail.clone() /> }.into_any()
    };
    let settled = has_settled(move || store.pending_approvals().iter().position(|other| *other == id));
    let allow_for_session = move || commands::decide(id, Decision { for_session: true, ..Verdict::Approve.into() });
    let grant = words::grant(&request.grant);
    Some(view! {
        <div class="request">
            <div class="label">
                <Swatch agent=approval.agent />
                <span class="name" dir="auto">{store.agent_name(approval.agent)}</span>
                <span dir="auto">{words::ask(&request)}</span>
                <span class="mono" dir="auto">{path}</span>
            </div>
            <div class="detail" tabindex="0">{detail}</div>
            <Answers id settled>
                <div title=grant><Button on_click=allow_for_session>"Allow for this session"</Button></div>
                <DialogButton dialog=Dialog::Respond(id)>"Respond"</DialogButton>
            </Answers>
        </div>
    })
}

/// The requests of one sub-agent, in brief.
#[component]
pub fn CardRequests(agent: AgentId) -> impl IntoView {
    let store = use_store();
    view! {
        <For each=move || store.approvals_of(agent).into_iter().take(MAX_SHOWN) key=|id| *id let:id>
            <BriefRequest id />
        </For>
    }
}

#[component]
fn BriefRequest(id: ApprovalId) -> impl IntoView {
    let store = use_store();
    let request = store.approval(id)?.request.clone();
    let subject = if request.is_diff {
        store.call(request.tool_call_id)?.subject()
    } else if request.detail.len() > EXCERPT_BYTES {
        // An excerpt must say that it is one, since it stands beside a button that runs the whole.
        format!("{} … (in full under Approvals)", text::head(&request.detail, EXCERPT_BYTES))
    } else {
        request.detail.to_string()
    };
    // Any request that comes or goes can move a card.
    let settled = has_settled(move || store.pending_approvals().to_vec());
    Some(view! {
        <div class="request">
            <div class="asks">
                <span dir="auto">{format!("{}: ", words::ask(&request))}</span>
                <span class="mono plain" dir="auto">{subject}</span>
            </div>
            <Answers id settled />
        </div>
    })
}

/// A request's buttons, which take no click until they have `settled`. Its children are further buttons.
#[component]
fn Answers(id: ApprovalId, settled: RwSignal<bool>, #[prop(optional)] children: Option<Children>) -> impl IntoView {
    if use_store().is_read_only() {
        return None;
    }
    let block_early_click = move |event: MouseEvent| {
        if !settled.get() {
            event.stop_propagation();
        }
    };
    Some(view! {
        <div
            class="actions"
            role="group"
            aria-label="Answers"
            aria-disabled=move || (!settled.get()).to_string()
            on:click:capture=block_early_click
        >
            <Button class="primary" on_click=move || commands::decide(id, Verdict::Approve.into())>"Allow once"</Button>
            <DialogButton dialog=Dialog::Edit(id)>"Edit"</DialogButton>
            <Button on_click=move || commands::decide(id, Verdict::Reject.into())>"Deny"</Button>
            {children.map(|children| children())}
        </div>
    })
}

/// True once `position` has stayed the same for [`SETTLE_MILLIS`].
fn has_settled<T: PartialEq + Send + Sync + 'static>(
    position: impl Fn() -> T + Send + Sync + 'static,
) -> RwSignal<bool> {
    let settled = local_signal(false);
    let position = local_memo(position);
    let moves = StoredValue::new(0u32);
    Effect::new(move || {
        // A memo is lazy: `track` alone would never compute it, and so never hear of a move.
        position.with(|_| ());
        settled.set(false);
        let this_move = moves.get_value() + 1;
        moves.set_value(this_move);
        browser::spawn(async move {
            browser::sleep(SETTLE_MILLIS).await;
            if moves.try_get_value() == Some(this_move) {
                settled.set(true);
            }
        });
    });
    settled
}
