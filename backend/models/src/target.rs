//! Settles where and how a model is reached, and words its failures in terms of those settings.

use crate::failure::{Failure, Kind};
use crate::presets::{COMPATIBLE, preset, presets};
use crate::{ModelConfig, ModelError, Preset, Protocol, endpoint::Endpoint};
use braid_shared::{api::ProviderFault, text};
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use std::sync::Arc;

/// The version that Anthropic and the servers that copy it have in common.
const ANTHROPIC_VERSION: &str = "2023-06-01";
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
        let (provider, model) = config.name.split_once('/').unwrap_or((&config.name, ""));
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
        let (usual_protocol, usual_path) = preset.route(model);
        let protocol = config.protocol.unwrap_or(usual_protocol);
        config.api_key = config.api_key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        config.context_window = config.context_window.or(preset.context_window);
        let base = base_url(config.base_url.as_deref().unwrap_or(preset.base_url), usual_path, protocol)?;
        if preset.needs_key && config.api_key.is_none() && base.as_str() == preset.base_url {
            return Err(ModelError::Config(format!("{} needs a key. {}", preset.name, where_keys_go(preset))));
        }
        if config.prices.is_some_and(|prices| !prices.are_valid()) {
            return Err(ModelError::Config("Give `prices` in dollars per million tokens, from 0 up.".into()));
        }
        let headers = headers(&config, preset, protocol)?;
        Ok(Self { config, preset, protocol, endpoint: Endpoint::at(base), headers })
    }

    pub fn url(&self, path: &str) -> Url {
        let mut url = self.endpoint.base.clone();
        url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));
        url
    }

    pub fn provider(&self) -> &str {
        self.config.name.split('/').next().unwrap_or_default()
    }

    /// The provider's own name for the model.
    pub fn model(&self) -> &str {
        self.config.name.split_once('/').map_or("", |(_, model)| model)
    }

    pub fn is_at_usual_address(&self) -> bool {
        self.endpoint.base.as_str() == self.preset.base_url
    }

    pub fn is_claude_on_openrouter(&self) -> bool {
        // A tilde marks an alias for the latest model of a line.
        self.preset.id == "openrouter" && self.model().trim_start_matches('~').starts_with("anthropic/")
    }

    /// Whether a prefix that misses the cache can cost more than plain input.
    pub fn charges_for_cache_writes(&self) -> bool {
        self.protocol == Protocol::Messages || self.preset.id == "openai" || self.is_claude_on_openrouter()
    }

    /// The provider's id in the catalogue, where that applies. A gateway, a plan or a region has prices of its own.
    pub fn catalog_id(&self) -> Option<&'static str> {
        let host = self.endpoint.base.host_str().unwrap_or_default();
        let region = host.strip_prefix("bedrock-mantle.").and_then(|rest| rest.strip_suffix(".api.aws"));
        let is_us_bedrock =
            self.preset.id == "bedrock" && matches!(region, Some("us-east-1" | "us-east-2" | "us-west-2"));
        self.preset.catalog_id.filter(|_| self.is_at_usual_address() || is_us_bedrock)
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

    /// What went wrong, as a code that the page can word.
    pub fn fault(&self, failure: &Failure) -> ProviderFault {
        match failure.kind {
            Kind::Key if self.config.api_key.is_none() => ProviderFault::NoKey,
            Kind::Key => ProviderFault::WrongKey,
            Kind::Unreachable => ProviderFault::Unreachable,
            Kind::NotAnApi | Kind::Unreadable => ProviderFault::NotAnApi,
            Kind::NotFound => ProviderFault::NotFound,
            Kind::Credit => ProviderFault::NoCredit,
            Kind::RateLimited => ProviderFault::RateLimited,
            Kind::Region => ProviderFault::Region,
            Kind::Transient | Kind::Endless => ProviderFault::Failing,
            Kind::Overflow(_) | Kind::Filtered | Kind::MalformedCall | Kind::Conversation | Kind::Invalid => {
                ProviderFault::Refused
            }
        }
    }

    /// The error for a failure that is not tried again.
    pub fn explain(&self, failure: &Failure) -> ModelError {
        let (name, said) = (&self.config.name, self.quote(failure));
        // The rest of an address may hold a password.
        let address = format!("{}{}", self.endpoint.base.origin().ascii_serialization(), self.endpoint.base.path());
        let message = match failure.kind {
            Kind::Overflow(window) => return ModelError::Overflow { window, message: said },
            Kind::MalformedCall => return ModelError::MalformedCall(said),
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
            Kind::Region => {
                format!("{address} is closed to this account or country ({said}). Check the region in `base_url`.")
            }
            Kind::Endless => {
                format!("{name} did not end its reply ({said}). Set `max_output`, or choose another model.")
            }
            Kind::Conversation => format!(
                "{name} refused this conversation ({said}), though it accepts a short one. Send less at once, or \
                 choose another model."
            ),
            Kind::Invalid => format!(
                "{name} refused the request ({said}). Check the model's name and its `protocol`, `max_output` and \
                 `extra_body`."
            ),
        };
        match failure.kind {
            Kind::Key | Kind::Credit | Kind::NotFound | Kind::NotAnApi | Kind::Region => {
                ModelError::NoAccess(self.fault(failure), message)
            }
            Kind::Conversation => ModelError::Conversation(message),
            _ if failure.may_pass() => ModelError::Unavailable(self.fault(failure), message),
            _ => ModelError::Rejected(message),
        }
    }
}

fn where_keys_go(preset: &Preset) -> String {
    let variable = preset.key_variables.first().unwrap_or(&"BRAID_API_KEY");
    format!("Set {variable}, or enter a key in Settings.")
}

/// Takes an address as people copy it: with or without a last slash or the protocol's own path.
fn base_url(address: &str, usual_path: &str, protocol: Protocol) -> Result<Url, ModelError> {
    let url = Url::parse(address.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let Some(mut url) = url else {
        let advice = "Set `base_url` (--base-url) to the model server's address, such as http://127.0.0.1:8080/v1.";
        return Err(ModelError::Config(advice.into()));
    };
    let path = url.path().trim_end_matches('/');
    let mut path = path.strip_suffix(&format!("/{}", protocol.adapter().path)).unwrap_or(path).to_owned();
    if usual_path.starts_with(&path) {
        path = usual_path.into();
    }
    // Anthropic's own clients take the address without it.
    if protocol == Protocol::Messages && !path.ends_with("/v1") {
        path.push_str("/v1");
    }
    url.set_path(&path);
    Ok(url)
}

fn headers(config: &ModelConfig, preset: &Preset, protocol: Protocol) -> Result<HeaderMap, ModelError> {
    let mut all = vec![
        ("content-type", "application/json".to_owned()),
        ("user-agent", concat!("braid/", env!("CARGO_PKG_VERSION")).to_owned()),
    ];
    if protocol == Protocol::Messages {
        all.push(("anthropic-version", ANTHROPIC_VERSION.into()));
        // Anthropic's own client for Bedrock sends only the other header.
        all.extend(config.api_key.clone().filter(|_| preset.id != "bedrock").map(|key| ("x-api-key", key)));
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
