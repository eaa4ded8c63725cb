//! The rows of attempts, and their files side by side.

use super::*;
use crate::model::Status;
use crate::model::attempts::{Attempt, Keeping, Verdict, describe_check};
use braid_shared::event::{AttemptWork, Check, GroupKind, ToolCallResult};
use braid_shared::{FileChange, Usage};

impl Script {
    fn call_with(&mut self, agent: AgentId, arguments: Value, adjust: impl FnOnce(&mut ToolCall)) -> CallId {
        let id = self.session.state.next_call_ids().next().unwrap();
        let mut call = ToolCall::new(id, "task", arguments);
        adjust(&mut call);
        self.record(agent, Event::ToolCall(call));
        id
    }

    /// The user asks for one attempt with each model, and all of them start.
    fn attempts_with(&mut self, models: &[&str], repeats: Option<CallId>) -> (CallId, Vec<CallId>) {
        let arguments = json!({"description": "Faster parser", "prompt": "Go", "sub_agent_task_id": repeats});
        let group = self.call_with(MAIN, arguments, |call| {
            (call.group, call.by_user, call.background) = (Some(GroupKind::Attempts), true, true);
        });
        let mut members = Vec::new();
        for (place, model) in models.iter().enumerate() {
            let arguments = json!({"description": "An attempt", "prompt": "Go"});
            let id = self.call_with(Task(group), arguments, |call| call.member = Some(place));
            self.record(Task(id), Event::AgentStarted(serde_json::from_value(json!({"model": model})).unwrap()));
            members.push(id);
        }
        (group, members)
    }

    fn end_attempt(&mut self, id: CallId, report: &str, work: AttemptWork) {
        let usage = Usage { input: 900, output: 100, micro_usd: Some(80_000), ..Usage::default() };
        let reply = AssistantMessage { text: report.into(), usage, ..Default::default() };
        self.record(Task(id), Event::AssistantMessage(reply));
        let call = self.session.state.call(id).unwrap();
        let result = ToolCallResult { attempt: Some(work.into()), ..call.request.result(report, false) };
        self.record(call.agent, Event::ToolCallResult(result));
    }

    fn keep(&mut self, group: CallId, attempt: CallId) {
        self.record(Task(group), Event::AttemptKept(serde_json::from_value(json!({"task_id": attempt})).unwrap()));
    }

    fn keepings(&self, attempts: &[CallId]) -> Vec<Keeping> {
        attempts.iter().map(|id| self.session.attempt(*id).unwrap().keeping).collect()
    }
}

fn checked(exit_code: i32) -> AttemptWork {
    let check = Check { exit_code: Some(exit_code), output: "".into(), duration_ms: 1200 };
    AttemptWork { added: 31, removed: 12, check: Some(check), ..AttemptWork::default() }
}

/// Files that are created, each with a hash made of one digit, or with none.
fn creating(files: &[(&str, Option<&str>)]) -> AttemptWork {
    let change = |(path, digit): &(&str, Option<&str>)| -> FileChange {
        let after = json!({"hash": digit.map(|digit| digit.repeat(32)), "size": 1, "mode": 420});
        serde_json::from_value(json!({"path": path, "after": after})).unwrap()
    };
    AttemptWork { changes: files.iter().map(change).collect(), ..AttemptWork::default() }
}

#[test]
fn a_row_has_its_model_until_it_has_a_report() {
    let mut script = Script::started();
    let (group, ids) = script.attempts_with(&["test/coder"; 4], None);
    script.end_attempt(ids[0], "## **Stream** the rows.\n\nMore words.", checked(0));
    script.end_attempt(ids[1], "Worker pool", checked(1));
    script.end(ids[2], true);

    let row = |label: &str, verdict, lines, cost: &str, keeping| {
        Some(Attempt { label: label.into(), verdict, lines, cost: cost.into(), keeping })
    };
    assert_eq!(
        ids.iter().map(|id| script.session.attempt(*id)).collect::<Vec<_>>(),
        [
            row("1 · Stream the rows", Verdict::Passed, Some((31, 12)), "$0.08", Keeping::Offered),
            row("2 · Worker pool", Verdict::CheckFailed, Some((31, 12)), "$0.08", Keeping::Offered),
            row("3 · coder", Verdict::Unchecked(Status::Failed), None, "", Keeping::Unavailable),
            row("4 · coder", Verdict::Pending, None, "", Keeping::Unavailable),
        ]
    );
    assert_eq!(script.session.nothing_kept_note(group).unwrap(), "Nothing lands in the workspace until one is kept.");
    assert_eq!(describe_check(&checked(1).check.unwrap()), "exit 1 · 1.2 s");
}

#[test]
fn models_that_differ_stay_in_the_labels() {
    let mut script = Script::started();
    let (_, ids) = script.attempts_with(&["a/small", "b/large"], None);
    script.end_attempt(ids[0], "Done", checked(0));
    let labels: Vec<String> = ids.iter().map(|id| script.session.attempt(*id).unwrap().label).collect();
    assert_eq!(labels, ["1 · small · Done", "2 · large"]);
}

#[test]
fn once_one_is_kept_the_others_are_kept_instead_also_in_a_later_group() {
    let mut script = Script::started();
    let (first, mut ids) = script.attempts_with(&["test/coder"; 2], None);
    let (second, later) = script.attempts_with(&["test/coder"], Some(first));
    ids.extend(later);
    ids.iter().for_each(|id| script.end_attempt(*id, "Done", checked(0)));
    assert_eq!(script.keepings(&ids), [Keeping::Offered; 3]);

    script.keep(first, ids[1]);
    assert_eq!(script.keepings(&ids), [Keeping::Instead, Keeping::Kept, Keeping::Instead]);
    assert_eq!([first, second].map(|group| script.session.nothing_kept_note(group).is_some()), [false, true]);
}

#[test]
fn files_line_up_and_only_known_content_counts_as_the_same() {
    let mut script = Script::started();
    let (_, ids) = script.attempts_with(&["test/coder"; 3], None);
    script.end_attempt(ids[0], "", creating(&[("b", Some("1")), ("huge", None)]));
    script.end_attempt(ids[1], "", creating(&[("a", Some("2")), ("b", Some("2"))]));
    script.end_attempt(ids[2], "", creating(&[("b", Some("1")), ("huge", None)]));

    let files = script.session.compared_files(&ids);
    let cells: Vec<_> = files
        .iter()
        .map(|file| (&*file.path, [0, 1, 2].map(|at| (file.changes[at].is_some(), file.same_as(at)))))
        .collect();
    assert_eq!(
        cells,
        [
            ("a", [(false, None), (true, None), (false, None)]),
            ("b", [(true, None), (true, None), (true, Some(0))]),
            ("huge", [(true, None), (false, None), (true, None)]),
        ]
    );
}

#[test]
fn a_step_that_keeps_an_attempt_names_it() {
    let mut script = Script::started();
    let (group, ids) = script.attempts_with(&["test/coder"; 2], None);
    script.say(MAIN, "");
    let calls = [ids[1], group].map(|id| script.call(MAIN, "keep_attempt", json!({"task_id": id})));
    let subjects = calls.map(|id| script.session.subject(script.session.state.call(id).unwrap()));
    assert_eq!(subjects, ["attempt 2 of Faster parser", ""]);
}
