//! What a step's row says beside its tool: what it acts on, and what was unusual about it.

use super::{Session, Status, Tag};
use crate::t;
use braid_shared::event::{ProcessEnd, ProcessEnded, Verdict};
use braid_shared::state::Call;
use braid_shared::{BASH_OUTPUT, BASH_STOP, CallId, State};

/// The answer by which the user kept a call from running, if they did.
pub fn refusal(state: &State, call: &Call) -> Option<Verdict> {
    let verdict = state.request_to_run(call)?.answer.as_ref()?.decision;
    matches!(verdict, Verdict::Reject | Verdict::Respond).then_some(verdict)
}

/// For `bash_output` and `bash_stop`: the `bash` call whose process it is about.
pub fn process_of(call: &Call) -> Option<CallId> {
    if !matches!(&*call.request.tool_name, BASH_OUTPUT | BASH_STOP) {
        return None;
    }
    call.argument("id")?.parse().ok()
}

/// The status of a background process that has ended.
pub fn process_status(ended: &ProcessEnded) -> Status {
    match ended.cause {
        ProcessEnd::Exited if ended.exit_code == Some(0) => Status::Done,
        ProcessEnd::Exited | ProcessEnd::OverLimit => Status::Failed,
        ProcessEnd::Stopped | ProcessEnd::Interrupted => Status::Cancelled,
    }
}

/// The exit status of a call's command, whether that ran in the background or not.
pub fn exit_code(call: &Call) -> Option<i32> {
    match &call.process_ended {
        Some(ended) => ended.exit_code,
        None => call.result.as_ref()?.exit_code,
    }
}

impl Session {
    /// What a call acts on, in a short line. A process is named by its command, since its id tells a person nothing.
    pub fn subject(&self, call: &Call) -> String {
        if let Some(name) = self.attempt_kept_by(call).and_then(|attempt| self.attempt_name(attempt)) {
            return name;
        }
        process_of(call).and_then(|process| self.state.call(process)).unwrap_or(call).subject()
    }

    /// The words that mark a step.
    pub fn marks(&self, call: &Call) -> Vec<Tag> {
        let refusal = refusal(&self.state, call);
        let marks = [
            (refusal == Some(Verdict::Reject), Tag::Denied),
            (refusal == Some(Verdict::Respond), Tag::Answered),
            (call.edited.is_some(), Tag::Edited),
            (call.process_ended.is_some() || self.state.processes.contains_key(&call.id()), Tag::Background),
            (call.unsandboxed, Tag::Unsandboxed),
        ];
        marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect()
    }

    /// The last line of a command's terminal: how it ended, or that it has not.
    pub fn command_ending(&self, call: &Call) -> String {
        let status = self.call_status(call);
        let words = match (call.process_ended.as_ref().map(|ended| ended.cause), exit_code(call)) {
            (Some(ProcessEnd::Stopped), _) => t!("stopped"),
            (Some(ProcessEnd::OverLimit), _) => t!("killed for going over a limit"),
            (Some(ProcessEnd::Interrupted), _) => t!("ended with Braid"),
            (_, Some(code)) => return t!("exit {code}", code),
            _ if status == Status::Running && call.result.is_some() => t!("running in the background"),
            _ => status.label(),
        };
        words.into()
    }
}
