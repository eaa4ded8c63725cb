//! A conversation with a scripted model, kept as an agent would keep it.

use braid_models::*;
use braid_shared::{CallId, event::AssistantMessage, event::ModelRetry};
use braid_testkit::{Fail, Script, ScriptedModel, Step, json};
use serde_json::Value;
use std::{sync::Arc, time::Duration};

/// A provider for each protocol.
pub const PROVIDERS: [&str; 3] = ["openai-compatible", "anthropic", "openai"];

pub struct Talk {
    pub server: ScriptedModel,
    pub model: Arc<dyn Model>,
    pub request: Request,
    /// What has streamed since the last call or retry began: reasoning, text, and each call.
    pub streamed: (String, String, Vec<(String, String)>),
    pub retries: Vec<ModelRetry>,
    calls: u32,
}

pub fn config(provider: &str, url: &str) -> ModelConfig {
    let patience = Patience { attempts: 3, first_delay: Duration::from_millis(1), ..Patience::default() };
    ModelConfig { patience, ..ModelConfig::at(format!("{provider}/scripted"), url) }
}

pub fn script(steps: impl IntoIterator<Item = Step>) -> Script {
    Script::new().agent("", steps)
}

/// A step that always gets this answer, whatever the protocol.
pub fn raw(status: u16, body: &str) -> Step {
    Step { fail: Some(Fail { status, body: Some(body.into()), ..Fail::default() }), ..Step::default() }
}

/// A step that streams exactly these events.
pub fn events(events: &[Value]) -> Step {
    let body: String = events.iter().map(|event| format!("data: {event}\r\n\r\n")).collect();
    raw(200, &body).header("content-type", "text/event-stream")
}

pub fn calls(reply: &Reply) -> Vec<(&str, Value)> {
    reply.calls.iter().map(|call| (&*call.name, call.arguments.clone())).collect()
}

pub fn picture(media_type: &str) -> Image {
    Image { media_type: media_type.into(), data: b"pixels"[..].into() }
}

impl Talk {
    pub fn new(provider: &str, script: Script) -> Self {
        Self::with(provider, script, |_| {})
    }

    pub fn with(provider: &str, script: Script, change: impl FnOnce(&mut ModelConfig)) -> Self {
        let server = ScriptedModel::start(script);
        let mut config = config(provider, &server.url());
        change(&mut config);
        let tool = ToolSpec { name: "ls".into(), description: "Lists.".into(), parameters: json!({"type": "object"}) };
        let instructions = Instructions { system: "Be brief.".into(), tools: vec![tool] }.into();
        let request = Request { instructions, messages: vec![Message::user("Go")] };
        let model = connect(config).unwrap();
        Self { server, model, request, streamed: Default::default(), retries: Vec::new(), calls: 0 }
    }

    /// Goes on with a fresh client, as after a restart or a change of model.
    pub fn switch_to(&mut self, provider: &str) {
        self.model = connect(config(provider, &self.server.url())).unwrap();
    }

    /// Gets a reply, and adds it to the conversation with `ok` for every result.
    pub async fn step(&mut self) -> Result<Reply, ModelError> {
        let Self { streamed, retries, .. } = self;
        *streamed = Default::default();
        let mut note = |progress: Progress| match progress {
            Progress::Reasoning(text) => streamed.0 += text,
            Progress::Text(text) => streamed.1 += text,
            Progress::Arguments { index, name, text } => {
                streamed.2.resize(streamed.2.len().max(index + 1), (name.into(), String::new()));
                streamed.2[index].1 += text;
            }
            Progress::Retry(retry) => {
                *streamed = Default::default();
                retries.push(retry);
            }
        };
        let reply = self.model.complete(&self.request, &mut note).await?;
        self.keep(&reply);
        Ok(reply)
    }

    fn keep(&mut self, reply: &Reply) {
        let stored: AssistantMessage = serde_json::from_str(&json!(reply.message).to_string()).unwrap();
        let calls = reply.calls.iter().cloned().map(|ReplyCall { provider_id, name, arguments }| {
            self.calls += 1;
            let (id, arguments) = (CallId(self.calls), arguments.into());
            AnsweredCall { id, provider_id, name, arguments, result: "ok".into(), is_error: false, images: vec![] }
        });
        let AssistantMessage { text, reasoning, replay, .. } = stored;
        let (model, calls) = (self.model.name().into(), calls.collect());
        let turn = Turn { model, text, reasoning, replay, prefix_changed: false, calls };
        self.request.messages.push(Message::Assistant(turn));
        if reply.calls.is_empty() {
            self.request.messages.push(Message::user("Go on"));
        }
    }

    pub async fn reply(&mut self) -> Reply {
        self.step().await.unwrap_or_else(|error| panic!("{}: {error}", self.model.name()))
    }

    pub async fn error(&mut self) -> String {
        self.step().await.expect_err("the call fails").to_string()
    }

    pub fn turn(&mut self, index: usize) -> &mut Turn {
        let Message::Assistant(turn) = &mut self.request.messages[index] else { panic!("not a reply") };
        turn
    }

    pub fn last_request(&self) -> braid_testkit::Seen {
        self.server.requests().pop().unwrap()
    }
}
