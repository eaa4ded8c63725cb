//! The cards of `task` calls that stand together. Many of them fold into a summary by status.

use super::{card::TaskToolCallCard, rows::calls_of};
use crate::model::Status;
use crate::store::{self, Topic};
use crate::view::reactive::{Local, each, html, live, when};
use crate::view::widgets::{button, choice, group, icon, span};
use braid_shared::CallId;
use leptos::prelude::*;

/// Up to this many cards all show.
const UNFOLDED: usize = 10;

/// How many of a folded row's cards show at first, the most urgent before the others.
const FOLDED: usize = 6;

/// The order of the meter's parts, from what has ended to what has not begun.
const PROGRESS: [Status; Status::ALL.len()] = [
    Status::Done,
    Status::Cancelled,
    Status::Unmerged,
    Status::Failed,
    Status::Waiting,
    Status::Running,
    Status::Paused,
    Status::Queued,
];

/// A row's sub-agents by status, in the order of [`Status::ALL`].
fn by_status(row: usize) -> [Vec<u64>; Status::ALL.len()] {
    let (session, mut groups) = (store::session(&[Topic::Roster]), Status::ALL.map(|_| Vec::new()));
    calls_of(row, &mut |ids| {
        ids.iter().for_each(|id| groups[session.status(braid_shared::AgentId::Task(*id)) as usize].push(id.0.into()))
    });
    groups
}

/// The cards in one row of the chat.
pub fn cards(row: usize) -> AnyView {
    // The filter is one more than a status's place, or 0 for none.
    let (filter, room, hidden, folded) = (Local::new(0), Local::new(FOLDED), Local::new(0), Local::new(0));
    let held = Local::new(0);
    let keys = move || {
        let mut keys = Vec::new();
        calls_of(row, &mut |ids| keys.extend(ids.iter().map(|id| u64::from(id.0))));
        if keys.len() > UNFOLDED {
            folded.set(1);
            let groups = by_status(row);
            let chosen = filter.get().checked_sub(1).map_or_else(|| groups.concat(), |status| groups[status].clone());
            let (shown, rest) = chosen.split_at(room.get().min(chosen.len()));
            let total = keys.len();
            keys.retain(|key| shown.contains(key) || *key == held.get() as u64);
            hidden.set(if filter.is_on() { rest.len() } else { total - keys.len() });
        }
        keys
    };
    let more = live(move || {
        let label = format!("Show more ({} hidden)", hidden.get());
        hidden.is_on().then(|| button("quiet", &label, move || room.set(room.peek() + 64)))
    });
    let cards = each(keys, move |key| Some(view! { <TaskToolCallCard id=CallId(key as u32) held=held /> }.into_any()));
    group("cards", vec![when(move || folded.is_on(), move || summary(row, filter)), cards, more])
}

fn summary(row: usize, filter: Local) -> AnyView {
    let meter = html("meter", move || {
        let (groups, mut bars, mut start) = (by_status(row), String::new(), 0);
        for status in PROGRESS {
            let ids = &groups[status as usize];
            bars += &format!("<rect class=\"{}\" x=\"{start}\" width=\"{}\" height=\"1\"/>", status.name(), ids.len());
            start += ids.len();
        }
        format!("<svg viewBox=\"0 0 {start} 1\" preserveAspectRatio=\"none\" aria-hidden=\"true\">{bars}</svg>")
    });
    let present = move || {
        let groups = by_status(row);
        (0..groups.len() as u64)
            .filter(|at| !groups[*at as usize].is_empty() || filter.get() == *at as usize + 1)
            .collect()
    };
    let chips = each(present, move |at| {
        let (status, own) = (Status::ALL[at as usize], at as usize + 1);
        let count = live(move || Some(span("", &format!("{} {}", by_status(row)[own - 1].len(), status.label()))));
        let toggle = move || filter.set(if filter.peek() == own { 0 } else { own });
        Some(choice(group("label", vec![icon(status), count]), move || filter.get() == own, toggle))
    });
    group("summary", vec![meter, group("chips", vec![chips])])
}
