//! Writes a Chat Completions request.

use crate::history::{Entry, Past, Picture};
use crate::json::{Json, object};
use crate::{Instructions, Preset, replay::ReasoningField, target::Target};
use serde_json::Value;

/// What Gemini accepts on a call that it did not sign.
const UNSIGNED: &str = "skip_thought_signature_validator";

pub fn request<'a>(instructions: &'a Instructions, entries: &'a [Entry<'a>], target: &Target) -> Json<'a> {
    let mut messages = Vec::new();
    if !instructions.system.is_empty() {
        let mut content = Json::from(&instructions.system);
        // The top-level marker covers the whole conversation, which no sibling shares.
        if target.is_claude_on_openrouter() {
            let mut chunk = text_chunk(&instructions.system);
            chunk.set("cache_control", object! {"type": "ephemeral"});
            content = vec![chunk].into();
        }
        messages.push(object! {"role": "system", "content": content});
    }
    for entry in entries {
        match entry {
            Entry::User(content) => messages.push(user(&content.text, content.pictures.iter().collect())),
            Entry::Assistant(past) => {
                messages.push(assistant(past, target.preset));
                for call in &past.calls {
                    messages.push(object! {"role": "tool", "tool_call_id": &*call.id, "content": &*call.result.text});
                }
                // A tool message holds only text.
                let pictures: Vec<_> = past.calls.iter().flat_map(|call| &call.result.pictures).collect();
                if !pictures.is_empty() {
                    messages.push(user("The images that those calls returned:", pictures));
                }
            }
        }
    }
    let tools = instructions.tools.iter().map(|tool| {
        let function = object! {"name": &tool.name, "description": &tool.description, "parameters": &tool.parameters};
        object! {"type": "function", "function": function}
    });
    object! {"tools": Json::unless_empty(tools), "messages": messages}
}

fn user<'a>(text: &'a str, pictures: Vec<&Picture<'a>>) -> Json<'a> {
    if pictures.is_empty() {
        return object! {"role": "user", "content": text};
    }
    let mut content = vec![text_chunk(text)];
    for picture in pictures {
        content.push(object! {"type": "image_url", "image_url": object! {"url": picture.data_url()}});
    }
    object! {"role": "user", "content": content}
}

fn text_chunk(text: &str) -> Json<'_> {
    object! {"type": "text", "text": text}
}

fn assistant<'a>(past: &'a Past, preset: &Preset) -> Json<'a> {
    let Past { text, reasoning, replay, .. } = past;
    let calls = past.calls.iter().enumerate().map(|(index, call)| {
        let extra = match replay.extra.get(index) {
            Some(Some(extra)) => extra.into(),
            _ if preset.needs_signature && index == 0 => object! {"google": object! {"thought_signature": UNSIGNED}},
            _ => Json::Absent,
        };
        let function = object! {"name": &*call.name, "arguments": Json::Encoded(call.arguments)};
        object! {"id": &*call.id, "type": "function", "function": function, "extra_content": extra}
    });
    let content = if replay.field == Some(ReasoningField::Content) {
        let signature = replay.signature.as_ref();
        let thinking = object! {"type": "thinking", "thinking": vec![text_chunk(reasoning)], "signature": signature};
        Json::Array(std::iter::once(thinking).chain((!text.is_empty()).then(|| text_chunk(text))).collect())
    } else {
        Json::from(*text)
    };
    let mut message = object! {"role": "assistant", "content": content, "tool_calls": Json::unless_empty(calls)};
    // Reasoning goes back in the field that it came in: some servers require that, and others refuse any other.
    match replay.field {
        _ if !replay.details.is_empty() => {
            let details = replay.details.iter().map(|stored| detail(stored, reasoning));
            message.set("reasoning_details", Json::unless_empty(details));
        }
        Some(ReasoningField::Content) => {}
        Some(ReasoningField::Reasoning) => message.set("reasoning", *reasoning),
        // Kimi takes an empty string for a missing one.
        _ if preset.needs_reasoning && reasoning.is_empty() => message.set("reasoning_content", " "),
        None if reasoning.is_empty() => {}
        None | Some(ReasoningField::ReasoningContent) => message.set("reasoning_content", *reasoning),
    }
    message
}

fn detail<'a>(stored: &'a Value, reasoning: &'a str) -> Json<'a> {
    let fields = stored.as_object().into_iter().flatten().map(|(key, value)| match (key.as_str(), value) {
        (key @ ("text" | "summary"), Value::Bool(true)) => (key, reasoning.into()),
        (key, value) => (key, value.into()),
    });
    Json::Object(fields.collect())
}
