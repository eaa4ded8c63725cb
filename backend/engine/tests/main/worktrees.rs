//! Sub-agents in worktrees, and merging them back.

use crate::rig::*;
use braid_engine::Session;
use braid_engine::shared::api::Undo;
use braid_engine::shared::event::Merge;
use braid_testkit::{Script, Step, bash, call, json, say, write};
use std::path::Path;

fn isolated(prompt: &str) -> Step {
    call("task", json!({ "description": prompt, "prompt": prompt, "isolation": "worktree" }))
}

fn rig(script: Script) -> Rig {
    let mut rig = Rig::new(script);
    rig.config.offer_worktrees = true;
    rig.put("shared.txt", LINES);
    rig
}

fn merge_of(session: &Session, index: usize) -> Merge {
    session.read(|state| {
        Merge::clone(state.call(state.sub_agents[index]).unwrap().result.as_ref().unwrap().merge.as_ref().unwrap())
    })
}

fn kept(merge: &Merge, name: &str) -> String {
    std::fs::read_to_string(Path::new(&**merge.kept_in.as_ref().unwrap()).join(name)).unwrap()
}

#[tokio::test]
async fn worktrees_survive_a_restart_merge_at_the_end_and_report_conflicts() {
    let rig = rig(Script::new()
        .agent("Go", [isolated("Early").and(isolated("Late")), say("Done.")])
        .agent("Early", [edit("one", "early"), say("Ok.").gate("early")])
        .agent("Late", [edit("one", "late").and(write("late.txt", "x")), say("Ok.").gate("late")]));
    let agent = rig.agent();
    let first = agent.run("Go").await.unwrap();
    rig.model.reached("early").await;
    rig.model.reached("late").await;
    agent.shutdown().await;
    assert_eq!((rig.file("shared.txt").unwrap(), rig.file("late.txt")), (LINES.into(), None));

    let session = rig.agent().session(first.id()).await.unwrap();
    session.resume().await.unwrap();
    rig.model.release("early");
    until(&session, |state| statuses(state)[0] == DONE).await;
    rig.model.release("late");
    rig.answer(&session).await;
    assert_eq!(
        (rig.file("shared.txt").unwrap(), rig.file("late.txt")),
        (LINES.replace("one", "early"), Some("x".into()))
    );
    assert_has(&rig.results("Go", 1)[1], &["Merge conflict in shared.txt", "late", "were not merged are in"]);
    assert_eq!(std::fs::read_dir(session.blobs().dir().join("worktrees")).unwrap().count(), 0);
    let merge = merge_of(&session, 1);
    assert_eq!(
        (kept(&merge, "shared.txt"), merge.conflicts),
        (LINES.replace("one", "late"), vec!["shared.txt".into()])
    );
}

#[tokio::test]
async fn a_merge_can_be_traced_to_its_steps_and_undone() {
    let work = [edit("one", "ONE"), bash("mkdir -p new/er; echo x > new/er/a; rm -r old"), say("Ok.")];
    let rig = rig(Script::new().agent("Go", [isolated("Work"), say("Done.")]).agent("Work", work));
    rig.put("old/a", "1");
    let session = rig.run("Go").await;
    rig.answer(&session).await;
    assert_eq!(
        (rig.file("new/er/a"), rig.path("old").exists(), merge_of(&session, 0)),
        (Some("x\n".into()), false, Merge::default())
    );
    let runs = session.blame("shared.txt", None).await.unwrap().runs;
    assert_eq!(
        runs.iter().map(|run| (run.lines, run.tool_call_id.map(|call| call.0))).collect::<Vec<_>>(),
        [(1, Some(2)), (7, None)]
    );

    session.undo(Undo::new(sub_agent(&session, 0))).await.unwrap();
    assert_eq!(
        (rig.file("shared.txt").unwrap(), rig.file("old/a"), rig.path("new").exists()),
        (LINES.into(), Some("1".into()), false)
    );
}

#[tokio::test]
async fn a_worktree_whose_merge_failed_is_kept_and_its_sub_agent_has_failed() {
    let script = Script::new().agent("Go", [isolated("Work"), say("Done."), call("ls", json!({})), say("Still here.")]);
    let rig = rig(script.agent("Work", [write("report.txt", "work"), say("Ok.").gate("end")]));
    let agent = rig.agent();
    let session = agent.run("Go").await.unwrap();
    rig.model.reached("end").await;
    let (workspace, away) = (rig.path("").canonicalize().unwrap(), rig.sessions().with_file_name("away"));
    std::fs::rename(&workspace, &away).unwrap();
    rig.model.release("end");
    rig.answer(&session).await;
    assert_eq!(session.read(statuses), [FAILED]);
    assert_has(&rig.results("Go", 1)[0], &["could not be merged", "has been deleted or moved"]);
    agent.shutdown().await;

    std::fs::rename(away, workspace).unwrap();
    let session = rig.agent().session(session.id()).await.unwrap();
    session.send("Look").await.unwrap();
    rig.answer(&session).await;
    assert_eq!(kept(&merge_of(&session, 0), "report.txt"), "work");
}

#[tokio::test]
async fn isolation_is_refused_where_it_was_not_offered() {
    let apart = call("task", json!({ "description": "A", "prompt": "Apart", "isolation": "worktree" }));
    let rig = Rig::new(Script::new().agent("Go", [apart, say("Done.")]));
    let session = rig.run("Go").await;
    rig.answer(&session).await;
    assert_eq!(session.read(statuses), [FAILED]);
    assert_has(&rig.results("Go", 1)[0], &["`isolation` is not offered"]);
}
