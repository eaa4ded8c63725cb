//! The network of a worker's commands. Every server is the test's own, on loopback.

use super::machine::Away;
use crate::fixture::*;
use crate::network::echo_server;
use braid_shared::CallId;
use braid_workspace::*;
use std::sync::Arc;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

#[tokio::test]
async fn a_connection_asks_for_its_host_through_the_server_or_the_sandbox_there() {
    let Some(_) = own_home(&[]) else { return };
    let user = Fixture::new(&[]).session_in("work", SandboxOptions { allow_private: true, ..Default::default() });
    let first = Away::contained(&user).await;
    let second = Away::start(&user, None).await;
    for Away { f, .. } in [&first, &second] {
        let (port, heads) = echo_server("127.0.0.2").await;
        let script = format!("curl -sf 127.0.0.2:{port}/plain; curl -sfp 127.0.0.2:{port}/tunnel");
        let (finished, asked) = f.answering(false, &script).await;
        assert_eq!((asked, finished.notes), (vec!["127.0.0.2".into()], vec![Note::RefusedHost("127.0.0.2".into())]));
        assert_eq!(heads.lock().len(), 0);
        assert_eq!(f.answering(true, &script).await.0.output, "GET /plain HTTP/1.1\nGET /tunnel HTTP/1.1\n");
    }
}

#[tokio::test]
async fn without_an_enforced_policy_a_command_asks_before_it_starts() {
    let (port, _) = echo_server("127.0.0.1").await;
    for container in [(false, Vec::new()), (true, vec![("127.0.0.1".into(), port)])] {
        let user = Fixture::new(&[]);
        let Away { f, .. } = &Away::start(&user, Some(container)).await;
        let (refused, asked) = asking("touch a", false);
        let refused = f.workspace.run(&actor(1), refused, &Default::default()).await;
        assert!(matches!(refused, Err(Error::OpenNetwork(_))) && !f.path("a").exists());
        assert_eq!(*asked.lock(), [Question::OpenNetwork("test".into())]);
        f.run(1, asking("touch a", true).0).await;
        f.run(1, command("touch b", Some(Sandbox { writable: true, network: true }))).await;
        assert!(f.path("a").exists() && f.path("b").exists());
    }
}

#[tokio::test]
async fn a_background_server_there_is_reached_and_its_changes_arrive_as_it_goes() {
    let user = Fixture::new(&[("index.html", "hello from there")]);
    let Away { f, .. } = &Away::contained(&user).await;
    let (told, mut ports) = tokio::sync::mpsc::unbounded_channel();
    let serving = command("echo up > log; python3 -m http.server -b 127.0.0.1 0", SANDBOX);
    let serving = Command { background: Some(Arc::new(move |now| drop(told.send(now)))), ..serving };
    let mut process = f.workspace.spawn(CallId(1), serving).await.unwrap();
    let mut server = f.workspace.environment().connect(CallId(1), ports.recv().await.unwrap()[0]).await.unwrap();
    server.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
    let mut answer = String::new();
    server.read_to_string(&mut answer).await.unwrap();
    assert!(answer.ends_with("hello from there"), "{answer}");
    until(|| f.path("log").exists()).await;
    process.kill();
    assert_eq!(process.wait().await.unwrap().ending, Termination::Cancelled);
}
