//! Reverting one agent's changes.

use crate::fixture::*;
use std::fs;

#[tokio::test]
async fn an_undo_keeps_what_siblings_and_the_user_did_since() {
    let f = Fixture::new(&[("a", "1\r\n2\r\n3\r\n4\r\n5\r\n6\r\n7")]);
    f.edit(1, "a", "1", "one").await.unwrap();
    f.edit(2, "a", "3", "three").await.unwrap();
    f.edit(1, "a", "5", "five").await.unwrap();
    f.write(1, "new/deep/b", "b").await.unwrap();
    f.put("a", f.text("a").replace('7', "seven"));
    f.user("chmod 700 a");
    let before = f.tree();

    let preview = f.workspace.revert(f.changes_of(1), None).await.unwrap();
    assert_eq!(f.tree(), before);
    let undo = f.revert(f.changes_of(1)).await;
    assert_eq!(undo, preview);
    assert_eq!(f.tree(), [("a".into(), ("1\r\n2\r\nthree\r\n4\r\n5\r\n6\r\nseven".into(), 0o700, false))].into());
    assert!(!f.path("new").exists());
    assert!(f.write(2, "a", "").await.unwrap_err().to_string().contains("undo"));

    f.revert(vec![undo.changes]).await;
    assert_eq!(f.tree(), before);
}

#[tokio::test]
async fn an_undo_leaves_the_users_empty_folder() {
    let f = Fixture::new(&[]);
    f.user("mkdir results; sleep 0.05");
    f.write(1, "results/new/a", "").await.unwrap();
    f.revert(f.changes_of(1)).await;
    assert_eq!(f.user("find ."), ".\n./results\n");
}

#[tokio::test]
async fn one_conflict_stops_the_whole_undo() {
    let f = Fixture::new(&[("edited", "1\n"), ("deleted", "1"), ("folder/a", "1"), ("clean", "1")]);
    f.sh(1, "echo 2 | tee edited created clean; rm -r deleted folder").await;
    f.user("echo mine | tee edited created deleted folder");
    let before = f.tree();
    let plan = f.revert(f.changes_of(1)).await;
    let conflicts: Vec<_> = plan.conflicts.iter().map(|conflict| (&*conflict.path, &*conflict.detail)).collect();
    let lines = "<<<<<<< workspace, line 1\nmine\n=======\n1\n>>>>>>> after the undo\n";
    assert_eq!(conflicts, [("created", ""), ("deleted", ""), ("edited", lines), ("folder/a", "")]);
    assert_eq!(f.tree(), before);
}

#[tokio::test]
async fn files_folders_and_links_trade_places_and_back() {
    let f = Fixture::new(&[("file", "1"), ("folder/deep/a", "2"), ("target", "3"), ("linked/b", "4")]);
    f.user("chmod 751 file; ln -s target link");
    let before = f.tree();
    f.sh(1, "rm -r file folder link linked; mkdir -p file/empty; echo > file/a; echo > folder; echo > link; ln -s .. linked").await;
    let after = f.tree();
    let undo = f.revert(f.changes_of(1)).await;
    assert_eq!((&undo.conflicts, f.tree()), (&vec![], before));
    f.revert(vec![undo.changes]).await;
    assert_eq!(f.tree(), after);
}

#[tokio::test]
async fn a_file_and_a_folder_of_one_name_cannot_both_come_back() {
    let f = Fixture::new(&[("a", "1")]);
    f.sh(1, "rm a").await;
    f.put("a/b", "2");
    f.sh(1, "rm -r a").await;
    assert_eq!((f.revert(f.changes_of(1)).await.conflicts.len(), f.tree().len()), (1, 0));
}

#[tokio::test]
async fn a_failure_half_way_is_rolled_back() {
    let f = Fixture::new(&[("a", "1"), ("b", "2")]);
    f.sh(1, "echo 3 | tee a b c").await;
    let (before, blobs) = (f.tree(), f.workspace.blobs());
    fs::write(blobs.path(&blobs.put(b"2").unwrap()), "damaged").unwrap();
    assert!(f.workspace.revert(f.changes_of(1), Some(Box::new(|_| unreachable!()))).await.is_err());
    assert_eq!(f.tree(), before);
}

#[tokio::test]
async fn an_undo_works_after_a_restart_and_stays_inside() {
    let f = Fixture::new(&[("a", "1")]);
    f.sh(1, "echo 2 > a").await;
    let (again, mut sets) = (Fixture::open(f.temp.clone(), "data", &[]), f.changes_of(1));
    again.revert(sets.clone()).await;
    assert_eq!(f.text("a"), "1");

    f.put("../outside", "2\n");
    sets[0][0].path = "../outside".into();
    assert_eq!(again.revert(sets).await.conflicts.len(), 1);
    assert_eq!(f.text("../outside"), "2\n");
}
