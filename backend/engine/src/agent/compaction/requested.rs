//! Summarising the main agent's whole conversation, between runs, because the user asks for it.

use crate::agent::{Exit, Run, setup, unless_stopped};
use crate::error::{Error, Result};
use crate::handle::Handle;
use braid_shared::{ContextProblem, Reason};

/// Bounds the pieces that are summarised at a time, for a model whose window nobody knows. One too large is halved.
const ASSUMED_WINDOW: u64 = 128_000;

/// Records a summary in place of all that the agent has read and said. Dropping the future records nothing.
pub async fn compact_on_request(handle: &Handle, session: &str, focus: &str) -> Result<()> {
    match compact(handle, session, focus).await {
        Ok(true) => Ok(()),
        Ok(false) | Err(Exit::Paused(Reason::Context { problem: ContextProblem::SummaryTooLong })) => {
            Err(Error::Conflict("The conversation is too short to gain from a summary.".into()))
        }
        Err(Exit::Paused(reason) | Exit::Failed(reason)) => Err(Error::Conflict(reason.to_string())),
        Err(_) => Err(Error::Closed),
    }
}

/// Says whether there was anything to summarise.
async fn compact(handle: &Handle, session: &str, focus: &str) -> Result<bool, Exit> {
    let run = Run::default();
    let config = run.config(handle).await?;
    let first_entry = handle.read(|_, agent| agent.entries.len());
    unless_stopped(handle, config.model.look_up_limits()).await?;
    let (mut worker, _) = setup::prepare(handle, session, &run, config, first_entry).await?;
    worker.hold_results().await;
    // In a window of nothing, no entry is kept whole.
    let Some(mut cut) = worker.cut(0) else { return Ok(false) };
    if !focus.trim().is_empty() {
        cut.transcript += &format!("User, about this summary: {focus}\n");
    }
    worker.compact(cut, worker.window().unwrap_or(ASSUMED_WINDOW)).await?;
    Ok(true)
}
