//! Works out whose request this is and at which turn, also after its history was compacted.

use crate::{AgentScript, Role, Script, Seen, ids};

const MARK: &str = "Scripted summary #";

/// The default summary. It names the agent and its next turn, for when nothing else of the history is kept.
pub fn summary(agent: Option<usize>, next_turn: usize) -> String {
    format!("{MARK}{}.{next_turn}: the work so far went as planned.", agent.map_or("any".into(), |at| at.to_string()))
}

fn summarised(seen: &Seen) -> Option<(Option<usize>, usize)> {
    let mut told = seen.messages.iter().rev().filter(|message| message.role == Role::User);
    let (_, mark) = told.find_map(|message| message.text.rsplit_once(MARK))?;
    let (agent, turn) = mark.split_once(':')?.0.split_once('.')?;
    Some((agent.parse().ok(), turn.parse().ok()?))
}

/// The index of the agent that this request is from.
pub fn agent(script: &Script, seen: &Seen) -> Option<usize> {
    let found = script.agents.iter().enumerate().filter_map(|(index, AgentScript { when, .. })| {
        // A transcript names its own task first, and the tasks that it delegated later.
        let at = seen.first_text().find(when)?;
        let position = if seen.is_summary() && !when.is_empty() { usize::MAX - at } else { 0 };
        Some((position, when.len(), index))
    });
    let remembered = summarised(seen).and_then(|(agent, _)| agent).filter(|&index| index < script.agents.len());
    remembered.or(found.max().map(|(.., index)| index))
}

/// How many replies the agent has had.
pub fn turn(agent: Option<&AgentScript>, seen: &Seen) -> usize {
    let replies: Vec<_> = seen.messages.iter().filter(|message| message.role == Role::Assistant).collect();
    let by_id = replies
        .iter()
        .rev()
        .enumerate()
        .find_map(|(later, reply)| Some(ids::turn_of(&reply.calls.first()?.id)? + 1 + later));
    let by_summary = || {
        let (_, next) = summarised(seen)?;
        let Some(last) = replies.last() else { return Some(next) };
        let mut steps = agent?.steps.iter().enumerate().skip(next.saturating_sub(1));
        steps.find(|(_, step)| step.text == last.text).map(|(turn, _)| turn + 1)
    };
    by_id.or_else(by_summary).unwrap_or(replies.len())
}
