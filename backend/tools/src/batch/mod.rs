//! The parts of a batch that need no engine: its arguments, its items, the brief of each, and its rows.
//!
//! An item is text. One that is a JSON object is a *row*, whose fields are its columns.

mod items;
mod json;
mod prompt;
mod rows;
mod schema;
mod table;

pub use items::{Items, MAX_ITEMS, read_items};
pub use prompt::{check_prompt, fill_prompt};
pub use rows::{Format, Row, encode_rows};
pub use schema::ResultSchema;

use crate::ToolError;
use crate::arguments::parse_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The arguments of the `batch` tool. Exactly one of `items`, `glob` and `items_file` is given.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Arguments {
    /// 3-5 words
    pub description: String,
    /// Each sub-agent's whole brief. {item} is the item, {NAME} a row's column
    pub prompt: String,
    /// Give only one of items, glob, items_file
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Vec<String>>")]
    pub items: Option<Vec<Value>>,
    /// Like docs/*.md; each path is an item
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub glob: Option<String>,
    /// CSV, JSONL or xlsx; each row is an item
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub items_file: Option<String>,
    /// JSON Schema of one result; its properties become columns
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result_schema: Option<Map<String, Value>>,
    /// .csv or .jsonl
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_file: Option<String>,
    /// As for task
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subagent_type: Option<String>,
}

impl Arguments {
    /// Reads a call's arguments, and checks all that can be checked without the workspace.
    pub fn parse(arguments: &Value) -> Result<Self, ToolError> {
        let mut parsed: Self = parse_all(arguments)?;
        // Some models fill in every argument, with nothing in those that they do not mean.
        for text in [&mut parsed.glob, &mut parsed.items_file, &mut parsed.output_file, &mut parsed.subagent_type] {
            text.take_if(|text| text.trim().is_empty());
        }
        parsed.result_schema.take_if(|schema| schema.is_empty());
        let has_other_source = parsed.glob.is_some() || parsed.items_file.is_some();
        parsed.items.take_if(|items| items.is_empty() && has_other_source);

        let sources = [parsed.items.is_some(), parsed.glob.is_some(), parsed.items_file.is_some()];
        if sources.into_iter().filter(|is_given| *is_given).count() != 1 {
            return Err(ToolError::Arguments("give exactly one of items, glob and items_file".into()));
        }
        if parsed.prompt.trim().is_empty() {
            return Err(ToolError::Arguments("prompt is empty".into()));
        }
        if parsed.output_file.as_deref().is_some_and(|path| Format::of(path).is_none()) {
            return Err(ToolError::Arguments("output_file must end in .csv or .jsonl".into()));
        }
        Ok(parsed)
    }

    /// The compiled `result_schema`, if there is one. Compiling takes a millisecond or so, so keep it.
    pub fn schema(&self) -> Result<Option<ResultSchema>, ToolError> {
        self.result_schema.as_ref().map(ResultSchema::new).transpose()
    }
}

/// What the spellings of one column's name have in common: `Order ID`, `order_id` and ` order-id `.
fn column_key(name: &str) -> String {
    use unicode_normalization::UnicodeNormalization;
    let words = name.split(|c: char| c.is_whitespace() || c == '_' || c == '-').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").to_lowercase().nfc().collect()
}
