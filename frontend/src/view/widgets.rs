//! Small pieces that many views share.

use super::reactive::{Render, Shared, flag, live, when};
use crate::model::{Status, format};
use crate::net::browser;
use crate::store::{self, Dialog, Topic};
use braid_shared::{AgentId, Attachment, FileVersion, Text};
use leptos::prelude::*;
use std::rc::Rc;

type Action = Rc<dyn Fn()>;

/// Views side by side, in an element that only the style sheets care about.
pub fn group(class: &'static str, children: Vec<AnyView>) -> AnyView {
    view! { <div class=class>{children}</div> }.into_any()
}

/// Text in its own direction, whatever surrounds it.
pub fn span(class: &'static str, text: &str) -> AnyView {
    view! { <span class=class dir="auto">{text.to_owned()}</span> }.into_any()
}

/// Like [`span`], for text that changes.
pub fn live_span(class: &'static str, render: impl Render<String>) -> AnyView {
    fn erased(class: &'static str, text: AnyView) -> AnyView {
        view! { <span class=class dir="auto">{text}</span> }.into_any()
    }
    erased(class, super::reactive::text(render))
}

/// A block of text.
pub fn paragraph(class: &'static str, text: &str) -> AnyView {
    view! { <p class=class dir="auto">{text.to_owned()}</p> }.into_any()
}

/// The heading of a part of a pane or dialog.
pub fn heading(text: &str) -> AnyView {
    view! { <h3 dir="auto">{text.to_owned()}</h3> }.into_any()
}

/// A link to a place in the page.
pub fn link(class: &'static str, href: String, children: Vec<AnyView>) -> AnyView {
    view! { <a class=class href=href>{children}</a> }.into_any()
}

/// Nothing, where a view is needed.
pub fn nothing() -> AnyView {
    ().into_any()
}

/// A view if there is one.
pub fn maybe(view: Option<AnyView>) -> AnyView {
    view.into_any()
}

/// A button with a label.
pub fn button(class: &'static str, label: &str, action: impl Fn() + 'static) -> AnyView {
    fn erased(class: &'static str, label: String, action: Action) -> AnyView {
        // The second half of a double click may land on whatever took this button's place, such as the next approval.
        let click = move |event: web_sys::MouseEvent| _ = (event.detail() <= 1).then(|| action());
        view! { <button type="button" class=class on:click=click>{label}</button> }.into_any()
    }
    erased(class, label.into(), Rc::new(action))
}

/// A button that shows a symbol, and has a name for those who cannot see it.
pub fn symbol_button(symbol: &'static str, name: &'static str, action: impl Fn() + 'static) -> AnyView {
    fn erased(symbol: &'static str, name: &'static str, action: Action) -> AnyView {
        let click = move |_| action();
        view! { <button type="button" class="symbol" aria-label=name title=name on:click=click>{symbol}</button> }
            .into_any()
    }
    erased(symbol, name, Rc::new(action))
}

/// A button that opens a dialog.
pub fn opener(class: &'static str, label: &str, dialog: Dialog) -> AnyView {
    button(class, label, move || store::show_dialog(Some(dialog.clone())))
}

/// A button that stays down while its choice is in force.
pub fn choice(label: AnyView, pressed: impl Render<bool>, action: impl Fn() + 'static) -> AnyView {
    fn erased(label: AnyView, pressed: Shared<String>, action: Action) -> AnyView {
        view! { <button type="button" aria-pressed=pressed on:click=move |_| action()>{label}</button> }.into_any()
    }
    erased(label, flag(pressed), Rc::new(action))
}

/// A button that shows or hides what follows it.
pub fn expander(
    class: &'static str,
    label: Vec<AnyView>,
    open: impl Render<bool>,
    action: impl Fn() + 'static,
) -> AnyView {
    fn erased(class: &'static str, label: Vec<AnyView>, open: Shared<String>, action: Action) -> AnyView {
        view! { <button type="button" class=class aria-expanded=open on:click=move |_| action()>{label}</button> }
            .into_any()
    }
    erased(class, label, flag(open), Rc::new(action))
}

/// Something folded away behind a label, and only built once it is opened.
pub fn folded(label: &str, content: impl Render<AnyView>) -> AnyView {
    fn erased(label: &str, content: Shared<AnyView>) -> AnyView {
        let open = super::reactive::Local::new(0);
        let head = expander("fold-head", vec![span("", label)], move || open.is_on(), move || open.toggle());
        group("fold", vec![head, when(move || open.is_on(), move || group("fold-body", vec![content()]))])
    }
    erased(label, std::sync::Arc::new(content))
}

/// A button that drops down some others.
pub fn menu(id: &'static str, label: &'static str, items: Vec<AnyView>) -> AnyView {
    let close = move |_| _ = browser::find(&["#", id].concat()).map(|menu| menu.hide_popover());
    view! {
        <button type="button" class="dropdown" popovertarget=id>{label}</button>
        <div class="menu" id=id popover="auto" on:click=close>{items}</div>
    }
    .into_any()
}

/// A status as a shape and a name, so that it never rests on colour.
pub fn icon(status: Status) -> AnyView {
    view! { <span class=["icon ", status.name()].concat() role="img" aria-label=status.label()></span> }.into_any()
}

/// The class that gives an agent its colour.
pub fn hue(id: AgentId) -> String {
    let place = store::session(&[]).position_of(id).checked_sub(1);
    place.map_or("hue-main".into(), |place| format!("hue-{}", place % 8))
}

/// A square in an agent's colour.
pub fn swatch(id: AgentId) -> AnyView {
    view! { <span class=["swatch ", &hue(id)].concat()></span> }.into_any()
}

/// An agent's name, for a view that follows its status.
pub fn agent_name(id: AgentId) -> String {
    store::session(&[Topic::Status(id)]).state.agent(id).map(|agent| agent.name().to_owned()).unwrap_or_default()
}

/// Something that the user should know, with what they can do about it.
pub fn banner(class: &'static str, message: &str, actions: Vec<AnyView>) -> AnyView {
    let role = if class.contains("error") { "alert" } else { "status" };
    view! { <div class=class role=role>{paragraph("", message)} {group("actions", actions)}</div> }.into_any()
}

/// What a pane says when it has nothing to show.
pub fn empty(message: &str) -> AnyView {
    paragraph("empty", message)
}

/// A file, which opens in a dialog.
pub fn file_chip(name: &Text, version: FileVersion) -> AnyView {
    opener("chip", &format::join(&[name.to_string(), format::bytes(version.size)]), Dialog::File(name.clone(), version))
}

/// An attachment as a version of a file.
pub fn version_of(attachment: &Attachment) -> FileVersion {
    FileVersion { hash: Some(attachment.hash.clone()), size: attachment.size, mode: 0, link: false }
}

/// What came of the user's last action: in the open dialog if there is one, or else over the page.
pub fn feedback(in_dialog: bool) -> AnyView {
    live(move || {
        let page = store::page(&[Topic::Feedback, Topic::Dialog]);
        let view = match page.feedback.as_ref().filter(|_| page.dialog.is_some() == in_dialog)? {
            Ok(news) => banner("banner success", news, Vec::new()),
            Err(problem) => {
                banner("banner error", problem, vec![symbol_button("×", "Dismiss", || store::report(None))])
            }
        };
        Some(group(if in_dialog { "feedback" } else { "toast" }, vec![view]))
    })
}

/// Braid's mark and name.
pub fn brand() -> AnyView {
    let mark = browser::find("link[rel=icon]").and_then(|link| link.get_attribute("href")).unwrap_or_default();
    view! { <h1 class="brand"><img src=mark alt="" />"Braid"</h1> }.into_any()
}

/// The value of the control that an event came from.
pub fn value_of(event: &web_sys::Event) -> String {
    browser::property(&event.target().map(Into::into).unwrap_or_default(), "value").as_string().unwrap_or_default()
}
