//! Tools from MCP servers, over stdio and streamable HTTP.
//!
//! A [`File`] defines [`Server`]s. A [`Pool`] starts them when they are first needed and hands out their tools.

mod config;
mod connection;
mod pool;
mod process;
mod tool;

pub use config::{File, Server, workspace_files};
pub use pool::{Connected, Deadlines, Pool};
