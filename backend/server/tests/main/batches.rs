//! The routes of a batch that has no main agent.

use crate::fixture::Fixture;
use crate::server::{refused, send};
use braid_testkit::{Script, say};
use serde_json::json;

#[tokio::test]
async fn a_program_starts_a_batch_retries_what_failed_and_downloads_the_rows() {
    let fixture =
        Fixture::new(Script::new().agent("Greet Ada", [say("=Hi")]).agent("Greet Bo", [say("Yo").fail(400, 1)]));
    let server = fixture.serve(&[]).await;
    let session = server.session(json!({})).await;
    let (batches, mut events) = (format!("{session}/batches"), server.events(&session).await);
    let batch = |items| json!({ "description": "Greetings", "prompt": "Greet {item}", "items": items });
    let why = refused(server.posting(&batches, batch(json!([]))), 400).await;
    assert_eq!(why, "The list cannot be used, because it has no items.");

    assert_eq!(server.post(&batches, batch(json!(["Ada", "Bo"]))).await, json!({ "sub_agent_task_id": "c1" }));
    while events.next_of("tool_call_result").await["tool_call_id"] != "c1" {}
    refused(server.posting(&format!("{batches}/c1/pause"), json!({})), 409).await;
    refused(server.posting(&format!("{batches}/c2/retry"), json!({})), 404).await;
    assert_eq!(server.post(&format!("{batches}/c1/retry"), json!({})).await, json!({ "sub_agent_task_id": "c4" }));
    while events.next_of("tool_call_result").await["tool_call_id"] != "c4" {}

    let rows = send(server.getting(&format!("{batches}/c1/rows?format=csv"))).await.text().await.unwrap();
    assert_eq!(rows.lines().collect::<Vec<_>>(), ["item,result,error", "Ada,'=Hi,", "Bo,Yo,"]);
    assert_eq!((fixture.read("work/greetings.csv"), fixture.model.requests().len()), (rows, 3));
}
