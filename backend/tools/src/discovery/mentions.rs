//! Finds the `@path`s in Markdown.

use pulldown_cmark::{Event, Parser, Tag};
use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};

/// How many places in one word are tried as the end of its path.
const MAX_CUTS: usize = 4;

/// A word that starts with `@`.
#[derive(Clone)]
pub(super) struct Mention<'a> {
    /// As it is written, with its sign.
    pub word: &'a str,
    pub path: String,
    /// The lines that it names, as in `#L2-3`.
    pub lines: Option<RangeInclusive<u64>>,
}

impl<'a> Mention<'a> {
    fn unquoted(word: &'a str) -> Self {
        Self { word, path: word[1..].replace("\\ ", " "), lines: None }
    }

    /// What it may mean, the most literal first. Only the files can tell whether `:2`, `'s` or `的内容` is part of a name.
    pub fn readings(&self) -> Vec<Self> {
        let word = self.word;
        if self.lines.is_some() || word.starts_with("@\"") {
            return vec![self.clone()];
        }
        let ends_path = |&(at, c): &(usize, char)| {
            let (before, after) = word.split_at(at);
            // Without an extension before it, `a` in `a文.md` is only the start of another name.
            let is_prose = before.contains('.') || !after.contains(['.', '/']);
            before.ends_with(|c: char| c.is_ascii_alphanumeric()) && !c.is_ascii() && is_prose
                || "':".contains(c) && at > 1
        };
        let cut = |(at, _): (usize, char)| {
            let shorter = Self::unquoted(&word[..at]);
            match word[at..].strip_prefix(':').and_then(line_range) {
                Some((lines, length)) => Self { word: &word[..=at + length], lines: Some(lines), ..shorter },
                None => shorter,
            }
        };
        let mut cuts: Vec<Self> = word.char_indices().filter(ends_path).take(MAX_CUTS).map(cut).collect();
        cuts.push(self.clone());
        cuts.reverse();
        cuts
    }
}

/// The lines that a text starts with, as in `2`, `2-3` or `2-L3`, and how many bytes name them.
fn line_range(text: &str) -> Option<(RangeInclusive<u64>, usize)> {
    fn number(text: &str) -> Option<(u64, &str)> {
        let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        Some((digits.parse().ok().filter(|line| *line > 0)?, rest))
    }
    let (first, rest) = number(text)?;
    let end = rest.strip_prefix("-L").or_else(|| rest.strip_prefix('-')).and_then(number);
    let (last, rest) = end.unwrap_or((first, rest));
    Some((first.min(last)..=first.max(last), text.len() - rest.len()))
}

/// How a message mentions a path, unless it cannot.
pub fn mention_of(path: &str) -> Option<String> {
    [format!("@{path}"), format!("@\"{path}\"")].into_iter().find(|word| mentions(word) == [path])
}

/// The path of each mention, once.
pub(super) fn mentions(text: &str) -> Vec<String> {
    let mut seen = HashSet::new();
    find(text).into_iter().map(|mention| mention.path).filter(|path| seen.insert(path.clone())).collect()
}

/// Each path that follows an `@` at the start of a word, once, apart from those in code and comments.
/// A backslash keeps a space in it, and double quotes keep anything.
pub(super) fn find(text: &str) -> Vec<Mention<'_>> {
    if !text.contains('@') {
        return Vec::new();
    }
    let is_quoted = |(event, range): &(Event, Range<usize>)| match event {
        Event::Code(_) | Event::Start(Tag::CodeBlock(_)) => true,
        Event::InlineHtml(_) | Event::Start(Tag::HtmlBlock) => text[range.clone()].trim_start().starts_with("<!--"),
        _ => false,
    };
    let quoted: Vec<_> = Parser::new(text).into_offset_iter().filter(is_quoted).map(|(_, range)| range).collect();
    let mention = |(at, _): (usize, &str)| {
        let in_word = text[..at].ends_with(|c: char| c.is_ascii_alphanumeric() || "/@\\.-".contains(c));
        let in_quote = quoted.get(quoted.partition_point(|range| range.end <= at)).is_some_and(|it| it.contains(&at));
        if in_word || in_quote {
            return None;
        }
        let rest = &text[at + 1..];
        if let Some(inside) = rest.strip_prefix('"') {
            let end = inside.find(['"', '\n']).filter(|end| *end > 0 && inside[*end..].starts_with('"'))?;
            return Some(Mention {
                word: &text[at..at + end + "@\"\"".len()],
                path: inside[..end].into(),
                lines: None,
            });
        }
        let ends_it = |&(at, c): &(usize, char)| match c {
            ' ' => !rest[..at].ends_with('\\'),
            _ => c.is_whitespace() || "@#`*<>()[]\"，。；：（）、？！".contains(c),
        };
        let path = &rest[..rest.char_indices().find(ends_it).map_or(rest.len(), |(at, _)| at)];
        let path = path.trim_end_matches(['.', ',', ';', ':', '!', '?', '\'']);
        (!path.is_empty()).then(|| Mention::unquoted(&text[at..=at + path.len()]))
    };
    let with_lines = |sign: (usize, &str)| {
        let mention = mention(sign)?;
        let end = sign.0 + mention.word.len();
        Some(match text[end..].strip_prefix("#L").and_then(line_range) {
            Some((lines, length)) => {
                Mention { word: &text[sign.0..end + "#L".len() + length], lines: Some(lines), ..mention }
            }
            None => mention,
        })
    };
    let mut seen = HashSet::new();
    text.match_indices('@').filter_map(with_lines).filter(|mention| seen.insert(mention.word)).collect()
}

#[test]
fn only_a_word_that_starts_with_the_sign_outside_code_is_a_mention() {
    let text = "See @a_b_c.md, (@~/b.md#top) and **@c.md**. 见@d.md。 me@e.md `@f.md` @a_b_c.md\n\n\
        ```\n@g.md\n```\n<!-- @h.md -->\n\n- @../i.md. @my\\ j.md k";
    assert_eq!(mentions(text), ["a_b_c.md", "~/b.md", "c.md", "d.md", "../i.md", "my j.md"]);
}

#[test]
fn a_path_is_quoted_only_if_it_has_to_be() {
    let words =
        ["文档/a.md", "my notes.md", "app/[id]/page.tsx", "a\"b c"].map(|path| mention_of(path).unwrap_or_default());
    assert_eq!(words, ["@文档/a.md", "@\"my notes.md\"", "@\"app/[id]/page.tsx\"", ""]);
    let text = format!("看{}、{}", words[0], words[1]);
    assert_eq!(find(&text).iter().map(|mention| mention.word).collect::<Vec<_>>(), words[..2]);
}
