//! Git inside the sandbox, in each layout.
#![cfg(target_os = "linux")]

use crate::fixture::*;
use braid_workspace::*;
use std::sync::Arc;

const AUTHOR: &str = "git config user.name A; git config user.email a@example.com";

/// A repository at `work` with `main` and `topic`, which differ in `a`, in `z` and in what `on_topic` does.
pub fn repository(on_topic: &str) -> Fixture {
    let files = [("a", "main"), ("sub/b", "main"), (".claude/agents/x.md", "main"), ("z", "main")];
    let f = Fixture::open(visible_folder(), "data", &files);
    f.user(&format!(
        "git init -qb main; {AUTHOR}; git add .; git commit -qm Main; git checkout -qb topic
        echo topic > a; echo topic > z; {on_topic}; git add -A; git commit -qm Topic; git checkout -q main"
    ));
    f
}

#[tokio::test]
async fn everyday_git_asks_nothing() {
    let f = repository("true");
    f.user("git clone -q --bare . .git/origin.git; git config core.fsmonitor false");
    let script = "git remote add origin .git/origin.git; git fetch -q origin; git branch -qD topic
        git checkout -q topic; git branch -m renamed; git config pull.rebase true; git branch config; git branch hooks/a
        echo change > a; git stash -q; git stash pop -q; git commit -qam Change; git push -qu origin renamed
        git rebase -q main; git gc -q; git init -q; git sparse-checkout set sub .claude; git sparse-checkout disable
        git worktree add -q trees/one; git -C trees/one commit -q --allow-empty -m One; git worktree remove trees/one
        git clone -q . clone; cp -r clone copy; git -C copy status -s; git rev-parse --abbrev-ref @{u}";
    assert_eq!(f.quietly(script).await, "origin/renamed\n");
    f.quietly("mv clone moved; rm -rf moved copy").await;
    assert_eq!(f.user("git fsck --no-dangling; git status -s; git config core.filemode"), "true\n");
}

#[tokio::test]
async fn a_setting_that_names_a_program_is_shown_first() {
    let f = repository("true");
    let (command, asked) = asking("git config alias.x '!id'", false);
    assert_ne!(f.run(1, command).await.ending, Termination::Exited(0));
    let is_shown = |diff: &str| diff.contains("+\tx = !id");
    assert!(
        matches!(&asked.lock()[..], [Question::Write { path, diff: Some(diff) }] if *path == ".git/config" && is_shown(diff))
    );
    assert_eq!(f.user("git config alias.x || ls .git/*.lock 2>/dev/null || true"), "");
    let (finished, _) = f.answering(true, "git config alias.x '!id' && git config alias.x").await;
    assert_eq!(finished.output, "!id\n");
}

#[tokio::test]
async fn every_layout_commits_and_keeps_its_controls() {
    let f = repository("true");
    f.user(&format!(
        "git worktree add -q ../linked; git clone -q --separate-git-dir ../apart.git . ../apart; git clone -q --shared . ../borrower
        git clone -q --bare . ../hub/.bare; echo 'gitdir: ./.bare' > ../hub/.git; git -C ../hub worktree add -q main
        git -c protocol.file.allow=always submodule -q add ../apart lib; git commit -qm Submodule
        for other in ../apart ../borrower ../hub lib; do (cd $other; {AUTHOR}); done"
    ));
    for folder in ["work", "work/sub", "work/lib", "linked", "linked/sub", "apart", "borrower", "hub/main"] {
        let session = f.session_in(folder, SandboxOptions::default());
        let script =
            "echo $PWD > new; git add new; git commit -qm New; git branch -m at-$$-$RANDOM; git remote add r$RANDOM x
            git worktree prune; git status -s . | grep -v lib || git log -1 --format=%s";
        assert_eq!(session.quietly(script).await, "New\n", "{folder}");
        for script in ["git config core.fsmonitor x", "touch $(git rev-parse --git-path hooks)/pre-commit"] {
            assert!(matches!(session.fails(script).await.notes[..], [Note::Refused(_), ..]), "{folder}: {script}");
        }
    }
    assert_eq!(f.user("git worktree list | wc -l").trim(), "2");
    f.session_in("linked", SandboxOptions::default()).fails("cat ../work/a").await;
    let (_, asked) =
        f.session_in("linked", SandboxOptions::default()).answering(false, "echo 'gitdir: x' > .git; git tag a").await;
    assert_eq!((asked, f.user("git -C ../linked tag")), (vec![".git".into()], "a\n".into()));
}

#[tokio::test]
async fn submodules_can_be_added_updated_and_removed() {
    let f = repository("true");
    f.user("git clone -q --bare . .git/library.git");
    let git = "git -c protocol.file.allow=always";
    f.quietly(&format!("{git} submodule -q add $PWD/.git/library.git vendor/lib; git commit -qm Add")).await;
    f.quietly(&format!("git submodule -q deinit -f vendor/lib; {git} submodule -q update --init")).await;
    f.quietly("git -C vendor/lib checkout -q topic; git commit -qam Move").await;
    f.fails("touch .git/modules/vendor/lib/hooks/post-checkout").await;
    assert_eq!(f.user("cat vendor/lib/a; git status -s"), "topic\n");
    f.quietly("git rm -qf vendor/lib; rm -rf .git/modules/vendor").await;
}

#[tokio::test]
async fn a_pointer_to_someone_elses_repository_opens_nothing() {
    let f = repository("true");
    f.put("../download/.git", "gitdir: ../work/.git\n");
    f.session_in("download", SandboxOptions::default()).fails("git log").await;
}

/// The tree and the repository, apart from its objects.
pub fn everything(f: &Fixture) -> Tree {
    tree(f.workspace.root()).into_iter().filter(|(path, _)| !path.starts_with(".git/objects")).collect()
}

/// Git removes first, and then writes in the order of the paths.
pub const AROUND_PROTECTED: &str =
    "echo topic > .a; mkdir .b; echo new > .b/new; git rm -qr sub; echo topic > .claude/agents/x.md";

#[tokio::test]
async fn a_git_command_is_whole_or_not_at_all() {
    let f = repository("echo first > first; git add first; git commit -qm First; git tag first; git add -u");
    f.user(&format!(
        "git checkout -q topic; {AROUND_PROTECTED}; git add -A; git commit -qm Protected
        git checkout -q main -- .claude; git commit -qm Restored; git checkout -qb later main
        echo later > later; git add later; git commit -qm Later; git checkout -q topic; git branch protected HEAD~"
    ));
    for (setup, script) in [
        ("git checkout -q main", "git checkout protected"),
        ("true", "git merge protected"),
        ("true", "git pull --no-rebase . protected"),
        ("true", "git reset --hard protected"),
        ("true", "git cherry-pick main..topic"),
        ("true", "git diff main protected | git apply"),
        ("true", "git format-patch --stdout main..topic | git am"),
        ("git checkout -q topic", "git rebase later"),
        ("echo mine >> a", "git rebase --autostash later"),
        ("touch .0 .claude/local.json", "git stash -u"),
        ("echo mine >> .claude/agents/x.md", "git stash"),
    ] {
        f.user(setup);
        let before = everything(&f);
        let (finished, asked) = f.answering(false, script).await;
        assert_eq!(asked, [".claude"], "{script}");
        assert_eq!(finished.notes, [Note::Refused(".claude".into()), Note::GitTakenBack(vec![])], "{script}");
        assert_ne!(finished.ending, Termination::Exited(0), "{script}");
        assert_eq!((everything(&f), f.story()), (before, vec![]), "{script}");
    }
    f.user("git reset -q --hard; git clean -qf; git fsck");
    let script = "git rebase -q later && git status -s && git log --format=%s";
    let (finished, asked) = f.answering(true, script).await;
    assert_eq!(
        (&*finished.output, asked),
        ("Restored\nProtected\nTopic\nFirst\nLater\nMain\n", vec![".claude".into()])
    );
}

/// Switches to `topic`, and has the user run a script before they answer.
async fn switch_while(f: &Fixture, meanwhile: &'static str, answer: bool) -> Vec<Note> {
    let root = f.workspace.root().to_owned();
    let ask: Asker = Arc::new(move |_| {
        let script = format!("sleep 0.05; {meanwhile}");
        let edit = tokio::process::Command::new("sh").args(["-c", &script]).current_dir(&root).status();
        Box::pin(async move { edit.await.unwrap().success() && answer })
    });
    f.run(1, Command { ask, ..command("git switch topic", SANDBOX) }).await.notes
}

#[tokio::test]
async fn what_the_user_edits_while_git_waits_is_kept() {
    let f = repository(AROUND_PROTECTED);
    let notes = switch_while(&f, "echo mine > z", true).await;
    assert_eq!(notes, [Note::ChangedMeanwhile("z".into()), Note::GitTakenBack(vec![])]);
    assert_eq!(f.user("git status -sb; cat z; git checkout -q z"), "## main\n M z\nmine\n");

    let notes = switch_while(&f, "echo mine >> .a; git tag meanwhile", false).await;
    assert_eq!(notes, [Note::Refused(".claude".into()), Note::GitTakenBack(vec![".a".into()])]);
    assert_eq!(f.user("git status -sb; cat .a; git tag"), "## main\n?? .a\ntopic\nmine\nmeanwhile\n");
}

#[tokio::test]
async fn git_that_is_stopped_or_times_out_leaves_no_lock_and_nothing_half_done() {
    let (f, stop) = (repository(AROUND_PROTECTED), tokio_util::sync::CancellationToken::new());
    f.put(".git/hooks/pre-commit", "#!/bin/sh\ntouch /tmp/hooked; sleep 60\n");
    f.user("chmod +x .git/hooks/pre-commit");
    let (before, on_question) = (everything(&f), stop.clone());
    let ask: Asker = Arc::new(move |_| {
        on_question.cancel();
        Box::pin(std::future::pending())
    });
    f.workspace.run(&actor(1), Command { ask, ..command("git switch topic", SANDBOX) }, &stop).await.unwrap();
    assert_eq!(everything(&f), before);
    f.sh(2, "git commit -a --allow-empty -m Slow & until [ -e /tmp/hooked ]; do sleep 0.01; done").await;
    assert_eq!(everything(&f), before);
}

#[tokio::test]
async fn a_worktree_that_cannot_be_deleted_is_not_forgotten() {
    let f = repository("true");
    f.user("git worktree add -q ../linked topic");
    f.answering(true, "git worktree remove --force ../linked").await;
    assert_eq!(f.user("git -C ../linked status -sb"), "## topic\n");
}

#[tokio::test]
async fn a_hidden_folder_is_not_committed_as_deleted() {
    let f = repository("true");
    let session = f.session_in("work", SandboxOptions { hide: vec!["sub".into()], ..Default::default() });
    session.sh(1, "echo edited > a; git add -A; git commit -qam Edit").await;
    assert_eq!(f.user("git show --format= --name-only; git status -s"), "a\n");
}

#[tokio::test]
async fn a_checkout_from_a_subfolder_asks_for_the_rest_of_the_tree() {
    let f = repository("echo topic > sub/b");
    let session = f.session_in("work/sub", SandboxOptions::default());
    let (_, asked) = session.answering(false, "git checkout topic").await;
    assert_eq!(asked, [f.workspace.root().to_str().unwrap()]);
    assert_eq!(f.user("git status -s; cat a sub/b"), "mainmain");
    session.answering(true, "git checkout topic").await;
    assert_eq!(f.user("git status -s; cat a sub/b"), "topic\ntopic\n");
    assert!(session.gaps().contains(&format!("Outside {}", f.path("a").display())));
}

#[tokio::test]
async fn hooks_run_and_a_thousand_repositories_are_no_obstacle() {
    let f = repository("true");
    f.put("checks/pre-commit", "#!/bin/sh\necho checked\n");
    f.user("chmod +x checks/pre-commit; git config core.hooksPath checks; git init -q --template= r/0");
    f.user("for i in $(seq 1000); do mkdir -p r/$i/.git; done; for i in 7 1000; do cp -r r/0/.git r/$i; done");
    assert_eq!(f.quietly("git commit -q --allow-empty -m Empty").await, "checked\n");
    for script in ["echo >> checks/pre-commit", "echo >> r/7/.git/config", "echo >> r/1000/.git/config"] {
        f.fails(script).await;
    }
}

#[tokio::test]
async fn husky_asks_only_when_its_hooks_would_change() {
    let f = Fixture::new(&[(".husky/_/h", "same\n")]);
    f.quietly("echo same > .husky/_/h; touch later").await;
    let (_, asked) = f.answering(false, "echo more >> .husky/_/h; touch later").await;
    assert_eq!((asked, f.text(".husky/_/h")), (vec![".husky/_/h".into()], "same\n".into()));
    f.answering(true, "echo more >> .husky/_/h; touch later").await;
    assert_eq!(f.text(".husky/_/h"), "same\nmore\n");
}
