//! Writing ATIF. The browser tests check real exports against the format's own validator.

use crate::session::{delegation, import};
use braid_export::atif;
use braid_shared::State;
use serde_json::{Value, json};

fn export(state: &State) -> Value {
    atif(&"s".parse().unwrap(), state)
}

#[test]
fn each_sub_agent_is_a_trajectory_that_its_call_refers_to() {
    let file = export(&delegation());
    let results = file["steps"].as_array().unwrap().iter().filter_map(|step| step["observation"]["results"].as_array());
    let references: Vec<_> =
        results.flatten().map(|result| &result["subagent_trajectory_ref"][0]["trajectory_id"]).collect();
    let embedded: Vec<_> =
        file["subagent_trajectories"].as_array().unwrap().iter().map(|child| &child["trajectory_id"]).collect();
    assert_eq!(references, ["s-c1", "s-c2", "s-c5"]);
    assert_eq!(embedded, references);
    assert_eq!(
        file["subagent_trajectories"][0]["steps"][1],
        json!({
            "step_id": 2, "timestamp": "2027-01-15T08:00:13.000Z", "source": "agent", "model_name": "p/small", "message": "",
            "tool_calls": [{"tool_call_id": "c4", "function_name": "read_file", "arguments": {"file_path": "a.txt", "limit": null}}],
            "observation": {"results": [{
                "source_call_id": "c4", "content": "```\n三", "extra": {"is_error": false, "ended_at": "2027-01-15T08:00:17.000Z"},
            }]},
            "metrics": {
                "prompt_tokens": 100, "completion_tokens": 10, "cached_tokens": 40, "cost_usd": 0.0015,
                "extra": {"ttft_ms": 0, "duration_ms": 0},
            },
        })
    );
}

#[test]
fn what_a_retry_takes_over_is_marked_and_not_counted_twice() {
    let file = export(&delegation());
    let retry = &file["subagent_trajectories"][2];
    let marks = |step: &Value| (step["is_copied_context"] == true, step.get("metrics").is_some());
    let steps: Vec<_> = retry["steps"].as_array().unwrap().iter().map(marks).collect();
    assert_eq!(steps, [(true, false), (true, false), (false, true)]);
    assert_eq!(retry["final_metrics"]["total_prompt_tokens"], 100);
    assert_eq!(file["final_metrics"]["extra"]["with_subagents"]["total_prompt_tokens"], 600);
}

#[test]
fn agents_that_worked_at_once_are_imported_interleaved() {
    let records = braid_export::import_atif(export(&delegation()).to_string().as_bytes()).unwrap();
    assert!((1..).zip(&records).all(|(seq, record)| record.seq == seq));
    let replies = records.iter().filter(|record| matches!(record.event, braid_shared::Event::AssistantMessage(_)));
    let speakers: Vec<_> = replies.filter_map(|record| Some(record.agent.task()?.0)).take(3).collect();
    assert_eq!(speakers, [2, 1, 1]);
}

#[test]
fn an_export_imports_as_the_same_work() {
    let outline = |state: &State| {
        let agents = state.sub_agents.iter().map(|id| state.agent(*id).unwrap()).chain([&state.main]);
        let agents = agents.map(|agent| {
            (
                agent.description.clone(),
                agent.status,
                agent.usage,
                agent.answer().cloned(),
                agent.ended_at.filter(|_| agent.id.task().is_some()),
            )
        });
        (state.title.clone(), state.usage, agents.collect::<Vec<_>>())
    };
    let original = delegation();
    assert_eq!(outline(&import(&export(&original))), outline(&original));
}
