//! A session's stream, as one subscriber reads it.

use super::Session;
use crate::log::Reader;
use braid_shared::Frame;

/// A session's stream: history, then [`Frame::CaughtUp`], then the current drafts, then whatever happens.
pub struct Subscription {
    session: Session,
    reader: Reader,
    ends_when_idle: bool,
}

impl Subscription {
    pub(super) fn new(session: Session, after: u64) -> Self {
        Self { reader: Reader::new(session.log().feed.clone(), after), session, ends_when_idle: false }
    }

    /// Makes the stream end once no agent is at work.
    pub fn until_idle(mut self) -> Self {
        self.ends_when_idle = true;
        self
    }

    /// The next frames, or `None` once the session is closed. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<Vec<Frame>> {
        let mut is_idle = false;
        loop {
            let (frames, is_closed) = self.reader.take();
            if !frames.is_empty() {
                return Some(frames);
            } else if is_closed || is_idle {
                return None;
            }
            tokio::select! {
                () = self.reader.more() => {}
                () = self.session.supervisor().idle(), if self.ends_when_idle => is_idle = true,
            }
        }
    }
}
