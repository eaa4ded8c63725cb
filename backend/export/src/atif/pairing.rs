//! Works out which of a step's results belongs to which of its calls.

use super::format::{Call, Observed, Reference, Step, plain};
use serde_json::Value;
use std::collections::{HashMap, VecDeque};

/// A call with its results, or a result that no call accounts for.
#[derive(Default)]
pub(super) struct Action {
    pub call: Option<Call>,
    pub results: Vec<Observed>,
}

impl Action {
    pub(super) fn text(&self) -> Option<String> {
        let texts: Vec<_> =
            self.results.iter().filter_map(|result| result.content.as_ref()).map(Some).map(plain).collect();
        (!texts.is_empty()).then(|| texts.join("\n"))
    }

    pub(super) fn references(&self) -> impl Iterator<Item = &Reference> {
        self.results.iter().flat_map(|result| result.subagent_trajectory_ref.iter().flatten())
    }

    pub(super) fn extra(&self, name: &str) -> &Value {
        self.results.last().map_or(&Value::Null, |result| &result.extra[name])
    }
}

/// Takes the calls and results out of a step: its calls in order, then the results that are left over.
pub(super) fn actions(step: &mut Step) -> Vec<Action> {
    let (mut actions, mut indexes) = (Vec::new(), HashMap::<String, VecDeque<usize>>::new());
    for call in step.tool_calls.take().into_iter().flatten() {
        indexes.entry(call.tool_call_id.clone()).or_default().push_back(actions.len());
        actions.push(Action { call: Some(call), results: Vec::new() });
    }
    let mut loose = Vec::new();
    for result in step.observation.take().into_iter().flat_map(|observation| observation.results) {
        // Calls that share an id take its results in turn.
        let waiting = result.source_call_id.as_ref().and_then(|id| indexes.get_mut(id));
        match waiting.and_then(|indexes| if indexes.len() > 1 { indexes.pop_front() } else { indexes.front().copied() })
        {
            Some(index) => actions[index].results.push(result),
            None => loose.push(result),
        }
    }
    // Some agents leave the id out. The pairing is then only certain for one call and one result.
    if let ([only], [result]) = (actions.as_mut_slice(), loose.as_slice())
        && only.results.is_empty()
        && result.source_call_id.is_none()
    {
        only.results.append(&mut loose);
    }
    actions.extend(loose.into_iter().map(|result| Action { call: None, results: vec![result] }));
    actions
}
