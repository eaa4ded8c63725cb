//! Bringing a worktree's changes into the folder that it was copied from. What cannot come is kept.

use super::Files;
use super::recorder::add_changes;
use crate::error::{Error, Result};
use crate::grants::is_covered;
use braid_shared::api::{Conflict, Review, UndoPlan};
use braid_shared::event::{Commits, FilesChanged, Merge, Verdict, Work};
use braid_shared::{AgentId, BASH, CallId, ChangeSet, FileChange, FileVersion, GapKind, Grant, State, Text, text};
use braid_workspace::changes::Moves;
use braid_workspace::environment::WorktreeChanges;
use std::collections::{HashMap, HashSet};

/// What merging a worktree came to.
#[derive(Default)]
pub struct Merged {
    /// Why nothing was merged.
    pub error: Option<Text>,
    pub conflicts: Vec<Conflict>,
    /// What the sub-agent did to each of those.
    pub unmerged: Vec<FileChange>,
    /// The folder that holds what was not merged.
    pub kept_in: Option<Text>,
    /// What was too large to be in the worktree.
    pub not_copied: Vec<Text>,
    pub commits: Option<Commits>,
}

impl Merged {
    /// What is left of `work` after the changes of a plan from [`Files::plan_merge`].
    pub fn of(work: &Work, plan: &UndoPlan, commits: Option<Commits>) -> Self {
        let conflict =
            |path: &Text, reason: &str| Conflict { path: path.clone(), reason: reason.into(), detail: Text::default() };
        let protected = work.unapproved.iter().map(|change| conflict(&change.path, PROTECTED));
        let uncertain = work.uncertain.iter().map(|change| conflict(&change.path, UNCERTAIN));
        let not_kept = plan.gaps.iter().filter(|gap| gap.kind == GapKind::NotKept);
        let too_large = not_kept.map(|gap| conflict(&gap.subject, "It is too large to be kept in history."));
        let mut conflicts: Vec<Conflict> =
            protected.chain(uncertain).chain(plan.conflicts.iter().cloned()).chain(too_large).collect();
        conflicts.sort_by(|a, b| a.path.cmp(&b.path));
        let paths: HashSet<&Text> = conflicts.iter().map(|conflict| &conflict.path).collect();
        let all = work.unapproved.iter().chain(&work.uncertain).chain(&work.set.changes);
        let unmerged = all.filter(|change| paths.contains(&change.path)).cloned().collect();
        Self {
            error: None,
            conflicts,
            unmerged,
            kept_in: work.kept_in.clone(),
            not_copied: work.not_copied.clone(),
            commits,
        }
    }

    pub fn to_record(&self) -> Merge {
        Merge {
            error: self.error.clone(),
            conflicts: self.conflicts.iter().map(|conflict| conflict.path.clone()).collect(),
            kept_in: self.kept_in.clone(),
            unmerged: self.unmerged.clone(),
            not_copied: self.not_copied.clone(),
            commits: self.commits.clone(),
        }
    }
}

/// What a parent is told of the things that were too large for its sub-agent's worktree.
pub fn describe_not_copied(paths: &[Text]) -> Option<String> {
    let listed = text::headline(&paths.join(", "), MAX_LISTED_BYTES);
    (!paths.is_empty())
        .then(|| format!("It worked without these ignored paths, which are too large to copy: {listed}."))
}

const MAX_LISTED_BYTES: usize = 300;

const PROTECTED: &str = "It is protected, so changing it needs the user's approval.";
const UNCERTAIN: &str = "It was changed by a program that Braid does not watch, perhaps in another worktree.";

impl Files {
    /// Merges all files of a sub-agent's worktree that do not conflict, or none. The worktree itself stays.
    pub async fn merge(&self, task: CallId, parent: AgentId) -> Merged {
        match self.try_to_merge(task, parent).await {
            Ok(merged) => merged,
            Err(error) => self.not_merged(task, error).await,
        }
    }

    /// Why a sub-agent's work stays in its worktree, and where that is.
    pub async fn not_merged(&self, task: CallId, error: Error) -> Merged {
        let worktree = self.workspace(task.into()).await.ok();
        if let Some(worktree) = &worktree {
            // A person may now edit there.
            worktree.environment().expect_unwatched_writes().await.ok();
        }
        let kept_in = worktree.map(|worktree| worktree.root().display().to_string().into());
        Merged { error: Some(error.to_string().into()), kept_in, ..Merged::default() }
    }

    async fn try_to_merge(&self, task: CallId, parent: AgentId) -> Result<Merged> {
        let work = self.collect(task, parent).await?;
        let changer = self.changer().await?;
        let plan = self.plan_merge(&work, parent, &Review::default()).await?;
        let mut merged = Merged::of(&work, &plan, self.import_commits(work.commits.clone(), parent).await?);
        // The parent cannot read the store, and may want to resolve these itself.
        let conflicts = merged.conflicts.iter().map(|conflict| conflict.path.clone()).collect();
        let kept_in = self.workspace(parent).await?.environment().set_aside(task, conflicts).await?;
        merged.kept_in = kept_in.map(|folder| folder.display().to_string().into());

        let set = ChangeSet { changes: plan.changes, folders: plan.folders };
        changer
            .change(parent, set, |commit, set| {
                let isolated = commit.lineage(parent).any(|agent| agent.isolated);
                add_changes(commit, FilesChanged { tool_call_id: Some(task), isolated, ..set.into() });
            })
            .await?;
        Ok(merged)
    }

    /// All that a sub-agent has done in its worktree, where nothing may be running. It changes nothing in the folder
    /// of `parent`. Once the value is on record, the worktree can be discarded.
    pub async fn collect(&self, task: CallId, parent: AgentId) -> Result<Work> {
        let workspace = self.workspace(parent).await?;
        let (by_tools, allowed) =
            self.log.read(|state| (written_by_tools(state, task), allowed_to_commands(state, task)));
        let WorktreeChanges { mut set, protected, ignored, uncertain, not_copied, commits } =
            workspace.environment().worktree_changes(task, by_tools.keys().cloned().collect()).await?;
        // A file tool asked before it wrote a protected file. A command did only where its writes are watched.
        let is_unapproved = |change: &mut FileChange| {
            protected.contains(&change.path)
                && by_tools.get(&change.path) != Some(&change.after)
                && !is_covered(&Grant::File(change.path.clone()), &allowed)
        };
        let unapproved = set.changes.extract_if(.., is_unapproved).collect();
        let uncertain = set.changes.extract_if(.., |change| uncertain.contains(&change.path)).collect();
        let too_large = set.changes.iter().filter(|change| change.after.as_ref().is_some_and(|it| it.hash.is_none()));
        let aside = too_large.map(|change| change.path.clone()).chain(ignored).collect();
        let kept_in = workspace.environment().set_aside(task, aside).await?;
        let kept_in = kept_in.map(|folder| folder.display().to_string().into());
        Ok(Work { set, unapproved, uncertain, kept_in, not_copied, commits })
    }

    /// What merging `work` would do to the folder of `parent` as it is now. [`Files::changer`] makes such changes.
    pub async fn plan_merge(&self, work: &Work, parent: AgentId, review: &Review) -> Result<UndoPlan> {
        Ok(self.workspace(parent).await?.prospect(Moves::forwards(work.set.clone())).await?.choose(review))
    }

    /// Makes a worktree's commits reachable in the repository where `agent` works, if one can take them.
    /// Doing so twice is harmless.
    pub async fn import_commits(&self, commits: Option<Commits>, agent: AgentId) -> Result<Option<Commits>> {
        let Some(commits) = commits else { return Ok(None) };
        let imported = self.workspace(agent).await?.environment().import_commits(commits.bundle.clone()).await;
        // The bundle still has them, and the report then names that.
        let refs =
            imported.inspect_err(|error| tracing::warn!(%error, "commits were not imported")).unwrap_or_default();
        Ok(Some(Commits { refs, ..commits }))
    }
}

/// The last version of each file that a sub-agent's file tools, or its own sub-agents' merges, wrote in its worktree.
fn written_by_tools(state: &State, task: CallId) -> HashMap<Text, Option<FileVersion>> {
    let entries =
        state.agent(task).into_iter().flat_map(|agent| &agent.changes).map(|place| &state.history[*place].files);
    let by_tools = entries.filter(|files| {
        files.isolated
            && files.tool_call_id.and_then(|call| state.call(call)).is_some_and(|call| call.request.tool_name != BASH)
    });
    by_tools.flat_map(|files| &files.changes).map(|change| (change.path.clone(), change.after.clone())).collect()
}

/// What the user has allowed for the session, or to the running commands of a sub-agent and its descendants.
fn allowed_to_commands(state: &State, task: CallId) -> Vec<Grant> {
    let approved = state.approvals.iter().filter(|asked| {
        asked.request.held
            && asked.answer.as_ref().is_some_and(|answer| answer.decision == Verdict::Approve)
            && state.lineage(asked.agent).any(|agent| agent.id == task.into())
    });
    approved.map(|asked| &asked.request.grant).chain(&state.grants).cloned().collect()
}
