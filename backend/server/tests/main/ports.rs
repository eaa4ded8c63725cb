//! A background process's port, opened for a browser.
#![cfg(target_os = "linux")]

use crate::fixture::{Fixture, background, eventually, soon};
use crate::server::{Server, accepted, refused, send};
use braid_testkit::{Script, say};
use reqwest::{RequestBuilder, Url};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

/// A development server that an agent has started, and a browser that has followed the link to it.
struct Opened {
    server: Server,
    process: String,
    port: Value,
    link: Url,
    origin: String,
    cookie: String,
    _fixture: Fixture,
}

impl Opened {
    async fn new() -> Self {
        // The system's Python, since one in the real home folder is hidden from a server that has another.
        let fixture = Fixture::new(Script::new().agent("", [background("command -p python3 serve.py"), say("Done.")]));
        fixture.write("work/serve.py", include_str!("dev_server.py"));
        let server = fixture.serve(&["--allow-host", "braid.example"]).await;
        let session = server.say("Begin").await;
        let (mut events, mut port) = (server.events(&session).await, Value::Null);
        while port.is_null() {
            port = events.next_of("process_running").await["ports"][0].clone();
        }
        let process = format!("{session}/processes/c1");
        let opened = server.post(&format!("{process}/open"), json!({ "port": port })).await;
        let link: Url = opened["url"].as_str().unwrap().parse().unwrap();
        let entry = send(server.client.get(link.clone())).await;
        let (cookie, attributes) = entry.headers()["set-cookie"].to_str().unwrap().split_once("; ").unwrap();
        assert_eq!((entry.status().as_u16(), attributes), (303, "Path=/; HttpOnly; SameSite=Lax"));
        let (origin, cookie) = (link.origin().ascii_serialization(), cookie.into());
        Self { server, process, port, link, origin, cookie, _fixture: fixture }
    }

    fn anonymous(&self, path: &str) -> RequestBuilder {
        self.server.client.get(format!("{}{path}", self.origin))
    }

    fn getting(&self, path: &str) -> RequestBuilder {
        self.anonymous(path).header("cookie", &self.cookie)
    }
}

#[tokio::test]
async fn the_process_sees_its_own_address_and_none_of_braids_secrets() {
    let opened = Opened::new().await;
    let request = opened.server.client.post(format!("{}/a?b=c", opened.origin)).body("sent");
    let request = request.header("cookie", format!("mine=1; {}; braid_port_1=another", opened.cookie));
    let answer = send(request.header("origin", &opened.origin).bearer_auth(&opened.server.token)).await;
    let headers = |name| answer.headers().get_all(name).iter().map(|it| it.to_str().unwrap()).collect::<Vec<_>>();
    assert_eq!([headers("location"), headers("set-cookie")], [[&*format!("{}/next", opened.origin)], ["theirs=1"]]);
    let inner = format!("localhost:{}", opened.port);
    assert_eq!(
        answer.json::<Value>().await.unwrap(),
        json!({
            "path": "/a?b=c", "body": "sent", "host": inner, "origin": format!("http://{inner}"),
            "cookie": "mine=1", "authorization": null,
        })
    );
    assert_eq!(accepted(opened.getting("/").bearer_auth("its-own")).await["authorization"], "Bearer its-own");
}

#[tokio::test]
async fn only_a_browser_with_the_secret_and_pages_of_its_own_origin_get_through() {
    let opened = Opened::new().await;
    let embedded = opened.getting("/a.js").header("sec-fetch-site", "same-site").header("sec-fetch-dest", "script");
    for request in [
        opened.anonymous("/"),
        opened.anonymous("/").bearer_auth(&opened.server.token),
        opened.anonymous("/.braid/open/wrong"),
        opened.anonymous("/").header("cookie", format!("{}x", opened.cookie)),
        opened.getting("/").header("origin", &opened.server.base),
        opened.getting("/").header("origin", "null"),
        embedded,
    ] {
        assert_eq!(send(request).await.status(), 403);
    }
    accepted(opened.getting("/").header("sec-fetch-site", "same-site").header("sec-fetch-dest", "document")).await;
}

#[tokio::test]
async fn only_a_frame_that_entered_by_the_link_shows_the_app_even_if_that_forbids_frames() {
    let opened = Opened::new().await;
    let framed =
        |request: RequestBuilder, site| request.header("sec-fetch-site", site).header("sec-fetch-dest", "iframe");
    assert_eq!(send(framed(opened.getting("/"), "same-site")).await.status(), 403);
    let entry = send(framed(opened.server.client.get(opened.link.clone()), "same-site")).await;
    assert!(entry.headers()["set-cookie"].to_str().unwrap().starts_with(&opened.cookie));
    assert!(entry.text().await.unwrap().contains("0;url=/"));

    let rules = async |request| {
        let answer = send(request).await;
        ["x-frame-options", "content-security-policy"].map(|name| answer.headers().get(name).cloned())
    };
    let [option, policy] = rules(framed(opened.getting("/"), "same-origin")).await;
    assert_eq!((option, policy.unwrap().to_str().unwrap()), (None, "img-src 'self'"));
    assert_eq!(rules(opened.getting("/")).await[0].as_ref().unwrap(), "DENY");
}

#[tokio::test]
async fn its_origin_cannot_use_the_api_under_any_of_the_servers_names() {
    let Opened { server, process, port, link, origin, _fixture, .. } = Opened::new().await;
    let open = |port: &Value| server.posting(&format!("{process}/open"), json!({ "port": port }));
    let named = accepted(open(&port).header("host", "braid.example")).await;
    assert_eq!(named["url"], link.as_str().replace("127.0.0.1", "braid.example"));
    for origin in [origin.clone(), origin.replace("127.0.0.1", "braid.example")] {
        refused(server.getting("/api/sessions").header("origin", origin), 403).await;
    }
    accepted(server.getting("/api/sessions").header("origin", "https://braid.example")).await;
    let braids_own = json!(server.base.parse::<Url>().unwrap().port());
    assert!(refused(open(&braids_own), 409).await.contains("does not listen"));
}

#[tokio::test]
async fn a_websocket_passes_both_ways_and_everything_closes_with_the_process() {
    let opened = Opened::new().await;
    let upgrade = opened.getting("/hot").header("connection", "upgrade").header("upgrade", "websocket");
    let mut socket = send(upgrade.header("origin", &opened.origin)).await.upgrade().await.unwrap();
    let mut echoed = [0; 5];
    socket.write_all(b"ping\n").await.unwrap();
    soon(socket.read_exact(&mut echoed)).await.unwrap();
    assert_eq!(&echoed, b"ping\n");

    opened.server.post(&format!("{}/stop", opened.process), json!({})).await;
    assert_eq!(soon(socket.read(&mut echoed)).await.unwrap_or(0), 0);
    eventually(|| std::net::TcpStream::connect(("127.0.0.1", opened.link.port().unwrap())).is_err()).await;
}
