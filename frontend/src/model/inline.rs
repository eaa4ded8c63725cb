//! Links in Markdown, and what CommonMark lacks within a line: bare addresses, paths, and emphasis in Chinese.

use super::escape;
use super::links::{is_customary_name, looks_like_path, split_lines};
use super::markdown::Assets;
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

/// The start of a button that opens the file which a link leads to, if there is such a file.
pub fn file_button_start(link: &str, assets: &dyn Assets) -> Option<String> {
    let (link, lines) = split_lines(link);
    let lines = lines.map(|(first, last)| format!(" data-lines=\"{first}-{last}\"")).unwrap_or_default();
    Some(format!("<button type=\"button\" data-file=\"{}\"{lines}>", escaped(&assets.file(link)?)))
}

/// Such a button around some HTML.
pub fn file_button(link: &str, content: &str, assets: &dyn Assets) -> Option<String> {
    Some([&file_button_start(link, assets)?, content, "</button>"].concat())
}

/// A code span as HTML, which is a link if all of it names a file.
pub fn code(text: &str, assets: &dyn Assets) -> String {
    let html = ["<code>", &escaped(text), "</code>"].concat();
    (looks_like_path(text) || is_customary_name(text))
        .then(|| file_button(text, &html, assets))
        .flatten()
        .unwrap_or(html)
}

/// Text as HTML, with its bare addresses and the paths of real files as links.
pub fn linked(text: &str, assets: &dyn Assets) -> String {
    let (mut html, mut finder) = (String::new(), LinkFinder::new());
    finder.kinds(&[LinkKind::Url]);
    for span in split_after_addresses(text).into_iter().flat_map(|piece| finder.spans(piece)) {
        if span.kind().is_some() && is_external(span.as_str()) {
            html.extend([&link(span.as_str()), &escaped(span.as_str()), "</a>"]);
        } else {
            push_with_paths(&mut html, span.as_str(), char::is_alphanumeric, assets);
        }
    }
    html
}

fn escaped(text: &str) -> String {
    let mut html = String::new();
    escape(&mut html, text);
    html
}

/// Chinese puts no space after an address. So one ends at Chinese punctuation, and at a Chinese character that follows
/// a Latin word, as in `/docs然后`. One that starts a part of the address belongs to it, as in `/wiki/北京`.
fn split_after_addresses(text: &str) -> Vec<&str> {
    let (mut pieces, mut start, mut previous) = (Vec::new(), 0, ' ');
    let (mut in_address, mut takes_cjk) = (false, false);
    for (at, character) in text.char_indices() {
        // A wiki's titles mix scripts, as in `C语言`.
        takes_cjk |= text[..at].ends_with("/wiki/") || (is_cjk(character) && "/=#_-(:+".contains(previous));
        if character.is_whitespace() || is_wide_punctuation(character) || (is_cjk(character) && !takes_cjk) {
            if in_address {
                pieces.push(&text[start..at]);
                start = at;
            }
            (in_address, takes_cjk) = (false, false);
        } else if text[at..].starts_with("://") {
            (in_address, takes_cjk) = (true, false);
        }
        previous = character;
    }
    pieces.push(&text[start..]);
    pieces
}

fn push_with_paths(html: &mut String, text: &str, is_letter: fn(char) -> bool, assets: &dyn Assets) {
    let is_boundary = |it: char| !is_letter(it) && !"/._-+:#".contains(it);
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let word = rest[..word_length(rest, &is_boundary)].trim_end_matches(['.', ':', '-']);
        if word.is_empty() {
            let marks = (rest.len() - rest.trim_start_matches(['.', ':', '-']).len()).max(first.len_utf8());
            escape(html, &rest[..marks]);
            rest = &rest[marks..];
            continue;
        }
        match looks_like_path(word).then(|| file_button(word, &escaped(word), assets)).flatten() {
            Some(button) => html.push_str(&button),
            // Nor does it put spaces around a path.
            None if !word.is_ascii() => push_with_paths(html, word, |it| it.is_ascii_alphanumeric(), assets),
            None => escape(html, word),
        }
        rest = &rest[word.len()..];
    }
}

/// Where the first word ends. Brackets after a slash belong to a path, as in `app/(auth)/[id].tsx`.
fn word_length(text: &str, is_boundary: &dyn Fn(char) -> bool) -> usize {
    let mut length = 0;
    loop {
        length += text[length..].find(is_boundary).unwrap_or(text.len() - length);
        if !text[..length].ends_with('/') {
            return length;
        }
        let inside = text[length..].trim_start_matches(['(', '[']);
        let closing = inside.trim_start_matches(|it| !is_boundary(it) && it != '/');
        let after = closing.trim_start_matches([')', ']']);
        let is_bracketed = text.len() - length > inside.len() && closing.len() > after.len();
        if !is_bracketed || !after.starts_with(['/', '.']) {
            return length;
        }
        length = text.len() - after.len();
    }
}

/// Whether a character is a letter of Chinese, Japanese or Korean.
pub fn is_cjk(character: char) -> bool {
    matches!(character, '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{323af}')
}

fn is_wide_punctuation(character: char) -> bool {
    matches!(character, '\u{2014}'..='\u{2026}' | '\u{3001}'..='\u{301f}' | '\u{ff01}'..='\u{ff65}')
        && !character.is_alphanumeric()
}

/// A noncharacter, which the parser takes for a letter.
pub const PADDING: &str = "\u{fdd0}";

/// CommonMark does not make `**注意：**这` bold, because no space follows the punctuation. It does once [`PADDING`]
/// stands between such punctuation and the stars. The caller removes that from what it renders.
pub fn pad_emphasis(markdown: &str) -> String {
    let padding = |near: Option<char>, far: Option<char>| {
        let is_punctuation = |it: char| it.is_ascii_punctuation() && !"\\*~_".contains(it);
        let is_needed =
            near.is_some_and(|near| is_wide_punctuation(near) || (is_punctuation(near) && far.is_some_and(is_cjk)));
        if is_needed { PADDING } else { "" }
    };
    let (mut padded, mut rest) = (String::with_capacity(markdown.len()), markdown);
    while let Some(start) = rest.find(['*', '~']) {
        let after = rest[start..].trim_start_matches(['*', '~']);
        let (before, marks) = (&rest[..start], &rest[start..rest.len() - after.len()]);
        let (left, right) = (before.chars().next_back(), after.chars().next());
        // A single tilde stands for a range, as in `3~5`.
        let is_emphasis = marks != "~";
        let [opening, closing] = if is_emphasis { [padding(left, right), padding(right, left)] } else { [""; 2] };
        padded.extend([before, opening, marks, closing]);
        rest = after;
    }
    padded + rest
}
