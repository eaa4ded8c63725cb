//! Resolving the conflicts that a worktree's merge left.

use crate::fixture::*;
use braid_engine::shared::api::{ConflictFile, ConflictKind, Resolve, Undo, Unresolve};
use braid_engine::shared::event::Choice;
use braid_engine::{Error, Session};
use braid_testkit::{Script, bash, call, json, say};

/// A session, loaded afresh, whose sub-agent ran `script` in its worktree while a person did `meanwhile`.
async fn after(files: &[(&str, &str)], script: &str, meanwhile: impl Fn(&Fixture)) -> (Fixture, Session) {
    let task = call("task", json!({ "description": "Apart", "prompt": "Work", "isolation": "worktree" }));
    let agents = Script::new().agent("Go", [task, say("Done."), say("Noted.")]);
    let fixture = Fixture::new(agents.agent("Work", [bash(script), say("Ok.").gate("end")]));
    files.iter().for_each(|(path, content)| fixture.put(path, content));
    let agent = fixture.agent();
    let session = agent.run("Go").await.unwrap();
    fixture.model.reached("end").await;
    meanwhile(&fixture);
    fixture.model.release("end");
    fixture.answer(&session).await;
    agent.shutdown().await;
    let session = fixture.agent().session(session.id()).await.unwrap();
    (fixture, session)
}

async fn conflicts(session: &Session) -> Vec<ConflictFile> {
    session.conflicts(sub_agent(session, 0)).await.unwrap().files
}

async fn resolve(session: &Session, file: &ConflictFile, choice: Choice, text: Option<&str>) -> Result<(), Error> {
    let (path, revision, text) = (file.path.clone(), file.revision.clone(), text.map(Into::into));
    session.resolve(Resolve { sub_agent_task_id: sub_agent(session, 0), path, revision, choice, text }).await.map(drop)
}

fn open(session: &Session) -> usize {
    let task = sub_agent(session, 0);
    session.read(|state| state.open_conflicts(task).count())
}

#[tokio::test]
async fn a_person_merges_a_text_takes_that_back_and_takes_a_side() {
    let script = "printf 'theirs\\r\\nb\\r\\nC\\r\\n' > a";
    let (fixture, session) = after(&[("a", "a\r\nb\r\nc\r\n")], script, |f| f.put("a", "ours\r\nb\r\nc\r\n")).await;
    let (task, file) = (sub_agent(&session, 0), conflicts(&session).await.remove(0));
    let marked = "<<<<<<< workspace\r\nours\r\n=======\r\ntheirs\r\n>>>>>>> sub-agent\r\nb\r\nC\r\n";
    assert_eq!((file.kind, file.marked.as_deref()), (ConflictKind::BothChanged, Some(marked)));
    assert!(matches!(resolve(&session, &file, Choice::Merged, Some(marked)).await, Err(Error::Invalid(_))));

    resolve(&session, &file, Choice::Merged, Some("both\nb\nC\n")).await.unwrap();
    assert!(matches!(resolve(&session, &file, Choice::SubAgent, None).await, Err(Error::Conflict(_))));
    assert_eq!((fixture.file("a").unwrap(), open(&session)), ("both\r\nb\r\nC\r\n".into(), 0));

    let reopened = session.unresolve(Unresolve { sub_agent_task_id: task, path: "a".into() }).await.unwrap();
    assert_eq!((reopened.files, open(&session)), (vec![file.clone()], 1));

    resolve(&session, &file, Choice::SubAgent, None).await.unwrap();
    session.send("Go on").await.unwrap();
    fixture.answer(&session).await;
    assert_has(&fixture.last_request().concat(), &["left in a by taking the sub-agent's version"]);
    session.undo(Undo::new(task)).await.unwrap();
    assert_eq!(fixture.file("a").unwrap(), "ours\r\nb\r\nc\r\n");
    session.redo(Undo::new(task)).await.unwrap();
    assert_eq!(fixture.file("a").unwrap(), "theirs\r\nb\r\nC\r\n");
}

#[tokio::test]
async fn a_file_that_has_changed_since_it_was_shown_is_left_alone() {
    let (fixture, session) = after(&[("a", "1\n")], "echo theirs > a", |f| f.put("a", "ours\n")).await;
    let file = conflicts(&session).await.remove(0);
    fixture.put("a", "later\n");
    assert!(matches!(resolve(&session, &file, Choice::SubAgent, None).await, Err(Error::Conflict(_))));
    assert_eq!((fixture.file("a").unwrap(), open(&session)), ("later\n".into(), 1));
}

#[tokio::test]
async fn files_that_cannot_be_merged_as_text_go_to_one_side() {
    let files = [(".env", "KEY=1\n"), ("binary", "\0"), ("deleted", "1"), ("old/edited", "1")];
    let script = "echo KEY=2 > .env; printf '\\0t' > binary; rm deleted; echo 2 | tee old/edited taken";
    let (fixture, session) = after(&files, script, |f| {
        [(".env", "KEY=3\n"), ("binary", "\0o"), ("deleted", "2"), ("taken/inside", "")]
            .iter()
            .for_each(|(path, content)| f.put(path, content));
        std::fs::remove_dir_all(f.path("old")).unwrap();
    })
    .await;
    let files = conflicts(&session).await;
    assert_eq!(
        files.iter().map(|file| (&*file.path, file.kind, file.marked.is_some())).collect::<Vec<_>>(),
        [
            (".env", ConflictKind::BothChanged, false),
            ("binary", ConflictKind::BothChanged, false),
            ("deleted", ConflictKind::DeletedBySubAgent, false),
            ("old/edited", ConflictKind::DeletedInWorkspace, false),
            ("taken", ConflictKind::Blocked, false),
        ]
    );
    assert!(resolve(&session, &files[0], Choice::Merged, Some("KEY=4")).await.is_err());
    assert!(resolve(&session, &files[4], Choice::SubAgent, None).await.is_err());
    for (file, choice) in
        files.iter().zip([Choice::Workspace, Choice::SubAgent, Choice::SubAgent, Choice::SubAgent, Choice::Workspace])
    {
        resolve(&session, file, choice, None).await.unwrap();
    }
    assert_eq!(
        ([".env", "binary", "deleted", "old/edited"].map(|path| fixture.file(path)), open(&session)),
        ([Some("KEY=3\n".into()), Some("\0t".into()), None, Some("2\n".into())], 0)
    );
}
