//! One file of the Changes view: its heading, and its diff a page at a time.

use super::followed::{Followed, Retry};
use super::lazy::{Lazy, Viewport};
use super::line::{DiffLine, move_focus};
use super::place;
use super::totals::Counts;
use crate::model::{changes as words, files};
use crate::store::{Dialog, changes, open_dialog, resources, use_store};
use crate::t;
use crate::view::reactive::{For, Show, local_memo};
use crate::view::widgets::{Button, Expander};
use braid_shared::Text;
use braid_shared::api::{ChangedFile, DIFF_PAGE_ROWS, DiffPage, FileStatus, Revert, Scope};
use leptos::prelude::*;

/// These are as `changes.css` has them.
const HEAD_PIXELS: usize = 34;
const ROW_PIXELS: usize = 21;
const PADDING_PIXELS: usize = 8;

/// A deleted file starts folded.
fn is_open(file: &ChangedFile) -> bool {
    use_store().changes().toggled.contains(&file.path) == (file.status == FileStatus::Deleted)
}

/// How high a file's section is, if no line wraps.
pub fn height(file: &ChangedFile) -> usize {
    HEAD_PIXELS + if is_open(file) { file.rows.max(1) * ROW_PIXELS + PADDING_PIXELS } else { 0 }
}

/// The file that was `first` among `files`, as it is there now.
#[component]
pub fn FileSection(
    scope: Scope,
    first: ChangedFile,
    files: Memo<Vec<ChangedFile>>,
    viewport: Viewport,
) -> impl IntoView {
    let label = first.path.to_string();
    let file = local_memo(move || files.read().iter().find(|file| file.path == first.path).unwrap_or(&first).clone());
    let pages = move || 0..file.read().rows.div_ceil(DIFF_PAGE_ROWS);
    let page_height =
        move |page: usize| file.read().rows.saturating_sub(page * DIFF_PAGE_ROWS).min(DIFF_PAGE_ROWS) * ROW_PIXELS;
    // What folds, shrinks or goes brings other parts into sight.
    Effect::new(move || {
        height(&file.read());
        viewport.look();
    });
    on_cleanup(move || viewport.look());
    view! {
        <div class="changed-file" role="group" aria-label=label>
            <FileHead scope file />
            <Show when=move || is_open(&file.read())>
                <div class="diff" on:keydown=move_focus>
                    {move || (file.read().rows == 0).then(|| view! { <p class="no-lines">{words::why_no_lines(&file.read())}</p> })}
                    <For each=pages key=|page| *page let:page>
                        <Lazy viewport height=move || page_height(page)>
                            // Tracking the height would build the rows anew at every change, and drop the focus.
                            <Rows scope file page height=untrack(|| page_height(page)) />
                        </Lazy>
                    </For>
                </div>
            </Show>
        </div>
    }
}

#[component]
fn FileHead(scope: Scope, file: Memo<ChangedFile>) -> impl IntoView {
    let path = move || file.read().path.clone();
    let notes = move || {
        words::notes(&file.read())
            .into_iter()
            .map(|note| view! { <span class="note-word clip">{note}</span> })
            .collect_view()
    };
    let revert = move || {
        place::remember();
        changes::revert(&Revert { scope, path: path(), revision: file.read().revision, hunk: None });
    };
    let open = move || file.get().version.into_iter().for_each(|version| open_dialog(Dialog::File(path(), version)));
    let doubt = t!("Braid can only guess who made a change to this file. It may have been you or another agent.");
    view! {
        <div class="changed-head">
            <Expander class="fold-head" open=move || is_open(&file.read()) on_toggle=move || changes::toggle(&path())>
                <span class="mono file-path" dir="ltr">{path().to_string()}</span>
                {move || view! { <Counts added=file.read().added removed=file.read().removed /> }}
                {notes}
                {move || file.read().guessed.then(|| view! { <span class="tag" title=doubt>{t!("guess")}</span> })}
            </Expander>
            <Show when=move || file.read().version.is_some()>
                <Button class="quiet" on_click=open>{t!("Open")}</Button>
            </Show>
            <Button class="quiet" on_click=revert>{t!("Revert")}</Button>
        </div>
    }
}

/// One page of rows. Each keeps its element, and so its comment and the focus, while others come and go.
#[component]
fn Rows(scope: Scope, file: Memo<ChangedFile>, page: usize, height: usize) -> impl IntoView {
    let path: Text = file.read().path.clone();
    let (request, language) = (changes::page_request(scope, &path, page), files::extension(&path));
    let loaded = Followed::<DiffPage>::new(move || Some((request.clone(), file.read().revision)));
    let rows = local_memo(move || loaded.read(|page| page.rows.clone()).unwrap_or_default());
    let tokens = local_memo(move || {
        let source: String = rows.read().iter().flat_map(|row| [&row.text, "\n"]).collect();
        resources::tokens(&language, &source)
    });
    Effect::new(move || {
        rows.track();
        place::restore_soon();
    });
    // The hunk's name counts only in the revision that it came with.
    let revert = move |hunk: Text| {
        if let Some(revision) = loaded.read(|page| page.revision) {
            place::remember();
            changes::revert(&Revert { scope, path: file.read().path.clone(), revision, hunk: Some(hunk) });
        }
    };
    view! {
        <Retry followed=loaded />
        <Show when=move || loaded.read(|_| ()).is_none()>
            <div style:height=format!("{height}px")></div>
        </Show>
        <For each=move || rows.get() key=|row| (row.id.clone(), row.kind) let:first>
            <DiffLine path=path.clone() first rows tokens on_revert=revert />
        </For>
    }
}
