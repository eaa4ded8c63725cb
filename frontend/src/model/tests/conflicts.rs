//! The note on a merge, and the text in which one is edited.

use super::*;
use crate::model::Status;
use crate::model::conflicts::{for_editing, name, overlaps, with_line_endings};
use braid_shared::event::{Choice, Commits, ConflictResolved, Merge, ToolCallResult};

#[test]
fn a_card_names_open_conflicts_until_the_last_is_resolved() {
    let mut script = Script::started();
    script.say(MAIN, "");
    let task = script.delegate("Apart");
    let commits = Commits { count: 2, bundle: "/data/work.bundle".into(), refs: vec!["braid/1a2b".into()] };
    let merge = Merge { conflicts: vec!["a".into(), "b".into()], commits: Some(commits), ..Merge::default() };
    let result = script.session.state.call(task).unwrap().request.result("Done", false);
    script.record(MAIN, Event::ToolCallResult(ToolCallResult { merge: Some(merge.into()), ..result }));

    let mut resolve = |path: &str, choice| {
        let resolved = ConflictResolved { path: path.into(), choice, change_seq: None };
        script.record(Task(task), Event::ConflictResolved(resolved));
        (script.session.status(Task(task)), script.session.ending_note(task).unwrap().text)
    };
    let commits = "Its 2 commits are in your repository as braid/1a2b";
    let open = |file| {
        (Status::Unmerged, format!("These files conflict, and stay as the workspace had them: {file}\n{commits}"))
    };
    assert_eq!(resolve("a", Some(Choice::Workspace)), open("b"));
    assert_eq!(resolve("b", Some(Choice::Merged)), (Status::Done, format!("You resolved 2 conflicts.\n{commits}")));
    assert_eq!(resolve("a", None), open("a"));
    assert_eq!(name(&["a", "b", "c", "d", "e", "f", "g"].map(Into::into)), "a, b, c, d, e and 2 more");
}

#[test]
fn an_edited_text_gets_its_line_endings_back() {
    let marked = "one\r\n<<<<<<< workspace\nmine\r\n=======\ntheirs\r\n>>>>>>> sub-agent\nodd\nlast";
    assert_eq!(
        for_editing(marked).unwrap(),
        "one\n<<<<<<< workspace\nmine\n=======\ntheirs\n>>>>>>> sub-agent\nodd\nlast"
    );
    assert_eq!(with_line_endings("one\nboth\nodd\nlast", marked), "one\r\nboth\r\nodd\nlast");
    assert_eq!(with_line_endings("a\nnew\n", "a\nb\n"), "a\nnew\n");
    assert_eq!(for_editing("a lone\rreturn"), None);
}

#[test]
fn overlaps_are_found_in_utf_16_and_a_stray_marker_counts() {
    let text = "😀\n<<<<<<< workspace\na\n=======\nb\n>>>>>>> sub-agent\nTitle\n=======\n>>>>>>> sub-agent\n";
    assert_eq!(overlaps(text), [3..50, 65..82]);
    assert_eq!(overlaps("Title\n=======\n"), []);
}
