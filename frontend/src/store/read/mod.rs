//! Everything that a view can read. Each accessor subscribes its caller to what the answer depends on.
//!
//! Small answers are copies. Large ones are guards, which like those of a signal's `read()` must not be kept.

mod agents;
mod attempts;
mod batches;
mod changes;
mod chat;
mod composer;
mod files;
mod groups;
mod page;
mod projects;
mod results;
mod sandbox;
mod trajectory;

pub use changes::LastRevert;
pub use trajectory::StepContent;

use super::{Page, Topic, watch};
use crate::model::Session;
use std::cell::Ref;

/// A borrowed part of the store.
pub type Guard<T> = Ref<'static, T>;

/// A view's handle on the page's state.
#[derive(Clone, Copy)]
pub struct Store(());

/// The store. The page has only one, so unlike a context this also works in an event handler.
pub fn use_store() -> Store {
    Store(())
}

impl Store {
    fn page(self, topics: &[Topic]) -> Guard<Page> {
        watch(topics);
        super::page()
    }

    fn session(self, topics: &[Topic]) -> Guard<Session> {
        watch(topics);
        super::session()
    }

    /// A part of the session that may be absent.
    fn part<T: ?Sized>(self, topics: &[Topic], find: impl FnOnce(&Session) -> Option<&T>) -> Option<Guard<T>> {
        Ref::filter_map(self.session(topics), find).ok()
    }
}
