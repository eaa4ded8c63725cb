//! JSON that borrows its text, so that neither a request nor a chunk is copied on its way.

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, value::RawValue};
use std::borrow::Cow;
use std::fmt::Display;

/// A value to be written. Build objects with [`object!`].
pub enum Json<'a> {
    /// A field with this value is left out.
    Absent,
    Bool(bool),
    Str(Cow<'a, str>),
    Value(&'a Value),
    /// A value written inside a string.
    Encoded(&'a Value),
    /// A string that is made as it is written.
    Shown(Box<dyn Display + 'a>),
    Array(Vec<Json<'a>>),
    Object(Vec<(&'a str, Json<'a>)>),
}

macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::json::Json::Object(vec![$(($key, $crate::json::Json::from($value))),*])
    };
}
pub(crate) use object;

impl<'a> Json<'a> {
    /// Adds a field to an object.
    pub fn set(&mut self, key: &'a str, value: impl Into<Json<'a>>) {
        if let Self::Object(fields) = self {
            fields.push((key, value.into()));
        }
    }

    /// An array, or nothing where a provider would refuse an empty one.
    pub fn unless_empty(items: impl IntoIterator<Item = Json<'a>>) -> Self {
        let items: Vec<_> = items.into_iter().collect();
        if items.is_empty() { Self::Absent } else { Self::Array(items) }
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Absent => serializer.serialize_none(),
            Self::Bool(value) => serializer.serialize_bool(*value),
            Self::Str(text) => serializer.serialize_str(text),
            Self::Value(value) => value.serialize(serializer),
            Self::Encoded(value) => serializer.collect_str(value),
            Self::Shown(text) => serializer.collect_str(text),
            Self::Array(items) => serializer.collect_seq(items),
            Self::Object(fields) => {
                let present = fields.iter().filter(|(_, value)| !matches!(value, Self::Absent));
                serializer.collect_map(present.map(|(key, value)| (key, value)))
            }
        }
    }
}

macro_rules! from {
    ($($source:ty => $variant:ident,)*) => {$(
        impl<'a> From<$source> for Json<'a> {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

from! {
    bool => Bool,
    &'a str => Str,
    &'a String => Str,
    String => Str,
    &'a Value => Value,
    Vec<Json<'a>> => Array,
}

impl<'a, T: Into<Json<'a>>> From<Option<T>> for Json<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, Into::into)
    }
}

/// A field whose type depends on the event. It is read on demand, so that an unknown event cannot fail.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct Deferred<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Deferred<'a> {
    pub fn read<T: Default + Deserialize<'a>>(&self) -> serde_json::Result<T> {
        self.0.map_or_else(|| Ok(T::default()), |json| serde_json::from_str(json.get()))
    }
}

/// A string field of a chunk, borrowed unless it has escapes. Absent and null both read as empty.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct Field<'a>(#[serde(borrow)] Option<Borrowed<'a>>);

/// Serde borrows a `Cow` only where it is a field's whole type.
#[derive(Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

impl Field<'_> {
    pub fn is_present(&self) -> bool {
        self.0.is_some()
    }

    /// An owned copy, unless it is empty.
    pub fn kept(&self) -> Option<String> {
        (!self.is_empty()).then(|| self.to_string())
    }
}

impl std::ops::Deref for Field<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        self.0.as_ref().map_or("", |text| &text.0)
    }
}
