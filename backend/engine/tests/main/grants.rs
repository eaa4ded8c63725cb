//! What allowing a request for the session or the project covers, and taking that back.

use crate::fixture::*;
use braid_engine::shared::api::GrantScope;
use braid_engine::shared::event::{Decision, Verdict};
use braid_engine::shared::{ApprovalId, CallId, Grant, Mode, Settings};
use braid_engine::{Error, Session};
use braid_testkit::{Script, Step, bash, call, json, say, task, write};

fn unsandboxed(command: &str) -> Step {
    call("bash", json!({ "command": command, "unsandboxed": true }))
}

fn for_session() -> Decision {
    Decision { for_session: true, ..Verdict::Approve.into() }
}

/// The waiting requests, each with what allowing it would grant, in the order of that.
fn waiting(session: &Session) -> Vec<(String, ApprovalId)> {
    let mut waiting: Vec<(String, ApprovalId)> = session.read(|state| {
        let grants = |id| state.approval(id).unwrap().request.grants().map(Grant::to_string).collect::<Vec<_>>();
        state.pending_approvals.iter().map(|id| (grants(*id).join(", "), *id)).collect()
    });
    waiting.sort_by_key(|(grants, _)| grants.clone());
    waiting
}

async fn next_request(session: &Session, grants: &str) -> ApprovalId {
    let id = pending(session, 1).await[0];
    assert_eq!(waiting(session), [(grants.into(), id)]);
    id
}

#[tokio::test]
async fn allowing_one_kind_of_command_releases_only_the_siblings_that_need_no_more() {
    let commands = ["git init -q a", "git init -q b", "git init -q c && rm data", "rm data"];
    let tasks = task("A", "Job 0").task("B", "Job 1").task("C", "Job 2").task("D", "Job 3");
    let mut script = Script::new().agent("Go", [tasks, say("Done.")]);
    for (index, command) in commands.into_iter().enumerate() {
        script = script.agent(&format!("Job {index}"), [unsandboxed(command), say("Ok.")]);
    }
    let fixture = Fixture::new(script);
    fixture.put("data", "kept");
    let session = fixture.run("Go").await;
    pending(&session, 4).await;

    session.decide(waiting(&session)[0].1, for_session()).await.unwrap();
    let (grants, left): (Vec<String>, Vec<ApprovalId>) = waiting(&session).into_iter().unzip();
    assert_eq!(grants, ["unsandboxed:git init, unsandboxed:rm", "unsandboxed:rm"]);
    for id in left {
        session.decide(id, Verdict::Reject.into()).await.unwrap();
    }
    fixture.answer(&session).await;
    assert_eq!(["a", "b", "c", "data"].map(|name| fixture.path(name).exists()), [true, true, false, true]);
    let marked = session.read(|state| (5..=8).filter(|id| state.call(CallId(*id)).unwrap().unsandboxed).count());
    assert_eq!(marked, 2);
}

#[tokio::test]
async fn a_grant_covers_its_kind_until_it_is_revoked() {
    let steps = [bash("echo 1"), bash("echo 2"), bash("echo 3 && touch a"), bash("echo 4 > b"), bash("echo 5")];
    let mut fixture = Fixture::new(Script::new().agent("Go", steps.into_iter().chain([say("Done.")])));
    fixture.config.defaults.mode = Mode::Ask;
    // Without a sandbox, the commands would ask to leave it too.
    fixture.config.grants = vec![Grant::Unsandboxed];
    let session = fixture.run("Go").await;
    session.decide(next_request(&session, "command:echo").await, for_session()).await.unwrap();
    session.decide(next_request(&session, "command:touch").await, Verdict::Approve.into()).await.unwrap();
    let redirected = next_request(&session, "command:echo 4 > b").await;

    let [granted] = &session.grants().await.unwrap()[..] else { panic!("one grant") };
    assert_eq!((&granted.grant, granted.scope), (&Grant::Command("echo".into()), GrantScope::Session));
    session.revoke(&granted.id).await.unwrap();
    assert!(matches!(session.revoke(&granted.id).await, Err(Error::NotFound(_))));
    session.decide(redirected, Verdict::Approve.into()).await.unwrap();
    session.decide(next_request(&session, "command:echo").await, Verdict::Reject.into()).await.unwrap();
    fixture.answer(&session).await;
}

#[tokio::test]
async fn a_grant_for_the_project_reaches_its_other_sessions_at_once_and_no_other_workspace() {
    let fixture = Fixture::new(Script::new().agent("Go", [unsandboxed("echo 1"), say("Done.")]));
    let agent = fixture.agent();
    let (first, second) = (agent.run("Go").await.unwrap(), agent.run("Go").await.unwrap());
    fixture.put("other/file", "");
    let workspace = fixture.path("other").to_str().unwrap().into();
    let elsewhere = agent.create(Settings { workspace, ..fixture.config.defaults.clone() }).await.unwrap();
    pending(&second, 1).await;

    let for_project = Decision { for_project: true, ..for_session() };
    first.decide(next_request(&first, "unsandboxed:echo").await, for_project).await.unwrap();
    fixture.answer(&second).await;
    elsewhere.send("Go").await.unwrap();
    next_request(&elsewhere, "unsandboxed:echo").await;

    let [granted] = &first.grants().await.unwrap()[..] else { panic!("one grant") };
    second.revoke(&granted.id).await.unwrap();
    next_request(&agent.run("Go").await.unwrap(), "unsandboxed:echo").await;
}

#[tokio::test]
async fn a_change_of_mode_leaves_no_request_waiting_needlessly() {
    for (mode, content) in [(Mode::Full, Some("x")), (Mode::Sandbox, Some("x")), (Mode::ReadOnly, None)] {
        let mut fixture = Fixture::new(Script::new().agent("Go", [write("a", "x"), say("Done.")]));
        fixture.config.defaults.mode = Mode::Ask;
        let session = fixture.run("Go").await;
        pending(&session, 1).await;
        set_mode(&session, mode).await;
        fixture.answer(&session).await;
        assert_eq!((fixture.file("a").as_deref(), waiting(&session)), (content, vec![]), "{mode:?}");
    }
}

#[tokio::test]
async fn a_request_that_the_new_mode_also_needs_keeps_waiting_and_covers_only_what_it_showed() {
    let fixture = Fixture::new(Script::new().agent("Go", [write(".mcp.json", "{}"), say("Done.")]));
    let session = fixture.run("Go").await;
    let first = next_request(&session, "file:.mcp.json").await;
    set_mode(&session, Mode::Ask).await;
    session.decide(first, for_session()).await.unwrap();
    session.decide(next_request(&session, "tool:write_file").await, Verdict::Approve.into()).await.unwrap();
    fixture.answer(&session).await;
}

#[tokio::test]
async fn the_broad_grant_of_a_version_1_session_holds_and_can_be_revoked() {
    let fixture = Fixture::new(Script::new().answer(|seen| match seen.last_text() {
        "Again" => unsandboxed("echo 1 > a"),
        _ => say("Done."),
    }));
    let events = [
        json!({"type": "session_started", "version": 1, "id": "old", "settings": fixture.config.defaults}),
        json!({"type": "user_message", "text": "Go"}),
        json!({"type": "inbox_read"}),
        json!({"type": "assistant_message"}),
        json!({"type": "tool_call", "tool_call_id": "c1", "tool_name": "bash", "parameters": {"command": "true"}}),
        json!({"type": "approval_requested", "approval_id": "a1", "tool_call_id": "c1", "reason": "", "grant": "unsandboxed", "detail": "true"}),
        json!({"type": "approval_resolved", "approval_id": "a1", "answer": {"decision": "approve", "for_session": true}}),
        json!({"type": "tool_call_result", "tool_call_id": "c1", "tool_name": "bash", "result": "Ok.", "is_error": false}),
        json!({"type": "assistant_message", "text": "Done."}),
    ];
    let lines = (1..).zip(events).map(|(seq, mut event)| {
        (event["seq"], event["at"]) = (json!(seq), json!(seq));
        event.to_string()
    });
    let id = fixture.plant("old", format!("[\n{}\n]\n", lines.collect::<Vec<_>>().join(",\n")).as_bytes());
    let session = fixture.agent().session(&id).await.unwrap();
    session.send("Again").await.unwrap();
    fixture.answer(&session).await;
    assert_eq!(fixture.file("a").as_deref(), Some("1\n"));

    session.revoke(&session.grants().await.unwrap()[0].id).await.unwrap();
    session.send("Again").await.unwrap();
    next_request(&session, "unsandboxed:echo 1 > a").await;
}
