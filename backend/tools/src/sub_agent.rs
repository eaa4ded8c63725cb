//! A type of sub-agent, and which tools it gets.

use crate::tool_names::aliases;
use braid_shared::{BASH, BASH_OUTPUT, BASH_STOP, text};
use serde::Deserialize;

/// The types that come with Claude Code and opencode, which instructions name without defining them.
const READING_TYPES: [&str; 3] = ["Explore", "Plan", "claude-code-guide"];
const GENERAL_TYPES: [&str; 5] = ["general-purpose", "general", "claude", "Bash", "statusline-setup"];

/// A type of sub-agent, which `task` chooses with `subagent_type`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SubAgent {
    /// The value of `subagent_type`.
    pub name: String,
    /// Tells the parent when to choose it.
    pub description: String,
    /// Its system prompt.
    pub prompt: String,
    /// The only tools that it gets. Without this it gets its parent's.
    pub tools: Option<Vec<String>>,
    /// Tools that it never gets.
    pub disallowed_tools: Vec<String>,
    /// Its model: `provider/name`, a name at the parent's provider, or an alias such as `haiku`.
    pub model: Option<String>,
    /// The most model calls that it may make.
    pub max_turns: Option<u32>,
    /// Whether it works in its own copy of the workspace.
    pub worktree: bool,
    /// The machine on which it works, by its name in the config, or `local`.
    pub machine: Option<String>,
}

impl SubAgent {
    /// A type with its parent's tools and model.
    pub fn new(name: impl Into<String>, description: impl Into<String>, prompt: impl Into<String>) -> Self {
        Self { name: name.into(), description: description.into(), prompt: prompt.into(), ..Self::default() }
    }

    /// The type of this name that needs no definition. Those for research cannot write or edit files.
    pub fn built_in(name: &str) -> Option<Self> {
        let name = READING_TYPES.into_iter().chain(GENERAL_TYPES).find(|known| known.eq_ignore_ascii_case(name))?;
        let disallowed_tools =
            if READING_TYPES.contains(&name) { vec!["write_file".into(), "edit_file".into()] } else { Vec::new() };
        Some(Self { disallowed_tools, ..Self::new(name, "", "") })
    }

    /// Its model, if that is written as `provider/name` and so can lead away from its parent's provider.
    pub fn provider_model(&self) -> Option<&str> {
        self.model.as_deref().filter(|model| model.contains('/'))
    }

    /// Whether it gets this tool. Its lists may use Claude Code's names, `mcp__SERVER` and a final `*`.
    pub fn allows(&self, tool_name: &str) -> bool {
        // A rule such as `Bash(git log:*)` cannot be enforced, so it never grants its tool and always denies it.
        let denied = self.disallowed_tools.iter().any(|rule| names(rule.split('(').next().unwrap_or(rule), tool_name));
        let comes_with_bash = matches!(tool_name, BASH_OUTPUT | BASH_STOP);
        let grants = |rule: &String| names(rule, tool_name) || (comes_with_bash && names(rule, BASH));
        !denied && self.tools.as_ref().is_none_or(|rules| rules.iter().any(grants))
    }

    /// What its lists of tools ask for in vain, given Braid's `tools` and the names of the MCP `servers`.
    pub fn unmet_rules(&self, tools: &[&str], servers: &[&str]) -> Vec<String> {
        let is_known = |rule: &str| {
            let of_server = |server: &&str| {
                let own = format!("mcp__{}", server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_"));
                names(rule, &format!("{own}__")) || names(&own, rule)
            };
            tools.iter().any(|tool| names(rule, tool)) || servers.iter().any(of_server)
        };
        let (allowed, denied) = (self.tools.as_deref().unwrap_or_default(), &self.disallowed_tools);
        let pick = |rules: &[String], is_picked: &dyn Fn(&str) -> bool| {
            rules.iter().map(String::as_str).filter(|rule| is_picked(rule)).collect::<Vec<_>>().join(", ")
        };
        let notes = [
            (
                "It goes without these, which Braid does not have",
                pick(allowed, &|it| !it.contains('(') && !is_known(it)),
            ),
            ("Braid cannot enforce a pattern, so these grant nothing", pick(allowed, &|it| it.contains('('))),
            ("Braid cannot enforce a pattern, so these deny their whole tool", pick(denied, &|it| it.contains('('))),
            (
                "These deny nothing, since Braid does not have them",
                pick(denied, &|it| !it.contains('(') && !is_known(it)),
            ),
        ];
        let notes = notes.into_iter().filter(|(_, rules)| !rules.is_empty());
        notes.map(|(what, rules)| format!("{what}: {}.", text::headline(&rules, 500))).collect()
    }
}

fn names(rule: &str, tool_name: &str) -> bool {
    let (rule, tool_name) = (rule.trim().to_ascii_lowercase(), tool_name.to_ascii_lowercase());
    if let Some(prefix) = rule.strip_suffix('*') {
        return tool_name.starts_with(prefix);
    }
    rule == tool_name
        || (rule.starts_with("mcp__") && tool_name.starts_with(&format!("{rule}__")))
        || aliases(&tool_name).iter().any(|alias| alias.eq_ignore_ascii_case(&rule))
}
