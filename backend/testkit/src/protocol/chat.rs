//! Chat Completions, in each [`Dialect`].

use super::{Events, Plan, content, encoded_call, items, text};
use crate::{Dialect, Fault, Role, Seen, SeenMessage, ids, rules::require};
use serde_json::{Value, json};

const UNKNOWN_TO_MISTRAL: [&str; 4] = ["stream_options", "max_completion_tokens", "store", "reasoning_content"];

pub fn read(body: &Value, dialect: Dialect, seen: &mut Seen) -> Result<(), String> {
    for tool in items(&body["tools"]) {
        require!(tool["function"]["parameters"]["type"] == "object", "tools: parameters must be an object schema");
        seen.tools.push(text(&tool["function"]["name"]).into());
    }
    for object in items(&body["messages"]).iter().chain([body]).filter(|_| dialect == Dialect::Mistral) {
        let unknown = UNKNOWN_TO_MISTRAL.iter().find(|field| object.get(field).is_some());
        require!(unknown.is_none(), "extra_forbidden: {unknown:?}");
    }
    for message in items(&body["messages"]) {
        let (words, images) = content(&message["content"]);
        let role = match text(&message["role"]) {
            "system" | "developer" => {
                seen.system += &words;
                continue;
            }
            "user" => Role::User,
            "assistant" => Role::Assistant,
            "tool" => Role::Tool,
            other => return Err(format!("messages: unknown role `{other}`")),
        };
        require!(role == Role::User || images == 0, "messages: only the user's may hold more than text");
        let calls = items(&message["tool_calls"]);
        require!(!calls.is_empty() || message["tool_calls"].is_null(), "tool_calls: must not be empty");
        let read = SeenMessage {
            images,
            reasoning: reasoning(message, dialect),
            calls: calls.iter().map(|call| encoded_call(&call["id"], &call["function"])).collect(),
            call_id: text(&message["tool_call_id"]).into(),
            ..SeenMessage::new(role, words)
        };
        check_replay(message, &read, dialect)?;
        seen.messages.push(read);
    }
    Ok(())
}

fn reasoning(message: &Value, dialect: Dialect) -> Option<String> {
    let found = match dialect {
        Dialect::Mistral => &message["content"][0]["thinking"][0]["text"],
        Dialect::Openrouter => &message["reasoning_details"][0]["text"],
        _ => &message["reasoning_content"],
    };
    found.as_str().map(Into::into)
}

fn check_replay(message: &Value, read: &SeenMessage, dialect: Dialect) -> Result<(), String> {
    let Some(first) = read.calls.first() else { return Ok(()) };
    let signed = read.reasoning.as_deref().map(ids::sign);
    let is_missing = ids::reasoning_of(&first.id).is_some_and(|expected| signed.as_deref() != Some(expected));
    let is_required = dialect == Dialect::Deepseek && signed.is_none();
    require!(!is_missing && !is_required, "The `reasoning_content` of a turn with calls must be passed back");
    match dialect {
        Dialect::Gemini => {
            let signature = text(&message["tool_calls"][0]["extra_content"]["google"]["thought_signature"]);
            let is_own = ids::turn_of(&first.id).is_some();
            let expected = if is_own { ids::sign(&first.id) } else { "skip_thought_signature_validator".into() };
            require!(signature == expected, "Function call is missing a valid thought_signature");
        }
        Dialect::Mistral => {
            let is_valid = |id: &str| id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
            require!(read.calls.iter().all(|call| is_valid(&call.id)), "Tool call id must be 9 letters or digits");
        }
        Dialect::Openrouter => {
            let signature = message["reasoning_details"][0]["signature"].as_str();
            require!(signature == signed.as_deref(), "Invalid `signature` in `reasoning_details`");
        }
        Dialect::Plain | Dialect::Deepseek => {}
    }
    Ok(())
}

pub fn events(plan: &Plan) -> Events {
    let Plan { step, dialect, model, .. } = plan;
    let head = format!(
        r#"data: {{"id":"chatcmpl-{}","object":"chat.completion.chunk","created":1,"model":{}"#,
        plan.turn,
        json!(model)
    );
    let choice = |delta: Value, finish: Option<&str>| {
        format!("{head},\"choices\":[{{\"index\":0,\"delta\":{delta},\"finish_reason\":{}}}]}}\n\n", json!(finish))
    };
    let thought = |piece: &str, signature: Option<String>| match dialect {
        Dialect::Mistral => json!({"content": [{"type": "thinking", "thinking": [{"type": "text", "text": piece}]}]}),
        Dialect::Openrouter => {
            let detail = json!({"type": "reasoning.text", "index": 0, "text": piece, "signature": signature});
            json!({"reasoning": piece, "reasoning_details": [detail]})
        }
        _ => json!({"reasoning_content": piece}),
    };
    let mut deltas: Vec<_> = plan.chunks(&step.reasoning).map(|piece| thought(piece, None)).collect();
    if *dialect == Dialect::Openrouter && !deltas.is_empty() {
        deltas.push(thought("", Some(ids::sign(&step.reasoning))));
    }
    deltas.extend(plan.chunks(&step.text).map(|piece| json!({"content": piece})));
    deltas.extend(fragments(plan).into_iter().map(|fragment| json!({"tool_calls": [fragment]})));

    let finish = match step.fault {
        Some(Fault::OutputLimit) => "length",
        Some(Fault::Refusal) => "content_filter",
        Some(Fault::NoIndex) => "stop",
        _ if plan.calls.is_empty() => "stop",
        _ => "tool_calls",
    };
    let total = plan.input + plan.output;
    let mut usage = json!({"prompt_tokens": plan.input, "completion_tokens": plan.output, "total_tokens": total});
    let mut start = choice(json!({"role": "assistant", "content": ""}), None);
    if *dialect == Dialect::Openrouter {
        usage["cost"] = json!(total as f64 / 1e6);
        start.insert_str(0, ": OPENROUTER PROCESSING\n\n");
    }
    Events {
        start,
        content: deltas.into_iter().map(|delta| choice(delta, None)).collect(),
        end: format!(
            "{}{head},\"choices\":[],\"usage\":{usage}}}\n\ndata: [DONE]\n\n",
            choice(json!({}), Some(finish))
        ),
    }
}

fn fragments(plan: &Plan) -> Vec<Value> {
    let mut fragments = Vec::new();
    for (index, call) in plan.calls.iter().enumerate() {
        let fragment = |function: Value| match plan.step.fault {
            Some(Fault::SharedIndex) => json!({"index": 0, "function": function}),
            Some(Fault::NoIndex | Fault::Anonymous) => json!({"function": function}),
            _ => json!({"index": index, "function": function}),
        };
        if plan.step.fault == Some(Fault::Anonymous) {
            fragments.push(fragment(json!({"name": call.name, "arguments": call.arguments})));
            continue;
        }
        let mut first = fragment(json!({"name": call.name, "arguments": ""}));
        (first["id"], first["type"]) = (json!(call.id), json!("function"));
        if plan.dialect == Dialect::Gemini && index == 0 {
            first["extra_content"] = json!({"google": {"thought_signature": ids::sign(&call.id)}});
        }
        fragments.push(first);
        fragments.extend(plan.argument_chunks(call).iter().map(|piece| fragment(json!({"arguments": piece}))));
    }
    fragments
}
