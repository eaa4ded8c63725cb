//! Brings long results into memory for as long as they are needed, so that none is read under the state's lock.

use super::context::calls_in_context;
use crate::blocking::blocking;
use crate::handle::Handle;
use braid_shared::state::Call;
use braid_shared::{ResultText, Text};
use std::sync::Arc;

/// The results stay in memory until this is dropped.
#[derive(Default)]
pub struct HeldResults {
    _texts: Vec<Arc<Text>>,
}

impl HeldResults {
    /// Those that a request from the agent's first `count` entries has.
    pub async fn of_context(handle: &Handle, count: usize) -> Self {
        let texts = handle.read(|state, agent| {
            let calls = calls_in_context(state, &agent.entries[..count]);
            calls.into_iter().filter_map(|(_, call)| long_text(call)).collect()
        });
        Self::of(texts).await
    }

    /// One that cannot be read is left for its reader to report.
    pub async fn of(texts: Vec<ResultText>) -> Self {
        if texts.is_empty() {
            return Self::default();
        }
        let hold_all = move || Ok(Self { _texts: texts.iter().filter_map(|text| text.hold().ok()).collect() });
        blocking(hold_all).await.unwrap_or_default()
    }
}

/// A call's result, if it is one that can leave memory.
pub fn long_text(call: &Call) -> Option<ResultText> {
    call.result.as_ref().filter(|result| result.is_long()).map(|result| result.result.clone())
}
