//! Keeping an attempt, another in its place, and taking that back.

use super::*;

#[tokio::test]
async fn a_later_process_keeps_another_instead_and_leaves_the_person_s_edits() {
    let fixture = fixture([attempts(""), keep(FIRST), say("Done."), say("Noted.")], rivals());
    let agent = fixture.agent();
    let first = agent.run("Go").await.unwrap();
    fixture.answer(&first).await;
    agent.shutdown().await;
    fixture.put("shared.txt", &LINES.replace("one", "ONE").replace("eight", "mine"));

    let session = fixture.agent().session(first.id()).await.unwrap();
    let preview = session.keep(Keep { preview: true, ..Keep::new(SECOND) }).await.unwrap();
    assert_eq!(files(&fixture), "ONE a");
    let request =
        Keep { review: Review { plan_id: preview.plan_id.clone(), ..Review::default() }, ..Keep::new(SECOND) };
    assert_eq!(session.keep(request.clone()).await.unwrap(), preview);
    assert_eq!(session.keep(request).await.unwrap().changes, []);
    assert_eq!((files(&fixture), kept(&session, GROUP)), ("One! b".into(), Some(SECOND)));
    assert_eq!(fixture.file("shared.txt").unwrap(), LINES.replace("one", "One!").replace("eight", "mine"));

    for (task, expected) in [(FIRST, vec![]), (SECOND, vec![("b/second.txt", 1, 0), ("shared.txt", 1, 1)])] {
        let changes = session.changes(Scope { sub_agent_task_id: Some(task), ..Scope::default() }).await.unwrap();
        assert_eq!(changes.files.iter().map(|it| (&*it.path, it.added, it.removed)).collect::<Vec<_>>(), expected);
    }
    session.send("And now?").await.unwrap();
    fixture.answer(&session).await;
    let notice = "[Braid] The user kept the work of the sub-agent \"Shout, attempt 2\" (c3), in place of any other at \
        that task. That changed a/first.txt, b/second.txt, shared.txt.";
    assert_has(&fixture.last_request().join("\n"), &[notice]);
}

#[tokio::test]
async fn a_conflict_changes_nothing_until_its_file_is_left_out() {
    let (fixture, session) = ended(rivals()).await;
    fixture.put("shared.txt", &LINES.replace("one", "mine"));
    let refusal = session.keep(Keep::new(FIRST)).await.unwrap_err();
    assert_has(
        &refusal.to_string(),
        &["Nothing was changed. shared.txt: Someone else has since changed the same lines"],
    );
    assert_eq!((files(&fixture), kept(&session, GROUP)), ("mine".into(), None));

    let review = Review { exclude: vec!["shared.txt".into()], ..Review::default() };
    session.keep(Keep { review, ..Keep::new(FIRST) }).await.unwrap();
    assert_eq!((files(&fixture), kept(&session, GROUP)), ("mine a".into(), Some(FIRST)));
}

#[tokio::test]
async fn what_counts_as_kept_follows_undo_redo_rewind_and_revert() {
    let (fixture, session) = ended(rivals()).await;
    let expect = |listing: &str, attempt| assert_eq!((&*files(&fixture), kept(&session, GROUP)), (listing, attempt));
    session.keep(Keep::new(FIRST)).await.unwrap();
    session.undo(Undo::new(GROUP)).await.unwrap();
    expect("one", None);
    session.redo(Undo::new(GROUP)).await.unwrap();
    expect("ONE a", Some(FIRST));
    session.keep(Keep::new(SECOND)).await.unwrap();
    session.undo(Undo::new(SECOND)).await.unwrap();
    expect("ONE a", Some(FIRST));
    session.undo(Undo::new(GROUP)).await.unwrap();
    expect("one", None);
    session.keep(Keep::new(SECOND)).await.unwrap();
    expect("One! b", Some(SECOND));
    assert!(matches!(session.redo(Undo::new(GROUP)).await, Err(Error::Conflict(_))));

    let with_files = |seq| Rewind { files: true, ..Rewind::new(seq) };
    session.rewind(with_files(latest_message(&session))).await.unwrap();
    expect("one", None);
    let rewind = latest(&session, |event| matches!(event, braid_engine::shared::Event::Rewound(_)));
    session.rewind(with_files(rewind)).await.unwrap();
    expect("One! b", Some(SECOND));

    let scope = Scope::default();
    for (file, left) in session.changes(scope).await.unwrap().files.into_iter().zip([Some(SECOND), None]) {
        session.revert_file(Revert { scope, path: file.path, revision: file.revision, hunk: None }).await.unwrap();
        assert_eq!(kept(&session, GROUP), left);
    }
    session.keep(Keep::new(SECOND)).await.unwrap();
    expect("One! b", Some(SECOND));
}

#[tokio::test]
async fn what_the_main_agent_keeps_belongs_to_the_turn_in_which_it_did() {
    let main = [attempts(""), say("Compared."), keep(FIRST), say("Kept."), keep(SECOND), say("Kept.")];
    let fixture = fixture(main, rivals());
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    let mut turns = vec![latest_message(&session)];
    for message in ["Keep the first", "No, the second"] {
        session.send(message).await.unwrap();
        fixture.answer(&session).await;
        turns.push(latest_message(&session));
    }
    let changed = async |turn| session.changes(Scope { turn: Some(turn), ..Scope::default() }).await.unwrap().count;
    let undo = async |turn| {
        let rewind = Rewind { conversation: false, files: true, turn_only: true, ..Rewind::new(turn) };
        session.rewind(rewind).await.unwrap();
        (files(&fixture), kept(&session, GROUP))
    };
    assert_eq!((changed(turns[0]).await, changed(turns[2]).await), (0, 2));
    assert_eq!(undo(turns[0]).await, ("One! b".into(), Some(SECOND)));
    assert_eq!(undo(turns[2]).await, ("ONE a".into(), Some(FIRST)));
    assert_eq!(undo(turns[1]).await, ("one".into(), None));

    // The person's own choice has no turn but that of the card.
    session.keep(Keep::new(SECOND)).await.unwrap();
    assert_eq!(changed(turns[0]).await, 2);
    assert_eq!(undo(turns[0]).await, ("one".into(), None));
}

#[tokio::test]
async fn a_rewind_takes_back_the_keeps_that_came_after_its_message() {
    let (fixture, session) = ended(rivals()).await;
    session.keep(Keep::new(FIRST)).await.unwrap();
    session.send("Something else").await.unwrap();
    fixture.answer(&session).await;
    session.keep(Keep::new(SECOND)).await.unwrap();
    session.rewind(Rewind { files: true, ..Rewind::new(latest_message(&session)) }).await.unwrap();
    assert_eq!((files(&fixture), kept(&session, GROUP)), ("ONE a".into(), Some(FIRST)));
}

#[tokio::test]
async fn a_protected_file_that_nobody_approved_is_set_aside_also_by_a_continuation() {
    let more = call("task", json!({ "description": "More", "prompt": "Add one", "task_id": FIRST }));
    let first = vec![bash("echo {} | tee .mcp.json plain"), say("Ok."), bash("touch more"), say("Ok.")];
    let mut fixture = fixture([attempts(""), keep(FIRST), more, say("Done.")], [first, vec![say("Nothing.")]]);
    fixture.config.defaults.mode = Mode::Full;
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    let left = work(&session, FIRST);
    assert_eq!((files(&fixture), left.left_out), ("one plain".into(), vec![".mcp.json".into()]));
    assert_has(&fixture.results("Go", 2)[0], &["Left out as protected", ".mcp.json"]);
    assert_eq!(std::fs::read_to_string(format!("{}/.mcp.json", left.set_aside_in.unwrap())).unwrap(), "{}\n");

    session.keep(Keep::new(sub_agent(&session, 3))).await.unwrap();
    assert_eq!(files(&fixture), "one more plain");
}

#[tokio::test]
async fn a_line_that_all_attempts_wrote_is_credited_to_the_kept_one() {
    let alike = || vec![edit("one", "ONE"), say("Ok.")];
    let (_fixture, session) = ended([alike(), alike()]).await;
    for attempt in [FIRST, SECOND, FIRST] {
        session.keep(Keep::new(attempt)).await.unwrap();
        let line = session.blame("shared.txt", None).await.unwrap().runs[0];
        let step = session.read(|state| state.agent(attempt).unwrap().steps[0]);
        assert_eq!((line.lines, line.sub_agent_task_id, line.tool_call_id), (1, Some(attempt), Some(step)));
    }
}

#[tokio::test]
async fn an_attempt_s_diff_can_be_read_but_not_reverted() {
    let (_fixture, session) = ended(rivals()).await;
    let scope = Scope { attempt: Some(SECOND), ..Scope::default() };
    let changes = session.changes(scope).await.unwrap();
    assert_eq!((changes.count, changes.added, changes.removed), (2, 2, 1));
    let page = session.diff_page(scope, "shared.txt", 0).await.unwrap();
    assert_eq!(page.rows.iter().take(3).map(|row| &*row.text).collect::<Vec<_>>(), ["one", "One!", "2"]);
    assert_eq!(session.changes(Scope::default()).await.unwrap().count, 0);

    let revert = Revert { scope, path: "shared.txt".into(), revision: page.revision, hunk: None };
    assert!(matches!(session.revert_file(revert).await, Err(Error::Invalid(_))));
    assert!(matches!(session.changes(Scope { attempt: Some(GROUP), ..scope }).await, Err(Error::NotFound(_))));
}

#[tokio::test]
async fn the_person_has_other_models_repeat_a_sub_agent_whose_changes_stay_until_one_is_kept() {
    let [first, second] = rivals();
    let script = Script::new().agent("attempt 1 of 2", first).agent("attempt 2 of 2", second);
    let script = script.agent("Go", [task("Shout", "Improve it"), say("Done.")]);
    let fixture = Fixture::new(script.agent("Improve it", [edit("one", "1").and(write("old", "")), say("Ok.")]));
    fixture.put("shared.txt", LINES);
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;

    let models = vec!["openai-compatible/small".into(), "openai-compatible/large".into()];
    let request = StartAttempts { sub_agent_task_id: Some(CallId(1)), models: models.clone(), ..Default::default() };
    let group = session.start_attempts(request).await.unwrap();
    fixture.answer(&session).await;
    let members: Vec<CallId> = session.read(|state| state.attempts_of(group).collect());
    assert_eq!(
        session.read(|state| members.iter().map(|id| state.agent(*id).unwrap().model.clone()).collect::<Vec<_>>()),
        models
    );
    assert_eq!((files(&fixture), fixture.model.requests_of("Go").len()), ("1 old".into(), 2));
    for (attempt, listing) in members.iter().zip(["ONE a", "One! b"]) {
        session.keep(Keep::new(*attempt)).await.unwrap();
        assert_eq!(files(&fixture), listing);
    }
    session.undo(Undo::new(group)).await.unwrap();
    assert_eq!((files(&fixture), kept(&session, group)), ("1 old".into(), None));
}

#[tokio::test]
async fn new_attempts_at_the_same_brief_take_the_place_of_the_kept_one() {
    let (fixture, session) = ended(rivals()).await;
    session.keep(Keep::new(FIRST)).await.unwrap();
    let request = StartAttempts { sub_agent_task_id: Some(SECOND), attempts: Some(2), ..Default::default() };
    let again = session.start_attempts(request).await.unwrap();
    fixture.answer(&session).await;
    let second = session.read(|state| state.attempts_of(again).last().unwrap());
    let standing = || (files(&fixture), kept(&session, GROUP), kept(&session, again));
    session.keep(Keep::new(second)).await.unwrap();
    assert_eq!(standing(), ("One! b".into(), None, Some(second)));
    session.keep(Keep::new(FIRST)).await.unwrap();
    assert_eq!(standing(), ("ONE a".into(), Some(FIRST), None));
}

#[tokio::test]
async fn keeping_obeys_the_mode() {
    let main = [attempts(""), say("Done."), keep(FIRST), say("Refused."), keep(FIRST), say("Kept.")];
    let fixture = fixture(main, rivals());
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    set_mode(&session, Mode::ReadOnly).await;
    assert!(matches!(session.keep(Keep::new(FIRST)).await, Err(Error::Conflict(_))));
    session.send("Keep it").await.unwrap();
    fixture.answer(&session).await;
    assert_has(&fixture.results("Go", 3)[0], &["read-only"]);

    set_mode(&session, Mode::Ask).await;
    session.send("Keep it").await.unwrap();
    let approval = pending(&session, 1).await[0];
    assert_has(
        &session.read(|state| state.approval(approval).unwrap().request.detail.clone()),
        &["shared.txt", "-one\n+ONE"],
    );
    assert_eq!(files(&fixture), "one");
    session.decide(approval, Verdict::Approve.into()).await.unwrap();
    fixture.answer(&session).await;
    assert_eq!(files(&fixture), "ONE a");
}
