//! The preview that undo, redo, retry and rewind share: every file that would change, each with a tick.

use super::form::{checkbox, search_box};
use crate::model::files;
use crate::model::format::plural;
use crate::model::review::{Effect, PlannedFile, Preview, describe_folder};
use crate::store::{self, Topic, review};
use crate::view::preview::{file, gaps, listing};
use crate::view::reactive::{Local, each, live, switch};
use crate::view::widgets::{banner, button, empty, folded, group, live_span, maybe, paragraph, span, symbol_button};
use leptos::prelude::*;
use std::rc::Rc;

/// How many files are mounted at once, however many there are.
const PAGE_FILES: usize = 100;

/// With more files than this, there is a box to search them and a way to tick them all.
const FEW_FILES: usize = 8;

fn current() -> Option<Rc<Preview>> {
    store::page(&[]).reviewing.ready().cloned()
}

/// `content` once the preview has arrived. Until then a placeholder, or why there is none.
pub fn once_previewed(content: impl Fn() -> AnyView + Send + Sync + 'static) -> AnyView {
    let stage = || {
        let reviewing = &store::page(&[Topic::Preview]).reviewing;
        Some((reviewing.round, reviewing.preview.is_some()))
    };
    switch(stage, move |_| {
        let preview = store::page(&[]).reviewing.preview.clone();
        Some(match preview {
            None => group("loading", vec![empty("Working out what would change…")]),
            Some(Ok(_)) => content(),
            Some(Err(failure)) => {
                banner("banner error", &failure.to_string(), vec![button("", "Try again", review::preview_again)])
            }
        })
    })
}

/// Whether the preview has arrived and no conflict in it stands in the way.
pub fn is_clear() -> bool {
    let reviewing = &store::page(&[Topic::Ticks]).reviewing;
    reviewing.ready().is_some_and(|preview| preview.tally(&reviewing.ticks).blocking == 0)
}

/// Whether the preview is clear, and applying it would change something.
pub fn has_effect() -> bool {
    let reviewing = &store::page(&[Topic::Ticks]).reviewing;
    is_clear() && reviewing.ready().is_some_and(|preview| preview.has_effect(&reviewing.ticks))
}

/// What would happen to the workspace. It belongs inside [`once_previewed`].
#[component]
pub fn ChangePreview() -> impl IntoView {
    let preview = current()?;
    let summary = live_span("name", || {
        let reviewing = &store::page(&[Topic::Ticks]).reviewing;
        reviewing.ready().map(|preview| preview.tally(&reviewing.ticks).describe()).unwrap_or_default()
    });
    let doubt =
        "Braid can only guess who wrote the files marked “guess”. Ticking one may take back someone else's work.";
    let parts = vec![
        view! { <div role="status">{summary}</div> }.into_any(),
        live(conflicts),
        maybe((!preview.plan.uncertain.is_empty()).then(|| banner("banner warning", doubt, Vec::new()))),
        maybe(gaps::list("This does not restore:", &preview.plan.gaps)),
        maybe((!preview.files.is_empty()).then(|| file_list(&preview))),
        maybe(folders(&preview)),
    ];
    Some(group("review", parts))
}

fn conflicts() -> Option<AnyView> {
    let reviewing = &store::page(&[Topic::Ticks]).reviewing;
    let preview = reviewing.ready()?.clone();
    let blocking = preview.tally(&reviewing.ticks).blocking;
    if blocking == 0 {
        return None;
    }
    let message =
        format!("Conflicts in {} stand in the way. Leave them out to go on with the rest.", plural(blocking, "file"));
    let leave_out =
        move || review::tick(preview.files.iter().filter(|file| matches!(file.effect, Effect::Conflict(_))), false);
    Some(banner("banner error", &message, vec![button("", "Leave out conflicts", leave_out)]))
}

fn folders(preview: &Preview) -> Option<AnyView> {
    let folders = &preview.plan.folders;
    if folders.is_empty() {
        return None;
    }
    let lines: braid_shared::Text = folders.iter().map(describe_folder).collect::<Vec<_>>().join("\n").into();
    Some(folded(&plural(folders.len(), "folder"), move || listing::code("", lines.clone(), 1)))
}

fn file_list(preview: &Preview) -> AnyView {
    let (matching, page) = (ArcRwSignal::new(preview.matching("")), Local::new(0));
    let tools = (preview.files.len() > FEW_FILES).then(|| list_tools(matching.clone(), page));
    let listed = matching.clone();
    let keys =
        move || listed.read().iter().skip(page.get() * PAGE_FILES).take(PAGE_FILES).map(|&at| at as u64).collect();
    let rows = each(keys, |index| Some(file_row(current()?.files.get(index as usize)?)));
    let pager = live(move || pager(matching.read().len(), page));
    group("contents", vec![maybe(tools), pager, group("planned-files", vec![rows])])
}

/// The search box, and buttons for all the files that it finds, on every page.
fn list_tools(matching: ArcRwSignal<Vec<usize>>, page: Local) -> AnyView {
    let tick_all = |label, ticked| {
        let matching = matching.clone();
        button("", label, move || {
            let Some(preview) = current() else { return };
            review::tick(matching.read_untracked().iter().filter_map(|&index| preview.files.get(index)), ticked);
        })
    };
    let (all, none) = (tick_all("Tick all", true), tick_all("Untick all", false));
    let search = search_box("Filter the files", move |query| {
        page.set(0);
        matching.set(current().map(|preview| preview.matching(&query)).unwrap_or_default());
    });
    group("list-tools", vec![search, all, none])
}

fn pager(count: usize, page: Local) -> Option<AnyView> {
    if count == 0 {
        return Some(empty("No file matches."));
    }
    if count <= PAGE_FILES {
        return None;
    }
    let (first, last_page) = (page.get() * PAGE_FILES, (count - 1) / PAGE_FILES);
    let parts = vec![
        span("meta", &format!("Files {} to {} of {count}", first + 1, count.min(first + PAGE_FILES))),
        symbol_button("‹", "Previous files", move || page.set(page.peek().saturating_sub(1))),
        symbol_button("›", "Next files", move || page.set(last_page.min(page.peek() + 1))),
    ];
    Some(group("actions end", parts))
}

fn file_row(file: &PlannedFile) -> AnyView {
    let is_ticked = {
        let file = file.clone();
        move || store::page(&[Topic::Ticks]).reviewing.ticks.has(&file)
    };
    let (outcome, tag) = match &file.effect {
        Effect::Change(change) => (["will be ", files::verb(change)].concat(), None),
        Effect::Guess(change) => (["will be ", files::verb(change)].concat(), Some("guess")),
        Effect::Conflict(_) => ("conflicts".into(), None),
        Effect::ConflictingGuess => (String::new(), Some("guess")),
    };
    let ticked = is_ticked.clone();
    let outcome = live_span("meta", move || if ticked() { outcome.clone() } else { "stays as it is".into() });
    let label = vec![span("mono plain", &file.path), maybe(tag.map(|tag| span("tag", tag))), outcome];
    let detail = match file.effect.clone() {
        Effect::Change(change) | Effect::Guess(change) => folded("Diff", move || file::change(&change)),
        Effect::ConflictingGuess => paragraph("muted", "It has changed since, in a way that cannot be merged."),
        Effect::Conflict(conflict) => {
            let lines = (!conflict.detail.is_empty()).then(|| listing::code("", conflict.detail, 1));
            group("conflict", vec![paragraph("", &conflict.reason), maybe(lines)])
        }
    };
    let (file, can_tick) = (file.clone(), file.effect != Effect::ConflictingGuess);
    let tick = checkbox(label, can_tick, is_ticked, move |ticked| review::tick([&file], ticked));
    group("planned-file", vec![tick, detail])
}
