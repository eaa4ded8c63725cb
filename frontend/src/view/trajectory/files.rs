//! The Files view: the files as they were at the step on show, or everything that the agent changed.

use crate::model::{files, format};
use crate::store::use_store;
use crate::view::preview::blame::{DiffWithAuthors, FileWithAuthors};
use crate::view::preview::file::DownloadButton;
use crate::view::reactive::{Keyed, Show, local_memo, local_signal};
use crate::view::widgets::{Button, Choice, Empty};
use braid_shared::{AgentId, FileChange, Text};
use leptos::prelude::*;

const FIRST_FILES: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scope {
    AtStep,
    Total,
}

/// The file that the user chose stays chosen as the slider moves.
#[component]
pub fn FilesView(agent: AgentId) -> impl IntoView {
    let store = use_store();
    let scope = local_signal(Scope::AtStep);
    let chosen = local_signal(None::<Text>);
    let limit = local_signal(FIRST_FILES);

    let seq = move || if scope.get() == Scope::Total { files::NOW } else { store.shown_seq() };
    let listed = local_memo(move || match scope.get() {
        Scope::AtStep => store.files_at(agent, seq()),
        Scope::Total => store.total_changes(agent),
    });
    let shown = local_memo(move || {
        let (listed, chosen) = (listed.read(), chosen.get());
        listed.iter().find(|file| Some(&file.path) == chosen.as_ref()).or(listed.last()).cloned()
    });
    let shown_version = move || {
        let file = shown.get()?;
        Some((scope.get(), file.path, file.after.map(|version| version.hash)))
    };

    let row = move |file: &FileChange| {
        let is_guessed = store.is_guessed(&file.path, seq());
        view! { <FileRow file=file.clone() is_guessed shown chosen /> }
    };
    let why_empty = move || match scope.get() {
        Scope::AtStep => view! { <Empty message="No file had been changed yet." /> },
        Scope::Total => view! { <Empty message="This agent has changed no file." /> },
    };
    let has_more = move || listed.read().len() > limit.get();
    view! {
        <div class="files">
            <div class="segments">
                <ScopeChoice label="At this step" value=Scope::AtStep scope />
                <ScopeChoice label="Total diff" value=Scope::Total scope />
            </div>
            <Show when=move || shown.read().is_some() fallback=why_empty>
                <div class="file-list">
                    {move || listed.read().iter().take(limit.get()).map(row).collect_view()}
                    <Show when=has_more>
                        <Button class="quiet" on_click=move || *limit.write() *= 4>"Show more files"</Button>
                    </Show>
                </div>
            </Show>
            <Show when=move || shown.get().is_some_and(|file| store.is_guessed(&file.path, seq()))>
                <p class="note">
                    "Braid can only guess who made a change to this file. It may have been you or another agent."
                </p>
            </Show>
            <Keyed key=shown_version let:_version>
                {shown.get().map(|file| view! { <FileContent file scope=scope.get() /> })}
            </Keyed>
        </div>
    }
}

#[component]
fn ScopeChoice(label: &'static str, value: Scope, scope: RwSignal<Scope>) -> impl IntoView {
    view! { <Choice pressed=move || scope.get() == value on_click=move || scope.set(value)>{label}</Choice> }
}

#[component]
fn FileRow(
    file: FileChange,
    is_guessed: bool,
    shown: Memo<Option<FileChange>>,
    chosen: RwSignal<Option<Text>>,
) -> impl IntoView {
    let size = file.after.as_ref().map(|version| format::bytes(version.size)).unwrap_or_default();
    let note = format::join(&[files::verb(&file).into(), size]);
    let name = file.path.to_string();
    let path = file.path.clone();
    let is_shown = move || shown.read().as_ref().is_some_and(|shown| shown.path == file.path);
    view! {
        <Choice pressed=is_shown on_click=move || chosen.set(Some(path.clone()))>
            <div class="label">
                <span class="mono clip" dir="auto">{name}</span>
                {is_guessed.then(|| view! { <span class="tag">"guess"</span> })}
                <span class="meta">{note}</span>
            </div>
        </Choice>
    }
}

#[component]
fn FileContent(file: FileChange, scope: Scope) -> impl IntoView {
    let FileChange { path, after, .. } = file.clone();
    let content = match (scope, after.clone()) {
        (Scope::AtStep, Some(version)) => view! { <FileWithAuthors path=path.clone() version /> }.into_any(),
        _ => view! { <DiffWithAuthors change=file /> }.into_any(),
    };
    view! {
        <div class="contents">
            <div class="file-head">
                <span class="mono name clip" dir="auto">{path.to_string()}</span>
                {after.map(|version| view! { <DownloadButton path=path.clone() version /> })}
            </div>
            {content}
        </div>
    }
}
