//! A batch's table, of which only the rows in sight are mounted, and the sample of it in the question.

use super::row::ItemRow;
use super::viewport::{Viewport, rows_high};
use crate::model::batch::{Column, Layout, Listing, Query};
use crate::store::use_store;
use crate::t;
use crate::view::reactive::{For, Show, local_memo, local_signal};
use crate::view::widgets::Empty;
use braid_shared::CallId;
use leptos::prelude::*;

/// How many rows the question shows.
const SAMPLE_ROWS: usize = 5;

/// A batch's listing, which is up to date whenever it is read.
#[derive(Clone, Copy)]
pub struct Rows {
    batch: CallId,
    query: RwSignal<Query>,
    listing: RwSignal<Listing>,
}

impl Rows {
    fn new(batch: CallId, query: RwSignal<Query>) -> Self {
        Self { batch, query, listing: local_signal(Listing::default()) }
    }

    pub fn with<T>(self, read: impl FnOnce(&Listing) -> T) -> T {
        let mut listing = self.listing.write_untracked();
        use_store().list_rows(self.batch, &mut listing, &self.query.read());
        read(&listing)
    }
}

#[component]
pub fn Table(batch: CallId, query: RwSignal<Query>) -> impl IntoView {
    let store = use_store();
    let rows = Rows::new(batch, query);
    let count = local_memo(move || rows.with(|listing| listing.order.len()));
    let layout = local_memo(move || rows.with(|listing| listing.layout.clone()));
    let viewport = Viewport::new(batch, rows, count, query);
    let mounted = local_memo(move || {
        let range = viewport.mounted();
        rows.with(|listing| listing.order.iter().copied().skip(range.start).take(range.len()).collect::<Vec<_>>())
    });
    let row = move |index: usize| {
        let position = local_memo(move || {
            viewport.mounted().start + mounted.read().iter().position(|other| *other == index).unwrap_or_default()
        });
        let is_tab_stop = local_memo(move || viewport.tab_stop() == position.get());
        view! { <ItemRow batch index layout position is_tab_stop /> }
    };
    view! {
        <div
            class="step-body batch-rows"
            tabindex="0"
            node_ref=viewport.scroller
            on:scroll=move |_| viewport.measure()
            on:wheel=move |_| viewport.stop_following()
            on:pointerdown=move |_| viewport.stop_following()
            on:focusin=move |event| viewport.note_focus(&event)
            on:keydown=move |event| viewport.move_by_key(&event)
        >
            <div
                class="batch-table"
                role="table"
                aria-label=store.agent_name(batch.into())
                aria-rowcount=move || (count.get() + 1).to_string()
                style=("--columns", move || layout.read().tracks())
            >
                <Headings batch layout query=Some(query) />
                <div
                    role="rowgroup"
                    style:height=move || rows_high(count.get())
                    style:padding-top=move || rows_high(viewport.mounted().start)
                >
                    <For each=move || mounted.get() key=|index| *index children=row />
                </div>
            </div>
            <Show when=move || count.get() == 0>
                <Empty message=t!("Nothing matches.") />
            </Show>
        </div>
    }
}

/// A batch's first rows.
#[component]
pub fn Sample(batch: CallId) -> impl IntoView {
    let rows = Rows::new(batch, local_signal(Query::default()));
    let layout = local_memo(move || rows.with(|listing| listing.layout.clone()));
    let count = use_store().member_count(batch.into()).unwrap_or_default().min(SAMPLE_ROWS);
    let is_tab_stop = local_memo(|| true);
    let row =
        move |index: usize| view! { <ItemRow batch index layout position=local_memo(move || index) is_tab_stop /> };
    view! {
        <div class="detail" tabindex="0">
            <div
                class="batch-table"
                role="table"
                aria-label=t!("The first results")
                style=("--columns", move || layout.read().tracks())
            >
                <Headings batch layout query=None />
                {(0..count).map(row).collect_view()}
            </div>
        </div>
    }
}

/// With a query, each heading is a button that sorts.
#[component]
fn Headings(batch: CallId, layout: Memo<Layout>, query: Option<RwSignal<Query>>) -> impl IntoView {
    let names = use_store().batch_started(batch)?.columns.clone();
    let mut columns = vec![(Column::Item, t!("Item").to_owned())];
    columns.extend(names.iter().enumerate().map(|(position, name)| (Column::Result(position), name.to_string())));
    columns.extend(names.is_empty().then(|| (Column::Result(0), t!("Result").to_owned())));
    columns.extend([(Column::Time, t!("Time").to_owned()), (Column::Cost, t!("Cost").to_owned())]);

    let heading = move |(column, name): (Column, String)| {
        let order = move || {
            let sort = query?.read().sort.filter(|sort| sort.column == column)?;
            Some(if sort.descending { "descending" } else { "ascending" })
        };
        let label = view! { <span class="clip" dir="auto" title=name.clone()>{name.clone()}</span> };
        let content = match query {
            Some(query) => {
                view! { <button type="button" on:click=move |_| query.write().cycle_sort(column)>{label}</button> }
                    .into_any()
            }
            None => label.into_any(),
        };
        view! {
            <div role="columnheader" aria-sort=order class:number=move || layout.read().is_numeric(column)>{content}</div>
        }
    };
    Some(view! {
        <div class="headings" role="row" aria-rowindex="1">
            {columns.into_iter().map(heading).collect_view()}
            <div role="columnheader"><span class="hidden">{t!("Actions")}</span></div>
        </div>
    })
}
