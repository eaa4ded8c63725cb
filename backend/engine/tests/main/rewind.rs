//! Going back to one of the user's messages: in the same session, or in a fork.

use crate::fixture::*;
use braid_engine::shared::api::{Rewind, Undo};
use braid_engine::shared::state::SessionStatus;
use braid_engine::shared::{Event, State};
use braid_engine::{Error, Session};
use braid_testkit::{Script, Seen, Step, bash, call, json, say, task, write};

/// Answers each message, whatever came before it. `Make NAME` writes that file, and `Ask NAME` has a sub-agent do it.
fn assistant(seen: &Seen) -> Step {
    let plan = |name| call("write_todos", json!({ "todos": [{ "content": name, "status": "completed" }] }));
    match seen.last_text().rsplit('\n').next().unwrap().split_once(' ') {
        _ if seen.is_summary() => say("A summary."),
        Some(("Make", name)) => bash(&format!("echo {name} | tee {name} >> log")).and(plan(name)),
        Some(("Ask", name)) => task("Helper", &format!("Write {name}")),
        Some(("Write", name)) => write(name, ""),
        _ => say("Done."),
    }
}

/// A session after these messages, and the `seq` of each.
async fn after<const N: usize>(messages: [&str; N]) -> (Fixture, Session, [u64; N]) {
    let fixture = Fixture::new(Script::new().answer(assistant));
    let session = fixture.agent().create(fixture.config.defaults.clone()).await.unwrap();
    let mut seqs = [0; N];
    for (message, seq) in messages.into_iter().zip(&mut seqs) {
        session.send(message).await.unwrap();
        fixture.answer(&session).await;
        *seq = latest_message(&session);
    }
    (fixture, session, seqs)
}

/// What the user and Braid had said, as the model is told with the next message.
async fn heard(fixture: &Fixture, session: &Session) -> Vec<String> {
    session.send("Next").await.unwrap();
    fixture.answer(session).await;
    let said = |line: &&str| ["Make", "Ask", "Next", "[Braid]"].iter().any(|start| line.starts_with(start));
    fixture.last_request().join("\n").lines().filter(said).map(Into::into).collect()
}

fn files(fixture: &Fixture) -> Vec<String> {
    let mut names: Vec<_> =
        std::fs::read_dir(fixture.path("")).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn latest_rewind(session: &Session) -> u64 {
    latest(session, |event| matches!(event, Event::Rewound(_)))
}

fn plan(state: &State) -> Vec<String> {
    state.todos.iter().map(|todo| todo.content.to_string()).collect()
}

#[tokio::test]
async fn a_rewind_takes_back_conversation_and_files_and_can_be_taken_back() {
    let (fixture, session, [_, second, third]) = after(["Make a", "Make b", "Ask c"]).await;
    fixture.put("mine", "");
    let (both, records) = (Rewind { files: true, ..Rewind::new(second) }, session.records());
    let preview = session.rewind(Rewind { preview: true, ..both.clone() }).await.unwrap();
    assert_eq!((preview.changes.len(), session.records().len()), (3, records.len()));

    assert_eq!(session.rewind(both.clone()).await.unwrap(), preview);
    assert_eq!(
        (files(&fixture), fixture.file("log"), session.read(plan)),
        (["a", "log", "mine"].map(Into::into).into(), Some("a\n".into()), vec!["a".into()])
    );
    assert!(session.records().starts_with(&records));
    for gone in [both, Rewind::new(third), Rewind::new(second + 1)] {
        assert!(matches!(session.rewind(gone).await, Err(Error::NotFound(_))));
    }
    assert_eq!(heard(&fixture, &session).await, ["Make a", "Next"]);

    session.rewind(Rewind { files: true, ..Rewind::new(latest_rewind(&session)) }).await.unwrap();
    assert_eq!((files(&fixture).join(" "), session.read(plan)), ("a b c log mine".into(), vec!["b".into()]));
    assert_eq!(heard(&fixture, &session).await, ["Make a", "Make b", "Ask c", "Next"]);
}

#[tokio::test]
async fn after_a_rewind_of_the_conversation_alone_the_agent_is_told_of_the_files() {
    let (fixture, session, [first, _]) = after(["Make a", "Ask b"]).await;
    session.rewind(Rewind::new(first)).await.unwrap();
    let told = "[Braid] The user went back to this point. These files keep changes that were made after it: a, log, b.";
    assert_eq!((heard(&fixture, &session).await, files(&fixture).len()), (vec![told.into(), "Next".into()], 3));
}

#[tokio::test]
async fn one_turn_can_be_undone_alone_and_redone() {
    let (fixture, session, [_, second, _]) = after(["Make a", "Make b", "Make c"]).await;
    let turn = |seq| Rewind { conversation: false, files: true, turn_only: true, ..Rewind::new(seq) };
    session.rewind(turn(second)).await.unwrap();
    let undo = latest_rewind(&session);
    session.rewind(turn(second)).await.unwrap();
    assert_eq!(
        (files(&fixture).join(" "), fixture.file("log"), latest_rewind(&session)),
        ("a c log".into(), Some("a\nc\n".into()), undo)
    );
    assert_eq!(heard(&fixture, &session).await[3..], ["[Braid] The user took back changes to: b, log.", "Next"]);
    session.rewind(turn(undo)).await.unwrap();
    assert_eq!((files(&fixture).join(" "), fixture.file("log")), ("a b c log".into(), Some("a\nb\nc\n".into())));

    for invalid in [Rewind { conversation: true, ..turn(second) }, Rewind { files: false, ..turn(second) }] {
        assert!(matches!(session.rewind(invalid).await, Err(Error::Invalid(_))));
    }
}

#[tokio::test]
async fn a_change_that_was_taken_back_is_not_reverted_again() {
    let script = Script::new().agent("Go", [task("A", "Work"), say("Done.")]);
    let fixture = Fixture::new(script.agent("Work", [bash("echo same >> log"), say("Ok.")]));
    fixture.put("log", "first\n");
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    let turn = Rewind { conversation: false, files: true, turn_only: true, ..Rewind::new(latest_message(&session)) };
    session.rewind(turn.clone()).await.unwrap();
    fixture.put("log", "first\nsame\n");
    assert_eq!(session.rewind(turn).await.unwrap().changes, []);
    assert_eq!(session.undo(Undo::new(sub_agent(&session, 0))).await.unwrap().changes, []);
    assert_eq!(fixture.file("log").unwrap(), "first\nsame\n");
}

#[tokio::test]
async fn a_rewind_outlasts_the_process_and_steps_over_a_summary() {
    let long = format!("Next {}", "word ".repeat(1500));
    let fixture = Fixture::new(Script::new().window(4500).answer(assistant));
    let agent = fixture.agent();
    let session = agent.run("Make a").await.unwrap();
    fixture.answer(&session).await;
    let mut seqs = Vec::new();
    for _ in 0..3 {
        session.send(&long).await.unwrap();
        assert_eq!(ending(&session).await.1, "Done.");
        seqs.push(latest_message(&session));
    }
    assert!(latest(&session, |event| matches!(event, Event::Compacted(_))) > seqs[0]);
    session.rewind(Rewind::new(seqs[0])).await.unwrap();
    agent.shutdown().await;
    assert_eq!(heard(&fixture, &fixture.agent().session(session.id()).await.unwrap()).await, ["Make a", "Next"]);
}

/// A session whose second message was sent while its first command ran.
async fn with_message_in_mid_run() -> (Fixture, braid_engine::Agent, Session) {
    let command = bash("echo ran >> log; touch started; until [ -e go ]; do sleep 0.01; done; touch late");
    let fixture = Fixture::new(
        Script::new().answer(move |seen: &Seen| if seen.turn == 0 { command.clone() } else { assistant(seen) }),
    );
    let agent = fixture.agent();
    let session = agent.run("Go").await.unwrap();
    fixture.appears("started").await;
    session.send("Write b").await.unwrap();
    assert!(matches!(session.rewind(Rewind::new(latest_message(&session))).await, Err(Error::Conflict(_))));
    fixture.put("go", "");
    fixture.answer(&session).await;
    (fixture, agent, session)
}

#[tokio::test]
async fn a_rewind_to_a_message_from_mid_run_keeps_the_step_that_was_running() {
    let (fixture, _, session) = with_message_in_mid_run().await;
    session.rewind(Rewind { files: true, ..Rewind::new(latest_message(&session)) }).await.unwrap();
    assert_eq!(files(&fixture), ["go", "late", "log", "started"]);
}

#[tokio::test]
async fn a_fork_from_mid_run_claims_no_crash_and_runs_nothing_again() {
    let (fixture, agent, session) = with_message_in_mid_run().await;
    let fork = agent.fork(session.id(), latest_message(&session)).await.unwrap();
    assert_eq!(fork.read(State::status), SessionStatus::Idle);
    fork.resume().await.unwrap();
    fixture.answer(&fork).await;
    assert_has(fixture.last_request().last().unwrap(), &["forked", "may have run there"]);
    assert_eq!(fixture.file("log").unwrap(), "ran\n");
}

#[tokio::test]
async fn a_fork_has_what_came_before_a_message() {
    let fixture = Fixture::new(Script::new().agent("Go", [say("One."), say("Two.")]));
    let agent = fixture.agent();
    let session = agent.run("Go").await.unwrap();
    fixture.answer(&session).await;
    session.send("Left").await.unwrap();
    fixture.answer(&session).await;
    let left = latest_message(&session);
    assert!(matches!(agent.fork(session.id(), left + 1).await, Err(Error::NotFound(_))));

    let fork = agent.fork(session.id(), left).await.unwrap();
    fork.send("Right").await.unwrap();
    fixture.answer(&fork).await;
    let seen = fixture.model.requests().pop().unwrap();
    assert_eq!(seen.messages.iter().map(|message| &*message.text).collect::<Vec<_>>(), ["Go", "One.", "Right"]);
}
