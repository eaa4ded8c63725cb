//! What is checked before each model call: the budget, the turn limit, cut or blank replies, and repeated calls.

use super::{Exit, Worker};
use braid_shared::event::AssistantMessage;
use braid_shared::state::{Agent, Entry, Reply, Source};
use braid_shared::{CallId, News, Reason, ResultText, State};

const CUT_REPLIES_ALLOWED: usize = 3;
const BLANK_REPLIES_ALLOWED: usize = 3;
const REPEATS_TO_WARN: usize = 3;
const REPEATS_TO_STOP: usize = 6;

impl Worker<'_> {
    pub(super) fn check_limits(&self) -> Result<(), Exit> {
        let warning = self.handle.read(|state, agent| {
            self.check_turns(agent).map_err(Exit::Failed)?;
            let warning = check_progress(state, agent, self.first_entry).map_err(Exit::Failed)?;
            self.check_budget(state).map(|()| warning)
        })?;
        warning.into_iter().for_each(|warning| self.handle.tell(warning));
        Ok(())
    }

    fn check_turns(&self, agent: &Agent) -> Result<(), Reason> {
        let taken = || replies(&agent.entries[agent.inherited()..]).count();
        match self.profile.max_turns {
            Some(turns) if taken() >= turns as usize => Err(Reason::TurnLimit { turns }),
            _ => Ok(()),
        }
    }

    pub(super) fn check_budget(&self, state: &State) -> Result<(), Exit> {
        if state.settings.budget.without_zeros().micro_usd.is_some() && !self.model.has_prices() {
            return Err(Exit::until_mended(self.handle.id, Reason::NoPrices { model: self.model.name().into() }));
        }
        state.exhausted_budget().map_or(Ok(()), |reason| Err(Exit::Paused(reason)))
    }
}

/// Whether a reply that ended properly has neither words nor calls.
pub fn is_blank(message: &AssistantMessage, calls: usize) -> bool {
    calls == 0 && !message.incomplete && message.text.trim().is_empty()
}

/// The newest first.
fn replies(entries: &[Entry]) -> impl Iterator<Item = &Reply> {
    entries.iter().rev().filter_map(|entry| if let Entry::Reply(reply) = entry { Some(&**reply) } else { None })
}

/// A warning for an agent that is getting nowhere, or its end if it has been warned. A word from the user starts afresh.
fn check_progress(state: &State, agent: &Agent, first_entry: usize) -> Result<Option<News>, Reason> {
    let is_from_user = |entry: &Entry| matches!(entry, Entry::Input(input) if input.source == Source::User);
    let recent = &agent.entries[first_entry..];
    let recent = &recent[recent.iter().rposition(is_from_user).unwrap_or(0)..];

    let blank = replies(recent).take_while(|reply| is_blank(&reply.message, reply.calls.len())).count();
    if blank >= BLANK_REPLIES_ALLOWED {
        return Err(Reason::NoAnswer { times: blank });
    }
    let cut = replies(recent).take_while(|reply| reply.message.incomplete).count();
    let repeats = match replies(recent).next() {
        Some(latest) if !latest.calls.is_empty() => {
            replies(recent).take_while(|it| same_calls(state, it, latest)).count()
        }
        _ => 0,
    };
    let has_just_replied = matches!(recent.last(), Some(Entry::Reply(_)));
    // A request must not end with the model's own words, as it would when a stopped reply is resumed.
    let ends_in_own_words = matches!(agent.last_said(), Some(Entry::Reply(reply)) if reply.calls.is_empty());
    match (cut, repeats) {
        (CUT_REPLIES_ALLOWED.., _) => Err(Reason::OutputLimit { times: cut }),
        (_, REPEATS_TO_STOP..) => Err(Reason::Repeating { times: repeats }),
        (1.., _) if has_just_replied => Ok(Some(News::OutputLimit)),
        (_, REPEATS_TO_WARN) if has_just_replied => Ok(Some(News::Repeating)),
        _ => Ok((ends_in_own_words && agent.inbox.is_empty()).then_some(News::CutShort)),
    }
}

fn same_calls(state: &State, a: &Reply, b: &Reply) -> bool {
    let essence = |id: CallId| {
        let call = state.call(id)?;
        let result = call.result.as_ref();
        // The report of a sub-agent that failed names its id, which differs each time.
        let text = match state.agent(id) {
            Some(sub_agent) => sub_agent.answer().cloned().map(ResultText::from),
            None => result.map(|result| result.result.clone()),
        };
        Some((&call.request.tool_name, call.parameters(), text, result.map(|result| (result.outcome, &result.reason))))
    };
    a.calls.len() == b.calls.len() && a.calls.iter().zip(&b.calls).all(|(a, b)| essence(*a) == essence(*b))
}
