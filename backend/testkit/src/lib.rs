//! A strict scripted model server for Braid's tests and benchmarks.
//!
//! It speaks Chat Completions, Messages and Responses, refuses what the real servers refuse, and shares no code
//! with Braid's clients. A reply depends on the conversation alone, so parallel agents, restarts and repeated
//! requests need no care.
//!
//! ```
//! use braid_testkit::{Script, ScriptedModel, call, json, say, task};
//!
//! let model = ScriptedModel::start(
//!     Script::new()
//!         .agent("Plan a trip", [task("Trains", "Find trains").task("Beds", "Find hotels"), say("All booked.")])
//!         .agent("Find trains", [call("ls", json!({})), say("The 9:05.").gate("trains")])
//!         .agent("Find hotels", [say("The Grand.").fail(503, 1)]),
//! );
//! // Point Braid at `model.url()`, then use `model.reached("trains").await` and `model.release("trains")`.
//! model.assert_valid();
//! ```
#![warn(missing_docs)]

mod choose;
mod delivery;
mod ids;
mod protocol;
mod routes;
mod rules;
mod script;
mod seen;
mod server;
mod stage;
mod workload;

pub use script::{AgentScript, Call, Dialect, Fail, Fault, Script, Step, bash, call, say, task, write};
pub use seen::{Protocol, Role, Seen, SeenCall, SeenMessage};
pub use serde_json::json;
pub use server::ScriptedModel;
pub use workload::{Product, Workload};
