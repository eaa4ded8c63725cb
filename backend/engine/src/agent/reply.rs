//! One model call: stream it to whoever watches, then record the reply and its calls as one commit.

use super::{Exit, Worker, task};
use braid_models::{ModelError, Progress, Reply, Request};
use braid_shared::event::{AssistantMessage, ModelRetry, ToolCall};
use braid_shared::{Delta, DeltaKind, Event, MAIN, TASK, WRITE_TODOS};
use std::time::Instant;

pub enum Answer {
    Reply(Reply),
    /// The request did not fit the model's window.
    Overflow {
        window: Option<u64>,
    },
}

impl Worker<'_> {
    pub(super) async fn ask_model(&self) -> Result<Answer, Exit> {
        let messages = self.read(|state, agent| self.view(state).messages(&agent.entries));
        self.complete(&Request { instructions: self.profile.instructions.clone(), messages }, true).await
    }

    /// Calls the model once all that the request is built from is durable. Only a `shown` reply is streamed.
    pub(super) async fn complete(&self, request: &Request, shown: bool) -> Result<Answer, Exit> {
        let log = &self.session.0.log;
        log.synced().await?;
        let (began, mut said) = (Instant::now(), String::new());
        let mut delta = Delta::new(DeltaKind::Text, self.id, "");
        let mut on_progress = |progress: Progress<'_>| {
            let text = match progress {
                Progress::Retry(retry) => {
                    said.clear();
                    let retry = ModelRetry { error: self.session.redact(&retry.error), ..retry };
                    return self.commit(|commit| commit.add(self.id, Event::ModelRetry(retry)));
                }
                _ if !shown => return,
                Progress::Text(text) => {
                    said.push_str(text);
                    delta.kind = DeltaKind::Text;
                    text
                }
                Progress::Reasoning(text) => {
                    delta.kind = DeltaKind::Reasoning;
                    text
                }
                Progress::Arguments { index, name, text } => {
                    (delta.kind, delta.index) = (DeltaKind::Arguments, index);
                    delta.tool_name = Some(name).filter(|name| !name.is_empty()).map(Into::into);
                    text
                }
            };
            text.clone_into(&mut delta.text);
            log.feed.stream(&delta);
        };
        let ended = self.unless_stopped(self.model.complete(request, &mut on_progress)).await;
        if ended.is_err() && !said.is_empty() && !log.halt.is_cancelled() {
            let duration_ms = began.elapsed().as_millis().try_into().unwrap_or(u32::MAX);
            let cut =
                AssistantMessage { text: said.into(), incomplete: true, duration_ms, ..AssistantMessage::default() };
            self.commit(|commit| commit.add(self.id, Event::AssistantMessage(cut)));
        }
        match ended? {
            Ok(reply) => Ok(Answer::Reply(reply)),
            Err(ModelError::Overflow { window, .. }) => Ok(Answer::Overflow { window }),
            Err(error) => Err(error.to_string().into()),
        }
    }

    pub(super) fn record_reply(&self, Reply { message, calls }: Reply) {
        let calls = if message.incomplete { Vec::new() } else { calls };
        self.commit(|commit| {
            commit.add(self.id, Event::AssistantMessage(message));
            for (id, made) in commit.next_call_ids().zip(calls) {
                let mut call =
                    ToolCall { provider_id: made.provider_id, ..ToolCall::new(id, &made.name, made.arguments) };
                if self.id != MAIN && made.name == WRITE_TODOS {
                    commit.add(self.id, Event::ToolCallSkipped(call));
                    continue;
                }
                call.unavailable = !self.profile.instructions.tools.iter().any(|tool| *made.name == tool.name);
                if made.name == TASK && !call.unavailable {
                    task::annotate(commit, self.id, &mut call);
                }
                commit.add(self.id, Event::ToolCall(call));
            }
        });
    }
}
