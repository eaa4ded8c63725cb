//! When the demo's scratch workspace is deleted, and when it stays.

use crate::fixture::{Fixture, MODEL};
use crate::server::{Server, accepted};
use braid_shared::api::DEMO_MODEL;
use braid_testkit::{Script, say, write};
use reqwest::Method;
use serde_json::json;
use std::{fs, path::PathBuf};

/// Runs the demo to its end, and gives its session and its workspace.
async fn run_demo(server: &Server) -> (String, PathBuf) {
    let session = server.session(json!({ "model": DEMO_MODEL })).await;
    server.post(&format!("{session}/messages"), json!({ "text": braid_demo::PROMPT })).await;
    let records = server.finished_demo(&session).await;
    (session, records[0]["settings"]["workspace"].as_str().unwrap().into())
}

async fn delete(server: &Server, session: &str) {
    accepted(server.request(Method::DELETE, session)).await;
}

async fn switch(server: &Server, session: &str, model: &str) {
    accepted(server.request(Method::PATCH, session).json(&json!({ "model": model }))).await;
}

#[tokio::test]
async fn it_goes_with_the_last_session_that_uses_it() {
    let fixture = Fixture::new(Script::new());
    let server = fixture.serve(&[]).await;
    let (demo, folder) = run_demo(&server).await;
    let fork = server.post(&format!("{demo}/fork"), json!({ "before_seq": 2 })).await;
    delete(&server, &format!("/api/sessions/{}", fork["id"].as_str().unwrap())).await;
    assert!(folder.join("report.md").is_file());
    delete(&server, &demo).await;
    assert!(!folder.exists());
}

#[tokio::test]
async fn it_stays_with_a_file_that_a_person_added_or_edited() {
    let fixture = Fixture::new(Script::new());
    let server = fixture.serve(&[]).await;
    let names = ["notes.txt", "report.md", "sales.csv"];
    let demos = futures_util::future::join_all(names.map(|_| run_demo(&server))).await;
    for (name, (demo, folder)) in names.into_iter().zip(demos) {
        fs::write(folder.join(name), "mine").unwrap();
        delete(&server, &demo).await;
        assert_eq!(fs::read_to_string(folder.join(name)).unwrap(), "mine");
        assert!(folder.join("chart.svg").is_file());
    }
}

#[tokio::test]
async fn it_stays_once_a_real_model_has_taken_over() {
    let fixture = Fixture::new(Script::new().agent("Write", [write("real.txt", "paid for"), say("Done.")]));
    let server = fixture.serve(&[]).await;
    let (switched, folder) = run_demo(&server).await;
    switch(&server, &switched, MODEL).await;
    delete(&server, &switched).await;
    assert!(folder.join("report.md").is_file());

    // Going back to the demo does not make a real model's files the demo's.
    let other = fixture.path("data/demo/sales-other");
    fs::create_dir(&other).unwrap();
    let returned = server.session(json!({ "workspace": other })).await;
    server.post(&format!("{returned}/messages"), json!({ "text": "Write" })).await;
    server.finished(&returned).await;
    switch(&server, &returned, DEMO_MODEL).await;
    delete(&server, &returned).await;
    assert_eq!(fixture.read("data/demo/sales-other/real.txt"), "paid for");
}

#[tokio::test]
async fn a_session_that_moves_away_leaves_only_a_persons_files() {
    let fixture = Fixture::new(Script::new());
    let server = fixture.serve(&[]).await;
    let folders =
        || fixture.path("data/demo").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();
    let used = server.session(json!({ "model": DEMO_MODEL })).await;
    let kept = folders();
    fs::write(kept[0].join("notes.txt"), "mine").unwrap();
    let unused = server.session(json!({ "model": DEMO_MODEL })).await;
    for session in [used, unused] {
        switch(&server, &session, MODEL).await;
    }
    assert_eq!(folders(), kept);
}
