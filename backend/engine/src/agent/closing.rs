//! How an agent ends: every open call gets a result, and a sub-agent's parent gets one report.

use super::{Exit, Run, results};
use crate::session::{Commit, Merged, Session, attempts};
use braid_shared::event::{Notice, RunFinished, ToolCallResult};
use braid_shared::state::{Agent, AgentStatus, Call, Entry, Source};
use braid_shared::{AgentId, CallId, Event, FileChange, MAIN, Outcome, State, Text};
use std::fmt::Write;

const LISTED_FILES: usize = 20;

/// What the model is told of a tool that had started when its process ended.
pub const UNKNOWN_OUTCOME: &str = "Braid was interrupted while this call ran, so its outcome is unknown. \
    It has not been run again. Check what it did before you repeat it.";

/// Ends an agent that is in the tree. If a message reached it just as it answered, it stays, and this is false.
pub async fn leave(run: &Run, id: AgentId, exit: &Exit) -> bool {
    let session = &run.session;
    if let Exit::Suspended(message) = exit {
        let paused = id == MAIN && !session.0.log.halt.is_cancelled();
        return session.leave(run, id, Some(message), |commit| {
            if paused {
                commit
                    .add(MAIN, Event::RunFinished(RunFinished { outcome: Outcome::Paused, message: message.clone() }));
            }
            true
        });
    }
    settle_calls(session, id, exit).await;
    let stays =
        |state: &State| matches!(exit, Exit::Answered) && state.agent(id).is_some_and(|it| !it.inbox.is_empty());
    if session.read(stays) {
        return false;
    }
    let result = match id {
        Some(task) => report(session, task, exit).await,
        None => None,
    };
    let merged = result.as_ref().and_then(merged_task);
    let message = if let Exit::Failed(message) = exit { session.redact(message) } else { Text::default() };
    let left = session.leave(run, id, None, |commit| {
        let leaves = !stays(commit);
        match result {
            Some(result) if leaves => end(commit, result),
            None if leaves && id == MAIN => {
                commit.add(MAIN, Event::RunFinished(RunFinished { outcome: outcome(exit), message }));
            }
            _ => {}
        }
        leaves
    });
    if let Some(task) = merged {
        session.discard_worktree(task).await;
    }
    left
}

/// Ends a sub-agent that nothing is running, if it has not ended.
pub async fn end_unattended(session: &Session, task: CallId, exit: &Exit) {
    Box::pin(settle_calls(session, Some(task), exit)).await;
    let Some(result) = report(session, task, exit).await else { return };
    let merged = merged_task(&result);
    session.0.log.commit(|commit| end(commit, result));
    if let Some(task) = merged {
        session.discard_worktree(task).await;
    }
}

/// Gives a result to each call that an agent still waits for.
pub async fn settle_calls(session: &Session, id: AgentId, exit: &Exit) {
    let exit = if matches!(exit, Exit::Abandoned) { exit } else { &Exit::Cancelled };
    for call in session.read(|state| state.agent(id).map(|agent| open_calls(state, agent)).unwrap_or_default()) {
        if !call.is_task() {
            let text = if call.started_at.is_some() { UNKNOWN_OUTCOME } else { "Cancelled before it ran." };
            let result = ToolCallResult { outcome: Some(Outcome::Cancelled), ..call.request.result(text, true) };
            session.0.log.commit(|commit| results::add(commit, result));
        } else if !call.request.background {
            end_unattended(session, call.id(), exit).await;
        }
    }
}

/// The calls of an agent's last reply that have no result.
pub fn open_calls(state: &State, agent: &Agent) -> Vec<Call> {
    let calls = agent.replies().next_back().into_iter().flat_map(|reply| &reply.calls);
    calls.filter_map(|call| state.call(*call)).filter(|call| call.result.is_none()).cloned().collect()
}

pub fn file_list(changes: &[FileChange]) -> String {
    let paths: Vec<&str> = changes.iter().take(LISTED_FILES).map(|change| &*change.path).collect();
    match changes.len() - paths.len() {
        0 => paths.join(", "),
        more => format!("{} and {more} more", paths.join(", ")),
    }
}

/// A sub-agent's id and the files that it changed, for its parent.
pub fn footer(state: &State, task: CallId) -> String {
    let places = state.agent(Some(task)).into_iter().flat_map(|agent| agent.changes.iter().copied());
    let (guessed, known): (Vec<usize>, Vec<usize>) =
        places.partition(|place| state.history[*place].files.guessed == Some(true));
    let mut footer = format!("[task_id: {task}");
    for (label, places) in [("files changed", known), ("files that it may have changed", guessed)] {
        let files = file_list(&state.net_changes(places));
        if !files.is_empty() {
            let _ = write!(footer, "; {label}: {files}");
        }
    }
    footer + "]"
}

/// Records a sub-agent's result. The main agent gets none from a retry that is withdrawn, but must know of its files.
fn end(commit: &mut Commit<'_>, result: ToolCallResult) {
    let withdrawn = commit.agent(Some(result.tool_call_id)).filter(|agent| result.withdrawn && agent.is_live());
    let news = withdrawn.map(|agent| (super::mention(agent), file_list(&commit.net_changes(agent.changes.clone()))));
    results::add(commit, result);
    if let Some((name, files)) = news.filter(|(_, files)| !files.is_empty()) {
        let text = format!(
            "The user retried {name}, which did not finish. The earlier result stands, but these files changed: {files}."
        );
        commit.add(MAIN, Event::Notice(Notice { text: text.into() }));
    }
}

/// The task whose result this is, if its worktree was merged.
fn merged_task(result: &ToolCallResult) -> Option<CallId> {
    result.merge.as_ref().filter(|merge| merge.error.is_none()).map(|_| result.tool_call_id)
}

fn outcome(exit: &Exit) -> Outcome {
    match exit {
        Exit::Answered => Outcome::Completed,
        Exit::Declined(output) if !output.is_error => Outcome::Completed,
        Exit::Failed(_) => Outcome::Failed,
        Exit::Cancelled | Exit::Abandoned | Exit::Declined(_) | Exit::Suspended(_) => Outcome::Cancelled,
    }
}

/// The result of a live sub-agent's `task` call. Its worktree is merged first, so that the result can tell of that.
async fn report(session: &Session, task: CallId, exit: &Exit) -> Option<ToolCallResult> {
    let (parent, isolated) = session.read(|state| {
        state.agent(Some(task)).filter(|agent| agent.is_live()).map(|agent| (agent.parent, agent.isolated))
    })?;
    let merged = if isolated { Some(session.merge(task, parent).await) } else { None };
    let outcome = match outcome(exit) {
        Outcome::Completed if merged.as_ref().is_some_and(|merged| merged.error.is_some()) => Outcome::Failed,
        outcome => outcome,
    };
    let (request, text, withdrawn) = session.read(|state| {
        let (agent, request) = (state.agent(Some(task))?, state.call(task)?.request.clone());
        let text = account(state, agent, task, exit)
            + &steering(agent)
            + &merged.as_ref().map(merge_notes).unwrap_or_default();
        let had_succeeded =
            attempts(state, agent).any(|earlier| earlier.status == AgentStatus::Ended(Outcome::Completed));
        let is_no_better = outcome == Outcome::Cancelled || outcome == Outcome::Failed && had_succeeded;
        let withdrawn = request.is_retry() && is_no_better;
        Some((request, text, withdrawn))
    })?;
    let result = request.result(results::fit(session, parent, task, &text).await, outcome != Outcome::Completed);
    let merge = merged.map(|merged| merged.to_record().into());
    Some(ToolCallResult { outcome: Some(outcome), merge, withdrawn, ..result })
}

fn merge_notes(merged: &Merged) -> String {
    let mut notes = String::new();
    if let Some(error) = &merged.error {
        let _ =
            write!(notes, "\n\nIts worktree could not be merged, so none of its changes is in the workspace: {error}");
    }
    for file in &merged.conflicts {
        let _ = write!(notes, "\n\nMerge conflict in {}: {}\n{}", file.path, file.reason, file.detail);
    }
    if let Some(folder) = &merged.kept_in {
        let _ = write!(notes, "\n\nIts files that were not merged are in {folder}.");
    }
    notes
}

fn account(state: &State, agent: &Agent, task: CallId, exit: &Exit) -> String {
    let mut text = match exit {
        Exit::Answered => {
            let answer = agent.answer().filter(|answer| !answer.trim().is_empty());
            return answer.map_or("The sub-agent ended without a message.".into(), Text::to_string);
        }
        Exit::Declined(output) => return output.text.clone(),
        Exit::Failed(message) => format!("The sub-agent failed: {message}"),
        Exit::Cancelled => "The user stopped this sub-agent.".into(),
        Exit::Abandoned | Exit::Suspended(_) => {
            "This sub-agent was interrupted, and the user went on without it.".into()
        }
    };
    let calls = agent.steps.len();
    let _ = write!(text, "\n\nIt had made {calls} tool call{}.", if calls == 1 { "" } else { "s" });
    if let Some(reply) = agent.replies().rfind(|reply| !reply.message.text.trim().is_empty()) {
        let _ = write!(text, " Its last words were:\n{}", reply.message.text);
    }
    text + "\n\n" + &footer(state, task)
}

fn steering(agent: &Agent) -> String {
    let own = agent.entries.iter().skip(agent.inherited());
    let read = own.filter_map(|entry| if let Entry::Input(input) = entry { Some(input) } else { None });
    let from_user = read.chain(&agent.inbox).filter(|input| input.source == Source::User);
    from_user.fold(String::new(), |notes, input| notes + "\n\nThe user wrote to this sub-agent: " + &input.text)
}
