//! `session.json`, and listing, searching and deleting sessions.

use crate::fixture::*;
use braid_engine::Error;
use braid_engine::shared::state::SessionStatus;
use braid_engine::shared::{Record, State};
use braid_testkit::{Script, call, json, say};
use std::fs;
use std::os::unix::fs::PermissionsExt;

const V1: &str = include_str!("../fixtures/v1/session.json");

#[tokio::test]
async fn version_1_opens_whole_however_it_was_saved() {
    let fixture = Fixture::new(Script::new());
    let values: Vec<serde_json::Value> = serde_json::from_str(V1).unwrap();
    let forms = [
        V1.to_owned(),
        format!("\u{feff}{}", V1.replace('\n', "\r\n\r\n")),
        serde_json::to_string_pretty(&values).unwrap(),
    ];
    for (n, form) in forms.iter().enumerate() {
        let id = fixture.plant(&format!("v1-{n}"), form.as_bytes());
        let session = fixture.agent().session(&id).await.unwrap();
        assert_eq!(serde_json::to_value(session.records()).unwrap(), json!(values));
        assert_eq!(
            session.read(|state| (state.title.to_string(), statuses(state))),
            ("Version 1 样本".into(), vec![DONE, FAILED, DONE])
        );
        session.rename("Still writable").await.unwrap();
        assert_eq!(fixture.agent().records(&id).await.unwrap().len(), values.len() + 1);
    }
}

#[tokio::test]
async fn a_torn_append_is_set_aside_and_the_next_record_survives() {
    let fixture = Fixture::new(Script::new());
    let whole = V1.strip_suffix("\n]\n").unwrap();
    for (n, fragment) in [",\n{\"seq\":999,\"ty", ",]\n", ",\n\n", "\n]\n\0\0\0\0", ""].into_iter().enumerate() {
        let id = fixture.plant(&format!("torn-{n}"), format!("{whole}{fragment}").as_bytes());
        fixture.agent().session(&id).await.unwrap().rename("Next").await.unwrap();
        let saved: Vec<serde_json::Value> = serde_json::from_slice(&fs::read(fixture.journal(&id)).unwrap()).unwrap();
        assert_eq!((saved.len(), &saved.last().unwrap()["title"]), (V1.lines().count() - 1, &json!("Next")));
    }
    assert_eq!(fs::read_to_string(fixture.sessions().join("torn-0/session.torn")).unwrap(), ",\n{\"seq\":999,\"ty");
}

#[tokio::test]
async fn a_damaged_or_newer_file_is_listed_left_alone_and_hides_nothing() {
    let fixture = Fixture::new(Script::new());
    let without_line = |gone: usize| {
        V1.lines().enumerate().filter(|(at, _)| *at != gone).map(|(_, line)| line).collect::<Vec<_>>().join("\n")
    };
    let cases = [
        (V1.replace("\"version\":1", "\"version\":3"), SessionStatus::Newer, "version 3"),
        (V1.replacen("{\"seq\":4,", "{\"seq\":4;", 1), SessionStatus::Damaged, "line 5"),
        (V1.replace("}\n]", "\n]"), SessionStatus::Damaged, "damaged"),
        (V1.replacen("run_started", "run_forrest", 1), SessionStatus::Damaged, "run_forrest"),
        (without_line(6), SessionStatus::Damaged, "missing"),
        (String::new(), SessionStatus::Damaged, "line 1"),
    ];
    let (good, agent) = (fixture.plant("good", V1.as_bytes()), fixture.agent());
    for (content, status, cause) in cases {
        let id = fixture.plant("bad", content.as_bytes());
        let listed = fixture.agent().sessions("", 9).await.unwrap();
        let status_of = |id| listed.iter().find(|summary| summary.id == id).map(|summary| summary.status);
        assert_eq!((status_of(id.clone()), status_of(good.clone())), (Some(status), Some(SessionStatus::Idle)));
        assert_has(&agent.session(&id).await.err().unwrap().to_string(), &[cause]);
        assert_eq!(fs::read_to_string(fixture.journal(&id)).unwrap(), content);
        agent.delete(&id).await.unwrap();
    }
}

#[tokio::test]
async fn twice_the_steps_take_twice_the_bytes_and_only_the_owner_reads_them() {
    let mut sizes = Vec::new();
    for steps in [100, 200] {
        let looks = (0..steps).map(|n| call("ls", json!({ "path": format!("{n:04}") })));
        let fixture = Fixture::new(Script::new().agent("Go", looks.chain([say("Done.")])));
        let session = fixture.run("Go").await;
        fixture.answer(&session).await;
        let file = fixture.journal(session.id());
        let modes = [&file, &file.with_extension("files"), file.parent().unwrap()]
            .map(|path| path.metadata().unwrap().permissions().mode() & 0o777);
        assert_eq!(modes, [0o600, 0o700, 0o700]);
        sizes.push(file.metadata().unwrap().len() as f64);
    }
    assert!((1.9..2.1).contains(&(sizes[1] / sizes[0])), "{sizes:?}");
}

#[tokio::test]
async fn a_second_writer_is_refused_but_may_read() {
    let fixture = Fixture::new(Script::new().agent("Go", [say("").gate("never")]));
    let session = fixture.run("Go").await;
    fixture.model.reached("never").await;
    let other = fixture.agent();
    assert!(matches!(other.session(session.id()).await, Err(Error::Conflict(_))));
    assert!(matches!(other.delete(session.id()).await, Err(Error::Conflict(_))));
    assert_eq!(other.sessions("", 9).await.unwrap()[0].status, SessionStatus::Running);
    assert_eq!((other.records(session.id()).await.unwrap(), fixture.model.requests().len()), (session.records(), 1));
}

#[tokio::test]
async fn listing_reads_no_history() {
    let fixture = Fixture::new(Script::new());
    let id = fixture.plant("listed", V1.as_bytes());
    let listed = fixture.agent().sessions("", 9).await.unwrap();
    // With the same length and time, only reading the records would reveal that they are gone.
    let modified = fixture.journal(&id).metadata().unwrap().modified().unwrap();
    fs::write(fixture.journal(&id), " ".repeat(V1.len())).unwrap();
    fs::File::open(fixture.journal(&id)).unwrap().set_modified(modified).unwrap();
    assert_eq!(fixture.agent().sessions("", 9).await.unwrap(), listed);
}

#[tokio::test]
async fn sessions_are_renamed_searched_and_deleted() {
    let fixture = Fixture::new(
        Script::new()
            .agent("Plan", [say("Take the \"Überland\" bus (9.05).")])
            .agent("整理", [say("好的").gate("never")]),
    );
    let agent = fixture.agent();
    let (trip, notes) = (agent.run("Plan a trip").await.unwrap(), agent.run("整理会议记录").await.unwrap());
    fixture.answer(&trip).await;
    trip.rename("Summer\nand more").await.unwrap();
    for (query, titles) in
        [("SUMM", "Summer"), ("\"überland\" BUS (9.", "Summer"), ("会议", "整理会议记录"), ("seq", ""), (".*", "")]
    {
        let found = agent.sessions(query, 9).await.unwrap();
        assert_eq!(found.iter().map(|summary| &*summary.title).collect::<String>(), titles, "{query}");
    }
    agent.delete(notes.id()).await.unwrap();
    assert_eq!(fs::read_dir(fixture.sessions()).unwrap().count(), 1);
    assert!(matches!(agent.session(notes.id()).await, Err(Error::NotFound(_))));
}

#[tokio::test]
async fn an_idle_session_leaves_memory_and_is_unlocked() {
    let fixture = Fixture::new(Script::new());
    let agent = fixture.agent();
    let id = agent.create(fixture.config.defaults.clone()).await.unwrap().id().clone();
    assert!(matches!(fixture.agent().session(&id).await, Err(Error::Conflict(_))));
    let released = async { while fixture.agent().session(&id).await.is_err() {} };
    tokio::time::timeout(PATIENCE, released).await.expect("the session is released");
}

#[tokio::test]
async fn an_imported_session_is_read_only() {
    let fixture = Fixture::new(Script::new());
    let imported = V1.replacen("\"version\":1", "\"version\":1,\"imported_from\":\"other\"", 1);
    let lines = imported.lines().filter(|line| line.starts_with('{'));
    let session = fixture
        .agent()
        .import(lines.map(|line| Record::from_json(line.trim_end_matches(',')).unwrap()).collect())
        .await
        .unwrap();
    assert_eq!(statuses(&State::from_records(&session.records())), [DONE, FAILED, DONE]);
    assert!(matches!(session.send("Hello").await, Err(Error::Conflict(_))));
}

#[tokio::test]
async fn arguments_at_any_depth_can_be_read_again() {
    for depth in 120..130 {
        let nested = format!("{{\"a\":{}{}}}", "[".repeat(depth - 1), "]".repeat(depth - 1));
        let fixture = Fixture::new(Script::new().agent("Go", [braid_testkit::call("ls", nested.into()), say("Done.")]));
        let agent = fixture.agent();
        let session = agent.run("Go").await.unwrap();
        ending(&session).await;
        agent.shutdown().await;
        assert_eq!(fixture.agent().session(session.id()).await.unwrap().records(), session.records(), "{depth}");
    }
}

#[tokio::test]
async fn a_session_in_memory_keeps_its_files_after_its_agent_is_dropped() {
    let fixture = Fixture::new(Script::new());
    let agent =
        braid_engine::local_runtime(braid_engine::InMemoryJournal::new().unwrap()).agent(fixture.config.clone());
    let session = agent.create(fixture.config.defaults.clone()).await.unwrap();
    let file = session.upload("a.txt", &b"kept"[..]).await.unwrap();
    drop(agent);
    assert_eq!(session.blobs().get(&file.hash).unwrap(), b"kept");
}
