//! Long content, a page at a time: code, diffs, tables, search hits and terminals.
//!
//! The HTML comes from `model`, where all text is escaped.

use crate::model::code::{self, Line};
use crate::model::{blame, files, table, terminal};
use crate::net::browser;
use crate::store::resources::{self, Origin};
use crate::store::{navigation, use_store};
use crate::t;
use crate::view::reactive::{Show, local_memo, local_signal};
use crate::view::widgets::{Button, hue_class};
use braid_shared::api::Authorship;
use braid_shared::{FileVersion, Text, text};
use leptos::prelude::*;
use serde_json::Value;
use std::sync::Arc;

const TABLE_ROWS: usize = 100;
const TERMINAL_BYTES: usize = 32 * 1024;

/// Each "Show more" multiplies the pages by this, so that the end of anything is a few clicks away.
const GROWTH: usize = 4;

/// The largest file that is fetched only to fill the gaps of its diff.
const SURROUNDINGS_BYTES: u64 = 256 * 1024;

/// The first pages of some content.
#[derive(PartialEq)]
struct Pages {
    html: String,
    has_more: bool,
}

/// `render` is given the number of pages to show.
fn paged(class: &'static str, render: Box<dyn Fn(usize) -> Pages + Send + Sync>) -> AnyView {
    let count = local_signal(1usize);
    let pages = local_memo(move || render(count.get()));
    view! {
        <div class="listing">
            <div class=class inner_html=move || pages.read().html.clone()></div>
            <Show when=move || pages.read().has_more>
                <Button class="more" on_click=move || count.set(count.get().saturating_mul(GROWTH))>{t!("Show more")}</Button>
            </Show>
        </div>
    }
    .into_any()
}

fn highlighted<'a>(language: &str, lines: &mut dyn Iterator<Item = Line<'a>>, pages: usize) -> Pages {
    let (lines, has_more) = code::paginate(lines, pages);
    Pages { html: code::html(&lines, &tokens(language, &lines)), has_more }
}

fn tokens(language: &str, lines: &[Line]) -> Vec<Vec<u32>> {
    let source: String = lines.iter().flat_map(|line| [line.text, "\n"]).collect();
    resources::tokens(language, &source)
}

/// Numbered lines, highlighted if they have a language.
#[component]
pub fn Code(
    #[prop(into)] source: Text,
    #[prop(optional, into)] language: String,
    #[prop(default = 1)] first_line: usize,
) -> impl IntoView {
    paged("code", Box::new(move |pages| highlighted(&language, &mut code::numbered(&source, first_line), pages)))
}

/// A JSON value, indented.
#[component]
pub fn Json(value: Arc<Value>) -> impl IntoView {
    view! { <Code language="json" source=browser::pretty(&value.to_string()) /> }
}

/// Code beside the authors of its lines.
#[component]
pub fn BlamedCode(language: String, source: Text, runs: Vec<Authorship>) -> impl IntoView {
    let style = |author: &blame::Author| (hue_class(author.agent), navigation::link(author.agent, author.step));
    let render = move |pages| {
        let (lines, has_more) = code::paginate(&mut code::numbered(&source, 1), pages);
        Pages { html: use_store().blame_html(&lines, &tokens(&language, &lines), &runs, &style), has_more }
    };
    paged("code", Box::new(render))
}

#[component]
pub fn UnifiedDiff(
    #[prop(into)] path: Text,
    #[prop(into)] diff: Text,
    /// What the file became, from which the lines between the hunks are filled in.
    #[prop(optional_no_strip)]
    after: Option<FileVersion>,
) -> impl IntoView {
    let language = files::extension(&path);
    let after =
        after.filter(|version| version.size <= SURROUNDINGS_BYTES).and_then(|version| version.hash).map(Origin::Stored);
    let render = move |pages| {
        let content = after.as_ref().and_then(|origin| resources::text(origin)?.ok()).unwrap_or_default();
        highlighted(&language, &mut code::diff(&diff, &content).into_iter(), pages)
    };
    paged("code", Box::new(render))
}

/// What `grep` found for a pattern.
#[component]
pub fn SearchHits(output: Text, pattern: Text) -> impl IntoView {
    let render = move |pages| {
        let (lines, has_more) = code::paginate(&mut code::numbered(&output, 1), pages);
        Pages { html: code::hits(&lines, &pattern), has_more }
    };
    paged("code", Box::new(render))
}

/// A CSV or TSV file.
#[component]
pub fn Table(source: Text, delimiter: u8) -> impl IntoView {
    let render = move |pages| {
        let (html, has_more) = table::html(&source, delimiter, TABLE_ROWS.saturating_mul(pages));
        Pages { html, has_more }
    };
    paged("table", Box::new(render))
}

/// What a command printed.
#[component]
pub fn TerminalOutput(output: Text) -> impl IntoView {
    let render = move |pages| {
        let shown = text::head(&output, TERMINAL_BYTES.saturating_mul(pages));
        Pages { html: terminal::html(shown), has_more: shown.len() < output.len() }
    };
    paged("output", Box::new(render))
}
