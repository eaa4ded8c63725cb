//! The attempts' diffs, file by file, so that the changes to one file stand side by side.

use super::comparison::{Section, column_name, remark};
use crate::model::attempts::ComparedFile;
use crate::model::files;
use crate::store::{Dialog, resources, use_store};
use crate::t;
use crate::view::changes::Counts;
use crate::view::preview::file::ChangeDiff;
use crate::view::reactive::{For, Keyed, Show, local_memo, local_signal};
use crate::view::widgets::{Button, DialogButton};
use braid_shared::{CallId, FileChange, Text};
use leptos::prelude::*;

const FIRST_FILES: usize = 100;
/// So many start unfolded. Each costs a request for every attempt.
const OPEN_FILES: usize = 5;

#[component]
pub fn ComparedFiles(attempts: Memo<Vec<CallId>>) -> impl IntoView {
    let files = local_memo(move || use_store().compared_files(&attempts.read()));
    let limit = local_signal(FIRST_FILES);
    let paths = move || files.read().iter().take(limit.get()).map(|file| file.path.clone()).collect::<Vec<_>>();
    let section = move |path: Text| {
        let starts_open = files.read().iter().take(OPEN_FILES).any(|file| file.path == path);
        let detail = path.clone();
        let file = local_memo(move || {
            let files = files.read();
            files.binary_search_by(|file| file.path.cmp(&path)).ok().map(|place| files[place].clone())
        });
        view! {
            <Section detail starts_open>
                <div class="columns">
                    <For each=move || attempts.get() key=|id| *id let:id>
                        <FileCell id attempts file />
                    </For>
                </div>
            </Section>
        }
    };
    view! {
        <For each=paths key=|path| path.clone() children=section />
        <Show when=move || { files.read().len() > limit.get() }>
            <div class="across">
                <Button on_click=move || *limit.write() *= 4>{t!("Show more files")}</Button>
            </div>
        </Show>
    }
}

/// What one attempt did to a file. It changes only with its key, so a diff stays put while other attempts end.
#[component]
fn FileCell(id: CallId, attempts: Memo<Vec<CallId>>, file: Memo<Option<ComparedFile>>) -> impl IntoView {
    let store = use_store();
    let place = move || attempts.read().iter().position(|other| *other == id);
    let change = move || file.read().as_ref()?.changes.get(place()?)?.clone();
    let same_as = move || attempts.read().get(file.read().as_ref()?.same_as(place()?)?).copied();
    let key = move || (store.is_live(id.into()), change().is_some(), same_as());
    let content = move |(is_live, _, same_as)| match (change(), same_as) {
        _ if is_live => remark(t!("Not finished yet.")),
        (_, Some(other)) => remark(t!("The same as attempt {number}.", number = store.attempt_number(other))),
        (Some(change), None) => view! { <FileDiff change /> }.into_any(),
        (None, None) => remark(t!("Not changed.")),
    };
    view! { <div class="cell" role="group" aria-label=column_name(id)><Keyed key children=content /></div> }
}

#[component]
fn FileDiff(change: FileChange) -> impl IntoView {
    let open = change.after.clone().map(|version| Dialog::File(change.path.clone(), version));
    let counted = change.clone();
    let counts =
        move || resources::diff(&counted)?.ok().map(|diff| view! { <Counts added=diff.added removed=diff.removed /> });
    view! {
        <div class="label cell-head">
            <span class="note-word">{files::verb(&change)}</span>
            {counts}
            {open.map(|dialog| view! { <DialogButton class="quiet" dialog>{t!("Open")}</DialogButton> })}
        </div>
        <ChangeDiff change />
    }
}
