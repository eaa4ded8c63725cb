//! Reads a Responses stream.

use crate::assembly::{Assembly, End, extend};
use crate::replay::{Part, Span};
use crate::{failure::Failure, json::Deferred, json::Field, usage::Counts};
use serde::Deserialize;
use std::hash::{DefaultHasher, Hash, Hasher};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(borrow)]
    r#type: Field<'a>,
    output_index: Option<u64>,
    item_id: Field<'a>,
    summary_index: Option<usize>,
    content_index: Option<usize>,
    delta: Deferred<'a>,
    item: Option<Box<Item<'a>>>,
    response: Option<Box<Response<'a>>>,
    error: Option<serde::de::IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item<'a> {
    #[serde(borrow)]
    r#type: Field<'a>,
    id: Field<'a>,
    call_id: Field<'a>,
    name: Field<'a>,
    arguments: Field<'a>,
    phase: Field<'a>,
    encrypted_content: Field<'a>,
    content: Option<Vec<Content<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Content<'a> {
    #[serde(borrow)]
    text: Field<'a>,
    refusal: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Response<'a> {
    #[serde(borrow)]
    incomplete_details: Option<Incomplete<'a>>,
    usage: Option<Counts>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Incomplete<'a> {
    #[serde(borrow)]
    reason: Field<'a>,
}

pub fn read(data: &str, reply: &mut Assembly) -> Result<(), Failure> {
    let event: Event = serde_json::from_str(data)?;
    let (key, delta) = (event.key(), || event.delta.read::<Field>());
    match event.r#type.strip_prefix("response.").unwrap_or(&event.r#type) {
        "output_text.delta" | "refusal.delta" => reply.add_text_to(key, &delta()?),
        "reasoning_summary_text.delta" => add_thought(key, true, event.summary_index, &delta()?, reply),
        "reasoning_text.delta" => add_thought(key, false, event.content_index, &delta()?, reply),
        "function_call_arguments.delta" => {
            if let Some(index) = reply.call(key) {
                reply.add_arguments(index, &delta()?);
            }
        }
        "output_item.added" => start_item(key, &event.item.unwrap_or_default(), reply),
        "output_item.done" => finish_item(key, &event.item.unwrap_or_default(), reply),
        "completed" | "incomplete" => {
            let response = event.response.unwrap_or_default();
            reply.usage = response.usage.unwrap_or_default().usage();
            let details = response.incomplete_details.unwrap_or_default();
            reply.end = Some(match &*details.reason {
                "" if *event.r#type == *"response.completed" => End::Complete,
                "" | "max_output_tokens" => End::Cut,
                reason => return Err(Failure::ended(reason)),
            });
            reply.closed = true;
        }
        "failed" | "error" => return Err(Failure::reported(None, data)),
        _ if event.error.is_some() => return Err(Failure::reported(None, data)),
        _ => {}
    }
    Ok(())
}

impl Event<'_> {
    /// The item that it is about. llama.cpp names items and does not number them.
    fn key(&self) -> u64 {
        self.output_index.unwrap_or_else(|| {
            let id = self
                .item
                .as_ref()
                .map_or(&self.item_id, |item| if item.id.is_empty() { &item.call_id } else { &item.id });
            let mut hasher = DefaultHasher::new();
            id.hash(&mut hasher);
            hasher.finish()
        })
    }
}

fn start_item(key: u64, item: &Item, reply: &mut Assembly) {
    if reply.part(key).is_some() {
        return;
    }
    let part = match &*item.r#type {
        "message" => Part::text((0, 0)),
        "reasoning" => Part::Reasoning { id: item.id.to_string(), summary: vec![], content: vec![], encrypted: None },
        "function_call" => {
            reply.add_call(Some(key), &item.call_id, &item.name);
            Part::Call(item.id.kept())
        }
        _ => return,
    };
    reply.add_part(key, part);
}

/// The finished item is the authority: its first copy may be partial, and some servers send no deltas.
fn finish_item(key: u64, item: &Item, reply: &mut Assembly) {
    start_item(key, item, reply);
    match reply.part(key) {
        Some(Part::Reasoning { encrypted, .. }) => *encrypted = item.encrypted_content.kept(),
        Some(Part::Text { span, id, phase }) => {
            (*id, *phase) = (item.id.kept(), item.phase.kept());
            if span.0 == span.1 {
                item.content
                    .iter()
                    .flatten()
                    .for_each(|content| reply.add_text_to(key, &[&*content.text, &content.refusal].concat()));
            }
        }
        _ => {
            if let Some((index, whole)) = reply.call(key).zip(item.arguments.kept()) {
                reply.calls[index].arguments = whole;
            }
        }
    }
}

fn add_thought(key: u64, is_summary: bool, index: Option<usize>, piece: &str, reply: &mut Assembly) {
    let starts = thoughts(key, is_summary, reply).is_some_and(|spans| spans.len() <= index.unwrap_or(0));
    if starts && !reply.reasoning.is_empty() {
        reply.add_reasoning("\n\n");
    }
    let added = reply.add_reasoning(piece);
    let Some(spans) = thoughts(key, is_summary, reply) else { return };
    match spans.last_mut() {
        Some(last) if !starts => extend(last, added),
        _ => spans.push(added),
    }
}

fn thoughts<'r>(key: u64, is_summary: bool, reply: &'r mut Assembly) -> Option<&'r mut Vec<Span>> {
    let Part::Reasoning { summary, content, .. } = reply.part(key)? else { return None };
    Some(if is_summary { summary } else { content })
}
