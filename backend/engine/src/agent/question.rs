//! Answering a running command that is held at a connection or at a protected file.

use super::approval::{Rules, request};
use super::{Worker, policy};
use crate::handle::Handle;
use braid_shared::event::{Decision, Verdict};
use braid_shared::{ApprovalId, CallId, Grant};
use braid_tools::{AskUser, Preview};
use braid_workspace::Question;
use std::sync::Arc;

const NOBODY: &str = "That needs the user's approval, and nobody is there to ask.";
const ENDED: &str = "The command ended before the user answered.";

/// All that an answer depends on. A background process keeps it after its agent has ended.
pub struct Answerer {
    pub handle: Handle,
    pub call: CallId,
    pub configured: Vec<Grant>,
    pub can_ask: bool,
    /// What the user is shown as the asker, if that is not the call's own command.
    pub detail: Option<String>,
}

impl Worker<'_> {
    pub(super) fn answerer(&self, call: CallId) -> AskUser {
        let (handle, configured) = (self.handle.clone(), self.config.grants.clone());
        Answerer { handle, call, configured, can_ask: self.config.can_ask, detail: None }.shared()
    }
}

fn refusal(question: &Question, why: &str) -> String {
    match question {
        Question::Host(host) => format!("It asked to connect to {host}. {why}"),
        Question::OpenNetwork(machine) => format!("It asked for the open network of {machine}. {why}"),
        Question::Write { path, .. } => format!("It asked to change {path}. {why}"),
    }
}

impl Answerer {
    pub fn shared(self) -> AskUser {
        let answerer = Arc::new(self);
        Arc::new(move |question| {
            let answerer = answerer.clone();
            Box::pin(async move { answerer.answer(&question).await.map_err(|why| refusal(&question, &why)) })
        })
    }

    async fn answer(&self, question: &Question) -> Result<(), String> {
        let answer = self.rule_or_ask(question).await;
        // A yes may rest on an answer, a grant or a mode that was recorded a moment ago.
        self.handle.durable().await.map_err(|error| error.to_string())?;
        answer
    }

    async fn rule_or_ask(&self, question: &Question) -> Result<(), String> {
        let mut asked = None;
        loop {
            let mut rules = Rules::of_session(&self.handle, &self.configured);
            rules.add_project(&self.handle).await;
            if let Some(answer) = asked.and_then(|id| self.answer_to(id)) {
                return answer;
            }
            let missing =
                policy::need_of(rules.mode, question).map(|need| policy::missing(Vec::from_iter(need), &rules.grants));
            let ruling = match missing {
                Err(refusal) => Err(refusal),
                Ok(missing) if missing.is_empty() => Ok(()),
                Ok(_) if !self.can_ask => Err(NOBODY),
                Ok(missing) => {
                    asked = asked.or_else(|| request(&self.handle, self.call, &missing, &self.preview(question), true));
                    rules.await_answer(&self.handle, asked.ok_or(ENDED)?).await.map_err(|error| error.to_string())?;
                    continue;
                }
            };
            let Some(id) = asked else { return Ok(ruling?) };
            // The user's own answer may still come first, so the next round reads which did.
            let reject = |why: &str| Decision { message: why.into(), ..Verdict::Reject.into() };
            self.handle.resolve(id, ruling.map_or_else(reject, |()| Verdict::Approve.into()));
        }
    }

    /// The answer to a request, once it is settled.
    fn answer_to(&self, id: ApprovalId) -> Option<Result<(), String>> {
        self.handle.read(|state, _| {
            Some(match &state.approval(id).filter(|asked| asked.settled_at.is_some())?.answer {
                Some(answer) if answer.decision == Verdict::Approve => Ok(()),
                Some(answer) => Err(format!("The user rejected that. {}", answer.message).trim_end().into()),
                None => Err(ENDED.into()),
            })
        })
    }

    fn preview(&self, question: &Question) -> Preview {
        if let Question::Write { diff: Some(diff), .. } = question {
            return Preview { detail: diff.to_string(), is_diff: true };
        } else if let Some(detail) = &self.detail {
            return Preview::text(detail);
        }
        self.handle.read(|state, _| {
            Preview::text(state.call(self.call).and_then(|call| call.argument("command")).unwrap_or_default())
        })
    }
}
