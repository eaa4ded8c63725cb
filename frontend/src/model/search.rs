//! Finds steps by their tool, arguments, result or the words that led to them, and sub-agents by name or status.

use super::Session;
use braid_shared::{AgentId, CallId, MAIN};
use serde_json::Value;

fn mentions(value: &Value, has: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => has(text),
        Value::Array(items) => items.iter().any(|item| mentions(item, has)),
        Value::Object(fields) => fields.values().any(|field| mentions(field, has)),
        _ => false,
    }
}

/// The first `limit` steps that hold `query`, in any letter case.
pub fn steps(session: &Session, query: &str, limit: usize) -> Vec<CallId> {
    let (state, query) = (&session.state, query.trim().to_lowercase());
    if query.is_empty() {
        return Vec::new();
    }
    let has = |text: &str| text.to_lowercase().contains(&query);
    let agents = std::iter::once(MAIN).chain(state.sub_agents.iter().copied().map(AgentId::Task));
    let calls = agents.filter_map(|id| state.agent(id)).flat_map(|agent| &agent.steps).filter_map(|id| state.call(*id));
    let found = calls.filter(|call| {
        has(&call.request.tool_name)
            || mentions(call.parameters(), &has)
            || call.result.as_ref().is_some_and(|result| has(&result.result))
            || session.reply_of(call).is_some_and(|it| it.calls.first() == Some(&call.id()) && has(&it.message.text))
    });
    found.map(|call| call.id()).take(limit).collect()
}

/// The first `limit` sub-agents whose name or status holds `query`, in any letter case.
pub fn sub_agents(session: &Session, query: &str, limit: usize) -> Vec<CallId> {
    let query = query.trim().to_lowercase();
    let matches = |task: &CallId| {
        session.state.agent(*task).is_some_and(|agent| {
            format!("{} {}", agent.name(), session.status(agent.id).label()).to_lowercase().contains(&query)
        })
    };
    session.state.sub_agents.iter().copied().filter(matches).take(limit).collect()
}
