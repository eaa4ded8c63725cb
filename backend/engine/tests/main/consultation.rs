//! Questions to the user, and plan mode.

use crate::fixture::*;
use crate::hooks::{has_sandbox, with_hooks};
use braid_engine::shared::api::Rewind;
use braid_engine::shared::event::{Decision, Verdict};
use braid_engine::shared::{Ask, Event, MAIN, Mode, Outcome, Settings};
use braid_engine::{Error, Session};
use braid_testkit::{Script, Step, bash, call, json, say, task, write};

fn question(text: &str) -> Step {
    call("ask_user", json!({ "question": text, "options": ["Red", "Blue"] }))
}

fn plan(text: &str) -> Step {
    call("propose_plan", json!({ "plan": text }))
}

fn saying(verdict: Verdict, message: &str) -> Decision {
    Decision { message: message.into(), ..verdict.into() }
}

fn asking(script: Script, mode: Mode) -> Fixture {
    let mut fixture = Fixture::new(script);
    (fixture.config.offer_questions, fixture.config.defaults.mode) = (true, mode);
    fixture
}

fn mode(session: &Session) -> Mode {
    session.read(|state| state.settings.mode)
}

async fn set_mode(session: &Session, mode: Mode) {
    session.update_settings(move |settings| Settings { mode, ..settings }).await.unwrap();
}

#[tokio::test]
async fn a_sub_agents_question_waits_through_full_mode_and_a_restart() {
    let script =
        Script::new().agent("Go", [task("A", "Paint"), say("Done.")]).agent("Paint", [question("Which?"), say("Ok.")]);
    let fixture = asking(script, Mode::Sandbox);
    let agent = fixture.agent();
    let session = agent.run("Go").await.unwrap();
    let id = pending(&session, 1).await[0];
    set_mode(&session, Mode::Full).await;
    agent.shutdown().await;

    let session = fixture.agent().session(session.id()).await.unwrap();
    let asked = session.read(|state| state.approval(id).unwrap().clone());
    assert_eq!((asked.agent, asked.settled_at), (sub_agent(&session, 0).into(), None));
    assert_eq!((asked.request.ask, &*asked.request.detail), (Some(Ask::Question), "Which?"));
    assert_eq!(asked.request.options, ["Red".into(), "Blue".into()] as [braid_engine::shared::Text; 2]);
    let edit = Decision { parameters: Some(json!({}).into()), ..Verdict::Edit.into() };
    assert!(matches!(session.decide(id, edit).await, Err(Error::Invalid(_))));
    session.decide(id, saying(Verdict::Respond, "Green")).await.unwrap();
    fixture.answer(&session).await;
    assert_eq!(fixture.results("Paint", 1), ["The user answered: Green"]);
    assert_eq!(session.read(|state| state.approvals.len()), 1);
}

#[tokio::test]
async fn no_answer_to_a_question_grants_anything_or_answers_another() {
    let fixture = asking(Script::new().agent("Go", [question("One?").and(question("Two?")), say("Ok.")]), Mode::Full);
    let session = fixture.run("Go").await;
    let first = pending(&session, 2).await[0];
    session.decide(first, Decision { for_session: true, ..Verdict::Approve.into() }).await.unwrap();
    assert_eq!(session.grants().await.unwrap(), []);
    session.decide(pending(&session, 1).await[0], Verdict::Reject.into()).await.unwrap();
    fixture.answer(&session).await;
    assert_eq!(fixture.results("Go", 1), ["The user gave no answer. Choose sensibly, and say what you chose."; 2]);
}

#[tokio::test]
async fn options_are_read_as_models_send_them_and_stop_withdraws_the_question() {
    let with = |options| call("ask_user", json!({ "question": "Which?", "options": options }));
    let wrong = with(json!(vec!["a"; 21])).and(with(json!("a, b"))).and(call("ask_user", json!({ "question": " " })));
    let odd = with(json!(r#"[{"label": "A"}, 2, " A ", "", {"label": "B", "description": "Drops all data"}]"#));
    let fixture = asking(Script::new().agent("Go", [wrong, odd]), Mode::Sandbox);
    let session = fixture.run("Go").await;
    let id = pending(&session, 1).await[0];
    assert_eq!(session.read(|state| state.approval(id).unwrap().request.options.join("|")), "A|2|B: Drops all data");
    let errors = fixture.results("Go", 1);
    ["`options`", "`options`", "`question`"].iter().zip(&errors).for_each(|(name, error)| assert_has(error, &[name]));
    session.stop(MAIN).await.unwrap();
    assert_eq!(ending(&session).await.0, Outcome::Cancelled);
    assert_eq!(session.read(|state| state.pending_approvals.len()), 0);
}

#[tokio::test]
async fn a_program_that_expects_no_question_never_waits_for_one() {
    let script = || Script::new().agent("Go", [question("Which?").and(plan("Paint.")), say("Ok.")]);
    let unaware = Fixture::new(script());
    unaware.answer(&unaware.run("Go").await).await;
    assert_has(&unaware.results("Go", 1).join("\n"), &["no tool named \"ask_user\"", "this mode needs none"]);

    let mut alone = asking(script(), Mode::Plan);
    alone.config.can_ask = false;
    let session = alone.run("Go").await;
    alone.answer(&session).await;
    assert_has(&alone.results("Go", 1).join("\n"), &["Nobody is there to answer", "Give the plan as your answer"]);
    assert_eq!(mode(&session), Mode::Plan);
}

#[tokio::test]
async fn nothing_changes_a_file_until_the_edited_plan_is_approved() {
    let attempts = write("main", "x").and(bash("echo x > command")).and(task("A", "Help"));
    let main = [attempts, plan("First."), write("early", "x"), plan("Second."), write("late", "x"), say("Done.")];
    let script = Script::new().agent("Go", main).agent("Help", [write("sub", "x"), say("Ok.")]);
    let rewrite = json!({ "hookSpecificOutput": { "updatedInput": { "command": "touch out", "unsandboxed": true } } });
    let mut fixture = with_hooks(script, &[("PreToolUse", "Bash", &format!("touch hook; echo '{rewrite}'"))]);
    fixture.config.defaults.mode = Mode::Plan;
    let session = fixture.run("Go").await;
    session.decide(pending(&session, 1).await[0], saying(Verdict::Reject, "Add tests.")).await.unwrap();
    let second = pending(&session, 1).await[0];
    assert_eq!((mode(&session), fixture.path("").read_dir().unwrap().count()), (Mode::Plan, 1), "only .claude");
    assert_has(&fixture.results("Go", 1)[..2].join("\n"), &["Refused: in plan mode"]);
    assert_eq!(fixture.results("Go", 2), ["The user did not approve the plan. Keep planning. Add tests."]);

    let edit = |plan| Decision { parameters: Some(json!({ "plan": plan }).into()), ..Verdict::Edit.into() };
    assert!(matches!(session.decide(second, edit(" ")).await, Err(Error::Invalid(_))));
    session.decide(second, edit("Mine.")).await.unwrap();
    fixture.answer(&session).await;
    assert_has(&fixture.results("Go", 4)[0], &["Mine.", "Carry out their version"]);
    assert_eq!((mode(&session), fixture.file("late")), (Mode::Sandbox, Some("x".into())));

    // The decision and the new mode are one commit.
    let records = session.records();
    let decided = records.iter().rposition(|record| matches!(record.event, Event::ApprovalResolved(_))).unwrap();
    assert!(records[decided].more && matches!(records[decided + 1].event, Event::SettingsChanged(_)));
}

#[tokio::test]
async fn a_command_reads_in_plan_mode_and_cannot_write() {
    if !has_sandbox() {
        return;
    }
    let fixture = asking(Script::new().agent("Go", [bash("cat a; echo new > a; touch b"), say("Ok.")]), Mode::Plan);
    fixture.put("a", "old\n");
    fixture.answer(&fixture.run("Go").await).await;
    assert_has(&fixture.results("Go", 1)[0], &["old", "propose_plan"]);
    assert_eq!((fixture.file("a"), fixture.file("b")), (Some("old\n".into()), None));
}

#[tokio::test]
async fn an_approved_plan_leads_to_the_last_mode_that_the_user_chose() {
    let cases: [(&[Mode], Mode); 3] =
        [(&[], Mode::Ask), (&[Mode::Full, Mode::ReadOnly, Mode::Plan], Mode::ReadOnly), (&[Mode::Full], Mode::Full)];
    for (meanwhile, expected) in cases {
        let mut fixture = asking(Script::new().agent("Go", [plan("Paint."), say("Done.")]), Mode::Plan);
        fixture.config.mode_after_plan = Some(Mode::Ask);
        let session = fixture.run("Go").await;
        let id = pending(&session, 1).await[0];
        for mode in meanwhile {
            set_mode(&session, *mode).await;
        }
        session.decide(id, Verdict::Approve.into()).await.unwrap();
        fixture.answer(&session).await;
        assert_eq!(mode(&session), expected);
    }
}

#[tokio::test]
async fn going_back_past_the_approval_of_a_plan_returns_to_plan_mode() {
    let fixture = asking(Script::new().agent("Go", [plan("Paint."), say("Done."), say("More.")]), Mode::Plan);
    let agent = fixture.agent();
    let session = agent.run("Go").await.unwrap();
    let first = latest_message(&session);
    session.decide(pending(&session, 1).await[0], Verdict::Approve.into()).await.unwrap();
    fixture.answer(&session).await;
    session.send("And more").await.unwrap();
    fixture.answer(&session).await;
    assert_eq!(mode(&agent.fork(session.id(), first).await.unwrap()), Mode::Plan);

    let mode_after = async |rewind| session.rewind(rewind).await.map(|_| mode(&session)).unwrap();
    assert_eq!(mode_after(Rewind::new(latest_message(&session))).await, Mode::Sandbox);
    assert_eq!(mode_after(Rewind { conversation: false, files: true, ..Rewind::new(first) }).await, Mode::Sandbox);
    assert_eq!(mode_after(Rewind { preview: true, ..Rewind::new(first) }).await, Mode::Sandbox);
    assert_eq!(mode_after(Rewind::new(first)).await, Mode::Plan);
    let rewind = latest(&session, |event| matches!(event, Event::Rewound(_)));
    assert_eq!(mode_after(Rewind::new(rewind)).await, Mode::Sandbox);
}

#[tokio::test]
async fn a_mode_that_only_reads_stops_a_running_command() {
    let waiting = |name: &str| bash(&format!("touch {name}; until [ -e go ]; do sleep 0.01; done; touch late"));
    for reading in [Mode::Plan, Mode::ReadOnly] {
        let main = [task("A", "Help"), say("Done.")];
        let fixture = asking(Script::new().agent("Go", main).agent("Help", [waiting("first"), say("Ok.")]), Mode::Full);
        let session = fixture.run("Go").await;
        fixture.appears("first").await;
        set_mode(&session, reading).await;
        fixture.put("go", "");
        fixture.answer(&session).await;
        assert_has(&fixture.results("Help", 1)[0], &["which stops running commands"]);
        assert_eq!(fixture.file("late"), None);
    }
}
