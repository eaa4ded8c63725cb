//! Markdown as HTML in which a model's text is never markup, and nothing is fetched from elsewhere.

use super::inline::{self, is_external, link};
use super::{code, escape};
use braid_shared::Text;
use pulldown_cmark::{Alignment, CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeWithOffset};
use std::cell::Cell;

const OPTIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_FOOTNOTES)
    .union(Options::ENABLE_GFM);

/// While a reply streams, an open block longer than this is shown in pieces, so that it is not parsed again whole.
const OPEN_BLOCK_BYTES: usize = 8 * 1024;

/// A long document is wrapped in chunks of about this size, which the browser lays out only when they come into view.
pub const CHUNK_BYTES: usize = 16 * 1024;

/// The start of such a chunk.
pub const CHUNK: &str = "<div class=\"markdown chunk\">";

const CHUNK_LINES: usize = 300;

/// What a document needs from outside its text.
pub trait Assets {
    /// The tokens of some code, if they are known yet.
    fn tokens(&self, _language: &str, _code: &str) -> Vec<Vec<u32>> {
        Vec::new()
    }

    /// A local address for an image in the workspace, if there is one yet.
    fn image(&self, _path: &str) -> Option<String> {
        None
    }

    /// The workspace path of the file that a link leads to, if the session has kept that file.
    fn file(&self, _link: &str) -> Option<Text> {
        None
    }
}

impl Assets for () {}

/// The text inside the element that has just started, up to its end.
fn inner_text(parser: &mut dyn Iterator<Item = Event>) -> String {
    let (mut text, mut depth) = (String::new(), 1);
    while depth > 0 {
        match parser.next() {
            Some(Event::Start(_)) => depth += 1,
            Some(Event::End(_)) | None => depth -= 1,
            Some(Event::Text(piece) | Event::Code(piece) | Event::Html(piece)) => text.push_str(&piece),
            Some(_) => {}
        }
    }
    text
}

/// Markup of our own, whose every second part is text.
fn template(parts: &[&str]) -> String {
    let mut html = String::new();
    for (at, part) in parts.iter().enumerate() {
        if at % 2 == 0 { html.push_str(part) } else { escape(&mut html, part) }
    }
    html
}

fn code_block(language: &str, text: &str, assets: &dyn Assets) -> String {
    let head = "</span><button type=\"button\" data-copy>Copy</button></div><pre dir=\"ltr\"><code>";
    let mut html = template(&["<div class=\"code-block\"><div class=\"code-head\"><span>", language, head]);
    let tokens = assets.tokens(language, text);
    for (at, line) in text.split_inclusive('\n').enumerate() {
        if at > 0 && at % CHUNK_LINES == 0 {
            html.push_str("</code><code class=\"chunk\">");
        }
        code::push_tokens(&mut html, line, tokens.get(at));
    }
    html + "</code></pre></div>"
}

/// Renders a document. Raw HTML shows as text, a remote image becomes a link, and a link is live only if it leads
/// to the web, to mail or to a file of the session.
pub fn html(markdown: &str, assets: &dyn Assets) -> String {
    let markdown = &inline::pad_emphasis(markdown);
    let (depth, read, mut chunk_start) = (Cell::new(0), Cell::new(0), 0);
    let mut parser =
        TextMergeWithOffset::new(Parser::new_ext(markdown, OPTIONS).into_offset_iter()).map(|(event, range)| {
            depth.set(depth.get() + nesting(&event));
            read.set(range.end);
            event
        });
    let (mut alignments, mut column, mut cell, mut in_link) = (Vec::new(), 0, "th", false);
    let events = std::iter::from_fn(|| {
        if depth.get() == 0 && read.get() > chunk_start + CHUNK_BYTES {
            chunk_start = read.get();
            return Some(Event::InlineHtml(["</div>", CHUNK].concat().into()));
        }
        let event = parser.next()?;
        // A block takes its direction from its text, and ignores the text of any inner element that has its own.
        let dir = if depth.get() == 1 { " dir=\"auto\"" } else { "" };
        let own = match event {
            Event::Text(text) if !in_link => inline::linked(&text),
            // A table's cell has no other way to break a line.
            Event::InlineHtml(tag) if matches!(&*tag, "<br>" | "<br/>" | "<br />") => "<br>".into(),
            Event::Html(text) | Event::InlineHtml(text) => return Some(Event::Text(text)),
            Event::Start(Tag::HtmlBlock) => template(&["<p class=\"literal\">", &inner_text(&mut parser), "</p>"]),
            Event::Start(Tag::Paragraph) => format!("<p{dir}>"),
            Event::Start(Tag::List(None)) => format!("<ul{dir}>"),
            Event::Start(Tag::List(Some(first))) => format!("<ol{dir} start=\"{first}\">"),
            Event::Start(Tag::BlockQuote(None)) => format!("<blockquote{dir}>"),
            Event::Start(Tag::BlockQuote(Some(alert))) => {
                format!("<blockquote class=\"alert {alert:?}\"><strong>{alert:?}</strong>")
            }
            // The library would link a footnote by the address's fragment, which names the session.
            Event::FootnoteReference(name) => template(&["<sup>[", &name, "]</sup>"]),
            Event::Start(Tag::FootnoteDefinition(name)) => {
                template(&["<div class=\"footnote\"><span>[", &name, "]</span>"])
            }
            Event::Start(Tag::CodeBlock(kind)) => {
                let info = if let CodeBlockKind::Fenced(info) = &kind { info } else { "" };
                code_block(info.split([' ', ',']).next().unwrap_or_default(), &inner_text(&mut parser), assets)
            }
            Event::Start(Tag::Link { link_type: LinkType::Email, dest_url, .. }) => link(&format!("mailto:{dest_url}")),
            Event::Start(Tag::Link { dest_url, .. }) => {
                match (!is_external(&dest_url)).then(|| assets.file(&dest_url)).flatten() {
                    Some(path) => template(&[
                        "<button type=\"button\" data-file=\"",
                        &path,
                        "\">",
                        &inner_text(&mut parser),
                        "</button>",
                    ]),
                    None => {
                        in_link = true;
                        link(&dest_url)
                    }
                }
            }
            Event::End(TagEnd::Link) => {
                in_link = false;
                "</a>".into()
            }
            Event::Start(Tag::Image { dest_url, .. }) => {
                let description = inner_text(&mut parser);
                match Some(&dest_url).filter(|path| !is_external(path)).and_then(|path| assets.image(path)) {
                    Some(source) => template(&["<img src=\"", &source, "\" alt=\"", &description, "\">"]),
                    None => link(&dest_url) + &template(&["[image: ", &description, "]</a>"]),
                }
            }
            Event::TaskListMarker(true) => "<span class=\"icon done\" role=\"img\" aria-label=\"done\"></span> ".into(),
            Event::TaskListMarker(_) => "<span class=\"icon queued\" role=\"img\" aria-label=\"to do\"></span> ".into(),
            // The library aligns cells with style attributes, which the content security policy forbids.
            Event::Start(Tag::Table(columns)) => {
                (alignments, column, cell) = (columns, 0, "th");
                "<table tabindex=\"0\">".into()
            }
            row @ Event::Start(Tag::TableRow) => {
                (column, cell) = (0, "td");
                return Some(row);
            }
            Event::Start(Tag::TableCell) => {
                column += 1;
                let class = match alignments.get(column - 1) {
                    Some(Alignment::Right) => " class=\"right\"",
                    Some(Alignment::Center) => " class=\"center\"",
                    _ => "",
                };
                ["<", cell, class, ">"].concat()
            }
            Event::End(TagEnd::TableCell) => ["</", cell, ">"].concat(),
            other => return Some(other),
        };
        Some(Event::InlineHtml(own.into()))
    });
    let (start, end) = if markdown.len() > CHUNK_BYTES { (CHUNK, "</div>") } else { ("", "") };
    let mut html = String::from(start);
    pulldown_cmark::html::push_html(&mut html, events);
    html.replace(inline::PADDING, "") + end
}

fn nesting(event: &Event) -> i32 {
    i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)))
}

/// Renders a growing text so that each piece costs as much as the block that is still open.
#[derive(Default)]
pub struct Stream {
    settled: usize,
    fence: String,
}

impl Stream {
    /// Takes the whole text so far. Returns the HTML that has become final since the last call, and that of the rest.
    pub fn advance(&mut self, text: &str) -> (String, String) {
        let open = [&self.fence, text.get(self.settled..).unwrap_or_default()].concat();
        // An unfinished line may yet turn out to belong to the block before it, so only whole lines settle anything.
        let whole_lines = open.rfind('\n').map_or(0, |at| at + 1);
        let (mut depth, mut last, mut fenced) = (0, 0, false);
        for (event, range) in Parser::new_ext(&open[..whole_lines], OPTIONS).into_offset_iter() {
            if depth == 0 {
                last = open[..range.start].rfind('\n').map_or(0, |at| at + 1);
                fenced = matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))));
            }
            depth += nesting(&event);
        }
        let (mut cut, mut fence) = (last, String::new());
        if open.len() - last > OPEN_BLOCK_BYTES {
            cut = if open.len() - whole_lines > OPEN_BLOCK_BYTES { open.len() } else { whole_lines };
            let mut lines = open[last..cut].split_inclusive('\n');
            let (opener, closer) = (lines.next().unwrap_or_default(), lines.next_back().unwrap_or_default().trim());
            if fenced && !(closer.len() >= 3 && opener.trim_start().starts_with(closer)) {
                fence = opener.into();
            }
        }
        if cut <= self.fence.len() {
            return (String::new(), html(&open, &()));
        }
        self.settled += cut - self.fence.len();
        self.fence = fence;
        (html(&open[..cut], &()), html(&[&self.fence, &open[cut..]].concat(), &()))
    }
}
