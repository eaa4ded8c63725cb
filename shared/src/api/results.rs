//! The bodies of the routes for the results that a stream has left out.

use crate::{CallId, Text};

/// The most hits that one search of a session gives.
pub const MAX_SEARCH_HITS: usize = 100;

wire! {
    /// `GET …/results/{tool_call_id}`.
    pub struct CallResult {
        /// What the model was told.
        pub result: Text,
    }

    /// `GET …/results`.
    pub struct FoundResults {
        /// The calls whose long result holds the query, the oldest first.
        pub tool_call_ids: Vec<CallId>,
    }
}
