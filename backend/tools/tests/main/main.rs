//! The tools, against real files, loopback servers and real MCP servers.

mod arguments;
mod batch_items;
mod batch_results;
mod builtin;
mod discovery;
mod documents;
mod fixture;
mod hooks;
mod instructions;
mod mcp;
mod mcp_config;
mod mcp_protocol;
mod previews;
mod samples;
mod search;
mod skills;
mod web;
