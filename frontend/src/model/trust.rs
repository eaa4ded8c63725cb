//! The page's words for what a workspace's own config asks for.

use super::words;
use crate::t;
use braid_shared::api::TrustRequest;

/// One line of the list that the user is asked to trust.
pub fn describe(request: &TrustRequest) -> String {
    match request {
        TrustRequest::McpServer { name, target } => t!("Use the MCP server \"{name}\": {target}", name, target),
        TrustRequest::Hook { hook } => t!("Run a hook on {hook}", hook),
        TrustRequest::Provider { id, address, variable } => provider(id, address.as_deref(), variable.as_deref()),
        TrustRequest::ModelFacts { model } => t!("Set the prices or limits of {model}", model),
        TrustRequest::Model { model } => t!("Use the model {model}", model),
        TrustRequest::SubAgentModel { model } => t!("Use the model {model} for sub-agents", model),
        TrustRequest::Machine { name, target } => t!("Send files to the machine {name}: {target}", name, target),
        TrustRequest::SubAgentMachine { name } => t!("Run sub-agents on the machine {name}", name),
        TrustRequest::FallbackModel { model } => t!("Use the model {model} as a fallback", model),
        TrustRequest::AgentModel { model, name } => {
            t!("Use the model {model} for the agent type \"{name}\"", model, name)
        }
        TrustRequest::Effort => t!("Set how much models reason").into(),
        TrustRequest::Mode { mode } => t!("Use the mode \"{mode}\"", mode = words::mode_name(*mode)),
        TrustRequest::MaxParallel { count } => t!("Run {count} sub-agents at once", count),
        TrustRequest::ToolUnasked { tool } => t!("Run {tool} without asking", tool),
        TrustRequest::Budget => t!("Raise or lift the budget").into(),
        TrustRequest::HostUnasked { host } => t!("Fetch from {host} without asking", host),
        TrustRequest::McpUnasked { name } => t!("Use the MCP server \"{name}\" without asking", name),
        TrustRequest::PrivateAddresses => t!("Fetch from private addresses").into(),
        TrustRequest::Search { address: None } => t!("Choose the search service").into(),
        TrustRequest::Search { address: Some(address) } => t!("Choose the search service, at {address}", address),
        TrustRequest::UnsandboxedHooks => t!("Run hooks outside the sandbox").into(),
        TrustRequest::Read { path } => t!("Let agents read {path}", path),
        TrustRequest::Write { path } => t!("Let commands change {path}", path),
        TrustRequest::Memory { limit } => t!("Let commands use {limit} MiB of memory", limit),
        TrustRequest::Processes { limit } => t!("Let commands use {limit} processes", limit),
        TrustRequest::Scratch { limit } => t!("Let commands use {limit} MiB in /tmp", limit),
        TrustRequest::Experimental => t!("Set experimental options").into(),
    }
}

fn provider(id: &str, address: Option<&str>, variable: Option<&str>) -> String {
    match (address, variable) {
        (None, None) => t!("Set up the provider \"{id}\"", id),
        (Some(address), None) => t!("Set up the provider \"{id}\", with the address {address}", id, address),
        (None, Some(variable)) => t!("Set up the provider \"{id}\", and send it the variable {variable}", id, variable),
        (Some(address), Some(variable)) => t!(
            "Set up the provider \"{id}\", with the address {address}, and send it the variable {variable}",
            id,
            address,
            variable
        ),
    }
}
