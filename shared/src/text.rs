//! Shared text, and the one place where text is cut, always between characters.

use std::{fmt, ops::Deref, sync::Arc};

/// Text that is cheap to clone, so that a record and the state folded from it share one copy.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = String, description = ""))]
#[serde(transparent)]
pub struct Text(Arc<str>);

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl std::borrow::Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        *self.0 == **other
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

/// At most the first `bytes` of `text`.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// At most the last `bytes` of `text`.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// The head of `start`, then `gap`, then the tail of `end`, in at most `bytes` unless `gap` alone is longer.
///
/// To leave out the middle of a text, pass it as both `start` and `end`.
pub fn head_and_tail(start: &str, gap: &str, end: &str, bytes: usize) -> String {
    let each = bytes.saturating_sub(gap.len()) / 2;
    [head(start, each), gap, tail(end, each)].concat()
}

/// The first line that is not blank, cut to `bytes` with an ellipsis if it is longer.
pub fn headline(text: &str, bytes: usize) -> String {
    let text = text.trim_start();
    let line = head(text, bytes.saturating_add(4)).lines().next().unwrap_or_default().trim_end();
    if line.len() <= bytes { line.to_owned() } else { format!("{}…", head(line, bytes).trim_end()) }
}

/// Whether a character could command a terminal or reorder the text around it. Line breaks and tabs do neither.
pub fn is_control(character: char) -> bool {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || character.is_control() && !matches!(character, '\n' | '\t')
}

#[test]
fn a_middle_is_left_out_between_characters() {
    let cut = |bytes| head_and_tail("一二三四五", "..", "一二三四五", bytes);
    assert_eq!([cut(14), cut(13), cut(1)], ["一二..四五", "一..五", ".."]);
}
