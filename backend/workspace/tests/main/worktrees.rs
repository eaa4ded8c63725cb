//! A sub-agent in a worktree of its own.

use crate::fixture::*;
use braid_shared::CallId;
use braid_workspace::environment::WorktreeChanges;
use braid_workspace::{Termination, sandbox_problem};
use std::fs;

pub const TASK: CallId = CallId(7);

/// A repository with staged, unstaged, stashed and untracked work, and hooks and filters that leave a mark.
fn repository() -> Fixture {
    let f =
        Fixture::new(&[("a", "1\n2\n3\n"), ("b", "1\n"), ("c", "1\n"), (".gitignore", "out\n.env\n"), (".env", "")]);
    f.user(
        "git init -q; git config user.name A; git config user.email a@example.com; git add .; git commit -qm First
        echo stashed > b; git stash -q; echo staged > b; git add b; echo unstaged > b; echo new > untracked
        mark=\"touch $PWD/../mark\"; echo '* filter=f' > .gitattributes
        for key in filter.f.clean filter.f.smudge core.fsmonitor; do git config $key \"$mark\"; done
        for hook in post-checkout post-index-change reference-transaction; do
            echo \"$mark\" > .git/hooks/$hook; chmod +x .git/hooks/$hook
        done",
    );
    f
}

pub async fn compare(f: &Fixture, written: &[&str]) -> WorktreeChanges {
    f.workspace.environment().worktree_changes(TASK, written.iter().map(|path| (*path).into()).collect()).await.unwrap()
}

pub fn paths(work: &WorktreeChanges) -> Vec<&str> {
    work.set.changes.iter().map(|change| &*change.path).collect()
}

fn worktrees(f: &Fixture) -> usize {
    fs::read_dir(f.workspace.blobs().dir().join("worktrees")).unwrap().count()
}

#[tokio::test]
async fn a_worktree_starts_from_the_current_files_and_leaves_the_repository_alone() {
    let f = repository();
    let (before, git) = (f.tree(), tree(&f.path(".git")));
    let own = f.isolate(TASK).await;
    assert_eq!(own.sh(1, "git log --format=%s; git status -s").await, "First\n M b\n?? .gitattributes\n?? untracked\n");
    own.edit(1, f.path("a").to_str().unwrap(), "1", "one").await.unwrap();
    own.sh(1, "rm c; chmod +x b; ln -s a link; git -c user.name=A -c user.email=a@example.com commit -qam Mine").await;
    if sandbox_problem().is_none() {
        let script = format!("touch {}", f.path("escape").display());
        assert_eq!(own.run(1, command(&script, SANDBOX)).await.ending, Termination::Exited(1));
    }
    assert_eq!(f.tree(), before);
    assert_eq!(paths(&compare(&f, &[]).await), ["a", "b", "c", "link"]);
    f.workspace.environment().discard_worktrees(vec![TASK]).await.unwrap();
    assert_eq!((tree(&f.path(".git")), f.path("../mark").exists(), worktrees(&f)), (git, false, 0));
}

#[tokio::test]
async fn branches_have_the_same_names_in_a_worktree_and_in_its_own() {
    let f = Fixture::new(&[("a", "1")]);
    f.user(
        "git init -qb main; git config user.name A; git config user.email a@example.com; git add .; git commit -qm Pushed
        git update-ref refs/remotes/origin/main HEAD; git commit -q --allow-empty -m Merged
        git checkout -qb topic; git commit -q --allow-empty -m Mine",
    );
    let first = f.isolate(TASK).await;
    for own in [first.isolate(CallId(8)).await, first] {
        assert_eq!(own.sh(1, "git show -s --format=%s origin/main main HEAD").await, "Pushed\nMerged\nMine\n");
    }
    assert_eq!(compare(&f, &[]).await.commits, None);
}

#[tokio::test]
async fn protected_and_ignored_files_are_named_and_can_be_set_aside() {
    let f = repository();
    let script =
        "echo theirs | tee b .env .mcp.json; mkdir out node_modules; echo built | tee out/report node_modules/x";
    f.isolate(TASK).await.run(1, command(script, None)).await;
    let work = compare(&f, &[".env"]).await;
    assert_eq!(
        (paths(&work), &work.protected[..], &work.ignored[..]),
        (vec![".env", ".mcp.json", "b"], &[".mcp.json".into()][..], &["out".into()][..])
    );
    for _twice in 0..2 {
        let aside = f.workspace.environment().set_aside(TASK, vec!["b".into(), "out".into()]).await.unwrap().unwrap();
        assert_eq!(tree(&aside).into_keys().collect::<Vec<_>>(), ["b", "out/report"]);
        assert_eq!(f.read(1, aside.join("b").to_str().unwrap()).await.unwrap(), "1\ttheirs");
    }
}

#[tokio::test]
async fn a_later_process_finds_a_worktree_again() {
    let f = Fixture::new(&[("a", "1")]);
    f.isolate(TASK).await.sh(1, "echo 2 > a").await;
    f.isolate(CallId(8)).await;

    let f = Fixture::open(f.temp, "data", &[]);
    f.workspace.environment().discard_worktrees(vec![CallId(8)]).await.unwrap();
    assert_eq!((worktrees(&f), f.isolate(TASK).await.text("a")), (1, "2\n".into()));
}

#[tokio::test]
async fn commits_reach_the_repository_and_move_nothing_there() {
    let f = repository();
    let script = "git commit -qam One; git commit -q --allow-empty -m Two
        git checkout -qb side HEAD~; git commit -q --allow-empty -m Aside; ! git push -q origin side 2> /dev/null";
    f.isolate(TASK).await.sh(1, script).await;
    let commits = compare(&f, &[]).await.commits.unwrap();
    f.workspace.environment().discard_worktrees(vec![TASK]).await.unwrap();

    let but_for_commits = || {
        let mut files = f.tree();
        files.retain(|path, _| !path.starts_with(".git/objects/") && !path.starts_with(".git/refs/braid/"));
        files
    };
    let before = but_for_commits();
    for _twice in 0..2 {
        let refs = f.workspace.environment().import_commits(commits.bundle.clone()).await.unwrap();
        let mut logs: Vec<String> =
            refs.iter().map(|name| f.user(&format!("git log --format=%s/%an {name}"))).collect();
        logs.sort();
        assert_eq!(
            (commits.count, logs),
            (3, vec!["Aside/A\nOne/A\nFirst/A\n".into(), "Two/A\nOne/A\nFirst/A\n".into()])
        );
    }
    assert_eq!((but_for_commits(), f.path("../mark").exists()), (before, false));
}

#[tokio::test]
async fn without_a_repository_commits_stay_in_their_bundle() {
    let f = Fixture::new(&[("a", "1")]);
    f.isolate(TASK).await.sh(1, "git add .; git -c user.name=A -c user.email=a@example.com commit -qm Mine").await;
    let bundle = compare(&f, &[]).await.commits.unwrap().bundle;
    assert_eq!(f.workspace.environment().import_commits(bundle.clone()).await.unwrap(), [""; 0]);
    assert_eq!(
        f.user(&format!("git init -q; git fetch -q {bundle} 'refs/*:refs/*'; git log --all --format=%s")),
        "Mine\n"
    );
}
