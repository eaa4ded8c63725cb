//! The tools that Braid's agents call, and the trait for adding more.
//!
//! [`builtins`] work on the workspace and the web, [`tool()`] wraps a function, [`mcp`] reaches other programs, and
//! [`discover`] finds instructions, agent files, skills and commands. No tool decides whether it may run: it states
//! an [`Intent`], and the engine decides, after hearing any [`hooks`].
#![warn(missing_docs)]

mod arguments;
pub mod batch;
mod builtin;
mod custom;
mod discovery;
mod document;
mod folder;
pub mod hooks;
pub mod mcp;
mod net;
mod processes;
mod script;
mod slips;
mod sub_agent;
mod tool;
mod tool_names;
mod web;

pub use arguments::{parse, schema};
pub use builtin::{command_result, describe_note};
pub use custom::tool;
pub use discovery::{AGENT_PREFIX, GENERAL_PURPOSE, Mentioned, mention_of};
pub use discovery::{
    Discovery, Instruction, Project, SKILL, Skill, SlashCommand, discover, find_named, folders_above, skill_tool,
    users_unused_settings, workspace_agents,
};
pub use document::{PreviewError, document_part, draw};
pub use folder::{ReadError, read_small_text};
pub use net::prepare_tls;
pub use processes::{ProcessReport, Processes};
pub use script::{NO_CALL, inspect};
pub use sub_agent::SubAgent;
pub use tool::{AskUser, Context, Intent, Output, Preview, Target, Tool, ToolError};
pub use tool_names::is_built_in;
pub use web::{SearchOptions, WebOptions, search_tool};

use std::sync::Arc;

/// The file tools, `bash` with its companions, and `web_fetch`. `task` and `write_todos` belong to the engine.
pub fn builtins(web: WebOptions) -> Vec<Arc<dyn Tool>> {
    let mut tools = builtin::all();
    tools.push(Arc::new(web::WebFetch::new(web)));
    tools
}
