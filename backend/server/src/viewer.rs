//! The page as one file that opens offline, for an HTML export to put its session in.

use crate::page;
use base64::{Engine, prelude::BASE64_STANDARD};
use std::collections::BTreeMap;

const OFFLINE_POLICY: &str = "default-src 'none'; script-src data: 'unsafe-inline' 'wasm-unsafe-eval'; \
    style-src data: 'unsafe-inline'; connect-src data:; img-src blob: data:; font-src data:; frame-src data:";

/// The page's index, with all the files that it needs inside it.
pub fn viewer() -> Option<String> {
    let index = String::from_utf8_lossy(&page::file("index.html")?).into_owned();
    // The glue and the loader of the page's parts import each other, which inline scripts can only do through a map.
    let glue = local_names(&index).find(|name| name.ends_with("-main.js"))?;
    let glue_text = String::from_utf8_lossy(&page::file(glue)?).into_owned();
    let imports: BTreeMap<_, _> =
        local_names(&glue_text).chain([glue]).filter_map(|name| Some((name, inline(name)?))).collect();
    let head = format!(
        r#"<head><meta http-equiv="Content-Security-Policy" content="{OFFLINE_POLICY}"><script type="importmap">{}</script>"#,
        serde_json::json!({ "imports": imports })
    );
    // Browsers warn about preloading what is inline.
    let index = index.replace(r#"rel="preload""#, r#"rel="alternate""#);
    Some(replace_local_names(&index, &inline).replacen("<head>", &head, 1))
}

/// One of the page's files as a `data:` address.
fn inline(name: &str) -> Option<String> {
    let mut content = page::file(name)?;
    if name.ends_with(".js") {
        let specifier =
            |name: &str| if name.ends_with(".js") { page::file(name).map(|_| name.to_owned()) } else { inline(name) };
        content = replace_local_names(&String::from_utf8_lossy(&content), &specifier).into();
    }
    Some(format!("data:{};base64,{}", page::media_type(name), BASE64_STANDARD.encode(content)))
}

/// The `NAME` of each `"./NAME"`, which is how the page's files refer to each other.
fn local_names(text: &str) -> impl Iterator<Item = &str> {
    text.split('"').filter_map(|part| part.strip_prefix("./"))
}

fn replace_local_names(text: &str, replacement: &dyn Fn(&str) -> Option<String>) -> String {
    let replace = |part: &str| part.strip_prefix("./").and_then(replacement).unwrap_or_else(|| part.into());
    text.split('"').map(replace).collect::<Vec<_>>().join("\"")
}
