//! Turns a session into Markdown and ATIF, and another agent's ATIF into records.
//!
//! ATIF is the Agent Trajectory Interchange Format. Nothing here reads a file or the network.
#![warn(missing_docs)]

mod atif;
mod escape;
mod file_order;
mod markdown;

pub use atif::{Error, MAX_IMPORT_BYTES, import_atif, write_atif};
pub use escape::{inert_json, inline as markdown_text};
pub use file_order::{ChangesByWorth, changes_by_worth};
pub use markdown::markdown;

use braid_shared::Millis;
use jiff::Timestamp;

fn timestamp(at: Millis) -> Option<Timestamp> {
    Timestamp::from_millisecond(at.try_into().ok()?).ok()
}
