//! What a running command asks: to connect to a host, or to change a protected file.

use crate::fixture::{Fixture, USER_CONFIG, background, has_sandbox, of_type};
use crate::server::{Events, Server, accepted, refused};
use braid_testkit::{Script, Step, bash, call, say};
use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

/// A model that takes these steps. They are given the command that fetches, by some name, a site of the test's own.
async fn fixture(steps: impl FnOnce(&dyn Fn(&str) -> String) -> Vec<Step>) -> Fixture {
    let site = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = site.local_addr().unwrap().port();
    tokio::spawn(axum::serve(site, axum::Router::new().fallback(async || "fetched\n")).into_future());
    let steps = steps(&|host| format!("curl -sf --noproxy '' http://{host}:{port}/"));
    let fixture = Fixture::new(Script::new().agent("", steps.into_iter().chain([say("Done.")])));
    fixture.write(USER_CONFIG, "web.allow_private = true");
    fixture
}

async fn begin(fixture: &Fixture) -> (Server, String, Events) {
    let server = fixture.serve(&[]).await;
    let session = server.say("Begin").await;
    let events = server.events(&session).await;
    (server, session, events)
}

async fn waiting(server: &Server) -> u64 {
    server.get("/api/sessions").await[0]["waiting"].as_u64().unwrap_or(0)
}

fn approve() -> Value {
    json!({ "decision": "approve" })
}

#[tokio::test]
async fn a_host_is_asked_for_until_it_is_granted_and_again_once_that_is_revoked() {
    if !has_sandbox() {
        return;
    }
    let fixture = fixture(|fetch| {
        let step = |label| bash(&format!("{} # {label}", fetch("localhost")));
        vec![step("once"), step("session"), step("granted"), step("revoked").gate("revoked")]
    })
    .await;
    let (server, session, mut events) = begin(&fixture).await;
    let request = events.next_of("approval_requested").await;
    assert_eq!(json!([request["ask"], request["grant"], request["held"]]), json!(["connect", "host:localhost", true]));
    for answer in [json!({ "decision": "edit", "parameters": {} }), json!({ "decision": "respond", "message": "No" })] {
        assert!(refused(server.deciding(&session, &request, answer), 400).await.contains("`approve` or `reject`"));
    }
    accepted(server.deciding(&session, &request, approve())).await;
    let request = events.next_of("approval_requested").await;
    accepted(server.deciding(&session, &request, json!({ "decision": "approve", "for_session": true }))).await;

    fixture.model.reached("revoked").await;
    assert_eq!(fixture.results(), ["fetched\n"]);
    let grants = server.get(&format!("{session}/grants")).await;
    accepted(server.request(Method::DELETE, &format!("{session}/grants/{}", grants[0]["id"].as_str().unwrap()))).await;
    fixture.model.release("revoked");
    let request = events.next_of("approval_requested").await;
    assert!(request["detail"].as_str().unwrap().ends_with("# revoked"));
    accepted(server.deciding(&session, &request, json!({ "decision": "reject", "message": "Use the mirror." }))).await;
    events.until("run_finished").await;
    let result = &fixture.results()[0];
    assert!(result.ends_with("The user rejected that. Use the mirror.]") && !result.contains("fetched"), "{result}");
}

#[tokio::test]
async fn a_background_process_asks_several_things_after_its_call_and_its_end_withdraws_them() {
    if !has_sandbox() {
        return;
    }
    let fixture = fixture(|fetch| {
        let wait = "until [ -e go ]; do sleep 0.01; done";
        vec![background(&format!("{wait}; {} & {}; touch answered; sleep 600", fetch("localhost"), fetch("127.0.0.1")))]
    })
    .await;
    let (server, session, mut events) = begin(&fixture).await;
    events.until("run_finished").await;
    fixture.write("work/go", "");
    let mut requests = [events.next_of("approval_requested").await, events.next_of("approval_requested").await];
    requests.sort_by_key(|request| request["grant"].to_string());
    accepted(server.deciding(&session, &requests[0], json!({ "decision": "reject", "message": "Not that." }))).await;
    crate::fixture::eventually(|| fixture.path("work/answered").exists()).await;
    let log = server.get(&format!("{session}/processes/c1/log")).await;
    assert_eq!(log["text"], "[It asked to connect to 127.0.0.1. The user rejected that. Not that.]\n");

    assert_eq!(waiting(&server).await, 1);
    server.post(&format!("{session}/processes/c1/stop"), json!({})).await;
    assert_eq!((waiting(&server).await, fixture.model.requests().len()), (0, 2));
    refused(server.deciding(&session, &requests[1], approve()), 409).await;
}

#[tokio::test]
async fn no_question_outlasts_a_stop_a_shutdown_or_a_crash() {
    if !has_sandbox() {
        return;
    }
    let endings = [None, Some(Signal::TERM), Some(Signal::KILL)];
    for (in_background, ending) in [false, true].into_iter().flat_map(|it| endings.map(|ending| (it, ending))) {
        let fixture = fixture(|fetch| {
            vec![call("bash", json!({ "command": fetch("localhost"), "run_in_background": in_background }))]
        })
        .await;
        let (mut server, session, mut events) = begin(&fixture).await;
        let request = events.next_of("approval_requested").await;
        if let Some(signal) = ending {
            server.end(signal).await;
            server = fixture.serve(&[]).await;
        } else {
            server.post(&format!("{session}/stop"), json!({})).await;
        }
        assert_eq!(waiting(&server).await, 0, "{in_background} {ending:?}");
        refused(server.deciding(&session, &request, approve()), 409).await;
    }
}

#[tokio::test]
async fn with_nobody_to_ask_the_answer_is_no_unless_the_config_allows_the_host() {
    if !has_sandbox() {
        return;
    }
    let fixture = fixture(|fetch| vec![bash(&fetch("localhost")).and(bash(&fetch("127.0.0.1")))]).await;
    fixture.write(USER_CONFIG, "web = { allow_private = true, allow_hosts = ['127.0.0.1'] }");
    let ran = fixture.run(&["run", "Begin"]).await;
    let results = fixture.results();
    assert!(results[0].contains("nobody is there to ask") && results[1] == "fetched\n", "{results:?}");
    assert_eq!(of_type(&fixture.journal(ran.session()), "approval_requested").count(), 0);
}

#[tokio::test]
async fn a_protected_file_waits_for_an_answer_or_for_a_mode_that_gives_one() {
    if !has_sandbox() {
        return;
    }
    for (mode, content) in [(None, "{}\n"), (Some("full"), "{}\n"), (Some("read-only"), "")] {
        let fixture = fixture(|_| vec![bash("echo {} > .mcp.json")]).await;
        let (server, session, mut events) = begin(&fixture).await;
        let request = events.next_of("approval_requested").await;
        assert_eq!(json!([request["ask"], request["grant"]]), json!(["protected_file", "file:.mcp.json"]));
        assert!(!fixture.path("work/.mcp.json").exists());
        match mode {
            Some(mode) => accepted(server.request(Method::PATCH, &session).json(&json!({ "mode": mode }))).await,
            None => accepted(server.deciding(&session, &request, approve())).await,
        };
        events.until("run_finished").await;
        assert_eq!(fixture.read("work/.mcp.json"), content, "{mode:?}");
    }
}

#[tokio::test]
async fn a_protected_file_that_was_approved_in_a_worktree_is_merged() {
    if !has_sandbox() {
        return;
    }
    let isolated = call("task", json!({ "description": "A", "prompt": "Work", "isolation": "worktree" }));
    let fixture = Fixture::new(
        Script::new().agent("Begin", [isolated, say("Done.")]).agent("Work", [bash("echo {} > .mcp.json"), say("Ok.")]),
    );
    assert!(
        std::process::Command::new("git").args(["init", "-q"]).arg(fixture.path("work")).status().unwrap().success()
    );
    let (server, session, mut events) = begin(&fixture).await;
    accepted(server.deciding(&session, &events.next_of("approval_requested").await, approve())).await;
    events.until("run_finished").await;
    assert_eq!(fixture.read("work/.mcp.json"), "{}\n");
}
