//! What an attempt's copy starts with, and what is left of it.

use super::rivals::{original, rival_changes};
use super::sets;
use crate::error::Result;
use crate::files::Files;
use crate::files::selection::with_descendants;
use crate::log::Commit;
use braid_shared::api::Review;
use braid_shared::event::{AttemptWork, Commits, FilesChanged};
use braid_shared::state::{Agent, Entry};
use braid_shared::{CallId, ChangeSet, Event, FileChange, FileVersion, MAIN, News, State, Text};
use braid_workspace::Workspace;
use braid_workspace::changes::Moves;
use braid_workspace::environment::FileState;
use std::collections::{BTreeMap, HashSet};

/// Whether an attempt or a group of them has ended with nothing in its worktree that is still needed.
pub fn has_left_its_copy(state: &State, task: CallId) -> bool {
    let result = state.call(task).and_then(|call| call.result.as_ref());
    result.is_some_and(|result| result.merge.is_none()) && state.is_of_attempts(task)
}

impl Files {
    /// Readies a fresh copy of the workspace for a group, or for an attempt that goes on from an earlier one: takes
    /// out what its rivals have in the workspace, and puts in the work so far. A second call does nothing.
    pub async fn prepare_copy(&self, task: CallId) -> Result<()> {
        let todo = self.log.read(|state| {
            let (agent, group) = (state.agent(task)?, state.attempts_group(task).unwrap_or(task));
            let is_due = agent.member.is_none() && original(state, task) != task;
            let is_done = !state.call(task)?.changes.is_empty();
            (is_due && !is_done).then(|| {
                let commits = predecessor(state, agent).and_then(|(_, work)| work.commits.clone());
                (rival_changes(state, group), work_so_far(state, agent), commits)
            })
        });
        let Some((rivals, work, commits)) = todo else { return Ok(()) };
        let commits = self.import_commits(commits, task.into()).await?;
        let (copy, changer) = (self.workspace(task.into()).await?, self.changer().await?);
        let prospect = copy.prospect(rivals.into_moves()).await?;
        let guesses = prospect.choose(&Review::default()).uncertain;
        let plan = prospect.choose(&Review { include: guesses, ..Review::default() });

        // The files of the work so far go back to where that began, so that keeping it merges with later edits.
        let without_rivals = ChangeSet { changes: plan.changes, folders: plan.folders };
        let to_start = sets::net(without_rivals, back_to_start(&copy, &work).await?);
        let set = planned(&copy, sets::net(to_start.clone(), work.clone())).await?;
        let record = |commit: &mut Commit<'_>, _| {
            add_to_copy(commit, task, to_start);
            add_to_copy(commit, task, work);
            if let Some(Commits { refs, .. }) = commits.filter(|commits| !commits.refs.is_empty()) {
                commit.tell(task.into(), News::EarlierCommits { refs });
            }
        };
        changer.change(task.into(), set, record).await
    }

    /// What a sub-agent has done in its worktree so far, from the files that it started with.
    pub async fn work_in_copy(&self, task: CallId) -> Result<AttemptWork> {
        let (parent, to_start) = self.log.read(|state| {
            let first = state.call(task).and_then(|call| call.changes.first()).map(|at| &state.history[*at].files);
            let to_start = first.filter(|files| files.isolated).map(sets::of_record);
            (state.agent(task).map_or(MAIN, |agent| agent.parent), to_start.unwrap_or_default())
        });
        let work = self.collect(task, parent).await?;
        let ChangeSet { changes, folders } = sets::net(sets::backwards(to_start), work.set);
        let is_stored = |change: &FileChange| change.after.as_ref().is_none_or(|version| version.hash.is_some());
        let (changes, too_large): (Vec<_>, Vec<_>) = changes.into_iter().partition(is_stored);
        let left_out = [work.unapproved, work.uncertain, too_large].concat();
        let left_out: Vec<Text> = left_out.into_iter().map(|change| change.path).collect();
        let aside = self.workspace(parent).await?.environment().set_aside(task, left_out.clone()).await?;
        let set_aside_in = aside.map(|folder| folder.display().to_string().into()).or(work.kept_in);
        let (added, removed) = self.count_lines(task, changes.clone()).await?;
        let (not_copied, commits) = (work.not_copied, work.commits);
        Ok(AttemptWork { changes, folders, left_out, set_aside_in, not_copied, commits, added, removed, check: None })
    }

    /// Takes out of a worktree what its sub-agent's check has just written there, if there was one.
    pub async fn clear_up_after_check(&self, task: CallId) -> Result<()> {
        let checked = self.log.read(|state| {
            let check = state.last_check(state.agent(task).filter(|agent| agent.isolated)?)?;
            Some((check.id(), check.request.checks.clone()?))
        });
        let Some((check, work)) = checked else { return Ok(()) };
        let now = self.work_in_copy(task).await?;
        let (copy, changer) = (self.workspace(task.into()).await?, self.changer().await?);
        let set = planned(&copy, sets::net(sets::backwards(sets::of_work(&now)), sets::of_work(&work))).await?;
        changer.change(task.into(), set, |commit, set| add_to_copy(commit, check, set)).await
    }
}

fn add_to_copy(commit: &mut Commit<'_>, call: CallId, set: ChangeSet) {
    let agent = commit.call(call).map_or(MAIN, |call| call.agent);
    let files = FilesChanged { tool_call_id: Some(call), guessed: Some(false), isolated: true, ..set.into() };
    commit.add(agent, Event::FilesChanged(files));
}

/// `set`, with the folders that it needs.
async fn planned(copy: &Workspace, set: ChangeSet) -> Result<ChangeSet> {
    let plan = copy.prospect(Moves::forwards(set)).await?.choose(&Review::default());
    Ok(ChangeSet { changes: plan.changes, folders: plan.folders })
}

/// What gives each file of `work` the version that this started from.
async fn back_to_start(copy: &Workspace, work: &ChangeSet) -> Result<ChangeSet> {
    let paths = work.changes.iter().map(|change| change.path.clone()).collect();
    let found = copy.environment().inspect(paths, Vec::new()).await?;
    let now = |path: &Text| match found.files.get(path) {
        Some(FileState::File { version, .. }) => Some(version.clone()),
        _ => None,
    };
    // Those that need no change are listed too: they override what taking out the rivals' changes would do.
    let back = |it: &FileChange| FileChange { path: it.path.clone(), before: now(&it.path), after: it.before.clone() };
    Ok(ChangeSet { changes: work.changes.iter().map(back).collect(), folders: Vec::new() })
}

fn steps(entries: &[Entry]) -> HashSet<CallId> {
    entries.iter().flat_map(Entry::calls).copied().collect()
}

/// The attempt that `agent` goes on from, with what that left, if it takes over any of its steps.
fn predecessor<'a>(state: &'a State, agent: &Agent) -> Option<(&'a Agent, &'a AttemptWork)> {
    let mut line = state.attempt_line(agent.id.task()?);
    let found = line.find_map(|call| state.agent(call.id()).zip(state.attempt_work(call.id())));
    found.filter(|_| !steps(&agent.entries[..agent.inherited()]).is_empty())
}

/// The work of its predecessor, less that of the steps which `agent` does not take over.
fn work_so_far(state: &State, agent: &Agent) -> ChangeSet {
    let Some((earlier, work)) = predecessor(state, agent) else { return ChangeSet::default() };
    let kept_steps = steps(&agent.entries[..agent.inherited()]);
    let dropped = with_descendants(state, steps(&earlier.entries).difference(&kept_steps).copied());
    let mut places: Vec<usize> =
        dropped.iter().filter_map(|id| state.call(*id)).flat_map(|it| it.changes.clone()).collect();
    places.sort_unstable();
    let mut before_dropped: BTreeMap<&Text, &Option<FileVersion>> = BTreeMap::new();
    for change in places.iter().flat_map(|place| &state.history[*place].files.changes) {
        before_dropped.entry(&change.path).or_insert(&change.before);
    }
    let mut set = sets::of_work(work);
    for change in &mut set.changes {
        if let Some(version) = before_dropped.get(&change.path) {
            change.after.clone_from(version);
        }
    }
    set.changes.retain(|change| change.before != change.after);
    set
}
