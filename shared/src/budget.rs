//! What a run has spent of its budget.
//!
//! The default limit of tokens is a guard against work that runs away. A batch whose cost the user has seen and agreed
//! to is not such work, so that much does not count toward it. A limit that the user has set counts everything.

use crate::fold::Folded;
use crate::group::Group;
use crate::{AgentId, Budget, Reason, State, Usage};

impl Budget {
    /// The limits that hold even for a batch that the user has agreed to: all but the default.
    pub fn without_default(self) -> Self {
        Self { tokens: self.tokens.filter(|_| self.tokens != Self::default().tokens), ..self }
    }
}

impl State {
    /// The limit of the budget that this run has reached, if it has.
    pub fn exhausted_budget(&self) -> Option<Reason> {
        let Budget { tokens, micro_usd } = self.settings.budget.without_zeros();
        let tokens = tokens.filter(|limit| self.counted_tokens() >= *limit);
        let money = micro_usd.filter(|limit| self.run_usage.micro_usd.is_some_and(|spent| spent >= *limit));
        tokens.map(|tokens| Reason::TokenBudget { tokens }).or(money.map(|micro_usd| Reason::MoneyBudget { micro_usd }))
    }

    /// About how many of a batch's pending items there is room for within `budget`, unless there is room for all.
    pub fn items_within(&self, budget: Budget, group: &Group) -> Option<usize> {
        let (budget, forecast) = (budget.without_zeros(), self.forecast(group)?);
        let within = |limit: Option<u64>, spent: u64, needed: u64| {
            let room = Some(limit?.saturating_sub(spent)).filter(|room| *room < needed)?;
            Some((room.saturating_mul(group.pending.len() as u64) / needed) as usize)
        };
        let by_tokens = within(budget.tokens, self.counted_tokens(), forecast.tokens());
        let by_money = within(budget.micro_usd, self.run_usage.micro_usd.unwrap_or(0), forecast.micro_usd.unwrap_or(0));
        by_tokens.into_iter().chain(by_money).min()
    }

    fn counted_tokens(&self) -> u64 {
        let is_default = self.settings.budget.without_default().tokens.is_none();
        self.run_usage.tokens().saturating_sub(if is_default { self.run_agreed_tokens } else { 0 })
    }

    pub(crate) fn renew_budget(&mut self) {
        self.run_usage = Usage::default();
        self.run_agreed_tokens = 0;
    }

    /// The user has agreed to a batch's forecast. That comes from a few items, so it may turn out half as much again.
    pub(crate) fn agree_to_forecast(&mut self, batch: AgentId) -> Folded {
        let tokens = self.group(batch).and_then(|group| self.forecast(group)).unwrap_or_default().tokens();
        let group = self.group_mut(batch)?;
        group.approved = true;
        group.agreed_tokens = tokens.saturating_add(tokens / 2);
        Ok(())
    }

    pub(crate) fn spend_budget(&mut self, agent: AgentId, usage: Usage) -> Folded {
        self.run_usage += usage;
        if let Some(batch) = self.batch_above(agent) {
            let left = &mut self.group_mut(batch)?.agreed_tokens;
            let agreed = usage.tokens().min(*left);
            *left -= agreed;
            self.run_agreed_tokens = self.run_agreed_tokens.saturating_add(agreed);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::event::{ApprovalResolved, BatchStarted, GroupKind, ToolCall, Verdict};
    use crate::{AgentId, ApprovalId, BATCH, Budget, CallId, Event, MAIN, Record, Settings, State, TASK, Usage};
    use serde_json::json;

    const ID: CallId = CallId(1);
    const MILLION: u64 = 1_000_000;

    fn add(state: &mut State, agent: impl Into<AgentId>, event: Event) {
        let record = Record { seq: state.seq + 1, at: 0, agent: agent.into(), more: false, event };
        assert_eq!(state.apply(&record), None);
    }

    fn do_item(state: &mut State, index: usize, tokens: u64) {
        let id = state.next_call_ids().next().unwrap();
        let call = ToolCall { member: Some(index), ..ToolCall::new(id, TASK, json!({})) };
        add(state, ID, Event::ToolCall(call.clone()));
        add(state, id, Event::UsageReported(Usage { input: tokens, ..Usage::default() }));
        add(state, ID, Event::ToolCallResult(call.result("", false)));
    }

    /// A batch of 101 items, whose first took a million tokens, and whose question has been answered.
    fn answered(budget: Budget, verdict: Verdict) -> State {
        let mut state = State::default();
        add(&mut state, MAIN, Event::SettingsChanged(Settings { budget, ..Settings::default() }));
        let call = ToolCall { group: Some(GroupKind::Batch), by_user: true, ..ToolCall::new(ID, BATCH, json!({})) };
        add(&mut state, MAIN, Event::ToolCall(call));
        let items = vec!["x".into(); 101];
        let started = BatchStarted { source: "".into(), items, columns: Vec::new(), output_file: "".into() };
        add(&mut state, ID, Event::BatchStarted(started.into()));
        do_item(&mut state, 0, MILLION);
        let approval_id = ApprovalId(1);
        let question = json!({
            "approval_id": approval_id, "tool_call_id": ID, "ask": "batch", "reason": "", "detail": "", "grant": "network",
        });
        add(&mut state, ID, Event::ApprovalRequested(serde_json::from_value(question).unwrap()));
        add(&mut state, ID, Event::ApprovalResolved(ApprovalResolved { approval_id, answer: verdict.into() }));
        state
    }

    /// How many more items of this size start before the budget is used up.
    fn items_done(mut state: State, tokens: u64) -> usize {
        let mut done = 0;
        while done < 100 && state.exhausted_budget().is_none() {
            done += 1;
            do_item(&mut state, done, tokens);
        }
        done
    }

    #[test]
    fn a_batch_that_the_user_agreed_to_passes_the_default_budget_unless_it_costs_far_more() {
        assert_eq!(items_done(answered(Budget::default(), Verdict::Approve), MILLION), 100);
        assert_eq!(items_done(answered(Budget::default(), Verdict::Approve), 10 * MILLION), 17);
    }

    #[test]
    fn the_users_own_budget_holds_and_so_does_the_default_when_nobody_agreed() {
        let own = Budget { tokens: Some(30 * MILLION), micro_usd: None };
        for (budget, verdict, room) in [(own, Verdict::Approve, 29), (Budget::default(), Verdict::Respond, 19)] {
            let state = answered(budget, verdict);
            assert_eq!(state.items_within(budget, state.group(ID).unwrap()), Some(room));
            assert_eq!(items_done(state, MILLION), room);
        }
    }
}
