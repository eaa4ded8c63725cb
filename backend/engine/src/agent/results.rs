//! What every result passes through on its way into the log: redaction, and a cap on its length.

use crate::blocking;
use crate::session::{Commit, Session};
use braid_shared::event::ToolCallResult;
use braid_shared::{AgentId, CallId, Event, Text, text};

/// The longest result where the window is large or unknown.
const MAX_BYTES: u64 = 32_000;
const MIN_BYTES: u64 = 2_000;

/// Records a result, unless the call has one.
pub fn add(commit: &mut Commit<'_>, result: ToolCallResult) {
    if let Some(call) = commit.call(result.tool_call_id).filter(|call| call.result.is_none()) {
        commit.add(call.agent, Event::ToolCallResult(result));
    }
}

/// The longest result that an agent is given whole: about an eighth of its window.
pub fn limit(session: &Session, reader: AgentId) -> usize {
    let model = session.read(|state| state.agent(reader).map(|agent| agent.model.clone()));
    let window = model.and_then(|model| session.0.windows.lock().get(&model).copied());
    window.map_or(MAX_BYTES, |tokens| (tokens / 2).clamp(MIN_BYTES, MAX_BYTES)) as usize
}

/// A result without secrets. If it is too long, its start and end, and the path of a file with the whole.
pub async fn fit(session: &Session, reader: AgentId, call: CallId, result: &str) -> Text {
    let (whole, limit) = (session.redact(result), limit(session, reader));
    if whole.len() <= limit {
        return whole;
    }
    let (blobs, content) = (session.blobs().clone(), whole.clone());
    let store =
        move || Ok(blobs.attach(&format!("{call}.txt"), content.as_bytes()).and_then(|file| blobs.publish(&file)));
    let rest = match blocking(store).await {
        Ok(Ok(path)) => format!("All {} bytes are in {}", whole.len(), path.display()),
        Ok(Err(error)) => format!("The rest could not be saved: {error}"),
        Err(error) => error.to_string(),
    };
    let half = limit.saturating_sub(rest.len() + 40) / 2;
    format!("{}\n[… The middle is left out. {rest}]\n{}", text::head(&whole, half), text::tail(&whole, half)).into()
}
