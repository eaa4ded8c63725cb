//! The card of one `task` call, which is all that the chat shows of a sub-agent.

use super::approvals::RequestPointer;
use super::steps::{StepList, Steps};
use crate::model::card::MachineNote;
use crate::model::{Status, Tag};
use crate::store::{Dialog, commands, navigation, use_store};
use crate::t;
use crate::view::changes::Totals;
use crate::view::group::GroupCard;
use crate::view::reactive::{Show, local_memo, local_signal};
use crate::view::widgets::{Banner, Button, DialogButton, Expander, StatusIcon, Swatch, Tags, Tone};
use braid_shared::api::Scope;
use braid_shared::{AgentId, CallId};
use leptos::prelude::*;

/// The card of a sub-agent, or of a group of them.
#[component]
pub fn TaskToolCallCard(
    /// The `task` call.
    id: CallId,
    /// Where a row of cards notes the one that the user expanded last, so as not to fold it away.
    #[prop(optional)]
    last_expanded: Option<RwSignal<Option<CallId>>>,
) -> impl IntoView {
    match use_store().group_kind(id.into()) {
        Some(kind) => view! { <GroupCard id kind /> }.into_any(),
        None => view! { <SubAgentCard id last_expanded /> }.into_any(),
    }
}

/// Collapsed, it shows status, description, progress and activity. Expanded, it adds each inner call.
#[component]
fn SubAgentCard(id: CallId, last_expanded: Option<RwSignal<Option<CallId>>>) -> impl IntoView {
    let store = use_store();
    let agent = AgentId::Task(id);
    let expanded = local_signal(false);
    let toggle = move || {
        expanded.set(!expanded.get());
        if let Some(last_expanded) = last_expanded {
            last_expanded.set(expanded.get().then_some(id));
        }
    };
    let its_changes = Scope { sub_agent_task_id: Some(id), ..Scope::default() };
    view! {
        <article
            class=move || format!("card {}", store.status(agent).name())
            aria-label=move || store.agent_name(agent)
        >
            <Expander class="card-head" open=move || expanded.get() on_toggle=toggle>
                {move || view! { <StatusIcon status=store.status(agent) /> }}
                <span class="name clip" dir="auto">{move || store.agent_name(agent)}</span>
                <Swatch agent />
                <CardTags id />
                <span class="meta">{move || store.progress(id).unwrap_or_default()}</span>
                <Show when=move || !store.is_live(agent)>
                    <span class="card-lines">{Totals::new(its_changes).lines()}</span>
                </Show>
            </Expander>
            <div class="activity">
                <span class="clip" dir="auto">{move || store.activity(agent).unwrap_or_default()}</span>
                <a class="view" href=navigation::link(agent, None)>{t!("View in trajectory →")}</a>
            </div>
            <EndingNote id />
            <Show when=move || expanded.get()>
                <StepList steps=Steps::OfAgent(agent) />
            </Show>
            <RequestPointer agent />
            <Show when=move || expanded.get() || store.status(agent) == Status::Failed>
                <div class="actions"><SubAgentControls id /></div>
            </Show>
        </article>
    }
}

/// The words that mark a card.
#[component]
pub fn CardTags(id: CallId) -> impl IntoView {
    let store = use_store();
    let tags = move || -> Vec<Tag> {
        store.tag(id).into_iter().chain(store.has_left_sandbox(id.into()).then_some(Tag::Unsandboxed)).collect()
    };
    let machine = move || {
        let MachineNote { label, place } = store.machine(id.into())?;
        Some(view! { <span class="tag" title=place>{label}</span> })
    };
    view! { <Tags words=tags />{machine} }
}

/// What a sub-agent's report does not make plain: that its work was not merged, or that it was not used.
#[component]
pub fn EndingNote(id: CallId) -> impl IntoView {
    let store = use_store();
    let may_have_one = move || store.call(id)?.result.as_ref().map(|result| result.withdrawn || result.merge.is_some());
    view! {
        <Show when=move || may_have_one() == Some(true)>
            <EndingBanner id />
        </Show>
    }
}

#[component]
fn EndingBanner(id: CallId) -> impl IntoView {
    let store = use_store();
    let note = local_memo(move || store.ending_note(id));
    // Format version 1 did not keep the sub-agent's side of a conflict.
    let can_resolve = !store.is_read_only() && store.merge(id).is_some_and(|merge| !merge.unmerged.is_empty());
    move || {
        let note = note.get()?;
        let (tone, label) = if note.is_warning { (Tone::Warning, t!("Resolve")) } else { (Tone::Plain, t!("Review")) };
        Some(view! {
            <Banner tone message=note.text>
                {can_resolve.then(|| view! { <DialogButton dialog=Dialog::Conflicts(id)>{label}</DialogButton> })}
            </Banner>
        })
    }
}

/// What the user can do with a sub-agent now.
#[component]
pub fn SubAgentControls(id: CallId) -> impl IntoView {
    let store = use_store();
    // Each button is an element of its own, so a press that began on Stop cannot end as a click on Undo.
    view! {
        <Show when=move || store.controls(id).steer>
            <DialogButton dialog=Dialog::Message(id)>{t!("Message")}</DialogButton>
            <Button on_click=move || commands::stop_sub_agent(id)>{t!("Stop")}</Button>
        </Show>
        <Show when=move || store.controls(id).retry>
            <DialogButton dialog=Dialog::Retry(id, None)>{t!("Retry")}</DialogButton>
        </Show>
        <Show when=move || store.controls(id).attempts>
            <DialogButton dialog=Dialog::Attempts(Some(id))>{t!("Attempts")}</DialogButton>
        </Show>
        <Show when=move || store.controls(id).undo>
            <DialogButton dialog=Dialog::Undo(id)>{t!("Undo changes")}</DialogButton>
        </Show>
        <Show when=move || store.controls(id).redo>
            <DialogButton dialog=Dialog::Redo(id)>{t!("Redo changes")}</DialogButton>
        </Show>
    }
}
