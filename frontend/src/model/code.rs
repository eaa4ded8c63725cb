//! Code and diffs as numbered lines, and those lines as HTML.

use super::escape;
use super::links::Lines;
use braid_shared::{api::TOKEN_KINDS, text};

const PAGE_LINES: usize = 200;
const PAGE_BYTES: usize = 48 * 1024;

/// A diff shows the unchanged lines around its hunks when there are at most this many in a row.
const SHORT_GAP: usize = 12;

/// What a line is, in a diff.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Mark {
    /// Unchanged, or not in a diff.
    Same,
    /// Added.
    Added,
    /// Removed.
    Removed,
    /// It stands for lines that are left out.
    Gap,
}

/// One line to show.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Line<'a> {
    /// Its number in the file, or 0 if it has none.
    pub number: usize,
    /// What it is.
    pub mark: Mark,
    /// Its text.
    pub text: &'a str,
}

/// The lines of a text, numbered from `first`.
pub fn numbered(text: &str, first: usize) -> impl Iterator<Item = Line<'_>> {
    text.lines().zip(first..).map(|(text, number)| Line { number, mark: Mark::Same, text })
}

/// An edit that was not applied, or not yet, in the form of a unified diff.
pub fn replacement(old: &str, new: &str) -> String {
    let signed = old.lines().map(|line| ["-", line, "\n"]).chain(new.lines().map(|line| ["+", line, "\n"]));
    std::iter::once("@@\n").chain(signed.flatten()).collect()
}

/// The lines of a unified diff. Short gaps between hunks are filled from `after`, the new file, if that is known.
pub fn diff<'a>(unified: &'a str, after: &'a str) -> Vec<Line<'a>> {
    let (mut lines, mut next, file) = (Vec::new(), 1, after.lines().collect::<Vec<_>>());
    let fill = |lines: &mut Vec<Line<'a>>, from: usize, to: usize| match file.get(from - 1..to - 1) {
        Some(gap) if gap.len() <= SHORT_GAP => {
            lines.extend(gap.iter().zip(from..).map(|(text, number)| Line { number, mark: Mark::Same, text }));
        }
        _ => lines.extend((from < to).then_some(Line { number: 0, mark: Mark::Gap, text: "" })),
    };
    for line in unified.lines().skip_while(|line| !line.starts_with("@@")) {
        let (mark, text) = match line.split_at_checked(1).unwrap_or((" ", "")) {
            ("+", text) => (Mark::Added, text),
            ("-", text) => (Mark::Removed, text),
            (" ", text) => (Mark::Same, text),
            ("@", header) => {
                let start = header.split('+').nth(1).and_then(|range| range.split([',', ' ']).next()?.parse().ok());
                let start: usize = start.unwrap_or(0);
                if start > 0 && next > 0 {
                    fill(&mut lines, next, start);
                }
                next = start;
                continue;
            }
            _ => continue,
        };
        let number = if mark == Mark::Removed { 0 } else { next };
        lines.push(Line { number, mark, text });
        next += usize::from(number > 0);
    }
    if next > 0 {
        fill(&mut lines, next, file.len() + 1);
    }
    lines
}

/// The file in a result of `read_file`, without its line numbers: the first number, the text and any closing note.
pub fn read_result(result: &str) -> (usize, String, &str) {
    let (mut first, mut content, mut rest) = (None, String::new(), result);
    while let Some(line) = rest.split_inclusive('\n').next()
        && let Some((number, text)) = line.split_once('\t')
        && let Ok(number) = number.trim_start().parse()
    {
        first.get_or_insert(number);
        content.push_str(text);
        rest = &rest[line.len()..];
    }
    (first.unwrap_or(1), content, rest.trim())
}

/// The lines that fit in some pages, and whether there is more.
pub fn paginate<'a>(lines: &mut dyn Iterator<Item = Line<'a>>, pages: usize) -> (Vec<Line<'a>>, bool) {
    let (mut shown, mut room) = (Vec::new(), PAGE_BYTES.saturating_mul(pages));
    for line in lines {
        if shown.len() >= PAGE_LINES.saturating_mul(pages) {
            return (shown, true);
        }
        let text = text::head(line.text, room);
        shown.push(Line { text, ..line });
        room -= text.len();
        if text.len() < line.text.len() {
            return (shown, true);
        }
    }
    (shown, false)
}

/// Appends a line with its tokens: pairs of a length and a kind, as the server highlights them.
pub fn push_tokens(html: &mut String, mut line: &str, tokens: Option<&Vec<u32>>) {
    for pair in tokens.into_iter().flat_map(|tokens| tokens.chunks_exact(2)) {
        let token = text::head(line, pair[0] as usize);
        match TOKEN_KINDS.get(pair[1] as usize).filter(|_| pair[1] > 0) {
            Some(kind) => {
                html.extend(["<span class=\"t-", kind, "\">"]);
                escape(html, token);
                html.push_str("</span>");
            }
            None => escape(html, token),
        }
        line = &line[token.len()..];
    }
    escape(html, line);
}

/// A line's start and end tags. The style sheet draws numbers and signs, so that a selection copies only code.
fn tags(mark: Mark, number: usize) -> (String, &'static str) {
    let (start, end) = match mark {
        Mark::Same => ("<div class=\"line\"", "</div>"),
        Mark::Added => ("<ins class=\"line\"", "</ins>"),
        Mark::Removed => ("<del class=\"line\"", "</del>"),
        Mark::Gap => ("<div class=\"line gap\"", "</div>"),
    };
    let number = if number > 0 { number.to_string() } else { String::new() };
    ([start, " data-n=\"", &number, "\">"].concat(), end)
}

/// Characters that override the direction of text would let a command read as something other than what runs.
pub fn in_reading_order(text: &str) -> String {
    text.replace(|character| matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'), "\u{fffd}")
}

/// Lines as HTML.
pub fn html(lines: &[Line], tokens: &[Vec<u32>]) -> String {
    let mut html = String::new();
    for (at, line) in lines.iter().enumerate() {
        let (start, end) = tags(line.mark, line.number);
        html.push_str(&start);
        push_tokens(&mut html, line.text, tokens.get(at));
        html.push_str(end);
    }
    in_reading_order(&html)
}

/// Some lines of a file and those around them, as HTML.
#[derive(PartialEq, Debug)]
pub struct Excerpt {
    /// The lines above.
    pub before: String,
    /// The lines that were asked for.
    pub picked: String,
    /// The lines below.
    pub after: String,
    /// Whether the file has more above.
    pub has_earlier: bool,
    /// Whether it has more below.
    pub has_later: bool,
}

/// The lines `first..=last`, within so many lines before and after `first`. The tokens are those of the whole text.
pub fn excerpt(text: &str, (first, last): Lines, (before, after): (usize, usize), tokens: &[Vec<u32>]) -> Excerpt {
    let count = text.lines().count();
    let start = (first - 1).min(count);
    let (top, bottom) = (start.saturating_sub(before), start.saturating_add(after).min(count));
    let end = last.clamp(start, bottom);
    let part = |from: usize, to: usize| {
        let lines = numbered(text, 1).take(to).skip(from);
        // A bundle may be one line of megabytes.
        let lines: Vec<Line> = lines.map(|line| Line { text: text::head(line.text, PAGE_BYTES), ..line }).collect();
        html(&lines, tokens.get(from..).unwrap_or_default())
    };
    Excerpt {
        before: part(top, start),
        picked: part(start, end),
        after: part(end, bottom),
        has_earlier: top > 0,
        has_later: bottom < count,
    }
}

/// The output of `grep` as HTML, with its hits under their files. If the pattern is plain text, it is marked in each.
pub fn hits(lines: &[Line], pattern: &str) -> String {
    let plain = !pattern.is_empty() && !pattern.contains(['\\', '.', '*', '+', '?', '^', '$', '|', '(', '[', '{']);
    let (mut out, mut file) = (String::new(), "");
    for line in lines {
        let hit = line.text.match_indices(':').find_map(|(at, _)| {
            let (number, text) = line.text[at + 1..].split_once(':')?;
            Some((&line.text[..at], number.parse().ok()?, text))
        });
        let (path, number, text) = hit.unwrap_or((file, 0, line.text));
        if path != file {
            file = path;
            out.push_str("<div class=\"hit-file\">");
            escape(&mut out, path);
            out.push_str("</div>");
        }
        let pieces = if plain && number > 0 { text.split(pattern).collect() } else { vec![text] };
        let (start, end) = tags(Mark::Same, number);
        out.push_str(&start);
        for (at, piece) in pieces.into_iter().enumerate() {
            if at > 0 {
                out.push_str("<mark>");
                escape(&mut out, pattern);
                out.push_str("</mark>");
            }
            escape(&mut out, piece);
        }
        out.push_str(end);
    }
    in_reading_order(&out)
}
