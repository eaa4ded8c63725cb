//! Editing a file that has both sides' changes, until no conflict marker is left.

use crate::model::conflicts::{for_editing, overlaps, with_line_endings};
use crate::store::conflicts;
use crate::view::preview::listing::Code;
use crate::view::reactive::{Show, local_memo, local_signal};
use crate::view::widgets::{Banner, Button, Folded, Tone};
use crate::{plural, t};
use braid_shared::api::ConflictFile;
use braid_shared::{CallId, Text};
use leptos::{html, prelude::*};
use web_sys::{HtmlTextAreaElement, MouseEvent};

#[component]
pub fn MergeEditor(task: CallId, file: ConflictFile, #[prop(into)] on_save: UnsyncCallback<(Text,)>) -> impl IntoView {
    let ConflictFile { path, revision, marked, .. } = file;
    let marked = marked?;
    // Saving a text that began from an older file would wipe out what has been written there since.
    let (current, outdated) = match conflicts::draft(task, &path) {
        Some(draft) if draft.revision == revision.to_string() => (Some(draft.text), None),
        draft => (None, draft.map(|draft| Text::from(draft.text))),
    };
    let text = local_signal(current.or_else(|| for_editing(&marked))?);
    Effect::watch(move || text.get(), move |text, _, _| conflicts::keep_draft(task, &path, &revision, text), false);

    let left = local_memo(move || overlaps(&text.read()));
    let element = NodeRef::<html::Textarea>::new();
    let select_next = move || {
        let element = element.get_untracked()?;
        let (left, caret) = (left.get_untracked(), element.selection_end().ok()??);
        let next = left.iter().find(|overlap| overlap.start >= caret).or(left.first())?;
        scroll_to(&element, &text.read_untracked(), next.start);
        element.focus().ok()?;
        element.set_selection_range(next.start, next.end).ok()
    };
    let tally = move || match left.read().len() {
        0 => t!("No conflict marker is left.").into(),
        count => plural!(count, "{count} overlap still has markers.", "{count} overlaps still have markers."),
    };
    let save = move |event: MouseEvent| {
        if event.detail() <= 1 {
            on_save.run((with_line_endings(&text.read(), &marked).into(),));
        }
    };
    Some(view! {
        {outdated.map(|source| view! { <OutdatedDraft source /> })}
        <label>
            <span>{t!("Merged text")}</span>
            <textarea name="code" dir="ltr" wrap="off" spellcheck="false" autocapitalize="off" bind:value=text node_ref=element></textarea>
        </label>
        <div class="actions end">
            <span class="meta">{tally}</span>
            <Show when=move || !left.read().is_empty()>
                <Button on_click=move || _ = select_next()>{t!("Select the next overlap")}</Button>
            </Show>
            <button type="button" class="primary" disabled=move || !left.read().is_empty() on:click=save>
                {t!("Save the merged text")}
            </button>
        </div>
    })
}

/// Browsers do not scroll to a selection that a script makes. No line wraps, so all are equally high.
fn scroll_to(element: &HtmlTextAreaElement, text: &str, offset: u32) {
    let line = text.encode_utf16().take(offset as usize).filter(|unit| *unit == u16::from(b'\n')).count();
    let share = line.saturating_sub(2) as f64 / text.split('\n').count() as f64;
    element.set_scroll_top((share * f64::from(element.scroll_height())) as i32);
}

#[component]
fn OutdatedDraft(source: Text) -> impl IntoView {
    view! {
        <Banner tone=Tone::Warning message=t!("The workspace's file has changed since you edited this, so the text starts from it anew.") />
        <Folded label=t!("What you had written")><div class="conflict-side" tabindex="0"><Code source=source.clone() /></div></Folded>
    }
}
