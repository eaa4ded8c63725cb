//! Asking the user about one call. The request and its answer are records, so both outlast the process.

use super::Exit;
use super::life::unless_stopped;
use super::policy::{self, Need};
use crate::AgentConfig;
use crate::session::Session;
use braid_shared::event::{ApprovalRequested, Verdict};
use braid_shared::{CallId, Event, State, Text};
use braid_tools::{Intent, Output, Preview};
use tokio_util::sync::CancellationToken;

/// Where a call stands with the rules and the user.
pub enum Standing {
    Allowed,
    /// It does not run, and this is its result.
    Declined(Output),
    MustAsk(Need),
    Waiting,
}

/// What the config and the user have allowed.
pub fn grants<'a>(state: &'a State, config: &'a AgentConfig) -> impl Iterator<Item = &'a Text> {
    config.grants.iter().chain(&state.grants)
}

pub fn standing(state: &State, config: &AgentConfig, id: CallId, intent: &Intent) -> Standing {
    let declined = |text: String| Standing::Declined(Output { text, is_error: true, ..Output::default() });
    let Some(call) = state.call(id) else { return declined("There is no such call.".into()) };
    let asked = call.approvals.last().and_then(|approval| state.approval(*approval));
    let answer = asked.and_then(|asked| asked.answer.as_ref());
    match answer.map(|answer| (answer.decision, &answer.message)) {
        Some((Verdict::Reject, why)) => {
            return declined(format!("The user rejected this call. {why}").trim_end().into());
        }
        Some((Verdict::Respond, message)) => {
            return Standing::Declined(format!("This call was not run. The user answered instead: {message}").into());
        }
        _ => {}
    }
    let needs = match policy::needs(state.settings.mode, &call.request.tool_name, intent, &config.interrupt_on) {
        Ok(needs) => needs,
        Err(refusal) => return declined(refusal.into()),
    };
    let Some(need) = needs.into_iter().find(|need| !grants(state, config).any(|grant| **grant == need.grant)) else {
        return Standing::Allowed;
    };
    match (asked, answer) {
        // An approval covers what the user was shown. If the call now needs something graver, they are asked again.
        (Some(asked), Some(answer)) if answer.decision == Verdict::Edit || *asked.request.grant == need.grant => {
            Standing::Allowed
        }
        _ if !config.can_ask => declined(format!(
            "Refused: this call needs the user's approval (\"{}\"), and nobody is there to ask. \
             Do without it, or say what you need.",
            need.reason
        )),
        (Some(_), None) => Standing::Waiting,
        _ => Standing::MustAsk(need),
    }
}

pub fn request(session: &Session, tool_call_id: CallId, need: Need, preview: Preview) {
    let detail = session.redact(&preview.detail);
    session.0.log.commit(|commit| {
        let Some(agent) = commit.call(tool_call_id).filter(|call| call.result.is_none()).map(|call| call.agent) else {
            return;
        };
        let (approval_id, reason, grant) = (commit.next_approval_id(), need.reason.into(), need.grant.into());
        let request = ApprovalRequested { approval_id, tool_call_id, reason, grant, detail, is_diff: preview.is_diff };
        commit.add(agent, Event::ApprovalRequested(request));
    });
}

/// Waits until the call's latest request is answered.
pub async fn answered(session: &Session, id: CallId, cancel: &CancellationToken) -> Result<(), Exit> {
    let settled = |state: &State| {
        let asked = state.call(id)?.approvals.last().and_then(|approval| state.approval(*approval));
        asked.map_or(Some(false), |asked| asked.settled_at.map(|_| asked.answer.is_some()))
    };
    if unless_stopped(cancel, session.0.log.until(settled)).await?? { Ok(()) } else { Err(Exit::Cancelled) }
}
