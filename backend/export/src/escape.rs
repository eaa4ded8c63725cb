//! Puts foreign text into a Markdown document so that it cannot add HTML, load an image or swallow what follows.

use pulldown_cmark::{Event, Options, Parser, Tag};
use std::ops::Range;

/// Text on one line, with no markup.
pub(crate) fn inline(text: &str) -> String {
    escaped(&text.replace(['\r', '\n'], " "))
}

/// Text in a code block that nothing in it can close.
pub(crate) fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.strip_suffix('\n').unwrap_or(text))
}

/// Markdown as a quotation, whose end also ends any block left open in it. HTML and images become text.
pub(crate) fn quoted(markdown: &str) -> String {
    let lines = markdown.replace("\r\n", "\n");
    let quote = lines.trim_end().split(['\n', '\r']).map(|line| format!("> {line}")).collect::<Vec<_>>().join("\n");
    let (mut safe, mut done) = (String::new(), 0);
    for part in active_parts(&quote) {
        if part.start >= done {
            safe.extend([&quote[done..part.start], &escaped(&quote[part.clone()])]);
            done = part.end;
        }
    }
    safe += &quote[done..];
    // Escaping one part can change how its neighbours are read.
    if done == 0 || active_parts(&safe).next().is_none() { safe } else { fenced("markdown", markdown) }
}

fn active_parts(markdown: &str) -> impl Iterator<Item = Range<usize>> {
    Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter().filter_map(|(event, range)| {
        matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. })).then_some(range)
    })
}

fn escaped(text: &str) -> String {
    text.chars().flat_map(|c| "\\`*_[]<#|~&$".contains(c).then_some('\\').into_iter().chain([c])).collect()
}
