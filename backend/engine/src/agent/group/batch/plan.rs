//! All that is checked before a batch spends anything: its type, its schema, its items and its output file.

use super::output::unused_name;
use crate::agent::task;
use crate::config::AgentConfig;
use crate::files::WRITE_FILE;
use crate::handle::Handle;
use braid_shared::event::BatchStarted;
use braid_shared::{AgentId, Text};
use braid_tools::NO_CALL;
use braid_tools::batch::{Arguments, Items, read_items};
use braid_workspace::{Actor, Change, Error, Workspace};

const NAME_CHARACTERS: usize = 40;

/// The record that starts a batch for `caller`, or why it is refused.
pub async fn plan(
    handle: &Handle,
    config: &AgentConfig,
    arguments: &Arguments,
    caller: AgentId,
    by_user: bool,
) -> Result<BatchStarted, String> {
    let planned = async {
        task::check_type(config, arguments.subagent_type.as_deref())?;
        let schema = arguments.schema().map_err(|error| error.to_string())?;
        let workspace = handle.workspace(false).await.map_err(|error| error.to_string())?;
        let read = read_items(arguments, &workspace, &handle.cancel).await;
        let Items { source, items } = read.map_err(|error| error.to_string())?;
        let output_file = match (&arguments.output_file, why_not_write(handle, config, by_user)) {
            (Some(path), None) => checked_output(&workspace, path, arguments, caller).await?,
            (Some(path), Some(why)) => {
                return Err(format!("{path} cannot be written, since {why}. Leave out output_file to get the rows."));
            }
            (None, None) => unused_name(&workspace, &default_name(&arguments.description)).await?,
            (None, Some(_)) => Text::default(),
        };
        let columns = schema.map(|schema| schema.columns()).unwrap_or_default();
        Ok(BatchStarted { source, items, columns, output_file })
    };
    planned.await.map_err(|why: String| handle.redact(&why).to_string())
}

/// A batch is no way to write for an agent that has no other.
fn why_not_write(handle: &Handle, config: &AgentConfig, by_user: bool) -> Option<String> {
    handle.read(|state, agent| {
        let types = task::assignment(state, config, agent).map(|assignment| assignment.types).unwrap_or_default();
        let has_tool = config.has_tool(WRITE_FILE) && types.iter().all(|kind| kind.allows(WRITE_FILE));
        match state.settings.mode {
            mode if mode.only_reads() => Some(format!("the mode is {}", mode.name())),
            _ if !has_tool && !by_user => Some(format!("you have no {WRITE_FILE}")),
            _ => None,
        }
    })
}

/// The path as history names it, if the caller could replace what is there with `write_file` and no approval.
async fn checked_output(
    workspace: &Workspace,
    given: &str,
    arguments: &Arguments,
    caller: AgentId,
) -> Result<Text, String> {
    let located = workspace.locate(given).await.map_err(|error| error.to_string())?;
    let items_file = match &arguments.items_file {
        Some(path) => workspace.resolve(path).await.ok(),
        None => None,
    };
    let why_not = if located.protected {
        "is protected"
    } else if located.path.is_absolute() {
        // Even `/tmp` is the session's own, where a person would not find the rows.
        "is outside the workspace"
    } else if items_file.as_ref() == Some(&located.path) {
        "has the items"
    } else {
        let actor = Actor::new(caller, Text::default(), NO_CALL);
        match workspace.preview(&actor, given, Change::Write(String::new())).await {
            Ok(_) => return Ok(located.path.to_string_lossy().as_ref().into()),
            Err(Error::NotRead { .. } | Error::Stale { .. }) => "exists, and its content would be lost",
            Err(error) => return Err(error.to_string()),
        }
    };
    Err(format!("{given} {why_not}. Choose another output file."))
}

/// Such as `extract-refunds.csv`.
pub fn default_name(description: &str) -> String {
    let words: Vec<&str> = description.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let stem: String = words.join("-").to_lowercase().chars().take(NAME_CHARACTERS).collect();
    format!("{}.csv", if stem.is_empty() { "results" } else { stem.trim_end_matches('-') })
}
