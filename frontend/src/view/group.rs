//! The card and the tab of a group, chosen by its kind, and the way back to it from a member.

use super::attempts::{AttemptsCard, Comparison};
use super::batch::{BatchCard, BatchTab};
use super::on_demand::on_demand;
use crate::store::{navigation, use_store};
use crate::t;
use braid_shared::event::GroupKind;
use braid_shared::{AgentId, CallId};
use leptos::prelude::*;

/// All that the chat shows of a group.
#[component]
pub fn GroupCard(id: CallId, kind: GroupKind) -> impl IntoView {
    match kind {
        GroupKind::Batch => on_demand!(batch, |id: CallId| view! { <BatchCard id /> }),
        GroupKind::Attempts => on_demand!(attempts, |id: CallId| view! { <AttemptsCard id /> }),
    }
}

/// A group's tab. Each kind brings its own `.panel` with the role `tabpanel`.
#[component]
pub fn GroupPanel(id: CallId, kind: GroupKind) -> impl IntoView {
    match kind {
        GroupKind::Batch => on_demand!(batch, |id: CallId| view! { <BatchTab id /> }),
        GroupKind::Attempts => on_demand!(attempts, |id: CallId| view! { <Comparison id /> }),
    }
}

/// Above the steps of an agent that has no tab of its own: its name, and the way back.
#[component]
pub fn WayBack(agent: AgentId) -> impl IntoView {
    let store = use_store();
    let back = store.way_back(agent)?;
    Some(view! {
        <div class="way-back">
            <a class="view clip" dir="auto" href=navigation::link(back, None)>
                {t!("← Back to {name}", name = store.agent_name(back))}
            </a>
            <span class="name clip" dir="auto">{store.agent_name(agent)}</span>
        </div>
    })
}
