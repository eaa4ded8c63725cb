//! The routes that draw things and find files.

use crate::documents::pdf;
use crate::fixture::Fixture;
use crate::server::{accepted, refused};
use braid_testkit::Script;
use reqwest::Method;
use serde_json::json;

#[tokio::test]
async fn formulas_are_drawn_within_limits() {
    let fixture = Fixture::new(Script::new());
    let server = fixture.serve(&[]).await;
    let draw = |source: &str| json!({ "drawings": [{ "notation": "inline_math", "source": source }] });
    assert_eq!(server.post("/api/draw", draw("x")).await, json!({ "markup": ["<math><mi>x</mi></math>"] }));
    refused(server.posting("/api/draw", draw(&"x".repeat(40_000))), 413).await;
}

#[tokio::test]
async fn an_upload_and_a_workspace_file_have_the_same_preview() {
    let fixture = Fixture::new(Script::new());
    fixture.write("work/a.pdf", pdf("Hello"));
    let server = fixture.serve(&[]).await;
    let session = server.session(json!({})).await;
    let upload = server.request(Method::POST, &format!("{session}/uploads?name=a.pdf")).body(pdf("Hello"));
    let hash = accepted(upload).await["hash"].as_str().unwrap().to_owned();
    let asking = |query: &str| server.getting(&format!("{session}/document?{query}"));

    let page = accepted(asking(&format!("hash={hash}&part=1"))).await;
    assert_eq!(page["page"]["pages"], 1);
    assert_eq!(accepted(asking("path=a.pdf&part=1")).await, page);
    for (query, status) in
        [("path=a.pdf&part=2", 404), ("path=b.pdf&part=1", 404), ("path=a.pdf&part=0", 400), ("part=1", 400)]
    {
        refused(asking(query), status).await;
    }
}

#[tokio::test]
async fn only_files_that_agents_may_read_are_found() {
    let fixture = Fixture::new(Script::new());
    fixture.write("work/src/a.js", "12345");
    fixture.write("home/.ssh/key", "secret");
    let server = fixture.serve(&[]).await;
    let find = format!("{}/file/find", server.session(json!({})).await);
    let found =
        server.post(&find, json!({ "paths": ["src/a.js", "src", "b.js", fixture.path("home/.ssh/key")] })).await;
    let sizes: Vec<_> = found["files"].as_array().unwrap().iter().map(|file| file["size"].as_u64()).collect();
    assert_eq!(sizes, [Some(5), None, None, None]);
    refused(server.posting(&find, json!({ "paths": vec!["a"; 501] })), 413).await;
}
