//! The Files view: the files as they were at the step on show.

use crate::model::{files, format};
use crate::store::{changes, use_store};
use crate::t;
use crate::view::preview::blame::FileWithAuthors;
use crate::view::preview::file::DownloadButton;
use crate::view::reactive::{Keyed, Show, local_memo, local_signal};
use crate::view::widgets::{Button, Choice, NoChanges};
use braid_shared::api::Scope;
use braid_shared::{AgentId, FileChange, FileVersion, Text};
use leptos::prelude::*;

const FIRST_FILES: usize = 100;

/// It shows the step's own file, until the user chooses one. That stays chosen as the slider moves.
#[component]
pub fn FilesView(agent: AgentId) -> impl IntoView {
    let store = use_store();
    let chosen = local_signal(None::<Text>);
    let limit = local_signal(FIRST_FILES);
    let listed = local_memo(move || store.files_at(agent, store.shown_seq()));
    let shown = local_memo(move || {
        let listed = listed.read();
        let find = |path: Option<Text>| listed.iter().find(|file| Some(&file.path) == path.as_ref());
        find(chosen.get()).or_else(|| find(store.file_of_shown_step())).or(listed.last()).cloned()
    });
    let shown_version = move || shown.get().map(|file| (file.path, file.after.map(|version| version.hash)));
    let is_guessed = move |file: &FileChange| store.is_guessed(&file.path, store.shown_seq());
    let row = move |file: &FileChange| view! { <FileRow file=file.clone() is_guessed=is_guessed(file) shown chosen /> };
    let has_more = move || listed.read().len() > limit.get();
    view! {
        <div class="files">
            <div class="files-head">
                <span class="meta">{t!("The files at this step")}</span>
                <Button on_click=move || changes::show(Scope::default().with_agent(Some(agent)))>
                    {t!("This agent's changes")}
                </Button>
            </div>
            <Show when=move || shown.read().is_some() fallback=|| view! { <NoChanges message=t!("No file had been changed yet.") /> }>
                <div class="file-list">
                    {move || listed.read().iter().take(limit.get()).map(row).collect_view()}
                    <Show when=has_more>
                        <Button class="quiet" on_click=move || *limit.write() *= 4>{t!("Show more files")}</Button>
                    </Show>
                </div>
            </Show>
            <Show when=move || shown.read().as_ref().is_some_and(is_guessed)>
                <p class="note">
                    {t!("Braid can only guess who made a change to this file. It may have been you or another agent.")}
                </p>
            </Show>
            <Keyed key=shown_version let:_version>
                {shown.get().and_then(|file| Some(view! { <FileContent path=file.path version=file.after? /> }))}
            </Keyed>
        </div>
    }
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
                {is_guessed.then(|| view! { <span class="tag">{t!("guess")}</span> })}
                <span class="meta">{note}</span>
            </div>
        </Choice>
    }
}

#[component]
fn FileContent(path: Text, version: FileVersion) -> impl IntoView {
    view! {
        <div class="contents">
            <div class="file-head">
                <span class="mono name clip" dir="auto">{path.to_string()}</span>
                <DownloadButton path=path.clone() version=version.clone() />
            </div>
            <FileWithAuthors path version />
        </div>
    }
}
