//! Committing the agents' changes.

use crate::fixture::*;
use braid_engine::shared::api::{Committed, MakeCommit, Scope};
use braid_engine::{Result, Session};
use braid_testkit::{Script, bash, say};
use std::os::unix::fs::PermissionsExt;

const MESSAGE: &str = "It's $(done)\n\nWith a body.";

fn shell(fixture: &Fixture, script: &str) -> String {
    let output = std::process::Command::new("sh").args(["-ec", script]).current_dir(fixture.path("")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

async fn after_changes(set_up: &str) -> (Fixture, Session) {
    let changes = "echo new > 'new *'; echo agent >> kept; rm -f gone untracked; echo log > a.log";
    let fixture = Fixture::new(Script::new().agent("Go", [bash(changes), say("Done.")]));
    shell(&fixture, set_up);
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    (fixture, session)
}

const INIT: &str =
    "git init -q -b main; git config user.name U; git config user.email u@example.com; echo '*.log' > .gitignore";

async fn in_a_repository() -> (Fixture, Session) {
    let history = "echo 1 > kept; echo 2 > gone; echo 3 > 'new one'; git add .; git commit -qm First";
    let own_work = "echo 4 > untracked; echo staged > mine; git add mine; echo unstaged >> 'new one'";
    after_changes(&[INIT, history, own_work].join("\n")).await
}

async fn proposal(session: &Session) -> MakeCommit {
    let files = session.preview_commit(Scope::default()).await.unwrap().files;
    MakeCommit { message: MESSAGE.into(), files: files.into_iter().filter(|file| !file.ignored).collect() }
}

async fn commit(session: &Session) -> Result<Committed> {
    session.commit(proposal(session).await).await
}

fn hook(fixture: &Fixture, script: &str) {
    fixture.put(".git/hooks/pre-commit", &format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(fixture.path(".git/hooks/pre-commit"), PermissionsExt::from_mode(0o755)).unwrap();
}

#[tokio::test]
async fn only_the_chosen_files_are_committed_as_they_were_previewed() {
    let (fixture, session) = in_a_repository().await;
    let stale = proposal(&session).await;
    fixture.put("kept", "edited\n");
    assert_has(&session.commit(stale).await.unwrap_err().to_string(), &["Nothing was committed", "kept"]);

    let files = session.preview_commit(Scope::default()).await.unwrap().files;
    let marks: Vec<_> = files.iter().map(|file| (&*file.path, file.edited, file.ignored)).collect();
    let plain = |path| (path, false, false);
    assert_eq!(
        marks,
        [("a.log", false, true), plain("gone"), ("kept", true, false), plain("new *"), plain("untracked")]
    );

    assert_eq!(commit(&session).await.unwrap().changed_meanwhile.len(), 0);
    assert_eq!(
        shell(&fixture, "git show --name-status --format=%B"),
        format!("{MESSAGE}\n\n\nD\tgone\nM\tkept\nA\tnew *\n")
    );
    assert_eq!(shell(&fixture, "git status --short"), "A  mine\n M \"new one\"\n");
}

#[tokio::test]
async fn the_first_commit_of_a_repository_can_be_made() {
    let (fixture, session) = after_changes(&format!("{INIT}; echo > gone")).await;
    commit(&session).await.unwrap();
    assert_eq!(shell(&fixture, "git ls-files; git status --short"), "kept\nnew *\n?? .gitignore\n");
}

#[tokio::test]
async fn gits_refusal_is_passed_on_and_leaves_the_index_as_it_was() {
    let (_fixture, session) = after_changes("").await;
    assert_has(&session.preview_commit(Scope::default()).await.unwrap_err().to_string(), &["not a git repository"]);

    let (fixture, session) = in_a_repository().await;
    let status = shell(&fixture, "git status --short; git rev-parse HEAD");
    hook(&fixture, "echo 'The tests fail.'; exit 1");
    for (set_up, refusal) in [
        ("", "The tests fail."),
        ("git rev-parse HEAD > .git/MERGE_HEAD", "partial commit during a merge"),
        ("rm .git/MERGE_HEAD .git/hooks/pre-commit; git config user.name ''", "empty ident name"),
    ] {
        shell(&fixture, set_up);
        assert_has(&commit(&session).await.unwrap_err().to_string(), &[refusal]);
        assert_eq!(shell(&fixture, "git status --short; git rev-parse HEAD"), status);
    }
}

#[tokio::test]
async fn a_hook_stays_in_the_sandbox_and_what_it_changes_is_named() {
    let (fixture, session) = in_a_repository().await;
    hook(&fixture, "echo formatted > kept; git add kept; echo > ../escaped; true");
    assert_eq!(commit(&session).await.unwrap().changed_meanwhile, ["kept"]);
    assert_eq!(shell(&fixture, "git show HEAD:kept"), "formatted\n");
    let sandboxed = session.preview_commit(Scope::default()).await.unwrap().sandboxed;
    assert_eq!(sandboxed, braid_workspace::sandbox_problem().is_none());
    assert_eq!(fixture.path("../escaped").exists(), !sandboxed);
}
