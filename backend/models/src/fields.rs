//! The fields that a request has beside the conversation.

use crate::{ModelConfig, ModelError, Protocol, adjustments::Adjustments, target::Target};
use serde_json::{Map, Value, json};

/// Messages requires an output limit. This is it where the model's own is unknown.
const MESSAGES_MAX_OUTPUT: u64 = 32_000;
const OWN_FIELDS: [&str; 6] = ["messages", "input", "system", "instructions", "tools", "stream"];

impl Target {
    /// Refuses settings from which no request can be made.
    pub fn check_fields(&self) -> Result<(), ModelError> {
        let ModelConfig { name, extra_body, .. } = &self.config;
        if self.model().trim().is_empty() {
            return Err(ModelError::Config(format!("`{name}` names no model. Write it as provider/name.")));
        }
        if let Some(field) = OWN_FIELDS.iter().find(|&&field| extra_body.contains_key(field)) {
            return Err(ModelError::Config(format!("Remove `{field}` from `extra_body`: Braid writes it itself.")));
        }
        Ok(())
    }

    /// The output limit to send, given the window and the limit that the provider lists.
    pub fn output_limit(&self, window: Option<u64>, listed: Option<u64>) -> Option<u64> {
        let fitting = listed.unwrap_or(MESSAGES_MAX_OUTPUT).min(window.map_or(u64::MAX, |window| window.div_ceil(4)));
        self.config.max_output.or((self.protocol == Protocol::Messages).then_some(fitting))
    }

    pub fn fields(&self, max_output: Option<u64>, has_tools: bool, adjusted: &Adjustments) -> Map<String, Value> {
        let model = self.model();
        let mut fields = Map::from_iter([("model".into(), model.into()), ("stream".into(), true.into())]);
        let mut set = |name: &str, value| fields.insert(name.into(), value);
        match self.protocol {
            Protocol::ChatCompletions => {
                let renamed = adjusted.renames_output_limit.then_some("max_completion_tokens");
                set(renamed.unwrap_or(self.preset.output_limit_field), json!(max_output));
                set("stream_options", json!({"include_usage": true}));
                if self.is_claude_on_openrouter() {
                    set("cache_control", json!({"type": "ephemeral"}));
                }
                // Without this, Qwen makes one call a reply.
                if self.preset.id == "qwen" && has_tools {
                    set("parallel_tool_calls", json!(true));
                }
                fields.extend(serde_json::from_str::<Map<_, _>>(self.preset.extra_body).unwrap_or_default());
            }
            Protocol::Messages => _ = set("max_tokens", json!(max_output)),
            Protocol::Responses => {
                set("max_output_tokens", json!(max_output));
                set("store", json!(false));
                // OpenAI's own service sends it unasked.
                let is_openai = self.preset.id == "openai" && self.is_at_usual_address();
                if !is_openai && !adjusted.omits_include {
                    set("include", json!(["reasoning.encrypted_content"]));
                }
            }
        }
        if let Some(Value::Object(effort)) = self.effort_form(max_output, adjusted) {
            fields.extend(effort);
        }
        for (name, value) in &self.config.extra_body {
            match (fields.get_mut(name), value) {
                // The effort shares its object with other options, such as a summary of the reasoning.
                (Some(Value::Object(ours)), Value::Object(theirs)) if ours.contains_key("effort") => {
                    ours.extend(theirs.clone());
                }
                _ => _ = fields.insert(name.clone(), value.clone()),
            }
        }
        fields.retain(|_, value| !value.is_null());
        fields
    }

    /// The fields that ask for the configured effort, unless the model has refused every form of that.
    pub fn effort_form(&self, max_output: Option<u64>, adjusted: &Adjustments) -> Option<Value> {
        let forms = crate::effort::forms(self.config.effort?, self.preset.id, self.protocol, max_output);
        forms.into_iter().nth(adjusted.refused_efforts)
    }
}
