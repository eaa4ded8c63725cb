//! Who may talk to the server, and how bad requests are refused.

use crate::fixture::{Fixture, finish, soon};
use crate::server::{SERVE, Server, accepted, refused, send};
use braid_testkit::Script;
use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const SITE: &str = "https://site.example";

#[tokio::test]
async fn every_documented_route_checks_token_host_and_origin_before_any_effect() {
    let fixture = Fixture::new(Script::new());
    let server = fixture.serve(&[]).await;
    let session = server.session(json!({})).await;
    let before = server.get("/api/sessions").await;
    let document = accepted(server.anonymous(Method::GET, "/api/openapi.json")).await;
    let mut open = Vec::new();
    for (template, operations) in document["paths"].as_object().unwrap() {
        let path = template.replace("/api/sessions/{id}", &session).replace("{approval_id}", "a1");
        for (method, operation) in operations.as_object().unwrap() {
            let method: Method = method.to_uppercase().parse().unwrap();
            refused(server.request(method.clone(), &path).header("host", "rebound.example"), 403).await;
            for origin in [SITE, "null", "http://127.0.0.1:1"] {
                refused(server.request(method.clone(), &path).header("origin", origin), 403).await;
            }
            if operation["security"].is_null() {
                open.push(template.as_str());
                continue;
            }
            refused(server.anonymous(method.clone(), &path), 401).await;
            refused(server.anonymous(method, &path).bearer_auth(&server.token[1..]), 401).await;
        }
    }
    assert_eq!(open, ["/api/health", "/api/openapi.json"]);
    assert_eq!(server.get("/api/sessions").await, before);
}

#[tokio::test]
async fn an_allowed_origin_can_read_answers_and_refusals_and_no_other_can() {
    let fixture = Fixture::new(Script::new());
    let server = fixture.serve(&["--allow-origin", "HTTPS://Site.example:443/braid/"]).await;
    let preflight = |origin| {
        let request = server.anonymous(Method::OPTIONS, "/api/sessions").header("origin", origin);
        request.header("access-control-request-method", "POST")
    };
    let from_site = |request: reqwest::RequestBuilder| request.header("origin", SITE);
    for (request, status) in [
        (preflight(SITE), 200),
        (from_site(server.getting("/api/sessions")), 200),
        (from_site(server.anonymous(Method::GET, "/api/sessions")), 401),
        (from_site(server.getting("/api/sessions").header("host", "proxy.example")), 403),
    ] {
        let response = send(request).await;
        assert_eq!(response.status(), status);
        assert_eq!(response.headers()["access-control-allow-origin"], SITE);
    }
    for near in ["http://site.example", "https://site.example:8443", "https://site.example.org"] {
        let response = send(preflight(near)).await;
        assert_eq!((response.status().as_u16(), response.headers().get("access-control-allow-origin")), (403, None));
    }
    fixture.run(&["serve", "--allow-origin", "*"]).await.assert_fails_with("write one origin");
}

#[tokio::test]
async fn a_named_host_works_whether_or_not_the_proxy_passes_it_on() {
    let fixture = Fixture::new(Script::new());
    let server = fixture.serve(&["--allow-host", "braid.example"]).await;
    let create = || server.posting("/api/sessions", json!({}));
    accepted(create().header("host", "Braid.example").header("origin", "https://braid.example:8443")).await;
    accepted(create().header("origin", "https://braid.example")).await;
    accepted(create().header("host", "localhost:9").header("origin", "http://localhost:9")).await;
    assert!(refused(create().header("host", "other.example:80"), 403).await.contains("--allow-host other.example"));
}

#[tokio::test]
async fn a_chosen_token_is_encoded_in_the_link_and_works_as_it_is() {
    let fixture = Fixture::new(Script::new());
    let server = Server::start(fixture.bare(&SERVE).env("BRAID_TOKEN", "a&b#c+d=")).await;
    assert_eq!(server.token, "a%26b%23c%2Bd%3D");
    accepted(server.anonymous(Method::GET, "/api/sessions").bearer_auth("a&b#c+d=")).await;
    finish(fixture.bare(&SERVE).env("BRAID_TOKEN", "口令")).await.assert_fails_with("BRAID_TOKEN");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_browser_is_given_an_address_that_works_once() {
    let fixture = Fixture::new(Script::new());
    fixture.write("bin/xdg-open", "#!/bin/sh\necho \"$1\" > opened\n");
    std::fs::set_permissions(fixture.path("bin/xdg-open"), std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    let server = Server::start(fixture.bare(&["serve", "--port", "0"]).env("PATH", fixture.path("bin"))).await;
    crate::fixture::eventually(|| fixture.read("work/opened").ends_with('\n')).await;
    let opened = fixture.read("work/opened");
    assert!(!opened.contains(&server.token));
    for target in [format!("/#token={}", server.token), "/".into()] {
        assert_eq!(send(server.client.get(opened.trim())).await.headers()["location"], target);
    }
}

#[tokio::test]
async fn every_bad_request_gets_a_problem() {
    let fixture = Fixture::new(Script::new());
    let server = fixture.serve(&[]).await;
    let session = server.session(json!({})).await;
    let get = |path: &str| server.getting(&path.replace('…', &session));
    let post = |path: &str, body: String| server.request(Method::POST, &path.replace('…', &session)).body(body);
    let message = |bytes: usize| json!({ "text": "x".repeat(bytes) }).to_string();
    for (request, status, detail) in [
        (get("/api/nothing"), 404, "no such route"),
        (get("/..%2FCargo.toml"), 404, "no such route"),
        (get("…/messages"), 405, "method"),
        (get("/api/sessions/absent/events"), 404, "no session absent"),
        (get("/api/sessions/..%2F..%2Fprivate/events"), 400, "session id"),
        (get("…/events?after=-1"), 400, "after"),
        (get("…/events").header("last-event-id", "x"), 400, "Last-Event-ID"),
        (get("…/export?format=pdf"), 400, "`html`"),
        (get("…/blobs/00000000000000000000000000000000"), 404, "no such content"),
        (get("…/context?seq=1"), 404, "not a reply"),
        (post("…/messages", "{".into()), 400, "JSON"),
        (post("…/messages", r#"["hi"]"#.into()), 400, "The body has the wrong type"),
        (post("/api/sessions", r#"{"budget": []}"#.into()), 400, "budget has the wrong type"),
        (post("/api/sessions", r#"{"mod": "read-only"}"#.into()), 400, r#"no field "mod""#),
        (post("…/stop", r#"{"task_id": "c1"}"#.into()), 400, r#"no field "task_id""#),
        (post("…/messages", r#"{"text": 1}"#.into()), 400, "text"),
        (post("…/messages", message(0)), 400, "empty"),
        (post("…/messages", message((1 << 20) + 1)), 413, "1 MiB"),
        (post("…/messages", message(9 << 20)), 413, "8 MiB"),
        (post("…/approvals/a1", r#"{"decision": "approve"}"#.into()), 404, "no approval a1"),
        (post("…/uploads", "bytes".into()), 400, "name"),
        (post("/api/sessions", r#"{"mode": "yolo"}"#.into()), 400, "`sandbox`"),
        (post("/api/sessions", r#"{"model": "gpt"}"#.into()), 400, "provider/name"),
        (post("/api/sessions", r#"{"workspace": "absent"}"#.into()), 400, "workspace"),
    ] {
        let said = refused(request, status).await;
        assert!(said.contains(detail), "{said:?} lacks {detail:?}");
    }
    assert_eq!(server.get("/api/sessions").await.as_array().unwrap().len(), 1);
}

/// Sends only the head of a request, and returns the connection and the start of the answer.
async fn head_only(server: &Server, line: &str, more: &str) -> (TcpStream, String) {
    let mut connection = TcpStream::connect(server.base.trim_start_matches("http://")).await.unwrap();
    let head = format!("{line} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}\r\n{more}\r\n", server.token);
    connection.write_all(head.as_bytes()).await.unwrap();
    let mut answer = Vec::with_capacity(4096);
    soon(connection.read_buf(&mut answer)).await.unwrap();
    (connection, String::from_utf8_lossy(&answer).into_owned())
}

#[tokio::test]
async fn an_upload_past_the_limit_is_refused_before_it_is_sent() {
    let fixture = Fixture::new(Script::new());
    let server = fixture.serve(&[]).await;
    let line = format!("POST {}/uploads?name=big", server.session(json!({})).await);
    let (_, answer) = head_only(&server, &line, "content-length: 536870913\r\n").await;
    assert!(answer.starts_with("HTTP/1.1 413") && answer.contains("512 MiB"), "{answer}");
}

#[tokio::test]
async fn streams_and_connections_have_limits_and_stop_gets_through_full_streams() {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let current = Some(limit.maximum.unwrap_or(u64::MAX).min(10_240));
    rustix::process::setrlimit(rustix::process::Resource::Nofile, rustix::process::Rlimit { current, ..limit })
        .unwrap();
    let fixture = Fixture::new(Script::new());
    let server = fixture.serve(&[]).await;
    let session = server.session(json!({})).await;
    let mut held = Vec::new();
    // The server's own client keeps one connection.
    for (line, count, refusal) in [
        (format!("GET {session}/events"), 512, "512 open streams"),
        ("GET /api/health".into(), 510, "1024 connections"),
    ] {
        for _ in 0..count {
            let (connection, answer) = head_only(&server, &line, "").await;
            assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
            held.push(connection);
        }
        let (connection, answer) = head_only(&server, &line, "").await;
        assert!(answer.starts_with("HTTP/1.1 503") && answer.contains(refusal), "{answer}");
        held.push(connection);
        server.post(&format!("{session}/stop"), json!({})).await;
    }
}
