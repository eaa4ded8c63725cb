//! Asks for approvals on the terminal.

use super::{progress::label, terminal::note};
use braid_engine::Session;
use braid_shared::event::{Decision, Verdict};
use rustix::termios::{QueueSelector, tcflush};
use std::io::{self, IsTerminal};

const CHOICES: &str = "y = approve, a = allow for this session, n [REASON] = reject, r TEXT = respond, e JSON = edit";

/// Whether a person can see a question and answer it.
pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Settles every request that waits, oldest first. Other agents work on meanwhile.
pub async fn settle_pending(session: &Session) -> anyhow::Result<()> {
    while let Some((id, question)) = session.read(|state| {
        let approval = state.approval(*state.pending_approvals.first()?)?;
        let (agent, request) = (label(state, approval.agent), &approval.request);
        Some((request.approval_id, format!("\n{agent} {}:\n{}\n", request.reason, request.detail.trim_end())))
    }) {
        match session.decide(id, ask(&question).await?).await {
            Err(braid_engine::Error::Invalid(why) | braid_engine::Error::Conflict(why)) => note(&why),
            decided => decided?,
        }
    }
    Ok(())
}

async fn ask(question: &str) -> anyhow::Result<Decision> {
    let nobody = Decision { message: "Nobody is there to approve this.".into(), ..Verdict::Reject.into() };
    if !can_ask() {
        return Ok(nobody);
    }
    // What was typed before the question appeared is no answer to it.
    tcflush(io::stdin(), QueueSelector::IFlush)?;
    note(question);
    loop {
        note(CHOICES);
        let Some(line) = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await? else { return Ok(nobody) };
        if let Some(decision) = parse(line?.trim()) {
            return Ok(decision);
        }
    }
}

fn parse(line: &str) -> Option<Decision> {
    let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
    Some(match (word.to_lowercase().as_str(), rest.trim()) {
        ("y" | "yes", "") => Verdict::Approve.into(),
        ("a", "") => Decision { for_session: true, ..Verdict::Approve.into() },
        ("n" | "no", reason) => Decision { message: reason.into(), ..Verdict::Reject.into() },
        ("r", text) if !text.is_empty() => Decision { message: text.into(), ..Verdict::Respond.into() },
        ("e", json) => Decision { parameters: Some(serde_json::from_str(json).ok()?), ..Verdict::Edit.into() },
        _ => return None,
    })
}
