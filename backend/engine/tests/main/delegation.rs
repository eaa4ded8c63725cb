//! Starting sub-agents, and what comes back from them.

use crate::fixture::*;
use braid_engine::models::{Model, ModelError, OnProgress, Reply, Request};
use braid_engine::shared::state::AgentStatus::{Queued, Running};
use braid_engine::{SubAgent, tool};
use braid_testkit::{Fault, Script, Step, call, json, say, task, write};
use std::sync::Arc;

fn typed(kind: &str, prompt: &str) -> Step {
    call("task", json!({ "description": kind, "prompt": prompt, "subagent_type": kind }))
}

#[tokio::test]
async fn sub_agents_run_in_parallel_and_report_in_call_order() {
    let fixture = Fixture::new(
        Script::new()
            .agent("Go", [task("Same", "First").task("Same", "Second"), say("Both done.")])
            .agent("First", [write("a.txt", "a").gate("first"), say("One.")])
            .agent("Second", [write("b.txt", "b"), say("Two.")]),
    );
    let session = fixture.run("Go").await;
    until(&session, |state| statuses(state) == [Running, DONE]).await;
    fixture.model.release("first");

    assert_eq!(fixture.answer(&session).await, "Both done.");
    let reports = ["One.\n\n[task_id: c1; files changed: a.txt]", "Two.\n\n[task_id: c2; files changed: b.txt]"];
    assert_eq!(fixture.results("Go", 1), reports);
    let (main, first, second) =
        [0, 1, 2].map(|at| fixture.model.requests_of(["Go", "First", "Second"][at]).remove(0)).into();
    assert_eq!(first.messages.iter().map(|message| &*message.text).collect::<Vec<_>>(), ["First"]);
    assert_eq!(
        main.tools,
        [
            vec!["task".to_owned(), "batch".to_owned(), "write_todos".to_owned(), "propose_plan".to_owned()],
            first.tools.clone()
        ]
        .concat()
    );
    assert_eq!((&first.system, &first.body["tools"]), (&second.system, &second.body["tools"]));
}

#[tokio::test]
async fn the_cap_queues_sub_agents_in_call_order() {
    let four = (0..4).fold(Step::default(), |step, n| step.task("Job", &format!("Job {n}")));
    let mut fixture =
        Fixture::new(Script::new().agent("Go", [four, say("Done.")]).agent("Job", [say("Ok.").gate("job")]));
    fixture.config.max_parallel = 2;
    let session = fixture.run("Go").await;
    fixture.model.reached_by("job", 2).await;
    assert_eq!(session.read(statuses), [Running, Running, Queued, Queued]);

    fixture.model.release("job");
    fixture.answer(&session).await;
    assert_eq!(session.read(statuses), [DONE; 4]);
}

struct Panicky;

#[async_trait::async_trait]
impl Model for Panicky {
    fn name(&self) -> &str {
        "test/panicky"
    }

    fn context_window(&self) -> Option<u64> {
        None
    }

    fn request_body(&self, _: &Request) -> serde_json::Value {
        json!({})
    }

    async fn complete(&self, _: &Request, _: &mut OnProgress<'_>) -> Result<Reply, ModelError> {
        panic!("out of cheese")
    }
}

#[tokio::test]
async fn a_failure_or_panic_is_one_error_result() {
    let mut fixture = Fixture::new(
        Script::new()
            .agent("Go", [task("A", "Fails").and(typed("fragile", "Panics")).task("C", "Works"), say("Went on.")])
            .agent("Fails", [say("Halfway.").and(write("half.txt", "x")), say("").fail(400, 99)])
            .agent("Works", [call("explode", json!({})), say("Fine.")]),
    );
    let explode = |_: serde_json::Map<String, serde_json::Value>| async {
        Err::<String, String>("boom".parse::<u8>().expect("boom").to_string())
    };
    fixture.config = fixture.config.tool(tool("explode", "", explode));
    fixture.config.sub_agents.push(SubAgent { model: Some("test/panicky".into()), ..SubAgent::new("fragile", "", "") });
    fixture.config.models = Arc::new(|_| Ok(Arc::new(Panicky)));
    let session = fixture.run("Go").await;

    assert_eq!(fixture.answer(&session).await, "Went on.");
    assert_eq!(session.read(statuses), [FAILED, FAILED, DONE]);
    let results = fixture.results("Go", 1);
    assert_has(&results[0], &["failed", "Halfway.", "task_id: c1", "half.txt"]);
    assert_has(&results[1], &["out of cheese"]);
    assert_has(&fixture.results("Works", 1)[0], &["panicked", "boom"]);
}

#[tokio::test]
async fn a_sub_agents_todos_are_acknowledged_and_skipped() {
    let todos = |content| call("write_todos", json!({ "todos": [{ "content": content, "status": "in_progress" }] }));
    let fixture = Fixture::new(
        Script::new()
            .agent("Go", [todos("Mine").task("A", "Sub"), say("Done.")])
            .agent("Sub", [todos("Not mine"), say("Ok.")]),
    );
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    session.read(|state| {
        assert_eq!(state.todos.iter().map(|todo| &*todo.content).collect::<Vec<_>>(), ["Mine"]);
        assert_eq!(state.agent(state.sub_agents[0]).unwrap().steps, []);
    });
    assert_eq!(fixture.results("Sub", 1), ["Noted. Go on with your task."]);
}

#[tokio::test]
async fn depth_holds_and_a_waiting_parent_frees_its_place() {
    for (max_depth, sub_agents) in [(1, 2), (2, 6)] {
        let mut fixture =
            Fixture::new(Script::new().agent("Split", [task("L", "Split").task("R", "Split"), say("Joined.")]));
        (fixture.config.max_depth, fixture.config.max_parallel) = (max_depth, 1);
        let session = fixture.run("Split").await;
        assert_eq!(fixture.answer(&session).await, "Joined.");
        assert_eq!(session.read(statuses), vec![DONE; sub_agents]);
    }
}

#[tokio::test]
async fn a_type_sets_prompt_tools_model_and_turns() {
    let calls =
        typed("Reader", "Read").and(typed("alias", "Alias")).task("Plain", "Plain").and(typed("nobody", "Lost"));
    let script = Script::new().agent("Go", [calls, say("Done.")]).forever("Read", write("a.txt", "a"));
    let mut fixture = Fixture::new(script.agent("Alias", [say("Ok.")]).agent("Plain", [say("Ok.")]));
    let (tools, model) = (Some(vec!["Read".into()]), Some("openai-compatible/small".into()));
    fixture.config.sub_agents = vec![
        SubAgent { tools, model, max_turns: Some(2), ..SubAgent::new("reader", "Reads.", "Only read.") },
        SubAgent { model: Some("sonnet".into()), ..SubAgent::new("alias", "", "") },
    ];
    fixture.config.sub_agent_model = Some("openai-compatible/cheap".into());
    fixture.answer(&fixture.run("Go").await).await;

    let reader = fixture.model.requests_of("Read");
    assert_eq!((reader.len(), &*reader[0].tools), (2, &["read_file".to_owned()][..]));
    assert_has(&reader[0].system, &["Only read."]);
    assert_eq!(fixture.file("a.txt"), None);
    assert_eq!(
        ["Read", "Alias", "Plain"].map(|who| fixture.model.requests_of(who).remove(0).model),
        ["small", "main", "cheap"]
    );
    assert_has(&fixture.results("Go", 1)[0], &["limit of 2 turns"]);
    assert_has(&fixture.results("Go", 1)[3], &["general-purpose, reader, alias"]);
}

#[tokio::test]
async fn task_id_continues_a_sub_agent_in_a_later_process() {
    let again = |id| call("task", json!({ "description": "Again", "prompt": "And now?", "task_id": id }));
    let fixture = Fixture::new(
        Script::new()
            .agent("Go", [task("A", "Remember 7"), say("Told."), again("c1").and(again("c9")), say("Done.")])
            .agent("Remember 7", [say("I will."), say("It was 7.")]),
    );
    let agent = fixture.agent();
    let first = agent.run("Go").await.unwrap();
    fixture.answer(&first).await;
    agent.shutdown().await;

    let session = fixture.agent().session(first.id()).await.unwrap();
    session.send("Ask it").await.unwrap();
    fixture.answer(&session).await;
    let seen = fixture.model.requests_of("Remember 7").remove(1);
    assert_eq!(
        seen.messages.iter().map(|message| &*message.text).collect::<Vec<_>>(),
        ["Remember 7", "I will.", "And now?"]
    );
    assert_has(&fixture.results("Go", 3)[1], &["\"c9\" is not one of your sub-agents"]);
}

#[tokio::test]
async fn a_background_result_wakes_the_main_agent() {
    let start = call("task", json!({ "description": "Slow", "prompt": "Slow", "run_in_background": true }));
    let fixture = Fixture::new(
        Script::new()
            .agent("Go", [start, say("Started."), say("Still here."), say("It found 42.")])
            .agent("Slow", [say("42.").gate("slow")]),
    );
    let session = fixture.run("Go").await;
    until(&session, |state| state.main.status == DONE).await;
    session.send("Hello?").await.unwrap();
    until(&session, |state| state.main.status == DONE).await;
    fixture.model.release("slow");

    assert_eq!(fixture.answer(&session).await, "It found 42.");
    assert_has(fixture.model.requests_of("Go")[3].last_text(), &["\"Slow\" has ended", "42."]);
}

#[tokio::test]
async fn bad_calls_get_error_results_and_the_next_request_is_valid() {
    let bad =
        call("write_file", json!("{not json")).call("teleport", json!({})).call("task", json!({ "description": "x" }));
    let fixture =
        Fixture::new(Script::new().agent("Go", [bad.call("write_todos", json!({ "todos": 3 })), say("Sorry.")]));
    fixture.answer(&fixture.run("Go").await).await;
    let expected = ["not a JSON object", "no tool named \"teleport\"", "`prompt` is missing", "Give `todos`"];
    fixture.results("Go", 1).iter().zip(expected).for_each(|(result, part)| assert_has(result, &[part]));
}

#[tokio::test]
async fn calls_in_one_reply_keep_their_order_where_it_matters() {
    let edit = |old, new| call("edit_file", json!({ "file_path": "./a.txt", "old_string": old, "new_string": new }));
    let calls = write("a.txt", "1").and(edit("1", "2")).and(edit("2", "3")).and(braid_testkit::bash("cat a.txt"));
    let fixture = Fixture::new(Script::new().agent("Go", [calls.and(edit("3", "4")), say("Done.")]));
    fixture.answer(&fixture.run("Go").await).await;
    assert_eq!((fixture.results("Go", 1)[3].trim(), fixture.file("a.txt").as_deref()), ("3", Some("4")));
}

#[tokio::test]
async fn an_agent_that_gets_nowhere_is_warned_then_ended() {
    let fixture = Fixture::new(
        Script::new()
            .agent("Go", [task("A", "Loop").task("B", "Overrun"), say("Done.")])
            .forever("Loop", call("ls", json!({})))
            .forever("Overrun", write("big.txt", "a long, long file").fault(Fault::OutputLimit)),
    );
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;

    let (looped, overran) = (fixture.model.requests_of("Loop"), fixture.model.requests_of("Overrun"));
    assert_eq!(
        looped.iter().map(|seen| seen.contains("same call")).collect::<Vec<_>>(),
        [false, false, false, true, true, true]
    );
    assert_eq!(overran.iter().map(|seen| seen.contains("smaller pieces")).collect::<Vec<_>>(), [false, true, true]);
    assert_eq!((session.read(statuses), fixture.file("big.txt")), (vec![FAILED; 2], None));
}

#[tokio::test]
async fn an_agent_that_makes_progress_is_never_ended() {
    let steps = (0..300).map(|n| write("count.txt", &n.to_string())).chain([say("Counted.")]);
    let fixture = Fixture::new(Script::new().agent("Go", [task("A", "Count"), say("Done.")]).agent("Count", steps));
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    assert_eq!((session.read(statuses), fixture.file("count.txt")), (vec![DONE], Some("299".into())));
}

#[tokio::test]
async fn a_task_id_in_words_is_a_label_until_there_is_a_sub_agent_that_it_could_mean() {
    let labelled = || call("task", json!({ "description": "A", "prompt": "Work", "task_id": "scout" }));
    let script = Script::new().agent("Go", [labelled(), labelled(), say("Done.")]).agent("Work", [say("Worked.")]);
    let fixture = Fixture::new(script);
    fixture.answer(&fixture.run("Go").await).await;
    assert_has(&fixture.results("Go", 1)[0], &["Worked."]);
    assert_has(&fixture.results("Go", 2)[0], &["is not one of your sub-agents"]);
}
