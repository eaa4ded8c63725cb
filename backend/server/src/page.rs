//! The files of the page, as the build script provided them.

use axum::body::Bytes;
use std::path::Path;

#[expect(dead_code, reason = "the build script chooses one of the two")]
enum Source {
    Embedded(&'static [(&'static str, &'static [u8])]),
    Folder(&'static str),
}

static SOURCE: Source = include!(concat!(env!("OUT_DIR"), "/page.rs"));

/// One of the page's files. They all lie in one folder.
pub fn file(name: &str) -> Option<Bytes> {
    match SOURCE {
        Source::Embedded(files) => files.iter().find(|file| file.0 == name).map(|file| Bytes::from_static(file.1)),
        Source::Folder(_) if name.contains('/') => None,
        Source::Folder(folder) => std::fs::read(Path::new(folder).join(name)).ok().map(Bytes::from),
    }
}

/// The media type of one of the page's files.
pub fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html;charset=utf-8",
        Some("css") => "text/css;charset=utf-8",
        Some("js") => "text/javascript;charset=utf-8",
        Some("json") => "application/json",
        Some("svg") => "image/svg+xml",
        Some("wasm") => "application/wasm",
        _ => "application/octet-stream",
    }
}
