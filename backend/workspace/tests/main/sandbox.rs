//! What a sandboxed command can and cannot reach. Every file and socket that it tries is the test's own.
#![cfg(target_os = "linux")]

use crate::fixture::*;
use braid_workspace::{Blobs, Change, LocalOptions, Note, Sandbox, Termination, sandbox_problem};
use std::{env, fs, net::TcpListener, os::unix::net::UnixListener, path::PathBuf};
use tempfile::TempDir;

fn unavailable() -> bool {
    let problem = sandbox_problem().inspect(|problem| eprintln!("skipped: {problem}"));
    assert!(problem.is_none() || env::var_os("CI").is_none(), "CI must have a sandbox");
    problem.is_some()
}

/// A folder outside `/tmp`, which the sandbox would hide whatever else it did.
fn visible_folder() -> TempDir {
    let tries = [env::current_exe().unwrap().parent().map(PathBuf::from), env::home_dir()];
    tries.into_iter().flatten().find_map(|folder| tempfile::tempdir_in(folder).ok()).unwrap()
}

impl Fixture {
    async fn fails(&self, script: &str) {
        let finished = self.run(1, command(script, SANDBOX)).await;
        assert!(
            finished.ending != Termination::Exited(0) && !finished.output.contains("bwrap"),
            "{script}: {finished:?}"
        );
    }
}

/// The other tests skip what they cannot run, which on Linux must not go unnoticed.
#[cfg(target_os = "linux")]
#[test]
fn this_machine_has_a_sandbox() {
    assert_eq!(sandbox_problem(), None);
}

#[tokio::test]
async fn only_the_workspace_and_the_sessions_tmp_are_writable() {
    if unavailable() {
        return;
    }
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
async fn hidden_folders_in_the_workspace_cannot_be_seen_or_moved() {
    if unavailable() {
        return;
    }
    let f = Fixture::open(tempfile::tempdir().unwrap(), "work/local/data", &[("local/data/config", "key")]);
    for script in ["cat local/data/config", "mv local elsewhere", "mv local/data local/b", "touch local/data/new"] {
        f.fails(script).await;
    }
    f.sh(1, "touch local/other; ls local/data/sessions/mine/session.files/readable").await;
}

#[tokio::test]
async fn a_data_folder_that_is_new_or_inside_a_protected_one_opens_nothing() {
    if unavailable() {
        return;
    }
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
    for f in [at_home, Fixture::new(&[])].iter().filter(|_| !unavailable()) {
        assert_eq!(f.sh(1, "cd; cat .ssh/id .netrc .config/gh/hosts.yml notes 2>/dev/null; true").await, "word\n");
    }
}

#[tokio::test]
async fn the_network_needs_a_grant_and_sockets_stay_hidden() {
    if unavailable() {
        return;
    }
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
    if unavailable() {
        return;
    }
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
    if unavailable() {
        return;
    }
    let f = Fixture::new(&[("real.json", "{}"), ("ready/agents/a.md", "")]);
    f.link(".mcp.json", "real.json");
    let before = f.listing();
    for (script, refused) in [
        ("mkdir -p .claude/agents", ".claude"),
        ("mv ready .Claude", ".Claude"),
        ("ln -s /tmp .braid", ".braid"),
        ("ln -s /tmp conf", "conf"),
        ("rm .mcp.json", ".mcp.json"),
        ("echo 'gitdir: elsewhere' > .git", ".git"),
        ("mv ready .git", ".git"),
    ] {
        assert_eq!(f.run(1, command(script, SANDBOX)).await.notes, [Note::Refused(vec![refused.into()])], "{script}");
        assert_eq!(f.listing(), before, "{script}");
    }
    assert_eq!(f.story(), [""; 0]);
}

#[tokio::test]
async fn a_new_repository_keeps_no_hook_or_program() {
    if unavailable() {
        return;
    }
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
        ("plain", "echo 'fsmonitor = x' >> plain/.git/config; touch plain/.git/hooks/pre-commit"),
        (".", "git init -q; git config core.fsmonitor x; echo ../elsewhere > .git/commondir"),
    ] {
        assert!(matches!(f.run(1, command(script, SANDBOX)).await.notes[..], [Note::Refused(_)]), "{script}");
        let left = f.user(&format!("cd {folder}; git config --local -l; ls .git .git/hooks | grep -v sample"));
        let harmful = ["fsmonitor", "alias", "pre-commit", "commondir"];
        assert!(left.contains("core.bare") && harmful.iter().all(|word| !left.contains(word)), "{script}: {left}");
    }
    f.fails("git init -q node_modules/x; git -C node_modules/x config core.fsmonitor x; mv node_modules/x x").await;
}

#[tokio::test]
async fn protected_files_that_others_make_during_a_command_stay() {
    if unavailable() {
        return;
    }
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
