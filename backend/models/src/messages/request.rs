//! Writes a Messages request, with cache markers.

use crate::history::{Content, Entry, Past};
use crate::json::{Json, object};
use crate::replay::{Part, spanned};
use crate::{Instructions, target::Target};

pub fn request<'a>(instructions: &'a Instructions, entries: &'a [Entry<'a>], _: &Target) -> Json<'a> {
    let mut turns: Vec<(&str, Vec<Json>)> = Vec::new();
    let mut add = |role, blocks: Vec<Json<'a>>| match turns.last_mut() {
        Some((last, earlier)) if *last == role => earlier.extend(blocks),
        _ if blocks.is_empty() => {}
        _ => turns.push((role, blocks)),
    };
    for entry in entries {
        match entry {
            Entry::User(content) => add("user", blocks(content)),
            Entry::Assistant(past) => {
                add("assistant", assistant(past));
                add("user", results(past));
            }
        }
    }
    // The newest marker writes the cache. The one before it is where the previous request wrote, which a step
    // with many calls would otherwise leave further back than the server looks.
    let user_turns = turns.iter_mut().rev().filter(|(role, _)| *role == "user");
    user_turns.take(2).filter_map(|(_, blocks)| blocks.last_mut()).for_each(mark);
    // This one covers the tools too, so that every agent with these instructions shares the entry.
    let mut system = (!instructions.system.trim().is_empty()).then(|| text(&instructions.system));
    system.iter_mut().for_each(mark);

    let tools = instructions.tools.iter().map(|tool| {
        object! {
            "name": &tool.name,
            "description": &tool.description,
            "input_schema": &tool.parameters,
            "eager_input_streaming": true,
        }
    });
    let messages: Vec<_> = turns.into_iter().map(|(role, blocks)| object! {"role": role, "content": blocks}).collect();
    object! {"tools": Json::unless_empty(tools), "system": Json::unless_empty(system), "messages": messages}
}

fn mark(block: &mut Json) {
    block.set("cache_control", object! {"type": "ephemeral"});
}

fn text(text: &str) -> Json<'_> {
    object! {"type": "text", "text": text}
}

fn blocks<'a>(content: &'a Content) -> Vec<Json<'a>> {
    let pictures = content.pictures.iter().map(|picture| {
        let source = object! {"type": "base64", "media_type": picture.media_type, "data": picture.base64()};
        object! {"type": "image", "source": source}
    });
    std::iter::once(text(&content.text)).chain(pictures).collect()
}

fn results<'a>(past: &'a Past) -> Vec<Json<'a>> {
    let results = past.calls.iter().map(|call| {
        let is_error = call.is_error.then_some(true);
        object! {"type": "tool_result", "tool_use_id": &*call.id, "content": blocks(&call.result), "is_error": is_error}
    });
    results.collect()
}

fn assistant<'a>(past: &'a Past) -> Vec<Json<'a>> {
    let mut calls = past.calls.iter();
    let mut block = |part: &Part| match part {
        Part::Text { span, .. } => Some(spanned(past.text, *span)).filter(|text| !text.trim().is_empty()).map(text),
        Part::Call(_) => {
            let call = calls.next()?;
            Some(object! {"type": "tool_use", "id": &*call.id, "name": &*call.name, "input": call.arguments})
        }
        Part::Thinking { span, signature } => {
            let thinking = spanned(past.reasoning, *span);
            Some(object! {"type": "thinking", "thinking": thinking, "signature": signature.clone()})
        }
        Part::RedactedThinking(data) => Some(object! {"type": "redacted_thinking", "data": data.clone()}),
        Part::Reasoning { .. } => None,
    };
    // A signature is bound to everything before it.
    if past.prefix_changed || past.replay.parts.is_empty() {
        past.plain_parts().iter().filter_map(&mut block).collect()
    } else {
        past.replay.parts.iter().filter_map(&mut block).collect()
    }
}
