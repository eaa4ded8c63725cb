//! Hands durable records and passing deltas to subscribers.
//!
//! Each subscriber pulls from its own position, and the deltas that it has not taken merge into one draft for
//! each agent. So a slow one delays nobody, misses nothing, and holds no more than what is being streamed.

use super::Session;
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
    readers: Vec<Reader>,
    closed: bool,
}

struct Reader {
    untaken: Drafts,
    bell: Arc<Bell>,
}

#[derive(Default)]
struct Bell {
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
        let untaken = published.readers.iter_mut().map(|reader| &mut reader.untaken);
        for drafts in untaken.chain([&mut published.drafts]) {
            records.iter().for_each(|record| drafts.supersede(record));
        }
        published.records.extend(records);
        published.readers.iter().for_each(|reader| reader.bell.records.notify_one());
    }

    pub fn stream(&self, delta: &Delta) {
        let mut published = self.0.lock();
        published.drafts.push(delta);
        for reader in &mut published.readers {
            reader.untaken.push(delta);
            reader.bell.deltas.notify_one();
        }
    }

    pub fn close(&self) {
        let mut published = self.0.lock();
        published.closed = true;
        published.readers.iter().for_each(|reader| reader.bell.records.notify_one());
    }
}

/// A session's stream: history, then [`Frame::CaughtUp`], then the current drafts, then whatever happens.
pub struct Subscription {
    session: Session,
    bell: Arc<Bell>,
    position: usize,
    caught_up: bool,
    next_deltas: Instant,
    ends_when_idle: bool,
}

impl Subscription {
    pub(super) fn new(session: Session, after: u64) -> Self {
        let bell = Arc::<Bell>::default();
        let mut published = session.0.log.feed.0.lock();
        let untaken = published.drafts.clone();
        published.readers.push(Reader { untaken, bell: bell.clone() });
        let position = after.min(published.records.len() as u64) as usize;
        drop(published);
        Self { session, bell, position, caught_up: false, next_deltas: Instant::now(), ends_when_idle: false }
    }

    /// Makes the stream end once no agent is at work.
    pub fn until_idle(mut self) -> Self {
        self.ends_when_idle = true;
        self
    }

    /// The next frames, or `None` once the session is closed. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<Vec<Frame>> {
        let mut idle = false;
        loop {
            let (frames, closed) = self.take();
            if !frames.is_empty() {
                return Some(frames);
            } else if closed || idle {
                return None;
            }
            let deltas = async {
                tokio::time::sleep_until(self.next_deltas).await;
                self.bell.deltas.notified().await;
            };
            tokio::select! {
                () = self.bell.records.notified() => {}
                () = deltas => {}
                () = self.session.0.tree.idle(), if self.ends_when_idle => idle = true,
            }
        }
    }

    fn take(&mut self) -> (Vec<Frame>, bool) {
        let mut published = self.session.0.log.feed.0.lock();
        let records = published.records[self.position..].iter().take(BATCH_RECORDS);
        let mut frames: Vec<Frame> = records.cloned().map(Frame::Record).collect();
        self.position += frames.len();
        if self.position == published.records.len() {
            if !std::mem::replace(&mut self.caught_up, true) {
                frames.push(Frame::CaughtUp);
            }
            let now = Instant::now();
            if now >= self.next_deltas
                && let Some(reader) = published.readers.iter_mut().find(|reader| Arc::ptr_eq(&reader.bell, &self.bell))
                && reader.untaken != Drafts::default()
            {
                frames.extend(std::mem::take(&mut reader.untaken).into_deltas().into_iter().map(Frame::Delta));
                self.next_deltas = now + DELTA_INTERVAL;
            }
        }
        (frames, published.closed)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.session.0.log.feed.0.lock().readers.retain(|reader| !Arc::ptr_eq(&reader.bell, &self.bell));
    }
}
