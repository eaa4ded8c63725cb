//! Sub-agents in worktrees, and merging them back.

use crate::fixture::*;
use braid_engine::Session;
use braid_engine::shared::api::Undo;
use braid_engine::shared::event::Merge;
use braid_testkit::{Script, Step, bash, call, json, say, write};
use std::path::Path;

fn isolated(prompt: &str) -> Step {
    call("task", json!({ "description": prompt, "prompt": prompt, "isolation": "worktree" }))
}

fn fixture(script: Script) -> Fixture {
    let fixture = Fixture::new(script);
    fixture.put("shared.txt", LINES);
    fixture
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
async fn what_is_too_large_to_copy_is_named_to_the_sub_agent_and_its_parent() {
    let attempts = call("task", json!({ "description": "A", "prompt": "Work", "attempts": 2 }));
    let script = Script::new().agent("Go", [isolated("Work").and(attempts), say("Done.")]);
    let fixture = fixture(script.agent("Work", [bash("echo fine").and(bash("test -e data/rows")), say("Ok.")]));
    fixture.put(".gitignore", "data\n");
    std::fs::create_dir(fixture.path("data")).unwrap();
    std::fs::File::create(fixture.path("data/rows")).unwrap().set_len(2 << 30).unwrap();
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;

    let (results, original) = (fixture.results("Work", 1), fixture.path("data"));
    assert_eq!(results[0], "fine\n");
    assert_has(&results[1], &["Too large to be in this copy", original.to_str().unwrap()]);
    for report in fixture.results("Go", 1) {
        assert_has(&report, &["It worked without these ignored paths, which are too large to copy: data."]);
    }
    assert_eq!(merge_of(&session, 0).not_copied, ["data"]);
}

#[tokio::test]
async fn worktrees_survive_a_restart_merge_at_the_end_and_report_conflicts() {
    let fixture = fixture(
        Script::new()
            .agent("Go", [isolated("Early").and(isolated("Late")), say("Done.")])
            .agent("Early", [edit("one", "early"), say("Ok.").gate("early")])
            .agent("Late", [edit("one", "late").and(write("late.txt", "x")), say("Ok.").gate("late")]),
    );
    let agent = fixture.agent();
    let first = agent.run("Go").await.unwrap();
    fixture.model.reached("early").await;
    fixture.model.reached("late").await;
    agent.shutdown().await;
    assert_eq!((fixture.file("shared.txt").unwrap(), fixture.file("late.txt")), (LINES.into(), None));

    let session = fixture.agent().session(first.id()).await.unwrap();
    session.resume().await.unwrap();
    fixture.model.release("early");
    until(&session, |state| statuses(state)[0] == DONE).await;
    fixture.model.release("late");
    fixture.answer(&session).await;
    assert_eq!(
        (fixture.file("shared.txt").unwrap(), fixture.file("late.txt")),
        (LINES.replace("one", "early"), Some("x".into()))
    );
    assert_has(&fixture.results("Go", 1)[1], &["Merge conflict in shared.txt", "late", "were not merged are in"]);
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
    let fixture = fixture(Script::new().agent("Go", [isolated("Work"), say("Done.")]).agent("Work", work));
    fixture.put("old/a", "1");
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    assert_eq!(
        (fixture.file("new/er/a"), fixture.path("old").exists(), merge_of(&session, 0)),
        (Some("x\n".into()), false, Merge::default())
    );
    let runs = session.blame("shared.txt", None).await.unwrap().runs;
    assert_eq!(
        runs.iter().map(|run| (run.lines, run.tool_call_id.map(|call| call.0))).collect::<Vec<_>>(),
        [(1, Some(2)), (7, None)]
    );

    session.undo(Undo::new(sub_agent(&session, 0))).await.unwrap();
    assert_eq!(
        (fixture.file("shared.txt").unwrap(), fixture.file("old/a"), fixture.path("new").exists()),
        (LINES.into(), Some("1".into()), false)
    );
}

#[tokio::test]
async fn the_report_names_the_commits_of_a_sub_agent_and_of_its_own_sub_agents() {
    let commit = |name: &str| bash(&format!("echo > {name}; git add {name}; git commit -qm {name}"));
    let script = Script::new()
        .agent("Go", [isolated("Outer"), say("Done.")])
        .agent("Outer", [commit("outer"), isolated("Inner"), say("Ok.")])
        .agent("Inner", [commit("inner"), say("Ok.")]);
    let mut fixture = fixture(script);
    fixture.config.max_depth = 2;
    let git = |script: &str| {
        let output = std::process::Command::new("sh").args(["-ec", script]).current_dir(fixture.path("")).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    git("git init -q; git config user.name A; git config user.email a@example.com; git add .; git commit -qm First");
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;

    let name = merge_of(&session, 0).commits.unwrap().refs.remove(0);
    assert_has(&fixture.results("Go", 1)[0], &["It made 2 commits", &name]);
    assert_eq!(git(&format!("git log --format=%s {name}")), "inner\nouter\nFirst\n");
    assert_eq!(git("git log --format=%s; git status -s"), "First\n?? inner\n?? outer\n");
}

#[tokio::test]
async fn a_worktree_whose_merge_failed_is_kept_and_its_sub_agent_has_failed() {
    let script = Script::new().agent("Go", [isolated("Work"), say("Done."), call("ls", json!({})), say("Still here.")]);
    let fixture = fixture(script.agent("Work", [write("report.txt", "work"), say("Ok.").gate("end")]));
    let agent = fixture.agent();
    let session = agent.run("Go").await.unwrap();
    fixture.model.reached("end").await;
    let (workspace, away) = (fixture.path("").canonicalize().unwrap(), fixture.sessions().with_file_name("away"));
    std::fs::rename(&workspace, &away).unwrap();
    fixture.model.release("end");
    fixture.answer(&session).await;
    assert_eq!(session.read(statuses), [FAILED]);
    assert_has(&fixture.results("Go", 1)[0], &["could not be merged", "has been deleted or moved"]);
    agent.shutdown().await;

    std::fs::rename(away, workspace).unwrap();
    let session = fixture.agent().session(session.id()).await.unwrap();
    session.send("Look").await.unwrap();
    fixture.answer(&session).await;
    assert_eq!(kept(&merge_of(&session, 0), "report.txt"), "work");
}
