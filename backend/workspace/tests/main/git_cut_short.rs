//! Git, and the real `pre-commit`, when they are killed with their command or die with Braid.
#![cfg(target_os = "linux")]

use crate::fixture::*;
use crate::git::{AROUND_PROTECTED, everything, repository};
use braid_workspace::*;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

/// Never ends. History does not follow the pipe, which says that it has begun.
const HANG: &str = "mkfifo hanging; sleep 60";

const ALL_BACK: [Note; 1] = [Note::GitTakenBack(Vec::new())];

/// `a` is staged and changed again, `z` is only changed, `new` is meant to be added, and the hook fixes `sub/b` and hangs.
fn about_to_commit() -> Fixture {
    let f = repository("true");
    let hook = format!("{{id: a, name: a, language: system, entry: \"sh -c 'echo fixed > sub/b; {HANG}'\"}}");
    f.put(".pre-commit-config.yaml", format!("repos: [{{repo: local, hooks: [{hook}]}}]"));
    f.user(
        "git add .; git commit -qm Hooks; pre-commit install
        echo staged > a; git add a; echo unstaged | tee -a a z new; git add -N new",
    );
    f
}

/// A script whose `pre-commit` keeps its patches out of the real home folder.
fn with_own_cache(f: &Fixture, script: &str, sandbox: Option<Sandbox>) -> Command {
    let cache = if sandbox.is_some() { "/tmp/cache".into() } else { f.temp.path().join("cache") };
    command(&format!("export PRE_COMMIT_HOME={}; {script}", cache.display()), sandbox)
}

async fn until_it_hangs(f: &Fixture) {
    until(|| f.path("hanging").exists()).await;
    f.user("rm hanging");
}

/// Stops a command once it hangs and `meanwhile` is done.
async fn stop(f: &Fixture, command: Command, meanwhile: impl AsyncFnOnce()) -> Vec<Note> {
    let (stop, actor) = (CancellationToken::new(), actor(1));
    let press = async {
        until_it_hangs(f).await;
        meanwhile().await;
        stop.cancel();
    };
    tokio::join!(f.workspace.run(&actor, command, &stop), press).0.unwrap().notes
}

/// In the process that [`crash`] starts, runs its script. A question hangs too.
async fn is_doomed() -> bool {
    let Some(temp) = child_folder() else { return false };
    let f = Fixture::in_folder(&temp);
    let held = f.clone();
    let ask: Asker = Arc::new(move |_| {
        held.user("mkfifo hanging");
        Box::pin(std::future::pending())
    });
    f.run(1, Command { ask, ..with_own_cache(&f, &std::env::var("SCRIPT").unwrap(), SANDBOX) }).await;
    true
}

/// Runs a script in another Braid, and kills that once the script hangs.
async fn crash(f: &Fixture, script: &str) {
    let mut braid = rerun(f.temp.path()).env("SCRIPT", script).stdout(Stdio::null()).spawn().unwrap();
    until_it_hangs(f).await;
    braid.kill().unwrap();
    braid.wait().unwrap();
}

async fn restart(f: &Fixture) -> Vec<Note> {
    let environment = f.workspace.environment();
    let notes = environment.take_back_git().await.unwrap();
    let recovered = environment.recover().await.unwrap();
    f.log.lock().extend(recovered);
    environment.checkpoint().await.unwrap();
    notes.into_iter().map(|(_, note)| note).collect()
}

fn all_back_but(paths: &[&str]) -> [Note; 1] {
    [Note::GitTakenBack(paths.iter().map(|path| (*path).into()).collect())]
}

/// Takes the last note, and reads files in the folder of copies that it names.
fn saved(f: &Fixture, notes: &mut Vec<Note>, names: &str) -> String {
    let Some(Note::EarlierContent(folder)) = notes.pop() else { panic!("no copies after {notes:?}") };
    f.user(&format!("cd {folder}; cat {names}"))
}

/// A repository whose `main` and `topic` have each gone their own way, with a remote and a hook that hangs.
fn with_hanging_hook(hook: &str) -> Fixture {
    let f = repository("true");
    f.user("echo 1 > c; git add c; git commit -qm One; echo 2 > c; git commit -qam 'fixup! One'; git config alias.ci commit");
    f.user("git init -q --bare ../origin; git remote add origin ../origin; git push -qu origin main");
    f.put(&format!(".git/hooks/{hook}"), format!("#!/bin/sh\n{HANG}\n"));
    f.user(&format!("chmod +x .git/hooks/{hook}"));
    f
}

#[tokio::test]
async fn git_stands_once_it_has_reached_its_last_hook() {
    if is_doomed().await {
        return;
    }
    for (hook, script, wanted) in [
        ("post-commit", "echo 3 > c; git -C . commit -am New", "main New"),
        ("post-commit", "echo 3 > c; git ci -am New", "main New"),
        ("post-commit", "git cherry-pick topic", "main Topic"),
        ("post-rewrite", "git commit --amend -m New", "main New"),
        ("post-rewrite", "git rebase topic", "main fixup! One"),
        ("post-checkout", "git switch topic", "topic Topic"),
        ("post-merge", "git merge -m New topic", "main New"),
        ("post-merge", "git pull --no-rebase --no-edit . topic", "main Merge branch 'topic'"),
    ] {
        for is_crash in [true, false] {
            let f = with_hanging_hook(hook);
            let notes = if is_crash {
                crash(&f, script).await;
                restart(&f).await
            } else {
                stop(&f, command(script, SANDBOX), async || ()).await
            };
            assert!(matches!(notes[..], [Note::GitFinished(_)]), "{script}: {notes:?}");
            let state = "echo $(git branch --show-current; git log -1 --format=%s; git status -s
                ls .git | grep -E 'MERGE_|PICK|rebase|lock' || true)";
            assert_eq!(f.user(state).trim_end(), wanted, "{script}");
            assert_ne!(f.user("git rev-parse HEAD"), f.user("git rev-parse origin/main"), "{script}");
        }
    }
}

#[tokio::test]
async fn a_hook_after_which_git_goes_on_is_not_its_last() {
    for (hook, script) in [
        ("post-checkout", "git rebase topic"),
        ("post-commit", "git rebase topic"),
        ("post-commit", "git revert HEAD HEAD~"),
        ("post-rewrite", "GIT_EDITOR=true git rebase -i --autosquash topic"),
        ("post-rewrite", "git rebase --autostash topic"),
        ("post-merge", "git merge --autostash -m New topic"),
    ] {
        let f = with_hanging_hook(hook);
        f.user(if script.contains("autostash") { "echo mine >> c" } else { "true" });
        let before = everything(&f);
        assert_eq!(stop(&f, command(script, SANDBOX), async || ()).await, ALL_BACK, "{hook}: {script}");
        assert_eq!(everything(&f), before, "{hook}: {script}");
    }
}

#[tokio::test]
async fn what_the_last_hook_has_put_aside_comes_back_and_the_commit_stands() {
    let f = repository("true");
    let hook = format!(
        "{{id: a, name: a, language: system, stages: [post-commit], always_run: true, entry: \"sh -c '{HANG}'\"}}"
    );
    f.put(".pre-commit-config.yaml", format!("repos: [{{repo: local, hooks: [{hook}]}}]"));
    f.user("git add .; pre-commit install -t post-commit; echo unstaged > z");
    let is_put_aside = async || assert_eq!(f.text("z"), "main");
    let notes = stop(&f, with_own_cache(&f, "git commit -m New", SANDBOX), is_put_aside).await;
    assert_eq!(notes, [Note::GitTakenBack(Vec::new()), Note::GitFinished("post-commit".into())]);
    assert_eq!(f.user("git status -s; git log -1 --format=%s; cat z"), " M z\nNew\nunstaged\n");
}

#[tokio::test]
async fn head_stays_after_a_crash_once_the_user_has_built_on_it() {
    if is_doomed().await {
        return;
    }
    for (since, stays) in [("git push -qf", true), ("echo mine >> a", true), ("git tag mine; touch other", false)] {
        let f = with_hanging_hook("post-rewrite");
        let before = f.user("echo unstaged >> c; git rev-parse HEAD");
        crash(&f, "git rebase --autostash topic").await;
        f.user(&format!("sleep 0.2; {since}"));
        let (head, a) = (f.user("git rev-parse HEAD"), f.text("a"));
        assert_eq!(restart(&f).await != ALL_BACK, stays, "{since}");
        let wanted = if stays { (head, a) } else { (before, "main".into()) };
        assert_eq!((f.user("git rev-parse HEAD"), f.text("a")), wanted, "{since}");
    }
}

#[tokio::test]
async fn unstaged_work_that_cannot_come_back_is_named_and_saved() {
    if is_doomed().await {
        return;
    }
    let f = about_to_commit();
    crash(&f, "git commit -m Slow").await;
    f.user("sleep 0.2; git stash -q");
    let mut notes = restart(&f).await;
    assert_eq!(saved(&f, &mut notes, "a"), "staged\nunstaged\n");
    assert_eq!(notes, all_back_but(&[".git/index", "a"]));
    assert_eq!(f.text("z"), "mainunstaged\n");
}

#[tokio::test]
async fn unstaged_work_comes_back_when_a_hook_is_stopped() {
    let f = about_to_commit();
    let before = everything(&f);
    for sandbox in [SANDBOX, None] {
        for script in ["git commit -m Slow", "git commit -m Slow a", "pre-commit run"] {
            let is_put_aside = async || assert_eq!(f.text("z"), "main", "{script}");
            assert_eq!(stop(&f, with_own_cache(&f, script, sandbox), is_put_aside).await, ALL_BACK, "{script}");
            assert_eq!((everything(&f), f.story()), (before.clone(), vec![]), "{script}");
        }
    }
}

#[tokio::test]
async fn unstaged_work_comes_back_at_a_timeout() {
    let f = about_to_commit();
    let before = everything(&f);
    let command = Command { timeout: Duration::from_secs(3), ..with_own_cache(&f, "git commit -m Slow", SANDBOX) };
    assert_eq!(f.run(1, command).await.ending, Termination::TimedOut);
    f.user("rm -f hanging");
    assert_eq!(everything(&f), before);
}

#[tokio::test]
async fn what_others_do_while_a_hook_runs_is_kept() {
    let f = about_to_commit();
    let meanwhile = async || {
        f.read(2, "a").await.unwrap();
        f.write(2, "other", "by an agent").await.unwrap();
        f.user("echo mine > sub/b; git status");
    };
    let mut notes = stop(&f, with_own_cache(&f, "git commit -m Slow", SANDBOX), meanwhile).await;
    assert_eq!((saved(&f, &mut notes, "sub/b"), notes), ("main".into(), all_back_but(&["sub/b"]).into()));
    assert_eq!(
        f.user("git status -s; cat a sub/b"),
        "MM a\n A new\n M sub/b\n M z\n?? other\nstaged\nunstaged\nmine\n"
    );
}

#[tokio::test]
async fn git_that_has_ended_stands_when_its_command_is_stopped_or_braid_dies() {
    if is_doomed().await {
        return;
    }
    let f = repository("true");
    let script = format!("echo more >> a; git commit -qam Done; {HANG}");
    assert_eq!(stop(&f, command(&script, SANDBOX), async || ()).await, []);
    crash(&f, &script).await;
    assert_eq!(restart(&f).await, []);
    assert_eq!(f.user("git status -s; git log --format=%s"), "Done\nDone\nMain\n");
}

#[tokio::test]
async fn git_that_only_moves_refs_leaves_no_lock() {
    let f = repository("true");
    f.put(
        ".git/hooks/reference-transaction",
        "#!/bin/sh\nif grep -q heads/two; then touch /tmp/hooked; sleep 60; fi\n",
    );
    f.user("chmod +x .git/hooks/reference-transaction");
    let script = "git branch one; git branch two & until [ -e /tmp/hooked ]; do sleep 0.01; done; ls .git/refs/heads";
    assert_eq!(f.sh(1, script).await, "main\none\ntopic\ntwo.lock\n");
    assert_eq!(f.user("ls .git/refs/heads"), "main\none\ntopic\n");
}

#[tokio::test]
async fn a_checkout_that_its_own_command_kills_is_taken_back_before_the_command_goes_on() {
    let f = repository("true");
    let script = "echo 'z filter=fatal' > /tmp/fatal
        git -c core.attributesFile=/tmp/fatal -c 'filter.fatal.smudge=kill -9 $PPID' switch topic; git add a";
    let finished = f.run(1, command(script, SANDBOX)).await;
    assert_eq!((finished.ending, finished.notes), (Termination::Exited(0), ALL_BACK.into()));
    assert_eq!(f.user("git status -sb"), "## main\n");
}

#[tokio::test]
async fn git_that_dies_with_braid_is_taken_back() {
    if is_doomed().await {
        return;
    }
    let f = repository(AROUND_PROTECTED);
    f.user("git checkout -qb later; echo later > later; git add later; git commit -qm Later; echo mine >> later");
    let slow_filter = format!("git -c core.attributesFile=/tmp/slow -c 'filter.slow.smudge={HANG}'");
    for script in [
        "git switch -f topic",
        "git rebase --autostash topic",
        "git reset --hard topic",
        &format!("echo 'z filter=slow' > /tmp/slow; {slow_filter} checkout topic -- .a .b a z"),
        &format!("git rebase --autostash -f --exec '{HANG}' main"),
    ] {
        let before = everything(&f);
        crash(&f, script).await;
        assert_ne!(everything(&f), before, "{script}");
        assert_eq!(restart(&f).await, ALL_BACK, "{script}");
        assert_eq!((everything(&f), f.story()), (before, vec![]), "{script}");
    }
    f.user("git fsck");
}

#[tokio::test]
async fn what_the_user_edits_after_a_crash_is_kept() {
    if is_doomed().await {
        return;
    }
    let f = repository(AROUND_PROTECTED);
    crash(&f, "echo earlier > z2; git switch topic").await;
    f.user("sleep 0.2; echo mine >> .a; echo mine > sub; echo mine > .b/mine; git tag meanwhile");
    let mut notes = restart(&f).await;
    assert_eq!((saved(&f, &mut notes, "sub/b"), notes), ("main".into(), all_back_but(&[".a", "sub", "sub/b"]).into()));
    assert_eq!(
        f.user("git status -sb; ls .b; cat .a sub; git tag; git add z2"),
        "## main\n D sub/b\n?? .a\n?? .b/\n?? sub\n?? z2\nmine\ntopic\nmine\nmine\nmeanwhile\n"
    );
}

#[tokio::test]
async fn a_repository_that_the_user_has_mended_or_locked_stays_as_it_is() {
    if is_doomed().await {
        return;
    }
    for mending in ["git switch -f topic", "git add -A; git commit -m Half", "git add -A", "touch .git/index.lock"] {
        let f = repository(AROUND_PROTECTED);
        crash(&f, "git switch topic").await;
        f.user(&format!("sleep 0.2; rm .git/index.lock; {mending}"));
        let mended = everything(&f);
        assert_ne!(restart(&f).await, ALL_BACK, "{mending}");
        assert_eq!(everything(&f), mended, "{mending}");
    }
}

#[tokio::test]
async fn unstaged_work_comes_back_after_a_crash_whatever_the_user_has_done_since() {
    if is_doomed().await {
        return;
    }
    for (since, wanted) in [
        ("true", "MM a\n A new\n M z\nHooks\n"),
        ("touch -d 2001-01-01 .claude/agents/x.md; git status", "MM a\n A new\n M z\nHooks\n"),
        ("git add sub/b", "MM a\nM  sub/b\n M z\n?? new\nHooks\n"),
        ("git commit -nm Mine", " M a\n M z\n?? new\nMine\n"),
    ] {
        let f = about_to_commit();
        crash(&f, "git commit -m Slow").await;
        f.user(since);
        restart(&f).await;
        assert_eq!(f.user("git status -s; git log -1 --format=%s"), wanted, "{since}");
        assert_eq!([f.text("a"), f.text("z")], ["staged\nunstaged\n", "mainunstaged\n"], "{since}");
    }
}
