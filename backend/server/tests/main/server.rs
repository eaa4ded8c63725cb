//! A running `braid serve`, as a client sees it.

use crate::fixture::{Fixture, Ran, ended, signal, soon};
use reqwest::{Client, Method, RequestBuilder, Response};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

pub const SERVE: [&str; 4] = ["serve", "--no-open", "--port", "0"];

pub struct Server {
    pub base: String,
    pub token: String,
    pub client: Client,
    child: Child,
}

impl Fixture {
    /// A server with the scripted model.
    pub async fn serve(&self, arguments: &[&str]) -> Server {
        Server::start(self.braid(&SERVE).args(arguments)).await
    }
}

impl Server {
    pub async fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let mut link = String::new();
        soon(BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut link)).await.unwrap();
        let Some((base, token)) = link.trim().split_once("/#token=") else { panic!("{:#?}", ended(child).await) };
        braid_tools::prepare_tls();
        let client = Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
        Self { base: base.into(), token: token.into(), client: client.build().unwrap(), child }
    }

    /// A path as the server sees it, which may have mounts of its own.
    pub fn inside(&self, path: &std::path::Path) -> std::path::PathBuf {
        format!("/proc/{}/root{}", self.child.id().unwrap(), path.display()).into()
    }

    pub async fn end(self, with: Signal) -> Ran {
        signal(&self.child, with);
        ended(self.child).await
    }

    pub fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.base))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.anonymous(method, path).bearer_auth(&self.token)
    }

    pub fn getting(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub fn posting(&self, path: &str, body: Value) -> RequestBuilder {
        self.request(Method::POST, path).json(&body)
    }

    pub async fn get(&self, path: &str) -> Value {
        accepted(self.getting(path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        accepted(self.posting(path, body)).await
    }

    /// The path of a new session.
    pub async fn session(&self, options: Value) -> String {
        format!("/api/sessions/{}", self.post("/api/sessions", options).await["id"].as_str().unwrap())
    }

    /// The path of a new session that has been sent `text`.
    pub async fn say(&self, text: &str) -> String {
        let session = self.session(json!({})).await;
        self.post(&format!("{session}/messages"), json!({ "text": text })).await;
        session
    }

    pub async fn events(&self, session: &str) -> Events {
        Events::open(self.getting(&format!("{session}/events"))).await
    }

    /// Answers the request in an `approval_requested` record.
    pub fn deciding(&self, session: &str, request: &Value, answer: Value) -> RequestBuilder {
        self.posting(&format!("{session}/approvals/{}", request["approval_id"].as_str().unwrap()), answer)
    }

    /// A session's records, up to the end of its first run.
    pub async fn finished(&self, session: &str) -> Vec<Value> {
        self.events(session).await.records_until("run_finished").await
    }

    /// The same for the demo, whose question it answers.
    pub async fn finished_demo(&self, session: &str) -> Vec<Value> {
        let question = self.events(session).await.next_of("approval_requested").await;
        accepted(self.deciding(session, &question, json!({ "decision": "respond", "message": "By revenue" }))).await;
        self.finished(session).await
    }
}

pub fn id(session: &str) -> &str {
    session.rsplit('/').next().unwrap()
}

pub async fn send(request: RequestBuilder) -> Response {
    soon(request.send()).await.unwrap()
}

/// The JSON of a successful answer, or null if it has no body.
pub async fn accepted(request: RequestBuilder) -> Value {
    let response = send(request).await;
    let (status, body) = (response.status(), response.text().await.unwrap());
    assert!(status.is_success(), "{status}: {body}");
    if body.is_empty() { Value::Null } else { serde_json::from_str(&body).unwrap() }
}

/// The `detail` of a refusal, which must be a problem with this status.
pub async fn refused(request: RequestBuilder, status: u16) -> String {
    let response = send(request).await;
    assert_eq!(response.status(), status, "{response:?}");
    assert_eq!(response.headers()["content-type"], "application/problem+json");
    let problem: braid_shared::api::Problem = response.json().await.unwrap();
    assert_eq!(problem.status, status);
    problem.detail.to_string()
}

/// An open stream.
pub struct Events {
    response: Response,
    unread: Vec<u8>,
}

impl Events {
    pub async fn open(request: RequestBuilder) -> Self {
        let response = send(request).await.error_for_status().unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self { response, unread: Vec::new() }
    }

    /// The next frame, unless the stream has ended or broken. A record's id must be its `seq`.
    pub async fn next(&mut self) -> Option<Value> {
        soon(self.read_frame()).await
    }

    async fn read_frame(&mut self) -> Option<Value> {
        loop {
            let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") else {
                self.unread.extend(self.response.chunk().await.ok()??);
                continue;
            };
            let event = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
            let field = |name| event.lines().find_map(|line| line.strip_prefix(name));
            if let Some(data) = field("data: ") {
                let frame: Value = serde_json::from_str(data).unwrap();
                assert_eq!(field("id: ").map(|id| id.parse().unwrap()), frame["seq"].as_u64());
                return Some(frame);
            }
        }
    }

    /// The frames up to and including the first of this type.
    pub async fn until(&mut self, kind: &str) -> Vec<Value> {
        let mut frames: Vec<Value> = Vec::new();
        while frames.last().is_none_or(|frame| frame["type"] != kind) {
            let frame = self.next().await;
            frames.push(frame.unwrap_or_else(|| panic!("the stream ended before {kind}: {frames:#?}")));
        }
        frames
    }

    /// The next frame of this type.
    pub async fn next_of(&mut self, kind: &str) -> Value {
        self.until(kind).await.pop().unwrap()
    }

    pub async fn records_until(&mut self, kind: &str) -> Vec<Value> {
        self.until(kind).await.into_iter().filter(|frame| frame["seq"].is_u64()).collect()
    }
}
