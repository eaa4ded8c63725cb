//! Undo and redo of one sub-agent's changes to files. Each only adds records; nothing is rewritten.

use super::Session;
use super::commands::find_ended;
use super::recorder::add_outside_changes;
use super::selection::{Selection, accepted};
use crate::agent::{closing, mention};
use crate::{Error, Result};
use braid_shared::api::{Undo, UndoPlan};
use braid_shared::event::Notice;
use braid_shared::{Event, MAIN, State};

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
        let (changer, task) = (self.changer().await?, Some(request.sub_agent_task_id));
        let plan = self.plan(self.read(|state| select(state, &request, direction))?, &request.review).await?;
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
                let listener = commit.lineage(task).skip(1).find(|agent| agent.is_live()).and_then(|agent| agent.id);
                let (name, files) =
                    (commit.agent(task).map(mention).unwrap_or_default(), closing::file_list(&set.changes));
                add_outside_changes(commit, &set.changes);
                let (event, verb) = match direction {
                    Direction::Undo => (Event::Undone(set), "undid"),
                    Direction::Redo => (Event::Redone(set), "restored"),
                };
                commit.add(task, event);
                if !files.is_empty() {
                    let text = format!("The user {verb} the changes that {name} made to: {files}.").into();
                    commit.add(listener, Event::Notice(Notice { text }));
                }
            })
            .await?;
        Ok(plan)
    }
}

fn select(state: &State, request: &Undo, direction: Direction) -> Result<Selection> {
    match (direction, find_ended(state, request.sub_agent_task_id)?.undone) {
        (Direction::Undo, None) => Ok(Selection::of_calls(state, [request.sub_agent_task_id])),
        (Direction::Redo, Some(undo)) => Ok(Selection::of_record(state, state.history[undo].seq)),
        (Direction::Undo, Some(_)) => {
            Err(Error::Conflict("Its changes are already undone. To include more files, redo it first.".into()))
        }
        (Direction::Redo, None) => Err(Error::Conflict("Its changes have not been undone.".into())),
    }
}
