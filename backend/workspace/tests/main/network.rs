//! The sandbox's network. Every server is the test's own, on loopback, and no name here can be resolved.
#![cfg(target_os = "linux")]

use crate::fixture::*;
use braid_shared::CallId;
use braid_workspace::*;
use parking_lot::Mutex;
use std::sync::Arc;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

/// A server that answers each request with its head, and accepts every tunnel. Gives its port and the heads.
pub async fn echo_server(host: &str) -> (u16, Arc<Mutex<Vec<String>>>) {
    let (listener, heads) = (TcpListener::bind((host, 0)).await.unwrap(), Arc::<Mutex<Vec<String>>>::default());
    let (port, sink) = (listener.local_addr().unwrap().port(), heads.clone());
    tokio::spawn(async move {
        loop {
            let mut client = BufReader::new(listener.accept().await.unwrap().0);
            loop {
                let mut head = String::new();
                while client.read_line(&mut head).await.unwrap_or(0) > 2 {}
                let line = head.lines().next().unwrap_or_default().to_owned();
                sink.lock().extend((!head.is_empty()).then_some(head));
                if !line.starts_with("CONNECT") {
                    client.write_all(format!("HTTP/1.1 200 OK\r\n\r\n{line}\n").as_bytes()).await.ok();
                    break;
                }
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            }
        }
    });
    (port, heads)
}

fn with_private_addresses() -> Fixture {
    Fixture::new(&[]).session_in("work", SandboxOptions { allow_private: true, ..SandboxOptions::default() })
}

#[tokio::test]
async fn a_connection_asks_once_for_its_host() {
    let Some(_) = own_home(&[]) else { return };
    let (f, (port, heads)) = (with_private_addresses(), echo_server("127.0.0.2").await);
    let script = format!("curl -sf 127.0.0.2:{port}/plain; curl -sfp 127.0.0.2:{port}/tunnel");
    let (finished, asked) = f.answering(false, &script).await;
    assert_eq!((asked, finished.notes), (vec!["127.0.0.2".into()], vec![Note::RefusedHost("127.0.0.2".into())]));
    assert_eq!(heads.lock().len(), 0);
    let (finished, asked) = f.answering(true, &script).await;
    assert_eq!((&*finished.output, asked.len()), ("GET /plain HTTP/1.1\nGET /tunnel HTTP/1.1\n", 1));
    f.fails(&format!("curl -s --noproxy '*' 127.0.0.2:{port}")).await;
}

#[tokio::test]
async fn of_private_addresses_only_the_users_mirror_is_reached() {
    let Some(home) = own_home(&[]) else { return };
    let ((mirror, _), (other, heads)) = (echo_server("127.0.0.1").await, echo_server("127.0.0.1").await);
    put(&home.join(".npmrc"), format!("registry=http://localhost:{mirror}/\n"));
    let f = Fixture::new(&[]);
    let (finished, asked) = f.answering(true, &format!("curl -sf localhost:{mirror}/a")).await;
    assert_eq!((&*finished.output, asked), ("GET /a HTTP/1.1\n", vec!["localhost".into()]));
    f.fails(&format!("curl -sf localhost:{mirror}/a")).await;
    for options in ["", "--noproxy ''"] {
        let (finished, asked) = f.answering(true, &format!("curl -sf {options} localhost:{other}")).await;
        assert!(finished.ending != Termination::Exited(0) && asked.is_empty() && heads.lock().is_empty());
    }
}

#[tokio::test]
async fn the_users_own_proxy_is_used_and_its_login_is_not_shown() {
    let Some(home) = own_home(&[]) else { return };
    let (port, heads) = echo_server("127.0.0.1").await;
    put(&home.join(".npmrc"), format!("https-proxy=http://me:word@127.0.0.1:{port}\n"));
    let script =
        "curl -sf Far.invalid/a; curl -sfp far.invalid/b; env | cat - ~/.npmrc | grep me:word; curl -sf 10.0.0.1";
    let (finished, asked) = Fixture::new(&[]).answering(true, script).await;
    assert_eq!(finished.output.to_lowercase(), "get http://far.invalid/a http/1.1\nget /b http/1.1\n");
    assert_eq!((asked, finished.notes), (vec!["far.invalid".into()], vec![Note::PrivateHost("10.0.0.1".into())]));
    assert!(heads.lock()[1].starts_with("CONNECT far.invalid:80 HTTP/1.1\r\nProxy-Authorization: Basic bWU6d29yZA=="));
}

#[tokio::test]
async fn each_question_goes_to_the_command_that_connects() {
    let f = Fixture::new(&[]);
    let script = |own: &str, other: &str| {
        let wait = |name: &str| format!("until [ -e {name} ]; do sleep 0.01; done");
        format!("touch {own}; {}; curl -s {own}.invalid; touch {own}2; {}", wait(other), wait(&format!("{other}2")))
    };
    let (first, second) = (script("a", "b"), script("b", "a"));
    let (first, second) = tokio::join!(f.answering(false, &first), f.answering(false, &second));
    assert_eq!([first.1, second.1], [["a.invalid"], ["b.invalid"]]);
    assert_eq!(first.0.output, "Braid's sandbox: a.invalid was not allowed.\n");
}

#[tokio::test]
async fn a_server_in_the_background_is_reached_by_its_folders_commands_and_by_braid() {
    let (f, ports) = (Fixture::new(&[("page", "hello")]), Arc::<Mutex<Vec<u16>>>::default());
    let sink = ports.clone();
    let background: Option<OnPorts> = Some(Arc::new(move |now| *sink.lock() = now));
    let serve =
        Command { background, ..command("echo built > out; exec python3 -m http.server 8123 -b 127.0.0.1", SANDBOX) };
    let mut server = f.workspace.spawn(CallId(1), serve).await.unwrap();
    until(|| *ports.lock() == [8123]).await;
    assert_eq!(f.quietly("curl -s localhost:8123/page").await, "hello");
    Fixture::new(&[]).fails("curl -s localhost:8123/page").await;
    f.isolate(CallId(9)).await.fails("curl -s localhost:8123/page").await;

    let (mut connection, mut answer) =
        (f.workspace.environment().connect(CallId(1), 8123).await.unwrap(), String::new());
    connection.write_all(b"GET /page HTTP/1.0\r\n\r\n").await.unwrap();
    connection.read_to_string(&mut answer).await.unwrap();
    assert!(answer.ends_with("hello"));

    until(|| !f.log.lock().is_empty()).await;
    assert_eq!(f.story(), ["1 out: none -> built"]);
    server.kill();
    assert_eq!(server.wait().await.unwrap().ending, Termination::Cancelled);
    f.fails("curl -s localhost:8123/page").await;
    assert_eq!(f.story(), [""; 0]);
}
