//! The words of a message that start with `@` or `/`: finding the one being typed, completing it, and marking them.

use braid_shared::Text;
use braid_shared::api::{Completion, CompletionKind};
use std::ops::Range;

/// Anything longer was pasted, and is no path.
const MAX_WORD_BYTES: usize = 300;

/// A mention or a command that is being typed.
#[derive(Clone, PartialEq, Debug)]
pub struct Word {
    /// Where it is in the text, in bytes.
    pub range: Range<usize>,
    /// Its sign and its letters so far, without an opening quote.
    pub query: String,
}

impl Word {
    /// The word at the caret, which a browser counts in UTF-16 units. Only a message's first word is a command.
    pub fn at(text: &str, caret_units: usize) -> Option<Self> {
        let caret = byte_offset(text, caret_units);
        let before = &text[..caret];
        let is_plain = |letters: &str| !letters.contains(|c: char| c.is_whitespace() || c == '"');
        let (start, query) = if before.starts_with('/') && is_plain(before) {
            (0, before.to_owned())
        } else {
            // As on the server, the sign in an address such as me@example.com starts nothing.
            let starts_word =
                |at: &usize| !before[..*at].ends_with(|c: char| c.is_ascii_alphanumeric() || "/@\\.-`".contains(c));
            let start = before.rmatch_indices('@').map(|(at, _)| at).find(starts_word)?;
            let letters = match before[start + 1..].strip_prefix('"') {
                Some(quoted) => Some(quoted).filter(|quoted| !quoted.contains(['"', '\n'])),
                None => Some(&before[start + 1..]).filter(|letters| is_plain(letters)),
            };
            (start, format!("@{}", letters?))
        };
        (query.len() <= MAX_WORD_BYTES).then_some(Self { range: start..caret, query })
    }

    /// The text with a completion in place of this word, and where the caret then belongs, in UTF-16 units.
    pub fn complete(&self, text: &str, completion: &Completion) -> (String, usize) {
        let mut head = [&text[..self.range.start], &completion.text].concat();
        let mut tail = &text[self.range.end..];
        // After a folder, the typing goes on inside it.
        if completion.kind != CompletionKind::Folder || !head.ends_with('/') {
            head.push(' ');
            tail = tail.strip_prefix(' ').unwrap_or(tail);
        }
        let caret = head.encode_utf16().count();
        (head + tail, caret)
    }
}

fn byte_offset(text: &str, units: usize) -> usize {
    let mut passed = 0;
    let is_reached = |(_, c): &(usize, char)| {
        passed += c.len_utf16();
        passed > units
    };
    text.char_indices().find(is_reached).map_or(text.len(), |(at, _)| at)
}

/// A sent message in pieces, each with whether it is one of the `mentions`.
pub fn marked<'a>(text: &'a str, mentions: &[Text]) -> Vec<(&'a str, bool)> {
    let mut pieces = Vec::new();
    let mut done = 0;
    for (at, _) in text.match_indices('@') {
        let is_whole =
            |word: &&Text| text[at..].strip_prefix(&***word).is_some_and(|rest| !rest.starts_with(is_ascii_word));
        let length = mentions.iter().filter(is_whole).map(|word| word.len()).max();
        if let Some(length) = length.filter(|_| at >= done && !text[..at].ends_with(is_ascii_word)) {
            pieces.extend([(&text[done..at], false), (&text[at..at + length], true)]);
            done = at + length;
        }
    }
    pieces.push((&text[done..], false));
    pieces
}

fn is_ascii_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `|` is the caret.
    fn word(text: &str) -> Option<Word> {
        Word::at(&text.replace('|', ""), text.split('|').next().unwrap().encode_utf16().count())
    }

    #[test]
    fn only_a_mention_or_a_first_word_with_a_slash_is_completed() {
        let query = |text| word(text).map(|word| word.query).unwrap_or_default();
        let found = ["See @ap|", "😀看@文|档", "@\"my no|", "@pkg/@scope/a|", "/rev|", "/review @|"].map(query);
        assert_eq!(found, ["@ap", "@文", "@my no", "@pkg/@scope/a", "/rev", "@"]);
        assert_eq!(["me@example|", "@a.js |", "@\"a b\"|", "a /rev|", "/review 1|", "|@a"].map(query), [""; 6]);
    }

    #[test]
    fn a_completion_takes_the_words_place_and_a_folder_stays_open() {
        let complete = |typed: &str, kind, text: &str| {
            let completion = Completion { kind, name: "".into(), text: text.into(), description: "".into() };
            word(typed).unwrap().complete(&typed.replace('|', ""), &completion)
        };
        assert_eq!(complete("😀 @a| now", CompletionKind::File, "@\"a b\""), ("😀 @\"a b\" now".into(), 10));
        assert_eq!(complete("@s|", CompletionKind::Folder, "@src/"), ("@src/".into(), 5));
    }

    #[test]
    fn only_whole_mentions_that_the_server_found_are_marked() {
        let pieces = marked("@a.js, @a.json me@a.js", &["@a.js".into()]);
        assert_eq!(pieces, [("", false), ("@a.js", true), (", @a.json me@a.js", false)]);
    }
}
