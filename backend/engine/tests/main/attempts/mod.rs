//! One brief run several times, and keeping the best.

mod keeping;

use crate::fixture::*;
use braid_engine::shared::api::{Keep, Retry, Revert, Review, Rewind, Scope, SendMessage, StartAttempts, Undo};
use braid_engine::shared::event::{AttemptWork, Verdict};
use braid_engine::shared::{CallId, Mode, State};
use braid_engine::{Error, Session};
use braid_testkit::{Script, Step, bash, call, json, say, task, write};

/// The main agent's first call, and the members that follow it.
const GROUP: CallId = CallId(1);
const FIRST: CallId = CallId(2);
const SECOND: CallId = CallId(3);

const COMMIT: &str = "git add -A; git -c user.name=A -c user.email=a@example.com commit -qm";

fn attempts(check: &str) -> Step {
    call("task", json!({ "description": "Shout", "prompt": "Improve it", "attempts": 2, "check": check }))
}

fn keep(task: CallId) -> Step {
    call("keep_attempt", json!({ "task_id": task }))
}

fn fixture(main: impl IntoIterator<Item = Step>, [first, second]: [Vec<Step>; 2]) -> Fixture {
    let script = Script::new().agent("attempt 1 of 2", first).agent("attempt 2 of 2", second).agent("Go", main);
    let fixture = Fixture::new(script);
    fixture.put("shared.txt", LINES);
    fixture
}

/// Both change the first line, and each makes a file of its own.
fn rivals() -> [Vec<Step>; 2] {
    [
        vec![edit("one", "ONE").and(write("a/first.txt", "1\n")), say("Capitals.")],
        vec![edit("one", "One!").and(write("b/second.txt", "2\n")), say("A mark.")],
    ]
}

async fn ended(rivals: [Vec<Step>; 2]) -> (Fixture, Session) {
    let fixture = fixture([attempts(""), say("Done."), say("Noted."), say("Noted.")], rivals);
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    (fixture, session)
}

/// The first line of the shared file, and all else in the workspace.
fn files(fixture: &Fixture) -> String {
    let entries = std::fs::read_dir(fixture.path("")).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<String> = entries.filter(|name| name != "shared.txt").collect();
    names.sort();
    names.insert(0, fixture.file("shared.txt").unwrap().lines().next().unwrap().into());
    names.join(" ")
}

/// As the page would find it, from the records alone.
fn kept(session: &Session, group: CallId) -> Option<CallId> {
    let state = State::from_records(&session.records());
    assert_eq!(state.misfits, []);
    state.group(group).unwrap().kept
}

fn work(session: &Session, task: CallId) -> AttemptWork {
    session.read(|state| state.attempt_work(task).unwrap().clone())
}

fn paths(session: &Session, task: CallId) -> Vec<String> {
    work(session, task).changes.iter().map(|change| change.path.to_string()).collect()
}

fn copies(session: &Session) -> usize {
    let entries = std::fs::read_dir(session.blobs().dir().join("worktrees")).unwrap();
    entries.filter(|entry| entry.as_ref().unwrap().file_name().to_str().unwrap().parse::<CallId>().is_ok()).count()
}

fn git(fixture: &Fixture, script: &str) -> String {
    let output = std::process::Command::new("sh").args(["-ec", script]).current_dir(fixture.path("")).output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

fn checks_begun(state: &State) -> usize {
    let checks = state.sub_agents.iter().filter_map(|task| state.last_check(state.agent(*task)?));
    checks.filter(|check| check.started_at.is_some()).count()
}

#[tokio::test]
async fn attempts_are_checked_and_compared_and_only_the_kept_one_lands() {
    let check = "echo litter > litter.txt; echo more >> shared.txt; grep ONE shared.txt || { echo quiet; exit 3; }";
    let main = [attempts(check), keep(FIRST).gate("choose").and(bash("head -1 shared.txt")), keep(FIRST), say("Done.")];
    let fixture = fixture(main, rivals());
    let session = fixture.run("Go").await;
    fixture.model.reached("choose").await;
    assert_eq!(files(&fixture), "one");
    fixture.model.release("choose");
    fixture.answer(&session).await;

    let comparison = "No attempt's work is in the workspace yet. To keep one, call keep_attempt with its task_id.\n\n\
        Attempt 1, task_id c2, openai-compatible/main: finished.\nChanges: +2 -1 in a/first.txt, shared.txt.\n\
        The check passed.\nReport: Capitals.\n\n\
        Attempt 2, task_id c3, openai-compatible/main: finished.\nChanges: +2 -1 in b/second.txt, shared.txt.\n\
        The check failed: quiet\n[Exit code 3.]\nReport: A mark.";
    assert_eq!(fixture.results("Go", 1), [comparison]);
    assert_eq!(fixture.results("Go", 2), ["Kept c2. Files changed: a/first.txt, shared.txt.", "ONE\n"]);
    assert_eq!(fixture.results("Go", 3), ["c2 was kept already. Nothing changed."]);
    assert_eq!((files(&fixture), kept(&session, GROUP), copies(&session)), ("ONE a".into(), Some(FIRST), 0));
    assert_eq!(fixture.file("shared.txt").unwrap(), LINES.replace("one", "ONE"));
}

#[tokio::test]
async fn an_attempt_that_waits_in_the_queue_starts_from_the_same_files() {
    let look = || vec![bash("cat shared.txt").gate("look"), say("Seen.")];
    let mut fixture = fixture([attempts(""), say("Done.")], [look(), look()]);
    fixture.config.max_parallel = 1;
    let session = fixture.run("Go").await;
    fixture.model.reached("look").await;
    fixture.put("shared.txt", "edited\n");
    fixture.model.release("look");
    fixture.answer(&session).await;
    assert_eq!(fixture.results("attempt 2 of 2", 1), [LINES]);
}

#[tokio::test]
async fn stopped_and_failed_attempts_land_nothing_and_can_still_be_kept() {
    let [mut failing, checked] = rivals();
    failing[1] = say("").fail(400, 9);
    let fixture = fixture([attempts("touch litter; sleep 600"), say("Done.")], [failing, checked]);
    let session = fixture.run("Go").await;
    until(&session, |state| checks_begun(state) == 1 && statuses(state)[1] == FAILED).await;
    assert!(matches!(session.keep(Keep::new(SECOND)).await, Err(Error::Conflict(_))));
    session.stop(GROUP).await.unwrap();
    fixture.answer(&session).await;
    assert_eq!(
        (session.read(statuses), files(&fixture), copies(&session)),
        (vec![CANCELLED, FAILED, CANCELLED], "one".into(), 0)
    );
    assert_has(&fixture.results("Go", 1)[0], &["The user stopped these attempts.", "The check did not run to its end"]);

    session.keep(Keep::new(SECOND)).await.unwrap();
    assert_eq!(files(&fixture), "One! b");
}

#[tokio::test]
async fn a_check_that_was_interrupted_runs_again_on_the_attempt_s_own_files() {
    let check = "touch litter; sleep 600";
    let mut fixture = fixture([attempts(check), say("Done.")], rivals());
    let agent = fixture.agent();
    let first = agent.run("Go").await.unwrap();
    let copy = |task: CallId| first.blobs().dir().join(format!("worktrees/{task}/tree"));
    for attempt in [FIRST, SECOND] {
        fixture.appears(copy(attempt).join("litter").to_str().unwrap()).await;
    }
    agent.shutdown().await;

    fixture.config.interrupt_on = vec!["bash".into()];
    let session = fixture.agent().session(first.id()).await.unwrap();
    session.resume().await.unwrap();
    for approval in pending(&session, 2).await {
        let parameters = Some(json!({ "command": "test ! -e litter" }).into());
        session
            .decide(approval, braid_engine::shared::event::Decision { parameters, ..Verdict::Edit.into() })
            .await
            .unwrap();
    }
    fixture.answer(&session).await;
    assert_eq!([FIRST, SECOND].map(|task| work(&session, task).check.unwrap().exit_code), [Some(0), Some(0)]);
    assert_eq!(paths(&session, FIRST), ["a/first.txt", "shared.txt"]);
}

#[tokio::test]
async fn an_attempt_that_gets_a_message_during_its_check_goes_on_without_the_check_s_files() {
    let first = vec![write("a", "1"), say("Ok."), bash("ls; touch b"), say("Ok again.")];
    let mut fixture = fixture([attempts("touch litter"), say("Done.")], [first, vec![say("").fail(400, 9)]]);
    fixture.config.interrupt_on = vec!["bash".into()];
    let session = fixture.run("Go").await;
    let approve = async || session.decide(pending(&session, 1).await[0], Verdict::Approve.into()).await.unwrap();
    pending(&session, 1).await;
    let message = SendMessage { text: "More".into(), sub_agent_task_id: Some(FIRST), ..SendMessage::default() };
    session.send_message(message).await.unwrap();
    for _ in ["the check", "its own command", "the second check"] {
        approve().await;
    }
    fixture.answer(&session).await;
    assert_eq!(fixture.results("attempt 1 of 2", 3), ["a\nshared.txt\n"]);
    assert_eq!(paths(&session, FIRST), ["a", "b"]);
}

#[tokio::test]
async fn a_check_without_attempts_is_reported_and_the_work_lands_as_usual() {
    let checked = |prompt: &str, isolation: Option<&str>, check: &str| {
        call("task", json!({ "description": "A", "prompt": prompt, "isolation": isolation, "check": check }))
    };
    let calls = checked("Here", None, "test -e a").and(checked("Apart", Some("worktree"), "touch litter; false"));
    let script = Script::new().agent("Go", [calls, say("Done.")]);
    let fixture =
        Fixture::new(script.agent("Here", [write("a", ""), say("Ok.")]).agent("Apart", [write("b", ""), say("Ok.")]));
    fixture.put("shared.txt", LINES);
    fixture.answer(&fixture.run("Go").await).await;
    let results = fixture.results("Go", 1);
    assert_eq!(results[0], "Ok.\n\nThe check passed.\n\n[task_id: c1; files changed: a]");
    assert_has(&results[1], &["The check failed", "[task_id: c2; files changed: b]"]);
    assert_eq!(files(&fixture), "one a b");
}

#[tokio::test]
async fn an_attempt_that_is_continued_has_its_own_files_and_lands_only_when_kept() {
    let more = call("task", json!({ "description": "More", "prompt": "Add one", "task_id": FIRST }));
    let [mut first, second] = rivals();
    first.extend([bash("ls; head -1 shared.txt; echo 3 > third.txt"), say("Added.")]);
    let main = [attempts("test -e third.txt"), keep(SECOND), more, say("Done.")];
    let fixture = fixture(main, [first, second]);
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    let further = sub_agent(&session, 3);
    assert_eq!(fixture.results("attempt 1 of 2", 3), ["a\nshared.txt\nONE\n"]);
    assert_has(&fixture.results("Go", 3)[0], &["Only the work of c3 is in the workspace", "The check passed."]);
    assert_eq!((files(&fixture), copies(&session)), ("One! b".into(), 0));

    session.keep(Keep::new(further)).await.unwrap();
    assert_eq!((files(&fixture), kept(&session, GROUP)), ("ONE a third.txt".into(), Some(further)));
    session.undo(Undo::new(GROUP)).await.unwrap();
    assert_eq!((files(&fixture), kept(&session, GROUP)), ("one".into(), None));
}

#[tokio::test]
async fn a_retry_of_an_attempt_starts_from_the_files_of_its_kept_steps_and_lands_nothing() {
    let first = vec![bash("echo a >> log"), bash("echo b >> log"), say("Ok.")];
    let (fixture, session) = ended([first, vec![say("Nothing.")]]).await;
    session.keep(Keep::new(FIRST)).await.unwrap();
    let step = session.read(|state| state.agent(FIRST).unwrap().steps[0]);
    for from in [step, FIRST] {
        let retry = Retry { from_tool_call_id: Some(from), undo_files: true, ..Retry::new(FIRST) };
        let retry = session.retry(retry).await.unwrap();
        fixture.answer(&session).await;
        assert_eq!(work(&session, retry).changes, work(&session, FIRST).changes);
        assert_eq!((fixture.file("log").unwrap(), kept(&session, GROUP)), ("a\nb\n".into(), Some(FIRST)));
    }
    assert!(matches!(session.retry(Retry::new(GROUP)).await, Err(Error::Invalid(_))));
}

#[tokio::test]
async fn bad_requests_are_refused_before_any_attempt_starts() {
    let with =
        |name: &str, value| call("task", json!({ "description": "A", "prompt": "B", "attempts": 2, name: value }));
    let calls = with("attempts", json!(17)).and(with("attempts", json!("many"))).and(with("check", json!(["ls"])));
    let calls = calls.and(with("subagent_type", json!("wizard"))).and(with("prompt", json!(" "))).and(keep(CallId(99)));
    let fixture = fixture([calls, say("Done.")], rivals());
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    let expected = [
        "`attempts` must be a whole number from 1 to 16.",
        "`attempts` must be a whole number from 1 to 16.",
        "`check` must be one shell command of at most 10000 bytes.",
        "There is no subagent_type \"wizard\". Use one of: general-purpose.",
        "`prompt` is missing. It is all that the sub-agent knows.",
        "There is no sub-agent c99 in this session.",
    ];
    assert_eq!(fixture.results("Go", 1), expected);

    let brief = StartAttempts { prompt: "B".into(), ..Default::default() };
    for request in [
        StartAttempts::default(),
        StartAttempts { attempts: Some(0), ..brief.clone() },
        StartAttempts { attempts: Some(1), models: vec!["openai-compatible/main".into(); 2], ..brief.clone() },
        StartAttempts { sub_agent_task_id: Some(GROUP), ..brief },
    ] {
        assert!(matches!(session.start_attempts(request).await, Err(Error::Invalid(_))));
    }
    assert_eq!(session.read(statuses), [FAILED; 5]);
}

#[tokio::test]
async fn commits_and_ignored_files_wait_in_the_store_and_a_check_shows_no_secret() {
    let work = |name: &str| vec![bash(&format!("echo x > {name}; echo x > out.log; {COMMIT} {name}")), say("Ok.")];
    let check = "git log --format=%s; cat node_modules/lib.js; echo hunter2-$((12345677+1)); touch check.log";
    let fixture = fixture([attempts(check), say("Done.")], [work("first"), work("second")]);
    fixture.put(".gitignore", "*.log\nnode_modules\n.env\n");
    fixture.put("node_modules/lib.js", "installed\n");
    fixture.put(".env", "API_KEY=hunter2-12345678\n");
    git(&fixture, &format!("git init -q; {COMMIT} start"));
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    let left = self::work(&session, FIRST);
    assert_eq!(&*left.check.unwrap().output, "first\nstart\ninstalled\n[redacted]\n");
    let aside = std::fs::read_dir(&*left.set_aside_in.unwrap()).unwrap();
    assert_eq!(aside.map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>(), ["out.log"]);
    assert_eq!((git(&fixture, "git log --all --format=%s; git status -s"), copies(&session)), ("start\n".into(), 0));

    session.keep(Keep::new(SECOND)).await.unwrap();
    assert_eq!(git(&fixture, "git log --all --topo-order --format=%s; git status -s"), "second\nstart\n?? second\n");
}

#[tokio::test]
async fn an_attempt_that_is_continued_can_build_on_its_commits() {
    let more = call("task", json!({ "description": "More", "prompt": "Add one", "task_id": FIRST }));
    let go_on = format!("git reset -q $(git for-each-ref --format='%(refname)' refs/braid); touch b; {COMMIT} second");
    let first = vec![bash(&format!("touch a; {COMMIT} first")), say("Ok."), bash(&go_on), say("Ok.")];
    let fixture = fixture([attempts(""), more, say("Done.")], [first, vec![say("Nothing.")]]);
    git(&fixture, &format!("git init -q; {COMMIT} start"));
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    assert!(fixture.model.requests_of("attempt 1 of 2")[2].contains("Your earlier commits are at braid/"));
    assert_eq!(git(&fixture, "git log --all --format=%s"), "start\n");

    session.keep(Keep::new(sub_agent(&session, 3))).await.unwrap();
    let found = git(&fixture, "git log --all --topo-order --format=%s; git status -s");
    assert_eq!(found, "second\nfirst\nstart\n?? a\n?? b\n");
}
