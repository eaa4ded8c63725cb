//! The `keep_attempt` tool. It is ruled on like any tool that changes something.

use super::report::set_aside;
use crate::files::attempts::{Keeper, Kept};
use crate::handle::Handle;
use async_trait::async_trait;
use braid_models::ToolSpec;
use braid_shared::api::{Keep, Review};
use braid_shared::{FileChange, FileList, FileVersion, KEEP_ATTEMPT, Text};
use braid_tools::{Context, Output, Preview, Tool, ToolError};
use serde_json::{Value, json};
use std::fmt::Write;

const DESCRIPTION: &str = "Apply one attempt's changes, replacing any kept before.";

/// Past this much, a request for approval only names the remaining files.
const MAX_PREVIEW_BYTES: usize = 200_000;

pub struct KeepAttempt(pub Handle);

#[derive(serde::Deserialize)]
struct Arguments {
    task_id: String,
    exclude: Option<Vec<Text>>,
}

impl KeepAttempt {
    pub fn spec() -> ToolSpec {
        let exclude = json!({ "type": "array", "items": { "type": "string" } });
        let properties = json!({ "task_id": { "type": "string" }, "exclude": exclude });
        let parameters = json!({ "type": "object", "properties": properties, "required": ["task_id"] });
        ToolSpec { name: KEEP_ATTEMPT.into(), description: DESCRIPTION.into(), parameters }
    }

    async fn keep(&self, request: Keep, cx: &Context) -> Result<Kept, ToolError> {
        let (handle, keeper) = (self.0.clone(), Keeper::MainAgent(cx.actor.call));
        // A change of many files must not be dropped halfway because the agent is stopped.
        let keeping = tokio::spawn(async move { handle.files().keep(&request, keeper).await });
        keeping.await.map_err(ToolError::failed)?.map_err(ToolError::failed)
    }

    async fn diff(&self, change: &FileChange) -> Option<String> {
        let content = async |version: &Option<FileVersion>| match version {
            Some(version) if version.size > MAX_PREVIEW_BYTES as u64 => None,
            Some(version) => self.0.load(version.hash.clone()?).await.ok(),
            None => Some(Vec::new()),
        };
        Some(braid_workspace::diff(&content(&change.before).await?, &content(&change.after).await?).unified.to_string())
    }
}

fn request(arguments: &Value) -> Result<Keep, ToolError> {
    let Arguments { task_id, exclude } = serde_json::from_value(arguments.clone()).map_err(ToolError::failed)?;
    let unknown = |_| ToolError::failed(format!("{task_id:?} is no task_id. Give that of an attempt, such as \"c3\"."));
    let review = Review { exclude: exclude.unwrap_or_default(), ..Review::default() };
    Ok(Keep { review, ..Keep::new(task_id.trim().parse().map_err(unknown)?) })
}

#[async_trait]
impl Tool for KeepAttempt {
    fn name(&self) -> &str {
        KEEP_ATTEMPT
    }

    fn description(&self) -> &str {
        DESCRIPTION
    }

    fn parameters(&self) -> Value {
        Self::spec().parameters
    }

    async fn preview(&self, arguments: &Value, cx: &Context) -> Result<Preview, ToolError> {
        let Kept { plan, .. } = self.keep(Keep { preview: true, ..request(arguments)? }, cx).await?;
        let mut detail = String::new();
        for change in &plan.changes {
            let diff = if detail.len() < MAX_PREVIEW_BYTES { self.diff(change).await } else { None };
            let _ = write!(detail, "--- {}\n{}\n", change.path.escape_debug(), diff.unwrap_or_default());
        }
        Ok(Preview::text(if detail.is_empty() { "No file would change." } else { detail.trim_end() }))
    }

    async fn call(&self, arguments: &Value, cx: &Context) -> Result<Output, ToolError> {
        let request = request(arguments)?;
        let task = request.sub_agent_task_id;
        let Kept { plan, already, refs } = self.keep(request, cx).await?;
        let mut words = match FileList::of(&plan.changes) {
            _ if already => return Ok(format!("{task} was kept already. Nothing changed.").into()),
            Some(files) => format!("Kept {task}. Files changed: {files}."),
            None => format!("Kept {task}. No file changed."),
        };
        words.extend(self.0.read(|state, _| set_aside(state.attempt_work(task)?)));
        if !refs.is_empty() {
            let _ = write!(words, " Its commits are in the repository as {}.", refs.join(", "));
        }
        Ok(words.into())
    }
}
