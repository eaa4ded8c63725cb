//! A session's one log: number, fold, sync, publish. Commits that arrive during a sync share the next one.

mod feed;
mod notice;

pub use feed::Reader;

use crate::error::{Error, Result};
use crate::journal::{Journal, summarize};
use braid_shared::event::{ApprovalResolved, Decision, Notice, ToolCallResult};
use braid_shared::state::SessionStatus;
use braid_shared::{AgentId, ApprovalId, Event, MAIN, Millis, News, Record, SessionId, State};
use braid_workspace::Blobs;
use feed::Feed;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub struct Log {
    pub id: SessionId,
    pub feed: Arc<Feed>,
    /// The content that records refer to.
    pub blobs: Blobs,
    /// Cancelled when the session's work must cease at once and stay resumable: on shutdown, or if a write fails.
    pub halt: CancellationToken,
    head: Mutex<Head>,
    journal: Mutex<Option<Box<dyn Journal>>>,
    /// The last durable `seq`, or why no more will be.
    durable: watch::Sender<Result<u64>>,
    runtime: tokio::runtime::Handle,
}

/// The state runs ahead of the disk, so that each commit is checked against every earlier one.
/// Nothing leaves the process before [`Log::synced`].
struct Head {
    state: State,
    unwritten: Vec<Record>,
    writing: bool,
}

/// Records that count together. Each is folded as it is added.
pub struct Commit<'a>(&'a mut Head);

impl std::ops::Deref for Commit<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0.state
    }
}

impl Commit<'_> {
    pub fn add(&mut self, agent: AgentId, event: Event) {
        let record = Record { seq: self.seq + 1, at: now(), agent, more: true, event };
        if let Some(misfit) = self.0.state.apply(&record) {
            tracing::error!(seq = record.seq, %misfit, "a new record does not apply");
            debug_assert!(false, "{record:?} does not apply: {misfit}");
        }
        self.0.unwritten.push(record);
    }

    /// Adds a call's result, unless it has one.
    pub fn add_result(&mut self, result: ToolCallResult) {
        if let Some(call) = self.call(result.tool_call_id).filter(|call| call.result.is_none()) {
            self.add(call.agent, Event::ToolCallResult(result));
        }
    }

    /// Answers a request for approval, unless it is settled.
    pub fn resolve(&mut self, approval_id: ApprovalId, answer: Decision) {
        if let Some(asked) = self.approval(approval_id).filter(|asked| asked.settled_at.is_none()) {
            self.add(asked.agent, Event::ApprovalResolved(ApprovalResolved { approval_id, answer }));
        }
    }

    /// Leaves a notice in an agent's inbox. A group has no model to read one, so its caller gets that.
    pub fn tell(&mut self, agent: AgentId, news: News) {
        let agent = match self.agent(agent).filter(|agent| agent.group.is_some()) {
            Some(group) => self
                .lineage(group.parent)
                .find(|it| it.is_live() && it.group.is_none())
                .map_or(MAIN, |caller| caller.id),
            None => agent,
        };
        let text = notice::words(self, &news).into();
        self.add(agent, Event::Notice(Notice { text, news: Some(news.into()) }));
    }
}

pub fn now() -> Millis {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Millis)
}

impl Log {
    pub fn new(id: SessionId, journal: Box<dyn Journal>, records: Vec<Arc<Record>>, blobs: Blobs) -> Arc<Self> {
        let state = State::from_records(&records);
        for (seq, misfit) in &state.misfits {
            tracing::warn!(session = %id, seq, %misfit, "a stored record does not apply");
        }
        Arc::new(Self {
            id,
            feed: Feed::new(records).into(),
            blobs,
            halt: CancellationToken::new(),
            durable: watch::Sender::new(Ok(state.seq)),
            head: Mutex::new(Head { state, unwritten: Vec::new(), writing: false }),
            journal: Mutex::new(Some(journal)),
            runtime: tokio::runtime::Handle::current(),
        })
    }

    pub fn read<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&self.head.lock().state)
    }

    /// Lets `decide` look at the state and add records, with nothing in between. It does not wait for the disk.
    pub fn commit<T>(self: &Arc<Self>, decide: impl FnOnce(&mut Commit<'_>) -> T) -> T {
        let mut head = self.head.lock();
        let decided = decide(&mut Commit(&mut head));
        if let Some(last) = head.unwritten.last_mut() {
            last.more = false;
            if !std::mem::replace(&mut head.writing, true) {
                drop(head);
                let log = self.clone();
                self.runtime.spawn_blocking(move || log.write());
            }
        }
        decided
    }

    pub fn add(self: &Arc<Self>, agent: AgentId, event: Event) {
        self.commit(|commit| commit.add(agent, event));
    }

    /// Waits until everything committed so far is durable and published.
    pub async fn synced(&self) -> Result<()> {
        let seq = self.read(|state| state.seq);
        let mut durable = self.durable.subscribe();
        let reached = durable.wait_for(|durable| !matches!(durable, Ok(durable) if *durable < seq)).await;
        reached.map_or(Err(Error::Closed), |durable| durable.clone().map(drop))
    }

    /// Waits until `look` finds something in the state.
    pub async fn until<T>(&self, look: impl Fn(&State) -> Option<T>) -> Result<T> {
        let mut durable = self.durable.subscribe();
        loop {
            durable.borrow_and_update().clone()?;
            if let Some(found) = self.read(&look) {
                return Ok(found);
            }
            durable.changed().await.map_err(|_| Error::Closed)?;
        }
    }

    /// Why the log takes no more records, if it does not.
    pub fn failure(&self) -> Option<Error> {
        self.durable.borrow().clone().err()
    }

    /// Gives up the journal, so that it can be opened again, and ends every subscription.
    pub fn close(&self, why: Error) {
        self.journal.lock().take();
        self.halt.cancel();
        self.durable.send_modify(|durable| *durable = durable.clone().and(Err(why)));
        self.feed.close();
    }

    fn write(&self) {
        loop {
            let mut head = self.head.lock();
            let records: Vec<Arc<Record>> = head.unwritten.drain(..).map(Arc::new).collect();
            head.writing = !records.is_empty();
            let Some(seq) = records.last().map(|last| last.seq) else { return };
            let at_rest = (head.state.status() != SessionStatus::Running).then(|| summarize(&self.id, &head.state));
            drop(head);
            let written = self.journal.lock().as_mut().map_or(Err(Error::Closed), |journal| {
                // No record may be durable before the versions of files that it names.
                self.blobs.sync().map_err(Error::storage(self.blobs.dir()))?;
                journal.append(&records)?;
                at_rest.inspect(|summary| journal.summarize(summary));
                Ok(())
            });
            match written {
                Ok(()) => {
                    self.feed.publish(records);
                    self.durable.send_modify(|durable| *durable = durable.clone().and(Ok(seq)));
                }
                Err(Error::Closed) => {}
                Err(error) => {
                    tracing::error!(session = %self.id, %error, "the session stopped because it could not be saved");
                    self.close(error);
                }
            }
        }
    }
}
