//! Builds the sessions that the tests export.

use braid_shared::{Record, State};
use serde_json::{Value, json};
use std::sync::Arc;

/// The records of events, each given as its JSON, a second apart. A reply and its calls, which are recorded together,
/// have one time.
pub fn records(events: Value) -> Vec<Arc<Record>> {
    let mut at = 0;
    let record = |(seq, mut event): (u64, Value)| {
        if event["type"] != "tool_call" || event["origin"]["retry"] == true {
            at = 1_800_000_000_000 + seq * 1000;
        }
        (event["seq"], event["at"]) = (seq.into(), at.into());
        Arc::new(Record::from_json(&event.to_string()).unwrap())
    };
    (1..).zip(serde_json::from_value::<Vec<Value>>(events).unwrap()).map(record).collect()
}

pub fn fold(events: Value) -> State {
    State::from_records(&records(events))
}

pub fn import(file: &Value) -> State {
    let mut state = State::default();
    braid_export::import_atif(file.to_string().as_bytes())
        .unwrap()
        .iter()
        .for_each(|record| assert_eq!(state.apply(record), None));
    state
}

/// Two sub-agents at once. One fails, and the user retries it.
pub fn delegation() -> Vec<Arc<Record>> {
    let usage = json!({"input": 100, "output": 10, "cached": 40, "micro_usd": 1500});
    let task = |id, name: &str| json!({"type": "tool_call", "tool_call_id": id, "tool_name": "task", "parameters": {"description": name, "prompt": format!("Count {name}.")}});
    let mut retry = task("c5", "pears");
    retry["origin"] = json!({"task_id": "c2", "entries": 2, "retry": true});
    records(json!([
        {"type": "session_started", "version": 1, "id": "s", "settings": braid_shared::Settings::default()},
        {"type": "user_message", "text": "Count the fruit"},
        {"type": "run_started"},
        {"type": "agent_started", "model": "p/big"},
        {"type": "inbox_read"},
        {"type": "assistant_message", "text": "Splitting.", "reasoning": "Two kinds.", "usage": usage},
        task("c1", "apples"),
        task("c2", "pears"),
        {"type": "agent_started", "sub_agent_task_id": "c1", "model": "p/small"},
        {"type": "agent_started", "sub_agent_task_id": "c2", "model": "p/small"},
        {"type": "assistant_message", "sub_agent_task_id": "c2", "usage": usage},
        {"type": "tool_call", "sub_agent_task_id": "c2", "tool_call_id": "c3", "tool_name": "bash", "parameters": "{oops"},
        {"type": "assistant_message", "sub_agent_task_id": "c1", "usage": usage},
        {"type": "tool_call", "sub_agent_task_id": "c1", "tool_call_id": "c4", "tool_name": "read_file", "parameters": {"file_path": "a.txt", "limit": null}},
        {"type": "tool_call_result", "sub_agent_task_id": "c2", "tool_call_id": "c3", "tool_name": "bash", "result": "Invalid.", "is_error": true},
        {"type": "tool_call_result", "tool_call_id": "c2", "tool_name": "task", "result": "It failed.", "is_error": true, "outcome": "failed"},
        {"type": "tool_call_result", "sub_agent_task_id": "c1", "tool_call_id": "c4", "tool_name": "read_file", "result": "```\n三", "is_error": false},
        {"type": "assistant_message", "sub_agent_task_id": "c1", "text": "Three apples.", "usage": usage},
        {"type": "tool_call_result", "tool_call_id": "c1", "tool_name": "task", "result": "Three apples.", "is_error": false, "outcome": "completed"},
        retry,
        {"type": "agent_started", "sub_agent_task_id": "c5", "model": "p/big"},
        {"type": "assistant_message", "sub_agent_task_id": "c5", "text": "Two pears.", "usage": usage},
        {"type": "tool_call_result", "tool_call_id": "c5", "tool_name": "task", "result": "Two pears.", "is_error": false, "outcome": "completed"},
        {"type": "assistant_message", "text": "Five.", "usage": usage},
        {"type": "run_finished", "outcome": "completed"},
    ]))
}
