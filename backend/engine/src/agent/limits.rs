//! What is checked before each model call: the budget, the turn limit, cut replies and repeated calls.

use super::{Exit, Worker};
use braid_shared::event::Notice;
use braid_shared::state::{Entry, Reply, Source};
use braid_shared::{Event, State};

const CUT_REPLIES_ALLOWED: usize = 3;
const REPEATS_TO_WARN: usize = 3;
const REPEATS_TO_STOP: usize = 6;

const WORK_SMALLER: &str = "Your reply hit the output limit, so none of its tool calls ran and nothing was written. \
    Go on in smaller pieces: write a short file first and add to it with edits.";
const GO_ON: &str = "Your last reply was cut short. Go on.";
const STOP_REPEATING: &str = "You have made the same call several times with the same result. \
    Do something else, or report what blocks you. If you keep repeating it you will be stopped.";

impl Worker<'_> {
    pub(super) fn check_limits(&self) -> Result<(), Exit> {
        let warning = self.read(|state, agent| {
            let own = &agent.entries[agent.inherited()..];
            if let Some(limit) = self.profile.max_turns.filter(|limit| replies(own).count() >= *limit as usize) {
                return Err(Exit::from(format!("It reached its limit of {limit} turns.")));
            }
            let is_from_user = |entry: &Entry| matches!(entry, Entry::Input(input) if input.source == Source::User);
            let recent = &agent.entries[self.began_at..];
            let recent = &recent[recent.iter().rposition(is_from_user).unwrap_or(0)..];
            let warning = stuck(state, recent)?.filter(|_| matches!(recent.last(), Some(Entry::Reply(_))));
            // A request must not end with the model's own words, as it would when a cut reply is resumed.
            let last = agent.last_said();
            let dangles = matches!(last, Some(Entry::Reply(reply)) if reply.calls.is_empty()) && agent.inbox.is_empty();
            let warning = warning.or(dangles.then_some(GO_ON));
            over_budget(state).map_or(Ok(warning), |why| Err(Exit::Suspended(why.into())))
        })?;
        if let Some(text) = warning {
            self.commit(|commit| commit.add(self.id, Event::Notice(Notice { text: text.into() })));
        }
        Ok(())
    }
}

pub fn over_budget(state: &State) -> Option<String> {
    let (budget, used) = (state.settings.budget, state.run_usage);
    let tokens = budget.tokens.filter(|limit| used.tokens() >= *limit).map(|limit| format!("{limit} tokens"));
    let money = budget.micro_usd.filter(|limit| used.micro_usd.is_some_and(|spent| spent >= *limit));
    let limit = tokens.or(money.map(|limit| format!("${:.2}", limit as f64 / 1e6)))?;
    Some(format!("This run has used its budget of {limit}. Resume to allow as much again, or stop."))
}

/// The newest first.
fn replies(entries: &[Entry]) -> impl Iterator<Item = &Reply> {
    entries.iter().rev().filter_map(|entry| if let Entry::Reply(reply) = entry { Some(&**reply) } else { None })
}

/// A warning for an agent that is getting nowhere, or its end if it has been warned.
fn stuck(state: &State, entries: &[Entry]) -> Result<Option<&'static str>, String> {
    let cut = replies(entries).take_while(|reply| reply.message.incomplete).count();
    let latest = replies(entries).next().filter(|reply| !reply.calls.is_empty());
    let repeats =
        latest.map_or(0, |latest| replies(entries).take_while(|reply| same_calls(state, reply, latest)).count());
    match (cut, repeats) {
        (CUT_REPLIES_ALLOWED.., _) => Err(format!(
            "The model hit its output limit {cut} times in a row. Raise max_output, or ask for less at once."
        )),
        (_, REPEATS_TO_STOP..) => Err(format!(
            "It was stopped because it made the same call {repeats} times with the same result. Its work is kept."
        )),
        (1.., _) => Ok(Some(WORK_SMALLER)),
        (_, REPEATS_TO_WARN) => Ok(Some(STOP_REPEATING)),
        _ => Ok(None),
    }
}

fn same_calls(state: &State, a: &Reply, b: &Reply) -> bool {
    let essence = |id| {
        let call = state.call(id)?;
        // A sub-agent's failure names its id, which differs each time.
        let result = call
            .result
            .as_ref()
            .map(|result| result.result.rsplit_once("[task_id: ").map_or(&*result.result, |cut| cut.0));
        Some((&call.request.tool_name, call.parameters(), result))
    };
    a.calls.len() == b.calls.len() && a.calls.iter().zip(&b.calls).all(|(a, b)| essence(*a) == essence(*b))
}
