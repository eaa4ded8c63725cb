//! Reviewing changes: what each scope shows, reverts, and comments on lines.

use crate::fixture::*;
use braid_engine::shared::api::{ChangedFile, Comment, DiffPage, Revert, Rewind, RowKind, Scope, Undo};
use braid_engine::shared::{CallId, MAIN};
use braid_engine::{Error, Session};
use braid_testkit::{Script, bash, say, task, write};

const ALL: Scope = Scope { turn: None, sub_agent_task_id: None, main_agent: false, attempt: None };

fn of_sub_agent(session: &Session, index: usize) -> Scope {
    ALL.with_agent(Some(sub_agent(session, index).into()))
}

async fn changed_lines(session: &Session, scope: Scope, path: &str) -> Vec<String> {
    let rows = session.diff_page(scope, path, 0).await.unwrap().rows;
    let signed = rows.iter().filter_map(|row| match row.kind {
        RowKind::Added => Some(format!("+{}", row.text)),
        RowKind::Removed => Some(format!("-{}", row.text)),
        RowKind::Same | RowKind::Gap => None,
    });
    signed.collect()
}

async fn revert(session: &Session, path: &str, hunk: Option<usize>) -> Revert {
    let DiffPage { revision, rows } = session.diff_page(ALL, path, 0).await.unwrap();
    let hunk = hunk.map(|at| rows.into_iter().filter_map(|row| row.hunk).nth(at).unwrap());
    Revert { scope: ALL, path: path.into(), revision, hunk }
}

/// A changes the first line, then B the last, then the user one between, and in a second turn Main another.
async fn edited_in_turn() -> (Fixture, Session, [u64; 2]) {
    let main = [task("A", "First"), task("B", "Second"), say("Done."), edit("3", "three"), say("Done."), say("Noted.")];
    let fixture = Fixture::new(
        Script::new()
            .agent("Go", main)
            .agent("First", [edit("one", "ONE"), say("Ok.")])
            .agent("Second", [edit("eight", "EIGHT"), say("Ok.")]),
    );
    fixture.put("shared.txt", LINES);
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    let first = latest_message(&session);
    fixture.put("shared.txt", &fixture.file("shared.txt").unwrap().replace('5', "mine"));
    session.send("More").await.unwrap();
    fixture.answer(&session).await;
    let turns = [first, latest_message(&session)];
    (fixture, session, turns)
}

#[tokio::test]
async fn each_scope_has_its_own_lines_and_none_has_the_users() {
    let (_fixture, session, turns) = edited_in_turn().await;
    let lines = async |scope| changed_lines(&session, scope, "shared.txt").await;
    assert_eq!(lines(ALL).await, ["-one", "+ONE", "-3", "+three", "-eight", "+EIGHT"]);
    assert_eq!(lines(of_sub_agent(&session, 0)).await, ["-one", "+ONE"]);
    assert_eq!(lines(ALL.with_agent(Some(MAIN))).await, ["-3", "+three"]);
    assert_eq!(lines(Scope { turn: Some(turns[0]), ..ALL }).await, ["-one", "+ONE", "-eight", "+EIGHT"]);
    assert_eq!(lines(Scope { turn: Some(turns[1]), ..ALL }).await, ["-3", "+three"]);

    session.undo(Undo::new(sub_agent(&session, 0))).await.unwrap();
    assert_eq!(lines(ALL).await, ["-3", "+three", "-eight", "+EIGHT"]);
    assert_eq!(session.changes(of_sub_agent(&session, 0)).await.unwrap().count, 0);
    session.redo(Undo::new(sub_agent(&session, 0))).await.unwrap();
    assert_eq!(lines(of_sub_agent(&session, 0)).await, ["-one", "+ONE"]);
}

#[tokio::test]
async fn a_revert_keeps_later_edits_refuses_a_stale_view_can_be_taken_back_and_is_told() {
    let (fixture, session, turns) = edited_in_turn().await;
    let text = || fixture.file("shared.txt").unwrap();
    fixture.put("shared.txt", &text().replace('6', "unrecorded"));
    let first_hunk = revert(&session, "shared.txt", Some(0)).await;
    let record = session.revert_file(first_hunk.clone()).await.unwrap();
    assert_eq!(text(), "one\n2\nthree\n4\nmine\nunrecorded\n7\nEIGHT\n");
    assert_has(&session.revert_file(first_hunk).await.unwrap_err().to_string(), &["has changed since it was shown"]);

    session.take_back_revert(record).await.unwrap();
    assert!(matches!(session.take_back_revert(record).await, Err(Error::NotFound(_))));
    assert_eq!(changed_lines(&session, of_sub_agent(&session, 0), "shared.txt").await, ["-one", "+ONE"]);

    let before = text();
    fixture.put("shared.txt", &before.replace("EIGHT", "my eight"));
    let refused = session.revert_file(revert(&session, "shared.txt", None).await).await.unwrap_err();
    assert_has(&refused.to_string(), &["Nothing was changed", "the same lines"]);
    assert_eq!(text(), before.replace("EIGHT", "my eight"));

    // What is left of a turn after one of its hunks was reverted can still be undone.
    fixture.put("shared.txt", &before);
    session.revert_file(revert(&session, "shared.txt", Some(0)).await).await.unwrap();
    session
        .rewind(Rewind { conversation: false, files: true, turn_only: true, ..Rewind::new(turns[0]) })
        .await
        .unwrap();
    assert_eq!(text(), "one\n2\nthree\n4\nmine\nunrecorded\n7\neight\n");

    session.send("Well?").await.unwrap();
    fixture.answer(&session).await;
    assert_has(&fixture.last_request().concat(), &["The user took back changes to: shared.txt."]);
}

#[tokio::test]
async fn every_kind_of_change_is_listed_and_reverted() {
    let script = "rm gone; mv old moved; chmod 755 mode; printf '\\0b' > binary; ln -s mode link; echo > brief";
    let steps = [bash(script), bash("rm brief; echo more >> moved"), write("deep/er/new", "new\n"), say("Done.")];
    let fixture = Fixture::new(Script::new().agent("Go", steps));
    let start = [("gone", "gone\n"), ("old", "old\n"), ("mode", "mode\n"), ("binary", "\0a")];
    start.iter().for_each(|(name, text)| fixture.put(name, text));
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;

    let files = session.changes(ALL).await.unwrap().files;
    let describe = |file: &ChangedFile| {
        let ChangedFile { path, status, renamed_from, opaque, added, removed, .. } = file;
        format!("{path} {status:?} {renamed_from:?} {opaque:?} {} +{added} -{removed}", file.old_mode.is_some())
    };
    assert_eq!(
        files.iter().map(describe).collect::<Vec<_>>(),
        [
            "binary Changed None Some(Binary) false +0 -0",
            "deep/er/new Created None None false +1 -0",
            "gone Deleted None None false +0 -1",
            "link Created None Some(Link) false +0 -0",
            "mode Changed None None true +0 -0",
            "moved Changed Some(\"old\") None false +1 -0",
        ]
    );
    for file in files {
        session.revert_file(Revert { scope: ALL, path: file.path, revision: file.revision, hunk: None }).await.unwrap();
    }
    assert_eq!(session.changes(ALL).await.unwrap().files, []);
    assert_eq!(start.map(|(name, _)| fixture.file(name).unwrap()), start.map(|(_, text)| text));
    assert_eq!(std::fs::read_dir(fixture.path("")).unwrap().count(), start.len());
}

#[tokio::test]
async fn comments_reach_a_running_an_ended_and_the_main_agent_once_or_not_at_all() {
    let fixture = Fixture::new(
        Script::new()
            .agent("Go", [task("A", "First"), task("B", "Second"), say("Done."), say("Noted."), say("Noted.")])
            .agent("First", [write("a", "a\n"), say("Wrote a."), say("Fixed a.")])
            .agent("Second", [write("b", "b\n"), read("b").gate("held"), say("Fixed b.")]),
    );
    let session = fixture.run("Go").await;
    fixture.model.reached("held").await;
    let comment = async |path: &str| {
        let row = session.diff_page(ALL, path, 0).await.unwrap().rows.remove(0);
        let text = format!("About {path}").into();
        Comment {
            id: path.into(),
            path: path.into(),
            line: row.number,
            code: row.text,
            tool_call_id: row.tool_call_id,
            text,
        }
    };
    let for_main = Comment { id: "c".into(), path: "c".into(), text: "About c".into(), ..Comment::default() };
    let comments = vec![comment("a").await, comment("b").await, for_main.clone()];

    let seq = session.read(|state| state.seq);
    let unknown = Comment { id: "d".into(), tool_call_id: Some(CallId(99)), ..for_main };
    assert!(matches!(session.send_comments([&comments[..], &[unknown]].concat()).await, Err(Error::NotFound(_))));
    assert_eq!(session.read(|state| state.seq), seq);

    session.send_comments(comments.clone()).await.unwrap();
    session.send_comments(comments).await.unwrap();
    fixture.model.release("held");
    fixture.answer(&session).await;
    let heard = |agent| {
        fixture.model.requests_of(agent).pop().unwrap().messages.into_iter().map(|it| it.text).collect::<String>()
    };
    assert_has(&heard("First"), &["Wrote a.", "a:1\n> a\n\nAbout a"]);
    let counts = |agent| ["About a", "About b", "About c"].map(|text| heard(agent).matches(text).count());
    assert_eq!([counts("First"), counts("Second")], [[1, 0, 0], [0, 1, 0]]);
    assert_eq!(counts("Go")[2], 1);
    assert_eq!(session.read(statuses), [DONE; 3]);
}

#[tokio::test]
async fn a_new_file_goes_with_its_last_hunk_but_not_with_anothers_lines() {
    let steps = [write("shared.txt", "one\n"), task("A", "First"), say("Done.")];
    let fixture = Fixture::new(Script::new().agent("Go", steps).agent("First", [edit("one", "one\ntwo"), say("Ok.")]));
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    let mains = Revert { scope: ALL.with_agent(Some(MAIN)), ..revert(&session, "shared.txt", None).await };
    assert_has(&session.revert_file(mains).await.unwrap_err().to_string(), &["someone else has since added to it"]);
    session.revert_file(revert(&session, "shared.txt", Some(0)).await).await.unwrap();
    assert_eq!(fixture.file("shared.txt"), None);
}

#[tokio::test]
async fn a_files_diff_follows_a_move_and_is_not_taken_for_that_of_a_copy() {
    let steps = [bash("cp old.txt a.txt && mv old.txt b.txt"), bash("echo two | tee -a a.txt b.txt"), say("Done.")];
    let fixture = Fixture::new(Script::new().agent("Go", steps));
    fixture.put("old.txt", "one\n");
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    assert_eq!(changed_lines(&session, ALL, "a.txt").await, ["+two"]);
    assert_eq!(changed_lines(&session, ALL, "b.txt").await, ["+one", "+two"]);
    assert!(changed_lines(&session, ALL, "old.txt").await.is_empty());
}
