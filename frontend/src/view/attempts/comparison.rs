//! A group's tab: one column for each attempt, with its check, its report and its diff.

use super::files::ComparedFiles;
use super::{EndedControls, StopButton, Summary, why_none};
use crate::model::attempts::describe_check;
use crate::model::changes::StepChange;
use crate::model::{conflicts, format};
use crate::store::{changes, navigation, use_store};
use crate::t;
use crate::view::focus;
use crate::view::preview::changed::ChangeList;
use crate::view::preview::listing::TerminalOutput;
use crate::view::preview::prose::Markdown;
use crate::view::reactive::{For, Keyed, Show, local_memo, local_signal};
use crate::view::widgets::{Button, Choice, Empty, Expander, hue_class};
use braid_shared::api::Scope;
use braid_shared::{AgentId, CallId, Text};
use leptos::prelude::*;

/// With more attempts than this, the user can choose which to compare.
const FEW_ATTEMPTS: usize = 2;

#[component]
pub fn Comparison(id: CallId) -> impl IntoView {
    let store = use_store();
    let agent = AgentId::Task(id);
    let all = local_memo(move || store.attempts_of(id));
    let hidden = local_signal(Vec::<CallId>::new());
    let shown = local_memo(move || all.get().into_iter().filter(|id| !hidden.read().contains(id)).collect::<Vec<_>>());
    let argument = move |name| store.call(id).and_then(|call| call.argument(name).map(Text::from)).unwrap_or_default();
    let (brief, check) = (argument("prompt"), argument("check"));
    // Keep goes once it has worked, and so does Stop.
    Effect::new(move || {
        store.nothing_kept_note(id);
        focus::restore_soon();
    });
    view! {
        <div class=format!("panel {}", hue_class(agent)) role="tabpanel" aria-label=store.agent_name(agent)>
            <div class="agent-bar attempts-bar">
                <Show when=move || { all.read().len() > FEW_ATTEMPTS }>
                    <ColumnChoices all hidden />
                </Show>
                <p class="meta">{move || store.nothing_kept_note(id)}</p>
                <div class="actions"><StopButton group=id /> <EndedControls group=id /></div>
            </div>
            <div class="step-body" tabindex="0" role="group" aria-label=t!("Attempts side by side")>
                {move || why_none(id).map(|message| view! { <Empty message /> })}
                <div class="comparison" style=("--columns", move || shown.read().len().max(1).to_string())>
                    <div class="columns column-heads">
                        <For each=move || shown.get() key=|id| *id let:id>
                            <ColumnHead id />
                        </For>
                    </div>
                    <Section title=t!("Brief") starts_open=false>
                        <div class="across"><Markdown text=brief.clone() /></div>
                    </Section>
                    {(!check.is_empty()).then(|| view! {
                        <Section title=t!("Check") detail=check starts_open=true>
                            <Columns attempts=shown cell=check_cell />
                        </Section>
                    })}
                    <Section title=t!("Report") starts_open=true>
                        <Columns attempts=shown cell=report_cell />
                    </Section>
                    <ComparedFiles attempts=shown />
                </div>
            </div>
        </div>
    }
}

#[component]
fn ColumnChoices(all: Memo<Vec<CallId>>, hidden: RwSignal<Vec<CallId>>) -> impl IntoView {
    let toggle = move |id: CallId| {
        let mut hidden = hidden.write();
        if hidden.contains(&id) {
            hidden.retain(|other| *other != id);
        } else if hidden.len() + 1 < all.read().len() {
            hidden.push(id);
        }
    };
    view! {
        <div class="chips" role="group" aria-label=t!("Attempts to compare")>
            <For each=move || all.get() key=|id| *id let:id>
                <Choice pressed=move || !hidden.read().contains(&id) on_click=move || toggle(id)>
                    {use_store().attempt_number(id)}
                </Choice>
            </For>
        </div>
    }
}

#[component]
fn ColumnHead(id: CallId) -> impl IntoView {
    let (store, summary) = (use_store(), Summary::new(id));
    let model = move || store.agent(id.into()).map(|agent| agent.model.to_string());
    view! {
        <div class="column-head" role="group" aria-label=column_name(id)>
            {summary.link()}
            <div class="label">{summary.verdict()} {summary.lines()}</div>
            <span class="meta clip" title=model>{model}</span>
            <div class="label">
                {summary.cost()}
                <span class="meta clip">{move || store.work_time(id.into()).map(format::duration)}</span>
                <span class="keeping">{summary.keeping()}</span>
            </div>
        </div>
    }
}

pub fn column_name(attempt: CallId) -> String {
    t!("Attempt {number}", number = use_store().attempt_number(attempt))
}

/// A heading across all columns, and what folds away under it.
#[component]
pub fn Section(
    #[prop(optional)] title: &'static str,
    /// A command or a path.
    #[prop(optional)]
    detail: Text,
    starts_open: bool,
    children: ChildrenFn,
) -> impl IntoView {
    let is_open = local_signal(starts_open);
    let label = if title.is_empty() { detail.to_string() } else { title.into() };
    view! {
        <div role="group" aria-label=label>
            <div class="section-head">
                <Expander class="fold-head" open=move || is_open.get() on_toggle=move || is_open.set(!is_open.get())>
                    {(!title.is_empty()).then(|| view! { <span class="name">{title}</span> })}
                    <span class="mono plain" dir="ltr">{detail.to_string()}</span>
                </Expander>
            </div>
            <Show when=move || is_open.get()>{children()}</Show>
        </div>
    }
}

/// One cell for each attempt, which is built anew when that has ended.
#[component]
fn Columns(attempts: Memo<Vec<CallId>>, cell: fn(CallId) -> AnyView) -> impl IntoView {
    view! {
        <div class="columns">
            <For each=move || attempts.get() key=|id| *id let:id>
                <div class="cell prose-cell" tabindex="0" role="group" aria-label=column_name(id)>
                    <Keyed key=move || use_store().is_live(id.into()) let:is_live>
                        {if is_live { remark(t!("Not finished yet.")) } else { cell(id) }}
                    </Keyed>
                </div>
            </For>
        </div>
    }
}

/// What a cell says in place of content.
pub fn remark(words: impl Into<String>) -> AnyView {
    view! { <p class="remark" dir="auto">{words.into()}</p> }.into_any()
}

fn check_cell(id: CallId) -> AnyView {
    let Some(check) = use_store().attempt_work(id).and_then(|work| work.check.clone()) else {
        return remark(t!("The check did not run."));
    };
    let ending = describe_check(&check);
    view! { <div class="terminal"><TerminalOutput output=check.output /><p class="check-ending">{ending}</p></div> }
        .into_any()
}

fn report_cell(id: CallId) -> AnyView {
    let store = use_store();
    let Some(result) = store.call(id).and_then(|call| call.result.clone()) else { return ().into_any() };
    let answer = store.agent(id.into()).and_then(|agent| agent.answer().cloned()).filter(|_| !result.is_error);
    let work = result.attempt.unwrap_or_default();
    let can_download = !store.is_read_only() && !work.changes.is_empty();
    let download = move || changes::download(Scope { attempt: Some(id), ..Scope::default() });
    view! {
        <Markdown text=answer.unwrap_or_else(|| result.result.text()) />
        {conflicts::describe_left_out(&work.left_out).map(remark)}
        {conflicts::describe_not_copied(&work.not_copied).map(remark)}
        {move || store.attempt_commits(id).map(remark)}
        <div class="actions">
            <a class="view" href=navigation::link(id.into(), None)>{t!("Open its trajectory →")}</a>
            {can_download.then(|| view! { <Button class="link" on_click=download>{t!("Download")}</Button> })}
        </div>
    }
    .into_any()
}

/// The preview of a `keep_attempt` call: what the agent was told, and the attempt's own changes.
#[component]
pub fn KeptAttempt(id: CallId, output: Option<Text>) -> impl IntoView {
    let store = use_store();
    let group = store.attempts_group(id)?;
    let changes = store.attempt_work(id).map(|work| work.changes.clone()).unwrap_or_default();
    let changes = changes.into_iter().map(|change| StepChange { change, call: None }).collect();
    Some(view! {
        <div class="document">
            <p class="name" dir="auto">{store.attempt(id).map(|attempt| attempt.label)}</p>
            <p class="muted plain" dir="auto">{output.map(|output| output.to_string())}</p>
            <a class="view" href=navigation::link(group.into(), None)>{t!("Compare →")}</a>
            <div class="step-changes"><ChangeList changes /></div>
        </div>
    })
}
