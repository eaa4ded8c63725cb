//! What a worktree starts with, and how it is kept apart from the workspace and from other worktrees.

use crate::fixture::*;
use crate::worktrees::{TASK, compare, paths};
use braid_shared::CallId;
use braid_workspace::{Termination, watcher_problem};
use std::fs;
use std::os::unix::fs::MetadataExt;

const SIBLING: CallId = CallId(8);

const PROJECT: [(&str, &str); 9] = [
    (".gitignore", "node_modules\n.env\ndata\n"),
    (".env", "NAME=value\n"),
    ("data/rows", "1\n"),
    ("node_modules/dep/index.js", "1\n"),
    ("appended", "1\n"),
    ("linked", "1\n"),
    ("moved", "1\n"),
    ("by_descriptor", "1\n"),
    ("closed/file", "1\n"),
];

fn listing_with_times(f: &Fixture) -> String {
    f.listing() + &f.user("find . -type f -not -path './.git/*' -exec stat -c '%n %y' {} + | sort")
}

/// A file that has only just changed is copied anew for each worktree.
async fn until_settled(f: &Fixture, path: &str) {
    until(|| f.path(path).metadata().unwrap().modified().unwrap().elapsed().unwrap().as_millis() > 50).await;
}

#[tokio::test]
async fn nothing_that_a_worktree_does_reaches_the_workspace_or_a_sibling() {
    let script = r#"set -e
        echo 2 | tee -a appended .env node_modules/dep/index.js; : > data/rows; echo 2 >> absolute
        ln linked second; echo 2 >> second; cmp linked second
        mv moved "$TMPDIR/moved"; echo 2 >> "$TMPDIR/moved"
        python3 -c 'import os; os.fchmod(os.open("by_descriptor", os.O_RDONLY), 0o700)'; test -x by_descriptor
        chmod a-w closed; echo 2 >> closed/file; chmod -R u+wx * .gitignore; rm -rf node_modules"#;
    for make in [Fixture::new, Fixture::scanning] {
        for sandbox in sandboxes() {
            let f = make(&PROJECT);
            f.link("absolute", f.path("appended"));
            let (own, sibling) = (f.isolate(TASK).await, f.isolate(SIBLING).await);
            let before = [&f, &sibling].map(listing_with_times);
            let outside = if sandbox.is_some() { "/tmp".as_ref() } else { f.temp.path() };
            let finished = own.run(1, command(&format!("TMPDIR={}; {script}", outside.display()), sandbox)).await;
            assert_eq!(finished.ending, Termination::Exited(0), "{}", finished.output);

            assert_eq!([&f, &sibling].map(listing_with_times), before);
            let work = compare(&f, &[]).await;
            assert_eq!(
                paths(&work),
                [".gitignore", "appended", "by_descriptor", "closed/file", "linked", "moved", "second"]
            );
            assert_eq!((&work.ignored[..], &work.uncertain[..]), (&[".env".into(), "data/rows".into()][..], &[][..]));
            let appended = &work.set.changes[1];
            assert_eq!(
                [&appended.before, &appended.after].map(|it| f.content(it.as_ref().unwrap())),
                [&b"1\n"[..], b"1\n2\n2\n"]
            );
        }
    }
}

#[tokio::test]
async fn a_persons_edit_is_in_later_worktrees_and_is_nobodys_work() {
    let f = Fixture::new(&[("a", "1"), ("b", "1")]);
    until_settled(&f, "b").await;
    let first = f.isolate(TASK).await;
    // Neither its size nor its time gives it away.
    f.user("cp -p a ../time; printf 2 > a; touch -r ../time a; rm b");
    let second = f.isolate(SIBLING).await;
    assert_eq!((first.text("a"), second.text("a"), second.path("b").exists()), ("1".into(), "2".into(), false));
    assert_eq!(paths(&compare(&f, &[]).await), [""; 0]);
}

#[tokio::test]
async fn a_write_that_nobody_watched_is_not_taken_for_the_agents() {
    if watcher_problem().is_some() {
        return;
    }
    let f = Fixture::new(&[("a", "1"), ("appended", "1"), ("touched", "1"), ("b", "1")]);
    until_settled(&f, "b").await;
    let (own, sibling) = (f.isolate(TASK).await, f.isolate(SIBLING).await);
    assert_eq!((f.path("a").metadata().unwrap().nlink(), own.path("a").metadata().unwrap().nlink()), (1, 3));
    sibling.put("a", "unannounced");
    sibling.put("appended", "unannounced");
    own.sh(1, "echo 2 | tee -a appended touched").await;
    sibling.sh(1, "touch -c -d 2001-01-01 touched").await;
    sibling.workspace.environment().expect_unwatched_writes().await.unwrap();
    sibling.put("b", "announced");

    let work = compare(&f, &[]).await;
    assert_eq!(
        (paths(&work), &work.uncertain[..]),
        (vec!["a", "appended", "touched"], &["a".into(), "appended".into()][..])
    );
    assert_eq!((f.text("a"), f.isolate(CallId(9)).await.text("a")), ("1".into(), "1".into()));
}

#[tokio::test]
async fn a_virtual_environment_runs_the_worktrees_code() {
    let f = Fixture::new(&[("src/shop.py", "WHO = 'original'\n"), (".gitignore", ".env\n")]);
    f.user(
        r#"python3 -m venv --without-pip .venv; echo "DB=sqlite:///$PWD/db" > .env
        echo "$PWD/src" > "$(echo .venv/lib/*/site-packages)/__editable__.shop.pth"
        printf '#!%s\nimport shop; print(shop.WHO)\n' "$PWD/.venv/bin/python" > .venv/bin/who; chmod +x .venv/bin/who
        .venv/bin/who"#,
    );
    let own = f.isolate(TASK).await;
    own.edit(1, "src/shop.py", "original", "worktree").await.unwrap();
    assert_eq!(own.sh(1, ".venv/bin/who; . .venv/bin/activate; who").await, "worktree\nworktree\n");
    assert_eq!(own.text(".env"), format!("DB=sqlite:///{}\n", own.path("db").display()));
    let work = compare(&f, &[]).await;
    assert_eq!((paths(&work), work.ignored.len()), (vec!["src/shop.py"], 0));
}

#[tokio::test]
async fn so_does_one_that_lies_elsewhere_behind_a_link() {
    let f = Fixture::new(&[("src/shop.py", "WHO = 'original'\n"), (".gitignore", ".venv\n")]);
    f.user(
        r#"python3 -m venv --without-pip ../shared; ln -s ../shared .venv
        echo "$PWD/src" > "$(echo .venv/lib/*/site-packages)/__editable__.shop.pth""#,
    );
    let own = f.isolate(TASK).await;
    own.edit(1, "src/shop.py", "original", "worktree").await.unwrap();
    let finished = own.run(1, command(".venv/bin/python -c 'import shop; print(shop.WHO)'", None)).await;
    assert_eq!(finished.output, "worktree\n");
}

#[tokio::test]
async fn no_link_brings_the_worktrees_path_into_a_commit_or_the_workspace() {
    let f = Fixture::new(&[("a", "1")]);
    f.user(
        r#"ln -s ../elsewhere out; ln -s "$PWD/a" in
        git init -q; git add .; git -c user.name=A -c user.email=a@example.com commit -qm First"#,
    );
    let own = f.isolate(TASK).await;
    assert_eq!(own.sh(1, r#"mkdir new; ln -s "$PWD/a" new/link; git add -A; git status -s"#).await, "A  new/link\n");
    let work = compare(&f, &[]).await;
    assert_eq!(paths(&work), ["new/link"]);
    assert_eq!(f.content(work.set.changes[0].after.as_ref().unwrap()), b"../a");
}

#[tokio::test]
async fn packages_come_along_and_caches_do_not() {
    let f = Fixture::new(&[
        (".gitignore", "node_modules\nbuild\ntarget\nhuge\n"),
        ("Cargo.toml", ""),
        ("target/debug/app", ""),
        ("build/CMakeCache.txt", ""),
        ("packages/a/index.js", "'/app'"),
        ("node_modules/dep/.git", "gitdir: elsewhere"),
    ]);
    fs::File::create(f.path("huge")).unwrap().set_len(2 << 30).unwrap();
    f.link("node_modules/a", "../packages/a");
    f.put("node_modules/.bin/tool", format!("NODE_PATH={}", f.path("node_modules").display()));
    let own = f.isolate(TASK).await;
    let files: Vec<String> = own.tree().into_keys().filter(|path| !path.starts_with(".git/")).collect();
    assert_eq!(files, [".gitignore", "Cargo.toml", "node_modules/.bin/tool", "node_modules/a", "packages/a/index.js"]);
    assert_eq!(own.path("node_modules/a").canonicalize().unwrap(), own.path("packages/a"));
    assert_eq!(own.text("node_modules/.bin/tool"), format!("NODE_PATH={}", own.path("node_modules").display()));
}

#[tokio::test]
async fn an_ignored_file_that_git_tracks_is_merged() {
    let f = Fixture::new(&[(".gitignore", "dist\n"), ("dist/tracked", "1"), ("dist/gone", "1"), ("dist/other", "1")]);
    f.user("git init -q; git add -f dist/tracked dist/gone");
    f.isolate(TASK).await.sh(1, "echo 2 | tee dist/tracked dist/other dist/new; rm dist/gone").await;
    let work = compare(&f, &[]).await;
    assert_eq!(paths(&work), ["dist/gone", "dist/tracked"]);
    assert_eq!(work.ignored, ["dist/new", "dist/other"]);
}

#[tokio::test]
async fn a_worktree_of_format_version_1_is_still_compared() {
    let f = Fixture::new(&[("same", "1"), ("changed", "1"), ("old/gone", "1")]);
    let folder = f.workspace.blobs().dir().join("worktrees").join(TASK.to_string());
    f.user(&format!("mkdir -p {0}; cp -r . {0}/base; cp -r . {0}/tree; git init -q {0}/tree", folder.display()));
    f.isolate(TASK).await.sh(1, "echo 2 | tee changed new; rm -r old").await;
    let work = compare(&f, &[]).await;
    assert_eq!((paths(&work), work.set.folders.len()), (vec!["changed", "new", "old/gone"], 1));
    assert_eq!(f.content(work.set.changes[0].before.as_ref().unwrap()), b"1");
}

#[tokio::test]
async fn the_snapshot_stays_until_the_last_worktree_has_gone() {
    let f = Fixture::new(&[("a", "1")]);
    let (store, environment) = (f.workspace.blobs().dir().to_owned(), f.workspace.environment());
    f.isolate(TASK).await;
    put(&store.join("worktrees/new-cut-short/tree/a"), "");
    environment.checkpoint().await.unwrap();
    assert_eq!((store.join("snapshots").exists(), store.join("worktrees/new-cut-short").exists()), (true, false));
    environment.discard_worktrees(vec![TASK]).await.unwrap();
    environment.checkpoint().await.unwrap();
    assert!(!store.join("snapshots").exists());
    assert_eq!(f.isolate(SIBLING).await.text("a"), "1");
}

#[tokio::test]
async fn an_old_version_is_kept_only_while_a_worktree_started_with_it() {
    let f = Fixture::new(&[("log", "version 1")]);
    f.isolate(TASK).await;
    for version in 2..5 {
        f.put("log", format!("version {version}"));
        f.isolate(CallId(10 + version)).await;
        f.workspace.environment().discard_worktrees(vec![CallId(10 + version)]).await.unwrap();
    }
    let kept = tree(&f.workspace.blobs().dir().join("snapshots")).into_values().map(|(content, ..)| content);
    let mut versions: Vec<Vec<u8>> = kept.filter(|content| content.starts_with(b"version")).collect();
    versions.sort();
    assert_eq!(versions, [b"version 1", b"version 4"]);
}
