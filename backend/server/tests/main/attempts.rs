//! Attempts that a person asks for over HTTP, with no main agent.
#![cfg(target_os = "linux")]

use crate::fixture::{Fixture, eventually, of_type};
use crate::server::refused;
use braid_testkit::{Script, bash, say};
use rustix::process::Signal;
use serde_json::json;

#[tokio::test]
async fn attempts_outlast_a_kill_in_their_checks_and_one_is_kept_after_another() {
    let script = Script::new().agent("attempt 1 of 2", [bash("echo short > a.txt"), say("Short.")]);
    let fixture = Fixture::new(script.agent("attempt 2 of 2", [bash("(echo long; echo er) > a.txt"), say("Long.")]));
    fixture.write("work/a.txt", "old\n");
    let server = fixture.serve(&[]).await;
    let session = server.session(json!({ "mode": "full" })).await;
    let (marks, gate) = (fixture.path("begun"), fixture.path("gate"));
    let check = format!(
        "mkdir litter && touch litter/x && echo >> {marks:?} && {{ test -e {gate:?} || sleep 600; }} && grep long a.txt"
    );
    let request = json!({ "prompt": "Rewrite a.txt", "attempts": 2, "check": check });
    assert_eq!(server.post(&format!("{session}/attempts"), request).await, json!({ "sub_agent_task_id": "c1" }));
    eventually(|| std::fs::read(&marks).is_ok_and(|lines| lines.len() == 2)).await;
    server.end(Signal::KILL).await;

    fixture.write("gate", "");
    let server = fixture.serve(&[]).await;
    server.post(&format!("{session}/resume"), json!({})).await;
    let (mut events, mut records) = (server.events(&session).await, Vec::new());
    while !of_type(&records, "tool_call_result").any(|record| record["tool_call_id"] == "c1") {
        records.extend(events.records_until("tool_call_result").await);
    }
    let check_of = |task: &str| {
        let result = of_type(&records, "tool_call_result").find(|record| record["tool_call_id"] == task).unwrap();
        result["attempt"]["check"]["exit_code"].clone()
    };
    assert_eq!([check_of("c2"), check_of("c3")], [1, 0]);
    assert_eq!((fixture.read("work/a.txt"), of_type(&records, "run_started").count()), ("old\n".into(), 0));

    let changes = server.get(&format!("{session}/changes?attempt=c3")).await;
    assert_eq!([&changes["count"], &changes["added"], &changes["removed"]], [1, 2, 1]);
    let keep = format!("{session}/keep");
    for (task, content) in [("c2", "short\n"), ("c3", "long\ner\n"), ("c3", "long\ner\n")] {
        server.post(&keep, json!({ "sub_agent_task_id": task })).await;
        assert_eq!(fixture.read("work/a.txt"), content);
    }
    let refusal = refused(server.posting(&keep, json!({ "sub_agent_task_id": "c1" })), 400).await;
    assert_eq!(refusal, "c1 is the whole group. Choose one of: c2, c3.");
}
