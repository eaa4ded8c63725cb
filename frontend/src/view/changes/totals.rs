//! How many files and lines a turn, an agent or the session has changed.

use super::followed::Followed;
use crate::store::{changes, use_store};
use crate::view::reactive::local_memo;
use braid_shared::api::{Changes, Scope};
use leptos::prelude::*;

/// A scope's counts. They wait for a run to end, since otherwise every change would cost a request for each on show.
#[derive(Clone, Copy)]
pub struct Totals {
    is_live: bool,
    touched: Memo<usize>,
    answer: Followed<Changes>,
}

impl Totals {
    pub fn new(scope: Scope) -> Self {
        let store = use_store();
        let is_live = !store.is_read_only();
        let revision = local_memo(move || if store.is_running() { 0 } else { store.files_revision() });
        let touched = local_memo(move || revision.with(|_| store.touched_files(scope)));
        let answer = Followed::new(move || {
            (is_live && touched.get() > 0).then(|| (changes::list_request(scope, true), revision.get()))
        });
        Self { is_live, touched, answer }
    }

    /// The files that differ, or where no server can say so, those that were written.
    pub fn files(self) -> usize {
        if self.is_live && self.answer.is_loading() {
            return 0;
        }
        self.counted_files().unwrap_or_else(|| self.touched.get())
    }

    /// The files that differ, once the server has counted them. It counts a renamed file once.
    pub fn counted_files(self) -> Option<usize> {
        self.answer.read(|totals| totals.count)
    }

    /// The lines added and removed, once the server has counted them.
    pub fn lines(self) -> impl IntoView {
        move || self.answer.read(|totals| view! { <Counts added=totals.added removed=totals.removed /> })
    }
}

/// Lines added and removed. A zero is left out.
#[component]
pub fn Counts(added: usize, removed: usize) -> impl IntoView {
    view! {
        {(added > 0).then(|| view! { <span class="count-added">{format!("+{added}")}</span> })}
        {(removed > 0).then(|| view! { <span class="count-removed">{format!("−{removed}")}</span> })}
    }
}
