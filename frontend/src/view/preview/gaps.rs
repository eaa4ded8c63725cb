//! A notice of what Braid cannot restore.

use super::listing;
use crate::model::gaps::{GapGroup, grouped};
use crate::view::widgets::{folded, group, paragraph};
use braid_shared::{Gap, Text};
use leptos::prelude::*;

/// More gaps of one kind than this are folded away behind their count.
const NAMED: usize = 5;

/// Every gap, by kind, under `title`. Without gaps there is no notice.
pub fn list<'a>(title: &str, gaps: impl IntoIterator<Item = &'a Gap>) -> Option<AnyView> {
    let groups = grouped(gaps);
    if groups.is_empty() {
        return None;
    }
    let mut parts = vec![paragraph("name", title)];
    for GapGroup { reason, subjects } in groups {
        if subjects.len() <= NAMED {
            parts.push(paragraph("plain", &format!("{reason}: {}", subjects.join(", "))));
        } else {
            let lines: Text = subjects.join("\n").into();
            parts.push(folded(&format!("{reason} ({})", subjects.len()), move || listing::code("", lines.clone(), 1)));
        }
    }
    Some(group("gaps", parts))
}
