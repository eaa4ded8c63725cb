//! Where writes cannot be watched.

use crate::fixture::*;
use braid_shared::api::Review;

#[tokio::test]
async fn what_a_scan_finds_is_a_guess_and_is_undone_only_when_included() {
    let f = Fixture::scanning(&[(".gitignore", ".env"), (".env", "1"), ("d/a", "2"), ("same", "3")]);
    f.sh(1, "true").await;
    f.put("same", "before the command");
    let person = async {
        until(|| f.path("e").exists()).await;
        f.put("theirs", "5");
    };
    let script = "echo 4 > .env; mkdir node_modules; touch same node_modules/x; mv d e; until [ -s theirs ]; do sleep 0.01; done";
    tokio::join!(f.sh(1, script), person);
    let before = f.listing();
    let plan = f.undo(1).await;
    assert_eq!((plan.uncertain.len(), plan.optional.len(), f.listing()), (4, 4, before));

    let include = [".env", "d/a", "e/a"].map(Into::into).into();
    f.revert_some(&f.changes_of(1), &Review { include, ..Review::default() }).await;
    assert_eq!(f.story(), ["1? .env: 1 -> 4", "1? d/a: 2 -> none", "1? e/a: none -> 2", "1? theirs: none -> 5"]);
    assert_eq!(
        ([".env", "d/a", "theirs"].map(|path| f.text(path)).concat(), f.path("e").exists()),
        ("125".into(), false)
    );
}

#[tokio::test]
async fn a_command_that_names_sudo_keeps_the_right_to_gain_rights() {
    let f = Fixture::new(&[]);
    f.run(1, command("echo sudo > a", None)).await;
    assert_eq!(f.story(), ["1? a: none -> sudo"]);
}
