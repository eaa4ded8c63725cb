//! The files that a sub-agent's merge left in conflict: both sides of each, and the ways to settle it.

use super::merge_editor::MergeEditor;
use crate::model::Status;
use crate::model::conflicts::{describe, for_editing};
use crate::net::browser;
use crate::store::{conflicts, use_store};
use crate::view::changes::{Followed, Retry};
use crate::view::preview::file::{ChangeDiff, StoredFile};
use crate::view::reactive::{For, Keyed, Show, local_memo, local_signal};
use crate::view::widgets::{Banner, Button, Choice as Toggle, Empty, Expander, StatusIcon, Tone};
use crate::{plural, t};
use braid_shared::api::{ConflictFile, ConflictKind, Conflicts, Resolve};
use braid_shared::event::Choice;
use braid_shared::{CallId, FileChange, FileVersion, Text};
use leptos::prelude::*;

const FIRST_FILES: usize = 100;

/// What is on show of a file in conflict.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Side {
    Difference,
    Workspace,
    SubAgent,
    Editor,
}

/// What the rows of the list share.
#[derive(Clone, Copy)]
struct List {
    task: CallId,
    conflicts: Followed<Conflicts>,
    /// Counts the server's answers. A refusal makes no record, and the list must be fetched again all the same.
    answers: RwSignal<u64>,
    /// The file that the user unfolded, or no path if they folded all. Otherwise the first open conflict is unfolded.
    picked: RwSignal<Option<Text>>,
}

impl List {
    fn unfolded(self) -> Option<Text> {
        let first_open = |all: &Conflicts| Some(all.files.iter().find(|file| file.resolved.is_none())?.path.clone());
        self.picked.get().or_else(|| self.conflicts.read(first_open)?)
    }

    fn fetch_again(self) {
        self.answers.try_update(|answers| *answers += 1);
    }

    fn resolve(self, file: &ConflictFile, choice: Choice, text: Option<Text>) {
        let (path, revision) = (file.path.clone(), file.revision.clone());
        let resolve = Resolve { sub_agent_task_id: self.task, path, revision, choice, text };
        conflicts::resolve(&resolve, move || self.fetch_again());
    }
}

#[component]
pub fn ConflictList(task: CallId) -> impl IntoView {
    let store = use_store();
    let (answers, picked, limit) = (local_signal(0), local_signal(None), local_signal(FIRST_FILES));
    let conflicts = Followed::<Conflicts>::new(move || {
        Some((conflicts::list_request(task), store.conflicts_revision(task) + answers.get()))
    });
    let list = List { task, conflicts, answers, picked };
    let open_count =
        local_memo(move || conflicts.read(|all| all.files.iter().filter(|it| it.resolved.is_none()).count()));
    // The next conflict unfolds. The button that was pressed has gone, and no other may take a key meant for it.
    Effect::watch(
        move || open_count.get(),
        move |_, _, _| {
            picked.set(None);
            browser::focus(".conflicts");
        },
        false,
    );
    let tally = move || match open_count.get()? {
        0 => Some(t!("Every conflict is resolved.").into()),
        count => Some(plural!(count, "{count} file is in conflict.", "{count} files are in conflict.")),
    };
    let paths = move || {
        let paths = |all: &Conflicts| all.files.iter().take(limit.get()).map(|file| file.path.clone()).collect();
        conflicts.read::<Vec<Text>>(paths).unwrap_or_default()
    };
    view! {
        <div class="conflicts" tabindex="-1">
            <Retry followed=conflicts />
            <Show when=move || conflicts.is_loading()>
                <div class="loading"><Empty message=t!("Loading…") /></div>
            </Show>
            <p class="name" role="status">{tally}</p>
            <For each=paths key=|path| path.clone() let:path>
                <FileRow list path />
            </For>
            <Show when=move || conflicts.read(|all| all.files.len() > limit.get()).unwrap_or_default()>
                <Button class="quiet" on_click=move || *limit.write() *= 4>{t!("Show more files")}</Button>
            </Show>
        </div>
    }
}

#[component]
fn FileRow(list: List, path: Text) -> impl IntoView {
    let name = path.to_string();
    let path = local_signal(path);
    let file = local_memo(move || {
        list.conflicts.read(|all| all.files.iter().find(|file| file.path == *path.read()).cloned()).flatten()
    });
    let is_resolved = move || file.read().as_ref().is_some_and(|file| file.resolved.is_some());
    let is_unfolded = local_memo(move || list.unfolded() == Some(path.get()));
    let toggle = move || list.picked.set(Some(if is_unfolded.get() { Text::default() } else { path.get() }));
    let reopen = move || conflicts::reopen(list.task, path.get(), move || list.fetch_again());
    let side = local_signal(Side::Difference);
    // A file that has changed gets new buttons, so a press that began on the old ones does nothing.
    let revision = move || Some(file.read().as_ref().filter(|_| is_unfolded.get())?.revision.clone());
    view! {
        <div class="conflict-file" role="group" aria-label=name.clone()>
            <div class="label">
                <Expander class="fold-head" open=move || is_unfolded.get() on_toggle=toggle>
                    {move || view! { <StatusIcon status=if is_resolved() { Status::Done } else { Status::Unmerged } /> }}
                    <span class="mono plain" dir="ltr">{move || path.read().to_string()}</span>
                    <span class="note-word">{move || file.read().as_ref().map(describe)}</span>
                </Expander>
                <Show when=is_resolved>
                    <Button class="link" on_click=reopen>{t!("Take this back")}</Button>
                </Show>
            </div>
            <Keyed key=move || (revision(), is_resolved()) let:shown>
                {shown.0.and(file.get()).map(|file| view! { <Sides list file side /> })}
            </Keyed>
        </div>
    }
}

#[component]
fn Sides(list: List, file: ConflictFile, side: RwSignal<Side>) -> impl IntoView {
    let is_open = file.resolved.is_none();
    let can_edit = is_open && file.marked.as_deref().and_then(for_editing).is_some();
    let can_take = file.kind != ConflictKind::Blocked;
    let take_label =
        if file.sub_agent.is_some() { t!("Take the sub-agent's") } else { t!("Delete it, as the sub-agent did") };
    let warning = (file.protected && is_open).then(|| {
        let message =
            t!("This file is protected: a change to it can widen what agents may do. Read it before you take it.");
        view! { <Banner tone=Tone::Warning message /> }
    });
    let file = local_signal(file);
    let shown = move || Some(side.get()).filter(|side| *side != Side::Editor || can_edit).unwrap_or(Side::Difference);
    let toggle = move |label: &'static str, own: Side| {
        view! { <Toggle pressed=move || shown() == own on_click=move || side.set(own)>{label}</Toggle> }
    };
    let resolve = move |choice, text| list.resolve(&file.read(), choice, text);
    let content = move |side: Side| {
        let ConflictFile { path, workspace, sub_agent, .. } = file.get();
        let content = match side {
            Side::Editor => {
                let on_save = move |text: Text| resolve(Choice::Merged, Some(text));
                return view! { <MergeEditor task=list.task file=file.get() on_save /> }.into_any();
            }
            Side::Workspace => version_view(path, workspace),
            Side::SubAgent => version_view(path, sub_agent),
            Side::Difference => view! {
                <p class="note">{t!("Lines marked − are only in the workspace's file, and those marked + only in the sub-agent's.")}</p>
                <ChangeDiff change=FileChange { path, before: workspace, after: sub_agent } />
            }
            .into_any(),
        };
        view! { <div class="conflict-side" tabindex="0">{content}</div> }.into_any()
    };
    view! {
        {warning}
        <div class="segments scopes">
            {toggle(t!("Difference"), Side::Difference)}
            {toggle(t!("Workspace's"), Side::Workspace)}
            {toggle(t!("Sub-agent's"), Side::SubAgent)}
            {can_edit.then(|| toggle(t!("Edit the merged text"), Side::Editor))}
        </div>
        <Keyed key=shown children=content />
        <Show when=move || is_open && shown() != Side::Editor>
            <div class="actions end">
                <span class="meta">{t!("Each choice is for the whole file.")}</span>
                <Button on_click=move || resolve(Choice::Workspace, None)>{t!("Keep the workspace's")}</Button>
                {can_take.then(|| view! { <Button on_click=move || resolve(Choice::SubAgent, None)>{take_label}</Button> })}
            </div>
        </Show>
    }
}

fn version_view(path: Text, version: Option<FileVersion>) -> AnyView {
    match version {
        Some(version) => view! { <StoredFile path version /> }.into_any(),
        None => view! { <Empty message=t!("This side has no such file.") /> }.into_any(),
    }
}
