//! Builds the sessions that the tests export.

use braid_shared::{Record, State};
use serde_json::{Value, json};
use std::sync::Arc;

/// The records of events, each given as its JSON, a second apart. A reply and its calls, which are recorded together,
/// have one time.
pub fn records(events: Value) -> Vec<Arc<Record>> {
    let mut at = 0;
    let record = |(seq, mut event): (u64, Value)| {
        if event["type"] != "tool_call" || event["origin"]["retry"] == true || event["member"].is_number() {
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

/// A batch that the user starts, in which one item fails and is tried again, and then two attempts, of which one is kept.
pub fn groups() -> Vec<Arc<Record>> {
    let usage = json!({"input": 100, "output": 10, "micro_usd": 1500});
    let member = |group, id, index, prompt| json!({"type": "tool_call", "sub_agent_task_id": group, "tool_call_id": id, "tool_name": "task", "member": index, "parameters": {"description": prompt, "prompt": prompt}});
    let started = |id| json!({"type": "agent_started", "sub_agent_task_id": id, "model": "p/small"});
    let reply = |id, text| json!({"type": "assistant_message", "sub_agent_task_id": id, "text": text, "usage": usage});
    let result = |group, id, text, is_error| json!({"type": "tool_call_result", "sub_agent_task_id": group, "tool_call_id": id, "tool_name": "task", "result": text, "is_error": is_error});
    let attempt = |id, exit_code| {
        let mut result = result("c5", id, "Done.", false);
        result["attempt"] =
            json!({"added": 3, "removed": 1, "check": {"exit_code": exit_code, "output": "", "duration_ms": 1}});
        result
    };
    records(json!([
        {"type": "session_started", "version": 2, "id": "s", "settings": braid_shared::Settings::default()},
        {"type": "tool_call", "tool_call_id": "c1", "tool_name": "batch", "group": "batch", "by_user": true, "parameters": {"description": "Count", "prompt": "{item}"}},
        {"type": "batch_started", "sub_agent_task_id": "c1", "items": ["a|b", "<c>", "d"], "output_file": "count.csv"},
        member("c1", "c2", 0, "a|b"),
        member("c1", "c3", 1, "<c>"),
        started("c2"),
        reply("c2", "1"),
        result("c1", "c2", "1", false),
        {"type": "batch_paused", "sub_agent_task_id": "c1"},
        result("c1", "c3", "No.", true),
        {"type": "batch_resumed", "sub_agent_task_id": "c1"},
        {"type": "batch_retried", "sub_agent_task_id": "c1", "items": [1]},
        {"type": "batch_moved", "sub_agent_task_id": "c1", "output_file": "count-2.csv"},
        member("c1", "c4", 1, "<c>"),
        result("c1", "c4", "No again.", true),
        {"type": "tool_call_result", "tool_call_id": "c1", "tool_name": "batch", "result": "Stopped.", "is_error": true, "outcome": "cancelled"},
        {"type": "user_message", "text": "Speed it up"},
        {"type": "run_started"},
        {"type": "inbox_read"},
        {"type": "assistant_message", "usage": usage},
        {"type": "tool_call", "tool_call_id": "c5", "tool_name": "task", "group": "attempts", "parameters": {"description": "Faster", "prompt": "Faster", "attempts": 2}},
        member("c5", "c6", 0, "Faster"),
        member("c5", "c7", 1, "Faster"),
        started("c6"),
        started("c7"),
        reply("c7", "Done."),
        {"type": "tool_call", "sub_agent_task_id": "c7", "tool_call_id": "c8", "tool_name": "bash", "parameters": {"command": "make test"}, "checks": {}},
        {"type": "tool_call_result", "sub_agent_task_id": "c7", "tool_call_id": "c8", "tool_name": "bash", "result": "12 passed", "is_error": false, "exit_code": 0},
        attempt("c7", 0),
        attempt("c6", 1),
        {"type": "tool_call_result", "tool_call_id": "c5", "tool_name": "task", "result": "Two attempts.", "is_error": false},
        {"type": "attempt_kept", "sub_agent_task_id": "c5", "task_id": "c7"},
        {"type": "run_finished", "outcome": "completed"},
    ]))
}
