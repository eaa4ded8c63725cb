//! The one dispatcher: every call of every agent is ordered, ruled on, run and recorded here.

use super::approval::{self, Permission, Rules};
use super::context::UNKNOWN_OUTCOME;
use super::hooks::{Heard, remarks};
use super::order::{Footprint, Order};
use super::ruling::Ruling;
use super::task::NOT_AN_OBJECT;
use super::{Exit, Worker, unless_stopped};
use braid_shared::event::{ToolCallResult, ToolStarted};
use braid_shared::state::Call;
use braid_shared::{CallId, Event, KEEP_ATTEMPT, Outcome, Usage, WRITE_TODOS};
use braid_tools::{Context, Intent, Output, Tool, ToolError};
use braid_workspace::Actor;
use futures_util::FutureExt;
use futures_util::future::join_all;
use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::time::Duration;
use tracing::field::Empty;
use tracing::{Instrument, Span};

/// How long a stopped tool has to hand over what it has, before it is dropped.
const GRACE: Duration = Duration::from_millis(70);

const PLANNED: &str = "The plan is updated.";
const MALFORMED_TODOS: &str =
    "Give `todos` as a list of {content, status}, with status pending, in_progress or completed.";

impl Worker<'_> {
    /// Gives every call of the last reply its result, or for `task`, puts its sub-agent in the queue.
    pub(super) async fn finish_calls(&self) -> Result<(), Exit> {
        let calls: Vec<Call> = self
            .handle
            .read(|state, agent| agent.calls_in_hand.iter().filter_map(|id| state.call(*id)).cloned().collect());
        let mut footprints = Vec::new();
        for call in &calls {
            footprints.push(if calls.len() > 1 { self.footprint(call).await } else { Footprint::default() });
        }
        let order = &Order::new(footprints);
        let finish = async |(index, call): (usize, &Call)| {
            let finished = match unless_stopped(self.handle, order.turn(index)).await {
                Ok(()) if call.is_task() => self.delegate(call.id()).await,
                Ok(()) => self.finish(call).await,
                Err(exit) => Err(exit),
            };
            order.finish(index);
            finished
        };
        join_all(calls.iter().enumerate().map(finish).collect::<Vec<_>>()).await.into_iter().collect()
    }

    async fn footprint(&self, call: &Call) -> Footprint {
        if call.is_task() {
            return Footprint::TASK;
        }
        let Ok(tool) = self.tool(call) else { return Footprint::default() };
        let cx = self.context(&self.actor(call.id()), &Rules::of_session(self.handle, &self.config.grants));
        Footprint::of(match self.intent(tool, call, &cx).await {
            // Two spellings of one path must keep their order.
            Ok(Intent::Read { path: Some(path) }) => {
                Some(Intent::Read { path: self.workspace.resolve(&path).await.ok() })
            }
            // A formatter that runs with a write may change any file.
            Ok(Intent::Write { .. }) if self.has_hooks(call) => None,
            Ok(Intent::Custom) if call.request.tool_name == KEEP_ATTEMPT => None,
            intent => intent.ok(),
        })
    }

    async fn finish(&self, call: &Call) -> Result<(), Exit> {
        let span = tracing::info_span!(
            "execute_tool",
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = &*call.request.tool_name,
            gen_ai.tool.call.id = %call.id(),
            otel.name = format!("execute_tool {}", call.request.tool_name),
            otel.status_code = Empty,
            error.type = Empty,
        );
        let actor = self.actor(call.id());
        let output = self.output(call, &actor).instrument(span.clone()).await;
        // However the call ended, what it changed is on record before its result is.
        let seen = actor.finish().await;
        let (output, heard) = output?;
        if output.is_error {
            mark_failed(&span, "tool_error");
        }
        let stopped = output.is_error && self.handle.cancel.is_cancelled();
        if stopped && self.handle.is_closing() {
            return Err(Exit::Cancelled);
        }
        let mut text = self.handle.fit_result(call.id(), &output.text).await;
        if !heard.remarks.is_empty() {
            text = format!("{text}\n\n[From the user's hooks]\n{}", remarks(self.handle, &heard.remarks)).into();
        }
        self.handle.record_result(ToolCallResult {
            outcome: stopped.then_some(Outcome::Cancelled),
            exit_code: output.exit_code,
            images: output.images,
            usage: output.usage.map(|usage| self.priced(usage).into()),
            seen,
            ..call.request.result(text, output.is_error)
        });
        heard.go_on(self.handle)
    }

    /// A tool's usage with the price of its tokens. If that is not known, a fee alone would pass for the cost.
    fn priced(&self, usage: Usage) -> Usage {
        let micro_usd = self.config.model.price(&usage).map(|tokens| tokens + usage.micro_usd.unwrap_or(0));
        Usage { micro_usd, ..usage }
    }

    async fn output(&self, call: &Call, actor: &Actor) -> Result<(Output, Heard), Exit> {
        if call.started_at.is_some() {
            return Ok((failure(UNKNOWN_OUTCOME), Heard::default()));
        }
        let mut heard = self.hooks_before(call).await?;
        let output = match &heard.refusal {
            Some(refusal) => failure(refusal),
            None if call.request.tool_name == WRITE_TODOS && !call.request.unavailable => {
                let output =
                    call.request.todos().map_or_else(|| failure(MALFORMED_TODOS), |_| PLANNED.to_owned().into());
                self.hooks_after(call, &output, &mut heard).await;
                output
            }
            None if self.is_consultation(call) => {
                let output = self.consult(call, heard.parameters.as_ref()).await?;
                self.hooks_after(call, &output, &mut heard).await;
                output
            }
            None => self.run_if_allowed(call, actor, &mut heard).await?,
        };
        Ok((output, heard))
    }

    async fn run_if_allowed(&self, call: &Call, actor: &Actor, heard: &mut Heard) -> Result<Output, Exit> {
        let tool = match self.tool(call) {
            Ok(tool) => tool,
            Err(problem) => return Ok(failure(problem)),
        };
        // Mode, arguments and files can all change while a call waits, so it is ruled on afresh after each wait.
        loop {
            let Ruling { permission, call, intent, rules, cx } = match self.rule(tool, actor, heard).await {
                Ok(ruling) => ruling,
                Err(error) => return Ok(failure(error)),
            };
            match permission {
                Permission::Allowed => {
                    let output = match intent {
                        Intent::Command { .. } if !cx.mode.only_reads() => {
                            self.execute_while_writable(tool, &call, &intent, cx).await?
                        }
                        _ => self.execute(tool, &call, &intent, &cx).await?,
                    };
                    if let (Intent::Read { path: Some(path) } | Intent::Write { path, .. }, false) =
                        (&intent, output.is_error)
                    {
                        self.tell_instructions_for(path).await;
                    }
                    self.hooks_after(&call, &output, heard).await;
                    return Ok(output);
                }
                Permission::Declined(output) => return Ok(output),
                Permission::MustAsk(needs) => {
                    match unless_stopped(self.handle, tool.preview(call.parameters(), &cx)).await? {
                        Ok(preview) => {
                            approval::request(self.handle, call.id(), &needs, &heard.explained(preview), false)
                        }
                        Err(error) => return Ok(failure(error)),
                    };
                }
                Permission::Waiting(request) => self.await_answer(request, rules).await?,
            }
        }
    }

    /// Runs a command that may write, and stops it if the mode becomes one that only reads.
    async fn execute_while_writable(
        &self,
        tool: &dyn Tool,
        call: &Call,
        intent: &Intent,
        cx: Context,
    ) -> Result<Output, Exit> {
        let _writing = self.handle.writing().await;
        let cx = Context { cancel: cx.cancel.child_token(), ..cx };
        let mut running = pin!(self.execute(tool, call, intent, &cx));
        let reading_mode = self.handle.until(|state| Some(state.settings.mode).filter(|mode| mode.only_reads()));
        let mode = tokio::select! {
            biased;
            Ok(mode) = reading_mode => mode,
            output = &mut running => return output,
        };
        cx.cancel.cancel();
        let mut output = running.await?;
        if output.is_error {
            output.text += &format!("\n[The user changed the mode to {}, which stops running commands.]", mode.name());
        }
        Ok(output)
    }

    async fn execute(&self, tool: &dyn Tool, call: &Call, intent: &Intent, cx: &Context) -> Result<Output, Exit> {
        if !matches!(intent, Intent::Read { .. }) {
            self.handle.record(Event::ToolStarted(ToolStarted {
                tool_call_id: call.id(),
                unsandboxed: matches!(intent, Intent::Command { unsandboxed: true, .. }),
            }));
            self.handle.durable().await?;
        }
        if matches!(intent, Intent::Mcp { .. } | Intent::Custom)
            && let Err(error) = cx.workspace.environment().expect_unwatched_writes().await
        {
            return Ok(failure(error));
        }
        if cx.cancel.is_cancelled() {
            return Ok(failure(ToolError::Cancelled));
        }
        let overdue = async {
            cx.cancel.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        Ok(tokio::select! {
            ended = AssertUnwindSafe(tool.call(call.parameters(), cx)).catch_unwind() => match ended {
                Ok(output) => output.unwrap_or_else(failure),
                Err(panic) => failure(format!("The tool panicked: {}", panic_message(&*panic))),
            },
            () = overdue => failure("Stopped by the user while it ran, so its outcome is unknown."),
        })
    }

    fn tool(&self, call: &Call) -> Result<&dyn Tool, String> {
        let name = &call.request.tool_name;
        let own = (*name == KEEP_ATTEMPT && !call.request.unavailable).then_some(&self.keep_attempt as &dyn Tool);
        let Some(tool) = self.profile.tools.iter().map(|tool| &**tool).find(|tool| *name == tool.name()).or(own) else {
            let known: Vec<&str> = self.profile.instructions.tools.iter().map(|tool| tool.name.as_str()).collect();
            return Err(format!("There is no tool named {name:?}. You have: {}.", known.join(", ")));
        };
        if call.parameters().is_object() { Ok(tool) } else { Err(NOT_AN_OBJECT.into()) }
    }

    fn actor(&self, call: CallId) -> Actor {
        Actor::new(self.handle.id, self.handle.read(|_, agent| agent.mention()), call)
    }
}

pub fn failure(text: impl ToString) -> Output {
    Output { text: text.to_string(), is_error: true, ..Output::default() }
}

/// Says on a span that its operation failed, as OpenTelemetry's conventions have it.
pub fn mark_failed(span: &Span, kind: &str) {
    span.record("error.type", kind).record("otel.status_code", "error");
}

pub fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let owned = panic.downcast_ref::<String>().map(String::as_str);
    panic.downcast_ref::<&str>().copied().or(owned).unwrap_or("no message")
}
