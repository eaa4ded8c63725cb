//! Long content, a page at a time: code, diffs, tables, search hits and terminals.

use crate::model::code::{self, Line};
use crate::model::{blame, files, table, terminal};
use crate::store::{self, navigation, resources};
use crate::view::reactive::{Local, html, when};
use crate::view::widgets::{button, group, hue};
use braid_shared::api::Authorship;
use braid_shared::{FileVersion, Text, text};
use leptos::prelude::*;

const TABLE_ROWS: usize = 100;
const TERMINAL_BYTES: usize = 32 * 1024;

/// The largest file that is fetched only to fill the gaps of its diff.
const SURROUNDINGS_BYTES: u64 = 256 * 1024;

/// `render` takes a number of pages, and gives their HTML and whether there is more.
fn paged(class: &'static str, render: Box<dyn Fn(usize) -> (String, bool) + Send + Sync>) -> AnyView {
    let (pages, more) = (Local::new(1), Local::new(0));
    let content = html(class, move || {
        let (html, has_more) = render(pages.get());
        more.set(has_more.into());
        html
    });
    let further = move || button("more", "Show more", move || pages.set(pages.peek().saturating_mul(4)));
    group("listing", vec![content, when(move || more.is_on(), further)])
}

fn highlighted<'a>(language: &str, lines: &mut dyn Iterator<Item = Line<'a>>, pages: usize) -> (String, bool) {
    let (lines, more) = code::paginate(lines, pages);
    (code::html(&lines, &tokens(language, &lines)), more)
}

fn tokens(language: &str, lines: &[Line]) -> Vec<Vec<u32>> {
    let source: String = lines.iter().flat_map(|line| [line.text, "\n"]).collect();
    resources::tokens(language, &source)
}

/// Code in some language, numbered from `first`.
pub fn code(language: &str, source: Text, first: usize) -> AnyView {
    let language = language.to_owned();
    paged("code", Box::new(move |pages| highlighted(&language, &mut code::numbered(&source, first), pages)))
}

/// Code beside the authors of its lines.
pub fn blamed(language: &str, source: Text, runs: Vec<Authorship>) -> AnyView {
    let language = language.to_owned();
    let render = move |pages| {
        let (lines, more) = code::paginate(&mut code::numbered(&source, 1), pages);
        let style = |author: &blame::Author| (hue(author.agent), navigation::link(author.agent, author.step));
        (blame::html(&lines, &tokens(&language, &lines), &runs, &store::session(&[]).state, &style), more)
    };
    paged("code", Box::new(render))
}

/// A unified diff of the file at `path`, which became `after` if that is known.
pub fn diff(path: &str, unified: Text, after: Option<FileVersion>) -> AnyView {
    let language = files::extension(path);
    let after = after.filter(|version| version.size <= SURROUNDINGS_BYTES).and_then(|version| version.hash);
    let render = move |pages| {
        let content = after.as_ref().and_then(|hash| resources::blob(hash)?.ok()).unwrap_or_default();
        highlighted(&language, &mut code::diff(&unified, &String::from_utf8_lossy(&content)).into_iter(), pages)
    };
    paged("code", Box::new(render))
}

/// What `grep` found for a pattern.
pub fn hits(output: Text, pattern: Text) -> AnyView {
    let render = move |pages| {
        let (lines, more) = code::paginate(&mut code::numbered(&output, 1), pages);
        (code::hits(&lines, &pattern), more)
    };
    paged("code", Box::new(render))
}

/// A CSV or TSV file.
pub fn table(source: Text, delimiter: u8) -> AnyView {
    paged("table", Box::new(move |pages| table::html(&source, delimiter, TABLE_ROWS.saturating_mul(pages))))
}

/// What a command printed.
pub fn terminal(output: Text) -> AnyView {
    let render = move |pages: usize| {
        let shown = text::head(&output, TERMINAL_BYTES.saturating_mul(pages));
        (terminal::html(shown), shown.len() < output.len())
    };
    paged("output", Box::new(render))
}
