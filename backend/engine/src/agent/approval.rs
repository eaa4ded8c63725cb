//! Asking the user before a call runs. The request and its answer are records, so both outlast the process.

use super::policy::{self, Action, Need};
use super::{Exit, Worker, unless_stopped};
use crate::error::Result;
use crate::grants::is_covered;
use crate::handle::Handle;
use braid_shared::event::{ApprovalRequested, Verdict};
use braid_shared::state::{Approval, Call};
use braid_shared::{ApprovalId, CallId, Event, Grant, Mode, State};
use braid_tools::{Output, Preview};
use tokio::sync::watch;

/// Where a call stands with the rules and the user.
pub enum Permission {
    Allowed,
    /// It does not run, and this is its result.
    Declined(Output),
    /// The user must allow all of these, of which there is at least one.
    MustAsk(Vec<Need>),
    Waiting(ApprovalId),
}

/// The mode and the grants at one moment.
pub struct Rules {
    pub mode: Mode,
    pub grants: Vec<Grant>,
    project_additions: watch::Receiver<()>,
}

impl Rules {
    /// The rules with what is `configured` and what the session has allowed, but not yet the project's grants.
    pub fn of_session(handle: &Handle, configured: &[Grant]) -> Self {
        let (mode, grants) = handle.read(|state, _| (state.settings.mode, [configured, &state.grants].concat()));
        Self { mode, grants, project_additions: handle.project_additions() }
    }

    /// Adds the project's grants, which may have to be read from a disk.
    pub async fn add_project(&mut self, handle: &Handle) {
        self.grants.extend(handle.project_grants().await);
    }

    /// Whether the mode has changed, or more has been allowed, since they were read.
    fn are_outdated(&self, state: &State) -> bool {
        let has_new_grant = state.grants.iter().any(|grant| !self.grants.contains(grant));
        has_new_grant || state.settings.mode != self.mode || self.project_additions.has_changed().unwrap_or(false)
    }

    /// Waits until a request is settled, or these rules may no longer be those in force.
    pub async fn await_answer(self, handle: &Handle, id: ApprovalId) -> Result<()> {
        let is_over = |state: &State| {
            let is_settled = state.approval(id).is_none_or(|asked| asked.settled_at.is_some());
            (is_settled || self.are_outdated(state)).then_some(())
        };
        let mut project_additions = self.project_additions.clone();
        tokio::select! {
            over = handle.until(is_over) => over,
            Ok(()) = project_additions.changed() => Ok(()),
        }
    }
}

/// Records a request for all of `needs`, unless the call has ended and left nothing running.
pub fn request(handle: &Handle, call: CallId, needs: &[Need], preview: &Preview, held: bool) -> Option<ApprovalId> {
    let (detail, (gravest, more)) = (handle.redact(&preview.detail), needs.split_first()?);
    let mut id = None;
    handle.record_all(|state| {
        if state.call(call).is_some_and(|call| call.result.is_some()) && !state.processes.contains_key(&call) {
            return Vec::new();
        }
        vec![Event::ApprovalRequested(ApprovalRequested {
            approval_id: *id.insert(state.next_approval_id()),
            tool_call_id: call,
            reason: gravest.to_string().into(),
            ask: Some(gravest.ask),
            grant: gravest.grant.clone(),
            more_grants: more.iter().map(|need| need.grant.clone()).collect(),
            held,
            detail,
            is_diff: preview.is_diff,
            options: Vec::new(),
            default_mode: None,
        })]
    });
    id
}

fn refused(text: impl Into<String>) -> Permission {
    Permission::Declined(Output { text: text.into(), is_error: true, ..Output::default() })
}

/// Where a call stands, given its last request and what it still needs.
fn permission(asked: Option<&Approval>, missing: Result<Vec<Need>, &str>, can_ask: bool) -> Permission {
    let answer = asked.and_then(|asked| asked.answer.as_ref());
    match answer.map(|answer| (answer.decision, &answer.message)) {
        Some((Verdict::Reject, why)) => return refused(format!("The user rejected this call. {why}").trim_end()),
        Some((Verdict::Respond, message)) => {
            return Permission::Declined(format!("This call was not run. The user answered instead: {message}").into());
        }
        _ => {}
    }
    let missing = match missing {
        Ok(missing) if missing.is_empty() => return Permission::Allowed,
        Ok(missing) => missing,
        Err(refusal) => return refused(refusal),
    };
    // An approval covers what the user was shown. If the call now needs more, they are asked again.
    let was_shown = |asked: &Approval| missing.iter().all(|need| is_covered(&need.grant, asked.request.grants()));
    match (asked, answer) {
        (Some(asked), Some(answer)) if answer.decision == Verdict::Edit || was_shown(asked) => Permission::Allowed,
        _ if !can_ask => refused(format!(
            "Refused: this call needs the user's approval (\"{}\"), and nobody is there to ask. \
             Do without it, or say what you need.",
            missing[0]
        )),
        (Some(asked), None) if asked.settled_at.is_none() => Permission::Waiting(asked.request.approval_id),
        _ => Permission::MustAsk(missing),
    }
}

impl Worker<'_> {
    /// A call as it is now. The user may have edited its arguments.
    pub(super) fn call(&self, id: CallId) -> Call {
        self.handle.read(|state, _| state.call(id).expect("an agent's calls are in the log").clone())
    }

    /// Rules on a call, as of when `call` was read. Absent if things have changed since, so that it must be read again.
    pub(super) fn permission(&self, call: &Call, action: Action<'_>, rules: &Rules) -> Option<Permission> {
        let needs = policy::needs(rules.mode, action, &self.config.interrupt_on);
        let missing = needs.map(|needs| policy::missing(needs, &rules.grants));
        let (asked, is_outdated) = self.handle.read(|state, _| {
            let is_edited = state.call(call.id()).is_some_and(|now| now.edited != call.edited);
            (state.request_to_run(call).cloned(), is_edited || rules.are_outdated(state))
        });
        match (permission(asked.as_ref(), missing, self.config.can_ask), asked) {
            _ if is_outdated => None,
            (Permission::Allowed, Some(needless)) if needless.settled_at.is_none() => {
                self.handle.resolve(needless.request.approval_id, Verdict::Approve.into());
                None
            }
            (permission, _) => Some(permission),
        }
    }

    pub(super) async fn await_answer(&self, id: ApprovalId, rules: Rules) -> Result<(), Exit> {
        Ok(unless_stopped(self.handle, rules.await_answer(self.handle, id)).await??)
    }
}
