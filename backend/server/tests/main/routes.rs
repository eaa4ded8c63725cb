//! What each route does.

use crate::fixture::{Fixture, MODEL, all_text, of_type};
use crate::server::{SERVE, Server, accepted, id, refused, send};
use base64::{Engine, prelude::BASE64_STANDARD};
use braid_shared::api::{DEMO_MODEL, TOKEN_KINDS};
use braid_testkit::{Script, say, task, write};
use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

fn delegating(content: &str) -> Script {
    let main = [task("Notes", "Take notes"), say("Noted."), say("Noted again.")];
    Script::new().agent("Begin", main).agent("Take notes", [write("notes.html", content), say("Saved."), say("Again.")])
}

#[tokio::test]
async fn sessions_are_renamed_searched_forked_and_deleted() {
    let fixture = Fixture::new(Script::new().agent("", [say("Hello.")]));
    let server = fixture.serve(&[]).await;
    let (first, other) = (server.say("About walruses").await, server.session(json!({ "title": "Other" })).await);
    let records = server.finished(&first).await;
    accepted(server.request(Method::PATCH, &first).json(&json!({ "title": "海象", "mode": "read-only" }))).await;
    let titles = async |query: &str| -> Vec<Value> {
        let found = server.get(&format!("/api/sessions{query}")).await;
        found.as_array().unwrap().iter().map(|session| session["title"].clone()).collect()
    };
    assert_eq!(titles("").await, ["海象", "Other"]);
    assert_eq!(titles("?limit=1").await, ["海象"]);
    assert_eq!(titles("?q=WALRUS").await, ["海象"]);
    assert_eq!(of_type(&fixture.journal(id(&first)), "settings_changed").next().unwrap()["mode"], "read-only");
    let to_demo = server.request(Method::PATCH, &first).json(&json!({ "model": DEMO_MODEL }));
    refused(to_demo, 409).await;
    assert!(!fixture.path("data/demo").exists());

    let message = of_type(&records, "user_message").next().unwrap();
    let fork = server.post(&format!("{first}/fork"), json!({ "before_seq": message["seq"] })).await;
    assert_eq!(of_type(&fixture.journal(fork["id"].as_str().unwrap()), "user_message").count(), 0);
    accepted(server.request(Method::DELETE, &other)).await;
    refused(server.getting(&format!("{other}/events")), 404).await;
    assert!(!fixture.path("data/sessions").join(id(&other)).exists());
}

#[tokio::test]
async fn a_repeated_key_applies_once() {
    let fixture = Fixture::new(Script::new().agent("", [say("Once.")]));
    let server = fixture.serve(&[]).await;
    let keyed = |path: &str, key: &str, body| server.posting(path, body).header("idempotency-key", key);
    let creations = (0..8).map(|_| accepted(keyed("/api/sessions", "one", json!({}))));
    let created = futures_util::future::join_all(creations).await;
    assert!(created.iter().all(|answer| *answer == created[0]));
    assert_eq!(server.get("/api/sessions").await.as_array().unwrap().len(), 1);
    refused(keyed("/api/sessions", "one", json!({ "title": "Different" })), 422).await;

    let id = created[0]["id"].as_str().unwrap();
    for _ in 0..2 {
        let response = send(keyed(&format!("/api/sessions/{id}/messages"), "two", json!({ "text": "Hi" }))).await;
        assert_eq!(response.status(), 202);
    }
    server.finished(&format!("/api/sessions/{id}")).await;
    assert_eq!(of_type(&fixture.journal(id), "user_message").count(), 1);
}

#[tokio::test]
async fn a_key_outlasts_a_crash() {
    let fixture = Fixture::new(Script::new());
    let create = |server: &Server, key: &str| server.posting("/api/sessions", json!({})).header("idempotency-key", key);
    let server = fixture.serve(&[]).await;
    let answered = accepted(create(&server, "answered")).await;
    accepted(create(&server, "cut")).await;
    server.end(Signal::KILL).await;
    let saved = fixture.read("data/private/requests.jsonl");
    fixture.write("data/private/requests.jsonl", &saved[..saved.len() - 5]);

    let server = fixture.serve(&[]).await;
    let later = accepted(create(&server, "later")).await;
    server.end(Signal::KILL).await;
    let server = fixture.serve(&[]).await;
    assert_eq!(accepted(create(&server, "answered")).await, answered);
    assert_eq!(accepted(create(&server, "later")).await, later);
    assert!(refused(create(&server, "cut"), 409).await.contains("Check whether"));
    assert_eq!(server.get("/api/sessions").await.as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn no_saved_answer_outlasts_its_session() {
    let fixture = Fixture::new(delegating("walrus\n"));
    let old_line = |key: &str, json: &str| {
        let (key, progress) = (blake3::hash(key.as_bytes()), json!({ "succeeded": { "status": 200, "json": json } }));
        json!({ "key": key.to_string(), "request": key.to_string(), "progress": progress }).to_string()
    };
    // As 0.1.0 wrote them, without the session. A crash cut the second short.
    let old = old_line("old", r#"{"changes":[{"path":"notes.html"}]}"#);
    fixture.write("data/private/requests.old.jsonl", format!("\n{old}\n{}", &old[..old.len() - 2]));

    let mut server = fixture.serve(&[]).await;
    let keyed =
        |server: &Server, path: &str, key: &str, body| server.posting(path, body).header("idempotency-key", key);
    let create = |server: &Server, key: &str| keyed(server, "/api/sessions", key, json!({}));
    let (doomed, kept) = (accepted(create(&server, "doomed")).await, accepted(create(&server, "kept")).await);
    let session = format!("/api/sessions/{}", doomed["id"].as_str().unwrap());
    accepted(keyed(&server, &format!("{session}/messages"), "say", json!({ "text": "Begin" }))).await;
    let records = server.finished(&session).await;
    let task = &of_type(&records, "tool_call").next().unwrap()["tool_call_id"];
    let undo = json!({ "sub_agent_task_id": task, "preview": true });
    let preview = |server: &Server| keyed(server, &format!("{session}/undo"), "preview", undo.clone());
    accepted(preview(&server)).await;
    assert!(fixture.read("data/private/requests.jsonl").contains("notes.html"));

    for _ in 0..2 {
        accepted(server.request(Method::DELETE, &session).header("idempotency-key", "delete")).await;
        let saved = all_text(&fixture.path("data/private"));
        assert!(["notes.html", "walrus", id(&session)].iter().all(|trace| !saved.contains(trace)), "{saved}");
        refused(preview(&server), 409).await;
        refused(create(&server, "old"), 409).await;
        refused(create(&server, "doomed"), 409).await;
        assert_eq!(accepted(create(&server, "kept")).await, kept);
        server.end(Signal::KILL).await;
        server = fixture.serve(&[]).await;
    }
}

#[tokio::test]
async fn an_approval_is_answered_once() {
    let fixture = Fixture::new(delegating("first"));
    let server = fixture.serve(&["--mode", "ask"]).await;
    let session = server.say("Begin").await;
    let asked = server.events(&session).await.until("approval_requested").await.pop().unwrap();
    assert_eq!(server.get("/api/sessions").await[0]["waiting"], 1);
    let path = format!("{session}/approvals/{}", asked["approval_id"].as_str().unwrap());
    server
        .post(&path, json!({ "decision": "edit", "parameters": { "file_path": "b.txt", "content": "edited" } }))
        .await;
    refused(server.posting(&path, json!({ "decision": "approve" })), 409).await;
    server.finished(&session).await;
    assert_eq!((fixture.read("work/b.txt"), fixture.path("work/notes.html").exists()), ("edited".into(), false));
}

#[tokio::test]
async fn a_sub_agents_work_is_inspected_undone_redone_and_retried() {
    let fixture = Fixture::new(delegating("one\n"));
    let server = fixture.serve(&[]).await;
    let session = server.say("Begin").await;
    let mut events = server.events(&session).await;
    let records = events.records_until("run_finished").await;
    let hash = of_type(&records, "files_changed").next().unwrap()["changes"][0]["after"]["hash"].as_str().unwrap();
    let diff = server.get(&format!("{session}/diff?after={hash}")).await;
    assert_eq!((&diff["added"], diff["unified"].as_str().unwrap().lines().last()), (&json!(1), Some("+one")));
    let reply = of_type(&records, "assistant_message").next().unwrap();
    let context = server.get(&format!("{session}/context?seq={}", reply["seq"])).await;
    assert_eq!((&context["model"], &context["request"]), (&json!(MODEL), &fixture.model.requests()[0].body));

    for (route, preview, content) in [("undo", true, "one\n"), ("undo", false, ""), ("redo", false, "one\n")] {
        let body = json!({ "sub_agent_task_id": "c1", "preview": preview });
        assert_eq!(server.post(&format!("{session}/{route}"), body).await["changes"][0]["path"], "notes.html");
        assert_eq!(fixture.read("work/notes.html"), content);
    }
    let retried = server.post(&format!("{session}/retry"), json!({ "sub_agent_task_id": "c1" })).await;
    let records = events.records_until("run_finished").await;
    assert_eq!(of_type(&records, "tool_call_result").last().unwrap()["tool_call_id"], retried["sub_agent_task_id"]);
    fixture.model.assert_valid();
}

#[tokio::test]
async fn files_come_back_exactly_and_never_as_a_page() {
    let markup = "<svg xmlns='http://www.w3.org/2000/svg'><script>alert(1)</script></svg>";
    let fixture = Fixture::new(Script::new().agent("", [say("Seen.")]));
    fixture.write("work/图.svg", markup);
    fixture.write("outside.txt", "private");
    std::os::unix::fs::symlink(fixture.path("outside.txt"), fixture.path("work/link")).unwrap();
    let server = fixture.serve(&[]).await;
    let session = server.session(json!({})).await;
    let upload = async |body: String| {
        accepted(server.request(Method::POST, &format!("{session}/uploads?name=../图.svg")).body(body)).await
    };
    let stored = upload(markup.into()).await;
    for path in [format!("blobs/{}", stored["hash"].as_str().unwrap()), "file?path=图.svg".into()] {
        let response = send(server.getting(&format!("{session}/{path}"))).await;
        let names = ["content-type", "content-disposition", "x-content-type-options", "content-security-policy"];
        let policy = "sandbox; default-src 'none'; frame-ancestors 'none'";
        let headers = names.map(|name| &response.headers()[name]);
        assert_eq!(headers, ["application/octet-stream", "attachment", "nosniff", policy]);
        assert_eq!(response.text().await.unwrap(), markup);
    }
    for path in ["../outside.txt", "link", fixture.path("outside.txt").to_str().unwrap(), ".", "absent"] {
        assert!(
            send(server.getting(&format!("{session}/file?path={path}"))).await.status().is_client_error(),
            "{path}"
        );
    }
    assert_eq!(upload("x".repeat(9 << 20)).await["size"], 9 << 20);
    server.post(&format!("{session}/messages"), json!({ "text": "Look", "attachments": [stored] })).await;
    assert_eq!(of_type(&server.finished(&session).await, "user_message").next().unwrap()["attachments"][0], stored);
}

#[tokio::test]
async fn the_html_export_holds_the_viewer_the_records_and_the_files() {
    let markup = "</script><!-- \"./index.html\" </body>";
    let fixture = Fixture::new(delegating(markup));
    let server = fixture.serve(&[]).await;
    let session = server.say("Begin").await;
    let records = server.finished(&session).await;
    let html = send(server.getting(&format!("{session}/export?format=html"))).await.text().await.unwrap();
    let (viewer, rest) = html.split_once(r#"<script type="application/json" id="braid-export">"#).unwrap();
    assert!(viewer.contains("data:application/wasm;base64,") && !viewer.contains("\"./"));
    let data: Value = serde_json::from_str(rest.split_once('<').unwrap().0).unwrap();
    let parse = |record: &Value| serde_json::from_str::<Value>(record.as_str().unwrap()).unwrap();
    assert_eq!(data["records"].as_array().unwrap().iter().map(parse).collect::<Vec<_>>(), records);
    let resources = data["resources"].as_object().unwrap();
    assert_eq!(resources.len(), 2);
    for (path, content) in resources {
        let served = send(server.getting(&format!("{session}/{path}"))).await.bytes().await.unwrap();
        assert_eq!(BASE64_STANDARD.decode(content.as_str().unwrap()).unwrap(), served);
    }
}

#[tokio::test]
async fn the_page_has_a_strict_policy_and_its_assets_are_cached_by_hash() {
    let fixture = Fixture::new(Script::new());
    let server = fixture.serve(&[]).await;
    let index = send(server.anonymous(Method::GET, "/")).await;
    let policy = index.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe-inline"), "{policy}");
    assert_eq!(index.headers()["cache-control"], "no-cache");
    let index = index.text().await.unwrap();
    let wasm = index.split('"').find(|part| part.ends_with(".wasm")).unwrap().trim_start_matches('.');
    for (offered, encoding) in [("gzip, br", Some("br")), ("br;q=0, GZIP", Some("gzip")), ("identity", None)] {
        let response = send(server.anonymous(Method::GET, wasm).header("accept-encoding", offered)).await;
        let header = |name| response.headers().get(name).map(|value| value.to_str().unwrap());
        let expected = [encoding, Some("application/wasm"), Some("public, max-age=31536000, immutable")];
        assert_eq!(["content-encoding", "content-type", "cache-control"].map(header), expected);
        assert!(response.headers().get_all("vary").iter().any(|name| name == "accept-encoding"));
    }
}

#[tokio::test]
async fn code_is_split_into_tokens_that_cover_each_line() {
    let fixture = Fixture::new(Script::new());
    let server = fixture.serve(&[]).await;
    let lines = async |language: &str, code: &str| -> Vec<Vec<usize>> {
        let answer = server.post("/api/highlight", json!({ "language": language, "code": code })).await;
        serde_json::from_value(answer["lines"].clone()).unwrap()
    };
    let kind = |name| TOKEN_KINDS.iter().position(|kind| *kind == name).unwrap();
    let expected = [vec![1, 0, 5, kind("string"), 2, 0], vec![], vec![3000, 0], vec![1, kind("number"), 1, 0]];
    assert_eq!(lines("JSON", &format!("[\"图\", \r\n\r\n{}\r\n1]", " ".repeat(3000))).await, expected);
    assert_eq!(lines("no such language", "x").await, [[0; 0]; 0]);
    refused(server.posting("/api/highlight", json!({ "language": "c", "code": "x".repeat(2 << 20) })), 413).await;
}

#[tokio::test]
async fn the_demo_runs_in_a_scratch_workspace_without_any_model() {
    let fixture = Fixture::new(Script::new());
    let mode = if braid_workspace::sandbox_problem().is_none() { "sandbox" } else { "full" };
    let server = Server::start(fixture.bare(&SERVE).args(["--demo", "--mode", mode])).await;
    let setup = server.get("/api/setup").await;
    assert_eq!(setup["defaults"]["model"], DEMO_MODEL);
    let records = server.finished_demo(&server.say(setup["demo_prompt"].as_str().unwrap()).await).await;
    assert_eq!(records.last().unwrap()["outcome"], "completed");
    assert_eq!(of_type(&records, "tool_call_result").filter(|result| result["outcome"] == "completed").count(), 3);
    let scratch = std::path::Path::new(records[0]["settings"]["workspace"].as_str().unwrap());
    assert!(scratch.starts_with(fixture.path("data/demo")) && scratch.join("report.md").is_file());
    assert_eq!(fixture.path("work").read_dir().unwrap().count(), 0);
}
