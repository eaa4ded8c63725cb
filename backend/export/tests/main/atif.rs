//! Writing ATIF. The browser tests check real exports against the format's own validator.

use crate::atif;
use crate::session::{delegation, import, records};
use braid_shared::state::{Entry, SessionStatus};
use braid_shared::{Record, State};
use serde_json::{Value, json};
use std::sync::Arc;

fn export(records: &[Arc<Record>]) -> Value {
    atif(&"s".parse().unwrap(), records)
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

/// What the page shows of each agent and its calls, a line for each fact.
fn facts(state: &State) -> Vec<String> {
    let mut facts = vec![format!("{:?}", (&state.title, state.usage, state.created_at, &state.todos))];
    for agent in state.sub_agents.iter().map(|id| state.agent(*id).unwrap()).chain([&state.main]) {
        let times = (agent.queued_at, agent.started_at, agent.ended_at);
        let steps = (agent.finished_steps, &agent.steps, agent.origin, &agent.retries);
        let kind = (agent.id, &agent.description, &agent.model, agent.isolated);
        facts.push(format!("{:?}", (kind, agent.status, agent.pause.is_some(), times, steps, agent.usage)));
        facts.push(format!("{:?}", (agent.member, &agent.group)));
        facts.extend(agent.entries.iter().map(|entry| match entry {
            Entry::Input(input) => format!("{:?}", (input.source, &input.text, &input.news)),
            Entry::Reply(reply) => {
                format!("{:?}", (reply.at, &reply.model, &reply.message.text, reply.message.usage, &reply.calls))
            }
            Entry::Compacted(compacted) => compacted.summary.to_string(),
            // An import has it as a notice.
            Entry::Rewound(rewind) => format!("(Notice, {:?}, None)", rewind.describe()),
            other => format!("{other:?}"),
        }));
        facts.extend(agent.inbox.iter().map(|input| format!("unread: {}", input.text)));
        for call in agent.steps.iter().map(|id| state.call(*id).unwrap()) {
            let result = call.result.as_ref().map(|it| (&it.result, it.ending(), &it.merge, &it.attempt, it.withdrawn));
            let approvals: Vec<_> = call.approvals.iter().map(|id| state.approval(*id).unwrap()).collect();
            let marks = (call.request.background, call.unsandboxed, &call.edited, &call.process_ended);
            let answered: Vec<_> = approvals.iter().filter(|asked| asked.answer.is_some()).collect();
            facts.push(format!("{:?}", (&call.request.parameters, call.ended_at, result, marks, answered)));
        }
    }
    facts
}

/// Three turns, with the background, the queue, approvals, a summary, a pause, a crash and a continued sub-agent.
fn long_day() -> Vec<Arc<Record>> {
    let usage = json!({"input": 100, "output": 10, "cache_written": 5, "micro_usd": 1500});
    let task = |id, name: &str| json!({"type": "tool_call", "tool_call_id": id, "tool_name": "task", "parameters": {"description": name, "prompt": name}});
    let result = |id, text| json!({"type": "tool_call_result", "tool_call_id": id, "tool_name": "task", "result": text, "is_error": false});
    let (mut background, mut continued) = (task("c1", "Slow"), task("c4", "More"));
    background["background"] = true.into();
    continued["origin"] = json!({"task_id": "c1", "entries": 4});
    records(json!([
        {"type": "session_started", "version": 2, "id": "s", "settings": braid_shared::Settings::default()},
        {"type": "renamed", "title": "Day"},
        {"type": "user_message", "text": "Begin"},
        {"type": "run_started"},
        {"type": "agent_started", "model": "p/big"},
        {"type": "inbox_read"},
        {"type": "assistant_message", "usage": usage},
        background,
        {"type": "assistant_message", "text": "Started."},
        {"type": "run_finished", "outcome": "completed"},
        {"type": "agent_started", "sub_agent_task_id": "c1", "model": "p/small", "isolated": true},
        {"type": "assistant_message", "sub_agent_task_id": "c1", "usage": usage},
        {"type": "tool_call", "sub_agent_task_id": "c1", "tool_call_id": "c2", "tool_name": "bash", "parameters": {"command": "a"}},
        {"type": "approval_requested", "sub_agent_task_id": "c1", "approval_id": "a1", "tool_call_id": "c2", "reason": "Asks", "grant": "network", "detail": "a"},
        {"type": "approval_resolved", "sub_agent_task_id": "c1", "approval_id": "a1", "answer": {"decision": "edit", "parameters": {"command": "b", "timeout": null}}},
        {"type": "tool_call_result", "sub_agent_task_id": "c1", "tool_call_id": "c2", "tool_name": "bash", "result": "", "is_error": false, "exit_code": 3, "usage": usage},
        {"type": "compacted", "sub_agent_task_id": "c1", "summary": "So far", "kept_from": 1, "usage": usage},
        {"type": "agent_paused", "sub_agent_task_id": "c1", "reason": braid_shared::Reason::TokenBudget { tokens: 9 }},
        {"type": "agent_resumed", "sub_agent_task_id": "c1"},
        {"type": "assistant_message", "sub_agent_task_id": "c1", "text": "Slow is done."},
        result("c1", "Slow is done."),
        {"type": "run_started"},
        {"type": "inbox_read"},
        {"type": "run_finished", "outcome": "paused", "message": "No budget."},
        {"type": "user_message", "text": "Go on"},
        {"type": "run_started"},
        {"type": "inbox_read"},
        {"type": "assistant_message"},
        task("c3", "Queued"),
        continued,
        {"type": "agent_started", "sub_agent_task_id": "c4", "model": "p/small"},
        {"type": "interrupted", "message": "It died."},
        {"type": "run_started"},
        {"type": "assistant_message", "sub_agent_task_id": "c4", "text": "More is done."},
        result("c4", "More is done."),
        result("c3", "It never began."),
        {"type": "run_finished", "outcome": "cancelled"},
    ]))
}

#[test]
fn an_export_at_any_moment_imports_with_the_same_facts() {
    for session in [delegation(), long_day(), crate::session::groups()] {
        for moment in 2..=session.len() {
            let (original, file) = (State::from_records(&session[..moment]), export(&session[..moment]));
            let imported = import(&file);
            assert_eq!(facts(&imported), facts(&original), "after record {moment}");
            let status = original.status();
            assert_eq!(
                imported.status(),
                if status == SessionStatus::Running { SessionStatus::Interrupted } else { status }
            );
        }
    }
}

#[test]
fn the_time_between_runs_is_not_work() {
    let runs = |records: &[Arc<Record>]| {
        let as_json = records.iter().map(|record| serde_json::to_value(record).unwrap());
        let of_runs =
            as_json.filter(|it| ["run_started", "run_finished", "interrupted"].iter().any(|kind| it["type"] == *kind));
        of_runs.map(|record| (record["type"].clone(), record["at"].clone())).collect::<Vec<_>>()
    };
    let imported = braid_export::import_atif(export(&long_day()).to_string().as_bytes()).unwrap();
    assert_eq!(runs(&imported.into_iter().map(Arc::new).collect::<Vec<_>>()), runs(&long_day()));
}
