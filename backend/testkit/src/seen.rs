//! A request as the model saw it, in one form for all three protocols.

use serde::Serialize;
use serde_json::Value;
use std::hash::{DefaultHasher, Hash, Hasher};

/// The protocol that a request used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    /// `/chat/completions`.
    #[default]
    Chat,
    /// `/messages`.
    Messages,
    /// `/responses`.
    Responses,
}

/// One request.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Seen {
    /// Its protocol.
    pub protocol: Protocol,
    /// The model's name, without the provider.
    pub model: String,
    /// The system prompt.
    pub system: String,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    /// The conversation. Each tool result is a message of its own.
    pub messages: Vec<SeenMessage>,
    /// The `when` of the agent that it matched.
    pub agent: Option<String>,
    /// How many replies that agent has had, compacted ones included.
    pub turn: usize,
    /// How many requests for this turn came before it.
    pub attempt: u32,
    /// Why it was refused, if it was.
    pub refused: Option<String>,
    /// The body as it arrived.
    pub body: Value,
    /// How many messages stand before each cache marker.
    #[serde(skip)]
    pub(crate) cache_marks: Vec<usize>,
}

/// Who a message is from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The user, or Braid.
    #[default]
    User,
    /// The model.
    Assistant,
    /// A tool.
    Tool,
}

/// One message.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct SeenMessage {
    /// Who it is from.
    pub role: Role,
    /// Its text.
    pub text: String,
    /// The reasoning that was sent back with it.
    pub reasoning: Option<String>,
    /// Its calls.
    pub calls: Vec<SeenCall>,
    /// The call that it answers.
    pub call_id: String,
    /// How many images it has.
    pub images: usize,
}

/// A call in an earlier reply.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SeenCall {
    /// Its id.
    pub id: String,
    /// The tool.
    pub name: String,
    /// Its arguments.
    pub arguments: Value,
}

impl Seen {
    /// The text of the first user message.
    pub fn first_text(&self) -> &str {
        self.messages.first().map_or("", |message| &message.text)
    }

    /// The text of the last message.
    pub fn last_text(&self) -> &str {
        self.messages.last().map_or("", |message| &message.text)
    }

    /// The results of the latest reply's calls, in order.
    pub fn results(&self) -> Vec<&str> {
        let latest = self.messages.rsplit(|message| message.role == Role::Assistant).next().unwrap_or_default();
        latest.iter().filter(|message| message.role == Role::Tool).map(|message| &*message.text).collect()
    }

    /// Whether any message's text contains `text`.
    pub fn contains(&self, text: &str) -> bool {
        self.messages.iter().any(|message| message.text.contains(text))
    }

    /// Whether it offers no tools, as a request for a summary does.
    pub fn is_summary(&self) -> bool {
        self.tools.is_empty()
    }

    /// Its size, as the context window counts it.
    pub fn tokens(&self) -> u64 {
        self.tokens_before(self.messages.len())
    }

    pub(crate) fn schemas(&self) -> String {
        self.body.get("tools").map(Value::to_string).unwrap_or_default()
    }

    pub(crate) fn tokens_before(&self, end: usize) -> u64 {
        let messages = self.messages[..end].iter().map(|message| {
            let calls = message.calls.iter().map(|call| call.name.len() + call.arguments.to_string().len());
            message.text.len() + message.reasoning.as_ref().map_or(0, String::len) + calls.sum::<usize>()
        });
        (self.system.len() + self.schemas().len() + messages.sum::<usize>()).div_ceil(4) as u64
    }

    /// A digest of everything before each message, and of the whole. Reasoning and cache markers do not count.
    pub(crate) fn prefixes(&self) -> Vec<u64> {
        let mut hasher = DefaultHasher::new();
        (&self.system, self.schemas()).hash(&mut hasher);
        let mut prefixes = vec![hasher.finish()];
        for SeenMessage { role, text, calls, call_id, images, .. } in &self.messages {
            (role, text, call_id, images).hash(&mut hasher);
            calls.iter().for_each(|call| (&call.id, &call.name, &call.arguments).hash(&mut hasher));
            prefixes.push(hasher.finish());
        }
        prefixes
    }
}

impl SeenMessage {
    pub(crate) fn new(role: Role, text: impl Into<String>) -> Self {
        Self { role, text: text.into(), ..Self::default() }
    }
}
