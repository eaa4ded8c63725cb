//! The order among the calls of one reply.
//!
//! Calls run at once, except that a write or command keeps its place relative to whatever it could affect.
//! A call that waits for approval keeps its place too.

use braid_tools::Intent;
use parking_lot::Mutex;
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use tokio_util::sync::CancellationToken;

/// What one call touches.
#[derive(Default)]
pub struct Footprint {
    /// The one file, or else anything in the workspace.
    path: Option<PathBuf>,
    changes_files: bool,
    /// A `task` waits for earlier calls, but nothing waits for it.
    is_task: bool,
}

/// A kind of call that a later one may have to wait for. Keeping calls by kind spares each a look at all before it.
#[derive(PartialEq, Eq, Hash)]
struct Kind {
    reach: Reach,
    /// Whether it leaves out those that only read.
    only_changes: bool,
}

#[derive(PartialEq, Eq, Hash)]
enum Reach {
    /// Whatever they touch.
    Any,
    /// Those with this [`Footprint::path`].
    Exactly(Option<PathBuf>),
}

pub struct Order {
    footprints: Vec<Footprint>,
    unfinished: Mutex<HashMap<Kind, BTreeSet<usize>>>,
    finished: Vec<CancellationToken>,
}

impl Footprint {
    pub const TASK: Self = Self { path: None, changes_files: false, is_task: true };

    /// A call whose intent cannot be told yet may depend on anything before it.
    pub fn of(intent: Option<Intent>) -> Self {
        match intent {
            Some(Intent::Read { path }) => Self { path, ..Self::default() },
            Some(Intent::Write { path, .. }) => Self { path: Some(path), changes_files: true, is_task: false },
            Some(Intent::Command { .. }) | None => Self { changes_files: true, ..Self::default() },
            Some(Intent::Fetch { .. } | Intent::Mcp { .. } | Intent::Custom) => Self::default(),
        }
    }

    /// The kinds that it is of.
    fn kinds(&self) -> impl Iterator<Item = Kind> {
        let reaches = || [Reach::Any, Reach::Exactly(self.path.clone())];
        let of_all = reaches().map(|reach| Kind { reach, only_changes: false });
        let of_changes = reaches().map(|reach| Kind { reach, only_changes: true });
        of_all.into_iter().chain(of_changes.into_iter().filter(|_| self.changes_files)).filter(|_| !self.is_task)
    }

    /// The kinds that it waits for: those that it may meet, unless both only read.
    fn awaited_kinds(&self) -> impl Iterator<Item = Kind> {
        let reaches = match self.path {
            None => vec![Reach::Any],
            Some(_) => vec![Reach::Exactly(None), Reach::Exactly(self.path.clone())],
        };
        reaches.into_iter().map(|reach| Kind { reach, only_changes: !self.changes_files })
    }
}

impl Order {
    pub fn new(footprints: Vec<Footprint>) -> Self {
        let mut unfinished: HashMap<Kind, BTreeSet<usize>> = HashMap::new();
        for (index, footprint) in footprints.iter().enumerate() {
            for kind in footprint.kinds() {
                unfinished.entry(kind).or_default().insert(index);
            }
        }
        let finished = footprints.iter().map(|_| CancellationToken::new()).collect();
        Self { footprints, unfinished: unfinished.into(), finished }
    }

    /// Waits until no earlier call stands in this one's way.
    pub async fn turn(&self, index: usize) {
        while let Some(earlier) = self.latest_in_the_way(index) {
            self.finished[earlier].cancelled().await;
        }
    }

    pub fn finish(&self, index: usize) {
        let mut unfinished = self.unfinished.lock();
        for kind in self.footprints[index].kinds() {
            unfinished.entry(kind).or_default().remove(&index);
        }
        self.finished[index].cancel();
    }

    fn latest_in_the_way(&self, index: usize) -> Option<usize> {
        let unfinished = self.unfinished.lock();
        let awaited = self.footprints[index].awaited_kinds().filter_map(|kind| unfinished.get(&kind));
        awaited.filter_map(|calls| calls.range(..index).next_back().copied()).max()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds_up(earlier: &Footprint, later: &Footprint) -> bool {
        let may_meet = earlier.path == later.path || earlier.path.is_none() || later.path.is_none();
        may_meet && !earlier.is_task && (earlier.changes_files || later.changes_files)
    }

    #[test]
    fn a_call_waits_for_exactly_the_unfinished_ones_that_it_could_affect_or_be_affected_by() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let footprint = |_| match random.usize(..5) {
                0 => Footprint::TASK,
                n => {
                    let path = [None, Some("a"), Some("b")][n % 3].map(PathBuf::from);
                    Footprint { path, changes_files: random.bool(), is_task: false }
                }
            };
            let order = Order::new((0..8).map(footprint).collect());
            let mut unfinished: Vec<usize> = (0..8).collect();
            while !unfinished.is_empty() {
                for &later in &unfinished {
                    let is_in_the_way =
                        |it: &usize| *it < later && holds_up(&order.footprints[*it], &order.footprints[later]);
                    assert_eq!(order.latest_in_the_way(later), unfinished.iter().copied().rfind(is_in_the_way));
                }
                order.finish(unfinished.remove(random.usize(..unfinished.len())));
            }
        }
    }
}
