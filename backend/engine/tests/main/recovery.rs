//! Continuing after the process has died.

use crate::fixture::*;
use braid_engine::experimental::JsonFileSessionJournal;
use braid_engine::shared::state::SessionStatus;
use braid_engine::shared::{Event, MAIN, Record, State};
use braid_engine::shared::{SessionId, api::SessionSummary};
use braid_engine::{Error, InMemoryJournal, Journal, JournalFactory, Opened, Result, local_runtime, tool};
use braid_testkit::{Script, Step, bash, call, json, say, task, write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

type Anything = serde_json::Map<String, serde_json::Value>;

fn count(records: &[Arc<Record>], is_it: impl Fn(&Event) -> bool) -> usize {
    records.iter().filter(|record| is_it(&record.event)).count()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_journal_cut_at_any_byte_resumes_without_repeating_anything() {
    let worker = |n: u32| {
        [
            say("你好 🙂").thinking("Hmm.").call("pay", json!({ "n": n })).call("ls", json!({})),
            call("pay", json!({})),
            say("Paid."),
        ]
    };
    let script =
        Script::new().agent("Go", [task("A", "First").task("B", "Second"), call("pay", json!({})), say("Done.")]);
    let mut fixture = Fixture::new(script.agent("First", worker(1)).agent("Second", worker(2)));
    let payments = Arc::new(AtomicUsize::new(0));
    let counter = payments.clone();
    fixture.config = fixture.config.tool(tool("pay", "", move |_: Anything| {
        std::future::ready(Ok::<_, String>(counter.fetch_add(1, SeqCst).to_string()))
    }));
    let whole = fixture.run("Go").await;
    fixture.answer(&whole).await;
    let (bytes, agent) = (std::fs::read(fixture.journal(whole.id())).unwrap(), fixture.agent());

    let line_ends: Vec<usize> = (0..bytes.len()).filter(|at| bytes[*at] == b'\n').collect();
    let (begun, mut random) = (line_ends[3], fastrand::Rng::with_seed(3));
    let near_line_ends = line_ends[3..].iter().flat_map(|end| [end - 1, *end]).filter(|cut| *cut >= begun);
    for (n, cut) in near_line_ends.chain((0..60).map(|_| random.usize(begun..bytes.len()))).enumerate() {
        let id = fixture.plant(&format!("cut-{n}"), &bytes[..cut]);
        let (requests, paid) = (fixture.model.requests().len(), payments.load(SeqCst));
        let session = agent.session(&id).await.unwrap();
        let kept = session.records();
        session.resume().await.unwrap();

        assert_eq!(fixture.answer(&session).await, "Done.", "cut at {cut}");
        let replies = count(&kept, |event| matches!(event, Event::AssistantMessage(_)));
        let state = State::from_records(&kept);
        let started =
            count(&kept, |event| matches!(event, Event::ToolStarted(it) if state.agent(it.tool_call_id).is_none()));
        assert_eq!(
            (fixture.model.requests().len() - requests, payments.load(SeqCst) - paid),
            (9 - replies, 5 - started),
            "cut at {cut}"
        );
        let saved: Vec<serde_json::Value> =
            serde_json::from_slice(&std::fs::read(fixture.journal(&id)).unwrap()).unwrap();
        assert_eq!(saved.len(), session.records().len());
    }
}

/// A session that was shut down with one sub-agent done and one in the middle of a command.
async fn interrupted(after: Step) -> (Fixture, braid_engine::Session) {
    let fixture = Fixture::new(
        Script::new()
            .agent("Go", [task("A", "Quick").task("B", "Slow"), after])
            .agent("Quick", [say("Quick result.")])
            .agent(
                "Slow",
                [
                    write("part.txt", "1"),
                    say("Nearly there.").and(bash("echo x >> runs; sleep 600")),
                    write("part.txt", "2"),
                    say("Slow result."),
                ],
            ),
    );
    let agent = fixture.agent();
    let first = agent.run("Go").await.unwrap();
    until(&first, |state| statuses(state).first() == Some(&DONE)).await;
    while fixture.file("runs").is_none_or(|runs| runs.is_empty()) {
        tokio::task::yield_now().await;
    }
    agent.shutdown().await;
    let agent = fixture.agent();
    assert_eq!(agent.sessions("", 9).await.unwrap()[0].status, SessionStatus::Interrupted);
    let session = agent.session(first.id()).await.unwrap();
    (fixture, session)
}

#[tokio::test]
async fn a_command_that_had_started_is_not_run_again() {
    let (fixture, session) = interrupted(say("Done.")).await;
    session.resume().await.unwrap();
    fixture.answer(&session).await;
    assert_has(&fixture.results("Slow", 2)[0], &["outcome is unknown"]);
    assert_eq!((fixture.file("runs").unwrap(), fixture.file("part.txt").unwrap()), ("x\n".into(), "2".into()));
}

#[tokio::test]
async fn stopping_a_sub_agent_instead_of_resuming_it_brings_finished_and_partial_work() {
    let (fixture, session) = interrupted(say("Understood.")).await;
    session.stop(sub_agent(&session, 1)).await.unwrap();
    session.send("Never mind").await.unwrap();
    assert_eq!(fixture.answer(&session).await, "Understood.");
    assert_has(&fixture.results("Go", 1).concat(), &["Quick result.", "stopped", "Nearly there.", "part.txt"]);
    assert_eq!(session.read(statuses), [DONE, CANCELLED]);
}

#[tokio::test]
async fn an_interrupted_session_can_be_stopped() {
    let (_fixture, session) = interrupted(say("")).await;
    session.stop(MAIN).await.unwrap();
    assert_eq!(session.read(|state| (state.status(), statuses(state))), (SessionStatus::Idle, vec![DONE, CANCELLED]));
}

#[tokio::test]
async fn one_file_or_memory_can_be_the_journal() {
    let fixture = Fixture::new(Script::new().agent("Go", [say("One."), say("Two.")]));
    let file = JsonFileSessionJournal::new(fixture.sessions().join("trip.json"));
    for runtime in [local_runtime(file.clone()), local_runtime(InMemoryJournal::new().unwrap())] {
        let agent = runtime.agent(fixture.config.clone());
        let first = agent.run("Go").await.unwrap();
        first.upload("a.txt", &b"a"[..]).await.unwrap();
        fixture.answer(&first).await;
        agent.shutdown().await;

        let agent = runtime.agent(fixture.config.clone());
        let session = agent.session(&agent.sessions("", 9).await.unwrap()[0].id).await.unwrap();
        session.send("More").await.unwrap();
        assert_eq!(fixture.answer(&session).await, "Two.");
    }
    assert!(file.path().is_file() && fixture.sessions().join("trip.files").is_dir());
    assert!(matches!(local_runtime(file).agent(fixture.config.clone()).run("Go").await, Err(Error::Conflict(_))));
}

/// Memory that refuses appends while it is full.
#[derive(Clone)]
struct Disk(InMemoryJournal, Arc<AtomicBool>);
struct Writer(Box<dyn Journal>, Arc<AtomicBool>);

impl Journal for Writer {
    fn append(&mut self, records: &[Arc<Record>]) -> Result<()> {
        if self.1.load(SeqCst) { Err(Error::Storage("No space left on device".into())) } else { self.0.append(records) }
    }
}

impl JournalFactory for Disk {
    fn create(&self, id: &SessionId, records: &[Arc<Record>]) -> Result<Box<dyn Journal>> {
        Ok(Box::new(Writer(self.0.create(id, records)?, self.1.clone())))
    }

    fn open(&self, id: &SessionId) -> Result<Opened> {
        self.0.open(id).map(|opened| Opened { journal: Box::new(Writer(opened.journal, self.1.clone())), ..opened })
    }

    fn read(&self, id: &SessionId) -> Result<Vec<Arc<Record>>> {
        self.0.read(id)
    }

    fn delete(&self, id: &SessionId) -> Result<()> {
        self.0.delete(id)
    }

    fn list(&self, wanted: &dyn Fn(&SessionId) -> bool) -> Result<Vec<SessionSummary>> {
        self.0.list(wanted)
    }

    fn json(&self, id: &SessionId) -> Result<Vec<u8>> {
        self.0.json(id)
    }

    fn files(&self, id: &SessionId) -> PathBuf {
        self.0.files(id)
    }

    fn private_paths(&self) -> Vec<PathBuf> {
        self.0.private_paths()
    }
}

#[tokio::test]
async fn a_full_disk_stops_the_run_before_any_effect_and_loses_nothing() {
    let fixture = Fixture::new(Script::new().agent("Go", [write("a", "x").gate("reply"), say("Done.")]));
    let disk = Disk(InMemoryJournal::new().unwrap(), Arc::default());
    let agent = local_runtime(disk.clone()).agent(fixture.config.clone());
    let session = agent.run("Go").await.unwrap();
    fixture.model.reached("reply").await;
    disk.1.store(true, SeqCst);
    fixture.model.release("reply");

    let full = Error::Storage("No space left on device".into());
    assert_eq!((session.wait().await, session.send("Hello").await), (Err(full.clone()), Err(full.clone())));
    assert_eq!((disk.read(session.id()).unwrap(), fixture.file("a")), (session.records(), None));
    assert_eq!(agent.session(session.id()).await.err(), Some(full));

    disk.1.store(false, SeqCst);
    let session = agent.session(session.id()).await.unwrap();
    assert_has(&State::from_records(&session.records()).suspended.unwrap().to_string(), &["No space left"]);
    session.resume().await.unwrap();
    assert_eq!((fixture.answer(&session).await, fixture.file("a")), ("Done.".into(), Some("x".into())));
}
