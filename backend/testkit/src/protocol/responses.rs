//! OpenAI's Responses, without stored state.

use super::{Events, Plan, content, encoded_call, items, named, text};
use crate::{Fault, Role, Seen, SeenMessage, ids, rules::require};
use serde_json::{Value, json};

pub fn read(body: &Value, seen: &mut Seen) -> Result<(), String> {
    read_tools(&body["tools"], seen)?;
    seen.system = text(&body["instructions"]).into();
    for item in items(&body["input"]) {
        match (text(&item["type"]), text(&item["role"])) {
            ("" | "message", "developer") => seen.system += &content(&item["content"]).0,
            ("" | "message", "user") => {
                let (words, images) = content(&item["content"]);
                seen.messages.push(SeenMessage { images, ..SeenMessage::new(Role::User, words) });
            }
            ("" | "message", "assistant") => {
                require!(item["id"].is_null() || item["phase"].is_string(), "a message must keep its `phase`");
                reply(seen).text += &content(&item["content"]).0;
            }
            ("reasoning", _) => {
                let summary: Vec<_> = items(&item["summary"]).iter().map(|part| text(&part["text"])).collect();
                let reasoning = summary.join("\n\n");
                require!(item["id"].is_string(), "a reasoning item needs its `id`");
                require!(
                    item["encrypted_content"] == ids::sign(&reasoning),
                    "The encrypted content could not be verified"
                );
                reply(seen).reasoning = Some(reasoning);
            }
            ("function_call", _) => {
                let (call, reply) = (encoded_call(&item["call_id"], item), reply(seen));
                let needs_reasoning = item["id"].is_string() && ids::reasoning_of(&call.id).is_some();
                require!(!needs_reasoning || reply.reasoning.is_some(), "a call came without its reasoning item");
                reply.calls.push(call);
            }
            ("function_call_output", _) => {
                let ((words, images), call_id) = (content(&item["output"]), text(&item["call_id"]).into());
                seen.messages.push(SeenMessage { call_id, images, ..SeenMessage::new(Role::Tool, words) });
            }
            other => return Err(format!("input: unknown item {other:?}")),
        }
    }
    Ok(())
}

fn read_tools(tools: &Value, seen: &mut Seen) -> Result<(), String> {
    for tool in items(tools) {
        match text(&tool["type"]) {
            "namespace" => read_tools(&tool["tools"], seen)?,
            // The provider runs this one, so it has no schema.
            "web_search" => {}
            _ => {
                require!(tool["parameters"]["type"] == "object", "tools: parameters must be an object schema");
                seen.tools.push(text(&tool["name"]).into());
            }
        }
    }
    Ok(())
}

/// The assistant's message that the next item belongs to.
fn reply(seen: &mut Seen) -> &mut SeenMessage {
    if seen.messages.last().is_none_or(|last| last.role != Role::Assistant) {
        seen.messages.push(SeenMessage::new(Role::Assistant, ""));
    }
    seen.messages.last_mut().expect("there is one now")
}

/// An output item: as it starts, the events that fill it, and as it ends.
type Item = (Value, Vec<Value>, Value);

pub fn events(plan: &Plan) -> Events {
    let Plan { step, turn, .. } = plan;
    let mut items = Vec::new();
    items.extend((!step.reasoning.is_empty()).then(|| reasoning(plan)));
    items.extend((!step.text.is_empty()).then(|| message(plan)));
    items.extend(plan.calls.iter().map(|call| {
        let name = match call.name.split_once("::") {
            Some((namespace, name)) => json!({"namespace": namespace, "name": name}),
            None => json!({"name": call.name}),
        };
        let item = with(&json!({"type": "function_call", "id": format!("fc_{}", call.id), "call_id": call.id}), name);
        let pieces = plan.argument_chunks(call).into_iter();
        let deltas = pieces.map(|piece| json!({"type": "response.function_call_arguments.delta", "delta": piece}));
        (with(&item, json!({"arguments": ""})), deltas.collect(), with(&item, json!({"arguments": call.arguments})))
    }));

    let mut sequence = 0..;
    let mut event = |event: Value| named(&with(&event, json!({"sequence_number": sequence.next()})));
    let response = json!({
        "id": format!("resp_{turn}"), "object": "response", "created_at": 1, "model": plan.model, "output": [],
        "status": "in_progress", "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
    });
    let start = event(json!({"type": "response.created", "response": response}));
    let (mut content, mut output) = (Vec::new(), Vec::new());
    for (index, (first, deltas, last)) in items.into_iter().enumerate() {
        let place = json!({"output_index": index, "item_id": first["id"]});
        content.push(event(json!({"type": "response.output_item.added", "output_index": index, "item": first})));
        content.extend(deltas.into_iter().map(|delta| event(with(&place, delta))));
        content.push(event(json!({"type": "response.output_item.done", "output_index": index, "item": last})));
        output.push(last);
    }

    let (status, details) = match step.fault {
        Some(Fault::OutputLimit) => ("incomplete", json!({"reason": "max_output_tokens"})),
        Some(Fault::Refusal) => ("incomplete", json!({"reason": "content_filter"})),
        _ => ("completed", Value::Null),
    };
    let usage = json!({
        "input_tokens": plan.input, "output_tokens": plan.output, "total_tokens": plan.input + plan.output,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    });
    let ending = json!({"status": status, "incomplete_details": details, "output": output, "usage": usage});
    let end = event(json!({"type": format!("response.{status}"), "response": with(&response, ending)}));
    Events { start, content, end }
}

fn reasoning(plan: &Plan) -> Item {
    // As with the real server, only the finished item's encrypted content is valid.
    let item =
        json!({"type": "reasoning", "id": format!("rs_{}", plan.turn), "summary": [], "encrypted_content": "part"});
    let (mut deltas, mut summary) = (Vec::new(), Vec::new());
    for (index, paragraph) in plan.step.reasoning.split("\n\n").enumerate() {
        let part = json!({"type": "summary_text", "text": ""});
        deltas.push(json!({"type": "response.reasoning_summary_part.added", "summary_index": index, "part": part}));
        let delta =
            |piece| json!({"type": "response.reasoning_summary_text.delta", "summary_index": index, "delta": piece});
        deltas.extend(plan.chunks(paragraph).map(delta));
        summary.push(with(&part, json!({"text": paragraph})));
    }
    let last = with(&item, json!({"summary": summary, "encrypted_content": ids::sign(&plan.step.reasoning)}));
    (item, deltas, last)
}

fn message(plan: &Plan) -> Item {
    let item = json!({
        "type": "message", "id": format!("msg_{}", plan.turn), "role": "assistant", "status": "in_progress",
        "phase": if plan.calls.is_empty() { "final_answer" } else { "commentary" }, "content": [],
    });
    let part = json!({"type": "output_text", "text": "", "annotations": []});
    let mut deltas = vec![json!({"type": "response.content_part.added", "content_index": 0, "part": part})];
    let delta =
        |piece| json!({"type": "response.output_text.delta", "content_index": 0, "delta": piece, "logprobs": []});
    deltas.extend(plan.chunks(&plan.step.text).map(delta));
    let last = with(&item, json!({"status": "completed", "content": [with(&part, json!({"text": plan.step.text}))]}));
    (item, deltas, last)
}

/// A copy of an object, with another's fields.
fn with(object: &Value, fields: Value) -> Value {
    let mut object = object.clone();
    if let (Some(object), Value::Object(fields)) = (object.as_object_mut(), fields) {
        object.extend(fields);
    }
    object
}
