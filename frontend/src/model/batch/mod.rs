//! A batch as the page shows it: how far it has come, its rows, and which of them the table lists.

mod layout;
mod listing;
mod progress;
mod row;

pub use layout::Layout;
pub use listing::{Column, Listing, Query, Shown, Sort};
pub use progress::Progress;
pub use row::{Content, Redo, Row, Slot};

use super::{Session, format, groups, words};
use braid_shared::event::{BatchStarted, ToolCallResult};
use braid_shared::group::Group;
use braid_shared::state::Agent;
use braid_shared::{CallId, Outcome, Usage, money};

/// A batch whose items have been read, with all its runs as one.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    session: &'a Session,
    /// Its first run, whose id names it.
    id: CallId,
    /// Its latest run.
    pub run: &'a Agent,
    /// The rows as that run has them.
    pub group: &'a Group,
    /// Its items and columns.
    pub started: &'a BatchStarted,
}

impl Session {
    /// The batch that a call began, once its items have been read.
    pub fn batch(&self, id: CallId) -> Option<Batch<'_>> {
        let run = groups::latest_run(&self.state, id.into())?;
        let group = run.group.as_deref()?;
        Some(Batch { session: self, id, run, group, started: group.batch.as_deref()? })
    }

    /// Why a batch failed or stands still, if it does.
    pub fn batch_trouble(&self, id: CallId) -> Option<String> {
        let run = groups::latest_run(&self.state, id.into())?;
        if let Some(pause) = &run.pause {
            return (!run.group.as_ref()?.paused).then(|| words::paused(&pause.reason));
        }
        let result = self.state.call(run.id.task()?)?.result.as_ref()?;
        (result.ending() == Outcome::Failed).then(|| failure(result))
    }
}

fn failure(result: &ToolCallResult) -> String {
    result.reason.as_deref().map_or_else(|| result.result.to_string(), words::reason)
}

/// Money, or where no price is known, tokens. It is empty if nothing was used.
pub fn cost(usage: &Usage) -> String {
    usage.micro_usd.map_or_else(|| format::usage(&Usage { cached: 0, ..*usage }), money::display)
}
