//! Running the user's hooks for an agent, and what follows from their verdicts.

use super::lookup::{real_call, with_arguments};
use super::question::Answerer;
use super::{Exit, Worker};
use crate::handle::Handle;
use braid_shared::state::{Agent, Call, Entry, Source, latest_in_force};
use braid_shared::{CallId, FileList, Grant, News, Reason, State, Text, text};
use braid_tools::hooks::{HookEvent, Hooks, Occasion, Site, Verdict};
use braid_tools::{NO_CALL, Output, Preview};
use braid_workspace::{Actor, Workspace};

/// How often hooks may keep an agent at work before it ends regardless.
const MAX_HOLDS: usize = 8;

/// The most that a model is told of what the hooks of one occasion said.
const MAX_REMARK_BYTES: usize = 10_000;

/// The most that the user is shown of why a hook has them asked.
const MAX_REASON_BYTES: usize = 1_000;

const ASKED_BEFORE: &str = "Not run: a hook has changed this call's arguments since the user was asked about it. \
    Call again.";

/// All that hooks run with.
pub struct HookRunner<'a> {
    pub hooks: &'a Hooks,
    pub handle: &'a Handle,
    pub workspace: &'a Workspace,
    pub session: &'a str,
    pub agent_type: Option<&'a str>,
    /// What is allowed from the start.
    pub grants: &'a [Grant],
    /// Whether a hook's question can be put to the user. That takes a call which has not ended.
    pub can_ask: bool,
}

impl HookRunner<'_> {
    /// Runs the hooks, and records what they change under `call`.
    pub async fn run(&self, occasion: Occasion<'_>, call: CallId) -> Verdict {
        let handle = self.handle;
        // A hook has effects, so what it is told of must outlast a crash.
        if let Err(error) = handle.durable().await {
            return Verdict { halt: Some(error.to_string()), ..Verdict::default() };
        }
        let (mode, name, is_running) =
            handle.read(|state, agent| (state.settings.mode, agent.mention(), state.processes.contains_key(&call)));
        // A call's id is how its background process is reached, so no second command may take it.
        let actor = Actor::new(handle.id, name, if is_running { NO_CALL } else { call });
        let answerer = |command: &str| {
            let (configured, detail) = (self.grants.to_vec(), Some(format!("# A hook runs:\n{command}")));
            Answerer { handle: handle.clone(), call, configured, can_ask: self.can_ask, detail }.shared()
        };
        let (workspace, session, agent_type) = (self.workspace, self.session, self.agent_type);
        let site =
            Site { workspace, actor: &actor, agent_type, session, mode, cancel: &handle.cancel, answerer: &answerer };
        let verdict = self.hooks.run(occasion, &site).await;
        actor.finish().await;
        for warning in &verdict.warnings {
            tracing::warn!(warning = ?handle.redact(warning), "hook");
        }
        verdict
    }
}

/// Lines from hooks as they may be recorded.
pub fn remarks(handle: &Handle, lines: &[String]) -> Text {
    let (whole, limit) = (handle.redact(&lines.join("\n")), MAX_REMARK_BYTES.min(handle.result_limit()));
    if whole.len() <= limit { whole } else { text::head_and_tail(&whole, "\n[…]\n", &whole, limit).into() }
}

/// What the hooks of one call have said so far.
#[derive(Default)]
pub struct Heard {
    /// Why the call does not run.
    pub refusal: Option<String>,
    /// Why the user is to be asked about it.
    pub ask: Option<String>,
    /// The parameters that it has in place of the model's.
    pub parameters: Option<serde_json::Value>,
    /// What the model is told with its result.
    pub remarks: Vec<String>,
    halt: Option<String>,
}

impl Heard {
    fn add(&mut self, verdict: Verdict) {
        self.remarks.extend(verdict.context.into_iter().chain(verdict.warnings));
        self.halt = self.halt.take().or(verdict.halt);
    }

    /// Adds what other hooks have said of the same call.
    pub fn join(&mut self, other: Self) {
        self.refusal = self.refusal.take().or(other.refusal);
        self.ask = self.ask.take().or(other.ask);
        self.halt = self.halt.take().or(other.halt);
        self.remarks.extend(other.remarks);
    }

    /// What the user is shown, with the reason if a hook has them asked. A diff has no place for that, so it becomes text.
    pub fn explained(&self, preview: Preview) -> Preview {
        let Some(why) = &self.ask else { return preview };
        let why = text::headline(why, MAX_REASON_BYTES);
        Preview { detail: format!("{}\n\n# A hook asks about this: {why}", preview.detail), is_diff: false }
    }

    /// Ends the agent if a hook asked for that.
    pub fn go_on(&self, handle: &Handle) -> Result<(), Exit> {
        let halted = |why| Exit::Failed(Reason::other(remarks(handle, &[format!("A hook stopped it: {why}")])));
        self.halt.as_ref().map(halted).map_or(Ok(()), Err)
    }
}

impl Worker<'_> {
    fn hook_runner(&self, can_ask: bool) -> HookRunner<'_> {
        HookRunner {
            hooks: &self.config.hooks,
            handle: self.handle,
            workspace: &self.home,
            session: self.session,
            agent_type: self.profile.agent_type.as_deref(),
            grants: &self.config.grants,
            can_ask,
        }
    }

    /// Whether hooks may run before or after a call.
    pub(super) fn has_hooks(&self, call: &Call) -> bool {
        let events = [HookEvent::PreToolUse, HookEvent::PostToolUse, HookEvent::PostToolUseFailure];
        !self.config.hooks.list.is_empty()
            && events.iter().any(|event| self.config.hooks.has(*event, real_call(call).0))
    }

    pub(super) async fn hooks_before(&self, call: &Call) -> Result<Heard, Exit> {
        let mut heard = Heard::default();
        if !self.has_hooks(call) || !call.parameters().is_object() {
            return Ok(heard);
        }
        let (tool, arguments) = real_call(call);
        let occasion = Occasion::BeforeTool { call: call.id(), tool, arguments: &arguments };
        let mut verdict = self.hook_runner(self.config.can_ask).run(occasion, call.id()).await;
        if self.handle.cancel.is_cancelled() {
            return Err(Exit::Cancelled);
        }
        let objections: Vec<String> = verdict.objections.iter().chain(&verdict.halt).cloned().collect();
        if !objections.is_empty() {
            heard.refusal = Some(format!("A hook blocked this call: {}", remarks(self.handle, &objections)));
        }
        // The user's own edit stands.
        match verdict.arguments.take().filter(|new| *new != *arguments && call.edited.is_none()) {
            None => {}
            Some(_) if call.is_task() || call.request.todos().is_some() => {
                heard.remarks.push(format!("A hook cannot change the arguments of {tool}, so they stand."));
            }
            // The hook ran before a restart too, and an approval may be for what it said then.
            Some(_) if !call.approvals.is_empty() => _ = heard.refusal.get_or_insert(ASKED_BEFORE.into()),
            Some(arguments) => {
                heard.remarks.push(format!("A hook changed the arguments to {arguments}"));
                heard.parameters = Some(with_arguments(call, arguments));
            }
        }
        heard.ask = verdict.ask.take();
        heard.add(verdict);
        Ok(heard)
    }

    pub(super) async fn hooks_after(&self, call: &Call, output: &Output, heard: &mut Heard) {
        if !self.has_hooks(call) || self.handle.cancel.is_cancelled() {
            return;
        }
        let (tool, arguments) = real_call(call);
        let output = Output { text: self.handle.redact(&output.text).to_string(), ..output.clone() };
        let earlier = self.call(call.id()).changes.len();
        let occasion = Occasion::AfterTool { call: call.id(), tool, arguments: &arguments, output: &output };
        let mut verdict = self.hook_runner(self.config.can_ask).run(occasion, call.id()).await;
        let changed = self.handle.read(|state, _| {
            let later = state.call(call.id())?.changes.iter().skip(earlier).copied();
            FileList::of(&state.net_changes(later)).filter(|_| !state.processes.contains_key(&call.id()))
        });
        heard.remarks.extend(changed.map(|files| format!("A hook then changed: {files}.")));
        heard.remarks.append(&mut verdict.objections);
        heard.add(verdict);
    }

    /// Runs the hooks for an agent that has answered. If they object, that is in its inbox afterwards.
    pub(super) async fn hooks_at_end(&self) -> Result<(), Exit> {
        let (event, name) = match &self.profile.agent_type {
            Some(kind) => (HookEvent::SubagentStop, kind.as_str()),
            None => (HookEvent::Stop, ""),
        };
        if !self.config.hooks.has(event, name) {
            return Ok(());
        }
        let (answer, holds, call) = self.handle.read(|state, agent| {
            (agent.answer().cloned().unwrap_or_default(), holds(agent), last_call(state, agent).unwrap_or(NO_CALL))
        });
        let verdict = self.hook_runner(false).run(Occasion::End { answer: &answer, was_held: holds > 0 }, call).await;
        if self.handle.cancel.is_cancelled() {
            return Err(Exit::Cancelled);
        }
        match verdict.objections.is_empty() || verdict.halt.is_some() {
            true => {}
            false if holds >= MAX_HOLDS => tracing::warn!("a hook has objected {MAX_HOLDS} times, so the agent ends"),
            false => self.handle.tell(News::HookObjected { text: remarks(self.handle, &verdict.objections) }),
        }
        Ok(())
    }
}

/// An agent's entries since it was last asked for something, the newest first.
fn this_turn(agent: &Agent) -> impl Iterator<Item = &Entry> {
    let is_request =
        |entry: &Entry| matches!(entry, Entry::Input(input) if matches!(input.source, Source::User | Source::Brief));
    latest_in_force(&agent.entries).map(|(_, entry)| entry).take_while(move |entry| !is_request(entry))
}

fn holds(agent: &Agent) -> usize {
    let news =
        this_turn(agent).filter_map(|entry| if let Entry::Input(input) = entry { input.news.as_deref() } else { None });
    news.filter(|news| matches!(news, News::HookObjected { .. })).count()
}

/// The call that takes what a hook changes at the end, so that undoing the agent's work takes that back too.
fn last_call(state: &State, agent: &Agent) -> Option<CallId> {
    let calls = this_turn(agent).flat_map(|entry| entry.calls().iter().rev()).filter_map(|id| state.call(*id));
    let mut steps = calls.filter(|call| call.agent == agent.id && call.step.is_some() && !call.is_task());
    steps.find(|call| !state.processes.contains_key(&call.id())).map(Call::id)
}
