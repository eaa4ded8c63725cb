//! Puts foreign text into a document so that it stays text: it cannot add HTML, load an image, link to a script,
//! swallow what follows or command a terminal.

use braid_shared::text::is_control;
use pulldown_cmark::{Event, Options, Parser, Tag};
use std::ops::Range;

const SAFE_SCHEMES: [&str; 3] = ["http", "https", "mailto"];

/// The same JSON, with the controls that it allows in a string spelled out as it spells the others.
pub fn inert_json(json: &str) -> String {
    spell_out(json, |control| format!("\\u{:04x}", u32::from(control)))
}

/// Text as Markdown on one line, with no markup.
pub fn inline(text: &str) -> String {
    escaped(&visible(&text.replace(['\r', '\n'], " ")))
}

/// Text in a code block that nothing in it can close.
pub(crate) fn fenced(language: &str, text: &str) -> String {
    let text = &visible(text);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.strip_suffix('\n').unwrap_or(text))
}

/// Markdown as a quotation, whose end also ends any block left open in it. Its active parts become text.
pub(crate) fn quoted(markdown: &str) -> String {
    let lines = visible(markdown);
    let quote = lines.trim_end().split('\n').map(|line| format!("> {line}")).collect::<Vec<_>>().join("\n");
    let (mut safe, mut done) = (String::new(), 0);
    for part in active_parts(&quote) {
        if part.start >= done {
            safe.extend([&quote[done..part.start], &escaped(&quote[part.clone()])]);
            done = part.end;
        }
    }
    safe += &quote[done..];
    // Escaping one part can change how its neighbours are read.
    if done == 0 || active_parts(&safe).is_empty() { safe } else { fenced("markdown", markdown) }
}

/// Where it has HTML, an image, an unsafe link or a link's definition, in order. A definition holds for the whole
/// document, so it could make a link or an image of another message's text.
fn active_parts(markdown: &str) -> Vec<Range<usize>> {
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter();
    let mut parts: Vec<_> = events.reference_definitions().iter().map(|(_, it)| it.span.clone()).collect();
    parts.extend(events.filter_map(|(event, range)| match event {
        Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => Some(range),
        Event::Start(Tag::Link { dest_url, .. }) if !is_safe_address(&dest_url) => Some(range),
        _ => None,
    }));
    parts.sort_by_key(|part| part.start);
    parts
}

fn is_safe_address(address: &str) -> bool {
    let scheme = address.split(['/', '?', '#']).next().and_then(|start| start.split_once(':'));
    scheme.is_none_or(|(scheme, _)| SAFE_SCHEMES.iter().any(|safe| scheme.eq_ignore_ascii_case(safe)))
}

/// This comes before Markdown is parsed, since a control character can keep a link from being read as one.
fn visible(text: &str) -> String {
    spell_out(&text.replace("\r\n", "\n"), |control| control.escape_default().to_string())
}

fn spell_out(text: &str, spelling: impl Fn(char) -> String) -> String {
    let mut inert = String::with_capacity(text.len());
    for character in text.chars() {
        if is_control(character) {
            inert += &spelling(character);
        } else {
            inert.push(character);
        }
    }
    inert
}

fn escaped(text: &str) -> String {
    text.chars().flat_map(|c| "\\`*_[]<#|~&$".contains(c).then_some('\\').into_iter().chain([c])).collect()
}
