//! What the page adds to Leptos: local state that is safe to read while its view goes, and a view that is keyed.

use crate::net::browser;
use leptos::prelude::*;
use std::hash::Hash;

/// A component's own state. Use it in place of `RwSignal::new`; [`dispose_late`] says why.
pub fn local_signal<T: Send + Sync + 'static>(value: T) -> RwSignal<T> {
    dispose_late().with(|| RwSignal::new(value))
}

/// A component's own memo. Use it in place of `Memo::new`; [`dispose_late`] says why.
pub fn local_memo<T: PartialEq + Send + Sync + 'static>(compute: impl Fn() -> T + Send + Sync + 'static) -> Memo<T> {
    dispose_late().with(|| Memo::new(move |_| compute()))
}

/// An owner that outlives the current one by a turn of the event loop.
///
/// Leptos disposes of a removed view's signals at once, but stops its nested effects some microtasks later. One event
/// often both removes a view and wakes an effect inside it, which would then read a disposed signal and panic.
fn dispose_late() -> Owner {
    let owner = Owner::default();
    let kept = owner.clone();
    on_cleanup(move || {
        browser::spawn(async move {
            browser::sleep(0).await;
            drop(kept);
        });
    });
    owner
}

/// Builds its children anew whenever `key` changes, with new elements and new state. A plain closure would patch the
/// old elements, and so carry their scroll position and focus over to something else.
#[component]
pub fn Keyed<K, KeyFn, ChildrenFn, V>(key: KeyFn, children: ChildrenFn) -> impl IntoView
where
    K: Clone + Eq + Hash + Send + 'static,
    KeyFn: Fn() -> K + Send + 'static,
    ChildrenFn: Fn(K) -> V + Clone + Send + 'static,
    V: IntoView + 'static,
{
    view! { <For each=move || [key()] key=K::clone children=move |key| untrack(|| children(key)).into_any() /> }
}
