//! Anthropic's Messages, with signatures that are bound to the conversation before them.

use super::{Events, Plan, content, items, named, text};
use crate::{Fault, Role, Seen, SeenCall, SeenMessage, ids, rules::require};
use serde_json::{Value, json};

const MAX_CACHE_MARKS: usize = 4;

pub fn read(body: &Value, seen: &mut Seen) -> Result<(), String> {
    require!(body["max_tokens"].as_u64() > Some(0), "max_tokens: field required");
    for tool in items(&body["tools"]) {
        require!(tool["input_schema"]["type"] == "object", "tools: input_schema must be an object schema");
        seen.tools.push(text(&tool["name"]).into());
    }
    seen.system = content(&body["system"]).0;
    items(&body["system"]).iter().try_for_each(|block| check_block(block, seen))?;
    for message in items(&body["messages"]) {
        let blocks = items(&message["content"]);
        let (words, images) = content(&message["content"]);
        match text(&message["role"]) {
            "user" => {
                let results = blocks.iter().take_while(|block| block["type"] == "tool_result").count();
                for block in &blocks[..results] {
                    items(&block["content"]).iter().try_for_each(|inner| check_block(inner, seen))?;
                    let (words, images) = content(&block["content"]);
                    let call_id = text(&block["tool_use_id"]).into();
                    seen.messages.push(SeenMessage { call_id, images, ..SeenMessage::new(Role::Tool, words) });
                }
                if results == 0 || results < blocks.len() {
                    seen.messages.push(SeenMessage { images, ..SeenMessage::new(Role::User, words) });
                }
                let is_late = |block: &Value| block["type"] == "tool_result";
                require!(!blocks[results..].iter().any(is_late), "tool_result blocks must come first");
            }
            "assistant" => {
                let calls = blocks.iter().filter(|block| block["type"] == "tool_use").map(|block| SeenCall {
                    id: text(&block["id"]).into(),
                    name: text(&block["name"]).into(),
                    arguments: block["input"].clone(),
                });
                let reasoning = blocks.iter().find_map(|block| block["thinking"].as_str()).map(Into::into);
                let said = SeenMessage::new(Role::Assistant, words);
                seen.messages.push(SeenMessage { calls: calls.collect(), reasoning, ..said });
            }
            other => return Err(format!("messages: unknown role `{other}`")),
        }
        blocks.iter().try_for_each(|block| check_block(block, seen))?;
    }
    require!(seen.cache_marks.len() <= MAX_CACHE_MARKS, "at most {MAX_CACHE_MARKS} blocks may have cache_control");
    Ok(())
}

fn check_block(block: &Value, seen: &mut Seen) -> Result<(), String> {
    require!(block["type"] != "text" || !text(&block["text"]).trim().is_empty(), "text blocks must not be blank");
    if block.get("cache_control").is_some() {
        require!(block["type"] != "thinking", "thinking blocks cannot have cache_control");
        seen.cache_marks.push(seen.messages.len());
    }
    Ok(())
}

pub fn check_signatures(seen: &Seen) -> Result<(), String> {
    let sent = items(&seen.body["messages"]).iter().filter(|message| message["role"] == "assistant");
    let read = seen.messages.iter().zip(seen.prefixes()).filter(|(message, _)| message.role == Role::Assistant);
    for (message, (_, prefix)) in sent.zip(read) {
        for block in items(&message["content"]).iter().filter(|block| block["type"] == "thinking") {
            let (thought, bound) = text(&block["signature"]).split_once('.').unwrap_or_default();
            require!(thought == ids::sign(text(&block["thinking"])), "Invalid `signature` in `thinking` block");
            require!(bound == ids::sign(prefix), "The `thinking` block is bound to a different conversation");
        }
    }
    Ok(())
}

pub fn events(plan: &Plan) -> Events {
    let Plan { step, cached, cache_written, .. } = plan;
    let mut blocks: Vec<(Value, Vec<Value>)> = Vec::new();
    if !step.reasoning.is_empty() {
        let signature = format!("{}.{}", ids::sign(&step.reasoning), ids::sign(plan.prefix));
        let thoughts = plan.chunks(&step.reasoning).map(|piece| json!({"type": "thinking_delta", "thinking": piece}));
        let deltas = thoughts.chain([json!({"type": "signature_delta", "signature": signature})]);
        blocks.push((json!({"type": "thinking", "thinking": "", "signature": ""}), deltas.collect()));
    }
    if !step.text.is_empty() {
        let deltas = plan.chunks(&step.text).map(|piece| json!({"type": "text_delta", "text": piece}));
        blocks.push((json!({"type": "text", "text": ""}), deltas.collect()));
    }
    for call in &plan.calls {
        let pieces = plan.argument_chunks(call).into_iter();
        let deltas = pieces.map(|piece| json!({"type": "input_json_delta", "partial_json": piece}));
        blocks.push((json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}}), deltas.collect()));
    }
    let mut content = Vec::new();
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        content.push(named(&json!({"type": "content_block_start", "index": index, "content_block": block})));
        let event = |delta| named(&json!({"type": "content_block_delta", "index": index, "delta": delta}));
        content.extend(deltas.into_iter().map(event));
        content.push(named(&json!({"type": "content_block_stop", "index": index})));
    }

    let message = json!({
        "id": format!("msg_{}", plan.turn), "type": "message", "role": "assistant", "model": plan.model,
        "content": [], "stop_reason": null, "stop_sequence": null,
        "usage": {
            "input_tokens": plan.input - cached - cache_written, "output_tokens": 1,
            "cache_read_input_tokens": cached, "cache_creation_input_tokens": cache_written,
        },
    });
    let reason = match step.fault {
        Some(Fault::OutputLimit) => "max_tokens",
        Some(Fault::Refusal) => "refusal",
        _ if plan.calls.is_empty() => "end_turn",
        _ => "tool_use",
    };
    let delta = json!({"stop_reason": reason, "stop_sequence": null});
    let last = json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": plan.output}});
    Events {
        start: named(&json!({"type": "message_start", "message": message})) + &named(&json!({"type": "ping"})),
        content,
        end: named(&last) + &named(&json!({"type": "message_stop"})),
    }
}
