//! Reading the agents' changes, and reverting one file or hunk of them. A revert is one more record.

use super::Session;
use crate::error::{Error, Result};
use crate::files::changes::in_workspace;
use crate::files::recorder::add_outside_changes;
use crate::files::selection::Selection;
use crate::log::Commit;
use braid_shared::api::{Changes, DiffPage, Revert, RevertRecord, Review, Scope, UndoPlan};
use braid_shared::event::Reverted;
use braid_shared::{AgentId, ChangeSet, Event, FileChange, FileList, FolderChange, MAIN, News, State};
use braid_workspace::changes::RevertError;
use std::collections::BTreeSet;

impl Session {
    /// What is left of the changes that a turn, an agent or the whole session made to files.
    pub async fn changes(&self, scope: Scope) -> Result<Changes> {
        self.files().changes(scope).await
    }

    /// Some rows of what they did to one file, each with the step that wrote it. Pages are counted from 0.
    pub async fn diff_page(&self, scope: Scope, path: &str, page: usize) -> Result<DiffPage> {
        self.files().diff_page(scope, path, page).await
    }

    /// Takes back one file or hunk of [`Session::changes`], and keeps everyone else's edits or changes nothing.
    pub async fn revert_file(&self, revert: Revert) -> Result<RevertRecord> {
        self.command(move |session| async move {
            let changer = session.files().changer().await?;
            let Revert { scope, path, revision, hunk } = revert;
            in_workspace(scope)?;
            let partly = hunk.is_some();
            let diff = session.files().diff(scope, &path).await?.filter(|diff| diff.revision() == revision);
            let stale = || {
                Error::Conflict(format!(
                    "Nothing was changed. {path} has changed since it was shown, so look at it again."
                ))
            };
            let (diff, blobs) = (diff.ok_or_else(stale)?, session.blobs().clone());
            let reversal = tokio::task::spawn_blocking(move || diff.reversal(hunk.as_deref(), &blobs)).await?;
            let reversal = reversal.map_err(|error| refusal(&path, error))?;

            let folders = session.read(|state| folders_above(state, &reversal.records, &reversal.changes));
            let plan =
                session.files().plan(Selection::of_changes(&reversal.changes, &folders), &Review::default()).await?;
            let set = whole(plan)?;
            if set.is_empty() {
                return Err(Error::Conflict(format!("Nothing was changed. {path} no longer has that change.")));
            }
            let mut seq = 0;
            let record = |commit: &mut Commit<'_>, files| {
                let writers = live_writers(commit, &reversal.records);
                let reverted = Reverted { files, takes_back: reversal.records, partly };
                seq = add_reverted(commit, reverted, writers, |files| News::FilesTakenBack { files });
            };
            changer.change(MAIN, set, record).await?;
            Ok(RevertRecord { seq })
        })
        .await
    }

    /// Brings back what a revert took away.
    pub async fn take_back_revert(&self, RevertRecord { seq }: RevertRecord) -> Result<()> {
        self.command(move |session| async move {
            let changer = session.files().changer().await?;
            let reverted = session.read(|state| {
                state.standing_reverts().find(|entry| entry.seq == seq).map(|entry| entry.files.takes_back.clone())
            });
            let reverted = reverted
                .ok_or_else(|| Error::NotFound(format!("Record {seq} is not a revert, or has been taken back.")))?;
            let selection = session.read(|state| Selection::of_record(state, seq));
            let set = whole(session.files().plan(selection, &Review::default()).await?)?;
            let record = |commit: &mut Commit<'_>, files| {
                let writers = live_writers(commit, &reverted);
                let reverted = Reverted { files, takes_back: vec![seq], partly: false };
                add_reverted(commit, reverted, writers, |files| News::FilesOutdated { files });
            };
            changer.change(MAIN, set, record).await
        })
        .await
    }
}

fn refusal(path: &str, error: RevertError) -> Error {
    let message = format!("Nothing was changed. {path}: {error}");
    match error {
        RevertError::NoSuchHunk => Error::NotFound(message),
        RevertError::Overwritten | RevertError::AddedTo => Error::Conflict(message),
        RevertError::Store(_) => Error::Storage(message),
    }
}

/// The changes of a plan, unless any of it cannot be done.
pub(super) fn whole(plan: UndoPlan) -> Result<ChangeSet> {
    let conflict = plan.conflicts.first().map(|file| format!("{}: {}", file.path, file.reason));
    match conflict.or_else(|| plan.gaps.first().map(|gap| format!("{}: Its content was not kept.", gap.subject))) {
        Some(obstacle) => Err(Error::Conflict(format!("Nothing was changed. {obstacle}"))),
        None => Ok(ChangeSet { changes: plan.changes, folders: plan.folders }),
    }
}

/// The folders that these records made or removed along with those of the files that they made or removed.
fn folders_above(state: &State, records: &[u64], changes: &[FileChange]) -> Vec<FolderChange> {
    let came_or_went = changes.iter().filter(|change| change.before.is_none() || change.after.is_none());
    let is_above = |folder: &&FolderChange| {
        let is_inside = |file: &FileChange| file.path.strip_prefix(&*folder.path).is_some_and(|it| it.starts_with('/'));
        (folder.before.is_none() || folder.after.is_none()) && came_or_went.clone().any(is_inside)
    };
    let entries = state.history.iter().filter(|entry| records.binary_search(&entry.seq).is_ok());
    entries.flat_map(|entry| &entry.files.folders).filter(is_above).cloned().collect()
}

/// The agents that made these records and are still at work.
fn live_writers(state: &State, records: &[u64]) -> BTreeSet<AgentId> {
    let entries = state.history.iter().filter(|entry| records.binary_search(&entry.seq).is_ok());
    let writers = entries.filter_map(|entry| state.agent(state.call(entry.files.tool_call_id?)?.writer()));
    writers.filter(|agent| agent.is_live()).map(|agent| agent.id).collect()
}

/// Records a revert, tells the main agent and `writers`, and gives the record's `seq`.
fn add_reverted(
    commit: &mut Commit<'_>,
    reverted: Reverted,
    mut writers: BTreeSet<AgentId>,
    news: fn(FileList) -> News,
) -> u64 {
    let news = FileList::of(&reverted.files.changes).map(news);
    add_outside_changes(commit, &reverted.files.changes);
    commit.add(MAIN, Event::Reverted(reverted));
    let seq = commit.seq;
    if let Some(news) = news {
        writers.insert(MAIN);
        writers.into_iter().for_each(|agent| commit.tell(agent, news.clone()));
    }
    seq
}
