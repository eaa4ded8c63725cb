//! JSON kept as text, so that `19.50` and an id of thirty digits come out as they went in.

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Value, from_str};
use std::borrow::Cow;
use std::fmt;

/// The fields of an object, in order, each value as it is spelled.
#[derive(Default)]
pub(super) struct Fields<'a>(pub Vec<(String, &'a str)>);

impl<'a> Fields<'a> {
    /// None unless the text is one JSON object.
    pub fn of(text: &'a str) -> Option<Self> {
        text.starts_with('{').then(|| from_str(text).ok()).flatten()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    /// Of two fields with one name the last counts, as it did when the object was validated.
    pub fn get(&self, wanted: &str) -> Option<&'a str> {
        self.0.iter().rfind(|(name, _)| name == wanted).map(|(_, value)| *value)
    }
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, value)) = map.next_entry::<String, &RawValue>()? {
            self.0.push((name, value.get()));
        }
        Ok(self)
    }
}

/// The object with these fields, whose values are JSON already.
pub(super) fn object<'a>(fields: impl IntoIterator<Item = (&'a str, impl fmt::Display)>) -> String {
    let fields: Vec<String> = fields.into_iter().map(|(name, value)| format!("{}:{value}", quoted(name))).collect();
    format!("{{{}}}", fields.join(","))
}

pub(super) fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// A value as a person would write it in a cell: a string without its quotes, and nothing for null.
pub(super) fn plain(json: &str) -> Cow<'_, str> {
    match json {
        "null" => "".into(),
        _ if json.starts_with('"') => from_str::<String>(json).map_or(json.into(), Cow::Owned),
        _ => json.into(),
    }
}

/// Valid JSON without its white space and needless escapes, and with the secrets in it masked.
pub(super) fn compact(json: &str, secrets: &[String]) -> String {
    let mut compact = String::with_capacity(json.len());
    let mut rest = json.trim_start();
    while let Some(first) = rest.chars().next() {
        let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
        let length = if first == '"'
            && let Some(Ok(string)) = strings.next()
        {
            compact += &quoted(&braid_workspace::redact(&string, secrets));
            strings.byte_offset()
        } else {
            let is_in_literal = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
            let length = rest.find(|c| !is_in_literal(c)).unwrap_or(rest.len()).max(first.len_utf8());
            match braid_workspace::redact(&rest[..length], secrets) {
                Cow::Borrowed(token) => compact += token,
                Cow::Owned(masked) => compact += &quoted(&masked),
            }
            length
        };
        rest = rest[length..].trim_start();
    }
    compact
}
