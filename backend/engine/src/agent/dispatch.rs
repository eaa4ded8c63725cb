//! The one dispatcher: every call of every agent is ordered, ruled on, run and recorded here.

use super::approval::{self, Standing};
use super::life::panic_message;
use super::order::{Order, Reach};
use super::{Exit, Worker, closing, results};
use braid_shared::event::{ToolCallResult, ToolStarted};
use braid_shared::state::Call;
use braid_shared::{CallId, Delta, DeltaKind, Event, Outcome, WRITE_TODOS};
use braid_tools::{Context, Intent, Output, Tool, ToolError};
use braid_workspace::Actor;
use futures_util::FutureExt;
use futures_util::future::join_all;
use serde_json::Value;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;
use tracing::Instrument;

/// How long a stopped tool has to hand over what it has, before it is dropped.
const GRACE: Duration = Duration::from_millis(70);

impl Worker<'_> {
    /// Gives every call of the last reply its result. Sub-agents in the background are only started.
    pub(super) async fn finish_calls(&self) -> Result<(), Exit> {
        let calls = self.read(closing::open_calls);
        let mut reaches = Vec::new();
        for call in &calls {
            reaches.push(match self.tool(call) {
                _ if call.is_task() => Reach::TASK,
                Ok(tool) if calls.len() > 1 => {
                    Reach::of(self.intent(tool, call.parameters(), &self.context(&self.actor(call.id()))).await.ok())
                }
                _ => Reach::default(),
            });
        }
        let order = &Order::new(reaches);
        let finish = |(index, call)| async move {
            let finished = self.finish(call, order, index).await;
            order.finish(index);
            finished
        };
        join_all(calls.iter().enumerate().map(finish)).await.into_iter().collect()
    }

    async fn finish(&self, call: &Call, order: &Order, index: usize) -> Result<(), Exit> {
        self.unless_stopped(order.turn(index)).await?;
        if call.is_task() {
            return self.delegate(call).await;
        }
        let span = tracing::info_span!(
            "execute_tool",
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = &*call.request.tool_name,
            gen_ai.tool.call.id = %call.id(),
        );
        let actor = self.actor(call.id());
        let output = self.output(call, &actor).instrument(span).await;
        // However the call ended, what it changed is on record before its result is.
        let (seen, output) = (actor.finish().await, output?);
        let stopped = output.is_error && self.cancel.is_cancelled();
        if stopped && self.session.0.log.halt.is_cancelled() {
            return Err(Exit::Cancelled);
        }
        let text = results::fit(self.session, self.id, call.id(), &output.text).await;
        let result = ToolCallResult {
            outcome: stopped.then_some(Outcome::Cancelled),
            exit_code: output.exit_code,
            images: output.images,
            seen,
            ..call.request.result(text, output.is_error)
        };
        self.commit(|commit| results::add(commit, result));
        Ok(())
    }

    async fn output(&self, call: &Call, actor: &Actor) -> Result<Output, Exit> {
        if call.started_at.is_some() {
            return Ok(failure(closing::UNKNOWN_OUTCOME));
        } else if call.request.tool_name == WRITE_TODOS && !call.request.unavailable {
            let malformed =
                "Give `todos` as a list of {content, status}, with status pending, in_progress or completed.";
            return Ok(call
                .request
                .todos()
                .map_or_else(|| failure(malformed), |_| "The plan is updated.".to_owned().into()));
        }
        let tool = match self.tool(call) {
            Ok(tool) => tool,
            Err(problem) => return Ok(failure(problem)),
        };
        // Mode, arguments and files can all change while a call waits, so it is ruled on afresh after each wait.
        loop {
            let mut cx = self.context(actor);
            let arguments = self.read(|state, _| state.call(call.id()).unwrap_or(call).parameters().clone());
            let intent = match self.intent(tool, &arguments, &cx).await {
                Ok(intent) => intent,
                Err(error) => return Ok(failure(error)),
            };
            match self.read(|state, _| approval::standing(state, self.config, call.id(), &intent)) {
                Standing::Allowed => {
                    if let Intent::Write { path, protected: true } = &intent {
                        cx.actor.approved = Some(path.clone());
                    }
                    return self.execute(tool, &arguments, &intent, &cx).await;
                }
                Standing::Declined(output) => return Ok(output),
                Standing::MustAsk(need) => match self.unless_stopped(tool.preview(&arguments, &cx)).await? {
                    Ok(preview) => approval::request(self.session, call.id(), need, preview),
                    Err(error) => return Ok(failure(error)),
                },
                Standing::Waiting => {}
            }
            approval::answered(self.session, call.id(), self.cancel).await?;
        }
    }

    /// What a call would do, with its path as the workspace resolves it. One that leads nowhere fails when it runs.
    async fn intent(&self, tool: &dyn Tool, arguments: &Value, cx: &Context) -> Result<Intent, ToolError> {
        Ok(match tool.intent(arguments, cx)? {
            Intent::Read { path: Some(path) } => {
                Intent::Read { path: Some(self.workspace.resolve(&path).await.unwrap_or(path)) }
            }
            Intent::Write { path, protected } => match self.workspace.locate(&path).await {
                Ok(located) => Intent::Write { path: located.path, protected: protected || located.protected },
                Err(_) => Intent::Write { path, protected },
            },
            intent => intent,
        })
    }

    async fn execute(&self, tool: &dyn Tool, arguments: &Value, intent: &Intent, cx: &Context) -> Result<Output, Exit> {
        if !matches!(intent, Intent::Read { .. }) {
            self.commit(|commit| commit.add(self.id, Event::ToolStarted(ToolStarted { tool_call_id: cx.actor.call })));
            self.session.0.log.synced().await?;
        }
        if self.cancel.is_cancelled() {
            return Ok(failure(ToolError::Cancelled));
        }
        let overdue = async {
            self.cancel.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        Ok(tokio::select! {
            ended = AssertUnwindSafe(tool.call(arguments, cx)).catch_unwind() => match ended {
                Ok(output) => output.unwrap_or_else(failure),
                Err(panic) => failure(format!("The tool panicked: {}", panic_message(&*panic))),
            },
            () = overdue => failure("Stopped by the user while it ran, so its outcome is unknown."),
        })
    }

    fn tool(&self, call: &Call) -> Result<&dyn Tool, String> {
        let name = &call.request.tool_name;
        let Some(tool) = self.profile.tools.iter().find(|tool| *name == tool.name()) else {
            let known: Vec<&str> = self.profile.instructions.tools.iter().map(|tool| tool.name.as_str()).collect();
            return Err(format!("There is no tool named {name:?}. You have: {}.", known.join(", ")));
        };
        if call.parameters().is_object() { Ok(&**tool) } else { Err(super::task::NOT_AN_OBJECT.into()) }
    }

    fn actor(&self, call: CallId) -> Actor {
        Actor::new(self.id, self.read(|_, agent| super::mention(agent)), call)
    }

    fn context(&self, actor: &Actor) -> Context {
        let (mode, grants) =
            self.read(|state, _| (state.settings.mode, approval::grants(state, self.config).cloned().collect()));
        let (log, agent, call) = (self.session.0.log.clone(), self.id, actor.call);
        let output = move |text: &str| {
            log.feed.stream(&Delta { tool_call_id: Some(call), ..Delta::new(DeltaKind::Output, agent, text) });
        };
        Context {
            workspace: self.workspace.clone(),
            actor: actor.clone(),
            mode,
            cancel: self.cancel.clone(),
            output: Arc::new(output),
            max_result_bytes: results::limit(self.session, agent),
            grants,
        }
    }
}

fn failure(text: impl ToString) -> Output {
    Output { text: text.to_string(), is_error: true, ..Output::default() }
}
