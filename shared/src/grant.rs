//! What a user can allow for the rest of a session.

use crate::ids::written_as_string;
use crate::{InvalidId, Text};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use std::{fmt, str::FromStr};

/// One thing that agents may do without asking again. In JSON it is a string, such as `host:example.com`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Grant {
    /// Call this tool, although the mode or `interrupt_on` makes it ask.
    Tool(Text),
    /// Change this protected file.
    File(Text),
    /// Fetch from this host.
    Host(Text),
    /// Use the tools of this MCP server.
    Mcp(Text),
    /// Give a command the network.
    Network,
    /// Run a command outside the sandbox.
    Unsandboxed,
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tool(name) => write!(f, "tool:{name}"),
            Self::File(path) => write!(f, "file:{path}"),
            Self::Host(host) => write!(f, "host:{host}"),
            Self::Mcp(server) => write!(f, "mcp:{server}"),
            Self::Network => f.write_str("network"),
            Self::Unsandboxed => f.write_str("unsandboxed"),
        }
    }
}

impl FromStr for Grant {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        match text.split_once(':') {
            Some(("tool", name)) => Ok(Self::Tool(name.into())),
            Some(("file", path)) => Ok(Self::File(path.into())),
            Some(("host", host)) => Ok(Self::Host(host.into())),
            Some(("mcp", server)) => Ok(Self::Mcp(server.into())),
            None if text == "network" => Ok(Self::Network),
            None if text == "unsandboxed" => Ok(Self::Unsandboxed),
            _ => Err(InvalidId("a grant such as host:example.com or network")),
        }
    }
}

written_as_string!(Grant, "^((tool|file|host|mcp):|network$|unsandboxed$)");
