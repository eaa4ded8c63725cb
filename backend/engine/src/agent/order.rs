//! The order among the calls of one reply.
//!
//! Calls run at once, except that a write or command keeps its place relative to whatever it could affect.
//! A call that waits for approval holds up only later calls on the same file.

use braid_tools::Intent;
use std::path::PathBuf;
use tokio::sync::watch;

/// What one call touches.
#[derive(Default)]
pub struct Reach {
    /// The one file, or else anything in the workspace.
    path: Option<PathBuf>,
    changes_files: bool,
    /// A `task` waits for earlier calls, but nothing waits for it.
    is_task: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Pending,
    AwaitingApproval,
    Done,
}

pub struct Order {
    reaches: Vec<Reach>,
    stages: watch::Sender<Vec<Stage>>,
}

impl Reach {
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

    fn holds_up(&self, stage: Stage, later: &Self) -> bool {
        let same_file = self.path.is_some() && self.path == later.path;
        let may_meet = same_file || self.path.is_none() || later.path.is_none();
        let in_the_way = stage == Stage::Pending || (stage == Stage::AwaitingApproval && same_file);
        in_the_way && may_meet && !self.is_task && (self.changes_files || later.changes_files)
    }
}

impl Order {
    pub fn new(reaches: Vec<Reach>) -> Self {
        Self { stages: watch::Sender::new(vec![Stage::Pending; reaches.len()]), reaches }
    }

    /// Waits until no earlier call stands in this one's way.
    pub async fn turn(&self, index: usize) {
        let is_free = |stages: &Vec<Stage>| {
            !(0..index).rev().any(|earlier| self.reaches[earlier].holds_up(stages[earlier], &self.reaches[index]))
        };
        if !is_free(&self.stages.borrow()) {
            let _ = self.stages.subscribe().wait_for(is_free).await;
        }
    }

    pub fn set(&self, index: usize, stage: Stage) {
        self.stages.send_modify(|stages| stages[index] = stage);
    }
}
