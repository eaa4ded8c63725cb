//! Random commands at random moments of a nested, parallel run, with restarts among them.

use crate::fixture::*;
use braid_engine::shared::api::{Retry, SendMessage, Undo};
use braid_engine::shared::event::Verdict;
use braid_engine::shared::state::SessionStatus;
use braid_engine::shared::{Event, MAIN, Outcome, State};
use braid_engine::{Error, Session};
use braid_testkit::{Script, Seen, Step, call, json, say, task, write};
use std::collections::HashSet;

fn reply(seen: &Seen) -> Step {
    let behind = call("task", json!({ "description": "B", "prompt": "leaf b", "run_in_background": true }));
    let file = format!("{}-{}", seen.first_text(), seen.turn);
    match (seen.first_text(), seen.turn) {
        ("root", 0 | 3) => behind.task("M", "middle").task("L", "leaf l"),
        ("middle", 0) => task("X", "leaf x").task("Y", "leaf y"),
        ("root" | "middle", _) | (_, 3..) => say("Done with it."),
        (_, 1) => call("ls", json!({})).and(write(&file, "x")),
        _ => write(&file, "x"),
    }
    .paced(8, 1)
}

async fn any_command(session: &Session, random: &mut fastrand::Rng) -> Result<(), Error> {
    let (agents, asked) = session.read(|state| (state.sub_agents.clone(), state.pending_approvals.clone()));
    match (random.u8(..14), random.choice(agents), random.choice(asked)) {
        (0, ..) => session.stop(MAIN).await,
        (1, ..) => session.send("More").await,
        (2..4, Some(task), _) => session.stop(task).await,
        (4, sub_agent_task_id, _) => {
            session.send_message(SendMessage { text: "Hurry".into(), sub_agent_task_id, ..Default::default() }).await
        }
        (5..7, Some(sub_agent_task_id), _) => {
            let undo_files = random.bool();
            let retry = Retry { undo_files, ..Retry::new(sub_agent_task_id) };
            session.retry(retry).await.map(drop)
        }
        (7, Some(sub_agent_task_id), _) => session.undo(Undo::new(sub_agent_task_id)).await.map(drop),
        (_, _, Some(asked)) => session.decide(asked, Verdict::Approve.into()).await,
        _ => session.resume().await,
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn whatever_the_user_does_each_call_gets_one_result_and_the_run_can_finish() {
    for seed in 0..std::env::var("BRAID_SHUFFLE_SEEDS").map_or(8, |seeds| seeds.parse().unwrap()) {
        let (mut fixture, mut random) = (Fixture::new(Script::new().answer(reply)), fastrand::Rng::with_seed(seed));
        (fixture.config.max_depth, fixture.config.max_parallel, fixture.config.interrupt_on) =
            (2, 2, vec!["ls".into()]);
        fixture.config.defaults.budget.tokens = Some(random.u64(5_000..60_000));
        let mut agent = fixture.agent();
        let mut session = agent.run("root").await.unwrap();
        for _ in 0..30 {
            tokio::time::sleep(std::time::Duration::from_millis(random.u64(..8))).await;
            if random.u8(..12) == 0 {
                agent.shutdown().await;
                agent = fixture.agent();
                session = agent.session(session.id()).await.unwrap();
            }
            let done = tokio::time::timeout(PATIENCE, any_command(&session, &mut random)).await;
            assert!(matches!(done, Ok(Ok(()) | Err(Error::Conflict(_)))), "seed {seed}: {done:?}");
        }
        let has_answered = |state: &State| state.main.answer().is_some() && state.main.inbox.is_empty();
        while session.read(|state| state.status() != SessionStatus::Idle || !has_answered(state)) {
            session.resume().await.unwrap();
            until(&session, |state| state.status() != SessionStatus::Running || !state.pending_approvals.is_empty())
                .await;
            for asked in session.read(|state| state.pending_approvals.clone()) {
                session.decide(asked, Verdict::Approve.into()).await.unwrap();
            }
        }
        // A stop that comes just after the answer still ends the run as cancelled.
        assert_ne!(ending(&session).await.0, Outcome::Failed, "seed {seed}");
        fixture.model.assert_valid();

        let (records, mut open, mut ended) = (session.records(), HashSet::new(), HashSet::new());
        for record in &records {
            let is_undo = matches!(record.event, Event::Undone(_));
            assert!(
                is_undo || !ended.contains(&record.agent.task()),
                "seed {seed}: {record:?} follows its agent's end"
            );
            match &record.event {
                Event::ToolCall(call) => assert!(open.insert(call.tool_call_id)),
                Event::ToolCallResult(result) => {
                    assert!(
                        open.remove(&result.tool_call_id) && ended.insert(Some(result.tool_call_id)),
                        "seed {seed}"
                    );
                }
                _ => {}
            }
        }
        assert_eq!(open, HashSet::new(), "seed {seed}");
        assert!(session.read(|state| *state == State::from_records(&records)), "seed {seed}");
    }
}
