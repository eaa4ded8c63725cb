//! The files of the page, from the folder that the build script names in `BRAID_PAGE`.

use axum::body::Bytes;

/// One of the page's files.
#[cfg(embedded_page)]
pub fn file(name: &str) -> Option<Bytes> {
    static FILES: include_dir::Dir<'_> = include_dir::include_dir!("$BRAID_PAGE");
    FILES.get_file(name).map(|file| Bytes::from_static(file.contents()))
}

/// One of the page's files. They all lie in one folder.
#[cfg(not(embedded_page))]
pub fn file(name: &str) -> Option<Bytes> {
    if name.contains('/') {
        return None;
    }
    std::fs::read(std::path::Path::new(env!("BRAID_PAGE")).join(name)).ok().map(Bytes::from)
}

/// The media type of one of the page's files. It has no space, so that it also fits in a `data:` URL.
pub fn media_type(name: &str) -> String {
    match mime_guess::from_path(name).first_raw() {
        Some(text) if text.starts_with("text/") => format!("{text};charset=utf-8"),
        other => other.unwrap_or("application/octet-stream").into(),
    }
}

#[test]
fn each_kind_of_file_in_the_page_has_its_media_type() {
    let types = ["a.html", "a.css", "a.js", "a.json", "a.svg", "a_bg.wasm", "a"].map(media_type);
    let text = ["text/html;charset=utf-8", "text/css;charset=utf-8", "text/javascript;charset=utf-8"];
    assert_eq!(types[..3], text);
    assert_eq!(types[3..], ["application/json", "image/svg+xml", "application/wasm", "application/octet-stream"]);
}
