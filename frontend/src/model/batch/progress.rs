//! How far a batch has come, and what is left of it.

use super::{Batch, cost};
use crate::model::{Status, format};
use crate::t;
use braid_shared::state::AgentStatus;
use braid_shared::{Millis, Outcome, Usage};

/// With fewer results than this, a projection says little.
const MIN_SAMPLE: usize = 3;

/// The figures on a batch's card.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub struct Progress {
    /// Whether it has not ended.
    pub is_live: bool,
    /// Whether the user has asked it to start no more items.
    pub is_paused: bool,
    /// How many items there are.
    pub total: usize,
    /// How many have a result.
    pub done: usize,
    /// How many could not be given one.
    pub failed: usize,
    /// How many have begun and not ended.
    pub running: usize,
    /// What all its members have used.
    pub usage: Usage,
    /// How long it has been at work.
    pub millis: u64,
    /// What the items that have not begun are likely to use, while it is live.
    pub usage_left: Option<Usage>,
    /// How long the rest is likely to take, while it runs.
    pub millis_left: Option<u64>,
}

impl Batch<'_> {
    /// Its figures at the time `now`. This reads only the members that are live, or are to be replaced.
    pub fn progress(&self, now: Millis) -> Progress {
        let (state, group, is_live) = (&self.session.state, self.group, self.run.is_live());
        let live = group.live.iter().filter_map(|member| state.agent(*member));
        // Items start in order, so those that wait for a retry come before any that has never begun.
        let to_retry = group.pending.iter().filter(|_| is_live).map_while(|index| self.ending(*index));
        let millis = self.session.work_time(self.id.into(), now).unwrap_or_default();

        let can_project = is_live && group.ended_members >= MIN_SAMPLE && !group.pending.is_empty();
        let is_running = self.session.status(self.id.into()) == Status::Running;
        let left = (group.pending.len() + group.live.len()) as u64;
        Progress {
            is_live,
            is_paused: group.paused,
            total: group.members.len(),
            done: group.tally.completed,
            failed: group.tally.failed - to_retry.filter(|outcome| *outcome == Outcome::Failed).count(),
            running: live.filter(|member| member.status == AgentStatus::Running).count(),
            usage: group.usage,
            millis,
            usage_left: state.forecast(group).filter(|_| can_project),
            millis_left: (can_project && is_running).then(|| millis.saturating_mul(left) / group.ended_members as u64),
        }
    }
}

impl Progress {
    /// Such as "1,284/2,000", where the first are those that have a result or have failed.
    pub fn fraction(&self) -> String {
        format!("{}/{}", format::count(self.done + self.failed), format::count(self.total))
    }

    /// How many items have neither a result nor an error.
    pub fn unfinished(&self) -> usize {
        self.total - self.done - self.failed
    }

    /// The parts of its bar.
    pub fn shares(&self) -> [(Status, usize); 4] {
        let not_begun = self.unfinished() - self.running;
        [
            (Status::Done, self.done),
            (Status::Failed, self.failed),
            (Status::Running, self.running),
            (Status::Queued, not_begun),
        ]
    }

    /// Such as "$0.35 · about 2 min and $0.19 to go", or once it has ended, "$0.54 · 5 min 12 s".
    pub fn spending(&self) -> String {
        let cost_left = self.usage_left.as_ref().map(cost).filter(|cost| !cost.is_empty());
        let outlook = match (self.millis_left.map(roughly), cost_left) {
            (Some(time), Some(cost)) => t!("about {time} and {cost} to go", time, cost),
            (Some(amount), None) | (None, Some(amount)) => t!("about {amount} to go", amount),
            (None, None) if self.is_live => String::new(),
            (None, None) => format::duration(self.millis),
        };
        format::join(&[cost(&self.usage), outlook])
    }
}

/// A projected time, without digits that would only flicker.
fn roughly(millis: u64) -> String {
    match millis.div_ceil(1000).max(1) {
        seconds @ ..60 => format::duration(seconds * 1000),
        seconds @ ..3570 => t!("{minutes} min", minutes = (seconds + 30) / 60),
        seconds => format::duration((seconds + 30) * 1000),
    }
}
