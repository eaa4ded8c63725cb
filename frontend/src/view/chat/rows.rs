//! Each kind of row in the transcript.

use super::fan_out::FanOut;
use super::messages::{AgentReply, UserMessage};
use super::rewind::RewindMarker;
use super::steps::{StepList, Steps};
use crate::model::{Tag, chat::Content, words};
use crate::store::use_store;
use crate::t;
use crate::view::changes::TurnChanges;
use crate::view::preview::prose::FoldedMarkdown;
use crate::view::reactive::{Show, local_signal};
use crate::view::widgets::{Banner, Expander, StatusIcon, Tags, Tone};
use braid_shared::event::TodoStatus;
use braid_shared::state::{Entry, Source};
use braid_shared::{Outcome, Reason};
use leptos::prelude::*;
use std::collections::HashSet;

/// The rows of the headings that the user folded or unfolded against their default. It outlasts the rows themselves,
/// which are unmounted as the transcript grows.
#[derive(Clone, Copy)]
pub struct ToggledHeadings(RwSignal<HashSet<usize>>);

impl ToggledHeadings {
    pub fn new() -> Self {
        Self(local_signal(HashSet::new()))
    }

    /// By default a finished todo folds its steps away. Words and cards always show.
    fn is_open(self, heading: usize) -> bool {
        let is_done = use_store().task_group(heading).is_some_and(|group| group.todo.status == TodoStatus::Completed);
        if self.0.read().contains(&heading) { is_done } else { !is_done }
    }

    fn toggle(self, heading: usize) {
        let mut toggled = self.0.write();
        if !toggled.remove(&heading) {
            toggled.insert(heading);
        }
    }
}

#[component]
pub fn ChatRow(row: usize, toggled: ToggledHeadings) -> impl IntoView {
    let shown = use_store().row(row)?;
    let heading = shown.group;
    Some(match shown.content {
        Content::Heading(_) => view! { <TodoHeading row toggled /> }.into_any(),
        Content::Entry(index) => view! { <EntryRow row index toggled /> }.into_any(),
        Content::Tasks(_) => view! { <FanOut row /> }.into_any(),
        Content::Calls(_) => view! {
            <Show when=move || heading.is_none_or(|heading| toggled.is_open(heading))>
                <StepList steps=Steps::InRow(row) />
            </Show>
        }
        .into_any(),
    })
}

#[component]
fn TodoHeading(row: usize, toggled: ToggledHeadings) -> impl IntoView {
    let store = use_store();
    let todo = store.task_group(row).map(|group| group.todo.content.to_string());
    let tags =
        move || Vec::from_iter(store.task_group(row).filter(|group| group.unsandboxed).map(|_| Tag::Unsandboxed));
    view! {
        <Expander class="todo-head" open=move || toggled.is_open(row) on_toggle=move || toggled.toggle(row)>
            {move || store.task_group_status(row).map(|status| view! { <StatusIcon status /> })}
            <span class="name" dir="auto">{todo}</span>
            <Tags words=tags />
            <span class="meta">{move || store.task_group(row).map(|group| group.counts())}</span>
        </Expander>
    }
}

/// The main agent's entry at `index`.
#[component]
fn EntryRow(row: usize, index: usize, toggled: ToggledHeadings) -> impl IntoView {
    let store = use_store();
    Some(match store.entry(index)? {
        Entry::Input(input) => match input.source {
            Source::User => view! { <TurnChanges before=index /> <UserMessage input entry=index /> }.into_any(),
            Source::Report(task) => {
                let note = t!("Received the report of {name}", name = store.agent_name(task.into()));
                view! { <p class="marker" dir="auto">{note}</p> }.into_any()
            }
            Source::Notice | Source::Brief => {
                view! { <FoldedMarkdown label=words::notice(&input) text=input.text /> }.into_any()
            }
        },
        Entry::Reply(reply) => view! { <AgentReply reply /> }.into_any(),
        Entry::Compacted(compacted) => view! {
            <div class="marker">
                <FoldedMarkdown
                    label=t!("Context compacted: the model sees a summary of what is above")
                    text=compacted.summary
                />
            </div>
        }
        .into_any(),
        Entry::Halted(outcome, reason) => view! { <Halt outcome reason /> }.into_any(),
        Entry::Rewound(rewind) => view! { <RewindMarker row rewind toggled /> }.into_any(),
        Entry::UserTask(_) => return None,
    })
}

/// Where a run ended without an answer.
#[component]
fn Halt(outcome: Outcome, reason: Option<Reason>) -> impl IntoView {
    let reason = reason.unwrap_or_else(|| Reason::other(t!("No reason was recorded.")));
    match outcome {
        Outcome::Failed => view! { <Banner tone=Tone::Error message=words::reason(&reason) /> }.into_any(),
        Outcome::Paused => view! { <Banner tone=Tone::Warning message=words::paused(&reason) /> }.into_any(),
        Outcome::Cancelled | Outcome::Completed => view! { <p class="marker">{t!("Stopped")}</p> }.into_any(),
    }
}
