//! Serves the page's files: compressed ahead of time, and cached for good if their name holds a hash.

use super::access::host;
use super::problem::{Answer, Refusal};
use crate::page;
use axum::body::Bytes;
use axum::http::{HeaderMap, Method, Uri, header};
use axum::response::{IntoResponse, Response};

const PAGE_POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; \
    img-src 'self' blob: data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// The frame that shows a workspace's HTML has no origin, and can load nothing.
const PREVIEW_POLICY: &str = "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline'; \
    style-src 'unsafe-inline' data:; img-src data:; font-src data:; frame-ancestors 'self'";

/// Answers whatever no API route matches.
pub async fn serve(method: Method, uri: Uri, headers: HeaderMap) -> Answer<Response> {
    let name = uri.path().strip_prefix('/').filter(|name| !name.is_empty()).unwrap_or("index.html");
    let found = if method == Method::GET || method == Method::HEAD { smallest_copy(name, &headers) } else { None };
    let (encoding, bytes) =
        found.ok_or_else(|| Refusal::not_found("There is no such route. /api/openapi.json lists them all."))?;
    let media_type = page::media_type(name);
    let policy = if name == "preview.html" { PREVIEW_POLICY.into() } else { page_policy(&headers) };
    let headers = [
        (header::CONTENT_TYPE, media_type.as_str()),
        (header::CACHE_CONTROL, if has_hash(name) { "public, max-age=31536000, immutable" } else { "no-cache" }),
        (header::CONTENT_SECURITY_POLICY, &policy),
        (header::VARY, "accept-encoding"),
    ];
    Ok((headers, encoding.map(|encoding| [(header::CONTENT_ENCODING, encoding)]), bytes).into_response())
}

/// The page frames an agent's app on an opened port, which is another port of the host that the page came from.
fn page_policy(headers: &HeaderMap) -> String {
    let apps = match host(headers) {
        // A policy has no way to name an IPv6 address.
        Some(host) if host.host().starts_with('[') => "http:".into(),
        Some(host) => format!("http://{}:*", host.host()),
        None => String::new(),
    };
    format!("{PAGE_POLICY}; frame-src 'self' {apps}")
}

/// A file in the best encoding that the client accepts, and that encoding.
fn smallest_copy(name: &str, headers: &HeaderMap) -> Option<(Option<&'static str>, Bytes)> {
    for (encoding, suffix) in [("br", "br"), ("gzip", "gz")] {
        if accepts(headers, encoding)
            && let Some(bytes) = page::file(&format!("{name}.{suffix}"))
        {
            return Some((Some(encoding), bytes));
        }
    }
    Some((None, page::file(name)?))
}

fn accepts(headers: &HeaderMap, encoding: &str) -> bool {
    let values = headers.get_all(header::ACCEPT_ENCODING).into_iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).any(|item| {
        let (name, weight) = item.split_once(';').unwrap_or((item, ""));
        name.trim().eq_ignore_ascii_case(encoding) && weight.trim().trim_start_matches("q=").parse() != Ok(0.0)
    })
}

/// The build puts 8 to 16 hex digits in such a name.
fn has_hash(name: &str) -> bool {
    name.split(['-', '_', '.']).any(|part| part.len() >= 8 && part.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
