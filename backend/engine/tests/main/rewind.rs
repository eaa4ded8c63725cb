//! Undo, retry, fork and worktrees.

use crate::rig::*;
use braid_engine::shared::Event;
use braid_engine::shared::api::{Retry, Review, Undo};
use braid_engine::{Error, Session};
use braid_testkit::{Script, Seen, Step, bash, call, json, say, task, write};

fn undo(session: &Session, index: usize) -> Undo {
    Undo::new(sub_agent(session, index))
}

fn edit(old: &str, new: &str) -> Step {
    call("edit_file", json!({ "file_path": "shared.txt", "old_string": old, "new_string": new }))
}

const LINES: &str = "one\n2\n3\n4\n5\n6\n7\neight\n";

#[tokio::test]
async fn undo_keeps_a_siblings_work_can_be_redone_and_is_told_to_the_parent() {
    let rig = Rig::new(
        Script::new()
            .agent("Go", [task("A", "First"), task("B", "Second"), say("Done."), say("Noted.")])
            .agent("First", [edit("one", "ONE"), bash("echo a > a.txt"), say("Ok.")])
            .agent("Second", [edit("eight", "EIGHT"), say("Ok.")]),
    );
    std::fs::write(rig.path("shared.txt"), LINES).unwrap();
    let session = rig.run("Go").await;
    rig.answer(&session).await;
    let files = || (rig.file("shared.txt").unwrap(), rig.file("a.txt"));
    let before = files();

    assert_eq!(session.undo(Undo { preview: true, ..undo(&session, 0) }).await.unwrap().changes.len(), 2);
    assert_eq!(files(), before);
    session.undo(undo(&session, 0)).await.unwrap();
    assert_eq!(files(), (LINES.replace("eight", "EIGHT"), None));
    assert!(matches!(session.undo(undo(&session, 0)).await, Err(Error::Conflict(_))));
    session.redo(undo(&session, 0)).await.unwrap();
    assert_eq!(files(), before);

    std::fs::write(rig.path("a.txt"), "the user's own\n").unwrap();
    assert_has(&session.undo(undo(&session, 0)).await.unwrap_err().to_string(), &["Nothing was changed", "a.txt"]);
    assert_eq!(files(), (before.0, Some("the user's own\n".into())));
    session.send("Well?").await.unwrap();
    rig.answer(&session).await;
    assert!(
        rig.model.requests().last().unwrap().contains("The user undid the changes that the sub-agent \"A\" (c1) made")
    );
}

#[tokio::test]
async fn a_file_whose_writer_is_uncertain_is_reverted_only_on_request() {
    let rig = Rig::new(
        Script::new()
            .agent("Go", [task("A", "Waits").task("B", "Writes"), say("Done.")])
            .agent("Waits", [bash("touch /tmp/up; until [ -e /tmp/done ]; do sleep 0.01; done"), say("Ok.")])
            .agent(
                "Writes",
                [
                    bash("until [ -e /tmp/up ]; do sleep 0.01; done; echo > $(echo b).txt"),
                    bash("touch /tmp/done"),
                    say("Ok."),
                ],
            ),
    );
    let session = rig.run("Go").await;
    rig.answer(&session).await;
    let plan = session.undo(undo(&session, 0)).await.unwrap();
    assert_eq!((plan.changes, &plan.uncertain, rig.file("b.txt")), (vec![], &vec!["b.txt".into()], Some("\n".into())));
    session
        .undo(Undo { review: Review { include: plan.uncertain, ..Review::default() }, ..undo(&session, 1) })
        .await
        .unwrap();
    assert_eq!(rig.file("b.txt"), None);
}

#[tokio::test]
async fn overlapping_commands_are_told_apart_by_the_files_that_they_name() {
    let steps = |own: &str, other: &str| {
        let meet = |at: &str| format!("touch /tmp/{own}{at}; until [ -e /tmp/{other}{at} ]; do sleep 0.01; done");
        [bash(&format!("{}; echo > {own}; echo >> both; {}; cat {other}", meet("1"), meet("2"))), say("Ok.")]
    };
    let script = Script::new().agent("Go", [task("A", "Left").task("B", "Right"), say("Done.")]);
    let rig = Rig::new(script.agent("Left", steps("a", "b")).agent("Right", steps("b", "a")));
    let session = rig.run("Go").await;
    rig.answer(&session).await;
    assert_eq!(session.undo(undo(&session, 0)).await.unwrap().uncertain, ["both"]);
    assert_eq!(["a", "b", "both"].map(|name| rig.path(name).exists()), [false, true, true]);
}

#[tokio::test]
async fn only_the_failed_sub_agent_is_retried_and_the_finished_parent_goes_on() {
    let rig = Rig::new(
        Script::new()
            .agent("Go", [task("A", "Fine").task("B", "Flaky"), say("One is missing."), say("Complete.")])
            .agent("Fine", [say("Ok.")])
            .agent("Flaky", [write("b.txt", "1"), write("b.txt", "2").fail(400, 1), say("Recovered.")]),
    );
    let session = rig.run("Go").await;
    rig.answer(&session).await;
    let unknown = session.retry(Retry { model: Some("nonsense".into()), ..Retry::new(sub_agent(&session, 1)) }).await;
    assert!(matches!(unknown, Err(Error::Invalid(_))));
    session.retry(Retry::new(sub_agent(&session, 1))).await.unwrap();

    assert_eq!(rig.answer(&session).await, "Complete.");
    assert_eq!((session.read(statuses), rig.file("b.txt")), (vec![DONE, FAILED, DONE], Some("2".into())));
    let turns = |who| rig.model.requests_of(who).iter().map(|seen| seen.turn).collect::<Vec<_>>();
    assert_eq!((turns("Fine"), turns("Flaky")), (vec![0], vec![0, 1, 1, 2]));
    assert_has(rig.model.requests_of("Go")[2].last_text(), &["retried the sub-agent \"B\"", "Recovered."]);
}

#[tokio::test]
async fn a_parent_that_has_not_seen_the_failure_waits_for_the_retry() {
    let rig = Rig::new(
        Script::new()
            .agent("Go", [task("A", "Slow").task("B", "Flaky"), say("Complete.")])
            .agent("Slow", [say("Ok.").gate("slow")])
            .agent("Flaky", [say("Recovered.").fail(400, 1).pause("retry")]),
    );
    let session = rig.run("Go").await;
    until(&session, |state| statuses(state).get(1) == Some(&FAILED)).await;
    session.retry(Retry::new(sub_agent(&session, 1))).await.unwrap();
    assert!(matches!(session.retry(Retry::new(sub_agent(&session, 1))).await, Err(Error::Conflict(_))));
    rig.model.release("slow");
    until(&session, |state| statuses(state)[0] == DONE).await;
    rig.model.release("retry");

    assert_eq!(rig.answer(&session).await, "Complete.");
    assert_has(rig.model.requests_of("Go")[1].last_text(), &["Recovered."]);
}

#[tokio::test]
async fn a_retry_from_a_step_takes_an_instruction_a_model_and_undoes_later_files() {
    let script = Script::new()
        .agent("Go", [task("A", "Work"), say("Done."), say("Redone.")])
        .agent("Work", [write("kept.txt", "x"), write("wrong.txt", "x"), say("Ok.")])
        .answer(|seen: &Seen| (seen.model == "better").then(|| say("Stopped early.")));
    let rig = Rig::new(script);
    let session = rig.run("Go").await;
    rig.answer(&session).await;
    let task = sub_agent(&session, 0);
    let from_tool_call_id = session.read(|state| state.agent(Some(task)).unwrap().steps.first().copied());
    let (text, model) = (Some("Stop there".into()), Some("openai-compatible/better".into()));
    session.retry(Retry { from_tool_call_id, text, model, undo_files: true, ..Retry::new(task) }).await.unwrap();

    assert_eq!(rig.answer(&session).await, "Redone.");
    assert_eq!((rig.file("kept.txt").is_some(), rig.file("wrong.txt")), (true, None));
    let seen = rig.model.request(|seen| seen.model == "better").await;
    assert_eq!((seen.messages.len(), seen.last_text()), (4, "Stop there"));
}

#[tokio::test]
async fn a_fork_has_what_came_before_a_message() {
    let rig = Rig::new(Script::new().agent("Go", [say("One."), say("Two.")]));
    let agent = rig.agent();
    let session = agent.run("Go").await.unwrap();
    rig.answer(&session).await;
    session.send("Left").await.unwrap();
    rig.answer(&session).await;
    let left = session.records().iter().rfind(|record| matches!(record.event, Event::UserMessage(_))).unwrap().seq;
    assert!(matches!(agent.fork(session.id(), left + 1).await, Err(Error::NotFound(_))));

    let fork = agent.fork(session.id(), left).await.unwrap();
    fork.send("Right").await.unwrap();
    rig.answer(&fork).await;
    let seen = rig.model.requests().pop().unwrap();
    assert_eq!(seen.messages.iter().map(|message| &*message.text).collect::<Vec<_>>(), ["Go", "One.", "Right"]);
}

#[tokio::test]
async fn worktrees_survive_a_restart_merge_at_the_end_and_report_conflicts() {
    let isolated = |prompt| call("task", json!({ "description": prompt, "prompt": prompt, "isolation": "worktree" }));
    let rig = Rig::new(
        Script::new()
            .agent("Go", [isolated("Early").and(isolated("Late")), say("Done.")])
            .agent("Early", [edit("one", "early"), say("Ok.").gate("early")])
            .agent("Late", [edit("one", "late").and(write("late.txt", "x")), say("Ok.").gate("late")]),
    );
    std::fs::write(rig.path("shared.txt"), LINES).unwrap();
    let agent = rig.agent();
    let first = agent.run("Go").await.unwrap();
    rig.model.reached("early").await;
    rig.model.reached("late").await;
    agent.shutdown().await;
    assert_eq!((rig.file("shared.txt").unwrap(), rig.file("late.txt")), (LINES.into(), None));

    let session = rig.agent().session(first.id()).await.unwrap();
    session.resume().await.unwrap();
    rig.model.release("early");
    until(&session, |state| statuses(state)[0] == DONE).await;
    rig.model.release("late");
    rig.answer(&session).await;
    assert_eq!(
        (rig.file("shared.txt").unwrap(), rig.file("late.txt")),
        (LINES.replace("one", "early"), Some("x".into()))
    );
    assert_has(&rig.results("Go", 1)[1], &["Merge conflict in shared.txt", "late", "were not merged are in"]);
    assert_eq!(std::fs::read_dir(session.blobs().dir().join("worktrees")).unwrap().count(), 0);
}
