//! Things that the page tells the user.

use super::SymbolButton;
use crate::store::{Feedback, dismiss_feedback, use_store};
use crate::t;
use leptos::prelude::*;

/// How much attention a banner asks for.
#[derive(Clone, Copy, Default)]
pub enum Tone {
    #[default]
    Plain,
    Success,
    Warning,
    Error,
}

/// Something that the user should know. Its children are what they can do about it.
#[component]
pub fn Banner(
    #[prop(optional)] tone: Tone,
    #[prop(into)] message: String,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    let (class, role) = match tone {
        Tone::Plain => ("banner", "status"),
        Tone::Success => ("banner success", "status"),
        Tone::Warning => ("banner warning", "status"),
        Tone::Error => ("banner error", "alert"),
    };
    view! {
        <div class=class role=role>
            <p dir="auto">{message}</p>
            <div class="actions">{children.map(|children| children())}</div>
        </div>
    }
}

/// What a pane says when it has nothing to show.
#[component]
pub fn Empty(#[prop(into)] message: String) -> impl IntoView {
    view! { <p class="empty" dir="auto">{message}</p> }
}

/// What a list of changed files says when it is empty, which in an imported session does not mean that none changed.
#[component]
pub fn NoChanges(message: &'static str) -> impl IntoView {
    let is_imported = use_store().imported_from().is_some();
    let message = if is_imported { t!("Changes to files are not recorded in an imported session.") } else { message };
    view! { <Empty message /> }
}

/// What came of the user's last action.
#[component]
pub fn FeedbackBanner(class: &'static str) -> impl IntoView {
    let store = use_store();
    move || {
        let banner = match store.feedback()? {
            Feedback::Success(message) => view! { <Banner tone=Tone::Success message /> }.into_any(),
            Feedback::Error(message) => view! {
                <Banner tone=Tone::Error message>
                    <SymbolButton symbol="×" name=t!("Dismiss") on_click=dismiss_feedback />
                </Banner>
            }
            .into_any(),
        };
        Some(view! { <div class=class>{banner}</div> })
    }
}
