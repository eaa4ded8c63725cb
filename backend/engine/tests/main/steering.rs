//! Stopping agents, writing to them, and the budget.

use crate::fixture::*;
use braid_engine::Error;
use braid_engine::shared::api::SendMessage;
use braid_engine::shared::state::AgentStatus::{Queued, Running};
use braid_engine::shared::state::SessionStatus;
use braid_engine::shared::{Frame, MAIN, Outcome};
use braid_testkit::{Script, bash, call, json, say, task, write};

#[tokio::test]
async fn stop_ends_streams_commands_backoffs_queues_and_approvals_and_keeps_what_finished() {
    let names = ["Quick", "Stream", "Command", "Backoff", "Approval", "Queue"];
    let all = names.iter().fold(say(""), |step, name| step.task(name, name));
    let mut fixture = Fixture::new(
        Script::new()
            .agent("Go", [all, say("Going on.")])
            .agent("Quick", [say("Finished first.")])
            .agent("Stream", [say("Half a thought").pause("never")])
            .agent("Command", [bash("echo begun; sleep 600; touch late.txt")])
            .agent("Backoff", [say("").fail(503, 9).header("retry-after", "50")])
            .agent("Approval", [write(".mcp.json", "{}")]),
    );
    fixture.config.max_parallel = 4;
    let session = fixture.run("Go").await;
    let (mut events, mut streamed) = (session.subscribe(0), String::new());
    while !(streamed.contains("begun") && streamed.contains("thought")) {
        let frames = events.next().await.unwrap();
        streamed.extend(
            frames
                .into_iter()
                .filter_map(|frame| if let Frame::Delta(delta) = frame { Some(delta.text) } else { None }),
        );
    }
    until(&session, |state| {
        state.pending_approvals.len() == 1 && state.agent(state.sub_agents[3]).unwrap().retrying.is_some()
    })
    .await;
    assert_eq!(session.read(statuses), [DONE, Running, Running, Running, Running, Queued]);

    session.stop(MAIN).await.unwrap();
    let stopped = [DONE, CANCELLED, CANCELLED, CANCELLED, CANCELLED, CANCELLED];
    assert_eq!((ending(&session).await.0, session.read(statuses)), (Outcome::Cancelled, stopped.to_vec()));
    session.send("Carry on").await.unwrap();
    assert_eq!(fixture.answer(&session).await, "Going on.");
    assert_eq!(session.read(|state| (statuses(state), state.pending_approvals.len())), (stopped.to_vec(), 0));
    assert_has(&fixture.results("Go", 1).concat(), &["Finished first.", "stopped this sub-agent", "Half a thought"]);
    assert_eq!((fixture.file("late.txt"), fixture.file(".mcp.json")), (None, None));
}

#[tokio::test]
async fn the_parent_learns_of_a_stop_and_of_a_message() {
    let fixture = Fixture::new(
        Script::new()
            .agent("Go", [task("A", "Stopped").task("B", "Steered"), say("Done.")])
            .agent("Stopped", [say("").gate("never")])
            .agent("Steered", [say("In metres.").gate("steered"), say("In feet.")]),
    );
    let session = fixture.run("Go").await;
    fixture.model.reached("steered").await;
    let to = |index| SendMessage {
        text: "Use feet".into(),
        sub_agent_task_id: Some(sub_agent(&session, index)),
        ..Default::default()
    };
    session.stop(sub_agent(&session, 0)).await.unwrap();
    assert!(matches!(session.send_message(to(0)).await, Err(Error::Conflict(_))));
    session.send_message(to(1)).await.unwrap();
    fixture.model.release("steered");

    fixture.answer(&session).await;
    assert_eq!(fixture.model.requests_of("Steered")[1].last_text(), "Use feet");
    assert_has(&fixture.results("Go", 1)[0], &["The user stopped this sub-agent."]);
    assert_has(&fixture.results("Go", 1)[1], &["In feet.", "The user wrote to this sub-agent: Use feet"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_message_is_lost_whenever_it_arrives() {
    let fixture = Fixture::new(Script::new().forever("0", say("Ok.")));
    let session = fixture.run("0").await;
    for n in 1..60 {
        session.send(&n.to_string()).await.unwrap();
    }
    fixture.answer(&session).await;
    let last = fixture.model.requests().pop().unwrap();
    let read: Vec<u32> =
        last.messages.iter().flat_map(|message| message.text.split_whitespace()).flat_map(str::parse).collect();
    assert_eq!(read, (0..60).collect::<Vec<_>>());
}

#[tokio::test]
async fn the_budget_pauses_the_whole_tree_and_resume_goes_on() {
    let steps = |name: &str| {
        [0, 1, 2].map(|n| write(&format!("{name}{n}"), "x")).into_iter().chain([say("Ok.")]).collect::<Vec<_>>()
    };
    let behind = call("task", json!({ "description": "B", "prompt": "Behind", "run_in_background": true }));
    let script = Script::new().agent("Ahead", steps("a")).agent("Behind", steps("b"));
    let mut fixture = Fixture::new(script.agent("Go", [behind.task("A", "Ahead"), say("Done."), say("Done.")]));
    fixture.config.defaults.budget.tokens = Some(3_000);
    let session = fixture.run("Go").await;
    let (outcome, why) = ending(&session).await;
    assert_eq!((outcome, session.read(statuses)), (Outcome::Paused, vec![Running; 2]));
    assert_eq!(session.read(|state| state.status()), SessionStatus::Paused);
    assert_has(&why, &["budget of 3000 tokens"]);

    while ending(&session).await.0 == Outcome::Paused {
        session.resume().await.unwrap();
    }
    assert_eq!((fixture.answer(&session).await, session.read(statuses)), ("Done.".into(), vec![DONE; 2]));
    assert!(fixture.model.requests().iter().all(|seen| seen.attempt == 0), "a model call was repeated");
    session.read(|state| {
        let each = state.sub_agents.iter().map(|id| state.agent(*id).unwrap().usage.tokens());
        assert_eq!(state.usage.tokens(), state.main.usage.tokens() + each.sum::<u64>());
    });
}

#[tokio::test]
async fn a_reply_that_was_stopped_stays_and_can_be_resumed() {
    let fixture = Fixture::new(Script::new().agent("Go", [say("First half").pause("never"), say("Second half.")]));
    let session = fixture.run("Go").await;
    let mut events = session.subscribe(0);
    while !events.next().await.unwrap().iter().any(|frame| matches!(frame, Frame::Delta(_))) {}
    session.stop(MAIN).await.unwrap();
    session.resume().await.unwrap();
    assert_eq!(fixture.answer(&session).await, "Second half.");
    let sent: Vec<String> =
        fixture.model.requests().remove(1).messages.into_iter().map(|message| message.text).collect();
    assert_eq!(sent, ["Go", "First half", "[Braid] Your last reply was cut short. Go on."]);
}

#[tokio::test]
async fn a_failed_run_says_why_and_can_be_resumed() {
    let fixture = Fixture::new(Script::new().agent("Go", [say("Now it works.").fail(400, 1)]));
    let session = fixture.run("Go").await;
    let (outcome, why) = ending(&session).await;
    assert_eq!(outcome, Outcome::Failed);
    assert_has(&why, &["400"]);
    session.resume().await.unwrap();
    assert_eq!(fixture.answer(&session).await, "Now it works.");
}
