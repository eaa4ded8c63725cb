//! Links in Markdown, and what CommonMark lacks within a line: bare addresses, and bold in Chinese and Japanese.

use super::escape;
use linkify::{LinkFinder, LinkKind};

/// Whether an address leads to the web or to mail, the only places that a document may link to.
pub fn is_external(address: &str) -> bool {
    let scheme = address.split_once(':').map_or("", |(scheme, _)| scheme);
    ["http", "https", "mailto"].iter().any(|safe| scheme.eq_ignore_ascii_case(safe))
}

/// The start of a link, which is live only if it is external.
pub fn link(address: &str) -> String {
    let start =
        if is_external(address) { "<a target=\"_blank\" rel=\"noopener noreferrer\" href=\"" } else { "<a title=\"" };
    let mut html = String::from(start);
    escape(&mut html, address);
    html + "\">"
}

/// Text as HTML, with its bare addresses as links.
pub fn linked(text: &str) -> String {
    let mut html = String::new();
    // An address ends at the first character outside ASCII, since Chinese puts no space after it.
    for span in LinkFinder::new().kinds(&[LinkKind::Url]).url_can_be_iri(false).spans(text) {
        let live = span.kind().is_some() && is_external(span.as_str());
        html.extend(live.then(|| link(span.as_str())));
        escape(&mut html, span.as_str());
        html.extend(live.then_some("</a>"));
    }
    html
}

/// A noncharacter, which the parser takes for a letter.
pub const PADDING: &str = "\u{fdd0}";

/// CommonMark does not make `**注意：**这` bold, because no space follows the punctuation. It does once [`PADDING`]
/// stands between such punctuation and the stars. The caller removes that from what it renders.
pub fn pad_emphasis(markdown: &str) -> String {
    let wide = |it: char| matches!(it, '\u{2018}'..='\u{201d}' | '\u{3001}'..='\u{301f}' | '\u{ff01}'..='\u{ff1f}');
    let padding = |needed: bool| if needed { PADDING } else { "" };
    let (mut pieces, mut padded) = (markdown.split("**"), String::with_capacity(markdown.len()));
    padded.extend(pieces.next());
    for piece in pieces {
        padded.extend([padding(padded.ends_with(wide)), "**", padding(piece.starts_with(wide)), piece]);
    }
    padded
}
