//! One model call: stream it to whoever watches, then record the reply and its calls as one commit.

use super::limits::is_blank;
use super::{Exit, Worker, estimate, task, unless_stopped};
use braid_models::{ModelError, Progress, Reply, Request};
use braid_shared::api::ProviderFault;
use braid_shared::event::{AgentStarted, AssistantMessage, GroupKind, ModelRetry, ToolCall};
use braid_shared::{BATCH, Delta, DeltaKind, Event, MAIN, News, Reason, TASK, Text, WRITE_TODOS};
use std::time::Instant;

pub enum Answer {
    Reply(Reply),
    /// The request did not fit the model's window.
    Overflow {
        window: Option<u64>,
    },
    /// The context or the model has changed, so the turn starts over.
    Again,
}

impl Worker<'_> {
    pub(super) async fn ask_model(&mut self) -> Result<Answer, Exit> {
        // What has arrived while room was made is read first.
        let messages =
            self.handle.read(|state, agent| agent.inbox.is_empty().then(|| self.view(state).messages(&agent.entries)));
        let Some(messages) = messages else { return Ok(Answer::Again) };
        let request = Request { instructions: self.profile.instructions.clone(), messages };
        match self.complete(&request, true).await? {
            Ok(reply) if is_blank(&reply.message, reply.calls.len()) => self.ask_again(reply, News::EmptyReply),
            Ok(reply) => return Ok(Answer::Reply(reply)),
            Err(ModelError::Overflow { window, .. }) => return Ok(Answer::Overflow { window }),
            Err(ModelError::MalformedCall(detail)) => {
                let news = News::MalformedCall { detail: self.handle.redact(&detail) };
                self.ask_again(self.with_usage(&request, Reply::default()), news);
            }
            Err(error) => {
                let is_mended = matches!(error, ModelError::Conversation(_)) && self.compact_after_refusal().await?;
                if !is_mended {
                    self.fall_back_or_exit(&error)?;
                }
            }
        }
        Ok(Answer::Again)
    }

    /// Records a reply that was paid for and is of no use. Without the notice, it would count as the agent's answer.
    fn ask_again(&self, reply: Reply, news: News) {
        self.handle.record_and_tell(Event::AssistantMessage(reply.message), news);
    }

    /// In an outage, goes on with the model's fallback if it has one. That lasts until this loop returns.
    pub(super) fn fall_back_or_exit(&mut self, error: &ModelError) -> Result<(), Exit> {
        let fallback = self.model.fallback().filter(|_| matches!(error, ModelError::Unavailable(..)));
        let fallback = fallback.ok_or_else(|| self.exit_for(error))?;
        let (from, to): (Text, Text) = (self.model.name().into(), fallback.name().into());
        let started = AgentStarted {
            model: fallback.name().into(),
            instructions: Some(self.profile.hash.clone()),
            isolated: self.handle.read(|_, agent| agent.isolated),
            surroundings: self.handle.read(|_, agent| agent.surroundings.clone()),
        };
        let attempt = self.handle.read(|_, agent| agent.retrying.as_ref().map_or(0, |retry| retry.attempt)) + 1;
        // This shows the cause, and voids what the last attempt streamed.
        let error = self.handle.redact(&error.to_string());
        self.handle.record(Event::ModelRetry(ModelRetry { attempt, delay_ms: 0, error }));
        self.handle.record_and_tell(Event::AgentStarted(started), News::FellBack { from, to });
        self.model = fallback;
        self.handle.read(|state, _| self.check_budget(state))
    }

    /// Calls the model once all that the request is built from is durable. Only a `shown` reply is streamed.
    pub(super) async fn complete(&self, request: &Request, shown: bool) -> Result<Result<Reply, ModelError>, Exit> {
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
        Ok(ended?.map(|reply| self.with_usage(request, reply)))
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
        // Were a batch's member to fail for an outage, so would every item after it.
        let is_item = self.handle.read(|state, agent| state.group_of(agent).is_some_and(|group| group.batch.is_some()));
        let has_worked = has_replied || self.model.name() == self.config.model.name();
        match *error {
            ModelError::Unavailable(fault, _) if any_has_replied || is_item => {
                Exit::Paused(Reason::Provider { fault, detail })
            }
            ModelError::NoAccess(fault, _) if has_worked => {
                Exit::until_mended(self.handle.id, Reason::Provider { fault, detail })
            }
            ModelError::Unavailable(fault, _) | ModelError::NoAccess(fault, _) => {
                Exit::Failed(Reason::Provider { fault, detail })
            }
            ModelError::Rejected(_) | ModelError::Conversation(_) => {
                Exit::Failed(Reason::Provider { fault: ProviderFault::Refused, detail })
            }
            _ => Exit::Failed(Reason::Other { detail }),
        }
    }

    pub(super) fn record_reply(&self, Reply { message, calls }: Reply) {
        let agent = self.handle.id;
        let context_window = self.handle.windows().of(self.model.name()).filter(|_| agent == MAIN);
        let message = AssistantMessage { context_window, ..message };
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
                if made.name == BATCH && !call.unavailable && !self.config.has_tool(BATCH) {
                    call.group = Some(GroupKind::Batch);
                }
                Event::ToolCall(call)
            });
            std::iter::once(Event::AssistantMessage(message)).chain(calls).collect()
        });
    }
}
