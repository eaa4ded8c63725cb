//! What a user can allow for a session or a project.

use crate::ids::written_as_string;
use crate::{InvalidId, Text};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use std::{fmt, str::FromStr};

/// One thing that agents may do without asking again. In JSON it is a string, such as `host:example.com`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Grant {
    /// Call this tool, although the mode or `interrupt_on` makes it ask.
    Tool(Text),
    /// Run this kind of command in the sandbox, although the mode or `interrupt_on` makes it ask.
    /// A kind is a program and its subcommand, such as `git commit`, or else the exact text of a command.
    Command(Text),
    /// Run this kind of command outside the sandbox.
    UnsandboxedCommand(Text),
    /// Change this protected file, or what is in this protected folder.
    File(Text),
    /// Read what is at this absolute path, which is otherwise hidden.
    Folder(Text),
    /// Fetch from this host, and let commands connect to it.
    Host(Text),
    /// Use the tools of this MCP server.
    Mcp(Text),
    /// Give a command the network.
    Network,
    /// Run commands on this machine, although nothing holds back their connections there.
    OpenNetwork(Text),
    /// Run any command outside the sandbox.
    Unsandboxed,
}

impl Grant {
    /// Whether having this grant makes it needless to ask for `needed`.
    pub fn covers(&self, needed: &Self) -> bool {
        match (self, needed) {
            (Self::File(above), Self::File(path)) | (Self::Folder(above), Self::Folder(path)) => {
                path.strip_prefix(&**above).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            }
            (Self::Tool(tool), Self::Command(_)) => *tool == crate::BASH,
            (Self::UnsandboxedCommand(kind), Self::Command(needed)) => kind == needed,
            (Self::Unsandboxed, Self::UnsandboxedCommand(_)) | (Self::Network, Self::OpenNetwork(_)) => true,
            _ => self == needed,
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tool(name) => write!(f, "tool:{name}"),
            Self::Command(kind) => write!(f, "command:{kind}"),
            Self::UnsandboxedCommand(kind) => write!(f, "unsandboxed:{kind}"),
            Self::Folder(path) => write!(f, "folder:{path}"),
            Self::File(path) => write!(f, "file:{path}"),
            Self::Host(host) => write!(f, "host:{host}"),
            Self::Mcp(server) => write!(f, "mcp:{server}"),
            Self::OpenNetwork(machine) => write!(f, "network:{machine}"),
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
            Some(("command", kind)) => Ok(Self::Command(kind.into())),
            Some(("unsandboxed", kind)) => Ok(Self::UnsandboxedCommand(kind.into())),
            Some(("folder", path)) => Ok(Self::Folder(path.into())),
            Some(("file", path)) => Ok(Self::File(path.into())),
            Some(("host", host)) => Ok(Self::Host(host.into())),
            Some(("mcp", server)) => Ok(Self::Mcp(server.into())),
            Some(("network", machine)) => Ok(Self::OpenNetwork(machine.into())),
            None if text == "network" => Ok(Self::Network),
            None if text == "unsandboxed" => Ok(Self::Unsandboxed),
            _ => Err(InvalidId("a grant such as host:example.com or network")),
        }
    }
}

written_as_string!(Grant, "^((tool|command|unsandboxed|file|folder|host|mcp|network):|network$|unsandboxed$)");
