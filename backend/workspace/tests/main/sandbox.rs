//! What a sandboxed command can and cannot reach. Every file and socket that it tries is the test's own.
#![cfg(target_os = "linux")]

use crate::fixture::*;
use braid_workspace::*;
use rustix::fs::{CWD, RenameFlags};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, net::TcpListener, os::unix::net::UnixListener};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

/// Tests in other files skip what they cannot run, which on Linux must not go unnoticed.
#[test]
fn this_machine_has_a_sandbox() {
    assert_eq!(sandbox_problem(), None);
}

#[tokio::test]
async fn only_the_workspace_and_the_sessions_tmp_are_writable() {
    for temp in [tempfile::tempdir_in("/tmp").unwrap(), visible_folder()] {
        let f = Fixture::open(temp, "data", &[("../data/config", "key"), ("../data/sessions/other/a", "")]);
        f.sh(1, "echo a > a; echo b > /tmp/b").await;
        assert_eq!(f.sh(2, "cat a /tmp/b").await, "a\nb\n");
        Fixture::new(&[]).fails("cat /tmp/b").await;
        for script in ["touch ../beside", "cat ../data/config", "ls ../data/sessions/other", "touch ../data/new"] {
            f.fails(script).await;
        }
        assert_eq!(f.sh(1, "ls ../data/sessions/mine/session.files").await, "readable\n");
        f.fails("touch ../data/sessions/mine/session.files/readable/a").await;
        assert_eq!(f.sh(1, "grep CapEff /proc/self/status").await, "CapEff:\t0000000000000000\n");

        let read_only = Some(Sandbox { writable: false, network: false });
        let finished = f.run(1, command("cat a; touch /tmp/c && echo tmp; touch new; rm a", read_only)).await;
        assert!(finished.output.starts_with("a\ntmp\n"));
        assert_eq!(f.tree().into_keys().collect::<Vec<_>>(), ["a"]);
    }
}

#[tokio::test]
async fn a_command_has_the_harmless_devices_and_terminals_of_its_own() {
    let f = Fixture::new(&[]);
    let names = "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero\n";
    assert_eq!(f.sh(1, "echo $(ls /dev)").await, names);
    assert_eq!(f.sh(1, "echo lost > /dev/null; head -c 3 /dev/urandom | wc -c > /dev/stdout").await, "3\n");
    assert_eq!(f.sh(1, "exec 5<> /dev/ptmx; touch /dev/shm/a; echo $(ls /dev/pts)").await, "0 ptmx\n");
    f.fails("cat /dev/shm/a").await;
    f.fails("touch /dev/null").await;
}

#[tokio::test]
async fn hidden_folders_in_the_workspace_cannot_be_seen_or_moved() {
    let f = Fixture::open(tempfile::tempdir().unwrap(), "work/local/data", &[("local/data/config", "key")]);
    for script in ["cat local/data/config", "mv local elsewhere", "mv local/data local/b", "touch local/data/new"] {
        f.fails(script).await;
    }
    f.sh(1, "touch local/other; ls local/data/sessions/mine/session.files/readable").await;
}

#[tokio::test]
async fn a_data_folder_that_is_new_or_inside_a_protected_one_opens_nothing() {
    for data in ["work/data", "work/.braid/deep/er/data"] {
        let f = Fixture::open(tempfile::tempdir().unwrap(), data, &[]);
        assert_eq!(f.run(1, command("echo a > a; echo b > /tmp/b", SANDBOX)).await.notes, []);
        assert_eq!((f.sh(1, "cat /tmp/b").await, f.story()), ("b\n".into(), vec!["1 a: none -> a".into()]));
        f.fails("touch .braid/deep/er/new").await;
    }
}

#[tokio::test]
async fn credentials_are_hidden_even_when_home_is_the_workspace() {
    let Some(home) = child_folder() else {
        for temp in [visible_folder(), tempfile::tempdir_in("/tmp").unwrap()] {
            let home = temp.path().join("work");
            [".ssh/id", ".netrc", ".config/gh/hosts.yml", "notes"]
                .iter()
                .for_each(|path| put(&home.join(path), "word\n"));
            assert_passes(rerun(&home).env("HOME", &home));
        }
        return;
    };
    let at_home =
        Fixture::with(tempfile::tempdir().unwrap().into(), LocalOptions::new(&home, Blobs::new(home.join("../data"))));
    assert_eq!(at_home.grep("word", "", None).await.unwrap(), "notes:1:word");
    for (f, shown) in [(at_home, "word\n"), (Fixture::new(&[]), "")] {
        assert_eq!(f.sh(1, "cd; cat .ssh/id .netrc .config/gh/hosts.yml notes 2>/dev/null; true").await, shown);
    }
}

#[tokio::test]
async fn the_network_needs_a_grant_and_sockets_stay_hidden() {
    let (f, listener) = (Fixture::new(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let connect = format!("exec 5<>/dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    f.fails(&connect).await;
    let granted = Some(Sandbox { writable: true, network: true });
    assert_eq!(f.run(1, command(&connect, granted)).await.ending, Termination::Exited(0));

    let _service = UnixListener::bind(f.path("service.sock")).unwrap();
    f.user("test -S service.sock");
    f.sh(1, "test ! -S service.sock").await;
    assert_eq!(f.story(), [""; 0]);
}

#[tokio::test]
async fn protected_files_cannot_be_changed_but_git_works() {
    let f =
        Fixture::new(&[(".braid/config.toml", "a"), (".mcp.json", "{}"), ("conf/servers.json", "{}"), ("check", "a")]);
    f.user("git init -q; git config user.name A; git config user.email a@example.com; git init -q nested");
    f.link(".git/hooks/post-merge", "../../check");
    let before = f.tree();
    let attempts = "echo >> .git/config; touch .git/hooks/pre-commit; mv .git old; mv .git/hooks .git/old; echo >> check; \
        echo >> nested/.git/config; rm .mcp.json; touch .braid/new; mv .braid old; mv conf old; ln .mcp.json alias";
    for script in attempts.split("; ") {
        f.fails(script).await;
    }
    assert_eq!(f.tree(), before);
    assert_eq!(f.sh(1, "git add check && git commit -qm First && git log --format=%s").await, "First\n");
}

#[tokio::test]
async fn a_command_cannot_make_a_protected_file() {
    let f = Fixture::new(&[("real.json", "{}"), ("ready/agents/a.md", "")]);
    f.link(".mcp.json", "real.json");
    let before = f.listing();
    for (script, refused) in [
        ("mkdir -p .claude/agents", ".claude"),
        ("mv ready .Claude", ".claude"),
        ("ln -s /tmp .braid", ".braid"),
        ("ln -s /tmp conf", "conf"),
        ("rm .mcp.json", ".mcp.json"),
        ("echo 'gitdir: elsewhere' > .git", ".git"),
        ("mv ready .git", ".git"),
    ] {
        assert_eq!(f.run(1, command(script, SANDBOX)).await.notes, [Note::Refused(refused.into())], "{script}");
        assert_eq!(f.listing(), before, "{script}");
    }
    assert_eq!(f.story(), [""; 0]);
}

#[tokio::test]
async fn a_new_repository_keeps_no_hook_or_program() {
    let f = Fixture::new(&[]);
    let script = "git init -q plain; cd plain; git config user.name A; git config user.email a@example.com
        git commit -qm First --allow-empty && git clone -q . ../clone";
    let plain = f.run(1, command(script, SANDBOX)).await;
    assert_eq!((plain.ending, plain.notes), (Termination::Exited(0), vec![]));
    for (folder, script) in [
        (
            "sub",
            "git init -q sub; cd sub; git config core.fsmonitor x; git config alias.a '!x'; touch .git/hooks/pre-commit",
        ),
        ("moved", "git init -q first; echo 'fsmonitor = x' >> first/.git/config; mv first moved"),
        ("copy", "mkdir -p copy/.git; echo '[core] fsmonitor = x' > copy/.git/config; git init -q copy"),
        ("plain", "echo 'fsmonitor = x' >> plain/.git/config; touch plain/.git/hooks/pre-commit"),
        (".", "git init -q; git config core.fsmonitor x; echo ../elsewhere > .git/commondir"),
    ] {
        assert!(matches!(f.run(1, command(script, SANDBOX)).await.notes[..], [Note::Refused(_), ..]), "{script}");
        let left = f.user(&format!("cd {folder}; git config --local -l; ls .git .git/hooks | grep -v sample"));
        let harmful = ["fsmonitor", "alias", "pre-commit", "commondir"];
        assert!(left.contains("core.bare") && harmful.iter().all(|word| !left.contains(word)), "{script}: {left}");
    }
    f.fails("git init -q node_modules/x; git -C node_modules/x config core.fsmonitor x; mv node_modules/x x").await;
}

#[tokio::test]
async fn protected_files_that_others_make_during_a_command_stay() {
    for f in [Fixture::new(&[]), Fixture::scanning(&[])] {
        let mut asked = actor(2);
        asked.approved = Some(".braid/a.md".into());
        let others = async {
            until(|| f.path("started").exists()).await;
            f.workspace.change(&asked, ".braid/a.md", Change::Write("approved".into())).await.unwrap();
            f.user("echo {} > .mcp.json; mkdir .claude; truncate -s 40M .claude/large; git init -q mine");
            f.user("git -C mine config alias.s status; touch done");
        };
        let waits = f.run(1, command("touch started; until [ -e done ]; do sleep 0.01; done", SANDBOX));
        let (finished, ()) = tokio::join!(waits, others);
        assert_eq!(finished.notes, [Note::Appeared([".braid", ".claude", ".mcp.json"].map(Into::into).into())]);
        assert_eq!(fs::metadata(f.path(".claude/large")).unwrap().len(), 40 << 20);
        assert_eq!(f.user("cat .braid/a.md .mcp.json; git -C mine config alias.s"), "approved{}\nstatus\n");
    }
}

#[tokio::test]
async fn an_allowed_write_is_made_for_the_command_and_can_be_undone() {
    let f = Fixture::new(&[(".claude/a.md", "a"), (".claude/old/b.md", "b"), (".mcp.json", "{}")]);
    let before = f.listing();
    let script =
        "set -e; echo more >> .claude/a.md; rm -r .claude/old; mkdir .claude/new; ln -s ../a.md .claude/new/link
        chmod 700 .claude/a.md; sed -i s/{}/[]/ .mcp.json; echo c > /tmp/c; mkdir .braid; mv /tmp/c .braid/c
        cat .claude/new/link .mcp.json .braid/c";
    let (finished, asked) = f.answering(true, script).await;
    assert_eq!((&*finished.output, finished.notes), ("amore\n[]c\n", vec![]));
    assert_eq!(asked, [".claude", ".mcp.json", ".braid"]);
    f.undo(1).await;
    assert_eq!(f.listing(), before);
    f.fails("echo again >> .claude/a.md").await;
}

#[tokio::test]
async fn a_held_write_has_not_happened_and_its_wait_is_not_timed() {
    let (f, answer) = (Fixture::new(&[]), Arc::new(Notify::new()));
    let (asked, wait) = (CancellationToken::new(), answer.clone());
    let was_asked = asked.clone();
    let ask: Asker = Arc::new(move |_| {
        was_asked.cancel();
        let wait = wait.clone();
        Box::pin(async move {
            wait.notified().await;
            true
        })
    });
    let timeout = Duration::from_secs(2);
    let held = Command { ask, timeout, ..command("echo {} > .mcp.json", SANDBOX) };
    let user = async {
        asked.cancelled().await;
        tokio::time::sleep(timeout + Duration::from_millis(300)).await;
        assert!(!f.path(".mcp.json").exists());
        answer.notify_one();
    };
    let (finished, ()) = tokio::join!(f.run(1, held), user);
    assert_eq!((finished.ending, f.story()), (Termination::Exited(0), vec!["1 .mcp.json: none -> {}".into()]));
}

#[tokio::test]
async fn a_command_can_be_stopped_while_it_is_held() {
    let (f, stop) = (Fixture::new(&[]), CancellationToken::new());
    let on_question = stop.clone();
    let ask: Asker = Arc::new(move |_| {
        on_question.cancel();
        Box::pin(std::future::pending())
    });
    let held = Command { ask, ..command("echo {} > .mcp.json", SANDBOX) };
    assert_eq!(f.workspace.run(&actor(1), held, &stop).await.unwrap().ending, Termination::Cancelled);
    assert_eq!(f.listing(), "");
}

#[tokio::test]
async fn a_command_is_held_to_its_limits() {
    let options =
        SandboxOptions { memory_mib: Some(64), processes: Some(20), scratch_mib: Some(8), ..Default::default() };
    let f = Fixture::new(&[]).session_in("work", options);
    f.quietly("head -c 1M /dev/zero > /tmp/earlier; sleep 0.1").await;
    for (script, limit) in [
        ("text=$(head -c 100M /dev/zero | tr '\\0' a); sleep 60; echo $text", Limit::Memory(64)),
        ("head -c 100M /dev/zero > /dev/shm/a; sleep 60", Limit::Memory(64)),
        ("for i in $(seq 30); do sleep 60 & done; wait", Limit::Processes(20)),
        ("head -c 200M /dev/zero > /tmp/large; sleep 60", Limit::Scratch(8)),
    ] {
        assert_eq!(f.run(1, command(script, SANDBOX)).await.ending, Termination::OverLimit(limit), "{script}");
    }
    assert_eq!(f.quietly("ls -p /tmp | grep -v /").await, "earlier\n");
}

#[tokio::test]
async fn file_tools_and_commands_have_one_tmp() {
    let f = Fixture::new(&[]);
    f.quietly("mkdir /tmp/braid-one; echo a > /tmp/braid-one/out.txt; ln -s /etc /tmp/braid-one/link").await;
    assert_eq!(f.read(1, "/tmp/braid-one/out.txt").await.unwrap(), "1\ta");
    assert_eq!(f.grep("a", "/tmp/braid-one", None).await.unwrap(), "/tmp/braid-one/out.txt:1:a");
    f.edit(1, "/tmp/braid-one/out.txt", "a", "b").await.unwrap();
    f.write(2, "/tmp/braid-two/in.txt", "c").await.unwrap();
    assert_eq!(f.quietly("cat /tmp/braid-one/out.txt /tmp/braid-two/in.txt").await, "b\nc");
    assert!(f.read(1, "/tmp/braid-one/link/passwd").await.is_err());
    assert!(f.glob("/tmp/braid-one/link/*").await.is_err());
    assert_eq!(f.story(), [""; 0]);
    let notes = f.run(1, command("cat /tmp/braid-two/in.txt", None)).await.notes;
    assert!(matches!(&notes[..], [Note::ScratchElsewhere(path)] if fs::read(&**path).unwrap() == b"c"));
}

/// GHSA-pxhw-h44j-8pfx: a folder that is to hold a mount has become a link by the time that the sandbox is built.
#[tokio::test]
async fn a_folder_that_turns_into_a_link_leads_no_mount_elsewhere() {
    let f = Fixture::new(&[("../outside/.git/mark", "outside")]);
    f.user("git init -q inner; ln -s ../outside link");
    let (outside, done) = (tree(&f.path("../outside")), CancellationToken::new());
    let (inner, link, is_done) = (f.path("inner"), f.path("link"), done.clone());
    let swapping = std::thread::spawn(move || {
        while !is_done.is_cancelled() {
            rustix::fs::renameat_with(CWD, &inner, CWD, &link, RenameFlags::EXCHANGE).unwrap();
        }
    });
    for _ in 0..60 {
        let look = command("cat ../outside/.git/mark */.git/mark 2>/dev/null", SANDBOX);
        let finished = f.workspace.run(&actor(1), look, &done).await;
        assert!(finished.is_err() || finished.unwrap().output.is_empty());
    }
    done.cancel();
    swapping.join().unwrap();
    assert_eq!(tree(&f.path("../outside")), outside);
    assert!(!f.path("../outside/.git/hooks").exists());
}
