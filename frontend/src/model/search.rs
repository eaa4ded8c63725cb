//! Finds steps by their tool, arguments, result, files or the words that led to them, and lists sub-agents.

use super::Session;
use braid_shared::state::Call;
use braid_shared::{CallId, Millis, Text};
use serde_json::Value;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A step that holds what was searched for.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Hit {
    /// Its call.
    pub call: CallId,
    /// The first file of that name that it changed, if any.
    pub file: Option<Text>,
}

/// What a search has found by now.
#[derive(PartialEq)]
pub struct Found {
    /// The oldest first.
    pub hits: Vec<Hit>,
    /// Absent while the server is still looking, and otherwise whether it could.
    pub completion: Option<Result<(), String>>,
}

/// A search that keeps up with its session. It reads a step again only while that can still change.
pub struct StepSearch {
    query: String,
    limit: usize,
    unread: CallId,
    unfinished: Vec<CallId>,
    found: BTreeMap<CallId, Option<Text>>,
}

impl StepSearch {
    /// A search for at most `limit` steps that hold `query`, in any letter case.
    pub fn new(query: &str, limit: usize) -> Self {
        let query = query.trim().to_lowercase();
        Self { query, limit, unread: CallId(1), unfinished: Vec::new(), found: BTreeMap::new() }
    }

    /// What the server has to look for, since it alone has some results, and a number that grows with those.
    pub fn for_server(&self, session: &Session) -> Option<(&str, usize)> {
        let left_out = session.state.long_results().filter(|result| result.left_out).count();
        (left_out > 0 && !self.query.is_empty()).then_some((&self.query, left_out))
    }

    /// The steps that hold the query by now, oldest first, with those that the server has found.
    pub fn hits(&mut self, session: &Session, of_server: &[CallId]) -> Vec<Hit> {
        if self.query.is_empty() {
            return Vec::new();
        }
        for call in std::mem::take(&mut self.unfinished).into_iter().filter_map(|id| session.state.call(id)) {
            self.read(call, session);
        }
        while self.found.len() < self.limit
            && let Some(call) = session.state.call(self.unread)
        {
            self.unread.0 += 1;
            if call.step.is_some() {
                self.read(call, session);
            }
        }
        for id in of_server.iter().filter(|id| session.state.call(**id).is_some_and(|call| call.step.is_some())) {
            self.found.entry(*id).or_default();
        }
        self.found.iter().take(self.limit).map(|(call, file)| Hit { call: *call, file: file.clone() }).collect()
    }

    fn read(&mut self, call: &Call, session: &Session) {
        let state = &session.state;
        if call.result.is_none() || state.processes.contains_key(&call.id()) {
            self.unfinished.push(call.id());
        }
        let has = |text: &str| text.to_lowercase().contains(&self.query);
        let changes = call.changes.iter().filter_map(|at| state.history.get(*at)).flat_map(|it| &it.files.changes);
        let file = changes.map(|change| &change.path).find(|path| has(path)).cloned();
        let is_hit = file.is_some()
            || has(&call.request.tool_name)
            || mentions(call.parameters(), &has)
            || call.result.as_ref().is_some_and(|result| has(&result.result.text()))
            || session.reply_of(call).is_some_and(|it| it.calls.first() == Some(&call.id()) && has(&it.message.text));
        if is_hit {
            self.found.insert(call.id(), file);
        }
    }
}

fn mentions(value: &Value, has: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => has(text),
        Value::Array(items) => items.iter().any(|item| mentions(item, has)),
        Value::Object(fields) => fields.values().any(|field| mentions(field, has)),
        _ => false,
    }
}

/// How a list of sub-agents is sorted.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Order {
    /// In the order of their calls.
    Called,
    /// The longest at work first.
    Slowest,
    /// The most tokens first.
    MostTokens,
}

/// The first `limit` sub-agents whose name or status holds `query`, in any letter case. A group stands for its members.
pub fn sub_agents(session: &Session, query: &str, order: Order, now: Millis, limit: usize) -> Vec<CallId> {
    let query = query.trim().to_lowercase();
    let agents = session.tabs.iter().filter_map(|task| session.state.agent(*task));
    let mut found: Vec<_> = agents
        .filter(|agent| {
            format!("{} {}", agent.name(), session.status(agent.id).label()).to_lowercase().contains(&query)
        })
        .collect();
    found.sort_by_key(|agent| match order {
        Order::Called => Reverse(0),
        Order::Slowest => Reverse(session.work_time(agent.id, now).unwrap_or_default()),
        Order::MostTokens => Reverse(agent.usage.tokens()),
    });
    found.into_iter().filter_map(|agent| agent.id.task()).take(limit).collect()
}
