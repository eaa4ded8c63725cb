//! Reading a batch: its figures, and its rows one at a time.

use super::Store;
use crate::model::Status;
use crate::model::batch::{Listing, Progress, Query, Row, Slot};
use crate::store::{Topic, watch};
use braid_shared::event::BatchStarted;
use braid_shared::{CallId, Usage};
use std::sync::Arc;

impl Store {
    /// A batch's items, columns and output file, once its items have been read.
    pub fn batch_started(self, batch: CallId) -> Option<Arc<BatchStarted>> {
        self.session(&[Topic::Status(batch.into())]).batch(batch)?.group.batch.clone()
    }

    /// The figures on its card.
    pub fn batch_progress(self, batch: CallId) -> Option<Progress> {
        let now = self.now_for(batch.into());
        Some(self.session(&[]).batch(batch)?.progress(now))
    }

    /// Why it failed or stands still, if it does.
    pub fn batch_trouble(self, batch: CallId) -> Option<String> {
        self.session(&[Topic::Status(batch.into())]).batch_trouble(batch)
    }

    /// How many of its items have yet to start, and what those are likely to use.
    pub fn batch_forecast(self, batch: CallId) -> Option<(usize, Usage)> {
        let session = self.session(&[Topic::Status(batch.into())]);
        let group = session.batch(batch)?.group;
        Some((group.pending.len(), session.state.forecast(group)?))
    }

    /// For how many of those the user's own budget has room, unless it has for all.
    pub fn batch_items_within_budget(self, batch: CallId) -> Option<usize> {
        let session = self.session(&[Topic::Status(batch.into()), Topic::Session]);
        session.state.items_within(session.state.settings.budget.without_default(), session.batch(batch)?.group)
    }

    /// The batch that a call is a run of. That never changes.
    pub fn batch_of_run(self, run: CallId) -> CallId {
        self.session(&[]).state.first_run(run.into()).task().unwrap_or(run)
    }

    /// Brings the listing of a batch's rows up to date.
    pub fn list_rows(self, batch: CallId, listing: &mut Listing, query: &Query) {
        if let Some(batch) = self.session(&[Topic::Status(batch.into())]).batch(batch) {
            listing.catch_up(&batch, query);
        }
    }

    /// Who has one of its items.
    pub fn batch_slot(self, batch: CallId, index: usize) -> Slot {
        let session = self.session(&[Topic::Status(batch.into())]);
        session.batch(batch).map_or(Slot::Empty(Status::Queued), |batch| batch.slot(index))
    }

    /// The row of one of its members.
    pub fn batch_row(self, batch: CallId, member: CallId) -> Option<Row> {
        let now = self.now_for(member.into());
        let session = self.session(&[Topic::Agent(member.into()), Topic::Draft(member.into())]);
        Some(session.batch(batch)?.row(session.state.agent(member)?, now))
    }

    /// The item that a batch started last, while it is live. This is read again with the clock, once a second.
    pub fn batch_front(self, batch: CallId) -> Option<usize> {
        watch(&[Topic::Clock, Topic::Session]);
        let session = self.session(&[]);
        let run = Some(session.batch(batch)?.run).filter(|run| run.is_live())?;
        session.state.agent(*run.steps.last()?)?.member
    }
}
