//! The parts of ATIF that Braid writes and reads. Other fields are passed over.

use braid_shared::Millis;
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Trajectory {
    pub schema_version: Option<String>,
    pub session_id: Option<String>,
    pub trajectory_id: Option<String>,
    pub agent: AgentInfo,
    pub steps: Vec<Step>,
    pub final_metrics: Option<Value>,
    pub continued_trajectory_ref: Option<String>,
    #[serde(default)]
    pub extra: Value,
    pub subagent_trajectories: Option<Vec<Trajectory>>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct AgentInfo {
    pub name: String,
    pub version: Option<String>,
    pub model_name: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Speaker {
    #[default]
    System,
    User,
    Agent,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Step {
    #[serde(skip_deserializing)]
    pub step_id: usize,
    pub timestamp: Option<String>,
    pub source: Speaker,
    pub model_name: Option<String>,
    pub message: Option<Content>,
    pub reasoning_content: Option<String>,
    pub tool_calls: Option<Vec<Call>>,
    pub observation: Option<Observation>,
    pub metrics: Option<Metrics>,
    pub is_copied_context: Option<bool>,
    #[serde(default)]
    pub extra: Value,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected text or a list of content parts")]
pub(super) enum Content {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Part {
    r#type: String,
    text: Option<String>,
    #[serde(default)]
    source: Value,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Call {
    pub tool_call_id: String,
    pub function_name: String,
    #[serde(default)]
    pub arguments: Value,
    #[serde(default)]
    pub extra: Value,
}

/// An item of a step's `extra.checks`, which only Braid writes.
#[derive(Serialize, Deserialize)]
pub(super) struct Check {
    pub call: Call,
    pub result: Option<Observed>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Observation {
    pub results: Vec<Observed>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Observed {
    pub source_call_id: Option<String>,
    pub content: Option<Content>,
    pub subagent_trajectory_ref: Option<Vec<Reference>>,
    #[serde(default)]
    pub extra: Value,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Reference {
    pub trajectory_id: Option<String>,
    pub trajectory_path: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Metrics {
    #[serde(default, deserialize_with = "count")]
    pub prompt_tokens: Option<u64>,
    #[serde(default, deserialize_with = "count")]
    pub completion_tokens: Option<u64>,
    #[serde(default, deserialize_with = "count")]
    pub cached_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    #[serde(default)]
    pub extra: Value,
}

/// ATIF's own validator takes `1200.0` and `"1200"` for 1200.
pub(super) fn whole_number(value: &Value) -> Option<u64> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    number.filter(|number| *number >= 0.0 && number.fract() == 0.0).map(|number| number as u64)
}

fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    let read = |value: Value| whole_number(&value).ok_or_else(|| D::Error::custom("expected a whole number"));
    Option::<Value>::deserialize(deserializer)?.map(read).transpose()
}

/// Content as plain text. Images and sound live in other files, so they are only named.
pub(super) fn plain(content: Option<&Content>) -> String {
    let part = |part: &Part| {
        let path = braid_shared::text::headline(part.source["path"].as_str().unwrap_or_default(), 200);
        part.text.clone().unwrap_or_else(|| format!("[{}: {path}]", part.r#type))
    };
    match content {
        Some(Content::Text(text)) => text.clone(),
        Some(Content::Parts(parts)) => parts.iter().map(part).collect::<Vec<_>>().join("\n"),
        None => String::new(),
    }
}

/// A value of an `extra`, if it has the shape that Braid gives it. Other agents put anything there.
pub(super) fn typed<T: DeserializeOwned>(value: &Value) -> Option<T> {
    T::deserialize(value).ok()
}

pub(super) fn time(at: Millis) -> Option<String> {
    crate::timestamp(at).map(|time| format!("{time:.3}"))
}

/// A time without an offset is taken as UTC.
pub(super) fn millis(time: Option<&str>) -> Option<Millis> {
    let time = time?.trim();
    let exact = time.parse::<Timestamp>().or_else(|_| TimeZone::UTC.to_timestamp(time.parse::<DateTime>()?));
    exact.ok()?.as_millisecond().try_into().ok()
}
