//! Buttons, and what they fold and drop down.

use crate::model::format;
use crate::store::{Dialog, open_dialog};
use crate::view::reactive::{Show, local_signal};
use braid_shared::{FileVersion, Text};
use leptos::{html, prelude::*};
use web_sys::MouseEvent;

/// A button that acts once, even on a double click.
#[component]
pub fn Button(
    #[prop(optional)] class: &'static str,
    #[prop(into)] on_click: UnsyncCallback<()>,
    children: Children,
) -> impl IntoView {
    // The second half of a double click may land on whatever took this button's place, such as the next approval.
    let click = move |event: MouseEvent| {
        if event.detail() <= 1 {
            on_click.run(());
        }
    };
    view! { <button type="button" class=class on:click=click>{children()}</button> }
}

/// A button that shows a symbol, and has a name for those who cannot see it.
#[component]
pub fn SymbolButton(
    symbol: &'static str,
    name: &'static str,
    #[prop(into)] on_click: UnsyncCallback<()>,
) -> impl IntoView {
    view! {
        <button type="button" class="symbol" aria-label=name title=name on:click=move |_| on_click.run(())>
            {symbol}
        </button>
    }
}

/// A button that opens a dialog.
#[component]
pub fn DialogButton(#[prop(optional)] class: &'static str, dialog: Dialog, children: Children) -> impl IntoView {
    view! { <Button class on_click=move || open_dialog(dialog.clone()) children /> }
}

/// A file, which opens in a dialog.
#[component]
pub fn FileChip(name: Text, version: FileVersion) -> impl IntoView {
    let label = format::join(&[name.to_string(), format::bytes(version.size)]);
    view! { <DialogButton class="chip" dialog=Dialog::File(name, version)>{label}</DialogButton> }
}

/// A button that stays down while its choice is in force.
#[component]
pub fn Choice(
    #[prop(into)] pressed: ArcSignal<bool>,
    #[prop(into)] on_click: UnsyncCallback<()>,
    children: Children,
) -> impl IntoView {
    view! {
        <button type="button" aria-pressed=move || pressed.get().to_string() on:click=move |_| on_click.run(())>
            {children()}
        </button>
    }
}

/// A button that shows or hides what follows it.
#[component]
pub fn Expander(
    class: &'static str,
    #[prop(into)] open: ArcSignal<bool>,
    #[prop(into)] on_toggle: UnsyncCallback<()>,
    children: Children,
) -> impl IntoView {
    view! {
        <button
            type="button"
            class=class
            aria-expanded=move || open.get().to_string()
            on:click=move |_| on_toggle.run(())
        >
            {children()}
        </button>
    }
}

/// Something folded away behind a label, and only built once it is opened.
#[component]
pub fn Folded(#[prop(into)] label: String, children: ChildrenFn) -> impl IntoView {
    let open = local_signal(false);
    view! {
        <div class="fold">
            <Expander class="fold-head" open=move || open.get() on_toggle=move || open.set(!open.get())>
                <span dir="auto">{label}</span>
            </Expander>
            <Show when=move || open.get()>
                <div class="fold-body">{children()}</div>
            </Show>
        </div>
    }
}

/// A button that drops down some others.
#[component]
pub fn Menu(id: &'static str, label: &'static str, children: Children) -> impl IntoView {
    let menu = NodeRef::<html::Div>::new();
    let close = move |_| {
        if let Some(menu) = menu.get() {
            let _ = menu.hide_popover();
        }
    };
    view! {
        <button type="button" class="dropdown" popovertarget=id>{label}</button>
        <div class="menu" id=id popover="auto" node_ref=menu on:click=close>{children()}</div>
    }
}
