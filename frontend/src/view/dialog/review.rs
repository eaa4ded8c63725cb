//! The preview that undo, redo, retry and rewind share: every file that would change, each with a tick.

use crate::model::review::{FileEffect, PlannedFile, Preview, describe_folder, describe_outcome};
use crate::store::{review, use_store};
use crate::view::form::{Checkbox, SearchBox};
use crate::view::preview::{file::ChangeDiff, gaps::GapList, listing::Code};
use crate::view::reactive::{For, Keyed, Show, local_signal};
use crate::view::widgets::{Banner, Button, Empty, Folded, SymbolButton, Tone};
use crate::{plural, t};
use braid_shared::{FolderChange, Text};
use leptos::prelude::*;
use std::rc::Rc;

/// How many files are mounted at once, however many there are.
const PAGE_FILES: usize = 100;

/// With more files than this, there is a box to search them and a way to tick them all.
const FEW_FILES: usize = 8;

fn current_preview() -> Option<Rc<Preview>> {
    use_store().review().ready().cloned()
}

/// That taking work back also stops what it left running, while anything runs.
#[component]
pub fn ProcessWarning() -> impl IntoView {
    view! {
        <Show when=|| !use_store().processes().is_empty()>
            <p class="muted">{t!("Background processes that were started by the steps taken back are stopped.")}</p>
        </Show>
    }
}

/// Its children once the preview has arrived. Until then a placeholder, or why there is none.
#[component]
pub fn OncePreviewed(children: ChildrenFn) -> impl IntoView {
    let store = use_store();
    let stage = move || (store.review().round, store.review().preview.is_some());
    let content = move |_| {
        let preview = store.review().preview.clone();
        match preview {
            None => view! {
                <div class="loading"><Empty message=t!("Working out what would change…") /></div>
            }
            .into_any(),
            Some(Ok(_)) => children(),
            Some(Err(failure)) => view! {
                <Banner tone=Tone::Error message=failure.to_string()>
                    <Button on_click=review::preview_again>{t!("Try again")}</Button>
                </Banner>
            }
            .into_any(),
        }
    };
    view! { <Keyed key=stage children=content /> }
}

/// What would happen to the workspace. It belongs inside [`OncePreviewed`].
#[component]
pub fn ChangePreview() -> impl IntoView {
    let store = use_store();
    let preview = current_preview()?;
    let plan = &preview.plan;
    let warning =
        t!("Braid can only guess who wrote the files marked “guess”. Ticking one may take back someone else's work.");
    Some(view! {
        <div class="review">
            <div role="status">
                <span class="name">{move || store.review().tally().map(|tally| tally.describe())}</span>
            </div>
            <Conflicts />
            {(!plan.uncertain.is_empty()).then(|| view! { <Banner tone=Tone::Warning message=warning /> })}
            <GapList title=t!("This does not restore:") gaps=plan.gaps.clone() />
            {(!preview.files.is_empty()).then(|| view! { <PlannedFiles count=preview.files.len() /> })}
            {(!plan.folders.is_empty()).then(|| view! { <PlannedFolders folders=plan.folders.clone() /> })}
        </div>
    })
}

#[component]
fn Conflicts() -> impl IntoView {
    let store = use_store();
    move || {
        let blocking = store.review().tally()?.blocking;
        let message = plural!(
            blocking,
            "Conflicts in {count} file stand in the way. Leave them out to go on with the rest.",
            "Conflicts in {count} files stand in the way. Leave them out to go on with the rest."
        );
        (blocking > 0).then(|| {
            view! {
                <Banner tone=Tone::Error message>
                    <Button on_click=review::leave_out_conflicts>{t!("Leave out conflicts")}</Button>
                </Banner>
            }
        })
    }
}

#[component]
fn PlannedFolders(folders: Vec<FolderChange>) -> impl IntoView {
    let lines = Text::from(folders.iter().map(describe_folder).collect::<Vec<_>>().join("\n"));
    view! { <Folded label=plural!(folders.len(), "{count} folder", "{count} folders")><Code source=lines.clone() /></Folded> }
}

#[component]
fn PlannedFiles(count: usize) -> impl IntoView {
    // Indexes into the preview's files.
    let matching = local_signal((0..count).collect::<Vec<usize>>());
    let page = local_signal(0usize);
    let filter = move |query: String| {
        page.set(0);
        matching.set(current_preview().map(|preview| preview.matching(&query)).unwrap_or_default());
    };
    let tick_matching = move |ticked: bool| {
        if let Some(preview) = current_preview() {
            review::tick(matching.read().iter().filter_map(|index| preview.files.get(*index)), ticked);
        }
    };
    let has_many = move || count > FEW_FILES;
    let mounted = move || matching.read().chunks(PAGE_FILES).nth(page.get()).unwrap_or_default().to_vec();
    view! {
        <Show when=has_many>
            <div class="list-tools">
                <SearchBox name=t!("Filter the files") on_search=filter />
                <Button on_click=move || tick_matching(true)>{t!("Tick all")}</Button>
                <Button on_click=move || tick_matching(false)>{t!("Untick all")}</Button>
            </div>
        </Show>
        <Show when=move || matching.read().is_empty()>
            <Empty message=t!("No file matches.") />
        </Show>
        <Pager matching page />
        <div class="planned-files">
            <For each=mounted key=|index| *index let:index>
                <FileRow index />
            </For>
        </div>
    }
}

#[component]
fn Pager(matching: RwSignal<Vec<usize>>, page: RwSignal<usize>) -> impl IntoView {
    let count = move || matching.read().len();
    let has_pages = move || count() > PAGE_FILES;
    let caption = move || {
        let first = page.get() * PAGE_FILES;
        t!(
            "Files {first} to {last} of {count}",
            first = first + 1,
            last = count().min(first + PAGE_FILES),
            count = count()
        )
    };
    let turn = move |by: isize| {
        let last_page = count().saturating_sub(1) / PAGE_FILES;
        page.set(page.get().saturating_add_signed(by).min(last_page));
    };
    view! {
        <Show when=has_pages>
            <div class="actions end">
                <span class="meta">{caption}</span>
                <SymbolButton symbol="‹" name=t!("Previous files") on_click=move || turn(-1) />
                <SymbolButton symbol="›" name=t!("Next files") on_click=move || turn(1) />
            </div>
        </Show>
    }
}

#[component]
fn FileRow(index: usize) -> impl IntoView {
    let store = use_store();
    let planned = current_preview()?.files.get(index)?.clone();
    let PlannedFile { path, effect } = planned.clone();
    let planned = local_signal(planned);
    let is_ticked = move || store.review().ticks.has(&planned.read());
    let tick = move |ticked: bool| review::tick([&*planned.read()], ticked);
    let outcome = move || match &planned.read().effect {
        FileEffect::Change(change) | FileEffect::Guess(change) if is_ticked() => describe_outcome(change),
        FileEffect::Conflict(_) if is_ticked() => t!("conflicts"),
        _ => t!("stays as it is"),
    };
    let is_guess = matches!(effect, FileEffect::Guess(_) | FileEffect::ConflictingGuess);
    let disabled = effect == FileEffect::ConflictingGuess;
    Some(view! {
        <div class="planned-file">
            <Checkbox checked=is_ticked on_change=tick disabled>
                <span class="mono plain" dir="auto">{path.to_string()}</span>
                {is_guess.then(|| view! { <span class="tag">{t!("guess")}</span> })}
                <span class="meta">{outcome}</span>
            </Checkbox>
            {detail_view(effect)}
        </div>
    })
}

fn detail_view(effect: FileEffect) -> AnyView {
    match effect {
        FileEffect::Change(change) | FileEffect::Guess(change) => {
            view! { <Folded label=t!("Diff")><ChangeDiff change=change.clone() /></Folded> }.into_any()
        }
        FileEffect::ConflictingGuess => {
            view! { <p class="muted">{t!("It has changed since, in a way that cannot be merged.")}</p> }.into_any()
        }
        FileEffect::Conflict(conflict) => view! {
            <div class="conflict">
                <p dir="auto">{conflict.reason.to_string()}</p>
                {(!conflict.detail.is_empty()).then(|| view! { <Code source=conflict.detail /> })}
            </div>
        }
        .into_any(),
    }
}
