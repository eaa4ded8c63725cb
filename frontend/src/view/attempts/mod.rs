//! Attempts at one brief: their card, their comparison, and the parts that both have.

mod card;
mod comparison;
mod files;

pub use card::AttemptsCard;
pub use comparison::{Comparison, KeptAttempt};

use super::changes::Counts;
use super::reactive::{Keyed, Show, local_memo};
use super::widgets::{Button, DialogButton, StatusIcon};
use crate::model::attempts::{Attempt, Keeping, Verdict};
use crate::store::{Dialog, attempts, commands, navigation, open_dialog, use_store};
use crate::t;
use braid_shared::CallId;
use leptos::prelude::*;

/// The pieces of one attempt's row or column.
#[derive(Clone, Copy)]
struct Summary {
    id: CallId,
    attempt: Memo<Option<Attempt>>,
}

impl Summary {
    fn new(id: CallId) -> Self {
        Self { id, attempt: local_memo(move || use_store().attempt(id)) }
    }

    fn get<T>(self, read: impl FnOnce(&Attempt) -> T) -> Option<T> {
        self.attempt.read().as_ref().map(read)
    }

    fn is_pending(self) -> bool {
        self.get(|attempt| attempt.verdict == Verdict::Pending).unwrap_or_default()
    }

    /// Its label, which leads to its trajectory.
    fn link(self) -> AnyView {
        let label = move || self.get(|attempt| attempt.label.clone());
        view! { <a class="attempt-label clip" href=navigation::link(self.id.into(), None) title=label>{label}</a> }
            .into_any()
    }

    /// What it is doing, and then how its check went.
    fn verdict(self) -> AnyView {
        let (store, agent) = (use_store(), self.id.into());
        let status = local_memo(move || store.status(agent));
        let words = move || match self.is_pending() {
            true => store.activity(agent).or_else(|| Some(status.get().label().into())),
            false => self.get(|attempt| attempt.verdict.label().into()),
        };
        view! {
            <div class=move || self.get(|attempt| attempt.verdict.class())>
                <Show when=move || self.is_pending()>{move || view! { <StatusIcon status=status.get() /> }}</Show>
                <span class="clip" dir="auto">{words}</span>
            </div>
        }
        .into_any()
    }

    fn lines(self) -> AnyView {
        let counts = move || {
            Some(match self.get(|attempt| attempt.lines)?? {
                _ if use_store().attempt_work(self.id)?.changes.is_empty() => t!("no changes").into_any(),
                (added, removed) => view! { <Counts added removed /> }.into_any(),
            })
        };
        view! { <span class="attempt-lines">{counts}</span> }.into_any()
    }

    fn cost(self) -> AnyView {
        view! { <span class="attempt-cost">{move || self.get(|attempt| attempt.cost.clone())}</span> }.into_any()
    }

    /// Each state has an element of its own, so a press that began on Keep cannot end as a click on Keep instead.
    fn keeping(self) -> AnyView {
        let id = self.id;
        let store = use_store();
        let review = move || open_dialog(Dialog::Keep(id));
        let keep = move || match store.attempt_work(id).is_some_and(|work| work.left_out.is_empty()) {
            true => attempts::keep(id),
            false => review(),
        };
        let control = move |keeping| match keeping {
            Some(Keeping::Kept) => view! { <span class="kept">{t!("Kept")}</span> }.into_any(),
            _ if store.is_read_only() => ().into_any(),
            Some(Keeping::Offered) => view! { <Button class="link" on_click=keep>{t!("Keep")}</Button> }.into_any(),
            // This takes work back, which always has a preview.
            Some(Keeping::Instead) => {
                view! { <Button class="link" on_click=review>{t!("Keep instead")}</Button> }.into_any()
            }
            Some(Keeping::Unavailable) | None => ().into_any(),
        };
        view! { <Keyed key=move || self.get(|attempt| attempt.keeping) children=control /> }.into_any()
    }
}

/// Stops every attempt that is still at work.
#[component]
fn StopButton(group: CallId) -> impl IntoView {
    view! {
        <Show when=move || use_store().controls(group).steer>
            <Button on_click=move || commands::stop_sub_agent(group)>{t!("Stop")}</Button>
        </Show>
    }
}

/// What the user can do with a group that has ended.
#[component]
fn EndedControls(group: CallId) -> impl IntoView {
    let store = use_store();
    view! {
        <Show when=move || store.controls(group).attempts>
            <DialogButton dialog=Dialog::Attempts(Some(group))>{t!("More attempts")}</DialogButton>
        </Show>
        <Show when=move || store.controls(group).undo && store.nothing_kept_note(group).is_none()>
            <DialogButton dialog=Dialog::Undo(group)>{t!("Undo changes")}</DialogButton>
        </Show>
    }
}

/// Why a group has no attempts to show, if it ended without any.
fn why_none(group: CallId) -> Option<String> {
    let store = use_store();
    store.attempts_of(group).is_empty().then(|| store.activity(group.into()))?
}
