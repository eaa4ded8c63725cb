//! What the page adds to Leptos: local state that is safe to read while its view goes, and control flow.

use crate::net::browser;
use leptos::prelude::*;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

/// A component's own state. Use it in place of `RwSignal::new`; [`dispose_late`] says why.
pub fn local_signal<T: Send + Sync + 'static>(value: T) -> RwSignal<T> {
    dispose_late().with(|| RwSignal::new(value))
}

/// A component's own memo. Use it in place of `Memo::new`; [`dispose_late`] says why.
pub fn local_memo<T: PartialEq + Send + Sync + 'static>(compute: impl Fn() -> T + Send + Sync + 'static) -> Memo<T> {
    local_memo_with_previous(move |_| compute())
}

/// The same for a `compute` that looks at its last value.
pub fn local_memo_with_previous<T: PartialEq + Send + Sync + 'static>(
    compute: impl Fn(Option<&T>) -> T + Send + Sync + 'static,
) -> Memo<T> {
    dispose_late().with(|| Memo::new(compute))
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

/// Leptos's `Show`, used in just the same way. That one is generic, and so is compiled again for each of its many uses.
#[component]
pub fn Show(
    #[prop(into)] when: ArcSignal<bool>,
    #[prop(optional, into)] fallback: ViewFn,
    children: ChildrenFn,
) -> impl IntoView {
    view! { <leptos::control_flow::Show when=move || when.get() fallback>{children()}</leptos::control_flow::Show> }
}

/// Builds its children anew whenever `key` changes, with new elements and new state. A plain closure would patch the
/// old elements, and so carry their scroll position and focus over to something else.
#[component]
pub fn Keyed<K, KeyFn, ChildrenFn, V>(key: KeyFn, children: ChildrenFn) -> impl IntoView
where
    K: Hash + 'static,
    KeyFn: Fn() -> K + Clone + Send + Sync + 'static,
    ChildrenFn: Fn(K) -> V + Send + Sync + 'static,
    V: IntoView + 'static,
{
    let current_key = key.clone();
    let content = ViewFn::from(move || children(current_key()));
    rows(ArcSignal::derive(move || vec![Row { key: hash(key()), content: content.clone() }]))
}

/// Leptos's `For`, used in just the same way. That one is compiled again for each use, and its diffing for each key type.
#[component]
pub fn For<T, Items, K, EachFn, KeyFn, ChildrenFn, V>(each: EachFn, key: KeyFn, children: ChildrenFn) -> impl IntoView
where
    T: Clone + Send + Sync + 'static,
    Items: IntoIterator<Item = T>,
    K: Hash,
    EachFn: Fn() -> Items + Send + Sync + 'static,
    KeyFn: Fn(&T) -> K + Send + Sync + 'static,
    ChildrenFn: Fn(T) -> V + Clone + Send + Sync + 'static,
    V: IntoView + 'static,
{
    let row = move |item: T| {
        let children = children.clone();
        Row { key: hash(key(&item)), content: ViewFn::from(move || children(item.clone())) }
    };
    rows(ArcSignal::derive(move || each().into_iter().map(&row).collect()))
}

/// An item of a list of any type.
#[derive(Clone)]
struct Row {
    key: u64,
    content: ViewFn,
}

fn hash(key: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(key)
}

fn rows(rows: ArcSignal<Vec<Row>>) -> impl IntoView {
    let build = |row: Row| untrack(|| row.content.run());
    view! { <leptos::control_flow::For each=move || rows.get() key=|row| row.key children=build /> }
}
