//! Tests of the model, and the scripted session that they share.

mod attempts;
mod batch;
mod changes;
mod conflicts;
mod links;
mod previews;
mod prose;
mod review;
mod rewind;
mod sandbox;
mod session;
mod whereabouts;

use super::Session;
use braid_shared::AgentId::Task;
use braid_shared::event::{AgentStarted, AssistantMessage, RunFinished, ToolCall, UserMessage};
use braid_shared::{AgentId, CallId, Delta, DeltaKind, Event, Frame, MAIN, Outcome, Record};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

fn seeded() -> Config {
    Config { cases: 96, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// Writes frames as the engine would, and follows them as the page does.
#[derive(Default)]
struct Script {
    frames: Vec<Frame>,
    session: Session,
    now: u64,
}

impl Script {
    fn started() -> Self {
        let mut script = Self::default();
        script.record(MAIN, Event::UserMessage(UserMessage { text: "Go".into(), ..Default::default() }));
        script.record(MAIN, Event::RunStarted);
        script.record(MAIN, Event::InboxRead);
        script
    }

    fn send(&mut self, frame: Frame) {
        self.session.apply(&frame, &mut Vec::new());
        self.frames.push(frame);
    }

    fn record(&mut self, agent: AgentId, event: Event) {
        self.send(Frame::Record(
            Record { seq: self.session.state.seq + 1, at: self.now, agent, more: false, event }.into(),
        ));
    }

    fn stream(&mut self, agent: AgentId, text: &str) {
        self.send(Frame::Delta(Delta::new(DeltaKind::Text, agent, text)));
    }

    fn say(&mut self, agent: AgentId, text: &str) {
        self.record(agent, Event::AssistantMessage(AssistantMessage { text: text.into(), ..Default::default() }));
    }

    fn call(&mut self, agent: AgentId, tool: &str, parameters: Value) -> CallId {
        let id = self.session.state.next_call_ids().next().unwrap();
        self.record(agent, Event::ToolCall(ToolCall::new(id, tool, parameters)));
        id
    }

    fn delegate(&mut self, description: &str) -> CallId {
        self.call(MAIN, "task", json!({"description": description, "prompt": "Do it"}))
    }

    fn start(&mut self, id: CallId) {
        let started: AgentStarted = serde_json::from_value(json!({"model": "test/model"})).unwrap();
        self.record(Task(id), Event::AgentStarted(started));
    }

    fn end(&mut self, id: CallId, is_error: bool) {
        let call = self.session.state.call(id).unwrap();
        self.record(call.agent, Event::ToolCallResult(call.request.result("result", is_error)));
    }

    fn step(&mut self, agent: AgentId, path: &str) -> CallId {
        self.say(agent, "");
        let id = self.call(agent, "read_file", json!({"file_path": path}));
        self.end(id, false);
        id
    }

    fn finish(&mut self) {
        self.record(MAIN, Event::RunFinished(RunFinished::new(Outcome::Completed, None)));
    }
}
