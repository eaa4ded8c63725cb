//! What the three protocols have in common: a planned reply, and the shape of errors.

mod chat;
mod messages;
mod responses;

use crate::{Dialect, Fail, Fault, Protocol, Seen, SeenCall, Step, ids};
use serde_json::{Value, json};

const CHUNK_CHARACTERS: usize = 16;

/// A reply that is ready to be put into a protocol's events.
pub struct Plan {
    pub protocol: Protocol,
    pub dialect: Dialect,
    pub model: String,
    pub turn: usize,
    pub step: Step,
    pub calls: Vec<PlannedCall>,
    pub input: u64,
    pub output: u64,
    pub cached: u64,
    pub cache_written: u64,
    /// The digest of the conversation, to which Messages binds a signature.
    pub prefix: u64,
    pub stamped: bool,
}

pub struct PlannedCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

/// A stream, as server-sent events. Gates stand between these three parts, and a fault may replace the last.
pub struct Events {
    pub start: String,
    pub content: Vec<String>,
    pub end: String,
}

impl Plan {
    pub fn new(step: Step, seen: &Seen, dialect: Dialect, input: u64) -> Self {
        let signed = if dialect == Dialect::Mistral { "" } else { &step.reasoning };
        let calls = step.calls.iter().enumerate().map(|(index, call)| {
            let mut arguments = call.arguments.as_str().map_or_else(|| call.arguments.to_string(), Into::into);
            if step.fault == Some(Fault::OutputLimit) && index + 1 == step.calls.len() {
                arguments = arguments.chars().take(arguments.chars().count() / 2).collect();
            }
            PlannedCall { id: ids::call_id(seen.turn, index, signed), name: call.name.clone(), arguments }
        });
        let calls: Vec<_> = calls.collect();
        let bytes =
            step.text.len() + step.reasoning.len() + calls.iter().map(|call| call.arguments.len()).sum::<usize>();
        let (protocol, model, turn, output) = (seen.protocol, seen.model.clone(), seen.turn, bytes.div_ceil(4) as u64);
        Self {
            protocol,
            dialect,
            model,
            turn,
            step,
            calls,
            input,
            output,
            cached: 0,
            cache_written: 0,
            prefix: 0,
            stamped: false,
        }
    }

    fn chunks<'a>(&self, mut text: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        let size = self.step.chunk.unwrap_or(CHUNK_CHARACTERS).max(1);
        std::iter::from_fn(move || {
            let chunk;
            (chunk, text) = text.split_at(text.char_indices().nth(size).map_or(text.len(), |(at, _)| at));
            (!chunk.is_empty()).then_some(chunk)
        })
    }

    fn argument_chunks<'a>(&self, call: &'a PlannedCall) -> Vec<&'a str> {
        if self.step.whole_arguments { vec![&call.arguments] } else { self.chunks(&call.arguments).collect() }
    }
}

impl Protocol {
    /// Fills in `seen` from a request's body, and applies the protocol's own rules.
    pub(crate) fn read(self, body: Value, dialect: Dialect, seen: &mut Seen) -> Result<(), String> {
        let read = match self {
            Self::Chat => chat::read(&body, dialect, seen),
            Self::Messages => messages::read(&body, seen),
            Self::Responses => responses::read(&body, seen),
        };
        seen.body = body;
        read.and_then(|()| if self == Self::Messages { messages::check_signatures(seen) } else { Ok(()) })
    }

    pub(crate) fn events(self, plan: &Plan) -> Events {
        match self {
            Self::Chat => chat::events(plan),
            Self::Messages => messages::events(plan),
            Self::Responses => responses::events(plan),
        }
    }

    pub(crate) fn refusal(self, status: u16, message: &str) -> Fail {
        Fail { status, body: Some(self.error(status, message, None).to_string()), ..Fail::default() }
    }

    pub(crate) fn overflow(self, tokens: u64, window: u64) -> Fail {
        let message = match self {
            Self::Chat => {
                format!("This model's maximum context length is {window} tokens. Your messages have {tokens}.")
            }
            Self::Messages => format!("prompt is too long: {tokens} tokens > {window} maximum"),
            Self::Responses => "Your input exceeds the context window of this model.".into(),
        };
        let body = self.error(400, &message, Some("context_length_exceeded"));
        Fail { status: 400, body: Some(body.to_string()), ..Fail::default() }
    }

    pub(crate) fn error_body(self, fail: &Fail) -> String {
        fail.body.clone().unwrap_or_else(|| self.error(fail.status, "Scripted failure", None).to_string())
    }

    pub(crate) fn error_event(self) -> String {
        let error = self.error(529, "Overloaded", None);
        match self {
            Self::Chat => format!("data: {error}\n\n"),
            Self::Messages => named(&error),
            Self::Responses => named(&json!({"type": "error", "code": "server_error", "message": "Overloaded"})),
        }
    }

    fn error(self, status: u16, message: &str, code: Option<&str>) -> Value {
        let kind = match status {
            401 => "authentication_error",
            404 => "not_found_error",
            429 => "rate_limit_error",
            529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        match self {
            Self::Messages => json!({"type": "error", "error": {"type": kind, "message": message}}),
            _ => json!({"error": {"message": message, "type": kind, "param": null, "code": code}}),
        }
    }
}

/// An event that is named after its `type`.
fn named(event: &Value) -> String {
    format!("event: {}\ndata: {event}\n\n", text(&event["type"]))
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text and the number of images in a string or a list of parts.
fn content(value: &Value) -> (String, usize) {
    let texts: Vec<_> =
        value.as_str().into_iter().chain(items(value).iter().filter_map(|part| part["text"].as_str())).collect();
    (texts.concat(), items(value).iter().filter(|part| text(&part["type"]).contains("image")).count())
}

/// A call whose arguments are JSON in a string.
fn encoded_call(id: &Value, function: &Value) -> SeenCall {
    let arguments = serde_json::from_str(text(&function["arguments"])).unwrap_or_default();
    SeenCall { id: text(id).into(), name: text(&function["name"]).into(), arguments }
}
