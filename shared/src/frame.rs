//! What travels on a session's stream: records, which are stored, and deltas, which never are.

use crate::{AgentId, CallId, Event, Millis, Text, is_default};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// An event, with its place in the session.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Record {
    /// Its position: gapless, from 1.
    pub seq: u64,
    /// When it was recorded, in milliseconds since the Unix epoch.
    #[cfg_attr(feature = "openapi", schema(value_type = u64))]
    pub at: Millis,
    /// The sub-agent that it belongs to. Absent for the main agent.
    #[serde(rename = "sub_agent_task_id", skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<CallId>))]
    pub agent: AgentId,
    /// Whether the next record belongs to the same commit. A commit counts whole or not at all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub more: bool,
    /// What happened.
    #[serde(flatten)]
    pub event: Event,
}

wire! {
    /// What a [`Delta`] adds to.
    #[derive(Copy, Eq)]
    pub enum DeltaKind {
        /// The text of the reply that is arriving.
        #[serde(rename = "text_delta")]
        Text,
        /// Its reasoning.
        #[serde(rename = "reasoning_delta")]
        Reasoning,
        /// The arguments of one of its calls.
        #[serde(rename = "arguments_delta")]
        Arguments,
        /// The output of a running command.
        #[serde(rename = "output_delta")]
        Output,
    }

    /// A piece of something that is still arriving. The record that ends it holds the whole.
    pub struct Delta {
        /// What it adds to.
        #[serde(rename = "type")]
        pub kind: DeltaKind,
        /// The sub-agent that it belongs to. Absent for the main agent.
        #[serde(default, rename = "sub_agent_task_id", skip_serializing_if = "is_default")]
        #[cfg_attr(feature = "openapi", schema(value_type = Option<CallId>))]
        pub agent: AgentId,
        /// The text to append.
        pub text: String,
        /// For arguments: which of the reply's calls.
        #[serde(default, skip_serializing_if = "is_default")]
        pub index: usize,
        /// For arguments: the tool, once it is known.
        #[serde(default, skip_serializing_if = "is_default")]
        pub tool_name: Option<Text>,
        /// For output: the call.
        #[serde(default, skip_serializing_if = "is_default")]
        pub tool_call_id: Option<CallId>,
    }
}

impl Delta {
    /// A delta with none of the fields that only some kinds use.
    pub fn new(kind: DeltaKind, agent: AgentId, text: impl Into<String>) -> Self {
        Self { kind, agent, text: text.into(), index: 0, tool_name: None, tool_call_id: None }
    }
}

/// One item of a session's stream.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Frame {
    /// History has ended. Drafts from an earlier connection are void, and the current ones follow whole.
    CaughtUp,
    /// A stored fact.
    #[serde(untagged)]
    Record(Arc<Record>),
    /// A passing piece of text.
    #[serde(untagged)]
    Delta(Delta),
}

#[derive(Deserialize)]
struct Envelope {
    r#type: String,
    seq: Option<u64>,
    #[serde(default)]
    at: Millis,
    #[serde(default)]
    sub_agent_task_id: AgentId,
    #[serde(default)]
    more: bool,
}

impl Envelope {
    fn into_record(self, json: &str) -> serde_json::Result<Record> {
        let seq = self.seq.ok_or_else(|| serde::de::Error::missing_field("seq"))?;
        let event = Event::from_json(&self.r#type, json)?;
        Ok(Record { seq, at: self.at, agent: self.sub_agent_task_id, more: self.more, event })
    }
}

impl Record {
    /// Reads one record.
    pub fn from_json(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str::<Envelope>(json)?.into_record(json)
    }
}

impl Frame {
    /// Reads the `data` of one server-sent event.
    pub fn from_json(json: &str) -> serde_json::Result<Self> {
        let envelope: Envelope = serde_json::from_str(json)?;
        match (envelope.seq, envelope.r#type.as_str()) {
            (Some(_), _) => Ok(Self::Record(envelope.into_record(json)?.into())),
            (None, "caught_up") => Ok(Self::CaughtUp),
            (None, _) => serde_json::from_str(json).map(Self::Delta),
        }
    }
}
