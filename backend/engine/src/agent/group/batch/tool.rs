//! The `batch` tool as the model, the hooks and the rules for approval see it.
//!
//! A batch delegates and writes a file, so what guards `task` and `write_file` guards it too.

use crate::agent::hooks::Heard;
use crate::agent::{Exit, Worker};
use crate::config::AgentConfig;
use crate::files::WRITE_FILE;
use braid_models::ToolSpec;
use braid_shared::state::Call;
use braid_shared::{BATCH, Mode, TASK};
use braid_tools::Preview;
use braid_tools::batch::Arguments;
use serde_json::json;

pub fn spec() -> ToolSpec {
    let description = include_str!("../../prompts/batch.md").trim_end().into();
    ToolSpec { name: BATCH.into(), description, parameters: braid_tools::schema::<Arguments>() }
}

/// Whether the user would be asked about a `task` or a write.
pub fn must_ask(mode: Mode, config: &AgentConfig) -> bool {
    let interrupts_on = |tool| config.interrupt_on.iter().any(|name| name.eq_ignore_ascii_case(tool));
    match mode {
        Mode::Full => false,
        Mode::Ask => true,
        _ => interrupts_on(TASK) || interrupts_on(WRITE_FILE) && !mode.only_reads(),
    }
}

/// What a request for approval shows of a batch.
pub fn preview(call: &Call) -> Preview {
    let given = |name| call.argument(name).filter(|value| !value.trim().is_empty());
    let list = || format!("a list of {}", call.parameters()["items"].as_array().map_or(0, Vec::len));
    let source = given("glob").or(given("items_file")).map_or_else(list, str::to_owned);
    let (prompt, output) = (given("prompt").unwrap_or_default(), given("output_file").unwrap_or("a new file"));
    Preview::text(format!("# For each item of {source}, with the rows in {output}:\n{prompt}"))
}

impl Worker<'_> {
    /// Runs a batch's own hooks, or if it has none those of `task`, and then those of a write to its output file.
    pub(in crate::agent) async fn hooks_before_batch(&self, call: &Call) -> Result<Heard, Exit> {
        let named = |name: &str| {
            let mut call = call.clone();
            call.request.tool_name = name.into();
            call
        };
        let mut heard = self.hooks_before(&named(if self.has_hooks(call) { BATCH } else { TASK })).await?;
        if let Some(path) = call.argument("output_file").filter(|_| heard.refusal.is_none()) {
            let write = Call { edited: Some(json!({ "file_path": path, "content": "" }).into()), ..named(WRITE_FILE) };
            heard.join(self.hooks_before(&write).await?);
        }
        Ok(heard)
    }
}
