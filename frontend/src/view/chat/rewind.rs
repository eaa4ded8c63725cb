//! A rewind's marker, under which the rows that it took back are folded away.

use super::rows::{ChatRow, ToggledHeadings};
use crate::store::{Dialog, use_store};
use crate::t;
use crate::view::reactive::{For, Show, local_signal};
use crate::view::widgets::{Button, DialogButton, Folded};
use braid_shared::state::RewindEntry;
use leptos::prelude::*;
use std::sync::Arc;

const PAGE_ROWS: usize = 40;

#[component]
pub fn RewindMarker(row: usize, rewind: Arc<RewindEntry>, toggled: ToggledHeadings) -> impl IntoView {
    let store = use_store();
    let rewind = local_signal(rewind);
    let stands = move || store.rewind_stands(&rewind.read());
    view! {
        <div class="marker rewind">
            <div class="label">
                <span>{move || store.describe_rewind(&rewind.read())}</span>
                <Show when=move || stands() && !store.is_read_only()>
                    <DialogButton class="quiet" dialog=Dialog::TakeBack(rewind.get_untracked())>
                        {t!("Take this back")}
                    </DialogButton>
                </Show>
                <Show when=move || !stands()>
                    <span class="tag">{t!("taken back")}</span>
                </Show>
            </div>
            <Show when=move || !store.rows_taken_back(row).is_empty()>
                <Folded label=t!("What was taken back")>
                    <RowsTakenBack marker=row toggled />
                </Folded>
            </Show>
        </div>
    }
}

#[component]
fn RowsTakenBack(marker: usize, toggled: ToggledHeadings) -> impl IntoView {
    let store = use_store();
    let limit = local_signal(PAGE_ROWS);
    let has_more = move || store.rows_taken_back(marker).len() > limit.get();
    view! {
        <div class="rows">
            <For each=move || store.rows_taken_back(marker).into_iter().take(limit.get()) key=|row| *row let:row>
                <ChatRow row toggled />
            </For>
            <Show when=has_more>
                <Button class="quiet" on_click=move || *limit.write() += PAGE_ROWS>{t!("Show more")}</Button>
            </Show>
        </div>
    }
}
