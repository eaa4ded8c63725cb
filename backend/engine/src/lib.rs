//! Braid's engine: a main agent that delegates to parallel sub-agents, in sessions that survive the process.
//!
//! Give [`local_runtime`] a place to keep sessions, give [`Runtime::agent`] a model and tools, and call
//! [`Agent::run`]. A later process continues the session with [`Agent::session`].
//!
//! ```no_run
#![doc = include_str!("../examples/quickstart.rs")]
//! ```
#![warn(missing_docs)]

mod agent;
mod blocking;
mod config;
mod error;
pub mod experimental;
mod files;
mod grants;
mod handle;
mod journal;
mod log;
mod processes;
mod runtime;
mod services;
mod session;
mod supervisor;
mod warning;

pub use braid_models as models;
pub use braid_shared as shared;
pub use braid_tools as tools;
pub use braid_tools::{SubAgent, Tool, tool};
pub use braid_workspace::{Connection, SandboxOptions};
pub use config::{AgentConfig, Configure, Guard, Intake, LOCAL_MACHINE, MachineLookup, ModelLookup};
pub use error::{Error, Result};
pub use grants::GrantStore;
pub use journal::{InMemoryJournal, Journal, JournalFactory, Opened};
pub use processes::Port;
pub use runtime::{Agent, Runtime, local_runtime};
pub use session::{Ending, Session, Subscription};
pub use warning::ExperimentalWarning;
