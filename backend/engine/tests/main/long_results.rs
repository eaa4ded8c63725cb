//! Long results, which stay in `session.json` and are read from there when they are needed.

use crate::fixture::*;
use braid_engine::shared::{CallId, Event};
use braid_engine::{Error, Session};
use braid_testkit::{Role, Script, call, json, say};
use std::fs;

const READ: CallId = CallId(1);

/// A session whose first turn has read a long file, and what the model was told of that.
async fn after_a_long_read() -> (Fixture, Session, String) {
    let read = call("read_file", json!({"file_path": "long.txt"}));
    let fixture = Fixture::new(Script::new().agent("Read", [read, say("One."), say("Two.")]));
    fixture.put("long.txt", &"A \"quoted\" Ünïcode line\\\n".repeat(500));
    let session = fixture.run("Read").await;
    fixture.answer(&session).await;
    let told = fixture.results("Read", 1).remove(0);
    assert_eq!(told.matches("A \"quoted\" Ünïcode line\\").count(), 500);
    (fixture, session, told)
}

async fn results_at_the_next_turn(fixture: &Fixture, session: &Session) -> Vec<String> {
    session.send("Go on").await.unwrap();
    assert_eq!(fixture.answer(session).await, "Two.");
    let messages = fixture.model.requests().pop().unwrap().messages;
    messages.into_iter().filter(|message| message.role == Role::Tool).map(|message| message.text).collect()
}

fn second_message(session: &Session) -> u64 {
    session.records().iter().rfind(|record| matches!(record.event, Event::UserMessage(_))).unwrap().seq
}

#[tokio::test]
async fn a_long_result_is_whole_in_a_later_process_however_its_file_was_saved() {
    let (fixture, session, told) = after_a_long_read().await;
    let saved = fs::read_to_string(fixture.journal(session.id())).unwrap();
    let values: serde_json::Value = serde_json::from_str(&saved).unwrap();
    let forms = [format!("\u{feff}{}", saved.replace('\n', "\r\n")), format!("{values:#}"), saved];
    for (n, form) in forms.iter().enumerate() {
        let session = fixture.agent().session(&fixture.plant(&format!("copy-{n}"), form.as_bytes())).await.unwrap();
        assert_eq!(serde_json::to_value(session.records()).unwrap(), values);
        assert_eq!(results_at_the_next_turn(&fixture, &session).await, [&*told]);
    }
}

#[tokio::test]
async fn a_fork_has_its_long_results_in_its_own_file() {
    let (fixture, session, told) = after_a_long_read().await;
    results_at_the_next_turn(&fixture, &session).await;
    let agent = fixture.agent();
    let fork = agent.fork(session.id(), second_message(&session)).await.unwrap();
    fs::write(fixture.journal(session.id()), "[]").unwrap();
    assert_eq!(fork.result(READ).await.unwrap(), &*told);
    agent.shutdown().await;
    assert_eq!(fixture.agent().session(fork.id()).await.unwrap().result(READ).await.unwrap(), &*told);
}

#[tokio::test]
async fn only_long_results_are_searched_and_in_any_letter_case() {
    let (_fixture, session, _) = after_a_long_read().await;
    assert_eq!(session.find_long_results("\"QUOTED\" ünï", 10).await.unwrap(), [READ]);
    assert_eq!(session.find_long_results("One.", 10).await.unwrap(), []);
    assert!(matches!(session.result(CallId(2)).await, Err(Error::NotFound(_))));
}

#[tokio::test]
async fn a_file_that_is_replaced_keeps_its_results_and_one_that_is_overwritten_gives_no_others() {
    let (fixture, session, told) = after_a_long_read().await;
    let (journal, moved) = (fixture.journal(session.id()), fixture.path("moved.json"));
    let saved = fs::read_to_string(&journal).unwrap();
    fs::rename(&journal, &moved).unwrap();
    fs::write(&journal, "[]").unwrap();
    assert_eq!(session.result(READ).await.unwrap(), &*told);

    fs::write(&moved, format!("\n\n\n{saved}")).unwrap();
    let why = "Cannot read a result: another program has changed the session's file.";
    assert_eq!(session.result(READ).await.unwrap_err().to_string(), why);
}
