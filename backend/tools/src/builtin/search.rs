//! `ls`, `glob` and `grep`.

use super::{Call, reading};
use crate::{Context, Output, Target, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use std::path::{Path, PathBuf};

#[derive(Deserialize, JsonSchema)]
pub(super) struct List {
    path: Option<String>,
}

impl Call for List {
    const NAME: &str = "ls";
    const DESCRIPTION: &str = "List a folder.";

    fn target(self) -> Target {
        reading(self.path.unwrap_or_default())
    }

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

    /// The pattern itself may name the folder, as `~/notes/*.md` does.
    fn target(self) -> Target {
        let whole = Path::new(&self.path.unwrap_or_default()).join(self.pattern);
        let literal = whole.iter().take_while(|name| !name.to_string_lossy().contains(['*', '?', '[', '{']));
        reading(literal.collect::<PathBuf>())
    }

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
    const DESCRIPTION: &str = "Search file contents. Skips ignored files.";

    fn target(self) -> Target {
        reading(self.path.unwrap_or_default())
    }

    async fn run(self, cx: &Context) -> Result<Output, ToolError> {
        let grep =
            braid_workspace::Grep { pattern: self.pattern, path: self.path.unwrap_or_default(), glob: self.glob };
        Ok(cx.workspace.grep(grep, cx.max_result_bytes, &cx.cancel).await?.into())
    }
}
