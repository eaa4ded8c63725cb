//! Exports of a recorded session, and imports of what other agents write.

mod atif;
mod import;
mod markdown;
mod session;

use braid_shared::{Record, SessionId, State};
use std::sync::Arc;

fn markdown(state: &State) -> String {
    let mut document = String::new();
    braid_export::markdown(state, &mut |block| document.push_str(block));
    document
}

fn atif(id: &SessionId, records: &[Arc<Record>]) -> serde_json::Value {
    let mut json = Vec::new();
    braid_export::write_atif(&mut json, id, records).unwrap();
    serde_json::from_slice(&json).unwrap()
}
