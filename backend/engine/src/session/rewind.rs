//! Undo, redo and retry of one sub-agent. Each only adds records; nothing is rewritten.

use super::commands::find_agent;
use super::{Commit, Session};
use crate::agent::{Exit, closing, mention};
use crate::{Error, Result};
use braid_shared::api::{Retry, Undo, UndoPlan};
use braid_shared::event::{FilesChanged, Notice, Origin, ToolCall};
use braid_shared::state::{Agent, Call, Entry};
use braid_shared::{CallId, ChangeSet, Event, FileChange, MAIN, Outcome, State, TASK, Text};
use std::collections::BTreeSet;

/// Changes to revert, oldest first, and the files left out because their writer is not known.
#[derive(Default)]
struct Selection {
    sets: Vec<Vec<FileChange>>,
    uncertain: BTreeSet<Text>,
}

impl Session {
    /// Reverts a sub-agent's changes to files and keeps everyone else's. With a conflict, nothing is changed.
    pub async fn undo(&self, undo: Undo) -> Result<UndoPlan> {
        self.command(move |session| async move {
            let selection = session.read(|state| match ended(state, undo.sub_agent_task_id)? {
                Agent { undone: Some(_), .. } => {
                    Err(Error::Conflict("Its changes are already undone. To include more files, redo it first.".into()))
                }
                agent => Ok(changes_since(state, agent, 0, &undo.review.include)),
            })?;
            session.revert_and_tell(&undo, selection, Event::Undone, "undid").await
        })
        .await
    }

    /// Takes back a sub-agent's undo.
    pub async fn redo(&self, redo: Undo) -> Result<UndoPlan> {
        self.command(move |session| async move {
            let selection = session.read(|state| match ended(state, redo.sub_agent_task_id)?.undone {
                Some(undo) => {
                    Ok(Selection { sets: vec![state.history[undo].files.changes.clone()], ..Default::default() })
                }
                None => Err(Error::Conflict("Its changes have not been undone.".into())),
            })?;
            session.revert_and_tell(&redo, selection, Event::Redone, "restored").await
        })
        .await
    }

    /// Starts another attempt of a sub-agent that has ended, and returns its id. The main agent gets the result.
    pub async fn retry(&self, retry: Retry) -> Result<CallId> {
        self.command(move |session| async move {
            let (mut call, later, settings) = session.read(|state| {
                let agent = ended(state, retry.sub_agent_task_id)?;
                refuse_rival(state, agent)?;
                let entries = kept_entries(state, agent, retry.from_tool_call_id)?;
                let dropped = agent.entries[entries..].iter().find_map(reply_seq).unwrap_or(u64::MAX);
                let later =
                    (retry.undo_files && agent.undone.is_none()).then(|| changes_since(state, agent, dropped, &[]));
                Ok::<_, Error>((
                    another_attempt(state, &retry, entries),
                    later.unwrap_or_default(),
                    state.settings.clone(),
                ))
            })?;
            if let Some(model) = &retry.model {
                session
                    .0
                    .config
                    .configure(&settings)
                    .await
                    .and_then(|config| config.model_named(model))
                    .map_err(Error::Invalid)?;
            }
            let instruction = match retry.text.as_deref().filter(|text| !text.trim().is_empty()) {
                Some(text) => Some(session.checked_message(text, Vec::new()).await?),
                None => None,
            };
            refuse_conflicts(session.revert(later.sets.clone(), None::<fn(&mut Commit<'_>, _)>).await?)?;
            let id = session.0.log.commit(|commit| {
                call.tool_call_id = commit.next_call_ids().next().unwrap_or(call.tool_call_id);
                let id = call.tool_call_id;
                commit.add(MAIN, Event::ToolCall(call));
                instruction.into_iter().for_each(|message| commit.add(Some(id), Event::UserMessage(message)));
                id
            });
            let record = move |commit: &mut Commit<'_>, changes| {
                commit.add(
                    MAIN,
                    Event::FilesChanged(FilesChanged { tool_call_id: Some(id), changes, ..Default::default() }),
                );
            };
            let reverted = session.revert(later.sets, Some(record)).await.and_then(refuse_conflicts);
            if let Err(error) = &reverted {
                closing::end_unattended(&session, id, &Exit::Failed(error.to_string().into())).await;
            }
            session.commit_and_start(|commit| {
                if commit.suspended.is_some() && reverted.is_ok() {
                    commit.add(MAIN, Event::RunStarted);
                }
            });
            reverted.map(|_| id)
        })
        .await
    }

    async fn revert_and_tell(
        &self,
        undo: &Undo,
        selection: Selection,
        event: fn(ChangeSet) -> Event,
        verb: &'static str,
    ) -> Result<UndoPlan> {
        let task = undo.sub_agent_task_id;
        let record = move |commit: &mut Commit<'_>, changes: Vec<FileChange>| {
            let listener = commit.lineage(Some(task)).skip(1).find(|agent| agent.is_live()).and_then(|agent| agent.id);
            let (name, files) =
                (commit.agent(Some(task)).map(mention).unwrap_or_default(), closing::file_list(&changes));
            let text = format!("The user {verb} the changes that {name} made to: {files}.");
            commit.add(Some(task), event(ChangeSet { changes, folders: Vec::new() }));
            commit.add(listener, Event::Notice(Notice { text: text.into() }));
        };
        let plan = self.revert(selection.sets, (!undo.preview).then_some(record)).await?;
        let plan = UndoPlan { uncertain: selection.uncertain.into_iter().collect(), ..plan };
        if undo.preview { Ok(plan) } else { refuse_conflicts(plan) }
    }

    /// Previews, or with `record` applies. That is called in the change's true place among all others.
    async fn revert(
        &self,
        sets: Vec<Vec<FileChange>>,
        record: Option<impl FnOnce(&mut Commit<'_>, Vec<FileChange>) + Send + 'static>,
    ) -> Result<UndoPlan> {
        if sets.iter().all(Vec::is_empty) {
            return Ok(UndoPlan::default());
        }
        let log = self.0.log.clone();
        let apply = record.map(|record| -> braid_workspace::Apply {
            Box::new(move |changes| {
                if !changes.is_empty() {
                    log.commit(|commit| record(commit, changes.to_vec()));
                }
            })
        });
        Ok(self.workspace(MAIN).await?.revert(sets, apply).await?)
    }
}

fn ended(state: &State, task: CallId) -> Result<&Agent> {
    let agent = find_agent(state, Some(task))?;
    if agent.is_live() {
        Err(Error::Conflict("That sub-agent has not ended. Stop it first.".into()))
    } else {
        Ok(agent)
    }
}

/// Two attempts of one task at once would write the same files, and each result would replace the other.
fn refuse_rival(state: &State, agent: &Agent) -> Result<()> {
    let earlier = |agent: &&Agent| state.agent(Some(agent.origin.filter(|origin| origin.retry)?.task_id));
    let first = |agent| std::iter::successors(Some(agent), earlier).last().and_then(|first| first.id);
    let is_rival = |id: &&CallId| state.agent(Some(**id)).is_some_and(|it| it.is_live() && first(it) == first(agent));
    state.sub_agents.iter().find(is_rival).map_or(Ok(()), |id| {
        Err(Error::Conflict(format!("Another attempt of that task, {id}, has not ended. Stop it first.")))
    })
}

fn refuse_conflicts(plan: UndoPlan) -> Result<UndoPlan> {
    let conflicts: Vec<String> =
        plan.conflicts.iter().take(20).map(|file| format!("{}: {}", file.path, file.reason)).collect();
    if conflicts.is_empty() {
        Ok(plan)
    } else {
        Err(Error::Conflict(format!("Nothing was changed. {}", conflicts.join(" "))))
    }
}

fn reply_seq(entry: &Entry) -> Option<u64> {
    if let Entry::Reply(reply) = entry { Some(reply.seq) } else { None }
}

/// What an agent and its descendants changed from record `seq` on.
fn changes_since(state: &State, agent: &Agent, seq: u64, include: &[Text]) -> Selection {
    let is_its = |call: &CallId| {
        let writer = state.call(*call).map(Call::writer);
        writer.is_some_and(|writer| state.lineage(writer).any(|ancestor| ancestor.id == agent.id))
    };
    let include: BTreeSet<&Text> = include.iter().collect();
    let mut selection = Selection::default();
    for set in state.history.iter().filter(|set| set.seq >= seq && !set.files.isolated) {
        let suspects = || set.files.tool_call_id.iter().chain(&set.files.overlapping);
        if suspects().any(is_its) {
            if !suspects().all(is_its) {
                selection.uncertain.extend(set.files.changes.iter().map(|change| change.path.clone()));
            }
            selection.sets.push(set.files.changes.clone());
        }
    }
    for set in &mut selection.sets {
        set.retain(|change| !selection.uncertain.contains(&change.path) || include.contains(&change.path));
    }
    selection
}

/// How many entries another attempt takes over: all that the model had when it replied to the chosen step.
fn kept_entries(state: &State, agent: &Agent, from: Option<CallId>) -> Result<usize> {
    let mut steps = agent.steps.iter().filter_map(|step| state.call(*step));
    let finished = |step: &Call| step.result.as_ref().is_some_and(|result| result.outcome != Some(Outcome::Cancelled));
    let step = match from {
        None => steps.rfind(|step| finished(step)),
        Some(_) if from == agent.id => None,
        Some(from) => {
            let unknown = || Error::NotFound(format!("{from} is not one of that sub-agent's steps."));
            Some(steps.find(|step| step.id() == from).ok_or_else(unknown)?)
        }
    };
    let start = step.map_or(agent.inherited(), |step| step.entry + 1);
    Ok(start + agent.entries[start..].iter().take_while(|entry| reply_seq(entry).is_none()).count())
}

/// The `task` call of a retry, which still needs its id.
fn another_attempt(state: &State, retry: &Retry, entries: usize) -> ToolCall {
    let task_id = retry.sub_agent_task_id;
    let earlier = state.call(task_id).and_then(|call| call.parameters().as_object());
    let mut parameters = earlier.cloned().unwrap_or_default();
    parameters.remove("model");
    parameters.extend(retry.model.iter().map(|model| ("model".to_owned(), model.to_string().into())));
    let origin = Some(Origin { task_id, entries, retry: true });
    ToolCall { background: true, origin, ..ToolCall::new(task_id, TASK, parameters.into()) }
}
