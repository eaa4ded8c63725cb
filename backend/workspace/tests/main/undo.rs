//! Reverting one agent's changes.

use crate::fixture::*;
use braid_shared::api::Review;
use braid_shared::{Gap, GapKind};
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

    let preview = f.plan(&f.changes_of(1), &Review::default()).await;
    assert_eq!(f.tree(), before);
    let undo = f.undo(1).await;
    assert_eq!(undo, preview);
    assert_eq!(f.tree(), [("a".into(), ("1\r\n2\r\nthree\r\n4\r\n5\r\n6\r\nseven".into(), 0o700, false))].into());
    assert!(!f.path("new").exists());

    f.redo(&undo).await;
    assert_eq!(f.tree(), before);
}

#[tokio::test]
async fn an_undo_leaves_the_users_empty_folder() {
    let f = Fixture::new(&[]);
    f.user("mkdir results");
    f.write(1, "results/new/a", "").await.unwrap();
    f.undo(1).await;
    assert_eq!(f.user("find ."), ".\n./results\n");
}

#[tokio::test]
async fn conflicts_stop_an_undo_until_they_are_left_out() {
    let f = Fixture::new(&[("edited", "1\n"), ("deleted", "1"), ("folder/a", "1"), ("clean", "1")]);
    f.sh(1, "echo 2 | tee edited created clean; rm -r deleted folder").await;
    f.user("echo mine | tee edited created deleted folder");
    let before = f.tree();
    let plan = f.undo(1).await;
    let conflicts: Vec<_> = plan.conflicts.iter().map(|conflict| (&*conflict.path, &*conflict.detail)).collect();
    let lines = "<<<<<<< workspace, line 1\nmine\n=======\n1\n>>>>>>> after the undo\n";
    assert_eq!(conflicts, [("created", ""), ("deleted", ""), ("edited", lines), ("folder/a", "")]);
    assert_eq!(f.tree(), before);

    let exclude = plan.conflicts.into_iter().map(|conflict| conflict.path).collect();
    f.revert_some(&f.changes_of(1), &Review { exclude, ..Review::default() }).await;
    assert_eq!(
        ["clean", "created", "deleted", "edited", "folder"].map(|path| f.text(path)).concat(),
        "1mine\nmine\nmine\nmine\n"
    );
}

#[tokio::test]
async fn files_folders_and_links_trade_places_and_back() {
    let f = Fixture::new(&[("file", "1"), ("folder/deep/a", "2"), ("target", "3"), ("linked/b", "4")]);
    f.user("chmod 751 file; ln -s target link");
    let before = f.tree();
    f.sh(1, "rm -r file folder link linked; mkdir -p file/empty; echo > file/a; echo > folder; echo > link; ln -s .. linked").await;
    let after = f.tree();
    let undo = f.undo(1).await;
    assert_eq!((&undo.conflicts, f.tree()), (&vec![], before));
    f.redo(&undo).await;
    assert_eq!(f.tree(), after);
}

#[tokio::test]
async fn a_file_and_a_folder_of_one_name_cannot_both_come_back() {
    let f = Fixture::new(&[("a", "1")]);
    f.sh(1, "rm a").await;
    f.put("a/b", "2");
    f.sh(1, "rm -r a").await;
    assert_eq!((f.undo(1).await.conflicts.len(), f.tree().len()), (1, 0));
}

#[tokio::test]
async fn an_edit_on_the_next_line_stays() {
    let f = Fixture::new(&[("a", "1\n2\n3\n")]);
    f.edit(1, "a", "1", "one").await.unwrap();
    f.put("a", "one\ntwo\n3\n");
    f.undo(1).await;
    assert_eq!(f.text("a"), "1\ntwo\n3\n");
}

#[tokio::test]
async fn folders_come_back_with_their_modes_even_if_empty_or_locked() {
    let f = Fixture::new(&[("private/key", "1"), ("locked/a", "2"), ("open/b", "3")]);
    f.user("mkdir -p private/empty; chmod 700 private; chmod 555 locked");
    let before = f.listing();
    f.sh(1, "mv private moved; chmod 755 locked; rm -r locked; chmod 700 open; mkdir -p new/er").await;
    let after = f.listing();
    let undo = f.undo(1).await;
    assert_eq!(f.listing(), before);
    f.redo(&undo).await;
    assert_eq!(f.listing(), after);
}

#[tokio::test]
async fn a_file_that_was_not_kept_is_named_and_blocks_nothing() {
    let f = Fixture::new(&[("small", "1")]);
    fs::File::create(f.path("huge")).unwrap().set_len(2 << 30).unwrap();
    f.read(1, "huge").await.unwrap();
    assert!(matches!(f.write(1, "huge", "").await, Err(braid_workspace::Error::NotKept(_))));
    let finished = f.run(1, command("echo 2 | tee huge small", None)).await;
    assert_eq!(finished.notes, [braid_workspace::Note::NotKept(vec!["huge".into()])]);
    assert_eq!(f.undo(1).await.gaps, [Gap { kind: GapKind::NotKept, subject: "huge".into() }]);
    assert_eq!([f.text("huge"), f.text("small")], ["2\n", "1"]);
}

#[tokio::test]
async fn a_large_file_that_a_tool_replaced_comes_back() {
    let (f, large) = (Fixture::new(&[]), "0123456789abcde\n".repeat(40 << 16));
    f.put("large", &large);
    f.read(1, "large").await.unwrap();
    f.write(1, "large", "short").await.unwrap();
    f.undo(1).await;
    assert!(f.text("large") == large);
}

#[tokio::test]
async fn a_change_that_fails_half_way_can_be_reversed() {
    let f = Fixture::new(&[("a", "1"), ("d/b", "2"), ("z", "3")]);
    f.sh(1, "rm -r d; mkdir new; echo 4 | tee a new/c z").await;
    let set = set_of(&f.plan(&f.changes_of(1), &Review::default()).await);
    f.put("z", "typed just now");
    let (before, environment) = (f.listing(), f.workspace.environment());
    assert!(matches!(environment.apply(set.clone()).await, Err(braid_workspace::Error::Changed(_))));
    assert_eq!(f.text("a"), "1");
    environment.reverse(set).await.unwrap();
    assert_eq!(f.listing(), before);
}

#[tokio::test]
async fn an_undo_works_after_a_restart_and_stays_inside() {
    let f = Fixture::new(&[("a", "1")]);
    f.sh(1, "echo 2 > a").await;
    let (again, mut sets) = (Fixture::open(f.temp.clone(), "data", &[]), f.changes_of(1));
    again.revert_some(&sets, &Review::default()).await;
    assert_eq!(f.text("a"), "1");

    f.put("../outside", "2\n");
    sets[0].changes[0].path = "../outside".into();
    assert_eq!(again.revert_some(&sets, &Review::default()).await.conflicts.len(), 1);
    assert_eq!(f.text("../outside"), "2\n");
}
