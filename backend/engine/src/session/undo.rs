//! Undo and redo of one sub-agent's changes to files. Each only adds records; nothing is rewritten.

use super::Session;
use super::commands::find_ended;
use crate::error::{Error, Result};
use crate::files::recorder::add_outside_changes;
use crate::files::selection::{Selection, accepted};
use braid_shared::api::{Undo, UndoPlan};
use braid_shared::{Event, FileList, MAIN, News, State};

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Undo,
    Redo,
}

impl Session {
    /// Reverts a sub-agent's changes to files and keeps everyone else's. With a conflict, nothing is changed.
    pub async fn undo(&self, undo: Undo) -> Result<UndoPlan> {
        self.command(move |session| async move { session.revert(undo, Direction::Undo).await }).await
    }

    /// Takes back a sub-agent's undo.
    pub async fn redo(&self, redo: Undo) -> Result<UndoPlan> {
        self.command(move |session| async move { session.revert(redo, Direction::Redo).await }).await
    }

    async fn revert(&self, request: Undo, direction: Direction) -> Result<UndoPlan> {
        let (changer, task) = (self.files().changer().await?, request.sub_agent_task_id);
        if direction == Direction::Undo && !request.preview {
            self.read(|state| select(state, &request, direction))?;
            self.stop_processes_of(self.read(|state| state.batch_runs(task))).await;
        }
        let plan = self.files().plan(self.read(|state| select(state, &request, direction))?, &request.review).await?;
        if request.preview {
            return Ok(plan);
        }
        let set = accepted(&plan, &request.review)?;
        // An undo that changed nothing need not be redone before another, which may include more files.
        if set.is_empty() && direction == Direction::Undo {
            return Ok(plan);
        }
        changer
            .change(MAIN, set, |commit, set| {
                let files = FileList::of(&set.changes);
                add_outside_changes(commit, &set.changes);
                let (event, news) = match direction {
                    Direction::Undo => (Event::Undone(set), files.map(|files| News::Undone { task, files })),
                    Direction::Redo => (Event::Redone(set), files.map(|files| News::Redone { task, files })),
                };
                commit.add(task.into(), event);
                if let Some(news) = news {
                    let nearest_at_work = commit.lineage(task).skip(1).find(|agent| agent.is_live());
                    commit.tell(nearest_at_work.map_or(MAIN, |agent| agent.id), news);
                }
            })
            .await?;
        Ok(plan)
    }
}

fn select(state: &State, request: &Undo, direction: Direction) -> Result<Selection> {
    // A batch is undone with its retries, which wrote the same file.
    let runs = state.batch_runs(request.sub_agent_task_id);
    runs.iter().try_for_each(|run| find_ended(state, *run).map(drop))?;
    match (direction, find_ended(state, request.sub_agent_task_id)?.undone) {
        (Direction::Undo, None) => Ok(Selection::of_calls(state, runs)),
        (Direction::Redo, Some(undo)) => Ok(Selection::of_record(state, state.history[undo].seq)),
        (Direction::Undo, Some(_)) => {
            Err(Error::Conflict("Its changes are already undone. To include more files, redo it first.".into()))
        }
        (Direction::Redo, None) => Err(Error::Conflict("Its changes have not been undone.".into())),
    }
}
