//! Settles where and how a model is reached, and words its failures in terms of those settings.

use crate::failure::{Failure, Kind};
use crate::presets::{COMPATIBLE, preset, presets};
use crate::{ModelConfig, ModelError, Preset, Protocol, endpoint::Endpoint};
use braid_shared::text;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value, json};
use std::sync::Arc;

/// The version that Anthropic and the servers that copy it have in common.
const ANTHROPIC_VERSION: &str = "2023-06-01";
/// Messages requires an output limit.
const MESSAGES_MAX_OUTPUT: u64 = 32_000;
const OWN_FIELDS: [&str; 6] = ["messages", "input", "system", "instructions", "tools", "stream"];
const MAX_QUOTE_BYTES: usize = 600;

/// A [`ModelConfig`] that has been checked, with its preset's settings filled in.
pub struct Target {
    pub config: ModelConfig,
    pub preset: &'static Preset,
    pub protocol: Protocol,
    pub endpoint: Arc<Endpoint>,
    pub headers: HeaderMap,
}

impl Target {
    pub fn new(mut config: ModelConfig) -> Result<Self, ModelError> {
        let provider = config.name.split('/').next().unwrap_or_default();
        let preset = match preset(provider) {
            Some(preset) => preset,
            None if config.base_url.is_some() => &COMPATIBLE,
            None => {
                let known: Vec<_> = presets().iter().map(|preset| preset.id).collect();
                return Err(ModelError::Config(format!(
                    "`{provider}` is not a known provider. Name the model as provider/name, with one of {}.",
                    known.join(", ")
                )));
            }
        };
        let protocol = config.protocol.unwrap_or(preset.protocol);
        config.api_key = config.api_key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        config.context_window = config.context_window.or(preset.context_window);
        let base = base_url(config.base_url.as_deref().unwrap_or(preset.base_url), protocol)?;
        if preset.needs_key && config.api_key.is_none() && base.as_str() == preset.base_url {
            return Err(ModelError::Config(format!("{} needs a key. {}", preset.name, where_keys_go(preset))));
        }
        if config.prices.is_some_and(|prices| !prices.are_valid()) {
            return Err(ModelError::Config("Give `prices` in dollars per million tokens, from 0 up.".into()));
        }
        let headers = headers(&config, protocol)?;
        Ok(Self { config, preset, protocol, endpoint: Endpoint::at(base), headers })
    }

    pub fn url(&self, path: &str) -> Url {
        let mut url = self.endpoint.base.clone();
        url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));
        url
    }

    /// The fields that every request has, beside the conversation.
    pub fn fixed_fields(&self) -> Result<Map<String, Value>, ModelError> {
        let ModelConfig { name, max_output, context_window, extra_body, .. } = &self.config;
        let Some((_, model)) = name.split_once('/').filter(|(_, model)| !model.trim().is_empty()) else {
            return Err(ModelError::Config(format!("`{name}` names no model. Write it as provider/name.")));
        };
        if let Some(field) = OWN_FIELDS.iter().find(|&&field| extra_body.contains_key(field)) {
            return Err(ModelError::Config(format!("Remove `{field}` from `extra_body`: Braid writes it itself.")));
        }
        let mut fields = Map::from_iter([("model".into(), model.into()), ("stream".into(), true.into())]);
        let mut set = |name: &str, value| fields.insert(name.into(), value);
        match self.protocol {
            Protocol::ChatCompletions => {
                set(self.preset.output_limit_field, json!(max_output));
                set("stream_options", json!({"include_usage": true}));
                if self.preset.id == "openrouter" && model.starts_with("anthropic/") {
                    set("cache_control", json!({"type": "ephemeral"}));
                }
                fields.extend(serde_json::from_str::<Map<_, _>>(self.preset.extra_body).unwrap_or_default());
            }
            Protocol::Messages => {
                let fitting = context_window.map_or(u64::MAX, |window| window.div_ceil(4));
                set("max_tokens", json!(max_output.unwrap_or(MESSAGES_MAX_OUTPUT.min(fitting))));
            }
            Protocol::Responses => {
                set("max_output_tokens", json!(max_output));
                set("store", json!(false));
            }
        }
        fields.extend(extra_body.clone());
        fields.retain(|_, value| !value.is_null());
        Ok(fields)
    }

    /// What went wrong, on one line and without the key.
    pub fn quote(&self, failure: &Failure) -> String {
        let mut message = failure.message.split_whitespace().collect::<Vec<_>>().join(" ");
        // A short key, such as a local server's stand-in, is no secret and may be part of any word.
        for secret in self.config.api_key.iter().chain(self.config.headers.values()).filter(|text| text.len() >= 8) {
            message = message.replace(secret, "[hidden]");
        }
        let message = text::headline(message.trim_end_matches('.'), MAX_QUOTE_BYTES);
        match failure.status {
            Some(status) if message.is_empty() => format!("HTTP {status}"),
            Some(status) => format!("HTTP {status}, {message}"),
            None => message,
        }
    }

    /// The error for a failure that is not tried again.
    pub fn explain(&self, failure: &Failure) -> ModelError {
        let (name, said) = (&self.config.name, self.quote(failure));
        // The rest of an address may hold a password.
        let address = format!("{}{}", self.endpoint.base.origin().ascii_serialization(), self.endpoint.base.path());
        let message = match failure.kind {
            Kind::Overflow(window) => return ModelError::Overflow { window, message: said },
            Kind::Unreachable => {
                format!("Could not reach {address} ({said}). Check `base_url`, and that the server is running.")
            }
            Kind::Transient => format!("{name} kept failing ({said}). Try again later, or choose another model."),
            Kind::RateLimited => {
                let wait = failure.retry_after.map_or("later".into(), |wait| format!("in {} s", wait.as_secs() + 1));
                format!("{name} is over its rate limit ({said}). Try again {wait}, or lower `max_parallel`.")
            }
            Kind::Key => format!("{address} did not accept the key ({said}). {}", where_keys_go(self.preset)),
            Kind::Credit => {
                format!("The account at {address} is out of credit ({said}). Add credit, or choose another provider.")
            }
            Kind::NotFound => format!(
                "{name} was not found at {address} ({said}). Check the model's name, and `base_url`, which \
                 usually ends in /v1."
            ),
            Kind::NotAnApi | Kind::Unreadable => {
                format!("{address} did not answer as a model server does ({said}). Check `base_url` and `protocol`.")
            }
            Kind::Filtered => format!("{name} declined to answer ({said}). Reword the task, or choose another model."),
            Kind::Invalid => format!(
                "{name} refused the request ({said}). Check the model's name and its `protocol`, `max_output` and \
                 `extra_body`."
            ),
        };
        match failure.kind {
            Kind::Key | Kind::Credit | Kind::NotFound | Kind::NotAnApi => ModelError::NoAccess(message),
            _ if failure.may_pass() => ModelError::Unavailable(message),
            _ => ModelError::Rejected(message),
        }
    }
}

fn where_keys_go(preset: &Preset) -> String {
    let variable = preset.key_variables.first().unwrap_or(&"BRAID_API_KEY");
    format!("Set {variable}, or enter a key in Settings.")
}

/// Takes an address as people copy it: with or without a last slash or the protocol's own path.
fn base_url(address: &str, protocol: Protocol) -> Result<Url, ModelError> {
    let url = Url::parse(address.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let Some(mut url) = url else {
        let advice = "Set `base_url` (--base-url) to the model server's address, such as http://127.0.0.1:8080/v1.";
        return Err(ModelError::Config(advice.into()));
    };
    let path = url.path().trim_end_matches('/');
    let mut path = path.strip_suffix(&format!("/{}", protocol.adapter().path)).unwrap_or(path).to_owned();
    // Anthropic's own clients take the address without it.
    if protocol == Protocol::Messages && !path.ends_with("/v1") {
        path.push_str("/v1");
    }
    url.set_path(&path);
    Ok(url)
}

fn headers(config: &ModelConfig, protocol: Protocol) -> Result<HeaderMap, ModelError> {
    let mut all = vec![
        ("content-type", "application/json".to_owned()),
        ("user-agent", concat!("braid/", env!("CARGO_PKG_VERSION")).to_owned()),
    ];
    if protocol == Protocol::Messages {
        all.push(("anthropic-version", ANTHROPIC_VERSION.into()));
        all.extend(config.api_key.clone().map(|key| ("x-api-key", key)));
    }
    // Servers that speak Messages are divided over the two headers, so they get both.
    all.extend(config.api_key.as_ref().map(|key| ("authorization", format!("Bearer {key}"))));
    all.extend(config.headers.iter().map(|(name, value)| (name.as_str(), value.clone())));
    let mut headers = HeaderMap::new();
    for (name, value) in all {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(&value).ok());
        let (name, mut value) = header.filter(|_| value.is_ascii()).ok_or_else(|| {
            ModelError::Config(format!("The `{name}` header cannot be sent. Enter the key or header again, in ASCII."))
        })?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}
