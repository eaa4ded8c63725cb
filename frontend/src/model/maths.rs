//! Finds the formulas in Markdown.
//!
//! They are taken out before it is parsed, because the parser would read `\[` as an escape, `*` as emphasis, and a
//! line that holds only `=` as the end of a heading.

use super::inline::is_cjk;
use braid_shared::api::{Drawing, MAX_DRAWING_BYTES, Notation};
use linkify::LinkFinder;
use pulldown_cmark::{Event, Options, Parser, Tag};
use std::ops::Range;

/// A noncharacter, which the parser takes for a letter. A formula's index stands between two of them.
pub const MARK: char = '\u{fdd1}';

/// A formula that has been taken out of a text.
#[derive(PartialEq, Debug)]
pub struct Formula {
    /// What to draw.
    pub drawing: Drawing,
    /// As it was written, with its delimiters.
    pub written: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Delimiter {
    Dollar,
    TwoDollars,
    Parenthesis,
    Bracket,
}

impl Delimiter {
    /// The one that a text starts with, and whether it can open and close a formula.
    fn at(text: &[u8]) -> Option<(Self, bool, bool)> {
        Some(match text {
            [b'$', b'$', ..] => (Self::TwoDollars, true, true),
            [b'$', ..] => (Self::Dollar, true, true),
            [b'\\', side @ (b'(' | b')'), ..] => (Self::Parenthesis, *side == b'(', *side == b')'),
            [b'\\', side @ (b'[' | b']'), ..] => (Self::Bracket, *side == b'[', *side == b']'),
            _ => return None,
        })
    }

    fn len(self) -> usize {
        if self == Self::Dollar { 1 } else { 2 }
    }

    /// Whether what stands between two of these is maths, given the text that follows.
    fn holds_maths(self, content: &str, after: &str) -> bool {
        if content.trim().is_empty() || content.len() > MAX_DRAWING_BYTES {
            return false;
        }
        match self {
            Self::Dollar => is_maths_between_dollars(content, after),
            // Markdown that a program wrote escapes plain brackets, as in `\[1\]`.
            Self::Bracket => content.starts_with(char::is_whitespace) || content.contains(['\\', '^', '_', '=', '+']),
            Self::TwoDollars | Self::Parenthesis => true,
        }
    }
}

/// Dollars also stand before prices and shell variables.
fn is_maths_between_dollars(content: &str, after: &str) -> bool {
    let has_commands = content.contains(['\\', '^']);
    let is_spaced_well = match (content.starts_with(char::is_whitespace), content.ends_with(char::is_whitespace)) {
        (false, false) => true,
        (true, true) => has_commands || content.trim().len() == 1 || content.contains('='),
        _ => false,
    };
    let has_only_words = content.chars().all(|it| it.is_alphanumeric() || " ,.".contains(it));
    let is_price_and_words = content.starts_with(|it: char| it.is_ascii_digit())
        && has_only_words
        && content.split(' ').skip(1).any(|word| word.chars().filter(char::is_ascii_alphabetic).count() > 1);
    let is_price = is_price_and_words
        || after.starts_with(|it: char| it.is_ascii_digit())
        || content.starts_with([')', ',', '.', ';']);
    let is_variable = after.starts_with(|it: char| it.is_ascii_alphabetic() || it == '{' || it == '(')
        && content.ends_with(['/', ':', '_', '-', '.', ',', '=', '}'])
        && !has_commands;
    let is_prose = content.contains(is_cjk) && !content.contains(['\\', '{']);
    is_spaced_well && !is_price && !is_variable && !is_prose
}

/// The text with a numbered mark in the place of each formula, and those formulas.
pub fn extract(markdown: &str, options: Options) -> (String, Vec<Formula>) {
    let markdown = markdown.replace(MARK, "\u{fffd}");
    if !["$", "\\(", "\\["].iter().any(|opener| markdown.contains(opener)) {
        return (markdown, Vec::new());
    }
    let (mut marked, mut formulas, mut copied) = (String::new(), Vec::new(), 0);
    for (range, delimiter) in find(&markdown, &literal_ranges(&markdown, options)) {
        let before = &markdown[copied..range.start];
        marked += &format!("{before}{MARK}{}{MARK}", formulas.len());
        copied = range.end;
        formulas.push(formula(&markdown[range], delimiter));
    }
    (marked + &markdown[copied..], formulas)
}

fn formula(written: &str, delimiter: Delimiter) -> Formula {
    // In a quote, every line up to the closing delimiter starts with the quote's mark.
    let is_quoted = written.lines().skip(1).all(|line| line.trim_start().starts_with('>'));
    let unquoted = |line| if is_quoted { str::trim_start_matches(line, ['>', ' ']) } else { line };
    let written = written.lines().map(unquoted).collect::<Vec<_>>().join("\n");
    let source = written[delimiter.len()..written.len() - delimiter.len()].trim().into();
    let notation = match delimiter {
        Delimiter::Dollar | Delimiter::Parenthesis => Notation::InlineMath,
        Delimiter::TwoDollars | Delimiter::Bracket => Notation::DisplayMath,
    };
    Formula { drawing: Drawing { notation, source }, written }
}

/// Where code and addresses are, in order.
fn literal_ranges(markdown: &str, options: Options) -> Vec<Range<usize>> {
    let events = Parser::new_ext(markdown, options).into_offset_iter();
    let code = events.filter(|(event, _)| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))));
    let addresses = LinkFinder::new().url_can_be_iri(false).links(markdown).map(|link| link.start()..link.end());
    let mut ranges: Vec<_> = code.map(|(_, range)| range).chain(addresses).collect();
    ranges.sort_unstable_by_key(|range| range.start);
    ranges
}

/// Pairs each delimiter with the next one, in a single pass.
fn find(markdown: &str, literals: &[Range<usize>]) -> Vec<(Range<usize>, Delimiter)> {
    let (bytes, mut literals) = (markdown.as_bytes(), literals.iter().peekable());
    let (mut found, mut open, mut at) = (Vec::new(), None::<(Delimiter, usize)>, 0);
    while at < bytes.len() {
        if let Some(literal) = literals.next_if(|literal| literal.start <= at) {
            // The parser takes an indented line of a long formula for code.
            open = open.filter(|(delimiter, _)| *delimiter != Delimiter::Dollar && bytes[literal.start] != b'`');
            at = at.max(literal.end);
            continue;
        }
        let Some((delimiter, can_open, can_close)) = Delimiter::at(&bytes[at..]) else {
            if bytes[at] == b'\n' {
                let ends_paragraph = markdown[at + 1..].trim_start_matches([' ', '\r']).starts_with('\n');
                open = open.filter(|(delimiter, _)| *delimiter != Delimiter::Dollar && !ends_paragraph);
            }
            at += if matches!(bytes[at..], [b'\\', b'\\' | b'$', ..]) { 2 } else { 1 };
            continue;
        };
        let end = at + delimiter.len();
        match open {
            Some((opener, start))
                if opener == delimiter
                    && can_close
                    && opener.holds_maths(&markdown[start + opener.len()..at], &markdown[end..]) =>
            {
                found.push((start..end, opener));
                open = None;
            }
            // A longer formula may have a dollar in its text.
            Some((opener, _)) if opener != Delimiter::Dollar && delimiter == Delimiter::Dollar => {}
            _ => open = can_open.then_some((delimiter, at)),
        }
        at = end;
    }
    found
}
