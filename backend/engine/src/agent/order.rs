//! The order among the calls of one reply.
//!
//! Calls run at once, except that a write or command keeps its place relative to whatever it could affect.
//! A call that waits for approval keeps its place too.

use braid_tools::Intent;
use std::path::PathBuf;
use tokio::sync::watch;

/// What one call touches.
#[derive(Default)]
pub struct Footprint {
    /// The one file, or else anything in the workspace.
    path: Option<PathBuf>,
    changes_files: bool,
    /// A `task` waits for earlier calls, but nothing waits for it.
    is_task: bool,
}

pub struct Order {
    footprints: Vec<Footprint>,
    done: watch::Sender<Vec<bool>>,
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

    fn holds_up(&self, later: &Self) -> bool {
        let may_meet = self.path == later.path || self.path.is_none() || later.path.is_none();
        may_meet && !self.is_task && (self.changes_files || later.changes_files)
    }
}

impl Order {
    pub fn new(footprints: Vec<Footprint>) -> Self {
        Self { done: watch::Sender::new(vec![false; footprints.len()]), footprints }
    }

    /// Waits until no earlier call stands in this one's way.
    pub async fn turn(&self, index: usize) {
        let is_free = |done: &Vec<bool>| {
            (0..index).rev().all(|earlier| done[earlier] || !self.footprints[earlier].holds_up(&self.footprints[index]))
        };
        if !is_free(&self.done.borrow()) {
            let _ = self.done.subscribe().wait_for(is_free).await;
        }
    }

    pub fn finish(&self, index: usize) {
        self.done.send_modify(|done| done[index] = true);
    }
}
