//! What the agent that started a batch is told. Its length does not depend on the number of items.

use super::output::{Unfinished, rows};
use super::{own_call, question};
use braid_shared::event::Verdict;
use braid_shared::group::Group;
use braid_shared::state::Agent;
use braid_shared::{Outcome, Reason, State, text};
use braid_tools::batch::Row;
use std::fmt::Write;

const SHOWN_RESULTS: usize = 3;
const SHOWN_FAILURES: usize = 4;
const ITEM_BYTES: usize = 50;
const RESULT_BYTES: usize = 130;
const REMARK_BYTES: usize = 200;

/// `problem` is why the output file does not have the last rows.
pub fn words(
    state: &State,
    batch: &Agent,
    outcome: Outcome,
    reason: Option<&Reason>,
    problem: Option<String>,
) -> String {
    let started = batch.group.as_deref().and_then(|group| Some((group, group.batch.as_ref()?)));
    let (group, started) = match (started, reason) {
        (Some((group, started)), _) if group.ended_members > 0 || reason.is_none() => (group, started),
        (_, Some(reason)) => return format!("The batch did not start. {reason}"),
        (_, None) => return "The user stopped the batch before it started.".into(),
    };
    let mut text = opening(state, batch, outcome, reason) + &counts(group);
    if let Some(problem) = problem {
        let _ = write!(text, "\nThe output file could not be written: {}", text::headline(&problem, REMARK_BYTES));
    }
    let _ = write!(text, "\nThe rows are in {}", started.output_file);
    text += &other_changes(state, batch, group);

    let results = rows(state, group, Unfinished::LeftOut).filter(|row| row.result.is_ok());
    let failures = rows(state, group, Unfinished::LeftOut).filter(|row| row.result.is_err());
    let results: Vec<String> = results.take(SHOWN_RESULTS).map(|row| line(&row)).collect();
    let failures: Vec<String> = failures.take(SHOWN_FAILURES).map(|row| line(&row)).collect();
    for (heading, lines) in [("The first results", results), ("The first without one", failures)] {
        if !lines.is_empty() {
            let _ = write!(text, "\n\n{heading}:\n{}", lines.join("\n"));
        }
    }
    text
}

fn opening(state: &State, batch: &Agent, outcome: Outcome, reason: Option<&Reason>) -> String {
    let answer = question::asked(state, own_call(state, batch)).and_then(|asked| asked.answer.as_ref());
    match (outcome, reason, answer.filter(|answer| answer.decision == Verdict::Reject && !answer.message.is_empty())) {
        (Outcome::Completed, ..) => String::new(),
        (_, Some(reason), _) => format!("The batch failed. {}\n", text::headline(&reason.to_string(), REMARK_BYTES)),
        (_, None, Some(answer)) => format!("The user stopped the batch, and said: {}\n", answer.message),
        (_, None, None) => "The user stopped the batch.\n".into(),
    }
}

fn counts(group: &Group) -> String {
    let (all, tally) = (group.members.len(), group.tally);
    let mut text = format!("{} of {all} items completed, {} failed", tally.completed, tally.failed);
    for (count, label) in [(tally.cancelled, "stopped"), (all - tally.ended(), "not run")] {
        if count > 0 {
            let _ = write!(text, ", {count} {label}");
        }
    }
    text + "."
}

/// What the members did to files, as counts, since a list would grow with the items.
fn other_changes(state: &State, batch: &Agent, group: &Group) -> String {
    let own = &own_call(state, batch).changes;
    let changed = state.net_changes(batch.changes.iter().copied().filter(|place| own.binary_search(place).is_err()));
    let merges = group.members.iter().filter_map(|member| state.call((*member)?)?.result.as_ref()?.merge.as_ref());
    let in_conflict = merges.filter(|merge| !merge.conflicts.is_empty()).count();
    let counts = [("Files that its sub-agents changed", changed.len()), ("Items with merge conflicts", in_conflict)];
    counts.iter().filter(|(_, count)| *count > 0).map(|(label, count)| format!("\n{label}: {count}")).collect()
}

/// A row as one short line of a list.
pub fn line(row: &Row) -> String {
    let (Ok(result) | Err(result)) = &row.result;
    let result = text::head(result, 2 * RESULT_BYTES).replace('\n', " ");
    format!("- {}: {}", text::headline(&row.item, ITEM_BYTES), text::headline(&result, RESULT_BYTES))
}
