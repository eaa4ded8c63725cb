//! Writes a Responses request.

use crate::history::{Content, Entry, Past};
use crate::json::{Json, object};
use crate::replay::{Part, Span, spanned};
use crate::{Instructions, target::Target};

pub fn request<'a>(instructions: &'a Instructions, entries: &'a [Entry<'a>], _: &Target) -> Json<'a> {
    let mut input = Vec::new();
    for entry in entries {
        match entry {
            Entry::User(said) => input.push(object! {"role": "user", "content": content(said)}),
            Entry::Assistant(past) => {
                input.extend(assistant(past));
                input.extend(past.calls.iter().map(|call| {
                    object! {"type": "function_call_output", "call_id": &*call.id, "output": content(&call.result)}
                }));
            }
        }
    }
    let tools = instructions.tools.iter().map(|tool| {
        // Strict schemas, the default, would make every optional argument required.
        object! {
            "type": "function",
            "name": &tool.name,
            "description": &tool.description,
            "parameters": &tool.parameters,
            "strict": false,
        }
    });
    let system = Some(&instructions.system).filter(|system| !system.is_empty());
    object! {"tools": Json::unless_empty(tools), "instructions": system, "input": input}
}

fn content<'a>(content: &'a Content) -> Json<'a> {
    if content.pictures.is_empty() {
        return Json::from(&*content.text);
    }
    let mut parts = vec![object! {"type": "input_text", "text": &*content.text}];
    for picture in &content.pictures {
        parts.push(object! {"type": "input_image", "image_url": picture.data_url(), "detail": "auto"});
    }
    parts.into()
}

fn assistant<'a>(past: &'a Past) -> Vec<Json<'a>> {
    let mut calls = past.calls.iter();
    let thoughts = |kind: &'a str, spans: &[Span]| -> Vec<_> {
        spans.iter().map(|&span| object! {"type": kind, "text": spanned(past.reasoning, span)}).collect()
    };
    let mut item = |part: &Part| match part {
        Part::Text { span, id: None, .. } if span.0 == span.1 => None,
        Part::Text { span, id, phase } => {
            let text = object! {"type": "output_text", "text": spanned(past.text, *span), "annotations": Vec::new()};
            Some(object! {
                "type": "message",
                "id": id.clone(),
                "role": "assistant",
                "status": "completed",
                "phase": phase.clone(),
                "content": vec![text],
            })
        }
        Part::Call(id) => calls.next().map(|call| {
            object! {
                "type": "function_call",
                "id": id.clone(),
                "call_id": &*call.id,
                "name": &*call.name,
                "arguments": Json::Encoded(call.arguments),
            }
        }),
        // With nothing but an id, the server would look for a stored item.
        Part::Reasoning { content, encrypted: None, .. } if content.is_empty() => None,
        Part::Reasoning { id, summary, content, encrypted } => Some(object! {
            "type": "reasoning",
            "id": id.clone(),
            "summary": thoughts("summary_text", summary),
            "content": Json::unless_empty(thoughts("reasoning_text", content)),
            "encrypted_content": encrypted.clone(),
        }),
        Part::Thinking { .. } | Part::RedactedThinking(_) => None,
    };
    if past.replay.parts.is_empty() {
        past.plain_parts().iter().filter_map(&mut item).collect()
    } else {
        past.replay.parts.iter().filter_map(&mut item).collect()
    }
}
