//! Hands durable records and passing deltas to subscribers.
//!
//! Each subscriber pulls from its own position, and the deltas that it has not taken merge into one draft for
//! each agent. So a slow one delays nobody, misses nothing, and holds no more than what is being streamed.

use braid_shared::{Delta, Drafts, Frame, Record};
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::Instant;

/// How long deltas are merged before a subscriber gets more.
const DELTA_INTERVAL: Duration = Duration::from_millis(30);

/// The most records in one batch, which bounds what is buffered for a slow subscriber.
const BATCH_RECORDS: usize = 256;

pub struct Feed(Mutex<Published>);

#[derive(Default)]
struct Published {
    records: Vec<Arc<Record>>,
    drafts: Drafts,
    mailboxes: Vec<Mailbox>,
    closed: bool,
}

/// What the feed keeps for one reader.
struct Mailbox {
    untaken: Drafts,
    wakers: Arc<Wakers>,
}

#[derive(Default)]
struct Wakers {
    records: Notify,
    deltas: Notify,
}

impl Feed {
    pub fn new(records: Vec<Arc<Record>>) -> Self {
        Self(Mutex::new(Published { records, ..Published::default() }))
    }

    pub fn records<T>(&self, read: impl FnOnce(&[Arc<Record>]) -> T) -> T {
        read(&self.0.lock().records)
    }

    pub fn publish(&self, records: Vec<Arc<Record>>) {
        let published = &mut *self.0.lock();
        let untaken = published.mailboxes.iter_mut().map(|mailbox| &mut mailbox.untaken);
        for drafts in untaken.chain([&mut published.drafts]) {
            records.iter().for_each(|record| drafts.supersede(record));
        }
        published.records.extend(records);
        published.mailboxes.iter().for_each(|mailbox| mailbox.wakers.records.notify_one());
    }

    pub fn stream(&self, delta: &Delta) {
        let mut published = self.0.lock();
        published.drafts.push(delta);
        for mailbox in &mut published.mailboxes {
            mailbox.untaken.push(delta);
            mailbox.wakers.deltas.notify_one();
        }
    }

    pub fn close(&self) {
        let mut published = self.0.lock();
        published.closed = true;
        published.mailboxes.iter().for_each(|mailbox| mailbox.wakers.records.notify_one());
    }
}

/// One subscriber's position in the feed.
pub struct Reader {
    feed: Arc<Feed>,
    wakers: Arc<Wakers>,
    position: usize,
    caught_up: bool,
    next_deltas: Instant,
}

impl Reader {
    pub fn new(feed: Arc<Feed>, after: u64) -> Self {
        let wakers = Arc::<Wakers>::default();
        let mut published = feed.0.lock();
        let untaken = published.drafts.clone();
        published.mailboxes.push(Mailbox { untaken, wakers: wakers.clone() });
        let position = after.min(published.records.len() as u64) as usize;
        drop(published);
        Self { feed, wakers, position, caught_up: false, next_deltas: Instant::now() }
    }

    /// The frames that are ready, and whether the feed is closed.
    pub fn take(&mut self) -> (Vec<Frame>, bool) {
        let mut published = self.feed.0.lock();
        let records = published.records[self.position..].iter().take(BATCH_RECORDS);
        let mut frames: Vec<Frame> = records.cloned().map(Frame::Record).collect();
        self.position += frames.len();
        if self.position < published.records.len() {
            return (frames, published.closed);
        }
        if !self.caught_up {
            self.caught_up = true;
            frames.push(Frame::CaughtUp);
        }
        let now = Instant::now();
        if now >= self.next_deltas
            && let Some(mailbox) = published.mailboxes.iter_mut().find(|it| Arc::ptr_eq(&it.wakers, &self.wakers))
            && mailbox.untaken != Drafts::default()
        {
            frames.extend(std::mem::take(&mut mailbox.untaken).into_deltas().into_iter().map(Frame::Delta));
            self.next_deltas = now + DELTA_INTERVAL;
        }
        (frames, published.closed)
    }

    /// Waits until there may be something to take.
    pub async fn more(&self) {
        let deltas = async {
            tokio::time::sleep_until(self.next_deltas).await;
            self.wakers.deltas.notified().await;
        };
        tokio::select! {
            () = self.wakers.records.notified() => {}
            () = deltas => {}
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.feed.0.lock().mailboxes.retain(|mailbox| !Arc::ptr_eq(&mailbox.wakers, &self.wakers));
    }
}
