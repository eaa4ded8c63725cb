//! Reading and searching long results, for a client that has not taken them all from the stream.

use super::Session;
use crate::blocking::blocking;
use crate::error::{Error, Result};
use braid_shared::{CallId, ResultText, Text};

impl Session {
    /// The text of a call's result.
    pub async fn result(&self, call: CallId) -> Result<Text> {
        let text = self.read(|state| Some(state.call(call)?.result.as_ref()?.result.clone()));
        let text = text.ok_or_else(|| Error::NotFound(format!("There is no result of {call}.")))?;
        blocking(move || read(&text)).await
    }

    /// The first `limit` calls whose result is [long](braid_shared::event::ToolCallResult::is_long) and holds `query`,
    /// in any letter case.
    pub async fn find_long_results(&self, query: &str, limit: usize) -> Result<Vec<CallId>> {
        let results: Vec<(CallId, ResultText)> =
            self.read(|state| state.long_results().map(|it| (it.tool_call_id, it.result.clone())).collect());
        let query = query.to_lowercase();
        blocking(move || {
            let mut found = Vec::new();
            for (call, text) in results {
                if found.len() == limit {
                    break;
                } else if read(&text)?.to_lowercase().contains(&query) {
                    found.push(call);
                }
            }
            Ok(found)
        })
        .await
    }
}

fn read(text: &ResultText) -> Result<Text> {
    text.read().map_err(|error| Error::Storage(format!("Cannot read a result: {error}.")))
}
