//! The bodies for starting and steering a batch.

use crate::{CallId, Text, is_default};
use serde_json::Value;

wire! {
    /// `POST …/batches`: the arguments of the `batch` tool. Exactly one of `items`, `glob` and `items_file` is given.
    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    pub struct StartBatch {
        /// A short label.
        pub description: Text,
        /// Each sub-agent's brief, in which `{item}` stands for its item.
        pub prompt: Text,
        /// The items themselves.
        #[serde(skip_serializing_if = "is_default")]
        pub items: Option<Vec<Value>>,
        /// A pattern, each of whose files is an item.
        #[serde(skip_serializing_if = "is_default")]
        pub glob: Option<Text>,
        /// A CSV or JSONL file, each of whose rows is an item.
        #[serde(skip_serializing_if = "is_default")]
        pub items_file: Option<Text>,
        /// The JSON Schema that each result must satisfy.
        #[serde(skip_serializing_if = "is_default")]
        pub result_schema: Option<Value>,
        /// The CSV or JSONL file that gets the rows. By default, a new CSV file named after `description`.
        #[serde(skip_serializing_if = "is_default")]
        pub output_file: Option<Text>,
        /// The type of the sub-agents.
        #[serde(skip_serializing_if = "is_default")]
        pub subagent_type: Option<Text>,
        /// Whether nobody is there to say if a large batch should go on, so that only the budget limits it.
        #[serde(skip_serializing_if = "is_default")]
        pub unattended: bool,
    }

    /// `POST …/batches/{task}/retry`.
    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    pub struct RetryItems {
        /// Their places, from 0. By default, all that failed, were stopped, or were left out when the batch ended.
        /// One that has a result, or is under way, is passed over.
        #[serde(skip_serializing_if = "is_default")]
        pub items: Option<Vec<usize>>,
    }

    /// The answer to `POST …/batches` and to `POST …/batches/{task}/retry`.
    pub struct RunningBatch {
        /// The batch. One that had ended goes on under a new id.
        pub sub_agent_task_id: CallId,
    }

    /// The `format` of `GET …/batches/{task}/rows`.
    #[derive(Copy, Default, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum RowsFormat {
        /// Comma-separated values, safe to open in a spreadsheet.
        #[default]
        Csv,
        /// One JSON object a line.
        Jsonl,
    }
}
