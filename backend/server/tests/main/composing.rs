//! Writing a message through the API: completions, mentions, withdrawing, compacting and the session's effort.

use crate::fixture::{Fixture, MODEL, USER_CONFIG, of_type, soon};
use crate::server::{Server, accepted, refused};
use braid_testkit::{Script, Seen, call, json, say};
use serde_json::Value;

const REVIEWER: &str = "---\nname: reviewer\ndescription: Reviews code\n---\nReview.";

async fn completions(server: &Server, typed: &str) -> Vec<String> {
    let mut url = reqwest::Url::parse("http://any/api/completions").unwrap();
    url.query_pairs_mut().append_pair("q", typed);
    let found = server.get(&format!("{}?{}", url.path(), url.query().unwrap())).await;
    found.as_array().unwrap().iter().map(|it| it["text"].as_str().unwrap().to_owned()).collect()
}

fn all_said(seen: &Seen) -> String {
    seen.messages.iter().map(|message| message.text.as_str()).collect::<Vec<_>>().join("\n")
}

#[tokio::test]
async fn completions_name_what_agents_can_find_before_there_is_a_session() {
    let fixture = Fixture::new(Script::new());
    for path in ["api/app.js", "文档/会议 记录.md", "built/app.js", "private/app.js", ".git/app.js"] {
        fixture.write(&format!("work/{path}"), "");
    }
    fixture.write("work/.gitignore", "built/");
    fixture.write(USER_CONFIG, format!("sandbox.hide = [{:?}]", fixture.path("work/private")));
    fixture.write("work/.claude/agents/reviewer.md", REVIEWER);
    fixture.write("work/.claude/commands/ship.md", "Ship $ARGUMENTS");
    fixture.write("work/.claude/skills/worship/SKILL.md", "---\nname: worship\ndescription: Praises\n---\nPraise.");
    let server = fixture.serve(&[]).await;

    assert_eq!(completions(&server, "@APPjs").await, ["@api/app.js"]);
    assert_eq!(completions(&server, "@会议 记").await, ["@\"文档/会议 记录.md\""]);
    assert_eq!(completions(&server, "@revi").await, ["@agent-reviewer", "@.claude/agents/reviewer.md"]);
    assert_eq!(completions(&server, "@").await[..2], ["@api/", "@文档/"]);
    assert_eq!(completions(&server, "/ship").await, ["/ship", "/worship"]);
    fixture.write("work/web/app.js", "");
    assert_eq!(completions(&server, "@app.js").await, ["@api/app.js", "@web/app.js"]);
    refused(server.getting("/api/completions?q=app"), 400).await;
    assert_eq!(server.get("/api/sessions").await, json!([]));
}

#[tokio::test]
async fn a_mention_brings_a_file_a_folder_or_a_sub_agent_and_nothing_that_is_closed() {
    let fixture = Fixture::new(Script::new().agent("", [say("Seen.")]));
    fixture.write("work/my notes.md", "Buy pears");
    fixture.write("work/src/lib.rs", "");
    fixture.write("work/.env", "COLOUR=mauve");
    fixture.write("home/diary.txt", "Dear diary");
    fixture.write("work/.claude/agents/reviewer.md", REVIEWER);
    let server = fixture.serve(&[]).await;
    let session = server.say("@agent-reviewer: @\"my notes.md\", @src/ @.env @~/diary.txt @absent me@src").await;
    let records = server.finished(&session).await;

    let message = of_type(&records, "user_message").next().unwrap();
    assert_eq!(message["mentions"], json!(["@agent-reviewer", "@\"my notes.md\"", "@src/", "@.env"]));
    let said = all_said(&fixture.model.requests()[0]);
    let found = ["sub-agent reviewer", "1\tBuy pears", "lib.rs", "mauve", "Dear diary"].map(|part| said.contains(part));
    assert_eq!(found, [true, true, true, false, false], "{said}");
}

#[tokio::test]
async fn a_queued_message_is_withdrawn_with_what_it_mentions_until_the_agent_reads_it() {
    let fixture = Fixture::new(Script::new().agent("Go", [call("ls", json!({})).gate("busy"), say("Done.")]));
    fixture.write("work/notes.md", "Buy pears");
    let server = fixture.serve(&[]).await;
    let session = server.say("Go").await;
    fixture.model.reached("busy").await;
    let mut events = server.events(&session).await;
    events.until("inbox_read").await;
    let mut seqs = Vec::new();
    for text in ["Regretted @notes.md", "Meant"] {
        server.post(&format!("{session}/messages"), json!({ "text": text })).await;
        seqs.push(events.next_of("user_message").await["seq"].clone());
    }
    let withdraw = |seq: &Value| server.posting(&format!("{session}/withdraw"), json!({ "message_seq": seq }));

    accepted(withdraw(&seqs[0])).await;
    assert_eq!(refused(withdraw(&seqs[0]), 409).await, "This message has been withdrawn already.");
    refused(withdraw(&json!(1)), 404).await;
    fixture.model.release("busy");
    events.until("run_finished").await;
    assert!(refused(withdraw(&seqs[1]), 409).await.starts_with("The agent has read this message already."));
    let said = all_said(&fixture.model.requests()[1]);
    assert_eq!(["Meant", "Regretted", "Buy pears"].map(|part| said.contains(part)), [true, false, false], "{said}");
}

#[tokio::test]
async fn compacting_on_request_summarises_between_runs_and_yields_to_a_message() {
    let long = "A long answer. ".repeat(50);
    let answer = move |seen: &Seen| match seen.last_text() {
        _ if seen.is_summary() => say("In short: pears.").gate("summary"),
        "Busy" => say(&long).gate("busy"),
        _ => say(&long),
    };
    let fixture = Fixture::new(Script::new().answer(answer));
    let server = fixture.serve(&[]).await;
    let session = server.say("Go").await;
    let mut events = server.events(&session).await;
    events.until("run_finished").await;
    let compact = || server.posting(&format!("{session}/compact"), json!({ "focus": "Keep the fruit" }));
    let messages = format!("{session}/messages");

    let interrupt = async {
        soon(fixture.model.reached("summary")).await;
        server.post(&messages, json!({ "text": "Busy" })).await;
    };
    assert!(tokio::join!(refused(compact(), 409), interrupt).0.contains("went on meanwhile"));
    assert!(refused(compact(), 409).await.contains("unfinished work"));
    fixture.model.release("busy");
    fixture.model.release("summary");
    assert_eq!(of_type(&events.until("run_finished").await, "compacted").count(), 0);

    accepted(compact()).await;
    assert!(fixture.model.requests().pop().unwrap().contains("Keep the fruit"));
    assert!(refused(compact(), 409).await.contains("too short"));
    server.post(&messages, json!({ "text": "Next" })).await;
    events.until("run_finished").await;
    let said = all_said(&fixture.model.requests().pop().unwrap());
    assert_eq!(["In short: pears.", "Next", "A long answer"].map(|part| said.contains(part)), [true, true, false]);
    fixture.model.assert_valid();
}

#[tokio::test]
async fn a_sessions_effort_outranks_the_flag_and_its_replies_name_the_window() {
    let fixture = Fixture::new(Script::new().forever("", say("Hi.")));
    let server = fixture.serve(&["--effort", "low", "--context-window", "50000"]).await;
    let session = server.say("Go").await;
    let mut events = server.events(&session).await;
    let records = events.until("run_finished").await;
    for effort in ["high", "auto"] {
        accepted(server.request(reqwest::Method::PATCH, &session).json(&json!({ "effort": effort }))).await;
        server.post(&format!("{session}/messages"), json!({ "text": "Again" })).await;
        events.until("run_finished").await;
    }

    let sent: Vec<_> = fixture.model.requests().iter().map(|seen| seen.body["reasoning_effort"].clone()).collect();
    assert_eq!(sent, [json!("low"), json!("high"), Value::Null]);
    let first = of_type(&records, "assistant_message").next().unwrap();
    assert_eq!(first["context_window"], 50_000);
    let context = server.get(&format!("{session}/context?seq={}", first["seq"])).await;
    assert_eq!(context["request"]["reasoning_effort"], "low");
}

#[tokio::test]
async fn settings_are_checked_without_being_saved() {
    let fixture = Fixture::new(Script::new());
    let server = fixture.serve(&[]).await;
    for (options, problem) in [
        (json!({ "model": MODEL }), Value::Null),
        (json!({ "workspace": "absent" }), json!("no_folder")),
        (json!({ "model": "coder" }), json!("model_name")),
        (json!({ "model": "nobody/coder" }), json!("unknown_provider")),
        (json!({ "model": "anthropic/coder" }), json!("not_connected")),
        (json!({ "model": MODEL, "budget": { "micro_usd": 1 } }), json!("no_prices")),
    ] {
        assert_eq!(server.post("/api/settings/check", options).await, json!({ "problem": problem }));
    }
}
