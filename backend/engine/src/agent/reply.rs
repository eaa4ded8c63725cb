//! One model call: stream it to whoever watches, then record the reply and its calls as one commit.

use super::{Exit, Worker, estimate, task, unless_stopped};
use braid_models::{ModelError, Progress, Reply, Request};
use braid_shared::event::{AssistantMessage, ModelRetry, ToolCall};
use braid_shared::{Delta, DeltaKind, Event, MAIN, Reason, TASK, WRITE_TODOS};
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
        let messages = self.handle.read(|state, agent| self.view(state).messages(&agent.entries));
        self.complete(&Request { instructions: self.profile.instructions.clone(), messages }, true).await
    }

    /// Calls the model once all that the request is built from is durable. Only a `shown` reply is streamed.
    pub(super) async fn complete(&self, request: &Request, shown: bool) -> Result<Answer, Exit> {
        let handle = self.handle;
        handle.durable().await?;
        let (began, mut said) = (Instant::now(), String::new());
        let mut delta = Delta::new(DeltaKind::Text, handle.id, "");
        let mut on_progress = |progress: Progress<'_>| {
            let text = match progress {
                Progress::Retry(retry) => {
                    said.clear();
                    let retry = ModelRetry { error: handle.redact(&retry.error), ..retry };
                    return handle.record(Event::ModelRetry(retry));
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
            handle.stream(&delta);
        };
        let ended = unless_stopped(handle, self.model.complete(request, &mut on_progress)).await;
        if ended.is_err() && !said.is_empty() && !handle.is_closing() {
            let duration_ms = began.elapsed().as_millis().try_into().unwrap_or(u32::MAX);
            let cut =
                AssistantMessage { text: said.into(), incomplete: true, duration_ms, ..AssistantMessage::default() };
            handle.record(Event::AssistantMessage(cut));
        }
        match ended? {
            Ok(reply) => Ok(Answer::Reply(self.with_usage(request, reply))),
            Err(ModelError::Overflow { window, .. }) => Ok(Answer::Overflow { window }),
            Err(error) => Err(self.exit_for(&error)),
        }
    }

    /// A budget must hold for a model that reports no usage too.
    fn with_usage(&self, request: &Request, mut reply: Reply) -> Reply {
        if reply.message.usage.tokens() == 0 {
            let output = estimate::reply(&reply);
            let usage = &mut reply.message.usage;
            usage.input = estimate::instructions(&request.instructions) + estimate::messages(&request.messages);
            usage.output = output;
            usage.micro_usd = usage.micro_usd.or(self.model.price(usage));
            reply.message.usage_estimated = true;
        }
        reply
    }

    /// An agent pauses where the fault may pass and there is paid work to keep.
    fn exit_for(&self, error: &ModelError) -> Exit {
        let detail = self.handle.redact(&error.to_string());
        let (any_has_replied, has_replied) =
            self.handle.read(|state, agent| (state.last_reply_seq > 0, agent.replies().next().is_some()));
        let has_worked = has_replied || self.model.name() == self.config.model.name();
        match error {
            ModelError::Unavailable(_) if any_has_replied => Exit::Paused(Reason::Provider { detail }),
            ModelError::NoAccess(_) if has_worked => Exit::until_mended(self.handle.id, Reason::Provider { detail }),
            _ => Exit::Failed(Reason::Other { detail }),
        }
    }

    pub(super) fn record_reply(&self, Reply { message, calls }: Reply) {
        let agent = self.handle.id;
        let calls = if message.incomplete { Vec::new() } else { calls };
        self.handle.record_all(|state| {
            let calls = state.next_call_ids().zip(calls).map(|(id, made)| {
                let mut call =
                    ToolCall { provider_id: made.provider_id, ..ToolCall::new(id, &made.name, made.arguments) };
                if agent != MAIN && made.name == WRITE_TODOS {
                    return Event::ToolCallSkipped(call);
                }
                call.unavailable = !self.profile.instructions.tools.iter().any(|tool| *made.name == tool.name);
                if made.name == TASK && !call.unavailable {
                    task::annotate(state, agent, &mut call);
                }
                Event::ToolCall(call)
            });
            std::iter::once(Event::AssistantMessage(message)).chain(calls).collect()
        });
    }
}
