//! Keeping keys and tokens out of text and out of the environment of commands.

use std::borrow::Cow;
use std::ffi::OsString;
use std::ops::Range;

/// Values to keep out of the environment of commands, and out of all that agents are shown.
pub type Secrets = std::sync::Arc<[String]>;

/// What takes the place of a secret.
pub const REDACTED: &str = "[redacted]";

/// Shorter values are placeholders such as `ollama`, and hiding them would garble ordinary text.
pub(crate) const MIN_SECRET_BYTES: usize = 8;

/// A variable holds a secret if a word of its name ends in one of these.
const SECRET_ENDINGS: [&str; 10] =
    ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "AUTH", "AUTHORIZATION", "COOKIE"];
const SECRET_WORDS: [&str; 9] = ["BRAID", "PASS", "PW", "PWD", "PAT", "DSN", "JWT", "WEBHOOK", "HEADER"];

/// What servers that need no key tell people to enter as one.
const PLACEHOLDERS: [&str; 11] = [
    "lm-studio",
    "lmstudio",
    "not-needed",
    "not-required",
    "no-key-required",
    "sk-no-key-required",
    "placeholder",
    "dummy-key",
    "anything",
    "whatever",
    "token-abc123",
];

/// Whether a key is a well-known stand-in for one, which nothing is gained by hiding.
pub(super) fn is_placeholder(key: &str) -> bool {
    PLACEHOLDERS.contains(&&*key.trim().to_lowercase().replace(['_', ' '], "-"))
}

/// Whether a value could as well be a word or a number in any other text.
pub(super) fn is_ordinary(value: &str) -> bool {
    let is_word = value.len() <= 12 && value.bytes().all(|byte| byte.is_ascii_lowercase() || b"-_".contains(&byte));
    value.len() < MIN_SECRET_BYTES || is_word || is_placeholder(value)
}

fn real(secrets: &[String]) -> impl Iterator<Item = &str> {
    secrets.iter().map(|secret| secret.trim()).filter(|secret| secret.len() >= MIN_SECRET_BYTES)
}

/// How much of a secret that is a whole assignment, such as `DB_PASSWORD=hunter2`, is only the name.
fn name_length(secret: &str) -> usize {
    let rest = secret.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let (name, value) = (&secret[..secret.len() - rest.len()], rest.trim_start_matches(['=', ':', ' ', '"', '\'']));
    let is_assigned = rest[..rest.len() - value.len()].contains(['=', ':']) && !value.is_empty();
    if is_assigned && names_secret(&name.to_uppercase()) { secret.len() - value.len() } else { 0 }
}

/// `text` with `[redacted]` in place of every secret of eight bytes or more, other than a placeholder such as
/// `lm-studio`.
pub fn redact<'a>(text: &'a str, secrets: &[String]) -> Cow<'a, str> {
    let places = real(secrets).flat_map(|secret| {
        let found = memchr::memmem::find_iter(text.as_bytes(), secret).filter(|_| !is_placeholder(secret));
        found.map(|start| start + name_length(secret)..start + secret.len())
    });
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

/// Whether [`redact`] would take anything out of content of any size, which need not be text. This blocks.
pub fn holds_secret(mut content: impl std::io::Read, secrets: &[String]) -> std::io::Result<bool> {
    const CHUNK_BYTES: u64 = 256 << 10;
    let secrets: Vec<&str> = real(secrets).filter(|secret| !is_placeholder(secret)).collect();
    let Some(overlap) = secrets.iter().map(|secret| secret.len()).max() else { return Ok(false) };
    let mut window = Vec::new();
    while std::io::copy(&mut std::io::Read::take(&mut content, CHUNK_BYTES), &mut window)? > 0 {
        if secrets.iter().any(|secret| memchr::memmem::find(&window, secret.as_bytes()).is_some()) {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(overlap));
    }
    Ok(false)
}

/// How many bytes at the end of `text` could be the start of a secret whose rest is still to come.
pub(crate) fn unfinished(text: &str, secrets: &[String]) -> usize {
    let starts = real(secrets).flat_map(|secret| secret.char_indices().map(|(end, _)| &secret[..end]));
    starts.filter(|start| text.ends_with(start)).map(str::len).max().unwrap_or(0)
}

/// This process's environment, less every variable that holds one of `secrets` or looks like a credential.
pub fn safe_environment(secrets: &[String]) -> Vec<(OsString, OsString)> {
    let safe = |name: &str, value: &str| {
        !is_withheld(&name.to_uppercase()) && !has_password(value) && redact(value, secrets) == value
    };
    std::env::vars_os().filter(|(name, value)| safe(&name.to_string_lossy(), &value.to_string_lossy())).collect()
}

fn is_withheld(variable: &str) -> bool {
    // Git fails if only part of the config that it is given through the environment is there.
    let is_git_config = variable == "GIT_CONFIG_COUNT" || variable.starts_with("GIT_CONFIG_VALUE_");
    // The first is the working folder. The second only names a socket, which `git push` outside the sandbox needs.
    is_git_config || names_secret(variable) && !["PWD", "SSH_AUTH_SOCK"].contains(&variable)
}

/// Whether any word of a name, which must be in upper case, speaks of a secret.
pub(crate) fn names_secret(name: &str) -> bool {
    let secret = |word: &str| SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end));
    name.split(|c: char| !c.is_ascii_alphabetic()).any(|w| secret(w) || w.strip_suffix('S').is_some_and(secret))
}

/// Whether `value` holds an address such as `postgres://user:password@host`.
fn has_password(value: &str) -> bool {
    value.split("://").skip(1).any(|rest| rest.split('/').next().is_some_and(|authority| authority.contains('@')))
}
