//! Showing the user a large batch's first results and what the rest would cost, and asking whether to go on.

use super::output::{Unfinished, rows};
use super::report::line;
use super::{own_call, read};
use crate::agent::policy::Need;
use crate::agent::{Exit, approval, unless_stopped};
use crate::handle::Handle;
use braid_shared::event::{Decision, Verdict};
use braid_shared::group::Group;
use braid_shared::state::{Approval, Call};
use braid_shared::{Ask, BATCH, Grant, State, money};
use braid_tools::Preview;

/// How many items end before anything is concluded from them, and how many the user is shown at most.
const SAMPLE: usize = 3;
const SHOWN: usize = 8;

/// A batch of more items than this works on no more than are shown, until it has its sample.
const CAUTIOUS_ABOVE: usize = 100;

/// The user is asked if what is left comes to more than one of these. Tokens count only where there is no price.
const MANY_ITEMS: usize = 1_000;
const MUCH_MICRO_USD: u64 = 1_000_000;
const MANY_TOKENS: u64 = 5_000_000;

/// How many members may be at work before the user has agreed.
pub fn width(group: &Group, max_parallel: usize) -> usize {
    let is_sampling = group.ended_members < SAMPLE && group.members.len() > CAUTIOUS_ABOVE;
    if is_sampling { max_parallel.min(SHOWN) } else { max_parallel }
}

pub fn is_due(state: &State, group: &Group) -> bool {
    let Some(forecast) = state.forecast(group).filter(|_| group.ended_members >= SAMPLE) else { return false };
    let is_costly = forecast.micro_usd.map_or(forecast.tokens() > MANY_TOKENS, |cost| cost > MUCH_MICRO_USD);
    is_costly || group.pending.len() > MANY_ITEMS
}

/// The question that a batch has put to the user.
pub fn asked<'a>(state: &'a State, batch: &Call) -> Option<&'a Approval> {
    batch.approvals.iter().filter_map(|id| state.approval(*id)).find(|asked| asked.request.ask == Some(Ask::Batch))
}

/// Asks, unless an earlier process has, and waits. Any answer but an approval stops the batch.
pub async fn ask(handle: &Handle) -> Result<(), Exit> {
    let call = handle.read(|state, batch| own_call(state, batch).clone());
    if handle.read(|state, _| asked(state, &call).is_none()) {
        let need = Need { ask: Ask::Batch, grant: Grant::Tool(BATCH.into()) };
        approval::request(handle, call.id(), &[need], &Preview::text(read(handle, detail)), false);
    }
    let answer = handle.until(|state| asked(state, state.call(call.id())?)?.answer.clone());
    match unless_stopped(handle, answer).await??.decision {
        Verdict::Approve => Ok(()),
        _ => Err(Exit::Cancelled),
    }
}

/// Settles a question that an earlier process asked, where nobody is there to answer it now.
/// That is no approval, so the whole budget holds.
pub fn withdraw(handle: &Handle) {
    let id = handle.read(|state, batch| Some(asked(state, own_call(state, batch))?.request.approval_id));
    if let Some(id) = id {
        handle.resolve(id, Decision { message: "Nobody is there to answer.".into(), ..Verdict::Respond.into() });
    }
}

fn detail(state: &State, group: &Group) -> String {
    let forecast = state.forecast(group).unwrap_or_default();
    let cost = forecast.micro_usd.map_or_else(|| format!("{} tokens", forecast.tokens()), money::display);
    let first: Vec<String> = rows(state, group, Unfinished::LeftOut).take(SHOWN).map(|row| line(&row)).collect();
    let left = group.pending.len();
    let within = state.items_within(state.settings.budget.without_default(), group);
    let limit =
        within.map(|count| format!(" Your budget would pause it after about {count} more.")).unwrap_or_default();
    format!(
        "The first results:\n{}\n\nThe {left} items that are left would take about {cost}.{limit}",
        first.join("\n")
    )
}
