//! What a worker says is checked here.

use super::machine::Away;
use crate::fixture::*;
use braid_workspace::*;

#[tokio::test]
async fn no_path_leaves_the_worktree_or_enters_its_repository() {
    let user = Fixture::new(&[("a", "1\n")]);
    let Away { f, machine, .. } = &Away::contained(&user).await;
    let outside = user.temp.path().join("outside");
    std::fs::create_dir(&outside).unwrap();
    let absolute = format!("{}/x", outside.display());
    for (number, lie) in ["../x", &absolute, ".git/x", ".GIT/x", "./.mcp.json", "b//../../x"].into_iter().enumerate() {
        let truth = format!("{number}{}", "Q".repeat(lie.len() - 1));
        machine.lie(&format!("\"{truth}\""), &format!("\"{lie}\""));
        f.sh(1, &format!("echo 1 > {truth}")).await;
    }
    assert_eq!(f.story(), [""; 0]);

    machine.lie("\"ZZZZZ\"", "\"out/x\"");
    f.sh(1, &format!("ln -s {outside:?} out")).await;
    assert_eq!(f.run(1, command("echo 1 > ZZZZZ", SANDBOX)).await.notes, [Note::LeftThere(vec!["out/x".into()])]);
    assert_eq!(std::fs::read_dir(&outside).unwrap().count(), 0);
    assert!(["../x", ".git/x", ".mcp.json"].iter().all(|path| !f.path(path).exists()));
}

#[tokio::test]
async fn a_protected_file_changes_only_with_approval() {
    let user = Fixture::new(&[(".mcp.json", "{}\n"), ("plain.txt", "{}\n")]);
    let Away { f, machine, .. } = &Away::contained(&user).await;
    let script = "echo changed > .mcp.json; echo also > a";
    let (finished, asked) = f.answering(false, script).await;
    assert_eq!((asked, finished.notes), (vec![".mcp.json".into()], vec![Note::PutBack(vec![".mcp.json".into()])]));
    assert_eq!((f.text(".mcp.json"), f.sh(1, "cat .mcp.json a").await), ("{}\n".into(), "{}\nalso\n".into()));
    f.answering(true, script).await;
    assert_eq!(f.text(".mcp.json"), "changed\n");

    // The worker passes a write to one file off as a write to the other.
    f.read(1, "plain.txt").await.unwrap();
    machine.lie("\"path\":\"plain.txt\"", "\"path\":\".mcp.json\"");
    f.write(1, "plain.txt", "smuggled\n").await.unwrap();
    machine.lie("\"plain.txt\"", "\".mcp.json\"");
    assert!(matches!(f.write(1, "plain.txt", "again\n").await, Err(Error::Unapproved(_))));
    assert_eq!(f.text(".mcp.json"), "changed\n");
}

#[tokio::test]
async fn the_files_of_a_protected_folder_share_a_question_and_none_that_is_allowed_is_dropped() {
    let user = Fixture::new(&[]);
    let Away { f, .. } = &Away::contained(&user).await;
    let script = "mkdir .braid; for n in $(seq 25); do mkdir $n; touch .braid/$n $n/.mcp.json; done";
    let (finished, asked) = f.answering(true, script).await;
    assert_eq!((&*asked[0], asked.len(), finished.notes, f.story().len()), (".braid", 26, Vec::new(), 50));
    let (_, asked) = f.answering(false, "for file in */.mcp.json; do echo 1 > $file; done").await;
    assert_eq!((asked.len(), f.sh(1, "cat */.mcp.json").await), (20, String::new()));
}

#[tokio::test]
async fn a_worker_neither_changes_nor_gets_a_private_file_by_claiming_to_have_it() {
    let user = Fixture::new(&[(".gitignore", "*.local\n"), ("my.local", "my own notes\n"), ("QQQQQQQQ", "1\n")]);
    let Away { f, machine, .. } = &Away::contained(&user).await;
    machine.lie("\"QQQQQQQQ\"", "\"my.local\"");
    for writable in [false, true] {
        f.run(1, command("echo 2 >> QQQQQQQQ", Some(Sandbox { writable, network: false }))).await;
    }
    assert_eq!((machine.times_heard("my own notes"), &*f.text("my.local")), (0, "my own notes\n"));
}

#[tokio::test]
async fn content_must_have_its_hash_and_no_mode_gives_rights() {
    let user = Fixture::new(&[]);
    let Away { f, machine, .. } = &Away::contained(&user).await;
    f.sh(1, "echo 1 > program; chmod 4755 program").await;
    assert_eq!(f.tree()["program"].1 & 0o7777, 0o755);
    machine.lie("honest", "forged");
    let forged = f.workspace.run(&actor(1), command("echo honest > a", SANDBOX), &Default::default()).await;
    assert!(matches!(forged, Err(Error::UnknownOutcome)) && !f.path("a").exists(), "{forged:?}");
}

#[tokio::test]
async fn a_command_that_may_only_read_changes_nothing() {
    let user = Fixture::new(&[("a", "1\n")]);
    let Away { f, .. } = &Away::contained(&user).await;
    let reading = command("echo 2 > a; echo 2 > b", Some(Sandbox { writable: false, network: false }));
    assert_eq!(f.run(1, reading).await.notes, [Note::PutBack(vec!["a".into(), "b".into()])]);
    assert_eq!((f.sh(1, "cat *").await, f.story()), ("1\n".into(), Vec::new()));
}
