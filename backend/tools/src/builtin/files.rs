//! `read_file`, `write_file` and `edit_file`.

use super::{Call, lenient, reading};
use crate::document::{self, Request, Syntax};
use crate::{Context, Intent, Output, Preview, Target, ToolError};
use braid_workspace::{Change, Content, REDACTED, Window, Written};
use schemars::JsonSchema;
use serde::Deserialize;

const DEFAULT_LINES: usize = 2000;

/// An agent that copies a file which it saw masked must not take the copy for a true one.
const HOLDS_MASK: &str = " It holds the text [redacted], not any secret that this stood for.";

#[derive(Deserialize, JsonSchema)]
pub(super) struct Read {
    file_path: String,
    /// First line, from 1
    #[serde(default, deserialize_with = "lenient::number")]
    offset: Option<u64>,
    /// Lines; default 2000
    #[serde(default, deserialize_with = "lenient::number")]
    limit: Option<u64>,
    /// Bytes to skip in a long first line
    #[serde(default, deserialize_with = "lenient::number")]
    column: Option<u64>,
    /// PDF page or sheet
    #[serde(default, deserialize_with = "lenient::name")]
    page: Option<String>,
}

impl Read {
    async fn document(&self, size: u64, window: Window, cx: &Context) -> Result<Output, ToolError> {
        let failed = |error| ToolError::failed(format!("{} cannot be read, because {error}.", self.file_path));
        if size > document::MAX_BYTES {
            return Err(failed(document::Error::TooLarge(document::MAX_BYTES >> 20)));
        }
        let (file, secrets) = (cx.workspace.open_file(&self.file_path).await?, cx.workspace.secrets());
        let Window { offset, column, limit, max_bytes } = window;
        let (part, syntax) = (self.page.as_deref(), Syntax::Arguments);
        let request = Request { part, offset, column, limit, max_bytes, secrets: &secrets, syntax };
        document::read(file, request).await.map(Output::from).map_err(failed)
    }
}

impl Call for Read {
    const NAME: &str = "read_file";
    const DESCRIPTION: &str = "Read text, PDF, xlsx or docx as numbered lines, or an image.";

    fn intent(&self, _: &Context) -> Result<Intent, ToolError> {
        Ok(Intent::Read { path: Some(self.file_path.as_str().into()) })
    }

    fn target(self) -> Target {
        reading(self.file_path)
    }

    async fn run(self, cx: &Context) -> Result<Output, ToolError> {
        let window = Window {
            offset: self.offset.unwrap_or(1),
            column: self.column.unwrap_or(0),
            limit: self.limit.filter(|&limit| limit > 0).map_or(DEFAULT_LINES, |limit| limit as usize),
            max_bytes: cx.max_result_bytes,
        };
        Ok(match cx.workspace.read(&cx.actor, &self.file_path, window, &cx.cancel).await? {
            Content::Text(_) if self.page.as_ref().is_some_and(|page| !["", "0", "1"].contains(&page.trim())) => {
                return Err(ToolError::Arguments("page: a text file has no pages; use offset".into()));
            }
            Content::Text(text) => text.into(),
            Content::Document { size } => cx.cancellable(self.document(size, window, cx)).await?,
            Content::Image(image) => {
                let text = format!("[{} is an image of {} bytes.]", image.name, image.size);
                Output { images: vec![image], ..text.into() }
            }
            Content::Binary { size } => {
                let text = format!(
                    "{} is a binary file of {size} bytes. Use a command that understands its format.",
                    self.file_path
                );
                Output { is_error: true, ..text.into() }
            }
        })
    }
}

fn write_intent(path: &str) -> Intent {
    Intent::Write { path: path.into(), protected: false }
}

async fn diff(path: &str, change: Change, cx: &Context) -> Result<Option<Preview>, ToolError> {
    Ok(Some(Preview { detail: cx.workspace.preview(&cx.actor, path, change).await?, is_diff: true }))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Write {
    file_path: String,
    content: String,
}

impl Call for Write {
    const NAME: &str = "write_file";
    const DESCRIPTION: &str = "Create a file and its folders, or replace one you have read.";

    fn intent(&self, _: &Context) -> Result<Intent, ToolError> {
        Ok(write_intent(&self.file_path))
    }

    async fn preview(self, cx: &Context) -> Result<Option<Preview>, ToolError> {
        diff(&self.file_path, Change::Write(self.content), cx).await
    }

    async fn run(self, cx: &Context) -> Result<Output, ToolError> {
        let warning = if self.content.contains(REDACTED) { HOLDS_MASK } else { "" };
        let Written { path, created, size, .. } =
            cx.workspace.change(&cx.actor, &self.file_path, Change::Write(self.content)).await?;
        let unit = if size == 1 { "byte" } else { "bytes" };
        Ok(format!("{} {} ({size} {unit}).{warning}", if created { "Created" } else { "Replaced" }, path.display())
            .into())
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Edit {
    file_path: String,
    old_string: String,
    new_string: String,
    #[serde(default, deserialize_with = "lenient::flag")]
    replace_all: bool,
}

impl Edit {
    fn into_change(self) -> (String, Change) {
        (self.file_path, Change::Edit { old: self.old_string, new: self.new_string, all: self.replace_all })
    }
}

impl Call for Edit {
    const NAME: &str = "edit_file";
    const DESCRIPTION: &str =
        "Replace exact text. old_string has no line numbers, and must occur once unless replace_all.";

    fn intent(&self, _: &Context) -> Result<Intent, ToolError> {
        Ok(write_intent(&self.file_path))
    }

    async fn preview(self, cx: &Context) -> Result<Option<Preview>, ToolError> {
        let (path, change) = self.into_change();
        diff(&path, change, cx).await
    }

    async fn run(self, cx: &Context) -> Result<Output, ToolError> {
        let (path, change) = self.into_change();
        let Written { path, replaced, .. } = cx.workspace.change(&cx.actor, &path, change).await?;
        Ok(format!("Edited {} in {replaced} place{}.", path.display(), if replaced == 1 { "" } else { "s" }).into())
    }
}
