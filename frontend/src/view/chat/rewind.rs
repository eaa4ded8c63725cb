//! A rewind's marker, under which the rows that it took back are folded away.

use super::rows::{self, Toggled};
use crate::model::chat::{describe_rewind, still_stands};
use crate::store::{self, Dialog, Topic};
use crate::view::reactive::{Local, each, live, when};
use crate::view::widgets::{button, folded, group, maybe, opener, span};
use braid_shared::state::RewindEntry;
use leptos::prelude::*;
use std::sync::Arc;

const WINDOW: usize = 40;

/// The marker in the row `at`.
pub fn marker(at: usize, rewind: &Arc<RewindEntry>, toggled: Toggled) -> AnyView {
    let rewind = rewind.clone();
    let label = live(move || {
        let state = &store::session(&[Topic::Rewinds]).state;
        let note = if still_stands(&rewind, state) {
            (!store::read_only()).then(|| opener("quiet", "Take this back", Dialog::TakeBack(rewind.clone())))
        } else {
            Some(span("tag", "taken back"))
        };
        Some(group("label", vec![span("", &describe_rewind(&rewind, state)), maybe(note)]))
    });
    let fold = move || {
        let toggled = toggled.clone();
        folded("What was taken back", move || folded_rows(at, toggled.clone()))
    };
    group("marker rewind", vec![label, when(move || !taken_back(at).is_empty(), fold)])
}

fn taken_back(marker: usize) -> Vec<usize> {
    store::session(&[Topic::Rewinds]).chat.folded_under(marker)
}

fn folded_rows(marker: usize, toggled: Toggled) -> AnyView {
    let window = Local::new(WINDOW);
    let keys = move || taken_back(marker).into_iter().take(window.get()).map(|row| row as u64).collect();
    let more = move || button("quiet", "Show more", move || window.set(window.peek() + WINDOW));
    let parts = vec![
        each(keys, move |row| rows::row(row as usize, &toggled)),
        when(move || taken_back(marker).len() > window.get(), more),
    ];
    group("rows", parts)
}
