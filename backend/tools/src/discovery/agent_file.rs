//! Reads a sub-agent's definition, as Claude Code, Codex and opencode write it.

use super::front_matter::{Document, Error, list, scalar};
use super::registry::{Read, Reading, Registry};
use super::{agent_tools, codex, markdown_files};
use crate::SubAgent;
use crate::folder::{Folder, has_extension};
use serde_json::{Map, Value};
use std::path::{Path, PathBuf};

const APPLIED: [&str; 18] = [
    "machine",
    "name",
    "description",
    "tools",
    "disallowedTools",
    "permission",
    "permissions",
    "permissionMode",
    "sandbox_mode",
    "model",
    "maxTurns",
    "maxSteps",
    "steps",
    "isolation",
    "skills",
    "mode",
    "disable",
    "disabled",
];
const IGNORED: [&str; 8] =
    ["hooks", "mcpServers", "memory", "background", "effort", "model_reasoning_effort", "temperature", "top_p"];

pub(super) fn search(root: &Folder, places: &[PathBuf], agents: &mut Registry<SubAgent>) {
    for place in places {
        codex::add_roles(root, place, agents);
        for folder in agents.folders(root, std::slice::from_ref(place), &["agents", "agent"]) {
            for path in agents.admit(root, &folder, markdown_files(root, &folder, &["toml"])) {
                let stem = path.file_stem().unwrap_or_default().to_string_lossy();
                agents.add(&stem, &path, from_file(root, &path, &stem));
            }
        }
    }
}

fn from_file(root: &Folder, path: &Path, stem: &str) -> Reading<SubAgent> {
    if has_extension(path, &["toml"]) {
        return from_codex_table(&root.read_toml(path)?, stem);
    }
    define(Document::parse(&root.read(path)?, &[&APPLIED[..], &IGNORED].concat())?, stem)
}

pub(super) fn from_codex_table(table: &Map<String, Value>, name: &str) -> Reading<SubAgent> {
    from_table(table, name, table.get("developer_instructions").and_then(Value::as_str).unwrap_or_default())
}

pub(super) fn from_table(table: &Map<String, Value>, name: &str, prompt: &str) -> Reading<SubAgent> {
    define(Document::from_table(table, &[&APPLIED[..], &IGNORED].concat(), prompt), name)
}

/// Without a `name`, the agent is called `default_name`.
fn define(mut file: Document<'_>, default_name: &str) -> Reading<SubAgent> {
    if !file.has_fields {
        return Ok(Read::PassedOver("it does not begin with front matter, between two lines of `---`"));
    } else if file.flag("disable").or(file.flag("disabled")) == Some(true) {
        return Ok(Read::PassedOver("it is disabled"));
    } else if file.text("mode").is_some_and(|mode| mode.eq_ignore_ascii_case("primary")) {
        return Ok(Read::PassedOver("its mode is `primary`, and Braid's types are all sub-agents"));
    }
    let turns = |value: &Value| scalar(value)?.trim_end_matches(".0").parse().ok().filter(|turns| *turns > 0);
    // opencode puts a variant after the name, as in `provider/name#high`.
    let model = file.text("model").map(|model| model.split('#').next().unwrap_or_default().to_owned());
    let mut agent = SubAgent {
        name: file.text("name").unwrap_or_else(|| default_name.to_owned()),
        description: file.text("description").ok_or(Error::NoDescription)?,
        prompt: file.body.to_owned(),
        model: model.filter(|model| !model.eq_ignore_ascii_case("inherit")),
        max_turns: ["maxTurns", "steps", "maxSteps"]
            .iter()
            .find_map(|key| file.get(key, "a whole number above 0", turns)),
        worktree: file.text("isolation").is_some_and(|kind| kind.eq_ignore_ascii_case("worktree")),
        machine: file.text("machine"),
        ..SubAgent::default()
    };
    agent_tools::read(&mut file, &mut agent)?;
    let names = |value: &Value| list(value).filter(|names| !names.is_empty());
    if let Some(skills) = file.get("skills", "names of skills", names) {
        agent.prompt += &format!("\n\nBefore you start, load these skills: {}.", skills.join(", "));
        agent.tools.iter_mut().for_each(|tools| tools.push(super::SKILL.into()));
    }
    file.ignore(&IGNORED);
    Ok(Read::Usable {
        name: agent.name.clone(),
        description: agent.description.clone(),
        item: agent,
        notes: file.notes,
    })
}
