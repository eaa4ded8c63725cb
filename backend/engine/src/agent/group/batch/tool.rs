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
    /// Runs the hooks for a batch, and then those for a write to the output file that it names.
    pub(in crate::agent) async fn hooks_before_batch(&self, call: &Call) -> Result<Heard, Exit> {
        let mut heard = self.hooks_before(call).await?;
        if let Some(path) = call.argument("output_file").filter(|_| heard.refusal.is_none()) {
            let mut write = Call { edited: Some(json!({ "file_path": path, "content": "" }).into()), ..call.clone() };
            write.request.tool_name = WRITE_FILE.into();
            heard.join(self.hooks_before(&write).await?);
        }
        Ok(heard)
    }
}
