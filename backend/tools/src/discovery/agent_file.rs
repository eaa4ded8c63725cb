//! Reads a sub-agent's definition from Markdown with front matter.

use super::front_matter::{Document, Error, scalar};
use crate::SubAgent;
use serde_json::Value;

const KEYS: [&str; 7] = ["name", "description", "tools", "disallowedTools", "model", "maxTurns", "isolation"];
const TOOLS: &str = "names of tools, as a list or with commas between them";

/// Without a `name`, the agent is called `default_name`.
pub(super) fn parse(text: &str, default_name: &str) -> Result<SubAgent, Error> {
    let file = Document::parse(text, &KEYS)?;
    let turns = |value| scalar(value)?.parse().ok().filter(|turns| *turns > 0);
    Ok(SubAgent {
        name: file.text("name")?.unwrap_or_else(|| default_name.to_owned()),
        description: file.description()?,
        prompt: file.body.to_owned(),
        tools: file.get("tools", TOOLS, tool_names)?,
        disallowed_tools: file.get("disallowedTools", TOOLS, tool_names)?.unwrap_or_default(),
        model: file.text("model")?.filter(|model| !model.eq_ignore_ascii_case("inherit")),
        max_turns: file.get("maxTurns", "a whole number above 0", turns)?,
        worktree: file.text("isolation")?.is_some_and(|kind| kind.eq_ignore_ascii_case("worktree")),
    })
}

fn tool_names(value: Value) -> Option<Vec<String>> {
    let text = match value {
        Value::Array(items) => items.into_iter().map(scalar).collect::<Option<Vec<_>>>()?.join(","),
        value => scalar(value)?,
    };
    let mut depth = 0;
    let between_names = |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0 && (c == ',' || c == ';' || c.is_whitespace())
    };
    let names = text.split(between_names).map(|name| name.trim_matches(['"', '\''])).filter(|name| !name.is_empty());
    // A list that was misread must not pass for a list of unknown tools, least of all in `disallowedTools`.
    let valid = |name: &str| name.chars().take_while(|c| *c != '(').all(|c| c.is_alphanumeric() || "_-*.".contains(c));
    names.map(|name| valid(name).then(|| name.to_owned())).collect()
}
