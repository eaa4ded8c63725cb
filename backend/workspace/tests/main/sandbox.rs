//! What a sandboxed command can and cannot reach. Every file and socket that it tries is the test's own.
#![cfg(target_os = "linux")]

use crate::fixture::*;
use braid_workspace::{Change, Ending, Sandbox, sandbox_problem};
use std::{env, fs, net::TcpListener, os::unix::net::UnixListener, path::PathBuf};
use tempfile::TempDir;

fn unavailable() -> bool {
    sandbox_problem().inspect(|problem| eprintln!("skipped: {problem}")).is_some()
}

/// A folder outside `/tmp`, which the sandbox would hide whatever else it did.
fn visible_folder() -> TempDir {
    let tries = [env::current_exe().unwrap().parent().map(PathBuf::from), env::home_dir()];
    tries.into_iter().flatten().find_map(|folder| tempfile::tempdir_in(folder).ok()).unwrap()
}

impl Fixture {
    async fn fails(&self, script: &str) {
        let finished = self.run(1, command(script, SANDBOX)).await;
        assert!(finished.ending != Ending::Exited(0) && !finished.output.contains("bwrap"), "{script}: {finished:?}");
    }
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
        assert!(!f.run(1, command("echo a > a; echo b > /tmp/b", SANDBOX)).await.refused);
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
    let options = braid_workspace::Options::new(&home, braid_workspace::Blobs::new(home.join("../data")));
    let at_home = Fixture { workspace: braid_workspace::Workspace::open(options).unwrap(), ..Fixture::new(&[]) };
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
    assert_eq!(f.run(1, command(&connect, granted)).await.ending, Ending::Exited(0));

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
async fn protected_files_that_a_command_makes_are_moved_out() {
    if unavailable() {
        return;
    }
    let f = Fixture::new(&[("real.json", "{}")]);
    f.link(".mcp.json", "real.json");
    let before = f.tree();
    assert_eq!(f.sh(1, "ls -A").await, ".mcp.json\nreal.json\n");
    for script in [
        "mkdir -p .claude/agents && echo made > .claude/agents/a.md && chmod 500 .claude/agents",
        "ln -s /tmp .braid",
        "ln -s /tmp conf",
        "rm .mcp.json; echo made > .mcp.json",
        "echo 'gitdir: elsewhere' > .git",
    ] {
        let finished = f.run(1, command(script, SANDBOX)).await;
        assert!(finished.refused && finished.notes.starts_with("[Protected, so undone: "), "{script}: {finished:?}");
        assert_eq!((f.tree(), fs::read_dir(f.path("")).unwrap().count()), (before.clone(), 2), "{script}");
    }
    assert_eq!(f.story(), [""; 0]);
    let kept = tree(f.workspace.blobs().dir());
    assert!(kept.iter().any(|(path, file)| path.ends_with(".claude/agents/a.md") && file.0 == b"made\n"));
}

#[tokio::test]
async fn a_new_repository_keeps_no_hook_or_program() {
    if unavailable() {
        return;
    }
    let f = Fixture::new(&[]);
    let plain = f.run(1, command("git init -q plain && cd plain && git config user.name A", SANDBOX)).await;
    assert_eq!((plain.ending, plain.refused), (Ending::Exited(0), false));
    for folder in ["sub", "."] {
        let script = format!(
            "git init -q {folder}; cd {folder}; git config core.fsmonitor x; git config alias.a '!x'; touch .git/hooks/pre-commit"
        );
        assert!(f.run(1, command(&script, SANDBOX)).await.refused);
        let left = f.user(&format!("cd {folder}; git config --local -l; ls .git/hooks | grep -v sample || true"));
        assert!(
            left.contains("core.bare") && ["fsmonitor", "alias", "pre-commit"].iter().all(|word| !left.contains(word))
        );
    }
    assert!(f.run(1, command("echo ../elsewhere > .git/commondir", SANDBOX)).await.refused);
    assert!(!f.path(".git/commondir").exists());
}

#[tokio::test]
async fn an_approved_write_during_a_command_stays() {
    if unavailable() {
        return;
    }
    let (f, asked) = (Fixture::new(&[]), actor(2));
    let write = async {
        until(|| f.path("started").exists()).await;
        f.workspace.announce(&asked, ".braid/a.md").unwrap();
        f.workspace.change(&asked, ".braid/a.md", Change::Write("approved".into())).await.unwrap();
    };
    tokio::join!(f.sh(1, "touch started; until [ -e .braid/a.md ]; do sleep 0.01; done; touch .braid/b.md"), write);
    assert_eq!(f.tree().into_keys().collect::<Vec<_>>(), [".braid/a.md", "started"]);
}

#[tokio::test]
async fn a_command_that_starts_beside_another_cannot_keep_what_that_one_made() {
    if unavailable() {
        return;
    }
    let f = Fixture::new(&[]);
    let second = async {
        until(|| f.path("made").exists()).await;
        f.sh(2, "touch started; while [ -e .mcp.json ]; do sleep 0.01; done; sleep 0.1; touch .mcp.json").await
    };
    tokio::join!(f.sh(1, "touch .mcp.json made; until [ -e started ]; do sleep 0.01; done"), second);
    assert!(!f.path(".mcp.json").exists());
}
