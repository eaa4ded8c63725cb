//! What `kill -9` and a full disk leave of files and their history.
#![cfg(target_os = "linux")]

use crate::fixture::{Fixture, eventually, has_sandbox, of_type};
use crate::server::{SERVE, Server, id, refused};
use braid_testkit::{Script, Step, bash, say, task};
use reqwest::Method;
use rustix::process::Signal;
use serde_json::json;
use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;

fn delegating(step: Step) -> Fixture {
    Fixture::new(Script::new().agent("Begin", [task("A", "Work"), say("Done.")]).agent("Work", [step, say("Ok.")]))
}

/// Runs scripts in the workspace, as a person who has set git up.
fn git_user(fixture: &Fixture) -> impl Fn(&str) -> String {
    fixture.write("home/.gitconfig", "[user]\nname = Dev\nemail = dev@example.com\n");
    |script| {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-ec", script]).current_dir(fixture.path("work")).env("HOME", fixture.path("home"));
        String::from_utf8(shell.output().unwrap().stdout).unwrap()
    }
}

fn noise(bytes: usize, seed: u64) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    fastrand::Rng::with_seed(seed).fill(&mut noise);
    noise
}

#[tokio::test]
async fn a_command_that_was_killed_with_the_server_can_be_undone() {
    let fixture = delegating(bash("echo new > a; rm b; sleep 60"));
    fixture.write("work/a", "old a");
    fixture.write("work/b", "old b");
    let server = fixture.serve(&[]).await;
    let session = server.say("Begin").await;
    eventually(|| !fixture.path("work/b").exists()).await;
    server.end(Signal::KILL).await;

    let server = fixture.serve(&[]).await;
    server.post(&format!("{session}/stop"), json!({})).await;
    server.post(&format!("{session}/undo"), json!({ "sub_agent_task_id": "c1" })).await;
    assert_eq!([fixture.read("work/a"), fixture.read("work/b")], ["old a", "old b"]);
}

#[tokio::test]
async fn a_checkout_that_died_with_the_server_is_taken_back_when_braid_next_starts() {
    if !has_sandbox() {
        return;
    }
    let fixture = Fixture::new(Script::new().agent("Begin", [bash("git switch topic")]).agent("Other", [say("Ok.")]));
    let user = git_user(&fixture);
    user(
        "git init -qb main; mkdir .claude; echo main | tee .a .claude/x; git add .; git commit -qm Main
        git switch -qc topic; echo topic | tee .a .claude/x; git commit -qam Topic; git switch -q main",
    );
    for is_served in [true, false] {
        let server = fixture.serve(&[]).await;
        let session = server.say("Begin").await;
        server.events(&session).await.next_of("approval_requested").await;
        server.end(Signal::KILL).await;
        assert_eq!(user("git status -s; ls .git/*.lock"), " M .a\n.git/index.lock\n");

        let notice = format!("data/sessions/{}/session.json", id(&session));
        let is_told = || fixture.read(&notice).contains("as they were before that git command");
        if is_served {
            let _server = fixture.serve(&[]).await;
            eventually(is_told).await;
        } else {
            assert_eq!((fixture.run(&["run", "Other"]).await.output(), is_told()), ("Ok.\n", true));
        }
        assert_eq!(user("git status -sb; ls .git/*.lock"), "## main\n");
    }
}

#[tokio::test]
async fn the_index_catches_up_with_a_commit_that_died_in_its_last_hook() {
    if !has_sandbox() {
        return;
    }
    let fixture = delegating(bash("echo agent | tee -a plain staged restaged new"));
    let user = git_user(&fixture);
    user(
        "git init -qb main; touch plain staged restaged mine; git add .; git commit -qm First
        echo user | tee staged restaged mine; git add .
        printf '#!/bin/sh\\ntouch .git/in-hook; sleep 600' > .git/hooks/post-commit; chmod +x .git/hooks/post-commit",
    );
    let server = fixture.serve(&[]).await;
    let session = server.say("Begin").await;
    server.events(&session).await.next_of("run_finished").await;
    let files = server.post(&format!("{session}/commit/preview"), json!({})).await["files"].clone();
    let commit = server.request(Method::POST, &format!("{session}/commit"));
    tokio::spawn(commit.json(&json!({ "message": "Second", "files": files })).send());
    eventually(|| fixture.path("work/.git/in-hook").exists()).await;
    server.end(Signal::KILL).await;
    user("echo later >> restaged; git add restaged");

    let _server = fixture.serve(&[]).await;
    let note = fixture.path(&format!("data/sessions/{}/session.files/unfinished-commit.json", id(&session)));
    eventually(|| !note.exists()).await;
    assert_eq!(user("git log --format=%s; git status -s"), "Second\nFirst\nM  mine\nM  restaged\n");
    assert_eq!(user("git show :restaged"), "user\nagent\nlater\n");
}

#[tokio::test]
async fn an_upload_that_was_cut_short_leaves_nothing() {
    let fixture = Fixture::new(Script::new());
    let server = fixture.serve(&[]).await;
    let session = server.session(json!({})).await;
    let store = fixture.path(&format!("data/sessions/{}/session.files", id(&session)));
    let files = || std::fs::read_dir(&store).map_or(0, Iterator::count);
    let start = futures_util::stream::iter([Ok::<_, std::io::Error>(vec![0; 1 << 20])]);
    let endless = reqwest::Body::wrap_stream(futures_util::StreamExt::chain(start, futures_util::stream::pending()));
    tokio::spawn(server.request(Method::POST, &format!("{session}/uploads?name=a")).body(endless).send());
    eventually(|| files() == 1).await;
    server.end(Signal::KILL).await;

    fixture.serve(&[]).await.events(&session).await;
    assert_eq!(files(), 0);
}

/// A server that has a disk of 4 MiB at `folder`, in a mount namespace of its own.
async fn serve_with_small_disk(fixture: &Fixture, folder: &str) -> Server {
    std::fs::create_dir_all(fixture.path(folder)).unwrap();
    let (braid, mut command) = (fixture.braid(&SERVE), tokio::process::Command::new("unshare"));
    let (braid, script) = (braid.as_std(), r#"mount -t tmpfs -o size=4m small "$0" && cd "$PWD" && exec "$@""#);
    command.args(["--user", "--map-root-user", "--mount", "sh", "-c", script]).arg(fixture.path(folder));
    command.arg(braid.get_program()).args(braid.get_args()).current_dir(fixture.path("work")).kill_on_drop(true);
    command.env_clear().envs(braid.get_envs().filter_map(|(name, value)| Some((name, value?))));
    // The sandbox would need a namespace within this one.
    Server::start(command.env("BRAID_MODE", "full").stdout(Stdio::piped()).stderr(Stdio::piped())).await
}

/// Fills the disk of a folder, except for `room` bytes, and gives the file that does so.
fn fill(server: &Server, folder: PathBuf, room: u64) -> PathBuf {
    let path = server.inside(&folder).join("filler");
    let mut file = std::fs::File::create(&path).unwrap();
    while file.write_all(&[0; 4096]).is_ok() {}
    file.set_len(file.metadata().unwrap().len() - room).unwrap();
    path
}

#[tokio::test]
async fn a_write_whose_before_cannot_be_kept_fails_and_says_why() {
    let edit = braid_testkit::call("edit_file", json!({ "file_path": "large", "old_string": "a", "new_string": "b" }));
    let fixture = delegating(bash("echo new > large").and(bash("rm large")).and(edit));
    fixture.write("work/large", noise(8 << 20, 1));
    let server = serve_with_small_disk(&fixture, "data").await;
    let records = server.finished(&server.say("Begin").await).await;
    let results: Vec<_> =
        of_type(&records, "tool_call_result").filter(|result| result["tool_name"] != "task").collect();
    assert_eq!(results.len(), 3);
    for result in results {
        let text = result["result"].as_str().unwrap();
        assert!(result["is_error"] == true && text.contains("No space left") && text.contains("Braid"), "{result}");
    }
    assert!(std::fs::read(fixture.path("work/large")).unwrap() == noise(8 << 20, 1));
}

#[tokio::test]
async fn an_undo_with_the_data_disk_full_is_all_or_nothing() {
    let fixture = delegating(bash("for f in *; do echo new > $f; done"));
    let all = || (0..100).map(|number| fixture.read(&format!("work/{number}"))).collect::<String>();
    (0..100).for_each(|number| fixture.write(&format!("work/{number}"), "old\n"));
    let server = serve_with_small_disk(&fixture, "data").await;
    let session = server.say("Begin").await;
    server.finished(&session).await;
    let (undo, body) = (format!("{session}/undo"), json!({ "sub_agent_task_id": "c1" }));

    // There is room for neither record, and then for the intent but not for the outcome.
    for room in [0, 24 << 10] {
        server.post(&undo, json!({ "sub_agent_task_id": "c1", "preview": true })).await;
        let filler = fill(&server, fixture.path("data"), room);
        assert!(refused(server.posting(&undo, body.clone()), 500).await.contains("No space left"));
        assert_eq!(all(), "new\n".repeat(100));
        std::fs::remove_file(filler).unwrap();
    }
    let journal = server.inside(&fixture.path(&format!("data/sessions/{}/session.json", id(&session))));
    assert_eq!(std::fs::read_to_string(journal).unwrap().matches("change_begun").count(), 1);
    server.post(&undo, body.clone()).await;
    assert_eq!(all(), "old\n".repeat(100));
    server.post(&format!("{session}/redo"), body).await;
    assert_eq!(all(), "new\n".repeat(100));
}

#[tokio::test]
async fn an_undo_with_the_workspaces_disk_full_changes_nothing() {
    let fixture = delegating(bash("echo new > a; rm b c"));
    let server = serve_with_small_disk(&fixture, "work").await;
    let work = server.inside(&fixture.path("work"));
    for (seed, (name, bytes)) in [("a", 10), ("b", 100 << 10), ("c", 1 << 20)].into_iter().enumerate() {
        std::fs::write(work.join(name), noise(bytes, seed as u64)).unwrap();
    }
    let session = server.say("Begin").await;
    server.finished(&session).await;
    fill(&server, fixture.path("work"), 200 << 10);

    let problem = refused(server.posting(&format!("{session}/undo"), json!({ "sub_agent_task_id": "c1" })), 500).await;
    assert!(problem.starts_with("Nothing was changed. c: No space left"), "{problem}");
    assert_eq!(
        (std::fs::read_to_string(work.join("a")).unwrap(), std::fs::read_dir(work).unwrap().count()),
        ("new\n".into(), 2)
    );
}
