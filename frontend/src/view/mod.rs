//! The views. Each reads the store and sends commands, and holds no rules.
//!
//! Leptos compiles separate code for every closure in a view, so views are built from the few type-erased
//! pieces in [`reactive`] and [`widgets`]. That is what keeps the download small.

mod chat;
mod connect;
mod dialog;
mod input;
mod layout;
mod preview;
mod reactive;
mod sidebar;
mod trajectory;
mod widgets;

use crate::net::browser;
use crate::store::{self, Access, Topic};
use leptos::prelude::*;
use reactive::{effect, switch};

/// The whole page.
#[component]
pub fn Page() -> impl IntoView {
    input::listen();
    effect(|| browser::document().set_title(&title()));
    let granted = || {
        let page = store::page(&[Topic::Page]);
        (page.access != Access::Checking).then_some(page.access == Access::Granted)
    };
    let screen = switch(granted, |granted| Some(if granted { layout::workbench() } else { connect::screen() }));
    vec![screen, dialog::host(), widgets::feedback(false)]
}

/// The tab's title, which says whether any session waits for the user.
fn title() -> String {
    let (page, session) = (store::page(&[Topic::Sessions]), store::session(&[Topic::Session, Topic::Approvals]));
    let others = page.sessions.iter().flatten().filter(|summary| Some(&summary.id) != page.open.as_ref());
    let waiting = match session.state.pending_approvals.len() + others.map(|it| it.waiting).sum::<usize>() {
        0 => String::new(),
        count => format!("({count}) Waiting for you"),
    };
    crate::model::format::join(&[waiting, session.state.title.to_string(), "Braid".into()])
}
