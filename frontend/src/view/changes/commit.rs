//! The dialog that commits the files on show.

use crate::store::{changes, close_dialog, use_store};
use crate::view::form::{Checkbox, Form};
use crate::view::reactive::{Keyed, Show, local_memo, local_signal};
use crate::view::widgets::{Banner, Button, Tone};
use crate::{net::browser, plural, t};
use braid_shared::Text;
use braid_shared::api::{Committed, FileToCommit, Scope};
use leptos::prelude::*;
use std::collections::HashMap;

const FIRST_FILES: usize = 100;

/// The user's ticks, which outlast a new preview. Without one, a file is ticked if that is safe.
type Ticks = RwSignal<HashMap<Text, bool>>;

fn is_ticked(ticks: Ticks, file: &FileToCommit) -> bool {
    ticks.read().get(&file.path).copied().unwrap_or(file.is_safe_to_commit()) && file.can_be_committed()
}

#[component]
pub fn CommitForm(scope: Scope) -> impl IntoView {
    let store = use_store();
    changes::preview_commit(scope);
    let committed = local_memo(move || store.changes().committed.clone());
    let outcome = move || committed.get().map(|committed| view! { <Outcome committed /> });
    view! {
        <Show when=move || committed.read().is_none() fallback=outcome>
            <Proposal scope />
        </Show>
    }
}

#[component]
fn Proposal(scope: Scope) -> impl IntoView {
    let store = use_store();
    let message = local_signal(store.changes().commit_message.clone());
    Effect::new(move || changes::keep_commit_message(message.get()));
    let preview = local_memo(move || store.changes().commit_preview.clone());
    let files = local_memo(move || preview.get().and_then(Result::ok).map(|preview| preview.files).unwrap_or_default());
    let ticks: Ticks = local_signal(HashMap::new());
    let chosen = move || files.read().iter().filter(|file| is_ticked(ticks, file)).cloned().collect::<Vec<_>>();
    let is_committing = local_memo(move || {
        store.changes().awaits_commit || preview.read().iter().flatten().any(|preview| preview.committing)
    });
    let ready = move || {
        let has_files = files.read().iter().any(|file| is_ticked(ticks, file));
        has_files && !message.read().trim().is_empty() && !is_committing.get()
    };
    // The button that had the focus is disabled as a commit starts, and gone as it ends.
    Effect::new(move |was_committing: Option<bool>| {
        let is_committing = is_committing.get();
        if was_committing.is_some_and(|was| was != is_committing) {
            request_animation_frame(|| browser::focus("dialog textarea"));
        }
        is_committing
    });
    let cancel = move || {
        view! {
            <Show when=move || is_committing.get()>
                <span class="meta" role="status">{t!("Committing…")}</span>
                <Button on_click=changes::cancel_commit>{t!("Cancel the commit")}</Button>
            </Show>
        }
    };
    let progress = move || match preview.get() {
        None => Some(view! { <p class="muted">{t!("Loading…")}</p> }.into_any()),
        Some(Err(failure)) => Some(
            view! {
                <Banner tone=Tone::Error message=failure.to_string()>
                    <Button on_click=move || changes::preview_commit(scope)>{t!("Try again")}</Button>
                </Banner>
            }
            .into_any(),
        ),
        Some(Ok(preview)) if preview.files.is_empty() && !preview.committing => Some(
            view! { <p role="status">{t!("There is nothing to commit: git has these files as they are.")}</p> }
                .into_any(),
        ),
        Some(Ok(preview)) if preview.sandboxed => None,
        Some(Ok(_)) => {
            let warning = t!("Git and the repository's hooks will run outside the sandbox, with all of your rights.");
            Some(view! { <Banner tone=Tone::Warning message=warning /> }.into_any())
        }
    };
    view! {
        <Form submit_label=t!("Commit") ready other_buttons=cancel on_submit=move || changes::commit(&message.get(), chosen())>
            <label>
                <span>{t!("Commit message")}</span>
                <textarea dir="auto" bind:value=message></textarea>
            </label>
            <p class="muted">
                {t!("Each file is committed whole, as it is on disk, with any edits by you or by other agents. Other work that you have staged stays staged.")}
            </p>
            {progress}
            <Show when=move || !files.read().is_empty()>
                <FileTicks files ticks />
            </Show>
        </Form>
    }
}

#[component]
fn FileTicks(files: Memo<Vec<FileToCommit>>, ticks: Ticks) -> impl IntoView {
    let limit = local_signal(FIRST_FILES);
    // A file that is not safe stays as the user has it, so it is only ever ticked by name.
    let tick_all = move || {
        let files = files.read();
        ticks
            .write()
            .extend(files.iter().filter(|file| file.is_safe_to_commit()).map(|file| (file.path.clone(), true)));
    };
    let untick_all = move || ticks.set(files.read().iter().map(|file| (file.path.clone(), false)).collect());
    let count = move || {
        let ticked = files.read().iter().filter(|file| is_ticked(ticks, file)).count();
        plural!(ticked, "{count} file will be committed.", "{count} files will be committed.")
    };
    let row = move |file: &FileToCommit| {
        let marks = [
            (file.version.is_none(), t!("deleted")),
            (file.edited, t!("also edited outside Braid")),
            (file.earlier_changes, t!("has earlier uncommitted changes")),
            (file.loses_staged, t!("its staged version would be lost")),
            (file.secret, t!("may hold secrets")),
            (file.ignored, t!("ignored by git")),
            (file.nested, t!("in another repository")),
        ];
        let marks = marks
            .into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, mark)| view! { <span class="tag">{mark}</span> });
        let (file, path, name, marks) = (file.clone(), file.path.clone(), file.path.to_string(), marks.collect_view());
        let disabled = !file.can_be_committed();
        view! {
            <Checkbox disabled checked=move || is_ticked(ticks, &file) on_change=move |ticked| _ = ticks.write().insert(path.clone(), ticked)>
                <span class="mono">{name}</span>
                {marks}
            </Checkbox>
        }
    };
    view! {
        <div class="actions">
            <span class="muted spacer" role="status">{count}</span>
            <Button class="quiet" on_click=tick_all>{t!("Tick all")}</Button>
            <Button class="quiet" on_click=untick_all>{t!("Untick all")}</Button>
        </div>
        <div class="commit-files">
            <Keyed key=move || limit.get() let:limit>{move || files.read().iter().take(limit).map(row).collect_view()}</Keyed>
            <Show when=move || limit.get().lt(&files.read().len())>
                <Button class="quiet" on_click=move || *limit.write() *= 4>{t!("Show more files")}</Button>
            </Show>
        </div>
    }
}

#[component]
fn Outcome(committed: Committed) -> impl IntoView {
    let warning = changes::changed_meanwhile(&committed).map(|message| view! { <Banner tone=Tone::Warning message /> });
    Effect::new(|| browser::focus("dialog .primary"));
    view! {
        <Banner tone=Tone::Success message=t!("Committed.") />
        {warning}
        <p class="mono plain">{committed.output.to_string()}</p>
        <div class="actions end"><Button class="primary" on_click=close_dialog>{t!("Done")}</Button></div>
    }
}
