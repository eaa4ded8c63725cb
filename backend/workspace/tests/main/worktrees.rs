//! A sub-agent in a worktree of its own.

use crate::fixture::*;
use braid_shared::CallId;
use braid_workspace::{Ending, Merged, sandbox_problem};
use std::fs;

const TASK: CallId = CallId(7);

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

async fn isolate(f: &Fixture) -> Fixture {
    Fixture { workspace: f.workspace.isolate(TASK).await.unwrap(), ..f.clone() }
}

fn worktrees(f: &Fixture) -> usize {
    fs::read_dir(f.workspace.blobs().dir().join("worktrees")).unwrap().count()
}

#[tokio::test]
async fn a_worktree_starts_from_the_current_files_and_leaves_the_repository_alone() {
    let f = repository();
    let (before, git) = (f.tree(), tree(&f.path(".git")));
    let own = isolate(&f).await;
    assert_eq!(own.sh(1, "git log --format=%s; git status -s").await, "First\n M b\n?? .gitattributes\n?? untracked\n");
    own.edit(1, f.path("a").to_str().unwrap(), "1", "one").await.unwrap();
    own.sh(1, "rm c; chmod +x b; ln -s a link; git -c user.name=A -c user.email=a@example.com commit -qam Mine").await;
    if sandbox_problem().is_none() {
        let script = format!("touch {}", f.path("escape").display());
        assert_eq!(own.run(1, command(&script, SANDBOX)).await.ending, Ending::Exited(1));
    }
    assert_eq!(f.tree(), before);
    assert!(f.log.lock().drain(..).all(|files| files.isolated));

    f.edit(2, "a", "3", "three").await.unwrap();
    let merged = f.workspace.merge(&own.workspace, TASK).await.unwrap();
    assert_eq!((merged.conflicts, merged.unmerged), (vec![], None));
    assert!(f.log.lock().iter().all(|files| !files.isolated));
    assert_eq!(
        f.story()[1..],
        ["7 a: 1\n2\nthree -> one\n2\nthree", "7 b: unstaged -> unstaged", "7 c: 1 -> none", "7 link: none -> a"]
    );
    assert_eq!((tree(&f.path(".git")), f.path("../mark").exists(), worktrees(&f)), (git, false, 0));
}

#[tokio::test]
async fn what_cannot_be_merged_is_kept_where_the_parent_can_read_it() {
    let f = repository();
    let own = isolate(&f).await;
    let script = "echo theirs | tee b c .mcp.json; mkdir out node_modules; echo built | tee out/report node_modules/x";
    own.run(1, command(script, None)).await;
    f.put("b", "ours\n");
    let Merged { conflicts, unmerged, .. } = f.workspace.merge(&own.workspace, TASK).await.unwrap();
    assert_eq!(conflicts.iter().map(|conflict| &*conflict.path).collect::<Vec<_>>(), [".mcp.json", "b"]);
    assert_eq!([f.text("b"), f.text("c")], ["ours\n", "theirs\n"]);
    let unmerged = unmerged.unwrap();
    assert_eq!(tree(&unmerged).into_keys().collect::<Vec<_>>(), [".mcp.json", "b", "out/report"]);
    assert_eq!(f.read(1, unmerged.join("b").to_str().unwrap()).await.unwrap(), "1\ttheirs");
}

#[tokio::test]
async fn after_a_crash_a_worktree_is_found_again_or_discarded() {
    let f = Fixture::new(&[("a", "1")]);
    isolate(&f).await.sh(1, "echo 2 > a").await;
    f.workspace.isolate(CallId(8)).await.unwrap();

    let f = Fixture::open(f.temp, "data", &[]);
    f.workspace.discard_worktrees(&[TASK]).await;
    assert_eq!(worktrees(&f), 1);
    let own = isolate(&f).await;
    f.workspace.merge(&own.workspace, TASK).await.unwrap();
    assert_eq!(f.workspace.merge(&own.workspace, TASK).await.unwrap(), Merged::default());
    assert_eq!((f.story(), worktrees(&f)), (vec!["7 a: 1 -> 2".into()], 0));
}
