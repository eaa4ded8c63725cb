//! The chat after rewinds, and who wrote each line.

use super::Script;
use crate::model::chat::{Content, describe_rewind, still_stands};
use crate::model::{Status, blame, code};
use braid_shared::AgentId::Task;
use braid_shared::api::Authorship;
use braid_shared::event::{Merge, Rewound, TodoStatus, UserMessage};
use braid_shared::state::{Entry, RewindEntry};
use braid_shared::{ChangeSet, Event, MAIN};
use serde_json::json;
use std::sync::Arc;

impl Script {
    /// Sends a message that the main agent reads at once, and gives its `seq`.
    fn write(&mut self, text: &str) -> u64 {
        self.record(MAIN, Event::UserMessage(UserMessage { text: text.into(), ..Default::default() }));
        let seq = self.session.state.seq;
        self.record(MAIN, Event::InboxRead);
        seq
    }

    fn plan(&mut self, status: &str) {
        self.say(MAIN, "");
        let id = self.call(MAIN, "write_todos", json!({"todos": [{"content": "Read", "status": status}]}));
        self.end(id, false);
    }

    fn rewind(&mut self, before_seq: u64, conversation: bool) -> Arc<RewindEntry> {
        let files = (!conversation).then(ChangeSet::default);
        let rewound = Rewound { before_seq, conversation, turn_only: !conversation, files, takes_back: Vec::new() };
        self.record(MAIN, Event::Rewound(rewound));
        let Some(Entry::Rewound(rewind)) = self.session.state.main.entries.last() else { panic!("no rewind") };
        rewind.clone()
    }

    fn texts(&self, rows: &[usize]) -> Vec<String> {
        let state = &self.session.state;
        let text = |&row: &usize| match self.session.chat.rows[row].content {
            Content::Entry(index) => match &state.main.entries[index] {
                Entry::Input(input) => input.text.to_string(),
                Entry::Reply(reply) => reply.message.text.to_string(),
                Entry::Rewound(rewind) => describe_rewind(rewind, state),
                other => panic!("{other:?}"),
            },
            _ => "…".into(),
        };
        rows.iter().map(text).collect()
    }
}

#[test]
fn a_rewind_folds_rows_away_and_taking_it_back_swaps_them_with_the_later_ones() {
    let mut script = Script::started();
    let second = script.write("Second");
    script.say(MAIN, "Answer");
    let task = script.delegate("A");
    script.end(task, false);
    script.finish();
    let rewind = script.rewind(second, true);
    let marker = script.session.chat.rows.len() - 1;
    script.write("Instead");
    let (chat, state) = (&script.session.chat, &script.session.state);
    assert_eq!(script.texts(&chat.shown), ["Go", "You rewound the conversation", "Instead"]);
    assert_eq!(script.texts(&chat.folded_under(marker)), ["Second", "Answer", "…"]);
    assert!(chat.is_rewound(Task(task), state) && still_stands(&rewind, state));

    script.rewind(rewind.seq, true);
    let (chat, state) = (&script.session.chat, &script.session.state);
    assert_eq!(script.texts(&chat.shown), ["Go", "Second", "Answer", "…", "You took back a rewind"]);
    assert_eq!(script.texts(&chat.folded_under(chat.rows.len() - 1)), ["You rewound the conversation", "Instead"]);
    assert!(chat.folded_under(marker).is_empty());
    assert!(!chat.is_rewound(Task(task), state) && !still_stands(&rewind, state));
    for (index, entry) in state.main.entries.iter().enumerate() {
        if let Entry::Input(input) = entry {
            assert_eq!(chat.is_in_force(index), state.can_rewind_to(input.seq), "{}", input.text);
        }
    }
}

#[test]
fn an_undone_turn_stands_until_it_is_taken_back_and_again_once_that_is() {
    let mut script = Script::started();
    script.finish();
    let undo = script.rewind(1, false);
    let redo = script.rewind(undo.seq, false);
    assert_eq!([&undo, &redo].map(|it| still_stands(it, &script.session.state)), [false, true]);
    script.rewind(redo.seq, false);
    assert_eq!([&undo, &redo].map(|it| still_stands(it, &script.session.state)), [true, false]);
}

#[test]
fn a_heading_forgets_what_was_taken_back() {
    let mut script = Script::started();
    script.plan("in_progress");
    script.step(MAIN, "a");
    let midway = script.write("Also b");
    script.step(MAIN, "b");
    script.plan("completed");
    script.finish();
    let heading = |script: &Script| script.session.chat.group(1).map(|group| (group.todo.status, group.steps));
    let rewind = script.rewind(midway, true);
    assert_eq!(heading(&script), Some((TodoStatus::InProgress, 1)));
    script.rewind(rewind.seq, true);
    assert_eq!(heading(&script), Some((TodoStatus::Completed, 2)));
}

#[test]
fn a_sub_agent_whose_merge_conflicts_is_not_done() {
    let mut script = Script::started();
    script.say(MAIN, "");
    let statuses = [Vec::new(), vec!["a.txt".into()]].map(|conflicts| {
        let task = script.delegate("A");
        let mut result = script.session.state.call(task).unwrap().request.result("Done", false);
        result.merge = Some(Merge { conflicts, ..Merge::default() }.into());
        script.record(MAIN, Event::ToolCallResult(result));
        script.session.status(Task(task))
    });
    assert_eq!(statuses, [Status::Done, Status::Unmerged]);
}

#[test]
fn lines_stand_beside_their_authors_as_far_as_the_page_goes() {
    let mut script = Script::started();
    script.say(MAIN, "");
    let task = script.delegate("<b>");
    let step = script.step(Task(task), "a");
    let by_step = Authorship { lines: 2, tool_call_id: Some(step), sub_agent_task_id: Some(task), guessed: true };
    let runs = [Authorship { lines: 1, ..Authorship::default() }, by_step, by_step];
    let lines: Vec<_> = code::numbered("old\nnew", 1).collect();
    let style = |author: &blame::Author| ("hue-0".into(), format!("#{}", author.step.unwrap()));
    assert_eq!(
        blame::html(&lines, &[], &runs, &script.session.state, &style),
        "<div class=\"run\"><div class=\"author\">No agent</div><div><div class=\"line\" data-n=\"1\">old</div></div></div>\
         <div class=\"run hue-0\"><div class=\"author\"><a dir=\"auto\" href=\"#0\">&lt;b&gt;, step 1</a> \
         <span class=\"tag\">guess</span></div><div><div class=\"line\" data-n=\"2\">new</div></div></div>"
    );
}
