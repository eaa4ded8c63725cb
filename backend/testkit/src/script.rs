//! What the model is to say: plain data, which reads from JSON, and a builder for it.

use crate::{Seen, Workload};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::sync::Arc;

type Answer = Arc<dyn Fn(&Seen) -> Option<Step> + Send + Sync>;

/// Everything that the model will say, and what it will accept.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Script {
    /// Each agent's replies.
    pub agents: Vec<AgentScript>,
    /// The reply to a request without tools. By default, a short summary.
    pub summary: Option<Step>,
    /// A larger request overflows. A token is four bytes of prompt, schemas, text or arguments.
    pub context_window: Option<u64>,
    /// The key that every request must have.
    pub api_key: Option<String>,
    /// How many replies may stream at once. A further request gets a 429.
    pub max_concurrent: Option<usize>,
    /// Whether images are refused.
    pub text_only: bool,
    /// The entries in the list of models. By default, two bare names.
    pub listing: Option<Vec<Value>>,
    /// Whose Chat Completions to imitate.
    pub dialect: Dialect,
    /// A generated run, in place of `agents`. Its requests are counted and not kept.
    pub workload: Option<Workload>,
    #[serde(skip)]
    pub(crate) answer: Option<Answer>,
}

/// The replies of every agent whose first user message contains `when`. The longest match wins.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentScript {
    /// The text to look for. If empty, any agent matches.
    pub when: String,
    /// One for each turn: a request that follows `n` replies gets `steps[n]`.
    pub steps: Vec<Step>,
    /// Whether the last step repeats for ever. Otherwise a later request is refused.
    pub repeat: bool,
}

/// One reply.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    /// What the model says.
    pub text: String,
    /// What it thinks first. It is signed, and checked when it comes back.
    pub reasoning: String,
    /// What it calls.
    pub calls: Vec<Call>,
    /// Characters in each chunk. By default, 16.
    pub chunk: Option<usize>,
    /// Whether each call's arguments come in one chunk, whatever their length.
    pub whole_arguments: bool,
    /// Milliseconds before each chunk.
    pub delay_ms: u64,
    /// A gate at which the reply waits before its first chunk.
    pub gate: Option<String>,
    /// A gate at which it waits after its last chunk, before it ends.
    pub pause: Option<String>,
    /// An HTTP error for the first attempts.
    pub fail: Option<Fail>,
    /// Something odd about the stream.
    pub fault: Option<Fault>,
    /// How many attempts have the fault. By default, all.
    pub fault_times: Option<u32>,
}

/// A tool call.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// The tool. In Responses, `namespace::name` is one inside a namespace.
    pub name: String,
    /// An object, or a string to be sent as it is.
    pub arguments: Value,
}

/// An HTTP error.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fail {
    /// Its status.
    pub status: u16,
    /// How many attempts get it. By default, all.
    pub times: Option<u32>,
    /// Its headers, such as `retry-after`.
    pub headers: Vec<(String, String)>,
    /// Its body, if not the protocol's usual one.
    pub body: Option<String>,
}

/// What can be odd about a stream.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// In Chat Completions, every call has index 0.
    SharedIndex,
    /// In Chat Completions, no call has an index, and the finish reason is `stop`.
    NoIndex,
    /// In Chat Completions, calls arrive whole, without index or id.
    Anonymous,
    /// The output limit cuts the last call's arguments in half.
    OutputLimit,
    /// The stream ends cleanly after the last chunk, without a finish reason.
    NoFinish,
    /// The connection breaks there.
    Disconnect,
    /// The stream goes silent there.
    Silence,
    /// An error event comes there.
    ErrorEvent,
    /// The provider's filter stops the reply.
    Refusal,
    /// Every byte is sent on its own.
    Bytewise,
}

/// A provider's departures from plain Chat Completions.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    /// Reasoning is in `reasoning_content`, and must come back with the calls that it led to.
    #[default]
    Plain,
    /// Every message with calls needs `reasoning_content`, whoever wrote it.
    Deepseek,
    /// The first call of every message needs a thought signature.
    Gemini,
    /// Ids have nine letters or digits, reasoning is in `content`, and unknown fields are refused.
    Mistral,
    /// Comments, signed `reasoning_details`, and a cost of one millionth of a dollar for each token.
    Openrouter,
}

impl Script {
    /// A script without replies.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the replies of agents whose first user message contains `when`.
    pub fn agent(mut self, when: &str, steps: impl IntoIterator<Item = Step>) -> Self {
        self.agents.push(AgentScript { when: when.into(), steps: steps.into_iter().collect(), repeat: false });
        self
    }

    /// Adds an agent that gives one reply at every turn.
    pub fn forever(mut self, when: &str, step: Step) -> Self {
        self.agents.push(AgentScript { when: when.into(), steps: vec![step], repeat: true });
        self
    }

    /// Asks `answer` first, for summaries too. It returns a `Step`, or an `Option` where `None` leaves it to the rest.
    pub fn answer<S: Into<Option<Step>>>(self, answer: impl Fn(&Seen) -> S + Send + Sync + 'static) -> Self {
        Self { answer: Some(Arc::new(move |seen| answer(seen).into())), ..self }
    }

    /// Sets the reply to requests without tools.
    pub fn summary(self, step: Step) -> Self {
        Self { summary: Some(step), ..self }
    }

    /// Sets the context window.
    pub fn window(self, tokens: u64) -> Self {
        Self { context_window: Some(tokens), ..self }
    }

    /// Requires a key.
    pub fn key(self, key: &str) -> Self {
        Self { api_key: Some(key.into()), ..self }
    }

    /// Answers with a 429 while this many replies are streaming.
    pub fn max_concurrent(self, replies: usize) -> Self {
        Self { max_concurrent: Some(replies), ..self }
    }

    /// Refuses images.
    pub fn text_only(self) -> Self {
        Self { text_only: true, ..self }
    }

    /// Sets the entries in the list of models.
    pub fn listing(self, entries: impl IntoIterator<Item = Value>) -> Self {
        Self { listing: Some(entries.into_iter().collect()), ..self }
    }

    /// Imitates a provider's Chat Completions.
    pub fn dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }
}

/// A reply of text.
pub fn say(text: impl Into<String>) -> Step {
    Step { text: text.into(), ..Step::default() }
}

/// A reply that calls a tool.
pub fn call(name: &str, arguments: Value) -> Step {
    Step::default().call(name, arguments)
}

/// A reply that delegates.
pub fn task(description: &str, prompt: &str) -> Step {
    Step::default().task(description, prompt)
}

/// A reply that runs a command.
pub fn bash(command: &str) -> Step {
    call("bash", json!({"command": command}))
}

/// A reply that writes a file.
pub fn write(file_path: &str, content: &str) -> Step {
    call("write_file", json!({"file_path": file_path, "content": content}))
}

impl Step {
    /// Adds a call.
    pub fn call(mut self, name: &str, arguments: Value) -> Self {
        self.calls.push(Call { name: name.into(), arguments });
        self
    }

    /// Adds a call of `task`.
    pub fn task(self, description: &str, prompt: &str) -> Self {
        self.call("task", json!({"description": description, "prompt": prompt}))
    }

    /// Adds another step's text and calls.
    pub fn and(mut self, other: Step) -> Self {
        self.text.push_str(&other.text);
        self.calls.extend(other.calls);
        self
    }

    /// Sets the reasoning.
    pub fn thinking(self, reasoning: &str) -> Self {
        Self { reasoning: reasoning.into(), ..self }
    }

    /// Streams `characters` at a time, every `delay_ms`.
    pub fn paced(self, characters: usize, delay_ms: u64) -> Self {
        Self { chunk: Some(characters), delay_ms, ..self }
    }

    /// Waits at a gate before the first chunk.
    pub fn gate(self, name: &str) -> Self {
        Self { gate: Some(name.into()), ..self }
    }

    /// Waits at a gate after the last chunk, before the reply ends.
    pub fn pause(self, name: &str) -> Self {
        Self { pause: Some(name.into()), ..self }
    }

    /// Answers the first `times` attempts with this status. A client does not try a 400 again.
    pub fn fail(self, status: u16, times: u32) -> Self {
        Self { fail: Some(Fail { status, times: Some(times), ..Fail::default() }), ..self }
    }

    /// Adds a header to the failure that [`fail`](Self::fail) set.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.fail.as_mut().expect("`fail` comes first").headers.push((name.into(), value.into()));
        self
    }

    /// Gives every attempt this fault.
    pub fn fault(self, fault: Fault) -> Self {
        Self { fault: Some(fault), ..self }
    }

    /// Gives the first attempt this fault.
    pub fn fault_once(self, fault: Fault) -> Self {
        Self { fault_times: Some(1), ..self.fault(fault) }
    }
}
