//! Which turn a row of changes belongs to.

use super::*;
use crate::model::changes::{latest_turn, touched_files, turn_before, writers};
use braid_shared::FileChange;
use braid_shared::api::Scope;
use braid_shared::event::FilesChanged;

fn change(script: &mut Script, agent: AgentId, path: &str) {
    let (call, changes) = (script.step(agent, path), vec![FileChange { path: path.into(), before: None, after: None }]);
    script.record(agent, Event::FilesChanged(FilesChanged { tool_call_id: Some(call), changes, ..Default::default() }));
}

#[test]
fn messages_in_a_row_end_one_turn_and_share_the_next() {
    let mut script = Script::started();
    script.say(MAIN, "Delegating.");
    let task = script.delegate("A");
    script.start(task);
    change(&mut script, Task(task), "a");
    change(&mut script, Task(task), "b");
    script.end(task, false);
    let second = script.session.state.main.entries.len();
    for text in ["More", "And more"] {
        script.record(MAIN, Event::UserMessage(UserMessage { text: text.into(), ..UserMessage::default() }));
    }
    script.record(MAIN, Event::InboxRead);
    change(&mut script, MAIN, "a");

    let state = &script.session.state;
    let turns = [0, second, second + 1, state.main.entries.len()].map(|end| turn_before(state, end));
    assert_eq!(turns, [None, Some(1), None, latest_turn(state)]);
    let count = |turn| touched_files(state, Scope { turn, ..Scope::default() });
    assert_eq!([Some(1), latest_turn(state), None].map(count), [2, 1, 2]);
    assert_eq!([Some(1), latest_turn(state)].map(|turn| writers(state, turn)), [[Task(task)].into(), [MAIN].into()]);
}
