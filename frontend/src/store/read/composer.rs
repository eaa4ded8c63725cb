//! Reading the message being written, and what stands around its box.

use super::{Guard, Store};
use crate::model::gauge::Fullness;
use crate::model::unsent::Unsent;
use crate::store::Topic;
use crate::store::composer::Composer;
use crate::store::composer::outbox::Progress;
use crate::store::options::Offer;
use braid_shared::{Text, text};
use std::cell::Ref;

impl Store {
    /// The draft and its suggestions. Typing announces nothing, because the box has that text already.
    pub fn composer(self) -> Guard<Composer> {
        Ref::map(self.page(&[Topic::Composer]), |page| &page.composer)
    }

    /// The open session's messages that are on their way: the id of each, and its text or else its first file.
    pub fn pending_messages(self) -> Vec<(String, Text)> {
        let page = self.page(&[Topic::Composer, Topic::Page]);
        let shown = page.composer.outbox.iter().filter(|outgoing| outgoing.is_shown && outgoing.session == page.open);
        let label = |message: &Unsent| match message.files.first() {
            Some(file) if message.text.trim().is_empty() => file.name.clone(),
            _ => text::headline(&message.text, 200).into(),
        };
        shown.map(|outgoing| (outgoing.message.id.clone(), label(&outgoing.message))).collect()
    }

    /// How far one of them has got.
    pub fn progress_of(self, id: &str) -> Progress {
        let composer = self.composer();
        composer
            .outbox
            .iter()
            .find(|outgoing| outgoing.message.id == id)
            .map(|it| it.progress.clone())
            .unwrap_or_default()
    }

    /// How full the main agent's context is, if that is known.
    pub fn fullness(self) -> Option<Fullness> {
        Fullness::of(&self.session(&[Topic::Usage, Topic::Session]).state)
    }

    /// What each provider that the user has set up offers.
    pub fn offers(self) -> Vec<Offer> {
        self.page(&[Topic::Offers]).offers.clone()
    }
}
