//! The chat pane: its header, what the user should know of the session, the transcript and the composer.

pub mod approvals;
pub mod card;
pub mod composer;
mod fan_out;
mod rewind;
pub mod rows;
pub mod steps;
mod transcript;

use super::reactive::{live, switch, text, when};
use super::widgets::{banner, button, empty, group, heading, live_span, menu, opener, paragraph};
use crate::store::{self, Dialog, Link, Topic, commands};
use braid_shared::{Mode, api::DEMO_MODEL, text::headline};
use leptos::prelude::*;

/// The pane.
#[component]
pub fn ChatPane() -> impl IntoView {
    let stage = || {
        let page = store::page(&[Topic::Page]);
        Some((page.visit, page.link == Link::Loading, matches!(page.link, Link::Failed(_))))
    };
    let body = switch(stage, |_| {
        let page = store::page(&[]);
        Some(match &page.link {
            Link::Loading => group("stage loading", vec![empty("Opening the session…")]),
            Link::Failed(reason) => {
                let listed = || {
                    let page = store::page(&[Topic::Sessions]);
                    page.sessions.iter().flatten().any(|summary| Some(&summary.id) == page.open.as_ref())
                };
                group(
                    "stage",
                    vec![banner("banner error", reason, vec![when(listed, || opener("", "Delete", Dialog::Delete))])],
                )
            }
            _ if page.open.is_none() => live(welcome),
            _ => transcript::transcript(),
        })
    });
    let writable = || !matches!(store::page(&[Topic::Page]).link, Link::Failed(_)) && !store::read_only();
    let foot = group("chat-foot", vec![approvals::inbox(), composer::plan(), when(writable, composer::composer)]);
    let parts =
        vec![header(), live(notices), body, foot, super::layout::handle("--chat-width", "Resize the chat", 520)];
    view! { <section class="chat" aria-label="Chat">{parts}</section> }.into_any()
}

fn title() -> String {
    let (open, title) = (store::page(&[]).open.is_some(), &store::session(&[Topic::Session]).state.title);
    String::from(if !open {
        "New session"
    } else if title.is_empty() {
        "Untitled"
    } else {
        title
    })
}

fn usage() -> String {
    store::session(&[Topic::Usage, Topic::Session]).total_usage()
}

fn header() -> AnyView {
    let served = || {
        let page = store::page(&[Topic::Page]);
        page.open.is_some() && page.api.exported.is_none() && matches!(page.link, Link::Live | Link::Lost)
    };
    let menus = when(served, || {
        let export = |label, format: &'static str, extension: &'static str| {
            let name = move || [&headline(&title(), 60), extension].concat();
            button("", label, move || commands::download(&["export?format=", format].concat(), name()))
        };
        let exports = vec![
            export("HTML page", "html", ".html"),
            export("Markdown", "markdown", ".md"),
            export("ATIF", "atif", ".json"),
        ];
        let more = vec![opener("", "Rename", Dialog::Rename), opener("", "Delete", Dialog::Delete)];
        group("actions", vec![menu("export", "Export", exports), menu("more", "More", more)])
    });
    view! {
        <div class="pane-head">
            <div class="titles"><h2 class="clip" dir="auto">{text(title)}</h2> {live_span("meta clip", usage)}</div>
            {menus}
        </div>
    }
    .into_any()
}

fn notices() -> Option<AnyView> {
    let (page, session, settings) = (store::page(&[Topic::Page]), store::session(&[Topic::Session]), store::settings());
    let mut notices = Vec::new();
    let mut note = |class, message: &str, actions| notices.push(banner(class, message, actions));
    if page.link == Link::Lost {
        note("banner warning", "Connection lost. Reconnecting…", Vec::new());
    }
    if settings.model == DEMO_MODEL {
        note("banner", "Demo with a scripted model. Its tools, files and numbers are real.", Vec::new());
    }
    if page.api.exported.is_some() {
        note("banner", "An exported session. It is read-only.", Vec::new());
    } else if let Some(source) = &session.state.imported_from {
        note("banner", &format!("Imported from {source}. This session is read-only."), Vec::new());
    } else if let Some(setup) = &page.setup {
        if let Some(problem) = setup.sandbox_problem.as_ref().filter(|_| settings.mode == Mode::Sandbox) {
            note(
                "banner warning",
                &format!("There is no sandbox here, so every command asks first. {problem}"),
                Vec::new(),
            );
        }
        if !setup.untrusted.is_empty() {
            let wishes = setup.untrusted.iter().map(|wish| &**wish).collect::<Vec<_>>().join("\n");
            let message = ["This workspace's own config is not trusted yet. It asks for:\n", &wishes].concat();
            note("banner warning", &message, vec![button("", "Trust this workspace", commands::trust)]);
        }
    }
    Some(group("notices", notices))
}

fn welcome() -> Option<AnyView> {
    let model = store::settings().model;
    let ready = !model.is_empty() && model != DEMO_MODEL;
    let pitch = "The main agent splits a job among sub-agents that work in parallel. \
                 You can watch, steer and rewind each of them.";
    let hint = if ready {
        "Describe a job below, or watch the demo first."
    } else {
        "No model is connected yet. The demo needs no key: a scripted model analyses a sales file with real tools."
    };
    let actions = vec![
        button(if ready { "" } else { "primary" }, "Run the demo", store::composer::run_demo),
        opener("", if ready { "Change provider" } else { "Connect a provider" }, Dialog::Provider),
    ];
    let parts = vec![heading("What should the agents work on?"), paragraph("muted", pitch), paragraph("muted", hint)];
    Some(group("stage welcome", vec![group("welcome-text", parts), group("actions", actions)]))
}
