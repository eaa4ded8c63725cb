//! A notice of what Braid cannot restore.

use super::listing::Code;
use crate::model::gaps::{GapGroup, grouped};
use crate::t;
use crate::view::widgets::Folded;
use braid_shared::{Gap, Text};
use leptos::prelude::*;

/// More gaps of one kind than this are folded away behind their count.
const MAX_NAMED: usize = 5;

/// Every gap, by kind. Without gaps there is no notice.
#[component]
pub fn GapList(title: &'static str, gaps: Vec<Gap>) -> impl IntoView {
    (!gaps.is_empty()).then(|| {
        view! {
            <div class="gaps">
                <p class="name">{title}</p>
                {grouped(&gaps).into_iter().map(group_view).collect_view()}
            </div>
        }
    })
}

fn group_view(GapGroup { reason, subjects }: GapGroup) -> AnyView {
    if subjects.len() <= MAX_NAMED {
        return view! { <p class="plain">{t!("{reason}: {names}", reason, names = subjects.join(", "))}</p> }
            .into_any();
    }
    let lines = Text::from(subjects.join("\n"));
    view! {
        <Folded label=format!("{reason} ({})", subjects.len())>
            <Code source=lines.clone() />
        </Folded>
    }
    .into_any()
}
