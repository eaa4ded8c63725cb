//! Undo and redo of one sub-agent.

use crate::fixture::*;
use braid_engine::shared::api::{Review, Undo};
use braid_engine::shared::{Gap, GapKind, Mode};
use braid_engine::{Error, Session, tool};
use braid_testkit::{Script, bash, call, json, say, task, write};

fn undo(session: &Session, index: usize) -> Undo {
    Undo::new(sub_agent(session, index))
}

/// A main agent with one sub-agent, which takes these steps.
fn delegating(steps: impl IntoIterator<Item = braid_testkit::Step>) -> Fixture {
    Fixture::new(
        Script::new()
            .agent("Go", [task("A", "Work"), say("Done.")])
            .agent("Work", steps.into_iter().chain([say("Ok.")])),
    )
}

#[tokio::test]
async fn undo_keeps_a_siblings_work_can_be_redone_and_is_told_to_the_parent() {
    let fixture = Fixture::new(
        Script::new()
            .agent("Go", [task("A", "First"), task("B", "Second"), say("Done."), say("Noted.")])
            .agent("First", [edit("one", "ONE"), bash("echo a > a.txt"), say("Ok.")])
            .agent("Second", [edit("eight", "EIGHT"), say("Ok.")]),
    );
    std::fs::write(fixture.path("shared.txt"), LINES).unwrap();
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    let files = || (fixture.file("shared.txt").unwrap(), fixture.file("a.txt"));
    let before = files();

    assert_eq!(session.undo(Undo { preview: true, ..undo(&session, 0) }).await.unwrap().changes.len(), 2);
    assert_eq!(files(), before);
    session.undo(undo(&session, 0)).await.unwrap();
    assert_eq!(files(), (LINES.replace("eight", "EIGHT"), None));
    assert!(matches!(session.undo(undo(&session, 0)).await, Err(Error::Conflict(_))));
    session.redo(undo(&session, 0)).await.unwrap();
    assert_eq!(files(), before);

    std::fs::write(fixture.path("a.txt"), "the user's own\n").unwrap();
    assert_has(&session.undo(undo(&session, 0)).await.unwrap_err().to_string(), &["Nothing was changed", "a.txt"]);
    assert_eq!(files(), (before.0, Some("the user's own\n".into())));
    session.send("Well?").await.unwrap();
    fixture.answer(&session).await;
    assert!(
        fixture
            .model
            .requests()
            .last()
            .unwrap()
            .contains("The user undid the changes that the sub-agent \"A\" (c1) made")
    );
}

#[tokio::test]
async fn a_persons_work_during_a_command_stays() {
    let fixture = delegating([bash("echo agent > own; until [ -e new ]; do sleep 0.01; done")]);
    fixture.put("old", "before");
    let session = fixture.run("Go").await;
    fixture.appears("own").await;
    fixture.put("old", "edited");
    fixture.put("new", "created");
    fixture.answer(&session).await;
    session.undo(undo(&session, 0)).await.unwrap();
    assert_eq!(
        ["own", "old", "new"].map(|name| fixture.file(name)),
        [None, Some("edited".into()), Some("created".into())]
    );
}

#[tokio::test]
async fn overlapping_scripts_each_have_their_own_file_in_the_report_and_the_undo() {
    let steps = |own: &str, other: &str| [bash(&format!("sh meet.sh {own} {other}")), say("Ok.")];
    let script = Script::new().agent("Go", [task("A", "Left").task("B", "Right"), say("Done.")]);
    let fixture = Fixture::new(script.agent("Left", steps("a", "b")).agent("Right", steps("b", "a")));
    fixture.put("meet.sh", "echo > $1; until [ -e $2 ]; do sleep 0.01; done");
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    assert_eq!(
        fixture.results("Go", 1),
        ["Ok.\n\n[task_id: c1; files changed: a]", "Ok.\n\n[task_id: c2; files changed: b]"]
    );
    session.undo(undo(&session, 1)).await.unwrap();
    assert_eq!(["a", "b"].map(|name| fixture.path(name).exists()), [true, false]);
}

#[tokio::test]
async fn a_guess_is_reverted_only_on_request() {
    let mut fixture = delegating([bash("echo sudo > guessed"), write("known", "")]);
    fixture.config.defaults.mode = Mode::Full;
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    assert_has(&fixture.results("Go", 1)[0], &["files changed: known; files that it may have changed: guessed]"]);
    let plan = session.undo(undo(&session, 0)).await.unwrap();
    assert_eq!(
        (&plan.uncertain, ["known", "guessed"].map(|it| fixture.path(it).exists())),
        (&vec!["guessed".into()], [false, true])
    );
    session.redo(undo(&session, 0)).await.unwrap();
    session
        .undo(Undo { review: Review { include: plan.uncertain, ..Review::default() }, ..undo(&session, 0) })
        .await
        .unwrap();
    assert_eq!(fixture.file("guessed"), None);
}

#[tokio::test]
async fn files_can_be_left_out_and_a_stale_preview_changes_nothing() {
    let fixture = delegating([edit("one", "ONE").and(write("a", "1")).and(write("d/b", "2"))]);
    fixture.put("shared.txt", LINES);
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    let preview = async || session.undo(Undo { preview: true, ..undo(&session, 0) }).await.unwrap().plan_id;
    let apply = async |plan_id, exclude: &str| {
        let review = Review { plan_id, exclude: vec![exclude.into()], ..Review::default() };
        session.undo(Undo { review, ..undo(&session, 0) }).await
    };
    let stale = preview().await;
    fixture.put("shared.txt", &LINES.replace("one\n2", "ONE\nmine"));
    assert!(matches!(apply(stale, "d/b").await, Err(Error::Conflict(_))));
    assert!(matches!(apply(preview().await, "./d/b").await, Err(Error::Invalid(_))));
    assert!(fixture.path("a").exists());

    apply(preview().await, "d").await.unwrap();
    let files = ["shared.txt", "a", "d/b"].map(|name| fixture.file(name));
    assert_eq!(files, [Some(LINES.replace('2', "mine")), None, Some("2".into())]);
}

#[tokio::test]
async fn a_preview_names_what_it_does_not_cover() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Nothing {}

    let mut fixture =
        delegating([call("mcp__files__write", json!({})), bash("mkdir node_modules"), call("ls", json!({}))]);
    fixture.config.tools.push(tool("mcp__files__write", "", |Nothing {}| async { Ok::<_, String>(String::new()) }));
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    let gaps = [(GapKind::Rebuildable, "node_modules"), (GapKind::Tool, "mcp__files__write")];
    let plan = session.undo(Undo { preview: true, ..undo(&session, 0) }).await.unwrap();
    assert_eq!(plan.gaps, gaps.map(|(kind, subject)| Gap { kind, subject: subject.into() }));
}

#[tokio::test]
async fn what_a_command_changed_before_a_shutdown_or_a_stop_can_be_undone() {
    for shuts_down in [true, false] {
        let fixture = delegating([bash("for f in files/*; do echo new > $f; done; touch started; sleep 60")]);
        (0..2000).for_each(|number| fixture.put(&format!("files/{number}"), "old"));
        let agent = fixture.agent();
        let mut session = agent.run("Go").await.unwrap();
        fixture.appears("started").await;
        if shuts_down {
            agent.shutdown().await;
            session = fixture.agent().session(session.id()).await.unwrap();
        }
        session.stop(None).await.unwrap();
        assert_eq!(session.undo(undo(&session, 0)).await.unwrap().changes.len(), 2001);
        assert!((0..2000).all(|number| fixture.file(&format!("files/{number}")).unwrap() == "old"));
    }
}

#[tokio::test]
async fn an_undo_that_fails_half_way_changes_nothing() {
    let fixture = delegating([bash("echo new | tee a b")]);
    fixture.put("a", "first");
    fixture.put("b", "second version");
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    let pack = std::fs::read_dir(session.blobs().dir().join("history")).unwrap().next().unwrap().unwrap().path();
    let mut bytes = std::fs::read(&pack).unwrap();
    let at = bytes.windows(6).position(|part| part == b"second").unwrap();
    bytes[at] = b'S';
    std::fs::write(pack, bytes).unwrap();

    assert_has(&session.undo(undo(&session, 0)).await.unwrap_err().to_string(), &["Nothing was changed", "damaged"]);
    assert_eq!(["a", "b"].map(|name| fixture.file(name).unwrap()), ["new\n", "new\n"]);
    assert_eq!(
        session.read(|state| (state.pending_change.clone(), state.agent(state.sub_agents[0]).unwrap().undone)),
        (None, None)
    );
}
