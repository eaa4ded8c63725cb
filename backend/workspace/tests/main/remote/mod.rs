//! A sub-agent whose files and commands are on a worker.
#![cfg(target_os = "linux")]

mod distrust;
mod machine;
mod network;

use crate::fixture::*;
use braid_shared::{CallId, ChangeSet};
use braid_workspace::*;
use machine::{Away, TASK};
use std::sync::Arc;
use std::time::Duration;
use tokio::io::AsyncReadExt;

/// Only the `.env` tells that this is one.
const SECRET: &str = "sk-live-4f9a8b7c6d5e";

fn repository() -> Fixture {
    let config = format!("key = {SECRET}\n");
    let env = format!("API_KEY={SECRET}\n");
    let files = [("a", "first of a\n"), ("src/b", "first of b\n"), (".gitignore", "out\n*.local\n"), (".env", &env)];
    let f = Fixture::new(&[&files[..], &[("config", &config), ("my.local", "my own notes\n")]].concat());
    f.user(
        "git init -qb main; git config user.name A; git config user.email a@example.com; ln -s a link; chmod +x src/b
        git add .; git commit -qm First; echo second > a; git commit -qam Second; echo unstaged > a; mkdir empty",
    );
    f
}

#[tokio::test]
async fn tools_and_commands_work_there_and_their_changes_are_recorded_here() {
    for container in [None, Some((true, Vec::new()))] {
        let user = repository();
        let Away { f, remote, .. } = &Away::start(&user, container).await;
        assert_eq!(
            f.sh(1, "cat link; test -x src/b -a -d empty; git status --short; git log --format=%s").await,
            "unstaged\n M a\nSecond\nFirst\n"
        );
        assert!(f.read(1, "src/b").await.unwrap().contains("first of b"));
        f.edit(1, "src/b", "first", "edit").await.unwrap();
        f.write(1, "new/c", "c\n").await.unwrap();
        f.sh(2, "cat new/c >> a; mv src/b b; mkdir node_modules; echo package > node_modules/x").await;
        let story = ["1 src/b: first of b -> edit of b", "1 new/c: none -> c", "2 a: unstaged -> unstaged\nc"];
        assert_eq!(f.story()[..3], story);
        assert_eq!((f.text("b"), f.path("src/b").exists()), ("edit of b\n".into(), false));
        assert_eq!(f.grep("edit", "", None).await.unwrap().trim(), "b:1:edit of b");
        // What tools can make again is there to be read, and does not come here.
        assert!(f.read(1, "node_modules/x").await.unwrap().contains("package") && !f.path("node_modules").exists());
        assert!(matches!(f.read(1, "neww/c").await, Err(Error::Misnamed { .. })));

        remote.release().await;
        let work = user.workspace.environment().worktree_changes(TASK, Vec::new()).await.unwrap();
        assert_eq!(crate::worktrees::paths(&work), ["a", "b", "new/c", "src/b"]);
        assert_eq!(user.text("a"), "unstaged\n");
    }
}

#[tokio::test]
async fn secret_and_ignored_files_stay_home_and_are_not_replaced_unseen() {
    let user = repository();
    let Away { f, machine, .. } = &Away::contained(&user).await;
    assert_eq!(f.sh(1, "ls -A; git status --short").await, ".git\n.gitignore\na\nempty\nlink\nsrc\n M a\n");
    f.fails("git show HEAD:.env || git show HEAD:config").await;
    assert_eq!((machine.times_heard(SECRET), machine.times_heard("my own notes")), (0, 0));

    assert!(matches!(f.write(1, ".env", "A=1\n").await, Err(Error::StaysHome(_))));
    for script in ["echo x > config", "echo y >> config", "rm config"] {
        assert_eq!(f.run(1, command(script, SANDBOX)).await.notes, [Note::LeftThere(vec!["config".into()])]);
    }
    assert!(f.text("config").contains(SECRET) && f.story().is_empty());
}

#[tokio::test]
async fn no_earlier_version_of_a_private_file_travels() {
    let user = Fixture::new(&[("my.local", "once tracked\n"), ("config", "an older key\n"), (".env/a", "1\n")]);
    user.user(&format!(
        "git init -q; git config user.name A; git config user.email a@example.com; git add .; git commit -qm First
        git rm -rq --cached my.local; rm -r .env; printf '*.local\\n.env\\n' > .gitignore
        echo API_KEY={SECRET} > .env; echo {SECRET} > config; git commit -qam Second"
    ));
    let Away { f, .. } = &Away::contained(&user).await;
    f.fails("git show HEAD~:my.local || git show HEAD~:config").await;
    assert_eq!(f.sh(1, "git show HEAD~:.env/a; git status --short").await, "1\n?? .gitignore\n");
}

#[tokio::test]
async fn a_private_file_stays_so_whatever_becomes_of_the_rules() {
    let user = repository();
    let away = Away::contained(&user).await;
    // As a hook does.
    away.home.sh(2, "echo more >> my.local").await;
    away.f.sh(1, "test ! -e my.local; : > .gitignore; echo x > my.local; git add -A; git commit -qm Third").await;
    away.machine.break_connection();
    until_lost(&away).await;
    assert!(away.connect().await);
    away.f.sh(1, "test ! -e my.local").await;
    assert_eq!((away.machine.times_heard("my own notes"), &*away.f.text("my.local")), (0, "my own notes\nmore\n"));
}

#[tokio::test]
async fn files_and_folders_trade_places_unless_a_private_file_is_in_the_way() {
    let user = repository();
    user.user("mkdir kept; echo 1 > kept/a; echo mine > kept/my.local");
    let Away { f, .. } = &Away::contained(&user).await;
    let script = "rm -r a src kept; mkdir a my.local; for file in a/x src kept my.local/x; do echo new > $file; done";
    let notes = f.run(1, command(script, SANDBOX)).await.notes;
    assert_eq!(notes, [Note::LeftThere(vec!["kept".into(), "my.local/x".into()])]);
    assert_eq!([f.text("a/x"), f.text("src"), f.text("kept/my.local")], ["new\n", "new\n", "mine\n"]);
    assert!(matches!(f.write(1, "my.local/y", "").await, Err(Error::StaysHome(_))));
}

#[tokio::test]
async fn an_absolute_link_into_the_workspace_works_on_both_machines() {
    let user = repository();
    user.user("ln -s $PWD/a src/mine; git add -A; git commit -qm Third");
    let Away { f, .. } = &Away::contained(&user).await;
    assert_eq!(f.sh(1, "readlink src/mine; git status --short; ln -s $PWD/a src/theirs").await, "../a\n");
    assert_eq!(f.path("src/theirs").read_link().unwrap(), std::path::Path::new("../a"));
}

#[tokio::test]
async fn commits_come_back_with_the_files_that_stayed_home() {
    let user = repository();
    // The worker does not know of this branch, beside which there can be no `fix`.
    user.user("git branch fix/old");
    let away = Away::contained(&user).await;
    away.f.sh(1, "git switch -qc fix; echo n > n; git add -A; git commit -qm Third").await;
    away.machine.break_connection();
    until_lost(&away).await;
    assert!(away.connect().await);
    // A command that names `sudo` outside the sandbox is not watched.
    assert_eq!(away.f.sh(1, "git status -sb; git commit -q --allow-empty -m Fourth # sudo").await, "## fix\n");

    let environment = user.workspace.environment();
    let commits = environment.worktree_changes(TASK, Vec::new()).await.unwrap().commits.unwrap();
    let tip = &environment.import_commits(commits.bundle).await.unwrap()[0];
    let shown = user.user(&format!(
        "git fsck --no-dangling; git log --format='%s %an' main..{tip}; git diff --name-status main {tip}"
    ));
    assert_eq!(shown, "Fourth A\nThird A\nM\ta\nA\tn\n");
}

#[tokio::test]
async fn content_travels_once_to_a_machine() {
    let user = Fixture::new(&[("a", "the same words\n"), ("b", "the same words\n")]);
    user.user("git init -q; git add .; git -c user.name=A -c user.email=a@example.com commit -qm First");
    let first = Away::start(&user, None).await;
    let sent = first.machine.heard.lock().len();
    let second = first.sibling(&user).await;
    assert_eq!(second.f.sh(1, "cat a b; git status --short; git fsck").await, "the same words\n".repeat(2));
    assert_eq!(first.machine.times_heard("the same words"), 1);
    assert!(sent < 3000, "{sent}");

    for away in [&first, &second] {
        away.remote.release().await;
    }
    assert_eq!(std::fs::read_dir(first.machine.folder.join("runs")).unwrap().count(), 0);
}

async fn until_lost(away: &Away) {
    while !matches!(away.f.glob("*").await, Err(Error::Lost)) {
        tokio::task::yield_now().await;
    }
}

#[tokio::test]
async fn a_lost_worker_ends_its_commands_and_the_next_has_the_recorded_files() {
    let user = repository();
    let (away, pid_file) = (Away::contained(&user).await, user.temp.path().join("pid"));
    away.f.sh(1, "echo kept > kept; mkdir out; echo made > out/x").await;
    assert!(!away.connect().await);
    let script = format!("echo half > half; sleep 600 & echo $! > {pid_file:?}; wait");
    let mut process = away.f.workspace.spawn(CallId(1), command(&script, SANDBOX)).await.unwrap();
    until(|| std::fs::read_to_string(&pid_file).is_ok_and(|pid| pid.ends_with('\n'))).await;
    away.machine.break_connection();
    assert!(matches!(process.wait().await, Err(Error::UnknownOutcome)));
    let sleeper = format!("/proc/{}", std::fs::read_to_string(&pid_file).unwrap().trim());
    until(|| !std::path::Path::new(&sleeper).exists()).await;

    assert!(matches!(away.f.write(1, "x", "").await, Err(Error::Lost)));
    assert!(away.connect().await);
    assert_eq!(away.f.sh(1, "cat kept out/x; test ! -e half").await, "kept\nmade\n");
}

#[tokio::test]
async fn a_command_is_timed_and_stopped_from_here() {
    let user = Fixture::new(&[]);
    let Away { f, .. } = &Away::contained(&user).await;
    let slow = Command { timeout: Duration::from_millis(1), ..command("sleep 600", SANDBOX) };
    let ended = f.workspace.spawn(CallId(1), slow).await.unwrap().wait().await;
    assert!(matches!(ended, Ok(Finished { ending: Termination::TimedOut, .. }) | Err(Error::Cancelled)), "{ended:?}");

    let (said, mut heard) = tokio::sync::mpsc::unbounded_channel();
    let live = Arc::new(move |text: &str| drop(said.send(text.to_owned())));
    let talking = Command { live, ..command("echo begun > a; echo up; sleep 600", SANDBOX) };
    let mut process = f.workspace.spawn(CallId(2), talking).await.unwrap();
    assert_eq!(heard.recv().await.unwrap(), "up\n");
    process.kill();
    assert_eq!((process.wait().await.unwrap().ending, f.text("a")), (Termination::Cancelled, "begun\n".into()));
}

#[tokio::test]
async fn what_changes_here_reaches_the_worker() {
    let user = Fixture::new(&[("a", "1\n"), ("b", "1\n")]);
    let Away { f, home, .. } = &Away::contained(&user).await;
    f.sh(1, "echo 2 > b").await;
    // As a hook does, and then a merge.
    home.sh(2, "echo hook > a; echo new > c").await;
    let written = f.changes_of(1).remove(0);
    home.workspace.environment().reverse(ChangeSet { changes: written.changes, folders: Vec::new() }).await.unwrap();
    assert_eq!(f.sh(1, "cat a b c").await, "hook\n1\nnew\n");
}

#[tokio::test]
async fn uploads_images_and_large_files_travel_whole() {
    let user = Fixture::new(&[]);
    let blobs = user.workspace.blobs();
    let upload = blobs.publish(&blobs.attach("data.csv", b"x,y\n").unwrap()).unwrap();
    let Away { f, .. } = &Away::contained(&user).await;
    assert!(f.read(1, upload.to_str().unwrap()).await.unwrap().contains("x,y"));
    assert_eq!(f.sh(1, &format!("cat {upload:?}; echo {upload:?} | grep -c /runs/")).await, "x,y\n1\n");

    let sum = f.sh(1, "head -c 3000000 /dev/urandom > big; cksum < big; mkdir node_modules; printf GIF89a...... > node_modules/a.gif").await;
    assert_eq!(user.user(&format!("cksum < {:?}", f.path("big"))), sum);
    let mut downloaded = Vec::new();
    f.workspace.open_file("big").await.unwrap().read_to_end(&mut downloaded).await.unwrap();
    assert!(downloaded == std::fs::read(f.path("big")).unwrap());
    let read = f.workspace.read(&actor(1), "node_modules/a.gif", WINDOW, &Default::default()).await.unwrap();
    let Content::Image(image) = read else { panic!("{read:?}") };
    assert_eq!(std::fs::read(blobs.path(&image.hash)).unwrap(), b"GIF89a......");
}
