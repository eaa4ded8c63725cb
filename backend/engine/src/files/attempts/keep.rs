//! Keeping an attempt: one change of the workspace, which takes back its rivals' work and makes its own.

use super::rivals::rival_changes;
use super::sets;
use crate::error::{Error, Result};
use crate::files::Files;
use crate::files::recorder::add_outside_changes;
use crate::files::selection::accepted;
use crate::log::Commit;
use braid_shared::api::{Conflict, Keep, Review, UndoPlan};
use braid_shared::event::{AttemptKept, FilesChanged};
use braid_shared::{CallId, ChangeSet, Event, FileList, GapKind, MAIN, News, State, Text};
use std::collections::HashMap;

/// Who keeps an attempt.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeper {
    User,
    /// With its `keep_attempt` call.
    MainAgent(CallId),
}

/// What keeping an attempt did, or would do.
#[derive(Default)]
pub struct Kept {
    pub plan: UndoPlan,
    /// Whether it was the kept one before, so that there was nothing to do.
    pub already: bool,
    /// The names that reach its commits in the workspace's repository.
    pub refs: Vec<Text>,
}

impl Files {
    /// Makes all of an attempt's changes that the review leaves in, or none.
    pub async fn keep(&self, request: &Keep, keeper: Keeper) -> Result<Kept> {
        let Keep { sub_agent_task_id: task, preview, ref review } = *request;
        let changer = self.changer().await?;
        let (group, work) = self.log.read(|state| keepable(state, task))?;
        if self.log.read(|state| state.group(group).is_some_and(|group| group.kept == Some(task))) {
            return Ok(Kept { already: true, ..Kept::default() });
        }
        let rivals = || self.log.read(|state| rival_changes(state, group));
        let plan = only_whole_files(self.plan(rivals().followed_by(work), review).await?, review);
        if preview {
            return Ok(Kept { plan, ..Kept::default() });
        }
        let set = accepted(&plan, review)?;

        // The history has two steps for it, so that the attempt is credited with its own changes and no others.
        let rivals = rivals();
        let takes_back = rivals.records.clone();
        let prospect = self.workspace(MAIN).await?.prospect(rivals.into_moves()).await?;
        let include = set.changes.iter().map(|change| &change.path).chain(&review.include).cloned().collect();
        let taking_back = prospect.choose(&Review { include, ..review.clone() });
        let taking_back = ChangeSet { changes: taking_back.changes, folders: taking_back.folders };
        if !start_alike(&set, &taking_back) {
            return Err(Error::Conflict("Nothing was changed. Files are changing just now, so try again.".into()));
        }
        let commits = self.log.read(|state| state.attempt_work(task)?.commits.clone());
        let refs = self.import_commits(commits, MAIN).await?.map(|commits| commits.refs).unwrap_or_default();
        let keeping_call = if let Keeper::MainAgent(call) = keeper { Some(call) } else { None };
        let record = |commit: &mut Commit<'_>, set: ChangeSet| {
            let (files, own) = (FileList::of(&set.changes), sets::net(sets::backwards(taking_back.clone()), set));
            commit.add(group.into(), Event::AttemptKept(AttemptKept { task_id: task, refs: refs.clone() }));
            if !takes_back.is_empty() {
                add_step(commit, task, FilesChanged { takes_back, keeping_call, ..taking_back.into() });
            }
            add_step(commit, task, FilesChanged { keeping_call, ..own.into() });
            if keeper == Keeper::User {
                commit.tell(MAIN, News::AttemptKept { task, files });
            }
        };
        changer.change(MAIN, set, record).await?;
        Ok(Kept { plan, already: false, refs })
    }
}

/// An attempt's group and its changes, or why it cannot be kept.
fn keepable(state: &State, task: CallId) -> Result<(CallId, ChangeSet)> {
    let Some(group) = state.attempts_group(task) else {
        let attempts: Vec<String> = state.attempts_of(task).map(|id| id.to_string()).collect();
        return Err(match state.agent(task) {
            None => Error::NotFound(format!("There is no sub-agent {task} in this session.")),
            Some(_) if attempts.is_empty() => Error::Invalid(format!("{task} is not an attempt.")),
            Some(_) => Error::Invalid(format!("{task} is the whole group. Choose one of: {}.", attempts.join(", "))),
        });
    };
    match state.attempt_work(task) {
        Some(work) => Ok((group, sets::of_work(work))),
        None if state.live_sub_agents.contains(&task) => {
            Err(Error::Conflict("That attempt has not ended. Wait for it, or stop it first.".into()))
        }
        None => Err(Error::Conflict("That attempt left no work that could be kept.".into())),
    }
}

/// A file that cannot be changed stands in the way like any conflict, since part of an attempt is not that attempt.
fn only_whole_files(mut plan: UndoPlan, review: &Review) -> UndoPlan {
    let not_kept = plan.gaps.extract_if(.., |gap| gap.kind == GapKind::NotKept);
    let reason = Text::from("It is too large to be kept in history.");
    let conflicts = not_kept.filter(|gap| !review.exclude.contains(&gap.subject));
    plan.conflicts.extend(conflicts.map(|gap| Conflict {
        path: gap.subject,
        reason: reason.clone(),
        detail: "".into(),
    }));
    plan
}

/// Whether two plans found the same version of each file that both change.
fn start_alike(one: &ChangeSet, other: &ChangeSet) -> bool {
    let found: HashMap<_, _> = one.changes.iter().map(|change| (&change.path, &change.before)).collect();
    other.changes.iter().all(|change| found.get(&change.path).is_none_or(|version| **version == change.before))
}

/// Even a step that changes no file is recorded, since it decides which attempt counts as kept.
fn add_step(commit: &mut Commit<'_>, task: CallId, files: FilesChanged) {
    add_outside_changes(commit, &files.changes);
    let agent = commit.call(task).map_or(MAIN, |call| call.agent);
    commit.add(agent, Event::FilesChanged(FilesChanged { tool_call_id: Some(task), ..files }));
}
