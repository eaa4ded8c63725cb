//! Lets one of several sibling agents go first, so that the others read the prompt cache that it writes.

use parking_lot::Mutex;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::time::{Duration, Instant};
use tokio::sync::watch;

/// How long Anthropic keeps a cache entry.
const CACHE_LIFETIME: Duration = Duration::from_secs(300);
const LONGEST_WAIT: Duration = Duration::from_secs(3);

/// Drop it once the first request's answer has begun, which is when its cache entry can be read.
pub type Lead = watch::Sender<()>;

#[derive(Default)]
pub struct Stagger {
    hasher: RandomState,
    leaders: Mutex<HashMap<u64, (Instant, watch::Receiver<()>)>>,
}

impl Stagger {
    /// Takes the lead for requests with this prefix, or waits a little for whoever has it.
    pub async fn enter(&self, prefix: impl Hash) -> Option<Lead> {
        let mut leader = {
            let key = self.hasher.hash_one(prefix);
            let mut leaders = self.leaders.lock();
            leaders.retain(|_, (since, _)| since.elapsed() < CACHE_LIFETIME);
            let Some((_, leader)) = leaders.get(&key) else {
                let (lead, leader) = watch::channel(());
                leaders.insert(key, (Instant::now(), leader));
                return Some(lead);
            };
            leader.clone()
        };
        _ = tokio::time::timeout(LONGEST_WAIT, leader.changed()).await;
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::FutureExt;

    #[tokio::test]
    async fn siblings_wait_for_the_first_and_nobody_else_does() {
        let stagger = Stagger::default();
        let lead = stagger.enter("sibling").await.unwrap();
        let mut sibling = Box::pin(stagger.enter("sibling"));
        assert!((&mut sibling).now_or_never().is_none());
        assert!(matches!(stagger.enter("stranger").now_or_never(), Some(Some(_))));
        drop(lead);
        assert!(matches!(sibling.now_or_never(), Some(None)));
        assert!(matches!(stagger.enter("sibling").now_or_never(), Some(None)));
    }
}
