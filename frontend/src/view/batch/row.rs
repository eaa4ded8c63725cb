//! One row of a batch's table.

use crate::model::batch::{Column, Content, Layout, Redo, Slot, cost};
use crate::model::{Status, code, format};
use crate::net::browser;
use crate::store::{batches, navigation, use_store};
use crate::t;
use crate::view::reactive::local_memo;
use crate::view::widgets::StatusIcon;
use braid_shared::{CallId, text};
use leptos::prelude::*;
use web_sys::MouseEvent;

/// A cell and its tooltip show this much. The row's trajectory has the whole.
const CELL_BYTES: usize = 1000;

#[component]
pub fn ItemRow(
    batch: CallId,
    /// The item's index in the batch.
    index: usize,
    layout: Memo<Layout>,
    /// The row's position in the listing.
    position: Memo<usize>,
    is_tab_stop: Memo<bool>,
) -> impl IntoView {
    let store = use_store();
    let item = shortened(store.batch_started(batch)?.items.get(index)?);
    let slot = local_memo(move || store.batch_slot(batch, index));
    let row = local_memo(move || store.batch_row(batch, slot.get().member()?));
    let status = local_memo(move || match slot.get() {
        Slot::Empty(status) => status,
        Slot::Member(_) => row.read().as_ref().map_or(Status::Queued, |row| row.status),
    });
    let content = local_memo(move || row.read().as_ref().map_or(Content::Nothing, |row| row.content.clone()));
    let link = move || Some(navigation::link(slot.get().member()?.into(), None));
    let tabindex = move || if is_tab_stop.get() { "0" } else { "-1" };

    let open = move |event: MouseEvent| {
        let is_for_row = browser::closest(&event, "a[href], button").is_none() && !browser::has_selected_text();
        if let Some(link) = link().filter(|_| is_for_row) {
            navigation::go(&link);
        }
    };
    let cells = move || match content.get() {
        Content::Cells(cells) => {
            let layout = layout.read();
            let class = |position| if layout.is_numeric(Column::Result(position)) { "number" } else { "" };
            let class = |position| if cells.len() < layout.result_columns() { "wide" } else { class(position) };
            cells.iter().enumerate().map(|(position, value)| cell(class(position), value)).collect()
        }
        Content::Error(error) => vec![cell("wide bad", &error)],
        Content::Activity(activity) => vec![cell("wide mono muted", &activity)],
        Content::Nothing => vec![cell("wide muted", status.get().label())],
    };
    let may_retry = local_memo(move || {
        matches!(status.get(), Status::Failed | Status::Cancelled) && store.controls(batch).retry_items
    });
    let retry = move || {
        let click = move |event: MouseEvent| {
            // By the time that the click reaches the row, this button may have left it.
            event.stop_propagation();
            if event.detail() <= 1 {
                batches::retry(batch, Redo::One(index));
            }
        };
        may_retry.get().then(
            || view! { <button type="button" class="link" tabindex=tabindex on:click=click>{t!("Retry")}</button> },
        )
    };
    Some(view! {
        <div role="row" class=move || status.get().name() aria-rowindex=move || (position.get() + 2).to_string() on:click=open>
            <div role="rowheader" class="item">
                {move || view! { <StatusIcon status=status.get() /> }}
                <a class="mono clip" dir="auto" href=link tabindex=tabindex title=item.clone()>{item.clone()}</a>
            </div>
            {cells}
            <div role="cell" class="number muted time">{move || row.read().as_ref()?.millis.map(format::duration)}</div>
            <div role="cell" class="number muted">{move || row.read().as_ref().map(|row| cost(&row.usage))}</div>
            <div role="cell" class="retry">{retry}</div>
        </div>
    })
}

fn shortened(value: &str) -> String {
    let head = text::head(value, CELL_BYTES);
    code::in_reading_order(head) + if head.len() < value.len() { "…" } else { "" }
}

fn cell(class: &'static str, value: &str) -> impl IntoView + use<> {
    let value = shortened(value);
    view! { <div role="cell" class=class dir="auto" title=value.clone()>{value.clone()}</div> }
}
