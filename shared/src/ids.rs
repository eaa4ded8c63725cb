//! The ids that Braid mints. Each is checked when parsed, so that one is always safe as a file name.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use std::{fmt, str::FromStr, sync::Arc};

/// Names an agent within its session. In JSON it is the id of a `task` call, or absent for the main agent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "Option<CallId>", into = "Option<CallId>")]
pub enum AgentId {
    /// The main agent.
    #[default]
    Main,
    /// The sub-agent that this `task` call started.
    Task(CallId),
}

/// The main agent.
pub const MAIN: AgentId = AgentId::Main;

impl AgentId {
    /// The call that started it, if it is a sub-agent.
    pub fn task(self) -> Option<CallId> {
        match self {
            Self::Main => None,
            Self::Task(call) => Some(call),
        }
    }
}

impl From<CallId> for AgentId {
    fn from(task: CallId) -> Self {
        Self::Task(task)
    }
}

/// Reads a `sub_agent_task_id`.
impl From<Option<CallId>> for AgentId {
    fn from(task: Option<CallId>) -> Self {
        task.map_or(Self::Main, Self::Task)
    }
}

impl From<AgentId> for Option<CallId> {
    fn from(agent: AgentId) -> Self {
        agent.task()
    }
}

impl fmt::Display for AgentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Main => f.write_str("main"),
            Self::Task(call) => call.fmt(f),
        }
    }
}

/// Text that is not an id of the expected kind.
#[derive(Debug, Clone, PartialEq)]
pub struct InvalidId(pub(crate) &'static str);

impl fmt::Display for InvalidId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "expected {}", self.0)
    }
}

impl std::error::Error for InvalidId {}

macro_rules! written_as_string {
    ($name:ident, $pattern:literal) => {
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
            }
        }

        #[cfg(feature = "openapi")]
        impl utoipa::ToSchema for $name {}

        #[cfg(feature = "openapi")]
        impl utoipa::PartialSchema for $name {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                use utoipa::openapi::{ObjectBuilder, Type};
                ObjectBuilder::new().schema_type(Type::String).pattern(Some($pattern)).into()
            }
        }
    };
}

pub(crate) use written_as_string;

macro_rules! numbered_id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal, $pattern:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0)
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                let digits = text.strip_prefix($prefix).filter(|digits| !digits.starts_with('+'));
                let number = digits.and_then(|digits| digits.parse().ok());
                number.map(Self).ok_or(InvalidId(concat!("an id such as ", $prefix, "12")))
            }
        }

        written_as_string!($name, $pattern);
    };
}

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident, $pattern:literal, $expected:literal, $lengths:expr, $allowed:pat) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(Arc<str>);

        impl $name {
            /// The id as it is written.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                let valid = $lengths.contains(&text.len()) && text.bytes().all(|byte| matches!(byte, $allowed));
                valid.then(|| Self(text.into())).ok_or(InvalidId($expected))
            }
        }

        written_as_string!($name, $pattern);
    };
}

numbered_id!(
    /// A tool call, unique within its session and written like `c12`.
    CallId, "c", "^c[0-9]{1,9}$"
);
numbered_id!(
    /// A request for approval, unique within its session and written like `a3`.
    ApprovalId, "a", "^a[0-9]{1,9}$"
);
text_id!(
    /// A session.
    SessionId, "^[A-Za-z0-9_-]{1,64}$", "a session id of letters, digits, - and _", 1..=64,
    b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'_'
);
text_id!(
    /// The name of some content in `session.files`: the first 128 bits of its BLAKE3 hash, in hex.
    Hash, "^[0-9a-f]{32}$", "a hash of 32 hex digits", 32..=32, b'0'..=b'9' | b'a'..=b'f'
);

impl ApprovalId {
    /// Its place among a session's requests, which are numbered from 1.
    pub(crate) fn index(self) -> Option<usize> {
        (self.0 as usize).checked_sub(1)
    }
}

impl From<u128> for Hash {
    fn from(bits: u128) -> Self {
        Self(format!("{bits:032x}").into())
    }
}

impl From<u64> for SessionId {
    fn from(bits: u64) -> Self {
        Self(format!("{bits:016x}").into())
    }
}
