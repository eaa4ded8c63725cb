//! A batch that is killed again and again ends with every row once, and pays for no finished item twice.

use super::{kills_and_seed, state_on_disk};
use crate::fixture::{Fixture, soon};
use crate::server::Events;
use braid_shared::state::SessionStatus;
use braid_shared::{CallId, State};
use braid_testkit::{Script, Seen, call, say};
use rustix::process::Signal;
use serde_json::json;
use std::time::Duration;

const ITEMS: usize = 40;

fn item_of(seen: &Seen) -> Option<usize> {
    seen.first_text().strip_prefix("Square ")?.lines().next()?.parse().ok()
}

/// Every third item gives an invalid result first.
fn script() -> Script {
    let schema = json!({ "type": "object", "properties": { "square": { "type": "integer" } }, "required": ["square"] });
    let items: Vec<String> = (0..ITEMS).map(|item| item.to_string()).collect();
    let batch = json!({ "description": "Squares", "prompt": "Square {item}", "items": items, "result_schema": schema });
    Script::new().agent("Begin", [call("batch", batch), say("Done.")]).answer(|seen: &Seen| {
        let item = item_of(seen)?;
        let is_valid = item % 3 != 0 || seen.turn > 0;
        Some(say(if is_valid { json!({ "square": item * item }).to_string() } else { "No idea".into() }).paced(4, 1))
    })
}

#[tokio::test]
async fn a_killed_batch_has_every_row_once() {
    let (mut kills, seed) = kills_and_seed();
    let mut random = fastrand::Rng::with_seed(seed);
    while kills > 0 {
        one_batch(&mut random, &mut kills).await;
    }
}

async fn one_batch(random: &mut fastrand::Rng, kills: &mut u64) {
    let fixture = Fixture::new(script());
    let mut server = fixture.serve(&[]).await;
    let session = server.say("Begin").await;
    // For each kill: how many requests the model had had, and how many replies each item had on disk.
    let mut checkpoints = Vec::new();
    loop {
        let state = state_on_disk(&fixture, &session);
        if state.status() == SessionStatus::Idle {
            break;
        }
        let mut events = Events::open(server.getting(&format!("{session}/events?after={}", state.seq))).await;
        let patience = if *kills > 0 { random.usize(1..80) } else { usize::MAX };
        for _ in 0..patience {
            if soon(events.next()).await.is_none_or(|frame| frame["type"] == "run_finished") {
                break;
            }
        }
        tokio::time::sleep(Duration::from_millis(random.u64(0..8))).await;
        server.end(Signal::KILL).await;
        *kills = kills.saturating_sub(1);
        checkpoints.push((fixture.model.requests().len(), replies_by_item(&state_on_disk(&fixture, &session))));
        server = fixture.serve(&[]).await;
        server.post(&format!("{session}/resume"), json!({})).await;
    }

    fixture.model.assert_valid();
    let requests = fixture.model.requests();
    for (since, replies) in checkpoints {
        for (item, turn) in requests[since..].iter().filter_map(|seen| Some((item_of(seen)?, seen.turn))) {
            assert!(turn >= replies.get(item).copied().unwrap_or(0), "item {item} repeated turn {turn}");
        }
    }
    let rows: Vec<String> = (0..ITEMS).map(|item| format!("{item},{},", item * item)).collect();
    assert_eq!(fixture.read("work/squares.csv").lines().skip(1).collect::<Vec<_>>(), rows);
    assert_eq!(std::fs::read_dir(fixture.path("work")).unwrap().count(), 1, "the rows went to a second file");
    assert_eq!(state_on_disk(&fixture, &session).sub_agents.len(), 1 + ITEMS);
}

fn replies_by_item(state: &State) -> Vec<usize> {
    let members = state.group(CallId(1)).into_iter().flat_map(|group| &group.members);
    members.map(|member| member.and_then(|id| state.agent(id)).map_or(0, |agent| agent.replies().count())).collect()
}
