//! Requests for approval, the words for grants, marked steps and background processes.

use super::Script;
use crate::model::request::{self, Excerpt};
use crate::model::{Status, Tag, Topic, words};
use braid_shared::AgentId::Task;
use braid_shared::event::{
    ApprovalRequested, ApprovalResolved, ProcessEnd, ProcessEnded, ProcessRunning, ToolStarted, Verdict,
};
use braid_shared::{AgentId, ApprovalId, Ask, CallId, Event, Frame, MAIN, Record};
use serde_json::json;

fn request(detail: &str, grants: &[&str]) -> ApprovalRequested {
    let (grant, more_grants) = grants.split_first().unwrap();
    let request = json!({
        "approval_id": "a1", "tool_call_id": "c1", "reason": "", "detail": detail,
        "grant": grant, "more_grants": more_grants,
    });
    serde_json::from_value(request).unwrap()
}

impl Script {
    fn command(&mut self, agent: AgentId, command: &str) -> CallId {
        self.say(agent, "");
        self.call(agent, "bash", json!({"command": command}))
    }

    fn ask(&mut self, tool_call_id: CallId, held: bool) -> ApprovalId {
        let state = &self.session.state;
        let (approval_id, agent) = (state.next_approval_id(), state.call(tool_call_id).unwrap().agent);
        let asked = ApprovalRequested { approval_id, tool_call_id, held, ..request("", &["network"]) };
        self.record(agent, Event::ApprovalRequested(asked));
        approval_id
    }

    fn answer(&mut self, approval_id: ApprovalId, verdict: Verdict) {
        self.record(MAIN, Event::ApprovalResolved(ApprovalResolved { approval_id, answer: verdict.into() }));
    }

    fn run_in_background(&mut self, command: &str) -> CallId {
        let tool_call_id = self.command(MAIN, command);
        self.record(MAIN, Event::ProcessRunning(ProcessRunning { tool_call_id, ports: Vec::new() }));
        self.end(tool_call_id, false);
        tool_call_id
    }

    /// A step's status, marks and ending, and whether the slider has a cross on it.
    fn look(&self, id: CallId) -> (Status, Vec<&'static str>, String, bool) {
        let (session, call) = (&self.session, self.session.state.call(id).unwrap());
        let is_crossed = session.trajectories.of(call.agent).unwrap().failed.contains(&call.step.unwrap());
        (
            session.call_status(call),
            session.marks(call).into_iter().map(Tag::label).collect(),
            session.command_ending(call),
            is_crossed,
        )
    }
}

fn ending(tool_call_id: CallId, cause: ProcessEnd, exit_code: Option<i32>) -> Event {
    Event::ProcessEnded(ProcessEnded { tool_call_id, cause, exit_code, output: "".into() })
}

#[test]
fn a_button_names_all_that_it_allows() {
    let long = "for file in *.tmp; do rm \"$file\"; done";
    let cases: [(&[&str], &str); 6] = [
        (&["host:example.com"], "commands and fetches to reach example.com"),
        (&["command:cd", "command:git add", "command:wc"], "“cd”, “git add” and “wc”"),
        (&["unsandboxed:git add", "unsandboxed:git commit"], "“git add” and “git commit” outside the sandbox"),
        (&["folder:/srv/data", "command:ls"], "reading /srv/data and “ls”"),
        (&[&format!("unsandboxed:{long}")], "exactly this command outside the sandbox"),
        (&["command:\u{202e}mr"], "“\u{fffd}mr”"),
    ];
    for (grants, expected) in cases {
        assert_eq!(words::covered_by(&request(long, grants)), expected);
    }
}

#[test]
fn a_question_names_a_hidden_folder_that_the_same_answer_would_open() {
    let asked = ApprovalRequested { ask: Some(Ask::Network), ..request("ls", &["network", "folder:/srv/data"]) };
    let question = "Give this command the whole network? It would also read /srv/data, which is hidden from agents.";
    assert_eq!(words::ask(&asked, ""), question);
}

#[test]
fn an_excerpt_says_how_long_the_whole_is() {
    let of = |detail: &str, is_diff| request::excerpt(&ApprovalRequested { is_diff, ..request(detail, &["network"]) });
    let excerpt = |text: String, whole: &str| Some(Excerpt { text: format!("{text} …").into(), whole: whole.into() });
    let diff = |lines| format!("--- a\n+++ b\n@@ -0,0 +1 @@\n{}", "+a\n".repeat(lines));

    assert_eq!([of(&"a\n".repeat(6), false), of(&diff(6), true)], [None, None]);
    assert_eq!(of(&"a\n".repeat(7), false), excerpt(["a"; 6].join("\n"), "7 lines"));
    assert_eq!(of(&diff(7), true), excerpt(format!("@@ -0,0 +1 @@{}", "\n+a".repeat(6)), "7 lines"));
    assert_eq!(of(&"@@ -1 +1 @@\n+a\n".repeat(7), true).unwrap().whole, "7 lines");
    assert_eq!(of(&"北".repeat(200), false), excerpt("北".repeat(100), "200 characters"));
}

#[test]
fn the_request_on_show_stays_until_it_is_settled() {
    let mut script = Script::started();
    let call = script.command(MAIN, "npm install");
    let [first, second, third] = [(); 3].map(|()| script.ask(call, true));
    assert_eq!([None, Some(second)].map(|it| script.session.shown_request(it)), [Some(first), Some(second)]);
    script.answer(first, Verdict::Approve);
    assert_eq!(script.session.shown_request(Some(third)), Some(third));
    script.answer(third, Verdict::Approve);
    assert_eq!(script.session.shown_request(Some(third)), Some(second));
}

#[test]
fn a_denied_call_has_not_failed_but_one_that_was_denied_a_host_may_have() {
    let mut script = Script::started();
    let [denied, held] = [false, true].map(|held| {
        let call = script.command(MAIN, "npm install");
        let asked = script.ask(call, held);
        script.answer(asked, Verdict::Reject);
        script.end(call, true);
        call
    });
    assert_eq!(script.look(denied), (Status::Denied, vec!["denied"], "not run".into(), false));
    assert_eq!(script.look(held), (Status::Failed, vec![], "failed".into(), true));
}

#[test]
fn leaving_the_sandbox_marks_the_step_and_every_agent_above_it() {
    let mut script = Script::started();
    script.say(MAIN, "");
    let [parent, sibling] = ["Parent", "Sibling"].map(|name| script.delegate(name));
    script.say(Task(parent), "");
    let child = script.call(Task(parent), "task", json!({"description": "Child", "prompt": "Do it"}));
    let tool_call_id = script.command(Task(child), "git push");
    script.record(Task(child), Event::ToolStarted(ToolStarted { tool_call_id, unsandboxed: true }));
    assert_eq!(script.look(tool_call_id).1, ["unsandboxed"]);
    assert_eq!([child, parent, sibling].map(|id| script.session.has_left_sandbox(Task(id))), [true, true, false]);
}

#[test]
fn a_background_step_stands_where_its_process_does() {
    let cases = [
        (ProcessEnd::Exited, Some(0), Status::Done, "exit 0"),
        (ProcessEnd::Exited, Some(3), Status::Failed, "exit 3"),
        (ProcessEnd::Stopped, None, Status::Cancelled, "stopped"),
        (ProcessEnd::OverLimit, None, Status::Failed, "killed for going over a limit"),
        (ProcessEnd::Interrupted, None, Status::Cancelled, "ended with Braid"),
    ];
    let mut script = Script::started();
    for (cause, exit_code, status, words) in cases {
        let id = script.run_in_background("serve");
        assert_eq!(script.look(id), (Status::Running, vec!["background"], "running in the background".into(), false));
        script.ask(id, true);
        assert_eq!((script.look(id).0, script.session.status(MAIN)), (Status::Waiting, Status::Running));
        script.record(MAIN, ending(id, cause, exit_code));
        assert_eq!(script.look(id), (status, vec!["background"], words.into(), status == Status::Failed));
    }
}

#[test]
fn the_end_of_a_process_redraws_as_much_in_any_session() {
    let announced = |earlier: usize| {
        let mut script = Script::started();
        for _ in 0..earlier {
            let id = script.run_in_background("build");
            script.record(MAIN, ending(id, ProcessEnd::Exited, Some(0)));
        }
        let id = script.run_in_background("serve");
        let event = ending(id, ProcessEnd::Stopped, None);
        let record = Record { seq: script.session.state.seq + 1, at: 0, agent: MAIN, more: false, event };
        let mut changed = Vec::new();
        script.session.apply(&Frame::Record(record.into()), &mut changed);
        assert!(changed.contains(&Topic::Processes) && changed.contains(&Topic::Call(id)));
        changed.len()
    };
    assert_eq!(announced(0), announced(1000));
}
