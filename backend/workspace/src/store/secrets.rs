//! Keeping keys and tokens out of text and out of the environment of commands.

use std::borrow::Cow;
use std::ffi::OsString;
use std::ops::Range;

/// Values to keep out of the environment of commands, and out of all that agents are shown.
pub type Secrets = std::sync::Arc<[String]>;

pub(crate) const REDACTED: &str = "[redacted]";

/// Shorter values are placeholders such as `ollama`, and hiding them would garble ordinary text.
const MIN_SECRET_BYTES: usize = 8;

/// A variable holds a secret if a word of its name ends in one of these.
const SECRET_ENDINGS: [&str; 10] =
    ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "AUTH", "AUTHORIZATION", "COOKIE"];
const SECRET_WORDS: [&str; 7] = ["BRAID", "PASS", "PAT", "DSN", "JWT", "WEBHOOK", "HEADER"];

fn real(secrets: &[String]) -> impl Iterator<Item = &str> {
    secrets.iter().map(|secret| secret.trim()).filter(|secret| secret.len() >= MIN_SECRET_BYTES)
}

/// `text` with `[redacted]` in place of every secret of eight bytes or more.
pub fn redact<'a>(text: &'a str, secrets: &[String]) -> Cow<'a, str> {
    let places = real(secrets)
        .flat_map(|secret| memchr::memmem::find_iter(text.as_bytes(), secret).map(|start| start..start + secret.len()));
    let mut places: Vec<Range<usize>> = places.collect();
    if places.is_empty() {
        return text.into();
    }
    places.sort_by_key(|place| place.start);
    let (mut clean, mut done) = (String::with_capacity(text.len()), 0);
    for place in places {
        if place.start >= done {
            clean.extend([&text[done..place.start], REDACTED]);
        }
        done = done.max(place.end);
    }
    (clean + &text[done..]).into()
}

/// How many bytes at the end of `text` could be the start of a secret whose rest is still to come.
pub(crate) fn unfinished(text: &str, secrets: &[String]) -> usize {
    let starts = real(secrets).flat_map(|secret| secret.char_indices().map(|(end, _)| &secret[..end]));
    starts.filter(|start| text.ends_with(start)).map(str::len).max().unwrap_or(0)
}

/// This process's environment, less every variable that holds one of `secrets` or looks like a credential.
pub fn safe_environment(secrets: &[String]) -> Vec<(OsString, OsString)> {
    let safe = |name: &str, value: &str| {
        !names_secret(&name.to_uppercase()) && !has_password(value) && !real(secrets).any(|s| value.contains(s))
    };
    std::env::vars_os().filter(|(name, value)| safe(&name.to_string_lossy(), &value.to_string_lossy())).collect()
}

fn names_secret(name: &str) -> bool {
    let secret = |word: &str| SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end));
    // This only names a socket, which `git push` outside the sandbox needs.
    if name == "SSH_AUTH_SOCK" {
        return false;
    }
    // Git fails if only part of the config that it is given through the environment is there.
    name == "GIT_CONFIG_COUNT"
        || name.starts_with("GIT_CONFIG_VALUE_")
        || name.ends_with("_PWD")
        || name.split(|c: char| !c.is_ascii_alphabetic()).any(|w| secret(w) || w.strip_suffix('S').is_some_and(secret))
}

/// Whether `value` holds an address such as `postgres://user:password@host`.
fn has_password(value: &str) -> bool {
    value.split("://").skip(1).any(|rest| rest.split('/').next().is_some_and(|authority| authority.contains('@')))
}
