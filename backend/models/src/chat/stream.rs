//! Reads a Chat Completions stream.

use crate::assembly::{Assembly, Call, End};
use crate::failure::{Failure, Kind};
use crate::{json::Field, replay::ReasoningField, usage::Counts};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};

/// The fields of an entry of `reasoning_details` that arrive in pieces.
const DETAIL_TEXTS: [&str; 2] = ["text", "summary"];

/// Finding a fragment's call looks through the earlier ones, so their number is bounded.
const MAX_CALLS: usize = 10_000;

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Box<Counts>>,
    error: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    finish_reason: Field<'a>,
    /// Kimi puts it here.
    usage: Option<Box<Counts>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta<'a> {
    /// A string, or Mistral's list of pieces.
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    refusal: Field<'a>,
    reasoning_content: Field<'a>,
    reasoning: Field<'a>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<Fragment<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Piece<'a> {
    #[serde(borrow)]
    text: Field<'a>,
    thinking: Vec<Piece<'a>>,
    signature: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fragment<'a> {
    index: Option<u64>,
    #[serde(borrow)]
    id: Field<'a>,
    function: Option<Function<'a>>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Function<'a> {
    #[serde(borrow)]
    name: Field<'a>,
    /// A string, or from Mistral an object.
    arguments: Option<&'a RawValue>,
}

pub fn read(data: &str, reply: &mut Assembly) -> Result<(), Failure> {
    if data.trim_end() == "[DONE]" {
        reply.closed = true;
        let has_whole_calls = reply.calls.iter().all(|call| is_object(&call.arguments));
        if reply.end.is_none() && reply.usage.tokens() > 0 && has_whole_calls {
            reply.end = Some(End::Unexplained);
            shorten_details(reply);
        }
        return Ok(());
    }
    let chunk: Chunk = serde_json::from_str(data)?;
    if chunk.error.is_some() {
        return Err(Failure::reported(None, data));
    }
    let choice = chunk.choices.into_iter().flatten().next().unwrap_or_default();
    if let Some(counts) = chunk.usage.or(choice.usage) {
        reply.usage = counts.usage();
    }
    if let Some(delta) = choice.delta {
        read_delta(delta, reply)?;
    }
    if !choice.finish_reason.is_empty() {
        // A later `stop`, as on a gateway's usage chunk, does not mend a cut.
        reply.end = reply.end.filter(|&end| end == End::Cut).or(Some(end(&choice.finish_reason)?));
        shorten_details(reply);
    }
    Ok(())
}

fn end(reason: &str) -> Result<End, Failure> {
    match reason.to_ascii_lowercase().as_str() {
        "stop" | "tool_calls" | "function_call" | "stop_sequence" | "end_turn" | "tool_use" | "eos" | "eos_token" => {
            Ok(End::Complete)
        }
        "length" | "model_length" | "max_tokens" => Ok(End::Cut),
        _ => Err(Failure::ended(reason)),
    }
}

fn read_delta(delta: Delta, reply: &mut Assembly) -> Result<(), Failure> {
    if !delta.reasoning_content.is_empty() {
        reply.add_reasoning(&delta.reasoning_content);
        reply.replay.field = None;
    } else if !delta.reasoning.is_empty() {
        reply.add_reasoning(&delta.reasoning);
        reply.replay.field = Some(ReasoningField::Reasoning);
    } else if delta.reasoning_content.is_present() && reply.reasoning.is_empty() {
        reply.replay.field = Some(ReasoningField::ReasoningContent);
    }
    for detail in delta.reasoning_details.into_iter().flatten() {
        add_detail(detail, &mut reply.replay.details);
    }
    match delta.content.map(RawValue::get) {
        Some(list) if list.starts_with('[') => read_pieces(serde_json::from_str(list)?, reply),
        Some(text) => _ = reply.add_text(&serde_json::from_str::<Field>(text)?),
        None => {}
    }
    reply.add_text(&delta.refusal);
    delta.tool_calls.into_iter().flatten().try_for_each(|fragment| read_fragment(fragment, reply))
}

fn read_pieces(pieces: Vec<Piece>, reply: &mut Assembly) {
    for piece in pieces {
        for thought in piece.thinking {
            reply.add_reasoning(&thought.text);
            reply.replay.field = Some(ReasoningField::Content);
        }
        reply.replay.signature = piece.signature.kept().or(reply.replay.signature.take());
        reply.add_text(&piece.text);
    }
}

/// Joins the pieces of one entry, since its signature covers the whole text.
fn add_detail(detail: Value, details: &mut Vec<Value>) {
    let continues = |last: &&mut Value| {
        let in_pieces = matches!(detail["type"].as_str(), Some("reasoning.text" | "reasoning.summary"));
        let signed = last["signature"].as_str().is_some_and(|signature| !signature.is_empty());
        in_pieces && !signed && last["type"] == detail["type"] && last["index"] == detail["index"]
    };
    match (details.last_mut().filter(continues), detail) {
        (Some(last), Value::Object(fields)) => {
            for (key, value) in fields.into_iter().filter(|(_, value)| !value.is_null() && value != "") {
                match (&mut last[&key], value) {
                    (Value::String(text), Value::String(more)) if DETAIL_TEXTS.contains(&&*key) => *text += &more,
                    (field, value) => *field = value,
                }
            }
        }
        (_, detail) => details.push(detail),
    }
}

fn shorten_details(reply: &mut Assembly) {
    for (key, value) in reply.replay.details.iter_mut().filter_map(Value::as_object_mut).flatten() {
        if DETAIL_TEXTS.contains(&key.as_str()) && *value == reply.reasoning {
            *value = true.into();
        }
    }
}

fn read_fragment(fragment: Fragment, reply: &mut Assembly) -> Result<(), Failure> {
    let Fragment { index: key, id, function, extra_content } = fragment;
    let Function { name, arguments } = function.unwrap_or_default();
    let unquoted: Field;
    let mut arguments = arguments.map_or("", RawValue::get);
    if arguments.starts_with('"') {
        unquoted = serde_json::from_str(arguments)?;
        arguments = &unquoted;
    }
    if reply.calls.len() > MAX_CALLS {
        return Err(Failure::new(Kind::Endless, format!("the reply has more than {MAX_CALLS} calls")));
    }
    let earlier = reply.latest_call(key, |call| id.is_empty() || call.id.is_empty() || call.id == *id);
    let index = match earlier.map(|index| (index, &mut reply.calls[index])) {
        // Some servers close a call by sending all of it again.
        Some((index, call)) if !id.is_empty() && call.id == *id && is_whole(arguments, &call.arguments) => {
            arguments = "";
            index
        }
        Some((index, call)) if !starts_another(call, &id, &name, arguments) => {
            for (field, value) in [(&mut call.id, &id), (&mut call.name, &name)] {
                if field.is_empty() {
                    field.push_str(value);
                }
            }
            index
        }
        _ => reply.add_call(key, &id, &name),
    };
    reply.add_arguments(index, arguments);
    if extra_content.is_some() {
        reply.replay.extra.resize(reply.replay.extra.len().max(index + 1), None);
        reply.replay.extra[index] = extra_content;
    }
    Ok(())
}

fn is_whole(arguments: &str, so_far: &str) -> bool {
    arguments == so_far && is_object(so_far)
}

/// Whether a fragment that neither index nor id tells from `call` is a call of its own all the same.
fn starts_another(call: &Call, id: &str, name: &str, arguments: &str) -> bool {
    if name.is_empty() || call.name.is_empty() {
        return false;
    }
    let opens = arguments.trim_start().starts_with('{') || arguments.is_empty() && (id.is_empty() || call.id != id);
    call.name != name || opens && is_object(&call.arguments)
}

fn is_object(text: &str) -> bool {
    text.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(text).is_ok()
}
