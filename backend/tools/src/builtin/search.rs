//! `ls`, `glob` and `grep`.

use super::Call;
use crate::{Context, Output, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
pub(super) struct List {
    path: Option<String>,
}

impl Call for List {
    const NAME: &str = "ls";
    const DESCRIPTION: &str = "List a folder, by default the workspace.";

    async fn run(self, cx: &Context) -> Result<Output, ToolError> {
        Ok(cx.workspace.list(&self.path.unwrap_or_default(), cx.max_result_bytes).await?.into())
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Glob {
    pattern: String,
    path: Option<String>,
}

impl Call for Glob {
    const NAME: &str = "glob";
    const DESCRIPTION: &str = "Find files by name, as in src/**/*.rs, or *.md for any depth. Skips ignored files.";

    async fn run(self, cx: &Context) -> Result<Output, ToolError> {
        let path = self.path.unwrap_or_default();
        Ok(cx.workspace.glob(&self.pattern, &path, cx.max_result_bytes, &cx.cancel).await?.into())
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Grep {
    /// Regex; (?i) ignores case
    pattern: String,
    path: Option<String>,
    /// Which files, as in *.py
    glob: Option<String>,
}

impl Call for Grep {
    const NAME: &str = "grep";
    const DESCRIPTION: &str = "Search file contents. Gives path:line:text. Skips ignored files.";

    async fn run(self, cx: &Context) -> Result<Output, ToolError> {
        let grep =
            braid_workspace::Grep { pattern: self.pattern, path: self.path.unwrap_or_default(), glob: self.glob };
        Ok(cx.workspace.grep(grep, cx.max_result_bytes, &cx.cancel).await?.into())
    }
}
