//! Another attempt of a sub-agent.

use crate::fixture::*;
use braid_engine::Error;
use braid_engine::shared::CallId;
use braid_engine::shared::api::{Retry, Undo};
use braid_testkit::{Script, Seen, say, task, write};

#[tokio::test]
async fn only_the_failed_sub_agent_is_retried_and_the_finished_parent_goes_on() {
    let fixture = Fixture::new(
        Script::new()
            .agent("Go", [task("A", "Fine").task("B", "Flaky"), say("One is missing."), say("Complete.")])
            .agent("Fine", [say("Ok.")])
            .agent("Flaky", [write("b.txt", "1"), write("b.txt", "2").fail(400, 1), say("Recovered.")]),
    );
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    let unknown = session.retry(Retry { model: Some("nonsense".into()), ..Retry::new(sub_agent(&session, 1)) }).await;
    assert!(matches!(unknown, Err(Error::Invalid(_))));
    session.retry(Retry::new(sub_agent(&session, 1))).await.unwrap();

    assert_eq!(fixture.answer(&session).await, "Complete.");
    assert_eq!((session.read(statuses), fixture.file("b.txt")), (vec![DONE, FAILED, DONE], Some("2".into())));
    let turns = |who| fixture.model.requests_of(who).iter().map(|seen| seen.turn).collect::<Vec<_>>();
    assert_eq!((turns("Fine"), turns("Flaky")), (vec![0], vec![0, 1, 1, 2]));
    assert_has(fixture.model.requests_of("Go")[2].last_text(), &["retried the sub-agent \"B\"", "Recovered."]);
}

#[tokio::test]
async fn a_parent_that_has_not_seen_the_failure_waits_for_the_retry() {
    let fixture = Fixture::new(
        Script::new()
            .agent("Go", [task("A", "Slow").task("B", "Flaky"), say("Complete.")])
            .agent("Slow", [say("Ok.").gate("slow")])
            .agent("Flaky", [say("Recovered.").fail(400, 1).pause("retry")]),
    );
    let session = fixture.run("Go").await;
    until(&session, |state| statuses(state).get(1) == Some(&FAILED)).await;
    session.retry(Retry::new(sub_agent(&session, 1))).await.unwrap();
    assert!(matches!(session.retry(Retry::new(sub_agent(&session, 1))).await, Err(Error::Conflict(_))));
    fixture.model.release("slow");
    until(&session, |state| statuses(state)[0] == DONE).await;
    fixture.model.release("retry");

    assert_eq!(fixture.answer(&session).await, "Complete.");
    assert_has(fixture.model.requests_of("Go")[1].last_text(), &["Recovered."]);
}

#[tokio::test]
async fn a_retry_from_a_step_takes_an_instruction_a_model_and_undoes_later_files() {
    let script = Script::new()
        .agent("Go", [task("A", "Work"), say("Done."), say("Redone.")])
        .agent("Work", [write("kept.txt", "x"), write("wrong.txt", "x"), say("Ok.")])
        .answer(|seen: &Seen| (seen.model == "better").then(|| say("Stopped early.")));
    let fixture = Fixture::new(script);
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    let task = sub_agent(&session, 0);
    let from_tool_call_id = session.read(|state| state.agent(task).unwrap().steps.first().copied());
    let (text, model) = (Some("Stop there".into()), Some("openai-compatible/better".into()));
    session.retry(Retry { from_tool_call_id, text, model, undo_files: true, ..Retry::new(task) }).await.unwrap();

    assert_eq!(fixture.answer(&session).await, "Redone.");
    assert_eq!((fixture.file("kept.txt").is_some(), fixture.file("wrong.txt")), (true, None));
    let seen = fixture.model.request(|seen| seen.model == "better").await;
    assert_eq!((seen.messages.len(), seen.last_text()), (4, "Stop there"));
}

fn with_model(task: CallId, model: &str) -> Retry {
    Retry { model: Some(format!("openai-compatible/{model}").into()), ..Retry::new(task) }
}

/// What a model was sent first.
async fn sent_to(fixture: &Fixture, model: &str) -> Vec<String> {
    fixture.model.request(|seen| seen.model == model).await.messages.into_iter().map(|message| message.text).collect()
}

#[tokio::test]
async fn a_retry_after_an_undo_is_told_that_its_files_are_gone() {
    let script = Script::new()
        .agent("Go", [task("A", "Work"), say("Done."), say("Redone.")])
        .agent("Work", [write("a.txt", "x"), say("Ok.")]);
    let fixture = Fixture::new(script);
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    session.undo(Undo::new(sub_agent(&session, 0))).await.unwrap();
    session.retry(with_model(sub_agent(&session, 0), "second")).await.unwrap();
    fixture.answer(&session).await;
    assert_has(sent_to(&fixture, "second").await.last().unwrap(), &["changed or undone: a.txt."]);
}

#[tokio::test]
async fn starting_over_from_a_second_attempt_keeps_only_the_brief_and_undoes_both() {
    let script = Script::new()
        .agent("Go", [task("A", "Work"), say("Done."), say("Again."), say("Once more.")])
        .answer(|seen: &Seen| match &*seen.model {
            "second" if !seen.contains("Created second") => Some(write("second.txt", "x")),
            "second" | "third" => Some(say("Ok.")),
            _ => None,
        })
        .agent("Work", [write("first.txt", "x"), say("Ok.")]);
    let fixture = Fixture::new(script);
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    let second = Retry { text: Some("Do more".into()), ..with_model(sub_agent(&session, 0), "second") };
    let second = session.retry(second).await.unwrap();
    fixture.answer(&session).await;
    assert!(fixture.path("first.txt").exists() && fixture.path("second.txt").exists());

    session
        .retry(Retry { from_tool_call_id: Some(second), undo_files: true, ..with_model(second, "third") })
        .await
        .unwrap();
    fixture.answer(&session).await;
    assert_eq!(
        (sent_to(&fixture, "third").await, fixture.file("first.txt"), fixture.file("second.txt")),
        (vec!["Work".into()], None, None)
    );
}

#[tokio::test]
async fn a_preview_says_which_steps_stay_and_which_files_would_change() {
    let three = write("a", "").and(write("b", "")).and(write("c", ""));
    let fixture = Fixture::new(
        Script::new().agent("Go", [task("A", "Work"), say("Done.")]).agent("Work", [three, write("d", ""), say("Ok.")]),
    );
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    let records = session.records().len();
    let preview =
        session.preview_retry(Retry { from_tool_call_id: Some(CallId(2)), ..Retry::new(CallId(1)) }).await.unwrap();
    assert_eq!((preview.kept_steps, preview.dropped_steps), ([2, 3, 4].map(CallId).into(), vec![CallId(5)]));
    assert_eq!(preview.plan.changes.iter().map(|change| &*change.path).collect::<Vec<_>>(), ["d"]);
    assert_eq!((session.records().len(), fixture.path("d").exists()), (records, true));
}

#[tokio::test]
async fn a_retry_that_is_stopped_or_fails_leaves_the_good_result_standing() {
    let script = Script::new()
        .agent("Go", [task("A", "Work"), say("Done."), say("Still done.")])
        .answer(|seen: &Seen| (seen.model == "slow").then(|| say("Never.").gate("slow")))
        .answer(|seen: &Seen| (seen.model == "broken").then(|| say("Never.").fail(400, 9)))
        .agent("Work", [write("a.txt", "x"), say("Good.")]);
    let fixture = Fixture::new(script);
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    let task = sub_agent(&session, 0);
    session.retry(with_model(task, "broken")).await.unwrap();
    assert_eq!(fixture.answer(&session).await, "Done.");
    let retry = Retry { from_tool_call_id: Some(task), undo_files: true, ..with_model(task, "slow") };
    session.stop(session.retry(retry).await.unwrap()).await.unwrap();
    assert_eq!(
        (fixture.answer(&session).await, session.read(statuses)),
        ("Done.".into(), vec![DONE, FAILED, CANCELLED])
    );

    session.send("Well?").await.unwrap();
    fixture.answer(&session).await;
    let sent = fixture.last_request().join("\n");
    assert_has(&sent, &["Good.", "The earlier result stands, but these files changed: a.txt."]);
    assert!(!sent.contains("This replaces"), "{sent}");
}
