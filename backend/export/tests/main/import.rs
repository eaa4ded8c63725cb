//! Reading ATIF as other agents write it.

use crate::session::import;
use braid_export::import_atif;
use braid_shared::state::{Entry, SessionStatus};
use braid_shared::{AgentId, CallId, MAIN, State};
use serde_json::{Value, json};

fn trajectory(id: &str, steps: Value, children: Value) -> Value {
    let agent = json!({"name": "other", "version": "2.0", "model_name": "m"});
    json!({"schema_version": "ATIF-v1.7", "trajectory_id": id, "agent": agent, "steps": steps, "subagent_trajectories": children})
}

fn step(calls: &[(&str, &str)], results: Value) -> Value {
    let calls: Vec<_> =
        calls.iter().map(|(id, name)| json!({"tool_call_id": id, "function_name": name, "arguments": {}})).collect();
    json!({"source": "agent", "message": "", "tool_calls": calls, "observation": {"results": results}})
}

fn worker(id: &str) -> Value {
    let steps =
        json!([{"source": "user", "message": format!("Do {id}")}, {"source": "agent", "message": format!("Did {id}")}]);
    trajectory(id, steps, Value::Null)
}

/// An agent's history, a line for each input, reply and call.
fn story(state: &State, agent: AgentId) -> Vec<String> {
    let mut lines = Vec::new();
    for entry in &state.agent(agent).unwrap().entries {
        match entry {
            Entry::Input(input) => lines.push(format!("{:?}: {}", input.source, input.text)),
            Entry::Reply(reply) => {
                lines.extend((!reply.message.text.is_empty()).then(|| reply.message.text.to_string()));
                let calls = reply.calls.iter().map(|id| state.call(*id).unwrap());
                lines.extend(
                    calls.map(|call| format!("{} → {}", call.request.tool_name, call.result.as_ref().unwrap().result)),
                );
            }
            other => panic!("unexpected {other:?}"),
        }
    }
    lines
}

#[test]
fn any_call_with_a_trajectory_becomes_a_sub_agent() {
    let refer = |ids: &[&str]| ids.iter().map(|id| json!({"trajectory_id": id})).collect::<Vec<_>>();
    let parts = json!([{"type": "text", "text": "Look"}, {"type": "image", "source": {"media_type": "image/png", "path": "a.png"}}]);
    let steps = json!([
        {"source": "system", "message": "Be kind", "timestamp": "2026-05-01T10:00:00"},
        {"source": "user", "message": parts, "timestamp": "2026-05-01T12:00:05+02:00"},
        step(&[("x", "spawn"), ("y", "fan_out")], json!([
            {"source_call_id": "y", "content": "Both done", "subagent_trajectory_ref": refer(&["b", "c"])},
            {"source_call_id": "x", "subagent_trajectory_ref": refer(&["a"])},
        ])),
        step(&[("z", "task")], json!([{"source_call_id": "z", "subagent_trajectory_ref": [{"trajectory_id": "a", "trajectory_path": "a.json"}]}])),
    ]);
    let state = import(&trajectory("root", steps, json!(["a", "b", "c", "unmentioned"].map(worker))));
    let expected = [
        "Notice: Be kind",
        "User: Look\n[image: a.png]",
        "task → Did a",
        "fan_out → Both done",
        "task → Did b",
        "task → Did c",
        "task → The file holds no result for this call.",
        "Notice: A sub-agent's steps are in another file: a.json",
        "task → Did unmentioned",
    ];
    assert_eq!(story(&state, MAIN), expected);
    let tabs: Vec<_> = state.sub_agents.iter().map(|id| state.agent(*id).unwrap().name()).collect();
    assert_eq!(tabs, ["Do a", "Do b", "Do c", "Do unmentioned"]);
    assert_eq!(story(&state, CallId(1).into()), ["Brief: Do a", "Did a"]);
    assert_eq!((state.status(), state.imported_from.as_deref()), (SessionStatus::Idle, Some("other 2.0")));
    assert_eq!((state.created_at, state.updated_at), (1_777_629_600_000, 1_777_629_605_000));
}

#[test]
fn a_result_is_only_given_to_a_call_when_that_is_certain() {
    let steps = json!([
        step(&[("1", "one")], json!([{"content": "mine"}])),
        step(
            &[("", "left"), ("", "right")],
            json!([{"source_call_id": "", "content": "l"}, {"source_call_id": "", "content": "r"}])
        ),
        step(
            &[("1", "up"), ("2", "down")],
            json!([{"content": "the screen"}, {"source_call_id": "2", "content": "a"}, {"source_call_id": "2", "content": "b"}])
        ),
    ]);
    let none = "up → The file holds no result for this call.";
    assert_eq!(
        story(&import(&trajectory("root", steps, Value::Null)), MAIN),
        ["one → mine", "left → l", "right → r", none, "down → a\nb", "Notice: the screen"]
    );
}

#[test]
fn a_file_reads_the_same_however_it_is_saved() {
    let file = trajectory(
        "r",
        json!([{"source": "user", "message": "你好", "timestamp": "2026-05-01T10:00:00Z"}]),
        Value::Null,
    );
    let saved = format!("\u{feff}\n{file:#}\n").replace('\n', "\r\n");
    let clean = import_atif(file.to_string().as_bytes()).unwrap();
    assert_eq!(import_atif(saved.as_bytes()).unwrap(), clean);
    assert_eq!(import_atif(&saved.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap(), clean);
}

#[test]
fn counts_may_be_written_as_floats_or_text() {
    let metrics = json!({"prompt_tokens": 1200.0, "completion_tokens": "34", "cached_tokens": null});
    let usage = import(&trajectory("r", json!([{"source": "agent", "metrics": metrics}]), Value::Null)).usage;
    assert_eq!(usage, braid_shared::Usage { input: 1200, output: 34, ..Default::default() });
}

#[test]
fn what_cannot_be_imported_says_why() {
    let mut newer = worker("a");
    newer["schema_version"] = "ATIF-v2.0".into();
    let link =
        |id: usize| json!([step(&[], json!([{"subagent_trajectory_ref": [{"trajectory_id": (id + 1).to_string()}]}]))]);
    let chain: Vec<_> = (1..100).map(|id| trajectory(&id.to_string(), link(id), Value::Null)).collect();
    for (file, why) in [
        (newer.to_string(), "\"ATIF-v2.0\""),
        (trajectory("r", json!([{"source": "robot"}]), Value::Null).to_string(), "steps[0].source: unknown variant"),
        (format!("{}\n{}", worker("a"), worker("b")), "trailing characters at line 2"),
        (trajectory("0", link(0), chain.into()).to_string(), "nested more than 32 deep"),
    ] {
        let error = import_atif(file.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
    let latin: Vec<_> = worker("caf#").to_string().bytes().map(|byte| if byte == b'#' { 0xe9 } else { byte }).collect();
    assert!(import_atif(&latin).unwrap_err().to_string().contains("not UTF-8"));
}

/// A file with one step, in which `"BULK"` stands for a list of `count` items.
fn with_bulk(step: Value, item: &str, count: usize) -> String {
    let bulk = format!("[{}{item}]", format!("{item},").repeat(count - 1));
    trajectory("r", json!([step]), Value::Null).to_string().replace(r#""BULK""#, &bulk)
}

#[test]
fn too_many_values_are_refused_wherever_they_are() {
    let call = |arguments| json!([{"tool_call_id": "1", "function_name": "f", "arguments": arguments}]);
    for (step, item, count) in [
        (json!({"source": "agent", "message": "BULK"}), "0", 2_000_000),
        (json!({"source": "agent", "metrics": {"prompt_tokens": "BULK"}}), "0", 2_000_000),
        (json!({"source": "agent", "tool_calls": call(json!({"metrics": {"logprobs": "BULK"}}))}), "0", 2_000_000),
        (json!({"source": "agent", "extra": "BULK"}), "{}", 400_000),
        (json!({"source": "agent", "observation": {"results": "BULK"}}), "{}", 400_000),
    ] {
        let imported = import_atif(with_bulk(step.clone(), item, count).as_bytes());
        assert!(matches!(imported, Err(braid_export::Error::TooManyValues)), "{step}");
    }
}

#[test]
fn token_ids_do_not_count_toward_the_limit() {
    let step = json!({"source": "agent", "message": "Hi", "metrics": {"prompt_token_ids": "BULK"}});
    let records = import_atif(with_bulk(step, "0", 2_000_001).as_bytes()).unwrap();
    let records: Vec<_> = records.into_iter().map(Into::into).collect();
    assert_eq!(story(&State::from_records(&records), MAIN), ["Hi"]);
}

#[test]
fn a_long_model_name_is_not_multiplied_by_the_steps() {
    let steps = json!([{"source": "agent", "model_name": "short"}, {"source": "agent"}]);
    let mut file = trajectory("r", steps, Value::Null);
    file["agent"]["model_name"] = "m".repeat(10_000).into();
    assert_eq!(*import(&file).main.model, "m".repeat(200));
}

#[test]
fn another_agents_first_times_and_totals_are_kept() {
    let at = |second: u32, source: &str| json!({"source": source, "message": "Hi", "timestamp": format!("1970-01-01T00:00:{second:02}Z")});
    let mut child = trajectory("a", json!([at(20, "user"), at(25, "agent")]), Value::Null);
    child["final_metrics"] = json!({"total_prompt_tokens": 30, "total_completion_tokens": 3, "total_cost_usd": 0.25});
    let mut call =
        step(&[("x", "spawn")], json!([{"source_call_id": "x", "subagent_trajectory_ref": [{"trajectory_id": "a"}]}]));
    (call["timestamp"], call["metrics"]) = (at(5, "")["timestamp"].clone(), json!({"prompt_tokens": 100}));
    let mut file = trajectory("root", json!([at(1, "user"), call, at(30, "agent"), at(50, "user")]), json!([child]));
    file["final_metrics"] = json!({"total_prompt_tokens": 130, "total_completion_tokens": 10, "total_cost_usd": 1.0});

    let state = import(&file);
    let child = state.agent(CallId(1)).unwrap();
    assert_eq!((child.queued_at, child.started_at, child.ended_at), (5000, Some(20_000), Some(25_000)));
    let spent = |usage: braid_shared::Usage| (usage.input, usage.output, usage.micro_usd);
    assert_eq!([child.usage, state.usage].map(spent), [(30, 3, Some(250_000)), (130, 13, Some(1_000_000))]);
    let records = import_atif(file.to_string().as_bytes()).unwrap();
    let runs = records.iter().filter(|record| record.event == braid_shared::Event::RunStarted);
    assert_eq!(runs.map(|record| record.at).collect::<Vec<_>>(), [1000, 50_000]);

    let again = crate::atif(&1.into(), &records.into_iter().map(Into::into).collect::<Vec<_>>());
    assert_eq!(import(&again).usage, state.usage);
}
