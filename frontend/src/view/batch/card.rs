//! A batch's card: how far it has come, and what can be done with it.

use crate::model::batch::{Progress, Redo};
use crate::model::{Status, charts, format};
use crate::store::{Dialog, batches, navigation, use_store};
use crate::t;
use crate::view::chat::approvals::RequestPointer;
use crate::view::chat::card::CardTags;
use crate::view::reactive::{Show, local_memo};
use crate::view::widgets::{Button, DialogButton, StatusIcon};
use braid_shared::{AgentId, CallId};
use leptos::prelude::*;

#[component]
pub fn BatchCard(id: CallId) -> impl IntoView {
    let store = use_store();
    let agent = AgentId::Task(id);
    let status = local_memo(move || store.status(agent));
    let progress = local_memo(move || store.batch_progress(id).unwrap_or_default());
    let source = move || store.batch_started(id).map(|started| started.source.to_string());
    let has_items = move || progress.read().total > 0;
    view! {
        <article class=move || format!("card batch {}", status.get().name()) aria-label=move || store.agent_name(agent)>
            <div class="card-head label">
                {move || view! { <StatusIcon status=status.get() /> }}
                <span class="name clip" dir="auto">{move || store.agent_name(agent)}</span>
                <span class="source clip" dir="auto">{source}</span>
                <CardTags id />
                <span class="meta">{move || has_items().then(|| progress.read().fraction())}</span>
            </div>
            <Show when=has_items>
                <div
                    class="meter"
                    role="progressbar"
                    aria-label=t!("Items finished")
                    aria-valuemax=move || progress.read().total.to_string()
                    aria-valuenow=move || progress.with(|progress| progress.total - progress.unfinished()).to_string()
                    inner_html=move || charts::shares(&progress.read().shares())
                ></div>
                <div class="activity">
                    <Figures status progress />
                    <a class="view" href=navigation::link(agent, None)>{t!("View the table →")}</a>
                </div>
            </Show>
            <p class="trouble plain" dir="auto">{move || store.batch_trouble(id)}</p>
            <RequestPointer agent />
            <BatchControls id progress />
        </article>
    }
}

/// Such as "32 running · 3 failed · $0.35 · about 2 min and $0.19 to go".
#[component]
fn Figures(status: Memo<Status>, progress: Memo<Progress>) -> impl IntoView {
    let counted = |count: usize, status: Status| match count {
        0 => String::new(),
        _ => t!("{count} {status}", count = format::count(count), status = status.label()),
    };
    let state = move || match status.get() {
        Status::Running => counted(progress.read().running, Status::Running),
        Status::Done => counted(progress.read().done, Status::Done),
        other => other.label().into(),
    };
    let parts = move || {
        let progress = progress.get();
        let parts = [("", state()), ("bad", counted(progress.failed, Status::Failed)), ("", progress.spending())];
        let parts = parts.into_iter().filter(|(_, text)| !text.is_empty()).enumerate();
        let part = |(place, (class, text))| view! { {(place > 0).then_some(" · ")}<span class=class>{text}</span> };
        parts.map(part).collect_view()
    };
    view! { <span class="figures">{parts}</span> }
}

#[component]
fn BatchControls(id: CallId, progress: Memo<Progress>) -> impl IntoView {
    let store = use_store();
    let controls = local_memo(move || store.controls(id));
    let may_retry = move |count: usize| count > 0 && controls.read().retry_items;
    let remaining = move || if progress.read().is_live { 0 } else { progress.read().unfinished() };
    // Each button is an element of its own, so a press that began on Stop cannot end as a click on Undo.
    view! {
        <div class="actions end">
            <Show when=move || may_retry(progress.read().failed)>
                <Button on_click=move || batches::retry(id, Redo::Failed)>
                    {move || t!("Retry {count} failed", count = format::count(progress.read().failed))}
                </Button>
            </Show>
            <Show when=move || may_retry(remaining())>
                <Button on_click=move || batches::retry(id, Redo::Remaining)>
                    {move || t!("Run the remaining {count}", count = format::count(remaining()))}
                </Button>
            </Show>
            <Show when=move || controls.read().steer && progress.read().is_live>
                <Button on_click=move || batches::set_paused(id, !progress.read().is_paused)>
                    {move || if progress.read().is_paused { t!("Resume") } else { t!("Pause") }}
                </Button>
            </Show>
            <Show when=move || controls.read().steer>
                <Button on_click=move || batches::stop(id)>{t!("Stop")}</Button>
            </Show>
            <Show when=move || controls.read().undo>
                <DialogButton dialog=Dialog::Undo(id)>{t!("Undo all")}</DialogButton>
            </Show>
            <Show when=move || controls.read().redo>
                <DialogButton dialog=Dialog::Redo(id)>{t!("Redo")}</DialogButton>
            </Show>
        </div>
    }
}
