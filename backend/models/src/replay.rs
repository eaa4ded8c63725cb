//! What is stored with a reply so that it can be sent back as the provider wrote it.
//!
//! Text, reasoning and arguments are in the journal already, so this holds only byte ranges of them.

use crate::Turn;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Where some text starts and ends, in bytes.
pub type Span = (usize, usize);

/// The text of a span.
pub fn spanned(text: &str, (start, end): Span) -> &str {
    text.get(start..end).unwrap_or_default()
}

/// The content of `AssistantMessage::replay`.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Replay {
    /// Chat Completions: where the reasoning came, unless it was text in `reasoning_content`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<ReasoningField>,
    /// Mistral's signature of the reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    /// OpenRouter's `reasoning_details`. A `text` or `summary` of `true` stands for the reply's reasoning.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<Value>,
    /// Gemini's `extra_content`, by call.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extra: Vec<Option<Value>>,
    /// Messages and Responses: the reply's blocks, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Part>,
    /// The lengths of the text and the reasoning that `parts` refer to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lengths: Option<(usize, usize)>,
}

/// The places where Chat Completions servers put reasoning.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReasoningField {
    ReasoningContent,
    Reasoning,
    Content,
}

/// One block of a reply. Ids are those of Responses items.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Text {
        span: Span,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<String>,
    },
    /// The reply's next call.
    Call(Option<String>),
    Thinking {
        span: Span,
        signature: String,
    },
    RedactedThinking(String),
    Reasoning {
        id: String,
        summary: Vec<Span>,
        content: Vec<Span>,
        encrypted: Option<String>,
    },
}

impl Part {
    /// Text with nothing more to it.
    pub fn text(span: Span) -> Self {
        Self::Text { span, id: None, phase: None }
    }

    /// Whether this says nothing that the reply's text and calls do not.
    pub fn is_plain(&self) -> bool {
        matches!(self, Self::Text { id: None, phase: None, .. } | Self::Call(None))
    }
}

impl Replay {
    /// What was stored with a turn. Blocks that no longer describe it, as after a redaction, are dropped.
    pub fn of(turn: &Turn) -> Self {
        let stored = turn.replay.as_deref().and_then(|value| Self::deserialize(value).ok());
        let mut replay = stored.unwrap_or_default();
        let calls = replay.parts.iter().filter(|part| matches!(part, Part::Call(_))).count();
        if replay.lengths != Some((turn.text.len(), turn.reasoning.len())) || calls != turn.calls.len() {
            replay.parts.clear();
        }
        replay
    }
}
