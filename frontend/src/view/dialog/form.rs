//! Forms. Their controls keep their own values, which are read by name when they are needed.

use crate::net::browser;
use crate::store::{self, Topic};
use crate::view::input::sends;
use crate::view::reactive::{Render, Shared, live};
use crate::view::widgets::{group, span, value_of};
use leptos::prelude::*;
use std::{rc::Rc, sync::Arc};

/// A control's value, exactly.
pub fn exact_value(name: &str) -> String {
    let control = browser::find(&["form [name='", name, "']"].concat());
    control.and_then(|control| browser::property(&control, "value").as_string()).unwrap_or_default()
}

/// A control's value, without the spaces that come along when people paste.
pub fn value(name: &str) -> String {
    exact_value(name).trim().into()
}

/// A control's value, unless it is empty.
pub fn given(name: &str) -> Option<braid_shared::Text> {
    Some(value(name)).filter(|value| !value.is_empty()).map(Into::into)
}

/// Tells the user what is wrong with what they entered.
pub fn refuse(reason: &str) {
    store::report(Some(Err(reason.into())));
}

/// Controls, other buttons, and the button that submits them.
pub fn form(controls: Vec<AnyView>, others: Vec<AnyView>, label: &'static str, submit: impl Fn() + 'static) -> AnyView {
    erased_form(controls, others, label, Arc::new(|| true), Rc::new(submit))
}

/// A form that can be submitted only while it is `ready`.
pub fn guarded_form(
    controls: Vec<AnyView>,
    label: &'static str,
    ready: impl Render<bool>,
    submit: impl Fn() + 'static,
) -> AnyView {
    erased_form(controls, Vec::new(), label, Arc::new(ready), Rc::new(submit))
}

fn erased_form(
    controls: Vec<AnyView>,
    mut buttons: Vec<AnyView>,
    label: &'static str,
    ready: Shared<bool>,
    submit: Rc<dyn Fn()>,
) -> AnyView {
    let submitted = move |event: web_sys::SubmitEvent| {
        event.prevent_default();
        if !store::page(&[]).busy {
            submit();
        }
    };
    // By the second half of a double click, the first may have been refused and the form may say something else.
    let click = |event: web_sys::MouseEvent| {
        if event.detail() > 1 {
            event.prevent_default();
        }
    };
    let submit =
        view! { <button type="submit" class="primary" disabled=move || !ready() on:click=click>{label}</button> };
    buttons.insert(0, live(|| store::page(&[Topic::Feedback]).busy.then(|| span("meta", "Working…"))));
    buttons.push(submit.into_any());
    view! { <form on:submit=submitted>{controls} {group("actions end", buttons)}</form> }.into_any()
}

/// A checkbox that follows `ticked`, and reports each change.
pub fn checkbox(
    label: Vec<AnyView>,
    enabled: bool,
    ticked: impl Render<bool>,
    changed: impl Fn(bool) + 'static,
) -> AnyView {
    fn erased(label: Vec<AnyView>, enabled: bool, ticked: Shared<bool>, changed: Rc<dyn Fn(bool)>) -> AnyView {
        let change = move |event: web_sys::Event| changed(event_target_checked(&event));
        view! {
            <label class="tick">
                <input type="checkbox" disabled=!enabled prop:checked=move || ticked() on:change=change /> {label}
            </label>
        }
        .into_any()
    }
    erased(label, enabled, Arc::new(ticked), Rc::new(changed))
}

/// A control under its label.
pub fn labelled(label: &str, control: AnyView) -> AnyView {
    view! { <label>{span("", label)} {control}</label> }.into_any()
}

/// A one-line field.
pub fn field(label: &str, name: &str, kind: &'static str, value: &str, hint: &str) -> AnyView {
    let control = view! {
        <input name=name.to_owned() type=kind value=value.to_owned() placeholder=hint.to_owned()
            dir="auto" autocomplete="off" spellcheck="false" />
    };
    labelled(label, control.into_any())
}

/// A field of several lines. In one that holds a `message`, Enter submits.
pub fn area(label: &str, name: &'static str, value: &str) -> AnyView {
    let key = move |event: web_sys::KeyboardEvent| {
        if name == "message" && sends(&event) {
            event.prevent_default();
            browser::find("dialog [type=submit]").inspect(|submit| submit.click());
        }
    };
    labelled(label, view! { <textarea name=name dir="auto" on:keydown=key>{value.to_owned()}</textarea> }.into_any())
}

/// The options of a `select`, from values and labels.
pub fn options<'a>(pairs: &mut dyn Iterator<Item = (&'a str, &'a str)>) -> Vec<AnyView> {
    pairs
        .map(|(value, label)| view! { <option value=value.to_owned()>{label.to_owned()}</option> }.into_any())
        .collect()
}

/// A box that reports what is typed into it.
pub fn search_box(name: &'static str, typed: impl Fn(String) + 'static) -> AnyView {
    fn erased(name: &'static str, typed: Rc<dyn Fn(String)>) -> AnyView {
        let input = move |event: web_sys::Event| typed(value_of(&event));
        // Inside a form, Enter would submit that.
        let key = |event: web_sys::KeyboardEvent| {
            if sends(&event) {
                event.prevent_default();
            }
        };
        view! { <input type="search" aria-label=name placeholder=name on:input=input on:keydown=key /> }.into_any()
    }
    erased(name, Rc::new(typed))
}
