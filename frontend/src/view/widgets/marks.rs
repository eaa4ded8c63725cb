//! Marks that stand for a status, an agent or Braid itself.

use crate::model::{Status, Tag};
use crate::net::browser;
use crate::store::use_store;
use braid_shared::AgentId;
use leptos::prelude::*;

/// As many as `tokens.css` has.
const HUES: usize = 8;

/// A status as a shape and a name, so that it never rests on colour.
#[component]
pub fn StatusIcon(status: Status) -> impl IntoView {
    view! { <span class=format!("icon {}", status.name()) role="img" aria-label=status.label()></span> }
}

/// The class that gives an agent its colour.
pub fn hue_class(agent: AgentId) -> String {
    match use_store().position_of(agent) {
        0 => "hue-main".into(),
        position => format!("hue-{}", (position - 1) % HUES),
    }
}

/// A square in an agent's colour.
#[component]
pub fn Swatch(agent: AgentId) -> impl IntoView {
    view! { <span class=format!("swatch {}", hue_class(agent))></span> }
}

/// Words that mark a step or a card.
#[component]
pub fn Tags(#[prop(into)] words: ArcSignal<Vec<Tag>>) -> impl IntoView {
    let tag = |tag: Tag| {
        let class = match tag {
            Tag::Unsandboxed => "tag unsandboxed",
            Tag::CheckFailed => "tag check-failed",
            _ => "tag",
        };
        view! { <span class=class>{tag.label()}</span> }
    };
    move || words.get().into_iter().map(tag).collect_view()
}

/// Braid's mark and name.
#[component]
pub fn Brand() -> impl IntoView {
    // The build gives the icon's file a hashed name, which only this link has.
    let icon = browser::find("link[rel=icon]").and_then(|link| link.get_attribute("href")).unwrap_or_default();
    view! { <h1 class="brand"><img src=icon alt="" />"Braid"</h1> }
}
