//! How an agent's ending is recorded: every open call gets a result, and a sub-agent's parent gets one report.

use super::decide::EndCause;
use crate::agent::batch;
use crate::agent::context::{UNKNOWN_OUTCOME, footer};
use crate::agent::held_results::{HeldResults, long_text};
use crate::agent::{attempts, check};
use crate::error::Result;
use crate::files::{Merged, describe_not_copied};
use crate::handle::Handle;
use crate::log::Commit;
use crate::processes::Stop;
use crate::services::Services;
use braid_shared::event::{AttemptWork, GroupKind, RunFinished, ToolCallResult};
use braid_shared::state::{Agent, AgentStatus, Entry, Source};
use braid_shared::{AgentId, CallId, Event, FileList, MAIN, News, Outcome, Reason, State, Text};
use std::fmt::Write;

const CHECK_OUTPUT_BYTES: usize = 2_000;

/// An ending with its slow parts done, ready for one commit.
pub struct Prepared {
    agent: AgentId,
    ending: EndCause,
    /// A sub-agent's result.
    report: Option<ToolCallResult>,
    /// Whether it is an attempt or a group of them, whose worktrees are never merged.
    is_of_attempts: bool,
}

/// What became of the files of a sub-agent that ends.
#[derive(Default)]
struct Left {
    merged: Option<Merged>,
    attempt: Option<AttemptWork>,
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
    let is_of_attempts = agent.task().is_some_and(|task| services.log.read(|state| state.is_of_attempts(task)));
    Some(Prepared { agent, ending: ending.clone(), report, is_of_attempts })
}

/// An agent that has answered must still read a message that has just reached it.
fn goes_on(state: &State, agent: AgentId, ending: &EndCause) -> bool {
    *ending == EndCause::Answered
        && state.agent(agent).is_some_and(|agent| !agent.inbox.is_empty() || batch::has_more_to_do(agent))
}

impl Prepared {
    /// The task whose worktree was merged or stored, and so is no longer needed.
    pub fn merged_task(&self) -> Option<CallId> {
        let report = self.report.as_ref()?;
        report.merge.as_ref().map_or(self.is_of_attempts, |merge| merge.error.is_none()).then_some(report.tool_call_id)
    }

    /// Gives a batch, or a member of one, the result that it has in place of the usual report.
    pub async fn conclude_batch(&mut self, handle: &Handle) {
        if let Some(report) = &mut self.report
            && let Some(result) = batch::conclude(handle, report.ending(), report.reason.as_deref()).await
        {
            report.result = result.into();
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
    services.files.leave_machine(task.into()).await;
    let check_output = services.log.read(|state| long_text(state.last_check(state.agent(task)?)?));
    let _check_output = HeldResults::of(Vec::from_iter(check_output)).await;
    let Left { merged, attempt } =
        if isolated { leave_worktree(services, task, parent).await } else { Left::default() };
    let limit = services.result_limit(parent);
    let outcome = match ending.outcome() {
        Outcome::Completed if merged.as_ref().is_some_and(|merged| merged.error.is_some()) => Outcome::Failed,
        outcome => outcome,
    };
    let (request, mut text, withdrawn) = services.log.read(|state| {
        let (agent, request) = (state.agent(task)?, state.call(task)?.request.clone());
        let had_succeeded = state.attempts(agent).any(|it| it.status == AgentStatus::Ended(Outcome::Completed));
        let is_no_better = outcome == Outcome::Cancelled || outcome == Outcome::Failed && had_succeeded;
        let withdrawn = request.is_retry() && is_no_better;
        let account = match request.group {
            Some(GroupKind::Attempts) => account_of_attempts(state, task, ending, limit),
            _ => account(state, agent, task, ending) + &scoring(state, agent, task, attempt.as_ref()),
        };
        Some((request, account + &messages_from_user(agent), withdrawn))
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
        attempt: attempt.map(Into::into),
        withdrawn,
        ..request.result(services.fit_result(parent, task, &text).await, outcome != Outcome::Completed)
    })
}

/// Merges a sub-agent's worktree or, for an attempt, takes its work. Nobody works in that of a group.
async fn leave_worktree(services: &Services, task: CallId, parent: AgentId) -> Left {
    let (is_group, is_attempt) = services.log.read(|state| (state.group(task).is_some(), state.is_of_attempts(task)));
    let left = async {
        Ok(match (is_group, is_attempt) {
            (true, _) => Left::default(),
            (false, true) => Left { attempt: Some(work_of_attempt(services, task).await?), merged: None },
            (false, false) => {
                services.files.clear_up_after_check(task).await?;
                Left { merged: Some(services.files.merge(task, parent).await), attempt: None }
            }
        })
    };
    match left.await {
        Ok(left) => left,
        Err(error) => Left { merged: Some(services.files.not_merged(task, error).await), attempt: None },
    }
}

async fn work_of_attempt(services: &Services, task: CallId) -> Result<AttemptWork> {
    let checked = services.log.read(|state| {
        let agent = state.agent(task)?;
        let work = state.last_check(agent)?.request.checks.as_deref()?.clone();
        Some(AttemptWork { check: check::outcome(state, agent), ..work })
    });
    match checked {
        Some(work) => Ok(work),
        None => {
            // It may have been stopped before its copy had the work that it goes on from.
            services.files.prepare_copy(task).await?;
            services.files.work_in_copy(task).await
        }
    }
}

fn account_of_attempts(state: &State, group: CallId, ending: &EndCause, limit: usize) -> String {
    let why = match ending {
        EndCause::Answered => None,
        EndCause::Failed(reason) => Some(reason.to_string()),
        EndCause::Stopped => Some("The user stopped these attempts.".into()),
    };
    why.into_iter().chain(attempts::report::comparison(state, group, limit)).collect::<Vec<_>>().join(" ")
}

/// What a sub-agent's check said, and how to keep it if it is an attempt. A member's group says both for it.
fn scoring(state: &State, agent: &Agent, task: CallId, attempt: Option<&AttemptWork>) -> String {
    match (state.attempts_group(task).zip(attempt), check::outcome(state, agent)) {
        _ if agent.member.is_some() => String::new(),
        (Some((group, work)), _) => attempts::report::follow_up(state, group, work),
        (None, Some(check)) => format!("\n\n{}", check::verdict(&check, CHECK_OUTPUT_BYTES)),
        (None, None) => String::new(),
    }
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
    notes.extend(describe_not_copied(&merged.not_copied).map(|words| format!("\n\n{words}")));
    if let Some(commits) = &merged.commits {
        let place = match commits.refs.is_empty() {
            true => format!("the git bundle {}", commits.bundle),
            false => format!("the repository as {}", commits.refs.join(", ")),
        };
        let (count, plural) = (commits.count, if commits.count == 1 { "" } else { "s" });
        let _ = write!(notes, "\n\nIt made {count} commit{plural}, saved in {place}. No branch has moved.");
    }
    notes
}
