//! Lets one of several sibling agents go first, so that the others read the prompt cache that it writes.

use parking_lot::Mutex;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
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
    /// Takes the lead for this system prompt, or waits a little for whoever has it.
    pub async fn enter(&self, system: &str) -> Option<Lead> {
        let mut leader = {
            let key = self.hasher.hash_one(system);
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
