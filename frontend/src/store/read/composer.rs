//! Reading the message being written, and what stands around its box.

use super::{Guard, Store};
use crate::model::gauge::Fullness;
use crate::model::unsent::Unsent;
use crate::store::Topic;
use crate::store::composer::outbox::Progress;
use crate::store::composer::{Composer, answer};
use crate::store::options::Offer;
use braid_shared::{Ask, Mode, Text, text};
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
        let shown = shown.filter(|outgoing| !outgoing.message.is_empty());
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

    /// Whether the message box can answer a question or a plan now, and if so which.
    pub fn answerable(self) -> Option<Ask> {
        crate::store::watch(&[Topic::Approvals]);
        answer::answerable().map(|(_, ask)| ask)
    }

    /// Whether what it holds would be sent as that answer.
    pub fn is_answering(self) -> bool {
        crate::store::watch(&[Topic::Approvals]);
        answer::answered_by(&self.composer().draft).is_some()
    }

    /// Whether it would not, but could be made that answer.
    pub fn could_answer(self) -> bool {
        self.answerable().is_some() && !self.is_answering() && answer::has_words(&self.composer().draft)
    }

    /// The mode that taking the conversation back to before a record leads to, if that is another.
    pub fn mode_after_rewind(self, before_seq: u64) -> Option<Mode> {
        self.session(&[Topic::Session]).state.mode_after_rewind(before_seq)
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
