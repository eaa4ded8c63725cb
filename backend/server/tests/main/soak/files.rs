//! Whenever commands, merges, undos, retries and rewinds are cut short, the files and their history still agree.

use super::{kills_and_seed, state_on_disk};
use crate::fixture::{Fixture, soon};
use crate::server::{Events, Server, id};
use braid_shared::state::SessionStatus;
use braid_shared::{FileVersion, State};
use braid_testkit::{Script, Seen, Step, bash, call, say, write};
use braid_workspace::Blobs;
use rustix::process::Signal;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::time::Duration;

/// The last of these works in a worktree.
const FOLDERS: [&str; 3] = ["a", "b", "isolated"];
const FILES: usize = 40;

type Files = BTreeMap<String, Vec<u8>>;

#[derive(Debug, Default)]
struct Totals {
    kills: u64,
    /// Kills after which the next process learned of changes by a command or a tool that were not on record.
    calls_recovered: u64,
    /// Kills that left a change of many files half done, by what that was.
    changes_reversed: BTreeMap<&'static str, u64>,
    versions_checked: usize,
}

fn script() -> Script {
    let delegate = |step: Step, folder: &&str| {
        let isolation = (*folder == "isolated").then_some("worktree");
        step.and(call(
            "task",
            json!({ "description": folder, "prompt": format!("In {folder}"), "isolation": isolation }),
        ))
    };
    let delegate = FOLDERS.iter().fold(Step::default(), delegate);
    Script::new().answer(move |seen: &Seen| match (seen.first_text().strip_prefix("In "), seen.turn) {
        (None, 0) => delegate.clone(),
        (Some(folder), 0) => bash(&format!("cd {folder}; for f in [0-9]*; do echo more >> $f; done; sed -i s/^/-/ 1*")),
        (Some(folder), 1) => write(&format!("{folder}/new/note"), "note"),
        (Some(folder), 2) => bash(&format!("cd {folder}; mkdir -p moved; mv 2* moved; rm -f 3*")),
        _ => say("Done."),
    })
}

fn files(fixture: &Fixture) -> Files {
    let (root, mut found) = (fixture.path("work"), Files::new());
    let mut unvisited = vec![root.clone()];
    while let Some(path) = unvisited.pop() {
        match std::fs::read_dir(&path) {
            Ok(entries) => unvisited.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => {
                _ = found.insert(path.strip_prefix(&root).unwrap().display().to_string(), std::fs::read(&path).unwrap())
            }
        }
    }
    found
}

struct Soak<'a> {
    fixture: Fixture,
    server: Option<Server>,
    session: String,
    start: Files,
    random: &'a mut fastrand::Rng,
    totals: &'a mut Totals,
}

#[tokio::test]
async fn files_and_their_history_agree_after_every_kill() {
    let (kills, seed) = kills_and_seed();
    let (mut random, mut totals) = (fastrand::Rng::with_seed(seed), Totals::default());
    while totals.kills < kills {
        let fixture = Fixture::new(script());
        for (folder, number) in FOLDERS.iter().flat_map(|folder| (0..FILES).map(move |number| (folder, number))) {
            fixture.write(&format!("work/{folder}/{number}"), format!("{folder} {number}\n"));
        }
        let (start, server) = (files(&fixture), fixture.serve(&[]).await);
        let session = server.session(json!({})).await;
        Soak { fixture, server: Some(server), session, start, random: &mut random, totals: &mut totals }.run().await;
    }
    println!("Seed {seed}: the files equalled their history after every kill, and came back whole.\n{totals:#?}");
}

impl Soak<'_> {
    async fn run(mut self) {
        self.post("messages", json!({ "text": "Begin" })).await;
        self.finish_work().await;
        let tasks = self.state().sub_agents;
        for (action, task) in ["undo", "redo", "retry"].into_iter().zip([tasks[0], tasks[0], tasks[1]]) {
            let mut body = json!({ "sub_agent_task_id": task });
            if action == "retry" {
                (body["from_tool_call_id"], body["undo_files"]) = (json!(task), json!(true));
            }
            self.insist(action, body).await;
        }
        self.finish_work().await;
        self.insist("rewind", json!({ "before_seq": 2, "files": true })).await;
        assert_eq!(files(&self.fixture), self.start);
    }

    /// Lets the agents work to the end, through kills during their commands and merges.
    async fn finish_work(&mut self) {
        for _ in 0..3 {
            let mut events = self.events().await;
            self.post("resume", json!({})).await;
            if self.state().status() == SessionStatus::Idle {
                break;
            }
            let (mut calls, at_merge) = (self.random.usize(1..5), self.random.bool());
            let mut within_ms = 4;
            while let Some(frame) = events.next().await {
                calls -= usize::from(frame["type"] == "tool_started" && !at_merge);
                if calls == 0 {
                    within_ms = 60;
                    break;
                } else if frame["type"] == "change_begun" || frame["type"] == "run_finished" {
                    break;
                }
            }
            self.kill_and_check("merge", within_ms).await;
        }
        let mut events = self.events().await;
        self.post("resume", json!({})).await;
        while self.state().status() != SessionStatus::Idle {
            events.next().await.unwrap();
        }
        self.check();
    }

    /// Asks for a change of many files, and kills the server as that begins. If it was reversed, asks again.
    async fn insist(&mut self, action: &'static str, mut body: Value) {
        let route = if action == "retry" { "retry/preview" } else { action };
        let mut preview = body.clone();
        if action != "retry" {
            preview["preview"] = true.into();
        }
        if action == "redo" && self.state().agent(self.state().sub_agents[0]).unwrap().undone.is_none() {
            return;
        }
        let plan = self.post(route, preview).await;
        let plan = if action == "retry" { &plan["plan"] } else { &plan };
        body["include"] = plan["uncertain"].clone();
        let (before, history, mut events) = (files(&self.fixture), self.state().history.len(), self.events().await);
        if plan["changes"] != json!([]) {
            let request = self.server.as_ref().unwrap().posting(&format!("{}/{action}", self.session), body.clone());
            let request = tokio::spawn(request.send());
            events.until("change_begun").await;
            self.kill_and_check(action, 4).await;
            soon(request).await.unwrap().ok();
            if self.state().history.len() > history {
                return;
            }
            assert_eq!(files(&self.fixture), before, "{action} is not on record, so it must not have happened");
        }
        self.post(action, body).await;
        self.check();
    }

    async fn kill_and_check(&mut self, change: &'static str, within_ms: u64) {
        std::thread::sleep(Duration::from_micros(self.random.u64(0..within_ms * 1000)));
        self.server.take().unwrap().end(Signal::KILL).await;
        self.totals.kills += 1;
        let left = self.state();
        if left.pending_change.is_some() {
            *self.totals.changes_reversed.entry(change).or_default() += 1;
        }
        self.server = Some(self.fixture.serve(&[]).await);
        self.events().await;
        self.totals.calls_recovered += u64::from(self.state().history.len() > left.history.len());
        self.check();
    }

    /// Replays history from the first files. Each change starts where the last ended, and the end is the disk.
    fn check(&mut self) {
        let state = self.state();
        let blobs = Blobs::new(self.fixture.path(&format!("data/sessions/{}/session.files", id(&self.session))));
        let content = |version: &FileVersion| blobs.get(version.hash.as_ref().unwrap()).unwrap();
        let mut replayed = self.start.clone();
        for entry in state.history.iter().filter(|entry| !entry.files.isolated) {
            assert!(!entry.is_outside(), "a change was missed: {entry:?}");
            for change in &entry.files.changes {
                assert_eq!(replayed.remove(&*change.path), change.before.as_ref().map(content), "{}", change.path);
                replayed.extend(change.after.as_ref().map(|after| (change.path.to_string(), content(after))));
                self.totals.versions_checked += 1;
            }
        }
        let on_disk = files(&self.fixture);
        let differing: Vec<_> =
            replayed.keys().chain(on_disk.keys()).filter(|it| replayed.get(*it) != on_disk.get(*it)).collect();
        assert_eq!((differing, state.pending_change), (vec![], None));
    }

    fn state(&self) -> State {
        state_on_disk(&self.fixture, &self.session)
    }

    async fn post(&self, route: &str, body: Value) -> Value {
        self.server.as_ref().unwrap().post(&format!("{}/{route}", self.session), body).await
    }

    /// The stream from now on. Opening it loads the session.
    async fn events(&self) -> Events {
        let mut events = self.server.as_ref().unwrap().events(&self.session).await;
        events.until("caught_up").await;
        events
    }
}
