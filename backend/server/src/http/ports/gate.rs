//! Decides which requests reach an opened port, and keeps Braid's own secrets from the process behind it.

use crate::http::access::{AccessRules, host};
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use std::sync::Arc;

const ENTRY_PATH: &str = "/.braid/open/";
/// Browsers send a host's cookies to all of its ports, so the port is part of each name.
pub const COOKIE_PREFIX: &str = "braid_port_";

/// After a redirect, a frame's request would still come from Braid's page, and so look like any other origin's embed.
/// After this, it comes from the port's own origin.
const ENTER_FRAME: &str =
    r#"<!doctype html><meta name="referrer" content="no-referrer"><meta http-equiv="refresh" content="0;url=/">"#;

pub struct Gate {
    /// The port that the browser connects to.
    public_port: u16,
    secret: String,
    rules: Arc<AccessRules>,
}

impl Gate {
    pub fn new(public_port: u16, secret: String, rules: Arc<AccessRules>) -> Self {
        Self { public_port, secret, rules }
    }

    pub fn link(&self, host: &str) -> String {
        format!("http://{host}:{}{ENTRY_PATH}{}", self.public_port, self.secret)
    }

    /// Braid's own answer to a request, unless it may pass. One that may is left without Braid's secrets.
    pub fn check(&self, request: &mut Request) -> Option<Response> {
        let name = format!("{COOKIE_PREFIX}{}=", self.public_port);
        if request.uri().path().strip_prefix(ENTRY_PATH).is_some_and(|given| self.is_secret(given)) {
            // With `Strict`, a link from a static copy of the page would arrive without the cookie.
            let cookie = format!("{name}{}; Path=/; HttpOnly; SameSite=Lax", self.secret);
            let private = [("cache-control", "no-store"), ("cross-origin-opener-policy", "same-origin")];
            let onward = match is_for_frame(request.headers()) {
                true => Html(ENTER_FRAME).into_response(),
                false => Redirect::to("/").into_response(),
            };
            return Some(([(header::SET_COOKIE, cookie)], private, onward).into_response());
        }
        let headers = request.headers_mut();
        let (ours, others): (Vec<Vec<u8>>, _) =
            cookies(headers).partition(|it| it.starts_with(COOKIE_PREFIX.as_bytes()));
        let mut given = ours.iter().filter_map(|cookie| str::from_utf8(cookie).ok()?.strip_prefix(&name));
        if !given.any(|given| self.is_secret(given)) {
            return Some((StatusCode::FORBIDDEN, "Open this port from the session's page in Braid.").into_response());
        } else if is_foreign(headers) {
            return Some((StatusCode::FORBIDDEN, "Pages at other origins may not use this port.").into_response());
        }
        headers.remove(header::COOKIE);
        if let Some(others) = HeaderValue::from_bytes(&others.join(&b"; "[..])).ok().filter(|it| !it.is_empty()) {
            headers.insert(header::COOKIE, others);
        }
        if self.rules.has_token(headers) {
            headers.remove(header::AUTHORIZATION);
        }
        None
    }

    /// Hashes compare in constant time.
    fn is_secret(&self, given: &str) -> bool {
        blake3::hash(given.as_bytes()) == blake3::hash(self.secret.as_bytes())
    }
}

/// Each `name=value`, as bytes, since other programs' cookies must pass as they are.
fn cookies(headers: &HeaderMap) -> impl Iterator<Item = Vec<u8>> {
    let pairs =
        headers.get_all(header::COOKIE).into_iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    pairs.map(|pair| pair.trim_ascii().to_vec())
}

/// Whether the browser says that the answer is to fill a frame.
pub fn is_for_frame(headers: &HeaderMap) -> bool {
    headers.get("sec-fetch-dest").is_some_and(|destination| destination == "iframe")
}

/// Whether a page at another origin made the request. One on another port of this host has the cookie sent for it.
fn is_foreign(headers: &HeaderMap) -> bool {
    let own = host(headers).map(|host| format!("http://{host}")).unwrap_or_default();
    let says = |name: &str, values: &[&str]| headers.get(name).is_some_and(|given| values.iter().any(|it| given == it));
    // Scripts, images and frames are fetched without an `Origin`.
    let is_embedded = says("sec-fetch-site", &["same-site", "cross-site"]) && !says("sec-fetch-dest", &["document"]);
    is_embedded || headers.get(header::ORIGIN).is_some_and(|origin| *origin != own)
}
