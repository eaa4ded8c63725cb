//! Markdown as HTML in which a model's text is never markup, and nothing is fetched from elsewhere.

use super::inline::{self, is_external, link};
use super::maths::{self, Formula};
use super::{code, escape, links};
use crate::t;
use braid_shared::api::{Drawing, MAX_DRAWING_BYTES, Notation};
use braid_shared::{Text, mathml};
use pulldown_cmark::{
    Alignment, BlockQuoteKind, CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeWithOffset,
};
use std::cell::{Cell, RefCell};
use std::iter;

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

    /// The workspace path of the file that a link leads to, if there is known to be one.
    fn file(&self, _link: &str) -> Option<Text> {
        None
    }

    /// A formula's MathML or a local address for a diagram's image, once it has been drawn.
    fn drawing(&self, _drawing: &Drawing) -> Option<Text> {
        None
    }
}

impl Assets for () {}

/// What a document asks of its [`Assets`], so that all of it can be fetched at once.
#[derive(Default, PartialEq, Debug)]
pub struct Needs {
    /// Its links and images, and the words that may be paths.
    pub links: Vec<Text>,
    /// Its images.
    pub images: Vec<Text>,
    /// Its formulas.
    pub formulas: Vec<Drawing>,
}

impl Needs {
    /// Those of a document.
    pub fn of(markdown: &str) -> Self {
        let needs = RefCell::<Self>::default();
        html(markdown, &needs);
        needs.into_inner()
    }
}

impl Assets for RefCell<Needs> {
    fn image(&self, link: &str) -> Option<String> {
        self.borrow_mut().images.push(link.into());
        self.file(link);
        None
    }

    fn file(&self, link: &str) -> Option<Text> {
        self.borrow_mut().links.push(link.into());
        None
    }

    fn drawing(&self, drawing: &Drawing) -> Option<Text> {
        self.borrow_mut().formulas.extend((drawing.notation != Notation::Mermaid).then(|| drawing.clone()));
        None
    }
}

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

/// A formula as it is drawn, if it has been.
fn drawn_formula(drawing: &Drawing, assets: &dyn Assets) -> Option<String> {
    let mathml = mathml::inert(&assets.drawing(drawing)?)?;
    // A wide one scrolls, also by keyboard.
    let is_display = drawing.notation == Notation::DisplayMath;
    Some(if is_display { ["<span class=\"formula\" tabindex=\"0\">", &mathml, "</span>"].concat() } else { mathml })
}

/// Replaces each formula's mark in some HTML. A formula is used only once, since an entity can spell a mark.
fn replace_marks(html: &str, formulas: &mut [Option<Formula>], show: &dyn Fn(Formula) -> String) -> String {
    let mut replaced = String::with_capacity(html.len());
    for (at, piece) in html.split(maths::MARK).enumerate() {
        let index = piece.parse::<usize>().ok().filter(|_| at % 2 == 1);
        match index.and_then(|index| formulas.get_mut(index)?.take()) {
            Some(formula) => replaced.push_str(&show(formula)),
            None => replaced.push_str(piece),
        }
    }
    replaced
}

/// A fenced block: a diagram or a formula if it has been drawn, and otherwise code.
fn fenced_block(language: &str, text: &str, assets: &dyn Assets) -> String {
    let drawing = |notation| Drawing { notation, source: text.replace(inline::PADDING, "").into() };
    let diagram = |address: Text| {
        let picture = ["<div class=\"diagram\"><div tabindex=\"0\"><img src=\"", &address, "\" alt=\"", t!("Diagram")];
        let source = ["\"></div><details><summary>", t!("Source"), "</summary>"];
        [&template(&picture), &template(&source), &code_block(language, text, &()), "</details></div>"].concat()
    };
    let drawn = match language {
        _ if text.len() > MAX_DRAWING_BYTES => None,
        "mermaid" => assets.drawing(&drawing(Notation::Mermaid)).map(diagram),
        "math" => drawn_formula(&drawing(Notation::DisplayMath), assets),
        _ => None,
    };
    drawn.unwrap_or_else(|| code_block(language, text, assets))
}

/// An image of the workspace. Any other is its description, and a link unless it is inside one.
fn image(address: &str, description: &str, is_in_link: bool, assets: &dyn Assets) -> String {
    let is_local = !is_external(address);
    if is_local && let Some(source) = assets.image(links::split_lines(address).0) {
        return template(&["<img src=\"", &source, "\" alt=\"", description, "\">"]);
    }
    let label = template(&["", &t!("[image: {description}]", description)]);
    if is_in_link {
        return label;
    }
    let button = is_local.then(|| inline::file_button(address, &label, assets)).flatten();
    button.unwrap_or_else(|| [&link(address), &label, "</a>"].concat())
}

fn alert_title(alert: BlockQuoteKind) -> &'static str {
    match alert {
        BlockQuoteKind::Note => t!("Note"),
        BlockQuoteKind::Tip => t!("Tip"),
        BlockQuoteKind::Important => t!("Important"),
        BlockQuoteKind::Warning => t!("Warning"),
        BlockQuoteKind::Caution => t!("Caution"),
    }
}

fn code_block(language: &str, text: &str, assets: &dyn Assets) -> String {
    let mut html = template(&[
        "<div class=\"code-block\"><div class=\"code-head\"><span>",
        language,
        "</span><button type=\"button\" data-copy>",
        t!("Copy"),
        "</button></div><pre dir=\"ltr\"><code>",
    ]);
    let tokens = assets.tokens(language, text);
    for (at, line) in text.split_inclusive('\n').enumerate() {
        if at > 0 && at % CHUNK_LINES == 0 {
            html.push_str("</code><code class=\"chunk\">");
        }
        code::push_tokens(&mut html, line, tokens.get(at));
    }
    html + "</code></pre></div>"
}

/// Puts markup of our own where the library's would be unsafe or lacking.
struct Markup<'a> {
    assets: &'a dyn Assets,
    formulas: &'a mut [Option<Formula>],
    /// The end tag of the link that is open.
    link_end: Option<&'static str>,
    alignments: Vec<Alignment>,
    column: usize,
    cell: &'static str,
}

impl Markup<'_> {
    /// What stands for an event. For an element that is shown as a whole, this takes its content from `rest`.
    fn replace<'e>(&mut self, event: Event<'e>, rest: &mut dyn Iterator<Item = Event>, is_top: bool) -> Event<'e> {
        let assets = self.assets;
        let as_drawn = |formula: Formula| {
            let source = || template(&["<span class=\"literal\">", &formula.written, "</span>"]);
            drawn_formula(&formula.drawing, assets).unwrap_or_else(source)
        };
        // A block takes its direction from its text, and ignores the text of any inner element that has its own.
        let dir = if is_top { " dir=\"auto\"" } else { "" };
        let own = match event {
            Event::Text(text) if self.link_end.is_some() => {
                replace_marks(&template(&["", &text]), self.formulas, &as_drawn)
            }
            Event::Text(text) => replace_marks(&inline::linked(&text, assets), self.formulas, &as_drawn),
            Event::Code(text) if self.link_end.is_none() => inline::code(&text, assets),
            // A table's cell has no other way to break a line.
            Event::InlineHtml(tag) if matches!(&*tag, "<br>" | "<br/>" | "<br />") => "<br>".into(),
            Event::Html(text) | Event::InlineHtml(text) => return Event::Text(text),
            Event::Start(Tag::HtmlBlock) => template(&["<p class=\"literal\">", &inner_text(rest), "</p>"]),
            Event::Start(Tag::Paragraph) => format!("<p{dir}>"),
            Event::Start(Tag::List(None)) => format!("<ul{dir}>"),
            Event::Start(Tag::List(Some(first))) => format!("<ol{dir} start=\"{first}\">"),
            Event::Start(Tag::BlockQuote(None)) => format!("<blockquote{dir}>"),
            Event::Start(Tag::BlockQuote(Some(alert))) => {
                format!("<blockquote class=\"alert {alert:?}\"><strong>{}</strong>", alert_title(alert))
            }
            // The library would link a footnote by the address's fragment, which names the session.
            Event::FootnoteReference(name) => template(&["<sup>[", &name, "]</sup>"]),
            Event::Start(Tag::FootnoteDefinition(name)) => {
                template(&["<div class=\"footnote\"><span>[", &name, "]</span>"])
            }
            Event::Start(Tag::CodeBlock(kind)) => {
                let info = if let CodeBlockKind::Fenced(info) = &kind { info } else { "" };
                fenced_block(info.split([' ', ',']).next().unwrap_or_default(), &inner_text(rest), assets)
            }
            Event::Start(Tag::Link { link_type: LinkType::Email, dest_url, .. }) => {
                self.link_end = Some("</a>");
                link(&format!("mailto:{dest_url}"))
            }
            Event::Start(Tag::Link { dest_url, .. }) => {
                let button = (!is_external(&dest_url)).then(|| inline::file_button_start(&dest_url, assets)).flatten();
                self.link_end = Some(if button.is_some() { "</button>" } else { "</a>" });
                button.unwrap_or_else(|| link(&dest_url))
            }
            Event::End(TagEnd::Link) => self.link_end.take().unwrap_or_default().into(),
            Event::Start(Tag::Image { dest_url, .. }) => {
                image(&dest_url, &inner_text(rest), self.link_end.is_some(), assets)
            }
            Event::TaskListMarker(is_done) => {
                let (class, label) = if is_done { ("done", t!("done")) } else { ("queued", t!("to do")) };
                template(&["<span class=\"icon ", class, "\" role=\"img\" aria-label=\"", label, "\"></span> "])
            }
            // The library aligns cells with style attributes, which the content security policy forbids.
            Event::Start(Tag::Table(columns)) => {
                (self.alignments, self.column, self.cell) = (columns, 0, "th");
                "<table tabindex=\"0\">".into()
            }
            row @ Event::Start(Tag::TableRow) => {
                (self.column, self.cell) = (0, "td");
                return row;
            }
            Event::Start(Tag::TableCell) => {
                self.column += 1;
                let class = match self.alignments.get(self.column - 1) {
                    Some(Alignment::Right) => " class=\"right\"",
                    Some(Alignment::Center) => " class=\"center\"",
                    _ => "",
                };
                ["<", self.cell, class, ">"].concat()
            }
            Event::End(TagEnd::TableCell) => ["</", self.cell, ">"].concat(),
            other => return other,
        };
        Event::InlineHtml(own.into())
    }
}

/// Markdown that is ready to be rendered. Raw HTML shows as text, a remote image becomes a link, and a link is live only
/// if it leads to the web, to mail or to a file of the workspace.
pub struct Document {
    /// With a mark in the place of each formula.
    text: String,
    formulas: Vec<Option<Formula>>,
}

impl Document {
    /// Takes the formulas out.
    pub fn new(markdown: &str) -> Self {
        let (text, formulas) = maths::extract(markdown, OPTIONS);
        Self { text: inline::pad_emphasis(&text), formulas: formulas.into_iter().map(Some).collect() }
    }

    /// Its HTML, in chunks of whole blocks. Each is rendered when it is asked for.
    pub fn chunks<'a>(&'a mut self, assets: &'a dyn Assets) -> impl Iterator<Item = String> {
        let (start_tag, end_tag) = if self.text.len() > CHUNK_BYTES { (CHUNK, "</div>") } else { ("", "") };
        let mut parser = TextMergeWithOffset::new(Parser::new_ext(&self.text, OPTIONS).into_offset_iter()).peekable();
        let formulas = &mut self.formulas;
        let mut markup = Markup { assets, formulas, link_end: None, alignments: Vec::new(), column: 0, cell: "th" };
        iter::from_fn(move || {
            let start = parser.peek()?.1.start;
            let (depth, mut read) = (Cell::new(0), start);
            let mut events = iter::from_fn(|| {
                let (event, range) = parser.next_if(|_| depth.get() > 0 || read <= start + CHUNK_BYTES)?;
                depth.set(depth.get() + nesting(&event));
                read = range.end;
                Some(event)
            });
            let replaced = iter::from_fn(|| Some(markup.replace(events.next()?, &mut events, depth.get() == 1)));
            let mut html = String::from(start_tag);
            pulldown_cmark::html::push_html(&mut html, replaced);
            // What is left stands where no formula can be drawn, as in an attribute.
            let as_written = |formula: Formula| template(&["", &formula.written]);
            Some(replace_marks(&html, markup.formulas, &as_written).replace(inline::PADDING, "") + end_tag)
        })
    }
}

/// Renders a whole [`Document`].
pub fn html(markdown: &str, assets: &dyn Assets) -> String {
    Document::new(markdown).chunks(assets).collect()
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
