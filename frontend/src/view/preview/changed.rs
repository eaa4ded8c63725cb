//! Recorded changes to files, each of which unfolds to its diff.

use super::file::ChangeDiff;
use crate::model::changes::StepChange;
use crate::model::{files, format};
use crate::store::{Dialog, use_store};
use crate::t;
use crate::view::reactive::{For, Show, local_signal};
use crate::view::widgets::{Button, DialogButton, Expander};
use leptos::prelude::*;

const FIRST_FILES: usize = 100;
/// So many start unfolded. Each costs a request.
const OPEN_FILES: usize = 3;

#[component]
pub fn ChangeList(changes: Vec<StepChange>) -> impl IntoView {
    let (limit, count) = (local_signal(FIRST_FILES), changes.len());
    let shown = move || changes.iter().take(limit.get()).cloned().enumerate().collect::<Vec<_>>();
    view! {
        <For each=shown key=|(at, _)| *at let((at, step))>
            <ChangeSection step starts_open=at.lt(&OPEN_FILES) />
        </For>
        <Show when=move || limit.get().lt(&count)>
            <Button class="quiet" on_click=move || *limit.write() *= 4>{t!("Show more files")}</Button>
        </Show>
    }
}

#[component]
fn ChangeSection(step: StepChange, starts_open: bool) -> impl IntoView {
    let StepChange { change, call } = step;
    let is_open = local_signal(starts_open);
    let author = use_store().author(call).map(|author| author.label).unwrap_or_default();
    let (name, note) = (change.path.to_string(), format::join(&[files::verb(&change).into(), author]));
    let label = name.clone();
    let open = change.after.clone().map(|version| Dialog::File(change.path.clone(), version));
    view! {
        <div class="changed-file" role="group" aria-label=label>
            <div class="changed-head">
                <Expander class="fold-head" open=move || is_open.get() on_toggle=move || is_open.set(!is_open.get())>
                    <span class="mono file-path" dir="ltr">{name}</span>
                    <span class="note-word clip">{note}</span>
                </Expander>
                {open.map(|dialog| view! { <DialogButton class="quiet" dialog>{t!("Open")}</DialogButton> })}
            </div>
            <Show when=move || is_open.get()>
                <ChangeDiff change=change.clone() />
            </Show>
        </div>
    }
}
