//! Finds how many requests a provider takes at once, and holds back the rest.
//!
//! There is no limit until the first 429. Each 429 lowers it to the number of requests that the provider is still
//! serving, and each success raises it by one.

use parking_lot::Mutex;
use std::time::{Duration, Instant};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

/// This long after the last 429, what was learned no longer holds.
const MEMORY: Duration = Duration::from_secs(120);
const LONGEST_HOLD: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Throttle {
    state: Mutex<State>,
    /// Requests go in the order in which they came.
    queue: tokio::sync::Mutex<()>,
    freed: Notify,
}

#[derive(Default)]
struct State {
    in_flight: usize,
    successes: u64,
    closed_until: Option<Instant>,
    limit: Option<Limit>,
}

#[derive(Clone, Copy)]
struct Limit {
    requests: usize,
    lowered_at: Instant,
    /// How long after that it stays as it is. Every 429 makes all requests wait, so each try for more has a price.
    hold: Duration,
}

impl State {
    fn limit(&mut self, now: Instant) -> Option<&mut Limit> {
        self.limit.take_if(|limit| now > limit.lowered_at + MEMORY);
        self.limit.as_mut()
    }

    fn has_room(&mut self, now: Instant) -> bool {
        let in_flight = self.in_flight;
        self.limit(now).is_none_or(|limit| in_flight < limit.requests)
    }

    fn succeed(&mut self, now: Instant) {
        self.successes += 1;
        if let Some(limit) = self.limit(now).filter(|limit| now >= limit.lowered_at + limit.hold) {
            limit.requests += 1;
        }
    }

    fn refuse(&mut self, now: Instant, wait: Duration) {
        let is_same_burst = self.closed_until.is_some_and(|until| now < until);
        self.closed_until = self.closed_until.max(Some(now + wait));
        let others = self.in_flight - 1;
        // The refusal of a lone request says nothing about how many may run together.
        if others == 0 {
            return;
        }
        let (requests, hold) = match self.limit(now) {
            None => (others, Duration::ZERO),
            Some(limit) if is_same_burst => (others.min(limit.requests), limit.hold),
            Some(limit) => (others.min(limit.requests), (limit.hold * 2).max(wait * 4).min(LONGEST_HOLD)),
        };
        self.limit = Some(Limit { requests, lowered_at: now, hold });
    }
}

impl Throttle {
    /// How much longer every request is held back.
    pub fn closed_for(&self) -> Option<Duration> {
        self.state.lock().closed_until.and_then(|until| until.checked_duration_since(Instant::now()))
    }

    /// How many requests have been answered so far.
    pub fn successes(&self) -> u64 {
        self.state.lock().successes
    }

    /// Waits until a request may be sent.
    pub async fn admit(&self) -> Permit<'_> {
        let _first_in_queue = self.queue.lock().await;
        loop {
            while let Some(wait) = self.closed_for() {
                sleep(wait).await;
            }
            {
                let mut state = self.state.lock();
                if state.has_room(Instant::now()) {
                    state.in_flight += 1;
                    return Permit(self);
                }
            }
            _ = timeout(MEMORY, self.freed.notified()).await;
        }
    }
}

/// One request in flight.
pub struct Permit<'a>(&'a Throttle);

impl Permit<'_> {
    pub fn succeed(self) {
        self.0.state.lock().succeed(Instant::now());
    }

    /// The request was over the rate limit, and none may follow for `wait`.
    pub fn refuse(self, wait: Duration) {
        self.0.state.lock().refuse(Instant::now(), wait);
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.0.state.lock().in_flight -= 1;
        self.0.freed.notify_one();
    }
}

#[test]
fn the_limit_falls_to_what_is_served_and_rises_ever_more_warily() {
    let (start, second) = (Instant::now(), Duration::from_secs(1));
    let at = |seconds| start + second * seconds;
    let limit = |state: &mut State, seconds| state.limit(at(seconds)).map(|limit| limit.requests);
    let mut state = State { in_flight: 1, ..State::default() };
    state.refuse(at(0), second);
    assert_eq!(limit(&mut state, 0), None);

    for in_flight in (5..=32).rev() {
        state.in_flight = in_flight;
        state.refuse(at(2), second);
    }
    assert_eq!(limit(&mut state, 2), Some(4));
    state.succeed(at(3));
    assert_eq!(limit(&mut state, 3), Some(5));

    state.refuse(at(4), second);
    state.succeed(at(7));
    assert_eq!(limit(&mut state, 7), Some(4));
    state.succeed(at(8));
    assert_eq!([limit(&mut state, 8), limit(&mut state, 125)], [Some(5), None]);
}
