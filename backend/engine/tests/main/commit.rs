//! Committing the agents' changes.

use crate::fixture::*;
use braid_engine::shared::MAIN;
use braid_engine::shared::api::{Committed, FileToCommit, MakeCommit, Scope};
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
    after(set_up, "echo new > 'new *'; echo agent >> kept; rm -f gone untracked; echo log > a.log").await
}

async fn after(set_up: &str, changes: &str) -> (Fixture, Session) {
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
    MakeCommit { message: MESSAGE.into(), files: files.into_iter().filter(|file| file.is_safe_to_commit()).collect() }
}

async fn commit(session: &Session) -> Result<Committed> {
    session.commit(proposal(session).await).await
}

/// Each file of the preview, with what is said of it.
async fn tags(session: &Session) -> Vec<String> {
    let describe = |file: &FileToCommit| {
        let tags = [
            (file.ignored, " ignored"),
            (file.nested, " nested"),
            (file.secret, " secret"),
            (file.earlier_changes, " earlier"),
            (file.loses_staged, " loses"),
        ];
        tags.iter().filter(|(applies, _)| *applies).fold(file.path.to_string(), |words, (_, tag)| words + tag)
    };
    session.preview_commit(Scope::default()).await.unwrap().files.iter().map(describe).collect()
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
    assert_eq!(marks, [("a.log", false, true), plain("gone"), ("kept", true, false), plain("new *")]);

    assert_eq!(commit(&session).await.unwrap().changed_meanwhile.len(), 0);
    assert_eq!(
        shell(&fixture, "git show --name-status --format=%B"),
        format!("{MESSAGE}\n\n\nD\tgone\nM\tkept\nA\tnew *\n")
    );
    assert_eq!(shell(&fixture, "git status --short"), "A  mine\n M \"new one\"\n");
    assert_eq!(tags(&session).await, ["a.log ignored"]);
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
    let rows = session.diff_page(Scope::default(), "kept", 0).await.unwrap().rows;
    assert!(rows.iter().any(|row| row.text == "formatted"), "{rows:?}");
    let sandboxed = session.preview_commit(Scope::default()).await.unwrap().sandboxed;
    assert_eq!(sandboxed, braid_workspace::sandbox_problem().is_none());
    assert_eq!(fixture.path("../escaped").exists(), !sandboxed);
}

#[tokio::test]
async fn secrets_and_the_users_own_work_are_tagged() {
    let history = "for name in clean dirty staged only-staged; do seq 9 > $name; done; git add .; git commit -qm First";
    let own_work = "echo mine >> dirty; sed -i 1s/1/mine/ staged only-staged; git add *staged; seq 9 > only-staged";
    let changes = "for name in clean dirty *staged; do echo agent >> $name; done
        echo API_KEY=sk9abcdefghij1234567890xyz > .env; cut -d= -f2 .env > copy";
    for format in ["sha1", "sha256"] {
        let init = format!("git init -q --object-format={format}");
        let (fixture, session) = after(&[&init, INIT, history, own_work].join("\n"), changes).await;
        let wanted = [".env secret", "clean", "copy secret", "dirty earlier", "only-staged loses", "staged earlier"];
        assert_eq!(tags(&session).await, wanted);

        let stale = proposal(&session).await;
        shell(&fixture, "cp clean copy2; echo new > clean; git add clean; mv copy2 clean");
        assert_has(&session.commit(stale).await.unwrap_err().to_string(), &["clean have been staged since"]);
        commit(&session).await.unwrap();
        assert_eq!(shell(&fixture, "git status --short"), "MM clean\nMM only-staged\n?? .env\n?? copy\n");
    }
}

#[tokio::test]
async fn odd_names_and_a_file_that_became_a_folder_are_committed_but_not_a_submodule() {
    let history = "git init -q lib; echo 1 > lib/f; git -C lib add f
        git -C lib -c user.name=U -c user.email=u@example.com commit -qm f
        echo 1 > file; mkdir folder; echo 2 > folder/x; echo 3 > 北京; git add . 2>&1; git commit -qm First";
    let changes = r#"rm -r file folder; mkdir file; echo 4 > file/x; echo 5 > folder; echo 6 >> lib/f; echo 7 > z.log
        for name in 北京 -x ':(top)q' $'a\tb\n' 'q"\'; do echo "$name" >> "./$name"; done"#;
    let (fixture, session) = after(&[INIT, history].join("\n"), changes).await;
    let tagged: Vec<String> = tags(&session).await.into_iter().filter(|file| file.contains(' ')).collect();
    assert_eq!(tagged, ["lib/f nested", "z.log ignored"]);
    let files = session.preview_commit(Scope::default()).await.unwrap().files;
    let refusal = session.commit(MakeCommit { message: MESSAGE.into(), files }).await.unwrap_err();
    assert_has(&refusal.to_string(), &["lib/f is in another repository"]);

    commit(&session).await.unwrap();
    assert_eq!(shell(&fixture, "git status --short; git show HEAD:file/x HEAD:folder"), " m lib\n4\n5\n");
    assert_eq!(tags(&session).await, tagged);
}

#[tokio::test]
async fn chosen_files_that_were_staged_leave_the_index_in_step_whatever_their_names() {
    let staged = "git commit -qm First --allow-empty; echo 1 | tee 北京 'a*' ab; git add .";
    let (fixture, session) = after(&[INIT, staged].join("\n"), "echo 2 | tee -a 北京 'a*'").await;
    commit(&session).await.unwrap();
    assert_eq!(shell(&fixture, "git status --short"), "A  .gitignore\nA  ab\n");
}

#[tokio::test]
async fn what_a_hook_adds_is_not_left_stale_in_the_index() {
    let (fixture, session) = in_a_repository().await;
    hook(&fixture, "echo hook | tee made >> mine; git add made mine 'new one'");
    commit(&session).await.unwrap();
    assert_eq!(shell(&fixture, "git status --short; git show :mine"), "MM mine\nstaged\n");
}

/// As the pre-commit tool does, the hook puts unstaged work aside. Then it hangs.
async fn in_a_hook() -> (Fixture, Session, tokio::task::JoinHandle<Result<Committed>>) {
    let set_up = "seq 9 > kept; seq 9 > mine; git add .; git commit -qm First; echo unstaged >> mine";
    let (fixture, session) = after(&[INIT, set_up].join("\n"), "echo agent >> kept").await;
    hook(&fixture, "git checkout -- mine; touch hook.log; sleep 600");
    let (committer, request) = (session.clone(), proposal(&session).await);
    let running = tokio::spawn(async move { committer.commit(request).await });
    fixture.appears("hook.log").await;
    (fixture, session, running)
}

#[tokio::test]
async fn a_commit_that_is_cancelled_or_stopped_is_taken_back() {
    if braid_workspace::watcher_problem().is_some() {
        return;
    }
    for is_stop in [false, true] {
        let (fixture, session, running) = in_a_hook().await;
        assert!(session.preview_commit(Scope::default()).await.unwrap().committing);
        match is_stop {
            true => session.stop(MAIN).await.unwrap(),
            false => session.cancel_commit().await,
        }
        let state = shell(&fixture, "git status --short; tail -1 mine; find .git -name '*.lock'");
        assert_eq!(state, " M kept\n M mine\nunstaged\n");
        assert_has(&running.await.unwrap().unwrap_err().to_string(), &["Nothing was committed", "cancelled"]);
    }
}

#[tokio::test]
async fn work_that_cannot_be_merged_back_is_kept_in_a_file() {
    if braid_workspace::watcher_problem().is_some() {
        return;
    }
    let (fixture, session, running) = in_a_hook().await;
    fixture.put("mine", "binary\0\n");
    session.cancel_commit().await;
    let report = running.await.unwrap().unwrap_err().to_string();
    let copy = report.split_once("before the commit is at ").expect(&report).1.split_once("/mine.").unwrap().0;
    assert_eq!(shell(&fixture, &format!("cat mine; tail -1 '{copy}/mine'")), "binary\0\nunstaged\n");
}

#[tokio::test]
async fn a_commit_that_is_cancelled_in_its_last_hook_leaves_the_index_in_step() {
    let (fixture, session) = in_a_repository().await;
    hook(&fixture, "echo > .git/in-hook; sleep 600");
    shell(&fixture, "mv .git/hooks/pre-commit .git/hooks/post-commit");
    let cancel = async {
        fixture.appears(".git/in-hook").await;
        session.cancel_commit().await;
    };
    let (outcome, ()) = tokio::join!(commit(&session), cancel);
    assert_has(&outcome.unwrap_err().to_string(), &["there is a new commit"]);
    assert_eq!(shell(&fixture, "git status --short"), "A  mine\n M \"new one\"\n");
}
