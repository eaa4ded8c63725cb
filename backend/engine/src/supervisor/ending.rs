//! How an agent's ending is recorded: every open call gets a result, and a sub-agent's parent gets one report.

use super::decide::EndCause;
use crate::agent::batch;
use crate::agent::context::{UNKNOWN_OUTCOME, footer};
use crate::files::Merged;
use crate::handle::Handle;
use crate::log::Commit;
use crate::processes::Stop;
use crate::services::Services;
use braid_shared::event::{RunFinished, ToolCallResult};
use braid_shared::state::{Agent, AgentStatus, Entry, Source};
use braid_shared::{AgentId, CallId, Event, FileList, MAIN, News, Outcome, Reason, State, Text};
use std::fmt::Write;

/// An ending with its slow parts done, ready for one commit.
pub struct Prepared {
    agent: AgentId,
    ending: EndCause,
    /// A sub-agent's result.
    report: Option<ToolCallResult>,
}

/// Merges a sub-agent's worktree and words its report. Absent if the agent goes on instead.
pub async fn prepare(services: &Services, agent: AgentId, ending: &EndCause) -> Option<Prepared> {
    if services.log.read(|state| goes_on(state, agent, ending)) {
        return None;
    }
    let report = match agent {
        AgentId::Main => None,
        AgentId::Task(task) => report(services, task, ending).await,
    };
    Some(Prepared { agent, ending: ending.clone(), report })
}

/// An agent that has answered must still read a message that has just reached it.
fn goes_on(state: &State, agent: AgentId, ending: &EndCause) -> bool {
    *ending == EndCause::Answered
        && state.agent(agent).is_some_and(|agent| !agent.inbox.is_empty() || batch::has_more_to_do(agent))
}

impl Prepared {
    /// The task whose worktree was merged, and so is no longer needed.
    pub fn merged_task(&self) -> Option<CallId> {
        let report = self.report.as_ref()?;
        report.merge.as_ref().filter(|merge| merge.error.is_none()).map(|_| report.tool_call_id)
    }

    /// Gives a batch, or a member of one, the result that it has in place of the usual report.
    pub async fn conclude_batch(&mut self, handle: &Handle) {
        if let Some(report) = &mut self.report
            && let Some(result) = batch::conclude(handle, report.ending(), report.reason.as_deref()).await
        {
            report.result = result;
        }
    }

    /// Adds the ending, and says so, unless the agent goes on after all.
    pub fn record(self, commit: &mut Commit<'_>) -> bool {
        if goes_on(commit, self.agent, &self.ending) {
            return false;
        }
        cancel_open_calls(commit, self.agent);
        match self.report {
            Some(report) => add_report(commit, report),
            None if self.agent == MAIN => {
                commit.add(MAIN, Event::RunFinished(RunFinished::new(self.ending.outcome(), self.ending.reason())));
            }
            None => {}
        }
        true
    }
}

impl EndCause {
    fn outcome(&self) -> Outcome {
        match self {
            Self::Answered => Outcome::Completed,
            Self::Failed(_) => Outcome::Failed,
            Self::Stopped => Outcome::Cancelled,
        }
    }

    fn reason(&self) -> Option<Reason> {
        if let Self::Failed(reason) = self { Some(reason.clone()) } else { None }
    }
}

fn cancel_open_calls(commit: &mut Commit<'_>, agent: AgentId) {
    let open = commit.agent(agent).into_iter().flat_map(|agent| commit.open_calls(agent));
    let results = open.filter(|call| !call.is_task()).map(|call| {
        let text = if call.started_at.is_some() { UNKNOWN_OUTCOME } else { "Cancelled before it ran." };
        ToolCallResult { outcome: Some(Outcome::Cancelled), ..call.request.result(text, true) }
    });
    for result in results.collect::<Vec<_>>() {
        commit.add_result(result);
    }
}

/// The main agent gets no report from a retry that is withdrawn, but must know of the files that it changed.
fn add_report(commit: &mut Commit<'_>, report: ToolCallResult) {
    let task = report.tool_call_id;
    let withdrawn = commit.agent(task).filter(|_| report.withdrawn);
    let files = withdrawn.and_then(|agent| FileList::of(&commit.net_changes(agent.changes.iter().copied())));
    commit.add_result(report);
    if let Some(files) = files {
        commit.tell(MAIN, News::RetryWithdrawn { task, files });
    }
}

/// The result of a live sub-agent's `task` call. Its worktree is merged first, so that the result can tell of that.
async fn report(services: &Services, task: CallId, ending: &EndCause) -> Option<ToolCallResult> {
    let live = |state: &State| state.agent(task).filter(|agent| agent.is_live()).map(|it| (it.parent, it.isolated));
    let (parent, isolated) = services.log.read(live)?;
    // A worktree is deleted after its merge, and nothing may write to it during that.
    let stopped = match isolated || *ending == EndCause::Stopped {
        true => services.processes.stop_of(task.into(), Stop::Quietly).await,
        false => Vec::new(),
    };
    let merged = if isolated { Some(services.files.merge(task, parent).await) } else { None };
    let outcome = match ending.outcome() {
        Outcome::Completed if merged.as_ref().is_some_and(|merged| merged.error.is_some()) => Outcome::Failed,
        outcome => outcome,
    };
    let (request, mut text, withdrawn) = services.log.read(|state| {
        let (agent, request) = (state.agent(task)?, state.call(task)?.request.clone());
        let had_succeeded = state.attempts(agent).any(|it| it.status == AgentStatus::Ended(Outcome::Completed));
        let is_no_better = outcome == Outcome::Cancelled || outcome == Outcome::Failed && had_succeeded;
        let withdrawn = request.is_retry() && is_no_better;
        Some((request, account(state, agent, task, ending) + &messages_from_user(agent), withdrawn))
    })?;
    if !stopped.is_empty() {
        let ids: Vec<String> = stopped.iter().map(CallId::to_string).collect();
        let _ = write!(text, "\n\nIts background processes ended with it: {}.", ids.join(", "));
    }
    text.extend(merged.as_ref().map(merge_notes));
    Some(ToolCallResult {
        outcome: Some(outcome),
        reason: ending.reason().map(Into::into),
        merge: merged.map(|merged| merged.to_record().into()),
        withdrawn,
        ..request.result(services.fit_result(parent, task, &text).await, outcome != Outcome::Completed)
    })
}

/// A sub-agent's answer, or else how far it got.
fn account(state: &State, agent: &Agent, task: CallId, ending: &EndCause) -> String {
    let mut text = match ending {
        EndCause::Answered => {
            let answer = agent.answer().filter(|answer| !answer.trim().is_empty());
            return answer.map_or("The sub-agent ended without a message.".into(), Text::to_string);
        }
        EndCause::Failed(reason) => format!("The sub-agent failed: {reason}"),
        EndCause::Stopped => "The user stopped this sub-agent.".into(),
    };
    let calls = agent.steps.len();
    let _ = write!(text, "\n\nIt had made {calls} tool call{}.", if calls == 1 { "" } else { "s" });
    if let Some(reply) = agent.replies().rfind(|reply| !reply.message.text.trim().is_empty()) {
        let _ = write!(text, " Its last words were:\n{}", reply.message.text);
    }
    text + "\n\n" + &footer(state, task)
}

fn messages_from_user(agent: &Agent) -> String {
    let own = agent.entries.iter().skip(agent.inherited());
    let read = own.filter_map(|entry| if let Entry::Input(input) = entry { Some(input) } else { None });
    let from_user = read.chain(&agent.inbox).filter(|input| input.source == Source::User);
    from_user.map(|input| format!("\n\nThe user wrote to this sub-agent: {}", input.text)).collect()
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
