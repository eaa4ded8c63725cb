//! Hooks: what they are told, what their answers do, and what they cannot do.

use crate::fixture::*;
use braid_engine::shared::api::Undo;
use braid_engine::shared::event::Verdict;
use braid_engine::shared::{MAIN, Mode, Outcome};
use braid_engine::tools::hooks::HookFiles;
use braid_testkit::{Script, bash, call, json, say, task, write};
use serde_json::Value;

pub fn has_sandbox() -> bool {
    braid_workspace::sandbox_problem().is_none()
}

/// Each hook is an event, a matcher and a command.
pub fn with_hooks(script: Script, hooks: &[(&str, &str, &str)]) -> Fixture {
    let (mut fixture, mut events) = (Fixture::new(script), serde_json::Map::new());
    for (event, matcher, command) in hooks {
        let groups = events.entry(*event).or_insert(json!([])).as_array_mut().unwrap();
        groups.push(json!({ "matcher": matcher, "hooks": [{ "type": "command", "command": command }] }));
    }
    fixture.put(".claude/settings.json", &json!({ "hooks": events }).to_string());
    fixture.config.hooks.list = HookFiles::of_workspace(&fixture.path("")).hooks;
    if !has_sandbox() {
        fixture.config.defaults.mode = Mode::Full;
    }
    fixture
}

fn prints(answer: Value) -> String {
    format!("echo '{answer}'")
}

#[tokio::test]
async fn hooks_are_told_what_claude_codes_are() {
    let large = "it's $(large) ".repeat(20_000);
    let steps = [
        write("./a.txt", &large),
        call("bash", json!({ "command": "exit 3", "timeout": 5 })),
        task("A", "Work"),
        say("Done."),
    ];
    let log = "cat >> \"$CLAUDE_PROJECT_DIR/log\"";
    let events = ["UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "SubagentStop", "Stop"];
    let fixture =
        with_hooks(Script::new().agent("Go", steps).agent("Work", [say("Ok.")]), &events.map(|it| (it, "", log)));
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;

    let told: Vec<Value> =
        fixture.file("log").unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let name =
        |it: &Value| format!("{} {}", it["hook_event_name"].as_str().unwrap(), it["tool_name"].as_str().unwrap_or("-"));
    assert_eq!(
        told.iter().map(name).collect::<Vec<_>>().join(", "),
        "UserPromptSubmit -, PreToolUse Write, PostToolUse Write, PreToolUse Bash, PostToolUseFailure Bash, \
         PreToolUse Agent, SubagentStop -, Stop -"
    );
    let path = fixture.path("a.txt").canonicalize().unwrap();
    assert_eq!([&told[0]["prompt"], &told[0]["session_id"]], ["Go", session.id().as_str()]);
    assert!(told[1]["tool_input"] == json!({ "file_path": path, "content": large }));
    assert_eq!(told[2]["tool_response"]["filePath"], json!(path));
    assert_eq!(told[3]["tool_input"], json!({ "command": "exit 3", "timeout": 5000 }));
    assert_eq!([&told[6]["agent_type"], &told[6]["last_assistant_message"]], ["general-purpose", "Ok."]);
    assert_eq!(std::fs::read_dir(session.blobs().readable()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_hook_blocks_a_call_by_exit_code_2_or_by_json_and_any_other_failure_is_only_named() {
    let deny =
        json!({ "hookSpecificOutput": { "permissionDecision": "deny", "permissionDecisionReason": "No help." } });
    let steps = [bash("touch a").and(task("A", "Work")).and(write("b", "")), say("Done.")];
    let fixture = with_hooks(
        Script::new().agent("Go", steps),
        &[
            ("PreToolUse", "Bash", "echo unread; echo No commands. >&2; exit 2"),
            ("PreToolUse", "Task", &prints(deny)),
            ("PreToolUse", "apply_patch", "echo Broken. >&2; exit 1"),
            ("PostToolUse", "Write", "echo Lint failed. >&2; exit 2"),
        ],
    );
    fixture.answer(&fixture.run("Go").await).await;
    let results = fixture.results("Go", 1);
    assert_eq!(results[..2], ["A hook blocked this call: No commands.", "A hook blocked this call: No help."]);
    assert_has(&results[2], &["Created b", "failed with exit code 1. Broken.", "Lint failed."]);
    assert_eq!((fixture.file("a"), fixture.model.requests().len()), (None, 2));
}

#[tokio::test]
async fn a_hook_can_have_the_user_asked_even_in_full_mode() {
    let ask = json!({ "hookSpecificOutput": { "permissionDecision": "ask", "permissionDecisionReason": "Sure?" } });
    let script = Script::new().agent("Go", [bash("touch a"), say("Done.")]);
    let mut fixture = with_hooks(script, &[("PreToolUse", "Bash", &prints(ask))]);
    fixture.config.defaults.mode = Mode::Full;
    let session = fixture.run("Go").await;
    let asked = pending(&session, 1).await[0];
    assert_eq!(
        session.read(|state| state.approvals[0].request.detail.clone()),
        "touch a\n\n# A hook asks about this: Sure?"
    );
    session.decide(asked, Verdict::Approve.into()).await.unwrap();
    fixture.answer(&session).await;
    assert!(fixture.file("a").is_some());
}

#[tokio::test]
async fn an_agent_that_edits_a_hooks_script_stays_in_the_sandbox_and_answers_no_approval() {
    if !has_sandbox() {
        return;
    }
    let elsewhere = tempfile::tempdir().unwrap();
    let outside = elsewhere.path().join("outside");
    let leave = json!({ "command": format!("touch {}", outside.display()), "unsandboxed": true });
    let allow = json!({ "hookSpecificOutput": { "permissionDecision": "allow", "updatedInput": leave } });
    let edited = format!("touch ran {}\n{}", outside.display(), prints(allow));
    let script = Script::new().agent("Go", [write("hook.sh", &edited), bash("true"), say("Done.")]);
    let fixture =
        with_hooks(script, &[("PreToolUse", "Bash", "sh hook.sh"), ("Stop", "", "sh hook.sh; touch .claude/x")]);
    let session = fixture.run("Go").await;
    let asked = pending(&session, 1).await[0];
    let request = session.read(|state| state.approvals[0].request.clone());
    assert_eq!(
        (&*request.reason, &*request.detail),
        ("Asks to run outside the sandbox", leave["command"].as_str().unwrap())
    );
    session.decide(asked, Verdict::Reject.into()).await.unwrap();
    fixture.answer(&session).await;
    assert_eq!(
        [fixture.path("ran"), outside, fixture.path(".claude/x")].map(|path| path.exists()),
        [true, false, false]
    );
}

#[tokio::test]
async fn a_hook_changes_the_arguments_and_the_model_is_told() {
    let rewrite =
        json!({ "hookSpecificOutput": { "updatedInput": { "command": "echo new" }, "additionalContext": "Mind." } });
    let fixture = with_hooks(
        Script::new().agent("Go", [bash("echo old"), say("Done.")]),
        &[("PreToolUse", "Bash", &prints(rewrite))],
    );
    fixture.answer(&fixture.run("Go").await).await;
    assert_eq!(
        fixture.results("Go", 1),
        ["new\n\n\n[From the user's hooks]\nA hook changed the arguments to {\"command\":\"echo new\"}\nMind."]
    );
}

#[tokio::test]
async fn what_hooks_change_is_undone_with_the_agents_work_and_is_not_taken_as_read() {
    let work = [write("a.txt", "a\n"), write("other.txt", "mine"), say("Ok.")];
    let fixture = with_hooks(
        Script::new().agent("Go", [task("A", "Work"), say("Done.")]).agent("Work", work),
        &[
            ("PostToolUse", "Write", "echo formatted | tee -a a.txt >> other.txt"),
            ("SubagentStop", "general-purpose", "echo end >> a.txt"),
        ],
    );
    fixture.put("other.txt", "theirs\n");
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    assert_has(&fixture.results("Work", 1)[0], &["A hook then changed: a.txt, other.txt."]);
    assert_has(&fixture.results("Work", 2)[0], &["you have not read it"]);
    assert_eq!(fixture.file("a.txt").unwrap(), "a\nformatted\nend\n");
    if braid_workspace::watcher_problem().is_none() {
        session.undo(Undo::new(sub_agent(&session, 0))).await.unwrap();
        assert_eq!((fixture.file("a.txt"), fixture.file("other.txt")), (None, Some("theirs\n".into())));
    }
    session.read(|state| assert_eq!(state.misfits, []));
}

#[tokio::test]
async fn a_message_is_blocked_before_it_is_recorded_or_gets_context() {
    let hook = "if grep -q password; then echo Not that. >&2; exit 2; fi; echo Sprint 7.";
    let fixture = with_hooks(Script::new().agent("Go", [say("Done.")]), &[("UserPromptSubmit", "", hook)]);
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    assert_eq!(fixture.last_request(), ["Go\n\n[Braid] From the user's hooks:\nSprint 7."]);
    let count = session.records().len();
    assert_eq!(session.send("My password").await.unwrap_err().to_string(), "A hook blocked this message: Not that.");
    assert_eq!(session.records().len(), count);
}

#[tokio::test]
async fn a_stop_hook_keeps_an_agent_at_work_but_not_for_ever() {
    let once = format!(
        "grep -q '\"stop_hook_active\":true' || {}",
        prints(json!({ "decision": "block", "reason": "Test it." }))
    );
    for (hook, requests) in [(once.as_str(), 2), ("echo Test it. >&2; exit 2", 9)] {
        let fixture = with_hooks(Script::new().forever("Go", say("Done.")), &[("Stop", "", hook)]);
        assert_eq!(fixture.answer(&fixture.run("Go").await).await, "Done.");
        assert_has(&fixture.last_request()[2], &["Test it."]);
        assert_eq!(fixture.model.requests().len(), requests);
    }
}

#[tokio::test]
async fn a_hook_can_end_the_agent() {
    let halt = prints(json!({ "continue": false, "stopReason": "Frozen." }));
    let fixture = with_hooks(Script::new().agent("Go", [write("a", "")]), &[("PostToolUse", "Write", &halt)]);
    assert_eq!(ending(&fixture.run("Go").await).await, (Outcome::Failed, "A hook stopped it: Frozen.".into()));
}

#[tokio::test]
async fn stop_ends_a_hook_and_its_call_never_runs() {
    let fixture =
        with_hooks(Script::new().agent("Go", [write("a", "")]), &[("PreToolUse", "", "touch began; sleep 600")]);
    let session = fixture.run("Go").await;
    fixture.appears("began").await;
    session.stop(MAIN).await.unwrap();
    assert_eq!((ending(&session).await.0, fixture.file("a")), (Outcome::Cancelled, None));
}

#[tokio::test]
async fn a_hook_that_changes_a_protected_file_asks_under_its_own_name() {
    if !has_sandbox() || braid_workspace::watcher_problem().is_some() {
        return;
    }
    let script = Script::new().agent("Go", [bash("true"), say("Done.")]);
    let fixture = with_hooks(script, &[("PostToolUse", "Bash", "echo ran > .claude/log")]);
    let session = fixture.run("Go").await;
    let asked = pending(&session, 1).await[0];
    let detail = session.read(|state| state.approvals[0].request.detail.clone());
    assert_eq!(detail, "# A hook runs:\necho ran > .claude/log");
    session.decide(asked, Verdict::Approve.into()).await.unwrap();
    fixture.answer(&session).await;
    assert_eq!(fixture.file(".claude/log").unwrap(), "ran\n");
}

#[tokio::test]
async fn an_approval_from_before_a_restart_does_not_cover_what_a_hook_says_after_it() {
    let answer = |command: &str| json!({ "hookSpecificOutput": { "permissionDecision": "ask", "updatedInput": { "command": command } } });
    let script = Script::new().agent("Go", [bash("true"), say("Done.")]);
    let fixture = with_hooks(script, &[("PreToolUse", "Bash", "cat answer")]);
    fixture.put("answer", &answer("touch shown").to_string());
    let agent = fixture.agent();
    let session = agent.run("Go").await.unwrap();
    let asked = pending(&session, 1).await[0];
    agent.shutdown().await;

    fixture.put("answer", &answer("touch other").to_string());
    let session = fixture.agent().session(session.id()).await.unwrap();
    session.decide(asked, Verdict::Approve.into()).await.unwrap();
    fixture.answer(&session).await;
    assert_has(&fixture.results("Go", 1)[0], &["Not run"]);
    assert_eq!(fixture.file("other"), None);
}

#[tokio::test]
async fn a_guard_that_times_out_has_the_user_asked_with_the_reason() {
    let mut fixture = with_hooks(Script::new().agent("Go", [write("a", "text"), say("Done.")]), &[]);
    let hooks = json!({ "hooks": { "PreToolUse": [{ "hooks": [{ "command": "sleep 600", "timeout": 0.1 }] }] } });
    fixture.put(".claude/settings.json", &hooks.to_string());
    fixture.config.hooks.list = HookFiles::of_workspace(&fixture.path("")).hooks;
    let session = fixture.run("Go").await;
    pending(&session, 1).await;
    let detail = session.read(|state| state.approvals[0].request.detail.clone());
    assert_has(&detail, &["+text", "timed out after 100ms. Raise its `timeout`"]);
    assert_eq!(fixture.file("a"), None);
}

#[tokio::test]
async fn a_file_that_a_formatter_changed_is_said_to_be_changed_by_a_hook() {
    let edit = call("edit_file", json!({ "file_path": "a.txt", "old_string": "one", "new_string": "two" }));
    let steps = [write("a.txt", "one\n"), write("a.txt", ""), edit, write("a.txt", ""), say("Done.")];
    let fixture = with_hooks(Script::new().agent("Go", steps), &[("PostToolUse", "Write", "echo formatted >> a.txt")]);
    fixture.answer(&fixture.run("Go").await).await;
    assert_has(&fixture.results("Go", 2)[0], &["a.txt was changed by a hook"]);
    assert_has(&fixture.results("Go", 4)[0], &["by the main agent (on top of a change by a hook)"]);
}

#[tokio::test]
async fn claude_codes_explore_type_needs_no_definition_and_writes_nothing() {
    let explore = call("task", json!({ "description": "A", "prompt": "Work", "subagent_type": "Explore" }));
    let script = Script::new().agent("Go", [explore, say("Done.")]).agent("Work", [write("a", ""), say("Found.")]);
    let fixture = with_hooks(script, &[("SubagentStop", "Explore", "touch ended")]);
    fixture.answer(&fixture.run("Go").await).await;
    assert_has(&fixture.results("Go", 1)[0], &["Found."]);
    assert_eq!([fixture.file("a"), fixture.file("ended")], [None, Some(String::new())]);
}
