//! A reply while it arrives.

use crate::replay::{Part, Replay, Span};
use crate::{OnProgress, Progress, Reply, ReplyCall, failure::Failure, failure::Kind, surrogates::Surrogates};
use braid_shared::{Usage, event::AssistantMessage};
use serde_json::{Map, Value};
use std::time::Instant;

/// How the server said that a reply ended.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Complete,
    /// At the output limit.
    Cut,
    /// It gave no reason, but closed the stream as it does after a whole reply.
    Unexplained,
}

pub struct Call {
    /// The server's number for it, which need not be unique.
    pub key: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
}

/// What has arrived so far. Whatever is added is also passed on as progress.
pub struct Assembly<'p, 'f> {
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<Call>,
    /// The highest of their keys.
    highest_key: Option<u64>,
    pub replay: Replay,
    /// The server's number for each of `replay.parts`.
    part_keys: Vec<u64>,
    pub usage: Usage,
    pub end: Option<End>,
    /// Whether the protocol's last event has come.
    pub closed: bool,
    started: Instant,
    first_token: Option<Instant>,
    progress: &'p mut OnProgress<'f>,
}

impl<'p, 'f> Assembly<'p, 'f> {
    pub fn new(started: Instant, progress: &'p mut OnProgress<'f>) -> Self {
        Self {
            text: String::new(),
            reasoning: String::new(),
            calls: Vec::new(),
            highest_key: None,
            replay: Replay::default(),
            part_keys: Vec::new(),
            usage: Usage::default(),
            end: None,
            closed: false,
            started,
            first_token: None,
            progress,
        }
    }

    pub fn add_text(&mut self, piece: &str) -> Span {
        if !piece.is_empty() {
            self.report(Progress::Text(piece));
        }
        append(&mut self.text, piece)
    }

    pub fn add_reasoning(&mut self, piece: &str) -> Span {
        if !piece.is_empty() {
            self.report(Progress::Reasoning(piece));
        }
        append(&mut self.reasoning, piece)
    }

    /// Starts a call and returns its index.
    pub fn add_call(&mut self, key: Option<u64>, id: &str, name: &str) -> usize {
        self.calls.push(Call { key, id: id.into(), name: name.into(), arguments: String::new() });
        self.highest_key = self.highest_key.max(key);
        let index = self.calls.len() - 1;
        self.report(Progress::Arguments { index, name, text: "" });
        index
    }

    pub fn add_arguments(&mut self, index: usize, text: &str) {
        if !text.is_empty() {
            let call = &mut self.calls[index];
            call.arguments.push_str(text);
            (self.progress)(Progress::Arguments { index, name: &call.name, text });
        }
    }

    /// The index of the latest call with this number.
    pub fn call(&self, key: u64) -> Option<usize> {
        self.latest_call(Some(key), |_| true)
    }

    /// The index of the latest call that `fits`, among those with this number if one is given.
    pub fn latest_call(&self, key: Option<u64>, fits: impl Fn(&Call) -> bool) -> Option<usize> {
        // Numbers rise, so the start of a call is spared a look at all before it.
        if key > self.highest_key {
            return None;
        }
        self.calls.iter().rposition(|call| (key.is_none() || call.key == key) && fits(call))
    }

    pub fn add_part(&mut self, key: u64, part: Part) {
        self.part_keys.push(key);
        self.replay.parts.push(part);
    }

    pub fn part(&mut self, key: u64) -> Option<&mut Part> {
        self.replay.parts.get_mut(self.part_keys.iter().rposition(|&other| other == key)?)
    }

    /// Adds text to the block with this number.
    pub fn add_text_to(&mut self, key: u64, piece: &str) {
        let added = self.add_text(piece);
        match self.part(key) {
            Some(Part::Text { span, .. }) => extend(span, added),
            _ => self.add_part(key, Part::text(added)),
        }
    }

    fn report(&mut self, progress: Progress) {
        self.first_token.get_or_insert_with(Instant::now);
        (self.progress)(progress);
    }

    /// The reply, if the server said how it ended.
    pub fn finish(mut self) -> Result<Reply, Failure> {
        let kind = if self.first_token.is_some() { Kind::Transient } else { Kind::Unreadable };
        let end = self.end.ok_or_else(|| Failure::new(kind, "the reply ended before it was finished"))?;
        if end == End::Cut {
            self.calls.clear();
            self.replay = Replay { field: self.replay.field, ..Replay::default() };
        }
        if self.replay.parts.iter().all(Part::is_plain) {
            self.replay.parts.clear();
        } else {
            self.replay.lengths = Some((self.text.len(), self.reasoning.len()));
        }
        let now = Instant::now();
        let millis = |at: Instant| u32::try_from((at - self.started).as_millis()).unwrap_or(u32::MAX);
        let replay = Some(&self.replay).filter(|&replay| *replay != Replay::default());
        let message = AssistantMessage {
            usage_estimated: false,
            context_window: None,
            text: self.text.into(),
            reasoning: self.reasoning.into(),
            replay: replay.and_then(|replay| serde_json::to_value(replay).ok()).map(Into::into),
            usage: self.usage,
            ttft_ms: millis(self.first_token.unwrap_or(now)),
            duration_ms: millis(now),
            incomplete: end == End::Cut,
        };
        Ok(Reply { message, calls: self.calls.into_iter().map(Call::finish).collect() })
    }
}

impl Call {
    fn finish(self) -> ReplyCall {
        let arguments = match serde_json::from_str(&Surrogates::default().mend(&self.arguments)) {
            Ok(object) => Value::Object(object),
            Err(_) if self.arguments.trim().is_empty() => Map::new().into(),
            Err(_) => Value::String(self.arguments),
        };
        ReplyCall { provider_id: self.id.into(), name: self.name.into(), arguments }
    }
}

/// Makes a span reach to the end of a later one.
pub fn extend(span: &mut Span, added: Span) {
    *span = if span.0 == span.1 { added } else { (span.0, added.1) };
}

fn append(whole: &mut String, piece: &str) -> Span {
    whole.push_str(piece);
    (whole.len() - piece.len(), whole.len())
}
