//! Steering a batch, and the user's place in its table. A batch is named by its first run, and steered by its latest.

use super::{commands, edit, page, session};
use crate::model::batch::{Query, Redo};
use crate::model::{files, groups};
use crate::net::api::json;
use braid_shared::CallId;
use braid_shared::api::RetryItems;

/// Where the user is in a batch's table. It is kept while they look at a row's trajectory.
#[derive(Clone, Default)]
pub struct TablePlace {
    /// What they asked to see.
    pub query: Query,
    /// How far down they scrolled, in pixels. Until they touch the table, it follows the rows at work.
    pub scroll_top: Option<i32>,
    /// The position of the row that the keyboard is at.
    pub cursor: usize,
}

/// Where the user left a batch's table.
pub fn table_place(batch: CallId) -> TablePlace {
    page().tables.get(&batch).cloned().unwrap_or_default()
}

/// Notes a move in a batch's table. Nothing is redrawn for that.
pub fn keep_place(batch: CallId, change: impl FnOnce(&mut TablePlace)) {
    change(edit(&[]).tables.entry(batch).or_default());
}

fn latest_run(batch: CallId) -> CallId {
    groups::latest_run(&session().state, batch.into()).and_then(|run| run.id.task()).unwrap_or(batch)
}

fn path(batch: CallId, rest: &str) -> String {
    format!("batches/{}/{rest}", latest_run(batch))
}

/// Has a batch start no more items, or go on.
pub fn set_paused(batch: CallId, paused: bool) {
    commands::post(&format!("/{}", path(batch, if paused { "pause" } else { "resume" })), "{}".into());
}

/// Stops a batch. Its finished rows stay.
pub fn stop(batch: CallId) {
    commands::stop_sub_agent(latest_run(batch));
}

/// Does some of a batch's items again.
pub fn retry(batch: CallId, which: Redo) {
    let items = session().batch(batch).map(|batch| batch.items_to_redo(which)).unwrap_or_default();
    commands::post(&format!("/{}", path(batch, "retry")), json(&RetryItems { items: Some(items) }));
}

/// Saves all of a batch's rows as they are now.
pub fn download(batch: CallId) {
    let output_file = session().batch(batch).map(|batch| batch.started.output_file.clone()).unwrap_or_default();
    let stem = files::name(&output_file).rsplit_once('.').map_or("rows", |(stem, _)| stem);
    commands::download(&path(batch, "rows?format=csv"), format!("{stem}.csv"));
}
