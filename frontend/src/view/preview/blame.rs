//! Who wrote each line of a text file, as another side of its preview.

use super::file::{ChangeDiff, Fetched, PREVIEW_BYTES, StoredFile};
use super::listing::BlamedCode;
use crate::model::files;
use crate::net::browser;
use crate::store::resources::{self, Origin};
use crate::store::{StepView, navigation, use_store};
use crate::t;
use crate::view::reactive::{Show, local_signal};
use crate::view::widgets::Choice;
use braid_shared::{FileChange, FileVersion, Hash, Text};
use leptos::prelude::*;
use web_sys::MouseEvent;

/// One version of a file, with a switch to its authors.
#[component]
pub fn FileWithAuthors(path: Text, version: FileVersion) -> impl IntoView {
    view! {
        <WithAuthors path=path.clone() version=Some(version.clone())>
            <StoredFile path=path.clone() version=version.clone() />
        </WithAuthors>
    }
}

/// What a change did to its file, with a switch to the authors of the result.
#[component]
pub fn DiffWithAuthors(change: FileChange) -> impl IntoView {
    view! {
        <WithAuthors path=change.path.clone() version=change.after.clone()>
            <ChangeDiff change=change.clone() />
        </WithAuthors>
    }
}

/// Its children are any preview of a version of a file. It has the switch only where a server can trace that version.
#[component]
pub fn WithAuthors(path: Text, version: Option<FileVersion>, children: ChildrenFn) -> impl IntoView {
    let version = version.filter(|version| version.size <= PREVIEW_BYTES);
    let Some(hash) = version.and_then(|version| use_store().traceable_hash(&path, &version)) else {
        return children();
    };
    let shown = local_signal(false);
    view! {
        <div class="contents">
            <div class="blame-switch">
                <Choice pressed=move || shown.get() on_click=move || shown.set(!shown.get())>
                    {t!("Who wrote each line")}
                </Choice>
            </div>
            <Show when=move || shown.get() fallback=move || children()>
                <Authors path=path.clone() hash=hash.clone() />
            </Show>
        </div>
    }
    .into_any()
}

#[component]
fn Authors(path: Text, hash: Hash) -> impl IntoView {
    let language = files::extension(&path);
    let load = move || {
        // Both are asked for before either is awaited.
        let blame = resources::blame(&path, &hash);
        let content = resources::text(&Origin::Stored(hash.clone()));
        let (blame, content) = blame.zip(content)?;
        Some(blame.and_then(|blame| Ok((blame.runs, content?))))
    };
    // The link picks the step, but the Files view would go on showing the same file.
    let show_step = |event: MouseEvent| {
        if browser::closest(&event, "a").is_some() {
            navigation::show_step_view(StepView::Preview);
        }
    };
    view! {
        <div class="blame" on:click=show_step>
            <Fetched load let((runs, source))>
                <BlamedCode language=language.clone() source=files::without_bom(source) runs />
            </Fetched>
        </div>
    }
}
