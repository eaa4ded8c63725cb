//! Finds steps, in any agent, by their tool, arguments, result or the words that led to them.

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
    let has = |text: &str| text.to_lowercase().contains(&query);
    let agents = std::iter::once(MAIN).chain(state.sub_agents.iter().copied().map(AgentId::Task));
    let calls = agents.filter_map(|id| state.agent(id)).flat_map(|agent| &agent.steps).filter_map(|id| state.call(*id));
    let found = calls.filter(|call| {
        has(&call.request.tool_name)
            || mentions(call.parameters(), &has)
            || call.result.as_ref().is_some_and(|result| has(&result.result))
            || session.reply_of(call).is_some_and(|it| it.calls.first() == Some(&call.id()) && has(&it.message.text))
    });
    found.map(|call| call.id()).take(if query.is_empty() { 0 } else { limit }).collect()
}
