//! What a sub-agent's card says, and what it lets the user do.

use super::{Session, Status, Tag, format, groups};
use crate::{plural, t};
use braid_shared::event::{GroupKind, Placement};
use braid_shared::state::{AgentStatus, Source};
use braid_shared::{AgentId, CallId, Millis, Outcome};

/// What a sub-agent's report does not make plain: that its work was not merged, or that it was not used.
#[derive(Clone, PartialEq, Debug)]
pub struct EndingNote {
    /// One fact a line.
    pub text: String,
    /// Whether work is left outside the workspace.
    pub is_warning: bool,
}

/// Where a sub-agent works.
#[derive(Clone, PartialEq, Debug)]
pub struct MachineNote {
    /// Such as "on cluster".
    pub label: String,
    /// The host, or the node and the pod, once it is there.
    pub place: Option<String>,
}

/// What the user can do with a sub-agent.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub struct Controls {
    /// Write to it or stop it.
    pub steer: bool,
    /// Start another attempt.
    pub retry: bool,
    /// Start several attempts at its brief.
    pub attempts: bool,
    /// For a batch: do some of its items again.
    pub retry_items: bool,
    /// Undo its changes.
    pub undo: bool,
    /// Redo them.
    pub redo: bool,
}

impl Session {
    /// The most notable fact about how a sub-agent came to run or what became of it, in a word.
    pub fn tag(&self, task: CallId) -> Option<Tag> {
        let agent = self.state.agent(task)?;
        let call = self.state.call(task)?;
        let check = self.state.last_check(agent).and_then(|check| check.result.as_ref());
        let has_failed_check = agent.status == AgentStatus::Ended(Outcome::Completed)
            && check.is_some_and(|result| result.exit_code != Some(0));
        // An attempt's row has a place of its own for that.
        let is_attempt = self.state.attempts_group(task).is_some();
        let tags = [
            (agent.undone.is_some(), Tag::Undone),
            (self.chat.is_rewound(agent.id, &self.state), Tag::Rewound),
            (call.result.as_ref().is_some_and(|result| result.withdrawn), Tag::Withdrawn),
            (has_failed_check && !is_attempt, Tag::CheckFailed),
            (call.request.is_retry(), Tag::Retry),
            (call.edited.is_some(), Tag::Edited),
            (agent.origin.is_some(), Tag::Continued),
            (agent.isolated && agent.placement.is_none(), Tag::Worktree),
            (call.request.background, Tag::Background),
        ];
        tags.into_iter().find_map(|(applies, tag)| applies.then_some(tag))
    }

    /// The note on a sub-agent's ending, if it needs one.
    pub fn ending_note(&self, task: CallId) -> Option<EndingNote> {
        let mut lines = Vec::new();
        if self.state.call(task)?.result.as_ref()?.withdrawn {
            lines.push(t!("This attempt gave nothing better, so the earlier result stands.").to_owned());
        }
        lines.extend(self.merge_facts(task));
        let is_warning = self.unmerged(task.into()).is_some();
        (!lines.is_empty()).then(|| EndingNote { text: lines.join("\n"), is_warning })
    }

    /// How long an agent has been at work, once it has left the queue.
    pub fn work_time(&self, id: AgentId, now: Millis) -> Option<u64> {
        self.state.agent(id)?.started_at?;
        let worked = self.timeline.lane(id)?.work_time(self.timeline.length(now, &self.state));
        // A file from another program may have no times.
        if worked == 0 && self.state.imported_from.is_some() {
            return None;
        }
        // The page's clock ticks once a second, so fractions would only flicker.
        Some(if self.status(id) == Status::Running { (worked / 1000).max(1) * 1000 } else { worked })
    }

    /// Such as "5/6 steps · 21 s".
    pub fn progress(&self, task: CallId, now: Millis) -> Option<String> {
        let agent = self.state.agent(task)?;
        let status = self.status(agent.id);
        let done = agent.finished_steps;
        let mut parts = vec![plural!(agent.steps.len(), "{done}/{count} step", "{done}/{count} steps", done)];
        match status {
            Status::Queued => return Some(status.label().into()),
            Status::Running | Status::Done => parts.extend(self.work_time(agent.id, now).map(format::duration)),
            _ => parts.push(status.label().into()),
        }
        if agent.is_live() && agent.inbox.iter().any(|input| input.source == Source::User) {
            parts.push(t!("message queued").into());
        }
        Some(format::join(&parts))
    }

    /// An agent's status, model and usage, in a line.
    pub fn agent_facts(&self, id: AgentId) -> Option<String> {
        let agent = self.state.agent(id)?;
        let usage = format::mark_estimate(format::usage(&agent.usage), self.is_usage_estimated(id));
        let mut facts = vec![self.status(id).label().into(), agent.model.to_string(), usage];
        facts.extend(self.machine(id).and_then(|machine| machine.place));
        Some(format::join(&facts))
    }

    /// The other machine on which an agent works, if there is one.
    pub fn machine(&self, id: AgentId) -> Option<MachineNote> {
        let Placement { machine, wait, detail } = self.state.agent(id)?.placement.as_deref()?;
        Some(MachineNote { label: t!("on {machine}", machine), place: wait.is_none().then(|| detail.to_string()) })
    }

    /// What the user can do with a sub-agent now.
    pub fn controls(&self, task: CallId) -> Controls {
        let Some(agent) = groups::latest_run(&self.state, task.into()) else { return Controls::default() };
        // The main agent no longer knows of a sub-agent that was rewound, so it has no use for another report.
        let is_wanted = !self.chat.is_rewound(agent.id, &self.state);
        let retry_items = is_wanted && agent.undone.is_none();
        if agent.is_live() {
            return Controls { steer: true, retry_items, ..Controls::default() };
        }
        // A tool that Braid cannot see into records no change, and the undo's preview is where the user learns of that.
        let mut calls = agent.steps.iter().filter_map(|step| self.state.call(*step));
        let mut runs = self.state.batch_runs(task).into_iter().filter_map(|run| self.state.agent(run));
        let may_have_written = runs.any(|run| !run.changes.is_empty())
            || agent.group.is_none() && calls.any(|call| call.started_at.is_some() && !call.is_task());
        // A group has its own ways to try again, and one attempt among several is not made again alone.
        let is_attempt = self.state.group_of(agent).is_some_and(|group| group.kind == GroupKind::Attempts);
        let is_alone = agent.group.is_none() && agent.member.is_none();
        Controls {
            steer: false,
            retry: is_wanted && agent.group.is_none() && !is_attempt,
            attempts: is_wanted && (is_alone || self.group_kind(agent.id) == Some(GroupKind::Attempts)),
            retry_items,
            undo: may_have_written && agent.undone.is_none(),
            redo: agent.undone.is_some(),
        }
    }
}
