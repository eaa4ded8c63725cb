//! Resuming parallel runs loses no record, and repeats no reply or command.

use super::{kills_and_seed, state_on_disk};
use crate::fixture::{Fixture, of_type};
use crate::server::{Events, id};
use braid_testkit::{Script, Step, bash, say, write};
use rustix::process::Signal;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::time::Duration;

const WORKERS: usize = 4;
const COMMANDS: usize = 3;
const MAIN_BRIEF: &str = "Begin";

#[derive(Debug, Default)]
struct Totals {
    kills: u64,
    runs: usize,
    acknowledged_records: usize,
    model_calls: usize,
    /// Calls that a kill cut off before their reply was recorded, and that were rightly made again.
    model_calls_cut_off: usize,
    commands_run: usize,
    /// Commands that had started at a kill, whose outcome the model was told is unknown.
    commands_cut_off: usize,
}

fn brief(worker: usize) -> String {
    format!("Job {worker}.")
}

/// Each command leaves a line in `ran.log` every time that it runs.
fn script() -> Script {
    let delegate = (0..WORKERS).fold(Step::default(), |step, worker| step.task(&brief(worker), &brief(worker)));
    let main = Script::new().agent(MAIN_BRIEF, [delegate, say("All done.").paced(2, 1)]);
    (0..WORKERS).fold(main, |script, worker| {
        let work = (0..COMMANDS).flat_map(|turn| {
            let command = bash(&format!("echo {worker}-{turn} >> ran.log; sleep 0.01"));
            [say("Next, a command.").and(command).paced(8, 1), write(&format!("{worker}-{turn}.txt"), "x").paced(8, 1)]
        });
        script.agent(&brief(worker), work.chain([say(format!("Report {worker}."))]))
    })
}

#[tokio::test]
async fn killed_runs_lose_and_repeat_nothing() {
    let (kills, seed) = kills_and_seed();
    let (mut random, mut totals) = (fastrand::Rng::with_seed(seed), Totals::default());
    while totals.kills < kills {
        one_run(&mut random, kills, &mut totals).await;
    }
    println!("Seed {seed}: no record lost, no recorded reply asked for again, no command run twice.\n{totals:#?}");
}

async fn one_run(random: &mut fastrand::Rng, kills: u64, totals: &mut Totals) {
    let fixture = Fixture::new(script());
    let mut server = fixture.serve(&[]).await;
    let session = server.say(MAIN_BRIEF).await;
    let mut acknowledged = Vec::new();
    // For each kill: how many requests the model had had, and how many replies each agent had on disk.
    let mut checkpoints = Vec::new();
    loop {
        let mut events = Events::open(server.getting(&format!("{session}/events?after={}", acknowledged.len()))).await;
        let patience = if totals.kills < kills { random.usize(1..60) } else { usize::MAX };
        if follow(&mut events, &mut acknowledged, patience).await {
            break;
        }
        tokio::time::sleep(Duration::from_millis(random.u64(0..8))).await;
        server.end(Signal::KILL).await;
        totals.kills += 1;
        follow(&mut events, &mut acknowledged, usize::MAX).await;
        checkpoints.push((fixture.model.requests().len(), replies_on_disk(&fixture, &session)));
        let automatic = random.bool();
        server = fixture.serve(if automatic { &["--auto-resume"] } else { &[] }).await;
        if !automatic {
            server.post(&format!("{session}/resume"), json!({})).await;
        }
    }

    fixture.model.assert_valid();
    let journal = fixture.journal(id(&session));
    assert_eq!(journal, acknowledged, "an acknowledged record was lost or changed");
    assert_eq!(journal.last().unwrap()["outcome"], "completed");
    let requests = fixture.model.requests();
    for (since, recorded) in checkpoints {
        for request in &requests[since..] {
            let agent = request.agent.as_ref().unwrap();
            assert!(
                request.turn >= recorded.get(agent).copied().unwrap_or(0),
                "{agent} repeated turn {}",
                request.turn
            );
        }
    }
    let reports: Vec<_> = (0..WORKERS).map(|worker| format!("Report {worker}.")).collect();
    let received = requests.last().unwrap().results();
    assert!(
        received.len() == WORKERS && received.iter().zip(&reports).all(|(got, report)| got.starts_with(report)),
        "{received:?}"
    );
    check_commands(&fixture, &journal, totals);
    totals.runs += 1;
    totals.acknowledged_records += acknowledged.len();
    totals.model_calls += requests.len();
    totals.model_calls_cut_off += requests.len() - of_type(&journal, "assistant_message").count();
}

/// Takes up to `patience` frames, or as many as there are, and says whether the run has finished.
async fn follow(events: &mut Events, acknowledged: &mut Vec<Value>, patience: usize) -> bool {
    let finished = |records: &[Value]| records.last().is_some_and(|record| record["type"] == "run_finished");
    for _ in 0..patience {
        if finished(acknowledged) {
            break;
        }
        let Some(frame) = events.next().await else { break };
        acknowledged.extend(Some(frame).filter(|frame| frame["seq"].is_u64()));
    }
    finished(acknowledged)
}

fn replies_on_disk(fixture: &Fixture, session: &str) -> BTreeMap<String, usize> {
    let state = state_on_disk(fixture, session);
    let workers = state.sub_agents.iter().filter_map(|id| state.agent(*id));
    let workers = workers.map(|agent| (agent.description.to_string(), agent.replies().count()));
    workers.chain([(MAIN_BRIEF.into(), state.main.replies().count())]).collect()
}

fn check_commands(fixture: &Fixture, journal: &[Value], totals: &mut Totals) {
    let log = fixture.read("work/ran.log");
    let commands: Vec<_> = of_type(journal, "tool_call").filter(|call| call["tool_name"] == "bash").collect();
    assert_eq!(commands.len(), WORKERS * COMMANDS);
    for call in commands {
        let mark = call["parameters"]["command"].as_str().unwrap().split(' ').nth(1).unwrap();
        let times = log.lines().filter(|line| *line == mark).count();
        let result = of_type(journal, "tool_call_result").find(|result| result["tool_call_id"] == call["tool_call_id"]);
        let result = result.unwrap();
        if result["is_error"] == true {
            assert!(times <= 1 && result["result"].as_str().unwrap().contains("unknown"), "{times} runs: {result}");
            totals.commands_cut_off += 1;
        } else {
            assert_eq!(times, 1, "{call}");
        }
        totals.commands_run += times;
    }
}
