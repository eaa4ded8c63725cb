//! The server's state, and the decision on each request: which refusal, or which reply.

use crate::protocol::{self, Plan};
use crate::workload::Tally;
use crate::{Fail, Protocol, Script, Seen, Step, choose, rules, say};
use serde_json::Value;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use tokio::sync::watch;

/// Everything that a test can wait on.
pub type Shared = watch::Sender<Stage>;

#[derive(Default)]
pub struct Stage {
    pub script: Script,
    pub requests: Vec<Seen>,
    /// Refusals that show a fault in the client or the script.
    pub violations: Vec<String>,
    pub released: HashSet<String>,
    pub arrivals: HashMap<String, usize>,
    pub tally: Tally,
    /// Each reply holds a clone while it streams.
    pub streaming: Arc<()>,
    /// By agent, task and turn. Summaries are counted together.
    attempts: HashMap<Option<(Option<usize>, String, usize)>, u32>,
    /// The turn that each agent would ask for next.
    next_turn: HashMap<Option<usize>, usize>,
    cached: HashSet<u64>,
}

impl Stage {
    pub fn new(script: Script) -> Self {
        Self { script, ..Self::default() }
    }

    pub fn answer(&mut self, protocol: Protocol, key: Option<&str>, body: Value) -> Result<Plan, Fail> {
        let mut seen = Seen { protocol, model: protocol::text(&body["model"]).into(), ..Seen::default() };
        let read = protocol.read(body, self.script.dialect, &mut seen).and_then(|()| rules::check(&seen));
        let plan = read.map_err(|why| self.violation(why, protocol)).and_then(|()| self.plan(key, &mut seen));
        if self.script.workload.is_none() {
            seen.refused = plan.as_ref().err().map(|fail| format!("{} {}", fail.status, protocol.error_body(fail)));
            self.requests.push(seen);
        }
        plan
    }

    fn violation(&mut self, why: String, protocol: Protocol) -> Fail {
        let refusal = protocol.refusal(400, &why);
        self.violations.push(why);
        refusal
    }

    fn plan(&mut self, key: Option<&str>, seen: &mut Seen) -> Result<Plan, Fail> {
        let protocol = seen.protocol;
        let agent = choose::agent(&self.script, seen);
        seen.agent = agent.map(|index| self.script.agents[index].when.clone());
        seen.turn = choose::turn(agent.map(|index| &self.script.agents[index]), seen);

        self.admit(protocol, key)?;
        if self.script.max_concurrent.is_some_and(|most| Arc::strong_count(&self.streaming) > most) {
            return Err(protocol.refusal(429, "Too many concurrent requests."));
        }
        if self.script.text_only && seen.messages.iter().any(|message| message.images > 0) {
            return Err(protocol.refusal(400, "This model does not support image input."));
        }
        let tokens = seen.tokens();
        if let Some(window) = self.script.context_window.filter(|&window| tokens > window) {
            return Err(protocol.overflow(tokens, window));
        }

        // Whatever the client adds to the first message, such as a summary, follows a blank line.
        let task = seen.first_text().split("\n\n").next().unwrap_or_default();
        let attempt = (!seen.is_summary()).then(|| (agent, task.into(), seen.turn));
        let attempts = self.attempts.entry(attempt).or_default();
        seen.attempt = std::mem::replace(attempts, *attempts + 1);

        let mut step = self.step(agent, seen).map_err(|why| self.violation(why, protocol))?;
        let failures = step.fail.as_ref().map_or(0, |fail| fail.times.unwrap_or(u32::MAX));
        if let Some(fail) = step.fail.take().filter(|_| seen.attempt < failures) {
            return Err(fail);
        }
        step.fault = step.fault.filter(|_| step.fault_times.is_none_or(|times| seen.attempt - failures < times));
        if !seen.is_summary() {
            self.next_turn.insert(agent, seen.turn + 1);
        }
        let mut plan = Plan::new(step, seen, self.script.dialect, tokens);
        plan.stamped = self.script.workload.as_ref().is_some_and(|workload| workload.stamped);
        if protocol == Protocol::Messages {
            self.use_cache(seen, &mut plan);
        }
        Ok(plan)
    }

    pub fn admit(&self, protocol: Protocol, key: Option<&str>) -> Result<(), Fail> {
        if self.script.api_key.as_deref().is_some_and(|expected| key != Some(expected)) {
            // Real servers quote the key too, and a client must not pass that on.
            return Err(protocol.refusal(401, &format!("Incorrect API key provided: {}", key.unwrap_or("none"))));
        }
        Ok(())
    }

    fn step(&mut self, agent: Option<usize>, seen: &Seen) -> Result<Step, String> {
        if let Some(step) = self.script.answer.as_ref().and_then(|answer| answer(seen)) {
            return Ok(step);
        }
        if seen.is_summary() {
            let next_turn = self.next_turn.get(&agent).copied().unwrap_or(0);
            return Ok(self.script.summary.clone().unwrap_or_else(|| say(choose::summary(agent, next_turn))));
        }
        if let Some(workload) = &self.script.workload {
            return workload.step(seen, &mut self.tally);
        }
        let agent = agent.ok_or_else(|| format!("no agent in the script matches {:?}", seen.first_text()))?;
        let agent = &self.script.agents[agent];
        let step = agent.steps.get(seen.turn).or(agent.steps.last().filter(|_| agent.repeat));
        step.cloned().ok_or_else(|| format!("the script for {:?} has no turn {}", agent.when, seen.turn))
    }

    /// Reads the longest marked prefix that an earlier request wrote, and writes the rest up to the last marker.
    fn use_cache(&mut self, seen: &Seen, plan: &mut Plan) {
        let prefixes = seen.prefixes();
        let hit = seen.cache_marks.iter().filter(|&&end| self.cached.contains(&prefixes[end])).max();
        let tokens = |end: Option<&usize>| end.map_or(0, |&end| seen.tokens_before(end));
        plan.cached = tokens(hit);
        plan.cache_written = tokens(seen.cache_marks.iter().max()) - plan.cached;
        plan.prefix = prefixes[seen.messages.len()];
        self.cached.extend(seen.cache_marks.iter().map(|&end| prefixes[end]));
    }
}

#[cfg(test)]
mod tests;
