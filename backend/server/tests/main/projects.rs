//! Choosing a folder, its git branch, and what the list of sessions says of projects and news.

use crate::fixture::{Fixture, MODEL, of_type};
use crate::server::{accepted, id, refused};
use braid_shared::api::MAX_FOLDERS;
use braid_testkit::{Script, say, write};
use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};
use std::fs;

#[tokio::test]
async fn only_folders_are_listed() {
    let fixture = Fixture::new(Script::new());
    for file in ["home/Zoo/a", "home/apps/a", "home/数据/a", "home/.secrets/a", "home/notes.txt"] {
        fixture.write(file, "");
    }
    std::os::unix::fs::symlink("apps", fixture.path("home/link")).unwrap();
    std::os::unix::fs::symlink("notes.txt", fixture.path("home/file-link")).unwrap();
    let server = fixture.serve(&[]).await;
    let list = async |query: &str| server.get(&format!("/api/folders?{query}")).await;

    let names = ["apps", "link", "Zoo", "数据"];
    assert_eq!(list("path=~").await, json!({ "path": fixture.path("home"), "names": names }));
    assert_eq!(list("path=../home&prefix=z").await["names"], json!(["Zoo"]));
    assert_eq!(list("path=~&prefix=.s").await["names"], json!([".secrets"]));
    assert_eq!(list("path=~/link").await, json!({ "path": fixture.path("home/apps"), "names": [] }));
    for path in ["~/notes.txt", "~/absent", "%00"] {
        refused(server.getting(&format!("/api/folders?path={path}")), 400).await;
    }
    refused(server.anonymous(Method::GET, "/api/folders"), 401).await;

    (0..=MAX_FOLDERS).for_each(|number| fs::create_dir(fixture.path(&format!("work/{number}"))).unwrap());
    let many = list("").await;
    assert_eq!((many["names"].as_array().unwrap().len(), &many["more"]), (MAX_FOLDERS, &json!(true)));
}

#[tokio::test]
async fn the_branch_is_read_in_every_layout_without_the_repositorys_config() {
    let fixture = Fixture::new(Script::new());
    let git = |arguments: &str| {
        let mut git = std::process::Command::new("git");
        git.env("HOME", fixture.path("home")).args(["-c", "user.name=A", "-c", "user.email=a@example.com"]);
        let ran = git.args(arguments.split(' ')).current_dir(fixture.path("work")).output().unwrap();
        assert!(ran.status.success(), "{ran:?}");
        String::from_utf8(ran.stdout).unwrap().trim().to_owned()
    };
    let server = fixture.serve(&[]).await;
    let checkout = async |workspace: &str| server.get(&format!("/api/checkout?workspace={workspace}")).await;
    assert_eq!(checkout("").await, json!({}));

    git("init -b feature/钉");
    fixture.write("work/src/a", "");
    fixture.write("work/build/a", "");
    fixture.write("work/.gitignore", "build");
    assert_eq!(checkout("src").await, json!({ "branch": "feature/钉" }));
    assert_eq!([checkout("build").await, checkout("absent").await], [json!({}), json!({})]);

    git("commit --allow-empty -m First");
    git("worktree add -b other ../linked");
    git("checkout --detach");
    let commit = git("rev-parse HEAD");
    // Git itself would refuse to run with this.
    fixture.write("work/.git/config", "[broken");
    assert_eq!(checkout("").await, json!({ "commit": commit }));
    assert_eq!(checkout("../linked").await, json!({ "branch": "other" }));

    for head in ["ref: refs/heads/.invalid\n", "ref: refs/heads/a\nb\n", "anything else"] {
        fixture.write("work/.git/HEAD", head);
        assert_eq!(checkout("").await, json!({}));
    }
}

#[tokio::test]
async fn a_listed_session_has_its_project_and_the_time_of_its_news() {
    let fixture = Fixture::new(Script::new().agent("", [write("a.txt", "A"), say("Written.")]));
    let server = fixture.serve(&[]).await;
    let session = server.session(json!({ "mode": "ask" })).await;
    let listed = async || server.get("/api/sessions").await[0].take();
    assert_eq!(listed().await["news_at"], Value::Null);

    server.post(&format!("{session}/messages"), json!({ "text": "Write" })).await;
    let records = server.events(&session).await.records_until("approval_requested").await;
    let request = of_type(&records, "approval_requested").next().unwrap();
    assert_eq!(listed().await["news_at"], request["at"]);
    accepted(server.deciding(&session, request, json!({ "decision": "approve" }))).await;
    let records = server.finished(&session).await;
    accepted(server.request(Method::PATCH, &session).json(&json!({ "title": "No news" }))).await;
    let summary = listed().await;
    assert_eq!(summary["news_at"], of_type(&records, "run_finished").next().unwrap()["at"]);
    assert_eq!((&summary["workspace"], &summary["model"]), (&json!(fixture.path("work")), &json!(MODEL)));

    // A summary that an earlier release saved lacks these facts, so it is made again.
    server.end(Signal::TERM).await;
    let saved = format!("data/sessions/{}/session.summary", id(&session));
    let mut earlier: Value = serde_json::from_str(&fixture.read(&saved)).unwrap();
    earlier["stamp"].as_object_mut().unwrap().remove("summary_version").unwrap();
    earlier["summary"].as_object_mut().unwrap().remove("workspace").unwrap();
    fixture.write(&saved, earlier.to_string());
    assert_eq!(fixture.serve(&[]).await.get("/api/sessions").await[0], summary);
}
