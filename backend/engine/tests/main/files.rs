//! What the log knows of files: what each agent has seen, and who wrote each line.

use crate::fixture::*;
use braid_engine::shared::api::Undo;
use braid_engine::shared::{CallId, Hash};
use braid_engine::{Error, Session};
use braid_testkit::{Script, bash, say, task, write};

#[tokio::test]
async fn an_agent_may_replace_what_it_has_seen_in_a_later_turn_and_a_later_process() {
    let first = [write("shared.txt", LINES), edit("one", "1").and(read("other")).and(read("large")), say("One.")];
    let second = [write("shared.txt", "new").and(write("other", "new")).and(write("large", "new")), say("Two.")];
    let fixture = Fixture::new(Script::new().agent("Go", first.into_iter().chain(second)));
    fixture.put("other", "old");
    fixture.put("large", &"line\n".repeat(300_000));
    let agent = fixture.agent();
    let session = agent.run("Go").await.unwrap();
    fixture.answer(&session).await;
    agent.shutdown().await;

    let session = fixture.agent().session(session.id()).await.unwrap();
    session.send("Again").await.unwrap();
    fixture.answer(&session).await;
    assert_eq!(["shared.txt", "other", "large"].map(|name| fixture.file(name).unwrap()), ["new"; 3]);
}

#[tokio::test]
async fn a_stale_write_is_refused_with_the_writers_name() {
    let replace = || write("shared.txt", "mine");
    let main = [
        replace(),
        read("./shared.txt"),
        task("A", "Edit"),
        replace(),
        // An edit of its own does not show an agent what the other did.
        edit("eight", "8").and(replace()),
        read("shared.txt").and(bash("echo 9 >> shared.txt")).and(replace()),
        replace().gate("person"),
        read("shared.txt").and(replace()),
        say("Done."),
    ];
    let fixture = Fixture::new(Script::new().agent("Go", main).agent("Edit", [edit("one", "1"), say("Ok.")]));
    fixture.put("shared.txt", LINES);
    let session = fixture.run("Go").await;
    fixture.model.reached("person").await;
    fixture.put("shared.txt", "by hand");
    fixture.model.release("person");
    fixture.answer(&session).await;

    let stale =
        |writer| format!("shared.txt was changed by {writer} since you read it. Read it again, then make your change.");
    assert_eq!(
        [1, 4, 5, 6, 7, 8].map(|turn| fixture.results("Go", turn).pop().unwrap()),
        [
            "shared.txt exists and you have not read it. Read it first, or use edit_file.".into(),
            stale("the sub-agent \"A\" (c3)"),
            stale("the main agent"),
            stale("a command of the main agent"),
            stale("the user or another program"),
            "Replaced shared.txt (4 bytes).".into(),
        ]
    );
}

/// Each line's sub-agent and step, by number, or `-` for a line that no agent wrote.
async fn authors(session: &Session, version: Option<Hash>) -> String {
    let runs = session.blame("shared.txt", version).await.unwrap().runs;
    let lines = runs.iter().flat_map(|run| {
        let agent = run.sub_agent_task_id.map_or("main".into(), |agent| agent.to_string());
        vec![run.tool_call_id.map_or("-".into(), |step| format!("{agent}:{step}")); run.lines]
    });
    lines.collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn every_line_is_traced_to_its_agent_and_step_through_undo_and_a_persons_edits() {
    let main = [edit("2", "two"), task("A", "Work"), bash("echo 4 >> shared.txt").gate("person"), say("Done.")];
    let fixture =
        Fixture::new(Script::new().agent("Go", main).agent("Work", [bash("sed -i s/two/TWO/ shared.txt"), say("Ok.")]));
    fixture.put("shared.txt", "1\n2\n3\n");
    let session = fixture.run("Go").await;
    fixture.model.reached("person").await;
    fixture.put("shared.txt", "0\n1\nTWO\n3\n");
    fixture.model.release("person");
    fixture.answer(&session).await;
    assert_eq!(authors(&session, None).await, "- - c2:c3 - main:c4");
    session.undo(Undo::new(CallId(2))).await.unwrap();
    assert_eq!(authors(&session, None).await, "- - main:c1 - main:c4");
    session.redo(Undo::new(CallId(2))).await.unwrap();
    assert_eq!(authors(&session, None).await, "- - c2:c3 - main:c4");

    let first = session.read(|state| state.history[0].files.changes[0].clone());
    assert_eq!(authors(&session, first.before.unwrap().hash).await, "- - -");
    assert_eq!(authors(&session, first.after.unwrap().hash).await, "- main:c1 -");
    assert!(matches!(session.blame("unknown", None).await, Err(Error::NotFound(_))));
    assert_eq!(session.read(|state| state.history.iter().filter(|entry| entry.is_outside()).count()), 1);
}

#[tokio::test]
async fn a_workspace_that_is_deleted_in_mid_run_is_named_as_the_cause() {
    let fixture = Fixture::new(
        Script::new().agent("Go", [read("a.txt").and(bash("ls")).and(write("b", "")).gate("gone"), say("Done.")]),
    );
    let session = fixture.run("Go").await;
    fixture.model.reached("gone").await;
    std::fs::remove_dir(fixture.path("")).unwrap();
    fixture.model.release("gone");
    fixture.answer(&session).await;
    let results = fixture.results("Go", 1);
    assert!(results.len() == 3 && results.iter().all(|it| it.contains("has been deleted or moved")), "{results:?}");
}
