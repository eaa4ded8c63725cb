//! Attempts at one brief: what each one's row says, and their files side by side.

use super::{Session, Status, format};
use crate::{plural, t};
use braid_shared::api::UndoPlan;
use braid_shared::event::Check;
use braid_shared::state::{Agent, Call};
use braid_shared::{CallId, FileChange, State, Text, Usage, money};
use std::collections::BTreeMap;

/// How an attempt stands, in the column that tells the good from the bad.
#[derive(Clone, PartialEq, Debug)]
pub enum Verdict {
    /// It has not ended.
    Pending,
    /// Its check exited with 0.
    Passed,
    /// Its check did not.
    CheckFailed,
    /// It ended in this way, and no check ran.
    Unchecked(Status),
}

impl Verdict {
    /// Its words. An attempt that is at work shows its activity instead.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Pending => "",
            Self::Passed => t!("check passed"),
            Self::CheckFailed => t!("check failed"),
            Self::Unchecked(status) => status.label(),
        }
    }

    /// Its class in the style sheet.
    pub fn class(&self) -> &'static str {
        match self {
            Self::Passed => "attempt-verdict good",
            Self::CheckFailed | Self::Unchecked(Status::Failed) => "attempt-verdict bad",
            Self::Pending | Self::Unchecked(_) => "attempt-verdict",
        }
    }
}

/// What the user can do about keeping an attempt.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Keeping {
    /// Nothing: it has not ended, or it left nothing to keep.
    Unavailable,
    /// Keep it.
    Offered,
    /// Keep it in place of other work.
    Instead,
    /// It is kept.
    Kept,
}

/// One attempt, as its row and its column show it.
#[derive(Clone, PartialEq, Debug)]
pub struct Attempt {
    /// Its number and a few words, such as "2 · Cache patterns".
    pub label: String,
    /// How it stands.
    pub verdict: Verdict,
    /// The lines that it added and removed, once it has ended.
    pub lines: Option<(usize, usize)>,
    /// What it has cost. Without a price, that is in tokens.
    pub cost: String,
    /// Whether it is kept, or can be.
    pub keeping: Keeping,
}

/// A file that some attempt changed.
#[derive(Clone, PartialEq, Debug)]
pub struct ComparedFile {
    /// Relative to the workspace.
    pub path: Text,
    /// What each of the compared attempts did to it, in their order.
    pub changes: Vec<Option<FileChange>>,
}

impl ComparedFile {
    /// The first earlier attempt that made just the same change as the one at `place`.
    pub fn same_as(&self, place: usize) -> Option<usize> {
        // Two versions whose content was not kept may look alike and differ.
        let is_known = |change: &&FileChange| change.after.as_ref().is_none_or(|version| version.hash.is_some());
        let change = self.changes.get(place)?.as_ref().filter(is_known)?;
        self.changes[..place].iter().position(|earlier| earlier.as_ref() == Some(change))
    }
}

impl Session {
    /// An attempt's place in its group, from 1.
    pub fn attempt_number(&self, task: CallId) -> Option<usize> {
        let group = self.state.attempts_group(task)?;
        Some(self.state.attempts_of(group).position(|attempt| attempt == task)? + 1)
    }

    /// For a call of `keep_attempt`: the attempt, if it names one.
    pub fn attempt_kept_by(&self, call: &Call) -> Option<CallId> {
        let task = call.argument("task_id").filter(|_| call.request.tool_name == "keep_attempt")?.parse().ok()?;
        self.state.attempts_group(task).map(|_| task)
    }

    /// Such as "attempt 2 of Faster parser".
    pub fn attempt_name(&self, task: CallId) -> Option<String> {
        let name = self.state.agent(self.state.attempts_group(task)?)?.name();
        Some(t!("attempt {number} of {name}", number = self.attempt_number(task)?, name))
    }

    /// What an attempt's row shows.
    pub fn attempt(&self, task: CallId) -> Option<Attempt> {
        let (agent, group) = (self.state.agent(task)?, self.state.attempts_group(task)?);
        let work = self.state.attempt_work(task);
        let verdict = match work.and_then(|work| work.check.as_ref()) {
            _ if agent.is_live() => Verdict::Pending,
            Some(check) if check.has_passed() => Verdict::Passed,
            Some(_) => Verdict::CheckFailed,
            None => Verdict::Unchecked(self.status(agent.id)),
        };
        let keeping = match self.state.group(group)?.kept {
            Some(kept) if kept == task => Keeping::Kept,
            _ if work.is_none() => Keeping::Unavailable,
            Some(_) => Keeping::Instead,
            None if self.has_rival(group) => Keeping::Instead,
            None => Keeping::Offered,
        };
        let usage = usage_with_sub_agents(&self.state, agent);
        Some(Attempt {
            label: format::join(&[self.attempt_number(task)?.to_string(), self.attempt_words(agent, group)]),
            verdict,
            lines: work.map(|work| (work.added, work.removed)),
            cost: usage.micro_usd.map_or_else(|| format::usage(&Usage { cached: 0, ..usage }), money::display),
            keeping,
        })
    }

    /// The start of its report. Its model stands in until then, and stays where the models are what differs.
    fn attempt_words(&self, agent: &Agent, group: CallId) -> String {
        let model = self.attempt_model(agent);
        let mut others = self.state.attempts_of(group).filter_map(|other| self.state.agent(other));
        let models_differ = others.any(|other| ![model, ""].contains(&self.attempt_model(other)));
        let report = self.activity(agent).filter(|_| self.status(agent.id) == Status::Done).unwrap_or_default();
        let name = model.rsplit('/').next().filter(|_| models_differ || report.is_empty());
        format::join(&[name.unwrap_or_default().into(), report.trim_end_matches(['.', '。']).into()])
    }

    /// An attempt in the queue has no model yet, unless the user chose one.
    fn attempt_model<'a>(&'a self, agent: &'a Agent) -> &'a str {
        let chosen = agent.id.task().and_then(|task| self.state.call(task)?.request.chosen_model());
        if agent.model.is_empty() { chosen.unwrap_or_default() } else { &agent.model }
    }

    /// Whether other work on the group's brief may be in the workspace, which keeping an attempt would take back.
    fn has_rival(&self, group: CallId) -> bool {
        let state = &self.state;
        let repeats = |id: CallId| -> Option<CallId> {
            state.call(id).filter(|call| call.request.by_user)?.argument("sub_agent_task_id")?.parse().ok()
        };
        let Some(original) = state.agent(repeats(group).unwrap_or(group)) else { return false };
        let repetitions = self.tabs.iter().filter(|task| repeats(**task).map(Into::into) == Some(original.id));
        let others = original.retries.iter().chain(repetitions).filter_map(|task| state.agent(*task));
        others.chain([original]).any(|rival| match &rival.group {
            Some(attempts) => attempts.kept.is_some(),
            None => rival.undone.is_none() && !rival.changes.is_empty(),
        })
    }

    /// Says so while the workspace has the work of none of a group's attempts.
    pub fn nothing_kept_note(&self, group: CallId) -> Option<String> {
        self.state.group(group)?.kept.is_none().then(|| t!("Nothing lands in the workspace until one is kept.").into())
    }

    /// Every file that one of these attempts changed, in the order of their paths.
    pub fn compared_files(&self, attempts: &[CallId]) -> Vec<ComparedFile> {
        let mut files = BTreeMap::<&Text, Vec<Option<FileChange>>>::new();
        for (place, attempt) in attempts.iter().enumerate() {
            for change in self.state.attempt_work(*attempt).into_iter().flat_map(|work| &work.changes) {
                files.entry(&change.path).or_insert_with(|| vec![None; attempts.len()])[place] = Some(change.clone());
            }
        }
        files.into_iter().map(|(path, changes)| ComparedFile { path: path.clone(), changes }).collect()
    }
}

fn usage_with_sub_agents(state: &State, agent: &Agent) -> Usage {
    let mut usage = agent.usage;
    for sub_agent in agent.steps.iter().filter_map(|step| state.agent(*step)) {
        usage += usage_with_sub_agents(state, sub_agent);
    }
    usage
}

/// Such as "3 attempts".
pub fn count(attempts: usize) -> String {
    plural!(attempts, "{count} attempt", "{count} attempts")
}

/// How a check ended, and how long it took.
pub fn describe_check(check: &Check) -> String {
    let ending = check.exit_code.map_or_else(|| t!("did not finish").into(), |code| t!("exit {code}", code));
    format::join(&[ending, format::duration(check.duration_ms)])
}

/// Whether a plan has something that the user must decide or know before it is carried out.
pub fn needs_review(plan: &UndoPlan) -> bool {
    !plan.conflicts.is_empty() || !plan.uncertain.is_empty() || !plan.gaps.is_empty()
}
