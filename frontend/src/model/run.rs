//! Where the run stands, as the end of the chat tells it.

use super::{Session, Status, words};
use crate::t;
use braid_shared::api::SessionSummary;
use braid_shared::event::{Todo, TodoStatus};
use braid_shared::state::SessionStatus;
use braid_shared::{MAIN, Reason};

/// What the end of the chat says, and so which ways on it offers.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum RunNotice {
    /// The main agent waits for its model, with this to say about it.
    Working(String),
    /// Some agents have paused, with this to say about it, while others work or wait for approval.
    PartlyPaused {
        /// That they have paused, and why.
        message: String,
        /// Whether a higher budget lets them go on.
        for_budget: bool,
    },
    /// No agent can go on.
    Paused {
        /// Whether a higher budget lets them. Otherwise the cause lies with the provider or the model.
        for_budget: bool,
    },
    /// Braid ended in mid-run, for this reason.
    Interrupted(String),
    /// The run failed.
    Failed,
}

impl Session {
    /// There is none while the session is idle, or while cards and steps already show the work.
    pub fn run_notice(&self) -> Option<RunNotice> {
        let state = &self.state;
        match state.status() {
            SessionStatus::Interrupted => Some(RunNotice::Interrupted(words::reason(state.suspended.as_ref()?))),
            // An old record has no code, so its pause is known for a budget's only by the figures.
            SessionStatus::Paused => Some(RunNotice::Paused {
                for_budget: state.suspended.as_ref()?.is_budget() || state.exhausted_budget().is_some(),
            }),
            SessionStatus::Failed => Some(RunNotice::Failed),
            SessionStatus::Running => self.running_notice(),
            SessionStatus::Idle | SessionStatus::Damaged | SessionStatus::Newer => None,
        }
    }

    fn running_notice(&self) -> Option<RunNotice> {
        // A batch that the user paused is resumed on its card.
        let mut pauses = self.state.live_agents().filter_map(|agent| agent.pause.as_ref());
        if let Some(pause) = pauses.find(|pause| pause.reason != Reason::BatchPaused) {
            let message = t!("Some work has paused. {reason}", reason = words::reason(&pause.reason));
            return Some(RunNotice::PartlyPaused { message, for_budget: pause.reason.is_budget() });
        }
        let main = &self.state.main;
        let waits_for_model = main.is_live() && main.finished_steps == main.steps.len();
        waits_for_model.then(|| RunNotice::Working(self.retry_note(MAIN).unwrap_or_else(|| t!("Working…").into())))
    }
}

/// A session's title, which is empty until it has a message.
pub fn title(title: &str) -> String {
    if title.is_empty() { t!("Untitled") } else { title }.into()
}

/// What a notification says of a session that has news.
pub fn news(summary: &SessionSummary) -> &'static str {
    match summary.status {
        _ if summary.waiting > 0 => t!("Waiting for you"),
        SessionStatus::Failed => t!("The run has failed"),
        SessionStatus::Paused | SessionStatus::Interrupted => t!("The run has paused"),
        _ => t!("The run has ended"),
    }
}

/// The status that stands for a todo's, in a session that may or may not be at work on it.
pub fn todo_status(todo: TodoStatus, at_work: bool) -> Status {
    match todo {
        TodoStatus::Completed => Status::Done,
        TodoStatus::InProgress if at_work => Status::Running,
        TodoStatus::InProgress => Status::Paused,
        TodoStatus::Pending => Status::Queued,
    }
}

/// Such as "Plan 2/5".
pub fn plan_progress(todos: &[Todo]) -> String {
    let done = todos.iter().filter(|todo| todo.status == TodoStatus::Completed).count();
    t!("Plan {done}/{total}", done, total = todos.len())
}

/// The todo in progress and the next one.
pub fn plan_outlook(todos: &[Todo]) -> String {
    let first = |status| todos.iter().find(|todo| todo.status == status).map(|todo| &todo.content);
    match (first(TodoStatus::InProgress), first(TodoStatus::Pending)) {
        (Some(current), Some(next)) => t!("{current} · next: {next}", current, next),
        (Some(current), None) => current.to_string(),
        (None, Some(next)) => t!("next: {next}", next),
        (None, None) => t!("All done").into(),
    }
}
