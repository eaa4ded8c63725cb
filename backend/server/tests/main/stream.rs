//! The stream of events, and resuming it.

use crate::fixture::{Fixture, of_type, soon};
use crate::server::{Events, id, send};
use braid_testkit::{Script, call, say, task};
use serde_json::json;

#[tokio::test]
async fn a_stream_resumes_after_any_record_by_query_or_header() {
    let script = Script::new().agent("Begin", [task("A", "Look around"), say("Done.")]);
    let fixture = Fixture::new(script.agent("Look around", [call("ls", json!({})), say("Empty.")]));
    let server = fixture.serve(&[]).await;
    let session = server.say("Begin").await;
    let records = server.finished(&session).await;
    assert_eq!(records, fixture.journal(id(&session)));
    let calls =
        of_type(&records, "tool_call").map(|call| (call["tool_name"].as_str(), call["sub_agent_task_id"].as_str()));
    assert_eq!(calls.collect::<Vec<_>>(), [(Some("task"), None), (Some("ls"), Some("c1"))]);
    for seq in 0..=records.len() {
        let by_query = server.getting(&format!("{session}/events?after={seq}"));
        let by_header = server.getting(&format!("{session}/events?after=1")).header("last-event-id", seq);
        for request in [by_query, by_header] {
            assert_eq!(Events::open(request).await.records_until("caught_up").await, records[seq..]);
        }
    }
}

#[tokio::test]
async fn a_client_that_joins_mid_reply_gets_the_draft_and_can_stop_the_run() {
    let text = "你好 🌍\n\ndata: not a frame";
    let fixture = Fixture::new(Script::new().agent("", [say(text).paced(2, 1).pause("end")]));
    let server = fixture.serve(&[]).await;
    let session = server.say("Begin").await;
    fixture.model.reached("end").await;
    let (mut events, mut draft) = (server.events(&session).await, String::new());
    events.until("caught_up").await;
    while draft != text {
        draft += events.until("text_delta").await.pop().unwrap()["text"].as_str().unwrap();
    }
    server.post(&format!("{session}/stop"), json!({})).await;
    assert_eq!(events.until("run_finished").await.pop().unwrap()["outcome"], "cancelled");
}

#[tokio::test]
async fn a_quiet_stream_has_heartbeats_and_asks_proxies_not_to_buffer() {
    let fixture = Fixture::new(Script::new());
    let server = fixture.serve(&[]).await;
    let mut response = send(server.getting(&format!("{}/events?after=1", server.session(json!({})).await))).await;
    assert_eq!(response.headers()["x-accel-buffering"], "no");
    for expected in ["data: {\"type\":\"caught_up\"}\n\n", ":\n\n"] {
        assert_eq!(soon(response.chunk()).await.unwrap().unwrap(), expected);
    }
}

#[tokio::test]
async fn long_results_past_a_clients_limit_are_left_out_and_can_be_fetched_and_searched() {
    let read = |name: &str| call("read_file", json!({"file_path": name}));
    let steps = [read("a.txt"), read("b.txt"), read("short.txt"), task("A", "Report"), say("Done.")];
    let report = "A long report. ".repeat(400);
    let fixture = Fixture::new(Script::new().agent("Begin", steps).agent("Report", [say(&report)]));
    for (name, lines) in [("a.txt", 300), ("b.txt", 300), ("short.txt", 1)] {
        fixture.write(&format!("work/{name}"), format!("This is {name}\n").repeat(lines));
    }
    let server = fixture.serve(&[]).await;
    let session = server.say("Begin").await;
    let mut records = server.finished(&session).await;
    let result_of = |call: &str| records.iter().position(|it| it["result"].is_string() && it["tool_call_id"] == call);
    let (first, second) = (result_of("c1").unwrap(), result_of("c2").unwrap());

    let room = records[first]["result"].as_str().unwrap().len();
    let limited = server.getting(&format!("{session}/events?long_results={room}"));
    let whole = std::mem::replace(&mut records[second]["result"], json!(""));
    records[second]["left_out"] = json!(true);
    assert_eq!(Events::open(limited).await.records_until("caught_up").await, records);
    assert_eq!(server.get(&format!("{session}/results/c2")).await, json!({"result": whole}));
    assert_eq!(server.get(&format!("{session}/results?q=IS%20B.TXT")).await, json!({"tool_call_ids": ["c2"]}));

    // Results that can no longer be read do not hide the rest of the session.
    let mut open = server.events(&session).await;
    open.until("caught_up").await;
    fixture.write(&format!("data/sessions/{}/session.json", id(&session)), "[]");
    (records[first]["result"], records[first]["left_out"]) = (json!(""), json!(true));
    assert_eq!(server.events(&session).await.records_until("caught_up").await, records);
}
