//! What history reports, and whom it names.

use crate::fixture::*;
use std::fs;

#[tokio::test]
async fn tools_commands_and_outsiders_are_told_apart() {
    let f = Fixture::new(&[("a", "1"), ("src/b", "2"), ("same", "3")]);
    f.edit(1, "a", "1", "4").await.unwrap();
    f.put("a", "5");
    f.edit(1, "a", "5", "6").await.unwrap();
    f.sh(2, "mv src lib; ln -s a link; printf 3 > same; touch gone; rm gone").await;
    f.put("lib/b", "7");
    f.sh(3, "echo 8 > lib/b; chmod +x same").await;
    assert_eq!(
        f.story(),
        [
            "1 a: 1 -> 4",
            "outside a: 4 -> 5",
            "1 a: 5 -> 6",
            "2 lib/b: none -> 2",
            "2 link: none -> a",
            "2 src/b: 2 -> none",
            "outside lib/b: 2 -> 7",
            "3 lib/b: 7 -> 8",
            "3 same: 3 -> 3",
        ]
    );
}

#[tokio::test]
async fn what_changed_while_a_session_was_not_loaded_is_reported() {
    let f = Fixture::new(&[]);
    f.sh(1, "echo 1 | tee a b c d").await;
    f.user("echo 2 > a; rm b");
    let again = Fixture::open(f.temp.clone(), "data", &[]);
    f.changes_of(1).iter().flatten().for_each(|change| again.workspace.recall(change, Some("agent 1".into())));
    assert!(again.write(2, "c", "").await.unwrap_err().to_string().contains("last changed by agent 1"));
    again.sh(2, "true").await;
    assert_eq!(again.story(), ["outside a: 1 -> 2", "outside b: 1 -> none"]);
}

#[tokio::test]
async fn only_changed_content_stays_on_disk() {
    let f = Fixture::new(&[("a", "old"), ("b", "untouched")]);
    f.sh(1, "printf new > a").await;
    let mut kept: Vec<Vec<u8>> = tree(f.workspace.blobs().dir()).into_values().map(|file| file.0).collect();
    kept.sort();
    assert_eq!(kept, [b"new", b"old"]);
}

#[tokio::test]
async fn ignored_files_are_followed_only_once_a_tool_wrote_them() {
    let f = Fixture::new(&[(".gitignore", "out/\n.env"), ("out/a", "1"), (".env", "2")]);
    f.sh(1, "echo 3 | tee out/a out/b; mkdir node_modules; touch node_modules/c").await;
    f.write(1, "out/c", "4").await.unwrap();
    f.sh(1, "echo 5 > out/c").await;
    assert_eq!(f.story(), ["1 out/c: none -> 4", "1 out/c: 4 -> 5"]);
}

#[tokio::test]
async fn a_change_of_ignore_rules_neither_creates_nor_deletes() {
    let f = Fixture::new(&[(".gitignore", "private"), ("private/a", "1"), ("b", "2")]);
    f.sh(1, "echo b > .gitignore; echo 3 > private/a").await;
    f.sh(1, "echo 4 > private/a; echo 5 > b").await;
    assert_eq!(f.story(), ["1 .gitignore: private -> b", "1 private/a: 3 -> 4"]);
}

#[tokio::test]
async fn content_over_the_limit_is_marked() {
    let f = Fixture::new(&[("grows", "1")]);
    fs::File::create(f.path("big")).unwrap().set_len(40 << 20).unwrap();
    f.sh(1, "cat big > /dev/null").await;
    f.sh(1, "dd if=/dev/null of=grows bs=1048576 seek=40; echo 2 > big").await;
    let plan = f.revert(f.changes_of(1)).await;
    assert_eq!(plan.conflicts.iter().filter(|conflict| conflict.reason.contains("not kept")).count(), 2);
    assert_eq!(f.story(), ["1 big: not kept -> 2", "1 grows: 1 -> not kept"]);
}

#[tokio::test]
async fn a_write_through_a_hard_link_changes_both_names() {
    let f = Fixture::new(&[("a", "1")]);
    f.sh(1, "mkdir sub; ln a sub/b").await;
    f.sh(1, "echo 2 > a").await;
    assert_eq!(f.story(), ["1 sub/b: none -> 1", "1 a: 1 -> 2", "1 sub/b: 1 -> 2"]);
}

#[tokio::test]
async fn nothing_is_missed_when_the_kernels_queue_overflows() {
    let f = Fixture::new(&[("z", "1")]);
    f.sh(1, "for i in $(seq 6000); do : > a; : > b; done; rm a b; echo 2 > z").await;
    assert_eq!(f.story(), ["1 z: 1 -> 2"]);
}

#[tokio::test]
async fn overlapping_commands_are_named_only_for_what_either_could_have_written() {
    let f = Fixture::new(&[]);
    let others = async {
        until(|| f.path("early").exists()).await;
        f.sh(2, "touch named $(echo second)").await;
        f.write(3, "tool", "").await.unwrap();
    };
    tokio::join!(f.sh(1, "touch early; until [ -e tool ]; do sleep 0.01; done; touch late"), others);
    assert_eq!(
        f.story(),
        ["1 early: none -> ", "2 named: none -> ", "2 or 1 second: none -> ", "3 tool: none -> ", "1 late: none -> "]
    );
}
