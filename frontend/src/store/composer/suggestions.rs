//! The list that opens while a mention or a command is typed.

use super::{built_in, replace_text, send};
use crate::model::completion::Word;
use crate::net::api::parse;
use crate::net::browser;
use crate::store::{Topic, edit, page, settings};
use braid_shared::api::Completion;
use gloo_net::http::Method;
use std::cell::Cell;
use wasm_bindgen::JsValue;

/// How long a key that picks from the list waits for the list to catch up with the typing.
const PATIENCE_MILLIS: u64 = 3000;

thread_local! {
    static FETCHING: Cell<bool> = const { Cell::new(false) };
}

/// What the word at the caret may be meant to be.
#[derive(Default)]
pub struct Suggestions {
    /// The best first. They may be for the word as it was a key or two ago.
    pub list: Vec<Completion>,
    /// The one that Enter or Tab takes.
    pub active: usize,
    word: Option<Word>,
    /// What the list was made for.
    answered: String,
}

/// The word's letters, unless the list is for just those.
fn unanswered() -> Option<String> {
    let Suggestions { word, answered, .. } = &page().composer.suggestions;
    word.as_ref().map(|word| word.query.clone()).filter(|query| query != answered)
}

/// Whether the list has anything in it, or may be about to.
pub fn is_open() -> bool {
    !page().composer.suggestions.list.is_empty() || unanswered().is_some()
}

/// Closes the list until the user types again.
pub fn dismiss() {
    if page().composer.suggestions.word.is_some() {
        edit(&[Topic::Composer]).composer.suggestions = Suggestions::default();
    }
}

/// Follows the typing, with one request at a time.
pub(super) fn look_at(caret: usize) {
    let word = Word::at(&page().composer.draft.text, caret);
    if word.is_none() {
        return dismiss();
    }
    edit(&[]).composer.suggestions.word = word;
    if FETCHING.replace(true) {
        return;
    }
    browser::spawn(async {
        while let Some(query) = unanswered() {
            let mut list = [built_in::completions(&query), fetch(&query).await].concat();
            if let Some(exact) = list.iter().position(|completion| *completion.text == query) {
                list[..=exact].rotate_right(1);
            }
            let suggestions = &mut edit(&[Topic::Composer]).composer.suggestions;
            if let Some(word) = suggestions.word.take() {
                *suggestions = Suggestions { list, active: 0, word: Some(word), answered: query };
            }
        }
        FETCHING.set(false);
    });
}

/// A failure only leaves the list empty: the word can still be typed in full, and sending reports its own.
async fn fetch(query: &str) -> Vec<Completion> {
    let api = page().api.clone();
    let path = format!("completions?q={}&workspace={}", browser::encode(query), browser::encode(&settings().workspace));
    api.call(Method::GET, &path, &JsValue::NULL).await.and_then(|answer| parse(&answer)).unwrap_or_default()
}

/// Makes the next or the previous one active. After the last comes the first.
pub fn move_active(by: isize) {
    let Suggestions { list, active, .. } = &mut edit(&[Topic::Composer]).composer.suggestions;
    *active = (*active + list.len()).saturating_add_signed(by).checked_rem(list.len()).unwrap_or(0);
}

/// Puts one of the list in place of the word.
pub fn accept(index: usize) {
    let completed = {
        let composer = &page().composer;
        let chosen = composer.suggestions.word.as_ref().zip(composer.suggestions.list.get(index));
        chosen.map(|(word, completion)| word.complete(&composer.draft.text, completion))
    };
    if let Some((text, caret)) = completed {
        replace_text(text);
        edit(&[]).composer.caret = Some(caret);
        look_at(caret);
    }
}

/// Accepts the active one. With `may_send`, a message whose word is whole already, or names a built-in, is sent.
pub fn accept_active(may_send: bool) {
    if unanswered().is_none() {
        return accept_or_send(may_send);
    }
    let (text, until) = (page().composer.draft.text.clone(), browser::now() + PATIENCE_MILLIS);
    browser::spawn(async move {
        while unanswered().is_some() && browser::now() < until {
            browser::sleep(10).await;
        }
        if unanswered().is_some() {
            dismiss();
        }
        if page().composer.draft.text == text {
            accept_or_send(may_send);
        }
    });
}

fn accept_or_send(may_send: bool) {
    let (active, is_whole) = {
        let Suggestions { list, active, answered, .. } = &page().composer.suggestions;
        (*active, list.get(*active).is_none_or(|completion| *completion.text == **answered))
    };
    if may_send && is_whole {
        return send();
    }
    accept(active);
    let text = page().composer.draft.text.clone();
    if may_send && built_in::named_in(&text).is_some_and(|(_, rest)| rest.is_empty()) {
        send();
    }
}
