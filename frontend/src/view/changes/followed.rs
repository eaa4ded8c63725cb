//! An answer of the server that is fetched again as the session goes on. The last one stays until the next has come.

use crate::net::{api::Failure, browser};
use crate::store::{changes, use_store};
use crate::t;
use crate::view::reactive::{local_memo, local_signal};
use crate::view::widgets::{Banner, Button, Tone};
use leptos::prelude::*;
use serde::de::DeserializeOwned;

/// The least time between two requests for one answer.
const PAUSE_MILLIS: u64 = 250;

pub struct Followed<T: 'static> {
    answer: RwSignal<Option<T>>,
    failure: RwSignal<Option<Failure>>,
    /// The request to make once the one under way is over.
    next: RwSignal<Option<String>>,
    /// The request that the answer belongs to.
    current: RwSignal<String>,
    is_fetching: RwSignal<bool>,
}

impl<T> Clone for Followed<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Followed<T> {}

impl<T: DeserializeOwned + Send + Sync> Followed<T> {
    /// `request` gives what to ask for, if anything, and a number that changes when the answer may have.
    pub fn new(request: impl Fn() -> Option<(String, u64)> + Send + Sync + 'static) -> Self {
        let followed = Self {
            answer: local_signal(None),
            failure: local_signal(None),
            next: local_signal(None),
            current: local_signal(String::new()),
            is_fetching: local_signal(false),
        };
        // What failed while the connection was lost is asked for again when it is back.
        let wanted = local_memo(move || (request(), use_store().stream_state()));
        Effect::new(move || {
            if let (Some((request, _)), _) = wanted.get() {
                untrack(|| followed.ask(request));
            }
        });
        followed
    }

    /// Looks at the latest answer, if one has come.
    pub fn read<R>(self, read: impl FnOnce(&T) -> R) -> Option<R> {
        self.answer.try_with(|answer| answer.as_ref().map(read)).flatten()
    }

    /// Whether there is neither an answer nor a failure yet.
    pub fn is_loading(self) -> bool {
        self.answer.read().is_none() && self.failure.read().is_none()
    }

    fn ask(self, request: String) {
        if *self.current.read() != request {
            self.current.set(request.clone());
            self.answer.set(None);
        }
        self.next.set(Some(request));
        if !self.is_fetching.get() {
            self.is_fetching.set(true);
            browser::spawn(self.fetch());
        }
    }

    /// The view may go at any moment, and its signals with it.
    async fn fetch(self) {
        while let Some(request) = self.next.try_update(Option::take).flatten() {
            let answer = changes::fetch(&request).await;
            if self.current.try_get_untracked() == Some(request) {
                self.failure.set(answer.map(|answer| self.answer.set(Some(answer))).err());
            }
            browser::sleep(PAUSE_MILLIS).await;
        }
        self.is_fetching.try_set(false);
    }
}

/// Says why the latest answer could not be fetched, and offers to ask again.
#[component]
pub fn Retry<T: DeserializeOwned + Send + Sync + 'static>(followed: Followed<T>) -> impl IntoView {
    move || {
        let message = followed.failure.get()?.to_string();
        Some(view! {
            <Banner tone=Tone::Error message>
                <Button on_click=move || followed.ask(followed.current.get())>{t!("Try again")}</Button>
            </Banner>
        })
    }
}
