//! Turns an HTTP answer into text for the model.

use super::client::failure;
use crate::{Output, ToolError};
use encoding_rs::{Encoding, UTF_8};
use htmd::options::{NestingDepthLimit, Options};
use mime::Mime;
use reqwest::{Response, header};
use std::collections::HashMap;

/// The converter recurses once for each level.
const MAX_DEPTH: usize = 200;
/// Far more than a real page leaves open. The parser's work on each tag grows with this number.
const MAX_OPEN_TAGS: usize = 5000;
/// Tags that need no end tag.
const SELF_ENDING: [&str; 16] =
    ["br", "hr", "img", "input", "link", "meta", "source", "wbr", "area", "p", "li", "dd", "dt", "tr", "td", "option"];
const NOT_PROSE: [&str; 7] = ["script", "style", "noscript", "template", "iframe", "svg", "img"];

pub(super) async fn read(mut response: Response, max_bytes: usize) -> Result<Output, ToolError> {
    let (status, url) = (response.status(), response.url().clone());
    let declared = response.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()?.parse().ok());
    let kind: Mime = declared.unwrap_or(mime::TEXT_PLAIN);
    if !is_text(&kind) {
        let message = format!("{url} answered {status} with {}, which is not text.", kind.essence_str());
        return Err(ToolError::Failed(message + " To get the file, download it with a command."));
    }
    let mut body = Vec::new();
    while body.len() <= max_bytes
        && let Some(chunk) = response.chunk().await.map_err(failure)?
    {
        body.extend_from_slice(&chunk);
    }
    let cut = if body.len() > max_bytes { format!(", first {max_bytes} bytes only") } else { String::new() };
    body.truncate(max_bytes);
    let text = tokio::task::spawn_blocking(move || convert(&body, &kind)).await.map_err(ToolError::failed)??;
    let text = format!("{url} ({status}{cut})\n\n{text}");
    Ok(Output { text, is_error: !status.is_success(), ..Output::default() })
}

fn is_text(kind: &Mime) -> bool {
    let format = kind.suffix().unwrap_or(kind.subtype()).as_str();
    let format = format.strip_prefix("x-").unwrap_or(format);
    kind.type_() == mime::TEXT || ["json", "ndjson", "xml", "javascript", "yaml", "toml", "sh"].contains(&format)
}

fn convert(body: &[u8], kind: &Mime) -> Result<String, ToolError> {
    let encoding = kind.get_param(mime::CHARSET).and_then(|label| Encoding::for_label(label.as_str().as_bytes()));
    let (text, ..) = encoding.unwrap_or(UTF_8).decode(body);
    if !matches!(kind.subtype().as_str(), "html" | "xhtml") {
        return Ok(text.into_owned());
    }
    let too_deep = || ToolError::failed("The page cannot be read, because its HTML is nested too deeply.");
    if has_too_many_open_tags(&text) {
        return Err(too_deep());
    }
    let options = Options {
        nesting_depth_limit: NestingDepthLimit::Error(MAX_DEPTH),
        pad_table_cells: false,
        bare_pre_as_code_block: true,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    let converter = htmd::HtmlToMarkdown::builder().options(options).skip_tags(NOT_PROSE.to_vec()).build();
    converter.convert(&*text).map_err(|_| too_deep())
}

/// An estimate in linear time, since parsing such a page would take quadratic time and cannot be stopped.
fn has_too_many_open_tags(html: &str) -> bool {
    let html = html.to_ascii_lowercase();
    let (mut open, mut total) = (HashMap::<&str, usize>::new(), 0);
    html.split('<').filter_map(|rest| Some(rest.split_once('>')?.0)).any(|tag| {
        let name = tag.trim_start_matches('/').split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
        if name.is_empty() || SELF_ENDING.contains(&name) || tag.ends_with('/') {
            return false;
        }
        let count = open.entry(name).or_default();
        total -= *count;
        *count = if tag.starts_with('/') { count.saturating_sub(1) } else { *count + 1 };
        total += *count;
        total > MAX_OPEN_TAGS
    })
}
