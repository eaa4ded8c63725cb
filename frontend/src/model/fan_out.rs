//! Which of many cards in one row of the chat are shown.

use super::Status;
use braid_shared::CallId;

/// With more cards than this, a row folds into a summary.
pub const MAX_UNFOLDED: usize = 10;

/// The cards of a folded row.
#[derive(Clone, Default, PartialEq, Debug)]
pub struct Cards {
    /// Those on show, in the order of their calls.
    pub shown: Vec<CallId>,
    /// How many more "Show more" would reach.
    pub hidden: usize,
}

/// The `limit` most urgent sub-agents that pass the filter, and the one that the user has expanded.
pub fn fold(tasks: &[(CallId, Status)], filter: Option<Status>, limit: usize, expanded: Option<CallId>) -> Cards {
    let mut matching: Vec<_> = tasks.iter().filter(|(_, status)| filter.is_none_or(|only| only == *status)).collect();
    matching.sort_by_key(|(_, status)| *status);
    let mut shown: Vec<CallId> = matching.iter().take(limit).map(|(task, _)| *task).collect();
    let hidden = matching.iter().skip(limit).filter(|(task, _)| Some(*task) != expanded).count();
    shown.extend(expanded);
    shown.sort();
    shown.dedup();
    Cards { shown, hidden }
}
