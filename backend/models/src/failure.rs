//! Works out why an attempt failed, from the many ways in which servers say so.

use braid_shared::text;
use reqwest::header::HeaderMap;
use serde_json::Value;
use std::time::{Duration, SystemTime};

/// Wording is no part of any provider's contract, so each one's is listed, in lower case.
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceeds the context window",
    "prompt is too long",
    "exceed context limit",
    "model_context_window_exceeded",
    "too large for model with",
    "maximum context length",
    "exceeded model token limit",
    "range of input length should be",
    "exceeds the maximum number of tokens allowed",
    "longer than the context length",
    "exceed_context_size_error",
    "exceeds the available context size",
    "context size has been exceeded",
    "prompt exceeds max length",
    "maximum prompt length is",
];

/// What stands just before the window's size in those messages.
const BEFORE_WINDOW: &[&str] = &[
    "\"n_ctx\":",
    "maximum context length is",
    "maximum prompt length is",
    "too large for model with",
    "exceeded model token limit:",
    "input length should be [1,",
    "tokens allowed (",
    "tokens >",
];

const NO_CREDIT: &[&str] =
    &["insufficient_quota", "enforced_spend_limit_reached", "credit balance", "insufficient balance"];
const BAD_KEY: &[&str] = &["api key", "api_key", "api-key", "authentication_error"];
const BAD_SIGNATURE: &[&str] = &["signature", "bound to a different conversation", "encrypted content"];
const BAD_IMAGE: &[&str] = &["image", "multimodal", "multi-modal"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Unreachable,
    /// A fault of the server or the connection that may pass.
    Transient,
    /// A stream that is damaged, or in another protocol.
    Unreadable,
    RateLimited,
    /// With the window's size, if the server named it.
    Overflow(Option<u64>),
    Key,
    Credit,
    NotFound,
    /// A redirect, a web page, or anything else that a model server would not send.
    NotAnApi,
    /// The provider's filter stopped the reply.
    Filtered,
    Invalid,
}

/// One failed attempt.
#[derive(Debug)]
pub struct Failure {
    pub kind: Kind,
    /// The server's words, or ours. They may quote the key.
    pub message: String,
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), status: None, retry_after: None }
    }

    /// A reply whose finish reason is no proper end.
    pub fn ended(reason: &str) -> Self {
        let kind = match reason {
            "content_filter" | "refusal" | "sensitive" => Kind::Filtered,
            "model_context_window_exceeded" => Kind::Overflow(None),
            _ => Kind::Transient,
        };
        Self::new(kind, format!("the reply ended with `{}`", text::headline(reason, 100)))
    }

    /// An error in an HTTP answer or, without a status, in the middle of a stream.
    pub fn reported(status: Option<u16>, body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let error = ["/0", "/response", "/error"]
            .iter()
            .fold(&json, |outer, wrapper| outer.pointer(wrapper).filter(|inner| !inner.is_null()).unwrap_or(outer));
        let message = match error.get("message").or(error.get("detail")).unwrap_or(error) {
            Value::String(message) => message.clone(),
            Value::Null => body.into(),
            other => other.to_string(),
        };
        // OpenRouter passes on the words of the provider behind it.
        let upstream = error.pointer("/metadata/raw").and_then(Value::as_str).map(|raw| format!(": {raw}"));
        let words = if error.is_null() { body.to_lowercase() } else { error.to_string().to_lowercase() };
        let code = error["code"].as_u64().and_then(|code| u16::try_from(code).ok()).filter(|c| (400..600).contains(c));
        let kind = classify(status.or(code), &words);
        Self { status, ..Self::new(kind, message + &upstream.unwrap_or_default()) }
    }

    /// Takes the server's advice on whether and when to try again.
    pub fn advised(mut self, headers: &HeaderMap) -> Self {
        let header = |name| headers.get(name)?.to_str().ok().map(str::trim);
        let seconds = |name, scale: f64| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * scale).ok();
        let date = || httpdate::parse_http_date(header("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
        self.retry_after = seconds("retry-after-ms", 1e-3).or(seconds("retry-after", 1.0)).or_else(date);
        match (header("x-should-retry"), self.kind) {
            (Some("true"), Kind::Invalid | Kind::NotFound) => self.kind = Kind::Transient,
            (Some("false"), Kind::Transient | Kind::RateLimited) => self.kind = Kind::Invalid,
            _ => {}
        }
        self
    }

    pub fn may_pass(&self) -> bool {
        matches!(self.kind, Kind::Unreachable | Kind::Transient | Kind::Unreadable | Kind::RateLimited)
    }

    /// Whether the request might succeed without its images. llama.cpp refuses them with a 500.
    pub fn blames_images(&self) -> bool {
        let refused = matches!(self.kind, Kind::Invalid | Kind::NotFound) || self.status == Some(500);
        self.status == Some(413) || refused && mentions(&self.message.to_lowercase(), BAD_IMAGE)
    }

    /// Whether the request might succeed without its signatures.
    pub fn blames_signatures(&self) -> bool {
        self.kind == Kind::Invalid && mentions(&self.message.to_lowercase(), BAD_SIGNATURE)
    }
}

fn classify(status: Option<u16>, words: &str) -> Kind {
    match status {
        Some(200..400) => Kind::NotAnApi,
        Some(402) => Kind::Credit,
        _ if mentions(words, NO_CREDIT) => Kind::Credit,
        Some(429) => Kind::RateLimited,
        _ if mentions(words, OVERFLOW) => Kind::Overflow(window(words)),
        Some(413) => Kind::Overflow(None),
        Some(401 | 403) => Kind::Key,
        Some(400) if mentions(words, BAD_KEY) => Kind::Key,
        Some(404 | 405) => Kind::NotFound,
        Some(408 | 409 | 500..) => Kind::Transient,
        Some(_) => Kind::Invalid,
        None if words.contains("rate_limit") => Kind::RateLimited,
        None if mentions(words, &["invalid_request", "invalid_prompt"]) => Kind::Invalid,
        None => Kind::Transient,
    }
}

fn mentions(words: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| words.contains(phrase))
}

fn window(words: &str) -> Option<u64> {
    BEFORE_WINDOW.iter().find_map(|before| {
        let number =
            words.split_once(before)?.1.trim_start().split(|c: char| !c.is_ascii_digit() && c != ',').next()?;
        number.replace(',', "").parse().ok().filter(|&tokens| tokens >= 256)
    })
}

/// An error with its causes, which is where reqwest says what really happened.
pub fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let causes: Vec<_> = std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    causes[causes.len().saturating_sub(2)..].join(": ")
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::new(Kind::Unreadable, format!("part of the reply could not be read: {error}"))
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let kind = if error.is_connect() { Kind::Unreachable } else { Kind::Transient };
        Self::new(kind, with_causes(&error.without_url()))
    }
}
