//! One sub-agent for each of many items.

use crate::fixture::*;
use crate::hooks::with_hooks;
use braid_engine::shared::api::{Retry, RetryItems, Rewind, RowsFormat, SendMessage, StartBatch, Undo};
use braid_engine::shared::event::Verdict;
use braid_engine::shared::group::Tally;
use braid_engine::shared::state::SessionStatus;
use braid_engine::shared::{Ask, Budget, CallId, Mode, Outcome, Reason};
use braid_engine::{Error, Session};
use braid_testkit::{Dialect, Script, Seen, Step, call, json, say, write};
use serde_json::Value;

/// The item that a request is about, unless it is the main agent's.
fn item_of(seen: &Seen) -> Option<&str> {
    seen.first_text().strip_prefix("Look at ")?.lines().next()
}

/// A main agent that makes one call of `batch`, and sub-agents that `answer`.
fn script(arguments: Value, answer: impl Fn(&str, &Seen) -> Step + Send + Sync + 'static) -> Script {
    let mut all = json!({ "description": "Read things", "prompt": "Look at {item}" });
    all.as_object_mut().unwrap().extend(arguments.as_object().unwrap().clone());
    Script::new()
        .agent("Go", [call("batch", all), say("Done."), say("Noted.")])
        .answer(move |seen: &Seen| item_of(seen).map(|item| answer(item, seen)))
}

fn echo(item: &str, _: &Seen) -> Step {
    say(format!("saw {item}"))
}

fn numbers(count: usize) -> Vec<Value> {
    (0..count).map(|number| json!(number.to_string())).collect()
}

fn of_items(items: Vec<Value>) -> StartBatch {
    let (description, prompt) = ("Read things".into(), "Look at {item}".into());
    StartBatch { description, prompt, items: Some(items), ..StartBatch::default() }
}

/// A batch without a main agent, in a new session.
async fn start(fixture: &Fixture, batch: StartBatch) -> (Session, CallId) {
    let session = fixture.agent().create(fixture.config.defaults.clone()).await.unwrap();
    let id = session.start_batch(batch).await.unwrap();
    (session, id)
}

fn lines(fixture: &Fixture, path: &str) -> Vec<String> {
    fixture.file(path).unwrap().trim_start_matches('\u{feff}').lines().map(Into::into).collect()
}

fn asked_items(fixture: &Fixture) -> Vec<String> {
    let mut items: Vec<String> = fixture.model.requests().iter().filter_map(item_of).map(Into::into).collect();
    items.sort();
    items
}

fn tally(session: &Session, batch: CallId) -> Tally {
    session.read(|state| state.group(batch).unwrap().tally)
}

#[tokio::test]
async fn results_are_validated_and_go_to_a_file_in_order() {
    let schema = json!({ "type": "object", "properties": { "n": { "type": "integer" } }, "required": ["n"] });
    let fixture = Fixture::new(script(json!({ "glob": "*.txt", "result_schema": schema }), |item, seen| {
        match (item, seen.turn) {
            ("a.txt", _) => say("```json\n{ \"n\": 1 }\n```").gate("first"),
            ("b.txt", 1) => say(r#"{"n": 2}"#),
            _ => say(r#"{"n": "many"}"#),
        }
    }));
    ["a.txt", "b.txt", "c.txt"].iter().for_each(|name| fixture.put(name, ""));
    fixture.put("read-things.csv", "mine");
    let session = fixture.run("Go").await;
    until(&session, |state| state.group(CallId(1)).is_some_and(|group| group.tally.ended() == 2)).await;
    fixture.model.release("first");

    assert_eq!(fixture.answer(&session).await, "Done.");
    let rows = lines(&fixture, "read-things-2.csv");
    assert_eq!(rows[..3], ["item,n,error", "a.txt,1,", "b.txt,2,"]);
    assert_has(&rows[3], &["c.txt,,", "Invalid result: "]);
    assert_eq!(asked_items(&fixture), ["a.txt", "b.txt", "b.txt", "c.txt", "c.txt", "c.txt"]);
    let summary = "2 of 3 items completed, 1 failed.\nThe rows are in read-things-2.csv\n\nThe first results:\n\
        - a.txt: {\"n\":1}\n- b.txt: {\"n\":2}\n\nThe first without one:\n- c.txt: Invalid result: ";
    assert_has(&fixture.results("Go", 1)[0], &[summary]);
    assert_eq!(fixture.file("read-things.csv").unwrap(), "mine");
}

#[tokio::test]
async fn the_summary_is_short_for_any_batch_and_undo_takes_back_all() {
    let long = "x".repeat(200);
    let fixture = Fixture::new(script(json!({ "items_file": "in.txt" }), move |item, seen| match seen.turn {
        0 => write(&format!("out/{item}"), "x"),
        _ if item.starts_with('1') => say("").fail(400, 1),
        _ => say("长".repeat(2000)),
    }));
    fixture.put("in.txt", &(0..40).map(|number| format!("{number}{long}\n")).collect::<String>());
    let session = fixture.run("Go").await;
    assert_eq!(ending(&session).await.1, "Done.");

    let told = &fixture.results("Go", 1)[0];
    assert_has(told, &["29 of 40 items completed, 11 failed.", "Files that its sub-agents changed: 40"]);
    assert!(told.len() < 2000, "{told}");
    let plan = session.undo(Undo::new(CallId(1))).await.unwrap();
    assert_eq!((plan.changes.len(), plan.gaps, fixture.file("read-things.csv")), (41, vec![], None));
    session.redo(Undo::new(CallId(1))).await.unwrap();
    assert_eq!(lines(&fixture, "read-things.csv").len(), 41);
}

#[tokio::test]
async fn what_cannot_work_is_refused_before_anything_is_spent() {
    let one = |more: (&str, Value)| json!({ "items": ["a"], more.0: more.1 });
    let cases = [
        (json!({ "items": [] }), "it has no items"),
        (json!({ "items_file": "in.csv", "prompt": "Look at {nmae}" }), "no such column"),
        (json!({ "items_file": "in.csv", "output_file": "./in.csv" }), "has the items"),
        (one(("result_schema", json!({ "type": "thing" }))), "result_schema"),
        (one(("subagent_type", json!("nobody"))), "There is no subagent_type"),
        (one(("output_file", json!("in.csv"))), "exists, and its content would be lost"),
        (one(("output_file", json!(".git/hooks/rows.csv"))), "is protected"),
        (one(("output_file", json!("../../rows.csv"))), "rows.csv"),
        (one(("output_file", json!("in.csv/rows.csv"))), "in.csv"),
        (one(("output_file", json!("/tmp/rows.csv"))), "is outside the workspace"),
        (one(("unattended", json!(true))), "unattended"),
    ];
    for (arguments, why) in cases {
        let fixture = Fixture::new(script(arguments, echo));
        fixture.put("in.csv", "name\nAda\n");
        fixture.answer(&fixture.run("Go").await).await;
        assert_has(&fixture.results("Go", 1)[0], &["The batch did not start.", why]);
        assert_eq!((asked_items(&fixture).len(), fixture.file("in.csv").unwrap()), (0, "name\nAda\n".into()));
    }
}

#[tokio::test]
async fn in_a_mode_that_only_reads_the_rows_stay_with_the_session() {
    let script = script(json!({ "items": ["a"] }), echo).answer(|seen: &Seen| match item_of(seen) {
        Some(item) => Some(echo(item, seen)),
        None if seen.turn == 1 => {
            seen.results()[0].lines().find_map(|it| it.strip_prefix("The rows are in ")).map(read)
        }
        None => None,
    });
    let mut fixture = Fixture::new(script);
    fixture.config.defaults.mode = Mode::ReadOnly;
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    assert_has(&fixture.results("Go", 2)[0], &["a,saw a,"]);
    assert_eq!(std::fs::read_dir(fixture.path("")).unwrap().count(), 0);

    let named = session.start_batch(StartBatch { output_file: Some("rows.csv".into()), ..of_items(numbers(1)) }).await;
    assert_has(&named.unwrap_err().to_string(), &["rows.csv cannot be written, since the mode is"]);
}

#[tokio::test]
async fn what_guards_a_task_or_a_write_guards_a_batch() {
    for (mode, tool) in
        [(Mode::Ask, "ls"), (Mode::Sandbox, "task"), (Mode::Sandbox, "write_file"), (Mode::Sandbox, "batch")]
    {
        let mut fixture = Fixture::new(script(json!({ "items": ["a"] }), echo));
        (fixture.config.defaults.mode, fixture.config.interrupt_on) = (mode, vec![tool.into()]);
        let session = fixture.run("Go").await;
        session.decide(pending(&session, 1).await[0], Verdict::Reject.into()).await.unwrap();
        fixture.answer(&session).await;
        assert_eq!((asked_items(&fixture).len(), fixture.file("read-things.csv")), (0, None));
    }
}

#[tokio::test]
async fn a_hook_that_blocks_tasks_or_writes_blocks_a_batch() {
    for matcher in ["batch", "Task", "Write"] {
        let script = script(json!({ "items": ["a"], "output_file": "rows.csv" }), echo);
        let fixture = with_hooks(script, &[("PreToolUse", matcher, "echo No. >&2; exit 2")]);
        fixture.answer(&fixture.run("Go").await).await;
        assert_eq!(fixture.results("Go", 1), ["A hook blocked this call: No."]);
        assert_eq!((asked_items(&fixture).len(), fixture.file("rows.csv")), (0, None));
    }
}

#[tokio::test]
async fn a_file_that_a_person_edits_meanwhile_is_left_to_them() {
    let fixture = Fixture::new(script(json!({}), |item, seen| echo(item, seen).gate("go")));
    let (session, _) =
        start(&fixture, StartBatch { output_file: Some("out/r.jsonl".into()), ..of_items(numbers(1)) }).await;
    fixture.model.reached("go").await;
    fixture.put("out/r.jsonl", "my notes");
    fixture.model.release("go");
    fixture.answer(&session).await;
    assert_eq!(fixture.file("out/r.jsonl").unwrap(), "my notes");
    assert_eq!(lines(&fixture, "out/r-2.jsonl"), [r#"{"item":"0","result":"saw 0","error":null}"#]);
}

#[tokio::test]
async fn a_large_batch_asks_after_its_first_results_and_a_modest_one_does_not() {
    let mut fixture = Fixture::new(script(json!({ "items": numbers(1500) }), echo));
    fixture.config.offer_questions = true;
    let session = fixture.run("Go").await;
    let id = pending(&session, 1).await[0];
    let (request, spent) = (session.read(|state| state.approval(id).unwrap().request.clone()), asked_items(&fixture));
    assert_eq!((request.ask, spent.len() <= 10), (Some(Ask::Batch), true));
    assert_has(&request.detail, &["0: saw 0", &format!("The {} items that are left", 1500 - spent.len()), " tokens."]);
    session.decide(id, Verdict::Reject.into()).await.unwrap();
    fixture.answer(&session).await;
    assert_has(&fixture.results("Go", 1)[0], &["The user stopped the batch.", " not run."]);
    assert_eq!((lines(&fixture, "read-things.csv").len(), asked_items(&fixture)), (1501, spent));

    let again = session.retry_items(CallId(1), RetryItems::default()).await.unwrap();
    session.decide(pending(&session, 1).await[0], Verdict::Approve.into()).await.unwrap();
    until(&session, |state| state.group(again).unwrap().tally.completed > 20).await;
    session.stop(again).await.unwrap();

    let (modest, id) = start(&fixture, of_items(numbers(120))).await;
    ending(&modest).await;
    assert_eq!((tally(&modest, id).completed, modest.read(|state| state.approvals.len())), (120, 0));
}

#[tokio::test]
async fn a_costly_batch_asks_with_its_price_also_after_a_restart_unless_it_is_unattended() {
    // This provider charges a millionth of a dollar for a token, and so about three cents for an item.
    let mut fixture = Fixture::new(script(json!({}), echo).dialect(Dialect::Openrouter));
    fixture.config.offer_questions = true;
    let prompt = format!("Look at {{item}}\n{}", "word ".repeat(24_000));
    let costly = StartBatch { prompt: prompt.into(), ..of_items(numbers(50)) };
    let agent = fixture.agent();
    let session = agent.create(fixture.config.defaults.clone()).await.unwrap();
    let id = session.start_batch(costly.clone()).await.unwrap();
    let question = pending(&session, 1).await[0];
    assert_has(&session.read(|state| state.approval(question).unwrap().request.detail.clone()), &["about $1."]);
    agent.shutdown().await;

    let session = fixture.agent().session(session.id()).await.unwrap();
    session.decide(question, Verdict::Approve.into()).await.unwrap();
    ending(&session).await;
    assert_eq!((tally(&session, id).completed, fixture.model.requests().len()), (50, 50));

    let id = session.start_batch(StartBatch { unattended: true, ..costly }).await.unwrap();
    ending(&session).await;
    assert_eq!((tally(&session, id).completed, session.read(|state| state.approvals.len())), (50, 1));
}

#[tokio::test]
async fn a_batch_whose_first_items_all_fail_gives_up() {
    let fixture = Fixture::new(script(json!({ "items": numbers(500) }), |_, _| say("").fail(400, 1)));
    let session = fixture.run("Go").await;
    ending(&session).await;
    assert_has(&fixture.results("Go", 1)[0], &["The batch failed. No item gave a result", "0 of 500 items completed"]);
    assert!((20..=28).contains(&asked_items(&fixture).len()));
}

#[tokio::test]
async fn a_budget_and_an_outage_pause_a_batch_that_has_no_main_agent() {
    let mut fixture = Fixture::new(script(json!({}), |_, _| say("").fail(503, 1000)));
    fixture.config.max_parallel = 2;
    fixture.config.defaults.budget = Budget { tokens: Some(1), ..Budget::default() };
    let (session, id) = start(&fixture, of_items(numbers(5))).await;
    assert_eq!((ending(&session).await.0, tally(&session, id)), (Outcome::Paused, Tally::default()));

    fixture.model.set_script(script(json!({}), echo));
    session.resume().await.unwrap();
    assert_has(&ending(&session).await.1, &["budget of 1 tokens"]);
    while ending(&session).await.0 == Outcome::Paused {
        assert_eq!(lines(&fixture, "read-things.csv").len(), 1 + tally(&session, id).completed);
        session.resume().await.unwrap();
    }
    session.resume().await.unwrap();
    ending(&session).await;
    assert_eq!(tally(&session, id), Tally { completed: 5, ..Tally::default() });
    assert!(fixture.model.requests().iter().all(|seen| item_of(seen).is_some()), "the main agent was set to work");
}

#[tokio::test]
async fn a_batch_is_paused_resumed_and_stopped_and_a_second_click_does_nothing() {
    let mut fixture = Fixture::new(script(json!({}), |item, seen| echo(item, seen).gate(item)));
    fixture.config.max_parallel = 1;
    let (session, id) = start(&fixture, of_items(numbers(3))).await;
    fixture.model.reached("0").await;
    let message = SendMessage { text: "Hello".into(), sub_agent_task_id: Some(id), ..SendMessage::default() };
    assert!(matches!(session.send_message(message).await, Err(Error::Conflict(_))));
    for _ in 0..2 {
        session.pause_batch(id).await.unwrap();
    }
    fixture.model.release("0");
    ending(&session).await;
    let standing = session.read(|state| (state.status(), state.suspended.clone()));
    assert_eq!(standing, (SessionStatus::Paused, Some(Reason::BatchPaused)));
    assert_eq!(lines(&fixture, "read-things.csv"), ["item,result,error", "0,saw 0,"]);

    for _ in 0..2 {
        session.resume_batch(id).await.unwrap();
    }
    fixture.model.reached("1").await;
    session.stop(id).await.unwrap();
    let rest = ["1,,Stopped before it finished.", "2,,Not run: the batch ended first."];
    assert_eq!(lines(&fixture, "read-things.csv")[2..], rest);
    let download = session.batch_rows(id, RowsFormat::Csv).await.unwrap();
    assert_eq!(download, fixture.file("read-things.csv").unwrap().as_bytes());

    let again = session.retry_items(id, RetryItems { items: Some(vec![0, 2]) }).await.unwrap();
    assert_eq!(session.retry_items(id, RetryItems { items: Some(vec![0, 2]) }).await, Ok(again));
    assert!(matches!(session.retry_items(id, RetryItems { items: Some(vec![3]) }).await, Err(Error::Invalid(_))));
    fixture.model.release("2");
    ending(&session).await;
    assert_eq!(lines(&fixture, "read-things.csv")[1..], ["0,saw 0,", rest[0], "2,saw 2,"]);
    assert_eq!((asked_items(&fixture), fixture.model.requests().len()), (["0", "1", "2"].map(Into::into).into(), 3));

    session.undo(Undo::new(id)).await.unwrap();
    assert_eq!(fixture.file("read-things.csv"), None);
    assert!(matches!(session.retry_items(id, RetryItems::default()).await, Err(Error::Conflict(_))));
    session.redo(Undo::new(again)).await.unwrap();
    assert_eq!(lines(&fixture, "read-things.csv").len(), 4);
}

#[tokio::test]
async fn items_are_retried_while_it_runs_and_one_with_an_instruction_after_it_has_ended() {
    let fixture = Fixture::new(script(json!({ "items": ["flaky", "slow"] }), |item, seen| match seen.last_text() {
        text if text.ends_with("Shout") => say("SLOW"),
        text if text.ends_with("Hang") => say("").gate("never"),
        _ if item == "flaky" => echo(item, seen).fail(400, 1),
        _ => echo(item, seen).gate("slow"),
    }));
    let (session, batch, slow) = (fixture.run("Go").await, CallId(1), CallId(3));
    until(&session, |state| state.group(batch).is_some_and(|group| group.tally.failed == 1)).await;
    assert_eq!(session.retry_items(batch, RetryItems::default()).await, Ok(batch));
    fixture.model.release("slow");
    assert_eq!(ending(&session).await.1, "Done.");
    assert_has(&fixture.results("Go", 1)[0], &["2 of 2 items completed, 0 failed."]);

    let shout = session.retry(Retry { text: Some("Shout".into()), ..Retry::new(slow) }).await.unwrap();
    assert_eq!(ending(&session).await.1, "Noted.");
    assert_has(fixture.model.requests_of("Go")[2].last_text(), &["This replaces the result of c1", "slow: SLOW"]);

    // A retry that gives nothing leaves the row as it was.
    let hang = session.retry(Retry { text: Some("Hang".into()), ..Retry::new(shout) }).await.unwrap();
    fixture.model.reached("never").await;
    session.stop(hang).await.unwrap();
    ending(&session).await;
    assert_eq!(lines(&fixture, "read-things.csv")[1..], ["flaky,saw flaky,", "slow,SLOW,"]);
}

#[tokio::test]
async fn the_main_agent_goes_on_when_its_paused_batch_is_stopped_and_a_rewind_takes_the_rows_back() {
    let mut fixture = Fixture::new(script(json!({ "items": numbers(2) }), |item, seen| echo(item, seen).gate("go")));
    fixture.config.max_parallel = 1;
    let session = fixture.run("Go").await;
    fixture.model.reached("go").await;
    session.pause_batch(CallId(1)).await.unwrap();
    fixture.model.release("go");
    assert_eq!(ending(&session).await.0, Outcome::Paused);
    session.stop(CallId(1)).await.unwrap();
    assert_eq!(fixture.answer(&session).await, "Done.");
    assert_has(&fixture.results("Go", 1)[0], &["1 of 2 items completed, 0 failed, 1 not run."]);

    session.rewind(Rewind { files: true, ..Rewind::new(latest_message(&session)) }).await.unwrap();
    assert_eq!(fixture.file("read-things.csv"), None);
}

#[tokio::test]
async fn a_fork_has_the_rows_so_far_and_leaves_a_live_batch_and_its_file_to_the_source() {
    let held = |item: &str, seen: &Seen| if item == "1" { echo(item, seen).gate("second") } else { echo(item, seen) };
    let mut fixture = Fixture::new(script(json!({ "items": numbers(3) }), held));
    fixture.config.max_parallel = 1;
    let (agent, batch) = (fixture.agent(), CallId(1));
    let source = agent.run("Go").await.unwrap();
    fixture.model.reached("second").await;
    source.send("Meanwhile").await.unwrap();

    let fork = agent.fork(source.id(), latest_message(&source)).await.unwrap();
    assert_eq!(fork.read(|state| (state.status(), state.misfits.clone())), (SessionStatus::Idle, vec![]));
    assert_eq!(tally(&fork, batch), Tally { completed: 1, failed: 0, cancelled: 1 });
    fixture.model.release("second");
    fixture.answer(&source).await;
    assert_eq!(asked_items(&fixture), ["0", "1", "2"]);

    fixture.model.set_script(script(json!({}), |_, _| say("forked")));
    fork.retry_items(batch, RetryItems::default()).await.unwrap();
    fixture.answer(&fork).await;
    assert_eq!(lines(&fixture, "read-things.csv")[1..], ["0,saw 0,", "1,saw 1,", "2,saw 2,"]);
    assert_eq!(lines(&fixture, "read-things-2.csv")[1..], ["0,saw 0,", "1,forked,", "2,forked,"]);
}

#[tokio::test]
async fn a_fork_keeps_rows_that_stay_with_the_session_apart_from_its_source() {
    let mut fixture = Fixture::new(script(json!({ "items": ["a"] }), |item, seen| echo(item, seen).fail(400, 1)));
    fixture.config.defaults.mode = Mode::ReadOnly;
    let (agent, batch) = (fixture.agent(), CallId(1));
    let source = agent.run("Go").await.unwrap();
    ending(&source).await;
    source.send("More").await.unwrap();
    ending(&source).await;

    let fork = agent.fork(source.id(), latest_message(&source)).await.unwrap();
    let again = fork.retry_items(batch, RetryItems::default()).await.unwrap();
    ending(&fork).await;
    let summary = fork.read(|state| state.call(again).unwrap().result.clone().unwrap().result);
    assert_has(&summary.text(), &["1 of 1 items completed, 0 failed.\nThe rows are in ", fork.id().as_str()]);
}

#[tokio::test]
async fn a_question_that_nobody_is_left_to_answer_gives_no_room_beyond_the_budget() {
    let held = |item: &str, seen: &Seen| if item == "20" { echo(item, seen).gate("on") } else { echo(item, seen) };
    let mut fixture = Fixture::new(script(json!({}), held));
    (fixture.config.offer_questions, fixture.config.max_parallel) = (true, 1);
    let agent = fixture.agent();
    let session = agent.create(fixture.config.defaults.clone()).await.unwrap();
    let id = session.start_batch(of_items(numbers(1500))).await.unwrap();
    pending(&session, 1).await;
    agent.shutdown().await;

    fixture.config.offer_questions = false;
    let session = fixture.agent().session(session.id()).await.unwrap();
    session.resume().await.unwrap();
    fixture.model.reached("on").await;
    assert_eq!(session.read(|state| (state.pending_approvals.len(), state.group(id).unwrap().agreed_tokens)), (0, 0));
    session.stop(id).await.unwrap();
    let summary = session.read(|state| state.call(id).unwrap().result.clone().unwrap().result);
    assert_has(&summary.text(), &["The user stopped the batch.\n20 of 1500"]);
}
