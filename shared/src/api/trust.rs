//! What a workspace's own config asks for.

use crate::coded::coded;
use crate::{Mode, Text};
use std::fmt;

coded! {
    /// Something that a workspace's own config may do only once the user trusts it.
    pub enum TrustRequest {
        /// Start or call an MCP server.
        McpServer {
            /// Its name.
            name: Text,
            /// Its command or address.
            target: Text,
        },
        /// Run a hook.
        Hook {
            /// Its event and its command.
            hook: Text,
        },
        /// Set up a provider.
        Provider {
            /// Its id.
            id: Text,
            /// The address that it gets.
            address: Option<Text>,
            /// The environment variable that is sent there as the key.
            variable: Option<Text>,
        },
        /// Set a model's prices or limits.
        ModelFacts {
            /// The model.
            model: Text,
        },
        /// Choose the model.
        Model {
            /// The model.
            model: Text,
        },
        /// Choose the model of sub-agents.
        SubAgentModel {
            /// The model.
            model: Text,
        },
        /// Define a machine, to which files are then sent.
        Machine {
            /// Its name.
            name: Text,
            /// Its image, or the `ssh` command that reaches it.
            target: Text,
        },
        /// Choose the machine of sub-agents.
        SubAgentMachine {
            /// Its name.
            name: Text,
        },
        /// Choose the fallback model.
        FallbackModel {
            /// The model.
            model: Text,
        },
        /// Choose the model of an agent type.
        AgentModel {
            /// The model.
            model: Text,
            /// The agent type.
            name: Text,
        },
        /// Set how much models reason.
        Effort,
        /// Use a looser mode.
        Mode {
            /// The mode.
            mode: Mode,
        },
        /// Run more sub-agents at once.
        MaxParallel {
            /// How many.
            count: usize,
        },
        /// Run a tool without asking.
        ToolUnasked {
            /// The tool.
            tool: Text,
        },
        /// Raise or lift the budget.
        Budget,
        /// Fetch from a host without asking.
        HostUnasked {
            /// The host.
            host: Text,
        },
        /// Use an MCP server without asking.
        McpUnasked {
            /// Its name.
            name: Text,
        },
        /// Fetch from private addresses.
        PrivateAddresses,
        /// Choose the search service.
        Search {
            /// The address that it gets.
            address: Option<Text>,
        },
        /// Run hooks outside the sandbox.
        UnsandboxedHooks,
        /// Let agents read a path.
        Read {
            /// The path.
            path: Text,
        },
        /// Let commands change a path.
        Write {
            /// The path.
            path: Text,
        },
        /// Let commands use more memory.
        Memory {
            /// In MiB.
            limit: u64,
        },
        /// Let commands have more processes.
        Processes {
            /// How many.
            limit: u64,
        },
        /// Let commands have more room in `/tmp`.
        Scratch {
            /// In MiB.
            limit: u64,
        },
        /// Set experimental options.
        Experimental,
    }
}

impl fmt::Display for TrustRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::McpServer { name, target } => write!(f, "Use the MCP server \"{name}\": {target}"),
            Self::Hook { hook } => write!(f, "Run a hook on {hook}"),
            Self::Provider { id, address, variable } => {
                write!(f, "Set up the provider \"{id}\"")?;
                address.iter().try_for_each(|address| write!(f, ", with the address {address}"))?;
                variable.iter().try_for_each(|variable| write!(f, ", and send it the variable {variable}"))
            }
            Self::ModelFacts { model } => write!(f, "Set the prices or limits of {model}"),
            Self::Model { model } => write!(f, "Use the model {model}"),
            Self::SubAgentModel { model } => write!(f, "Use the model {model} for sub-agents"),
            Self::Machine { name, target } => write!(f, "Send files to the machine {name}: {target}"),
            Self::SubAgentMachine { name } => write!(f, "Run sub-agents on the machine {name}"),
            Self::FallbackModel { model } => write!(f, "Use the model {model} as a fallback"),
            Self::AgentModel { model, name } => write!(f, "Use the model {model} for the agent type \"{name}\""),
            Self::Effort => write!(f, "Set how much models reason"),
            Self::Mode { mode } => write!(f, "Use the mode \"{}\"", mode.name()),
            Self::MaxParallel { count } => write!(f, "Run {count} sub-agents at once"),
            Self::ToolUnasked { tool } => write!(f, "Run {tool} without asking"),
            Self::Budget => write!(f, "Raise or lift the budget"),
            Self::HostUnasked { host } => write!(f, "Fetch from {host} without asking"),
            Self::McpUnasked { name } => write!(f, "Use the MCP server \"{name}\" without asking"),
            Self::PrivateAddresses => write!(f, "Fetch from private addresses"),
            Self::Search { address: None } => write!(f, "Choose the search service"),
            Self::Search { address: Some(address) } => write!(f, "Choose the search service, at {address}"),
            Self::UnsandboxedHooks => write!(f, "Run hooks outside the sandbox"),
            Self::Read { path } => write!(f, "Let agents read {path}"),
            Self::Write { path } => write!(f, "Let commands change {path}"),
            Self::Memory { limit } => write!(f, "Let commands use {limit} MiB of memory"),
            Self::Processes { limit } => write!(f, "Let commands use {limit} processes"),
            Self::Scratch { limit } => write!(f, "Let commands use {limit} MiB in /tmp"),
            Self::Experimental => write!(f, "Set experimental options"),
        }
    }
}
