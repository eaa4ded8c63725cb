//! Values that are checked as they are read, whether from a file, a flag or a request.

use super::ConfigError;
use braid_shared::{Mode, api::ProviderChoice, text::headline};
use braid_tools::SubAgent;
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// The tools that an agent can have beside the built-in ones and those of MCP servers.
pub const OTHER_TOOLS: [&str; 6] = [
    braid_shared::TASK,
    braid_shared::WRITE_TODOS,
    braid_shared::ASK_USER,
    braid_shared::PROPOSE_PLAN,
    "skill",
    "web_search",
];

/// A model as `provider/name`, with the provider in lower case.
#[derive(Clone, Debug, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
pub struct ModelName(String);

impl ModelName {
    /// Reads a name that came with a session or a request.
    pub fn read(text: &str) -> Result<Self, ConfigError> {
        text.parse().map_err(|why| ConfigError(format!("\"{}\" is not a model: {why}.", headline(text, 80))))
    }

    /// The model that was chosen on the page.
    pub fn chosen(choice: &ProviderChoice) -> Result<Self, ConfigError> {
        Self::read(&format!("{}/{}", choice.provider, choice.model.trim()))
    }

    /// What stands before the first slash.
    pub fn provider(&self) -> &str {
        self.0.split('/').next().unwrap_or_default()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for ModelName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.trim().split_once('/').filter(|(provider, name)| !provider.is_empty() && !name.is_empty());
        let (provider, name) = parts.ok_or("write a model as provider/name, such as ollama/qwen3")?;
        Ok(Self(format!("{}/{name}", provider.to_lowercase())))
    }
}

/// A provider's address in one spelling, so that two can be compared before a key is sent.
#[derive(Clone, Debug, Deserialize, Serialize, PartialEq)]
#[serde(try_from = "String")]
pub struct Address(String);

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("write an address that starts with http:// or https://")?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("an address is shown on the page, so put its password in `headers` or `api_key`");
        }
        Ok(Self(url.as_str().trim_end_matches('/').to_owned()))
    }
}

/// A host that may be fetched from, spelled as it is in a parsed address.
#[derive(Clone, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct HostName(String);

impl FromStr for HostName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let host = url::Host::parse(text.trim()).ok().filter(|_| !text.contains('*'));
        host.map(|host| Self(host.to_string())).ok_or("write one host without scheme or port, such as docs.rs")
    }
}

/// Names tools as an agent type's lists do. A misspelt name would let its tool run unasked, so that is an error.
#[derive(Clone, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct ToolRule(String);

impl ToolRule {
    pub fn matches(&self, tool_name: &str) -> bool {
        !SubAgent { disallowed_tools: vec![self.0.clone()], ..SubAgent::default() }.allows(tool_name)
    }
}

impl FromStr for ToolRule {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (rule, builtins) = (Self(text.into()), braid_tools::builtins(Default::default()));
        let mut names = builtins.iter().map(|tool| tool.name()).chain(OTHER_TOOLS);
        let known = text.starts_with("mcp__") || names.any(|name| rule.matches(name));
        known.then_some(rule).ok_or("there is no such tool; write a name such as bash, write_file or mcp__SERVER")
    }
}

/// A path to hide, read or write. One that was meant as a pattern would hide nothing, so that is an error.
#[derive(Clone, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct SandboxPath(String);

impl FromStr for SandboxPath {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let path = text.trim();
        let names_a_user = path.starts_with('~') && path != "~" && !path.starts_with("~/");
        if path.is_empty() || names_a_user || path.contains(['$', '*', '?', '\0']) {
            return Err("write one path without variables or wildcards, such as ~/notes, /opt/sdk or data/private");
        }
        Ok(Self(path.into()))
    }
}

macro_rules! written_as_text {
    ($($name:ident),*) => {$(
        impl TryFrom<String> for $name {
            type Error = &'static str;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    )*};
}

written_as_text!(ModelName, Address, HostName, ToolRule, SandboxPath);

/// The mode of this name, in any letter case.
pub fn mode_named(name: &str) -> Result<Mode, String> {
    let found = Mode::ALL.into_iter().find(|mode| mode.name().eq_ignore_ascii_case(name.trim()));
    found.ok_or_else(|| format!("write one of {}", Mode::ALL.map(Mode::name).join(", ")))
}

/// An amount of money, kept in millionths of a US dollar.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(try_from = "f64")]
pub struct Dollars(pub u64);

impl TryFrom<f64> for Dollars {
    type Error = &'static str;

    fn try_from(dollars: f64) -> Result<Self, Self::Error> {
        // Zero means no limit, so a tiny amount must not be rounded to it.
        let micro = if dollars > 0.0 { braid_shared::money::from_dollars(dollars).max(1) } else { 0 };
        (dollars.is_finite() && dollars >= 0.0).then_some(Self(micro)).ok_or("write zero or a positive amount")
    }
}
