//! Counts a file's values before it is parsed, since a value of two bytes can take a hundred in memory.

use super::Error;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use std::fmt;

/// The most JSON values in a file, other than its token ids and log probabilities.
pub(super) const MAX_VALUES: usize = 2_000_000;
/// The most of them that may be objects, which cost several times as much.
pub(super) const MAX_OBJECTS: usize = 400_000;

/// Refuses a file that is past either limit, without holding any of it in memory.
pub(super) fn check(text: &str) -> Result<(), Error> {
    let mut count = Count::default();
    let counter = Counter { count: &mut count, at: Position::Trajectory };
    match counter.deserialize(&mut serde_json::Deserializer::from_str(text)) {
        Ok(()) => Ok(()),
        Err(_) if count.is_over() => Err(Error::TooManyValues),
        Err(error) => Err(Error::Format(error.to_string())),
    }
}

#[derive(Default)]
struct Count {
    values: usize,
    objects: usize,
}

impl Count {
    fn is_over(&self) -> bool {
        self.values > MAX_VALUES || self.objects > MAX_OBJECTS
    }
}

/// Where in a file a value is, as far as it takes to recognise a step's lists of tokens.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    Trajectories,
    Trajectory,
    Steps,
    Step,
    Metrics,
    /// These can be most of a real file. The import passes over them, so they cost nothing.
    Tokens,
    Elsewhere,
}

impl Position {
    fn field(self, name: &str) -> Self {
        match (self, name) {
            (Self::Trajectory, "subagent_trajectories") => Self::Trajectories,
            (Self::Trajectory, "steps") => Self::Steps,
            (Self::Step, "metrics") => Self::Metrics,
            (Self::Metrics, "prompt_token_ids" | "completion_token_ids" | "logprobs") => Self::Tokens,
            _ => Self::Elsewhere,
        }
    }

    fn item(self) -> Self {
        match self {
            Self::Trajectories => Self::Trajectory,
            Self::Steps => Self::Step,
            _ => Self::Elsewhere,
        }
    }
}

/// Counts one value and everything in it.
struct Counter<'a> {
    count: &'a mut Count,
    at: Position,
}

impl<'de> DeserializeSeed<'de> for Counter<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        if self.at == Position::Tokens {
            return json.deserialize_ignored_any(IgnoredAny).map(drop);
        }
        self.count.values += 1;
        json.deserialize_any(Counter { count: self.count, at: self.at })?;
        if self.count.is_over() { Err(de::Error::custom("too many values")) } else { Ok(()) }
    }
}

impl<'de> Visitor<'de> for Counter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        self.count.objects += 1;
        while let Some(name) = fields.next_key::<String>()? {
            fields.next_value_seed(Counter { count: self.count, at: self.at.field(&name) })?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Counter { count: self.count, at: self.at.item() })?.is_some() {}
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        Ok(())
    }
}
