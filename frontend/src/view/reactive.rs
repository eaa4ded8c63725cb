//! The ways in which a view can change, each compiled once.

use crate::store::fingerprint;
use leptos::{html::Div, prelude::*};
use std::{hash::Hash, sync::Arc};

/// A closure that a view keeps and runs again.
pub trait Render<T>: Fn() -> T + Send + Sync + 'static {}
impl<T, F: Fn() -> T + Send + Sync + 'static> Render<T> for F {}

/// Such a closure with its type erased.
pub type Shared<T> = Arc<dyn Fn() -> T + Send + Sync>;

/// An attribute's value that follows what it reads.
pub fn attribute(value: impl Render<String>) -> Shared<String> {
    Arc::new(value)
}

/// The value of an ARIA state that follows what it reads.
pub fn flag(value: impl Render<bool>) -> Shared<String> {
    attribute(move || if value() { "true" } else { "false" }.into())
}

/// Text that follows what it reads.
pub fn text(render: impl Render<String>) -> AnyView {
    fn erased(render: Shared<String>) -> AnyView {
        (move || render()).into_any()
    }
    erased(Arc::new(render))
}

/// A small view without state of its own, patched in place whenever what it reads changes.
pub fn live(render: impl Render<Option<AnyView>>) -> AnyView {
    fn erased(render: Shared<Option<AnyView>>) -> AnyView {
        (move || render()).into_any()
    }
    erased(Arc::new(render))
}

/// HTML from `model`, where all text is escaped. The element is only touched when the HTML differs.
pub fn html(class: &'static str, render: impl Render<String>) -> AnyView {
    fn erased(class: &'static str, render: Shared<String>) -> AnyView {
        view! { <div class=class inner_html=render></div> }.into_any()
    }
    erased(class, Arc::new(render))
}

/// One view for each key, built once and kept for as long as its key is listed.
pub fn each(keys: impl Render<Vec<u64>>, row: impl Fn(u64) -> Option<AnyView> + Send + Sync + 'static) -> AnyView {
    fn erased(keys: Shared<Vec<u64>>, row: Arc<dyn Fn(u64) -> Option<AnyView> + Send + Sync>) -> AnyView {
        view! { <For each=move || keys() key=|key| *key children=move |key| untrack(|| row(key)) /> }.into_any()
    }
    erased(Arc::new(keys), Arc::new(row))
}

/// A view that is built anew when its key changes, and absent while there is none.
pub fn switch<K: Hash>(
    key: impl Render<Option<K>> + Clone,
    render: impl Fn(K) -> Option<AnyView> + Send + Sync + 'static,
) -> AnyView {
    let current = key.clone();
    each(move || key().as_ref().map(fingerprint).as_slice().to_vec(), move |_| render(current()?))
}

/// A view that is present while a condition holds.
pub fn when(condition: impl Render<bool>, render: impl Render<AnyView>) -> AnyView {
    each(move || vec![0; usize::from(condition())], move |_| Some(render()))
}

/// Runs once the view is in the document, and again whenever what it reads changes.
pub fn effect(run: impl FnMut() + 'static) {
    fn erased(mut run: Box<dyn FnMut()>) {
        Effect::new(move |_: Option<()>| run());
    }
    erased(Box::new(run));
}

/// An element that `paint` updates itself, for text that only ever grows.
pub fn painted(class: &'static str, mut paint: impl FnMut(&web_sys::Element) + 'static) -> AnyView {
    let node = NodeRef::<Div>::new();
    effect(move || node.try_get().flatten().into_iter().for_each(|element| paint(&element)));
    view! { <div class=class node_ref=node></div> }.into_any()
}

/// A view's own small state: a count, an index or a switch. It can be read after its view has gone.
#[derive(Clone, Copy)]
pub struct Local(RwSignal<usize>);

impl Local {
    pub fn new(value: usize) -> Self {
        Self(RwSignal::new(value))
    }

    pub fn get(self) -> usize {
        self.0.try_get().unwrap_or_default()
    }

    /// Its value, without following it.
    pub fn peek(self) -> usize {
        self.0.try_get_untracked().unwrap_or_default()
    }

    pub fn set(self, value: usize) {
        if self.peek() != value {
            self.0.try_set(value);
        }
    }

    pub fn is_on(self) -> bool {
        self.get() != 0
    }

    pub fn toggle(self) {
        self.set(usize::from(self.peek() == 0));
    }
}
